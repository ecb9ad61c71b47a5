/* A library for weld_load_library. */

#include <stdint.h>

void triple(const int32_t *x, int32_t *out) { *out = 3 * *x; }

/* The test program has a function of this name too. */
void shadowed(int32_t *out) { *out = 2; }

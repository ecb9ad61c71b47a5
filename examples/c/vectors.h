/* A small library of vectors of doubles. Its results are lazy, and the caller frees each one.
 * A call that fails gives NULL, and says why in err. */

#include <weld.h>

/* Borrows the elements. */
weld_object_t vectors_view(const double *elements, int64_t length, weld_error_t err);
weld_object_t vectors_subtract(weld_object_t a, weld_object_t b, weld_error_t err);
weld_object_t vectors_scale(weld_object_t v, double factor, weld_error_t err);

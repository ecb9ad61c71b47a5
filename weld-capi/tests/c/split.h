/* Short ways to annotate and call functions. */

#include "objects.h"

#define BODY(name) static const char *name(void *const *args, __attribute__((unused)) void *user)
#define LONG(i) (*(int64_t *)args[i])
#define LONGS(i) ((int64_t *)((weld_vec_t *)args[i])->data)
#define LENGTH(i) (((weld_vec_t *)args[i])->length)
#define KEEP weld_object_retain
/* A call, and a run of the checker. Both free the handles of the function and of the arguments. */
#define CALL(function, ...) call(function, OBJECTS(__VA_ARGS__))
#define HOLDS(function, ...) holds(function, OBJECTS(__VA_ARGS__))

/* One that must be accepted. */
weld_function_t function(const char *annotation, weld_body_t body);
weld_object_t call(weld_function_t function, const weld_object_t *args, size_t count);
int holds(weld_function_t function, const weld_object_t *args, size_t count);
/* Whether the explanation of the object has these words. */
int explains(weld_object_t object, const char *words);
/* Whether a call has failed, or else its evaluation does, with this code and these words. Frees the
 * object's handle. */
int fails(weld_object_t object, uint64_t code, const char *words);

/* Short ways to build and evaluate objects. */

#include "host.h"

#define OBJECTS(...) (weld_object_t[]){__VA_ARGS__}, COUNT(((weld_object_t[]){__VA_ARGS__}))
/* A fragment that must be accepted. It frees the handles of its arguments. */
#define APPLY(code, ...) apply(code, OBJECTS(__VA_ARGS__))
#define VALUE(T, value) (*(const T *)weld_value_data(value))
/* Whether the last call failed with this code, and a message that holds these words. */
#define FAILED(code, words)                                                                        \
    (check_failure() == (code) && strstr(weld_error_message(last_error()), words))

weld_object_t data(const char *type, const void *value);
/* 0, 1, 2, ... as a vec[i64], and an i64. */
weld_object_t numbers(int64_t length);
weld_object_t number(int64_t value);
weld_object_t apply(const char *code, const weld_object_t *args, size_t count);
/* Both free the object's handle. */
weld_value_t evaluate(weld_object_t object);
int64_t evaluate_long(weld_object_t object);

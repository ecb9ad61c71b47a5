/* What the cases share: checks, and short ways to compile and run. */

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "weld.h"

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define COUNT(array) ((int64_t)(sizeof(array) / sizeof *(array)))
#define VEC(T)                                                                                     \
    struct {                                                                                       \
        const T *data;                                                                             \
        int64_t length;                                                                            \
    }
/* The result of a run that must succeed. It lasts as long as the context's handle. */
#define RUN(T, module, context, arguments) (*(const T *)run(module, context, arguments))
/* A configuration from keys and values in turn. */
#define CONF(...) conf_of((const char *[]){__VA_ARGS__, NULL})

typedef VEC(char) text;
typedef VEC(int64_t) longs;

/* What the helpers below make is freed when the case ends, unless the case has freed it. Whatever a
 * leak checker finds after that was lost by the library. */
void *disown(void *handle);
#define weld_module_free(module) weld_module_free(disown(module))
#define weld_context_free(context) weld_context_free(disown(context))

/* The error handle of the helpers below, one for each thread. */
weld_error_t last_error(void);
_Noreturn void fail(const char *file, int line, const char *condition);

/* Both check the last error. The second gives its code. */
void check_success(void);
uint64_t check_failure(void);

weld_conf_t conf_of(const char **pairs);
/* Frees the configuration. */
weld_context_t context_of(weld_conf_t conf);
weld_module_t compile(const char *code);
const void *run(weld_module_t module, weld_context_t context, const void *arguments);
/* The code of a run that must fail. */
uint64_t failure(weld_module_t module, weld_context_t context, const void *arguments);
/* The code of a compilation that must fail. */
uint64_t rejection(const char *code, weld_conf_t conf);

/* 0, 1, 2, ... in memory that lasts as long as the case. */
longs count_up(int64_t length);
int text_is(text actual, const char *expected);
int longs_are(longs actual, const int64_t *expected, int64_t length);
#define LONGS_ARE(actual, ...)                                                                     \
    longs_are(actual, (int64_t[]){__VA_ARGS__}, COUNT(((int64_t[]){__VA_ARGS__})))

/* Runs the case that its argument names: the function `case_NAME`. */

#include "host.h"

#include <dlfcn.h>
#include <unistd.h>

int main(int count, char **arguments) {
    char name[100];
    CHECK(count == 2);
    snprintf(name, sizeof name, "case_%s", arguments[1]);
    void (*body)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, name);
    CHECK(body != NULL);
    /* A case that hangs ends as a failure. */
    alarm(900);
    body();
    return 0;
}

weld_error_t last_error(void) {
    static _Thread_local weld_error_t handle;
    return handle ? handle : (handle = weld_error_new());
}

void fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: false: %s\nlast message: %s\n", file, line, condition,
            weld_error_message(last_error()));
    exit(1);
}

weld_conf_t conf_of(const char **pairs) {
    weld_conf_t conf = weld_conf_new();
    for (; pairs[0]; pairs += 2) weld_conf_set(conf, pairs[0], pairs[1]);
    return conf;
}

weld_context_t context_of(weld_conf_t conf) {
    weld_context_t context = weld_context_new(conf);
    weld_conf_free(conf);
    CHECK(context != NULL);
    return context;
}

static void check_success(void) {
    CHECK(weld_error_code(last_error()) == WELD_SUCCESS);
    CHECK(strcmp(weld_error_message(last_error()), "Success") == 0);
}

static uint64_t check_failure(void) {
    CHECK(weld_error_code(last_error()) != WELD_SUCCESS);
    CHECK(strlen(weld_error_message(last_error())) > 0);
    return weld_error_code(last_error());
}

weld_module_t compile(const char *code) {
    weld_conf_t conf = weld_conf_new();
    weld_module_t module = weld_module_compile(code, conf, last_error());
    weld_conf_free(conf);
    CHECK(module != NULL);
    check_success();
    return module;
}

uint64_t rejection(const char *code, weld_conf_t conf) {
    CHECK(weld_module_compile(code, conf, last_error()) == NULL);
    weld_conf_free(conf);
    return check_failure();
}

static weld_value_t attempt(weld_module_t module, weld_context_t context, const void *arguments) {
    weld_value_t argument = weld_value_new(arguments);
    weld_value_t result = weld_module_run(module, context, argument, last_error());
    weld_value_free(argument);
    return result;
}

const void *run(weld_module_t module, weld_context_t context, const void *arguments) {
    weld_value_t result = attempt(module, context, arguments);
    CHECK(result != NULL);
    check_success();
    const void *data = weld_value_data(result);
    weld_value_free(result);
    return data;
}

uint64_t failure(weld_module_t module, weld_context_t context, const void *arguments) {
    CHECK(attempt(module, context, arguments) == NULL);
    return check_failure();
}

longs count_up(int64_t length) {
    int64_t *data = malloc(length * sizeof *data);
    for (int64_t i = 0; i < length; i++) data[i] = i;
    return (longs){data, length};
}

int text_is(text actual, const char *expected) {
    return actual.length == (int64_t)strlen(expected) &&
           memcmp(actual.data, expected, actual.length) == 0;
}

int longs_are(longs actual, const int64_t *expected, int64_t length) {
    return actual.length == length && memcmp(actual.data, expected, length * sizeof *expected) == 0;
}

/* Runs the case that its argument names: the function `case_NAME`. */

#include "host.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

enum kind { MEMORY, ERROR, MODULE, CONTEXT };

static struct owned {
    enum kind kind;
    void *handle;
} owned[1000];
static int owned_count;
static pthread_mutex_t owned_lock = PTHREAD_MUTEX_INITIALIZER;

static void *own(enum kind kind, void *handle) {
    pthread_mutex_lock(&owned_lock);
    CHECK(owned_count < COUNT(owned));
    owned[owned_count++] = (struct owned){kind, handle};
    pthread_mutex_unlock(&owned_lock);
    return handle;
}

void *disown(void *handle) {
    pthread_mutex_lock(&owned_lock);
    for (int i = owned_count; i-- > 0;) {
        if (owned[i].handle == handle) owned[i] = owned[--owned_count];
    }
    pthread_mutex_unlock(&owned_lock);
    return handle;
}

static void free_owned(void) {
    while (owned_count > 0) {
        struct owned last = owned[--owned_count];
        if (last.kind == MEMORY) free(last.handle);
        if (last.kind == ERROR) weld_error_free(last.handle);
        if (last.kind == MODULE) weld_module_free(last.handle);
        if (last.kind == CONTEXT) weld_context_free(last.handle);
    }
}

int main(int count, char **arguments) {
    char name[100];
    CHECK(count == 2);
    snprintf(name, sizeof name, "case_%s", arguments[1]);
    void (*body)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, name);
    CHECK(body != NULL);
    /* A case that hangs ends as a failure. */
    alarm(900);
    body();
    free_owned();
    return 0;
}

weld_error_t last_error(void) {
    static _Thread_local weld_error_t handle;
    return handle ? handle : (handle = own(ERROR, weld_error_new()));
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
    return own(CONTEXT, context);
}

void check_success(void) {
    CHECK(weld_error_code(last_error()) == WELD_SUCCESS);
    CHECK(strcmp(weld_error_message(last_error()), "Success") == 0);
}

uint64_t check_failure(void) {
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
    return own(MODULE, module);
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
    int64_t *data = own(MEMORY, malloc(length * sizeof *data));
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

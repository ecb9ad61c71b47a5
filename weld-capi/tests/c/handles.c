/* Configurations, errors, values, contexts and arenas. */

#include "host.h"

void case_configurations(void) {
    weld_init();
    weld_init();
    weld_conf_t conf = weld_conf_new();
    CHECK(weld_conf_get(conf, "weld.threads") == NULL);

    char key[] = "any key", value[] = "any \xff value";
    weld_conf_set(conf, key, value);
    key[0] = value[0] = 'x';
    const char *stored = weld_conf_get(conf, "any key");
    for (int i = 0; i < 1000; i++) {
        snprintf(key, sizeof key, "%d", i);
        weld_conf_set(conf, key, key);
    }
    CHECK(strcmp(stored, "any \xff value") == 0);
    weld_conf_set(conf, "any key", stored + 6);
    CHECK(strcmp(weld_conf_get(conf, "any key"), "value") == 0);
    weld_conf_free(conf);
}

void case_freeing_null(void) {
    weld_conf_free(NULL);
    weld_error_free(NULL);
    weld_module_free(NULL);
    weld_context_free(NULL);
    weld_value_free(NULL);
    weld_object_free(NULL);
    weld_string_free(NULL);
    weld_runst_release(NULL);
}

void case_error_handles(void) {
    weld_error_t err = weld_error_new();
    weld_conf_t conf = weld_conf_new();
    CHECK(weld_error_code(err) == 0 && strcmp(weld_error_message(err), "") == 0);

    CHECK(weld_module_compile("let x = 1;\nx + nothing", conf, err) == NULL);
    CHECK(weld_error_code(err) == WELD_COMPILE_ERROR);
    CHECK(strstr(weld_error_message(err), ":2:5") &&
          strstr(weld_error_message(err), "x + nothing"));

    weld_module_free(weld_module_compile("1", conf, err));
    CHECK(weld_error_code(err) == 0 && strcmp(weld_error_message(err), "Success") == 0);
    weld_error_free(err);
    weld_conf_free(conf);
}

void case_host_values(void) {
    int32_t data = 7;
    weld_value_t value = weld_value_new(&data);
    CHECK(weld_value_data(value) == &data);
    CHECK(weld_value_context(value) == NULL);
    CHECK(weld_value_run(value) == 0);
    weld_value_free(value);
    CHECK(data == 7);
}

void case_context_references(void) {
    weld_module_t module = compile("|n: i64| map(rangeiter(0L, n, 1L), |i| i * 2L)");
    weld_context_t context = context_of(weld_conf_new());
    CHECK(weld_context_memory_usage(context) == 0);

    int64_t n = 100000;
    weld_value_t argument = weld_value_new(&n);
    weld_value_t first = weld_module_run(module, context, argument, last_error());
    int64_t usage = weld_context_memory_usage(context);
    CHECK(usage >= 8 * n && weld_value_run(first) == 0);
    weld_value_t second = weld_module_run(module, context, argument, last_error());
    longs doubled = *(longs *)weld_value_data(second);
    weld_value_free(second);
    weld_value_free(argument);
    CHECK(weld_context_memory_usage(context) >= usage + 8 * n);

    /* The first value alone keeps the context alive, and then the handle that it gave. */
    weld_context_free(context);
    context = weld_value_context(first);
    weld_value_free(first);
    CHECK(weld_context_memory_usage(context) >= usage + 8 * n);

    /* Had the memory been released, this run would write over it. */
    run(compile("|n: i64| map(rangeiter(0L, n, 1L), |i| -i)"), context_of(weld_conf_new()), &n);
    for (int64_t i = 0; i < n; i++) CHECK(doubled.data[i] == 2 * i);
    CHECK(RUN(longs, module, context, &n).length == n);
    weld_context_free(context);
}

void case_arena_blocks(void) {
    weld_run_t arena = weld_runst_init(4, 1000);
    CHECK(weld_runst_malloc(arena, 0) == NULL);
    weld_runst_free(arena, NULL);

    uint8_t *block = weld_runst_realloc(arena, NULL, 3);
    CHECK(block != NULL && (uintptr_t)block % 8 == 0);
    memcpy(block, "ab", 3);
    block = weld_runst_realloc(arena, block, 1000);
    CHECK(block != NULL && strcmp((char *)block, "ab") == 0);
    CHECK(weld_runst_get_errno(arena) == 0);

    const int64_t refused[] = {1001, -1, INT64_MAX, INT64_MIN};
    for (int64_t i = 0; i < COUNT(refused); i++) {
        weld_runst_set_errno(arena, 0);
        CHECK(weld_runst_realloc(arena, block, refused[i]) == NULL);
        CHECK(weld_runst_get_errno(arena) == WELD_OUT_OF_MEMORY);
        CHECK(strcmp((char *)block, "ab") == 0);
    }
    CHECK(weld_runst_malloc(arena, 1) == NULL);

    /* The limit is on live bytes. */
    block = weld_runst_realloc(arena, block, 400);
    CHECK(weld_runst_malloc(arena, 600) != NULL);
    weld_runst_free(arena, block);
    block = weld_runst_malloc(arena, 400);
    CHECK(block != NULL && weld_runst_realloc(arena, block, 0) == NULL);
    CHECK(weld_runst_malloc(arena, 400) != NULL);
    weld_runst_release(arena);

    arena = weld_runst_init(1, -1);
    CHECK(weld_runst_malloc(arena, 1 << 20) != NULL);
    CHECK(weld_runst_malloc(arena, INT64_MAX / 2) == NULL);
    CHECK(weld_runst_get_errno(arena) == WELD_OUT_OF_MEMORY);
    weld_runst_release(arena);
}

void case_arena_slots(void) {
    weld_run_t arena = weld_runst_init(1, 0);
    uint8_t byte;
    CHECK(weld_runst_get_errno(arena) == 0 && weld_runst_get_result(arena) == NULL);
    weld_runst_set_result(arena, &byte);
    weld_runst_set_errno(arena, 99);
    CHECK(weld_runst_assert(arena, 2) == 1);
    CHECK(weld_runst_get_errno(arena) == 99 && weld_runst_get_result(arena) == &byte);
    CHECK(weld_runst_assert(arena, 0) == 0);
    CHECK(weld_runst_get_errno(arena) == WELD_ASSERTION_ERROR);
    weld_runst_release(arena);
}

void case_print(void) {
    weld_run_t arena = weld_runst_init(1, 0);
    weld_runst_print(arena, "a line");
    weld_runst_release(arena);
}

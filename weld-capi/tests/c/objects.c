/* The lazy graph. Each case frees all its objects and values, for the leak checker. */

#include "objects.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

weld_object_t data(const char *type, const void *value) {
    weld_object_t object = weld_object_data(type, value, last_error());
    check_success();
    return object;
}

weld_object_t apply(const char *code, const weld_object_t *args, size_t count) {
    weld_object_t object = weld_object_fragment(code, args, count, last_error());
    check_success();
    for (size_t i = 0; i < count; i++) weld_object_free(args[i]);
    return object;
}

weld_value_t evaluate(weld_object_t object) {
    weld_value_t value = weld_object_evaluate(object, NULL, last_error());
    check_success();
    weld_object_free(object);
    return value;
}

int64_t evaluate_long(weld_object_t object) {
    weld_value_t value = evaluate(object);
    int64_t number = VALUE(int64_t, value);
    weld_value_free(value);
    return number;
}

weld_object_t numbers(int64_t length) {
    longs xs = count_up(length);
    return data("vec[i64]", &xs);
}

weld_object_t number(int64_t value) { return data("i64", &value); }

void case_object_data_is_copied_and_buffers_are_borrowed(void) {
    struct pair {
        uint8_t tag;
        longs xs;
    } pair = {7, count_up(4)}, before = pair;
    weld_object_t object = data("{u8, vec[i64]}", &pair);
    memset(&pair, 0, sizeof pair);
    CHECK(strcmp(weld_object_type(object), "{u8, vec[i64]}") == 0);

    weld_value_t same = evaluate(weld_object_retain(object));
    CHECK(VALUE(struct pair, same).tag == 7 && weld_value_context(same) == NULL);
    weld_object_t tail = APPLY("|p| slice(p.$1, 2L, 9L)", object);
    CHECK(strcmp(weld_object_type(tail), "vec[i64]") == 0);
    weld_value_t value = evaluate(tail);
    CHECK(VALUE(longs, value).data == before.xs.data + 2 && VALUE(longs, value).length == 2);
    weld_value_free(same);
    weld_value_free(value);

    CHECK(evaluate_long(APPLY("|v| len(v)", data("vec[f32]", &(longs){NULL, 0}))) == 0);
    CHECK(evaluate_long(apply("|| 5L", NULL, 0)) == 5);
}

void case_objects_are_freed_in_any_order(void) {
    for (int order = 0; order < 24; order++) {
        weld_context_t context = context_of(weld_conf_new());
        weld_object_t source = numbers(5000);
        weld_object_t doubled = APPLY("|v| map(v, |e| e * 2L)", weld_object_retain(source));
        weld_value_t whole = weld_object_evaluate(doubled, context, last_error());
        weld_value_t part = evaluate(APPLY("|v| slice(v, 3L, 2L)", weld_object_retain(doubled)));
        CHECK(weld_context_memory_usage(context) == 0);
        int left[] = {0, 1, 2, 3};
        for (int count = 4, rest = order; count > 0; rest /= count--) {
            int next = left[rest % count];
            left[rest % count] = left[count - 1];
            if (next == 0) weld_context_free(context);
            if (next == 1) weld_object_free(source);
            if (next == 2) weld_object_free(doubled);
            if (next == 3) weld_value_free(whole);
            CHECK(LONGS_ARE(VALUE(longs, part), 6, 8));
        }
        weld_value_free(part);
    }
}

void case_several_objects_are_one_run(void) {
    weld_object_t squares = APPLY("|v| map(v, |e| e * e)", numbers(5));
    weld_object_t both[] = {APPLY("|v| sum(v)", weld_object_retain(squares)),
                            APPLY("|v, k| filter(v, |e| e > k)", squares, number(3))};
    char *report = weld_object_explain(both, 2, last_error());
    CHECK(strstr(report, "loop 1, fused from 3") && !strstr(report, "loop 2"));
    weld_string_free(report);

    weld_value_t values[2];
    weld_object_evaluate_all(both, 2, NULL, values, last_error());
    check_success();
    CHECK(VALUE(int64_t, values[0]) == 30 && LONGS_ARE(VALUE(longs, values[1]), 4, 9, 16));
    weld_object_free(both[1]);
    CHECK(evaluate_long(both[0]) == 30);
    weld_stats_t stats = weld_cache_stats();
    CHECK(stats.checks == 3 && stats.compiles == 1 && stats.runs == 1);
    weld_value_free(values[0]);
    weld_value_free(values[1]);
    weld_object_evaluate_all(NULL, 0, NULL, NULL, last_error());
    check_success();
}

static int releases;

static void release(void *buffer) {
    releases++;
    free(buffer);
}

static weld_object_t handed_over(const char *type) {
    int64_t *buffer = malloc(2 * sizeof *buffer);
    buffer[0] = 3, buffer[1] = 4;
    return weld_object_data_owned(type, &(longs){buffer, 2}, release, buffer, last_error());
}

void case_buffers_are_released_once_nothing_needs_them(void) {
    weld_object_t copy = APPLY("|v| map(v, |e| -e)", handed_over("vec[i64]"));
    CHECK(releases == 0);
    weld_value_t value = evaluate(weld_object_retain(copy));
    CHECK(releases == 1 && LONGS_ARE(VALUE(longs, value), -3, -4));
    weld_value_free(value);
    weld_object_free(copy);

    value = evaluate(APPLY("|v| slice(v, 1L, 1L)", handed_over("vec[i64]")));
    CHECK(releases == 1 && LONGS_ARE(VALUE(longs, value), 4));
    weld_value_free(value);
    CHECK(releases == 2);

    weld_object_free(APPLY("|v| sum(v)", handed_over("vec[i64]")));
    CHECK(releases == 3);
    CHECK(handed_over("vec[") == NULL && releases == 4);
    CHECK(handed_over("vecmerger[i64, +]") == NULL && releases == 5);
}

void case_objects_are_refused(void) {
    weld_error_t err = last_error();
    const uint64_t compile = WELD_COMPILE_ERROR, misuse = WELD_CONFIGURATION_ERROR;
    CHECK(!weld_object_data("vec[float]", "", err) && FAILED(compile, "`float` is not a type"));
    CHECK(!weld_object_data("\xff", "", err) && FAILED(compile, "not UTF-8"));
    CHECK(!weld_object_data(NULL, "", err) && FAILED(misuse, "the type is NULL"));
    CHECK(!weld_object_data("i8", NULL, err) && FAILED(misuse, "null address"));
    CHECK(!weld_object_data("str", &(text){"", -1}, err) && FAILED(misuse, "length -1"));

    weld_object_t v = numbers(3);
    CHECK(!weld_object_fragment("|v| v + 1", &v, 1, err) && FAILED(compile, "<fragment>:1:7"));
    CHECK(!weld_object_fragment_named("mine", "|v| w", &v, 1, err) && FAILED(compile, "mine:1:5"));
    CHECK(!weld_object_fragment("|a, b| a", &v, 1, err) && FAILED(compile, "takes 2 arguments"));
    CHECK(!weld_object_fragment("|v| cudf[none, i8]()", &v, 1, err) && FAILED(compile, "`none`"));
    CHECK(!weld_object_fragment(NULL, &v, 1, err) && FAILED(misuse, "the fragment is NULL"));
    CHECK(!weld_object_fragment("|v| v", NULL, 1, err) && FAILED(misuse, "argument 1 of 1"));
    CHECK(!weld_object_fragment("|a, b| a", OBJECTS(v, NULL), err) && FAILED(misuse, "2 of 2"));
    CHECK(!weld_object_evaluate(NULL, NULL, err) && FAILED(misuse, "is NULL"));
    CHECK(!weld_object_explain(OBJECTS(NULL), err) && FAILED(misuse, "is NULL"));
    weld_object_evaluate_all(&v, 1, NULL, NULL, err);
    CHECK(FAILED(misuse, "the values is NULL"));
    CHECK(!weld_object_retain(NULL) && !weld_object_type(NULL));
    CHECK(evaluate_long(APPLY("|v| sum(v)", v)) == 3);
}

void case_evaluations_fail_and_can_be_repeated(void) {
    weld_error_t err = last_error();
    weld_object_t large = APPLY("|v| map(v, |e| e + 1L)", numbers(100000));
    weld_object_t beyond = weld_object_fragment_named("at", "|v| lookup(v, -1L)", &large, 1, err);
    weld_value_t values[2];
    memset(values, 1, sizeof values);
    weld_object_evaluate_all(OBJECTS(large, beyond), NULL, values, err);
    CHECK(FAILED(WELD_ARRAY_OUT_OF_BOUNDS, "at:1:5") && !values[0] && !values[1]);
    weld_object_free(beyond);

    weld_context_t small = context_of(CONF("weld.memory.limit", "100000"));
    CHECK(!weld_object_evaluate(large, small, err) && FAILED(WELD_OUT_OF_MEMORY, "100000"));
    weld_value_t value = evaluate(large);
    CHECK(VALUE(longs, value).data[99999] == 100000);
    weld_value_free(value);
}

typedef VEC(longs) table;

/* A buffer of the host's that points to a vector of the run. */
void wrap_row(longs *row, table *rows) {
    static longs only;
    only = *row;
    rows->data = &only, rows->length = 1;
}

void case_fragments_call_c_and_keep_dictionaries(void) {
    weld_value_t value = evaluate(
        APPLY("|v| cudf[wrap_row, vec[vec[i64]]](map(v, |e| e * 3L))", numbers(5000)));
    CHECK(VALUE(table, value).data[0].data[1] == 3);
    weld_value_free(value);

    value = evaluate(APPLY(
        "|v| result(for(v, dictmerger[i64, i64, +], |b, i, x| merge(b, {x % 2L, x})))", numbers(6)));
    weld_object_t sums = data("dict[i64, i64]", weld_value_data(value));
    CHECK(evaluate_long(APPLY("|d| lookup(d, 1L)", sums)) == 9);
    weld_value_free(value);
}

void case_a_fragment_finds_a_library_that_was_loaded_since(void) {
    const char *code = "i64(cudf[shadowed, i32]())";
    weld_object_t earlier = apply(code, NULL, 0);
    weld_load_library(getenv("PLUGIN"), last_error());
    CHECK(evaluate_long(earlier) == 1 && evaluate_long(apply(code, NULL, 0)) == 2);
}

static void add_distinct(int64_t k) {
    char code[50];
    snprintf(code, sizeof code, "|x| x + %ldL", (long)k);
    CHECK(evaluate_long(APPLY(code, number(1))) == k + 1);
}

static void configure_cache(weld_conf_t conf) {
    weld_cache_configure(conf, last_error());
    weld_conf_free(conf);
}

void case_cache_settings(void) {
    configure_cache(CONF("weld.cache.programs", "-1"));
    CHECK(FAILED(WELD_CONFIGURATION_ERROR, "weld.cache.programs must be 0 or more"));
    fclose(fopen("file", "w"));
    configure_cache(CONF("weld.cache.dir", "file"));
    CHECK(FAILED(WELD_CONFIGURATION_ERROR, "cannot use file as the cache"));

    configure_cache(CONF("weld.cache.dir", "cache", "weld.cache.programs", "1"));
    check_success();
    for (int round = 0; round < 6; round++) add_distinct(round / 2 % 2);
    weld_stats_t stats = weld_cache_stats();
    CHECK(stats.compiles == 2 && stats.disk_hits == 1 && stats.hits == 3 && stats.runs == 6);

    configure_cache(CONF("weld.cache.dir", "", "weld.cache.programs", "0"));
    add_distinct(1);
    CHECK(weld_cache_stats().compiles == 3);
}

void case_a_long_chain_of_objects(void) {
    for (int is_evaluated = 0; is_evaluated < 2; is_evaluated++) {
        weld_object_t chain = numbers(3);
        for (int i = 0; i < 100000; i++) chain = APPLY("|v| map(v, |e| e + 1L)", chain);
        if (is_evaluated) CHECK(evaluate_long(APPLY("|v| sum(v)", chain)) == 300003);
        else weld_object_free(chain);
    }
}

static weld_object_t shared[20];
static atomic_int is_done;

/* Until told to stop, and at least once. */
static void *evaluate_shared(void *argument) {
    int64_t thread = (intptr_t)argument, round = 0;
    do {
        for (int64_t depth = 0; depth < COUNT(shared); depth++) {
            if ((depth + thread) % 5 == 0) weld_value_free(evaluate(weld_object_retain(shared[depth])));
            weld_object_t total = APPLY("|v| sum(v)", weld_object_retain(shared[depth]));
            CHECK(evaluate_long(total) == 49999L * 25000 + 50000 * depth);
        }
        add_distinct(8 * round++ + thread);
    } while (!is_done);
    return NULL;
}

void case_threads_share_objects_while_children_evaluate(void) {
    shared[0] = numbers(50000);
    for (int64_t i = 1; i < COUNT(shared); i++) {
        shared[i] = APPLY("|v| map(v, |e| e + 1L)", weld_object_retain(shared[i - 1]));
    }
    pthread_t threads[8];
    for (intptr_t i = 0; i < COUNT(threads); i++) {
        CHECK(pthread_create(&threads[i], NULL, evaluate_shared, (void *)i) == 0);
    }
    for (int round = 0; round < 10; round++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(300);
            is_done = 1;
            evaluate_shared((void *)1000000);
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    is_done = 1;
    for (int64_t i = 0; i < COUNT(threads); i++) CHECK(pthread_join(threads[i], NULL) == 0);
    for (int64_t i = 0; i < COUNT(shared); i++) weld_object_free(shared[i]);
}

/* Shows that the leak checker is awake. */
void case_leaked_objects(void) {
    for (int i = 0; i < 10; i++) number(i);
}

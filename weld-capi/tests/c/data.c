/* What goes into runs and comes out of them. */

#include "host.h"

#include <sys/mman.h>

void case_no_parameters(void) {
    weld_context_t context = context_of(weld_conf_new());
    CHECK(RUN(int32_t, compile("|| 6 * 7"), context, NULL) == 42);
    weld_value_t result = weld_module_run(compile("2.5"), context, NULL, last_error());
    CHECK(*(double *)weld_value_data(result) == 2.5);
    weld_value_free(result);
}

typedef struct {
    uint8_t tag;
    double weight;
    int16_t rank;
} padded;

void case_struct_layout(void) {
    weld_module_t module =
        compile("|flag: bool, rows: vec[{u8, f64, i16}], scale: f32|"
                "{!flag, map(rows, |r| {r.$0 + u8(1), r.$1 * f64(scale), -r.$2}), i16(len(rows)),"
                " lookup(rows, 0L) == lookup(rows, 2L), len(serialize(lookup(rows, 0L)))}");
    padded rows[3];
    for (int i = 0; i < 3; i++) {
        memset(&rows[i], 0x11 * (i + 1), sizeof *rows);
        rows[i].tag = i % 2, rows[i].weight = 1.5 + i % 2, rows[i].rank = 300;
    }
    struct {
        uint8_t flag;
        VEC(padded) rows;
        float scale;
    } arguments = {0, {rows, 3}, 2.0f};
    typedef struct {
        uint8_t flag;
        VEC(padded) rows;
        int16_t count;
        uint8_t same;
        int64_t serialized;
    } output;

    output result = RUN(output, module, context_of(weld_conf_new()), &arguments);
    CHECK(result.flag == 1 && result.count == 3 && result.same == 1 && result.serialized == 11);
    padded second = result.rows.data[1];
    CHECK(result.rows.length == 3 && second.tag == 2 && second.weight == 5 && second.rank == -300);
}

void case_odd_vectors(void) {
    weld_context_t context = context_of(weld_conf_new());
    weld_module_t flatten = compile("|rows: vec[vec[i64]]| flatten(rows)");
    const int64_t *xs = count_up(4).data;
    longs rows[] = {{NULL, 0}, {xs, 3}, {(int64_t *)1, 0}, {xs + 1, 3}};
    VEC(longs) nested = {rows, 4}, none = {NULL, 0};
    CHECK(LONGS_ARE(RUN(longs, flatten, context, &nested), 0, 1, 2, 1, 2, 3));
    CHECK(RUN(longs, flatten, context, &none).length == 0);
}

/* The input is read-only, and ends where an unreadable page begins. */
void case_inputs_are_only_read(void) {
    const size_t page = 4096;
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int64_t *data = memcpy(pages + page - 24, (int64_t[]){3, 1, 2}, 24);
    CHECK(mprotect(pages, page, PROT_READ) == 0 && mprotect(pages + page, page, PROT_NONE) == 0);

    weld_module_t module =
        compile("|xs: vec[i64]| {sort(xs, |a, b| compare(a, b)), map(xs, |x| x + sum(xs)),"
                " result(merge(vecmerger[i64, +](xs), {0L, 10L})), slice(xs, 1L, 5L)}");
    longs xs = {data, 3};
    const longs *results = run(module, context_of(weld_conf_new()), &xs);
    CHECK(LONGS_ARE(results[0], 1, 2, 3) && LONGS_ARE(results[1], 9, 7, 8));
    CHECK(LONGS_ARE(results[2], 13, 1, 2) && LONGS_ARE(results[3], 1, 2));
}

void case_text(void) {
    weld_context_t context = context_of(weld_conf_new());
    weld_module_t module = compile("|s: str| {slice(s, 1L, 2L), \"eight by\", \"\", \"\xc3\xb1\"}");
    text input = {"a\xff\xfez", 4};
    const text *results = run(module, context, &input);
    CHECK(text_is(results[0], "\xff\xfe") && text_is(results[1], "eight by"));
    CHECK(text_is(results[2], "") && text_is(results[3], "\xc3\xb1"));
    for (int i = 1; i < 4; i++) CHECK(results[i].data[results[i].length] == '\0');

    CHECK(rejection("\"\xff\"", weld_conf_new()) == WELD_COMPILE_ERROR);
    weld_load_library("\xff.so", last_error());
    CHECK(weld_error_code(last_error()) == WELD_LOAD_LIBRARY_ERROR);

    /* The message of this failure quotes a key with a NUL. */
    weld_module_t missing = compile("|s: str| lookup(result(dictmerger[str, i32, +]), s)");
    CHECK(failure(missing, context, &(text){"a\0\xff", 3}) == WELD_KEY_NOT_FOUND_ERROR);
}

void case_results_outlive_modules(void) {
    typedef struct {
        text literal;
        longs constants;
        void *dictionary;
    } output;
    weld_context_t context = context_of(weld_conf_new());
    weld_module_t module = compile(
        "{\"a literal\", [4L, 5L, 6L], result(merge(groupmerger[i32, vec[i8]], {1, \"one\"}))}");
    const output *result = run(module, context, NULL);
    weld_module_free(module);
    for (int i = 0; i < 20; i++) weld_module_free(compile("{\"overwrite\", [7L, 8L, 9L]}"));

    CHECK(text_is(result->literal, "a literal") && LONGS_ARE(result->constants, 4, 5, 6));
    weld_module_t find = compile("|d: dict[i32, vec[vec[i8]]]| lookup(lookup(d, 1), 0L)");
    CHECK(text_is(RUN(text, find, context, &result->dictionary), "one"));
}

void case_dictionaries_between_runs(void) {
    weld_context_t context = context_of(CONF("weld.threads", "3"));
    weld_module_t make = compile("|xs: vec[i64]| result(for(xs, dictmerger[i64, i64, +], |b, i, x| "
                                 "merge(b, {x % 1000L, 1L})))");
    weld_module_t find = compile("|d: dict[i64, i64], k: i64| {lookup(d, k), len(tovec(d))}");
    longs xs = count_up(500000);
    struct {
        void *dictionary;
        int64_t key;
    } arguments = {*(void *const *)run(make, context, &xs), 0};
    weld_module_free(make);
    for (; arguments.key < 1000; arguments.key++) {
        const int64_t *found = run(find, context, &arguments);
        CHECK(found[0] == 500 && found[1] == 1000);
    }
    CHECK(failure(find, context, &arguments) == WELD_KEY_NOT_FOUND_ERROR);
}

void case_builders_between_runs(void) {
    typedef struct {
        uint64_t vecbuilder[3], vecmerger[2], dictmerger, groupbuilder;
    } builders;
#define BUILDERS                                                                                   \
    "{vecbuilder[i64], vecmerger[i64, +], dictmerger[i64, i64, +], groupbuilder[i64, i64]}"
    weld_module_t start =
        compile("{vecbuilder[i64], vecmerger[i64, +]([0L, 0L]), dictmerger[i64, i64, +],"
                " groupbuilder[i64, i64]}");
    weld_module_t feed = compile("|b: " BUILDERS ", xs: vec[i64]| for(xs, b, |b, i, x|"
                                 "{merge(b.$0, x), merge(b.$1, {x % 2L, 1L}), merge(b.$2, {x % 2L, "
                                 "2L}), merge(b.$3, {x % 2L, x})})");
    weld_module_t finish = compile(
        "|b: " BUILDERS "| let r = result(b); {r.$0, r.$1, [lookup(r.$2, 1L)], lookup(r.$3, 1L)}");

    weld_context_t context = context_of(CONF("weld.threads", "3"));
    const int64_t batch = 100000, *all = count_up(3 * batch).data;
    struct {
        builders state;
        longs xs;
    } arguments = {RUN(builders, start, context, NULL), {all, batch}};
    weld_module_free(start);
    for (int round = 0; round < 3; round++, arguments.xs.data += batch) {
        arguments.state = RUN(builders, feed, context, &arguments);
    }
    const longs *results = run(finish, context, &arguments.state);
    CHECK(longs_are(results[0], all, 3 * batch));
    CHECK(LONGS_ARE(results[1], 150000, 150000) && LONGS_ARE(results[2], 300000));
    CHECK(results[3].length == 150000);
    for (int64_t i = 0; i < results[3].length; i++) CHECK(results[3].data[i] == 2 * i + 1);

    /* A merger's size is not fixed, but a result can serve as the arguments. */
    const void *merger = run(compile("merge(merger[i64, *], 6L)"), context, NULL);
    CHECK(RUN(int64_t, compile("|m: merger[i64, *]| result(merge(m, 7L))"), context, merger) == 42);
}

void case_run_errors(void) {
    const struct {
        const char *body;
        uint64_t code;
    } cases[] = {
        {"lookup(xs, 3L)", WELD_ARRAY_OUT_OF_BOUNDS},
        {"slice(xs, -1L, 1L)", WELD_ARRAY_OUT_OF_BOUNDS},
        {"result(merge(vecmerger[i64, +](xs), {3L, 1L}))", WELD_ARRAY_OUT_OF_BOUNDS},
        {"sum(iter(xs, 0L, 4L, 1L))", WELD_BAD_ITERATOR_LENGTH},
        {"sum(rangeiter(0L, 4L, lookup(xs, 0L)))", WELD_BAD_ITERATOR_LENGTH},
        {"sum(nditer(xs, 0L, 0L, 0L, [-1L], [1L]))", WELD_BAD_ITERATOR_LENGTH},
        {"zip(xs, [1])", WELD_MISMATCHED_ZIP_SIZE},
        {"map(rangeiter(0L, 1000000000000000L, 1L), |i| i)", WELD_OUT_OF_MEMORY},
        {"deserialize[vec[i32]](serialize(xs))", WELD_DESERIALIZATION_ERROR},
        {"lookup(result(dictmerger[i64, i64, +]), len(xs))", WELD_KEY_NOT_FOUND_ERROR},
        {"assert(len(xs) == 0L)", WELD_ASSERTION_ERROR},
        {"map(xs, |x| 1L / x)", WELD_DIVISION_BY_ZERO},
        {"map(xs, |x| 1L % x)", WELD_DIVISION_BY_ZERO},
    };
    weld_context_t context = context_of(CONF("weld.memory.limit", "10000000"));
    longs xs = count_up(3);
    weld_module_t good = compile("|xs: vec[i64]| map(xs, |x| 10L / (x + 1L))");
    longs earlier = RUN(longs, good, context, &xs);
    int64_t usage = weld_context_memory_usage(context);

    for (int64_t i = 0; i < COUNT(cases); i++) {
        char code[200];
        snprintf(code, sizeof code, "|xs: vec[i64]|\n%s", cases[i].body);
        CHECK(failure(compile(code), context, &xs) == cases[i].code);
        CHECK(strstr(weld_error_message(last_error()), cases[i].body));
    }
    CHECK(failure(good, context, &(longs){(int64_t[]){-1}, 1}) == WELD_DIVISION_BY_ZERO);
    CHECK(weld_context_memory_usage(context) == usage && LONGS_ARE(earlier, 10, 5, 3));
    CHECK(LONGS_ARE(RUN(longs, good, context, &xs), 10, 5, 3));
}

void case_compile_errors(void) {
    const char *programs[] = {
        "",
        "1 +",
        "1 + 1L",
        "|x| x",
        "let b = vecbuilder[i32]; {merge(b, 1), merge(b, 2)}",
        "macro m(x) = m(x); m(1)",
        "cudf[no_such_function, i32](1)",
    };
    for (int64_t i = 0; i < COUNT(programs); i++) {
        CHECK(rejection(programs[i], weld_conf_new()) == WELD_COMPILE_ERROR);
    }
    char *deep = calloc(1000001, 1);
    CHECK(rejection(memset(deep, '(', 1000000), weld_conf_new()) == WELD_COMPILE_ERROR);
    free(deep);
}

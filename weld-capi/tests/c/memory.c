/* The memory limit, and what is released when. */

#include "host.h"

#include <malloc.h>

static const char *const THREADS[] = {"1", "3"};

static weld_context_t limited(const char *bytes, const char *threads) {
    return context_of(CONF("weld.memory.limit", bytes, "weld.threads", threads));
}

void case_memory_limit(void) {
    weld_module_t range = compile("|n: i64| map(rangeiter(0L, n, 1L), |i| i)");
    for (int64_t t = 0; t < COUNT(THREADS); t++) {
        weld_context_t context = limited("2000000", THREADS[t]);
        int64_t n = 100000;
        run(range, context, &n);
        run(range, context, &n);
        int64_t usage = weld_context_memory_usage(context);
        CHECK(failure(range, context, &n) == WELD_OUT_OF_MEMORY);
        CHECK(weld_context_memory_usage(context) == usage);
        CHECK(LONGS_ARE(RUN(longs, range, context, &(int64_t){2}), 0, 1));
    }
    CHECK(failure(range, limited("0", "1"), &(int64_t){1}) == WELD_OUT_OF_MEMORY);
    CHECK(failure(range, limited("-1", "1"), &(int64_t){INT64_MAX / 16}) == WELD_OUT_OF_MEMORY);
    CHECK(failure(range, limited("-1", "3"), &(int64_t){INT64_MAX}) == WELD_OUT_OF_MEMORY);
}

void case_failed_runs_release_memory(void) {
    const char *programs[] = {
        "|xs: vec[i64]| filter(xs, |x| x > 0L)",
        "|xs: vec[i64]| map(xs, |x| [x, x])",
        "|xs: vec[i64]| sort(xs, |a, b| compare(b, a))",
        "|xs: vec[i64]| serialize(xs)",
        "|xs: vec[i64]| result(for(xs, dictmerger[i64, i64, +], |b, i, x| merge(b, {x, x})))",
        "|xs: vec[i64]| result(for(xs, groupbuilder[i64, i64], |b, i, x| merge(b, {0L, x})))",
        "|xs: vec[i64]| result(vecmerger[i64, +](xs))",
        "|xs: vec[i64]| iterate([1L], |v| {flatten([v, v]), true})",
    };
    longs xs = count_up(1000000);
    for (int64_t i = 0; i < COUNT(programs); i++) {
        weld_module_t module = compile(programs[i]);
        for (int64_t t = 0; t < COUNT(THREADS); t++) {
            weld_context_t context = limited("1000000", THREADS[t]);
            CHECK(failure(module, context, &xs) == WELD_OUT_OF_MEMORY);
            CHECK(weld_context_memory_usage(context) == 0);
        }
    }
}

/* Runs a program that allocates far more than 16 MB in all, and must give `expected`. */
static void check_frugal(const char *program, int64_t length, int64_t expected) {
    weld_module_t module = compile(program);
    longs xs = count_up(length);
    for (int64_t t = 0; t < COUNT(THREADS); t++) {
        weld_context_t context = limited("16000000", THREADS[t]);
        CHECK(RUN(int64_t, module, context, &xs) == expected);
        CHECK(weld_context_memory_usage(context) < 4096);
    }
}

void case_temporaries_are_released(void) {
    check_frugal("|xs: vec[i64]| lookup(sort(xs, |a, b| compare(b, a)), 0L)", 100000, 99999);
    check_frugal(
        "|xs: vec[i64]| sum(map(rangeiter(0L, 1000L, 1L), |i|"
        "  let ys = filter(xs, |x| x >= i); lookup(ys, len(ys) / 2L) * 0L + lookup(ys, 0L)))",
        20000, 499500);
    check_frugal("|xs: vec[i64]| sum(map(xs, |x|"
                 "  lookup(result(merge(dictmerger[i64, i64, +], {x, 2L})), x)))",
                 200000, 400000);
}

void case_iterate_releases_old_states(void) {
    check_frugal("|xs: vec[i64]| lookup(iterate({xs, 1}, |s|"
                 "  {{map(s.$0, |x| x + 1L), s.$1 + 1}, s.$1 < 500}).$0, 7L)",
                 200000, 507);
    check_frugal("|xs: vec[i64]| iterate(0L, |n|"
                 "  let ys = filter(xs, |x| x > n); {lookup(ys, 0L), n < 999L})",
                 50000, 1000);
}

static long count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    long lines = 0;
    for (int c; (c = getc(maps)) != EOF;) lines += c == '\n';
    fclose(maps);
    return lines;
}

static long mapped_bytes(void) {
    FILE *statm = fopen("/proc/self/statm", "r");
    long pages;
    CHECK(fscanf(statm, "%ld", &pages) == 1);
    fclose(statm);
    return pages * 4096;
}

/* The leak checker replaces the allocator, and has its own count. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

static long allocated_bytes(void) {
    return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
                                                   : mallinfo2().uordblks;
}

static void compile_and_free(int from, int to) {
    for (int round = from; round < to; round++) {
        char code[100];
        snprintf(code, sizeof code, "|x: i32| lookup([%d, 7], i64(x))", round);
        weld_module_t module = compile(code);
        weld_context_t context = context_of(weld_conf_new());
        CHECK(RUN(int32_t, module, context, &(int32_t){0}) == round);
        weld_context_free(context);
        weld_module_free(module);
        rejection(code + 1, weld_conf_new());
    }
}

void case_modules_are_freed(void) {
    /* One arena, so that the address space does not grow by a chance overlap of threads. */
    mallopt(M_ARENA_MAX, 1);
    const long rounds = 2000;
    compile_and_free(0, 200);
    long allocated = allocated_bytes(), mappings = count_mappings(), mapped = mapped_bytes();
    compile_and_free(200, 200 + rounds);
    CHECK(allocated > 0 && allocated_bytes() - allocated < 64 * rounds);
    CHECK(count_mappings() - mappings < 20);
    CHECK(mapped_bytes() - mapped < 2048 * rounds);
}

/* C functions that programs call. */

#include "host.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

typedef struct {
    int8_t tag;
    double weight;
} tagged;

void describe(const tagged *item, const longs *xs, const uint8_t *flag, tagged *out) {
    *out = (tagged){item->tag + *flag, item->weight * xs->data[xs->length - 1]};
}

void tail(const longs *xs, longs *out) { *out = (longs){xs->data + 1, xs->length - 1}; }

static weld_run_t arena;

void spell(const int64_t *number, text *out) {
    char *digits = (char *)weld_runst_malloc(arena, 21);
    *out = (text){digits, sprintf(digits, "%ld", *number)};
}

void never(const int64_t *number, int64_t *out) {
    (void)number, (void)out;
    CHECK(!"a call on a path that is not taken");
}

void case_cudf_operands(void) {
    weld_context_t context = context_of(weld_conf_new());
    longs xs = count_up(4);
    tagged item =
        RUN(tagged, compile("|xs: vec[i64]| cudf[describe, {i8, f64}]({4c, 0.5}, xs, true)"),
            context, &xs);
    CHECK(item.tag == 5 && item.weight == 1.5);

    /* The result points into a temporary, which must therefore be kept. */
    weld_module_t tails =
        compile("|xs: vec[i64]| map(xs, |x| cudf[tail, vec[i64]](map(xs, |y| x * 10L + y)))");
    typedef VEC(longs) rows;
    rows result = RUN(rows, tails, context, &xs);
    CHECK(LONGS_ARE(result.data[0], 1, 2, 3) && LONGS_ARE(result.data[3], 31, 32, 33));

    arena = weld_runst_init(1, 1 << 20);
    typedef VEC(text) texts;
    texts words =
        RUN(texts, compile("|xs: vec[i64]| map(xs, |x| cudf[spell, str](x * 7L))"), context, &xs);
    CHECK(text_is(words.data[0], "0") && text_is(words.data[3], "21"));

    weld_module_t untaken =
        compile("|xs: vec[i64]| sum(map(xs, |x| if(x > 9L, cudf[never, i64](1L), x)))"
                " + sum(map(slice(xs, 9L, 1L), |x| cudf[never, i64](2L)))");
    CHECK(RUN(int64_t, untaken, context, &xs) == 6);
    weld_context_free(context);
    weld_runst_release(arena);
}

void shadowed(int32_t *out) { *out = 1; }

void case_loaded_libraries(void) {
    const char *program = "|x: i32| cudf[triple, i32](x)";
    CHECK(rejection(program, weld_conf_new()) == WELD_COMPILE_ERROR);
    CHECK(strstr(weld_error_message(last_error()), "`triple`"));

    weld_load_library("./no-such-library.so", last_error());
    CHECK(weld_error_code(last_error()) == WELD_LOAD_LIBRARY_ERROR);
    CHECK(strstr(weld_error_message(last_error()), "no-such-library.so"));

    for (int i = 0; i < 2; i++) {
        weld_load_library(getenv("PLUGIN"), last_error());
        CHECK(weld_error_code(last_error()) == 0 &&
              strcmp(weld_error_message(last_error()), "Success") == 0);
    }
    weld_context_t context = context_of(weld_conf_new());
    CHECK(RUN(int32_t, compile(program), context, &(int32_t){14}) == 42);
    CHECK(RUN(int32_t, compile("cudf[shadowed, i32]()"), context, NULL) == 2);
}

static pthread_t caller;
static atomic_int naps_left, calls_elsewhere;

/* Dawdles, to give other threads time to join in. */
void note_thread(const int64_t *x, int64_t *out) {
    if (!pthread_equal(pthread_self(), caller)) calls_elsewhere++;
    if (!calls_elsewhere && naps_left-- > 0) usleep(1000);
    *out = *x;
}

static int uses_other_threads(weld_conf_t conf, const char *program, int naps) {
    caller = pthread_self();
    naps_left = naps;
    calls_elsewhere = 0;
    longs xs = count_up(200000);
    CHECK(RUN(int64_t, compile(program), context_of(conf), &xs) == 199999 * 100000L);
    return calls_elsewhere > 0;
}

void case_cudf_threads(void) {
    const char *flat = "|xs: vec[i64]| sum(map(xs, |x| cudf[note_thread, i64](x)))";
    const char *nested = "|xs: vec[i64]| sum(map(xs, |x| sum(map(slice(xs, x, 1L), |y| "
                         "cudf[note_thread, i64](y)))))";
    const char *sorted =
        "|xs: vec[i64]| sum(sort(xs, |a, b| compare(cudf[note_thread, i64](b), a)))";
    CHECK(!uses_other_threads(weld_conf_new(), flat, 100));
    CHECK(!uses_other_threads(weld_conf_new(), nested, 100));
    CHECK(!uses_other_threads(weld_conf_new(), sorted, 100));
    CHECK(!uses_other_threads(CONF("weld.threads", "1"), flat, 100));
    CHECK(uses_other_threads(CONF("weld.threads", "4"), flat, 100000));
}

static weld_context_t busy;
static weld_module_t inner;

void run_again(const int64_t *x, int64_t *out) { *out = *x + failure(inner, busy, NULL); }

void case_cudf_reentry(void) {
    busy = context_of(weld_conf_new()), inner = compile("1");
    weld_module_t outer = compile("cudf[run_again, i64](0L)");
    CHECK(RUN(int64_t, outer, busy, NULL) == WELD_CONFIGURATION_ERROR);
}

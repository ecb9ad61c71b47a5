/* Annotated functions on Weld's own types. */

#include "split.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MANY = 300000 };

weld_function_t function(const char *annotation, weld_body_t body) {
    weld_function_t function = weld_function_new(annotation, body, last_error());
    check_success();
    return function;
}

weld_object_t call(weld_function_t function, const weld_object_t *args, size_t count) {
    weld_object_t output = weld_function_call(function, args, count, last_error());
    for (size_t i = 0; i < count; i++) weld_object_free(args[i]);
    weld_function_free(function);
    return output;
}

int holds(weld_function_t function, const weld_object_t *args, size_t count) {
    weld_function_check(function, args, count, 6, NULL, last_error());
    for (size_t i = 0; i < count; i++) weld_object_free(args[i]);
    weld_function_free(function);
    return weld_error_code(last_error()) == WELD_SUCCESS;
}

int explains(weld_object_t object, const char *words) {
    char *plan = weld_object_explain(&object, 1, last_error());
    check_success();
    int has_words = strstr(plan, words) != NULL;
    if (!has_words) fputs(plan, stderr);
    weld_string_free(plan);
    return has_words;
}

int fails(weld_object_t object, uint64_t code, const char *words) {
    if (object) CHECK(weld_object_evaluate(object, NULL, last_error()) == NULL);
    weld_object_free(object);
    return FAILED(code, words);
}

static int64_t sum_of(weld_object_t vector) { return evaluate_long(APPLY("|v| sum(v)", vector)); }

static int64_t triangle(int64_t count) { return count * (count - 1) / 2; }

static atomic_int shifts;

BODY(shift) {
    shifts++;
    CHECK(LONG(0) == LENGTH(2));
    for (int64_t i = 0; i < LONG(0); i++) LONGS(2)[i] += LONG(1);
    return NULL;
}
#define SHIFT(split) function("shift(n: i64 as size, by: i64, mut v: vec[i64] as " split, shift)

void case_calls_and_fragments_share_a_stage(void) {
    longs source = count_up(MANY);
    weld_object_t v = CALL(SHIFT("array)"), number(MANY), number(1), data("vec[i64]", &source));
    v = CALL(SHIFT("array)"), number(MANY), number(3), APPLY("|v| map(v, |e| e * 2L)", v));
    CHECK(explains(v, "in pieces, on all threads") && explains(v, "compiled") && shifts == 0);
    weld_value_t value = evaluate(v);
    CHECK(VALUE(longs, value).length == MANY && shifts > 2);
    for (int64_t i = 0; i < MANY; i++) {
        CHECK(VALUE(longs, value).data[i] == 2 * i + 5 && source.data[i] == i);
    }
    weld_value_free(value);

    CHECK(sum_of(CALL(SHIFT("array)"), number(0), number(1), numbers(0))) == 0);
    shifts = 0;
    v = CALL(SHIFT("array) with overhead(1000000000)"), number(MANY), number(1), numbers(MANY));
    CHECK(sum_of(v) == triangle(MANY + 1) && shifts == 1);
}

BODY(divide) {
    struct pair {
        int64_t remainder;
        uint8_t is_exact;
    } *pairs = ((weld_vec_t *)args[2])->data;
    CHECK(LENGTH(2) == LENGTH(0));
    for (int64_t i = 0; i < LENGTH(0); i++) {
        pairs[i] = (struct pair){LONGS(0)[i] % LONG(1), LONGS(0)[i] % LONG(1) == 0};
        LONGS(0)[i] /= LONG(1);
        *(int32_t *)args[3] += pairs[i].is_exact;
    }
    return NULL;
}

void case_a_call_gives_several_outputs(void) {
    weld_function_t f = function("divide(mut v: vec[i64] as array, by: i64 as whole)\n"
                                 "  -> vec[{i64, bool}] as array, i32 as reduce(+)",
                                 divide);
    weld_object_t args[] = {numbers(MANY), number(3)}, outputs[3];
    weld_function_call_all(f, args, 2, outputs, 3, last_error());
    check_success();
    CHECK(HOLDS(f, args[0], args[1]));
    const char *code = "|q, r, exact| sum(map(zip(q, r), |p| p.$0 * 3L + p.$1.$0)) + i64(exact)";
    CHECK(evaluate_long(apply(code, outputs, 3)) == triangle(MANY) + MANY / 3);
}

BODY(row_ends) {
    for (int64_t row = 0; row < LENGTH(0) / LONG(1); row++) {
        LONGS(2)[2 * row] = LONGS(0)[row * LONG(1)];
        LONGS(2)[2 * row + 1] = LONGS(0)[(row + 1) * LONG(1) - 1];
    }
    return NULL;
}
#define ROW_ENDS                                                                                   \
    function("ends(a: vec[i64] as matrix(_, n), n: i64) -> vec[i64] as matrix(_, 2)", row_ends)

BODY(sum_down) {
    int64_t columns = LENGTH(0) / 3;
    for (int64_t i = columns; i < LENGTH(0); i++) LONGS(0)[i] += LONGS(0)[i - columns];
    return NULL;
}
#define SUM_DOWN(shape) function("sum_down(mut a: vec[i64] as matrix(" shape "))", sum_down)

void case_matrices_split_along_any_axis(void) {
    weld_value_t ends = evaluate(CALL(ROW_ENDS, numbers(MANY), number(5)));
    CHECK(VALUE(longs, ends).length == MANY / 5 * 2);
    for (int64_t i = 0; i < MANY / 5 * 2; i++) {
        CHECK(VALUE(longs, ends).data[i] == i / 2 * 5 + i % 2 * 4);
    }
    weld_value_t sums = evaluate(CALL(SUM_DOWN("3, _"), numbers(MANY)));
    for (int64_t i = 0; i < MANY / 3; i++) {
        CHECK(VALUE(longs, sums).data[MANY / 3 * 2 + i] == 3 * i + MANY);
    }
    CHECK(HOLDS(SUM_DOWN("3, _, 4"), numbers(600)));
    weld_value_free(ends);
    weld_value_free(sums);
}

BODY(negate) {
    for (int64_t i = 0; i < LENGTH(1); i++) LONGS(1)[i] = -LONGS(0)[i];
    return NULL;
}

void case_generic_calls_follow_their_arguments(void) {
    weld_object_t v = CALL(ROW_ENDS, numbers(MANY), number(2));
    v = CALL(SHIFT("generic)"), number(MANY), number(1), v);
    v = CALL(function("negate(v: vec[i64] as generic) -> vec[i64] as generic", negate), v);
    CHECK(explains(v, "negate(#8 as matrix by rows of 2)"));
    CHECK(sum_of(v) == -triangle(MANY + 1));
}

BODY(extremes) {
    for (int64_t i = 0; i < LENGTH(0); i++) {
        int64_t value = LONGS(0)[i] + 7, *least = &LONGS(3)[i % LONG(1)];
        if (-value > LONG(2)) LONG(2) = -value;
        if (value < *least) *least = value;
        if (value < 10) *(float *)args[4] *= value;
    }
    return NULL;
}

void case_reductions_start_from_the_identity(void) {
    weld_function_t f = function("extremes(a: vec[i64] as matrix(_, n), n: i64) -> i64 as "
                                 "reduce(max), vec[i64] as reduce(min, n), f32 as reduce(*)",
                                 extremes);
    weld_object_t args[] = {numbers(MANY), number(3)}, outputs[3];
    weld_function_call_all(f, args, 2, outputs, 3, last_error());
    CHECK(HOLDS(f, args[0], args[1]));
    weld_value_t least = evaluate(outputs[1]), product = evaluate(outputs[2]);
    CHECK(evaluate_long(outputs[0]) == -7 && LONGS_ARE(VALUE(longs, least), 7, 8, 9));
    CHECK(VALUE(float, product) == 7 * 8 * 9);
    weld_value_free(least);
    weld_value_free(product);
}

/* Gives each multiple of ten some times. */
BODY(tens) {
    CHECK(LENGTH(2) == LENGTH(0) * LONG(1));
    LENGTH(2) = 0;
    for (int64_t i = 0; i < LENGTH(0) * LONG(1); i++) {
        if (LONGS(0)[i / LONG(1)] % 10 == 0) LONGS(2)[LENGTH(2)++] = LONGS(0)[i / LONG(1)];
    }
    return NULL;
}
#define TENS(growth)                                                                               \
    function("tens(v: vec[i64] as array, times: i64) -> vec[i64] as unknown" growth " array", tens)

BODY(length) { return LONG(1) = LENGTH(0), NULL; }

void case_unknown_lengths(void) {
    weld_object_t once = CALL(TENS(""), numbers(MANY), number(1));
    CHECK(sum_of(CALL(TENS("(times)"), once, number(12))) == 120 * triangle(MANY / 10));
    weld_object_t odd = APPLY("|v| map(v, |e| e * 2L + 1L)", numbers(MANY));
    CHECK(evaluate_long(APPLY("|v| len(v)", CALL(TENS(""), odd, number(1)))) == 0);
    /* Most pieces are empty here, and so never reach the reduction. */
    weld_object_t few = APPLY("|v| map(v, |e| if(e == 70L || e == 200000L, e, 1L))", numbers(MANY));
    weld_function_t count = function("count(v: vec[i64] as array) -> i64 as reduce(+)", length);
    CHECK(evaluate_long(CALL(count, CALL(TENS(""), few, number(1)))) == 2);
    CHECK(HOLDS(TENS("(2)"), numbers(100), number(2)));
}

BODY(lag) {
    for (int64_t i = 0; i < LENGTH(0); i++) LONGS(2)[i] = i < LONG(1) ? 0 : LONGS(0)[i - LONG(1)];
    return NULL;
}
#define LAG(options)                                                                               \
    function("lag(v: vec[i64] as array, by: i64) -> vec[i64] as array" options, lag)

void case_halos(void) {
    weld_object_t lagged = CALL(LAG(" with halo(by), overhead(0)"), numbers(MANY), number(4));
    CHECK(explains(lagged, "with a halo of 4") && sum_of(lagged) == triangle(MANY - 4));
}

void case_the_checker_finds_a_wrong_annotation(void) {
    CHECK(HOLDS(LAG(" with halo(2)"), numbers(100), number(2)));
    CHECK(!HOLDS(LAG(" with halo(1)"), numbers(100), number(2)));
    CHECK(FAILED(WELD_ANNOTATION_ERROR, "`lag` does not hold: its result is not the same"));
    CHECK(!HOLDS(SUM_DOWN("_, 3"), numbers(300)));
    CHECK(FAILED(WELD_ANNOTATION_ERROR, "argument 1 is not the same in pieces as whole"));
}

BODY(on_my_thread) {
    CHECK(pthread_equal(pthread_self(), *(pthread_t *)user));
    LONG(1) = 1;
    return NULL;
}

void case_serial_calls_stay_on_one_thread(void) {
    pthread_t me = pthread_self();
    const char *annotation = "pieces(v: vec[i64] as array) -> i64 as reduce(+) with serial";
    weld_function_t f =
        weld_function_new_with(annotation, on_my_thread, &me, NULL, NULL, 0, last_error());
    weld_object_t pieces = CALL(f, numbers(10 * MANY));
    CHECK(explains(pieces, "on one thread: `pieces` is not thread-safe"));
    weld_context_t context = context_of(CONF("weld.threads", "4"));
    weld_value_free(weld_object_evaluate(pieces, context, last_error()));
    CHECK(evaluate_long(pieces) > 4);
}

static void count_release(void *count) { ++*(int *)count; }

void case_a_function_lives_as_long_as_its_calls(void) {
    int releases = 0;
    const char *annotation = "negate(v: vec[i64] as array) -> vec[i64] as array";
    weld_function_t f =
        weld_function_new_with(annotation, negate, &releases, count_release, NULL, 0, last_error());
    weld_object_t negated = CALL(f, numbers(4));
    CHECK(releases == 0 && sum_of(negated) == -6 && releases == 1);
    CHECK(!weld_function_new_with("(", negate, &releases, count_release, NULL, 0, last_error()));
    CHECK(!weld_function_new_with(annotation, NULL, &releases, count_release, NULL, 0,
                                  last_error()));
    CHECK(releases == 3);
}

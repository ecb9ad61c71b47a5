/* Annotated functions that fail, or are misused. */

#include "split.h"

static int64_t poison;

BODY(copy) {
    static _Thread_local char message[40];
    for (int64_t i = 0; i < LENGTH(0); i++) {
        LONGS(1)[i] = LONGS(0)[i];
        if (LONGS(0)[i] < poison) continue;
        snprintf(message, sizeof message, "%ld is too large \xff", LONGS(0)[i]);
        return message;
    }
    return NULL;
}
#define COPY function("copy(v: vec[i64] as array) -> vec[i64] as array", copy)

void case_a_body_fails(void) {
    poison = 150000;
    weld_object_t total = APPLY("|v| sum(v)", CALL(COPY, numbers(200000)));
    CHECK(fails(KEEP(total), WELD_CALL_ERROR, "`copy` failed: 150000 is too large"));
    CHECK(!HOLDS(COPY, numbers(200000)) && FAILED(WELD_CALL_ERROR, "too large"));
    poison = 200000;
    CHECK(evaluate_long(total) == 19999900000);
}

BODY(resize) {
    memset(LONGS(2), 0, LENGTH(2) * sizeof(int64_t));
    LENGTH(2) += LONG(1);
    if (LONG(1) == 0) ((weld_vec_t *)args[2])->data = LONGS(0);
    return NULL;
}

static int breaks(const char *split, int64_t by, const char *words) {
    char annotation[100];
    sprintf(annotation, "resize(v: vec[i64] as array, by: i64) -> vec[i64] as %s", split);
    weld_object_t resized = CALL(function(annotation, resize), numbers(5), number(by));
    return fails(resized, WELD_ANNOTATION_ERROR, words);
}

void case_a_body_breaks_its_annotation(void) {
    CHECK(breaks("array", -1, "`resize` does not hold: result 1 has length 4, in room for 5"));
    CHECK(breaks("array", 0, "result 1 has left the room"));
    CHECK(breaks("unknown array", 1, "has length 6, in room for 5"));
    CHECK(breaks("unknown array", -6, "has length -1"));
    CHECK(breaks("reduce(+, 3)", -1, "has length 2, in room for 3"));
    CHECK(breaks("reduce(+, by)", -1, "argument 2, `by`, is -1, and so no count"));
    CHECK(breaks("matrix(_, by)", -1, "argument 2 is no count"));
    CHECK(breaks("matrix(_, 0)", 1, "empty axis"));
}

BODY(never) { return fail(__FILE__, __LINE__, "it is never called"), args[0]; }

void case_annotations_are_refused(void) {
#define V "f(v: vec[i64] as array"
    const char *cases[][2] = {
        {"", "in the annotation, at its end: expected a name"},
        {"f", "expected `(`"},
        {"f()", "at byte 2 (`)`): expected a parameter"},
        {"f(n i32)", "at byte 4 (`i32)`): expected `:`"},
        {"f(n: )", "expected a type"},
        {"f(n: i33)", "at byte 5 (`i33)`)"},
        {"f(v: vec[i64 as array)", "a bracket is not closed"},
        {"f(v: vec[i64] array)", "expected `as`, `,` or `)`"},
        {"f(v: vec[i64] as \xc3\xa4rray)", "vec[i64] has no split type `\xc3\xa4rray`"},
        {"f(v: \xff", "not UTF-8 at byte 5"},
        {"f(v: merger[i64, +])", "builder"},
        {"f(v: i64 as array)", "`array` does not suit the type i64"},
        {"f(v: f64 as size)", "`size` does not suit"},
        {"f(v: f64 as whole(3))", "`whole` does not suit"},
        {"f(v: vec[i64] as rows)", "`rows` does not suit"},
        {"f(v: host(image) as bands)", "host(image) has no split type `bands`"},
        {"f(v: i64 as reduce(+))", "only a result is reduced"},
        {"f(mut v: vec[i64])", "a `mut` parameter is a split vector"},
        {"f(mut v: vec[str] as array)", "without vectors in it"},
        {"f(mut v: vec[i64] as matrix(2, 3))", "one `_`"},
        {"f(mut v: vec[i64] as matrix(_, _))", "one `_`"},
        {"f(mut v: vec[i64] as matrix(_, n))", "`n` is no integer parameter"},
        {"f(mut v: vec[i64] as matrix(_, n), n: i64 as size)", "that is passed whole"},
        {"f(mut v: vec[i64] as matrix(_, -1))", "expected a number or a parameter"},
        {"f(mut v: vec[i64] as matrix(_, 99999999999999999999))", "a number below"},
        {"f(n: i64) -> i64 as reduce(+)", "none of the parameters is split"},
        {V ")", "neither a `mut` parameter nor a result"},
        {V ", v: i64)", "two parameters are called `v`"},
        {V ") -> i64", "at its end: expected `as`"},
        {V ") -> i64 as size", "a result is split or reduced"},
        {V ") -> vec[str] as array", "no vectors or dictionaries in it"},
        {V ") -> i64 as reduce(-)", "expected `+`, `*`, `min` or `max`"},
        {V ") -> bool as reduce(+)", "`reduce` does not suit"},
        {V ") -> vec[i64] as reduce(+)", "the vector's length"},
        {V ") -> vec[i64] as unknown generic", "cannot be unknown"},
        {V ") -> vec[i64] as merged array", "only a host's value or a batch"},
        {V ") -> vec[i64] as array with speed", "expected `halo`, `overhead` or `serial`"},
        {V ") -> vec[i64] as array serial", "expected `->`, `with` or the end"},
    };
    for (int i = 0; i < COUNT(cases); i++) {
        CHECK(weld_function_new(cases[i][0], never, last_error()) == NULL);
        if (!FAILED(WELD_ANNOTATION_ERROR, cases[i][1])) fail(__FILE__, __LINE__, cases[i][0]);
    }
    CHECK(!weld_function_new(NULL, never, last_error()) && FAILED(1, "the annotation is NULL"));
    CHECK(!weld_function_new(V, NULL, last_error()) && FAILED(1, "the body is NULL"));

    /* Whatever is left of a good one is an annotation, or an error. */
    const char good[] = "f(mut v: vec[{i8, f32}] as matrix(2, _, n), n: u8, t: host(x), w: str as "
                        "whole(n)) -> vec[f64] as unknown(n) array, batch as merged rows with "
                        "halo(n), overhead(5), serial";
    weld_function_free(function(good, never));
    for (size_t start = 0; start < sizeof good; start++) {
        for (size_t end = start; end < sizeof good; end += 3) {
            char cut[sizeof good];
            sprintf(cut, "%.*s%s", (int)start, good, good + end);
            weld_function_t f = weld_function_new(cut, never, last_error());
            CHECK(f || FAILED(WELD_ANNOTATION_ERROR, "in the annotation, at "));
            weld_function_free(f);
        }
    }
}

void case_calls_are_refused(void) {
    enum { BROKEN = WELD_ANNOTATION_ERROR };
#define F                                                                                          \
    function("f(n: i64 as size, k: i64, a: vec[i64] as matrix(_, k), x: vec[i64] as whole(k), "    \
             "mut y: vec[i64] as array)",                                                          \
             never)
#define CALL_F(n, k, a, x, y) CALL(F, number(n), number(k), numbers(a), numbers(x), numbers(y))
    CHECK(fails(CALL_F(4, 2, 6, 2, 3), BROKEN, "its size is 4"));
    CHECK(fails(CALL_F(3, 2, 7, 2, 3), BROKEN, "7 elements are no matrix by rows of 2"));
    CHECK(fails(CALL_F(3, 2, 6, 1, 3), BROKEN, "argument 4, `x`, has 1 elements, not 2"));
    CHECK(fails(CALL_F(3, 2, 6, 2, 4), BROKEN, "arguments of 3 and of 4 rows"));
    CHECK(fails(CALL(F, number(1)), BROKEN, "it takes 5 arguments, not 1"));
    CHECK(fails(CALL(COPY, number(1)), BROKEN, "argument 1, `v`, has type i64, not vec[i64]"));
    CHECK(!HOLDS(COPY, number(1)) && FAILED(BROKEN, "has type i64"));
    CHECK(fails(CALL(COPY, NULL), 1, "argument 1 of 1 is NULL"));
    CHECK(fails(CALL(NULL, number(1)), 1, "the function is NULL"));
    CHECK(!HOLDS(NULL, number(1)) && FAILED(1, "the function is NULL"));
    weld_function_t huge = function(V ") -> vec[i64] as unknown(9999999999999999999) array", never);
    CHECK(fails(CALL(huge, numbers(3)), WELD_OUT_OF_MEMORY, ""));

    weld_function_t f = COPY;
    weld_object_t v = numbers(3), outputs[] = {v, v};
    CHECK(!weld_function_call(f, NULL, 1, last_error()) && FAILED(1, "argument 1 of 1 is NULL"));
    weld_function_call_all(f, &v, 1, outputs, 2, last_error());
    CHECK(FAILED(BROKEN, "it gives 1 outputs, not 2") && !outputs[0] && !outputs[1]);
    weld_function_call_all(f, &v, 1, NULL, 1, last_error());
    CHECK(FAILED(1, "the array for the outputs is NULL"));
    weld_object_free(v);
    weld_function_free(f);
    weld_function_free(NULL);
}

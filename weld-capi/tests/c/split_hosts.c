/* Values of the host's, with split types of its own. */

#include "split.h"

/* A piece from `split` points into its whole. Any other has its cells behind it. */
typedef struct {
    int64_t count, *cells;
} strip;

static strip *new_strip(int64_t count) {
    strip *it = malloc(sizeof *it + count * sizeof *it->cells);
    *it = (strip){count, (int64_t *)(it + 1)};
    return it;
}

static void measure(const void *value, int64_t *rows, int64_t *row_bytes) {
    *rows = ((const strip *)value)->count;
    *row_bytes = sizeof(int64_t);
}

static void *split(const void *value, int64_t start, int64_t end) {
    strip *piece = new_strip(0);
    *piece = (strip){end - start, ((const strip *)value)->cells + start};
    return piece;
}

static void *join(const void *const *values, size_t count) {
    const strip *const *pieces = (const strip *const *)values;
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) total += pieces[i]->count;
    strip *whole = new_strip(total);
    for (size_t i = 0, at = 0; i < count; at += pieces[i++]->count) {
        memcpy(whole->cells + at, pieces[i]->cells, pieces[i]->count * sizeof(int64_t));
    }
    return whole;
}

static void *last(const void *const *pieces, size_t count) { return join(pieces + count - 1, 1); }

static int equal(const void *first, const void *second) {
    const strip *a = first, *b = second;
    return longs_are((longs){a->cells, a->count}, b->cells, b->count);
}

static const weld_split_type_t CELLS = {"strip", "cells", measure, split, join, equal, free};
static const weld_split_type_t LAST = {"strip", "last", .merge = last, equal, free};

#define STRIP(i) (*(strip **)args[i])

BODY(twice) {
    STRIP(1) = new_strip(STRIP(0)->count);
    for (int64_t i = 0; i < STRIP(0)->count; i++) STRIP(1)->cells[i] = 2 * STRIP(0)->cells[i];
    return NULL;
}
#define TWICE "twice(s: host(strip) as cells) -> host(strip) as cells"

/* The whole strip is a table of one number, which is added. */
BODY(unpack) {
    for (int64_t i = 0; i < LENGTH(2); i++) LONGS(2)[i] = STRIP(0)->cells[i] + STRIP(1)->cells[0];
    return NULL;
}
#define UNPACK "unpack(s: host(strip) as cells, table: host(strip)) -> vec[i64] as array"

BODY(end) {
    STRIP(1) = new_strip(1);
    STRIP(1)->cells[0] = STRIP(0)->cells[STRIP(0)->count - 1];
    return NULL;
}
#define END(way) "end(s: host(strip) as cells) -> host(strip) as " way

BODY(nothing) { return (void)args, NULL; }

static weld_function_t with(weld_split_type_t type, const char *annotation, weld_body_t body) {
    weld_split_type_t types[] = {type, LAST};
    return weld_function_new_with(annotation, body, NULL, NULL, types, 2, last_error());
}

/* 1, 2, 3, ... */
static weld_object_t strip_of(const char *kind, int64_t count) {
    strip *it = new_strip(count);
    for (int64_t i = 0; i < count; i++) it->cells[i] = i + 1;
    return weld_object_host(kind, it, free, last_error());
}

void case_host_values_pipeline(void) {
    weld_object_t doubled = CALL(with(CELLS, TWICE, twice), strip_of("strip", 100000));
    weld_object_t v = CALL(with(CELLS, UNPACK, unpack), KEEP(doubled), strip_of("strip", 1));
    CHECK(explains(v, "as cells of strip") && explains(v, "in pieces, on all threads"));
    CHECK(evaluate_long(APPLY("|v| sum(v)", v)) == 100000L * 100001 + 100000);

    weld_value_t ending = evaluate(CALL(with(CELLS, END("merged last"), end), KEEP(doubled)));
    CHECK(VALUE(strip *, ending)->count == 1 && VALUE(strip *, ending)->cells[0] == 200000);
    weld_value_t whole = evaluate(doubled);
    CHECK(VALUE(strip *, whole)->count == 100000 && VALUE(strip *, whole)->cells[70000] == 140002);
    weld_value_free(ending);
    weld_value_free(whole);

    CHECK(HOLDS(with(CELLS, TWICE, twice), strip_of("strip", 50)));
    CHECK(HOLDS(with(CELLS, END("merged last"), end), strip_of("strip", 50)));
    CHECK(!HOLDS(with(CELLS, END("unknown cells"), end), strip_of("strip", 50)));
    CHECK(FAILED(WELD_ANNOTATION_ERROR, "not the same in pieces as whole"));
}

static void *no_piece(const void *value, int64_t start, int64_t end) {
    return (void)value, (void)start, (void)end, NULL;
}

static void *no_whole(const void *const *pieces, size_t count) {
    return (void)pieces, (void)count, NULL;
}

static void negative(const void *value, int64_t *rows, int64_t *row_bytes) {
    (void)value, *rows = *row_bytes = -1;
}

/* CELLS with one field replaced. */
#define BUT(field, value) (type = CELLS, type.field = value, with(type, TWICE, twice))

static int refuses(weld_function_t f, weld_object_t value, const char *words) {
    return fails(CALL(f, value), WELD_ANNOTATION_ERROR, words);
}

void case_host_values_are_refused(void) {
    weld_split_type_t type;
    CHECK(!BUT(kind, NULL) && FAILED(1, "the `kind` of split type 1 is NULL"));
    CHECK(!BUT(merge, NULL) && FAILED(1, "the `merge` of split type 1 is NULL"));
    CHECK(!weld_function_new_with(TWICE, twice, NULL, NULL, NULL, 1, last_error()));
    CHECK(FAILED(1, "the array of split types is NULL"));
    CHECK(!strip_of(NULL, 3) && FAILED(1, "the kind is NULL"));
    CHECK(!weld_object_host("strip", NULL, free, last_error()) && FAILED(1, "the value is NULL"));

    CHECK(refuses(BUT(measure, NULL), strip_of("strip", 9), "cells of strip: its `measure` is"));
    CHECK(refuses(BUT(measure, negative), strip_of("strip", 9), "gave -1 rows"));
    CHECK(refuses(BUT(split, NULL), strip_of("strip", 9), "its `split` is NULL"));
    CHECK(refuses(BUT(split, no_piece), strip_of("strip", 9), "its `split` gave NULL"));
    CHECK(refuses(BUT(merge, no_whole), strip_of("strip", 99999), "its `merge` gave NULL"));
    CHECK(!HOLDS(BUT(equal, NULL), strip_of("strip", 9)));
    CHECK(FAILED(WELD_ANNOTATION_ERROR, "its `equal` is NULL"));

    CHECK(refuses(with(CELLS, TWICE, nothing), strip_of("strip", 9), "result 1 is NULL"));
    CHECK(refuses(with(CELLS, TWICE, end), strip_of("strip", 9), "1 rows for a piece of 9"));
    CHECK(refuses(with(CELLS, TWICE, twice), strip_of("tape", 9), "host(tape), not a host(strip)"));
    CHECK(refuses(with(CELLS, TWICE, twice), numbers(9), "type vec[i64], not host(strip)"));
    weld_object_t v = CALL(with(CELLS, UNPACK, unpack), strip_of("strip", 9), data("{bool}", ""));
    CHECK(fails(v, WELD_ANNOTATION_ERROR, "argument 2, `table`, is no host(strip)"));
}

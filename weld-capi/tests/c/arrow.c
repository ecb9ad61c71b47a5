/* Objects from and to the Arrow C data interface. */

#include "objects.h"

#include "arrow.h"

enum { NULLABLE = 2 };

static int releases;

static void release_array(struct ArrowArray *array) {
    releases++;
    array->release = NULL;
}

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }

#define SCHEMA(text) (&(struct ArrowSchema){text, .flags = NULLABLE, .release = release_schema})
#define ARRAY(parts, ...)                                                                          \
    (&(struct ArrowArray){__VA_ARGS__, .n_buffers = COUNT(parts), .buffers = parts,                \
                          .release = release_array})

static const int64_t NUMBERS[] = {10, 20, 30, 40};
static const void *PLAIN[] = {NULL, NUMBERS}, *SECOND_IS_NULL[] = {"\x0d", NUMBERS};

static weld_object_t import(struct ArrowArray *array, const char *format, int reads_nulls) {
    weld_object_t object = weld_object_from_arrow(array, SCHEMA(format), reads_nulls, last_error());
    CHECK(array->release == NULL);
    return object;
}

/* Frees the object's handle. Gives the first letter of the format. */
static char export(weld_object_t object, const struct ArrowSchema *layout, struct ArrowArray *array) {
    struct ArrowSchema schema;
    weld_object_to_arrow(object, NULL, layout, array, &schema, last_error());
    check_success();
    weld_object_free(object);
    char format = schema.format[0];
    schema.release(&schema);
    return format;
}

void case_arrow_numbers_are_not_copied(void) {
    weld_object_t column = import(ARRAY(PLAIN, .length = 3, .offset = 1), "l", 0);
    CHECK(strcmp(weld_object_type(column), "vec[i64]") == 0);
    struct ArrowArray tail;
    CHECK(export(APPLY("|v| slice(v, 1L, 2L)", column), NULL, &tail) == 'l');
    CHECK(tail.length == 2 && (const int64_t *)tail.buffers[1] + tail.offset == NUMBERS + 2);
    CHECK(releases == 0);
    tail.release(&tail);
    CHECK(releases == 1);
}

void case_arrow_nulls_and_text_go_in_and_out(void) {
    const void *parts[] = {NULL, (int32_t[]){0, 2, 6, 6, 11}, "tofuseloops"};
    weld_object_t words = import(ARRAY(parts, .length = 4), "u", 0);
    weld_object_t counts = import(ARRAY(SECOND_IS_NULL, .length = 4, .null_count = 1), "l", 1);
    CHECK(strcmp(weld_object_type(counts), "vec[{bool, i64}]") == 0);

    struct ArrowArray out;
    const char *code = "|w, c| map(zip(w, c), |p| {p.$1.$0, slice(p.$0, 0L, p.$1.$1 / 10L)})";
    CHECK(export(APPLY(code, words, counts), SCHEMA("u"), &out) == 'u');
    CHECK(out.length == 4 && out.null_count == 1 && out.offset == 0 && releases == 2);
    CHECK((*(const uint8_t *)out.buffers[0] & 15) == 13);
    CHECK(memcmp(out.buffers[1], (int32_t[]){0, 1, 1, 1, 5}, 20) == 0);
    CHECK(memcmp(out.buffers[2], "tloop", 5) == 0);
    out.release(&out);
}

/* The address of an array's first entry in one of its buffers, in bits. */
static uintptr_t first_bit(const struct ArrowArray *array, int buffer, int bits) {
    return 8 * (uintptr_t)array->buffers[buffer] + array->offset * bits;
}

/* That two arrays have the same validity, and the same entries of this many bits, in one place. */
static int is_in_place(const struct ArrowArray *out, const struct ArrowArray *own, int bits) {
    return out->length == own->length && out->null_count == own->null_count &&
           first_bit(out, 0, 1) == first_bit(own, 0, 1) &&
           first_bit(out, 1, bits) == first_bit(own, 1, bits);
}

static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
static const int32_t ENDS[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 30, 32, 50, 62};
/* Row 12 is null. */
static const void *WORDS[] = {"\xff\xef", ENDS, LETTERS};

void case_arrow_slices_leave_in_their_own_buffers(void) {
    const void *flags[] = {WORDS[0], "\x55\x55"}, *numbers[] = {WORDS[0], ENDS};
    for (int64_t offset = 0; offset <= 11; offset++) {
        struct ArrowArray out, arrays[] = {
            *ARRAY(WORDS, .length = 14 - offset, .null_count = 1, .offset = offset),
            *ARRAY(numbers, .length = 14 - offset, .null_count = 1, .offset = offset),
            *ARRAY(flags, .length = 14 - offset, .null_count = 1, .offset = offset),
        };
        const char *formats[] = {"u", "i", "b"};
        for (int64_t i = 0; i < COUNT(arrays); i++) {
            const struct ArrowArray own = arrays[i];
            releases = 0;
            export(import(&arrays[i], formats[i], 1), SCHEMA(formats[i]), &out);
            CHECK(is_in_place(&out, &own, i == 2 ? 1 : 32) && (i > 0 || out.buffers[2] == LETTERS));
            CHECK(releases == 0);
            out.release(&out);
            CHECK(releases == 1);
        }
    }
}

void case_arrow_lists_leave_in_their_own_buffers(void) {
    const void *parts[] = {"\x0b", (int32_t[]){0, 1, 2, 2, 4}};
    struct ArrowArray *words = ARRAY(WORDS, .length = 4, .null_count = 1, .offset = 11), out;
    struct ArrowArray *lists = ARRAY(parts, .length = 3, .null_count = 1, .offset = 1,
                                     .n_children = 1, .children = &words);
    struct ArrowSchema *item = SCHEMA("u"), *schema = SCHEMA("+l");
    schema->n_children = 1, schema->children = &item;
    const struct ArrowArray own = *lists;
    export(weld_object_from_arrow(lists, schema, 1, last_error()), schema, &out);
    CHECK(is_in_place(&out, &own, 32) && is_in_place(out.children[0], words, 32));
    CHECK(out.children[0]->buffers[2] == LETTERS && releases == 0);
    out.release(&out);
    CHECK(releases == 1);
}

void case_arrow_computed_text_points_into_its_source(void) {
    const void *parts[] = {NULL, ENDS, LETTERS};
    weld_object_t words = import(ARRAY(parts, .length = 15), "u", 0);
    struct ArrowArray views, tail;
    export(APPLY("|v| filter(v, |w| len(w) > 12L)", weld_object_retain(words)), SCHEMA("vu"), &views);
    export(APPLY("|v| filter(v, |w| len(w) > 1L)", words), SCHEMA("U"), &tail);

    CHECK(tail.length == 4 && tail.buffers[2] == LETTERS + 11);
    CHECK(memcmp(tail.buffers[1], (int64_t[]){0, 19, 21, 39, 51}, 40) == 0);
    tail.release(&tail);
    const struct {
        int32_t length, prefix, buffer, position;
    } *view = views.buffers[1];
    CHECK(views.length == 2 && view[0].length == 19 && view[1].length == 18 && releases == 0);
    CHECK((const char *)views.buffers[2 + view[0].buffer] + view[0].position == LETTERS + 11);
    CHECK((const char *)views.buffers[2 + view[1].buffer] + view[1].position == LETTERS + 32);
    views.release(&views);
    CHECK(releases == 1);
}

void case_arrow_text_must_be_utf8_to_leave(void) {
    const void *parts[] = {NULL, (int32_t[]){0, 2, 3}, "ok\xff"};
    weld_object_t words = import(ARRAY(parts, .length = 2), "u", 0);
    struct ArrowArray out;
    struct ArrowSchema schema;
    const char *formats[] = {"u", "U", "vu"};
    for (int64_t i = 0; i < COUNT(formats); i++) {
        weld_object_to_arrow(words, NULL, SCHEMA(formats[i]), &out, &schema, last_error());
        CHECK(FAILED(WELD_CONFIGURATION_ERROR, "row 1 is not UTF-8") && !out.release);
    }
    CHECK(export(words, SCHEMA("z"), &out) == 'z' && out.buffers[2] == parts[2]);
    out.release(&out);
    CHECK(releases == 1);
}

void case_arrow_text_without_rows_needs_no_buffers(void) {
    const void *none[] = {NULL, NULL, NULL};
    CHECK(evaluate_long(APPLY("|v| len(v)", import(ARRAY(none, .length = 0), "u", 0))) == 0);
    CHECK(releases == 1);
}

void case_arrow_children_without_rows_need_no_offsets(void) {
    const void *none[] = {NULL, NULL, NULL}, *parts[] = {NULL, (int32_t[]){0, 0, 0}};
    struct ArrowArray *words = ARRAY(none, .length = 0);
    struct ArrowArray *lists = ARRAY(parts, .length = 2, .n_children = 1, .children = &words);
    struct ArrowSchema *item = SCHEMA("u"), *schema = SCHEMA("+l");
    schema->n_children = 1, schema->children = &item;
    weld_object_t rows = weld_object_from_arrow(lists, schema, 0, last_error());
    CHECK(evaluate_long(APPLY("|v| len(v) + len(flatten(v))", rows)) == 2);
    CHECK(releases == 1);
}

void case_arrow_list_views_keep_their_sizes(void) {
    const void *parts[] = {"\x07", (int32_t[]){3, 0, 1, 0}, (int32_t[]){1, 2, 3, 0}}, *none[] = {NULL};
    struct ArrowArray *items = ARRAY(PLAIN, .length = 4), out;
    struct ArrowArray *views = ARRAY(parts, .length = 3, .null_count = 1, .offset = 1,
                                     .n_children = 1, .children = &items);
    struct ArrowArray *batch = ARRAY(none, .length = 3, .n_children = 1, .children = &views);
    struct ArrowSchema *item = SCHEMA("l"), *column = SCHEMA("+vl"), *schema = SCHEMA("+s");
    column->n_children = schema->n_children = 1;
    column->children = &item, schema->children = &column;
    export(weld_object_batch(batch, schema, last_error()), NULL, &out);
    CHECK(is_in_place(out.children[0], views, 32));
    CHECK(first_bit(out.children[0], 2, 32) == first_bit(views, 2, 32));
    out.release(&out);
}

void case_arrow_data_is_refused(void) {
    weld_error_t err = last_error();
    const uint64_t misuse = WELD_CONFIGURATION_ERROR;
    CHECK(!import(ARRAY(SECOND_IS_NULL, .length = 4, .null_count = 1), "l", 0));
    CHECK(FAILED(misuse, "null"));
    CHECK(!import(ARRAY(PLAIN, .length = 4), "?", 0) && FAILED(misuse, "Arrow schema"));
    CHECK(!import(ARRAY(PLAIN, .length = 4), "e", 0) && FAILED(misuse, "Float16"));
    CHECK(!import(ARRAY(PLAIN, .length = 1), "+l", 0) && FAILED(misuse, "Arrow schema"));
    CHECK(!import(ARRAY(PLAIN, .length = 1), "u", 0) && FAILED(misuse, "Arrow array"));
    CHECK(!weld_object_from_arrow(ARRAY(PLAIN, .length = 1), NULL, 0, err) && FAILED(misuse, "NULL"));
    CHECK(releases == 6);
    CHECK(!import(&(struct ArrowArray){0}, "l", 0) && FAILED(misuse, "`release` is NULL"));
    CHECK(!weld_object_from_arrow(NULL, SCHEMA("l"), 0, err) && FAILED(misuse, "the array is NULL"));

    struct ArrowArray array;
    struct ArrowSchema schema;
    weld_object_t scalar = apply("5", NULL, 0), vector = apply("[1, 1 / 0]", NULL, 0);
    weld_object_to_arrow(scalar, NULL, NULL, &array, &schema, err);
    CHECK(FAILED(misuse, "cannot be an Arrow array") && !array.release && !schema.release);
    weld_object_to_arrow(vector, NULL, SCHEMA("u"), &array, &schema, err);
    CHECK(FAILED(misuse, "Utf8"));
    weld_object_to_arrow(vector, NULL, NULL, &array, &schema, err);
    CHECK(FAILED(WELD_DIVISION_BY_ZERO, "1:7") && !array.release && !schema.release);
    weld_object_to_arrow(vector, NULL, NULL, NULL, &schema, err);
    CHECK(FAILED(misuse, "is NULL"));
    weld_object_free(scalar);
    weld_object_free(vector);
}

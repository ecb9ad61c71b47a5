/* Arrow's record batches as arguments and results. Each has one column of i64. */

#include "split.h"

#include "arrow.h"

typedef struct {
    struct ArrowArray column, *columns[1];
    const void *buffers[2];
    int64_t cells[];
} table;

static void release_array(struct ArrowArray *array) {
    free(array->private_data);
    array->release = NULL;
}

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }

static struct ArrowSchema COLUMN = {"l", "id", .release = release_schema}, *COLUMNS[] = {&COLUMN};

/* Gives the cells, which are yet to be written. */
static int64_t *fill(weld_batch_t batch, int64_t rows) {
    table *it = malloc(sizeof *it + rows * sizeof(int64_t));
    it->buffers[0] = NULL, it->buffers[1] = it->cells, it->columns[0] = &it->column;
    it->column = (struct ArrowArray){rows, .n_buffers = 2, .buffers = it->buffers,
                                     .release = release_array};
    *batch.array = (struct ArrowArray){rows, .n_buffers = 1, .n_children = 1, it->buffers,
                                       it->columns, .release = release_array, it};
    *batch.schema = (struct ArrowSchema){"+s", .n_children = 1, COLUMNS, .release = release_schema};
    return it->cells;
}

static const int64_t *cells_of(const struct ArrowArray *array) {
    const struct ArrowArray *column = array->children[0];
    return (const int64_t *)column->buffers[1] + column->offset + array->offset;
}

static weld_object_t ids(int64_t rows) {
    struct ArrowArray array;
    struct ArrowSchema schema;
    memcpy(fill((weld_batch_t){&array, &schema}, rows), count_up(rows).data, rows * sizeof rows);
    return weld_object_batch(&array, &schema, last_error());
}

#define BATCH(i) (*(weld_batch_t *)args[i])

BODY(evens) {
    CHECK(strcmp(BATCH(0).schema->children[0]->name, "id") == 0);
    const int64_t *cells = cells_of(BATCH(0).array), rows = BATCH(0).array->length;
    int64_t kept = 0;
    for (int64_t i = 0; i < rows; i++) kept += cells[i] % 2 == 0;
    int64_t *out = fill(BATCH(1), kept);
    for (int64_t i = 0; i < rows; i++) {
        if (cells[i] % 2 == 0) *out++ = cells[i];
    }
    return NULL;
}
#define EVENS(body) function("evens(t: batch as rows) -> batch as unknown rows", body)

BODY(column) {
    memcpy(LONGS(1), cells_of(BATCH(0).array), LENGTH(1) * sizeof(int64_t));
    return NULL;
}

void case_batches_pipeline(void) {
    weld_object_t kept = CALL(EVENS(evens), ids(200000));
    weld_function_t id = function("id(t: batch as rows) -> vec[i64] as array", column);
    weld_object_t v = CALL(id, KEEP(kept));
    CHECK(explains(v, "as Arrow batch"));
    CHECK(evaluate_long(APPLY("|v| sum(v)", v)) == 100000L * 99999);

    struct ArrowArray array;
    struct ArrowSchema schema;
    weld_object_to_arrow(kept, NULL, NULL, &array, &schema, last_error());
    check_success();
    weld_object_free(kept);
    CHECK(array.length == 100000 && cells_of(&array)[77777] == 2 * 77777);
    CHECK(strcmp(schema.children[0]->name, "id") == 0);
    array.release(&array);
    schema.release(&schema);
    CHECK(HOLDS(EVENS(evens), ids(40)));
}

BODY(forgets) { return (void)args, NULL; }

BODY(gives_up) { return fill(BATCH(1), 3), "it is too hard"; }

void case_batches_are_refused(void) {
    CHECK(fails(CALL(EVENS(forgets), ids(9)), WELD_ANNOTATION_ERROR, "result 1 is no batch"));
    CHECK(fails(CALL(EVENS(gives_up), ids(9)), WELD_CALL_ERROR, "too hard"));
    weld_object_t other = weld_object_host("strip", &COLUMN, NULL, last_error());
    CHECK(fails(CALL(EVENS(evens), other), WELD_ANNOTATION_ERROR, "no Arrow record batch"));
    CHECK(!weld_object_batch(NULL, &COLUMN, last_error()) && FAILED(1, "the array is NULL"));
    struct ArrowArray empty = {.release = release_array};
    CHECK(!weld_object_batch(&empty, &COLUMN, last_error()) && FAILED(1, "an Arrow struct"));
}

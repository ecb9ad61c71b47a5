/* libweld: compile Weld programs and run them on C data. docs/c-abi.md is the specification. */

#ifndef WELD_H
#define WELD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The host frees each handle that it receives once, in any order. Freeing NULL does nothing. */
typedef struct WeldConf *weld_conf_t;          /* string keys to string values */
typedef struct WeldError *weld_error_t;        /* a code and a message, reusable */
typedef struct WeldModule *weld_module_t;      /* a compiled program */
typedef struct WeldContext *weld_context_t;    /* owns the memory that runs allocate */
typedef struct WeldValue *weld_value_t;        /* a pointer to data, with its context if any */
typedef struct WeldObject *weld_object_t;      /* a lazy value */
typedef struct WeldFunction *weld_function_t;  /* a C function with its split annotation */
typedef struct WeldRuntimeContext *weld_run_t; /* an arena of the host's own */

/* What weld_error_code and weld_runst_get_errno give. */
enum {
    WELD_SUCCESS = 0,
    WELD_CONFIGURATION_ERROR = 1,
    WELD_LOAD_LIBRARY_ERROR = 2,
    WELD_COMPILE_ERROR = 3,
    WELD_ARRAY_OUT_OF_BOUNDS = 4,
    WELD_BAD_ITERATOR_LENGTH = 5,
    WELD_MISMATCHED_ZIP_SIZE = 6,
    WELD_OUT_OF_MEMORY = 7,
    WELD_RUN_NOT_FOUND = 8, /* never raised */
    WELD_UNKNOWN = 9,       /* an internal fault */
    WELD_DESERIALIZATION_ERROR = 10,
    WELD_KEY_NOT_FOUND_ERROR = 11,
    WELD_ASSERTION_ERROR = 12,
    WELD_ERRNO_MAX = 13, /* never raised */
    WELD_DIVISION_BY_ZERO = 14,
    WELD_CANCELLED = 15,
    WELD_CALL_ERROR = 16,
    WELD_ANNOTATION_ERROR = 17
};

/* What weld_set_log_level takes. */
enum { WELD_LOG_OFF, WELD_LOG_ERROR, WELD_LOG_WARN, WELD_LOG_INFO, WELD_LOG_DEBUG, WELD_LOG_TRACE };

/* Configuration. Values are checked when it is used. */
weld_conf_t weld_conf_new(void);
void weld_conf_set(weld_conf_t conf, const char *key, const char *value);
/* NULL if the key was not set. The string lives until the key is set again or conf is freed. */
const char *weld_conf_get(weld_conf_t conf, const char *key);
void weld_conf_free(weld_conf_t conf);

/* Errors. Each function that takes one overwrites it, on success too. */
weld_error_t weld_error_new(void);
uint64_t weld_error_code(weld_error_t err);
/* Never NULL. The string lives until err is overwritten or freed. */
const char *weld_error_message(weld_error_t err);
void weld_error_free(weld_error_t err);

/* Contexts. One lives until its handles and the values of its runs are all freed. */
/* NULL if the configuration is invalid. */
weld_context_t weld_context_new(weld_conf_t conf);
int64_t weld_context_memory_usage(weld_context_t context);
/* Stops the run in progress, if any. Safe from any thread, and from a signal handler. */
void weld_context_cancel(weld_context_t context);
void weld_context_free(weld_context_t context);

/* Values. A value neither copies nor frees the host's data. */
weld_value_t weld_value_new(const void *data);
void *weld_value_data(weld_value_t value);
/* For the result of a run, a new handle that the host must free. Otherwise NULL. */
weld_context_t weld_value_context(weld_value_t value);
/* Always 0. */
int64_t weld_value_run(weld_value_t value);
void weld_value_free(weld_value_t value);

/* Modules. Both calls give NULL on failure. */
weld_module_t weld_module_compile(const char *code, weld_conf_t conf, weld_error_t err);
/* The data of arg is a struct of all the parameters. The result may point into it. */
weld_value_t weld_module_run(weld_module_t module, weld_context_t context, weld_value_t arg,
                             weld_error_t err);
void weld_module_free(weld_module_t module);

/* Objects: data, or a fragment applied to other objects. They are reference counted, so an argument
 * may be freed as soon as it is used, and any thread may use any object. A call that gives a
 * pointer gives NULL on failure. */
/* Copies the one value of this type, such as "vec[f64]", and borrows the buffers that it points to.
 * They stay unchanged while an object or a value needs them. */
weld_object_t weld_object_data(const char *type, const void *data, weld_error_t err);
/* The same, and calls release(owner) once, on any thread, when nothing needs the buffers any more.
 * A failed call has done that already. */
weld_object_t weld_object_data_owned(const char *type, const void *data, void (*release)(void *),
                                     void *owner, weld_error_t err);
/* Checks a lambda with one parameter for each argument: "|v| map(v, |e| e * 0.5)". Nothing runs. */
weld_object_t weld_object_fragment(const char *code, const weld_object_t *args, size_t count,
                                   weld_error_t err);
/* The same, with a name for errors and explanations. */
weld_object_t weld_object_fragment_named(const char *name, const char *code,
                                         const weld_object_t *args, size_t count, weld_error_t err);
/* Another handle to the same object. */
weld_object_t weld_object_retain(weld_object_t object);
/* Such as "vec[f64]". The string lives as long as the handle. */
const char *weld_object_type(weld_object_t object);
/* Runs what the object needs as one program. The value outlives the object and the context, which
 * may be NULL for the default settings. */
weld_value_t weld_object_evaluate(weld_object_t object, weld_context_t context, weld_error_t err);
/* One program for several objects. Writes count values, or on failure count NULLs. */
void weld_object_evaluate_all(const weld_object_t *objects, size_t count, weld_context_t context,
                              weld_value_t *values, weld_error_t err);
/* The fragments that evaluating would run, their loops and what is stored, for weld_string_free. */
char *weld_object_explain(const weld_object_t *objects, size_t count, weld_error_t err);
void weld_object_free(weld_object_t object);
void weld_string_free(char *string);

/* The Arrow C data interface. */
struct ArrowArray;
struct ArrowSchema;
/* The rows as a vector, read in place. Takes over the array, even if it fails, and only reads the
 * schema. If reads_nulls, a nullable T becomes {bool, T}; otherwise a null is an error. */
weld_object_t weld_object_from_arrow(struct ArrowArray *array, const struct ArrowSchema *schema,
                                     int reads_nulls, weld_error_t err);
/* Evaluates a vector, and fills in array and schema for the host to release. On failure both are
 * marked as released. layout is the schema that is wanted, or NULL for the default. */
void weld_object_to_arrow(weld_object_t object, weld_context_t context,
                          const struct ArrowSchema *layout, struct ArrowArray *array,
                          struct ArrowSchema *schema, weld_error_t err);

/* Annotated functions: C code that runs on pieces of its arguments, on all threads, in one pass
 * with other such calls and with fragments. Any thread may use any function. */
/* A vec[T], and a batch, as a body sees them. */
typedef struct {
    void *data;
    int64_t length;
} weld_vec_t;
typedef struct {
    struct ArrowArray *array;
    struct ArrowSchema *schema;
} weld_batch_t;
/* args points to a piece of each argument, and then to room for each result. Gives NULL, or on
 * failure a message, which is copied at once. */
typedef const char *(*weld_body_t)(void *const *args, void *user);
/* One way to split a kind of value of the host's. split and merge give a new value, or NULL. */
typedef struct {
    const char *kind, *name; /* as in "picture: host(KIND) as NAME" */
    void (*measure)(const void *value, int64_t *rows, int64_t *row_bytes);
    void *(*split)(const void *value, int64_t start, int64_t end); /* may point into value */
    void *(*merge)(const void *const *pieces, size_t count);       /* outlives the pieces */
    int (*equal)(const void *a, const void *b);                    /* only for the checker */
    void (*release)(void *value); /* for what split, merge and bodies give */
} weld_split_type_t;
/* The annotation is such as "scale(n: i32 as size, by: f64, mut x: vec[f64] as array)". */
weld_function_t weld_function_new(const char *annotation, weld_body_t body, weld_error_t err);
/* The same, with a pointer for the body, and split types, which are copied. Calls release(user)
 * once, on any thread, when nothing needs the function any more. A failed call has done that. */
weld_function_t weld_function_new_with(const char *annotation, weld_body_t body, void *user,
                                       void (*release)(void *), const weld_split_type_t *types,
                                       size_t count, weld_error_t err);
/* Gives the one output: the result, or the new version of the mut argument. Nothing runs. */
weld_object_t weld_function_call(weld_function_t function, const weld_object_t *args, size_t count,
                                 weld_error_t err);
/* Writes the new version of each mut argument and then each result, or on failure NULLs. */
void weld_function_call_all(weld_function_t function, const weld_object_t *args, size_t count,
                            weld_object_t *outputs, size_t output_count, weld_error_t err);
/* Fails if random pieces of these arguments give other outputs than the whole, in any round. */
void weld_function_check(weld_function_t function, const weld_object_t *args, size_t count,
                         uint64_t rounds, weld_context_t context, weld_error_t err);
void weld_function_free(weld_function_t function);
/* A value for a parameter of type host(KIND). release may be NULL, and is called as for data. */
weld_object_t weld_object_host(const char *kind, void *value, void (*release)(void *),
                               weld_error_t err);
/* A record batch for a parameter of type batch. Takes over the array, even if it fails. */
weld_object_t weld_object_batch(struct ArrowArray *array, const struct ArrowSchema *schema,
                                weld_error_t err);

/* The caches of objects' programs, which belong to the process. */
/* Applies the weld.cache keys of conf. Those that it lacks return to their defaults. */
void weld_cache_configure(weld_conf_t conf, weld_error_t err);
typedef struct {
    uint64_t checks;    /* fragments that were checked */
    uint64_t compiles;  /* programs that were compiled */
    uint64_t hits;      /* programs that were found in memory */
    uint64_t disk_hits; /* programs that were loaded from disk */
    uint64_t runs;      /* programs that were run */
} weld_stats_t;
weld_stats_t weld_cache_stats(void);

/* The process. */
/* Makes the library's functions available to cudf in programs compiled afterwards. */
void weld_load_library(const char *filename, weld_error_t err);
/* Logs to stderr. */
void weld_set_log_level(uint64_t level);
/* Never required. */
void weld_init(void);

/* Arenas, for C functions and encoders. A request that fails gives NULL and sets the errno. */
weld_run_t weld_runst_init(int32_t nworkers, int64_t memlimit);
void weld_runst_release(weld_run_t run);
uint8_t *weld_runst_malloc(weld_run_t run, int64_t size);
uint8_t *weld_runst_realloc(weld_run_t run, uint8_t *ptr, int64_t newsize);
void weld_runst_free(weld_run_t run, uint8_t *ptr);
uint64_t weld_runst_get_errno(weld_run_t run);
void weld_runst_set_errno(weld_run_t run, uint64_t code);
uint8_t *weld_runst_get_result(weld_run_t run);
void weld_runst_set_result(weld_run_t run, uint8_t *ptr);
uint8_t weld_runst_assert(weld_run_t run, uint8_t cond);
void weld_runst_print(weld_run_t run, const char *string);

#ifdef __cplusplus
}
#endif

#endif

/* Routines of OpenBLAS, unmodified, as lazy calls. Each is an annotation, a body that passes the
 * pieces on, and a wrapper that reads like the routine. Vectors have a stride of 1, and matrices
 * are stored by rows. An error ends the program. */

#ifndef LAZY_BLAS_H
#define LAZY_BLAS_H

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <weld.h>

#define INT(i) (*(int32_t *)args[i])
#define REAL(i) (*(double *)args[i])
#define DATA(i) ((double *)((weld_vec_t *)args[i])->data)
#define ROUTINE(name, annotation, call)                                                            \
    static const char *name##_body(void *const *args, void *user) {                                \
        (void)user;                                                                                \
        call;                                                                                      \
        return NULL;                                                                               \
    }                                                                                              \
    static lazy_routine name##_routine = {#name annotation, name##_body, NULL};

typedef struct {
    const char *annotation;
    weld_body_t body;
    weld_function_t function;
} lazy_routine;

/* Level 1. */
ROUTINE(dscal, "(n: i32 as size, alpha: f64, mut x: vec[f64] as array)",
        cblas_dscal(INT(0), REAL(1), DATA(2), 1))
ROUTINE(daxpy, "(n: i32 as size, alpha: f64, x: vec[f64] as array, mut y: vec[f64] as array)",
        cblas_daxpy(INT(0), REAL(1), DATA(2), 1, DATA(3), 1))
ROUTINE(ddot, "(n: i32 as size, x: vec[f64] as array, y: vec[f64] as array) -> f64 as reduce(+)",
        REAL(3) = cblas_ddot(INT(0), DATA(1), 1, DATA(2), 1))
ROUTINE(dasum, "(n: i32 as size, x: vec[f64] as array) -> f64 as reduce(+)",
        REAL(2) = cblas_dasum(INT(0), DATA(1), 1))

/* Level 2. A piece is some rows of the matrix, with the same elements of the vector of length m. */
ROUTINE(dgemv,
        "(m: i32 as size, n: i32, alpha: f64, a: vec[f64] as matrix(_, n), x: vec[f64] as whole(n),"
        " beta: f64, mut y: vec[f64] as array)",
        cblas_dgemv(CblasRowMajor, CblasNoTrans, INT(0), INT(1), REAL(2), DATA(3), INT(1), DATA(4),
                    1, REAL(5), DATA(6), 1))
/* It has no beta * y, which each piece would add again. The room for a sum starts as zeros. */
ROUTINE(dgemv_t,
        "(m: i32 as size, n: i32, alpha: f64, a: vec[f64] as matrix(_, n), x: vec[f64] as array)"
        " -> vec[f64] as reduce(+, n)",
        cblas_dgemv(CblasRowMajor, CblasTrans, INT(0), INT(1), REAL(2), DATA(3), INT(1), DATA(4), 1,
                    1, DATA(5), 1))
ROUTINE(dger,
        "(m: i32 as size, n: i32, alpha: f64, x: vec[f64] as array, y: vec[f64] as whole(n),"
        " mut a: vec[f64] as matrix(_, n))",
        cblas_dger(CblasRowMajor, INT(0), INT(1), REAL(2), DATA(3), 1, DATA(4), 1, DATA(5), INT(1)))

#undef INT
#undef REAL
#undef DATA
#undef ROUTINE

static lazy_routine *const lazy_routines[] = {&dscal_routine, &daxpy_routine, &ddot_routine,
                                              &dasum_routine, &dgemv_routine, &dgemv_t_routine,
                                              &dger_routine,  NULL};
static weld_error_t lazy_error;
/* Above 0, each call first has its annotation checked on its arguments, which evaluates them. */
static int lazy_check_rounds;

static inline void *lazy_checked(void *result) {
    if (weld_error_code(lazy_error) == WELD_SUCCESS) return result;
    fprintf(stderr, "%s\n", weld_error_message(lazy_error));
    exit(1);
}

static inline void lazy_open(void) {
    /* Weld gives each core a piece. If OpenBLAS shared that piece among its own threads, they would
     * compete for those cores and pull it out of the cache. The setting is the process's. */
    openblas_set_num_threads(1);
    lazy_error = weld_error_new();
    for (lazy_routine *const *it = lazy_routines; *it; it++) {
        weld_function_t function = weld_function_new((*it)->annotation, (*it)->body, lazy_error);
        (*it)->function = lazy_checked(function);
    }
}

static inline void lazy_close(void) {
    for (lazy_routine *const *it = lazy_routines; *it; it++) weld_function_free((*it)->function);
    weld_error_free(lazy_error);
}

/* Borrows the elements, and never changes them. */
static inline weld_object_t lazy_vector(const double *elements, int64_t length) {
    weld_vec_t vector = {(void *)elements, length};
    return lazy_checked(weld_object_data("vec[f64]", &vector, lazy_error));
}

/* Frees the handles of the arguments. */
static inline weld_object_t lazy_call(lazy_routine *routine, weld_object_t *args, size_t count) {
    if (lazy_check_rounds > 0) {
        weld_function_check(routine->function, args, count, lazy_check_rounds, NULL, lazy_error);
        lazy_checked(NULL);
    }
    weld_object_t output = weld_function_call(routine->function, args, count, lazy_error);
    for (size_t i = 0; i < count; i++) weld_object_free(args[i]);
    return lazy_checked(output);
}

#define INT(value) weld_object_data("i32", &(int32_t){value}, lazy_error)
#define REAL(value) weld_object_data("f64", &(double){value}, lazy_error)
#define READ(object) weld_object_retain(object)
#define CALL(name, ...)                                                                            \
    lazy_call(&name##_routine, (weld_object_t[]){__VA_ARGS__},                                     \
              sizeof((weld_object_t[]){__VA_ARGS__}) / sizeof(weld_object_t))

/* Where the routine writes to an array, the wrapper replaces the handle by its new version. */
static inline void lazy_dscal(int n, double alpha, weld_object_t *x) {
    *x = CALL(dscal, INT(n), REAL(alpha), *x);
}

static inline void lazy_daxpy(int n, double alpha, weld_object_t x, weld_object_t *y) {
    *y = CALL(daxpy, INT(n), REAL(alpha), READ(x), *y);
}

static inline weld_object_t lazy_ddot(int n, weld_object_t x, weld_object_t y) {
    return CALL(ddot, INT(n), READ(x), READ(y));
}

static inline weld_object_t lazy_dasum(int n, weld_object_t x) {
    return CALL(dasum, INT(n), READ(x));
}

static inline void lazy_dgemv(int m, int n, double alpha, weld_object_t a, weld_object_t x,
                              double beta, weld_object_t *y) {
    *y = CALL(dgemv, INT(m), INT(n), REAL(alpha), READ(a), READ(x), REAL(beta), *y);
}

static inline weld_object_t lazy_dgemv_t(int m, int n, double alpha, weld_object_t a,
                                         weld_object_t x) {
    return CALL(dgemv_t, INT(m), INT(n), REAL(alpha), READ(a), READ(x));
}

static inline void lazy_dger(int m, int n, double alpha, weld_object_t x, weld_object_t y,
                             weld_object_t *a) {
    *a = CALL(dger, INT(m), INT(n), REAL(alpha), READ(x), READ(y), *a);
}

#undef INT
#undef REAL
#undef READ
#undef CALL

#endif

/* The gradient of a robust linear fit. Five calls of OpenBLAS and a compiled fragment run as one
 * stage, which reads the matrix once and stores no vector of residuals. */

#include "lazy_blas.h"

enum { ROWS = 100000, COLUMNS = 4 };

static double features[ROWS * COLUMNS], targets[ROWS], guess[COLUMNS] = {1, 1, 1, 1};

/* The gradient, the mean of the clipped residuals' sizes, and that of their squares. */
static void gradient(int rows, weld_object_t figures[3]) {
    weld_object_t a = lazy_vector(features, rows * COLUMNS), w = lazy_vector(guess, COLUMNS);
    weld_object_t residuals = lazy_vector(targets, rows);
    lazy_dgemv(rows, COLUMNS, 1, a, w, -1, &residuals);

    const char *clip = "|v| map(v, |e| max(-1.0, min(e, 1.0)))";
    weld_object_t clipped =
        lazy_checked(weld_object_fragment_named("clip", clip, &residuals, 1, lazy_error));
    weld_object_t shares = weld_object_retain(clipped);
    lazy_dscal(rows, 1.0 / rows, &shares);

    figures[0] = lazy_dgemv_t(rows, COLUMNS, 1, a, shares);
    figures[1] = lazy_dasum(rows, shares);
    figures[2] = lazy_ddot(rows, shares, clipped);
    weld_object_t used[] = {a, w, residuals, clipped, shares};
    for (int i = 0; i < 5; i++) weld_object_free(used[i]);
}

/* Calls each routine on a few rows, whole and in random pieces. A wrong annotation is an error. */
static void check_annotations(int rows) {
    lazy_check_rounds = 8;
    weld_object_t used[6] = {lazy_vector(features, rows * COLUMNS), lazy_vector(targets, rows),
                             lazy_vector(guess, COLUMNS)};
    lazy_daxpy(rows, 0.5, used[1], &used[1]);
    lazy_dger(rows, COLUMNS, 2, used[1], used[2], &used[0]);
    gradient(rows, &used[3]);
    for (int i = 0; i < 6; i++) weld_object_free(used[i]);
    lazy_check_rounds = 0;
    puts("the annotations hold");
}

int main(void) {
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        features[i] = i % 25 / 25.0;
        targets[i / COLUMNS] += features[i] * (i % COLUMNS);
    }
    lazy_open();
    check_annotations(100);

    weld_object_t figures[3];
    gradient(ROWS, figures);
    char *plan = lazy_checked(weld_object_explain(figures, 3, lazy_error));
    fputs(plan, stdout);
    weld_string_free(plan);

    weld_value_t values[3];
    weld_object_evaluate_all(figures, 3, NULL, values, lazy_error);
    lazy_checked(values);
    const double *slopes = ((weld_vec_t *)weld_value_data(values[0]))->data;
    printf("gradient %.4f %.4f %.4f %.4f, mean error %.4f, mean square %.4f\n", slopes[0],
           slopes[1], slopes[2], slopes[3], *(double *)weld_value_data(values[1]),
           *(double *)weld_value_data(values[2]));

    for (int i = 0; i < 3; i++) {
        weld_value_free(values[i]);
        weld_object_free(figures[i]);
    }
    lazy_close();
}

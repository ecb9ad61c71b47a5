/* What surrounds the manual's example of an annotation. Its two parts take the words in capitals. */
#include <stdio.h>
#include <weld.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static void cblas_daxpy(int count, double alpha, const double *x, int x_step, double *y, int y_step) {
    for (int i = 0; i < count; i++) y[i * y_step] += alpha * x[i * x_step];
}

BODY

int main(void) {
    weld_error_t err = weld_error_new();
    int32_t count = 2;
    double factor = 2, xs[] = {1, 2}, ys[] = {10, 20};
    weld_vec_t x_vector = {xs, 2}, y_vector = {ys, 2};
    weld_object_t n = weld_object_data("i32", &count, err), alpha = weld_object_data("f64", &factor, err);
    weld_object_t x = weld_object_data("vec[f64]", &x_vector, err);
    weld_object_t y = weld_object_data("vec[f64]", &y_vector, err);
    CALLS
    weld_value_t value = weld_object_evaluate(new_y, weld_context_new(weld_conf_new()), err);
    const double *sums = ((weld_vec_t *)weld_value_data(value))->data;
    printf("%g %g\n", sums[0], sums[1]);
    return 0;
}

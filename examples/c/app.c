/* The error of a forecast, from two libraries that know nothing of each other. Their four calls
 * run as one loop, which stores no vector. */

#include <stdio.h>
#include <stdlib.h>

#include "stats.h"
#include "vectors.h"

static weld_error_t err;

static void *checked(void *result) {
    if (weld_error_code(err) == WELD_SUCCESS) return result;
    fprintf(stderr, "%s\n", weld_error_message(err));
    exit(1);
}

int main(void) {
    const double forecast_cm[] = {2.0, 0.5, 1.0, 0.25}, fallen_cm[] = {1.5, 0.0, 1.5, 0.75};
    err = weld_error_new();

    weld_object_t forecast = checked(vectors_view(forecast_cm, 4, err));
    weld_object_t fallen = checked(vectors_view(fallen_cm, 4, err));
    weld_object_t miss_cm = checked(vectors_subtract(forecast, fallen, err));
    weld_object_t miss_mm = checked(vectors_scale(miss_cm, 10, err));
    weld_object_t figures[] = {checked(stats_mean(miss_mm, err)),
                               checked(stats_root_mean_square(miss_mm, err))};

    /* The figures hold on to what they need. */
    weld_object_free(forecast);
    weld_object_free(fallen);
    weld_object_free(miss_cm);
    weld_object_free(miss_mm);

    char *plan = checked(weld_object_explain(figures, 2, err));
    fputs(plan, stdout);
    weld_string_free(plan);

    weld_value_t values[2];
    weld_object_evaluate_all(figures, 2, NULL, values, err);
    checked(values);
    printf("bias %g mm, typical error %g mm\n", *(double *)weld_value_data(values[0]),
           *(double *)weld_value_data(values[1]));

    for (int i = 0; i < 2; i++) {
        weld_value_free(values[i]);
        weld_object_free(figures[i]);
    }
    weld_error_free(err);
}

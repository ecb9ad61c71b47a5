#include "vectors.h"

weld_object_t vectors_view(const double *elements, int64_t length, weld_error_t err) {
    struct {
        const double *data;
        int64_t length;
    } vector = {elements, length};
    return weld_object_data("vec[f64]", &vector, err);
}

weld_object_t vectors_subtract(weld_object_t a, weld_object_t b, weld_error_t err) {
    weld_object_t args[] = {a, b};
    return weld_object_fragment_named(__func__, "|a, b| map(zip(a, b), |p| p.$0 - p.$1)", args, 2,
                                      err);
}

weld_object_t vectors_scale(weld_object_t v, double factor, weld_error_t err) {
    /* The factor is data rather than text, so that another one needs no compilation. */
    weld_object_t args[] = {v, weld_object_data("f64", &factor, err)};
    weld_object_t scaled =
        weld_object_fragment_named(__func__, "|v, k| map(v, |e| e * k)", args, 2, err);
    weld_object_free(args[1]);
    return scaled;
}

#include "stats.h"

weld_object_t stats_mean(weld_object_t sample, weld_error_t err) {
    return weld_object_fragment_named(__func__, "|v| sum(v) / f64(len(v))", &sample, 1, err);
}

weld_object_t stats_root_mean_square(weld_object_t sample, weld_error_t err) {
    const char *code = "|v| sqrt(sum(map(v, |e| e * e)) / f64(len(v)))";
    return weld_object_fragment_named(__func__, code, &sample, 1, err);
}

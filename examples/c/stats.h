/* A small library of statistics over any object of type vec[f64]. Its results are lazy doubles,
 * and the caller frees each one. A call that fails gives NULL, and says why in err. */

#include <weld.h>

weld_object_t stats_mean(weld_object_t sample, weld_error_t err);
weld_object_t stats_root_mean_square(weld_object_t sample, weld_error_t err);

/* Calls through ctypes take longer than a small run, so C's cells are timed from C. */
#include <weld.h>

/* Returns the code of the first error, or 0. */
uint64_t repeat(weld_module_t module, weld_conf_t conf, weld_value_t argument, weld_error_t error,
                int64_t calls) {
  for (int64_t call = 0; call < calls; call++) {
    weld_context_t context = weld_context_new(conf);
    weld_value_t result = weld_module_run(module, context, argument, error);
    if (weld_error_code(error)) return weld_error_code(error);
    weld_value_free(result);
    weld_context_free(context);
  }
  return 0;
}

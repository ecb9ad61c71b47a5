/* Times chains of OpenBLAS calls: plain with OpenBLAS's own threads, and in pieces through Weld.
 * Weld's time includes building the graph, allocating the results and freeing both.
 *
 *     blas [CHAIN [ROWS]]
 */

#define _GNU_SOURCE
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "chains.h"

/* The sides take turns, so that both meet the same noise. */
enum { TURNS = 5, RUNS_IN_TURN = 7, RUNS = TURNS * RUNS_IN_TURN, HUGE_PAGE = 2 << 20 };
/* Longer than the idle threads of either side spin before they sleep. */
enum { PAUSE_MICROSECONDS = 200000 };

static const struct {
    const chain *chain;
    int rows;
} CASES[] = {{&GRAM, 1 << 24},        {&RUNGE_KUTTA, 1 << 24}, {&RUNGE_KUTTA, 1 << 18},
             {&RUNGE_KUTTA, 1 << 12}, {&CONJUGATE, 1 << 24},   {&LEAST_SQUARES, 1 << 20}};

static int blas_threads;
static weld_context_t context;

static size_t length_of(char input, size_t n) {
    return input == 'v' ? n : input == 'm' ? n * COLUMNS : COLUMNS;
}

/* In huge pages, as NumPy's arrays and Weld's results are. */
static double *random_vector(size_t length) {
    size_t bytes = (length * sizeof(double) / HUGE_PAGE + 1) * HUGE_PAGE;
    double *elements = aligned_alloc(HUGE_PAGE, bytes);
    if (!elements) exit((perror("blas"), 1));
    madvise(elements, bytes, MADV_HUGEPAGE);
    for (size_t i = 0; i < length; i++) elements[i] = drand48() - 0.5;
    return elements;
}

static void run_lazy(const chain *chain, int n, double **v, weld_value_t *values) {
    weld_object_t inputs[MOST_INPUTS], outputs[MOST_OUTPUTS];
    int count = strlen(chain->inputs);
    for (int i = 0; i < count; i++) inputs[i] = lazy_vector(v[i], length_of(chain->inputs[i], n));
    chain->lazy(n, inputs, outputs);
    for (int i = 0; i < count; i++) weld_object_free(inputs[i]);
    weld_object_evaluate_all(outputs, chain->outputs, context, values, lazy_error);
    lazy_checked(values);
    for (int i = 0; i < chain->outputs; i++) weld_object_free(outputs[i]);
}

/* Weld goes first, since it leaves the inputs as they are. */
static void compare(const chain *chain, int n, double **v) {
    weld_value_t values[MOST_OUTPUTS];
    weld_vec_t wanted[MOST_OUTPUTS];
    openblas_set_num_threads(1);
    run_lazy(chain, n, v, values);
    chain->plain(n, v, wanted);
    for (int i = 0; i < chain->outputs; i++) {
        void *data = weld_value_data(values[i]);
        weld_vec_t found = wanted[i].length == 1 ? (weld_vec_t){data, 1} : *(weld_vec_t *)data;
        const double *a = wanted[i].data, *b = found.data;
        double tolerance = 1e-9 * fabs(a[cblas_idamax(wanted[i].length, a, 1)]);
        int is_same = found.length == wanted[i].length;
        for (int64_t j = 0; is_same && j < found.length; j++) {
            is_same = fabs(a[j] - b[j]) <= tolerance;
        }
        if (!is_same) exit((fprintf(stderr, "%s: output %d differs\n", chain->name, i + 1), 1));
        weld_value_free(values[i]);
    }
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static double time_once(const chain *chain, int n, double **v, int is_lazy) {
    weld_value_t values[MOST_OUTPUTS];
    weld_vec_t outputs[MOST_OUTPUTS];
    double start = milliseconds();
    if (is_lazy) run_lazy(chain, n, v, values);
    else chain->plain(n, v, outputs);
    for (int i = 0; is_lazy && i < chain->outputs; i++) weld_value_free(values[i]);
    return milliseconds() - start;
}

static int ascending(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static void measure(const chain *chain, int n) {
    double *v[MOST_INPUTS], times[2][RUNS];
    int count = strlen(chain->inputs);
    for (int i = 0; i < count; i++) v[i] = random_vector(length_of(chain->inputs[i], n));
    compare(chain, n, v);
    for (int turn = 0; turn < 2 * TURNS; turn++) {
        int is_lazy = turn % 2;
        openblas_set_num_threads(is_lazy ? 1 : blas_threads);
        usleep(PAUSE_MICROSECONDS);
        for (double warm = 0; warm < 20;) warm += time_once(chain, n, v, is_lazy);
        for (int run = 0; run < RUNS_IN_TURN; run++) {
            times[is_lazy][turn / 2 * RUNS_IN_TURN + run] = time_once(chain, n, v, is_lazy);
        }
    }
    double *plain = times[0], *lazy = times[1];
    qsort(plain, RUNS, sizeof *plain, ascending);
    qsort(lazy, RUNS, sizeof *lazy, ascending);
    printf("%-14s %9d %10.3f %10.3f %7.2fx %10.3f %10.3f\n", chain->name, n, plain[RUNS / 2],
           lazy[RUNS / 2], plain[RUNS / 2] / lazy[RUNS / 2], plain[0], lazy[0]);
    fflush(stdout);
    for (int i = 0; i < count; i++) free(v[i]);
}

int main(int count, char **arguments) {
    blas_threads = openblas_get_num_threads();
    char threads[16];
    snprintf(threads, sizeof threads, "%d", blas_threads);
    weld_conf_t conf = weld_conf_new();
    weld_conf_set(conf, "weld.threads", threads);
    context = weld_context_new(conf);
    lazy_open();

    printf("%s, %d threads on each side; milliseconds, the median and the best of %d\n",
           openblas_get_config(), blas_threads, RUNS);
    printf("%-14s %9s %10s %10s %8s %10s %10s\n", "chain", "rows", "OpenBLAS", "Weld", "speedup",
           "best", "best");
    int rows = count > 2 ? atoi(arguments[2]) : 0, measured = 0;
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES && !(rows > 1 && measured); i++) {
        if (count > 1 && strcmp(arguments[1], CASES[i].chain->name) != 0) continue;
        measure(CASES[i].chain, rows > 1 ? rows : CASES[i].rows);
        measured++;
    }
    if (!measured) fputs("the chains: gram, runge_kutta, conjugate, least_squares\n", stderr);

    lazy_close();
    weld_context_free(context);
    weld_conf_free(conf);
    return !measured;
}

/* The chains that are timed. Each makes the same calls twice: in place, and through Weld. */

#include "lazy_blas.h"

enum { BASIS = 8, PAIRS = BASIS * (BASIS + 1) / 2, COLUMNS = 64 };
enum { MOST_INPUTS = BASIS, MOST_OUTPUTS = PAIRS };

typedef struct {
    const char *name;
    /* A letter for each input: v is a vector of n, m a matrix of n rows, r one such row. */
    const char *inputs;
    int outputs;
    /* Its outputs lie in the inputs, or in memory of its own. A number has length 1. */
    void (*plain)(int n, double **v, weld_vec_t *out);
    /* It may replace the handles of the inputs. */
    void (*lazy)(int n, weld_object_t *v, weld_object_t *out);
} chain;

static double numbers[MOST_OUTPUTS], row[COLUMNS];

/* The inner products of all pairs of a basis, as block Krylov methods and DIIS need them. */
static void gram_plain(int n, double **v, weld_vec_t *out) {
    for (int i = 0, at = 0; i < BASIS; i++) {
        for (int j = 0; j <= i; j++, at++) {
            numbers[at] = cblas_ddot(n, v[i], 1, v[j], 1);
            out[at] = (weld_vec_t){&numbers[at], 1};
        }
    }
}

static void gram_lazy(int n, weld_object_t *v, weld_object_t *out) {
    for (int i = 0; i < BASIS; i++) {
        for (int j = 0; j <= i; j++) *out++ = lazy_ddot(n, v[i], v[j]);
    }
}

/* The end of a step of the Dormand-Prince method: the new state from five slopes, the estimate of
 * its error from six, and that estimate's squared norm. The estimate overwrites the first slope. */
static const double STEP = 0.01;
static const double WEIGHTS[] = {35. / 384, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84};
static const double ERRORS[] = {71. / 57600,      -71. / 16695, 71. / 1920,
                                -17253. / 339200, 22. / 525,    -1. / 40};

static void runge_kutta_plain(int n, double **v, weld_vec_t *out) {
    double *y = v[0], **k = v + 1;
    for (int i = 0; i < 5; i++) cblas_daxpy(n, STEP * WEIGHTS[i], k[i], 1, y, 1);
    cblas_dscal(n, STEP * ERRORS[0], k[0], 1);
    for (int i = 1; i < 6; i++) cblas_daxpy(n, STEP * ERRORS[i], k[i], 1, k[0], 1);
    *numbers = cblas_ddot(n, k[0], 1, k[0], 1);
    out[0] = (weld_vec_t){y, n}, out[1] = (weld_vec_t){numbers, 1};
}

static void runge_kutta_lazy(int n, weld_object_t *v, weld_object_t *out) {
    weld_object_t *y = v, *k = v + 1;
    for (int i = 0; i < 5; i++) lazy_daxpy(n, STEP * WEIGHTS[i], k[i], y);
    lazy_dscal(n, STEP * ERRORS[0], &k[0]);
    for (int i = 1; i < 6; i++) lazy_daxpy(n, STEP * ERRORS[i], k[i], &k[0]);
    out[0] = weld_object_retain(*y), out[1] = lazy_ddot(n, k[0], k[0]);
}

/* The update in conjugate gradients. It is short and keeps all that it writes, so it has almost no
 * traffic to save. */
static void conjugate_plain(int n, double **v, weld_vec_t *out) {
    cblas_daxpy(n, STEP, v[2], 1, v[0], 1);
    cblas_daxpy(n, -STEP, v[3], 1, v[1], 1);
    *numbers = cblas_ddot(n, v[1], 1, v[1], 1);
    out[0] = (weld_vec_t){v[0], n}, out[1] = (weld_vec_t){v[1], n};
    out[2] = (weld_vec_t){numbers, 1};
}

static void conjugate_lazy(int n, weld_object_t *v, weld_object_t *out) {
    lazy_daxpy(n, STEP, v[2], &v[0]);
    lazy_daxpy(n, -STEP, v[3], &v[1]);
    out[0] = weld_object_retain(v[0]), out[1] = weld_object_retain(v[1]);
    out[2] = lazy_ddot(n, v[1], v[1]);
}

/* The gradient and the loss of least squares: r = A w - b, then A'r and r'r. */
static void least_squares_plain(int n, double **v, weld_vec_t *out) {
    cblas_dgemv(CblasRowMajor, CblasNoTrans, n, COLUMNS, 1, v[0], COLUMNS, v[1], 1, -1, v[2], 1);
    cblas_dgemv(CblasRowMajor, CblasTrans, n, COLUMNS, 1, v[0], COLUMNS, v[2], 1, 0, row, 1);
    *numbers = cblas_ddot(n, v[2], 1, v[2], 1);
    out[0] = (weld_vec_t){row, COLUMNS}, out[1] = (weld_vec_t){numbers, 1};
}

static void least_squares_lazy(int n, weld_object_t *v, weld_object_t *out) {
    lazy_dgemv(n, COLUMNS, 1, v[0], v[1], -1, &v[2]);
    out[0] = lazy_dgemv_t(n, COLUMNS, 1, v[0], v[2]), out[1] = lazy_ddot(n, v[2], v[2]);
}

static const chain GRAM = {"gram", "vvvvvvvv", PAIRS, gram_plain, gram_lazy};
static const chain RUNGE_KUTTA = {"runge_kutta", "vvvvvvv", 2, runge_kutta_plain, runge_kutta_lazy};
static const chain CONJUGATE = {"conjugate", "vvvv", 3, conjugate_plain, conjugate_lazy};
static const chain LEAST_SQUARES = {"least_squares", "mrv", 2, least_squares_plain,
                                    least_squares_lazy};

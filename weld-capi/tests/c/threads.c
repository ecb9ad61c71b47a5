/* Cancellation, concurrent hosts, small stacks and fork. */

#include "host.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

/* Given n = 10^15, each would run for days. */
static const char *const ENDLESS[] = {
    "|n: i64| iterate(n, |x| {x, true})",
    "|n: i64| iterate(n, |x| {x + 1L, true})",
    "|n: i64| iterate([n], |v| {map(v, |x| x + 1L), true})",
    "|n: i64| sum(map(rangeiter(0L, n, 1L), |i| sqrt(f64(i))))",
    "|n: i64| map([1L, 2L], |k| sum(map(rangeiter(k, n, 1L), |i| sqrt(f64(i)))))",
    "|n: i64| map(rangeiter(0L, 100L, 1L), |k| iterate(k, |x| {x + 2L, x != -n || k >= 0L}))",
    "|n: i64| result(for(rangeiter(0L, n, 1L), dictmerger[i64, i64, +], |b, i, x| merge(b, {x % "
    "9L, x})))",
    "|n: i64| sort([1L, 2L], |a, b| iterate(1, |x| {x, a + b < n}))",
};

static _Atomic(weld_context_t) running;

static void cancel_on_signal(int signal) {
    (void)signal;
    weld_context_cancel(running);
}

static void *keep_cancelling(void *finished) {
    for (; !*(atomic_int *)finished; usleep(10000)) weld_context_cancel(running);
    return NULL;
}

static void check_cancelled(const char *threads, void (*watch)(int on)) {
    running = context_of(CONF("weld.threads", threads));
    int64_t n = 1000000000000000;
    watch(1);
    for (int64_t i = 0; i < COUNT(ENDLESS); i++) {
        CHECK(failure(compile(ENDLESS[i]), running, &n) == WELD_CANCELLED);
        CHECK(weld_context_memory_usage(running) == 0);
    }
    watch(0);

    /* A request between runs is forgotten. */
    weld_context_cancel(running);
    weld_module_t total = compile("|n: i64| sum(rangeiter(0L, n, 1L))");
    CHECK(RUN(int64_t, total, running, &(int64_t){1000001}) == 500000500000);
}

static void watch_with_thread(int on) {
    static pthread_t thread;
    static atomic_int finished;
    finished = !on;
    CHECK((on ? pthread_create(&thread, NULL, keep_cancelling, &finished)
              : pthread_join(thread, NULL)) == 0);
}

static void watch_with_timer(int on) {
    struct timeval period = {0, on ? 10000 : 0};
    CHECK(setitimer(ITIMER_VIRTUAL, &(struct itimerval){period, period}, NULL) == 0);
    signal(SIGVTALRM, on ? cancel_on_signal : SIG_IGN);
}

void case_cancel_from_a_thread(void) {
    check_cancelled("1", watch_with_thread);
    check_cancelled("3", watch_with_thread);
}

void case_cancel_from_a_signal(void) {
    check_cancelled("1", watch_with_timer);
    check_cancelled("3", watch_with_timer);
}

static const char *const SQUARES = "|xs: vec[i64]| sum(filter(map(xs, |x| x * x), |s| s > 0L))";
static const int64_t SUM_OF_SQUARES = 333332833333500000;
static weld_module_t shared_module;
static longs shared_input;

static void *compile_and_run(void *number) {
    weld_context_t context = context_of(CONF("weld.threads", (intptr_t)number % 2 ? "1" : "3"));
    for (int round = 0; round < 10; round++) {
        char code[100];
        snprintf(code, sizeof code, "|xs: vec[i64]| len(xs) + %ldL",
                 (intptr_t)number * 100 + round);
        weld_module_t own = compile(code);
        CHECK(RUN(int64_t, own, context, &shared_input) ==
              1000000 + (intptr_t)number * 100 + round);
        weld_module_free(own);
        CHECK(RUN(int64_t, shared_module, context, &shared_input) == SUM_OF_SQUARES);
    }
    weld_context_free(context);
    return NULL;
}

void case_concurrent_hosts(void) {
    shared_module = compile(SQUARES), shared_input = count_up(1000000);
    pthread_t threads[8];
    for (intptr_t i = 0; i < COUNT(threads); i++) {
        CHECK(pthread_create(&threads[i], NULL, compile_and_run, (void *)i) == 0);
    }
    for (int64_t i = 0; i < COUNT(threads); i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

static void *compile_deep_program(void *unused) {
    const int depth = 1000;
    char *code = malloc(40 * depth), *end = code + sprintf(code, "|x: i64| ");
    for (int i = 0; i < depth; i++) end += sprintf(end, "if(x > %dL, ", i);
    end += sprintf(end, "-1L");
    for (int i = depth; i-- > 0;) end += sprintf(end, ", %dL / x)", 500 * i);
    weld_module_t module = compile(code);
    free(code);
    CHECK(RUN(int64_t, module, context_of(weld_conf_new()), &(int64_t){700}) == 500);
    weld_module_free(module);
    return unused;
}

void case_small_stack(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0 &&
          pthread_attr_setstacksize(&attributes, 1 << 17) == 0);
    CHECK(pthread_create(&thread, &attributes, compile_deep_program, NULL) == 0);
    CHECK(pthread_join(thread, NULL) == 0);
}

void case_fork_after_a_run(void) {
    weld_module_t module = compile(SQUARES);
    weld_context_t context = context_of(CONF("weld.threads", "3"));
    longs xs = count_up(1000000);
    for (int round = 0; round < 10; round++) {
        CHECK(RUN(int64_t, module, context, &xs) == SUM_OF_SQUARES);
        pid_t child = fork();
        if (child == 0) {
            alarm(300);
            CHECK(RUN(int64_t, module, context, &xs) == SUM_OF_SQUARES);
            weld_module_free(module);
            CHECK(RUN(int64_t, compile(SQUARES), context, &xs) == SUM_OF_SQUARES);
            _exit(0);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}

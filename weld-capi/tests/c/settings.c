/* Configuration keys and logging. */

#include "host.h"

#include <glob.h>

static const char *const PROGRAM = "|xs: vec[i64]| sum(map(xs, |x| x * x))";

/* Compiles and runs with the configuration, which it frees first. */
static void check_works(weld_conf_t conf) {
    weld_module_t module = weld_module_compile(PROGRAM, conf, last_error());
    CHECK(module != NULL);
    longs xs = count_up(100);
    CHECK(RUN(int64_t, module, context_of(conf), &xs) == 328350);
    weld_module_free(module);
}

void case_valid_settings(void) {
    const char *pairs[][2] = {
        {"weld.threads", "0"},
        {"weld.threads", "-3"},
        {"weld.threads", "99999999999999999999"},
        {"weld.memory.limit", "-1"},
        {"weld.memory.limit", "100000"},
        {"weld.llvm.optimization.level", "0"},
        {"weld.llvm.optimization.level", "1"},
        {"weld.llvm.optimization.level", "3"},
        {"weld.llvm.optimization.level", "256"},
        {"weld.compile.dumpCode", "false"},
        {"weld.compile.enableBoundsChecks", "perhaps"},
        {"weld.optimization.passes", "no,such,passes"},
        {"weld.llvm.runFunctionName", ""},
        {"unknown", "\xff"},
    };
    for (int64_t i = 0; i < COUNT(pairs); i++) check_works(CONF(pairs[i][0], pairs[i][1]));
}

void case_invalid_settings(void) {
    const char *pairs[][2] = {
        {"weld.threads", "many"},
        {"weld.threads", ""},
        {"weld.threads", "1.5"},
        {"weld.memory.limit", "1GB"},
        {"weld.memory.limit", "0x10"},
        {"weld.llvm.optimization.level", "-1"},
        {"weld.compile.dumpCode", "TRUE"},
        {"weld.compile.dumpCode", "1"},
        {"weld.compile.dumpCodeFormats", "weld,fortran"},
        {"weld.compile.dumpCodeDir", "\xff"},
    };
    for (int64_t i = 0; i < COUNT(pairs); i++) {
        weld_conf_t conf = CONF(pairs[i][0], pairs[i][1]);
        CHECK(weld_context_new(conf) == NULL);
        CHECK(rejection(PROGRAM, conf) == WELD_CONFIGURATION_ERROR);
        CHECK(strstr(weld_error_message(last_error()), pairs[i][0]));
    }
}

static size_t count_files(const char *pattern) {
    glob_t found;
    size_t count = glob(pattern, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static int file_has(const char *path, const char *words) {
    FILE *file = fopen(path, "r");
    char *contents = NULL;
    size_t size = 0;
    CHECK(file && getdelim(&contents, &size, '\0', file) > 0);
    int has = strstr(contents, words) != NULL;
    free(contents);
    fclose(file);
    return has;
}

void case_dumped_code(void) {
#define DUMP "weld.compile.dumpCode"
    check_works(CONF(DUMP "Filename", "off"));
    CHECK(count_files("*") == 0);

    check_works(CONF(DUMP, "true"));
    CHECK(count_files("code-*") == 6);

    check_works(CONF(DUMP, "true", DUMP "Dir", "new/folder", DUMP "Filename", "all"));
    CHECK(file_has("new/folder/all.weld", "vecbuilder"));
    CHECK(file_has("new/folder/all-opt.weld", "merger"));
    CHECK(!file_has("new/folder/all-opt.weld", "vecbuilder"));
    CHECK(file_has("new/folder/all.sir", "mul"));
    CHECK(file_has("new/folder/all.ll", "define"));
    CHECK(file_has("new/folder/all-opt.ll", "define"));
    CHECK(file_has("new/folder/all-opt.S", "ret"));

    check_works(CONF(DUMP, "true", DUMP "Filename", "two", DUMP "Formats", "WeldOpt,LLVM"));
    CHECK(count_files("two*") == 2 && count_files("two-opt.weld") && count_files("two.ll"));

    /* A folder that cannot be made does not stop the program. */
    check_works(CONF(DUMP, "true", DUMP "Dir", "two.ll/below"));
}

static void log_at(uint64_t level) {
    weld_set_log_level(level);
    weld_set_log_level(level);
    check_works(weld_conf_new());
    rejection("unbound", weld_conf_new());
}

void case_log_off(void) { log_at(WELD_LOG_OFF); }
void case_log_errors(void) { log_at(WELD_LOG_ERROR); }
void case_log_all(void) { log_at(UINT64_MAX); }

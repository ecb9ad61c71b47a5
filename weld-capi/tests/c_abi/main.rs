//! Builds the C program in `tests/c` against both libraries and a leak checker, and runs its cases.

mod installed;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/c_abi");
/// What `docs/c-abi.md` tells hosts to link with `libweld.a`.
const SYSTEM_LIBRARIES: [&str; 5] = ["-lstdc++", "-lffi", "-lz", "-lzstd", "-lm"];

/// The folder with the libraries and `weld-run`. Cargo builds only Rust libraries for tests, so it is asked again.
static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let profile = folder.file_name().unwrap().to_str().unwrap().replace("debug", "dev");
    let mut cargo = Command::new(env!("CARGO"));
    // As `make test` asks. Fewer packages would enable other features, and so build much again.
    cargo.current_dir(ROOT).args(["build", "--workspace", "--all-targets", "--profile", &profile]);
    if cfg!(feature = "llvm19") {
        cargo.args(["--no-default-features", "--features", "llvm19"]);
    }
    succeed(cargo.arg("--target-dir").arg(folder.parent().unwrap()));
    folder
});

static SHARED: LazyLock<PathBuf> = LazyLock::new(|| shared_host("shared", &[]));

/// Fails at its exit if any memory is lost. This is LLVM's LeakSanitizer, since that of GCC 12 fails
/// a check of its own when one thread is joined while another is being created.
static LEAK_CHECKED: LazyLock<PathBuf> = LazyLock::new(|| {
    let version = if cfg!(feature = "llvm19") { 19 } else { 22 };
    let prefix = env::var(format!("LLVM_SYS_{version}1_PREFIX"));
    let prefix = prefix.unwrap_or(format!("/usr/lib/llvm-{version}"));
    let runtime =
        ["linux/libclang_rt.lsan-x86_64.a", "x86_64-unknown-linux-gnu/libclang_rt.lsan.a"]
            .map(|file| format!("{prefix}/lib/clang/{version}/lib/{file}"))
            .into_iter()
            .find(|path| Path::new(path).exists())
            .unwrap_or_else(|| {
                panic!("{prefix} has no LeakSanitizer; run `scripts/setup {version} --test`")
            });
    shared_host("checked", &["-Wl,--whole-archive", &runtime, "-Wl,--no-whole-archive", "-lm"])
});

fn shared_host(name: &str, options: &[&str]) -> PathBuf {
    let folder = LIBRARIES.display();
    let library = [&format!("-L{folder}"), &format!("-Wl,-rpath,{folder}"), "-lweld"];
    host(name, &[options, &library].concat())
}

/// It is not position-independent, so generated code calls functions at low addresses.
static STATIC: LazyLock<PathBuf> = LazyLock::new(|| {
    let archive = LIBRARIES.join("libweld.a");
    host("static", &[&["-no-pie", archive.to_str().unwrap()], &SYSTEM_LIBRARIES[..]].concat())
});

static PLUGIN: LazyLock<PathBuf> =
    LazyLock::new(|| cc("plugin.so", |cc| cc.args(["-shared", "-fPIC", "tests/plugin.c"])));

/// The stdout and the stderr of a command that must succeed.
fn succeed(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    (stdout, stderr)
}

fn cc(name: &str, inputs: impl FnOnce(&mut Command) -> &mut Command) -> PathBuf {
    fs::create_dir_all(SCRATCH).unwrap();
    let (mut command, output) = (Command::new("cc"), Path::new(SCRATCH).join(name));
    command.current_dir(ROOT).args(["-std=c11", "-Wall", "-Wextra", "-Werror", "-Iinclude", "-o"]);
    succeed(inputs(command.arg(&output)));
    output
}

fn host(name: &str, libraries: &[&str]) -> PathBuf {
    let files = fs::read_dir(format!("{ROOT}/tests/c")).unwrap().map(|file| file.unwrap().path());
    let sources = files.filter(|path| path.extension().is_some_and(|ending| ending == "c"));
    cc(name, |cc| cc.args(sources).args(["-pthread", "-rdynamic"]).args(libraries))
}

fn emptied(folder: &Path) -> PathBuf {
    if folder.exists() {
        fs::remove_dir_all(folder).unwrap();
    }
    fs::create_dir_all(folder).unwrap();
    folder.to_owned()
}

/// Runs a case in an empty folder, and gives what it printed.
fn run_case(host: &Path, case: &str) -> (String, String) {
    let mut command = Command::new(host);
    command.arg(case).current_dir(emptied(&host.with_extension(case)));
    command.env("LSAN_OPTIONS", "allocator_may_return_null=1");
    // After a `fork` the leak checker still writes to the stacks of the parent's other threads, so
    // glibc must not unmap them.
    command.env("GLIBC_TUNABLES", format!("glibc.pthread.stack_cache_size={}", 1u64 << 40));
    let (stdout, stderr) = succeed(command.env("PLUGIN", &*PLUGIN).env_remove("WELD_CACHE_DIR"));
    let is_own = |line: &&str| !line.contains("WARNING: LeakSanitizer failed to allocate");
    (stdout, stderr.split_inclusive('\n').filter(is_own).collect())
}

macro_rules! silent_cases {
    ($host:ident: $($case:ident)*) => {$(
        #[test]
        fn $case() {
            assert_eq!(crate::run_case(&crate::$host, stringify!($case)), Default::default());
        }
    )*};
}

macro_rules! with_each_host {
    ($($case:ident)*) => {
        mod shared_library {
            silent_cases!(SHARED: $($case)*);
        }
        mod static_library {
            silent_cases!(STATIC: $($case)*);
        }
        mod leak_checked {
            silent_cases!(LEAK_CHECKED: $($case)*);
        }
    };
}

with_each_host! {
    configurations freeing_null error_handles host_values context_references
    arena_blocks arena_slots
    valid_settings invalid_settings dumped_code log_off
    no_parameters struct_layout odd_vectors inputs_are_only_read text results_outlive_modules
    dictionaries_between_runs builders_between_runs run_errors compile_errors
    cudf_operands loaded_libraries cudf_threads cudf_reentry
    cancel_from_a_thread cancel_from_a_signal fork_after_a_run
    memory_limit failed_runs_release_memory small_stack
    object_data_is_copied_and_buffers_are_borrowed objects_are_freed_in_any_order
    several_objects_are_one_run buffers_are_released_once_nothing_needs_them objects_are_refused
    evaluations_fail_and_can_be_repeated fragments_call_c_and_keep_dictionaries cache_settings
    a_long_chain_of_objects a_fragment_finds_a_library_that_was_loaded_since
    arrow_numbers_are_not_copied arrow_nulls_and_text_go_in_and_out arrow_data_is_refused
    arrow_text_without_rows_needs_no_buffers arrow_slices_leave_in_their_own_buffers
    arrow_lists_leave_in_their_own_buffers arrow_computed_text_points_into_its_source
    arrow_text_must_be_utf8_to_leave arrow_children_without_rows_need_no_offsets
    arrow_list_views_keep_their_sizes
    calls_and_fragments_share_a_stage a_call_gives_several_outputs matrices_split_along_any_axis
    generic_calls_follow_their_arguments reductions_start_from_the_identity unknown_lengths halos
    serial_calls_stay_on_one_thread a_function_lives_as_long_as_its_calls
    the_checker_finds_a_wrong_annotation a_body_fails a_body_breaks_its_annotation
    annotations_are_refused calls_are_refused
    host_values_pipeline host_values_are_refused batches_pipeline batches_are_refused
}

// The longest cases.
silent_cases! {
    LEAK_CHECKED: temporaries_are_released iterate_releases_old_states modules_are_freed
    concurrent_hosts threads_share_objects_while_children_evaluate
}

#[test]
fn the_leak_checker_finds_a_lost_handle() {
    let output = Command::new(&*LEAK_CHECKED).arg("leaked_objects").output().unwrap();
    let report = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && report.contains("Direct leak"), "{report}");
}

#[test]
fn print_writes_a_line() {
    assert_eq!(run_case(&LEAK_CHECKED, "print"), ("a line\n".into(), String::new()));
}

#[test]
fn logging_follows_the_level() {
    let (stdout, errors) = run_case(&LEAK_CHECKED, "log_errors");
    assert!(
        stdout.is_empty() && errors.contains("unbound") && !errors.contains("INFO"),
        "{errors}"
    );
    let (_, all) = run_case(&LEAK_CHECKED, "log_all");
    assert!(["ERROR", "INFO", "DEBUG", "TRACE"].iter().all(|level| all.contains(level)), "{all}");
}

/// The names that `text` declares or calls as functions of the library.
fn functions_in(text: &str) -> BTreeSet<&str> {
    let before_parentheses = text.split_inclusive('(').filter_map(|part| part.strip_suffix('('));
    let names = before_parentheses.filter_map(|part| part.rsplit([' ', '*']).next());
    names.filter(|name| name.starts_with("weld_") && !name.ends_with(')')).collect()
}

const HEADER: &str = include_str!("../../include/weld.h");
const MANUAL: &str = include_str!("../../../docs/c-abi.md");

/// Anything more could clash with another copy of LLVM in the process.
#[test]
fn the_library_exports_what_the_header_and_the_manual_declare() {
    let mut nm = Command::new("nm");
    nm.args(["--dynamic", "--defined-only", "--format=just-symbols"]);
    let (symbols, _) = succeed(nm.arg(LIBRARIES.join("libweld.so")));
    assert_eq!(symbols.lines().collect::<BTreeSet<_>>(), functions_in(HEADER));
    assert_eq!(functions_in(MANUAL), functions_in(HEADER));
    assert_eq!(functions_in(HEADER).len(), 57);
}

/// The text of each block of a page that is marked with this language.
fn blocks_in<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

fn output_of(name: &str, text: &str) -> String {
    let source = Path::new(SCRATCH).join(name).with_extension("c");
    let program = cc(name, |cc| {
        fs::write(&source, text).unwrap();
        cc.arg(&source).arg("-L").arg(&*LIBRARIES).arg("-lweld")
    });
    succeed(Command::new(program).env("LD_LIBRARY_PATH", &*LIBRARIES)).0
}

#[test]
fn the_example_in_the_manual_runs() {
    let example = blocks_in(MANUAL, "c").find(|block| block.contains("int main")).unwrap();
    assert_eq!(output_of("example", example), "14\n");
    assert!(MANUAL.contains(&SYSTEM_LIBRARIES.join(" ")));
}

/// Its blocks of C are one program, and its blocks of text are what that prints.
#[test]
fn the_tutorial_in_the_manual_runs() {
    let page = include_str!("../../../docs/tutorial-c.md");
    let [program, shown] = ["c", "text"].map(|it| blocks_in(page, it).collect::<String>());
    assert_eq!(output_of("tutorial", &program), shown);
}

/// C refuses a declaration that conflicts with the header's.
#[test]
fn the_prototypes_in_the_manual_are_the_headers() {
    let declares = |block: &&str| !block.contains('{') && !functions_in(block).is_empty();
    let prototypes: String = blocks_in(MANUAL, "c").filter(declares).collect();
    assert!(functions_in(&prototypes).len() > 50);
    let program = format!("#include <weld.h>\n{prototypes}int main(void) {{ return 0; }}\n");
    assert_eq!(output_of("prototypes", &program), "");
}

#[test]
fn the_annotation_in_the_manual_runs() {
    let example = blocks_in(MANUAL, "c").find(|block| block.contains("cblas_daxpy")).unwrap();
    let (body, calls) = example.split_once("\n\n").unwrap();
    let program = include_str!("../manual_axpy.c").replace("BODY", body).replace("CALLS", calls);
    assert_eq!(output_of("axpy", &program), "12 24\n");
}

//! Builds the C program in `tests/c` against both libraries, and runs each of its cases.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SCRATCH: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/c_abi");
/// What `docs/c-abi.md` tells hosts to link with `libweld.a`.
const SYSTEM_LIBRARIES: [&str; 5] = ["-lstdc++", "-lffi", "-lz", "-lzstd", "-lm"];

/// The folder with the libraries. Cargo builds only Rust libraries for tests, so it is asked again.
static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned();
    let profile = folder.file_name().unwrap().to_str().unwrap().replace("debug", "dev");
    let llvm = if cfg!(feature = "llvm19") { "llvm19" } else { "llvm22" };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(ROOT).args(["build", "--profile", &profile]);
    cargo.args(["--no-default-features", "--features", llvm]);
    succeed(cargo.arg("--target-dir").arg(folder.parent().unwrap()));
    folder
});

static SHARED: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = LIBRARIES.display();
    host("shared", &[&format!("-L{folder}"), &format!("-Wl,-rpath,{folder}"), "-lweld"])
});

static STATIC: LazyLock<PathBuf> = LazyLock::new(|| {
    let archive = LIBRARIES.join("libweld.a");
    host("static", &[&[archive.to_str().unwrap()], &SYSTEM_LIBRARIES[..]].concat())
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

/// Runs a case in an empty folder, and gives what it printed.
fn run_case(host: &Path, case: &str) -> (String, String) {
    let folder = host.with_extension(case);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir(&folder).unwrap();
    succeed(Command::new(host).arg(case).current_dir(folder).env("PLUGIN", &*PLUGIN))
}

macro_rules! silent_cases {
    ($host:ident: $($case:ident)*) => {$(
        #[test]
        fn $case() {
            assert_eq!(crate::run_case(&crate::$host, stringify!($case)), Default::default());
        }
    )*};
}

macro_rules! with_both_libraries {
    ($($case:ident)*) => {
        mod shared_library {
            silent_cases!(SHARED: $($case)*);
        }
        mod static_library {
            silent_cases!(STATIC: $($case)*);
        }
    };
}

with_both_libraries! {
    configurations freeing_null error_handles host_values context_references
    arena_blocks arena_slots
    valid_settings invalid_settings dumped_code log_off
    no_parameters struct_layout odd_vectors inputs_are_only_read text results_outlive_modules
    dictionaries_between_runs builders_between_runs run_errors compile_errors
    cudf_operands loaded_libraries cudf_threads cudf_reentry
    cancel_from_a_thread cancel_from_a_signal concurrent_hosts fork_after_a_run
}

silent_cases! {
    SHARED: memory_limit failed_runs_release_memory temporaries_are_released
    iterate_releases_old_states modules_are_freed small_stack
}

#[test]
fn print_writes_a_line() {
    assert_eq!(run_case(&SHARED, "print"), ("a line\n".into(), String::new()));
}

#[test]
fn logging_follows_the_level() {
    let (stdout, errors) = run_case(&SHARED, "log_errors");
    assert!(
        stdout.is_empty() && errors.contains("unbound") && !errors.contains("INFO"),
        "{errors}"
    );
    let (_, all) = run_case(&SHARED, "log_all");
    assert!(["ERROR", "INFO", "DEBUG", "TRACE"].iter().all(|level| all.contains(level)), "{all}");
}

/// The names that `text` declares or calls as functions of the library.
fn functions_in(text: &str) -> BTreeSet<&str> {
    let before_parentheses = text.split_inclusive('(').filter_map(|part| part.strip_suffix('('));
    let names = before_parentheses.filter_map(|part| part.rsplit([' ', '*']).next());
    names.filter(|name| name.starts_with("weld_")).collect()
}

const HEADER: &str = include_str!("../include/weld.h");
const MANUAL: &str = include_str!("../../docs/c-abi.md");

/// Anything more could clash with another copy of LLVM in the process.
#[test]
fn the_library_exports_what_the_header_and_the_manual_declare() {
    let mut nm = Command::new("nm");
    nm.args(["--dynamic", "--defined-only", "--format=just-symbols"]);
    let (symbols, _) = succeed(nm.arg(LIBRARIES.join("libweld.so")));
    assert_eq!(symbols.lines().collect::<BTreeSet<_>>(), functions_in(HEADER));
    assert_eq!(functions_in(MANUAL), functions_in(HEADER));
    assert_eq!(functions_in(HEADER).len(), 34);
}

#[test]
fn the_example_in_the_manual_runs() {
    let example = MANUAL.split("```").find(|block| block.contains("int main")).unwrap();
    let source = Path::new(SCRATCH).join("example.c");
    let program = cc("example", |cc| {
        fs::write(&source, example.strip_prefix("c\n").unwrap()).unwrap();
        cc.arg(&source).arg("-L").arg(&*LIBRARIES).arg("-lweld")
    });
    let (stdout, _) = succeed(Command::new(program).env("LD_LIBRARY_PATH", &*LIBRARIES));
    assert_eq!(stdout, "14\n");
    assert!(MANUAL.contains(&SYSTEM_LIBRARIES.join(" ")));
}

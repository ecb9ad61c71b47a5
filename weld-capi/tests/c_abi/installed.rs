//! `make install`, and the example hosts built against what it installs.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{LIBRARIES, ROOT, SCRATCH, SYSTEM_LIBRARIES, succeed};

/// Staged as for a package, and then moved to where it claims to be.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let [prefix, stage] = ["prefix", "stage"].map(emptied);
    let mut make = make("..", "install-built");
    succeed(make.env("BUILT", &*LIBRARIES).env("PREFIX", &prefix).env("DESTDIR", &stage));
    fs::rename(stage.join(prefix.strip_prefix("/").unwrap()), &prefix).unwrap();
    prefix
});

fn emptied(name: &str) -> PathBuf {
    crate::emptied(&Path::new(SCRATCH).join(name))
}

fn make(folder: &str, target: &str) -> Command {
    let mut make = Command::new("make");
    make.current_dir(Path::new(ROOT).join(folder)).args(["--silent", target]);
    // Settings of an outer `make`, and cargo's path to the libraries that are not installed.
    make.env_remove("MAKEFLAGS").env_remove("LIBDIR").env_remove("LD_LIBRARY_PATH");
    make
}

fn with_prefix(command: &mut Command) -> String {
    succeed(command.env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig"))).0
}

/// Builds an example and gives what it prints. Any leak fails it.
fn example(target: &str) -> String {
    let mut make = make("../examples", target);
    make.env("OUT", emptied(target)).env("CFLAGS", "-Wall -Wextra -Werror -fsanitize=leak");
    with_prefix(&mut make)
}

#[test]
fn the_command_runs_and_pkg_config_knows_the_library() {
    let mut command = Command::new(PREFIX.join("bin/weld-run"));
    assert_eq!(succeed(command.args(["-e", "6 * 7"])).0, "42\n");
    let ask = |options: &[&str]| with_prefix(Command::new("pkg-config").args(options).arg("weld"));
    assert_eq!(ask(&["--modversion"]).trim(), env!("CARGO_PKG_VERSION"));
    assert!(ask(&["--static", "--libs"]).contains(&SYSTEM_LIBRARIES.join(" ")));
}

#[test]
fn two_c_libraries_fuse_however_they_are_linked() {
    let output = example("c");
    assert!(output.contains("loop 1, fused from 5") && !output.contains("loop 2"), "{output}");
    assert!(!output.contains("stored vector"), "{output}");
    assert!(output.ends_with("\nbias 0 mm, typical error 5 mm\n"), "{output}");

    assert_eq!(example("c-static"), output);
    let (needed, _) = succeed(Command::new("ldd").arg(format!("{SCRATCH}/c-static/app-static")));
    assert!(!needed.contains("libweld"), "{needed}");
}

#[test]
fn calls_of_openblas_share_a_stage_with_a_fragment() {
    let output = example("blas");
    assert!(output.starts_with("the annotations hold\nstage 1 of 2: in pieces"), "{output}");
    let (stage, _) = output.split_once("stage 2").unwrap();
    let steps = ["dgemv(", "clip(", "dscal(", "dgemv_t(", "dasum(", "ddot("];
    assert!(steps.iter().all(|step| stage.contains(step)), "{output}");
    let figures = "gradient -0.2993 -0.3572 -0.4184 -0.4428, mean error 0.8176, mean square 0.7344";
    assert_eq!(output.lines().last(), Some(figures));
}

#[test]
fn the_cpp_host_runs() {
    let output = example("cpp");
    assert!(
        output.starts_with("2\n3\n5\nerror: index 3 is outside a vector of length 3\n"),
        "{output}"
    );
}

#[test]
fn the_java_host_runs() {
    assert_eq!(example("java"), "the odd numbers add up to 250000000000\n");
}

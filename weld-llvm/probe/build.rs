//! Looks for LLVM where llvm-sys will.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

const MAJOR: u32 = if cfg!(feature = "llvm19") { 19 } else { 22 };

fn main() {
    let variable = format!("LLVM_SYS_{MAJOR}1_PREFIX");
    println!("cargo::rerun-if-env-changed={variable}");
    let folder = env::var_os(&variable).map(|prefix| Path::new(&prefix).join("bin"));
    let Some(lack) = lack(folder) else { return };
    let advice = format!(
        "Weld needs LLVM {MAJOR}, but {lack}. On Debian and Ubuntu, run:
    sudo apt-get install llvm-{MAJOR}-dev libpolly-{MAJOR}-dev libzstd-dev zlib1g-dev
For an LLVM elsewhere, set {variable} to the folder that holds bin/llvm-config.
For LLVM 19 in place of 22, give cargo `--no-default-features --features llvm19`, or use `make wheel LLVM=19`."
    );
    advice.lines().for_each(|line| println!("cargo::error={line}"));
}

fn lack(folder: Option<PathBuf>) -> Option<String> {
    let names = [
        format!("llvm-config-{MAJOR}"),
        format!("llvm-config{MAJOR}"),
        format!("llvm{MAJOR}-config"),
        format!("llvm-config-{MAJOR}.1"),
        "llvm-config".into(),
    ];
    let is_recent = |program: &PathBuf| {
        let version = answer(program, &["--version"]).unwrap_or_default();
        version.split('.').next().and_then(|major| major.parse().ok()) >= Some(MAJOR)
    };
    let mut programs = names.iter().map(|name| folder.clone().unwrap_or_default().join(name));
    let Some(program) = programs.find(is_recent) else {
        let place = folder.map_or("on the PATH".into(), |it| format!("in {}", it.display()));
        return Some(format!("it has no llvm-config {place}"));
    };
    let Some(libraries) = answer(&program, &["--link-static", "--libfiles"]) else {
        return Some("its static libraries are missing".into());
    };
    let mut files = libraries.split(" /").map(|file| Path::new("/").join(file.trim()));
    files.find(|file| !file.exists()).map(|it| format!("{} is missing", it.display()))
}

fn answer(program: &Path, flags: &[&str]) -> Option<String> {
    let output = Command::new(program).args(flags).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into())
}

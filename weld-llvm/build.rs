//! Cargo starts first on what most else waits for. With this script waiting for `probe`, that
//! speaks before llvm-sys fails in words of its own.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}

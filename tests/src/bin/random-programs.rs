//! Compares an engine with the interpreter on a range of random programs.

fn main() -> std::process::ExitCode {
    weld_tests::random::main()
}

#[test]
fn the_two_libraries_run_as_one_loop() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_report")).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "loops: 1, stored vectors: 0\nlarge orders: mean 232.83, from 100 to 500\n"
    );
}

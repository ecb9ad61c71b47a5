#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| weld_fuzz::deserialize::check(bytes));

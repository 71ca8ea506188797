#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| targets::values(input));

#[allow(dead_code)]
#[path = "../../crates/compile/tests/fuzz/targets.rs"]
mod targets;

#![no_main]

#[path = "../../crates/waf/tests/fuzz/targets.rs"]
pub mod targets;

libfuzzer_sys::fuzz_target!(|input: &[u8]| targets::rules(input));

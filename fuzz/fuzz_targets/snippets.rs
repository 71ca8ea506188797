#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| narthex_fuzz::snippets(input));

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| narthex_proxy::fuzz_http3(input));

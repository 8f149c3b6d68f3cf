#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| sqarrow_connectors::fuzz::url(input));

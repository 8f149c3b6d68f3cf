#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| sqarrow_connectors::fuzz::wire(input));

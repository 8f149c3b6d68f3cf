#![no_main]
#![allow(dead_code)]

#[path = "../../cli/literals.rs"]
mod literals;
#[path = "../../cli/options_file.rs"]
mod options_file;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let _ = (options_file::parse(input), literals::java_properties(input), literals::java_string(input));
    let _ = (literals::size(input), literals::delimiter(input), literals::date_pattern(input));
});

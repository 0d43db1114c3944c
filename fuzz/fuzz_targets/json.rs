#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    tfproto_properties::json::check(input);
});

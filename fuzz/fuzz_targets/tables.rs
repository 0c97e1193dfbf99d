//! Vendors' event files, and the ways of naming a core.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    fuzz::use_import(data);
    let text = String::from_utf8_lossy(data);
    pmu::Catalog::default().identify(&text);
    pmu::EventName::parse(&text).code();
});

//! Any text, as a whole description or as an extension, gives tables or an error.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let sources = [regdesc::Source { name: "fuzz.ron", text }];
    _ = regdesc::generate(&sources);
    // An extension loads the built-in description too, which is too slow to spend on bad syntax.
    if text.contains("version") && ron::from_str::<ron::Value>(text).is_ok() {
        _ = regdesc::extend(&sources);
    }
});

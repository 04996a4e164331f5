//! Any text gives a module, which is then written and read again, or an error that points into the text.
#![no_main]

use amdgpu_passes::mir::{self, ReadOptions, Source, WriteOptions};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (source, options) = (Source::from(text), ReadOptions::for_cpu("gfx1100"));
    match mir::read(&source, &options) {
        Ok(module) => {
            if let Ok(written) = mir::write(&module, &WriteOptions { restores_named_barriers: true }) {
                _ = mir::read(written, &options);
            }
            _ = mir::named_barrier_counts(&module);
        }
        Err(error) => assert!(error.offset.is_none_or(|offset| offset <= source.text().len())),
    }
});

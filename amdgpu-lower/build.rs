//! Links a release build for Linux statically, where that works.
//!
//! Loading shared libraries and applying relocations takes over half a millisecond, a tenth of a typical run.
//! The usual `+crt-static` would need `--target` on every cargo command, or it breaks the proc-macros.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

const OPT_OUT: &str = "AMDGPU_LOWER_LINK_DYNAMICALLY";

/// rustc asks for these libraries as shared ones. Linker scripts of the same names point to the archives.
const STAND_INS: [(&str, &str); 7] = [
    ("c", "libc.a libgcc.a libgcc_eh.a"),
    ("gcc_s", "libgcc_eh.a"),
    ("m", "libm.a"),
    ("dl", "libdl.a"),
    ("pthread", "libpthread.a"),
    ("rt", "librt.a"),
    ("util", "libutil.a"),
];

/// These make the program's pages cheaper to map. The first lines its code up with huge pages, so that Linux
/// can map 2 MiB of it at one fault. With the second, LLD leaves the new file in the page cache in pieces of
/// that size; other linkers refuse that one.
const HINTS: [&str; 2] = ["-Wl,-z,max-page-size=0x200000,-z,separate-code", "-Wl,--mmap-output-file"];

/// Uses what static linking is most likely to break: threads, unwinding and child processes.
const TRIAL: &str = r#"fn main() {
    assert!(std::thread::spawn(|| std::panic::resume_unwind(Box::new(()))).join().is_err());
    assert!(std::process::Command::new("true").status().unwrap().success());
}"#;

fn main() {
    println!("cargo::rerun-if-env-changed={OPT_OUT}");
    let var = |name: &str| env::var(name).unwrap_or_default();
    let is_native_glibc = var("TARGET") == var("HOST") && var("TARGET").ends_with("-linux-gnu");
    let is_static = var("CARGO_CFG_TARGET_FEATURE").contains("crt-static");
    if var("PROFILE") != "release" || !is_native_glibc || is_static || !var(OPT_OUT).is_empty() {
        return;
    }
    let folder = var("OUT_DIR");
    let search = format!("-L{folder}");
    let with_hints = |count| [&[&search, "-static", "-no-pie"], &HINTS[..count]].concat();
    let mut choices = (0..=HINTS.len()).rev().map(with_hints);
    let chosen = choices.find(|arguments| works(Path::new(&folder), arguments).unwrap_or(false));
    chosen.iter().flatten().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
}

/// Whether a program links with `arguments`, by the same linker and flags as ours, and runs.
fn works(folder: &Path, arguments: &[&str]) -> std::io::Result<bool> {
    for (name, archives) in STAND_INS {
        fs::write(folder.join(format!("lib{name}.so")), format!("GROUP({archives})"))?;
    }
    let (source, program) = (folder.join("trial.rs"), folder.join("trial"));
    fs::write(&source, TRIAL)?;
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.arg(source).arg("-o").arg(&program).args(flags.split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    Ok(rustc.output()?.status.success() && Command::new(program).output()?.status.success())
}

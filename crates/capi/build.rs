//! Gives the shared library the name and the symbol version of AMD's HSA runtime.

use std::{env, fs, path::PathBuf, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(symbol_versions)");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libhsa-runtime64.so.1");

    let variable = |name| env::var_os(name).expect("cargo sets it");
    let folder = PathBuf::from(variable("OUT_DIR"));
    let (script, probe) = (folder.join("versions.map"), folder.join("probe.rs"));
    fs::write(&script, "ROCR_1 { };\n").expect("the build folder is writable");
    fs::write(&probe, "").expect("the build folder is writable");
    let argument = format!("-Wl,--version-script={}", script.display());

    // LLD, Rust's default on x86-64, takes a second version script beside rustc's own. GNU ld does
    // not, and clients then run with a warning from the dynamic loader.
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let linker = env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}"));
    let linked = Command::new(variable("RUSTC"))
        .args(flags.split('\x1f').filter(|flag| !flag.is_empty()))
        .args(linker)
        .args([
            "--crate-type=cdylib",
            &format!("-Clink-arg={argument}"),
            "--target",
        ])
        .args([
            variable("TARGET"),
            probe.into(),
            "--out-dir".into(),
            folder.into(),
        ])
        .output();
    if linked.is_ok_and(|output| output.status.success()) {
        println!("cargo::rustc-cfg=symbol_versions");
        println!("cargo::rustc-cdylib-link-arg={argument}");
    }
}

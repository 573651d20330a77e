//! The archive for users without Rust. It unpacks into a prefix, such as `/usr/local`.

use crate::tools;
use anyhow::Result;
use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

pub const ICD_FOLDER: &str = "etc/OpenCL/vendors/";

/// Not `lib` itself, where `ldconfig` would offer it to every program in place of AMD's runtime.
const LIBRARY: &str = "lib/wavesmith/libwavesmith.so";

#[derive(clap::Args)]
pub struct Options {
    /// Where it will be unpacked; only the ICD file depends on that
    #[arg(long, default_value = "/usr/local")]
    prefix: PathBuf,
}

pub fn run(options: &Options) -> Result<()> {
    println!("{}", build(&options.prefix)?.display());
    Ok(())
}

pub fn build(prefix: &Path) -> Result<PathBuf> {
    let wavesmith = tools::build_wavesmith(true)?;
    let name = format!(
        "wavesmith-{}-{}-{}",
        env!("CARGO_PKG_VERSION"),
        env::consts::ARCH,
        env::consts::OS
    );
    let staging = tempfile::tempdir()?;
    let place = |path: &str| -> Result<PathBuf> {
        let path = staging.path().join(&name).join(path);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(path)
    };

    fs::copy(&wavesmith, place("bin/wavesmith")?)?;
    fs::copy(
        wavesmith.with_file_name("deps/libwavesmith_capi.so"),
        place(LIBRARY)?,
    )?;
    symlink(
        "libwavesmith.so",
        place("lib/wavesmith/libhsa-runtime64.so.1")?,
    )?;
    let icd = format!("{}\n", prefix.join(LIBRARY).display());
    fs::write(place(&format!("{ICD_FOLDER}wavesmith.icd"))?, icd)?;
    for (shell, file) in [
        ("bash", "share/bash-completion/completions/wavesmith"),
        ("zsh", "share/zsh/site-functions/_wavesmith"),
        ("fish", "share/fish/vendor_completions.d/wavesmith.fish"),
    ] {
        fs::write(
            place(file)?,
            tools::output(Command::new(&wavesmith).args(["completions", shell]))?,
        )?;
    }
    tools::run(
        Command::new(&wavesmith)
            .arg("man")
            .arg(place("share/man/man1")?),
    )?;
    let documents = place("share/doc/wavesmith")?;
    fs::create_dir(&documents)?;
    let mut copy = Command::new("cp");
    tools::run(
        copy.args(
            "-R README.md CHANGELOG.md CONTRIBUTING.md LICENSE-APACHE LICENSE-MIT docs examples"
                .split(' '),
        )
        .arg(documents),
    )?;

    let archive = tools::work_folder("dist")?.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "--sort=name", "-czf"])
        .arg(&archive);
    tools::run(tar.arg("-C").arg(staging.path()).arg(name))?;
    Ok(archive)
}

//! The Python package passes its linter, its type checker and its tests, whose results come from
//! NumPy and PyTorch. A sample leaves out PyTorch and the newest Triton, which are large.

use super::{Options, triton};
use crate::tools;
use anyhow::Result;
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// What installing the wheel gives, put together from cargo's own build. The `install` suite tests
/// the wheel itself.
pub struct Package {
    folder: PathBuf,
}

impl Package {
    pub fn build(release: bool) -> Result<Self> {
        let mut cargo = tools::cargo();
        cargo.args(["build", "--quiet", "--lib"]);
        // With the examples, cargo chooses the features that it chose for `cargo test`, whose
        // build then serves again.
        tools::run(cargo.arg(if release { "--release" } else { "--examples" }))?;

        let folder = tools::emptied(tools::work_folder("python")?.join("package"))?;
        tools::run(
            Command::new("cp")
                .args(["-R", "python/wavesmith"])
                .arg(&folder),
        )?;
        fs::copy(
            tools::built(release).join("libwavesmith_python.so"),
            folder.join("wavesmith/_native.abi3.so"),
        )?;
        // pytest and Triton find us by the entry points there. Maturin wants its data folder.
        fs::create_dir_all("target/wheel")?;
        let mut maturin = Command::new(tools::installed("python-tools")?.join("bin/maturin"));
        maturin.args(["pep517", "write-dist-info", "--metadata-directory"]);
        tools::output(maturin.arg(&folder))?;
        Ok(Self { folder })
    }

    /// The system's Python, with the Triton that the other suites use.
    pub fn python(&self) -> Result<Command> {
        self.command(Path::new("python3"), tools::installed("triton")?)
    }

    fn command(&self, python: &Path, triton: PathBuf) -> Result<Command> {
        let mut command = Command::new(python);
        triton::provide(&mut command)?;
        let folders = [
            self.folder.clone(),
            tools::installed("python-tools")?,
            triton,
        ];
        command.env("PYTHONPATH", env::join_paths(folders)?);
        command.env_remove("WAVESMITH_TARGET");
        Ok(command)
    }
}

/// A Python with PyTorch for the CPU, and a folder with the newest Triton.
fn install_newest() -> Result<(PathBuf, PathBuf)> {
    let (pytorch, triton) = (
        tools::data_folder()?.join("pytorch"),
        tools::data_folder()?.join("triton-newest"),
    );
    if !pytorch.exists() {
        let mut create = Command::new("micromamba");
        create.args(
            "create --yes --quiet -c conda-forge python=3.11 pytorch-cpu numpy -p".split(' '),
        );
        tools::run(create.arg(&pytorch))?;
    }
    if !triton.exists() {
        let mut pip = Command::new("python3");
        pip.args("-m pip install --quiet --no-deps triton --target".split(' '));
        tools::run(pip.arg(&triton))?;
    }
    Ok((pytorch.join("bin/python"), triton))
}

pub fn run(options: &Options) -> Result<()> {
    // CI has built all that this needs for its tests, and has no time to link it in the other profile.
    let package = Package::build(options.release && !options.sample)?;
    let module = |mut python: Command, arguments: &str| {
        eprintln!("{arguments}");
        tools::run(python.arg("-m").args(arguments.split(' ')))
    };
    for arguments in [
        "ruff check --quiet",
        "ruff format --quiet --check",
        "mypy",
        "pytest --quiet --ignore tests/python/test_torch.py",
    ] {
        module(package.python()?, arguments)?;
    }
    if options.sample {
        return Ok(());
    }
    module(
        package.python()?,
        "mypy.stubtest --mypy-config-file pyproject.toml wavesmith._native",
    )?;
    let (python, newest) = install_newest()?;
    module(package.command(&python, newest)?, "pytest --quiet")?;
    module(
        package.command(&python, tools::installed("triton")?)?,
        "pytest --quiet tests/python/test_torch.py",
    )
}

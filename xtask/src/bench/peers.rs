//! The native OpenCL runtimes that we are timed against, from conda-forge.

use super::Vectors;
use crate::tools;
use anyhow::{Context, Result};
use std::{env, path::PathBuf, process::Command};

#[derive(Clone, Copy)]
pub enum Peer {
    Intel,
    Pocl,
}

impl Peer {
    pub const ALL: [Self; 2] = [Self::Intel, Self::Pocl];

    pub fn name(self) -> &'static str {
        match self {
            Self::Intel => "Intel",
            Self::Pocl => "PoCL",
        }
    }

    /// Installs it if it is not there yet.
    fn folder(self) -> Result<PathBuf> {
        let (name, package) = match self {
            Self::Intel => ("intel-opencl", "intel-opencl-rt"),
            Self::Pocl => ("pocl", "pocl-cpu=7.1"),
        };
        let folder = tools::data_folder()?.join(name);
        if !folder.join("etc/OpenCL/vendors").exists() {
            let mut create = Command::new("micromamba");
            create.args(["create", "--yes", "--quiet", "-c", "conda-forge", package]);
            tools::run(create.arg("-p").arg(&folder))?;
        }
        Ok(folder)
    }

    /// The start of a command line that runs a program with this as its only OpenCL driver.
    pub fn command(self, threads: u32, vectors: Vectors) -> Result<Command> {
        let folder = self.folder()?;
        // Intel's runtime starts a thread for each core that it may use.
        let mut command = Command::new("taskset");
        let cores = match self {
            Self::Intel => threads as usize,
            Self::Pocl => std::thread::available_parallelism()?.get(),
        };
        command.args(["--cpu-list", &format!("0-{}", cores - 1)]);
        let path = env::var_os("PATH").context("PATH is not set")?;
        let path = env::split_paths(&path).chain([folder.join("bin")]);
        command
            .env("OCL_ICD_VENDORS", folder.join("etc/OpenCL/vendors"))
            .env("LD_LIBRARY_PATH", folder.join("lib"))
            .env("PATH", env::join_paths(path)?)
            .env("POCL_CPU_MAX_CU_COUNT", threads.to_string());
        if vectors == Vectors::Avx2 {
            command.envs([
                ("CL_CONFIG_CPU_TARGET_ARCH", "core-avx2"),
                ("POCL_KERNELLIB_NAME", "avx2"),
            ]);
        }
        Ok(command)
    }

    /// What `measure` finds on each.
    pub fn each<T>(
        threads: u32,
        vectors: Vectors,
        measure: impl Fn(Self, &mut Command) -> Result<T>,
    ) -> Result<[T; 2]> {
        let [intel, pocl] = Self::ALL.map(|peer| {
            measure(peer, &mut peer.command(threads, vectors)?)
                .with_context(|| format!("on {}", peer.name()))
        });
        Ok([intel?, pocl?])
    }
}

//! Debian unstable in a folder. Its ROCm is far newer than that of the system that runs the suite.

use crate::tools;
use anyhow::{Context, Result};
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// Where our command lies inside.
const WAVESMITH: &str = "/usr/local/bin/wavesmith";

/// The mounts belong to a namespace of their own, so they end with the command.
const ENTER: &str =
    r#"mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot "$0" "$@""#;

pub struct System {
    root: PathBuf,
}

impl System {
    /// Sets it up if it is not there yet, and puts `wavesmith` into it. That needs root.
    pub fn open(wavesmith: &Path) -> Result<Self> {
        let root = tools::data_folder()?.join("sid");
        // Until it has finished, debootstrap keeps a folder of its own there.
        if !root.join("usr/bin/apt-get").exists() || root.join("debootstrap").exists() {
            fs::create_dir_all(&root)?;
            let mut debootstrap = Command::new("debootstrap");
            tools::output(debootstrap.args(["--variant=minbase", "sid"]).arg(&root))?;
        }
        let system = Self { root };
        // Programs inside, such as pip, then trust the servers that this machine does.
        let certificates = system.path("/usr/local/share/ca-certificates");
        fs::create_dir_all(&certificates)?;
        fs::copy(
            "/etc/ssl/certs/ca-certificates.crt",
            certificates.join("host.crt"),
        )?;
        let inside = system.path(WAVESMITH);
        // An earlier run may still be executing the old file, which then cannot be written.
        fs::copy(wavesmith, inside.with_extension("new"))?;
        fs::rename(inside.with_extension("new"), inside)?;
        Ok(system)
    }

    /// Where a path of the inside is, seen from outside.
    pub fn path(&self, inside: &str) -> PathBuf {
        self.root.join(inside.trim_start_matches('/'))
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", ENTER]);
        command.arg(&self.root).arg(program);
        command.env("DEBIAN_FRONTEND", "noninteractive");
        command
    }

    pub fn wavesmith(&self) -> Command {
        self.command(WAVESMITH)
    }

    /// The start of a command line that runs a program on our runtime.
    pub fn exec(&self, options: &[&str]) -> Command {
        let mut command = self.wavesmith();
        command.arg("exec").args(options).arg("--");
        command
    }

    /// Where its packages come from.
    pub fn mirror(&self) -> Result<String> {
        let sources = fs::read_to_string(self.path("/etc/apt/sources.list"))?;
        let mirror = sources.split_whitespace().nth(1);
        Ok(mirror.context("sources.list names no mirror")?.to_owned())
    }

    fn files_of(&self, package: &str) -> Result<Vec<String>> {
        let listed = tools::output(self.command("dpkg-query").args(["--listfiles", package]))?;
        let files = listed.lines().filter(|file| self.path(file).is_file());
        Ok(files.map(str::to_owned).collect())
    }

    /// The path of a package's program.
    pub fn file_of(&self, package: &str, name: &str) -> Result<String> {
        let mut files = self.files_of(package)?.into_iter();
        let found = files.find(|file| file.starts_with("/usr/libexec/") && file.ends_with(name));
        found.with_context(|| format!("{package} has no {name}"))
    }

    /// The programs of one of AMD's packages of tests, without Debian's script that runs them.
    pub fn test_programs(&self, package: &str) -> Result<Vec<String>> {
        let mut files = self.files_of(package)?;
        files.retain(|file| file.starts_with("/usr/libexec/") && !file.ends_with("/run-tests"));
        Ok(files)
    }

    /// Installs what is missing, and returns each package with its version.
    pub fn install(&self, packages: &[&str]) -> Result<String> {
        let mut apt = self.command("apt-get");
        apt.args(["install", "--yes", "--no-install-recommends"]);
        tools::output(apt.args(packages)).with_context(|| {
            format!(
                "Debian unstable may have moved on; delete {}",
                self.root.display()
            )
        })?;
        let mut query = self.command("dpkg-query");
        query.args(["--show", "--showformat=${Package} ${Version}, "]);
        let versions = tools::output(query.args(packages))?;
        Ok(versions.trim_end_matches([',', ' ']).to_owned())
    }
}

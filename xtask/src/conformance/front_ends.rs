//! The report in Chromium, the debugger in a terminal of tmux's, and the language server in Neovim.

use super::Options;
use crate::tools;
use anyhow::{Context, Result, bail, ensure};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, process::Command, thread};

const SCRIPTS: &str = "tests/front_ends";
const PATIENCE: Duration = Duration::from_secs(60);

/// Markup in a kernel's name, in a comment and in the file's name.
const HOSTILE: &str = r#"
.amdgcn_target "amdgcn-amd-amdhsa--gfx900"
.text
.p2align 8
"<img src=x>&amp;":
    s_endpgm // </q><script>document.title = 1</script><img src=x>
.rodata
.p2align 6
.amdhsa_kernel "<img src=x>&amp;"
    .amdhsa_next_free_sgpr 1
    .amdhsa_next_free_vgpr 1
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 1]
amdhsa.kernels:
  - { .name: k, .symbol: "<img src=x>&amp;.kd", .kernarg_segment_size: 0, .kernarg_segment_align: 4, .group_segment_fixed_size: 0,
      .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 1, .max_flat_workgroup_size: 64 }
.end_amdgpu_metadata
"#;

pub fn run(options: &Options) -> Result<()> {
    let (wavesmith, folder) = (
        tools::build_wavesmith(options.release)?,
        tools::work_folder("front_ends")?,
    );
    type Test = fn(&Path, &Path) -> Result<()>;
    for (name, test) in [
        ("browser", browser as Test),
        ("terminal", terminal),
        ("editor", editor),
    ] {
        if name.contains(options.only.as_deref().unwrap_or_default()) {
            test(&wavesmith, &folder).context(name)?;
        }
    }
    Ok(())
}

fn browser(wavesmith: &Path, folder: &Path) -> Result<()> {
    let hostile = folder.join("<img src=x>.s");
    fs::write(&hostile, HOSTILE)?;
    let cases = [
        (
            Path::new("examples/groestl.s"),
            "--target gfx803 --grid 256 --arg out:u8x80 --arg out:u8x32 --arg 1",
        ),
        (Path::new("xtask/src/bench/long_kernel.s"), ""),
        (&hostile, ""),
    ];
    let mut expected = Vec::new();
    for (number, (source, arguments)) in cases.into_iter().enumerate() {
        let mut analyze = Command::new(wavesmith);
        analyze
            .arg("analyze")
            .arg(source)
            .args(arguments.split_whitespace());
        let report = tools::output(
            analyze
                .args(["--json", "--listing", "--html"])
                .arg(folder.join(format!("{number}.html"))),
        )?;
        expected.push(report);
    }
    let (page, script) = (
        folder.join("test.html"),
        fs::read_to_string(format!("{SCRIPTS}/report.js"))?,
    );
    let reports = expected.join(",").replace('<', "\\u003c");
    fs::write(
        &page,
        format!("<!doctype html><body><script>const reports = [{reports}];\n{script}</script>"),
    )?;
    let mut chromium = Command::new("chromium");
    // Its sandbox refuses to start in a container, and these pages are our own.
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]);
    let profile = format!("--user-data-dir={}", folder.join("chromium").display());
    let dom = tools::output(chromium.arg(profile).arg(&page))?;
    let verdict = dom
        .split_once("<output>")
        .and_then(|(_, rest)| rest.split_once("</output>"));
    let verdict = verdict.context("the page's script did not finish")?.0;
    ensure!(verdict.starts_with("passed"), "{verdict}");
    eprintln!("browser: {verdict}");
    Ok(())
}

/// A terminal with one program in it.
struct Terminal<'a>(&'a Path);

impl Terminal<'_> {
    fn tmux(&self, arguments: &[&str]) -> Result<String> {
        tools::output(
            Command::new("tmux")
                .arg("-S")
                .arg(self.0)
                .args(["-f", "/dev/null"])
                .args(arguments),
        )
    }

    /// Presses keys, and waits until the screen ends with these lines' ends.
    fn expect(&self, keys: &[&str], ending: &str) -> Result<()> {
        self.tmux(&[&["send-keys"], keys].concat())?;
        let start = Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-p"])?;
            let mut pairs = ending
                .lines()
                .rev()
                .zip(screen.trim_end().lines().rev().chain([""]));
            if pairs.all(|(wanted, line)| line.contains(wanted)) {
                return Ok(());
            } else if start.elapsed() > PATIENCE {
                bail!(
                    "after {keys:?}, the screen does not end with {ending:?}:\n{}",
                    screen.trim_end()
                );
            }
            thread::sleep(Duration::from_millis(20));
        }
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        _ = self.tmux(&["kill-server"]);
    }
}

fn terminal(wavesmith: &Path, _: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (socket, source) = (folder.path().join("socket"), folder.path().join("count.s"));
    fs::write(
        &source,
        "kernel count() {\n    scalar n = 7\n    loop {\n        add n, n, 1\n    }\n}\n",
    )?;
    let terminal = Terminal(&socket);
    let shell =
        r#"trap : INT; "$0" debug "$1" --target gfx900 --grid 64; echo "status $?"; read _"#;
    let [wavesmith, source] = [wavesmith, &source].map(|path| path.to_string_lossy());
    terminal.tmux(&[
        "new-session",
        "-d",
        "-x",
        "200",
        "-y",
        "100",
        "sh",
        "-c",
        shell,
        &wavesmith,
        &source,
    ])?;
    for (keys, ending) in [
        (&[""][..], "scalar n = 7\n(wavesmith)"),
        (
            &["break 4 if n == 9", "Enter"],
            "breakpoint 1: s_add\n(wavesmith)",
        ),
        (
            &["c", "Enter"],
            "breakpoint 1\nwave 0.0 is at s_add\nadd n, n, 1\n(wavesmith)",
        ),
        (&["p n+1", "BSpace", "2", "Enter"], "n+2 = 11\n(wavesmith)"),
        (&["back", "Enter"], "s_branch\n}\n(wavesmith)"),
        // An empty line repeats the last.
        (&["Enter"], "s_add\nadd n, n, 1\n(wavesmith)"),
        (&["Up", "Up", "Enter"], "n+2 = 10\n(wavesmith)"),
        (&["frobnicate", "Enter"], "is no command\n(wavesmith)"),
        (&["delete 1", "Enter"], "(wavesmith) delete 1\n(wavesmith)"),
        (&["trace on", "Enter"], "(wavesmith) trace on\n(wavesmith)"),
        (&["continue", "Enter"], "0.0 0x\n0.0 0x\n0.0"),
        (&["C-c"], "interrupted\nwave 0.0 is at\n \n(wavesmith)"),
        (&["C-d"], "status 0"),
    ] {
        terminal.expect(keys, ending)?;
    }
    eprintln!("terminal: passed");
    Ok(())
}

fn editor(wavesmith: &Path, _: &Path) -> Result<()> {
    let mut nvim = Command::new("nvim");
    nvim.env("WAVESMITH", wavesmith).args([
        "--headless",
        "--clean",
        "-n",
        "examples/groestl.s",
        "-c",
    ]);
    eprint!(
        "{}",
        tools::output(nvim.arg(format!("luafile {SCRIPTS}/neovim.lua")))?
    );
    Ok(())
}

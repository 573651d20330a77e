//! `wavesmith asm` against `llvm-mc-22`, as whole processes, on generated gfx803 sources.

use super::Options;
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{fmt::Write, fs, path::Path, process::Command};

const INSTRUCTIONS: usize = 500_000;

/// `{v}` and `{s}` are registers, with a digit for a tuple; `{x}` is any 32-bit source; `{k}` is a
/// small number, `{o}` an offset and `{l}` a literal.
const FORMS: &[&str] = &[
    "v_mov_b32 {v}, {x}",
    "v_mov_b32_e32 {v}, {l}",
    "v_add_f32 {v}, {x}, {v}",
    "v_mul_f32_e32 {v}, {x}, {v}",
    "v_mac_f32 {v}, {s}, {v}",
    "v_xor_b32 {v}, {x}, {v}",
    "v_and_b32 {v}, {l}, {v}",
    "v_lshlrev_b32 {v}, {k}, {v}",
    "v_add_u32 {v}, vcc, {x}, {v}",
    "v_addc_u32 {v}, vcc, {v}, {v}, vcc",
    "v_cndmask_b32_e64 {v}, {v}, {v}, {s2}",
    "v_cvt_f32_u32 {v}, {x}",
    "v_rcp_f32 {v}, {v}",
    "v_mad_f32 {v}, -{v}, |{v}|, {x} clamp",
    "v_fma_f32 {v}, {v}, {v}, {x}",
    "v_fma_f64 {v2}, {v2}, {s2}, -{v2}",
    "v_mul_lo_u32 {v}, {v}, {x}",
    "v_bfe_u32 {v}, {v}, {k}, {k}",
    "v_alignbit_b32 {v}, {v}, {v}, {k}",
    "v_lshlrev_b64 {v2}, {k}, {v2}",
    "v_cmp_lt_f32 vcc, {x}, {v}",
    "v_cmp_eq_u32_e64 {s2}, {x}, {v}",
    "v_readfirstlane_b32 {s}, {v}",
    "v_add_f32_dpp {v}, {v}, {v} row_shr:1 row_mask:0xf bank_mask:0xf",
    "v_or_b32_sdwa {v}, {v}, {v} dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_1 src1_sel:WORD_0",
    "s_mov_b32 {s}, {l}",
    "s_add_u32 {s}, {s}, {k}",
    "s_and_b64 {s2}, exec, {s2}",
    "s_and_saveexec_b64 {s2}, vcc",
    "s_lshl_b32 {s}, {s}, {k}",
    "s_cmp_lt_i32 {s}, {s}",
    "s_movk_i32 {s}, {o}",
    "s_load_dwordx4 {s4}, {s2}, {o}",
    "s_waitcnt vmcnt(1) lgkmcnt(0)",
    "ds_read_b32 {v}, {v} offset:{o}",
    "ds_write2_b32 {v}, {v}, {v} offset0:{k} offset1:{k}",
    "flat_load_dwordx2 {v2}, {v2} glc",
    "flat_store_dword {v2}, {v}",
    "buffer_load_dword {v}, {v}, {s4}, {s} offen offset:{o}",
    "buffer_store_dwordx4 {v4}, off, {s4}, 0 offset:{o} slc",
];

/// Seeded instructions of every common format, with a label and a branch after each 40.
pub fn varied_source(instructions: usize) -> Result<String> {
    let (mut random, mut text) = (fastrand::Rng::with_seed(1), String::new());
    let blocks = instructions / 40;
    for block in 0..blocks {
        writeln!(text, ".Lblock{block}:")?;
        for _ in 1..40 {
            text.push('\t');
            for (index, part) in FORMS[random.usize(..FORMS.len())]
                .split(['{', '}'])
                .enumerate()
            {
                let (v, s) = (random.u32(..252), random.u32(..25) * 4);
                match (part, random.u32(..4)) {
                    _ if index % 2 == 0 => write!(text, "{part}"),
                    ("v", _) | ("x", 0 | 1) => write!(text, "v{v}"),
                    ("s", _) | ("x", 2) => write!(text, "s{}", random.u32(..100)),
                    ("v2", _) => write!(text, "v[{v}:{}]", v + 1),
                    ("v4", _) => write!(text, "v[{v}:{}]", v + 3),
                    ("s2", _) => write!(text, "s[{s}:{}]", s + 1),
                    ("s4", _) => write!(text, "s[{s}:{}]", s + 3),
                    ("o", _) => write!(text, "{}", random.u32(..1024) * 4),
                    ("l", _) => write!(text, "{:#x}", random.u32(..)),
                    _ => write!(text, "{}", random.u32(..32)),
                }?;
            }
            text.push('\n');
        }
        let target = (block + random.usize(..8))
            .saturating_sub(4)
            .min(blocks - 1);
        writeln!(text, "\ts_cbranch_scc1 .Lblock{target}")?;
    }
    Ok(text)
}

/// Nested macros with arguments, conditions and counters: ten instructions for each pass.
fn macro_source(instructions: usize) -> Result<String> {
    Ok(format!(
        "{}\n.rept {}\n  round n\n  n = n + 1\n.endr\n",
        include_str!("assembler_macros.s"),
        instructions / 10
    ))
}

/// The least CPU time in seconds, and the peak memory in MiB.
pub fn measure(command: &Command, repeat: u32) -> Result<(f64, f64)> {
    let mut best = (f64::MAX, 0.0);
    for _ in 0..repeat {
        // A fresh process has had no other child, and has little memory for this one to inherit.
        let mut probe = super::probe_command()?;
        probe
            .arg("process")
            .arg("--")
            .arg(command.get_program())
            .args(command.get_args());
        let numbers = super::probe_numbers(&mut probe)?;
        best = (best.0.min(numbers[0] / 1e6), numbers[1] / 1024.0);
    }
    Ok(best)
}

/// The columns for the peer's measurement, and its time over ours.
pub fn print_peer((time, memory): (f64, f64), our_time: f64) {
    print!("{:>10.1}{memory:>8.1}{:>7.1}x", time * 1e3, time / our_time);
}

/// Runs a command, and prints its CPU time in microseconds and its peak memory in KiB.
pub fn probe(command: &[String]) -> Result<()> {
    let (program, arguments) = command.split_first().context("no command")?;
    tools::run(
        Command::new(program)
            .args(arguments)
            .stdout(std::process::Stdio::null()),
    )?;
    // SAFETY: `rusage` is plain numbers, and the call only writes to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    let times = [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec * 1_000_000 + time.tv_usec);
    println!("{} {}", times[0] + times[1], usage.ru_maxrss);
    Ok(())
}

pub fn run(options: &Options) -> Result<()> {
    let (wavesmith, folder) = (options.wavesmith()?, tools::work_folder("bench/assembler")?);
    type Source = fn(usize) -> Result<String>;
    let small: Source = |_| Ok(fs::read_to_string("examples/vector_add.s")?);
    let cases: [(&str, Source, usize); 5] = [
        ("small", small, 0),
        ("varied", varied_source, INSTRUCTIONS),
        ("varied-x10", varied_source, 10 * INSTRUCTIONS),
        ("macros", macro_source, INSTRUCTIONS),
        ("macros-x10", macro_source, 10 * INSTRUCTIONS),
    ];
    println!(
        "CPU time, best of {}; LLVM writes an object and does not link it",
        options.repeat
    );
    println!(
        "{:<12}{:>10}{:>8}{:>10}{:>8}{:>8}",
        "", "ours ms", "MiB", "LLVM ms", "MiB", "ratio"
    );
    for (name, source, instructions) in cases {
        if !options.wants(name) {
            continue;
        }
        let [path, ours, theirs] =
            ["s", "hsaco", "o"].map(|extension| folder.join(format!("{name}.{extension}")));
        fs::write(&path, source(instructions)?)?;
        let mut command = Command::new(&wavesmith);
        command
            .arg("asm")
            .arg(&path)
            .args(["--target", "gfx803", "-o"])
            .arg(&ours);
        let (time, memory) = measure(&command, options.repeat)?;
        print!("{name:<12}{:>10.1}{memory:>8.1}", time * 1e3);
        if instructions <= INSTRUCTIONS {
            let peer = measure(
                &tools::llvm_mc(22, "gfx803", &path, &theirs),
                options.repeat.min(3),
            )?;
            ensure!(
                code(&ours)? == code(&theirs)?,
                "LLVM's code for `{name}` is different"
            );
            print_peer(peer, time);
        }
        println!();
    }
    Ok(())
}

fn code(object: &Path) -> Result<Vec<u8>> {
    tools::section(object, ".text")
}

//! `tests/opencl/driver.c` on our driver: what piglit leaves out, such as bad handles, faults,
//! event order, linking and the features of OpenCL 2.0. Also `cc`, with the real clang.

use super::Options;
use crate::tools;
use anyhow::{Result, ensure};
use std::{fs, path::Path, process::Command};

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = tools::build_wavesmith(options.release)?;
    let folder = tools::work_folder("opencl")?;
    let driver = folder.join("driver");
    tools::run(
        Command::new("cc")
            .args([
                "-Wall",
                "-Werror",
                "-O1",
                "tests/opencl/driver.c",
                "-lOpenCL",
                "-o",
            ])
            .arg(&driver),
    )?;
    tools::run(
        Command::new(&wavesmith)
            .args(["asm", "examples/vector_add.s", "-o"])
            .arg(folder.join("vector_add.hsaco")),
    )?;
    let targets = options
        .target
        .as_deref()
        .map_or(vec!["gfx803", "gfx700", "gfx900"], |target| vec![target]);
    for target in &targets[..if options.sample { 1 } else { targets.len() }] {
        let mut command = tools::exec(&wavesmith, &["--target", target]);
        let printed = tools::output(
            command
                .arg(&driver)
                .args(&options.only)
                .current_dir(&folder),
        )?;
        eprintln!("{target}: {}", printed.trim_end());
    }
    check_cc(&wavesmith, &folder)
}

fn check_cc(wavesmith: &Path, folder: &Path) -> Result<()> {
    let command = |line: &str| {
        let mut command = Command::new(wavesmith);
        command.args(line.split(' ')).current_dir(folder);
        command
    };
    let expect = |line: &str, expected: &str| {
        let printed = tools::output(&mut command(line))?;
        ensure!(
            printed.contains(expected),
            "`wavesmith {line}` printed {printed:?}, without {expected:?}"
        );
        Ok(())
    };
    let source = "#include \"value.h\"\nkernel void k(global int *out) {\n\
        __asm__(\"v_bfrev_b32 %0, %1\" : \"=v\"(*out) : \"v\"(VALUE));\n printf(\"%.1f\\n\", hypot(3.0f, 4.0f));\n}";
    fs::write(folder.join("k.cl"), source)?;
    // The cache must notice the header's change.
    for (value, reversed) in [("0x80000000", "5.0\n1\n"), ("0x20000000", "5.0\n4\n")] {
        fs::write(folder.join("value.h"), format!("#define VALUE {value}"))?;
        expect(
            "run k.cl --target polaris10 --grid 1 --arg out:i32x1",
            reversed,
        )?;
    }
    fs::write(
        folder.join("sine.cl"),
        "kernel void k(global float *x) { x[get_global_id(0)] = sin(*x); }",
    )?;
    let text = tools::output(&mut command("cc sine.cl --target fiji -S -o -"))?;
    ensure!(
        text.contains(".amdhsa_kernel k") && !text.contains("s_swappc"),
        "built-in functions were not inlined"
    );

    let source = "#include <hip/hip_runtime.h>\n\
        extern \"C\" __global__ void k(int *out) { __syncthreads(); out[threadIdx.x] = __shfl_xor((int)threadIdx.x, 1); }";
    fs::write(folder.join("k.hip"), source)?;
    expect("cc k.hip --target gfx900 -o k.hsaco", "")?;
    expect("run k.hsaco --grid 4 --arg out:i32x4", "1 0 3 2\n")?;

    // The newest targets get code that `run` approves, and no target gets LLVM 19's division.
    fs::write(
        folder.join("divide.cl"),
        "kernel void k(global uint *out) { out[get_global_id(0)] = 0xffffffe1u / ((uint)get_local_id(2) | 1u); }",
    )?;
    for target in ["gfx803", "gfx950", "gfx1201"] {
        let line = format!("run divide.cl --target {target} --grid 1 --arg out:u32x1");
        expect(&line, &format!("{}\n", 0xffff_ffe1_u32))?;
        let line = format!("run k.hip --target {target} --grid 4 --arg out:i32x4");
        expect(&line, "1 0 3 2\n")?;
    }
    expect(
        "cc divide.cl --target gfx11-generic -S -o -",
        "gfx11-generic",
    )?;

    fs::write(folder.join("bad.cl"), "kernel void k() { nothing; }")?;
    let before = fs::read(folder.join("k.hsaco"))?;
    for (clang, target, expected) in [
        (None, "fiji", "bad.cl:1:19: error"),
        (Some("clang-22"), "fiji", "apt install clang-19"),
        (Some("clang-19"), "gfx950", "clang 19 does not know gfx950"),
        (Some("clang-19"), "gfx1201", "clang 19 leaves out waits"),
    ] {
        let failed = command(&format!("cc bad.cl --target {target} -o k.hsaco"))
            .envs(clang.map(|clang| ("WAVESMITH_CLANG", clang)))
            .output()?;
        let message = String::from_utf8_lossy(&failed.stderr);
        ensure!(
            failed.status.code() == Some(1) && message.contains(expected),
            "cc said: {message}"
        );
    }
    ensure!(
        fs::read(folder.join("k.hsaco"))? == before,
        "a failed cc changed its output"
    );
    Ok(())
}

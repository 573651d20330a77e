//! clang's code for each benchmark kernel on our CPU device, against the same source on PoCL.
//! `WAVESMITH_VECTORS=avx2` in the environment holds our device to that instruction set.

use super::{Options, probe_command, probe_numbers};
use crate::{
    opencl::{Client, POCL},
    test_kernel::{BENCHMARKS, TestKernel},
    tools,
};
use anyhow::{Context, Result};
use std::{fs, path::Path};

/// The best time of each side, in ns per work-item.
struct Times {
    ours: f64,
    pocl: f64,
}

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = tools::build_wavesmith(true)?;
    println!(
        "{}, ns per work-item, best of {}; ratio is PoCL's time over ours",
        options.target, options.repeat
    );
    print!("{:<16}", "threads");
    for threads in &options.threads {
        print!(
            "{:>10}{:>10}{:>8}",
            format!("ours {threads}"),
            format!("PoCL {threads}"),
            "ratio"
        );
    }
    println!("{:>9}", "scaling");

    let mut rows = Vec::new();
    for kernel in TestKernel::find(&[BENCHMARKS], options.only.as_deref())? {
        let row =
            measure(&wavesmith, &kernel, options).with_context(|| format!("in {}", kernel.name))?;
        print!("{:<16}", kernel.name);
        for Times { ours, pocl } in &row {
            print!("{ours:>10.2}{pocl:>10.2}{:>7.2}x", pocl / ours);
        }
        println!("{:>8.2}x", row[0].ours / row[row.len() - 1].ours);
        rows.push(row);
    }
    print!("{:<16}", "geometric mean");
    for column in 0..options.threads.len() {
        let logarithms = rows
            .iter()
            .map(|row| (row[column].pocl / row[column].ours).ln());
        print!(
            "{:>27.2}x",
            (logarithms.sum::<f64>() / rows.len() as f64).exp()
        );
    }
    println!();
    Ok(())
}

fn measure(wavesmith: &Path, kernel: &TestKernel, options: &Options) -> Result<Vec<Times>> {
    let folder = tools::work_folder(&format!("bench/{}", kernel.name))?;
    let code = folder.join(format!("{}.hsaco", options.target));
    kernel.compile(&options.target, "-O3", &code)?;
    let launch = kernel.launch("bench")?;
    launch.write_inputs(&folder)?;
    let (items, repeat) = (launch.items() as f64, options.repeat.to_string());

    let at = |&threads: &u32| {
        let mut ours = launch.run_command(wavesmith, &code, &folder);
        ours.args([
            "--json",
            "--repeat",
            &repeat,
            "--threads",
            &threads.to_string(),
        ]);
        fs::write(folder.join("command"), tools::show(&ours) + "\n")?;
        let ours = super::kernel_times(&mut ours)?
            .into_iter()
            .reduce(f64::min)
            .context("no times")?;

        let mut pocl = probe_command(threads)?;
        let pocl = probe_numbers(
            pocl.arg("kernel")
                .arg(&kernel.path)
                .arg(&repeat)
                .arg(&folder),
        )?;
        let expected: Vec<_> = (0..pocl[1] as usize)
            .map(|index| fs::read(folder.join(format!("{index}.pocl"))))
            .collect::<Result<_, _>>()?;
        launch.compare_outputs(&code, &expected)?;
        Ok(Times {
            ours: ours / items,
            pocl: pocl[0] / items,
        })
    };
    options.threads.iter().map(at).collect()
}

/// Runs a kernel on PoCL, and prints its best time and how many outputs it has put in `folder`.
pub fn probe(file: &Path, repeat: u32, folder: &Path) -> Result<()> {
    let kernel = TestKernel::read(file)?;
    // PoCL compiles during the first launch.
    let (outputs, best) = Client::open(POCL)?.run(&kernel, &kernel.launch("bench")?, repeat + 1)?;
    for (index, output) in outputs.iter().enumerate() {
        fs::write(folder.join(format!("{index}.pocl")), output)?;
    }
    println!("{} {}", best.as_nanos(), outputs.len());
    Ok(())
}

//! Kernels give the CPU device's results bit for bit, under each mapping that they can have.

use super::case::{self, Build, Case, Random, require_same};
use super::{Test, open, pack::KERNELS};
use crate::conformance::ptx::translate;
use anyhow::{Context, Result, bail};
use std::{fs, path::Path};
use wavesmith_cuda::{Mapping, Options};

pub fn tests(seeds: u64) -> Result<Vec<Test>> {
    let mut tests: Vec<Test> = Vec::new();
    for (index, build) in Build::all()?.into_iter().enumerate() {
        let name = build.name();
        let test = move || {
            let by_lane = compare(&build.case(Path::new(KERNELS), "check")?, index % 3 == 0)?;
            Ok([
                "compiled kernels agree, by wave",
                "compiled kernels agree, by wave and by lane",
            ][usize::from(by_lane)])
        };
        tests.push((name, Box::new(test)));
    }
    for case in case::written()? {
        let name = format!("written {}", case.name);
        let test = move || compare(&case, false).map(|_| "hand-written kernels agree");
        tests.push((name, Box::new(test)));
    }
    let groestl = |case: Case| {
        compare(&case, true).map(|by_lane| {
            [
                "Groestl agrees, by wave",
                "Groestl agrees, by wave and by lane",
            ][usize::from(by_lane)]
        })
    };
    for target in case::TARGETS {
        tests.push((
            format!("groestl.s-{target}"),
            Box::new(move || groestl(case::groestl(target, 1000)?)),
        ));
    }
    tests.push((
        "groestl.cl".into(),
        Box::new(move || groestl(compiled_groestl(1000)?)),
    ));
    for seed in 0..seeds {
        tests.push((format!("random-{seed}-"), Box::new(move || random(seed))));
    }
    Ok(tests)
}

pub fn compiled_groestl(count: usize) -> Result<Case> {
    let code = fs::read(Path::new(KERNELS).join("groestl.hsaco"))?;
    Case::new("groestl.cl".into(), code, case::groestl_launch(count)?)
}

fn random(seed: u64) -> Result<&'static str> {
    let random = Random::new(seed)?;
    if random.is_too_large_for_nvidia()? {
        return Ok("random programs are too large for the driver, and did not run");
    }
    let with = |body: &str| compare(&random.with_body(body), seed.is_multiple_of(7));
    match with(&random.parts[1]) {
        Ok(false) => Ok("random programs agree, by wave"),
        Ok(true) => Ok("random programs agree, by wave and by lane"),
        Err(error) => {
            let start = std::time::Instant::now();
            let differs = |body: &str| {
                let error = (start.elapsed().as_secs() < 30)
                    .then(|| with(body))?
                    .err()?;
                Some(format!("{error:#}")).filter(|error| error.contains("differ"))
            };
            bail!(
                "{error:#}\n{}",
                wavesmith_testing::shrink(&random.parts[1], differs)
            )
        }
    }
}

/// Returns whether it can have a thread per lane.
fn compare(case: &Case, checks_addresses: bool) -> Result<bool> {
    let expected = case
        .run(&wavesmith_devices::open(case.target)?)
        .context("on the CPU")?;
    let options = |mapping| Options {
        mapping,
        checks_addresses,
    };
    let by_lane = translate(case, options(None), Default::default())?.mapping() == Mapping::Lane;
    for mapping in [Mapping::Wave]
        .into_iter()
        .chain(by_lane.then_some(Mapping::Lane))
    {
        let options = options(Some(mapping));
        let actual = case.run(&open(case.target, options)?);
        (actual.and_then(|actual| require_same(&actual, &expected)))
            .with_context(|| format!("{options:?}"))?;
    }
    Ok(by_lane)
}

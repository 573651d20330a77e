//! Reads what a test program printed, and holds it against the list of exceptions.

use anyhow::{Context, Result, ensure};
use std::{collections::BTreeSet, fs};

const EXCEPTIONS: &str = "tests/rocm/exceptions.txt";

/// The names of the tests that ran, by their outcome.
#[derive(Default)]
pub struct Results {
    pub passed: BTreeSet<String>,
    pub failed: BTreeSet<String>,
    pub skipped: usize,
}

impl Results {
    /// Google Test's report. Fails if the program did not come to its end.
    pub fn add_google_test(&mut self, log: &str) -> Result<()> {
        let mut running = None;
        for line in log.lines() {
            // A test may have printed something without ending its line.
            let after = |mark| {
                let name = line.split_once(mark)?.1.split([' ', ',']).next()?;
                Some(name.to_owned())
            };
            if let Some(name) = after("[ RUN      ] ") {
                running = Some(name);
            } else if after("[       OK ] ").is_some() {
                self.passed.extend(running.take());
            } else if after("[  FAILED  ] ").is_some() {
                self.failed.extend(running.take());
            } else if after("[  SKIPPED ] ").is_some() {
                self.skipped += running.take().iter().count();
            }
        }
        let last = running.unwrap_or("no test".into());
        ensure!(log.contains("[  PASSED  ] "), "it ended early, in {last}");
        Ok(())
    }

    /// The report of llama.cpp's `test-backend-ops`, which has a line for each test.
    pub fn add_backend_ops(&mut self, log: &str) -> Result<()> {
        let mut running = None;
        for line in log.lines() {
            let name = line.rsplit_once("): ").and_then(|(start, _)| {
                let start = start.trim_start();
                // What a failing test prints comes before its name, on the same line.
                let name = start.rsplit_once("  ").map_or(start, |(_, name)| name);
                name.starts_with(char::is_uppercase)
                    .then(|| format!("{name})"))
            });
            running = name.or(running);
            if line.contains("32mOK") {
                self.passed.extend(running.take());
            } else if line.contains("31mFAIL") {
                self.failed.extend(running.take());
            } else if line.contains("not supported") {
                self.skipped += running.take().iter().count();
            }
        }
        ensure!(log.contains(" backends passed"), "it ended early");
        Ok(())
    }

    /// Fails on a failure that has no exception, and on an exception whose test has passed.
    pub fn judge(&self, suite: &str, target: &str) -> Result<()> {
        let text = fs::read_to_string(EXCEPTIONS)?;
        let mut patterns = Vec::new();
        for line in text
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let fields: Option<[_; 3]> = Vec::from_iter(line.split_whitespace()).try_into().ok();
            let [own_suite, targets, tests] =
                fields.with_context(|| format!("{EXCEPTIONS} has `{line}`"))?;
            if own_suite == suite && targets.split(',').any(|own| own == target) {
                patterns.push(glob::Pattern::new(tests)?);
            }
        }
        let is_excepted = |name: &&String| patterns.iter().any(|pattern| pattern.matches(name));
        let failed: Vec<_> = self
            .failed
            .iter()
            .filter(|name| !is_excepted(name))
            .collect();
        let shown = |names: &[&String]| format!("{:#?}", &names[..names.len().min(10)]);
        ensure!(
            failed.is_empty(),
            "{} failed: {}",
            failed.len(),
            shown(&failed)
        );
        let stale: Vec<_> = self.passed.iter().filter(is_excepted).collect();
        ensure!(
            stale.is_empty(),
            "{EXCEPTIONS} lists tests that pass: {}",
            shown(&stale)
        );
        ensure!(!self.passed.is_empty(), "no test ran");
        Ok(())
    }
}

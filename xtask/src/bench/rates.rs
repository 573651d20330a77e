//! A table of our rates beside a peer's.

use super::Options;
use anyhow::{Context, Result};

pub struct Rates<'a> {
    options: &'a Options,
    ratios: Vec<f64>,
}

impl<'a> Rates<'a> {
    pub fn new(options: &'a Options, threads: &str, peer: &str) -> Self {
        let title = format!("{}, threads: {threads}", options.target());
        println!("{title:<36}{:>10}{peer:>10}{:>8}", "ours", "ratio");
        let ratios = Vec::new();
        Self { options, ratios }
    }

    /// Measures our rate and the peer's, if this case is wanted.
    pub fn add(
        &mut self,
        name: &str,
        unit: &str,
        measure: impl FnOnce() -> Result<[f64; 2]>,
    ) -> Result<()> {
        if self.options.wants(name) {
            let [ours, peer] = measure().with_context(|| format!("in {name}"))?;
            let ratio = *self.ratios.push_mut(ours / peer);
            println!("{name:<28}{unit:<8}{ours:>10.1}{peer:>10.1}{ratio:>7.2}x");
        }
        Ok(())
    }

    pub fn print_mean(self) {
        if !self.ratios.is_empty() {
            let mean = super::geometric_mean(self.ratios);
            println!("{:<56}{mean:>7.2}x\n", "geometric mean");
        }
    }
}

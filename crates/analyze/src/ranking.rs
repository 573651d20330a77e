//! Variants of one kernel, in the order of their predicted times.

use crate::prediction::{duration, provenance};
use crate::summary::Table;
use crate::{Kernel, json};
use serde_json::{Map, Value, json};
use std::io::{self, Write};

/// How a variant's outputs compare with the right ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outputs {
    Agree,
    Differ,
    /// The launch has none.
    None,
}

impl Outputs {
    fn name(self) -> &'static str {
        ["agree", "differ", "none"][self as usize]
    }
}

pub struct Variant {
    /// The symbols that it was built with, and their values.
    pub defines: Vec<(String, String)>,
    pub kernel: Kernel,
    /// See [`Build::files`](crate::Build::files).
    pub files: Vec<String>,
    pub outputs: Outputs,
}

impl Variant {
    pub fn label(defines: &[(String, String)]) -> String {
        Vec::from_iter(
            defines
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        )
        .join(" ")
    }

    fn nanoseconds(&self) -> f64 {
        self.kernel
            .timing
            .as_ref()
            .map_or(f64::INFINITY, |it| it.nanoseconds)
    }
}

#[derive(Default)]
pub struct Ranking {
    variants: Vec<Variant>,
    /// The symbols of those that could not be built.
    pub unbuilt: Vec<Vec<(String, String)>>,
}

impl Ranking {
    pub fn add(&mut self, mut variant: Variant) {
        if let Some(timing) = &mut variant.kernel.timing {
            timing.timeline = Vec::new();
        }
        let key = |it: &Variant| (it.outputs == Outputs::Differ, it.nanoseconds());
        let place = self
            .variants
            .partition_point(|other| key(other) <= key(&variant));
        self.variants.insert(place, variant);
    }

    /// The fastest first, and those with wrong outputs last.
    pub fn variants(&self) -> &[Variant] {
        &self.variants
    }

    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let timed = self
            .variants
            .iter()
            .filter_map(|it| Some((it, it.kernel.timing.as_ref()?)));
        let Some((_, best)) = timed.clone().next() else {
            return Ok(());
        };
        let rows = timed.map(
            |(
                Variant {
                    defines,
                    kernel,
                    outputs,
                    ..
                },
                timing,
            )| {
                vec![
                    Variant::label(defines),
                    duration(timing.nanoseconds),
                    format!("{:.2}", timing.nanoseconds / best.nanoseconds),
                    timing.bound.name().into(),
                    kernel.vgprs.to_string(),
                    kernel.lds_bytes.to_string(),
                    kernel.residence.waves.to_string(),
                    outputs.name().into(),
                ]
            },
        );
        let unbuilt = self
            .unbuilt
            .iter()
            .map(|it| vec![Variant::label(it), "not built".into()]);
        let heading = [
            "variant",
            "predicted",
            "ratio",
            "bound",
            "VGPRs",
            "LDS",
            "waves",
            "outputs",
        ];
        let table = Table {
            heading: heading.map(String::from).into(),
            rows: rows.chain(unbuilt).collect(),
        };
        table
            .lines(1)
            .iter()
            .try_for_each(|line| writeln!(out, "{line}"))?;
        writeln!(out, "\n{}", provenance(&best.card))
    }

    pub fn to_json(&self) -> Value {
        let symbols = |defines: &Vec<(String, String)>| {
            Map::from_iter(
                defines
                    .iter()
                    .map(|(name, value)| (name.clone(), value.as_str().into())),
            )
        };
        let variant = |it: &Variant| {
            let kernel = json::kernel(&it.files, &it.kernel, false);
            json!({"defines": symbols(&it.defines), "outputs": it.outputs.name(), "kernel": kernel})
        };
        json!({
            "variants": Vec::from_iter(self.variants.iter().map(variant)),
            "unbuilt": Vec::from_iter(self.unbuilt.iter().map(symbols)),
        })
    }
}

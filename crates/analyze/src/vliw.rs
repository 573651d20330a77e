//! The report on Evergreen and Northern Islands code: registers, the branch stack and slot use.

use serde_json::{Value, json};
use std::io::{self, Write};
use wavesmith_hsaco::Error;
use wavesmith_isa::Target;
use wavesmith_vliw::{Listing, Object, ReadError, Resources, SLOT_NAMES, Usage};

pub struct VliwReport {
    target: Target,
    pub kernels: Vec<VliwKernel>,
}

pub struct VliwKernel {
    pub name: String,
    code_bytes: u32,
    resources: Resources,
    usage: Usage,
    /// Why the counts stop short.
    unread: Option<ReadError>,
}

impl VliwReport {
    pub fn of(code_object: &[u8]) -> Result<Self, Error> {
        let object = Object::parse(code_object)?;
        let (target, functions) = (object.target, object.functions.iter());
        let kernels = functions.filter(|it| it.is_kernel()).map(|function| {
            let listing = Listing::read(target, object.code_of(function), &|_| None);
            VliwKernel {
                name: function.symbol.name.to_owned(),
                code_bytes: function.symbol.size,
                resources: function.resources,
                usage: Usage::of(target, &listing),
                unread: listing.error,
            }
        });
        let kernels = kernels.collect();
        Ok(Self { target, kernels })
    }

    fn slots(&self) -> usize {
        Usage::slots_per_bundle(self.target) as usize
    }

    /// The share of all slots that hold an instruction.
    fn slot_use(&self, usage: &Usage) -> f64 {
        f64::from(usage.alu_instructions())
            / (f64::from(usage.bundles.max(1)) * self.slots() as f64)
    }

    pub fn to_json(&self) -> Value {
        let kernels = self.kernels.iter().map(|kernel| {
            let (resources, usage) = (kernel.resources, &kernel.usage);
            let slots = SLOT_NAMES.map(String::from).into_iter().zip(usage.slots);
            json!({
                "name": kernel.name,
                "code_bytes": kernel.code_bytes,
                "vgprs": resources.registers,
                "sgprs": 0,
                "lds_bytes": resources.lds_bytes,
                "scratch_bytes": 0,
                "waves_per_simd": Usage::waves_per_simd(resources.registers.into()),
                "stack_depth": usage.stack_depth,
                "stack_entries": resources.stack_entries,
                "control_instructions": usage.control_instructions,
                "alu_clauses": usage.alu_clauses,
                "fetch_clauses": usage.fetch_clauses,
                "fetches": usage.fetches,
                "alu_instructions": usage.alu_instructions(),
                "bundles": usage.bundles,
                "bundles_by_size": usage.bundles_by_size[..self.slots()],
                "slots": Value::from_iter(slots.take(self.slots())),
                "slot_use": self.slot_use(usage),
                "unread": kernel.unread.map(|error| error.to_string()),
            })
        });
        json!({ "target": self.target.to_string(), "kernels": Value::from_iter(kernels) })
    }

    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        for kernel in &self.kernels {
            let (resources, usage) = (kernel.resources, &kernel.usage);
            let list = |labels: [char; 5], counts: [u32; 5]| {
                let pairs = labels.into_iter().zip(counts).take(self.slots());
                Vec::from_iter(pairs.map(|(label, count)| format!("{label}: {count}"))).join("  ")
            };
            let (registers, entries) = (resources.registers, resources.stack_entries);
            let (instructions, bundles) = (usage.alu_instructions(), usage.bundles);
            let rows = [
                ("registers", format!("{registers}, of four channels each")),
                (
                    "waves per SIMD",
                    format!("{}, by registers", Usage::waves_per_simd(registers.into())),
                ),
                (
                    "stack",
                    format!("depth {}, in {entries} entries", usage.stack_depth),
                ),
                ("LDS", format!("{} bytes", resources.lds_bytes)),
                ("code", format!("{} bytes", kernel.code_bytes)),
                (
                    "control flow",
                    format!("{} instructions", usage.control_instructions),
                ),
                (
                    "fetches",
                    format!("{}, in {} clauses", usage.fetches, usage.fetch_clauses),
                ),
                (
                    "ALU",
                    format!(
                        "{instructions} instructions, in {bundles} bundles and {} clauses",
                        usage.alu_clauses
                    ),
                ),
                (
                    "slot use",
                    format!(
                        "{:.0}%  {}",
                        100.0 * self.slot_use(usage),
                        list(SLOT_NAMES, usage.slots)
                    ),
                ),
                (
                    "bundles by size",
                    list(['1', '2', '3', '4', '5'], usage.bundles_by_size),
                ),
            ];
            writeln!(out, "{} on {}", kernel.name.escape_debug(), self.target)?;
            let unread = kernel
                .unread
                .map(|error| ("not counted", error.to_string()));
            for (label, value) in rows.into_iter().chain(unread) {
                writeln!(out, "  {label:<18}{value}")?;
            }
        }
        Ok(())
    }
}

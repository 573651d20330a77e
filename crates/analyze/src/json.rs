//! The report for programs.

use super::{Build, Cost, Counts, Instruction, Kernel, Report, Unit};
use serde_json::{Map, Value, json};
use wavesmith_timing::{Cause, Choice, Pipe, Stalls, Timing};

fn stalls(stalls: &Stalls) -> Value {
    let causes = Cause::ALL
        .into_iter()
        .zip(stalls.by_cause)
        .filter(|&(_, cycles)| cycles > 0);
    json!({
        "issue_cycles": stalls.issue,
        "stall_cycles": Map::from_iter(causes.map(|(cause, cycles)| (cause.name().into(), cycles.into()))),
        "waits_for": stalls.waits_for,
    })
}

fn timing(files: &[String], kernel: &Kernel, timing: &Timing) -> Value {
    let (pipes, roofline) = (Pipe::ALL.into_iter().zip(timing.uses), &timing.roofline);
    let line = |((file, line), own): ((usize, u32), Stalls)| json!({"file": files.get(file), "line": line, "timing": stalls(&own)});
    json!({
        "cycles": timing.cycles,
        "nanoseconds": timing.nanoseconds,
        "bound": timing.bound.name(),
        "advice": timing.advice,
        "card": timing.card.name,
        "card_was_named": timing.card.choice == Choice::Named,
        "evidence": timing.card.evidence(),
        "groups": timing.groups,
        "sampled_groups": timing.sampled_groups,
        "groups_interact": timing.groups_interact,
        "pipes": Map::from_iter(pipes.map(|(pipe, busy)| (pipe.name().into(), busy.into()))),
        "roofline": {
            "flops": roofline.flops,
            "bytes": roofline.bytes,
            "level": roofline.level.name(),
            "peak_flops_per_second": roofline.peak_flops_per_second,
            "peak_bytes_per_second": roofline.peak_bytes_per_second,
        },
        "waves": stalls(&timing.total),
        "lines": Vec::from_iter(kernel.stalls_by_line().into_iter().map(line)),
    })
}

fn profile(counts: Option<Counts>) -> Value {
    counts.map_or(Value::Null, |counts| {
        json!({
            "executed": counts.executed,
            "mean_active_lanes": counts.mean_lanes(),
            "estimated_lds_passes": counts.lds_passes,
            "estimated_bank_conflicts": counts.bank_conflicts,
            "memory_bytes": counts.bytes,
            "memory_lines": counts.lines,
            "estimated_coalescing": counts.coalescing(),
        })
    })
}

/// `object`, with the keys of a cost.
fn with_cost(mut object: Value, cost: &Cost) -> Value {
    let mix = Unit::ALL.into_iter().zip(cost.mix);
    object["mix"] =
        Map::from_iter(mix.map(|(unit, count)| (unit.name().to_owned(), count.into()))).into();
    object["estimated_cycles"] = cost.cycles.into();
    [object["live_sgprs"], object["live_vgprs"]] = cost.live.map(Value::from);
    object["profile"] = profile(cost.profile);
    object
}

pub(super) fn kernel(files: &[String], kernel: &Kernel, has_listing: bool) -> Value {
    let blocks = kernel.blocks.iter().enumerate().map(|(number, block)| {
        let object = json!({
            "address": kernel.first_of(number).address,
            "successors": block.successors,
            "loop_depth": block.depth,
        });
        with_cost(object, &block.cost)
    });
    let loops = (kernel.loops.iter()).map(|found| {
        with_cost(
            json!({"header": found.header, "depth": found.depth}),
            &found.cost,
        )
    });
    let instruction = |instruction: &Instruction| {
        json!({
            "address": instruction.address,
            "text": instruction.text,
            "file": instruction.line.map(|line| &files[line.0]),
            "line": instruction.line.map(|line| line.1),
            "unit": instruction.unit.name(),
            "estimated_cycles": instruction.cycles,
            "live_sgprs": instruction.live[0],
            "live_vgprs": instruction.live[1],
            "profile": profile(instruction.profile),
            "timing": instruction.stalls.as_ref().map(stalls),
        })
    };
    let object = json!({
        "name": kernel.name,
        "target": kernel.target.to_string(),
        "wave_lanes": kernel.target.wave_lanes,
        "vgprs": kernel.vgprs,
        "sgprs": kernel.sgprs,
        "named_sgprs": kernel.named[0],
        "named_vgprs": kernel.named[1],
        "named_accumulators": kernel.named[2],
        "lds_bytes": kernel.lds_bytes,
        "scratch_bytes": kernel.scratch_bytes,
        "dynamic_stack": kernel.has_dynamic_stack,
        "code_bytes": kernel.code_bytes,
        "waves_per_simd": kernel.residence.waves,
        "most_waves_per_simd": kernel.residence.most_waves,
        "limited_by": kernel.residence.limits,
        "advice": kernel.residence.advice,
        "timing": kernel.timing.as_ref().map(|own| timing(files, kernel, own)),
        "blocks": blocks.collect::<Vec<_>>(),
        "loops": loops.collect::<Vec<_>>(),
        "instructions": has_listing.then(|| kernel.instructions.iter().map(instruction).collect::<Vec<_>>()),
    });
    with_cost(object, &kernel.total)
}

impl Report {
    pub fn to_json(&self, has_listing: bool) -> Value {
        let build = |build: &Build| {
            let kernels = build
                .kernels
                .iter()
                .map(|found| kernel(&build.files, found, has_listing));
            json!({"file": build.label, "kernels": kernels.collect::<Vec<_>>()})
        };
        let mut report = build(&self.build);
        report["against"] = self.against.as_ref().map(build).into();
        report
    }
}

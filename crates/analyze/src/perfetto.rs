//! The timeline of a SIMD's waves, as the JSON trace events that Perfetto opens.

use crate::{Kernel, Report};
use serde_json::{Value, json};
use std::collections::BTreeSet;
use wavesmith_timing::{Cause, Span};

impl Kernel {
    /// What a wave does in a span, and the instruction that it is at.
    pub(crate) fn describe(&self, span: &Span) -> (&'static str, String) {
        let text = self
            .index_at(span.address)
            .map_or("", |index| &self.instructions[index].text);
        (
            span.stall.map_or("issue", Cause::name),
            format!("{:#x} {text}", span.address),
        )
    }
}

impl Report {
    /// Each launch is a process, and each of its waves a thread.
    pub fn to_perfetto(&self) -> Value {
        let kernels = self
            .builds()
            .flat_map(|build| build.kernels.iter().map(move |kernel| (build, kernel)));
        let mut events = Vec::new();
        for (process, (build, kernel)) in (1..).zip(kernels) {
            let Some(timing) = &kernel.timing else {
                continue;
            };
            let named = |what: &str, thread: u32, name: String| json!({"ph": "M", "name": what, "pid": process, "tid": thread, "args": {"name": name}});
            let title = format!(
                "{} of {}, predicted for {}",
                kernel.name, build.label, timing.card.name
            );
            events.push(named("process_name", 0, title));
            let waves = BTreeSet::from_iter(timing.timeline.iter().map(|span| span.wave));
            events.extend(
                waves
                    .iter()
                    .map(|wave| named("thread_name", wave + 1, format!("wave {wave}"))),
            );
            // Perfetto counts whole nanoseconds, and spans that overlap by a rounding would not nest.
            let nanoseconds = |cycles: u64| cycles * 1000 / u64::from(timing.card.megahertz);
            events.extend(timing.timeline.iter().map(|span| {
                let ((name, instruction), cycles) = (kernel.describe(span), &span.cycles);
                let [start, end] = [cycles.start, cycles.end].map(nanoseconds);
                json!({
                    "ph": "X",
                    "name": name,
                    "pid": process,
                    "tid": span.wave + 1,
                    "ts": start as f64 / 1000.0,
                    "dur": (end - start) as f64 / 1000.0,
                    "args": {"instruction": instruction, "cycles": cycles.end - cycles.start},
                })
            }));
        }
        json!({"displayTimeUnit": "ns", "traceEvents": events})
    }
}

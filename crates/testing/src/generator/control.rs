//! Branches, loops and calls around random statements.

use super::{Generator, LANE};
use crate::Dialect;
use wavesmith_isa::Type;

impl Generator {
    pub(super) fn control_flow(&mut self, count: u32, depth: u32) {
        self.labels += 1;
        let (label, counter) = (self.labels, format!("s{}", 80 + depth));
        let Dialect {
            exec, vcc, bits, ..
        } = self.dialect;
        let saved = self.dialect.mask(84 + 2 * depth);
        let compare = format!(
            "v_cmp_lt_u32 {vcc}, {}, {}",
            self.source(Type::B32),
            [self.vector(1), LANE.into()][usize::from(self.rng.u32(..4) == 0)]
        );
        let skip = self.sometimes(2, format!("s_cbranch_execz end{label}"));
        let (before, after) = match self.rng.u32(..7) {
            6 if !self.keeps_lanes_apart => Self::function(label, depth),
            0 if !self.avoids(true) => (
                format!(
                    "s_cbranch_{} end{label}",
                    self.pick(&["scc0", "scc1", "vccz", "vccnz", "execz"])
                ),
                format!("end{label}:"),
            ),
            1 => (
                format!("{compare}\ns_and_saveexec_{bits} {saved}, {vcc}\n{skip}"),
                format!("end{label}:\ns_or_{bits} {exec}, {exec}, {saved}"),
            ),
            2 => {
                self.add(format!(
                    "{compare}\ns_and_saveexec_{bits} {saved}, {vcc}\ns_xor_{bits} {saved}, {exec}, {saved}"
                ));
                self.statements(count / 2, depth + 1);
                (
                    format!(
                        "s_or_saveexec_{bits} {saved}, {saved}\ns_xor_{bits} {exec}, {exec}, {saved}\n{skip}"
                    ),
                    format!("end{label}:\ns_or_{bits} {exec}, {exec}, {saved}"),
                )
            }
            // Its test is at the top, and its body jumps back.
            5 => (
                format!(
                    "s_mov_b32 {counter}, 3\ns_mov_{bits} {saved}, {exec}\ns_branch body{label}_top\ntop{label}:\ns_sub_u32 {counter}, {counter}, 1\ns_cselect_{bits} {exec}, 0, {exec}\ns_cbranch_execz end{label}\nbody{label}_top:\n{compare}\ns_andn2_{bits} {exec}, {exec}, {vcc}\ns_cbranch_execz top{label}"
                ),
                format!("s_branch top{label}\nend{label}:\ns_mov_{bits} {exec}, {saved}"),
            ),
            3 => (
                format!(
                    "s_mov_b32 {counter}, {}\ntop{label}:",
                    self.rng.u32(..12 >> depth)
                ),
                format!("s_sub_u32 {counter}, {counter}, 1\ns_cbranch_scc0 top{label}"),
            ),
            _ => (
                format!("s_mov_b32 {counter}, 3\ns_mov_{bits} {saved}, {exec}\ntop{label}:"),
                format!(
                    "s_sub_u32 {counter}, {counter}, 1\ns_cbranch_scc1 end{label}\n{compare}\ns_andn2_{bits} {exec}, {exec}, {vcc}\ns_cbranch_execnz top{label}\nend{label}:\ns_mov_{bits} {exec}, {saved}"
                ),
            ),
        };
        self.add(before);
        let count = self.rng.u32(1..=count);
        self.statements(count, depth + 1);
        self.add(after);
    }

    /// What goes before and after the body of a function that is called from two places.
    fn function(label: u32, depth: u32) -> (String, String) {
        let link = format!("s[{}:{}]", 54 + 2 * depth, 55 + 2 * depth);
        let [first, second] = [1, 2].map(|call| {
            format!(
                "s_getpc_b64 s[52:53]\ncall{call}_of_top{label}:
                s_add_u32 s52, s52, top{label} - call{call}_of_top{label}
                s_addc_u32 s53, s53, -1\ns_swappc_b64 {link}, s[52:53]"
            )
        });
        (
            format!("s_branch end{label}\ntop{label}:"),
            format!("s_setpc_b64 {link}\nend{label}:\n{first}\n{second}"),
        )
    }
}

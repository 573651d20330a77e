//! Seeded random walks through memory give the same results on every back end.
//!
//! Each lane has a pointer that is made from its ids, with strides that rise or fall, and that are
//! constants or known only at run time. It moves on in loops, under masks of each kind that the
//! JIT tells apart. A wave stores only to memory of its own, so the order of waves does not matter.

use crate::random_programs::seeds;
use crate::{Setup, assemble, backends, bind, eager_jits, open};
use fastrand::Rng;
use wavesmith_cpu::Optimisations;
use wavesmith_isa::{Features, Target};
use wavesmith_runtime::Grid;
use wavesmith_testing::Dialect;

/// A walk starts in the middle of so many bytes, and cannot leave them.
const AREA: u32 = 24 << 10;
const GROUPS: u32 = 3;
const MAX_WAVES: u32 = 4;

/// The ids are in `v1` and `v2`, and the work-item's number in `v4`. The pointer is `v[10:11]`,
/// loads go to `v[12:15]`, and `v[20:23]` sum up what they bring. `s12` is zero, `s13` is a small
/// number, and `s[14:15]` point to the wave's own area.
struct Program {
    rng: Rng,
    dialect: Dialect,
    labels: u32,
    lines: Vec<String>,
}

impl Program {
    fn add(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("place{}", self.labels)
    }

    fn whole(mut self, target: Target, width: u32) -> String {
        self.add(match target.has(Features::PACKED_WORK_ITEM_IDS) {
            true => "v_bfe_u32 v2, v0, 10, 10\nv_and_b32 v1, 0x3ff, v0",
            false => "v_mov_b32 v2, v1\nv_mov_b32 v1, v0",
        });
        self.add(format!(
            "s_load_dwordx2 s[12:13], s[10:11], 0\ns_waitcnt lgkmcnt(0)
            s_mov_b32 s16, {width}\nv_mad_u32_u24 v4, v2, s16, v1
            v_readfirstlane_b32 s16, v4\ns_lshr_b32 s16, s16, {}
            s_mul_i32 s17, s6, {MAX_WAVES}\ns_add_u32 s16, s16, s17\ns_mul_i32 s16, s16, {AREA}
            s_add_u32 s14, s8, s16\ns_addc_u32 s15, s9, 0
            v_and_b32 v5, 63, v4\nv_lshlrev_b32 v5, 4, v5\nglobal_load_dwordx4 v[20:23], v5, s[14:15]",
            target.wave_lanes.ilog2()
        ));
        for _ in 0..self.rng.u32(1..4) {
            self.masked(0, &Self::walk);
        }
        self.add("global_store_dwordx4 v5, v[20:23], s[14:15]");
        self.lines.join("\n")
    }

    /// Leaves a function of the ids in `v6`, from 0 to 63.
    fn index(&mut self) {
        let (id, bits) = (self.pick(["v1", "v1", "v2", "v4"]), self.rng.u32(..64));
        self.add(format!("v_and_b32 v6, 63, {id}"));
        match self.rng.u32(..8) {
            0 => self.add(format!("v_xor_b32 v6, {bits}, v6")),
            1 => self.add("v_not_b32 v6, v6\nv_add3_u32 v6, v6, 64, 0"),
            2 => self.add(format!("v_lshrrev_b32 v6, {}, v6", bits % 5)),
            3 if bits < 24 => self.add("v_and_b32 v6, 63, v20"),
            _ => {}
        }
    }

    fn walk(&mut self) {
        let Dialect {
            add,
            add_with_carry,
            vcc,
            ..
        } = self.dialect;
        self.add(format!("v_mov_b32 v10, {}", AREA / 2));
        for _ in 0..self.rng.u32(1..3) {
            self.index();
            let stride = self.pick([1, 2, 4, 4, 8, 12, 16, 36, 64, 68]) * self.pick([1, 1, 1, -1]);
            let hidden = self.pick(["0", "s12"]);
            self.add(format!(
                "s_add_i32 s16, {hidden}, {stride}\nv_mul_lo_u32 v6, v6, s16\n{add} v10, {vcc}, v6, v10"
            ));
        }
        let (base, may_store) = self.pick([(10, false), (14, true), (14, true)]);
        self.add(format!(
            "v_mov_b32 v11, s{}\n{add} v10, {vcc}, s{base}, v10\n{add_with_carry} v11, {vcc}, 0, v11, {vcc}",
            base + 1
        ));
        self.looped(&|this| {
            for _ in 0..this.rng.u32(1..5) {
                this.masked(1, &|this| this.access(may_store));
            }
            let step = this.pick([1, 2, 4, 4, 4, 8, 16, 64, -4, -16]);
            this.add(format!(
                "{add} v10, {vcc}, {step}, v10\n{add_with_carry} v11, {vcc}, {}, v11, {vcc}",
                step >> 31
            ));
        });
        // Lanes that left the loop early must still have the pointer that they left it with.
        if self.rng.u32(..4) == 0 {
            self.access(may_store);
        }
    }

    fn access(&mut self, may_store: bool) {
        let (suffix, dwords) = self.pick([
            ("byte", 1),
            ("short", 1),
            ("dword", 1),
            ("dword", 1),
            ("dword", 1),
            ("dwordx2", 2),
            ("dwordx3", 3),
            ("dwordx4", 4),
        ]);
        let offset = self.rng.i32(-2..6) * self.pick([1, 4, 4]);
        if may_store && self.rng.u32(..3) == 0 {
            let last = 19 + dwords;
            return self.add(format!(
                "global_store_{suffix} v[10:11], v[20:{last}], off offset:{offset}"
            ));
        }
        let unsigned = if suffix.starts_with('d') { "" } else { "u" };
        self.add(format!(
            "global_load_{unsigned}{suffix} v[12:{}], v[10:11], off offset:{offset}",
            11 + dwords
        ));
        for dword in 0..dwords {
            let (sum, loaded) = (20 + self.rng.u32(..4), 12 + dword);
            self.add(format!(
                "v_alignbit_b32 v{sum}, v{sum}, v{sum}, 5\nv_xor_b32 v{sum}, v{sum}, v{loaded}"
            ));
        }
    }

    fn looped(&mut self, body: &dyn Fn(&mut Self)) {
        let Dialect {
            exec, vcc, bits, ..
        } = self.dialect;
        let (top, left) = (self.label(), self.dialect.mask(30));
        match self.rng.u32(..3) {
            0 => body(self),
            1 => {
                self.add(format!("s_mov_b32 s18, s13\n{top}:"));
                body(self);
                self.add(format!(
                    "s_add_i32 s18, s18, -1\ns_cmp_ge_i32 s18, 0\ns_cbranch_scc1 {top}"
                ));
            }
            // Each lane has a count of its own, as compilers write it.
            _ => {
                self.add(format!(
                    "v_and_b32 v7, 7, v21\ns_mov_{bits} {left}, 0\n{top}:"
                ));
                body(self);
                self.add(format!(
                    "v_add3_u32 v7, v7, -1, 0\nv_cmp_gt_i32 {vcc}, 0, v7\ns_or_{bits} {left}, {vcc}, {left}
                    s_andn2_{bits} {exec}, {exec}, {left}\ns_cbranch_execnz {top}\ns_or_{bits} {exec}, {exec}, {left}"
                ));
            }
        }
    }

    /// Leaves a condition in VCC.
    fn condition(&mut self) {
        let vcc = self.dialect.vcc;
        let (relation, sign) = (
            self.pick(["lt", "le", "eq", "ne", "gt", "ge"]),
            self.pick(["u", "i"]),
        );
        let (start, limit) = (
            self.pick(["0", "s13", "s6", "-3"]),
            self.pick([0, 0, -1, 3, 9, 16, 40, 300]),
        );
        let hidden = self.pick(["0", "s12"]);
        self.add(format!(
            "v_add3_u32 v6, v1, {start}, 0\ns_add_i32 s16, {hidden}, {limit}"
        ));
        match self.rng.u32(..8) {
            0 => self.add("v_and_b32 v6, 31, v22"),
            1 => self.add("v_or_b32 v6, v2, v6"),
            2 | 3 => {
                let extreme = self.pick(["min", "max"]);
                self.add(format!("v_{extreme}_{sign}32 v6, v2, v6"));
            }
            4 => self.add("v_mad_u32_u24 v6, v2, s13, v6"),
            _ => {}
        }
        let other = self.pick(["s16", "s16", "s16", "v2"]);
        self.add(format!("v_cmp_{relation}_{sign}32 {vcc}, {other}, v6"));
    }

    /// Runs the body as it is, or in the arms of an `if` or of an `if` with an `else`.
    fn masked(&mut self, depth: u32, body: &dyn Fn(&mut Self)) {
        if self.rng.u32(..3 + 2 * depth) > 1 {
            return body(self);
        }
        let Dialect {
            exec, vcc, bits, ..
        } = self.dialect;
        let saved = self.dialect.mask(20 + 2 * depth);
        self.condition();
        self.add(format!("s_and_saveexec_{bits} {saved}, {vcc}"));
        if self.rng.u32(..3) == 0 {
            self.add(format!("s_xor_{bits} {saved}, {exec}, {saved}"));
            self.arm(body);
            self.add(format!(
                "s_or_saveexec_{bits} {saved}, {saved}\ns_xor_{bits} {exec}, {exec}, {saved}"
            ));
        }
        self.arm(body);
        self.add(format!("s_or_{bits} {exec}, {exec}, {saved}"));
    }

    fn arm(&mut self, body: &dyn Fn(&mut Self)) {
        let end = self.label();
        if self.rng.u32(..4) > 0 {
            self.add(format!("s_cbranch_execz {end}"));
        }
        body(self);
        self.add(format!("{end}:"));
    }
}

fn run(target: Target, setup: Setup, code: &[u8], grid: Grid, input: &[u32]) -> Vec<u32> {
    let agent = open(target, setup, 1);
    let areas = input.repeat((GROUPS * MAX_WAVES) as usize);
    let buffers = [&areas, input].map(|dwords| agent.buffer_from(dwords).unwrap());
    let (dispatch, queue) = (
        bind(&agent, code, grid, &buffers),
        agent.create_queue(4).unwrap(),
    );
    (0..2).for_each(|_| queue.run(&dispatch).unwrap());
    buffers[0].to_vec()
}

#[test]
fn walks_through_memory_agree_with_interpreter() {
    let shapes = [
        [64, 1],
        [128, 1],
        [16, 1],
        [32, 1],
        [40, 1],
        [16, 8],
        [32, 4],
        [8, 8],
        [4, 24],
        [1, 64],
    ];
    for seed in seeds() {
        let target: Target = ["gfx900", "gfx942", "gfx1100"][seed as usize % 3]
            .parse()
            .unwrap();
        let mut rng = Rng::with_seed(seed);
        let group @ [x, y] = rng.choice(shapes).unwrap();
        let mut input: Vec<_> = (0..AREA / 4).map(|_| rng.u32(..)).collect();
        input[..2].copy_from_slice(&[0, rng.u32(..10)]);
        let program = Program {
            rng,
            dialect: Dialect::of(target),
            labels: 0,
            lines: Vec::new(),
        };
        let text = program.whole(target, x);
        let (code, grid) = (assemble(target, &text), Grid::new([GROUPS * x, y], group));
        let optimisations = Vec::from_iter(Optimisations::all());
        let without = optimisations[seed as usize / 3 % optimisations.len()];
        let hindered = eager_jits().take(1).map(|setup| Setup { without, ..setup });
        let mut outcomes = (backends().chain(hindered))
            .map(|setup| (setup, run(target, setup, &code, grid, &input)));
        let (_, expected) = outcomes.next().unwrap();
        for (setup, actual) in outcomes {
            assert!(
                actual == expected,
                "{text}\nseed {seed}, {target}, {setup:?}, {grid:?}"
            );
        }
    }
}

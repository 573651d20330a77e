//! Seeded random programs whose waves meet at barriers give the same results when a group runs whole.
//!
//! Between two barriers, waves either read LDS or write parts of it that no other wave does, so
//! their order does not matter.

use crate::random_programs::seeds;
use crate::{LDS_BYTES, Setup, assemble, bind, eager_jits, open_with_engine};
use fastrand::Rng;
use wavesmith_cpu::Backend;
use wavesmith_isa::Target;
use wavesmith_runtime::Grid;

/// `v1` to this one hold data, and the next two an address and an index.
const DATA: u32 = 6;
const GROUPS: u32 = 12;
/// Each work-item has this many dwords of output.
const SLOTS: u32 = 8;
const INPUT_DWORDS: u32 = 8192;

struct Program {
    rng: Rng,
    items: u32,
    masks: u32,
    /// Whether LDS addresses may depend on values that are known only at run time.
    hides_addresses: bool,
    lines: Vec<String>,
}

impl Program {
    fn add(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }

    fn data(&mut self, dwords: u32) -> String {
        let first = self.rng.u32(1..=DATA + 1 - dwords);
        format!("v[{first}:{}]", first + dwords - 1)
    }

    /// The input starts with the group's size, in `s12`, and a small number, in `s13`.
    fn whole(mut self) -> String {
        self.add("s_load_dwordx2 s[12:13], s[10:11], 0\ns_waitcnt lgkmcnt(0)");
        self.add("s_mul_i32 s14, s6, s12\nv_add_u32 v9, s14, v0\nv_lshlrev_b32 v10, 2, v9");
        for register in 1..=DATA {
            let offset = 100 * register;
            self.add(format!(
                "global_load_dword v{register}, v10, s[10:11] offset:{offset}"
            ));
        }
        for first in (0..LDS_BYTES / 4).step_by(self.items as usize) {
            let (left, data) = (LDS_BYTES / 4 - first, self.data(1));
            self.add(format!(
                "v_cmp_gt_u32 vcc, {left}, v0\ns_and_saveexec_b64 s[20:21], vcc
                v_lshlrev_b32 v7, 2, v0\nds_write_b32 v7, {data} offset:{}
                s_mov_b64 exec, s[20:21]",
                4 * first
            ));
        }
        for phase in 0..self.rng.u32(1..6) {
            self.add("s_barrier");
            self.phase(phase);
        }
        for register in 1..=DATA {
            self.store(register, &format!("v{register}"));
        }
        self.lines.join("\n")
    }

    fn phase(&mut self, number: u32) {
        let repeats = self.rng.u32(..4) == 0;
        if repeats {
            let count = self.pick(["s13", "2"]);
            self.add(format!("s_mov_b32 s15, {count}\nphase{number}:"));
        }
        self.masked(0, &|this| this.write_lds());
        self.add("s_barrier");
        for _ in 0..self.rng.u32(1..5) {
            self.masked(0, &|this| this.statement());
        }
        if repeats {
            self.add(format!(
                "s_barrier\ns_sub_u32 s15, s15, 1\ns_cbranch_scc0 phase{number}"
            ));
        } else if self.rng.u32(..8) == 0 {
            self.add(format!(
                "v_cmp_gt_u32 vcc, 128, v0\ns_cbranch_vccnz stays{number}\ns_endpgm\nstays{number}:"
            ));
        }
    }

    fn masked(&mut self, depth: u32, body: &dyn Fn(&mut Self)) {
        if depth == 2 || self.rng.bool() {
            return body(self);
        }
        self.masks += 1;
        let (label, saved) = (
            self.masks,
            format!("s[{}:{}]", 20 + 2 * depth, 21 + 2 * depth),
        );
        let (relation, limit) = (
            self.pick(["gt", "gt", "le", "eq"]),
            self.rng.u32(..self.items),
        );
        let is_by_data = self.rng.u32(..6) == 0;
        let sides = match self.rng.u32(..4) {
            _ if is_by_data => format!("{}, {}", self.data(1), self.data(1)),
            0 => format!("{}, v9", limit * GROUPS),
            1 => {
                self.add(format!("s_lshr_b32 s16, s12, {}", limit % 9));
                "s16, v0".into()
            }
            _ => format!("{limit}, v0"),
        };
        self.add(format!(
            "v_cmp_{relation}_u32 vcc, {sides}\ns_and_saveexec_b64 {saved}, vcc"
        ));
        if !is_by_data && self.rng.bool() {
            self.add(format!("s_cbranch_execz skip{label}"));
        }
        self.masked(depth + 1, body);
        self.add(format!("skip{label}:\ns_or_b64 exec, exec, {saved}"));
    }

    /// Adds a small multiple of a dword to the address.
    fn hide_address(&mut self) {
        if self.hides_addresses && self.rng.bool() {
            self.add("v_lshl_add_u32 v7, s13, 2, v7");
        }
    }

    fn write_lds(&mut self) {
        let room = (LDS_BYTES / 4 - 16) / self.items;
        let step = self.rng.u32(1..=room.min(5));
        let dwords = self.rng.u32(1..=step.min(4));
        let (data, offset) = (self.data(dwords), 4 * self.rng.u32(..12));
        self.add(format!("v_mul_u32_u24 v7, {}, v0", 4 * step));
        if self.rng.u32(..4) == 0 {
            self.add(format!(
                "v_lshrrev_b32 v7, 2, v0\nv_mul_u32_u24 v7, {}, v7",
                4 * step
            ));
        }
        self.hide_address();
        self.add(format!(
            "ds_write_b{} v7, {data} offset:{offset}",
            32 * dwords
        ));
    }

    /// Leaves a function of the work-item's id in `v8`, below 256.
    fn index(&mut self) {
        let (count, mask) = (self.rng.u32(..7), self.pick([0, 3, 15, 48, 255]));
        let line = match self.rng.u32(..4) {
            0 => format!("v_lshrrev_b32 v8, {count}, v0"),
            1 => format!("v_and_b32 v8, {mask}, v0"),
            2 => {
                "v_bfe_u32 v8, v0, 4, 4\nv_and_b32 v7, 15, v0\nv_lshl_add_u32 v8, v7, 4, v8".into()
            }
            _ => "v_mov_b32 v8, v0".into(),
        };
        self.add(line);
        if self.hides_addresses && self.rng.u32(..4) == 0 {
            let data = self.data(1);
            self.add(format!("v_and_b32 v8, 255, {data}"));
        }
    }

    fn statement(&mut self) {
        let [a, b, c] = [(); 3].map(|()| self.data(1));
        let (dwords, offset) = (self.pick([1, 1, 2, 3, 4]), 4 * self.rng.u32(..100));
        let loaded = self.data(dwords);
        let line = match self.rng.u32(..10) {
            0..4 => {
                self.index();
                self.add("v_lshlrev_b32 v7, 2, v8");
                self.hide_address();
                format!("ds_read_b{} {loaded}, v7 offset:{offset}", 32 * dwords)
            }
            4 => {
                self.index();
                let (shift, suffix) = (
                    self.rng.u32(2..5),
                    ["", "x2", "x3", "x4"][dwords as usize - 1],
                );
                format!(
                    "v_lshl_add_u32 v7, s6, 6, v8\nv_lshlrev_b32 v7, {shift}, v7
                    v_add_co_u32 v7, vcc, s10, v7\nv_mov_b32 v8, s11\nv_addc_co_u32 v8, vcc, 0, v8, vcc
                    global_load_dword{suffix} {loaded}, v[7:8], off offset:{offset}"
                )
            }
            5 => return self.store(0, &a),
            6 => format!("ds_bpermute_b32 {a}, {b}, {c}"),
            7 => format!(
                "v_cmp_lt_u32 vcc, {b}, {c}\nv_mov_b32 v7, vcc_hi\nv_add3_u32 {a}, {a}, v7, v0"
            ),
            _ => format!("v_mad_u32_u24 {a}, {b}, v0, {c}\nv_xor_b32 {b}, {a}, {b}"),
        };
        self.add(line);
    }

    /// A group's slots lie either slot by slot or work-item by work-item.
    fn store(&mut self, slot: u32, data: &str) {
        let (step, offset) = match self.hides_addresses {
            true => (SLOTS, slot),
            false => (1, slot * self.items),
        };
        self.add(format!(
            "s_mul_i32 s16, s14, {SLOTS}\ns_add_u32 s16, s16, {offset}\nv_mad_u32_u24 v7, v0, {step}, s16
            v_lshlrev_b32 v7, 2, v7\nglobal_store_dword v7, {data}, s[8:9]"
        ));
    }
}

/// The output, and how many groups ran whole.
fn run(target: Target, setup: Setup, code: &[u8], input: &[u32]) -> (Vec<u32>, u64) {
    let (agent, engine) = open_with_engine(target, setup, 1);
    let (items, all_items) = (input[0], GROUPS * input[0]);
    let output = vec![0u32; (all_items * SLOTS) as usize];
    let buffers = [&output, input].map(|dwords| agent.buffer_from(dwords).unwrap());
    let dispatch = bind(&agent, code, Grid::new([all_items], [items]), &buffers);
    let queue = agent.create_queue(4).unwrap();
    // Groups that were declined in one launch may get their own code in the next.
    (0..3).for_each(|_| queue.run(&dispatch).unwrap());
    (buffers[0].to_vec(), engine.whole_groups())
}

#[test]
fn whole_groups_agree_with_interpreter() {
    let target: Target = "gfx900".parse().unwrap();
    let (mut whole, mut all) = (0, 0);
    for seed in seeds() {
        let mut rng = Rng::with_seed(seed);
        let mut input: Vec<_> = (0..INPUT_DWORDS).map(|_| rng.u32(..)).collect();
        input[0] = rng.choice([16, 27, 40, 64, 96, 128, 192, 256]).unwrap();
        input[1] = rng.u32(..3);
        let program = Program {
            items: input[0],
            masks: 0,
            hides_addresses: rng.u32(..3) == 0,
            rng,
            lines: Vec::new(),
        };
        let text = program.whole();
        let code = assemble(target, &text);
        let (expected, _) = run(target, Backend::Interpreter.into(), &code, &input);
        for setup in eager_jits() {
            let (actual, groups) = run(target, setup, &code, &input);
            let place = (0..expected.len()).find(|&place| expected[place] != actual[place]);
            assert_eq!(place, None, "{text}\nseed {seed}, {setup:?}");
            (whole, all) = (whole + groups, all + 3 * u64::from(GROUPS));
        }
    }
    assert!(3 * whole >= all, "only {whole} of {all} groups ran whole");
}

//! Seeded random arithmetic on work-item ids and arguments gives the same results on every back end.
//!
//! The JIT does such arithmetic on scalars, where it can show that no lane wraps or carries apart
//! from the others. So the arguments lie at the edges of those rules, and groups have odd shapes.

use crate::random_programs::{seeds, target_of};
use crate::{Setup, assemble, backends, bind, open};
use fastrand::Rng;
use wavesmith_isa::{Features, Op, Target};
use wavesmith_runtime::Grid;
use wavesmith_testing::Dialect;

/// They are in `s[12:15]`.
type Arguments = [u32; 4];

const LAUNCHES: usize = 24;
const GROUPS: u32 = 3;
/// Each work-item stores this many 64-bit results.
const RESULTS: u32 = 6;

struct Program {
    rng: Rng,
    target: Target,
    dialect: Dialect,
    lines: Vec<String>,
}

impl Program {
    fn add(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }

    fn argument(&mut self) -> String {
        format!("s{}", self.rng.u32(12..16))
    }

    /// The ids go to `v[1:3]`, the work-item's number to `v4`, and the place of its results to `v20`.
    fn whole(mut self, [x, y, z]: [u32; 3]) -> String {
        self.add(match self.target.has(Features::PACKED_WORK_ITEM_IDS) {
            true => "v_bfe_u32 v3, v0, 20, 10\nv_bfe_u32 v2, v0, 10, 10\nv_and_b32 v1, 0x3ff, v0",
            false => "v_mov_b32 v3, v2\nv_mov_b32 v2, v1\nv_mov_b32 v1, v0",
        });
        self.add(format!(
            "s_load_dwordx4 s[12:15], s[10:11], 0\ns_waitcnt lgkmcnt(0)
            s_mov_b32 s10, -1\ns_mov_b32 s11, {}\ns_mul_i32 s16, s6, {}
            s_mov_b32 s17, {y}\nv_mad_u32_u24 v4, v3, s17, v2
            s_mov_b32 s17, {x}\nv_mad_u32_u24 v4, v4, s17, v1
            v_mul_u32_u24 v20, {}, v4",
            self.dialect.raw_buffer,
            8 * RESULTS * x * y * z,
            8 * RESULTS
        ));
        for result in 0..RESULTS {
            self.index("v5");
            self.term("v6");
            if self.rng.u32(..4) == 0 {
                self.index("v5");
            }
            self.term("v7");
            self.interrupt(result);
            self.combine();
            self.add(format!(
                "buffer_store_dwordx2 v[8:9], v20, s[8:11], s16 offen offset:{}",
                8 * result
            ));
        }
        self.lines.join("\n")
    }

    /// An id, or some of its bits.
    fn index(&mut self, into: &str) {
        let id = self.pick(["v1", "v1", "v2", "v3", "v4"]);
        let (first, count) = (self.pick([0, 0, 1, 4]), self.pick([1, 1, 2, 4, 10]));
        self.add(format!("v_bfe_u32 {into}, {id}, {first}, {count}"));
    }

    /// A product of the index in `v5`, and perhaps more.
    fn term(&mut self, into: &str) {
        let Dialect { add, vcc, .. } = self.dialect;
        let factor = match self.rng.u32(..4) {
            0 => self.rng.i32(-16..=64).to_string(),
            _ => self.argument(),
        };
        self.add(format!("v_mul_lo_u32 {into}, v5, {factor}"));
        for _ in 0..self.pick([0, 0, 1, 2]) {
            let (argument, count) = (self.argument(), self.pick([1, 2, 16, 24, 30, 31]));
            let line = match self.rng.u32(..8) {
                0..3 => format!("{add} {into}, {vcc}, {argument}, {into}"),
                3 => format!("{add} {into}, {vcc}, v1, {into}"),
                4 => format!("v_and_b32 {into}, {}, {into}", (1u32 << count) - 1),
                5 => format!(
                    "v_mul_{} {into}, {into}, {argument}",
                    self.pick(["lo_u32", "hi_u32", "hi_i32"])
                ),
                _ => format!(
                    "v_{} {into}, {count}, {into}",
                    self.pick(["lshlrev_b32", "lshrrev_b32", "ashrrev_i32"])
                ),
            };
            self.add(line);
        }
    }

    /// Sometimes ends the block, so that the next one has only facts about the terms, or nothing.
    fn interrupt(&mut self, label: u32) {
        match self.rng.u32(..8) {
            0 => self.add(self.dialect.barrier),
            1 => self.add(format!(
                "s_getpc_b64 s[20:21]\nhere{label}: s_add_u32 s20, s20, function{label} - here{label}
                s_addc_u32 s21, s21, 0\ns_swappc_b64 s[22:23], s[20:21]\ns_branch after{label}
                function{label}: v_lshlrev_b32 v7, 1, v7\ns_setpc_b64 s[22:23]\nafter{label}:"
            )),
            _ => {}
        }
    }

    /// Makes `v[8:9]` of the terms in `v6` and `v7`.
    fn combine(&mut self) {
        let Dialect {
            add,
            add_with_carry,
            vcc,
            bits,
            ..
        } = self.dialect;
        let (argument, sign) = (self.argument(), self.pick(["u", "i"]));
        let line = match self.rng.u32(..6) {
            0 => format!("v_mul_lo_u32 v8, v6, {argument}\nv_mul_hi_{sign}32 v9, v6, {argument}"),
            1 if Op::v_mad_u64_u32.exists_on(self.target) => format!(
                "v_mov_b32 v8, v7\nv_mov_b32 v9, 0\nv_mad_{sign}64_{sign}32 v[10:11], {vcc}, v6, {argument}, v[8:9]
                v_mov_b32 v8, v10\nv_mov_b32 v9, v11"
            ),
            2 => format!(
                "{add} v8, {vcc}, {}, {}\nv_cmp_{}_{sign}32 {vcc}, {argument}, v8
                s_bcnt1_i32_{bits} s17, {vcc}\nv_mov_b32 v8, s17\nv_cndmask_b32 v9, v6, v7, {vcc}",
                self.argument(),
                self.pick(["v1", "v2", "v4", "v5"]),
                self.pick(["lt", "le", "eq", "ne", "gt", "ge"])
            ),
            _ => format!("v_mov_b32 v9, 0\n{add} v8, {vcc}, v6, v7\n{add_with_carry} v9, {vcc}, 0, v9, {vcc}"),
        };
        self.add(line);
    }
}

/// A launch's arguments come from two numbers, so that they are often equal.
fn arguments(rng: &mut Rng) -> Arguments {
    let edges = [
        0u32,
        0,
        1 << 16,
        1 << 24,
        1 << 30,
        1 << 31,
        1 << 31,
        u32::MAX / 3,
    ];
    let pair = [(); 2].map(|()| {
        let distance = [0, 0, rng.i32(-1..=1), rng.i32(-70..70)];
        (rng.choice(edges).unwrap()).wrapping_add_signed(rng.choice(distance).unwrap())
    });
    std::array::from_fn(|_| rng.choice(pair).unwrap())
}

fn run(
    target: Target,
    setup: Setup,
    code: &[u8],
    grid: Grid,
    launches: &[Arguments],
) -> Vec<Vec<u64>> {
    let agent = open(target, setup, 1);
    let results = u64::from(GROUPS * RESULTS) * grid.group_items();
    let buffers = [8 * results as usize, 16].map(|bytes| agent.allocate(bytes).unwrap());
    let (dispatch, queue) = (
        bind(&agent, code, grid, &buffers),
        agent.create_queue(4).unwrap(),
    );
    let launch = |arguments: &Arguments| {
        buffers[1].write(0, arguments).unwrap();
        queue.run(&dispatch).unwrap();
        buffers[0].to_vec()
    };
    launches.iter().map(launch).collect()
}

#[test]
fn arithmetic_on_ids_agrees_with_interpreter() {
    let shapes = [
        [64, 1, 1],
        [128, 1, 1],
        [40, 1, 1],
        [2, 32, 1],
        [16, 4, 2],
        [1, 2, 35],
        [3, 5, 7],
        [8, 9, 1],
        [1, 1, 1],
        [4, 4, 1],
        [16, 16, 1],
        [27, 1, 1],
    ];
    for seed in seeds() {
        let (target, mut rng) = (target_of(seed), Rng::with_seed(seed));
        let group @ [x, y, z] = rng.choice(shapes).unwrap();
        // The last group may be cut short.
        let grid = Grid::new([GROUPS * x - rng.u32(..x) * rng.u32(..2), y, z], group);
        let launches = [(); LAUNCHES].map(|()| arguments(&mut rng));
        let program = Program {
            rng,
            target,
            dialect: Dialect::of(target),
            lines: Vec::new(),
        };
        let text = program.whole(group);
        let code = assemble(target, &text);
        let mut outcomes =
            backends().map(|setup| (setup, run(target, setup, &code, grid, &launches)));
        let (_, expected) = outcomes.next().unwrap();
        for (setup, actual) in outcomes {
            let wrong = (0..LAUNCHES).find(|&launch| actual[launch] != expected[launch]);
            let arguments = wrong.map(|launch| launches[launch]);
            assert!(
                wrong.is_none(),
                "{text}\nseed {seed}, {target}, {setup:?}, {grid:?}, {arguments:x?}"
            );
        }
    }
}

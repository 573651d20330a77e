//! Random programs for one wave: any arithmetic in the instruction table, memory accesses of every
//! shape, divergent control flow, calls and changes of MODE.
//!
//! The first buffer has a row for each VGPR, then one for each scalar, to load at the start and
//! store at the end. The second is memory to play in. Registers above the random ones hold
//! addresses, loop counts and saved masks.

mod access;
mod control;

use crate::{Dialect, LDS_BYTES, SCRATCH_BYTES};
use fastrand::Rng;
use wavesmith_isa::{Features, Format, NumbersOnly, Op, OpClass, Target, Traits, Type};
use wavesmith_lift::{Apertures, Machine};

const VGPRS: u32 = 24;
const SGPRS: u32 = 16;
pub const STATE_DWORDS: usize = 64 * (VGPRS + SGPRS + 5) as usize;
pub const DATA_DWORDS: usize = 512;

const STATE: &str = "s[64:67]";
const DATA: &str = "s[68:71]";
const SCRATCH: &str = "s[72:75]";
/// A resource that ends inside the data, so that some lanes are out of range.
const SHORT_DATA: &str = "s[92:95]";
const LANE: &str = "v40";
/// Scalar offsets, which RDNA4 takes only from registers.
const ZERO: &str = "s62";
const EIGHT: &str = "s63";

const SPECIAL_VALUES: [u32; 22] = [
    0,
    1,
    2,
    31,
    32,
    0xffff,
    0x3c00,
    0x7c01_8001,
    0x7fff_ffff,
    0x8000_0000,
    u32::MAX,
    0x0080_0000,
    0x007f_ffff,
    0x3f7f_ffff,
    0x3f80_0000,
    0x4f00_0000,
    0x7f80_0000,
    0xff80_0000,
    0x7fa0_0000,
    0x7ff0_0000,
    0x0010_0000,
    0x3ff0_0000,
];

pub struct Generator {
    target: Target,
    dialect: Dialect,
    rng: Rng,
    arithmetic: Vec<Op>,
    accesses: Vec<Op>,
    /// Few registers make long dependency chains, and many make spills.
    vgprs: u32,
    lines: Vec<String>,
    labels: u32,
    keeps_lanes_apart: bool,
}

impl Generator {
    pub fn new(target: Target, seed: u64) -> Self {
        let ops = || Op::ALL.iter().copied().filter(|op| op.exists_on(target));
        let leaves_the_program = Traits::BRANCHES | Traits::JUMPS | Traits::CALLS | Traits::ENDS;
        let uses_m0 = Traits::READS_M0 | Traits::WRITES_M0;
        let is_arithmetic = |op: &Op| {
            let is_alu = op.format().is_vector_alu()
                || matches!(
                    op.format(),
                    Format::Sop1 | Format::Sop2 | Format::Sopc | Format::Sopk
                );
            // These reach what a program does not control: registers of the hardware, the program
            // counter, the clock and the other waves.
            let has_machine_operand = (op.src_types().iter())
                .any(|ty| matches!(ty, Type::HardwareRegister | Type::Barrier));
            let is_machine_state = has_machine_operand
                || op.class() == OpClass::Message
                || matches!(op, Op::s_getpc_b64 | Op::s_setvskip | Op::s_sleep_var);
            is_alu && !op.is(leaves_the_program | uses_m0) && !is_machine_state
        };
        let is_access = |op: &Op| {
            let has_own_addressing = op
                .is(uses_m0 | Traits::ONLY_TO_LDS | Traits::DATA_IN_LDS | Traits::SCALAR_SCRATCH)
                || op.format() == Format::Mimg
                || matches!(op.class(), OpClass::Channels(_) | OpClass::ShortChannels(_));
            op.is(Traits::LOADS | Traits::STORES | Traits::ATOMIC) && !has_own_addressing
        };
        let mut rng = Rng::with_seed(seed);
        Self {
            target,
            dialect: Dialect::of(target),
            arithmetic: ops().filter(is_arithmetic).collect(),
            accesses: ops().filter(is_access).collect(),
            vgprs: rng.u32(6..=VGPRS),
            rng,
            lines: Vec::new(),
            labels: 0,
            keeps_lanes_apart: false,
        }
    }

    /// Makes programs in which lanes seldom depend on each other: a back end may run those apart,
    /// and must notice the rest.
    pub fn with_lanes_apart(mut self) -> Self {
        self.keeps_lanes_apart = true;
        self
    }

    /// Whether to leave out something that makes lanes depend on each other.
    fn avoids(&mut self, ties_lanes: bool) -> bool {
        self.keeps_lanes_apart && ties_lanes && self.rng.u32(..100) > 0
    }

    pub fn values(&mut self, count: usize) -> Vec<u32> {
        (0..count).map(|_| self.value()).collect()
    }

    fn value(&mut self) -> u32 {
        match self.rng.u8(..4) {
            0 => self.pick(&SPECIAL_VALUES),
            1 => (self.rng.f32() * 16.0 - 8.0).to_bits(),
            2 => self.rng.u32(..) >> self.rng.u32(..32),
            _ => self.rng.u32(..),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn sometimes(&mut self, one_in: u32, text: String) -> String {
        if self.rng.u32(..one_in) == 0 {
            text
        } else {
            String::new()
        }
    }

    fn add(&mut self, line: impl Into<String>) {
        self.lines.push(line.into());
    }

    /// Adds the line if the target has it and can run it.
    fn try_add(&mut self, line: String) -> bool {
        let (target, apertures) = (
            self.target,
            Apertures {
                shared: 0,
                private: 0,
            },
        );
        let parsed = wavesmith_isa::parse(target, line.as_bytes(), &mut NumbersOnly).ok();
        let decoded = parsed.and_then(|parsed| wavesmith_isa::decode(target, &parsed.code).ok());
        let runs = decoded.is_some_and(|(instruction, _)| {
            Machine::new(target, apertures)
                .refusal(&instruction)
                .is_none()
        });
        self.lines.extend(runs.then_some(line));
        runs
    }

    /// The prologue, the random part and the epilogue.
    pub fn program(mut self) -> [String; 3] {
        let length = 1 << self.rng.u32(1..8);
        let parts: [&dyn Fn(&mut Self); 3] = [
            &Self::prologue,
            &|this| this.statements(length, 0),
            &Self::epilogue,
        ];
        parts.map(|part| {
            part(&mut self);
            std::mem::take(&mut self.lines).join("\n")
        })
    }

    fn prologue(&mut self) {
        let resources = [
            (64, 8, 4 * STATE_DWORDS),
            (68, 10, 4 * DATA_DWORDS),
            (92, 10, 300),
        ];
        for (first, pointer, bytes) in resources {
            self.add(format!(
                "s_mov_b64 s[{first}:{}], s[{pointer}:{}]",
                first + 1,
                pointer + 1
            ));
            self.add(format!(
                "s_mov_b32 s{}, {bytes}\ns_mov_b32 s{}, {}",
                first + 2,
                first + 3,
                self.dialect.raw_buffer
            ));
        }
        self.add(format!("s_mov_b32 {ZERO}, 0\ns_mov_b32 {EIGHT}, 8"));
        self.add(format!("s_mov_b64 s[72:73], s[0:1]\ns_mov_b64 s[74:75], s[2:3]\nv_mov_b32 {LANE}, v0\nv_lshlrev_b32 v41, 2, v0"));
        for row in 0..VGPRS {
            self.add(format!(
                "s_mov_b32 s76, {}\nbuffer_load_dword v{row}, v41, {STATE}, s76 offen",
                256 * row
            ));
        }
        for (row, offset) in (0..VGPRS).cycle().zip(self.lds_rows()) {
            self.add(format!("ds_write_b32 v41, v{row} offset:{offset}"));
        }
        for row in 0..SCRATCH_BYTES / 4 {
            self.add(match self.target.has(Features::ARCHITECTED_SCRATCH) {
                true => format!("scratch_store_dword off, v{row}, {ZERO} offset:{}", 4 * row),
                false => format!(
                    "buffer_store_dword v{row}, off, {SCRATCH}, 0 offset:{}",
                    4 * row
                ),
            });
        }
        for register in self.scalar_names().take(SGPRS as usize + 2) {
            let value = self.value();
            self.add(format!("s_mov_b32 {register}, {value}"));
        }
        // Values that come from memory cannot be folded into the program.
        if self.rng.bool() {
            self.add("s_load_dwordx16 s[0:15], s[64:65], 0\ns_waitcnt lgkmcnt(0)");
        }
        // Nor can a back end that sees one block at a time look past a branch.
        self.add("s_cmp_eq_u32 s64, 1\ns_cbranch_scc1 test");
        self.add(self.dialect.barrier);
    }

    /// The offsets at which a wave's dwords cover LDS.
    fn lds_rows(&self) -> impl Iterator<Item = u32> + use<> {
        (0..LDS_BYTES).step_by(4 * self.target.wave_lanes as usize)
    }

    fn scalar_names(&self) -> impl Iterator<Item = String> + use<> {
        let named = ["vcc_lo", "vcc_hi", "s76", "s77", "src_scc"].map(String::from);
        (0..SGPRS).map(|number| format!("s{number}")).chain(named)
    }

    /// Some registers are left out, or stored for the active lanes only, so that they are dead.
    fn epilogue(&mut self) {
        let Dialect {
            exec,
            bits,
            barrier,
            ..
        } = self.dialect;
        self.add(format!(
            "s_mov_b64 s[76:77], 0\ns_mov_{bits} {}, {exec}\n{barrier}",
            self.dialect.mask(76)
        ));
        let (restores_exec_at, one_in) = (self.rng.u32(..VGPRS), self.pick(&[2, 1000]));
        let store = |row, register| {
            format!(
                "s_mov_b32 s78, {}\nbuffer_store_dword {register}, v41, {STATE}, s78 offen",
                256 * row
            )
        };
        for row in 0..VGPRS {
            if row == restores_exec_at {
                self.add(format!("s_mov_{bits} {exec}, -1"));
            }
            if self.rng.u32(..one_in) > 0 {
                self.add(store(row, format!("v{row}")));
            }
        }
        for (row, register) in (VGPRS..).zip(self.scalar_names()) {
            if self.rng.u32(..one_in) > 0 && !(self.keeps_lanes_apart && row >= VGPRS + SGPRS) {
                self.add(format!(
                    "v_mov_b32 v30, {register}\n{}",
                    store(row, "v30".into())
                ));
            }
        }
        for offset in self.lds_rows() {
            self.add(format!("ds_read_b32 v30, v41 offset:{offset}\nbuffer_atomic_xor v30, v41, {DATA}, {ZERO} offen offset:{offset}"));
        }
    }

    fn statements(&mut self, count: u32, depth: u32) {
        for _ in 0..count {
            match self.rng.u32(..100) {
                90.. if self.keeps_lanes_apart && depth < 3 => {
                    self.control_flow(count.min(6), depth)
                }
                0..4 if depth < 3 => self.control_flow(count.min(12), depth),
                4..6 if !self.avoids(true) => self.machine_state(),
                6..24 => while !self.access() {},
                24..27 if !self.avoids(true) => self.cross_lane(),
                27..33 => self.arithmetic_on_ids(),
                33 => self.byte_permute(),
                _ => while !self.arithmetic(depth) {},
            }
        }
    }

    fn machine_state(&mut self) {
        let (a, b) = (self.rng.u32(..4), self.rng.u32(..4));
        let index = format!("s_and_b32 m0, {}, 3", self.scalar(1));
        let Dialect {
            exec,
            bits,
            barrier,
            ..
        } = self.dialect;
        let lines = match self.rng.u32(..9) {
            0 => format!(
                "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 10), {}",
                self.rng.u32(..1024)
            ),
            1 => format!("s_setreg_b32 hwreg(HW_REG_MODE, 4, 4), {}", self.scalar(1)),
            2 => format!("s_mov_{bits} {exec}, {}", self.source_in_scalars()),
            3 => format!("s_lshr_{bits} {exec}, -1, {}", self.rng.u32(..64)),
            4 => format!("s_mov_{bits} {exec}, -1"),
            5 => self.pick(&[barrier, "s_sleep 1"]).into(),
            6 => format!("{index}\ns_movrel{}_b32 s{a}, s{b}", self.pick(&["s", "d"])),
            _ if Op::v_movrels_b32.exists_on(self.target) => format!(
                "{index}\nv_movrel{}_b32 v{a}, v{b}",
                self.pick(&["s", "d", "sd"])
            ),
            _ => format!(
                "{index}\ns_set_gpr_idx_on m0, {}\nv_xor_b32 v{a}, v{b}, v2\ns_set_gpr_idx_off",
                self.rng.u32(..16)
            ),
        };
        self.add(lines + "\ns_mov_b32 m0, -1");
    }

    fn source_in_scalars(&mut self) -> String {
        if self.rng.bool() {
            self.dialect.vcc.into()
        } else if self.avoids(true) {
            self.dialect.mask(76)
        } else {
            self.scalar(self.dwords(Type::Mask))
        }
    }

    /// What kernels do to work-item ids, with scalars that make some lanes carry or wrap.
    fn arithmetic_on_ids(&mut self) {
        let first = self.rng.u32(..self.vgprs - 1);
        let (id, pair) = (format!("v{first}"), Self::range('v', first, 2));
        self.add(format!("v_mov_b32 {id}, {LANE}"));
        let Dialect {
            add,
            add_with_carry: carry,
            vcc,
            ..
        } = self.dialect;
        for _ in 0..self.rng.u32(1..6) {
            let (scalar, number) = (self.scalar(1), self.rng.u32(..=64));
            let count = self.pick(&[1, 2, 3, 4, 6, 16, 30, 31]);
            let mask = self.pick(&[3, 15, 48, 0x3ff, 0xffff, 0xff_ffff, !63u32]);
            let near_edge = self
                .pick(&[1u32 << 16, 1 << 30, 1 << 31, 0])
                .wrapping_sub(2 * number);
            let (next, other) = (first + 1, self.vector(1));
            let factor = [number.to_string(), scalar.clone()][self.rng.usize(..2)].clone();
            let line = match self.rng.u32(..16) {
                14 => format!(
                    "v_cmp_{}_{}32 {vcc}, {factor}, {id}",
                    self.pick(&["lt", "le", "eq", "ne", "gt", "ge"]),
                    self.pick(&["u", "i"])
                ),
                0 | 1 => format!(
                    "{add} {id}, {vcc}, {scalar}, {id}\n{carry} v{next}, {vcc}, 0, v{next}, {vcc}"
                ),
                2 => format!("{add} {id}, {vcc}, {near_edge}, {id}"),
                3 => format!("{add} {id}, {vcc}, {other}, {id}"),
                4 => format!("v_lshlrev_b32 {id}, {count}, {id}"),
                5 => format!("v_lshrrev_b32 {id}, {count}, {id}"),
                6 => format!("v_ashrrev_i32 {id}, {count}, {id}"),
                7 => format!("v_and_b32 {id}, {mask}, {id}"),
                8 => format!("v_{}_b32 {id}, {number}, {id}", self.pick(&["or", "xor"])),
                9 => format!(
                    "v_mad_{} {id}, {id}, {factor}, {scalar}",
                    self.pick(&["u32_u24", "i32_i24"])
                ),
                10 => format!(
                    "v_mul_{} {id}, {id}, {factor}",
                    self.pick(&["lo_u32", "hi_u32", "hi_i32"])
                ),
                11 => format!("v_lshlrev_b64 {pair}, {count}, {pair}"),
                12 => format!(
                    "v_mad_{} {pair}, {vcc}, {id}, {factor}, {}",
                    self.pick(&["u64_u32", "i64_i32"]),
                    self.scalar(2)
                ),
                _ => format!("v_mov_b32 v{next}, {scalar}"),
            };
            line.lines().for_each(|line| _ = self.try_add(line.into()));
        }
    }

    /// With selectors that are constants, as compilers have them.
    fn byte_permute(&mut self) {
        let selectors =
            u32::from_le_bytes([(); 4].map(|()| self.pick(&[0, 1, 2, 3, 4, 5, 6, 7, 12, 13])));
        let (a, b, c) = (self.vector(1), self.vector(1), self.vector(1));
        self.add(format!("v_mov_b32 v32, {selectors}"));
        self.try_add(format!("v_perm_b32 {a}, {b}, {c}, v32"));
    }

    fn cross_lane(&mut self) {
        let (a, b, c) = (self.vector(1), self.vector(1), self.vector(1));
        let line = match self.rng.u32(..8) {
            0 => format!("ds_permute_b32 {a}, {b}, {c}"),
            1..4 => format!("ds_bpermute_b32 {a}, {b}, {c} offset:8"),
            _ => format!("ds_swizzle_b32 {a}, {b} offset:{}", self.rng.u16(..)),
        };
        self.try_add(line);
    }

    fn range(prefix: char, first: u32, count: u32) -> String {
        match count {
            0 | 1 => format!("{prefix}{first}"),
            _ => format!("{prefix}[{first}:{}]", first + count - 1),
        }
    }

    fn vector(&mut self, count: u32) -> String {
        let first = self.rng.u32(..=self.vgprs.saturating_sub(count));
        let is_aligned = count > 1 && self.target.has(Features::UNIFIED_REGISTERS);
        Self::range('v', first & !u32::from(is_aligned), count)
    }

    /// Registers for a value of this type, or half of one where the target's text names halves.
    fn vector_for(&mut self, ty: Type) -> String {
        let half = match self.target.true16 && ty.is_narrow() {
            true => self.pick(&[".l", ".h"]),
            false => "",
        };
        self.vector(self.dwords(ty)) + half
    }

    fn scalar(&mut self, count: u32) -> String {
        let first = self.rng.u32(..=SGPRS - count);
        Self::range('s', first - first % count.clamp(1, 4), count)
    }

    fn dwords(&self, ty: Type) -> u32 {
        ty.dwords(self.target).into()
    }

    fn source(&mut self, ty: Type) -> String {
        let count = self.dwords(ty);
        match (ty, self.rng.u32(..10)) {
            (Type::Mask, _) => self.source_in_scalars(),
            (Type::K32 | Type::B32 | Type::F32, 0) => format!("{:#x}", self.value()),
            _ if count == 0 => format!("{}", self.rng.u32(..0x8000)),
            (_, 0 | 1) => self
                .pick(&["0", "1", "-1", "8", "16", "31", "33", "1.0", "-0.5"])
                .into(),
            (_, 2 | 3) => self.scalar(count),
            _ => self.vector_for(ty),
        }
    }

    fn arithmetic(&mut self, depth: u32) -> bool {
        // Comparisons fill half the table.
        let op = self.arithmetic[self.rng.usize(..self.arithmetic.len())];
        if op.format() == Format::Vopc
            && self
                .rng
                .u32(..if op.is(Traits::WRITES_EXEC) { 30 } else { 4 })
                > 0
        {
            return false;
        }
        let is_shared = op.format().is_scalar() && depth > 0;
        let ties_lanes = Traits::SCALAR_DST | Traits::READS_SCC | Traits::WRITES_EXEC;
        let mut types = op.dst_types().into_iter().chain(op.src_types());
        let is_too_wide = types.any(|ty| self.dwords(ty) > SGPRS);
        if is_too_wide || self.avoids(is_shared || op.is(ties_lanes)) {
            return false;
        }
        // Try several forms, so that instructions with strict rules come up as often as others.
        (0..8).any(|_| {
            let line = self.with_operands(op);
            self.try_add(line)
        })
    }

    fn with_operands(&mut self, op: Op) -> String {
        let is_scalar = op.format().is_scalar();
        let mut operands = Vec::new();
        for ty in op.dst_types().into_iter().filter(|&ty| ty != Type::Absent) {
            operands.push(match ty {
                Type::Mask => self.source_in_scalars(),
                _ if is_scalar || op.is(Traits::SCALAR_DST) => self.scalar(self.dwords(ty)),
                _ => self.vector_for(ty),
            });
        }
        for ty in op.src_types().into_iter().filter(|&ty| ty != Type::Absent) {
            let mut source = self.source(ty);
            if is_scalar && source.starts_with('v') {
                source = if ty == Type::B64 && !self.avoids(true) {
                    self.pick(&["vcc", "exec", "s[0:1]"]).into()
                } else {
                    self.scalar(self.dwords(ty))
                };
            }
            operands.push(match self.rng.u32(..10) {
                0 if ty.is_float() => format!("neg({source})"),
                1 if ty.is_float() => format!("abs({source})"),
                _ => source,
            });
        }
        let selects = ["BYTE_0", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
        let controls = [
            "quad_perm:[1,3,0,0]",
            "row_shl:3",
            "row_shr:1",
            "row_ror:5",
            "wave_shl:1",
            "wave_ror:1",
            "row_mirror",
            "row_bcast:15",
            "row_bcast:31",
            "row_share:3",
            "row_xmask:5",
        ];
        let bits: Vec<_> = (0..self.rng.u32(2..5)).map(|_| self.rng.u8(..2)).collect();
        let modifiers = match self.rng.u32(..16) {
            _ if is_scalar => String::new(),
            0 => "clamp".into(),
            1 => self.pick(&["mul:2", "div:2 "]).into(),
            2 => format!(
                "dst_sel:{} dst_unused:{} src0_sel:{}",
                self.pick(&selects),
                self.pick(&["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"]),
                self.pick(&selects)
            ),
            3 if !self.avoids(true) => format!(
                "{} row_mask:{} bank_mask:{} {}",
                self.pick(&controls),
                self.pick(&[15, 10]),
                self.pick(&[15, 6]),
                self.pick(&["", "bound_ctrl:0"])
            ),
            4 | 5 => format!("{}:{bits:?}", self.pick(&["op_sel", "op_sel_hi", "neg_hi"])),
            _ => String::new(),
        };
        format!(
            "{} {} {modifiers}",
            op.spelling(self.target).unwrap(),
            operands.join(", ")
        )
    }
}

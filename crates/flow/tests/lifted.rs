//! The registers that a step reads and writes, against those of the instruction's meaning as IR.

use fastrand::Rng;
use std::collections::{BTreeMap, BTreeSet};
use wavesmith_flow::{File, Mode, Register, Registers, Step};
use wavesmith_ir::{Block, Entry, Op as Ir, Width, scalar_slot};
use wavesmith_isa::{
    Format, Instruction, Modifier, NumbersOnly, Op, PROCESSORS, Target, Traits, Type, sreg, vreg,
};
use wavesmith_lift::{Apertures, Code, Machine};

#[derive(Clone, Copy)]
struct Bytes([u8; 20]);

impl Code for Bytes {
    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        self.0.get(address as usize..)
    }
}

/// How many instructions of each row and encoding are compared.
const VARIANTS: usize = 3;

/// Instructions of every row, found by flipping bits of those that are known. Those of an
/// `earlier` target are a good start.
fn specimens(target: Target, earlier: &[(Bytes, Instruction)]) -> Vec<(Bytes, Instruction)> {
    let (mut rng, mut found, mut counts) = (
        Rng::with_seed(1),
        Vec::<(Bytes, Instruction)>::new(),
        BTreeMap::new(),
    );
    let mut missing =
        BTreeSet::from_iter(Op::ALL.iter().copied().filter(|op| op.exists_on(target)));
    // Graphics instructions have no meaning to compare with, and `compare` leaves images out.
    missing.retain(|op| {
        !matches!(
            op.format(),
            Format::Mimg | Format::Vsample | Format::Vinterp | Format::Ldsdir
        )
    });
    missing.retain(|op| !op.src_types().contains(&Type::Attribute));
    // A wave of 64 has no dual instructions.
    missing.retain(|op| op.format() != Format::Vopd || target.wave_lanes == 32);
    // Chance seldom finds the formats that have long fixed fields.
    let rare = [
        "flat_load_dword v0, v[2:3]",
        "global_load_dword v0, v[2:3], off",
        "scratch_load_dword v0, v1, off",
        "s_dcache_inv",
        "s_endpgm",
        "v_nop",
        "v_dual_mov_b32 v0, v2 :: v_dual_mov_b32 v1, v3",
        "ds_nop",
        "v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[8:15], v[16:23], v[4:7], v24, v25 op_sel_hi:[0,0,0]",
        "v_mfma_scale_f32_32x32x64_f8f6f4 v[32:47], v[8:15], v[16:23], v[48:63], v24, v25 op_sel_hi:[0,0,0]",
    ];
    let mut seeds = rare
        .into_iter()
        .filter_map(|text| wavesmith_isa::parse(target, text.as_bytes(), &mut NumbersOnly).ok());
    // The last bytes of a missing row whose operands were not allowed together.
    let mut near_miss = None;
    let mut earlier = earlier.iter();
    for _ in 0..10_000_000 {
        let mut bytes = Bytes([0; _]);
        if let Some(seed) = seeds.next() {
            bytes.0[..seed.code.len()].copy_from_slice(&seed.code);
        } else if let Some(known) = earlier.next() {
            bytes = known.0;
        } else if found.is_empty() || rng.u8(..4) == 0 {
            let sparse = rng.u64(..) & rng.u64(..) & rng.u64(..);
            let high =
                u64::from(rng.u32(..)) & 0xffff_ff00 & if rng.bool() { !0 } else { 0xffff_0000 };
            bytes.0[..8].copy_from_slice(&((sparse * u64::from(rng.bool())) | high).to_le_bytes());
        } else {
            let known = found[rng.usize(..found.len())].0;
            bytes = near_miss.filter(|_| rng.bool()).unwrap_or(known);
            // Rows that are alike have neighbouring opcodes.
            let first = i32::from_le_bytes(*bytes.0.first_chunk().unwrap());
            let moved = first.wrapping_add(rng.i32(-2..=2) << rng.u32(8..24));
            bytes.0[..4].copy_from_slice(&moved.to_le_bytes());
            for _ in 0..rng.usize(..3) {
                let reach = if rng.bool() { 4 } else { 12 };
                bytes.0[rng.usize(..reach)] ^= 1 << rng.u8(..8);
            }
        }
        let Ok((instruction, _)) = wavesmith_isa::decode(target, &bytes.0) else {
            continue;
        };
        let count = counts
            .entry((
                instruction.op,
                instruction.partner,
                instruction.encoding as u8,
            ))
            .or_insert(0);
        // Some bytes decode to operands that no text could give.
        if *count < VARIANTS && wavesmith_isa::encode(target, &instruction).is_ok() {
            *count += 1;
            missing.retain(|&op| op != instruction.op && Some(op) != instruction.partner);
            found.push((bytes, instruction));
            near_miss = None;
        } else if *count == 0 {
            near_miss = Some(bytes);
        }
        if missing.is_empty() {
            return found;
        }
    }
    panic!("{target}: no bytes were found for {missing:?}");
}

/// The registers that a block reads on entry, and those that it writes.
fn registers_of(block: &Block) -> [BTreeSet<Register>; 2] {
    let (mut reads, mut writes) = (BTreeSet::new(), BTreeSet::new());
    let scalars = |slot: u8, width: Width| {
        let slots = slot..slot + 1 + u8::from(width == Width::B64);
        slots.filter_map(|slot| match slot {
            scalar_slot::SCC => Some(Register::SCC),
            _ => {
                (usize::from(slot) < sreg::COUNT).then(|| Register::new(File::Scalar, slot.into()))
            }
        })
    };
    let vector = |number: u16| match number.checked_sub(vreg::ACCUMULATORS) {
        Some(number) => Register::new(File::Accumulator, number.into()),
        None => Register::new(File::Vector, number.into()),
    };
    for inst in &block.insts {
        match inst.op {
            Ir::GetScalar(slot) => reads.extend(scalars(slot, inst.ty.width)),
            Ir::SetScalar(slot) => writes.extend(scalars(slot, inst.ty.width)),
            Ir::GetVector(number) => _ = reads.insert(vector(number)),
            Ir::SetVector(number) => _ = writes.insert(vector(number)),
            _ => {}
        }
    }
    [reads, writes]
}

/// Whether the IR uses a register as part of the wave's state, which no hazard or wait concerns.
fn is_wave_state(op: Op, register: Register) -> bool {
    let flat_scratch = Register::new(File::Scalar, sreg::FLAT_SCRATCH.into()).span(2);
    flat_scratch.contains(register)
        && (matches!(op.format(), Format::Flat | Format::Scratch | Format::Smem)
            || op.src_types().contains(&Type::HardwareRegister))
}

fn compare(target: Target, bytes: &Bytes, instruction: &Instruction) -> Option<String> {
    let apertures = Apertures {
        shared: 1 << 48,
        private: 2 << 48,
    };
    let (machine, op) = (Machine::new(target, apertures), instruction.op);
    // An indexed instruction's registers are known only in a run, and so are those of the fork stack.
    let uses_stack = matches!(
        op,
        Op::s_cbranch_g_fork | Op::s_cbranch_i_fork | Op::s_cbranch_join
    );
    let needs_wave64 = matches!(op, Op::s_subvector_loop_begin | Op::s_subvector_loop_end);
    // The register that `tfe` adds is written only for a texture that is not resident.
    if uses_stack || needs_wave64 && target.wave_lanes == 32 || instruction.has(Modifier::Tfe) {
        return None;
    }
    // An image's descriptor decides which registers of the address are read.
    if matches!(op.format(), Format::Mimg | Format::Vsample) {
        return None;
    }
    if machine.refusal(instruction).is_some() || op.is(Traits::INDEXED_SRC | Traits::INDEXED_DST) {
        return None;
    }
    let entry = Entry::new(0, 0);
    let [reads, writes] = registers_of(&machine.lift_exactly(bytes, entry));
    let step = Step::new(target, instruction);
    let has = |register: Register, counts: fn(Mode) -> bool| {
        (step.accesses.iter())
            .any(|access| counts(access.mode) && access.registers.contains(register))
    };
    // The IR keeps EXEC in one value, so to write one half it copies the other.
    let exec = Register::EXEC.span(2);
    let is_rest_of_exec = |register| {
        exec.contains(register)
            && instruction
                .dst
                .iter()
                .filter_map(|&dst| Registers::of(dst))
                .any(|dst| dst.count == 1 && dst.overlaps(exec))
    };
    let unlisted_read = reads.iter().find(|&&read| {
        !has(read, |mode| mode != Mode::Write) && !is_wave_state(op, read) && !is_rest_of_exec(read)
    });
    let unlisted_write = writes.iter().find(|&&write| {
        !has(write, Mode::writes) && !is_wave_state(op, write) && !is_rest_of_exec(write)
    });
    // The IR drops a write of what the register already holds.
    let whole = step
        .writes()
        .filter(|write| write.mode == Mode::Write)
        .flat_map(|write| write.registers.iter());
    let not_written = { whole }.find(|&write| !writes.contains(&write) && !has(write, Mode::reads));
    let (what, register) = [
        ("reads", unlisted_read),
        ("writes", unlisted_write),
        ("does not write", not_written.as_ref()),
    ]
    .into_iter()
    .find_map(|(what, register)| Some((what, register?)))?;
    Some(format!(
        "{target}: `{}` {what} {register:?}",
        wavesmith_isa::print(target, instruction).unwrap()
    ))
}

#[test]
fn a_step_lists_what_the_meaning_reads_and_writes() {
    let (mut seen, mut differences) = (BTreeSet::new(), BTreeMap::new());
    let mut all = Vec::new();
    for processor in PROCESSORS {
        for wave_lanes in [processor.wave_lanes, 64] {
            let target = Target {
                wave_lanes,
                ..Target::new(processor)
            };
            if !seen.insert((processor.generation, processor.features.bits(), wave_lanes)) {
                continue;
            }
            all = specimens(target, &all);
            for &(bytes, instruction) in &all {
                differences.extend(
                    compare(target, &bytes, &instruction).map(|text| (instruction.op, text)),
                );
            }
        }
    }
    assert!(
        differences.is_empty(),
        "{}",
        Vec::from_iter(differences.into_values()).join("\n")
    );
}

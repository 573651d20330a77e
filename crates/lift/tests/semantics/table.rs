//! Walks the instruction table: what has no meaning, what has no test, and the page that lists
//! what does not run.

use crate::all_cases;
use crate::case::name_of;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use wavesmith_isa::{
    Encoding, Format, Instruction, Modifier, Op, Operand, PROCESSORS, Target, Traits, Type,
    describe_targets, role,
};
use wavesmith_lift::{Apertures, Machine, Refusal};

const PAGE: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../docs/reference/unsupported.md"
);

/// With operands of the right kinds. An immediate of 1 is MODE, or the interrupt message.
fn specimen(op: Op, target: Target) -> Instruction {
    let operand = |ty: Type| match ty.dwords(target) {
        0 if matches!(ty, Type::Absent | Type::Varies) => Operand::None,
        0 => Operand::Immediate(1),
        count if op.format().is_scalar() || ty == Type::Mask => Operand::Scalar { first: 0, count },
        count => Operand::Vector { first: 0, count },
    };
    let mut instruction = Instruction::new(op, Encoding::Native);
    (instruction.dst, instruction.src) = (op.dst_types().map(operand), op.src_types().map(operand));
    if matches!(op.format(), Format::Mubuf | Format::Mtbuf) {
        instruction.src[role::RESOURCE] = Operand::Scalar { first: 0, count: 4 };
    }
    if matches!(op.format(), Format::Mimg | Format::Vsample) {
        instruction.src[role::RESOURCE] = Operand::Scalar { first: 0, count: 8 };
        instruction.src[role::SAMPLER] = Operand::Scalar { first: 8, count: 4 };
        let mask = if op.is(Traits::COMPARES) { 3 } else { 1 };
        instruction.modifiers.set(Modifier::Dmask, mask);
    }
    if op.is(Traits::LANE_SELECT) {
        instruction.src[..2].fill(Operand::Integer(0));
    }
    if matches!(op, Op::v_permlane16_b32 | Op::v_permlanex16_b32) {
        instruction.src[1..3].fill(Operand::Integer(0));
    }
    if name_of(op).starts_with("s_sendmsg_rtn") {
        instruction.src[0] = Operand::Immediate(131);
    }
    if let Some(matrix) = op.matrix() {
        let [a, b, c] = matrix
            .dwords(target)
            .map(|count| Operand::Vector { first: 0, count });
        instruction.dst[0] = c;
        instruction.src[..3].copy_from_slice(&[a, b, c]);
    }
    if op.format() == Format::Vopd {
        instruction.partner = Some(Op::v_dual_mov_b32);
    }
    instruction
}

fn refusals(target: Target) -> impl Iterator<Item = (Op, Option<Refusal>)> {
    let apertures = Apertures {
        shared: 0,
        private: 0,
    };
    let machine = Machine::new(target, apertures);
    let ops = Op::ALL.iter().filter(move |op| op.exists_on(target));
    ops.map(move |&op| (op, machine.refusal(&specimen(op, target))))
}

fn targets() -> impl Iterator<Item = Target> {
    PROCESSORS.iter().map(Target::new)
}

/// The only refusal that an instruction may have.
pub fn excuse(op: Op) -> Option<Refusal> {
    use Format::{Exp, Ldsdir, Vinterp};
    use Op::*;
    match op {
        image_gather4h | image_gather4h_pck | image_gather8h_pck => Some(Refusal::Undefined),
        image_get_lod | image_msaa_load => Some(Refusal::Graphics),
        _ if name_of(op).starts_with("image_bvh") => Some(Refusal::Graphics),
        _ if matches!(op.format(), Exp | Vinterp | Ldsdir) => Some(Refusal::Graphics),
        _ if op.src_types().contains(&Type::Attribute) => Some(Refusal::Graphics),
        _ if name_of(op).starts_with("ds_bvh") || name_of(op).contains("gs_reg") => {
            Some(Refusal::Graphics)
        }
        ds_ordered_count | global_atomic_ordered_add_b64 => Some(Refusal::OrderedWaves),
        s_code_end | v_illegal => Some(Refusal::Forbidden),
        s_get_barrier_state | s_barrier_init | s_barrier_join | s_barrier_leave | s_alloc_vgpr
        | v_mfma_ld_scale_b32 => Some(Refusal::Undefined),
        s_rfe_b64 | s_rfe_restore_b64 | s_sethalt | s_setkill | s_sendmsghalt => {
            Some(Refusal::Privileged)
        }
        _ => None,
    }
}

#[test]
fn every_compute_instruction_has_a_meaning() {
    for target in targets() {
        for (op, refusal) in refusals(target) {
            assert_eq!(refusal, excuse(op), "{op:?} on {target}");
        }
    }
}

#[test]
fn every_instruction_that_runs_has_a_case() {
    let mut untested: BTreeSet<Op> = Op::ALL
        .iter()
        .copied()
        // One wave cannot show what GWS does: `global_sync.rs` of the cpu crate's tests has those.
        .filter(|&op| excuse(op).is_none() && !op.is(Traits::GDS_ONLY))
        // The tests of these walk the table themselves.
        .filter(|&op| !op.is(Traits::MATRIX) && !crate::small::is_conversion(op))
        .collect();
    for case in all_cases() {
        let words: BTreeSet<_> = case.code.split_whitespace().collect();
        untested.retain(|op| {
            !op.spelling(case.target)
                .is_some_and(|name| words.contains(&*name.to_string()))
        });
    }
    assert!(untested.is_empty(), "{untested:?}");
}

fn page() -> String {
    let mut places: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for target in targets() {
        for (op, refusal) in refusals(target) {
            if let Some(refusal) = refusal {
                let name = op.spelling(target).unwrap().to_string();
                places
                    .entry((refusal.to_string(), name))
                    .or_default()
                    .insert(target.processor.name);
            }
        }
    }
    let mut sections: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
    for ((reason, name), targets) in places {
        let targets = describe_targets(|target| targets.contains(target.processor.name)).unwrap();
        sections
            .entry(reason)
            .or_default()
            .entry(targets)
            .or_default()
            .push(format!("`{name}`"));
    }
    let mut page = String::from(
        "# Instructions that do not run

<!-- Generated from the instruction table: WAVESMITH_BLESS=1 cargo test -p wavesmith-lift page -->

These assemble and disassemble, but a wave that reaches one ends its kernel with an error that names
the instruction and gives the reason below. Every other instruction of each target runs:
[semantics.md](semantics.md) says how, and which operands are refused.
",
    );
    for (reason, rows) in sections {
        write!(
            page,
            "\n## \"{reason}\"\n\n| targets | instructions |\n| --- | --- |\n"
        )
        .unwrap();
        for (targets, names) in rows {
            writeln!(page, "| {targets} | {} |", names.join(", ")).unwrap();
        }
    }
    page
}

#[test]
fn page_of_unsupported_instructions_is_current() {
    if std::env::var_os("WAVESMITH_BLESS").is_some() {
        std::fs::write(PAGE, page()).unwrap();
    }
    let written = std::fs::read_to_string(PAGE).unwrap();
    assert!(
        written.lines().eq(page().lines()),
        "run this test with WAVESMITH_BLESS=1"
    );
}

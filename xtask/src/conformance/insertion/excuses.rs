//! Where we insert less than LLVM, and why.

use super::listing::{Gap, Lack};
use wavesmith_flow::{Place, Queue, Step};
use wavesmith_isa::{
    Features, Format, Generation, Instruction, Modifier, Op, Operand, Target, Traits, sreg,
};

/// A gap of ours that lacks something.
pub struct Case<'a> {
    pub target: Target,
    pub lack: Lack,
    /// Ours, up to this one.
    pub gaps: &'a [Gap],
    /// The working instructions before the gap, and the one after it.
    pub before: &'a [Instruction],
    pub next: &'a Instruction,
}

pub struct Excuse {
    pub reason: &'static str,
    pub covers: fn(&Case) -> bool,
}

pub const EXCUSES: &[Excuse] = &[
    Excuse {
        reason: "LLVM distrusts VCCZ at the start of every block; we follow the paths to it",
        covers: |case| {
            case.lack == Lack::Cure(Op::s_mov_b64)
                && case.next.op == Op::s_cbranch_vccz
                && is_vccz_sound(case)
        },
    },
    Excuse {
        reason: "LLVM waits for zero when a counter has several kinds of work; each kind finishes in order, so the count of later work of that kind is enough",
        covers: |case| matches!(case.lack, Lack::Count(counter, 0) if case.gaps.iter().any(|gap| gap.count(counter).is_some_and(|count| count > 0)) && has_mixed_work(case, counter)),
    },
    Excuse {
        reason: "LLVM takes a packed instruction's op_sel_hi for a result that moves to the upper half; it fills whole registers",
        covers: |case| {
            let is_packed = |last: &Instruction| {
                matches!(
                    last.op,
                    Op::v_pk_add_u16 | Op::v_pk_mul_f32 | Op::v_dot2_f32_f16
                )
            };
            case.lack == Lack::WaitStates(1)
                && case.target.has(Features::CDNA3)
                && (case.next.op.format().is_vector_alu() || fills_lds(case.next))
                && case.before.last().is_some_and(is_packed)
        },
    },
    Excuse {
        reason: "LLVM waits for an instruction to read its operands even after a wait has shown that it has finished",
        covers: |case| {
            let counter = |earlier: &Instruction| match earlier.op.format() {
                Format::Ds if is_gds(earlier) => Some("lgkmcnt"),
                _ => (is_gcn1(case)
                    && earlier.op.is(Traits::STORES | Traits::ATOMIC)
                    && earlier.op.format() != Format::Ds)
                    .then_some("vmcnt"),
            };
            let mut late_readers = (case.before.iter().enumerate())
                .filter_map(|(index, earlier)| Some((index, counter(earlier)?)));
            let has_finished = |(index, counter): (usize, &str)| {
                case.gaps[index + 1..]
                    .iter()
                    .any(|gap| gap.count(counter) == Some(0))
            };
            matches!(case.lack, Lack::Count("expcnt", _)) && late_readers.any(has_finished)
        },
    },
    Excuse {
        reason: "on GCN1, LLVM takes the address of a load to LDS for a store's data, which is read late",
        covers: |case| {
            matches!(case.lack, Lack::Count("expcnt", _))
                && is_gcn1(case)
                && case.before.iter().any(|earlier| earlier.has(Modifier::Lds))
        },
    },
    Excuse {
        reason: "LLVM makes a parameter load wait for VALU even when no unfinished VALU instruction uses its register",
        covers: |case| {
            let result = Step::new(case.target, case.next).operand(Place::Dst(0));
            let uses_result = |step: Step| {
                step.accesses
                    .iter()
                    .any(|access| result.is_some_and(|result| access.registers.overlaps(result)))
            };
            let is_drained = |index: usize| {
                case.gaps[index + 1..]
                    .iter()
                    .any(|gap| gap.count("depctr_va_vdst") == Some(0))
            };
            let since_memory = case
                .before
                .iter()
                .enumerate()
                .rev()
                .take_while(|(_, earlier)| {
                    earlier.op.format().is_scalar()
                        || earlier.op.format().is_vector_alu()
                        || earlier.op.format() == Format::Ldsdir
                });
            let mut valu = since_memory.filter(|(_, earlier)| earlier.op.format().is_vector_alu());
            matches!(case.lack, Lack::Count("depctr_va_vdst", _))
                && case.next.op.format() == Format::Ldsdir
                && valu.all(|(index, earlier)| {
                    is_drained(index) || !uses_result(Step::new(case.target, earlier))
                })
        },
    },
    Excuse {
        reason: "LLVM also counts a global load to LDS on lgkmcnt; by the manuals, global instructions use only vmcnt",
        covers: |case| {
            let is_global_fill =
                |earlier: &Instruction| earlier.op.format() == Format::Global && fills_lds(earlier);
            case.lack == Lack::Count("lgkmcnt", 0)
                && case.next.op == Op::s_barrier
                && case.before.iter().any(is_global_fill)
        },
    },
    Excuse {
        reason: "LLVM moves the wait after one overwritten mask on to the wait after the next; ours stays where it was",
        covers: |case| {
            let counters = ["depctr_sa_sdst", "depctr_va_sdst", "depctr_va_vcc"];
            let (Lack::Count(counter, 0), [earlier @ .., own]) = (case.lack, case.gaps) else {
                return false;
            };
            case.target.generation() == Generation::Gfx11
                && counters.contains(&counter)
                && counters.iter().any(|other| own.count(other) == Some(0))
                && earlier.iter().any(|gap| gap.count(counter) == Some(0))
        },
    },
    Excuse {
        reason: "while a parameter load is unfinished, LLVM also waits before reading a register that an export only reads",
        covers: |case| {
            let next = Step::new(case.target, case.next);
            let steps = |format| {
                (case.before.iter())
                    .filter(move |earlier| earlier.op.format() == format)
                    .map(|earlier| Step::new(case.target, earlier))
            };
            let is_loaded = |load: Step| {
                next.accesses
                    .iter()
                    .any(|access| load.writes_any(access.registers))
            };
            let is_overwritten =
                |export: Step| export.reads().any(|read| next.writes_any(read.registers));
            matches!(case.lack, Lack::Count("expcnt", _))
                && [Format::Ldsdir, Format::Exp]
                    .into_iter()
                    .all(|format| steps(format).next().is_some())
                && !steps(Format::Ldsdir).any(is_loaded)
                && !steps(Format::Exp).any(is_overwritten)
        },
    },
    Excuse {
        reason: "where a load overwrites a sample's result and a plain load's, LLVM waits for both; plain loads write in order",
        covers: |case| {
            let next = Step::new(case.target, case.next);
            let overwrites = |queue| {
                let mut earlier = case
                    .before
                    .iter()
                    .map(|earlier| Step::new(case.target, earlier));
                earlier.any(|load| {
                    load.queue == Some(queue)
                        && load.writes().any(|write| next.writes_any(write.registers))
                })
            };
            matches!(case.lack, Lack::Count("vmcnt", _))
                && case.gaps.iter().any(|gap| gap.count("vmcnt").is_some())
                && next.queue == Some(Queue::VectorLoad)
                && overwrites(Queue::Sample)
                && overwrites(Queue::VectorLoad)
        },
    },
];

fn fills_lds(instruction: &Instruction) -> bool {
    instruction.has(Modifier::Lds) || instruction.op.is(Traits::ONLY_TO_LDS)
}

fn is_gcn1(case: &Case) -> bool {
    case.target.generation() == Generation::Gfx6
}

fn is_gds(instruction: &Instruction) -> bool {
    instruction.has(Modifier::Gds) || instruction.op.is(Traits::GDS_ONLY)
}

/// Whether nothing can have spoilt VCCZ since a branch last used it, or VCC was written whole.
fn is_vccz_sound(case: &Case) -> bool {
    let writes_vcc = |instruction: &Instruction, count| {
        instruction.dst.contains(&Operand::Scalar {
            first: sreg::VCC,
            count,
        })
    };
    let mut since = case
        .before
        .iter()
        .rev()
        .take_while(|earlier| earlier.op != Op::s_cbranch_vccz && !writes_vcc(earlier, 2));
    let has_load_bug = case.target.generation() <= Generation::Gfx7;
    since.all(|earlier| {
        !(writes_vcc(earlier, 1) || has_load_bug && earlier.op.format() == Format::Smem)
    })
}

/// Whether two kinds of earlier work count on one counter.
fn has_mixed_work(case: &Case, counter: &str) -> bool {
    let kind = |earlier: &Instruction| match (counter, earlier.op.format()) {
        ("lgkmcnt" | "expcnt", Format::Ds) if is_gds(earlier) => Some("GDS".into()),
        ("lgkmcnt", Format::Ds | Format::Smem | Format::Flat) | ("vmcnt", Format::Flat) => {
            Some(format!("{:?}", earlier.op.format()))
        }
        ("lgkmcnt", _) if matches!(earlier.op, Op::s_sendmsg | Op::s_sendmsg_rtn_b32) => {
            Some("message".into())
        }
        ("expcnt", Format::Exp) => Some(format!("export to {:?}", earlier.dst[0])),
        ("expcnt", Format::Ldsdir) => Some("parameter".into()),
        ("vmcnt" | "expcnt", Format::Mubuf | Format::Mimg | Format::Global | Format::Scratch) => {
            Some("memory".to_owned())
        }
        _ => None,
    };
    let mut kinds = case.before.iter().filter_map(kind);
    kinds
        .next()
        .is_some_and(|first| kinds.any(|other| other != first))
}

//! Scratch memory whose address leaves out the wave's own part.
//!
//! Before scratch memory was "architected", a kernel got one address for all waves, and each wave's
//! offset from it. It had to add the two. Our devices give each wave an address of its own and an
//! offset of zero, so there a kernel works without that sum. On a chip its waves share one slot.
//!
//! This follows which registers may have been computed from each of the two, on any path.

use crate::{Finding, Kind};
use wavesmith_flow::{File, Mode, Place, Register, RegisterSet, Registers, Step};
use wavesmith_hsaco::{KernelAbi, KernelDescriptor, SgprValue};
use wavesmith_inspect::{Program, Routine};
use wavesmith_isa::{Features, Format, Op, Traits, hardware_register_name, role, sreg};

const FLAT_SCRATCH: Register = Register::new(File::Scalar, sreg::FLAT_SCRATCH as u32);

/// What may have come from one of the wave's first values.
#[derive(Clone, Default, PartialEq)]
struct Trace {
    registers: RegisterSet,
    /// RDNA has FLAT_SCRATCH among its hardware registers.
    flat_scratch: bool,
}

#[derive(Clone, Default, PartialEq)]
struct State {
    /// The address that all waves get.
    base: Trace,
    offset: Trace,
    is_flat_scratch_set: bool,
}

impl Trace {
    fn has(&self, registers: Registers) -> bool {
        registers.iter().any(|one| self.registers.contains(one))
    }

    fn reaches(&self, step: &Step) -> bool {
        let mut reads = step
            .reads()
            .filter(|it| it.registers.first != Register::EXEC);
        reads.any(|read| self.has(read.registers))
    }

    fn follow(&mut self, step: &Step, sets_flat_scratch: bool) {
        // What a load gives has not been computed from its address.
        let is_reached = step.queue.is_none() && self.reaches(step);
        for write in step.writes() {
            if is_reached {
                self.registers.insert(write.registers);
            } else if write.mode == Mode::Write {
                self.registers.remove(write.registers);
            }
        }
        if sets_flat_scratch {
            self.flat_scratch = is_reached;
        }
    }

    fn joined(&self, other: &Self) -> Self {
        Self {
            registers: self.registers.union(&other.registers),
            flat_scratch: self.flat_scratch || other.flat_scratch,
        }
    }
}

/// Whether a step writes the low half, which is the one that the offset goes into.
fn sets_flat_scratch(routine: &Routine, index: usize) -> bool {
    let (step, extent) = (&routine.steps[index], &routine.extent);
    if step.op != Some(Op::s_setreg_b32) {
        return step.writes_any(FLAT_SCRATCH.span(1));
    }
    // The instruction's low six bits number the register.
    let number = extent.code[(routine.address(index) - extent.address) as usize] & 63;
    hardware_register_name(extent.target, number.into()) == Some("FLAT_SCR_LO")
}

/// At most one finding, since a kernel sets up its scratch memory once.
pub(crate) fn check(
    program: &Program,
    routine: &Routine,
    descriptor: &KernelDescriptor,
) -> Option<Finding> {
    let Routine {
        steps,
        graph,
        extent,
        ..
    } = routine;
    let has_scratch = descriptor.private_segment_size() > 0 || descriptor.uses_dynamic_stack();
    if extent.target.has(Features::ARCHITECTED_SCRATCH) || !has_scratch {
        return None;
    }
    let mut entry = State::default();
    for sgpr in &KernelAbi::new(descriptor, extent.target).initial_sgprs {
        let first = Register::new(File::Scalar, sgpr.first).span(1);
        match sgpr.value {
            SgprValue::PrivateSegmentBuffer | SgprValue::FlatScratchInit => {
                entry.base.registers.insert(first)
            }
            SgprValue::ScratchWaveOffset => entry.offset.registers.insert(first),
            _ => {}
        }
    }
    let follow = |index: usize, state: &mut State| {
        let sets = sets_flat_scratch(routine, index);
        state.base.follow(&steps[index], sets);
        state.offset.follow(&steps[index], sets);
        state.is_flat_scratch_set |= sets || steps[index].is(Traits::CALLS);
    };
    let starts = graph.solve_forward(
        entry,
        |block, state| block.steps.clone().for_each(|index| follow(index, state)),
        |known, more| {
            let either = State {
                base: known.base.joined(&more.base),
                offset: known.offset.joined(&more.offset),
                is_flat_scratch_set: known.is_flat_scratch_set || more.is_flat_scratch_set,
            };
            std::mem::replace(known, either) != *known
        },
    );
    for &block in &graph.order {
        let mut state = starts[block as usize].clone().unwrap_or_default();
        for index in graph.blocks[block as usize].steps.clone() {
            if let Some(finding) = judge(extent.name, &steps[index], &state) {
                return Some(finding.with("at", routine.site(program, index)));
            }
            follow(index, &mut state);
        }
    }
    None
}

fn judge(kernel: &str, step: &Step, state: &State) -> Option<Finding> {
    let (uses_base, has_offset) = match step.op?.format() {
        Format::Scratch if !state.is_flat_scratch_set => {
            let message = "FLAT_SCRATCH says where scratch memory is, and no path gives it a value";
            return Some(Finding::new(Kind::UnsetRegister, kernel, message).fix(
                "set it first, to the sum of the flat scratch init and the scratch wave offset",
            ));
        }
        Format::Scratch => (state.base.flat_scratch, state.offset.flat_scratch),
        Format::Mubuf => {
            let resource = step.operand(Place::Src(role::RESOURCE as u8))?;
            (state.base.has(resource.first.span(1)), false)
        }
        _ => return None,
    };
    if !uses_base || has_offset || state.offset.reaches(step) {
        return None;
    }
    let message =
        "this address leaves out the wave's offset, so all waves use the same scratch memory";
    Some(
        Finding::new(Kind::SharedScratch, kernel, message)
            .fix("have the descriptor ask for the scratch wave offset, and add it to the address"),
    )
}

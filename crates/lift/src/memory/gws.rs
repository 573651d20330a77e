//! Global wave sync: barriers and semaphores between the waves of different groups.
//!
//! The hardware has 64 such resources. Here each is three counters, kept in the memory that follows
//! GDS and touched only by atomics, so back ends need nothing special for them. A wave that must
//! wait notes what it waits for in [`SYNC_TICKET`], and runs its instruction again.

use crate::Refusal;
use crate::trace::Flow;
use crate::valu::lanes;
use crate::wave::Wave;
use wavesmith_ir::scalar_slot::{M0, SYNC_TICKET};
use wavesmith_ir::{Access, AccessKind, AtomicOp, Exit, Shape, Space, Val, sync};
use wavesmith_isa::{Instruction, Op::*, Type, role};

#[derive(Clone, Copy)]
enum Counter {
    /// The waves still awaited, less one, above the number of barriers completed.
    Barrier = 0,
    /// How many waves have asked the semaphore to pass.
    Asked = 8,
    /// How many it has let pass, or will.
    Granted = 16,
}

const AWAITED_SHIFT: u32 = 48;

/// The offset of a resource's counters.
#[derive(Clone, Copy)]
struct Resource<'b>(Val<'b>);

impl<'b> Resource<'b> {
    /// Returns the old value.
    fn update_if(
        self,
        condition: Val<'b>,
        counter: Counter,
        op: AtomicOp,
        operands: &[Val<'b>],
    ) -> Val<'b> {
        let b = self.0.builder();
        let access = Access {
            space: Space::Gds,
            kind: AccessKind::Atomic(op),
            bytes: 8,
            offset: Space::GDS_BYTES as i32 + counter as i32,
        };
        let address = [b.b64(sync::GDS_AND_RESOURCES.into()), self.0, b.b32(0)];
        let halves = operands
            .iter()
            .flat_map(|value| [value.low(), value.high()]);
        let data: Vec<_> = halves.collect();
        let old = b.memory(access, Shape::Uniform, condition, address, &data);
        old[0].pack(old[1])
    }

    fn update(self, counter: Counter, op: AtomicOp, operands: &[Val<'b>]) -> Val<'b> {
        self.update_if(self.0.builder().bool(true), counter, op, operands)
    }

    fn read(self, counter: Counter) -> Val<'b> {
        self.update(counter, AtomicOp::Or, &[self.0.builder().b64(0)])
    }
}

pub(crate) fn execute(
    wave: &mut Wave,
    instruction: &Instruction,
    pc: u64,
    next: u64,
) -> Result<Flow, Refusal> {
    let (b, op) = (wave.b, instruction.op);
    let value = match op {
        ds_gws_init | ds_gws_sema_br | ds_gws_barrier => {
            let data = wave.read(instruction.src[role::ADDRESS], Type::B32)?;
            data.read_lane(lanes::first_active(wave)).zero_extend()
        }
        ds_gws_sema_v | ds_gws_sema_p | ds_gws_sema_release_all => b.b64(1),
        _ => return Err(Refusal::OrderedWaves),
    };
    let id = (wave.scalar(M0).field(16, 6) + instruction.offset()) & (sync::RESOURCES - 1);
    let resource = Resource(id << sync::RESOURCE_BYTES.ilog2());
    match op {
        // A wave that was released may not have looked at its counter yet. If initialising reset
        // the counters, that wave would wait for ever. So both keep counting from where they were.
        ds_gws_init => {
            let awaited = [b.b64(u64::MAX << AWAITED_SHIFT), value << AWAITED_SHIFT];
            resource.update(Counter::Barrier, AtomicOp::MaskOr, &awaited);
            let granted = resource.read(Counter::Asked) + value;
            resource.update(Counter::Granted, AtomicOp::Swap, &[granted]);
        }
        ds_gws_sema_release_all => {
            let asked = resource.read(Counter::Asked);
            resource.update(Counter::Granted, AtomicOp::MaxU, &[asked]);
        }
        ds_gws_sema_v | ds_gws_sema_br => {
            resource.update(Counter::Granted, AtomicOp::Add, &[value]);
        }
        ds_gws_sema_p => {
            let ask =
                |arrives| resource.update_if(arrives, Counter::Asked, AtomicOp::Add, &[value]);
            let counter = Counter::Granted;
            return Ok(wait(
                wave,
                resource,
                counter,
                sync::AT_SEMAPHORE,
                ask,
                [pc, next],
            ));
        }
        _ => {
            // The last wave to arrive completes the barrier, and gives the size of the next one.
            let steps = [b.b64(1 << AWAITED_SHIFT), (value << AWAITED_SHIFT) | 1];
            let counter = Counter::Barrier;
            let arrive = |arrives| resource.update_if(arrives, counter, AtomicOp::Wrap, &steps);
            return Ok(wait(
                wave,
                resource,
                counter,
                sync::AT_BARRIER,
                arrive,
                [pc, next],
            ));
        }
    }
    Ok(Flow::Next)
}

/// Takes a number if the wave has none, and lets it pass once `counter` is beyond that number.
fn wait<'b>(
    wave: &mut Wave<'b>,
    resource: Resource<'b>,
    counter: Counter,
    kind: u32,
    take_number: impl FnOnce(Val<'b>) -> Val<'b>,
    [again, next]: [u64; 2],
) -> Flow {
    let as_ticket = |number: Val<'b>| (number.low() << sync::KIND_BITS) | kind;
    let held = wave.scalar(SYNC_TICKET);
    let arrives = held.equals(0);
    let ticket = arrives.select(as_ticket(take_number(arrives)), held);
    let passes = (as_ticket(resource.read(counter)) - ticket).gt_s(0);
    wave.set_scalar(SYNC_TICKET, passes.select(0, ticket));
    Flow::Leave(Exit::Wait {
        passes: passes.value(),
        again,
        next,
    })
}

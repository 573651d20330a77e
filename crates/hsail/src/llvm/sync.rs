//! Atomics, signals, queue indices, fences and barriers.

use super::{
    builder::{Space, Ty, Value},
    function::{Function, operand},
};
use crate::{Checked, brig::*, malformed, require};

/// Offsets in `amd_signal_t`.
const SIGNAL_VALUE: u64 = 8;
const SIGNAL_MAILBOX: u64 = 16;
const SIGNAL_EVENT: u64 = 24;
/// Offsets in `amd_queue_t`.
const WRITE_INDEX: u64 = 56;
const READ_INDEX: u64 = 128;

/// An fbarrier's first dword counts its members, the work-items that have arrived, and its phases.
/// These are their units, of which a group has at most 1,024.
const MEMBER: i128 = 1;
const ARRIVAL: i128 = 1 << 11;
const PHASE: i128 = 1 << 22;

#[derive(Clone, Copy)]
struct Ordering(Order, Scope);

const GROUP_RELAXED: Ordering = Ordering(Order::Relaxed, Scope::WorkGroup);

impl Ordering {
    fn scope(self) -> &'static str {
        match self.1 {
            Scope::WorkItem => "syncscope(\"singlethread\")",
            Scope::Wavefront => "syncscope(\"wavefront\")",
            Scope::WorkGroup => "syncscope(\"workgroup\")",
            Scope::Agent => "syncscope(\"agent\")",
            Scope::System => "",
        }
    }

    /// HSAIL's acquires and releases are sequentially consistent.
    fn of_access(self) -> &'static str {
        match self.0 {
            Order::Relaxed => "monotonic",
            _ => "seq_cst",
        }
    }
}

impl<'b> Function<'b> {
    pub fn synchronise(&self, i: &Instruction) -> Checked {
        use Opcode::*;
        let (b, ordering) = (self.b, Ordering(i.order, i.scope));
        let on_queue = |operation, offset| {
            self.update(i, operation, |at| {
                self.atomic_address(i, at).map(|queue| queue.at(offset))
            })
        };
        match i.opcode {
            Atomic | AtomicNoRet => self.update(i, i.atomic, |at| self.atomic_address(i, at))?,
            Signal | SignalNoRet => self.signal(i)?,
            AddQueueWriteIndex => on_queue(self::Atomic::Add, WRITE_INDEX)?,
            CasQueueWriteIndex => on_queue(self::Atomic::Cas, WRITE_INDEX)?,
            LdQueueReadIndex => on_queue(self::Atomic::Ld, READ_INDEX)?,
            LdQueueWriteIndex => on_queue(self::Atomic::Ld, WRITE_INDEX)?,
            StQueueReadIndex => on_queue(self::Atomic::St, READ_INDEX)?,
            StQueueWriteIndex => on_queue(self::Atomic::St, WRITE_INDEX)?,
            MemFence => self.fence(ordering),
            Barrier => self.barrier(Scope::WorkGroup, "amdgcn.s.barrier"),
            WaveBarrier => self.barrier(Scope::Wavefront, "amdgcn.wave.barrier"),
            Ldf => self.result(i, self.fbarrier(i, 1)?.cast("ptrtoint", Ty::Int(32)))?,
            InitFbar => drop(self.atomic(
                self::Atomic::St,
                self.fbarrier(i, 0)?,
                32,
                &[b.int(32, 0)],
                GROUP_RELAXED,
            )),
            ReleaseFbar => {}
            _ => self.use_fbarrier(i.opcode, self.fbarrier(i, 0)?),
        }
        Ok(())
    }

    fn fence(&self, ordering: Ordering) {
        let order = match ordering.0 {
            Order::Relaxed => return,
            Order::Acquire => "acquire",
            Order::Release => "release",
            Order::AcquireRelease => "seq_cst",
        };
        (self.b).emit(format_args!("fence {} {order}", ordering.scope()));
    }

    fn barrier(&self, scope: Scope, intrinsic: &str) {
        self.fence(Ordering(Order::Release, scope));
        self.b.intrinsic(Ty::Void, intrinsic, &[]);
        self.fence(Ordering(Order::Acquire, scope));
    }

    fn atomic_address(&self, i: &Instruction, index: usize) -> Checked<Value<'b>> {
        let has_atomics = matches!(i.segment, Segment::Flat | Segment::Global | Segment::Group);
        require(has_atomics, "its segment has no atomics")?;
        self.address(i, index)
    }

    /// An instruction whose operands are a destination if it has one, a place, and sources.
    fn update(
        &self,
        i: &Instruction,
        operation: Atomic,
        place: impl FnOnce(usize) -> Checked<Value<'b>>,
    ) -> Checked {
        let returns = operation != Atomic::St
            && !matches!(i.opcode, Opcode::AtomicNoRet | Opcode::SignalNoRet);
        let count = match operation {
            Atomic::Ld => 0,
            Atomic::Cas => 2,
            _ if operation as u8 <= Atomic::Xor as u8 => 1,
            _ => return Err(malformed("only a signal can be waited for")),
        };
        let first = usize::from(returns);
        let sources = (1..=count).map(|index| self.source(i, first + index, i.ty));
        let sources = sources.collect::<Checked<Vec<_>>>()?;
        let (pointer, ordering) = (place(first)?, Ordering(i.order, i.scope));
        let old = match operation {
            Atomic::Max if i.ty.is_signed() => self.modify("max", pointer, sources[0], ordering),
            Atomic::Min if i.ty.is_signed() => self.modify("min", pointer, sources[0], ordering),
            _ => self.atomic(operation, pointer, i.ty.bits, &sources, ordering),
        };
        if returns { self.result(i, old) } else { Ok(()) }
    }

    fn modify(&self, name: &str, pointer: Value, operand: Value, ordering: Ordering) -> Value<'b> {
        let (scope, order) = (ordering.scope(), ordering.of_access());
        let text = format_args!("atomicrmw {name} {pointer}, {operand} {scope} {order}");
        self.b.define(operand.ty, text)
    }

    /// On unsigned numbers. Returns the old value, except from a store.
    fn atomic(
        &self,
        operation: Atomic,
        pointer: Value,
        bits: u32,
        sources: &[Value],
        ordering: Ordering,
    ) -> Value<'b> {
        let (b, ty, bytes) = (self.b, Ty::Int(bits), bits / 8);
        let (scope, order) = (ordering.scope(), ordering.of_access());
        let name = match operation {
            Atomic::Add => "add",
            Atomic::And => "and",
            Atomic::Exch => "xchg",
            Atomic::Max => "umax",
            Atomic::Min => "umin",
            Atomic::Or => "or",
            Atomic::Sub => "sub",
            Atomic::WrapDec => "udec_wrap",
            Atomic::WrapInc => "uinc_wrap",
            Atomic::Xor => "xor",
            Atomic::Cas => {
                let (old, new) = (sources[0], sources[1]);
                let text = format_args!("cmpxchg {pointer}, {old}, {new} {scope} {order} {order}");
                let pair = b.define(ty, text).bare();
                return b.define(ty, format_args!("extractvalue {{ {ty}, i1 }} {pair}, 0"));
            }
            Atomic::St => {
                let new = sources[0];
                let text =
                    format_args!("store atomic {new}, {pointer} {scope} {order}, align {bytes}");
                return b.define(Ty::Void, text);
            }
            _ => {
                let text =
                    format_args!("load atomic {ty}, {pointer} {scope} {order}, align {bytes}");
                return b.define(ty, text);
            }
        };
        self.modify(name, pointer, sources[0], ordering)
    }

    /// Reads until `is_done` holds for the value, and lets other waves run in between.
    fn poll(
        &self,
        pointer: Value<'b>,
        bits: u32,
        ordering: Ordering,
        is_done: impl FnOnce(Value<'b>) -> Value<'b>,
    ) -> Value<'b> {
        self.b.repeat_until(|| {
            let value = self.atomic(Atomic::Ld, pointer, bits, &[], ordering);
            let is_done = is_done(value);
            self.b.when(!is_done, || {
                (self.b).intrinsic(Ty::Void, "amdgcn.s.sleep", &[self.b.int(32, 1)]);
            });
            (is_done, value)
        })
    }

    fn signal(&self, i: &Instruction) -> Checked {
        use Atomic::*;
        let b = self.b;
        let global = |address: Value<'b>| address.cast("inttoptr", Ty::Pointer(Space::Global));
        let signal = global(self.source(i, usize::from(i.opcode == Opcode::Signal), Type::U64)?);
        let value = signal.at(SIGNAL_VALUE);
        let predicate = match i.atomic {
            WaitEq | TimeoutEq => "eq",
            WaitNe | TimeoutNe => "ne",
            WaitLt | TimeoutLt => "slt",
            WaitGte | TimeoutGte => "sge",
            Ld => return self.update(i, Ld, |_| Ok(value)),
            operation => {
                self.update(i, operation, |_| Ok(value))?;
                // The host may be asleep on the signal.
                let mailbox = signal.at(SIGNAL_MAILBOX).load(64);
                b.when(mailbox.is("ne", 0), || {
                    let event = signal.at(SIGNAL_EVENT).load(32);
                    let release = Ordering(Order::Release, Scope::System);
                    self.atomic(St, global(mailbox), 64, &[event.to(64)], release);
                    let event = event.apply("amdgcn.readfirstlane", &[]) & 0xff;
                    b.intrinsic(Ty::Void, "amdgcn.s.sendmsg", &[b.int(32, 1), event]);
                });
                return Ok(());
            }
        };
        let wanted = self.source(i, 2, i.ty)?;
        let limit = match i.atomic {
            WaitEq | WaitNe | WaitLt | WaitGte => None,
            _ => Some((self.source(i, 3, Type::U64)?, self.clock())),
        };
        let seen = self.poll(value, 64, Ordering(i.order, Scope::System), |seen| {
            let holds = seen.is(predicate, wanted);
            limit.map_or(holds, |(ticks, start)| {
                holds | (self.clock() - start).is("uge", ticks)
            })
        });
        self.result(i, seen)
    }

    fn fbarrier(&self, i: &Instruction, index: usize) -> Checked<Value<'b>> {
        let &Operand::Reference(offset) = operand(i, index)? else {
            let address = self.source(i, index, Type::U32)?;
            return Ok(address.cast("inttoptr", Ty::Pointer(Space::Group)));
        };
        let (id, variable) = self.variable(offset)?;
        require(variable.segment == Segment::Group, "it names no fbarrier")?;
        Ok(self.pointer_to(id, variable))
    }

    /// The work-item whose arrival or leaving makes the counts equal starts the next phase.
    fn use_fbarrier(&self, opcode: Opcode, state: Value<'b>) {
        let b = self.b;
        let add = |change| self.modify("add", state, change, GROUP_RELAXED);
        let change = match opcode {
            Opcode::JoinFbar => MEMBER,
            Opcode::LeaveFbar => -MEMBER,
            _ => ARRIVAL,
        };
        self.barrier(Scope::WorkGroup, "amdgcn.wave.barrier");
        let old = add(b.int(32, change));
        if opcode != Opcode::JoinFbar {
            let new = old + change;
            let (members, arrived) = (new & (ARRIVAL - 1), (new & (PHASE - 1)) / ARRIVAL);
            b.when(members.is("eq", arrived) & members.is("ne", 0), || {
                add(b.int(32, PHASE) - arrived * ARRIVAL);
            });
        }
        // That work-item may be of this wave, so it must have its turn before the others wait.
        self.barrier(Scope::WorkGroup, "amdgcn.wave.barrier");
        if opcode == Opcode::WaitFbar {
            let acquire = Ordering(Order::Acquire, Scope::WorkGroup);
            self.poll(state, 32, acquire, |now| (now ^ old).is("uge", PHASE));
        }
    }
}

//! Atomics: NVIDIA's own where it has them, and otherwise a loop around compare-and-swap.

use super::Emitter;
use super::memory::{Guard, space_name};
use super::text::{Operand, ptx};
use crate::graph::{Access, Space, Value};
use crate::lower::updated;
use wavesmith_ir::{AtomicOp, Width};

/// The operation, and the first letter of its type.
fn native(op: AtomicOp, width: Width) -> Option<&'static str> {
    Some(match op {
        AtomicOp::Swap => "exch.b",
        AtomicOp::Add | AtomicOp::Sub => "add.u",
        AtomicOp::Increment if width == Width::B32 => "inc.u",
        AtomicOp::Decrement if width == Width::B32 => "dec.u",
        AtomicOp::MinS => "min.s",
        AtomicOp::MinU => "min.u",
        AtomicOp::MaxS => "max.s",
        AtomicOp::MaxU => "max.u",
        AtomicOp::And => "and.b",
        AtomicOp::Or => "or.b",
        AtomicOp::Xor => "xor.b",
        AtomicOp::CompareSwap => "cas.b",
        _ => return None,
    })
}

impl<'g> Emitter<'g> {
    pub(super) fn atomic(&self, value: Value<'g>, access: Access, op: AtomicOp) {
        let width = if access.bytes == 8 {
            Width::B64
        } else {
            Width::B32
        };
        let (mask, bits) = (self.name(value.arg(0)), width.bits());
        let [old, a, b] = [0, 1, 2].map(|index| self.name(self.hole(index, width)));
        for (to, dwords) in [a, b]
            .into_iter()
            .zip(value.args()[2..].chunks(access.bytes as usize / 4))
        {
            match *dwords {
                [low, high] => ptx!(
                    self,
                    "mov.b64 {to}, {{{}, {}}}",
                    self.name(low),
                    self.name(high)
                ),
                _ => self.copy(to, dwords[0]),
            }
        }
        if op == AtomicOp::Sub {
            ptx!(self, "neg.s{bits} {a}, {a}");
        }
        ptx!(self, "mov.b{bits} {old}, 0");
        if self.plan.contended.contains(&value.id) {
            // In each round, the lowest thread that is left for an address acts.
            let peers = self.peers(value.arg(1));
            let is_left = self.compute(Width::Bool, "mov.pred", format_args!("{mask}"));
            let again = self.text.place(self.text.label());
            let acts = self.is_outermost(is_left, peers, "lt");
            self.update(value, access, op, acts, width);
            ptx!(self, "xor.pred {is_left}, {is_left}, {acts}");
            self.sync_warp();
            let has_more = self.compute(
                Width::Bool,
                "vote.sync.any.pred",
                format_args!("{is_left}, -1"),
            );
            self.branch_if(has_more, again);
        } else {
            self.update(value, access, op, mask, width);
        }
        match self.results(value, false)[..] {
            [low, high] => ptx!(self, "mov.b64 {{{low}, {high}}}, {old}"),
            ref dwords => ptx!(self, "mov.b32 {}, {old}", dwords[0]),
        }
    }

    /// Takes its operands from holes 1 and 2, and leaves the old value in hole 0.
    fn update(&self, value: Value<'g>, access: Access, op: AtomicOp, acts: Operand, width: Width) {
        let holes = [0, 1, 2].map(|index| self.hole(index, width));
        let [old, a, b] = holes.map(|hole| self.name(hole));
        let (at, space, bits) = (
            self.address(value.arg(1)),
            space_name(access.space),
            width.bits(),
        );
        let on_device = access.space == Space::Shared || value.arg(1).facts().origin.is_on_device();
        let atom = format!("atom{}.{space}", if on_device { "" } else { ".sys" });
        match (native(op, width), Guard(acts)) {
            (Some(name), guard) if op == AtomicOp::CompareSwap => {
                ptx!(self, "{guard}{atom}.{name}{bits} {old}, {at}, {b}, {a}")
            }
            (Some(name), guard) => ptx!(self, "{guard}{atom}.{name}{bits} {old}, {at}, {a}"),
            (None, _) => {
                let done = self.text.label();
                ptx!(self, "@!{acts} bra {done}");
                let seen = self.compute(
                    width,
                    &format!("ld.volatile.{space}.b{bits}"),
                    format_args!("{at}"),
                );
                let (again, new) = (
                    self.text.place(self.text.label()),
                    self.text.register(width),
                );
                ptx!(self, "mov.b{bits} {old}, {seen}");
                self.expression(new, updated(op, holes[0], [holes[1], holes[2]]));
                ptx!(self, "{atom}.cas.b{bits} {seen}, {at}, {old}, {new}");
                let lost = self.compute(
                    Width::Bool,
                    &format!("setp.ne.b{bits}"),
                    format_args!("{seen}, {old}"),
                );
                ptx!(self, "@{lost} bra {again}");
                self.text.place(done);
            }
        }
    }
}

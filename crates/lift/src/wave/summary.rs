//! What a block does to the registers' lives, for the liveness analysis.

use super::Wave;
use crate::liveness::{Cover, Live, MaskSummary, RegisterSet, Successor, Summary};
use wavesmith_ir::scalar_slot::{self, EXEC, SCC};
use wavesmith_ir::{Entry, Exit, IntOp, Op, Val, Width};

/// How far it looks through nested logic for the origin of a mask.
const SEARCH_DEPTH: u32 = 5;

impl<'b> Wave<'b> {
    pub fn summary(&self, exit: Exit) -> Summary {
        let written_scalars =
            (0..scalar_slot::COUNT as u8).filter(|&slot| self.scalars[usize::from(slot)].is_some());
        let everywhere = self.b.all_lanes();
        let mut reads = match self.has_indexed {
            true => Live::everything(),
            false => self.reads.clone(),
        };
        reads.add(EXEC, self.reads_in_active_lanes);
        Summary {
            reads,
            written_scalars: written_scalars.map(u16::from).collect(),
            written_vectors: self.written_where(|_| true),
            replaced_vectors: self.written_where(|lanes| lanes.constant() == Some(everywhere)),
            masks: self
                .changed_masks()
                .map(|slot| self.summarise(slot))
                .collect(),
            // A jump to an address that has no code in this image may lead into another image, so
            // after such an exit any register may be read.
            successors: (!matches!(exit, Exit::Indirect(_) | Exit::Illegal(_))).then(|| {
                exit.successors()
                    .map(|pc| self.successor(exit, pc))
                    .collect()
            }),
        }
    }

    /// The VGPRs that the block has written, in a set of lanes that passes the test.
    fn written_where(&self, passes: impl Fn(Val<'b>) -> bool) -> RegisterSet {
        // Most registers were written under the same mask as the one before.
        let runs = (self.vectors).chunk_by(|a, b| a.merged.lanes == b.merged.lanes);
        let passed = runs.filter(|run| passes(run[0].merged.lanes)).flatten();
        passed.map(|written| written.register).collect()
    }

    fn successor(&self, exit: Exit, pc: u64) -> Successor {
        let is_idle = match exit {
            Exit::Branch {
                condition,
                taken,
                not_taken,
            } if taken != not_taken => {
                let (condition, is_empty) = (self.b.val(condition), self.exec.equals(0));
                condition == if pc == taken { is_empty } else { !is_empty }
            }
            _ => false,
        };
        let entry = Entry::new(pc, self.mode_bits());
        Successor { entry, is_idle }
    }

    fn slots_of_mask(&self) -> u8 {
        1 + u8::from(self.exec_is_pair())
    }

    fn changed_masks(&self) -> impl Iterator<Item = u8> {
        let slots = usize::from(self.slots_of_mask());
        (0..SCC).step_by(slots).filter(move |&slot| {
            slot == EXEC
                || self.scalars[slot.into()..][..slots]
                    .iter()
                    .any(Option::is_some)
        })
    }

    /// The mask that starts at a slot. Unlike a read by an instruction, this does not make it live.
    pub(super) fn mask_now(&self, slot: u8) -> Val<'b> {
        let dword = |slot: u8| {
            self.scalars[usize::from(slot)].unwrap_or_else(|| self.b.get_scalar(slot, Width::B32))
        };
        match self.exec_is_pair() {
            _ if slot == EXEC => self.exec,
            true => dword(slot).pack(dword(slot + 1)),
            false => dword(slot),
        }
    }

    fn summarise(&self, slot: u8) -> MaskSummary {
        let mask = self.mask_now(slot);
        MaskSummary {
            slot,
            cover: self.cover(mask, SEARCH_DEPTH),
            kills: self.written_where(|lanes| mask.is_subset_of(lanes)),
        }
    }

    fn cover(&self, mask: Val<'b>, depth: u32) -> Option<Cover> {
        let of = |part| self.cover(part, depth - 1);
        let either = |a, b| Some(of(a)?.into_iter().chain(of(b)?).collect());
        let within = |slot| vec![(slot, self.written_where(|lanes| mask.is_subset_of(lanes)))];
        match mask.op() {
            Op::Const(0) => Some(Cover::new()),
            Op::GetScalar(slot) if slot < SCC && slot % self.slots_of_mask() == 0 => {
                Some(within(slot))
            }
            _ if depth == 0 => None,
            _ if mask.is_subset_of(self.entry_exec) => Some(within(EXEC)),
            Op::Int(IntOp::And) => of(mask.arg(0)).or_else(|| of(mask.arg(1))),
            // This is how compilers switch from a branch's lanes to those of its `else`.
            Op::Int(IntOp::Xor)
                if let Some((a, b)) = mask.arg(0).as_binary(IntOp::Or)
                    && [a, b].contains(&mask.arg(1)) =>
            {
                of(if a == mask.arg(1) { b } else { a })
            }
            Op::Int(IntOp::Or | IntOp::Xor) => either(mask.arg(0), mask.arg(1)),
            Op::Int(IntOp::Select) => either(mask.arg(1), mask.arg(2)),
            _ => None,
        }
    }
}

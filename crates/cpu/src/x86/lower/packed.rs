//! Operations on the bytes and the words within each lane's dword.

use super::{Lowering, Regs, codes};
use wavesmith_ir::{self as ir, PackedOp};

/// `vpshufb` gives zero for a choice with this bit.
const NO_BYTE: u8 = 0x80;

impl Lowering<'_> {
    pub(super) fn packed_operation(&mut self, inst: &ir::Inst, op: PackedOp) -> Regs {
        let a = self.lanes(inst.args[0]);
        match op {
            PackedOp::SignedHighBytes => {
                self.map(&a, |this, a| this.shift_by(codes::SAR_WORDS, a, 8))
            }
            PackedOp::SumOfProducts => {
                let b = self.lanes(inst.args[1]);
                self.zip(&a, &b, |this, a, b| this.binary(codes::MUL_ADD_WORDS, a, b))
            }
            PackedOp::Bytes(picks) => {
                let order = self.table(|lane| {
                    let first = lane as u8 % 4 * 4;
                    u32::from_le_bytes(picks.map(|pick| pick.map_or(NO_BYTE, |byte| first + byte)))
                });
                self.map(&a, |this, a| this.binary(codes::SHUFFLE_BYTES, a, order))
            }
        }
    }
}

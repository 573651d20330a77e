//! Fetches, writes to global memory, and LDS, with the buffers that Mesa binds.

use super::Kernel;
use super::state::{row, slot};
use crate::memory::direct::Direct;
use crate::{Refusal, bits, memory};
use wavesmith_ir::{AccessKind, Denormals, Val};
use wavesmith_isa::{Features, Update};
use wavesmith_vliw::field::*;
use wavesmith_vliw::{
    Alu, AluClass, AluOp, Elements, Field, GlobalWrite, Op, Selection, Word, abi,
};

const UNBOUND: Refusal = Refusal::BadOperand("a compute kernel is not given this buffer");

/// Refuses an instruction unless these fields are zero.
fn require_clear(word: Word, fields: &[Field]) -> Result<(), Refusal> {
    match fields.iter().all(|&field| word.get(field) == 0) {
        true => Ok(()),
        false => Err(Refusal::Undefined),
    }
}

fn atomic(update: Update) -> AccessKind {
    AccessKind::Atomic(memory::atomic(update, Denormals::Keep))
}

impl<'b> Kernel<'_, 'b> {
    /// All of an agent's memory, code included, lies in one aligned window of 4 GiB.
    fn window(&self) -> Val<'b> {
        self.wave.b.b64(self.state.start >> 32 << 32)
    }

    pub(super) fn fetch(&mut self, word: Word) -> Result<(), Refusal> {
        if word.op != Op::vfetch {
            return Err(Refusal::Graphics);
        }
        require_clear(
            word,
            &[SOURCE_RELATIVE, DESTINATION_RELATIVE, RESOURCE_FORMAT],
        )?;
        require_clear(word, &[ENDIAN, BUFFER_INDEX_MODE])?;
        if self.wave.machine.target.has(Features::VLIW4) {
            require_clear(word, &[STRUCTURED, FROM_LDS])?;
        }
        let elements =
            (word.elements()).filter(|elements| elements.is_float || word.fetches_integers());
        let Elements {
            count,
            bits: size,
            is_float,
        } = elements.ok_or(Refusal::Undefined)?;
        let base = match word.get(BUFFER) {
            abi::GLOBAL_BUFFER => self.window(),
            abi::TEXT_BUFFER => self.wave.scalar_pair(slot::TEXT),
            buffer if abi::ARGUMENT_BUFFERS.contains(&buffer) => {
                self.wave.scalar_pair(slot::ARGUMENTS)
            }
            _ => return Err(UNBOUND),
        };
        let source = row::channel(word.get(SOURCE), word.get(SOURCE_CHANNEL));
        let low = self.wave.vector(source) + word.get(OFFSET);
        let bytes = (count * size / 8) as u8;
        let dwords = Direct::global(self.wave, base, low).access(AccessKind::Load, bytes, &[]);

        let b = self.wave.b;
        let one = b.b32(if is_float { 1f32.to_bits() } else { 1 });
        for (channel, choice) in (0u32..).zip(word.swizzle(DESTINATION_SWIZZLE)) {
            let element = || bits::item(&dwords, size, choice as usize);
            let value = match choice {
                Selection::MASKED => continue,
                _ if choice >= count && matches!(choice, 3 | 5) => one,
                _ if choice >= count => b.b32(0),
                _ if is_float && size == 16 => element().half_to_float(),
                _ if word.get(SIGNED) != 0 && size < 32 => element().signed_field(0, size),
                _ => element(),
            };
            (self.wave).set_vector(row::channel(word.get(DESTINATION), channel), value);
        }
        Ok(())
    }

    pub(super) fn write_global(&mut self, word: Word) -> Result<(), Refusal> {
        if word.get(RAT) != 0 {
            return Err(UNBOUND);
        }
        require_clear(word, &[RAT_INDEX_MODE, DATA_RELATIVE, BURST])?;
        let is_indexed = word.get(TYPE) % 2 == 1;
        let write = word.global_write().filter(|_| is_indexed);
        let write = write.ok_or(Refusal::Undefined)?;
        let (base, is_cayman) = (self.window(), self.wave.machine.target.has(Features::VLIW4));
        let low = self.wave.vector(row::channel(word.get(INDEX), 0u8)) << 2;
        let place = Direct::global(self.wave, base, low);
        let mut data = |channel: u32| self.wave.vector(row::channel(word.get(DATA), channel));
        let (kind, channels): (_, &[u32]) = match write {
            GlobalWrite::Nothing => return Ok(()),
            GlobalWrite::Dwords => {
                let (mut mask, mut first) = (word.get(MASK), 0);
                while mask != 0 {
                    let run = mask.trailing_ones();
                    let dwords: Vec<_> = (first..first + run).map(&mut data).collect();
                    if run > 0 {
                        let place = place.offset(4 * first as i32);
                        place.access(AccessKind::Store, 4 * run as u8, &dwords);
                    }
                    (mask, first) = (mask >> (run + 1), first + run + 1);
                }
                return Ok(());
            }
            GlobalWrite::Typed => (AccessKind::Store, &[0]),
            GlobalWrite::Atomic(update) => match update {
                Update::MaskOr => (atomic(update), &[3, 0]),
                Update::CompareSwap if is_cayman => (atomic(update), &[0, 2]),
                Update::CompareSwap => (atomic(update), &[0, 3]),
                _ => (atomic(update), &[0]),
            },
            GlobalWrite::Other => return Err(Refusal::Undefined),
        };
        let operands: Vec<_> = channels.iter().copied().map(data).collect();
        place.access(kind, 4, &operands);
        Ok(())
    }

    /// Returns what the instruction adds to each output queue.
    pub(super) fn lds(
        &mut self,
        alu: &Alu,
        [a, b, c]: [Val<'b>; 3],
        enabled: Val<'b>,
    ) -> Result<Vec<Val<'b>>, Refusal> {
        use AccessKind::{Load, Store};
        use AluOp::*;
        let mut access = |address, kind, bytes, data: &[Val<'b>]| {
            let place = Direct::lds(self.wave, address).only_if(enabled);
            place.access(kind, bytes, data)
        };
        let mut read = |address, bytes| access(address, Load, bytes, &[])[0];
        let second = a + 4 * u32::from(alu.lds_offset);
        let mut results = match alu.op {
            lds_read_rel_ret => vec![read(a, 4), read(second, 4)],
            lds_write_rel => [access(a, Store, 4, &[b]), access(second, Store, 4, &[c])].concat(),
            _ if alu.lds_offset != 0 => return Err(Refusal::Undefined),
            lds_read_ret => vec![read(a, 4)],
            lds_read2_ret => vec![read(a, 4), read(b, 4)],
            lds_ubyte_read_ret => vec![read(a, 1)],
            lds_ushort_read_ret => vec![read(a, 2)],
            lds_byte_read_ret => vec![read(a, 1).signed_field(0, 8)],
            lds_short_read_ret => vec![read(a, 2).signed_field(0, 16)],
            lds_write => access(a, Store, 4, &[b]),
            lds_byte_write => access(a, Store, 1, &[b]),
            lds_short_write => access(a, Store, 2, &[b]),
            op => match op.class() {
                AluClass::Atomic(update @ Update::CompareSwap) => {
                    access(a, atomic(update), 4, &[c, b])
                }
                AluClass::Atomic(update) => access(a, atomic(update), 4, &[b, c]),
                _ => return Err(Refusal::Undefined),
            },
        };
        results.truncate(alu.op.queued_results().iter().sum::<u8>().into());
        Ok(results)
    }
}

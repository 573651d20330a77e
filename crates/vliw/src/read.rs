//! Reads a kernel's bytes. Offsets count from the kernel's start.

use crate::alu::LAST_IN_BUNDLE;
use crate::field::{ADDRESS, ALU_ADDRESS, ALU_COUNT, FETCH_COUNT};
use crate::{
    Alu, Bundle, KernelBuilder, Operand, Rule, Shape, Statement, TRANS, Word, clause, code,
};
use smallvec::SmallVec;
use std::ops::Range;
use wavesmith_isa::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("the code ends before the instruction at {0:#x}")]
    Truncated(usize),
    #[error("the instruction at {0:#x} has an opcode that Wavesmith does not know on this chip")]
    Opcode(usize),
    #[error("the bundle at {0:#x} runs past the end of its clause")]
    PastClause(usize),
    #[error("the bundle at {0:#x} breaks a {1}")]
    Illegal(usize, Rule),
    #[error("the clause of the instruction at {0:#x} overlaps another")]
    Overlap(usize),
}

fn bytes_at<const N: usize>(kernel: &[u8], offset: usize) -> Result<[u8; N], ReadError> {
    let bytes = kernel.get(offset..).and_then(<[u8]>::first_chunk);
    bytes.copied().ok_or(ReadError::Truncated(offset))
}

pub fn control_at(target: Target, kernel: &[u8], offset: usize) -> Result<Word, ReadError> {
    let bits = u64::from_le_bytes(bytes_at(kernel, offset)?);
    Word::decode(target, false, bits.into()).ok_or(ReadError::Opcode(offset))
}

pub fn fetch_at(target: Target, kernel: &[u8], offset: usize) -> Result<Word, ReadError> {
    let bits = u128::from_le_bytes(bytes_at(kernel, offset)?);
    Word::decode(target, true, bits).ok_or(ReadError::Opcode(offset))
}

impl Word {
    /// The bytes of the clause that it starts, if it does.
    pub fn clause(self) -> Option<Range<usize>> {
        let (address, count, bytes) = match self.op.shape() {
            Shape::AluClause => (ALU_ADDRESS, ALU_COUNT, 8),
            Shape::FetchClause => (ADDRESS, FETCH_COUNT, 16),
            _ => return None,
        };
        let start = 8 * self.get(address) as usize;
        Some(start..start + bytes * (self.get(count) as usize + 1))
    }
}

#[derive(Clone, Copy)]
pub struct AluClause<'a> {
    pub target: Target,
    pub kernel: &'a [u8],
    pub header: Word,
    /// The id of the symbol whose address lies at an offset.
    pub symbol_at: &'a dyn Fn(usize) -> Option<u32>,
}

impl AluClause<'_> {
    /// The bundle at an offset, and the offset after its literals.
    pub fn bundle_at(self, offset: usize) -> Result<(Bundle, usize), ReadError> {
        self.bundle_before(offset, self.header.clause().unwrap_or_default().end)
    }

    fn bundle_before(self, offset: usize, end: usize) -> Result<(Bundle, usize), ReadError> {
        let (mut instructions, mut at) = (SmallVec::<[Alu; 5]>::new(), offset);
        loop {
            let word = u64::from_le_bytes(bytes_at(self.kernel, at)?);
            instructions.push(Alu::decode(word).ok_or(ReadError::Opcode(at))?);
            at += 8;
            if word & LAST_IN_BUNDLE != 0 || instructions.len() > SLOTS {
                break;
            }
        }
        let mut next = at;
        for source in instructions.iter_mut().flat_map(Alu::sources_mut) {
            source.operand = match source.operand {
                Operand::Coded(code::LITERAL) => {
                    let place = at + 4 * usize::from(std::mem::take(&mut source.channel));
                    next = next.max((place + 4).next_multiple_of(8));
                    let bits = u32::from_le_bytes(bytes_at(self.kernel, place)?);
                    (self.symbol_at)(place).map_or(Operand::Literal(bits), Operand::Symbol)
                }
                coded @ Operand::Coded(code) => {
                    clause::constant_at(self.header, code).unwrap_or(coded)
                }
                register => register,
            };
        }
        let bundle = Bundle::as_written(self.target, &instructions);
        match bundle.map_err(|rule| ReadError::Illegal(offset, rule))? {
            _ if next > end => Err(ReadError::PastClause(offset)),
            bundle => Ok((bundle, next)),
        }
    }

    /// All its bundles, each with its offset.
    pub fn bundles(self) -> Result<Vec<(usize, Bundle)>, ReadError> {
        self.bundles_in(self.header.clause().unwrap_or_default())
    }

    fn bundles_in(self, mut rest: Range<usize>) -> Result<Vec<(usize, Bundle)>, ReadError> {
        let mut bundles = Vec::new();
        while !rest.is_empty() {
            let (bundle, next) = self.bundle_before(rest.start, rest.end)?;
            bundles.push((std::mem::replace(&mut rest.start, next), bundle));
        }
        Ok(bundles)
    }
}

const SLOTS: usize = TRANS as usize + 1;

/// LLVM lets the count of a long ALU clause wrap around. The bytes that it then leaves out follow
/// the clause, up to that of the next ALU instruction among `controls`.
fn lost_bytes(target: Target, kernel: &[u8], controls: Range<usize>, end: usize) -> usize {
    let mut words = (controls.step_by(8)).map_while(|at| control_at(target, kernel, at).ok());
    let next = words.find(|word| word.op.shape() == Shape::AluClause);
    let next = next
        .and_then(Word::clause)
        .map_or(kernel.len(), |it| it.start);
    let gap = next.min(kernel.len()).saturating_sub(end);
    if gap.is_multiple_of(8 * clause::MAX_WORDS) {
        gap
    } else {
        0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Line {
    pub offset: usize,
    /// A label's id is the number of the control-flow instruction that it names.
    pub statement: Statement,
    /// Of an ALU instruction.
    pub slot: Option<u8>,
}

/// A kernel's instructions in the order in which they run, with no more detail than the assembler
/// needs to make the same bytes.
pub struct Listing {
    pub lines: Vec<Line>,
    /// Why the lines stop short.
    pub error: Option<ReadError>,
}

impl Listing {
    pub fn read(target: Target, kernel: &[u8], symbol_at: &dyn Fn(usize) -> Option<u32>) -> Self {
        let mut listing = Self {
            lines: Vec::new(),
            error: None,
        };
        listing.error = listing.read_controls(target, kernel, symbol_at).err();
        listing
    }

    /// Whether the assembler makes exactly these bytes of it. Symbols' literals may differ.
    pub fn gives_back(&self, target: Target, kernel: &[u8]) -> bool {
        let mut builder = KernelBuilder::new(target);
        (self.lines.iter()).for_each(|line| builder.push(line.statement, 0));
        let Ok(mut code) = builder.finish(0, |label| Ok(label as usize)) else {
            return false;
        };
        if code.bytes.len() != kernel.len() {
            return false;
        }
        for (offset, _) in code.symbols {
            let literal = offset as usize..offset as usize + 4;
            code.bytes[literal.clone()].copy_from_slice(&kernel[literal]);
        }
        code.bytes == kernel
    }

    fn read_controls(
        &mut self,
        target: Target,
        kernel: &[u8],
        symbol_at: &dyn Fn(usize) -> Option<u32>,
    ) -> Result<(), ReadError> {
        let (mut offset, mut end, mut unclaimed) = (0, kernel.len(), kernel.len());
        while offset < end {
            let word = control_at(target, kernel, offset)?;
            let is_padding = offset + 8 == end && offset % 16 == 8 && kernel[offset..end] == [0; 8];
            if is_padding {
                break;
            }
            let index = word.get(ADDRESS);
            let is_implied = word.op.has_optional_label() && index as usize == offset / 8 + 1;
            let label = (word.op.shape() == Shape::Branch && !is_implied).then_some(index);
            let mut clause = word.clause().unwrap_or(end..end);
            end = end.min(clause.start);
            if word.op.shape() == Shape::AluClause {
                clause.end += lost_bytes(target, kernel, offset + 8..end, clause.end);
            }
            // Clauses that share bytes would let a small file cost any amount of work.
            unclaimed = (unclaimed.checked_sub(clause.len())).ok_or(ReadError::Overlap(offset))?;
            if word.op.shape() == Shape::AluClause {
                let own = AluClause {
                    target,
                    kernel,
                    header: word,
                    symbol_at,
                };
                self.add_alu_clause(offset, own, clause)?;
            } else {
                self.add_word(offset, word.as_text_has_it(target), label);
                for at in clause.step_by(16) {
                    let fetch = fetch_at(target, kernel, at)?;
                    self.add_word(at, fetch.as_text_has_it(target), None);
                }
            }
            offset += 8;
        }
        Ok(())
    }

    fn add_word(&mut self, offset: usize, word: Word, label: Option<u32>) {
        self.lines.push(Line {
            offset,
            statement: Statement::Word { word, label },
            slot: None,
        });
    }

    fn add_alu_clause(
        &mut self,
        offset: usize,
        clause: AluClause,
        bytes: Range<usize>,
    ) -> Result<(), ReadError> {
        let (target, header) = (clause.target, clause.header.as_text_has_it(clause.target));
        let (offsets, mut bundles): (Vec<_>, Vec<_>) =
            clause.bundles_in(bytes)?.into_iter().unzip();
        let locks = clause::LOCKS.as_flattened().iter();
        let unlocked = locks.fold(header, |word, &field| word.with(field, 0));
        let is_implied = bundles.iter().try_fold(unlocked, clause::lock) == Some(header);
        self.add_word(offset, if is_implied { unlocked } else { header }, None);

        let fitting = clause::fitting(&bundles);
        for bundle in &mut bundles[fitting..] {
            bundle.0[0].1.is_unchecked = true;
        }
        if let Err((index, _)) = clause::check(&bundles) {
            bundles[index].0[0].1.is_unchecked = true;
        }
        for (start, bundle) in offsets.into_iter().zip(bundles) {
            let mut instructions: SmallVec<[Alu; 5]> = bundle.instructions().copied().collect();
            (instructions.iter_mut())
                .for_each(|alu| alu.swizzle = alu.swizzle.filter(|&it| it > 0));
            if Bundle::form(target, &instructions).as_ref() != Ok(&bundle) {
                instructions[0].is_unchecked = true;
            }
            for (index, (alu, (slot, _))) in instructions.into_iter().zip(bundle.0).enumerate() {
                let joins = index > 0;
                self.lines.push(Line {
                    offset: start + 8 * index,
                    statement: Statement::Alu { alu, joins },
                    slot: Some(slot),
                });
            }
        }
        Ok(())
    }
}

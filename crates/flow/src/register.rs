//! Registers of all files under one numbering, and sets of them.

use smallvec::SmallVec;
use std::fmt;
use wavesmith_isa::{Operand, Target, Type, sreg, vreg};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum File {
    Scalar,
    Vector,
    /// CDNA's accumulation registers.
    Accumulator,
}

/// One dword. Scalar registers have the numbers of [`sreg`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(u32);

const FILE_SHIFT: u32 = 30;

impl Register {
    pub const VCC: Self = Self(sreg::VCC as u32);
    pub const M0: Self = Self(sreg::M0 as u32);
    pub const EXEC: Self = Self(sreg::EXEC as u32);
    pub const SCC: Self = Self(Self::FIRST_VIRTUAL - 1);
    /// In each file, numbers from here on are free for registers that have no place yet.
    pub const FIRST_VIRTUAL: u32 = 1024;

    pub const fn new(file: File, number: u32) -> Self {
        Self((file as u32) << FILE_SHIFT | number)
    }

    pub fn file(self) -> File {
        match self.0 >> FILE_SHIFT {
            0 => File::Scalar,
            1 => File::Vector,
            _ => File::Accumulator,
        }
    }

    pub fn number(self) -> u32 {
        self.0 % (1 << FILE_SHIFT)
    }

    pub fn is_virtual(self) -> bool {
        self.number() >= Self::FIRST_VIRTUAL
    }

    /// Whether it has only a number, and is not one with a name such as `vcc`.
    pub fn is_general(self) -> bool {
        !(Self::VCC..=Self::SCC).contains(&self)
    }

    pub fn plus(self, dwords: u32) -> Self {
        Self(self.0 + dwords)
    }

    /// This one and the next `count - 1`.
    pub fn span(self, count: u32) -> Registers {
        Registers { first: self, count }
    }

    /// The lane mask that starts here.
    pub fn mask(self, target: Target) -> Registers {
        self.span(Type::Mask.dwords(target).into())
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.span(1), f)
    }
}

/// Consecutive registers of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Registers {
    pub first: Register,
    pub count: u32,
}

impl Registers {
    pub fn of(operand: Operand) -> Option<Self> {
        let (file, first, count) = match operand {
            Operand::Scalar { first, count } => (File::Scalar, first.into(), count),
            Operand::Vector { first, count } => match first.checked_sub(vreg::ACCUMULATORS) {
                Some(first) => (File::Accumulator, first, count),
                None => (File::Vector, first, count),
            },
            _ => return None,
        };
        Some(Register::new(file, first.into()).span(count.into()))
    }

    /// The operand that names these, which must not be virtual.
    pub fn operand(self) -> Operand {
        let (first, count) = (self.first.number() as u16, self.count as u8);
        match self.file() {
            File::Scalar => Operand::Scalar {
                first: first as u8,
                count,
            },
            File::Vector => Operand::Vector { first, count },
            File::Accumulator => Operand::Vector {
                first: first + vreg::ACCUMULATORS,
                count,
            },
        }
    }

    pub fn file(self) -> File {
        self.first.file()
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Register> {
        (0..self.count).map(move |dword| self.first.plus(dword))
    }

    pub fn contains(self, register: Register) -> bool {
        self.overlaps(register.span(1))
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.first < other.first.plus(other.count) && other.first < self.first.plus(self.count)
    }
}

/// As the assembler writes them.
impl fmt::Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.first.number();
        match (self.first, self.count) {
            (Register::SCC, _) => f.write_str("scc"),
            (register, _) if !register.is_virtual() => self.operand().fmt(f),
            (register, count) => write!(f, "{:?}({first}; {count})", register.file()),
        }
    }
}

/// A sparse bit set: its size follows its members, not the highest number.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RegisterSet {
    /// The index and the bits of each word that is not zero, in ascending order.
    words: SmallVec<[(u32, u64); 4]>,
}

impl RegisterSet {
    #[inline]
    fn find(&self, register: Register) -> (Result<usize, usize>, u64) {
        let found = (self.words).binary_search_by_key(&(register.0 / 64), |word| word.0);
        (found, 1 << (register.0 % 64))
    }

    pub fn contains(&self, register: Register) -> bool {
        let (found, bit) = self.find(register);
        found.is_ok_and(|at| self.words[at].1 & bit != 0)
    }

    pub fn insert(&mut self, registers: Registers) {
        for register in registers.iter() {
            match self.find(register) {
                (Ok(at), bit) => self.words[at].1 |= bit,
                (Err(at), bit) => self.words.insert(at, (register.0 / 64, bit)),
            }
        }
    }

    pub fn remove(&mut self, registers: Registers) {
        for register in registers.iter() {
            if let (Ok(at), bit) = self.find(register) {
                self.words[at].1 &= !bit;
                if self.words[at].1 == 0 {
                    self.words.remove(at);
                }
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// How many registers of a file it has, without those that have a name.
    pub fn count(&self, file: File) -> u32 {
        let general = |&(index, bits): &(u32, u64)| match Register(index * 64) {
            first if first.file() != file || !first.is_general() => 0,
            _ if index == Register::VCC.0 / 64 => {
                (bits << (64 - Register::VCC.0 % 64)).count_ones()
            }
            _ => bits.count_ones(),
        };
        self.words.iter().map(general).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = Register> {
        self.words.iter().flat_map(|&(index, mut bits)| {
            std::iter::from_fn(move || {
                let register = (bits != 0).then(|| Register(index * 64 + bits.trailing_zeros()));
                bits &= bits.wrapping_sub(1);
                register
            })
        })
    }

    #[inline]
    fn combine(&self, other: &Self, bits: impl Fn(u64, u64) -> u64) -> Self {
        let (mut left, mut right) = (&self.words[..], &other.words[..]);
        let mut words = SmallVec::new();
        let head = |words: &[(u32, u64)]| words.first().map_or(u32::MAX, |word| word.0);
        while !left.is_empty() || !right.is_empty() {
            let index = head(left).min(head(right));
            let take = |words: &mut &[(u32, u64)]| match head(words) == index {
                true => words.split_off_first().map_or(0, |word| word.1),
                false => 0,
            };
            let word = bits(take(&mut left), take(&mut right));
            if word != 0 {
                words.push((index, word));
            }
        }
        Self { words }
    }

    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a | b)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & b)
    }

    pub fn difference(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }

    /// Becomes `new`, and says whether that is a change.
    pub(crate) fn update(&mut self, new: Self) -> bool {
        std::mem::replace(self, new) != *self
    }
}

impl fmt::Debug for RegisterSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}

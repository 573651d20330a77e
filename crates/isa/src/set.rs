//! One processor's instructions, indexed for look-up. Each part is built when first used.

use crate::codes::{self, Codes};
use crate::field::Field;
use crate::form::{self, Form};
use crate::layout::{Frame, Layout};
use crate::parse::Mnemonics;

use crate::{DecodeError, Encoded, Format, Op, Target, Type};
use std::sync::OnceLock;

/// How many of a word's top bits decide its format, the flat segments apart.
const PREFIX_BITS: u32 = 9;

/// Where a format's opcode is, and where its instructions start in `InstructionSet::ops`.
#[derive(Clone, Copy)]
struct Page {
    /// The opcode, and above it any of the frame's fixed bits that lie outside the prefix.
    key: Field,
    first: u16,
    format: Option<Format>,
    /// Without a literal, SDWA or DPP.
    dwords: u8,
    /// The source fields that can call for one more dword.
    sources: [Field; 2],
    /// Two tests of a word, each as a mask and the bits under it.
    variants: [(u64, u64); 2],
}

/// Everything needed to read and write one processor's code.
pub struct InstructionSet {
    pub(crate) target: Target,
    pub(crate) layout: &'static Layout,
    pub(crate) codes: Codes,
    pages: [Page; 1 << PREFIX_BITS],
    /// The first sources that announce another dword.
    extends: [bool; codes::COUNT],
    ops: Vec<Option<Op>>,
    forms: Box<[OnceLock<Box<[Form]>>]>,
    mnemonics: OnceLock<Mnemonics>,
}

impl InstructionSet {
    pub fn of(target: Target) -> &'static Self {
        static SETS: [OnceLock<Box<InstructionSet>>; 256] = [const { OnceLock::new() }; 256];
        SETS[usize::from(target.processor.elf_mach)]
            .get_or_init(|| Box::new(Self::new(Target::new(target.processor))))
    }

    fn new(target: Target) -> Self {
        let layout = Layout::of(target.generation());
        let unknown = Page {
            key: Field::NONE,
            first: 0,
            format: None,
            dwords: 1,
            sources: [Field::NONE; 2],
            variants: [(0, 0); 2],
        };
        let mut set = Self {
            target,
            layout,
            codes: Codes::new(target),
            pages: [unknown; _],
            extends: std::array::from_fn(|code| layout.extends(code as u32)),
            ops: vec![None],
            forms: Op::ALL.iter().map(|_| OnceLock::new()).collect(),
            mnemonics: OnceLock::new(),
        };
        for frame in layout.frames() {
            set.add_page(frame);
        }
        for &op in Op::ALL {
            let Some(opcode) = op.opcode(target) else {
                continue;
            };
            set.add_op(op, opcode.format, opcode.number);
            if let Some(number) = layout.promote(opcode.format, opcode.number) {
                set.add_op(op, Format::Vop3, number);
            }
        }
        set
    }

    fn add_page(&mut self, frame: &Frame) {
        let rest = frame.prefix_mask & (!0 >> PREFIX_BITS);
        let rest = crate::field::bits((rest.trailing_zeros() % 32) as u8, rest.count_ones() as u8);
        let page = Page {
            key: frame.opcode.then(rest),
            first: self.ops.len() as u16,
            format: Some(if rest.exists() {
                Format::Flat
            } else {
                frame.format
            }),
            dwords: frame.dwords,
            sources: self.layout.extending_sources(frame.format),
            variants: self
                .layout
                .variants(frame.format)
                .map(|(field, value)| (field.mask(), field.place(value))),
        };
        self.ops
            .resize(self.ops.len() + page.key.max() as usize + 1, None);
        let first = Self::prefix(frame.prefix);
        self.pages[first..=first | Self::prefix(!frame.prefix_mask)].fill(page);
    }

    fn add_op(&mut self, op: Op, format: Format, number: u16) {
        let frame = self.layout.frame(format);
        let word = u64::from(frame.prefix) | frame.opcode.place(number.into());
        let index = self.pages[Self::prefix(word as u32)].index(word);
        self.ops[index] = Some(op);
        if op
            .src_types()
            .iter()
            .any(|ty| matches!(ty, Type::K16 | Type::K32))
        {
            // These opcodes lie wholly within the prefix.
            let first = Self::prefix(word as u32);
            let free = Self::prefix(!(frame.prefix_mask | frame.opcode.mask() as u32));
            for page in &mut self.pages[first..=first | free] {
                (page.dwords, page.sources) = (2, [Field::NONE; 2]);
            }
        }
    }

    pub fn target(&self) -> Target {
        self.target
    }

    fn prefix(dword: u32) -> usize {
        (dword >> (32 - PREFIX_BITS)) as usize
    }

    #[inline]
    pub(crate) fn forms(&self, op: Op) -> &[Form] {
        self.forms[op as usize].get_or_init(|| form::forms(op, self.target).into())
    }

    pub(crate) fn mnemonics(&self) -> &Mnemonics {
        self.mnemonics.get_or_init(|| Mnemonics::new(self.target))
    }

    /// How many values [`Self::form_key`] has.
    pub(crate) fn form_keys(&self) -> usize {
        4 * self.ops.len()
    }

    /// A number that depends on a word's opcode and on what most often decides between its forms.
    #[inline]
    pub(crate) fn form_key(&self, word: u64) -> usize {
        let page = &self.pages[Self::prefix(word as u32)];
        let [first, second] = page
            .variants
            .map(|(mask, bits)| usize::from(word & mask == bits));
        4 * page.index(word) + 2 * first + second
    }

    /// The format and the length in bytes that an instruction's first dword announces, whether or
    /// not its opcode exists. It is several times quicker than [`Self::fetch`], and agrees with it
    /// on every canonical instruction. The flat segments count as one format, `Flat`.
    #[inline]
    pub fn skim(&self, dword: u32) -> (Option<Format>, usize) {
        let page = &self.pages[Self::prefix(dword)];
        let [first, second] = page.sources.map(|field| field.get(dword.into()));
        let is_extended =
            self.extends[first as usize % codes::COUNT] | (second == codes::LITERAL.into());
        (
            page.format,
            4 * (usize::from(page.dwords) + usize::from(is_extended)),
        )
    }

    /// Whether skimming from the first dword would land on the one after all of `before`.
    ///
    /// No instruction has more than two dwords. So one starts after any dword that does not announce
    /// a second, and from there on the dwords that do announce one pair off.
    pub fn is_boundary(&self, before: &[[u8; 4]]) -> bool {
        let is_long = |dword: &&[u8; 4]| self.skim(u32::from_le_bytes(**dword)).1 > 4;
        before.iter().rev().take_while(is_long).count() % 2 == 0
    }

    /// Identifies the instruction at the start of `bytes`, without looking at its operands.
    #[inline]
    pub fn fetch(&self, bytes: &[u8]) -> Result<Encoded<'_>, DecodeError> {
        let window = bytes.first_chunk::<8>().copied().unwrap_or_else(|| {
            let mut padded = [0; 8];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded
        });
        let window = u64::from_le_bytes(window);
        let page = &self.pages[Self::prefix(window as u32)];

        let fits = |form: &&Form| (window ^ form.template) & form.identifying == 0;
        let form = self.ops[page.index(window)].and_then(|op| self.forms(op).iter().rfind(fits));
        let encoded = form.map(|form| Encoded::from_window(self, form, window));
        match encoded {
            Some(encoded) if encoded.length() <= bytes.len() => Ok(encoded),
            None if bytes.len() >= 4 => Err(DecodeError::Unknown(window as u32)),
            _ => Err(DecodeError::Truncated),
        }
    }
}

impl Page {
    #[inline]
    fn index(&self, word: u64) -> usize {
        usize::from(self.first) + self.key.get(word) as usize
    }
}

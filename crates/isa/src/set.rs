//! One processor's instructions, indexed for look-up. Each part is built when first used.

use crate::codes::{self, Codes};
use crate::field::{Bits, Field};
use crate::form::{self, Form};
use crate::layout::{self, Frame, Layout};
use crate::parse::Mnemonics;

use crate::{DecodeError, Encoded, Format, Op, Target, Traits, Type};
use std::sync::OnceLock;

/// How many of a word's top bits decide its format, the flat segments apart.
const PREFIX_BITS: u32 = 9;

/// The most dwords that an instruction has.
const MOST_DWORDS: usize = 5;

/// The instructions that start like `v_mfma_ld_scale_b32`.
const SCALED: [Op; 2] = [
    Op::v_mfma_scale_f32_16x16x128_f8f6f4,
    Op::v_mfma_scale_f32_32x32x64_f8f6f4,
];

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
    sources: [Field; 3],
    /// A field that counts further dwords.
    more_dwords: Field,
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
    #[inline]
    pub fn of(target: Target) -> &'static Self {
        static SETS: [OnceLock<Box<InstructionSet>>; 512] = [const { OnceLock::new() }; 512];
        let variant = usize::from(target.true16) << 1 | target.wave_lanes as usize >> 6;
        let (sramecc, xnack) = Default::default();
        SETS[usize::from(target.processor.elf_mach) << 2 | variant].get_or_init(|| {
            Box::new(Self::new(Target {
                sramecc,
                xnack,
                ..target
            }))
        })
    }

    fn new(target: Target) -> Self {
        let layout = Layout::of(target);
        let unknown = Page {
            key: Field::NONE,
            first: 0,
            format: None,
            dwords: 1,
            sources: [Field::NONE; 3],
            more_dwords: Field::NONE,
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
            let Some(opcode) = op.opcode(target).filter(|_| !SCALED.contains(&op)) else {
                continue;
            };
            set.add_op(op, opcode.format, opcode.number);
            let promoted = layout.promote(opcode.format, opcode.number);
            if let Some(number) = promoted.filter(|_| !op.is(Traits::NO_VOP3)) {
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
            format: Some(frame.format),
            dwords: frame.dwords,
            sources: self.layout.extending_sources(frame.format, self.target),
            more_dwords: match frame.format {
                Format::Mimg => self.layout.mimg.nsa,
                _ => Field::NONE,
            },
            variants: self
                .layout
                .variants(frame.format)
                .map(|(field, value)| (field.mask() as u64, field.place(value) as u64)),
        };
        self.ops
            .resize(self.ops.len() + page.key.max() as usize + 1, None);
        let first = Self::prefix(frame.prefix);
        self.pages[first..=first | Self::prefix(!frame.prefix_mask)].fill(page);
    }

    fn add_op(&mut self, op: Op, format: Format, number: u16) {
        let frame = self.layout.frame(format);
        if u32::from(number) > frame.opcode.max() {
            // It is only ever the second half of a dual instruction.
            return;
        }
        let word = Bits::from(frame.prefix) | frame.opcode.place(number.into());
        let index = self.pages[Self::prefix(word as u32)].index(word);
        self.ops[index] = Some(op);
        if format != Format::Vopd
            && op
                .src_types()
                .iter()
                .any(|ty| matches!(ty, Type::K16 | Type::K32))
        {
            // These opcodes lie wholly within the prefix.
            let first = Self::prefix(word as u32);
            let free = Self::prefix(!(frame.prefix_mask | frame.opcode.mask() as u32));
            for page in &mut self.pages[first..=first | free] {
                (page.dwords, page.sources) = (2, [Field::NONE; 3]);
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
    pub(crate) fn form_key(&self, word: Bits) -> usize {
        let page = &self.pages[Self::prefix(word as u32)];
        let [first, second] = page
            .variants
            .map(|(mask, bits)| usize::from(word as u64 & mask == bits));
        4 * page.index(word) + 2 * first + second
    }

    /// The format that an instruction's first dword announces, whether or not its opcode exists.
    /// Formats that share their first nine bits count as one.
    #[inline]
    pub fn format(&self, dword: u32) -> Option<Format> {
        self.pages[Self::prefix(dword)].format
    }

    /// The length in bytes that the start of `code` announces, whether or not its opcode exists. It
    /// is several times quicker than [`Self::fetch`], and agrees with it on every canonical
    /// instruction, but takes a scaled matrix instruction for two.
    #[inline]
    pub fn skim(&self, code: &[u8]) -> usize {
        self.skim_window(window(code))
    }

    #[inline]
    pub(crate) fn skim_window(&self, window: Bits) -> usize {
        let page = &self.pages[Self::prefix(window as u32)];
        let low = Bits::from(window as u64);
        let [first, second, third] = page.sources.map(|field| field.get(low));
        let literal = u32::from(codes::LITERAL);
        let is_extended = self.extends[first as usize % codes::COUNT]
            | (second == literal)
            | (third == literal)
            | (page.format == Some(Format::Vopd) && layout::dual_has_constant(low));
        4 * (usize::from(page.dwords)
            + usize::from(is_extended)
            + page.more_dwords.get(low) as usize)
    }

    /// The first instruction at or after `at` that skimming from `known` would land on.
    ///
    /// It need not start that far back: a place that nothing before it reaches past is a boundary.
    pub fn next_boundary(&self, code: &[u8], known: usize, at: usize) -> usize {
        let is_certain = |&place: &usize| {
            let mut earlier = (known..place).step_by(4).rev().take(MOST_DWORDS - 1);
            earlier.all(|start| start + self.skim(&code[start..]) <= place)
        };
        let mut place = (known..at + 1)
            .step_by(4)
            .rev()
            .find(is_certain)
            .unwrap_or(known);
        while place < at {
            place += self.skim(&code[place..]);
        }
        place
    }

    /// Identifies the instruction at the start of `bytes`, without looking at its operands.
    #[inline]
    pub fn fetch(&self, bytes: &[u8]) -> Result<Encoded<'_>, DecodeError> {
        let window = window(bytes);
        let op = self.ops[self.pages[Self::prefix(window as u32)].index(window)];
        let form_of = |op| {
            let mut forms = self.forms(op).iter();
            forms.rfind(|form| (window ^ form.template) & form.identifying == 0)
        };
        let form = op.and_then(|op| match op {
            Op::v_mfma_ld_scale_b32 => SCALED.into_iter().chain([op]).find_map(form_of),
            _ => form_of(op),
        });
        match form.map(|form| Encoded::from_window(self, form, window)) {
            Some(mut encoded) if encoded.length() <= bytes.len() => {
                if encoded.length() == 4 * MOST_DWORDS {
                    encoded.literal = bytes[16..].first_chunk().copied().map(u32::from_le_bytes);
                }
                Ok(encoded)
            }
            None if bytes.len() >= op.map_or(4, |_| self.skim_window(window)) => {
                Err(DecodeError::Unknown(window as u32))
            }
            _ => Err(DecodeError::Truncated),
        }
    }
}

/// The first four dwords, with zeros past the end.
#[inline]
pub(crate) fn window(bytes: &[u8]) -> Bits {
    Bits::from_le_bytes(bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; _];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    }))
}

impl Page {
    #[inline]
    fn index(&self, word: Bits) -> usize {
        usize::from(self.first) + self.key.get(word) as usize
    }
}

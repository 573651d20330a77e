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
    /// The first source, if some of its values call for one more dword: a literal, SDWA or DPP.
    first_source: Field,
    /// Whether each of the other sources is a literal.
    literals: [BitTest; 2],
    /// A field that counts further dwords.
    more_dwords: Field,
    /// What most often decides between an opcode's forms.
    variants: [BitTest; 2],
}

/// Whether a field of the first two dwords has some value.
#[derive(Clone, Copy)]
struct BitTest {
    mask: u64,
    bits: u64,
}

impl BitTest {
    const NEVER: Self = Self { mask: 0, bits: 1 };

    fn new(field: Field, value: u32) -> Self {
        Self {
            mask: field.mask() as u64,
            bits: field.place(value) as u64,
        }
    }

    #[inline]
    fn passes(self, word: Bits) -> bool {
        word as u64 & self.mask == self.bits
    }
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
            first_source: Field::NONE,
            literals: [BitTest::NEVER; 2],
            more_dwords: Field::NONE,
            variants: [BitTest::NEVER; 2],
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
        let [first_source, others @ ..] = self.layout.extending_sources(frame.format, self.target);
        let page = Page {
            key: frame.opcode.then(rest),
            first: self.ops.len() as u16,
            format: Some(frame.format),
            dwords: frame.dwords,
            first_source,
            literals: others.map(|field| match field.exists() {
                true => BitTest::new(field, codes::LITERAL.into()),
                false => BitTest::NEVER,
            }),
            more_dwords: match frame.format {
                Format::Mimg => self.layout.mimg.nsa,
                _ => Field::NONE,
            },
            variants: self
                .layout
                .variants(frame.format)
                .map(|(field, value)| BitTest::new(field, value)),
        };
        self.ops
            .resize(self.ops.len() + page.key.max() as usize + 1, None);
        let first = Self::prefix(frame.prefix);
        self.pages[first..=first | Self::prefix(!frame.prefix_mask)].fill(page);
    }

    #[inline]
    fn page(&self, dword: u32) -> &Page {
        &self.pages[Self::prefix(dword)]
    }

    fn add_op(&mut self, op: Op, format: Format, number: u16) {
        let frame = self.layout.frame(format);
        if u32::from(number) > frame.opcode.max() {
            // It is only ever the second half of a dual instruction.
            return;
        }
        let word = Bits::from(frame.prefix) | frame.opcode.place(number.into());
        let index = self.page(word as u32).index(word);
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
                (page.dwords, page.first_source) = (2, Field::NONE);
                page.literals = [BitTest::NEVER; 2];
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
        let page = self.page(word as u32);
        let [first, second] = page.variants.map(|test| usize::from(test.passes(word)));
        4 * page.index(word) + 2 * first + second
    }

    /// The format that an instruction's first dword announces, whether or not its opcode exists.
    /// Formats that share their first nine bits count as one.
    #[inline]
    pub fn format(&self, dword: u32) -> Option<Format> {
        self.page(dword).format
    }

    /// The instruction that a first dword announces, for formats whose opcode lies in that dword.
    #[inline]
    pub fn op(&self, dword: u32) -> Option<Op> {
        self.ops[self.page(dword).index(dword.into())]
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
        let page = self.page(window as u32);
        let first = page.first_source.get_run_in_half(window as u64);
        let is_extended = self.extends[first as usize % codes::COUNT]
            | page.literals[0].passes(window)
            | page.literals[1].passes(window)
            | (page.format == Some(Format::Vopd) && layout::dual_has_constant(window));
        4 * (usize::from(page.dwords)
            + usize::from(is_extended)
            + page.more_dwords.get_run_in_half(window as u64) as usize)
    }

    /// The first instruction at or after `at` that skimming from `known` would land on. They are whole dwords apart.
    ///
    /// It need not skim from that far back. If none of the dwords just before a place, read as the start
    /// of an instruction, would reach past it, then an instruction starts there whichever of them is one.
    pub fn next_boundary(&self, code: &[u8], known: usize, at: usize) -> usize {
        let is_certain = |place: usize| {
            let mut reaches_past = false;
            for back in (1..MOST_DWORDS).map(|dwords| 4 * dwords) {
                reaches_past |= known + back <= place && self.skim(&code[place - back..]) > back;
            }
            !reaches_past
        };
        let mut place = at.max(known);
        while !is_certain(place) {
            place -= 4;
        }
        while place < at {
            place += self.skim(&code[place..]);
        }
        place
    }

    /// Identifies the instruction at the start of `bytes`, without looking at its operands.
    #[inline]
    pub fn fetch(&self, bytes: &[u8]) -> Result<Encoded<'_>, DecodeError> {
        let window = window(bytes);
        let op = self.ops[self.page(window as u32).index(window)];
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
        usize::from(self.first) + self.key.get_in_half(word as u64) as usize
    }
}

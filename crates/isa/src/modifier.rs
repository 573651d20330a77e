//! Modifiers: everything in an instruction that is neither opcode nor operand.

macro_rules! modifiers {
    ($($(#[$doc:meta])* $modifier:ident $name:literal,)*) => {
        /// A modifier, whose value is a small number. Those marked "by source" hold one bit for
        /// each source.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Modifier {
            $($(#[$doc])* $modifier,)*
        }

        impl Modifier {
            pub const ALL: &[Self] = &[$(Self::$modifier),*];
            pub(crate) const NAMES: [&[u8]; Self::ALL.len()] = [$($name),*];

            #[inline]
            pub(crate) fn named(name: &[u8]) -> Option<Self> {
                match name {
                    $($name => Some(Self::$modifier),)*
                    _ => None,
                }
            }
        }
    };
}

modifiers! {
    /// In bytes; signed where the format allows. `ds_swizzle_b32` keeps its pattern here.
    Offset b"offset",
    /// The first of an LDS instruction's two offsets, in elements.
    Offset0 b"offset0",
    Offset1 b"offset1",
    /// By source. For packed math, `neg_lo`.
    Neg b"neg_lo",
    /// By source.
    Abs b"abs",
    /// By source.
    Sext b"sext",
    /// By source. In VOP3, bit 3 selects the destination's half.
    OpSel b"op_sel",
    /// By source.
    OpSelHi b"op_sel_hi",
    /// By source.
    NegHi b"neg_hi",
    Clamp b"clamp",
    Omod b"mul",
    /// Interpolates the high half of an attribute.
    High b"high",
    DstSel b"dst_sel",
    DstUnused b"dst_unused",
    Src0Sel b"src0_sel",
    Src1Sel b"src1_sel",
    DppControl b"quad_perm",
    RowMask b"row_mask",
    BankMask b"bank_mask",
    BoundControl b"bound_ctrl",
    Glc b"glc",
    Slc b"slc",
    Lds b"lds",
    Tfe b"tfe",
    Nv b"nv",
    Gds b"gds",
    Offen b"offen",
    Idxen b"idxen",
    Addr64 b"addr64",
    /// A typed buffer's data format, with its number format from bit 4.
    Format b"format",
    Dmask b"dmask",
    Unorm b"unorm",
    Da b"da",
    R128 b"r128",
    A16 b"a16",
    Lwe b"lwe",
    D16 b"d16",
    Done b"done",
    Compr b"compr",
    Vm b"vm",
    RowEn b"row_en",
    Dlc b"dlc",
    Scc b"scc",
    /// CDNA3's cache policy: two bits of scope, and a hint. On an atomic, `sc0` means `glc`.
    Sc0 b"sc0",
    Sc1 b"sc1",
    Nt b"nt",
    /// RDNA4's cache hint. On an atomic, bit 0 means `glc`.
    Th b"th",
    Scope b"scope",
    /// DPP reads inactive lanes too.
    Fi b"fi",
    Dim b"dim",
    /// A matrix instruction's broadcast of A's blocks, and its permutation of B's lanes. Where
    /// the name leaves the formats open, `Cbsz` gives A's and `Blgp` B's.
    Cbsz b"cbsz",
    Abid b"abid",
    Blgp b"blgp",
    /// By source.
    MatrixNeg b"neg",
    IndexKey b"index_key",
    TruthTable b"bitop3",
    ByteSel b"byte_sel",
    /// The destination field of a `v_cmpx` that writes only EXEC.
    UnusedSdst b"unused_sdst",
    /// The two bits of a scaled matrix instruction that would select parts of a third scale.
    UnusedSel b"unused_sel",
    WaitExp b"wait_exp",
    WaitVdst b"wait_vdst",
    WaitVaVdst b"wait_va_vdst",
    WaitVmVsrc b"wait_vm_vsrc",
}

impl Modifier {
    /// Its name in the text. `Omod` and `DppControl` have others too.
    pub fn name(self) -> &'static str {
        str::from_utf8(Self::NAMES[self as usize]).expect("names are ASCII")
    }

    /// Its place in a set of modifiers.
    pub(crate) const fn bit(self) -> u64 {
        1 << self as u8
    }
}

/// A value for every modifier. Those that the instruction lacks are zero.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Modifiers {
    offset: i32,
    dpp_control: i32,
    narrow: [u8; Modifier::ALL.len()],
}

impl Default for Modifiers {
    fn default() -> Self {
        Self {
            offset: 0,
            dpp_control: 0,
            narrow: [0; Modifier::ALL.len()],
        }
    }
}

impl std::fmt::Debug for Modifiers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let all = Modifier::ALL.iter().map(|&name| (name, self.get(name)));
        let set = all.filter(|&(_, value)| value != 0);
        f.debug_map().entries(set).finish()
    }
}

impl Modifiers {
    pub fn get(&self, modifier: Modifier) -> i32 {
        match modifier {
            Modifier::Offset => self.offset,
            Modifier::DppControl => self.dpp_control,
            _ => self.narrow[modifier as usize].into(),
        }
    }

    pub fn set(&mut self, modifier: Modifier, value: i32) {
        match modifier {
            Modifier::Offset => self.offset = value,
            Modifier::DppControl => self.dpp_control = value,
            _ => self.narrow[modifier as usize] = value as u8,
        }
    }
}

/// A factor for a float result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Omod {
    None,
    Mul2,
    Mul4,
    Div2,
}

/// The part of a register that SDWA reads or writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Select {
    Byte(u8),
    Word(u8),
    Dword,
}

impl Select {
    /// The value of a modifier that selects this.
    pub fn field(self) -> i32 {
        match self {
            Self::Byte(byte) => byte.into(),
            Self::Word(word) => 4 + i32::from(word),
            Self::Dword => 6,
        }
    }

    pub(crate) fn from_field(field: i32) -> Self {
        match field {
            0..4 => Self::Byte(field as u8),
            4 | 5 => Self::Word(field as u8 - 4),
            _ => Self::Dword,
        }
    }
}

/// What SDWA puts in the rest of the destination.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unused {
    Pad,
    SignExtend,
    Preserve,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sdwa {
    pub dst: Select,
    pub unused: Unused,
    pub src: [Select; 2],
}

/// Which lane's first source each lane reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DppControl {
    QuadPermute([u8; 4]),
    RowShiftLeft(u8),
    RowShiftRight(u8),
    RowRotateRight(u8),
    WaveShiftLeft,
    WaveRotateLeft,
    WaveShiftRight,
    WaveRotateRight,
    RowMirror,
    RowHalfMirror,
    RowBroadcast15,
    RowBroadcast31,
    /// This lane of the row: `row_share`, or on CDNA `row_newbcast`.
    RowShare(u8),
    RowXor(u8),
    /// `dpp8`: three bits for each lane of eight.
    Octet(u32),
}

impl DppControl {
    /// Marks a value of [`Modifier::DppControl`] as `dpp8`'s.
    pub(crate) const OCTET: i32 = 1 << 24;

    pub(crate) fn from_field(field: i32) -> Option<Self> {
        let low = field as u8;
        Some(match field {
            0..=0xff => Self::QuadPermute([0, 2, 4, 6].map(|shift| low >> shift & 3)),
            0x101..=0x10f => Self::RowShiftLeft(low & 15),
            0x111..=0x11f => Self::RowShiftRight(low & 15),
            0x121..=0x12f => Self::RowRotateRight(low & 15),
            0x130 => Self::WaveShiftLeft,
            0x134 => Self::WaveRotateLeft,
            0x138 => Self::WaveShiftRight,
            0x13c => Self::WaveRotateRight,
            0x140 => Self::RowMirror,
            0x141 => Self::RowHalfMirror,
            0x142 => Self::RowBroadcast15,
            0x143 => Self::RowBroadcast31,
            0x150..=0x15f => Self::RowShare(low & 15),
            0x160..=0x16f => Self::RowXor(low & 15),
            Self::OCTET.. => Self::Octet((field - Self::OCTET) as u32),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dpp {
    pub control: DppControl,
    pub row_mask: u8,
    pub bank_mask: u8,
    /// A lane with no valid source reads zero. Without it, such a lane is not written.
    pub bound_control: bool,
    /// An inactive lane is a valid source.
    pub fetches_inactive: bool,
}

//! The processor table. Code elsewhere asks for a named feature, never for a version number.

#[macro_use]
mod features;
mod rows;

pub use features::Features;
pub use rows::{PROCESSORS, VLIW_PROCESSORS};

/// A family of processors that share one set of encodings and opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// GCN1, Southern Islands.
    Gfx6,
    /// GCN2, Sea Islands.
    Gfx7,
    /// GCN3 and GCN4, Volcanic Islands and Polaris.
    Gfx8,
    /// GCN5, Vega, and the CDNA chips that extend it.
    Gfx9,
    /// RDNA1 and RDNA2.
    Gfx10,
    /// RDNA3 and RDNA3.5.
    Gfx11,
    /// RDNA4.
    Gfx12,
}

/// One row of the processor table.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    pub name: &'static str,
    /// Names of the chips that it covers.
    pub chips: &'static [&'static str],
    /// Names under which cards with those chips are sold.
    pub cards: &'static [&'static str],
    /// Of the largest of those chips. On RDNA these are work-group processors, of two units each.
    pub compute_units: u32,
    /// How many times slower its f64 arithmetic is than that of the fastest chips.
    pub f64_slowdown: u32,
    /// How many SGPRs the text can name as `s0` and up.
    pub named_sgprs: u32,
    /// The most SGPRs that a kernel can ask for, with those that hold VCC and its like.
    pub most_sgprs: u32,
    /// `EF_AMDGPU_MACH` in a code object's header.
    pub elf_mach: u8,
    /// Major, minor and stepping.
    pub version: [u8; 3],
    /// A [`VLIW`](Features::VLIW) chip has the oldest, whose capacities are nearest to its own.
    pub generation: Generation,
    pub features: Features,
    /// The most LDS that one work-group can have.
    pub lds_bytes: u32,
    /// A work-group gets its LDS in blocks of this many bytes.
    pub lds_granule: u32,
    /// Unless a kernel chooses otherwise.
    pub wave_lanes: u32,
}

impl Processor {
    /// Every processor can name at least this many SGPRs.
    pub const FEWEST_NAMED_SGPRS: u32 = 102;

    const fn new(
        name: &'static str,
        elf_mach: u8,
        version: [u8; 3],
        compute_units: u32,
        own: Features,
    ) -> Self {
        let (generation, shared) = match version[0] {
            6 => (Generation::Gfx6, Features::GFX6),
            7 => (Generation::Gfx7, Features::GFX7),
            8 => (Generation::Gfx8, Features::GFX8),
            9 => (Generation::Gfx9, Features::GFX9),
            10 => (Generation::Gfx10, Features::GFX10),
            11 => (Generation::Gfx11, Features::GFX11),
            _ => (Generation::Gfx12, Features::GFX12),
        };
        let features = shared.union(own);
        Self {
            name,
            chips: &[],
            cards: &[],
            compute_units,
            f64_slowdown: match () {
                _ if features.contains(Features::HALF_RATE_F64) => 1,
                _ if features.contains(Features::QUARTER_RATE_F64) => 2,
                _ if features.contains(Features::EIGHTH_RATE_F64) => 4,
                _ => 8,
            },
            named_sgprs: match generation {
                Generation::Gfx6 | Generation::Gfx7 => 104,
                Generation::Gfx8 | Generation::Gfx9 => Self::FEWEST_NAMED_SGPRS,
                _ => 106,
            },
            most_sgprs: match generation {
                _ if features.contains(Features::SGPR_INIT_BUG) => 96,
                Generation::Gfx6 | Generation::Gfx7 => 104,
                Generation::Gfx8 | Generation::Gfx9 => 112,
                _ => 108,
            },
            elf_mach,
            version,
            generation,
            features,
            lds_bytes: match generation {
                Generation::Gfx6 => 32 << 10,
                _ if features.contains(Features::CDNA4) => 160 << 10,
                _ => 64 << 10,
            },
            lds_granule: match generation {
                Generation::Gfx6 => 256,
                _ if features.contains(Features::CDNA4) => 1280,
                _ if features.contains(Features::RDNA2) => 1024,
                _ => 512,
            },
            wave_lanes: if features.contains(Features::WAVE32) {
                32
            } else {
                64
            },
        }
    }

    /// Whether a name is its own, or that of one of its chips or cards. Case and separators do not
    /// count, and a card may be named with the brand, or without `rx`: `Radeon RX 7900 XTX`, `7900xtx`.
    pub fn is_named(&self, name: &str) -> bool {
        let plain = |name: &str| name.replace([' ', '_', '-'], "").to_ascii_lowercase();
        let model = |name: &str| {
            let words = ["amd", "radeon", "instinct", "firepro", "ai", "pro", "rx"];
            let without = |rest: String, word| rest.strip_prefix(word).unwrap_or(&rest).to_owned();
            words.into_iter().fold(plain(name), without)
        };
        let (as_chip, as_card) = (plain(name), model(name));
        let mut names = [self.name].into_iter().chain(self.chips.iter().copied());
        names.any(|own| plain(own) == as_chip) || self.cards.iter().any(|own| model(own) == as_card)
    }

    /// Whether code for this processor runs on `other`.
    pub fn covers(&self, other: &Self) -> bool {
        let family = |processor: &Self| {
            let later = processor.features.intersection(with!(CDNA1 CDNA3 RDNA2));
            (processor.generation, later)
        };
        self == other || self.features.contains(Features::GENERIC) && family(self) == family(other)
    }
}

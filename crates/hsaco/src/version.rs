//! Code object versions, and how each of them spells a target.

use crate::Error;
use std::fmt;
use wavesmith_isa::{Features, PROCESSORS, Setting, Target, TargetError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Version {
    V2 = 2,
    V3,
    /// The newest that every ROCm since 4.1 loads.
    #[default]
    V4,
    V5,
    V6,
}

const TRIPLE: &str = "amdgcn-amd-amdhsa--";
const MACH_MASK: u32 = 0xff;
const XNACK_V2: u32 = 1;
const XNACK_SHIFT: u32 = 8;
const SRAMECC_SHIFT_V3: u32 = 9;
const SRAMECC_SHIFT: u32 = 10;
const GENERIC_VERSION_SHIFT: u32 = 24;

impl Version {
    pub fn from_number(number: u32) -> Result<Self, Error> {
        [Self::V2, Self::V3, Self::V4, Self::V5, Self::V6]
            .into_iter()
            .find(|version| version.number() == number)
            .ok_or(Error::UnknownVersion(number))
    }

    pub fn number(self) -> u32 {
        self as u32
    }

    /// The value of `amdhsa.version` in the metadata, or of `Version` in version 2.
    pub fn metadata_version(self) -> [u32; 2] {
        match self {
            Self::V2 | Self::V3 => [1, 0],
            Self::V4 => [1, 1],
            Self::V5 | Self::V6 => [1, 2],
        }
    }

    /// The target as `.amdgcn_target` and `amdhsa.target` spell it.
    pub fn target_id(self, target: Target) -> String {
        if self >= Self::V4 {
            return format!("{TRIPLE}{target}");
        }
        let on = |feature, setting, name| {
            if target.has(feature) && setting != Setting::Off {
                name
            } else {
                ""
            }
        };
        let xnack = on(Features::XNACK, target.xnack, "+xnack");
        let sramecc = on(Features::SRAMECC, target.sramecc, "+sram-ecc");
        format!("{TRIPLE}{}{xnack}{sramecc}", target.processor.name)
    }

    /// Reads `amdgcn-amd-amdhsa--gfx906:xnack-`, or the older `amdgcn-amd-amdhsa--gfx906+xnack`.
    pub fn parse_target_id(id: &str) -> Result<Target, TargetError> {
        let name = id
            .strip_prefix(TRIPLE)
            .ok_or_else(|| TargetError::UnknownProcessor(id.to_owned()))?;
        if name.contains(':') {
            return name.parse();
        }
        let mut parts = name.split('+');
        let processor = parts.next().unwrap_or_default().to_owned();
        parts
            .fold(processor, |name, feature| {
                format!("{name}:{}+", feature.replace('-', ""))
            })
            .parse()
    }

    /// The target that version 2 means by major, minor and stepping.
    pub fn target_of_isa(isa: [u32; 3]) -> Option<Target> {
        let (version, xnack) = match isa {
            [8, 0, 0] => ([8, 0, 2], Setting::Any),
            [8, 0, 4] => ([8, 0, 3], Setting::Any),
            [9, 0, odd @ (1 | 3 | 5 | 7)] => ([9, 0, odd - 1], Setting::On),
            _ => (isa, Setting::Any),
        };
        let processor = PROCESSORS
            .iter()
            .find(|processor| processor.version.map(u32::from) == version)?;
        Some(Target {
            xnack,
            ..Target::new(processor)
        })
    }

    /// The major, minor and stepping by which version 2 names a target.
    pub fn isa_of_target(target: Target) -> [u32; 3] {
        let [major, minor, stepping] = target.processor.version.map(u32::from);
        let with_xnack = [major, minor, stepping + 1];
        match Self::target_of_isa(with_xnack) {
            Some(other) if other.processor == target.processor && target.xnack == Setting::On => {
                with_xnack
            }
            _ => [major, minor, stepping],
        }
    }

    /// The ELF header's `e_flags`.
    pub(crate) fn flags(self, target: Target) -> u32 {
        let field = |feature, setting| match (self, setting) {
            _ if !target.has(feature) => 0,
            (Self::V2, _) => u32::from(setting == Setting::On),
            (Self::V3, _) => u32::from(setting != Setting::Off),
            (_, Setting::Any) => 1,
            (_, Setting::Off) => 2,
            (_, Setting::On) => 3,
        };
        let sramecc_shift = if self < Self::V4 {
            SRAMECC_SHIFT_V3
        } else {
            SRAMECC_SHIFT
        };
        u32::from(target.processor.elf_mach)
            | u32::from(target.has(Features::GENERIC)) << GENERIC_VERSION_SHIFT
            | field(Features::XNACK, target.xnack) << XNACK_SHIFT
            | field(Features::SRAMECC, target.sramecc) << sramecc_shift
    }

    /// Names a processor that the table lacks, from the target in the file's metadata.
    pub(crate) fn name_unknown(error: Error, file: &[u8]) -> Error {
        let Some(start) = memchr::memmem::find(file, TRIPLE.as_bytes()) else {
            return error;
        };
        let name = file[start + TRIPLE.len()..].iter().take(32);
        let name = name.take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-');
        match name.map(|&byte| char::from(byte)).collect::<String>() {
            name if name.parse::<Target>().is_err() => Error::UnknownProcessor(name),
            _ => error,
        }
    }

    pub(crate) fn target_of_flags(
        self,
        flags: u32,
        isa: Option<[u32; 3]>,
    ) -> Result<Target, Error> {
        let mut target = match isa {
            Some(isa @ [major, minor, stepping]) => Self::target_of_isa(isa).ok_or_else(|| {
                Error::UnknownProcessor(format!("ISA version {major}.{minor}.{stepping}"))
            })?,
            None => {
                let mach = flags & MACH_MASK;
                PROCESSORS
                    .iter()
                    .find(|processor| u32::from(processor.elf_mach) == mach)
                    .map(Target::new)
                    .ok_or_else(|| Error::UnknownProcessor(format!("EF_AMDGPU_MACH {mach:#x}")))?
            }
        };
        let switch = |on| if on { Setting::On } else { Setting::Off };
        let setting = |shift: u32| match flags >> shift & 3 {
            2 => Setting::Off,
            3 => Setting::On,
            _ => Setting::Any,
        };
        let xnack_bit = flags >> XNACK_SHIFT & 1 != 0;
        let (xnack, sramecc) = match self {
            // Version 2 objects mark XNACK in two ways: LLVM used version 3's bit, and AMD's HSAIL finalizer a bit
            // of its own.
            Self::V2 => (
                switch(target.xnack == Setting::On || xnack_bit || flags & !2 == XNACK_V2),
                Setting::Any,
            ),
            Self::V3 => (
                switch(xnack_bit),
                switch(flags >> SRAMECC_SHIFT_V3 & 1 != 0),
            ),
            _ => (setting(XNACK_SHIFT), setting(SRAMECC_SHIFT)),
        };
        if target.has(Features::XNACK) {
            target.xnack = xnack;
        }
        if target.has(Features::SRAMECC) {
            target.sramecc = sramecc;
        }
        Ok(target)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number().fmt(f)
    }
}

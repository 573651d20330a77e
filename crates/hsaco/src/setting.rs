//! The settings by which source text describes a kernel descriptor, and the values that each takes.

use crate::{Field, KernelAbi, Layout};
use wavesmith_isa::{Features, Generation, Setting, Target};

/// What a line of `.amdhsa_kernel` or `.amd_kernel_code_t` sets. Most set a field as it is. From the
/// others, the assembler derives the fields that count registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    Field(Field),
    NextFreeVgpr,
    NextFreeSgpr,
    AccumulatorOffset,
    ReserveVcc,
    ReserveFlatScratch,
    ReserveXnackMask,
}

const MAX_VGPRS: u64 = 256;

impl Key {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let counts = [
            Self::NextFreeVgpr,
            Self::NextFreeSgpr,
            Self::AccumulatorOffset,
            Self::ReserveVcc,
            Self::ReserveFlatScratch,
            Self::ReserveXnackMask,
        ];
        Field::ALL.iter().copied().map(Self::Field).chain(counts)
    }

    /// The directive that sets it inside `.amdhsa_kernel`.
    pub fn directive(self) -> Option<&'static str> {
        Some(match self {
            Self::Field(field) => return field.directive(),
            Self::NextFreeVgpr => ".amdhsa_next_free_vgpr",
            Self::NextFreeSgpr => ".amdhsa_next_free_sgpr",
            Self::AccumulatorOffset => ".amdhsa_accum_offset",
            Self::ReserveVcc => ".amdhsa_reserve_vcc",
            Self::ReserveFlatScratch => ".amdhsa_reserve_flat_scratch",
            Self::ReserveXnackMask => ".amdhsa_reserve_xnack_mask",
        })
    }
}

/// Gives the value back as its field holds it, or says what the setting takes.
pub fn check_setting(key: Key, value: i64, layout: Layout, target: Target) -> Result<u64, String> {
    let most = match key {
        Key::Field(field) if !field.exists_on(target) => 0,
        Key::Field(Field::CallConvention) if value == -1 => u64::MAX,
        Key::Field(Field::WorkItemIds) => 2,
        Key::Field(Field::UserSgprCount) => KernelAbi::MAX_USER_SGPRS.into(),
        Key::Field(Field::GroupSegmentSize) => target.processor.lds_bytes.into(),
        Key::Field(Field::PreloadLength) => KernelAbi::MAX_USER_SGPRS.into(),
        Key::Field(Field::PrefetchedLines) if target.generation() == Generation::Gfx11 => 63,
        Key::Field(field) => field.bits(layout).map_or(0, |bits| bits.max()),
        Key::NextFreeVgpr => MAX_VGPRS << u8::from(target.has(Features::UNIFIED_REGISTERS)),
        Key::AccumulatorOffset if !target.has(Features::UNIFIED_REGISTERS) => 0,
        Key::AccumulatorOffset if value == 0 || value % 4 != 0 => {
            return Err(format!(
                "expected a multiple of 4 from 4 to 256, found {value}"
            ));
        }
        Key::AccumulatorOffset => MAX_VGPRS,
        Key::NextFreeSgpr => target.processor.most_sgprs.into(),
        Key::ReserveXnackMask if target.xnack == Setting::On && value == 0 => {
            return Err(format!("{target} needs XNACK_MASK to be reserved"));
        }
        Key::ReserveVcc | Key::ReserveFlatScratch | Key::ReserveXnackMask => 1,
    };
    if value as u64 > most {
        return Err(format!(
            "expected a value from 0 to {most} on {}, found {value}",
            target.processor.name
        ));
    }
    Ok(value as u64)
}

//! Image instructions, which address texels through an image's descriptor.

mod coordinates;
mod filter;
pub mod host;
mod levels;
mod refusal;
mod resource;
mod sampler;

use super::{Transfer, order_coherent_load};
use crate::Refusal;
use crate::wave::Wave;
use coordinates::Coordinates;
use refusal::Unsupported;
use resource::{Image, Texel};
use wavesmith_ir::{AccessKind, AtomicOp, Val};
use wavesmith_isa::descriptor::ImageFields;
use wavesmith_isa::{Generation, Instruction, Modifier, Op::*, OpClass, Traits, Type, role};

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let op = instruction.op;
    match op {
        image_get_lod | image_msaa_load => return Err(Refusal::Graphics),
        // The manuals do not say which texels of a row these take.
        image_gather4h | image_gather4h_pck | image_gather8h_pck => return Err(Refusal::Undefined),
        _ if op.class() == OpClass::RayTrace => return Err(Refusal::Graphics),
        _ if instruction.has(Modifier::Tfe) || instruction.has(Modifier::Lwe) => {
            return Err(Refusal::Graphics);
        }
        _ => {}
    }
    let fields = ImageFields::of(wave.machine.target).ok_or(Refusal::Undefined)?;
    let atomic = match op.is(Traits::ATOMIC) {
        true => Some(atomic_transfer(wave, instruction)?),
        false => None,
    };
    let image = Image::read(wave, instruction, fields);
    let coordinates = Coordinates::read(wave, instruction, &image);
    if op == image_get_resinfo {
        let sizes = image.sizes_of(coordinates.level);
        deliver(wave, instruction, &image, chosen(instruction, sizes));
        return Ok(());
    }
    order_coherent_load(wave, instruction);
    if op.src_types()[role::SAMPLER] != Type::Absent {
        let channels = filter::sample(wave, instruction, &image, &coordinates);
        deliver(wave, instruction, &image, channels);
        return Ok(());
    }
    let writes_srgb = image.format.number.is_srgb() & wave.b.bool(converts_to_store(instruction));
    let misfits = atomic.map_or(wave.b.bool(false), |transfer| {
        image.is_bound & image.format.bytes.differs(u32::from(transfer.bytes))
    });
    let own = [
        (writes_srgb, Unsupported::SrgbStore),
        (misfits, Unsupported::AtomicSize),
    ];
    refusal::check(wave, &image, &own);
    let texel = image.texel_at(wave, &coordinates);
    match atomic {
        Some(transfer) => {
            let data = wave.read_dwords(instruction.src[role::DATA]);
            let old = image.address(wave, texel).access(transfer, &data);
            wave.write_dwords(instruction.dst[0], &old);
        }
        None if op.is(Traits::STORES) => store(wave, instruction, &image, texel),
        None => load(wave, instruction, &image, texel),
    }
    Ok(())
}

/// An atomic's `dmask` counts the dwords of all its operands.
fn atomic_transfer(wave: &Wave, instruction: &Instruction) -> Result<Transfer, Refusal> {
    let transfer = Transfer::of(wave, instruction)?;
    let is_pair = matches!(
        transfer.kind,
        AccessKind::Atomic(AtomicOp::HalvesAdd | AtomicOp::BrainHalvesAdd)
    );
    let bytes = match (mask_of(instruction), instruction.op.is(Traits::COMPARES)) {
        (0b1, false) | (0b11, true) => 4,
        (0b11, false) | (0b1111, true) if !is_pair => 8,
        _ => return Err(Refusal::BadOperand("its `dmask` does not fit an atomic")),
    };
    Ok(Transfer { bytes, ..transfer })
}

fn mask_of(instruction: &Instruction) -> u32 {
    instruction.modifiers.get(Modifier::Dmask) as u32
}

/// The channels that `dmask` names, in the order of their registers.
fn masked(instruction: &Instruction) -> impl Iterator<Item = usize> {
    let mask = mask_of(instruction);
    (0..4).filter(move |channel| mask >> channel & 1 == 1)
}

/// An instruction that names no channel gets one zero.
fn chosen<'b>(instruction: &Instruction, channels: [Val<'b>; 4]) -> Vec<Val<'b>> {
    match mask_of(instruction) {
        0 => vec![channels[0].like(0)],
        _ => masked(instruction).map(|index| channels[index]).collect(),
    }
}

fn deliver<'b>(
    wave: &mut Wave<'b>,
    instruction: &Instruction,
    image: &Image<'b>,
    mut channels: Vec<Val<'b>>,
) {
    if instruction.has(Modifier::D16) {
        channels = (image.format).narrowed(wave, &channels, 0, |wave| wave.b.b32(0));
    }
    wave.write_dwords(instruction.dst[0], &channels);
}

fn load<'b>(wave: &mut Wave<'b>, instruction: &Instruction, image: &Image<'b>, texel: Texel<'b>) {
    let (mut dwords, format) = (image.load(wave, texel), image.format);
    let channels = match instruction.op {
        image_load_pck | image_load_mip_pck => dwords,
        image_load_pck_sgn | image_load_mip_pck_sgn => {
            let spare = wave.b.b32(32) - (format.bytes.min_u(4) << 3);
            dwords[0] = (dwords[0] << spare).sar(spare);
            dwords
        }
        _ => format.channels(format.decode(dwords)),
    };
    deliver(wave, instruction, image, chosen(instruction, channels));
}

fn converts_to_store(instruction: &Instruction) -> bool {
    matches!(instruction.op, image_store | image_store_mip)
}

fn store<'b>(wave: &mut Wave<'b>, instruction: &Instruction, image: &Image<'b>, texel: Texel<'b>) {
    let mut given = wave.read_dwords(instruction.src[role::DATA]);
    if instruction.has(Modifier::D16) {
        given = (image.format).widened(wave, &given, masked(instruction).count(), 0);
    }
    // A texel is always written whole. RDNA4 fills it up with the first register.
    let repeats_first = wave.machine.target.generation() >= Generation::Gfx12;
    let filler = given.first().copied().filter(|_| repeats_first);
    let mut channels = [filler.unwrap_or(wave.b.b32(0)); 4];
    for (channel, value) in masked(instruction).zip(given) {
        channels[channel] = value;
    }
    let dwords = match converts_to_store(instruction) {
        true => image.format.encode(channels),
        false => channels,
    };
    image.store(wave, texel, dwords);
}

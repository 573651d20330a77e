//! Buffer instructions, which address memory through a resource descriptor.

use super::{Address, Transfer, lds, order_coherent_load, typed};
use crate::Refusal;
use crate::wave::Wave;
use wavesmith_ir::{AccessKind, Space, Val};
use wavesmith_isa::{Features, Instruction, Modifier, Op::*, OpClass, Operand, Target, Type, role};

/// A buffer resource descriptor.
#[derive(Clone, Copy)]
pub(super) struct Resource<'b>([Val<'b>; 4], Target);

impl<'b> Resource<'b> {
    pub fn read(wave: &mut Wave<'b>, operand: Operand) -> Result<Self, Refusal> {
        let dwords = wave.read_dwords(operand).try_into();
        dwords
            .map(|dwords| Self(dwords, wave.machine.target))
            .map_err(|_| Refusal::BadOperand("a buffer resource is four SGPRs"))
    }

    pub fn base(self) -> Val<'b> {
        self.0[0].pack(self.0[1] & 0xffff)
    }

    pub fn stride(self) -> Val<'b> {
        let (stride, scale) = (self.0[1].field(16, 14), self.0[3].field(18, 2));
        match self.1.has(Features::STRIDE_SCALE) {
            true => stride << (stride.like(0x5320) >> (scale << 2)).field(0, 4),
            false => stride,
        }
    }

    pub fn records(self) -> Val<'b> {
        self.0[2]
    }

    /// As an instruction's `format` gives it.
    pub fn format(self) -> Val<'b> {
        match self.1.has(Features::RDNA_BUFFERS) {
            true => self.0[3].field(12, 7 - u32::from(self.1.has(Features::WIDE_SWIZZLE))),
            false => self.data_format() | (self.0[3].field(12, 3) << 4),
        }
    }

    /// Zero for no format.
    fn data_format(self) -> Val<'b> {
        match self.1.has(Features::RDNA_BUFFERS) {
            true => self.format(),
            false => self.0[3].field(15, 4),
        }
    }

    pub fn selectors(self) -> Val<'b> {
        self.0[3].field(0, 12)
    }

    /// Takes its format and its way of addressing as known, where the block can.
    fn of_guessed_kind(mut self, wave: &mut Wave<'b>) -> Self {
        self.0[1] = wave.guess_bits(self.0[1], 0xffff_0000);
        self.0[3] = wave.guess(self.0[3]);
        self
    }

    fn swizzles(self) -> Val<'b> {
        match self.1.has(Features::WIDE_SWIZZLE) {
            true => self.0[1].bit(30),
            false => self.0[1].bit(31),
        }
    }

    /// Of the bytes in a swizzled element.
    fn element_log(self) -> Val<'b> {
        match () {
            _ if self.1.has(Features::WIDE_SWIZZLE) => self.0[1].bit(31).select(4, 2),
            _ if self.1.has(Features::GFX9_BUFFERS) => self.0[1].like(2),
            _ => self.0[3].field(19, 2) + 1,
        }
    }

    fn adds_lane(self) -> Val<'b> {
        self.0[3].bit(23)
    }
}

pub(crate) fn execute(wave: &mut Wave, instruction: &Instruction) -> Result<(), Refusal> {
    let Instruction { op, src, .. } = *instruction;
    match op {
        // These reach only the wave's own group, which needs no fence to see its writes.
        buffer_gl0_inv => return Ok(()),
        buffer_inv if !instruction.has(Modifier::Sc1) => return Ok(()),
        // There are no caches, but these are how a wave releases and acquires.
        buffer_wbinvl1 | buffer_wbinvl1_vol | buffer_wbinvl1_sc | buffer_wbl2 | buffer_invl2
        | buffer_inv | buffer_gl1_inv => {
            wave.b.marker(wavesmith_ir::Op::Fence);
            return Ok(());
        }
        _ if instruction.has(Modifier::Tfe) => return Err(Refusal::Graphics),
        _ => {}
    }
    let element = Element::read(wave, instruction)?;
    order_coherent_load(wave, instruction);
    if element.is_typed {
        typed::execute(wave, instruction, element);
        return Ok(());
    }
    let transfer = Transfer::of(wave, instruction)?;
    let data = match op {
        buffer_store_lds_dword => {
            lds::in_place_of_register(wave, instruction, AccessKind::Load, &[])
        }
        _ => transfer.data(wave, src[role::DATA]),
    };
    let loaded = match element.position {
        Position::Wide(_) => element.address(wave, 0).access(transfer, &data),
        Position::Record {
            index: None,
            offset,
        } if offset.is_uniform() && is_misaligned(transfer, element.constant_offset) => {
            in_aligned_pieces(wave, element, transfer, &data)
        }
        Position::Record { .. } => transfer.by_dword(&data, |byte| element.address(wave, byte)),
    };
    lds::deliver_to_register_or_lds(wave, instruction, transfer, loaded);
    Ok(())
}

fn is_misaligned(transfer: Transfer, offset: i32) -> bool {
    transfer.bytes == 4 && offset % 4 != 0 && !matches!(transfer.kind, AccessKind::Atomic(_))
}

/// In scratch memory, each lane's consecutive dwords lie far apart. Compilers put dwords at any
/// offset there, and one that straddles two of them takes a back end's slow path. So this moves it
/// as bytes or halves, none of which straddles.
fn in_aligned_pieces<'b>(
    wave: &mut Wave<'b>,
    element: Element<'b>,
    whole: Transfer,
    data: &[Val<'b>],
) -> Vec<Val<'b>> {
    let bytes = if element.constant_offset % 2 == 0 {
        2
    } else {
        1
    };
    let in_range = element.address(wave, 0).in_range;
    let pieces = (0..4).step_by(bytes.into()).flat_map(|byte| {
        let data: Vec<_> = data.iter().map(|&dword| dword >> (8 * byte)).collect();
        let address = Address {
            in_range,
            ..element.address(wave, byte)
        };
        let loaded = address.access(Transfer { bytes, ..whole }, &data);
        loaded.into_iter().map(move |piece| piece << (8 * byte))
    });
    pieces.reduce(|low, high| low | high).into_iter().collect()
}

/// What each lane of an instruction addresses.
#[derive(Clone, Copy)]
pub(super) struct Element<'b> {
    pub resource: Resource<'b>,
    position: Position<'b>,
    scalar_offset: Val<'b>,
    constant_offset: i32,
    /// How many bytes are in range or out of it together. A typed access's format decides that.
    pub checked_bytes: Val<'b>,
    is_typed: bool,
}

#[derive(Clone, Copy)]
enum Position<'b> {
    /// A 64-bit offset, which has no range check.
    Wide(Val<'b>),
    Record {
        index: Option<Val<'b>>,
        offset: Val<'b>,
    },
}

impl<'b> Element<'b> {
    fn read(wave: &mut Wave<'b>, instruction: &Instruction) -> Result<Self, Refusal> {
        let Instruction { op, src, .. } = *instruction;
        let position = if instruction.has(Modifier::Addr64) {
            Position::Wide(wave.read(src[role::ADDRESS], Type::B64)?)
        } else {
            let mut registers = wave.read_dwords(src[role::ADDRESS]).into_iter();
            let [index, offset] = [Modifier::Idxen, Modifier::Offen]
                .map(|enable| instruction.has(enable).then(|| registers.next()).flatten());
            let offset = offset.unwrap_or(wave.b.b32(0));
            Position::Record { index, offset }
        };
        let checked_bytes =
            Transfer::of(wave, instruction).map_or(1, |transfer| match transfer.kind {
                AccessKind::Atomic(_) => transfer.bytes,
                _ => transfer.bytes.min(4),
            });
        let mut resource = Resource::read(wave, src[role::RESOURCE])?;
        if typed::has_format_in_resource(op) {
            resource = resource.of_guessed_kind(wave);
        }
        Ok(Self {
            resource,
            position,
            scalar_offset: wave.read(src[role::SCALAR_OFFSET], Type::B32)?,
            constant_offset: instruction.offset(),
            checked_bytes: wave.b.b32(checked_bytes.into()),
            is_typed: matches!(op.class(), OpClass::Channels(_) | OpClass::ShortChannels(_)),
        })
    }

    /// Where the element's dword at `byte` lies.
    pub fn address(self, wave: &mut Wave<'b>, byte: i32) -> Address<'b> {
        let base = self.resource.base() + self.scalar_offset.zero_extend();
        match self.position {
            Position::Wide(address) => Address::wide(wave, Space::Global, base, address)
                .offset(self.constant_offset + byte),
            Position::Record { index, offset } => {
                let (low, in_range) = self.locate(wave, index, offset + self.constant_offset, byte);
                Address {
                    in_range,
                    ..Address::lanes(wave, Space::Buffer, base, low)
                }
            }
        }
    }

    /// The distance from the base to the dword that lies `byte` after the offset `start`, and
    /// whether that dword is in range. A linear buffer is a swizzled one whose runs have one record
    /// and whose elements are bytes, so one formula serves both.
    fn locate(
        self,
        wave: &Wave<'b>,
        given_index: Option<Val<'b>>,
        start: Val<'b>,
        byte: i32,
    ) -> (Val<'b>, Val<'b>) {
        let offset = start + byte;
        let (b, resource) = (wave.b, self.resource);
        let has = |feature| wave.machine.target.has(feature);
        let (swizzles, adds_lane) = (resource.swizzles(), resource.adds_lane());
        let mut stride = resource.stride();
        if has(Features::LONG_SCRATCH_STRIDE) && !self.is_typed {
            stride = stride | adds_lane.select(resource.data_format() << 14, 0);
        }
        let index = given_index.unwrap_or(b.b32(0)) + (b.lane_id() & adds_lane.select(-1, 0));

        let element_log = swizzles.select(resource.element_log(), 0);
        let run_log = swizzles.select(resource.0[3].field(21, 2) + 3, 0);
        let [element_mask, run_mask] = [element_log, run_log].map(|log| (b.b32(1) << log) - 1);
        let of_index = (index & !run_mask) * stride + ((index & run_mask) << element_log);
        let of_offset = ((offset & !element_mask) << run_log) + (offset & element_mask);
        let distance = of_index + of_offset;

        // A resource without a data format is unbound, and has nothing in range.
        let is_bound = resource.data_format().differs(0) | adds_lane;
        let records = is_bound.select(resource.records(), 0);
        let is_indexed = b.bool(given_index.is_some());
        let is_scratch = adds_lane & !is_indexed;
        let size = records - self.scalar_offset.min_u(records);
        // Kernels switch a lane off with an offset of -1. Its later dwords must not wrap into range,
        // so their distance from `start` is taken from the limit, not added to the offset.
        let is_below = |limit: Val<'b>, further: Val<'b>| start.lt_u(limit - further.min_u(limit));
        let starts_below = |limit| is_below(limit, b.b32(0) + byte);
        let ends_within = |limit| is_below(limit, self.checked_bytes + (byte - 1));
        let in_range = if has(Features::RDNA_BUFFERS) {
            // RDNA3 began to count the bytes that an access moves.
            let fits = |limit| match has(Features::WIDE_SWIZZLE) {
                true => ends_within(limit),
                false => starts_below(limit),
            };
            let in_record = index.lt_u(records) & fits(stride);
            let raw = (swizzles & stride.differs(0)).select(in_record, fits(size));
            let [low, high] = [28, 29].map(|bit| resource.0[3].bit(bit));
            high.select(
                low.select(raw, records.differs(0)),
                low.select(index.lt_u(records), in_record),
            )
        } else if has(Features::GFX9_BUFFERS) {
            // The manuals leave out the scalar offset and the access's size. A gfx950 counts both,
            // and Tensile's kernels rely on that.
            (is_indexed & stride.differs(0)).select(index.lt_u(records), ends_within(size))
        } else {
            let in_bytes = distance.lt_u(size) & starts_below(size);
            let in_record = index.lt_u(records) & (!is_indexed | starts_below(stride));
            let counts_bytes = !swizzles & b.bool(has(Features::LINEAR_BUFFERS_IN_BYTES));
            (counts_bytes | stride.equals(0)).select(in_bytes, in_record)
        };
        (distance, in_range | is_scratch)
    }
}

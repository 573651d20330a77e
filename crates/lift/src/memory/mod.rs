//! Memory instructions.

pub(crate) mod buffer;
pub(crate) mod direct;
pub(crate) mod flat;
mod format;
pub(crate) mod gws;
pub(crate) mod image;
pub(crate) mod kind;
pub(crate) mod lds;
pub(crate) mod scalar;
mod transpose;
mod typed;

use crate::wave::Wave;
use crate::{Refusal, bits};
use wavesmith_ir::{self as ir, Access, AccessKind, AtomicOp, Denormals, IntOp, Shape, Space, Val};
use wavesmith_isa::{Datum, Features, Format, Instruction, Op, OpClass, Operand, Traits, Update};

/// What an instruction moves for each lane.
#[derive(Clone, Copy)]
struct Transfer {
    kind: AccessKind,
    bytes: u8,
    signed: bool,
    /// The first bit of the half of a register that a `d16` instruction uses.
    half: Option<u32>,
}

impl Transfer {
    fn plain(kind: AccessKind, bytes: u8) -> Self {
        Self {
            kind,
            bytes,
            signed: false,
            half: None,
        }
    }

    fn of(wave: &Wave, instruction: &Instruction) -> Result<Self, Refusal> {
        let op = instruction.op;
        let (kind, datum) = match op.class() {
            OpClass::Atomic(update, datum) => (
                AccessKind::Atomic(atomic(update, denormals(op, wave))),
                datum,
            ),
            OpClass::Move(datum) if op.is(Traits::STORES) => (AccessKind::Store, datum),
            OpClass::Move(datum) | OpClass::Transpose(datum, _) => (AccessKind::Load, datum),
            _ => return Err(Refusal::Undefined),
        };
        let first_bit = if op.is(Traits::HIGH_HALF) { 16 } else { 0 };
        Ok(Self {
            kind,
            bytes: datum.bytes(),
            signed: datum.is_signed(),
            half: op
                .is(Traits::LOW_HALF | Traits::HIGH_HALF)
                .then_some(first_bit),
        })
    }

    /// The dwords that go to memory.
    fn data<'b>(self, wave: &mut Wave<'b>, operand: Operand) -> Vec<Val<'b>> {
        let dwords = wave.read_dwords(operand).into_iter();
        dwords
            .map(|dword| dword >> self.half.unwrap_or(0))
            .collect()
    }

    /// Puts what came from memory into the destination, if there is one.
    fn deliver<'b>(self, wave: &mut Wave<'b>, dst: Operand, mut loaded: Vec<Val<'b>>) {
        if let [first] = &mut loaded[..] {
            if self.signed && self.bytes < 4 {
                *first = first.signed_field(0, 8 * u32::from(self.bytes));
            }
            if let Some(offset) = self.half {
                *first = bits::insert(other_half(wave, dst, 0), *first, offset, 16);
            }
        }
        wave.write_dwords(dst, &loaded);
    }

    /// For memory where a lane's dwords are placed, or checked, one by one.
    fn by_dword<'b>(
        self,
        data: &[Val<'b>],
        mut address: impl FnMut(i32) -> Address<'b>,
    ) -> Vec<Val<'b>> {
        if matches!(self.kind, AccessKind::Atomic(_)) {
            return address(0).access(self, data);
        }
        let part = Self {
            bytes: self.bytes.min(4),
            ..self
        };
        let access = |dword: usize| {
            let data = data.get(dword..=dword).unwrap_or_default();
            address(4 * dword as i32).access(part, data)
        };
        (0..usize::from(self.bytes).div_ceil(4))
            .flat_map(access)
            .collect()
    }
}

/// What a 16-bit load leaves in the rest of its register. With ECC, it writes the whole register.
fn other_half<'b>(wave: &mut Wave<'b>, dst: Operand, dword: u8) -> Val<'b> {
    match wave.machine.target.has_sram_ecc() {
        true => wave.b.b32(0),
        false => wave.register(dst, dword, wave.b.b32(0)),
    }
}

/// What a float atomic does with denormals.
fn denormals(op: Op, wave: &Wave) -> Denormals {
    let (mode, target) = (wave.mode(), wave.machine.target);
    let is_double = matches!(op.class(), OpClass::Atomic(_, Datum::Dwords(2)));
    let settings = if is_double {
        mode.double()
    } else {
        mode.single()
    };
    let flushes = match op.class() {
        _ if op.format() == Format::Ds => settings.flushes_sources,
        OpClass::Atomic(Update::FloatAdd, _) => {
            !is_double && target.has(Features::CDNA1) && !target.has(Features::CDNA3)
        }
        _ => settings.flushes_sources && !target.has(Features::FIXED_IEEE_MODE),
    };
    match flushes {
        true => Denormals::Flush,
        false => Denormals::Keep,
    }
}

pub(crate) fn atomic(update: Update, denormals: Denormals) -> AtomicOp {
    match update {
        Update::Swap => AtomicOp::Swap,
        Update::CompareSwap => AtomicOp::CompareSwap,
        Update::Add => AtomicOp::Add,
        Update::Sub => AtomicOp::Sub,
        Update::ReverseSub => AtomicOp::ReverseSub,
        Update::SaturatingSub => AtomicOp::SaturatingSub,
        // With no second operand, it adds zero where it cannot subtract.
        Update::Wrap | Update::ConditionalSub => AtomicOp::Wrap,
        Update::Increment => AtomicOp::Increment,
        Update::Decrement => AtomicOp::Decrement,
        Update::SignedMin => AtomicOp::MinS,
        Update::SignedMax => AtomicOp::MaxS,
        Update::UnsignedMin => AtomicOp::MinU,
        Update::UnsignedMax => AtomicOp::MaxU,
        Update::And => AtomicOp::And,
        Update::Or => AtomicOp::Or,
        Update::Xor => AtomicOp::Xor,
        Update::MaskOr | Update::ConditionalSwap => AtomicOp::MaskOr,
        Update::FloatAdd => AtomicOp::FloatAdd(denormals),
        Update::FloatMin => AtomicOp::FloatMin(denormals),
        Update::FloatMax => AtomicOp::FloatMax(denormals),
        Update::FloatCompareSwap => AtomicOp::FloatCompareSwap(denormals),
        Update::HalvesAdd => AtomicOp::HalvesAdd,
        Update::BrainHalvesAdd => AtomicOp::BrainHalvesAdd,
    }
}

/// Where each lane's access goes: see [`Space`].
#[derive(Clone, Copy)]
struct Address<'b> {
    space: Space,
    shape: Shape,
    base: Val<'b>,
    low: Val<'b>,
    high: Val<'b>,
    offset: i32,
    /// The lanes that execute the instruction.
    active: Val<'b>,
    /// Lanes outside it read zero and write nothing.
    in_range: Val<'b>,
    /// Whether an access ignores the address bits below its size.
    aligns: bool,
}

impl<'b> Address<'b> {
    /// `base + low` for each active lane.
    fn lanes(wave: &mut Wave<'b>, space: Space, base: Val<'b>, low: Val<'b>) -> Self {
        Self {
            space,
            shape: Shape::Lanes,
            low,
            active: wave.active_lanes(),
            ..Self::uniform(base)
        }
    }

    /// `base + address` for each active lane, where `address` has 64 bits.
    fn wide(wave: &mut Wave<'b>, space: Space, base: Val<'b>, address: Val<'b>) -> Self {
        if address.is_uniform() {
            return Self::lanes(wave, space, base + address, wave.b.b32(0));
        }
        Self {
            high: address.high(),
            ..Self::lanes(wave, space, base, address.low())
        }
    }

    fn uniform(base: Val<'b>) -> Self {
        let b = base.builder();
        Self {
            space: Space::Global,
            shape: Shape::Uniform,
            base,
            low: b.b32(0),
            high: b.b32(0),
            offset: 0,
            active: b.bool(true),
            in_range: b.bool(true),
            aligns: false,
        }
    }

    fn offset(self, offset: i32) -> Self {
        let offset = self.offset.wrapping_add(offset);
        Self { offset, ..self }
    }

    fn access(mut self, transfer: Transfer, data: &[Val<'b>]) -> Vec<Val<'b>> {
        // Accesses that differ only in their offsets can share their checks.
        if let Some((low, constant)) = self.low.as_binary(IntOp::Add)
            && let Some(constant) = constant.constant()
            && self.space.is_data_share()
        {
            self = Self { low, ..self }.offset(constant as i32);
        }
        if self.aligns {
            let spare = i32::from(transfer.bytes.next_power_of_two()) - 1;
            self.low = (self.low + (self.offset & spare)) & !spare;
            self.offset &= !spare;
        }
        // A kernel declares no size for GDS, so nothing shows that an access past the part which M0
        // names is a mistake. It reads zero and writes nothing, as on a chip.
        if self.space == Space::Gds {
            let (start, end) = (
                self.low + self.offset,
                self.base.low().min_u(Space::GDS_BYTES),
            );
            self.in_range =
                self.in_range & start.lt_u(end) & (end - start).ge_u(u32::from(transfer.bytes));
        }
        let access = Access {
            space: self.space,
            kind: transfer.kind,
            bytes: transfer.bytes,
            offset: self.offset,
        };
        let (mask, address) = (
            self.active & self.in_range,
            [self.base, self.low, self.high],
        );
        let mut data = data.to_vec();
        data.resize(access.data_dwords(), self.low.like(0));
        let loaded = self
            .base
            .builder()
            .memory(access, self.shape, mask, address, &data);
        loaded
            .into_iter()
            .map(|dword| self.in_range.select(dword, 0))
            .collect()
    }
}

/// A coherent load is how compilers read what other waves write, so it must not pass earlier stores.
fn order_coherent_load(wave: &Wave, instruction: &Instruction) {
    if instruction.op.is(Traits::LOADS) && instruction.is_coherent() {
        wave.b.marker(ir::Op::Fence);
    }
}

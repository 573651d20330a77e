//! Memory instructions. Their mnemonics are regular, so what they move is read from the name.

pub(crate) mod buffer;
pub(crate) mod direct;
pub(crate) mod flat;
pub(crate) mod gws;
pub(crate) mod lds;
pub(crate) mod scalar;
mod transpose;
mod typed;

use crate::wave::Wave;
use crate::{Refusal, bits};
use wavesmith_ir::{self as ir, Access, AccessKind, AtomicOp, Denormals, IntOp, Shape, Space, Val};
use wavesmith_isa::{Features, Format, Instruction, Op, Operand, Traits};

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
        let words = || op.name().split('_');
        let has = |word| words().any(|own| own == word);
        let half = has("d16").then(|| if has("hi") { 16 } else { 0 });
        let size = words().find_map(element);
        let (kind, size) = if op.is(Traits::ATOMIC) {
            let atomic = atomic(op, wave).ok_or(Refusal::Undefined)?;
            let size = size.unwrap_or((if has("x2") { 8 } else { 4 }, false));
            (AccessKind::Atomic(atomic), Some(size))
        } else if op.is(Traits::STORES) {
            (AccessKind::Store, size)
        } else {
            (AccessKind::Load, size)
        };
        let (bytes, signed) = size.ok_or(Refusal::Undefined)?;
        Ok(Self {
            kind,
            bytes,
            signed,
            half,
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

/// The size and signedness that a word of a mnemonic names.
fn element(word: &str) -> Option<(u8, bool)> {
    Some(match word {
        "byte" | "ubyte" | "b8" | "u8" => (1, false),
        "sbyte" | "i8" => (1, true),
        "short" | "ushort" | "b16" | "u16" => (2, false),
        "sshort" | "i16" => (2, true),
        "dword" | "b32" | "u32" | "i32" | "f32" => (4, false),
        "dwordx2" | "b64" | "u64" | "i64" | "f64" => (8, false),
        "dwordx3" | "b96" => (12, false),
        "dwordx4" | "b128" => (16, false),
        "dwordx8" => (32, false),
        "dwordx16" => (64, false),
        _ => return None,
    })
}

fn atomic(op: Op, wave: &Wave) -> Option<AtomicOp> {
    let (name, mode, target) = (op.name(), wave.mode(), wave.machine.target);
    let is_double = name.ends_with("f64") || name.ends_with("x2");
    let settings = if is_double {
        mode.double()
    } else {
        mode.single()
    };
    let flushes = match op.format() {
        Format::Ds => settings.flushes_sources,
        _ if name.contains("add") => {
            !is_double && target.has(Features::CDNA1) && !target.has(Features::CDNA3)
        }
        _ => settings.flushes_sources && !target.has(Features::FIXED_IEEE_MODE),
    };
    let denormals = match flushes {
        true => Denormals::Flush,
        false => Denormals::Keep,
    };
    // LDS atomics give their type in the last word, and the others in the operation's name.
    let ty = name.rsplit('_').next()?.chars().next()?;
    name.split('_').find_map(|word| {
        Some(match (word, ty) {
            ("swap" | "wrxchg" | "wrxchg2" | "wrxchg2st64", _) => AtomicOp::Swap,
            ("pk", 'f') => AtomicOp::HalvesAdd,
            ("pk", _) => AtomicOp::BrainHalvesAdd,
            // It adds zero where it cannot subtract.
            ("cond", _) => AtomicOp::Wrap,
            ("csub", _) => AtomicOp::SaturatingSub,
            ("sub", _) if name.contains("clamp") => AtomicOp::SaturatingSub,
            ("add", 'f') => AtomicOp::FloatAdd(denormals),
            ("add", _) => AtomicOp::Add,
            ("sub", _) => AtomicOp::Sub,
            ("rsub", _) => AtomicOp::ReverseSub,
            ("inc", _) => AtomicOp::Increment,
            ("dec", _) => AtomicOp::Decrement,
            ("smin", _) | ("min", 'i') => AtomicOp::MinS,
            ("smax", _) | ("max", 'i') => AtomicOp::MaxS,
            ("umin", _) | ("min", 'u') => AtomicOp::MinU,
            ("umax", _) | ("max", 'u') => AtomicOp::MaxU,
            ("fmin", _) | ("min", 'f') => AtomicOp::FloatMin(denormals),
            ("fmax", _) | ("max", 'f') => AtomicOp::FloatMax(denormals),
            ("and", _) => AtomicOp::And,
            ("or", _) => AtomicOp::Or,
            ("xor", _) => AtomicOp::Xor,
            ("mskor" | "condxchg32", _) => AtomicOp::MaskOr,
            ("wrap", _) => AtomicOp::Wrap,
            ("fcmpswap", _) | ("cmpst" | "cmpstore", 'f') => AtomicOp::FloatCompareSwap(denormals),
            ("cmpswap" | "cmpst" | "cmpstore", _) => AtomicOp::CompareSwap,
            _ => return None,
        })
    })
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

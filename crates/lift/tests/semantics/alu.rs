//! Makes a case of an arithmetic instruction and a function of its sources.

use crate::case::{Case, newest_with};
use crate::kernel::State;
use crate::number::{self, Format};
use wavesmith_isa::{Features, Op, Target, Traits, Type};

/// Rows of `instructions => result`, under the names and types of the three sources. One that reads
/// its destination has that as its last source.
macro_rules! table {
    ($make:path, |$a:ident: $ta:ty, $b:ident: $tb:ty, $c:ident: $tc:ty|
     $($($op:ident)+ => $result:expr;)*) => {{
        let mut cases = Vec::new();
        $(
            #[allow(unused_variables)]
            let model: $crate::alu::Model = |[a, b, c]| {
                let ($a, $b, $c) = (<$ta>::from(a), <$tb>::from(b), <$tc>::from(c));
                $crate::alu::Expected::from($result)
            };
            $(cases.push($make(wavesmith_isa::Op::$op, model));)+
        )*
        cases
    }};
}

pub type Model = fn([Source; 3]) -> Expected;

#[derive(Clone, Copy)]
pub struct Source {
    pub bits: u64,
    pub ty: Type,
    pub mode: u64,
    /// SCC for a scalar instruction.
    pub scc: bool,
}

impl Source {
    pub fn format(self) -> Format {
        Format::of(self.ty).unwrap()
    }
}

/// A float source's value, flushed if MODE says so.
impl From<Source> for f64 {
    fn from(source: Source) -> Self {
        let value = |format: Format| format.decode(format.source(source.bits, source.mode));
        Format::of(source.ty).map_or(0.0, value)
    }
}

#[derive(Clone, Copy)]
pub enum Value {
    Bits(u64),
    /// Rounded to the destination's format as MODE says. Any quiet NaN will do for a NaN.
    Float(f64),
    /// A true value, and how many units in the last place the result may be from it.
    Near(f64, f64),
}

/// A result, with a carry or SCC.
pub struct Expected(pub Value, pub Option<bool>);

impl From<Value> for Expected {
    fn from(value: Value) -> Self {
        Self(value, None)
    }
}

impl From<f64> for Expected {
    fn from(value: f64) -> Self {
        Value::Float(value).into()
    }
}

impl From<bool> for Expected {
    fn from(flag: bool) -> Self {
        Self(Value::Bits(0), Some(flag))
    }
}

impl<T: Into<Expected>> From<(T, bool)> for Expected {
    fn from((value, flag): (T, bool)) -> Self {
        Self(value.into().0, Some(flag))
    }
}

macro_rules! integers {
    ($($int:ty)*) => {$(
        impl From<Source> for $int {
            fn from(source: Source) -> Self {
                source.bits as $int
            }
        }

        impl From<$int> for Expected {
            fn from(value: $int) -> Self {
                Value::Bits(value as u64).into()
            }
        }
    )*};
}
integers!(u16 i16 u32 i32 u64 i64);

impl Value {
    /// The bits to expect: `actual`, if that is among those allowed.
    pub fn resolve(self, ty: Type, mode: u64, actual: u64) -> u64 {
        let (value, ulps) = match self {
            Self::Bits(bits) => return bits,
            Self::Float(value) => (value, 0.0),
            Self::Near(value, ulps) => (value, ulps),
        };
        let format = Format::of(ty).unwrap();
        let got = format.decode(actual);
        let rounded = format.result(format.encode(value, format.rounding(mode)), mode);
        // The manuals do not say whether a result counts as tiny before or after it is rounded.
        let is_borderline = format.decode(rounded).abs() == format.smallest_normal()
            && actual == format.result(rounded - 1, mode)
            && got == 0.0;
        let is_allowed = match value.is_nan() {
            true => got.is_nan() && !format.is_signaling(actual),
            false if is_borderline => true,
            false => value != 0.0 && ulps > 0.0 && (got - value).abs() <= ulps * format.ulp(value),
        };
        if is_allowed { actual } else { rounded }
    }
}

const LITERAL: u64 = 0x4248;
const WIDE_LITERAL: u64 = 0x4049_0fdb;

fn register(file: char, first: usize, ty: Type, target: Target) -> Option<String> {
    Some(match (ty, usize::from(ty.dwords(target))) {
        (Type::K16, _) => format!("{LITERAL:#x}"),
        (Type::K32, _) => format!("{WIDE_LITERAL:#x}"),
        (Type::Signed16, _) => "-2".into(),
        (Type::Unsigned16, _) => "0xffff".into(),
        (_, 0) => return None,
        (Type::Mask, _) => format!("s[{first}:{}]", first + 1),
        (_, dwords) => format!("{file}[{first}:{}]", first + dwords - 1),
    })
}

/// Destinations are in register 0, and sources in 2, 4 and 6.
fn text(op: Op, file: char, target: Target) -> String {
    let destinations = op.dst_types().into_iter().map(|ty| (0, ty));
    let operands = destinations.chain((2..).step_by(2).zip(op.src_types()));
    let operands: Vec<_> = operands
        .filter_map(|(at, ty)| register(file, at, ty, target))
        .collect();
    format!("{} {}", op.spelling(target).unwrap(), operands.join(", "))
}

/// Each source's first register and type.
fn sources(op: Op) -> [(usize, Type); 3] {
    let mut sources = [0, 1, 2].map(|position| (2 + 2 * position, op.src_types()[position]));
    let absent = sources.iter_mut().find(|(_, ty)| *ty == Type::Absent);
    if let Some(last) = absent.filter(|_| op.is(Traits::READS_DST)) {
        *last = (0, op.dst_types()[0]);
    }
    sources
}

fn source(state: &State, ty: Type, register: u128) -> Source {
    let (bits, ty) = match ty {
        Type::K16 => (LITERAL, Type::F16),
        Type::K32 => (WIDE_LITERAL, Type::F32),
        Type::Signed16 => (-2i64 as u64, ty),
        Type::Unsigned16 => (0xffff, ty),
        Type::F16 | Type::B16 | Type::Bf16 => (register as u64 & 0xffff, ty),
        _ => (register as u64, ty),
    };
    let (mode, scc) = (state.mode, state.scc == 1);
    Source {
        bits,
        ty,
        mode,
        scc,
    }
}

/// Sources that are often equal, since that is where comparisons turn.
fn samples(op: Op, rng: &mut fastrand::Rng) -> [(usize, Type, u128); 3] {
    let mut samples = sources(op).map(|(at, ty)| (at, ty, number::sample(ty, rng).into()));
    if rng.u8(..8) == 0 {
        samples[1].2 = samples[0].2;
    }
    samples
}

pub fn vector(op: Op, model: Model) -> Case {
    vector_on(newest_with(op), op, model)
}

pub fn vector_on(target: Target, op: Op, model: Model) -> Case {
    // `v_mac_f16` and its kin are the exceptions, on the one target where this runs them.
    let keeps_high = target.has(Features::KEEPS_OTHER_HALF)
        || op.is(Traits::OP_SEL)
        || matches!(op, Op::v_mac_f16 | Op::v_madak_f16 | Op::v_madmk_f16);
    let dwords = move |ty: Type| usize::from(ty.dwords(target));
    let apply = move |state: &mut State, actual: &State| {
        let (before, result) = (*state, op.dst_types()[0]);
        let mut flags = 0;
        for lane in before.active_lanes() {
            let Expected(value, flag) = model(sources(op).map(|(at, ty)| match ty {
                Type::Mask => source(&before, ty, before.scalar(at, 2) >> lane & 1),
                _ => source(&before, ty, before.vector(at, dwords(ty), lane)),
            }));
            flags |= u64::from(flag == Some(true)) << lane;
            let got = actual.vector(0, dwords(result), lane) as u64;
            let bits = match result {
                Type::Mask => continue,
                Type::F16 | Type::B16 | Type::Bf16 => {
                    let high = if keeps_high {
                        before.v[0][lane] >> 16
                    } else {
                        0
                    };
                    value.resolve(result, before.mode, got & 0xffff) & 0xffff
                        | u64::from(high) << 16
                }
                _ => value.resolve(result, before.mode, got),
            };
            state.set_vector(0, dwords(result), lane, bits.into());
        }
        if op.dst_types().contains(&Type::Mask) {
            state.set_scalar(0, 2, flags.into());
        }
        if op.is(Traits::WRITES_EXEC) {
            state.exec = flags;
        }
    };
    let case = Case::new(target, text(op, 'v', target), apply).waves(16);
    case.given(move |state, rng| {
        for lane in 0..64 {
            for (at, ty, bits) in samples(op, rng) {
                state.set_vector(at, dwords(ty), lane, bits);
            }
        }
    })
}

/// SCC stays as it is unless the model gives one.
pub fn scalar(op: Op, model: Model) -> Case {
    let target = newest_with(op);
    let dwords = move |ty: Type| usize::from(ty.dwords(target));
    let apply = move |state: &mut State, actual: &State| {
        let sources = sources(op).map(|(at, ty)| source(state, ty, state.scalar(at, dwords(ty))));
        let (Expected(value, scc), result) = (model(sources), op.dst_types()[0]);
        let got = actual.scalar(0, dwords(result)) as u64;
        state.set_scalar(
            0,
            dwords(result),
            value.resolve(result, state.mode, got).into(),
        );
        state.scc = scc.map_or(state.scc, u32::from);
    };
    let case = Case::new(target, text(op, 's', target), apply).waves(128);
    case.given(move |state, rng| {
        for (at, ty, bits) in samples(op, rng) {
            state.set_scalar(at, dwords(ty), bits);
        }
    })
}

pub fn clamped(op: Op, model: Model) -> Case {
    vector(op, model).with("clamp")
}

pub fn scalar_in_every_mode(op: Op, model: Model) -> Case {
    scalar(op, model).in_every_mode().waves(256)
}

pub fn in_every_mode(op: Op, model: Model) -> Case {
    vector(op, model).in_every_mode()
}

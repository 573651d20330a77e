//! Loads, stores and atomics of every address space. Their mnemonics say what they do.

use crate::case::{Case, later_targets_with, name_of, targets_with};
use crate::integer::signed;
use crate::kernel::{MEMORY_BYTES, State, raw_buffer_flags};
use crate::number::{self, F32, F64};
use crate::small;
use fastrand::Rng;
use wavesmith_isa::{Features, Format, Generation, Op, Op::*, Target, Traits, Type, role};

/// Added to each address by the instruction, where it has a field for that.
const OFFSET: usize = 32;

pub fn read(memory: &[u8], at: usize, bytes: usize) -> u128 {
    memory[at..][..bytes]
        .iter()
        .rfold(0, |bits, &byte| bits << 8 | u128::from(byte))
}

pub fn write(memory: &mut [u8], at: usize, bytes: usize, bits: u128) {
    memory[at..][..bytes].copy_from_slice(&bits.to_le_bytes()[..bytes]);
}

/// Puts a descriptor of the state's memory into `s[16:19]`.
pub fn describe_memory(state: &mut State, stride_and_swizzle: u32, records: u32, flags: u32) {
    state.set_scalar(
        16,
        2,
        (state.address | u64::from(stride_and_swizzle) << 48).into(),
    );
    state.s[18..].copy_from_slice(&[records, flags]);
}

fn has(op: Op, word: &str) -> bool {
    name_of(op).split('_').any(|own| own == word)
}

fn has_any(op: Op, words: &[&str]) -> bool {
    words.iter().any(|word| has(op, word))
}

fn bytes(op: Op) -> usize {
    let sizes: [(&[&str], usize); 7] = [
        (&["byte", "ubyte", "sbyte", "b8", "u8", "i8"], 1),
        (&["short", "ushort", "sshort", "b16", "u16", "i16"], 2),
        (&["x2", "dwordx2", "b64", "u64", "i64", "f64"], 8),
        (&["dwordx3", "b96"], 12),
        (&["dwordx4", "b128"], 16),
        (&["dwordx8"], 32),
        (&["dwordx16"], 64),
    ];
    sizes
        .iter()
        .find(|(words, _)| has_any(op, words))
        .map_or(4, |size| size.1)
}

fn is_float(op: Op) -> bool {
    has_any(op, &["f32", "f64", "flt", "fmin", "fmax", "fcmpswap"])
}

fn float_atomic(op: Op, mode: u64, old: u64, a: u64, b: u64) -> u64 {
    let format = if bytes(op) == 8 { F64 } else { F32 };
    let value = |bits| format.decode(format.source(bits, mode));
    let quieted = |found: &dyn Fn(u64) -> bool| {
        [old, a]
            .into_iter()
            .find(|&bits| found(bits))
            .map(|nan| nan | format.quiet_bit())
    };
    if has(op, "add") {
        let sum = match value(old) + value(a) {
            nan if nan.is_nan() => format.sign() | format.infinity() | format.quiet_bit(),
            sum => format.result(format.nearest(sum), mode),
        };
        return quieted(&|bits| value(bits).is_nan()).unwrap_or(sum);
    }
    if has_any(op, &["cmpst", "cmpstore", "fcmpswap"]) {
        let (new, wanted) = if has(op, "cmpst") { (b, a) } else { (a, b) };
        return format.source(
            if value(old) == value(wanted) {
                new
            } else {
                old
            },
            mode,
        );
    }
    let sign = if has_any(op, &["min", "fmin"]) {
        -1.0
    } else {
        1.0
    };
    quieted(&|bits| format.is_signaling(bits)).unwrap_or(
        match (sign * value(old), sign * value(a)) {
            (_, new) if new.is_nan() => old,
            (kept, new) if kept.is_nan() || new.total_cmp(&kept).is_gt() => a,
            _ => old,
        },
    )
}

pub fn atomic(op: Op, mode: u64, old: u64, a: u64, b: u64) -> u64 {
    if has(op, "pk") {
        let format = small::Format::named(name_of(op).rsplit('_').next().unwrap(), true);
        let sum = |at: u32| {
            format.encode(
                format.decode(old >> at & 0xffff) + format.decode(a >> at & 0xffff),
                None,
                false,
            ) << at
        };
        return sum(0) | sum(16);
    }
    if has_any(op, &["csub", "clamp", "cond"]) {
        return old
            .checked_sub(a)
            .unwrap_or(if has(op, "cond") { old } else { 0 });
    }
    if is_float(op) {
        // Outside LDS, newer processors keep denormals whatever MODE says.
        let is_new = op.format() != Format::Ds && (has(op, "add") || mode & 0x300 == 0);
        let mode = if is_new { mode | 0xf0 } else { mode };
        return float_atomic(op, mode, old, a, b);
    }
    let key = |&bits: &u64| match has_any(op, &["smin", "smax", "i32", "i64"]) {
        true => i128::from(signed(bits, 8 * bytes(op) as u64)),
        false => bits.into(),
    };
    let conditionally = |at: u32| match a >> at >> 31 & 1 {
        1 => a & 0x7fff_ffff << at,
        _ => old & 0xffff_ffff << at,
    };
    let result = |word| {
        Some(match word {
            "swap" | "wrxchg" | "wrxchg2" | "wrxchg2st64" => a,
            "add" => old.wrapping_add(a),
            "sub" => old.wrapping_sub(a),
            "rsub" => a.wrapping_sub(old),
            "inc" => {
                if old >= a {
                    0
                } else {
                    old + 1
                }
            }
            "dec" => {
                if old == 0 || old > a {
                    a
                } else {
                    old - 1
                }
            }
            "min" | "smin" | "umin" => std::cmp::min_by_key(old, a, key),
            "max" | "smax" | "umax" => std::cmp::max_by_key(old, a, key),
            "and" => old & a,
            "or" => old | a,
            "xor" => old ^ a,
            "mskor" => old & !a | b,
            "wrap" => {
                if old >= a {
                    old - a
                } else {
                    old + b
                }
            }
            "cmpswap" | "cmpstore" => {
                if old == b {
                    a
                } else {
                    old
                }
            }
            "cmpst" => {
                if old == a {
                    b
                } else {
                    old
                }
            }
            "condxchg32" => conditionally(0) | conditionally(32),
            _ => return None,
        })
    };
    name_of(op).split('_').find_map(result).unwrap()
}

/// One access. Returns the destination's new value, from its old one.
fn access(op: Op, mode: u64, memory: &mut [u8], at: usize, [a, b]: [u128; 2], old: u128) -> u128 {
    let bytes = bytes(op);
    let mut loaded = read(memory, at, bytes);
    if op.is(Traits::ATOMIC) {
        let new = atomic(op, mode, loaded as u64, a as u64, b as u64);
        write(memory, at, bytes, new.into());
    } else if op.is(Traits::STORES) {
        write(memory, at, bytes, if has(op, "hi") { a >> 16 } else { a });
    } else if has_any(op, &["sbyte", "sshort", "i8", "i16"]) {
        loaded = signed(loaded as u64, 8 * bytes as u64) as u128;
    }
    match (has(op, "d16"), has(op, "hi")) {
        (false, _) => loaded,
        (true, false) => old & !0xffff | loaded & 0xffff,
        (true, true) => old & 0xffff | loaded << 16,
    }
}

/// Atomics draw on a few values, so that comparisons go both ways.
fn with_operands(case: Case, op: Op) -> Case {
    if !op.is(Traits::ATOMIC) {
        return case;
    }
    let size = bytes(op);
    let ty = [[Type::B32, Type::B64], [Type::F32, Type::F64]][usize::from(is_float(op))][size / 8];
    case.waves(32).given(move |state, rng| {
        // The bits of a NaN are left open, so the sum of two halves has none.
        let finite = if has(op, "pk") { 0xbfff_bfff } else { u64::MAX };
        let pool = [(); 4].map(|()| u128::from(number::sample(ty, rng) & finite));
        state.mode ^= rng.choice([0x30, 0xc0]).unwrap();
        let mut draw = || rng.choice(pool).unwrap();
        for at in (0..MEMORY_BYTES).step_by(size) {
            write(&mut state.memory, at, size, draw());
        }
        state.lds = state.memory;
        for first in (4..8).step_by(size / 4) {
            state.set_scalar(first, size / 4, draw());
            (0..64).for_each(|lane| state.set_vector(first, size / 4, lane, draw()));
        }
    })
}

fn registers(file: char, first: usize, count: usize) -> String {
    format!("{file}[{first}:{}]", first + count - 1)
}

/// Each lane's offset is in `v2`, and its address in `v[0:1]`. Some lanes share one.
fn scatter_lanes(state: &mut State, rng: &mut Rng) {
    for lane in 0..64 {
        let offset = 16 * rng.u32(..48);
        state.v[2][lane] = offset;
        state.set_vector(0, 2, lane, (state.address + u64::from(offset)).into());
    }
}

fn returning(op: Op, target: Target) -> &'static str {
    match target.generation() {
        Generation::Gfx12 if op.is(Traits::ATOMIC) => "th:TH_ATOMIC_RETURN",
        Generation::Gfx12 => "scope:SCOPE_DEV",
        _ if target.has(Features::CDNA3) => "sc0",
        _ => "glc",
    }
}

fn name(op: Op, target: Target) -> String {
    op.spelling(target).unwrap().to_string()
}

/// Flat, global and buffer instructions. Data is in `v4`, where atomics also return theirs.
fn in_memory(op: Op, target: Target, returns: bool) -> Case {
    let dwords = bytes(op).div_ceil(4);
    let data = registers(
        'v',
        4,
        if op.is(Traits::COMPARES) {
            2 * dwords
        } else {
            dwords
        },
    );
    let (result, glc) = if returns {
        (registers('v', 4, dwords) + ",", returning(op, target))
    } else {
        Default::default()
    };
    let written = if op.is(Traits::LOADS) {
        String::new()
    } else {
        format!(", {data}")
    };
    let (operands, offset) = match op.format() {
        Format::Mubuf => (
            format!("{data}, v2, s[16:19], s15 offen offset:{OFFSET}"),
            OFFSET + 16,
        ),
        Format::Global => (
            format!("{result} v2 {written}, s[28:29] offset:{OFFSET}"),
            OFFSET,
        ),
        _ => (format!("{result} v[0:1] {written}"), 0),
    };
    let case = Case::new(
        target,
        format!("{} {operands} {glc}", name(op, target)),
        move |state, _| {
            for lane in state.active_lanes() {
                let data = [4, 4 + dwords].map(|first| state.vector(first, dwords, lane));
                let at = state.v[2][lane] as usize + offset;
                let loaded = access(op, state.mode, &mut state.memory, at, data, data[0]);
                state.set_vector(4, if returns { dwords } else { 0 }, lane, loaded);
            }
        },
    );
    let case = case.given(move |state, _| {
        describe_memory(state, 0, MEMORY_BYTES as u32, raw_buffer_flags(target));
        state.s[15] = 16;
    });
    with_operands(case.given(scatter_lanes), op)
}

/// The 16 bytes at 16 come from `v[8:11]` and go back there, by way of the scratch descriptor.
fn in_scratch(op: Op, target: Target) -> Case {
    let (bytes, data) = (bytes(op), registers('v', 4, bytes(op).div_ceil(4)));
    let copy = |verb| {
        let dword = |i| {
            let (data, offset) = (8 + i, 16 + 4 * i);
            match (target.has(Features::ARCHITECTED_SCRATCH), verb) {
                (true, "load") => format!("scratch_load_dword v{data}, off, s54 offset:{offset}\n"),
                (true, _) => format!("scratch_store_dword off, v{data}, off offset:{offset}\n"),
                _ => format!("buffer_{verb}_dword v{data}, off, s[44:47], 0 offset:{offset}\n"),
            }
        };
        (0..4).map(dword).collect::<String>()
    };
    let operands = if op.is(Traits::LOADS) {
        format!("{data}, v2")
    } else {
        format!("v2, {data}")
    };
    let code = format!(
        "{}{} {operands}, off offset:-8\n{}",
        copy("store"),
        name(op, target),
        copy("load")
    );
    let case = Case::new(target, code, move |state, _| {
        for lane in state.active_lanes() {
            let (mut own, data) = (
                state.vector(8, 4, lane).to_le_bytes(),
                state.vector(4, 4, lane),
            );
            let loaded = access(
                op,
                state.mode,
                &mut own,
                state.v[2][lane] as usize - 24,
                [data, 0],
                data,
            );
            state.set_vector(
                4,
                usize::from(op.dst_types()[0].dwords(target)),
                lane,
                loaded,
            );
            state.set_vector(8, 4, lane, u128::from_le_bytes(own));
        }
    });
    case.given(move |state, rng| {
        state.v[2].fill_with(|| 24 + (bytes * rng.usize(..16 / bytes)) as u32)
    })
}

fn by_scalar(op: Op, target: Target) -> Case {
    let dwords = bytes(op) / 4;
    let first = if op.is(Traits::LOADS) { 0 } else { 4 };
    let data = registers(
        's',
        first,
        if op.is(Traits::COMPARES) {
            2 * dwords
        } else {
            dwords
        },
    );
    let base = if has(op, "buffer") {
        "s[16:19]"
    } else {
        "s[28:29]"
    };
    let glc = if op.is(Traits::ATOMIC) { "glc" } else { "" };
    let case = Case::new(
        target,
        format!("{} {data}, {base}, m0 {glc}", name(op, target)),
        move |state, _| {
            let at = state.m0 as usize * if has(op, "scratch") { 64 } else { 1 };
            if op.is(Traits::LOADS) {
                return (0..dwords)
                    .for_each(|i| state.s[i] = read(&state.memory, at + 4 * i, 4) as u32);
            }
            let data = [4, 4 + dwords].map(|first| state.scalar(first, dwords));
            let loaded = access(op, state.mode, &mut state.memory, at, data, 0);
            state.set_scalar(4, if op.is(Traits::ATOMIC) { dwords } else { 0 }, loaded);
        },
    );
    let case = case.given(|state, rng| {
        describe_memory(state, 0, MEMORY_BYTES as u32, 0x27000);
        state.m0 = 8 * rng.u32(..4);
    });
    with_operands(case, op)
}

/// Data is in `v4` and `v6`, and results go to `v8`.
fn in_lds(op: Op, target: Target) -> Case {
    let (bytes, dwords) = (bytes(op), move |ty: Type| usize::from(ty.dwords(target)));
    let [address, data, data2, ..] = op.src_types().map(dwords);
    let result = dwords(op.dst_types()[0]);
    let operands = [(8, result), (2, address), (4, data), (6, data2)]
        .into_iter()
        .filter(|operand| operand.1 > 0);
    let operands: Vec<_> = operands
        .map(|(first, count)| registers('v', first, count))
        .collect();
    let step = if name_of(op).contains("st64") {
        64 * bytes
    } else {
        bytes
    };
    let (modifiers, offsets) = match op.is(Traits::TWO_OFFSETS) {
        true => ("offset0:2 offset1:1".into(), vec![2 * step, step]),
        false => (format!("offset:{OFFSET}"), vec![OFFSET]),
    };
    let code = format!("{} {} {modifiers}", name(op, target), operands.join(", "));
    let case = Case::new(target, code, move |state, _| {
        let part = result / offsets.len();
        for (index, offset) in offsets.iter().enumerate() {
            for lane in state.active_lanes() {
                let at = match op.src_types()[role::ADDRESS] {
                    Type::Absent => (state.m0 & 0xffff) as usize + 4 * lane,
                    _ => state.v[2][lane] as usize,
                };
                let data =
                    [4 + 2 * index, 6].map(|first| state.vector(first, bytes.div_ceil(4), lane));
                let old = state.v[8][lane].into();
                let loaded = access(op, state.mode, &mut state.lds, at + offset, data, old);
                state.set_vector(8 + index * part, part, lane, loaded);
            }
        }
    });
    let case = case.given(move |state, rng| {
        scatter_lanes(state, rng);
        state.m0 = if has(op, "addtid") {
            0xabcd_0040
        } else {
            state.m0
        };
    });
    with_operands(case, op)
}

/// Each lane combines its place with one in the other half of LDS, which no lane writes.
fn between_places(op: Op, target: Target, per_lane: bool) -> Case {
    const BACK: i32 = -256;
    let offset = if per_lane { 0x8000 } else { BACK & 0x7fff };
    let case = Case::new(
        target,
        format!("{} v2 offset:{offset}", name(op, target)),
        move |state, _| {
            for lane in state.active_lanes() {
                let address = state.v[2][lane] as i32;
                let distance = if per_lane { address >> 17 } else { BACK };
                let at = address & 0x1_ffff;
                let data = read(&state.lds, (at + 4 * distance) as usize, bytes(op));
                access(op, state.mode, &mut state.lds, at as usize, [data, 0], 0);
            }
        },
    );
    let case = case.given(move |state, rng| {
        for lane in 0..64 {
            let distance = if per_lane {
                BACK + 2 * rng.i32(0..32)
            } else {
                0
            };
            state.v[2][lane] = (distance << 17 | (1024 + 8 * lane as i32)) as u32;
        }
    });
    with_operands(case, op).waves(8)
}

fn counter(op: Op, target: Target, sign: i32) -> Case {
    Case::new(
        target,
        format!("{} v0 offset:{OFFSET}", name(op, target)),
        move |state, _| {
            let old = read(&state.lds, OFFSET, 4) as u32;
            let new = old.wrapping_add_signed(sign * state.exec.count_ones() as i32);
            write(&mut state.lds, OFFSET, 4, new.into());
            state.active_lanes().for_each(|lane| state.v[0][lane] = old);
        },
    )
}

fn cases_of(op: Op, target: Target) -> Vec<Case> {
    match op.format() {
        // The examples have these.
        _ if op.is(Traits::GDS_ONLY)
            || has_any(op, &["format", "lds", "tr", "block", "ordered"]) =>
        {
            vec![]
        }
        Format::Global if has(op, "addtid") => vec![],
        Format::Smem if bytes(op) < 4 => vec![],
        Format::Ds if op == ds_append => vec![counter(op, target, 1)],
        Format::Ds if op == ds_consume => vec![counter(op, target, -1)],
        Format::Ds if has(op, "src2") => [false, true]
            .map(|per_lane| between_places(op, target, per_lane))
            .into(),
        Format::Ds => vec![in_lds(op, target)],
        Format::Smem => vec![by_scalar(op, target)],
        Format::Scratch => vec![in_scratch(op, target)],
        Format::Mimg | Format::Vsample => vec![],
        _ if op.is(Traits::ATOMIC) => [false, true]
            .map(|returns| in_memory(op, target, returns))
            .into(),
        _ => vec![in_memory(op, target, op.is(Traits::LOADS))],
    }
}

pub fn cases() -> Vec<Case> {
    let accesses = Op::ALL
        .iter()
        .filter(|op| op.is(Traits::LOADS | Traits::STORES | Traits::ATOMIC));
    let on_oldest_and_newest = |&op: &Op| {
        let mut targets = targets_with(op);
        let newest = targets.next_back();
        let ends = [
            newest,
            targets.next().filter(|_| !op.is(Traits::ATOMIC)),
            later_targets_with(op)
                .next_back()
                .filter(|_| newest.is_none() || !op.is(Traits::ATOMIC)),
        ];
        ends.into_iter()
            .flatten()
            .flat_map(move |target| cases_of(op, target))
    };
    accesses.flat_map(on_oldest_and_newest).collect()
}

//! Each rule for lanes that follow a pattern, checked exhaustively at a small width.
//!
//! The IR has no narrow integers. So a three-bit number stands just below the bit at which a rule
//! wraps or carries, and each such value is also tried one higher and one lower. A wave of four
//! different lanes then meets every way of crossing that bit.

use wavesmith_ir::IntOp::{self, *};
use wavesmith_ir::eval::{self, Once};
use wavesmith_ir::{
    Block, Builder, Entry, ExecState, Exit, Op, Pattern, Shape, Spread, Turn, Val, Width,
};

const LANES: usize = 4;

/// What an operation gives in one lane.
type Model<T> = fn(u32, u32) -> T;

/// The numbers around every eighth of `2^bit`.
fn around_eighths(bit: u32) -> Vec<u32> {
    let eighths = (0..=8u32).map(|count| count.wrapping_shl(bit - 3));
    let mut numbers: Vec<_> = eighths
        .flat_map(|at| [at.wrapping_sub(1), at, at + 1])
        .collect();
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

/// Lane `n` holds `first + pattern[n] + rows[n] * pitch`.
#[derive(Clone, Copy, Debug)]
struct Form {
    pattern: [u32; LANES],
    rows: [u32; LANES],
}

const NONE: [u32; LANES] = [0; LANES];
const UNIFORM: Form = Form {
    pattern: NONE,
    rows: NONE,
};
const FORMS: [Form; 4] = [
    Form {
        pattern: [0, 1, 2, 3],
        rows: NONE,
    },
    Form {
        pattern: NONE,
        rows: [0, 1, 0, 1],
    },
    Form {
        pattern: [0, 1, 0, 1],
        rows: [0, 0, 1, 1],
    },
    Form {
        pattern: NONE,
        rows: [0, 1, 2, 3],
    },
];

impl Form {
    /// With `first` and `pitch` in two scalar registers from `slot` on.
    fn value(self, b: &Builder, slot: u8) -> Val<'_> {
        let [first, pitch] = [slot, slot + 1].map(|slot| b.get_scalar(slot, Width::B32));
        let [pattern, rows] = [self.pattern, self.rows].map(|lanes| Pattern::of(&lanes).unwrap());
        let rows = (self.rows != NONE).then_some((rows, pitch));
        Spread {
            first,
            pattern,
            rows,
        }
        .value()
    }

    /// Each `[first, pitch]` that can be made of the numbers, and its lanes.
    fn cases(self, numbers: &[u32]) -> Vec<([u32; 2], [u32; LANES])> {
        let pitches = if self.rows == NONE { &[0] } else { numbers };
        let pairs = numbers
            .iter()
            .flat_map(|&first| pitches.iter().map(move |&pitch| [first, pitch]));
        let lanes = |[first, pitch]: [u32; 2]| {
            std::array::from_fn(|lane| {
                (first.wrapping_add(self.pattern[lane]))
                    .wrapping_add(self.rows[lane].wrapping_mul(pitch))
            })
        };
        pairs.map(|pair| (pair, lanes(pair))).collect()
    }
}

fn finish<'b>(b: &'b Builder, result: Val<'b>) -> Block {
    b.write(Op::SetScalar(0), Shape::Lanes, &[b.detached(result)]);
    let entry = Entry {
        full_exec: true,
        ..Entry::new(0, 0)
    };
    b.finish(entry, Exit::End, ExecState::Full, 0, false)
}

/// The result in one lane, or `None` if an assumption fails. `values` is working storage.
fn evaluate(block: &Block, scalars: [u32; 4], lane: usize, values: &mut Vec<u64>) -> Option<u64> {
    values.clear();
    for inst in &block.insts {
        let arg = |place: usize| inst.args.get(place).map_or(0, |arg| values[arg.index()]);
        let value = match inst.op {
            Op::Const(bits) => bits,
            Op::GetScalar(slot) => scalars[usize::from(slot)].into(),
            Op::Pattern(pattern) => pattern.at(lane).into(),
            Op::PatternLanes(pattern, op) => {
                pattern.lanes_where(op, arg(0) as u32) & inst.ty.width.ones()
            }
            Op::Int(op) => {
                let width = block[inst.args[usize::from(op == Select)]].ty.width;
                eval::int(op, width, Once::new(&[arg(0), arg(1), arg(2)]))
            }
            Op::Assumed if arg(1) == 0 => return None,
            Op::Assumed | Op::Copy | Op::SetScalar(_) => arg(0),
            other => panic!("a rule has made {other:?}"),
        };
        values.push(value);
    }
    values.last().copied()
}

/// Compares a rule with the arithmetic of each lane. Returns in how many cases it applied.
fn check(
    forms: [Form; 2],
    numbers: [&[u32]; 2],
    build: impl for<'b> Fn(Val<'b>, Val<'b>) -> Val<'b>,
    expected: impl Fn(u32, u32) -> u32,
) -> usize {
    let b = Builder::specialising(64, true);
    let block = finish(&b, build(forms[0].value(&b, 0), forms[1].value(&b, 2)));
    let (mut applied, mut values) = (0, Vec::new());
    let others = forms[1].cases(numbers[1]);
    for ([first, pitch], xs) in forms[0].cases(numbers[0]) {
        for &([other_first, other_pitch], ys) in &others {
            let scalars = [first, pitch, other_first, other_pitch];
            let results = (0..LANES).map_while(|lane| evaluate(&block, scalars, lane, &mut values));
            for (lane, actual) in results.enumerate() {
                let expected = expected(xs[lane], ys[lane]).into();
                assert_eq!(
                    actual, expected,
                    "{block}lane {lane} of {forms:?} with {scalars:x?}"
                );
                applied += usize::from(lane == 0);
            }
        }
    }
    applied
}

#[test]
fn a_carry_is_that_of_every_lane() {
    let numbers = around_eighths(32);
    for (index, x) in FORMS.into_iter().enumerate() {
        for y in [UNIFORM].into_iter().chain(FORMS).take(index + 2) {
            let carries = |x: u32, y| x.overflowing_add(y).1.into();
            assert!(check([x, y], [&numbers; 2], |x, y| x.carries_with(y), carries) > 0);
        }
    }
}

/// Each wave of a group that is 4 lanes wide is a row. Their ids differ by constants.
#[test]
fn the_rules_hold_for_every_wave_of_a_group() {
    type Rule = (for<'b> fn(Val<'b>, Val<'b>) -> Val<'b>, Model<u32>);
    let rules: [Rule; 4] = [
        (
            |x, y| x.carries_with(y).to_b32(),
            |x, y| x.overflowing_add(y).1.into(),
        ),
        (
            |x, y| (x + y).sar(31),
            |x, y| (x.wrapping_add(y) as i32 >> 31) as u32,
        ),
        (|x, y| x * y - x, |x, y| x.wrapping_mul(y).wrapping_sub(x)),
        (|x, y| x.min_s(y), |x, y| (x as i32).min(y as i32) as u32),
    ];
    let numbers = Vec::from_iter(
        (-9..4).flat_map(|near| [0u32, 1 << 31].map(|edge| edge.wrapping_add_signed(near))),
    );
    let rows = Pattern::of_group(&[&[0; 4], &[1; 4], &[2; 4], &[3; 4]]).unwrap();
    for (wave, form) in (0..4).flat_map(|wave| [UNIFORM, FORMS[0]].map(|form| (wave, form))) {
        for (build, expected) in rules {
            let applied = check(
                [form, UNIFORM],
                [&numbers; 2],
                |x, y| {
                    x.builder().switch(Turn::first(wave));
                    build(x + Spread::flat(x.like(0), rows.in_wave(wave)).value(), y)
                },
                |x, y| expected(x.wrapping_add(wave.into()), y),
            );
            assert!(applied > 0);
        }
    }
}

#[test]
fn the_high_half_of_a_product_is_that_of_every_lane() {
    let numbers = [around_eighths(32), around_eighths(16), (2..8).collect()].concat();
    for forms in FORMS.map(|form| [form, UNIFORM]) {
        let unsigned = |x, y| ((u64::from(x) * u64::from(y)) >> 32) as u32;
        let signed = |x, y| ((i64::from(x as i32) * i64::from(y as i32)) >> 32) as u32;
        assert!(check(forms, [&numbers; 2], |x, y| x.binary(MulHighU, y), unsigned) > 0);
        assert!(check(forms, [&numbers; 2], |x, y| x.binary(MulHighS, y), signed) > 0);
    }
}

#[test]
fn a_mask_or_a_shift_is_that_of_every_lane() {
    for (bit, form) in [3, 16, 24, 30, 31]
        .into_iter()
        .flat_map(|bit| FORMS.map(|form| (bit, form)))
    {
        let numbers = [around_eighths(32), around_eighths(bit)].concat();
        let cases: [(IntOp, u32, Model<u32>); 4] = [
            (And, (1 << bit) - 1, |x, mask| x & mask),
            (Shl, bit, |x, count| x << count),
            (Shr, bit, |x, count| x >> count),
            (Sar, bit, |x, count| (x as i32 >> count) as u32),
        ];
        for (op, constant, expected) in cases {
            let applied = check(
                [form, UNIFORM],
                [&numbers, &[0]],
                |x, _| x.binary(op, constant),
                |x, _| expected(x, constant),
            );
            assert!(applied > 0);
        }
    }
}

#[test]
fn a_comparison_of_ids_is_that_of_every_lane() {
    let relations: [(IntOp, Model<bool>); 6] = [
        (Eq, |x, y| x == y),
        (Ne, |x, y| x != y),
        (LtU, |x, y| x < y),
        (LeU, |x, y| x <= y),
        (LtS, |x, y| (x as i32) < y as i32),
        (LeS, |x, y| x as i32 <= y as i32),
    ];
    let near = |edge: u32| (-66..=66).map(move |step| edge.wrapping_add_signed(step));
    let numbers: Vec<_> = near(0).chain(near(1 << 31)).collect();
    let mut values = Vec::new();
    for ((op, holds), variant) in relations
        .into_iter()
        .flat_map(|relation| [0, 1, 2, 3, 4, 5, 6, 7].map(|variant| (relation, variant)))
    {
        let (lanes, ids_side) = (32 << (variant / 2 % 2), variant % 2);
        // The ids of a long row, and those along X of a group 16 wide.
        let id_bits = [63u32, 15][variant / 4];
        let b = Builder::specialising(lanes, true);
        let mut sides = [0, 1].map(|slot| b.get_scalar(slot, Width::B32));
        sides[ids_side] = sides[ids_side] + (b.lane_id() & id_bits);
        let block = finish(&b, sides[0].binary(op, sides[1]).ballot());
        let mut applied = 0;
        for (x, y) in numbers
            .iter()
            .flat_map(|&x| numbers.iter().map(move |&y| (x, y)))
        {
            let Some(actual) = evaluate(&block, [x, y, 0, 0], 0, &mut values) else {
                continue;
            };
            let bit = |lane: u32| {
                let mut sides = [x, y];
                sides[ids_side] = sides[ids_side].wrapping_add(lane & id_bits);
                u64::from(holds(sides[0], sides[1])) << lane
            };
            assert_eq!(
                actual,
                (0..lanes).map(bit).sum::<u64>(),
                "{block}with {x:#x} and {y:#x}"
            );
            applied += 1;
        }
        assert!(applied > 0);
    }
}

/// A difference has a pattern that falls, and the other rules must hold for such a pattern too.
#[test]
fn the_rules_hold_for_a_difference() {
    type Rule = (for<'b> fn(Val<'b>, Val<'b>) -> Val<'b>, Model<u32>);
    let rules: [Rule; 8] = [
        (|x, y| x - y, u32::wrapping_sub),
        (
            |x, y| (x - y) * -60,
            |x, y| x.wrapping_sub(y).wrapping_mul(-60i32 as u32),
        ),
        (|x, y| (x - y) >> 30, |x, y| x.wrapping_sub(y) >> 30),
        (
            |x, y| (x - y).sar(31),
            |x, y| (x.wrapping_sub(y) as i32 >> 31) as u32,
        ),
        (
            |x, y| ((x - y) << 8).sar(8),
            |x, y| ((x.wrapping_sub(y) << 8) as i32 >> 8) as u32,
        ),
        (
            |x, y| !(x - y) & 0xff_ffff,
            |x, y| !x.wrapping_sub(y) & 0xff_ffff,
        ),
        (
            |x, y| (!x).carries_with(y).to_b32(),
            |x, y| (!x).overflowing_add(y).1.into(),
        ),
        (
            |x, y| ((x - y) ^ 0x8000_0002u32) + y,
            |x, y| (x.wrapping_sub(y) ^ 0x8000_0002).wrapping_add(y),
        ),
    ];
    let numbers = around_eighths(32);
    for forms in [
        [UNIFORM, FORMS[0]],
        [FORMS[1], FORMS[0]],
        [FORMS[0], FORMS[2]],
    ] {
        for (build, expected) in rules {
            assert!(check(forms, [&numbers; 2], build, expected) > 0);
        }
    }
}

#[test]
fn a_small_step_carries_as_in_every_lane() {
    let numbers = Vec::from_iter(
        (-20..20)
            .map(|near: i32| near as u32)
            .chain([1 << 20, 1 << 31]),
    );
    for (form, step) in FORMS
        .into_iter()
        .flat_map(|form| [4, -4, 1 << 16].map(|step| (form, step)))
    {
        let applied = check(
            [form, UNIFORM],
            [&numbers, &[0]],
            |x, _| x.carries_with(x.like(step)).to_b32() + 7,
            |x, _| u32::from(x.overflowing_add(step as u32).1) + 7,
        );
        assert!(applied > 0);
    }
}

/// The quick test may fail although all lanes agree, but it must not hold unless they do.
#[test]
fn lanes_agree_whenever_the_quick_test_says_so() {
    let near = |edge: u32| (-4..=3).map(move |step| edge.wrapping_add_signed(step));
    let numbers: Vec<_> = near(0).chain(near(1 << 31)).collect();
    let mut values = Vec::new();
    let joins = [Add, Or, MinU, MinS, MaxU, MaxS];
    for (join, op) in joins
        .into_iter()
        .flat_map(|join| [Eq, Ne, LtU, LeU, LtS, LeS].map(|op| (join, op)))
    {
        let mut proofs = 0;
        for (variant, limit) in
            (0..4).flat_map(|variant| [0, 5, u32::MAX].map(|limit| (variant, limit)))
        {
            let (bit, is_mirrored) = (variant % 2 == 1, variant >= 2);
            let b = Builder::specialising(64, true);
            let joined = FORMS[0].value(&b, 0).binary(join, FORMS[1].value(&b, 2));
            let mut sides = [joined, b.b32(limit)];
            sides.rotate_left(is_mirrored.into());
            let block = finish(
                &b,
                sides[0].binary(op, sides[1]).ballot().surely_has(bit, 15),
            );
            for ([x, _], xs) in FORMS[0].cases(&numbers) {
                for ([y, pitch], ys) in FORMS[1].cases(&numbers) {
                    if evaluate(&block, [x, 0, y, pitch], 0, &mut values) != Some(1) {
                        continue;
                    }
                    let int = |op, args: [u64; 2]| eval::int(op, Width::B32, Once::new(&args));
                    for (x, y) in xs.into_iter().zip(ys) {
                        let mut sides = [int(join, [x.into(), y.into()]), limit.into()];
                        sides.rotate_left(is_mirrored.into());
                        assert_eq!(int(op, sides) == 1, bit, "{block}with {xs:x?} and {ys:x?}");
                    }
                    proofs += 1;
                }
            }
        }
        assert!(proofs > 0 || join != Add, "{op:?} is never shown");
    }
}

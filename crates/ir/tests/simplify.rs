//! A random expression has the same value after simplification as its operations give one by one.

use fastrand::Rng;
use wavesmith_ir::IntOp::{self, *};
use wavesmith_ir::eval::{self, Once};
use wavesmith_ir::{Block, Builder, Entry, ExecState, Exit, Op, Shape, Turn, Val, Width};

const LANES: usize = 64;
type Elements = [u64; LANES];

fn number(rng: &mut Rng) -> u64 {
    let edges = [
        0,
        1,
        2,
        8,
        31,
        32,
        33,
        63,
        64,
        0xffff,
        1 << 31,
        0xffff_ffff,
        1 << 63,
        u64::MAX,
    ];
    match rng.u8(..3) {
        0 => rng.u64(..),
        _ => edges[rng.usize(..edges.len())],
    }
}

fn apply(op: IntOp, width: Width, args: &[&Elements]) -> Elements {
    std::array::from_fn(|lane| {
        let args: Vec<_> = args.iter().map(|arg| arg[lane]).collect();
        eval::int(op, width, Once::new(&args))
    })
}

fn lane_bits(bits: &Elements) -> Elements {
    std::array::from_fn(|lane| bits[0] >> lane & 1)
}

fn ballot(conditions: &Elements) -> Elements {
    [(0..LANES).map(|lane| conditions[lane] << lane).sum(); LANES]
}

struct Registers {
    scalars: [u64; 4],
    vectors: [Elements; 3],
}

/// The values that the block's register writes take, but for those that rest on a wrong assumption.
fn evaluate(block: &Block, registers: &Registers) -> Vec<Option<Elements>> {
    let (mut values, mut written): (Vec<Elements>, _) = (Vec::new(), Vec::new());
    let mut is_sound: Vec<bool> = Vec::new();
    for inst in &block.insts {
        let args: Vec<_> = inst.args.iter().map(|arg| &values[arg.index()]).collect();
        let scalar = |slot: u8| registers.scalars[usize::from(slot)];
        let value = match inst.op {
            Op::Const(bits) => [bits; LANES],
            Op::GetScalar(slot) if inst.ty.width == Width::B64 => {
                [scalar(slot) | scalar(slot + 1) << 32; LANES]
            }
            Op::GetScalar(slot) => [scalar(slot); LANES],
            Op::GetVector(register) => registers.vectors[usize::from(register)],
            Op::LaneId => std::array::from_fn(|lane| lane as u64),
            Op::Pattern(pattern) => std::array::from_fn(|lane| pattern.at(lane).into()),
            Op::PatternLanes(pattern, op) => {
                [pattern.lanes_where(op, args[0][0] as u32) & inst.ty.width.ones(); LANES]
            }
            Op::LaneBit => {
                let bits = lane_bits(args[0]);
                std::array::from_fn(|lane| bits[lane % block.wave_lanes as usize])
            }
            Op::Ballot => ballot(args[0]).map(|bits| bits & inst.ty.width.ones()),
            Op::Int(op) => apply(
                op,
                block[inst.args[usize::from(op == Select)]].ty.width,
                &args,
            ),
            _ => *args[0],
        };
        let holds = (inst.op != Op::Assumed || args[1][0] == 1)
            && inst.args.iter().all(|arg| is_sound[arg.index()]);
        written.extend(
            inst.op
                .is_register_write()
                .then_some(holds.then_some(value)),
        );
        is_sound.push(holds);
        values.push(value);
    }
    written
}

/// A value, and what it should be.
type Node<'b> = (Val<'b>, Elements);

fn operand<'b>(rng: &mut Rng, b: &'b Builder, nodes: &[Node<'b>], width: Width) -> Node<'b> {
    let mut recent = nodes.iter().rev().filter(|node| node.0.width() == width);
    match recent.nth(rng.usize(..6)) {
        Some(node) if rng.u8(..4) > 0 => *node,
        _ => {
            let bits = number(rng) & width.ones();
            (b.constant(width, bits), [bits; LANES])
        }
    }
}

fn grow<'b>(rng: &mut Rng, b: &'b Builder, nodes: &[Node<'b>]) -> Option<Node<'b>> {
    use Width::*;
    let width = rng.choice([Bool, B32, B32, B64])?;
    let op = match width {
        Bool => rng.choice([And, Or, Xor, Select]),
        B32 => rng.choice([
            Add,
            Sub,
            Mul,
            MulHighU,
            MulHighS,
            And,
            And,
            Or,
            Xor,
            Shl,
            Shr,
            Sar,
            RotateRight,
            MinU,
            MinS,
            MaxU,
            MaxS,
            Eq,
            Ne,
            LtU,
            LeU,
            LtS,
            LeS,
            Select,
            Pack,
            Pack,
        ]),
        B64 => rng.choice([
            Add, Sub, And, And, Or, Or, Xor, Shl, Shr, Sar, Eq, Ne, LtU, LeU, LtS, LeS, Select,
            Low, High,
        ]),
    }?;
    let [(x, xs), (y, ys), (c, cs)] = [width, if op.is_shift() { B32 } else { width }, Bool]
        .map(|width| operand(rng, b, nodes, width));
    Some(match (rng.u8(..10), op) {
        (0, _) => (c.ballot(), ballot(&cs)),
        (1 | 2, _) if width == B64 && x.is_uniform() => (x.lane_bit(), lane_bits(&xs)),
        (_, Select) => (c.select(x, y), apply(op, width, &[&cs, &xs, &ys])),
        (_, Low) => (x.low(), apply(op, width, &[&xs])),
        (_, High) => (x.high(), apply(op, width, &[&xs])),
        _ => (x.binary(op, y), apply(op, width, &[&xs, &ys])),
    })
}

#[test]
fn simplification_keeps_values() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let mut dword = || number(rng) & 0xffff_ffff;
        let registers = Registers {
            scalars: std::array::from_fn(|_| dword()),
            vectors: std::array::from_fn(|_| std::array::from_fn(|_| dword())),
        };
        let b = Builder::new(LANES as u32);
        let mut nodes: Vec<Node> = vec![(b.lane_id(), std::array::from_fn(|lane| lane as u64))];
        nodes.extend(
            (0..)
                .zip(registers.scalars)
                .map(|(slot, bits)| (b.get_scalar(slot, Width::B32), [bits; LANES])),
        );
        nodes.extend(
            (0..)
                .zip(registers.vectors)
                .map(|(register, lanes)| (b.get_vector(register), lanes)),
        );
        rng.shuffle(&mut nodes);
        for _ in 0..40 {
            nodes.extend(grow(rng, &b, &nodes));
        }
        check(&b, &nodes, &registers, seed);
    }
}

/// Returns how many of the nodes it could check.
fn check<'b>(b: &'b Builder, nodes: &[Node<'b>], registers: &Registers, seed: u64) -> usize {
    let results: Vec<_> = nodes.iter().map(|node| b.detached(node.0)).collect();
    for result in results {
        b.write(Op::SetScalar(0), Shape::Lanes, &[result]);
    }
    let entry = Entry {
        full_exec: true,
        ..Entry::new(0, 0)
    };
    let block = b.finish(entry, Exit::End, ExecState::Full, 0, false);
    block
        .validate()
        .unwrap_or_else(|invalid| panic!("{block}seed {seed}: {invalid}"));
    let actual = evaluate(&block, registers);
    for (index, (actual, node)) in actual.iter().zip(nodes).enumerate() {
        assert!(
            actual.is_none_or(|actual| actual == node.1),
            "{block}seed {seed}: result {index} is wrong"
        );
    }
    actual.iter().flatten().count()
}

/// What kernels do to make addresses of ids.
fn grow_address<'b>(rng: &mut Rng, b: &'b Builder, nodes: &[Node<'b>]) -> Option<Node<'b>> {
    let [(x, xs), (y, ys)] = [(); 2].map(|()| operand(rng, b, nodes, Width::B32));
    let op = rng.choice([
        Add, Add, Add, Sub, Mul, MulHighU, MulHighS, Or, And, Shl, Shr, Sar,
    ])?;
    let constant = match op {
        And => rng.choice([3, 15, 48, 0xffff, 0xff_ffff, !63])?,
        Shl | Shr | Sar => rng.choice([1, 2, 4, 16, 24, 30, 31])?,
        _ => rng.u32(..100),
    };
    let apply = |op, ys: &Elements| apply(op, Width::B32, &[&xs, ys]);
    Some(match rng.u8(..10) {
        0 => (
            x.carries_with(y),
            std::array::from_fn(|lane| (xs[lane] + ys[lane]) >> 32),
        ),
        1 => {
            let op = rng.choice([Eq, Ne, LtU, LeU, LtS, LeS])?;
            (
                x.binary(op, y).ballot(),
                ballot(&apply(op, &ys)).map(|bits| bits & b.all_lanes()),
            )
        }
        2 => {
            let (op, lanes) = (
                rng.choice([LtU, LeU, LtS, LeS])?,
                rng.choice([0, b.all_lanes()])?,
            );
            let holds = ballot(&apply(op, &ys))[0] & b.all_lanes() == lanes;
            (
                x.binary(op, y).ballot().equals(lanes),
                [holds.into(); LANES],
            )
        }
        3 if op == Shl => {
            let wide = xs.map(|bits| (i64::from(bits as i32) << constant) as u64 >> 32);
            ((x.sign_extend() << constant).high(), wide)
        }
        3..6 => (x.binary(op, y), apply(op, &ys)),
        _ => (x.binary(op, constant), apply(op, &[constant.into(); LANES])),
    })
}

#[test]
fn arithmetic_on_ids_is_right_wherever_its_assumptions_hold() {
    let (mut checked, mut all) = (0, 0);
    for seed in 0..6000 {
        let rng = &mut Rng::with_seed(seed);
        let near_edge = |_| (number(rng) as u32).wrapping_sub(rng.u32(..80)).into();
        let registers = Registers {
            scalars: std::array::from_fn(near_edge),
            vectors: [[0; LANES]; 3],
        };
        let lanes = 32 << (seed % 2);
        let b = Builder::specialising(lanes, true);
        if seed % 4 >= 2 {
            b.switch(Turn::first(1));
        }
        let scalars = (0..).zip(registers.scalars);
        let mut nodes: Vec<Node> = scalars
            .map(|(slot, bits)| (b.get_scalar(slot, Width::B32), [bits; LANES]))
            .collect();
        nodes.push((
            b.lane_id(),
            std::array::from_fn(|lane| lane as u64 % u64::from(lanes)),
        ));
        for _ in 0..12 {
            nodes.extend(grow_address(rng, &b, &nodes));
        }
        checked += check(&b, &nodes, &registers, seed);
        all += nodes.len();
    }
    assert!(checked < all && checked > all / 2, "{checked} of {all}");
}

#[test]
fn comparing_a_long_chain_adds_few_operations() {
    let b = Builder::specialising(64, true);
    let [mut choice, mut both] = [0, 2].map(|slot| b.get_scalar(slot, Width::B64));
    for link in 0..5000 {
        let other = b.get_scalar(4, Width::B64) + link;
        choice = other.equals(7).select(choice, 5);
        both = both & other;
    }
    let before = b.operations();
    for value in [choice, both] {
        value.equals(u64::MAX);
    }
    assert!(b.operations() - before < 10);
}

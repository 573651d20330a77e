//! A random expression has the same value after simplification as its operations give one by one.

use fastrand::Rng;
use wavesmith_ir::IntOp::{self, *};
use wavesmith_ir::eval::{self, Once};
use wavesmith_ir::{Block, Builder, Entry, ExecState, Exit, Op, Shape, Val, Width};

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

/// The values that the block's register writes take.
fn evaluate(block: &Block, registers: &Registers) -> Vec<Elements> {
    let (mut values, mut written): (Vec<Elements>, _) = (Vec::new(), Vec::new());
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
            Op::LaneBit => lane_bits(args[0]),
            Op::Ballot => ballot(args[0]),
            Op::Int(op) => apply(
                op,
                block[inst.args[usize::from(op == Select)]].ty.width,
                &args,
            ),
            _ => *args[0],
        };
        written.extend(inst.op.is_register_write().then_some(value));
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
        let results: Vec<_> = nodes.iter().map(|node| b.detached(node.0)).collect();
        for result in results {
            b.write(Op::SetScalar(0), Shape::Lanes, &[result]);
        }
        let entry = Entry {
            pc: 0,
            mode: 0,
            full_exec: true,
        };
        let block = b.finish(entry, Exit::End, ExecState::Full, 0, false);
        block
            .validate()
            .unwrap_or_else(|invalid| panic!("{block}seed {seed}: {invalid}"));
        for (index, (actual, node)) in evaluate(&block, &registers).iter().zip(&nodes).enumerate() {
            assert!(
                *actual == node.1,
                "{block}seed {seed}: result {index} is wrong"
            );
        }
    }
}

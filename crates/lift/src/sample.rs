//! Works out what early values would be in one real group or wave, to guess what they are in others.
//!
//! A block checks each guess as it runs, so a wrong answer here costs only time.

use rustc_hash::FxHashMap;
use wavesmith_ir::{Builder, Inst, IntOp, Op, Val, Value, Width, eval};

/// The state in which one group starts, or in which one wave enters a block.
pub trait Sample {
    fn scalar(&self, slot: u8) -> u32;

    /// Anything, if the group may not read there.
    fn dword(&self, address: u64) -> u32;
}

#[derive(Clone, Copy)]
pub(crate) struct Sampled {
    pub bits: u64,
    pub comes_from_memory: bool,
}

pub(crate) struct Sampler<'a> {
    builder: &'a Builder,
    sample: &'a dyn Sample,
    /// For the builder's first operations. An access has its address.
    values: Vec<Option<Sampled>>,
    pinned: FxHashMap<Value, Val<'a>>,
}

impl<'a> Sampler<'a> {
    pub fn new(builder: &'a Builder, sample: &'a dyn Sample) -> Self {
        Self {
            builder,
            sample,
            values: Vec::new(),
            pinned: FxHashMap::default(),
        }
    }

    /// `None` unless the value is early.
    pub fn value(&mut self, value: Val) -> Option<Sampled> {
        for next in self.values.len()..=value.value().index() {
            let sampled = (self.builder).inspect(Value(next as u32), |inst| self.evaluate(inst));
            self.values.push(sampled);
        }
        self.values[value.value().index()]
    }

    /// The constant that an early value is in the sample, and is from now on assumed to be.
    pub fn pin(&mut self, value: Val<'a>) -> Option<Val<'a>> {
        if value.constant().is_some() {
            return Some(value);
        }
        if let Some(&constant) = self.pinned.get(&value.value()) {
            return Some(constant);
        }
        let bits = self.value(value)?.bits;
        let constant = self.builder.constant(value.width(), bits);
        self.builder.assume(match value.width() {
            Width::Bool if bits == 0 => !value,
            Width::Bool => value,
            _ => value.equals(constant),
        });
        self.pinned.insert(value.value(), constant);
        Some(constant)
    }

    pub fn has_pinned(&self) -> bool {
        !self.pinned.is_empty()
    }

    fn evaluate(&self, inst: &Inst) -> Option<Sampled> {
        inst.is_early.then_some(())?;
        let (mut args, mut comes_from_memory) = ([0; 4], false);
        for (bits, arg) in args.iter_mut().zip(&inst.args) {
            let arg = self.values[arg.index()]?;
            *bits = arg.bits;
            comes_from_memory |= arg.comes_from_memory;
        }
        let scalar = |slot| u64::from(self.sample.scalar(slot));
        let bits = match inst.op {
            Op::Const(bits) => bits,
            Op::GetScalar(slot) if inst.ty.width == Width::B64 => {
                scalar(slot) | scalar(slot + 1) << 32
            }
            Op::GetScalar(slot) => scalar(slot) & inst.ty.width.ones(),
            Op::Assumed | Op::Copy => args[0],
            Op::PatternLanes(pattern, op) => {
                pattern.lanes_where(op, args[0] as u32) & inst.ty.width.ones()
            }
            Op::Int(op) => {
                let operand = inst.args[usize::from(op == IntOp::Select)];
                let width = self.builder.val(operand).width();
                eval::int(op, width, eval::Once::new(&args))
            }
            Op::Float(op, env) => {
                let from = self.builder.val(inst.args[0]).width();
                eval::float(op, env, from, inst.ty.width, eval::Once::new(&args))
            }
            Op::Memory(access) => {
                let [_, base, low, high] = args;
                (base.wrapping_add(low | high << 32)).wrapping_add_signed(access.offset.into())
            }
            Op::Loaded(dword) => {
                comes_from_memory = true;
                let address = args[0].wrapping_add(4 * u64::from(dword));
                self.sample.dword(address).into()
            }
            _ => return None,
        };
        Some(Sampled {
            bits,
            comes_from_memory,
        })
    }
}

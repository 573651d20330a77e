//! A graph as PTX.

mod arithmetic;
mod atomic;
mod control;
mod effect;
mod memory;
mod stop;
mod text;

use crate::Mapping;
use crate::analysis::nans::{Nans, Stretch};
use crate::analysis::order::Order;
use crate::analysis::{Cfg, Live, Schedule, loops};
use crate::graph::{Cause, Graph, Id, Op, Value};
use crate::input::{Input, Layout};
use crate::lower::Spread;
use rustc_hash::FxHashSet;
use std::cell::RefCell;
use text::{Label, Operand, Text, bits_type, ptx};
use wavesmith_ir::{FloatOp, Width};

/// The name of every translated kernel.
pub(crate) const ENTRY: &std::ffi::CStr = c"kernel";

/// What a card and its driver take beyond the PTX of Volta.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dialect {
    /// Hopper's fence that only drops the cache, and waits for no store.
    pub has_acquire_fence: bool,
}

/// All that is known about a graph that is to be written out.
pub(crate) struct Plan<'g> {
    pub graph: &'g Graph,
    pub spread: Spread,
    pub cfg: Cfg,
    pub live: Live,
    pub order: Order,
    /// The writes whose lanes have to act in ascending order.
    pub contended: FxHashSet<Id>,
    pub dialect: Dialect,
    /// The scratch memory of one lane.
    pub private_bytes: u64,
    pub argument_bytes: usize,
}

pub(crate) struct Emitted {
    pub ptx: String,
    pub layout: Layout,
    /// Whether it sleeps between polls of the host's memory, as a resident kernel does.
    pub waits_for_host: bool,
    /// The places at which the kernel may end early, with their addresses in the code object.
    pub sites: Vec<(Cause, u32)>,
}

struct Emitter<'g> {
    plan: Plan<'g>,
    schedule: Schedule,
    nans: Nans,
    text: Text,
    layout: RefCell<Layout>,
    sites: RefCell<Vec<(Cause, u32)>>,
    /// Where a thread that faults goes.
    report: Label,
}

pub(crate) fn emit(mut plan: Plan) -> Emitted {
    let graph = plan.graph;
    let loops = loops::find(graph, &plan.cfg, &plan.live);
    let counts = loops.iter().flat_map(|inner| {
        let values = inner
            .count
            .iter()
            .flat_map(|count| [count.is_short, count.turns]);
        values.map(|value| (value, inner.entry))
    });
    let counts: Vec<_> = counts.collect();
    plan.live = Live::new(graph, &plan.cfg, &counts);
    let schedule = Schedule::new(graph, &plan.cfg, &plan.live, &counts);
    let reach = |value: Value| match value.op() {
        Op::Input(Input::Argument(offset)) => {
            usize::from(offset) + value.width().bits() as usize / 8
        }
        Op::Argument => plan.argument_bytes,
        _ => 0,
    };
    let layout = Layout::new(plan.live.values(graph).map(reach).max().unwrap_or(0));
    let text = Text::default();
    let emitter = Emitter {
        nans: Nans::new(graph, &plan.live, &schedule),
        schedule,
        plan,
        report: text.label(),
        text,
        layout: layout.into(),
        sites: RefCell::default(),
    };
    emitter.kernel(&loops);
    emitter.finish()
}

impl<'g> Emitter<'g> {
    fn finish(self) -> Emitted {
        let (
            layout,
            Plan {
                spread, dialect, ..
            },
        ) = (self.layout.take(), &self.plan);
        let (version, target) = match dialect.has_acquire_fence {
            true => ("8.6", "sm_90"),
            false => ("7.0", "sm_70"),
        };
        let ptx = format!(
            ".version {version}
.target {target}
.address_size 64
.extern .shared .align 16 .b8 lds[];
.visible .entry {entry}(.param .align 16 .b8 inputs[{inputs}])
.reqntid {threads}
{{
{scratch}  .reg .pred %true, %false;
  .reg .b32 %fuel, %site;
  .reg .b64 %address;
  .reg .b16 %half;
{body}}}
",
            entry = ENTRY.to_string_lossy(),
            inputs = layout.len().max(1),
            threads = spread.threads(),
            scratch = match self.plan.private_bytes * spread.share() as u64 {
                0 => String::new(),
                bytes => format!("  .local .align 16 .b8 scratch[{bytes}];\n"),
            },
            body = self.text.finish(),
        );
        Emitted {
            ptx,
            waits_for_host: self.plan.order.sleeps && self.plan.order.reads_host,
            layout,
            sites: self.sites.take(),
        }
    }

    fn name(&self, value: Value) -> Operand {
        self.text.name(value)
    }

    fn value(&self, id: Id) -> Value<'g> {
        self.plan.graph.value(id)
    }

    /// Appends an instruction whose result goes to a new register, which it returns.
    fn compute(&self, width: Width, op: &str, operands: std::fmt::Arguments) -> Operand {
        let result = self.text.register(width);
        ptx!(self, "{op} {result}, {operands}");
        result
    }

    fn copy(&self, to: Operand, value: Value) {
        ptx!(
            self,
            "mov.{} {to}, {}",
            bits_type(value.width()),
            self.name(value)
        );
    }

    fn input(&self, input: Input, width: Width) -> Operand {
        let offset = self.layout.borrow_mut().offset(input);
        let op = format!("ld.param.{}", bits_type(width));
        self.compute(width, &op, format_args!("[inputs+{offset}]"))
    }

    fn is_in_step(&self) -> bool {
        self.plan.spread.mapping == Mapping::Wave
    }

    /// A branch that all threads of a wave take alike, if they run in step.
    fn branch_if(&self, condition: impl std::fmt::Display, label: Label) {
        let kind = if self.is_in_step() { "bra.uni" } else { "bra" };
        ptx!(self, "@{condition} {kind} {label}");
    }

    /// Code that runs only where a condition holds, kept out of the way of the rest.
    fn rarely(&self, condition: impl std::fmt::Display, is_uniform: bool, write: impl FnOnce()) {
        let back = self.text.label();
        let aside = self.text.aside(|| {
            write();
            ptx!(self, "bra {back}");
        });
        match is_uniform {
            true => self.branch_if(condition, aside),
            false => ptx!(self, "@{condition} bra {aside}"),
        }
        self.text.place(back);
    }

    /// Whether any of these is NaN, in this thread or in one that runs in step with it.
    fn any_nan(&self, tested: &[Id]) -> Operand {
        let watched = tested.iter().map(|&id| match self.value(id).op() {
            Op::Float(float) if float.op == FloatOp::ToHalf => self.value(id).arg(0),
            _ => self.value(id),
        });
        let (wide, narrow): (Vec<_>, Vec<_>) =
            watched.partition(|value| value.width() == Width::B64);
        let mut any = Operand::Bits(Width::Bool, 0);
        for pair in wide.chunks(2).chain(narrow.chunks(2)) {
            let [a, b] = [pair[0], pair[pair.len() - 1]].map(|value| self.name(value).as_float());
            let op = format!("setp.nan.or.f{}", pair[0].width().bits());
            any = self.compute(Width::Bool, &op, format_args!("{a}, {b}, {any}"));
        }
        match self.is_in_step() {
            true => self.compute(Width::Bool, "vote.sync.any.pred", format_args!("{any}, -1")),
            false => any,
        }
    }

    /// A block's code. Each of `stretches` runs again, mended, if it has made a NaN.
    fn code(&self, code: &[Id], stretches: &[Stretch]) {
        let run = |code: &[Id], mends: bool| {
            for value in code.iter().map(|&id| self.value(id)) {
                match value.op().is_pinned() {
                    true => self.effect(value),
                    false => self.pure(value),
                }
                if mends && self.nans.is_suspect(value) {
                    self.mend(value);
                }
            }
        };
        let mut done = 0;
        for stretch in stretches {
            run(&code[done..stretch.code.end], false);
            done = stretch.code.end;
            let again = || run(&code[stretch.code.clone()], true);
            self.rarely(self.any_nan(&stretch.tested), true, again);
        }
        run(&code[done..], false);
    }
}

//! Whether two lanes of a wave can touch the same bytes.
//!
//! The low dword of an address is taken apart into a table with a number for each thread, terms
//! that the whole wave agrees on, and a multiple of some power of two that is unknown. Addresses
//! whose low dwords lie apart modulo that power cannot meet.

use super::{Cfg, Live};
use crate::Mapping;
use crate::graph::{Access, Graph, Id, Op, Origin, Space, Value};
use crate::lower::Spread;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::rc::Rc;
use wavesmith_ir::{AccessKind, AtomicOp, IntOp, Width, eval};

/// Between two barriers, more accesses than this to memory that is written are not compared.
const MAX_COMPARED: usize = 1024;

/// `table[thread] + terms`, in the low `bits` bits.
#[derive(Clone, PartialEq)]
struct Form {
    /// One number, if it is the same for all threads.
    table: Rc<[u32]>,
    /// Values, each with its factor.
    terms: BTreeMap<Id, u32>,
    bits: u32,
}

impl Form {
    fn new(table: impl IntoIterator<Item = u32>, bits: u32) -> Self {
        Self {
            table: table.into_iter().collect(),
            terms: BTreeMap::new(),
            bits,
        }
    }

    fn at(&self, thread: usize) -> u32 {
        self.table[thread % self.table.len()]
    }

    fn times(&self, factor: u32) -> Self {
        let terms = (self.terms.iter()).map(|(&id, own)| (id, own.wrapping_mul(factor)));
        Self {
            table: self
                .table
                .iter()
                .map(|own| own.wrapping_mul(factor))
                .collect(),
            terms: terms.collect(),
            bits: (self.bits + factor.trailing_zeros()).min(32),
        }
    }

    fn plus(&self, other: &Self) -> Self {
        let threads = 0..self.table.len().max(other.table.len());
        let table = threads.map(|thread| self.at(thread).wrapping_add(other.at(thread)));
        let mut sum = Self::new(table, self.bits.min(other.bits));
        for (&id, &factor) in self.terms.iter().chain(&other.terms) {
            let total = sum.terms.entry(id).or_default();
            *total = total.wrapping_add(factor);
        }
        sum
    }

    fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(u32::MAX))
    }

    /// How many low bits follow from the table alone.
    fn bits_without_terms(&self, graph: &Graph) -> u32 {
        let zeros = |(&id, factor): (&Id, &u32)| {
            factor.trailing_zeros() + graph.value(id).facts().trailing_zeros()
        };
        self.terms.iter().map(zeros).fold(self.bits, u32::min)
    }
}

pub(crate) struct Overlap<'g> {
    graph: &'g Graph,
    spread: Spread,
    forms: FxHashMap<Id, Form>,
}

/// An access that does not care in which order lanes make it, and others like it.
fn commuting(access: Value, live: &Live) -> Option<(AccessKind, u8)> {
    use AtomicOp::*;
    let Access { kind, bytes, .. } = access.as_access()?;
    match kind {
        AccessKind::Load => Some((kind, 0)),
        _ if live.has_result_of(access) => None,
        AccessKind::Atomic(Add | Sub) => Some((AccessKind::Atomic(Add), bytes)),
        AccessKind::Atomic(MinS | MinU | MaxS | MaxU | And | Or | Xor) => Some((kind, bytes)),
        _ => None,
    }
}

impl<'g> Overlap<'g> {
    pub fn new(graph: &'g Graph, spread: Spread) -> Self {
        Self {
            graph,
            spread,
            forms: FxHashMap::default(),
        }
    }

    /// The writes whose lanes may meet, and so have to act in ascending order.
    pub fn contended_writes(&mut self, live: &Live) -> FxHashSet<Id> {
        let values = live.values(self.graph);
        let is_contended = |value: &Value<'g>| {
            value.as_access().is_some_and(|access| {
                let same_data = access.kind == AccessKind::Store
                    && value.args()[1..].iter().all(|arg| arg.is_uniform());
                let is_private = access.is_scalar || access.space == Space::Local;
                !same_data && !is_private && !self.are_apart(&[*value], live)
            })
        };
        values.filter(is_contended).map(|value| value.id).collect()
    }

    /// Whether no lane can see in which order it and another lane made their accesses.
    pub fn lanes_share_nothing(&mut self, cfg: &Cfg, live: &Live) -> bool {
        self.between_barriers(cfg, live)
            .into_iter()
            .all(|accesses| {
                let is_lost =
                    |access: &Value| space_and_origin(*access) == (Space::Global, Origin::Mixed);
                let may_alias = accesses.iter().any(is_lost);
                let mut groups = BTreeMap::<_, Vec<_>>::new();
                for access in accesses {
                    let (space, origin) = space_and_origin(access);
                    let origin = (!may_alias).then_some(origin);
                    groups.entry((space, origin)).or_default().push(access);
                }
                groups.into_iter().all(|((space, _), group)| match space {
                    Space::Global => self.are_apart(&group, live),
                    Space::Shared => by_array(group)
                        .iter()
                        .all(|array| self.are_apart(array, live)),
                    Space::Local => true,
                })
            })
    }

    /// For the start and for each barrier, the accesses that can follow before the next barrier.
    fn between_barriers(&self, cfg: &Cfg, live: &Live) -> Vec<Vec<Value<'g>>> {
        let (graph, blocks) = (self.graph, self.graph.blocks());
        let mut starts = BTreeMap::from([(None, vec![(0, 0)])]);
        for &block in &cfg.order {
            for (index, &effect) in blocks[block].effects.iter().enumerate() {
                if let Op::Barrier { pc } = graph.value(effect).op() {
                    starts.entry(Some(pc)).or_default().push((block, index + 1));
                }
            }
        }
        let follow = |mut pending: Vec<(usize, usize)>| {
            let (mut accesses, mut seen) = (Vec::new(), FxHashSet::default());
            'blocks: while let Some((block, first)) = pending.pop() {
                for effect in blocks[block].effects[first..]
                    .iter()
                    .map(|&id| graph.value(id))
                {
                    match effect.op() {
                        Op::Barrier { .. } => continue 'blocks,
                        Op::Access(_) if live.has(effect) => accesses.push(effect),
                        _ => {}
                    }
                }
                let next = cfg.ends[block].successors().iter();
                pending.extend(
                    next.filter(|&&next| seen.insert(next))
                        .map(|&next| (next, 0)),
                );
            }
            accesses
        };
        starts.into_values().map(follow).collect()
    }

    fn are_apart(&mut self, accesses: &[Value<'g>], live: &Live) -> bool {
        let kinds: Vec<_> = accesses
            .iter()
            .map(|&access| commuting(access, live))
            .collect();
        let commute = |a: usize, b: usize| kinds[a].is_some() && kinds[a] == kinds[b];
        if (0..kinds.len()).all(|index| commute(0, index)) {
            return true;
        }
        if accesses.len() > MAX_COMPARED {
            return false;
        }
        let forms: Vec<_> = accesses
            .iter()
            .map(|access| self.form(access.arg(1)))
            .collect();
        let bits = (forms.iter()).map(|form| form.minus(&forms[0]).bits_without_terms(self.graph));
        let modulus = 1i64 << bits.min().unwrap_or(0);
        let wave_threads = self.spread.wave_threads() as usize;
        (0..self.spread.waves as usize).all(|wave| {
            let mut spans = Vec::new();
            for (index, form) in forms.iter().enumerate() {
                let bytes = accesses[index]
                    .as_access()
                    .map_or(0, |access| i64::from(access.bytes));
                for thread in wave * wave_threads..(wave + 1) * wave_threads {
                    let start = i64::from(form.at(thread)) % modulus;
                    spans.push((start, start + bytes, thread, index));
                    if start + bytes > modulus {
                        spans.push((start - modulus, start - modulus + bytes, thread, index));
                    }
                }
            }
            spans.sort_unstable();
            let mut writes = spans
                .iter()
                .filter(|span| kinds[span.3] != Some((AccessKind::Load, 0)));
            writes.all(|&(start, end, thread, index)| {
                let near = &spans[spans.partition_point(|other| other.0 <= start - 16)..];
                let mut near = near.iter().take_while(|other| other.0 < end);
                near.all(|other| other.1 <= start || other.2 == thread || commute(index, other.3))
            })
        })
    }

    fn form(&mut self, address: Value<'g>) -> Form {
        let (mut pending, mut found) = (vec![address], BTreeMap::new());
        while let Some(value) = pending.pop() {
            let is_new =
                !self.forms.contains_key(&value.id) && found.insert(value.id, value).is_none();
            if is_new && matches!(value.op(), Op::Int(_) | Op::MulWide | Op::Phi) {
                pending.extend(value.args());
            }
        }
        // Only a phi takes a later value, and each time that one changes, it has fewer bits.
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &value in found.values() {
                let form = match value.op() {
                    Op::Phi => self.merged(value),
                    _ => self.computed(value),
                };
                let form = form.unwrap_or_else(|| opaque(value));
                let old = self.forms.insert(value.id, form.clone());
                changed |= value.op() == Op::Phi && old != Some(form);
            }
        }
        self.forms[&address.id].clone()
    }

    fn computed(&self, value: Value<'g>) -> Option<Form> {
        let of = |index: usize| &self.forms[&value.arg(index).id];
        let constant = || value.arg(1).constant().map(|bits| bits as u32);
        let are_disjoint = || value.arg(0).facts().max() & value.arg(1).facts().max() == 0;
        let linear = match value.op() {
            Op::Thread => return Some(Form::new(0..self.spread.threads(), 32)),
            Op::Int(IntOp::Add) => Some(of(0).plus(of(1))),
            Op::Int(IntOp::Or) if are_disjoint() => Some(of(0).plus(of(1))),
            Op::Int(IntOp::Sub) => Some(of(0).minus(of(1))),
            Op::Int(IntOp::Pack | IntOp::Low) => Some(of(0).clone()),
            Op::Int(IntOp::Mul) | Op::MulWide => constant().map(|factor| of(0).times(factor)),
            Op::Int(IntOp::Shl) => constant().map(|count| of(0).times((1u64 << count) as u32)),
            _ => None,
        };
        linear
            .filter(|form| form.bits == 32 || !value.is_uniform())
            .or_else(|| {
                let (Op::Int(op), args) = (value.op(), value.args()) else {
                    return None;
                };
                let forms: Vec<_> = (0..args.len()).map(of).collect();
                let is_exact = forms
                    .iter()
                    .all(|form| form.bits == 32 && form.terms.is_empty())
                    && args.iter().all(|arg| arg.width() != Width::B64);
                let width = args[usize::from(op == IntOp::Select)].width();
                let at = |thread| {
                    let args: Vec<_> = forms.iter().map(|form| form.at(thread).into()).collect();
                    eval::int(op, width, eval::Once::new(&args)) as u32
                };
                is_exact.then(|| Form::new((0..self.spread.threads() as usize).map(at), 32))
            })
    }

    fn merged(&self, phi: Value<'g>) -> Option<Form> {
        let args = (!phi.is_uniform()).then(|| phi.args())?;
        let mut forms =
            ([phi].into_iter().chain(args)).filter_map(|value| self.forms.get(&value.id));
        let mut merged = forms.next()?.clone();
        for form in forms {
            let difference = form.minus(&merged);
            let threads = 0..difference.table.len();
            // A wave takes one edge as a whole, so what it adds to all its lanes does not count.
            let (bits, wave_threads) = match self.spread.mapping {
                Mapping::Wave => (difference.bits, Some(self.spread.wave_threads() as usize)),
                Mapping::Lane => (difference.bits_without_terms(self.graph), None),
            };
            let shared =
                |thread| wave_threads.map_or(0, |size| difference.at(thread - thread % size));
            let zeros = threads.map(|thread| {
                (difference.at(thread).wrapping_sub(shared(thread))).trailing_zeros()
            });
            merged.bits = zeros.fold(bits, u32::min);
        }
        if self.spread.mapping == Mapping::Wave {
            merged.terms = BTreeMap::from([(phi.id, 1)]);
        }
        Some(merged)
    }
}

fn opaque(value: Value) -> Form {
    let facts = value.facts();
    match facts.unknown_bits().trailing_zeros() {
        ..32 if value.is_uniform() => Form {
            terms: BTreeMap::from([(value.id, 1)]),
            ..Form::new([0], 32)
        },
        bits => Form::new([facts.ones as u32], bits.min(32)),
    }
}

/// Accesses that differ in these cannot meet, unless an origin is [`Origin::Mixed`].
fn space_and_origin(access: Value) -> (Space, Origin) {
    let (space, origin) = (
        access.as_access().map(|access| access.space),
        access.arg(1).facts().origin,
    );
    match space {
        Some(Space::Global) if origin.is_known() => (Space::Global, origin),
        Some(Space::Global) | None => (Space::Global, Origin::Mixed),
        Some(space) => (space, Origin::Nothing),
    }
}

/// The least and the greatest offset into LDS that an address can have.
fn bounds(address: Value, depth: u32) -> (u64, u64) {
    let facts = address.facts();
    match address.op() {
        Op::Base(_) => (0, 0),
        Op::Int(IntOp::Add) if depth > 0 => {
            let [a, b] = [0, 1].map(|index| bounds(address.arg(index), depth - 1));
            match u32::try_from(a.1 + b.1) {
                Ok(_) => (a.0 + b.0, a.1 + b.1),
                Err(_) => (0, u32::MAX.into()),
            }
        }
        _ => (facts.ones, facts.max()),
    }
}

/// Parts accesses to LDS into groups whose bounds do not meet.
fn by_array(mut accesses: Vec<Value>) -> Vec<Vec<Value>> {
    let bounds = |access: &Value| bounds(access.arg(1), 6);
    accesses.sort_by_cached_key(bounds);
    let (mut arrays, mut end) = (Vec::<Vec<_>>::new(), 0);
    for access in accesses {
        let (first, last) = bounds(&access);
        match arrays.last_mut().filter(|_| first < end) {
            Some(array) => array.push(access),
            None => arrays.push(vec![access]),
        }
        end = end.max(
            last + access
                .as_access()
                .map_or(0, |access| u64::from(access.bytes)),
        );
    }
    arrays
}

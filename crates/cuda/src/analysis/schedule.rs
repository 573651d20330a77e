//! Which nodes are needed, and in which block each is computed.

use super::Cfg;
use crate::graph::{BlockId, End, Graph, Id, Op, Space, Value};
use wavesmith_ir::IntOp;

/// The nodes that an effect or a branch depends on.
pub(crate) struct Live(Vec<bool>);

/// The nodes that the code of a block needs whatever else does, with that block.
fn roots<'a>(graph: &'a Graph, cfg: &'a Cfg) -> impl Iterator<Item = (Id, BlockId)> + 'a {
    cfg.order.iter().flat_map(|&block| {
        let mut roots = graph.blocks()[block].effects.clone();
        roots.retain(|&effect| graph.value(effect).op().has_effect());
        if let End::Branch(condition, _) = cfg.ends[block] {
            roots.push(condition);
        }
        roots.into_iter().map(move |root| (root, block))
    })
}

impl Live {
    pub fn new(graph: &Graph, cfg: &Cfg, more: &[(Id, BlockId)]) -> Self {
        let mut live = vec![false; graph.len()];
        let roots = roots(graph, cfg).chain(more.iter().copied());
        let mut pending: Vec<_> = roots.map(|(root, _)| graph.value(root)).collect();
        while let Some(value) = pending.pop() {
            if std::mem::replace(&mut live[value.index()], true) {
                continue;
            }
            match value.op() {
                Op::Phi => {
                    let edges = value.incoming().filter(|&(from, _)| cfg.reaches(from));
                    pending.extend(edges.map(|(_, arg)| arg));
                }
                _ => pending.extend(value.args()),
            }
        }
        Self(live)
    }

    pub fn has(&self, value: Value) -> bool {
        self.0.get(value.index()) == Some(&true)
    }

    pub fn values<'g>(&self, graph: &'g Graph) -> impl DoubleEndedIterator<Item = Value<'g>> {
        graph.values().filter(|&value| self.has(value))
    }

    /// Whether anything uses what an access has read.
    pub fn has_result_of(&self, access: Value) -> bool {
        access.loaded().any(|dword| self.has(dword))
    }
}

/// Registers are 32 bits wide, so a double or a pointer goes round a loop as two phis. This makes
/// them one.
pub(crate) fn widen_phis(graph: &Graph, live: &Live) {
    let mut pending = Vec::new();
    for value in live.values(graph) {
        match value.op() {
            Op::Float(_) => pending.extend(value.args()),
            Op::Access(access) if access.space == Space::Global => {
                pending.push(value.arg(1).split_offset().0)
            }
            _ => {}
        }
    }
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(value) = pending.pop() {
        if value.is(IntOp::Select) && seen.insert(value.id) {
            pending.extend([value.arg(1), value.arg(2)]);
        } else if let Some((low, high)) = value.as_binary(IntOp::Pack)
            && (low.op(), high.op(), low.home()) == (Op::Phi, Op::Phi, high.home())
        {
            graph.make_phi(value, low.home());
            for ((from, low), high) in low.incoming().zip(high.args()) {
                graph.enter(from);
                graph.extend_phi(value, *pending.push_mut(low.pack(high)));
            }
        }
    }
}

/// A pure node stays where the machine code had it, unless it is also needed elsewhere. It then
/// moves up to a block that dominates all those places.
pub(crate) struct Schedule {
    /// By block.
    pub phis: Vec<Vec<Id>>,
    /// By block, in order, without constants.
    pub code: Vec<Vec<Id>>,
    places: Vec<Option<BlockId>>,
}

impl Schedule {
    pub fn new(graph: &Graph, cfg: &Cfg, live: &Live, more: &[(Id, BlockId)]) -> Self {
        let mut places = vec![None; graph.len()];
        let need = |places: &mut [Option<BlockId>], id: Id, block: BlockId| {
            let place = &mut places[id.index()];
            *place = Some(place.map_or(block, |old| cfg.common_dominator(old, block)));
        };
        for (root, block) in roots(graph, cfg).chain(more.iter().copied()) {
            need(&mut places, root, block);
        }
        for phi in live.values(graph).filter(|value| value.op() == Op::Phi) {
            (phi.incoming()).for_each(|(from, arg)| need(&mut places, arg.id, from));
        }
        let empty = vec![Vec::new(); cfg.ends.len()];
        let (mut phis, mut code) = (empty.clone(), empty);
        for value in live.values(graph).rev() {
            match value.op() {
                Op::Const(_) | Op::Undefined => continue,
                op if op.is_pinned() => places[value.index()] = Some(value.home()),
                // These are free, and so may as well wait until they are needed.
                Op::Int(IntOp::Low | IntOp::High) => {}
                _ => need(&mut places, value.id, value.home()),
            }
            let place = places[value.index()].expect("a live node has a user");
            if value.op() == Op::Phi {
                phis[place].push(value.id);
            } else {
                code[place].push(value.id);
                (value.args().iter()).for_each(|arg| need(&mut places, arg.id, place));
            }
        }
        code.iter_mut().for_each(|code| code.reverse());
        Self { phis, code, places }
    }

    pub fn place(&self, value: Value) -> Option<BlockId> {
        *self.places.get(value.index())?
    }
}

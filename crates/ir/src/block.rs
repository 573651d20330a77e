//! Blocks, and how control enters and leaves them.

use crate::{KnownBits, Op, Shape, Type};
use smallvec::SmallVec;

/// The result of the operation at this index of its block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    pub args: SmallVec<[Value; 4]>,
    pub known: KnownBits,
    /// Whether it is *early*: uniform, and independent of all work on lanes and of all changes to
    /// memory. A back end can compute such a value at the block's very start, and so can test a
    /// guess about it while there is still nothing to undo.
    pub is_early: bool,
    /// The address of the machine instruction that it came from.
    pub pc: u64,
    /// In a block that runs a whole group, the place of its wave there. Otherwise zero.
    pub wave: u8,
}

impl Inst {
    pub fn on_lanes(&self) -> bool {
        self.ty.shape == Shape::Lanes
    }
}

/// What a block may assume when it starts. One address has a block for each state that it meets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub pc: u64,
    /// The MODE register.
    pub mode: u32,
    /// No lane from this one on is active. A small group, or the end of a large one, gives its wave
    /// fewer lanes than the target has. Such a wave is *narrow*.
    pub lanes: u8,
    /// Whether all of those lanes are known to be active.
    pub full_exec: bool,
}

impl Entry {
    /// For a wave that is not narrow, whatever the target.
    pub const ALL_LANES: u8 = 64;

    /// Any lanes may be active.
    pub const fn new(pc: u64, mode: u32) -> Self {
        Self {
            pc,
            mode,
            lanes: Self::ALL_LANES,
            full_exec: false,
        }
    }

    /// The lanes that may be active.
    pub const fn lane_mask(self) -> u64 {
        u64::MAX >> (Self::ALL_LANES - self.lanes)
    }

    pub const fn is_narrow(self) -> bool {
        self.lanes < Self::ALL_LANES
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExecState {
    /// All of the entry's [`lanes`](Entry::lanes), and no others.
    Full,
    /// The block began without a full wave, and no lane has become active since. So the wave is
    /// still not full, and a back end need not test for that.
    Partial,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Jump(u64),
    Branch {
        condition: Value,
        taken: u64,
        not_taken: u64,
    },
    /// Goes to a computed address, under whatever MODE then holds.
    Indirect(Value),
    /// Waits for the group's other waves, then goes on.
    Barrier(u64),
    /// Lets other waves run, then goes on.
    Sleep(u64),
    /// Goes to `next` if the wave `passes`. Otherwise lets other waves run, then goes to `again`.
    Wait {
        passes: Value,
        again: u64,
        next: u64,
    },
    End,
    /// The instruction at this address traps.
    Trap(u64),
    /// What lies at this address cannot be run.
    Illegal(u64),
}

impl Exit {
    /// The addresses known to follow.
    pub fn successors(self) -> impl Iterator<Item = u64> {
        let (first, second) = match self {
            Self::Jump(pc) | Self::Barrier(pc) | Self::Sleep(pc) => (Some(pc), None),
            Self::Branch {
                taken, not_taken, ..
            } => (Some(taken), Some(not_taken)),
            Self::Wait { again, next, .. } => (Some(again), Some(next)),
            Self::Indirect(_) | Self::End | Self::Trap(_) | Self::Illegal(_) => (None, None),
        };
        first.into_iter().chain(second)
    }

    pub fn argument(mut self) -> Option<Value> {
        self.argument_mut().copied()
    }

    fn argument_mut(&mut self) -> Option<&mut Value> {
        match self {
            Self::Branch { condition, .. } => Some(condition),
            Self::Wait { passes, .. } => Some(passes),
            Self::Indirect(target) => Some(target),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub entry: Entry,
    pub wave_lanes: u32,
    pub insts: Vec<Inst>,
    pub exit: Exit,
    pub exit_exec: ExecState,
    /// MODE at the known successors.
    pub exit_mode: u32,
    /// Whether lanes that are inactive on entry have no effect, so that they may be skipped.
    pub active_lanes_only: bool,
}

impl std::ops::Index<Value> for Block {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl Block {
    pub fn values(&self) -> impl DoubleEndedIterator<Item = (Value, &Inst)> {
        let numbered = self.insts.iter().enumerate();
        numbered.map(|(index, inst)| (Value(index as u32), inst))
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// How many lanes a back end must compute, from the first on.
    pub fn lanes_in_use(&self) -> u32 {
        match self.active_lanes_only {
            true => self.wave_lanes.min(self.entry.lanes.into()),
            false => self.wave_lanes,
        }
    }

    /// What each lane has, if that follows from its number alone.
    pub fn fixed_elements(&self, value: Value) -> Option<[u64; 64]> {
        crate::fixed::elements(&self.insts, value)
    }

    /// The lanes in which a condition holds, if they are always the same.
    pub fn constant_lanes(&self, condition: Value) -> Option<u64> {
        let all = u64::MAX >> (64 - self.wave_lanes);
        match self[condition].op {
            Op::Const(bit) => Some(bit * all),
            Op::LaneBit => self.constant(self[condition].args[0]),
            _ => None,
        }
    }

    /// Drops the operations that no effect depends on, and renumbers the rest.
    pub(crate) fn remove_dead_code(&mut self) {
        let mut needed = vec![false; self.insts.len()];
        if let Some(value) = self.exit.argument() {
            needed[value.index()] = true;
        }
        for (value, inst) in self.values().rev() {
            needed[value.index()] |= inst.op.has_effect();
            if needed[value.index()] {
                inst.args.iter().for_each(|arg| needed[arg.index()] = true);
            }
        }
        let mut renumbered: Vec<Value> = Vec::with_capacity(needed.len());
        let mut kept = 0;
        self.insts.retain_mut(|inst| {
            let keep = needed[renumbered.len()];
            for arg in &mut inst.args {
                *arg = renumbered[arg.index()];
            }
            renumbered.push(Value(kept));
            kept += u32::from(keep);
            keep
        });
        if let Some(value) = self.exit.argument_mut() {
            *value = renumbered[value.index()];
        }
    }
}

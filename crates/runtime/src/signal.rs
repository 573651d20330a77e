//! Signals: 64-bit values that the host, queues and kernels update and wait on.

use crate::DeviceSignal;
use std::{fmt, sync::Arc, time::Duration};

/// What a waiter wants of a signal's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Equal(i64),
    NotEqual(i64),
    Less(i64),
    AtLeast(i64),
}

impl Condition {
    /// From an `hsa_signal_condition_t` and its operand.
    pub fn from_abi(code: u32, value: i64) -> Option<Self> {
        let kinds = [Self::Equal, Self::NotEqual, Self::Less, Self::AtLeast];
        kinds.get(code as usize).map(|kind| kind(value))
    }

    pub fn to_abi(self) -> (u32, i64) {
        match self {
            Self::Equal(value) => (0, value),
            Self::NotEqual(value) => (1, value),
            Self::Less(value) => (2, value),
            Self::AtLeast(value) => (3, value),
        }
    }

    pub fn holds(self, value: i64) -> bool {
        match self {
            Self::Equal(other) => value == other,
            Self::NotEqual(other) => value != other,
            Self::Less(other) => value < other,
            Self::AtLeast(other) => value >= other,
        }
    }
}

/// An atomic change to a signal's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SignalOp {
    Store(i64),
    Add(i64),
    And(i64),
    Or(i64),
    Xor(i64),
    CompareExchange { expected: i64, new: i64 },
}

impl SignalOp {
    /// The value that it leaves.
    pub fn applied_to(self, old: i64) -> i64 {
        match self {
            Self::Store(new) => new,
            Self::Add(operand) => old.wrapping_add(operand),
            Self::And(operand) => old & operand,
            Self::Or(operand) => old | operand,
            Self::Xor(operand) => old ^ operand,
            Self::CompareExchange { expected, new } if old == expected => new,
            Self::CompareExchange { .. } => old,
        }
    }
}

/// How a thread passes the time while it waits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Waiting {
    /// Spins briefly, then leaves its core to others.
    #[default]
    Sleep,
    /// Keeps its core, for the lowest latency.
    Spin,
}

/// A signal. Clones share it. Every operation on it acquires and releases.
#[derive(Clone)]
pub struct Signal(pub(crate) Arc<dyn DeviceSignal>);

impl From<Arc<dyn DeviceSignal>> for Signal {
    fn from(signal: Arc<dyn DeviceSignal>) -> Self {
        Self(signal)
    }
}

impl Signal {
    /// What packets and kernels know it by: the address of its `amd_signal_t`.
    pub fn handle(&self) -> u64 {
        self.0.handle()
    }

    pub fn load(&self) -> i64 {
        self.0.load()
    }

    pub fn store(&self, value: i64) {
        self.0.update(SignalOp::Store(value));
    }

    /// Returns the old value.
    pub fn update(&self, op: SignalOp) -> i64 {
        self.0.update(op)
    }

    /// Returns the value that met the condition, or `None` when time ran out.
    pub fn wait(
        &self,
        condition: Condition,
        timeout: Option<Duration>,
        waiting: Waiting,
    ) -> Option<i64> {
        self.0.wait(condition, timeout, waiting)
    }

    /// When the last packet that it completed began and ended, on the clock of [`timestamp`](crate::timestamp).
    pub fn packet_times(&self) -> [u64; 2] {
        self.0.packet_times()
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Signal({:#x} = {})", self.handle(), self.load())
    }
}

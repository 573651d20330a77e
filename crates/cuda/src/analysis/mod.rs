//! What is worked out from a finished graph, before it becomes PTX.

mod cfg;
pub(crate) mod independence;
pub(crate) mod loops;
pub(crate) mod nans;
pub(crate) mod order;
pub(crate) mod overlap;
mod schedule;

pub(crate) use cfg::Cfg;
pub(crate) use schedule::{Live, Schedule, widen_phis};

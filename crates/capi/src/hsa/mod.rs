//! The HSA runtime's C interface, in place of AMD's `libhsa-runtime64.so.1`.
//!
//! Every entry point trusts its pointers as far as the specification lets it: each is null, or
//! valid for the length that the call states. Handles are looked up, and never trusted.

#![allow(
    unsafe_op_in_unsafe_fn,
    reason = "the whole module relies on the one contract above"
)]

mod absent;
mod agent;
mod client;
mod code_object;
mod convert;
mod copy;
mod executable;
mod finalizer;
mod image;
mod image_shape;
mod isa;
mod loader;
mod memory;
mod pool;
mod queue;
mod sampler;
mod shared;
mod signal;
mod symbol;
mod system;
mod table;
mod virtual_memory;
mod watcher;

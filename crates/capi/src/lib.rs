//! Wavesmith's shared library. Each C interface is a module that only converts arguments, and all
//! of them use the process's one agent, so a pointer from one works in another.

mod agent;
mod driver_files;
mod hsa;
mod interrupt;
mod opencl;
mod texel;
mod tuning;

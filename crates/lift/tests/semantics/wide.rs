//! Runs an instruction on more registers than a `State` has.

use crate::case::backends;
use crate::kernel::{self, Device};
use std::collections::HashMap;
use std::ops::Range;
use wavesmith_isa::{Features, Target};

/// `v0` to `v95`.
pub type Registers = [[u32; 64]; 96];

pub fn text(registers: &Range<usize>) -> String {
    format!("v[{}:{}]", registers.start, registers.end - 1)
}

/// Sets item `index` of a lane's run of registers, where each item has `bits` bits.
pub fn set_item(rows: &mut [[u32; 64]], lane: usize, index: usize, bits: usize, code: u64) {
    for bit in 0..bits {
        let (dword, at) = (
            &mut rows[(index * bits + bit) / 32][lane],
            (index * bits + bit) % 32,
        );
        *dword = *dword & !(1 << at) | ((code >> bit & 1) as u32) << at;
    }
}

pub fn random(rng: &mut fastrand::Rng) -> Registers {
    std::array::from_fn(|_| std::array::from_fn(|_| rng.u32(..)))
}

#[derive(Default)]
pub struct Checker {
    devices: HashMap<(Target, usize), Device>,
    failures: Vec<String>,
}

impl Checker {
    /// `judge` gives what is wrong with the registers that `code` leaves.
    pub fn check(
        &mut self,
        target: Target,
        code: &str,
        before: &Registers,
        judge: impl Fn(&Registers) -> Option<String>,
    ) {
        let kernarg = if target.has(Features::ARCHITECTED_SCRATCH) {
            0
        } else {
            4
        };
        let each = |instruction: &str| {
            format!(
                "v_mov_b32 v101, v100\nr = 0\n.rept 96\n{instruction}, s[8:9]\nv_or_b32 v101, 256 * (r + 1), v100\nr = r + 1\n.endr"
            )
        };
        let (load, store) = (
            each("global_load_dword v[r], v101"),
            each("global_store_dword v101, v[r]"),
        );
        let body = format!(
            "s_load_dwordx2 s[8:9], s[{kernarg}:{kernarg} + 1], 0\nv_lshlrev_b32 v100, 2, v0\ns_waitcnt 0\n{load}\ns_waitcnt 0\n{code}\n{store}\ns_endpgm"
        );
        let object = kernel::kernel(target, &body);
        for (index, backend) in backends().into_iter().enumerate() {
            let device = self
                .devices
                .entry((target, index))
                .or_insert_with(|| Device::open(target, backend));
            let buffer = device.agent.allocate(size_of::<Registers>()).unwrap();
            let after = device.run(&object, buffer, &[*before], target.wave_lanes);
            if let Some(what) = after.map_or_else(Some, |after| judge(&after[0])) {
                self.failures.push(format!(
                    "{target} {} lanes {backend:?} `{code}`: {what}",
                    target.wave_lanes
                ));
                self.devices.clear();
                break;
            }
        }
    }

    pub fn finish(self) {
        assert!(self.failures.is_empty(), "\n{}", self.failures.join("\n"));
    }
}

pub fn difference(expected: &Registers, actual: &Registers) -> Option<String> {
    let (wanted, got) = (expected.as_flattened(), actual.as_flattened());
    let at = (0..wanted.len()).find(|&at| wanted[at] != got[at])?;
    Some(format!(
        "v{}[{}] is {:#x}, not {:#x}",
        at / 64,
        at % 64,
        got[at],
        wanted[at]
    ))
}

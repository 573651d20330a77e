//! The parts of assembly text that differ between targets.

use wavesmith_isa::{Features, Name, Op, Target};

#[derive(Clone, Copy)]
pub struct Dialect {
    lanes: u32,
    pub exec: &'static str,
    pub vcc: &'static str,
    /// The type in the name of a scalar instruction on lane masks: `b32` or `b64`.
    pub bits: &'static str,
    /// The vector additions that write a carry, without and with one coming in.
    pub add: Name,
    pub add_with_carry: Name,
    pub barrier: &'static str,
    /// The last dword of the descriptor of a buffer whose size is in bytes.
    pub raw_buffer: u32,
    /// The modifiers of an atomic that returns a value, and of a coherent access.
    pub returns: &'static str,
    pub coherent: &'static str,
}

impl Dialect {
    pub fn of(target: Target) -> Self {
        let (exec, vcc, bits) = match target.wave_lanes {
            32 => ("exec_lo", "vcc_lo", "b32"),
            _ => ("exec", "vcc", "b64"),
        };
        let is_rdna4 = !Op::s_barrier.exists_on(target);
        let (returns, coherent) = match target.has(Features::CDNA3) {
            _ if is_rdna4 => ("th:TH_ATOMIC_RETURN", "scope:SCOPE_DEV"),
            true => ("sc0", "sc1"),
            false => ("glc", "glc"),
        };
        let [add, add_with_carry] =
            [Op::v_add_co_u32, Op::v_addc_co_u32].map(|op| op.spelling(target).unwrap());
        Self {
            lanes: target.wave_lanes,
            exec,
            vcc,
            bits,
            add,
            add_with_carry,
            barrier: match is_rdna4 {
                true => "s_barrier_signal -1\ns_barrier_wait -1",
                false => "s_barrier",
            },
            raw_buffer: match target.has(Features::RDNA_BUFFERS) {
                true => 0x3001_4fac,
                false => 0x2_7fac,
            },
            returns,
            coherent,
        }
    }

    /// A lane mask in the SGPRs from `first` on.
    pub fn mask(&self, first: u32) -> String {
        match self.lanes {
            32 => format!("s{first}"),
            _ => format!("s[{first}:{}]", first + 1),
        }
    }
}

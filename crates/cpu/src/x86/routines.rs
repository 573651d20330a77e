//! What translated code calls when it cannot do something in line.

use super::frame::Frame;
use super::product::Job;
use crate::memory::{Operands, Site, Surroundings};
use crate::wave::{Cause, Wave, WaveFault};
use wavesmith_ir::{Service, Space};

/// One place in translated code that calls out.
#[derive(Clone, Copy)]
pub(super) enum Request {
    Access {
        site: Site,
        pc: u64,
        /// See [`Inst::wave`](wavesmith_ir::Inst::wave).
        wave: u8,
        /// If there is one, the low halves are indices from the base.
        scale: Option<Scale>,
    },
    /// Caches the range at the frame's base.
    Locate {
        space: Space,
        writes: bool,
        slot: usize,
    },
    /// An answer goes where a uniform load's would.
    Service(Service),
    /// The address of a [`Job`].
    Product(u64),
}

/// How a 32-bit index becomes a number of bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Scale {
    pub shift: u8,
    pub is_signed: bool,
}

impl Scale {
    fn make_addresses(self, operands: &mut Operands) {
        let base = std::mem::take(&mut operands.base);
        for (low, high) in operands.low.0.iter_mut().zip(&mut operands.high.0) {
            let index = match self.is_signed {
                true => i64::from(*low as i32),
                false => i64::from(*low),
            };
            let address = base.wrapping_add_signed(index << self.shift);
            (*low, *high) = (address as u32, (address >> 32) as u32);
        }
    }
}

/// Returns whether the wave has faulted.
///
/// # Safety
/// The frame's surroundings are live, and the processor has AVX2 and BMI.
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
pub(super) unsafe extern "sysv64" fn serve(
    wave: &mut Wave,
    frame: &mut Frame,
    request: &Request,
    first_lane: usize,
) -> bool {
    // SAFETY: the caller vouches for it.
    let surroundings =
        unsafe { &*std::ptr::with_exposed_provenance::<Surroundings>(frame.surroundings) };
    match request {
        Request::Access {
            site,
            pc,
            wave: place,
            scale,
        } => {
            scale.inspect(|scale| scale.make_addresses(&mut frame.operands));
            let Err(stray) = surroundings.access(wave, site, first_lane, &mut frame.operands)
            else {
                return false;
            };
            wave.index += u32::from(*place);
            let cause = Cause::Stray(stray);
            frame.fault = Some(Box::new(WaveFault { pc: *pc, cause }));
            true
        }
        &Request::Locate {
            space,
            writes,
            slot,
        } => {
            wave.ranges[slot] = surroundings.range_at(wave, space, writes, frame.operands.base);
            false
        }
        Request::Product(job) => {
            // SAFETY: the job is in the request's arena, and was made for this processor and for
            // rows of the wave and the frame.
            unsafe { (*std::ptr::with_exposed_provenance::<Job>(*job as usize)).run(wave, frame) };
            false
        }
        Request::Service(service) => {
            let answer = surroundings.serve(*service);
            frame.operands.loaded[0].0[..2]
                .copy_from_slice(&[answer as u32, (answer >> 32) as u32]);
            false
        }
    }
}

//! Describes the instructions that findings name, each once: a suite may have the same finding in
//! thousands of launches, and reading debug information is slow.

use crate::Finding;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::cell::LazyCell;
use wavesmith_hsaco::{CodeObject, Frame};
use wavesmith_inspect::{Program, Site};
use wavesmith_runtime::host::Image;

#[derive(Default)]
pub(crate) struct Sites {
    /// Both are by image, and address in its code object.
    stacks: Mutex<FxHashMap<(u64, u64), Vec<Frame>>>,
    sites: Mutex<FxHashMap<(u64, u64), Site>>,
}

impl Sites {
    /// `pc` is the instruction's address in memory.
    pub fn site(&self, image: &Image, pc: u64) -> Site {
        let address = pc.wrapping_sub(image.base());
        let describe = || {
            let Ok(program) = Program::parse(image.file()) else {
                return Site::unknown(address);
            };
            let mut site = program.site(address);
            site.set_stack(program.object.calls().stack(address));
            site
        };
        let mut known = self.sites.lock();
        (known.entry((image.id(), address)).or_insert_with(describe)).clone()
    }

    pub fn add_stacks(&self, image: &Image, findings: &mut [Finding]) {
        let calls = LazyCell::new(|| CodeObject::parse(image.file()).ok().map(|it| it.calls()));
        let read = |address| calls.as_ref().map_or(Vec::new(), |it| it.stack(address));
        for party in findings.iter_mut().flat_map(|finding| &mut finding.parties) {
            let (mut known, address) = (self.stacks.lock(), party.site.address);
            let stack = known.entry((image.id(), address));
            (party.site).set_stack(stack.or_insert_with(|| read(address)).clone());
        }
    }
}

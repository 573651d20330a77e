//! Keeps and runs the blocks that take a whole work-group from start to end.

use super::frame::Leave;
use super::{Jit, Translator, profile};
use crate::schedule::{Demand, Example, Outlook};
use crate::wave::{Pause, Wave};
use smallvec::SmallVec;
use std::time::Instant;
use wavesmith_emulation::ImageCode;
use wavesmith_runtime::host::Image;

/// Groups that take other paths, at the grid's edge or with other arguments, get further blocks.
const MAX_ATTEMPTS: usize = 4;

pub(super) type Links = SmallVec<[u64; MAX_ATTEMPTS]>;

/// Those of one kernel, for one size of group.
#[derive(Default)]
pub(super) struct Versions {
    links: Links,
    attempts: usize,
    /// How many groups have had no block since the last attempt.
    unserved: u64,
}

impl Jit<'_> {
    #[cold]
    pub(super) fn find_group_links(&mut self, example: &Example, demand: Demand) -> Outlook {
        let pc = self.surroundings.launch.entry;
        let found = self.with_translator(pc, |this, image, translator| {
            let key = (pc, example.shape.size());
            let mut versions = translator.groups.remove(&key).unwrap_or_default();
            let is_news = versions.links.len() > this.group_links.len();
            versions.unserved += if is_news { 0 } else { demand.groups };
            if !is_news && versions.attempts < MAX_ATTEMPTS && versions.unserved >= demand.warm_up {
                let start = Instant::now();
                let link = this.translate_group(example, image, translator);
                this.translating += start.elapsed();
                versions.links.extend(link);
                versions.unserved = 0;
                versions.attempts = link.map_or(MAX_ATTEMPTS, |_| versions.attempts + 1);
            }
            if versions.links.len() > this.group_links.len() {
                this.group_links = versions.links.iter().rev().copied().collect();
            }
            let outlook = Outlook {
                has_code: !versions.links.is_empty(),
                may_improve: versions.attempts < MAX_ATTEMPTS,
            };
            translator.groups.insert(key, versions);
            Ok(outlook)
        });
        // What stops a translation is reported when a wave meets it.
        found.unwrap_or_default()
    }

    fn translate_group(
        &self,
        example: &Example,
        image: &Image,
        translator: &mut Translator,
    ) -> Option<u64> {
        let launch = self.surroundings.launch;
        let start = example.start.of_group(example.shape)?;
        let block = self
            .machine()
            .lift_group(&ImageCode(image), &start, &example.first_wave)?;
        debug_assert!(block.validate().is_ok(), "{:?}\n{block}", block.validate());
        let (placed, link) = translator.linker.translate_group(&block)?;
        profile::record(launch.name, image.base(), &block, "group", &placed);
        Some(link)
    }

    #[inline]
    pub(super) fn run_group_links(&mut self, wave: &mut Wave) -> Option<Pause> {
        for place in 0..self.group_links.len() {
            wave.link = self.group_links[place];
            // SAFETY: the stub and the link were made for this processor, in an arena that the
            // launch keeps alive, and a whole group's block hands over to no other wave.
            match unsafe { self.frame.enter(self.enter, wave) } {
                Leave::Declined => continue,
                Leave::Fault => return Some(self.frame.take_fault()),
                _ => self.group_links.swap(0, place),
            }
            return Some(Pause::End);
        }
        None
    }
}

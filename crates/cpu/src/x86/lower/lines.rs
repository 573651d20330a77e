//! LDS in registers, for a block that holds a group's whole life and knows each address.
//!
//! A line is a register's worth of LDS. Loads and stores become permutes between lines and strips,
//! and the allocator drops the lines that nothing reads.

use super::permute::Picks;
use super::{Lowering, Regs};
use crate::wave::lanes_of;
use crate::x86::footprint::Footprint;
use crate::x86::mir::Arg;
use std::collections::BTreeMap;
use wavesmith_ir::{Pattern, Value};

impl Lowering<'_> {
    /// Each lane of a strip that takes part, with the number of its first dword in LDS.
    fn dwords_in_lds(
        &self,
        footprint: &Footprint,
        offsets: Pattern,
        strip: usize,
    ) -> impl Iterator<Item = (usize, usize)> + use<> {
        let (first, displacement) = (self.first_lane_of(strip), footprint.displacement);
        lanes_of(self.active_in(footprint, strip).into()).map(move |lane| {
            let address = displacement + i64::from(offsets.at(first + lane));
            (lane, address as usize / 4)
        })
    }

    pub(super) fn load_from_lines(
        &mut self,
        footprint: &Footprint,
        offsets: Pattern,
        results: &[(Value, usize)],
    ) {
        let (lanes, strips) = (self.vectors.lanes(), self.plan.strips);
        for &(result, dword) in results {
            let load = |strip| {
                let mut picks: Picks = [None; _];
                for (lane, first) in self.dwords_in_lds(footprint, offsets, strip) {
                    let (line, place) = ((first + dword) / lanes, (first + dword) % lanes);
                    picks[lane] = (self.lines.contains_key(&line)).then_some((line, place as u32));
                }
                // What has not been written is unspecified.
                match picks == [None; _] {
                    true => self.splat(0),
                    false => self.compose(None, &picks, |this, line| Arg::Any(this.lines[&line])),
                }
            };
            let regs = (0..strips).map(load).collect();
            self.pass.lanes.insert(result, regs);
        }
    }

    pub(super) fn store_to_lines(
        &mut self,
        footprint: &Footprint,
        offsets: Pattern,
        data: &[Regs],
    ) {
        let lanes = self.vectors.lanes();
        for strip in 0..self.plan.strips {
            let mut writers = BTreeMap::<usize, Picks>::new();
            for (lane, first) in self.dwords_in_lds(footprint, offsets, strip) {
                for dword in 0..data.len() {
                    let line = writers.entry((first + dword) / lanes).or_default();
                    line[(first + dword) % lanes] = Some((dword, lane as u32));
                }
            }
            for (line, picks) in writers {
                let old = self.lines.get(&line).copied();
                let new = self.compose(old, &picks, |_, dword| Arg::Any(data[dword][strip]));
                self.lines.insert(line, new);
            }
        }
    }
}

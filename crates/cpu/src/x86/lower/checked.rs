//! Accesses whose [`Footprint`] has been checked.
//!
//! With a pattern, it is known which dword of memory goes with which lane, so a strip is a few
//! whole moves and permutes. A small table is permuted too. The rest go lane by lane.

use super::memory::Scattered;
use super::{Lowering, Regs, codes};
use crate::Vectors::{Avx2, Avx512};
use crate::x86::footprint::{Footprint, Lanes};
use crate::x86::frame::{Frame, ROW};
use crate::x86::linker::Constant;
use crate::x86::mir::{Arg, Inst, Kind, Memory, Reg, Step};
use iced_x86::Code::*;
use smallvec::SmallVec;
use wavesmith_ir::{Access, Op, Pattern, Value};

/// A strip that needs more registers' worth of memory than this goes lane by lane.
const MAX_WINDOWS: usize = 4;

/// Where each of the windows starts that cover a strip's elements.
type Windows = SmallVec<[u32; MAX_WINDOWS]>;

/// The last window that starts at or before an offset.
fn window_of(windows: &Windows, offset: u32) -> usize {
    windows.partition_point(|&start| start <= offset) - 1
}

impl Lowering<'_> {
    pub(super) fn checked_access(&mut self, value: Value, access: Access, footprint: Footprint) {
        let windows = match footprint.lanes {
            Lanes::Pattern(pattern) => self.windows(pattern, access).map(|all| (pattern, all)),
            _ => None,
        };
        if access.writes() {
            return self.checked_store(value, access, footprint, windows);
        }
        let results = self.results(value);
        match (footprint.lanes, windows) {
            // Compilers load early to hide latency, which here would only fill the registers.
            (_, Some(_)) => self
                .pass
                .put_off
                .extend(results.iter().map(|&(result, _)| result)),
            _ if results.is_empty() => {}
            (
                Lanes::Table {
                    offsets,
                    bytes,
                    start,
                },
                _,
            ) => {
                let table = self.checked_origin(footprint).plus(start as usize);
                let offsets = self.lanes(offsets);
                let dwords = self.map(&offsets, |this, at| this.shift_by(codes::SHR, at, 2));
                let registers = (bytes as usize).div_ceil(self.vectors.bytes());
                let mut regs = self.pick_dwords(table, &dwords, registers);
                if access.bytes < 4 {
                    let shifts = self.bits_into_dword(&offsets);
                    regs = self.zip(&regs, &shifts, |this, dword, shift| {
                        this.binary(codes::SHR_BY_LANE, dword, shift)
                    });
                }
                self.finish_load(results[0].0, access, regs);
            }
            _ => self.load_lane_by_lane(access, footprint, &results),
        }
    }

    /// Where the lanes' offsets count from.
    fn checked_origin(&self, footprint: Footprint) -> Memory {
        let first_byte = self.footprints.extents[footprint.extent].bytes.start();
        let pointer = self.extent_pointers[footprint.extent];
        Memory::at(pointer, footprint.displacement - first_byte)
    }

    /// Where the first lane of each of the pass's strips is.
    fn strip_origins(&mut self, footprint: Footprint, pattern: Pattern) -> SmallVec<[Memory; 4]> {
        let mut origin = self.checked_origin(footprint);
        let last_pass = self.block.wave_lanes as usize - self.pass_lanes();
        if pattern.at(last_pass) != 0 {
            let key = (footprint.extent, pattern);
            if !self.pass.pointers.contains_key(&key) {
                let table = self.pattern_table(pattern);
                let offset = self.load(Kind::Dword, self.strip_in(table, 0, 1));
                let pointer = self.extent_pointers[footprint.extent];
                let pointer = self.arithmetic(super::scalar::ADD, Kind::Qword, offset, pointer);
                self.pass.pointers.insert(key, pointer);
            }
            origin = Memory::at(self.pass.pointers[&key], origin.displacement);
        }
        let lanes = self.vectors.lanes();
        let strips = 0..self.plan.strips;
        strips
            .map(|strip| origin.plus(pattern.at(strip * lanes) as usize))
            .collect()
    }

    /// A load's windows hold whole elements, and a store's hold whole dwords.
    fn windows(&self, pattern: Pattern, access: Access) -> Option<Windows> {
        let (size, unit) = (u32::from(access.bytes), u32::from(access.bytes.min(4)));
        let mut offsets: SmallVec<[u32; 16]> = (0..self.vectors.lanes())
            .map(|lane| pattern.at(lane))
            .collect();
        if offsets.iter().any(|offset| offset % unit != 0) || (access.writes() && size < 4) {
            return None;
        }
        offsets.sort_unstable();
        let mut windows = Windows::from_elem(0, 1);
        for offset in offsets {
            if offset + size > windows[windows.len() - 1] + self.vectors.bytes() as u32 {
                windows.push(offset);
            }
        }
        (windows.len() <= MAX_WINDOWS).then_some(windows)
    }

    /// Makes the loads that were put off, before memory can change.
    pub(super) fn catch_up(&mut self) {
        for result in std::mem::take(&mut self.pass.put_off) {
            if !self.pass.lanes.contains_key(&result) {
                self.load_by_pattern(result);
            }
        }
    }

    pub(super) fn load_by_pattern(&mut self, result: Value) {
        let (inst, source) = (&self.block[result], self.block[result].args[0]);
        let footprint = self.footprints.of[&source];
        let (Op::Loaded(dword), Op::Memory(access), Lanes::Pattern(pattern)) =
            (inst.op, self.block[source].op, footprint.lanes)
        else {
            unreachable!("no other load is put off");
        };
        let windows = self.windows(pattern, access).expect("it was put off");
        let origins = self.strip_origins(footprint, pattern);
        let mut regs = Regs::new();
        for (strip, origin) in origins.iter().enumerate() {
            regs.push(
                match origins[..strip].iter().position(|other| other == origin) {
                    Some(same) => regs[same],
                    None => self.load_strip(*origin, pattern, &windows, access, dword.into()),
                },
            );
        }
        self.finish_load(result, access, regs);
    }

    fn load_strip(
        &mut self,
        origin: Memory,
        pattern: Pattern,
        windows: &Windows,
        access: Access,
        dword: u32,
    ) -> Reg {
        let lanes = self.vectors.lanes();
        let first = Arg::Memory(origin.plus(4 * dword as usize));
        if pattern.at(lanes - 1) == 0 {
            return self.vector(codes::BROADCAST, &[first]);
        }
        if (0..lanes).all(|lane| pattern.at(lane) == 4 * lane as u32) {
            return self.define(Kind::Vector, Kind::Vector.load(self.vectors), &[first]);
        }
        let window = |lane: u32| window_of(windows, pattern.at(lane as usize % lanes));
        let inside = |lane: u32| pattern.at(lane as usize % lanes) - windows[window(lane)];
        let order = self.table(|lane| inside(lane) / 4 + dword);
        let mut strip = None;
        for (index, &start) in windows.iter().enumerate() {
            let source = Arg::Memory(origin.plus(start as usize));
            strip = Some(self.permute_into(strip, order, source, |lane| window(lane) == index));
        }
        let strip = strip.expect("a strip has a window");
        if access.bytes >= 4 {
            return strip;
        }
        let shifts = self.table(|lane| inside(lane) % 4 * 8);
        self.binary(codes::SHR_BY_LANE, strip, shifts)
    }

    /// The permuted source in the lanes that it `takes`, and `others` elsewhere.
    fn permute_into(
        &mut self,
        others: Option<Reg>,
        order: Reg,
        source: Arg,
        takes: impl Fn(u32) -> bool,
    ) -> Reg {
        let operands = [self.read(order), source];
        match (others, self.vectors) {
            (None, _) => self.vector(codes::PERMUTE, &operands),
            (Some(others), Avx2) => {
                let permuted = self.vector(codes::PERMUTE, &operands);
                let choice = Arg::byte(self.lane_choice(takes));
                let operands = [self.read(others), Arg::Any(permuted), choice];
                self.define(Kind::Vector, VEX_Vpblendd_ymm_ymm_ymmm256_imm8, &operands)
            }
            (Some(others), Avx512) => {
                let mask = self.constant_mask(takes);
                let merged =
                    self.update(Kind::Vector, codes::PERMUTE.on(Avx512), others, &operands);
                self.masked(mask, false);
                merged
            }
        }
    }

    fn lane_choice(&self, takes: impl Fn(u32) -> bool) -> u32 {
        let lanes = (0..self.vectors.lanes() as u32).filter(|&lane| takes(lane));
        lanes.map(|lane| 1 << lane).sum()
    }

    fn constant_mask(&mut self, takes: impl Fn(u32) -> bool) -> Reg {
        match self.vectors {
            Avx2 => self.table(|lane| u32::from(takes(lane % 8)).wrapping_neg()),
            Avx512 => {
                let bits = Constant::of_qwords(self.lane_choice(takes).into());
                self.constant(Kind::Mask, bits)
            }
        }
    }

    fn lane_by_lane(&mut self, footprint: Footprint) -> Scattered {
        Scattered {
            origin: self.extent_pointers[footprint.extent],
            displacement: self.checked_origin(footprint).displacement,
            offsets: match footprint.lanes {
                Lanes::Pattern(pattern) => self.pattern(pattern),
                Lanes::Table { offsets, .. } | Lanes::Bounded(offsets) => self.lanes(offsets),
            },
        }
    }

    fn load_lane_by_lane(
        &mut self,
        access: Access,
        footprint: Footprint,
        results: &[(Value, usize)],
    ) {
        let places = self.lane_by_lane(footprint);
        if access.bytes <= 4 {
            let regs = self.new_strips();
            let steps = self.gathered(&places, &regs);
            self.program.steps.extend(steps);
            return self.finish_load(results[0].0, access, regs);
        }
        let steps = self.loaded_records(&places);
        self.program.steps.extend(steps);
        for &(result, dword) in results {
            let regs = self.load_from_frame(Frame::LOADED + dword * ROW);
            self.finish_load(result, access, regs);
        }
    }

    fn checked_store(
        &mut self,
        value: Value,
        access: Access,
        footprint: Footprint,
        windows: Option<(Pattern, Windows)>,
    ) {
        let args = &self.block[value].args;
        let data = args[Access::FIRST_DATA..].iter();
        let data: Vec<_> = data.map(|&dword| self.lanes(dword)).collect();
        let lanes = self.vectors.lanes();
        let is_consecutive = |pattern: Pattern| {
            access.bytes == 4 && (0..lanes).all(|lane| pattern.at(lane) == 4 * lane as u32)
        };
        match windows {
            Some((pattern, _)) if is_consecutive(pattern) => {
                let origins = self.strip_origins(footprint, pattern);
                let stores = self.whole_stores(&origins, &data[0], args[0]);
                self.program
                    .steps
                    .extend(stores.into_iter().map(Step::Inst));
            }
            Some((pattern, windows)) if self.is_true(args[0]) => {
                for (strip, origin) in self
                    .strip_origins(footprint, pattern)
                    .into_iter()
                    .enumerate()
                {
                    let dwords: Regs = data.iter().map(|regs| regs[strip]).collect();
                    for &start in &windows {
                        let store = self.window_store(origin, pattern, start, &dwords);
                        self.program.steps.push(Step::Inst(store));
                    }
                }
            }
            _ => {
                let places = self.lane_by_lane(footprint);
                let steps = self.scattered(&places, access, args[0], &data);
                self.program.steps.extend(steps);
            }
        }
    }

    /// Gives each dword of the window what the last lane that writes it has for it.
    fn window_store(
        &mut self,
        origin: Memory,
        pattern: Pattern,
        start: u32,
        dwords: &[Reg],
    ) -> Inst {
        let mut writers = [None; 16];
        for lane in 0..self.vectors.lanes() {
            for dword in 0..dwords.len() {
                let place = (pattern.at(lane) + 4 * dword as u32).wrapping_sub(start) / 4;
                if let Some(writer) = writers[..self.vectors.lanes()].get_mut(place as usize) {
                    *writer = Some((lane as u32, dword));
                }
            }
        }
        let order = self.table(|place| writers[place as usize].map_or(0, |(lane, _)| lane));
        let mut window = None;
        for (dword, &reg) in dwords.iter().enumerate() {
            let takes = |place: u32| writers[place as usize].is_some_and(|(_, own)| own == dword);
            window = Some(self.permute_into(window, order, Arg::Any(reg), takes));
        }
        let has_gaps = writers[..self.vectors.lanes()].contains(&None);
        let mask = has_gaps.then(|| self.constant_mask(|place| writers[place as usize].is_some()));
        let window = window.expect("a store has data");
        self.whole_store(origin.plus(start as usize), window, mask)
    }
}

//! One function, decoded for `flow`.

use super::{Extent, Program, Site, Usage};
use wavesmith_flow::{
    Control, File, Function, Graph, Liveness, Register, RegisterSet, Relative, Step,
};
use wavesmith_hsaco::{Field, KernelAbi, KernelDescriptor};
use wavesmith_isa::{Op, Operand, Special};

pub struct Routine<'a> {
    pub extent: Extent<'a>,
    pub steps: Vec<Step>,
    offsets: Vec<u32>,
    pub graph: Graph,
    /// The addresses that `s_call_b64` goes to.
    pub calls: Vec<u64>,
}

impl<'a> Routine<'a> {
    pub fn decode(extent: Extent<'a>) -> Self {
        let (mut long_branch, mut calls, mut names_lds) = (None, Vec::new(), false);
        let Function { mut steps, offsets } =
            Function::decode_with(extent.target, extent.code, |offset, decoded| {
                let instruction = decoded.ok()?;
                if instruction.op == Op::s_call_b64 {
                    let after = extent.address + u64::from(offset) + 4;
                    calls.push(after.wrapping_add_signed(instruction.branch_offset()?.into()));
                }
                names_lds |= instruction.src[..2].contains(&Operand::Special(Special::SharedBase));
                if instruction.op == Op::s_getpc_b64 {
                    long_branch = Relative::at(extent.target, extent.code, offset as usize);
                }
                let taken = long_branch.filter(|branch| branch.jump == Some(offset as usize));
                taken.map(|branch| branch.target as u32)
            });
        (steps.iter_mut()).for_each(|step| step.is_judged_by_practice = true);
        // Compilers count on it where flat instructions are the only way to global memory.
        if !names_lds || !Op::global_load_dword.exists_on(extent.target) {
            steps.iter_mut().for_each(Step::assume_global);
        }
        Self {
            extent,
            graph: Graph::of(&steps),
            steps,
            offsets,
            calls,
        }
    }

    /// Of a step, or of the end.
    pub fn address(&self, index: usize) -> u64 {
        let offset = self.offsets.get(index);
        self.extent.address + offset.map_or(self.extent.code.len() as u64, |&offset| offset.into())
    }

    pub fn site(&self, program: &Program, index: usize) -> Site {
        let address = self.address(index);
        Site {
            address,
            text: self.extent.text(address),
            source: program.lines.source_line(address),
            stack: Vec::new(),
        }
    }

    /// The steps that can be reached, each block after those that lead to it.
    pub fn reachable(&self) -> impl Iterator<Item = (usize, &Step)> {
        let blocks = self.graph.order.iter();
        let indices = blocks.flat_map(|&block| self.graph.blocks[block as usize].steps.clone());
        indices.map(|index| (index, &self.steps[index]))
    }

    pub fn reaches(&self, step: usize) -> bool {
        let block = (self.graph.blocks).partition_point(|block| block.steps.end <= step);
        self.graph.rank(block as u32).is_some()
    }

    pub fn makes_calls(&self) -> bool {
        self.steps.iter().any(|step| step.control == Control::Call)
    }

    /// For each step, the SGPRs and the vector registers in use.
    pub fn live_counts(&self, descriptor: &KernelDescriptor, usage: &Usage) -> Vec<[u32; 2]> {
        let unset = self.unset_at_entry(descriptor, usage);
        let liveness = Liveness::new(self.extent.target, &self.steps, &self.graph, unset);
        let mut live = vec![[0; 2]; self.steps.len()];
        liveness.for_each_slot(|slot, taken| {
            let [sgprs, vgprs] = &mut live[slot as usize / 2];
            *sgprs = taken.count(File::Scalar).max(*sgprs);
            *vgprs = (taken.count(File::Vector) + taken.count(File::Accumulator)).max(*vgprs);
        });
        live
    }

    /// Those of its registers that hold nothing when a wave starts.
    pub fn unset_at_entry(&self, descriptor: &KernelDescriptor, usage: &Usage) -> RegisterSet {
        let abi = KernelAbi::new(descriptor, self.extent.target);
        let mut unset = RegisterSet::default();
        for file in [File::Scalar, File::Vector, File::Accumulator] {
            unset.insert(Register::new(file, 0).span(usage.count(file)));
        }
        for named in [
            Register::VCC.span(2),
            Register::SCC.span(1),
            Register::M0.span(1),
        ] {
            unset.insert(named);
        }
        for sgpr in &abi.initial_sgprs {
            unset.remove(Register::new(File::Scalar, sgpr.first).span(sgpr.value.count()));
        }
        // A kernel that calls gets clang's set-up of scratch memory even if it has none. That reads the
        // wave's offset from where it would be.
        if descriptor.is_set(Field::PrivateSegmentBuffer)
            && !descriptor.is_set(Field::ScratchWaveOffset)
            && self.makes_calls()
        {
            let after = abi
                .initial_sgprs
                .last()
                .map_or(0, |last| last.first + last.value.count());
            unset.remove(Register::new(File::Scalar, after).span(1));
        }
        unset.remove(Register::new(File::Vector, 0).span(abi.work_item_id_vgprs));
        unset
    }
}

//! What a kernel takes, and where its time goes.

mod html;
mod json;
mod occupancy;
mod perfetto;
mod prediction;
mod ranking;
mod summary;
mod text;
mod variables;
mod vliw;

pub use occupancy::{Residence, Resource};
pub use prediction::{duration, provenance};
pub use ranking::{Outputs, Ranking, Variant};
pub use summary::Table;
pub use vliw::{VliwKernel, VliwReport};
pub use wavesmith_timing::{Counts, Profile, Unit};

use std::ops::Range;
use wavesmith_flow::{File, Loops, Resources};
use wavesmith_hsaco::{Field, KernelAbi};
use wavesmith_inspect::{Extent, Program, Routine, Sources, Usage};
use wavesmith_isa::{Features, Target};
use wavesmith_timing::{Stalls, Timing, issue_cycles};

const MOST_GROUP_ITEMS: u32 = 1024;

/// The kernels of one code object.
pub struct Build {
    /// What the user calls it.
    pub label: String,
    pub kernels: Vec<Kernel>,
    pub files: Vec<String>,
}

/// A build, and perhaps another to show beside it.
pub struct Report {
    pub build: Build,
    pub against: Option<Build>,
}

pub struct Kernel {
    pub name: String,
    pub target: Target,
    /// As metadata counts them: with accumulation registers, and with the reserved SGPRs.
    pub vgprs: u32,
    pub sgprs: u32,
    /// One more than the highest SGPR, VGPR and accumulation register that its own code names.
    pub named: [u32; 3],
    pub lds_bytes: u32,
    /// For each work-item.
    pub scratch_bytes: u32,
    pub has_dynamic_stack: bool,
    pub code_bytes: usize,
    pub residence: Residence,
    pub instructions: Vec<Instruction>,
    /// In the order of the code, without those that cannot be reached.
    pub blocks: Vec<BlockReport>,
    /// In the order of their first blocks.
    pub loops: Vec<Loop>,
    /// Its profile is that of the whole run, with the functions that it calls.
    pub total: Cost,
    /// Of its launch, if it has one.
    pub timing: Option<Timing>,
}

pub struct Instruction {
    pub address: u64,
    pub text: String,
    /// An index into [`Build::files`], and a line.
    pub line: Option<(usize, u32)>,
    pub unit: Unit,
    pub cycles: u32,
    /// The SGPRs, and the vector registers, that are in use as it reads or as it writes.
    pub live: [u32; 2],
    pub profile: Option<Counts>,
    pub stalls: Option<Stalls>,
    /// Its operands that are variables of the kernel language: the registers, and the name.
    pub variables: Vec<(String, String)>,
}

/// Of one pass through each of some instructions.
#[derive(Clone, Default)]
pub struct Cost {
    /// By [`Unit`].
    pub mix: [u32; Unit::ALL.len()],
    pub cycles: u64,
    pub live: [u32; 2],
    pub profile: Option<Counts>,
    /// The cycles of all the times that they ran.
    pub executed_cycles: u64,
}

pub struct BlockReport {
    pub instructions: Range<usize>,
    pub successors: Vec<usize>,
    /// How many loops it is in.
    pub depth: u32,
    pub cost: Cost,
}

pub struct Loop {
    pub header: usize,
    pub depth: u32,
    /// With the loops in it.
    pub cost: Cost,
}

impl Cost {
    fn add_instruction(&mut self, instruction: &Instruction) {
        let (mut mix, cycles) = ([0; _], u64::from(instruction.cycles));
        mix[instruction.unit as usize] = 1;
        self.add(&Self {
            mix,
            cycles,
            live: instruction.live,
            profile: instruction.profile,
            executed_cycles: instruction
                .profile
                .map_or(0, |counts| counts.executed * cycles),
        });
    }

    fn add(&mut self, more: &Self) {
        self.mix = std::array::from_fn(|unit| self.mix[unit] + more.mix[unit]);
        self.cycles += more.cycles;
        self.live = [0, 1].map(|file| self.live[file].max(more.live[file]));
        self.executed_cycles += more.executed_cycles;
        if let Some(counts) = more.profile {
            *self.profile.get_or_insert_default() += counts;
        }
    }

    pub fn instructions(&self) -> u32 {
        self.mix.iter().sum()
    }
}

impl Build {
    /// Of the named kernel, or of all. A profile is that of the named one.
    pub fn of(
        label: String,
        program: &Program,
        kernel: Option<&str>,
        profile: Option<&Profile>,
    ) -> Self {
        let kernels = program.kernels(kernel);
        Self {
            label,
            kernels: kernels
                .filter_map(|extent| Kernel::of(program, extent, profile))
                .collect(),
            files: program.lines.files.clone(),
        }
    }

    fn sources(&self) -> Sources {
        Sources::read(&self.files)
    }
}

impl Report {
    fn builds(&self) -> impl Iterator<Item = &Build> {
        std::iter::once(&self.build).chain(&self.against)
    }

    /// What a reader should know of the figures.
    fn notes(&self) -> Vec<String> {
        let kernels = self.builds().flat_map(|build| &build.kernels);
        let timings = kernels.filter_map(|kernel| kernel.timing.as_ref());
        let mut notes = Vec::from_iter(timings.map(|timing| provenance(&timing.card)));
        notes.dedup();
        notes.push(summary::ESTIMATES.into());
        notes
    }

    /// The other build's kernel, with the labels of both builds.
    fn labelled<'a>(&'a self, other: Option<&'a Kernel>) -> Option<(&'a Kernel, [&'a str; 2])> {
        Some((other?, [&self.build.label, &self.against.as_ref()?.label]))
    }

    /// Each kernel, with the other build's of its name. Two lone kernels go together in any case.
    fn pairs(&self) -> impl Iterator<Item = (&Kernel, Option<&Kernel>)> {
        let others = self
            .against
            .as_ref()
            .map_or(&[][..], |other| &other.kernels);
        let are_alone = self.build.kernels.len() == 1 && others.len() == 1;
        (self.build.kernels.iter()).map(move |own| {
            (
                own,
                others
                    .iter()
                    .find(|other| are_alone || other.name == own.name),
            )
        })
    }
}

impl Kernel {
    fn of(program: &Program, extent: &Extent, profile: Option<&Profile>) -> Option<Self> {
        let (kernel, metadata) = program.kernel(extent)?;
        let (descriptor, target) = (&kernel.descriptor, extent.target);
        let routine = Routine::decode(*extent);
        let (usage, abi) = (Usage::of(&routine), KernelAbi::new(descriptor, target));
        // Metadata also knows of callees, and of registers that are taken and never named.
        let vgprs = usage
            .vgprs(target)
            .max(metadata.map_or(0, |metadata| metadata.vgprs.min(abi.vgprs)));
        let sgprs = usage.sgprs(target).max(metadata.map_or(0, |metadata| {
            metadata.sgprs.min(abi.allocated_sgprs(target))
        }));
        let stated_size = metadata.and_then(|metadata| metadata.required_group_size);
        let group_items = (profile.map(|profile| profile.group_items))
            .or(stated_size.map(|size| size.into_iter().fold(1, u32::saturating_mul)));
        let most_items = metadata
            .and_then(|metadata| metadata.max_group_size)
            .unwrap_or(MOST_GROUP_ITEMS);
        let lds_bytes =
            profile.map_or(descriptor.group_segment_size(), |profile| profile.lds_bytes);
        // The hardware goes by the descriptor, which may ask for more.
        let block_of_sgprs = if target.has(Features::ALL_SGPRS) {
            0
        } else {
            abi.sgprs - 7
        };
        let has_more_vgprs =
            u64::from(KernelAbi::vgpr_blocks(vgprs, target)) < descriptor.get(Field::VgprBlocks);
        let [fewest_items, most_items] =
            [1, most_items].map(|size| group_items.unwrap_or(size).clamp(1, MOST_GROUP_ITEMS));
        let resources = Resources {
            vgprs: if has_more_vgprs { abi.vgprs } else { vgprs },
            sgprs: sgprs.max(block_of_sgprs),
            lds_bytes,
            group_sizes: fewest_items..=most_items,
            is_cu_mode: Field::WgpMode.exists_on(target) && !descriptor.is_set(Field::WgpMode),
        };
        let mut analysis = Self {
            name: extent.name.into(),
            target,
            vgprs,
            sgprs,
            named: [File::Scalar, File::Vector, File::Accumulator].map(|file| usage.count(file)),
            lds_bytes,
            scratch_bytes: descriptor.private_segment_size(),
            has_dynamic_stack: descriptor.uses_dynamic_stack(),
            code_bytes: extent.code.len(),
            residence: Residence::of(target, resources),
            instructions: Vec::new(),
            blocks: Vec::new(),
            loops: Vec::new(),
            total: Cost::default(),
            timing: profile.map(|profile| profile.timing.clone()),
        };
        analysis.add_blocks(
            program,
            &routine,
            &routine.live_counts(descriptor, &usage),
            profile,
        );
        if let Some(profile) = profile {
            let total = analysis.total.profile.insert(Counts::default());
            profile.counts.values().for_each(|&counts| *total += counts);
        }
        Some(analysis)
    }

    fn add_blocks(
        &mut self,
        program: &Program,
        routine: &Routine,
        live: &[[u32; 2]],
        profile: Option<&Profile>,
    ) {
        let (graph, loops) = (&routine.graph, Loops::of(&routine.graph));
        // A subroutine is reached by a call alone, and padding not at all.
        let has_calls = !routine.calls.is_empty();
        let shown: Vec<_> = (0..graph.blocks.len())
            .filter(|&block| has_calls || graph.rank(block as u32).is_some())
            .collect();
        let number = |block: u32| shown.partition_point(|&other| other < block as usize);
        self.loops = (loops.all.iter())
            .map(|found| Loop {
                header: number(found.header),
                depth: 1,
                cost: Cost::default(),
            })
            .collect();
        for (index, found) in loops.all.iter().enumerate().rev() {
            self.loops[index].depth += found
                .parent
                .map_or(0, |parent| self.loops[parent as usize].depth);
        }
        for &block in &shown {
            let (first, mut cost) = (self.instructions.len(), Cost::default());
            for index in graph.blocks[block].steps.clone() {
                let (address, step) = (routine.address(index), &routine.steps[index]);
                let decoded = routine.extent.instruction(address);
                let instruction = Instruction {
                    address,
                    text: routine.extent.text(address),
                    line: program.lines.find(address),
                    unit: Unit::of(step),
                    cycles: decoded
                        .map_or(0, |(decoded, _)| issue_cycles(self.target, step, &decoded)),
                    live: live[index],
                    profile: profile
                        .map(|profile| profile.counts.get(&address).copied().unwrap_or_default()),
                    stalls: profile
                        .map(|it| it.timing.stalls.get(&address).copied().unwrap_or_default()),
                    variables: Vec::new(),
                };
                cost.add_instruction(&instruction);
                self.instructions.push(instruction);
            }
            self.total.add(&cost);
            let inner = loops.of_block[block].map(|inner| &mut self.loops[inner as usize]);
            let depth = inner.map_or(0, |inner| {
                inner.cost.add(&cost);
                inner.depth
            });
            self.blocks.push(BlockReport {
                instructions: first..self.instructions.len(),
                successors: graph.blocks[block]
                    .successors
                    .iter()
                    .map(|&next| number(next))
                    .collect(),
                depth,
                cost,
            });
        }
        for (index, found) in loops.all.iter().enumerate() {
            if let Some(parent) = found.parent {
                let inner = self.loops[index].cost.clone();
                self.loops[parent as usize].cost.add(&inner);
            }
        }
        self.loops.sort_by_key(|found| found.header);
    }

    fn first_of(&self, block: usize) -> &Instruction {
        &self.instructions[self.blocks[block].instructions.start]
    }
}

//! A capture's launch on an agent.
//!
//! Memory goes to the addresses that it had, so that pointers are right however they are stored.
//! What cannot go there, as on a device with memory of its own, lies elsewhere, and the pointers to
//! it are corrected: in the arguments, in the inputs, and in the outputs that are expected.

use crate::manifest::{ARGUMENTS, Block, BlockKind, GDS, Moment};
use crate::pointers::{CHUNK, Moves, Pointees, chunks, correct};
use crate::{Capture, Error, damaged, pages};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use wavesmith_hsaco::{Argument, CodeObject, KernelDescriptor, ValueKind};
use wavesmith_runtime::{
    Agent, Buffer, Dispatch, DispatchOptions, Grid, Kernel, LaidOut, PrintfBuffer,
};

/// What every allocation is aligned to. A block that moves keeps its distance from a multiple of it.
const ALIGNMENT: u64 = 256;
/// That of OpenCL C's largest type.
const LDS_ALIGNMENT: u64 = 128;

/// A block's memory, which starts `skip` bytes into the buffer.
struct Placed {
    buffer: Buffer,
    skip: usize,
}

pub struct Replay {
    pub dispatch: Dispatch,
    pub printf: Option<PrintfBuffer>,
    agent: Agent,
    capture: Capture,
    placed: Vec<Placed>,
    moves: Moves,
    /// Whether its buffers still hold the zeros that they were made with.
    is_fresh: AtomicBool,
}

/// Memory whose contents after the launch are known: a block, or its part from an argument's pointer on.
pub struct Output {
    /// The number, from 1, of the argument that has the pointer.
    pub argument: Option<(usize, Argument)>,
    pub is_variables: bool,
    /// In the captured program. It ends at the next pointer that an argument has.
    pub addresses: Range<u64>,
    block: usize,
}

impl Replay {
    /// `code_object` is the capture's own, or that with its kernel replaced.
    pub fn new(capture: &Capture, agent: &Agent, code_object: &[u8]) -> Result<Self, Error> {
        let (manifest, original) = (
            capture.manifest(),
            CodeObject::parse(capture.code_object())?,
        );
        let in_place = pages::in_place(&manifest.memory);
        // What it uses of other code objects is among the variables, as pointers.
        let executable = agent.load_with(code_object, &|_| Some(manifest.code_address))?;
        let kernel = executable.kernel(&manifest.kernel)?;
        let image = manifest.code_address..manifest.code_address + original.image_size();
        let mut moves = vec![(image, executable.base().wrapping_sub(manifest.code_address))];
        let mut placed = Vec::new();
        for (block, pages) in manifest.memory.iter().zip(in_place) {
            if block.kind == BlockKind::Variables {
                let start = block.address.wrapping_sub(manifest.code_address);
                let buffer = executable.data(start..start.wrapping_add(block.bytes));
                let buffer =
                    buffer.ok_or_else(|| damaged("it has variables outside its code object"))?;
                placed.push(Placed { buffer, skip: 0 });
                continue;
            }
            let Placed { buffer, skip } = placed.push_mut(
                match pages.and_then(|pages| agent.adopt(pages, block.writable).ok()) {
                    Some(buffer) => Placed { buffer, skip: 0 },
                    None => {
                        let skip = (block.address % ALIGNMENT) as usize;
                        let buffer = agent.allocate(skip + block.bytes as usize)?;
                        Placed { buffer, skip }
                    }
                },
            );
            let address = buffer.address() + *skip as u64;
            moves.push((block.addresses(), address.wrapping_sub(block.address)));
        }
        let moves = Moves::new(moves);

        let mut arguments = capture.member(ARGUMENTS).to_vec();
        let pointers = moves.in_arguments(&arguments);
        correct(&mut arguments, pointers);
        let own = original.kernel(&manifest.kernel);
        let own = &own
            .ok_or_else(|| damaged("its code object lacks its kernel"))?
            .descriptor;
        let dynamic = |all: u32, fixed| u64::from(all.saturating_sub(fixed));
        let laid_out = LaidOut {
            group_bytes: make_room_in_lds(own, &kernel, &mut arguments)
                + dynamic(manifest.lds_bytes, own.group_segment_size()),
            private_bytes: u64::from(kernel.descriptor().private_segment_size())
                + dynamic(manifest.scratch_bytes, own.private_segment_size()),
            bytes: &arguments,
            buffers: &Vec::from_iter(placed.iter().map(|it| it.buffer.clone())),
        };
        let options = DispatchOptions {
            printf: PrintfBuffer::for_kernel(&kernel)?,
            cooperative: manifest.cooperative,
            ..Default::default()
        };
        let grid = Grid::from_axes(&manifest.grid, &manifest.group);
        Ok(Self {
            dispatch: kernel.bind_laid_out(grid, &laid_out, &options)?,
            printf: options.printf,
            agent: agent.clone(),
            capture: capture.clone(),
            placed,
            moves,
            is_fresh: AtomicBool::new(true),
        })
    }

    fn blocks(&self) -> &[Block] {
        &self.capture.manifest().memory
    }

    /// Puts into `bytes` what a block held at these addresses. Says whether that may be other than zeros.
    fn held(
        &self,
        moment: Moment,
        index: usize,
        addresses: Range<u64>,
        bytes: &mut Vec<u8>,
    ) -> bool {
        // A pointer that lies across either end must be corrected too.
        let block = &self.blocks()[index];
        let start = (addresses.start & !7).max(block.address);
        let end = addresses.end.next_multiple_of(8).min(block.addresses().end);
        bytes.clear();
        bytes.resize((end - start) as usize, 0);
        let offset = start - block.address;
        let has_any = self.capture.overlay(Moment::Before, index, offset, bytes)
            | (moment == Moment::After && self.capture.overlay(moment, index, offset, bytes));
        if has_any {
            let pointers = self.moves.in_memory(start, bytes);
            correct(bytes, pointers);
        }
        bytes.truncate((addresses.end - start) as usize);
        bytes.drain(..(addresses.start - start) as usize);
        has_any
    }

    fn offset(&self, index: usize, address: u64) -> usize {
        self.placed[index].skip + (address - self.blocks()[index].address) as usize
    }

    /// Gives the memory what it held before the launch.
    pub fn reset(&self) -> Result<(), Error> {
        self.agent.set_gds(self.capture.member(GDS));
        let (is_fresh, mut bytes) = (self.is_fresh.swap(false, Relaxed), Vec::new());
        for (index, block) in self.blocks().iter().enumerate() {
            for chunk in chunks(block.addresses()) {
                let offset = self.offset(index, chunk.start);
                let has_any = self.held(Moment::Before, index, chunk, &mut bytes);
                if has_any || !is_fresh || block.kind == BlockKind::Variables {
                    self.placed[index].buffer.write(offset, &bytes)?;
                }
            }
        }
        Ok(())
    }

    /// The pointers that the arguments have, each with its block, in the order of the arguments.
    fn pointers(&self) -> Vec<Output> {
        let blocks = self.blocks().iter().map(Block::addresses).zip(0..);
        let (blocks, metadata) = (Pointees::new(blocks), self.dispatch.kernel().metadata());
        let parameters = || {
            metadata
                .into_iter()
                .flat_map(|it| it.explicit_arguments())
                .zip(1..)
        };
        let found = blocks.in_arguments(self.capture.member(ARGUMENTS));
        let outputs = found.iter().map(|found| {
            let holds =
                |it: &Argument| (it.offset..it.offset + it.size).contains(&(found.at as u32));
            let argument = parameters().find(|(parameter, _)| holds(parameter));
            Output {
                argument: argument.map(|(parameter, number)| (number, parameter.clone())),
                ..self.rest_of(*found.pointee, found.address)
            }
        });
        outputs.collect()
    }

    fn rest_of(&self, index: usize, address: u64) -> Output {
        let block = &self.blocks()[index];
        Output {
            argument: None,
            is_variables: block.kind == BlockKind::Variables,
            addresses: address..block.addresses().end,
            block: index,
        }
    }

    /// The memory from the pointer of the argument with this number to the end of its allocation.
    pub fn argument(&self, number: usize) -> Option<Output> {
        let is_it = |it: &Output| it.argument.as_ref().is_some_and(|own| own.0 == number);
        self.pointers().into_iter().find(is_it)
    }

    /// All that can be compared with the captured launch.
    pub fn outputs(&self) -> Vec<Output> {
        let whole = self.blocks().iter().enumerate();
        let mut outputs = self.pointers();
        outputs.extend(whole.map(|(index, block)| self.rest_of(index, block.address)));
        outputs.retain(|output| self.blocks()[output.block].after.is_some());
        outputs.sort_by_key(|output| (output.block, output.addresses.start));
        outputs.dedup_by_key(|output| (output.block, output.addresses.start));
        for at in 1..outputs.len() {
            if outputs[at - 1].block == outputs[at].block {
                outputs[at - 1].addresses.end = outputs[at].addresses.start;
            }
        }
        outputs
    }

    /// Fills `bytes` with what an output holds now, from `offset` on.
    pub fn read(&self, output: &Output, offset: usize, bytes: &mut [u8]) -> Result<(), Error> {
        let offset = self.offset(output.block, output.addresses.start) + offset;
        Ok(self.placed[output.block].buffer.read(offset, bytes)?)
    }

    /// Gives `visit` an output piece by piece: what it holds now, and what it held after
    /// the captured launch. Each piece but the last is a multiple of any number's size.
    pub fn compare(
        &self,
        output: &Output,
        mut visit: impl FnMut(&[u8], &[u8]),
    ) -> Result<(), Error> {
        let (mut now, mut then) = (Vec::new(), Vec::new());
        for start in output.addresses.clone().step_by(CHUNK as usize) {
            let end = output.addresses.end.min(start + CHUNK);
            self.held(Moment::After, output.block, start..end, &mut then);
            now.resize(then.len(), 0);
            let offset = (start - output.addresses.start) as usize;
            self.read(output, offset, &mut now)?;
            visit(&now, &then);
        }
        Ok(())
    }
}

/// Where the launch's own LDS starts. It follows the kernel's, of which a replacement may have more,
/// and then the arguments that point into it are moved.
fn make_room_in_lds(original: &KernelDescriptor, kernel: &Kernel, arguments: &mut [u8]) -> u64 {
    let [old, new] = [original, kernel.descriptor()].map(|it| u64::from(it.group_segment_size()));
    let shift = new.saturating_sub(old).next_multiple_of(LDS_ALIGNMENT);
    let mut start = new;
    for parameter in kernel.metadata().into_iter().flat_map(|it| &it.arguments) {
        let place = arguments.get_mut(parameter.offset as usize..);
        if parameter.kind == ValueKind::DynamicSharedPointer
            && let Some(pointer) = place.and_then(<[u8]>::first_chunk_mut)
        {
            *pointer = u32::from_le_bytes(*pointer)
                .wrapping_add(shift as u32)
                .to_le_bytes();
            start = old + shift;
        }
    }
    start
}

//! What a kernel starts with. Only what its source uses is asked of the hardware, loaded or computed.

use super::{Origin, Program, When};
use crate::failure::Result;
use crate::forms::Policy;
use crate::types::{Class, Data, Space, Type};
use crate::value::{Held, Value};
use wavesmith_flow::{File, Register, RegisterSet};
use wavesmith_hsaco::{Field, KernelAbi, KernelDescriptor, Layout, SgprValue};
use wavesmith_isa::{Features, Op, sreg};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    LocalId(usize),
    /// All three, where one VGPR starts with them.
    PackedLocalIds,
    GroupId(usize),
    GlobalId(usize),
    GroupSize(usize),
    /// That of this group, which at the grid's edge may be less.
    LocalSize(usize),
    GridSize(usize),
    LocalIndex,
    LaneId,
    KernargPointer,
    DispatchPointer,
    QueuePointer,
    /// A number in every lane, for an instruction that takes only VGPRs.
    Constant(u8),
}

#[rustfmt::skip]
const NAMES: [(&str, Input); 23] = {
    use Input::*;
    [
        ("local_id.x", LocalId(0)), ("local_id.y", LocalId(1)), ("local_id.z", LocalId(2)),
        ("group_id.x", GroupId(0)), ("group_id.y", GroupId(1)), ("group_id.z", GroupId(2)),
        ("global_id.x", GlobalId(0)), ("global_id.y", GlobalId(1)), ("global_id.z", GlobalId(2)),
        ("group_size.x", GroupSize(0)), ("group_size.y", GroupSize(1)), ("group_size.z", GroupSize(2)),
        ("local_size.x", LocalSize(0)), ("local_size.y", LocalSize(1)), ("local_size.z", LocalSize(2)),
        ("grid_size.x", GridSize(0)), ("grid_size.y", GridSize(1)), ("grid_size.z", GridSize(2)),
        ("local_index", LocalIndex), ("lane_id", LaneId),
        ("kernarg_ptr", KernargPointer), ("dispatch_ptr", DispatchPointer), ("queue_ptr", QueuePointer),
    ]
};

/// Where an AQL packet has its three 16-bit group sizes, and its three 32-bit grid sizes.
const PACKET_GROUP_SIZES: usize = 4;
const PACKET_GRID_SIZES: usize = 12;
/// The trap registers that start with a group's ids, where they do.
const GROUP_ID_X: u8 = 9;
const GROUP_IDS_Y_Z: u8 = 7;
const U16: Data = Data {
    bytes: 2,
    ..Data::U32
};

impl Input {
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|row| row.0 == name).map(|row| row.1)
    }

    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        NAMES.iter().map(|row| row.0)
    }

    /// The descriptor's field that asks for it, if the hardware puts it in SGPRs.
    fn initial_sgprs(self) -> Option<(Field, SgprValue)> {
        Some(match self {
            Self::GroupId(axis) => (
                [Field::GroupIdX, Field::GroupIdY, Field::GroupIdZ][axis],
                SgprValue::GroupId(axis),
            ),
            Self::KernargPointer => (Field::KernargPtr, SgprValue::KernargPtr),
            Self::DispatchPointer => (Field::DispatchPtr, SgprValue::DispatchPtr),
            Self::QueuePointer => (Field::QueuePtr, SgprValue::QueuePtr),
            _ => return None,
        })
    }
}

impl Program {
    /// Puts what `run` generates at the end of the kernel's start.
    pub fn in_prologue<T>(&mut self, run: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.is_prologue {
            return run(self);
        }
        let prologue = std::mem::take(&mut self.header()?.prologue);
        let body = std::mem::replace(&mut self.items, prologue);
        let modes = (
            std::mem::take(&mut self.is_manual),
            std::mem::take(&mut self.indexing),
        );
        self.is_prologue = true;
        let result = run(self);
        (self.is_prologue, (self.is_manual, self.indexing)) = (false, modes);
        self.header()?.prologue = std::mem::replace(&mut self.items, body);
        result
    }

    pub fn input(&mut self, input: Input) -> Result<Value> {
        use Input::*;
        let header = self.header()?;
        match (input, header.group) {
            (GroupSize(axis), Some(group)) => return Ok(Value::Integer(group[axis].into())),
            (LocalSize(axis), Some(group)) if group[axis] == 1 => return Ok(1.into()),
            (LocalIndex, Some([_, 1, 1])) => return self.input(LocalId(0)),
            _ => {}
        }
        if let Some(&(_, held)) = header.inputs.iter().find(|(known, _)| *known == input) {
            return Ok(held.into());
        }
        let (file, ty) = match input {
            LocalId(_) | PackedLocalIds | GlobalId(_) | LocalIndex | LaneId | Constant(_) => {
                (File::Vector, Type::U32)
            }
            KernargPointer | DispatchPointer | QueuePointer => {
                (File::Scalar, Type::Pointer(Space::Global, Data::U32))
            }
            _ => (File::Scalar, Type::U32),
        };
        let name = NAMES
            .iter()
            .find(|row| row.1 == input)
            .map_or("(given)", |row| row.0);
        let held = self.add_variable(name, (file, ty, None), Origin::Given)?;
        self.header()?.inputs.push((input, held));
        self.in_prologue(|this| this.compute(input, held))?;
        Ok(held.into())
    }

    fn compute(&mut self, input: Input, held: Held) -> Result {
        use Input::*;
        let (result, target) = (Value::from(held), self.target);
        match input {
            LocalId(axis) if target.has(Features::PACKED_WORK_ITEM_IDS) => {
                let (ids, bits) = (
                    self.input(PackedLocalIds)?,
                    i64::from(KernelAbi::PACKED_ID_BITS),
                );
                self.emit(
                    Op::v_bfe_u32,
                    &[result, ids, (bits * axis as i64).into(), bits.into()],
                )
                .map(drop)
            }
            GroupId(axis) if target.has(Features::ARCHITECTED_GROUP_IDS) => {
                let trap = |number: u8| {
                    Held::plain(Register::new(File::Scalar, (sreg::TTMP + number).into()).span(1))
                };
                match axis {
                    0 => self.mov(held, &trap(GROUP_ID_X).into()),
                    _ => self.extract(held, trap(GROUP_IDS_Y_Z), 2 * (axis as u32 - 1), U16),
                }
            }
            GlobalId(axis) => {
                let (first, local) = (self.first_in_group(axis)?, self.input(LocalId(axis))?);
                self.add_or_subtract(false, held, &first, &local)
            }
            GroupSize(axis) => {
                let offset = PACKET_GROUP_SIZES + 2 * axis;
                self.load_word(held, DispatchPointer, offset / 4)?;
                self.extract(held, held, offset as u32 % 4, U16)
            }
            GridSize(axis) => self.load_word(held, DispatchPointer, PACKET_GRID_SIZES / 4 + axis),
            LocalSize(axis) => {
                let (grid, whole) = (self.input(GridSize(axis))?, self.input(GroupSize(axis))?);
                let first = self.first_in_group(axis)?;
                self.add_or_subtract(true, held, &grid, &first)?;
                self.emit(Op::s_min_u32, &[result.clone(), result, whole])
                    .map(drop)
            }
            LocalIndex => {
                let mut outer = self.input(LocalId(2))?;
                for axis in [1, 0] {
                    let sources = [
                        self.input(LocalSize(axis))?,
                        outer,
                        self.input(LocalId(axis))?,
                    ];
                    self.emit_vector(Op::v_mad_u32_u24, std::slice::from_ref(&result), &sources)?;
                    outer = result.clone();
                }
                Ok(())
            }
            LaneId => self.count_lanes(held),
            Constant(number) => self.mov(held, &i64::from(number).into()),
            _ => Ok(()),
        }
    }

    /// The global id of the group's first work-item.
    fn first_in_group(&mut self, axis: usize) -> Result<Value> {
        let (id, size) = (
            self.input(Input::GroupId(axis))?,
            self.input(Input::GroupSize(axis))?,
        );
        let first = Value::from(self.temporary(File::Scalar, 1)?);
        self.emit(Op::s_mul_i32, &[first.clone(), id, size])?;
        Ok(first)
    }

    fn load_word(&mut self, held: Held, pointer: Input, dword: usize) -> Result {
        let place = self
            .input(pointer)?
            .place(&(4 * dword as i64).into(), None)?;
        self.load(held, &Value::Place(place.into()), Policy::default())
    }

    fn extract(&mut self, held: Held, dword: Held, byte: u32, data: Data) -> Result {
        let op = if data.class == Class::Signed && data.count == 1 {
            Op::s_bfe_i32
        } else {
            Op::s_bfe_u32
        };
        let field = i64::from((8 * data.size()) << 16 | (8 * byte));
        self.emit(op, &[held.into(), dword.into(), field.into()])
            .map(drop)
    }

    /// Puts the kernel's start before its body.
    pub fn prepend_prologue(&mut self) -> Result {
        let mut used = RegisterSet::default();
        let reads = self.items.iter().flat_map(|item| item.step.reads());
        reads.for_each(|read| used.insert(read.registers));
        let computed = std::mem::take(&mut self.header()?.prologue);
        self.in_prologue(|this| {
            this.load_arguments(used)?;
            this.open_lds(When::LdsIsUsed)
        })?;
        let (location, mut items) = (self.location, std::mem::take(&mut self.header()?.prologue));
        items.extend(computed);
        items.iter_mut().for_each(|item| item.location = location);
        items.append(&mut self.items);
        self.items = items;
        Ok(())
    }

    fn load_arguments(&mut self, mut used: RegisterSet) -> Result {
        let target = self.target;
        let header = self.header()?;
        let dwords = header.argument_dwords.clone();
        let narrow = header
            .narrow_arguments
            .iter()
            .filter(|(_, held)| used.contains(held.first()));
        let narrow: Vec<_> = narrow
            .map(|&(index, held)| (header.arguments[index].offset, held))
            .collect();
        narrow
            .iter()
            .for_each(|&(offset, _)| used.insert(dwords[offset as usize / 4].registers));
        let mut at = 0;
        while at < dwords.len() {
            let is_worth = |&count: &usize| {
                let chunk = dwords
                    .get(at..at + count)
                    .filter(|_| at % count == 0)
                    .unwrap_or_default();
                2 * chunk
                    .iter()
                    .filter(|dword| used.contains(dword.first()))
                    .count()
                    > count
            };
            let count = [4, 2, 1].into_iter().find(is_worth);
            if let Some(count) = count {
                self.load_word(dwords[at].part(0, count as u32), Input::KernargPointer, at)?;
            }
            at += count.unwrap_or(1);
        }
        narrow.into_iter().try_for_each(|(offset, held)| {
            self.extract(
                held,
                dwords[offset as usize / 4],
                offset % 4,
                held.ty.data(target),
            )
        })
    }

    /// The descriptor that gives the kernel its inputs, whose variables it pins to their registers.
    pub fn place_inputs(&mut self) -> Result<KernelDescriptor> {
        let target = self.target;
        let (mut descriptor, header) = (
            KernelDescriptor::new(Layout::Descriptor, target),
            self.header()?,
        );
        // Keep 32-bit denormals. Compilers flush them on some targets only, and then one source would give
        // different results.
        descriptor.set(Field::DenormMode32, 3);
        descriptor.set(Field::KernargPtr, (!header.arguments.is_empty()).into());
        header
            .settings
            .iter()
            .for_each(|&(field, value)| descriptor.set(field, value));
        let inputs = header.inputs.clone();
        for &(input, _) in &inputs {
            if let Some((field, _)) = input.initial_sgprs() {
                descriptor.set(field, 1);
            } else if let Input::LocalId(axis) = input {
                descriptor.set(
                    Field::WorkItemIds,
                    descriptor.get(Field::WorkItemIds).max(axis as u64),
                );
            }
        }
        let user = KernelAbi::enabled_user_sgprs(&descriptor, target);
        let fewest = self.abilities.fewest_initial_sgprs;
        let system = [
            Field::GroupIdX,
            Field::GroupIdY,
            Field::GroupIdZ,
            Field::GroupInfo,
        ];
        let system = system.into_iter().filter(|&field| descriptor.is_set(field));
        let padded = user.max(fewest.saturating_sub(system.count() as u32));
        descriptor.set(Field::UserSgprCount, padded.into());
        let abi = KernelAbi::new(&descriptor, target);
        for variable in &mut self.variables {
            match inputs.iter().find(|(_, held)| *held == variable.held) {
                Some((Input::LocalId(axis), _)) if abi.packed_work_item_ids == 0 => {
                    variable.pin = Some(*axis as u32)
                }
                Some((Input::PackedLocalIds, _)) => variable.pin = Some(0),
                Some((input, _)) => {
                    let value = input.initial_sgprs().map(|(_, value)| value);
                    let initial = abi
                        .initial_sgprs
                        .iter()
                        .find(|sgpr| Some(sgpr.value) == value);
                    variable.pin = initial.map(|sgpr| sgpr.first);
                }
                None => {}
            }
        }
        Ok(descriptor)
    }
}

//! What a work-item can ask about its dispatch and about the hardware.

use super::{
    builder::{Space, Ty, Value},
    function::{Function, constant},
};
use crate::{Checked, brig::*};

/// Offsets in a dispatch packet.
const SETUP: u64 = 2;
const GROUP_SIZE: u64 = 4;
const GRID_SIZE: u64 = 12;
const COMPLETION_SIGNAL: u64 = 56;

/// Bits of a hardware register.
#[derive(Clone, Copy)]
struct HardwareField {
    register: u32,
    first: u32,
    bits: u32,
}

const fn field(register: u32, first: u32, bits: u32) -> HardwareField {
    HardwareField {
        register,
        first,
        bits,
    }
}

/// HW_ID's slot and SIMD.
const WAVE: HardwareField = field(4, 0, 6);
/// HW_ID's unit, array and engine.
const UNIT: HardwareField = field(4, 8, 7);
/// TRAPSTS has HSAIL's five exceptions in their order, with "subnormal input" as bit 1.
const EXCEPTIONS: HardwareField = field(3, 0, 6);

impl HardwareField {
    fn code(self) -> u32 {
        self.register | self.first << 6 | (self.bits - 1) << 11
    }
}

impl<'b> Function<'b> {
    pub fn launch_value(&self, i: &Instruction) -> Checked<Value<'b>> {
        use Opcode::*;
        let (b, bits) = (self.b, i.ty.bits);
        let axis = || constant(i, 1, 3).map(u64::from);
        let id = |kind: &str, axis: u64| {
            let name = format!("amdgcn.{kind}.id.{}", ["x", "y", "z"][axis as usize]);
            b.intrinsic(Ty::Int(32), &name, &[])
        };
        let item = |axis| id("workitem", axis);
        let group_size = |axis| self.packet(GROUP_SIZE + 2 * axis, 16).to(32);
        let grid_size = |axis| self.packet(GRID_SIZE + 4 * axis, 32);
        let group_start = |axis| id("workgroup", axis) * group_size(axis);
        let absolute = |axis| group_start(axis) + item(axis);
        let current_size =
            |axis| (grid_size(axis) - group_start(axis)).apply("umin", &[group_size(axis)]);
        let flatten = |id: &dyn Fn(u64) -> Value<'b>, size: &dyn Fn(u64) -> Value<'b>| {
            let inner = |outer: Value<'b>, axis| outer * size(axis).to(bits) + id(axis).to(bits);
            [1, 0].into_iter().fold(id(2).to(bits), inner)
        };
        Ok(match i.opcode {
            WorkItemId => item(axis()?),
            WorkGroupId => id("workgroup", axis()?),
            WorkGroupSize => group_size(axis()?),
            CurrentWorkGroupSize => current_size(axis()?),
            GridSize => grid_size(axis()?),
            GridGroups => (grid_size(axis()?) - 1) / group_size(axis()?) + 1,
            WorkItemAbsId => absolute(axis()?),
            WorkItemFlatId => flatten(&item, &group_size),
            CurrentWorkItemFlatId => flatten(&item, &current_size),
            WorkItemFlatAbsId => flatten(&absolute, &grid_size),
            Dim => self.packet(SETUP, 16) & 3,
            PacketCompletionSig => self.packet(COMPLETION_SIGNAL, 64),
            PacketId => b.intrinsic(Ty::Int(64), "amdgcn.dispatch.id", &[]),
            KernargBasePtr => self.context.kernargs.cast("ptrtoint", Ty::Int(64)),
            Clock => self.clock(),
            CuId => self.hardware(UNIT),
            WaveId => self.hardware(WAVE),
            MaxCuId => b.int(32, (1 << UNIT.bits) - 1),
            MaxWaveId => b.int(32, (1 << WAVE.bits) - 1),
            GetDetectExcept => {
                let status = self.hardware(EXCEPTIONS);
                (status & 1) | ((status >> 1) & 0x1e)
            }
            // The group segment starts at 0.
            _ => b.int(32, 0),
        })
    }

    pub fn change_exceptions(&self, i: &Instruction) -> Checked {
        let chosen = i128::from(constant(i, 0, 1 << 32)?);
        let (mask, status) = (
            (chosen & 1) | (chosen & 0x1e) << 1,
            self.hardware(EXCEPTIONS),
        );
        let status = match i.opcode {
            Opcode::SetDetectExcept => status | mask,
            _ => status & !mask,
        };
        let field = self.b.int(32, EXCEPTIONS.code());
        self.b
            .intrinsic(Ty::Void, "amdgcn.s.setreg", &[field, status]);
        Ok(())
    }

    pub fn clock(&self) -> Value<'b> {
        self.b.intrinsic(Ty::Int(64), "amdgcn.s.memtime", &[])
    }

    fn packet(&self, offset: u64, bits: u32) -> Value<'b> {
        let packet = (self.b).intrinsic(Ty::Pointer(Space::Constant), "amdgcn.dispatch.ptr", &[]);
        // Scalar loads take whole dwords.
        let dwords = packet.at(offset & !3).load(bits.max(32));
        (dwords >> i128::from(offset % 4 * 8)).to(bits)
    }

    fn hardware(&self, field: HardwareField) -> Value<'b> {
        self.b.int(32, field.code()).apply("amdgcn.s.getreg", &[])
    }
}

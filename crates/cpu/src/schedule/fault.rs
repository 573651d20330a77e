//! Turns a wave's fault into the runtime's.

use super::group::{Group, GroupFault};
use super::start::item_id;
use crate::program::{self, ImageCode};
use crate::wave::Cause;
use wavesmith_isa::Type;
use wavesmith_lift::Refusal;
use wavesmith_runtime::host::Launch;
use wavesmith_runtime::{Access, Fault, FaultKind, FaultSite, Space};

#[cold]
pub(super) fn explain(launch: &Launch, group: &Group, (fault, wave): GroupFault) -> Fault {
    let machine = program::machine(launch);
    let image = program::image_at(launch, fault.pc).ok_or(Refusal::NoCode);
    let fetched = image.and_then(|image| machine.fetch(&ImageCode(&image), fault.pc));
    let instruction = fetched.map(|(instruction, _)| instruction);
    let mut lane = None;
    let kind = match fault.cause {
        Cause::Stray(stray) => {
            lane = stray.lane;
            FaultKind::Memory {
                address: stray.address,
                size: stray.access.bytes.into(),
                access: if stray.access.writes() {
                    Access::Write
                } else {
                    Access::Read
                },
                space: stray.space,
            }
        }
        Cause::Trap => {
            let code = instruction
                .ok()
                .and_then(|trap| trap.src[0].constant_bits(Type::B32));
            FaultKind::Trap(code.unwrap_or(0) as u32)
        }
        Cause::Stopped => FaultKind::Stopped,
        Cause::OutOfResources(what) => FaultKind::OutOfResources(what),
        Cause::Illegal => {
            match instruction.map_or_else(Some, |refused| machine.refusal(&refused)) {
                Some(Refusal::NoCode) => FaultKind::Memory {
                    address: fault.pc,
                    size: 4,
                    access: Access::Execute,
                    space: Space::Global,
                },
                Some(why @ (Refusal::Undecodable(_) | Refusal::BadOperand(_))) => {
                    FaultKind::IllegalInstruction(why.to_string())
                }
                why => {
                    FaultKind::UnsupportedInstruction(why.unwrap_or(Refusal::Undefined).to_string())
                }
            }
        }
    };
    let wave_lanes = launch.target.wave_lanes;
    Fault {
        kind,
        instruction: instruction.ok().map(|instruction| FaultSite {
            address: fault.pc,
            text: wavesmith_isa::print(launch.target, &instruction)
                .unwrap_or_else(|_| instruction.op.name().into()),
        }),
        group: Some(group.id),
        item: lane.map(|lane| item_id(group.size, wave * wave_lanes + lane as u32)),
    }
}

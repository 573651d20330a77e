//! Turns a wave's fault into the runtime's.

use super::group::{Group, GroupFault};
use crate::wave::Cause;
use wavesmith_emulation::{EndSite, item_id};
use wavesmith_runtime::host::Launch;
use wavesmith_runtime::{Access, Fault, FaultKind};

#[cold]
pub(super) fn explain(launch: &Launch, group: &Group, fault: GroupFault) -> Fault {
    explain_in(launch, [group.id, group.size], fault)
}

pub(super) fn explain_in(
    launch: &Launch,
    [id, size]: [[u32; 3]; 2],
    (fault, wave): GroupFault,
) -> Fault {
    let site = EndSite::new(launch, fault.pc);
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
        Cause::Trap => site.trap(),
        Cause::MissingWait(what) => FaultKind::MissingWait(what),
        Cause::Stopped => FaultKind::Stopped,
        Cause::Deadlock(why) => FaultKind::Deadlock(why),
        Cause::OutOfResources(what) => FaultKind::OutOfResources(what),
        Cause::Illegal => site.refusal(),
    };
    let item = lane.map(|lane| item_id(size, wave * launch.target.wave_lanes + lane as u32));
    site.fault(kind, id, item)
}

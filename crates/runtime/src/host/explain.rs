//! Puts an engine's fault into the terms of the user's program.

use super::{
    Freed, Launch,
    regions::{Entry, Owner, Region},
};
use crate::{Access, Fault, FaultKind, KernelFault, Space};
use wavesmith_hsaco::{CodeObject, ValueKind};

pub(super) fn explain(launch: &Launch, fault: Fault) -> KernelFault {
    let site = fault.instruction.as_ref().and_then(|site| {
        let image = launch.memory.image_at(site.address)?;
        Some((site.address - image.base(), image))
    });
    let freed = match fault.kind {
        FaultKind::Memory {
            address,
            space: Space::Global,
            ..
        } => launch.memory.freed_at(address),
        _ => None,
    };
    let nearest = match fault.kind {
        FaultKind::Memory {
            address,
            size,
            access,
            space,
        } => match space {
            Space::Global => match &freed {
                Some(freed) => Some(locate_in_freed(freed, address)),
                None => locate(launch, address, size, access),
            },
            Space::Lds => Some(format!(
                "the work-group has {} bytes of LDS",
                launch.packet.group_segment_size
            )),
            Space::Scratch => Some(format!(
                "a work-item has {} bytes of scratch memory",
                launch.packet.private_segment_size
            )),
            Space::Gds => None,
        },
        _ => None,
    };
    let in_object = (site.as_ref())
        .and_then(|(address, image)| Some((*address, CodeObject::parse(image.file()).ok()?)));
    KernelFault {
        kernel: launch.name.to_owned(),
        object_address: site.as_ref().map(|(address, _)| *address),
        source: (in_object.as_ref()).and_then(|(address, object)| object.source_line(*address)),
        stack: in_object.map_or(Vec::new(), |(address, object)| {
            object.calls().stack(address)
        }),
        is_use_after_free: freed.is_some(),
        nearest,
        fault,
    }
}

fn locate_in_freed(freed: &Freed, address: u64) -> String {
    let calls = freed.calls();
    let place = match calls.is_empty() {
        true => String::new(),
        false => format!(" in {}", calls.join(", called from ")),
    };
    format!(
        "{} bytes into a buffer of {} bytes that was freed{place}",
        address - freed.start,
        freed.len
    )
}

fn distance(region: &Region, address: u64) -> u64 {
    region.start.saturating_sub(address) + address.saturating_add(1).saturating_sub(region.end())
}

/// Where a bad address lies, relative to the nearest region.
fn locate(launch: &Launch, address: u64, size: u32, access: Access) -> Option<String> {
    let arguments = buffer_arguments(launch);
    let argument_in = |region: &Region| {
        let points_in = |pointer: u64| region.contains(pointer) || pointer == region.start;
        arguments
            .iter()
            .find(|(pointer, _)| points_in(*pointer))
            .map(|(_, name)| name)
    };
    // An index that runs far off one buffer may land near anything, so arguments are preferred,
    // unless the access begins in or just past something else.
    let rank = |entry: &&Entry| {
        let distance = distance(&entry.region, address);
        let adjacent = address >= entry.region.start && distance <= super::PADDING as u64;
        (
            !adjacent && argument_in(&entry.region).is_none(),
            !adjacent,
            distance,
        )
    };
    let Entry { region, owner } = launch.memory.entries().min_by_key(rank)?;
    let name = match (argument_in(region), owner) {
        (Some(name), _) => name.as_str(),
        _ if region.contains(launch.packet.kernarg_address) => "the kernel's arguments",
        (_, Owner::Image(_)) => "a segment of the code object",
        (_, Owner::Runtime(_)) => "a queue or signal",
        _ => "a buffer",
    };
    let place = if address < region.start {
        format!("{} bytes before the start of", region.start - address)
    } else if address >= region.end() {
        format!("{} bytes past the end of", address - region.end())
    } else if address + u64::from(size) > region.end() {
        "runs over the end of".to_owned()
    } else if access == Access::Write && !region.writable {
        "read-only, in".to_owned()
    } else {
        format!("{} bytes into", address - region.start)
    };
    let null = if address < 1 << 16 {
        "null or nearly so; "
    } else {
        ""
    };
    Some(format!(
        "{null}{place} {name} ({} bytes at {:#x})",
        region.len, region.start
    ))
}

/// The pointers among the kernel's arguments, with their names.
fn buffer_arguments(launch: &Launch) -> Vec<(u64, String)> {
    let metadata = CodeObject::parse(launch.image.file())
        .and_then(|object| object.metadata())
        .unwrap_or_default();
    let parameters = metadata
        .kernel(launch.name)
        .into_iter()
        .flat_map(|kernel| kernel.explicit_arguments());
    (parameters.zip(1..))
        .filter(|(parameter, _)| {
            matches!(parameter.kind, ValueKind::GlobalBuffer | ValueKind::Image)
        })
        .filter_map(|(parameter, number)| {
            let pointer = launch.memory.read_u64(
                launch
                    .packet
                    .kernarg_address
                    .wrapping_add(parameter.offset.into()),
            )?;
            let name = parameter
                .name
                .as_ref()
                .map_or(format!("argument {number}"), |name| {
                    format!("argument `{name}`")
                });
            Some((pointer, name))
        })
        .collect()
}

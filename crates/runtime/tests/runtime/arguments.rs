use crate::{any_agent, kernel, peek};
use wavesmith_runtime::{Argument, DispatchOptions, Error, Grid, PacketError};

#[test]
fn arguments_go_where_the_metadata_says() {
    let agent = any_agent();
    let kernel = kernel(
        &agent,
        &[
            ("by_value", 0, 2, ""),
            ("global_buffer", 8, 8, ""),
            ("dynamic_shared_pointer", 16, 4, ".pointee_align: 16,"),
            ("dynamic_shared_pointer", 20, 4, ".pointee_align: 4,"),
        ],
    );
    let buffer = agent.allocate(4).unwrap();
    let arguments = [
        (-2i16).into(),
        (&buffer).into(),
        Argument::Local(5),
        Argument::Local(8),
    ];
    let dispatch = kernel.bind(Grid::new([1], [1]), &arguments).unwrap();
    let kernarg = dispatch.packet().kernarg_address;
    assert_eq!(peek::<i16>(kernarg), -2);
    assert_eq!(peek::<u64>(kernarg + 8), buffer.address());
    assert_eq!(peek::<[u32; 2]>(kernarg + 16), [112, 120]);
    assert_eq!(dispatch.packet().group_segment_size, 128);
}

/// AMDGPUUsage: a block count leaves the partial group out, and the remainder is its size.
#[test]
fn hidden_arguments_describe_the_dispatch() {
    let agent = any_agent();
    let kernel = kernel(
        &agent,
        &[
            ("hidden_block_count_x", 0, 4, ""),
            ("hidden_block_count_y", 4, 4, ""),
            ("hidden_block_count_z", 8, 4, ""),
            ("hidden_group_size_x", 12, 2, ""),
            ("hidden_group_size_y", 14, 2, ""),
            ("hidden_remainder_x", 16, 2, ""),
            ("hidden_remainder_y", 18, 2, ""),
            ("hidden_grid_dims", 20, 2, ""),
            ("hidden_global_offset_y", 24, 8, ""),
            ("hidden_dynamic_lds_size", 32, 4, ""),
            ("hidden_shared_base", 36, 4, ""),
            ("hidden_queue_ptr", 40, 8, ""),
        ],
    );
    let options = DispatchOptions {
        global_offset: [0, 9, 0],
        dynamic_lds_bytes: 28,
        ..Default::default()
    };
    let dispatch = kernel
        .bind_with(Grid::new([100, 6], [32, 2]), &[], &options)
        .unwrap();
    let queue = agent.create_queue(1).unwrap();
    queue.run(&dispatch).unwrap();
    let kernarg = dispatch.packet().kernarg_address;
    assert_eq!(peek::<[u32; 3]>(kernarg), [3, 3, 1]);
    assert_eq!(peek::<[u16; 5]>(kernarg + 12), [32, 2, 4, 0, 2]);
    assert_eq!(peek::<u64>(kernarg + 24), 9);
    assert_eq!(peek::<u32>(kernarg + 32), 28);
    // Kernels without the hidden argument read the same aperture at offset 0x40 of the queue.
    assert_eq!(
        peek::<u32>(kernarg + 36),
        peek::<u32>(queue.ring().address() + 0x40)
    );
    assert_eq!(peek::<u64>(kernarg + 40), queue.ring().address());
}

#[test]
fn a_dispatch_that_disagrees_with_its_kernel_is_refused() {
    let agent = any_agent();
    let kernel = kernel(
        &agent,
        &[
            ("by_value", 0, 4, ".name: count,"),
            ("dynamic_shared_pointer", 4, 4, ""),
        ],
    );
    let error = |group, arguments: &[Argument]| {
        kernel
            .bind(Grid::new([512], [group]), arguments)
            .unwrap_err()
    };
    assert_eq!(
        error(1, &[]).to_string(),
        "kernel `k`: it takes 2 arguments (count, dynamic_shared_pointer), and was given 0"
    );
    assert_eq!(
        error(1, &[1u64.into(), Argument::Local(4)]).to_string(),
        "kernel `k`: argument 1 (count) is a value of 4 bytes, and was given a value of 8 bytes"
    );
    assert_eq!(
        error(512, &[1u32.into(), Argument::Local(4)]).to_string(),
        "kernel `k`: it allows 256 work-items in a group, not 512"
    );
    assert!(matches!(error(0, &[]), Error::Packet(PacketError::Grid(_))));
    assert!(matches!(
        error(1, &[1u32.into(), Argument::Local(u32::MAX)]),
        Error::Packet(PacketError::GroupSegment { .. })
    ));
}

#[test]
fn default_groups_divide_the_grid() {
    let kernel = kernel(&any_agent(), &[]);
    assert_eq!(kernel.grid(&[4096]).group, [256, 1, 1]);
    assert_eq!(kernel.grid(&[1000]).group, [250, 1, 1]);
    assert_eq!(kernel.grid(&[10, 50, 7]).group, [10, 25, 1]);
}

use crate::{agent, peek};

#[test]
fn the_engine_finds_the_code_and_cannot_write_to_it() {
    let agent = agent(|launch| {
        const S_ENDPGM: u32 = 0xbf81_0000;
        assert_eq!(
            launch.image.code_at(launch.entry).unwrap()[..4],
            S_ENDPGM.to_le_bytes()
        );
        assert!(!launch.memory.find(launch.entry).unwrap().writable);
        assert!(launch.image.code_at(launch.packet.kernel_object).is_none());
        assert_eq!(
            peek::<u64>(launch.packet_address + 32),
            launch.packet.kernel_object
        );
        Ok(())
    });
    agent
        .create_queue(4)
        .unwrap()
        .run(&crate::empty_dispatch(&agent))
        .unwrap();
}

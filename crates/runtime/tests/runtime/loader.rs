use crate::{agent, assemble, peek, source};
use wavesmith_runtime::Error;

const DATA: &str = "
.data
.p2align 3
.globl table, pointers
.type table,@object
.type pointers,@object
table: .quad 11, 22
private: .quad 33
pointers: .quad table + 8, private, outside + 4
.size pointers, 24
";

#[test]
fn relocations_point_into_the_image_and_at_externals() {
    let agent = agent(|_| Ok(()));
    let object = assemble(&(source(&[]) + DATA + ".weak outside\n"));
    let executable = agent
        .load_with(&object, &|name| (name == "outside").then_some(0x5000))
        .unwrap();
    let pointers = executable
        .variables()
        .iter()
        .find(|variable| variable.name == "pointers")
        .unwrap();
    assert_eq!(pointers.size, 24);
    let [table, private, outside] = peek::<[u64; 3]>(pointers.address);
    assert_eq!(
        (peek::<u64>(table), peek::<u64>(private), outside),
        (22, 33, 0x5004)
    );
}

#[test]
fn objects_that_cannot_run_are_refused() {
    let agent = agent(|_| Ok(()));
    let other_target = assemble(&source(&[]).replace("gfx803", "gfx802"));
    assert_eq!(
        agent.load(&other_target).unwrap_err().to_string(),
        "the code object is built for gfx802, and the agent runs gfx803"
    );
    let options = wavesmith_asm::Options {
        emit: wavesmith_asm::Emit::Object,
        ..Default::default()
    };
    let unlinked = wavesmith_asm::assemble(source(&[]), &options).unwrap();
    assert_eq!(agent.load(&unlinked).unwrap_err(), Error::NotLinked);

    let object = assemble(&source(&[]));
    for length in 0..object.len() {
        assert!(
            matches!(agent.load(&object[..length]), Err(Error::CodeObject(_))),
            "{length}"
        );
    }
    let missing = agent.load(&object).unwrap().kernel("other").unwrap_err();
    assert_eq!(
        missing.to_string(),
        "the code object has no kernel `other`; it has k"
    );
}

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

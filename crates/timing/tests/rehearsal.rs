use std::sync::mpsc;
use wavesmith_inspect::machine;
use wavesmith_language::{Options, assemble};
use wavesmith_runtime::{Agent, Argument, Grid};
use wavesmith_timing::{CARDS, Card, Profile};

/// Whether a kernel with one buffer has a prediction, and what the rehearsal leaves in that buffer.
fn rehearse(body: &str) -> (bool, Vec<u32>) {
    let target = "gfx900".parse().unwrap();
    let source = format!("kernel k(out: *u32) {{\nvector x = 0\nvector one = 1\n{body}\n}}");
    let object = assemble(source.as_bytes(), &Options::for_target(target)).unwrap();
    let (sender, outcomes) = mpsc::channel();
    let agent = Agent::new(machine::device("test", target, move |_, launch| {
        sender
            .send(Profile::rehearse(Card::usual(target), launch).is_ok())
            .unwrap();
        Ok(())
    }));
    let buffer = agent.buffer_from(&[0u32; 256]).unwrap();
    let kernel = agent.load(&object).unwrap().kernel("k").unwrap();
    let dispatch = kernel.bind(Grid::new([256], [64]), &[Argument::Buffer(buffer.clone())]);
    agent
        .create_queue(16)
        .unwrap()
        .run(&dispatch.unwrap())
        .unwrap();
    (outcomes.recv().unwrap(), buffer.to_vec())
}

#[test]
fn a_rehearsal_changes_no_memory() {
    let writes = "store out[global_id.x], one\nglobal_atomic_add x, one, out\nglobal_atomic_swap x, x, one, out glc";
    assert_eq!(rehearse(writes), (true, vec![0; 256]));
}

#[test]
fn a_kernel_that_waits_for_its_own_store_has_no_prediction() {
    let waits = "again:\nstore out[0], one\nglobal_load_dword x, x, out glc\nv_cmp_eq_u32 vcc, 0, x\ns_cbranch_vccnz again";
    assert_eq!(rehearse(waits), (false, vec![0; 256]));
}

#[test]
fn each_row_is_a_card_of_its_processor_and_each_processor_has_a_card() {
    for card in CARDS {
        let target = card.name.parse().unwrap();
        assert_eq!(
            (Card::named(card.name, target), card.target()),
            (*card, target)
        );
        assert!(
            card.units <= target.processor.compute_units,
            "{}",
            card.name
        );
    }
    for processor in wavesmith_isa::PROCESSORS {
        let card = Card::usual(wavesmith_isa::Target::new(processor));
        let relative = CARDS.iter().find(|row| row.name == card.name).unwrap();
        let is_rdna = |target: wavesmith_isa::Target| target.has(wavesmith_isa::Features::RDNA);
        assert_eq!(
            is_rdna(relative.target()),
            is_rdna(card.target()),
            "{}",
            processor.name
        );
    }
}

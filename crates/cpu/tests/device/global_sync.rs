//! GWS, as the Vega manual defines it, and the barrier of `wavesmith/global_barrier.inc`.

use crate::{Setup, assemble, backends, bind, open};
use wavesmith_cpu::Backend;
use wavesmith_runtime::{Agent, Buffer, DispatchOptions, Error, Grid};

struct Machine {
    agent: Agent,
    buffers: [Buffer; 2],
}

impl Machine {
    fn new(target: &str, backend: Setup, threads: usize) -> Self {
        let agent = open(target.parse().unwrap(), backend, threads);
        let buffers = [(); 2].map(|()| agent.allocate(4096).unwrap());
        Self { agent, buffers }
    }

    fn all(target: &str) -> impl Iterator<Item = Self> {
        backends()
            .flat_map(move |backend| [1, 3].map(|threads| Self::new(target, backend, threads)))
    }

    /// The code starts with M0 clear, and `v[2:3]` pointing at the first buffer.
    fn run(&self, groups: u32, items: u32, body: &str) -> Result<(), Error> {
        let body = format!("s_mov_b32 m0, 0\nv_mov_b32 v2, s8\nv_mov_b32 v3, s9\n{body}");
        let code = assemble(self.agent.info().target, &body);
        let grid = Grid::new([groups * items], [items]);
        let dispatch = bind(&self.agent, &code, grid, &self.buffers);
        self.agent.create_queue(4)?.run(&dispatch)
    }

    fn first_dword(&self) -> u32 {
        self.buffers[0].to_vec()[0]
    }
}

/// Five times over, each wave counts itself, and after `barrier` traps unless all have.
fn in_step(waves: u32, barrier: &str) -> String {
    format!(
        "s_mov_b32 s20, 0
        again: s_mov_b64 exec, 1
        v_mov_b32 v1, 1
        flat_atomic_add v[2:3], v1
        s_add_u32 s20, s20, {waves}
        {barrier}
        flat_load_dword v1, v[2:3] glc
        v_cmp_eq_u32 vcc, s20, v1
        s_cbranch_vccnz fine
        s_trap 2
        fine: {barrier}
        s_cmp_lt_u32 s20, 5 * {waves}
        s_cbranch_scc1 again"
    )
}

fn gws(instruction: &str, value: u32, resource: u32) -> String {
    format!("v_mov_b32 v4, {value}\n{instruction} v4 offset:{resource} gds\n")
}

#[test]
fn a_gws_barrier_holds_256_groups_in_step() {
    for machine in ["gfx701", "gfx900"].into_iter().flat_map(Machine::all) {
        machine.run(1, 64, &gws("ds_gws_init", 511, 3)).unwrap();
        // M0 adds to the resource's number, which wraps at 64.
        let barrier = format!("s_mov_b32 m0, 5 << 16\n{}", gws("ds_gws_barrier", 511, 62));
        machine.run(256, 128, &in_step(512, &barrier)).unwrap();
        assert_eq!(machine.first_dword(), 5 * 512);
    }
}

#[test]
fn a_barrier_in_memory_holds_256_groups_in_step() {
    for machine in ["gfx701", "gfx803", "gfx900"]
        .into_iter()
        .flat_map(Machine::all)
    {
        let body = in_step(256, "global_barrier 10, 256, 12, 8");
        let body = format!(".include \"wavesmith/global_barrier.inc\"\n{body}");
        machine.run(256, 64, &body).unwrap();
        assert_eq!(machine.first_dword(), 5 * 256);
    }
}

#[test]
fn each_gws_barrier_gives_the_size_of_the_next() {
    for machine in Machine::all("gfx803") {
        machine.run(1, 64, &gws("ds_gws_init", 7, 0)).unwrap();
        let (first, rest) = (
            gws("ds_gws_barrier", 2, 0),
            in_step(3, &gws("ds_gws_barrier", 2, 0)),
        );
        let body =
            format!("{first}s_cmp_lt_u32 s6, 3\ns_cbranch_scc1 stay\ns_endpgm\nstay: {rest}");
        machine.run(8, 64, &body).unwrap();
        assert_eq!(machine.first_dword(), 15);
    }
}

const COUNT_SLOWLY: &str = "s_mov_b64 exec, 1
    flat_load_dword v1, v[2:3] glc
    s_sleep 1
    v_add_u32 v1, 1, v1
    flat_store_dword v[2:3], v1\n";

#[test]
fn a_gws_semaphore_of_one_is_a_lock() {
    for machine in Machine::all("gfx900") {
        machine.run(1, 64, &gws("ds_gws_init", 1, 9)).unwrap();
        let body = format!("ds_gws_sema_p offset:9 gds\n{COUNT_SLOWLY}ds_gws_sema_v offset:9 gds");
        machine.run(20, 128, &body).unwrap();
        assert_eq!(machine.first_dword(), 40);
    }
}

#[test]
fn bulk_releases_let_just_so_many_waves_pass() {
    // Group 0 releases 3 of the other 8, sees that no more pass, and releases the rest.
    let until = |count| {
        format!(
            "s_mov_b32 s20, 300
            1: s_sleep 1
            flat_load_dword v1, v[2:3] glc
            v_cmp_gt_u32 vcc, v1, {count}
            s_cbranch_vccz 2f
            s_trap 2
            2: v_cmp_lt_u32 vcc, v1, {count}
            s_cbranch_vccnz 1b
            s_sub_u32 s20, s20, 1
            s_cbranch_scc0 1b\n"
        )
    };
    let body = format!(
        "s_mov_b64 exec, 1\ns_cmp_eq_u32 s6, 0\ns_cbranch_scc1 leader
        ds_gws_sema_p gds\nv_mov_b32 v1, 1\nflat_atomic_add v[2:3], v1\ns_endpgm
        leader: {}{}{}ds_gws_sema_release_all gds\n{}",
        until(0),
        gws("ds_gws_sema_br", 3, 0),
        until(3),
        until(8)
    );
    for backend in backends() {
        let machine = Machine::new("gfx900", backend, 1);
        // With no wave waiting, this leaves nothing for later ones.
        machine.run(1, 64, "ds_gws_sema_release_all gds").unwrap();
        machine.run(9, 64, &body).unwrap();
        assert_eq!(machine.first_dword(), 8);
    }
}

#[test]
fn a_gws_barrier_that_cannot_complete_is_reported() {
    let cases = [
        (
            400,
            "the grid has 400 work-groups, and gfx700 holds 128 at once",
        ),
        (1, "it expects more waves than are left"),
    ];
    for ((groups, reason), threads) in cases.into_iter().zip([2, 1]) {
        let machine = Machine::new("kaveri", backends().last().unwrap(), threads);
        machine.run(1, 64, &gws("ds_gws_init", 399, 0)).unwrap();
        let error = machine.run(groups, 64, &gws("ds_gws_barrier", 399, 0));
        let error = error.unwrap_err().to_string();
        assert!(
            error.contains("deadlock") && error.contains(reason),
            "{error}"
        );
        assert!(error.contains("instruction: ds_gws_barrier"), "{error}");
    }
}

#[test]
fn a_cooperative_grid_must_fit_the_chip() {
    // Kaveri has 8 compute units of 4 SIMDs, each with 256 VGPRs.
    let machine = Machine::new("kaveri", Backend::Interpreter.into(), 1);
    let code = assemble(machine.agent.info().target, "");
    let kernel = machine.agent.load(&code).unwrap().kernel("test").unwrap();
    let bind = |groups: u32, dynamic_lds_bytes| {
        let options = DispatchOptions {
            cooperative: true,
            dynamic_lds_bytes,
            ..Default::default()
        };
        let arguments = machine.buffers.each_ref().map(Into::into);
        let bound = kernel.bind_with(Grid::new([groups * 128], [128]), &arguments, &options);
        bound.map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(bind(64, 0), Ok(()));
    assert!(
        bind(65, 0)
            .unwrap_err()
            .ends_with("limited by VGPRs (64 for a wave)")
    );
    assert_eq!(bind(16, 30 << 10), Ok(()));
    assert!(
        bind(17, 30 << 10)
            .unwrap_err()
            .ends_with("LDS (32768 bytes for a group)")
    );
}

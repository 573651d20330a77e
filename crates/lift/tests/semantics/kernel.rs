//! Runs code on waves whose whole state is in a buffer.

use bytemuck::{Pod, Zeroable};
use std::mem::offset_of;
use wavesmith_cpu::{Backend, CpuEngine};
use wavesmith_isa::{Features, Target};
use wavesmith_runtime::host::HostDevice;
use wavesmith_runtime::{Agent, Argument, Buffer, Grid, Queue};

pub const MEMORY_BYTES: usize = 2048;

/// Code finds `address` in `s[28:29]`, zero in `s54`, and its scratch memory in FLAT_SCRATCH and,
/// where the target has such a descriptor, in `s[44:47]`. A wave of 32 lanes has the first half of each row.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct State {
    pub s: [u32; 20],
    pub vcc: u64,
    pub exec: u64,
    pub m0: u32,
    pub scc: u32,
    pub mode: u64,
    /// Where `memory` is on the device.
    pub address: u64,
    padding: [u64; 17],
    pub v: [[u32; 64]; 12],
    pub memory: [u8; MEMORY_BYTES],
    pub lds: [u8; MEMORY_BYTES],
}

impl State {
    pub fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let exec = self.exec;
        (0..64).filter(move |lane| exec >> lane & 1 == 1)
    }

    pub fn vector(&self, first: usize, dwords: usize, lane: usize) -> u128 {
        let rows = self.v[first..][..dwords].iter();
        rows.rfold(0, |bits, row| bits << 32 | u128::from(row[lane]))
    }

    pub fn set_vector(&mut self, first: usize, dwords: usize, lane: usize, bits: u128) {
        for dword in 0..dwords {
            self.v[first + dword][lane] = (bits >> (32 * dword)) as u32;
        }
    }

    pub fn scalar(&self, first: usize, dwords: usize) -> u128 {
        let registers = self.s[first..][..dwords].iter();
        registers.rfold(0, |bits, &dword| bits << 32 | u128::from(dword))
    }

    pub fn set_scalar(&mut self, first: usize, dwords: usize, bits: u128) {
        for dword in 0..dwords {
            self.s[first + dword] = (bits >> (32 * dword)) as u32;
        }
    }
}

pub fn assemble(target: Target, code: &str, uses_lds: bool) -> Vec<u8> {
    let (state_bytes, lds) = (size_of::<State>(), offset_of!(State, lds));
    let has = |feature| u8::from(target.has(feature));
    let architected = has(Features::ARCHITECTED_SCRATCH);
    let flat_scratch = has(Features::FLAT_SCRATCH_IS_POINTER) - architected;
    let (is_rdna, kernarg) = (has(Features::RDNA), 4 - 4 * architected);
    let group = match target.has(Features::ARCHITECTED_GROUP_IDS) {
        true => "ttmp9".into(),
        false => format!("s{}", kernarg + 2 + 2 * flat_scratch),
    };
    let flags = raw_buffer_flags(target);
    let lds_rows = if uses_lds { MEMORY_BYTES / 256 } else { 0 };
    let source = format!(
        r"
        .macro vectors instruction
            .irp register, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
                \instruction v\register, v20, s[48:51], s54 offen offset:256 * (\register + 1)
            .endr
        .endm
        s_mov_b64 s[44:45], s[0:1]
        s_mov_b64 s[46:47], s[2:3]
        .if {flat_scratch} && {is_rdna}
            s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s6
            s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s7
        .elseif {flat_scratch}
            s_mov_b64 flat_scratch, s[6:7]
        .endif
        s_load_dwordx2 s[48:49], s[{kernarg}:{kernarg} + 1], 0
        s_mul_i32 s52, {group}, {state_bytes}
        s_mov_b32 s54, 0
        s_waitcnt lgkmcnt(0)
        s_add_u32 s48, s48, s52
        s_addc_u32 s49, s49, 0
        s_mov_b32 s50, -1
        s_mov_b32 s51, {flags}
        s_mov_b32 s52, {lds}
        s_mov_b32 s53, 64
        s_mov_b32 m0, -1
        v_lshlrev_b32 v20, 2, v0
        vectors buffer_load_dword
        row = 0
        .rept {lds_rows}
            buffer_load_dword v21, v20, s[48:51], s52 offen offset:row
            s_waitcnt vmcnt(0)
            ds_write_b32 v20, v21 offset:row
            row = row + 256
        .endr
        s_load_dwordx16 s[0:15], s[48:49], 0
        s_load_dwordx16 s[16:31], s[48:49], s53
        s_waitcnt 0
        s_mov_b64 vcc, s[20:21]
        s_mov_b64 exec, s[22:23]
        s_mov_b32 m0, s24
        s_cmp_lg_u32 s25, 0
        s_setreg_b32 hwreg(HW_REG_MODE), s26

        {code}

        s_waitcnt 0
        s_mov_b64 s[20:21], vcc
        s_mov_b64 s[22:23], exec
        s_mov_b32 s24, m0
        s_cselect_b32 s25, 1, 0
        s_getreg_b32 s26, hwreg(HW_REG_MODE)
        s_setreg_imm32_b32 hwreg(HW_REG_MODE), 0
        s_mov_b64 exec, -1
        s_mov_b32 m0, -1
        vectors buffer_store_dword
        v_mov_b32 v21, 0
        register = 0
        .rept 30
            v_writelane_b32 v21, s[register], register
            register = register + 1
        .endr
        buffer_store_dword v21, v20, s[48:51], s54 offen
        row = 0
        .rept {lds_rows}
            ds_read_b32 v21, v20 offset:row
            s_waitcnt 0
            buffer_store_dword v21, v20, s[48:51], s52 offen offset:row
            row = row + 256
        .endr
        s_endpgm"
    );
    kernel(target, &source)
}

/// The last dword of a descriptor of a buffer whose size is in bytes.
pub fn raw_buffer_flags(target: Target) -> u32 {
    0x2_7000 | (0x3000_0000 * u32::from(target.has(Features::RDNA_BUFFERS)))
}

/// A code object around `body`, whose one argument is a buffer.
pub fn kernel(target: Target, body: &str) -> Vec<u8> {
    let has = |feature| u8::from(target.has(feature));
    let (architected, lanes) = (has(Features::ARCHITECTED_SCRATCH), target.wave_lanes);
    let flat_scratch = has(Features::FLAT_SCRATCH_IS_POINTER) - architected;
    let (is_rdna, unified) = (has(Features::RDNA), has(Features::UNIFIED_REGISTERS));
    let vgprs = 128 + 32 * unified;
    let source = format!(
        r"
        .text
        .globl test
        .p2align 8
        .type test,@function
        test:
        {body}

        .rodata
        .p2align 6
        .amdhsa_kernel test
            .if {architected}
                .amdhsa_enable_private_segment 1
            .else
                .amdhsa_user_sgpr_private_segment_buffer 1
            .endif
            .if {is_rdna}
                .amdhsa_wavefront_size32 {lanes} / 32 % 2
            .endif
            .if {unified}
                .amdhsa_accum_offset 128
            .endif
            .amdhsa_user_sgpr_kernarg_segment_ptr 1
            .if {flat_scratch}
                .amdhsa_user_sgpr_flat_scratch_init 1
            .endif
            .amdhsa_kernarg_size 8
            .amdhsa_group_segment_fixed_size {MEMORY_BYTES}
            .amdhsa_private_segment_fixed_size 64
            .amdhsa_next_free_sgpr 56
            .amdhsa_next_free_vgpr {vgprs}
        .end_amdhsa_kernel
        .amdgpu_metadata
amdhsa.version: [1, 1]
amdhsa.kernels:
  - .name: test
    .symbol: test.kd
    .args: [{{ .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }}]
    .kernarg_segment_size: 8
    .kernarg_segment_align: 8
    .group_segment_fixed_size: {MEMORY_BYTES}
    .private_segment_fixed_size: 64
    .wavefront_size: {lanes}
    .sgpr_count: 62
    .vgpr_count: {vgprs}
    .max_flat_workgroup_size: 64
        .end_amdgpu_metadata"
    );
    let options = wavesmith_language::Options::for_target(target);
    wavesmith_language::assemble(source, &options).unwrap_or_else(|errors| panic!("{errors}"))
}

pub struct Device {
    pub agent: Agent,
    queue: Queue,
}

impl Device {
    pub fn open(target: Target, backend: Backend) -> Self {
        let engine = CpuEngine::new(backend, 1);
        let agent = Agent::new(HostDevice::new("test", target, 1, engine));
        let queue = agent.create_queue(64).unwrap();
        Self { agent, queue }
    }

    /// A buffer for some waves' states, and the address of each one's `memory`.
    pub fn allocate(&self, waves: usize) -> (Buffer, impl Iterator<Item = u64> + use<>) {
        let buffer = self.agent.allocate(waves * size_of::<State>()).unwrap();
        let first = buffer.address() + offset_of!(State, memory) as u64;
        (buffer, (first..).step_by(size_of::<State>()).take(waves))
    }

    /// Runs a wave for each state.
    pub fn run<T: Pod>(
        &self,
        code: &[u8],
        buffer: Buffer,
        states: &[T],
        lanes: u32,
    ) -> Result<Vec<T>, String> {
        buffer.write(0, states).unwrap();
        let kernel = self.agent.load(code).unwrap().kernel("test").unwrap();
        let grid = Grid::new([lanes * states.len() as u32], [lanes]);
        let arguments = [Argument::Buffer(buffer.clone())];
        let dispatch = kernel.bind(grid, &arguments).unwrap();
        let completion = self.queue.submit(&dispatch).unwrap();
        completion.wait().map_err(|fault| fault.to_string())?;
        Ok(buffer.to_vec())
    }
}

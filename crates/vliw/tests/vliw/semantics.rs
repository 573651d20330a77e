//! What kernels do. Expected values are worked out from each instruction's definition.

use crate::text::{CHACHA, SAMPLE};
use crate::{DEVICES, Loaded, assemble, everywhere, line};
use wavesmith::{Argument, DeviceKind, Grid};

/// Runs `body` with the buffer's first four dwords in r2, and writes r2 back. r3.x is the buffer's
/// address in dwords, and r3.y in bytes.
fn with_registers(body: &str) -> String {
    format!(
        ".r600_kernel k lds:64 registers:16\nlshr_int r3.x, cb0[2].y, 2\nmov r3.y, cb0[2].y\n\
         vfetch r2.xyzw, r3.y\n{body}\nmem_rat_cacheless store_raw r2.xyzw, r3\nend\n.end_r600_kernel"
    )
}

#[test]
fn alu_instructions_compute_what_they_are_defined_to() {
    let (f, i) = (f32::to_bits, |value: i32| value as u32);
    let (nan, infinity) = (f(f32::NAN), f(f32::INFINITY));
    #[rustfmt::skip]
    let cases: &[(&str, &[u32], u32)] = &[
        ("add", &[f(1.5), f(2.0)], f(3.5)), ("add", &[1, 1], 0),
        ("mul", &[0, infinity], 0), ("mul_ieee", &[f(-2.0), infinity], f(f32::NEG_INFINITY)),
        ("muladd", &[0, nan, f(2.0)], f(2.0)), ("muladd_d2", &[f(3.0), f(2.0), f(1.0)], f(3.5)),
        ("muladd_ieee", &[f(4097.0), f(4097.0), f(-16785408.0)], 0),
        ("max", &[f(1.0), nan], nan), ("max_dx10", &[f(1.0), nan], f(1.0)),
        ("min_dx10", &[nan, f(1.0)], f(1.0)),
        ("sete", &[0, f(-0.0)], f(1.0)), ("setne", &[nan, nan], f(1.0)), ("setge", &[nan, 0], 0),
        ("setgt_dx10", &[f(2.0), f(1.0)], !0), ("setgt_int", &[i(-1), 0], 0),
        ("setgt_uint", &[i(-1), 0], !0), ("pred_setge_int", &[3, 3], 0),
        ("pred_setgt", &[0, 0], f(1.0)), ("cnde", &[f(-0.0), 5, 6], 5), ("cndgt", &[nan, 5, 6], 6),
        ("cndge_int", &[i(-1), 5, 6], 6), ("cndgt_int", &[1, 5, 6], 5),
        ("fract", &[f(-1.25)], f(0.75)), ("rndne", &[f(2.5)], f(2.0)), ("ceil", &[f(1.25)], f(2.0)),
        ("recip_ieee", &[0], infinity), ("recip_clamped", &[0], f(f32::MAX)), ("recip_ff", &[0], 0),
        ("recipsqrt_ieee", &[f(4.0)], f(0.5)), ("sqrt_ieee", &[f(9.0)], f(3.0)),
        ("exp_ieee", &[f(3.0)], f(8.0)), ("log_ieee", &[f(8.0)], f(3.0)),
        ("log_clamped", &[0], f(f32::MIN)), ("sin", &[f(0.25)], f(1.0)), ("cos", &[f(0.5)], f(-1.0)),
        ("flt_to_int", &[f(-7.0)], i(-7)), ("flt_to_int", &[nan], 0), ("flt_to_uint", &[f(5e9)], !0),
        ("flt_to_int_floor", &[f(-1.5)], i(-2)), ("int_to_flt", &[i(-3)], f(-3.0)),
        ("uint_to_flt", &[1 << 31], f(2147483648.0)), ("ubyte2_flt", &[0x0509_0000], f(9.0)),
        ("flt32_to_flt16", &[f(1.5)], 0x3e00), ("flt16_to_flt32", &[0xffff_3e00], f(1.5)),
        ("sub_int", &[3, 5], i(-2)), ("addc_uint", &[!0, 1], 1), ("subb_uint", &[3, 5], 1),
        ("mullo_int", &[i(-3), 5], i(-15)), ("mulhi_int", &[i(-3), 5], !0),
        ("mulhi_uint", &[i(-3), 5], 4), ("muladd_uint24", &[0x100_0002, 3, 4], 10),
        ("mulhi_uint24", &[0x80_0000, 0x80_0000], 0x4000), ("min_uint", &[i(-1), 2], 2),
        ("lshl_int", &[1, 33], 2), ("ashr_int", &[i(-8), 1], i(-4)), ("lshr_int", &[i(-8), 28], 15),
        ("bfe_int", &[0xf0, 4, 4], !0), ("bfe_uint", &[0xabc, 4, 4], 0xb), ("bfm_int", &[3, 4], 0x70),
        ("bfi_int", &[0xf0, 0x12, 0x34], 0x14), ("bit_align_int", &[1, 0x10, 4], 0x1000_0001),
        ("byte_align_int", &[1, 0x100, 1], 0x100_0001), ("bfrev_int", &[1], 1 << 31),
        ("bcnt_int", &[0xf1], 5), ("ffbh_uint", &[1], 31), ("ffbl_int", &[0], !0),
    ];
    let mut source = String::from(".r600_kernel k\nmov r3.y, cb0[2].y\nlshr_int r3.x, r3.y, 2\n");
    let mut memory = Vec::new();
    for (name, sources, _) in cases {
        let operands = ["r2.x", "r2.y", "r2.z"][..sources.len()].join(", ");
        source += &format!(
            "vfetch r2.xyz, r3.y offset:{}\n{name} r2.w, {operands}\n\
             mem_rat_cacheless store_raw r2.w, r3\nadd_int r3.x, r3.x, 4\n",
            4 * memory.len()
        );
        memory.extend(sources.iter().chain(&[0; 3]).take(4));
    }
    for loaded in everywhere(&(source + "end\n.end_r600_kernel")) {
        let results = loaded.run(line(1, 1), &memory, &[]).unwrap();
        for ((name, sources, expected), result) in cases.iter().zip(results.chunks(4)) {
            assert_eq!(result[3], *expected, "{name} of {sources:x?}");
        }
    }
}

#[test]
fn bundles_memory_and_calls_do_what_they_are_defined_to() {
    let f = f32::to_bits;
    let dot =
        "dot4 r2.x, 1.0, 2.0\n|| dot4 _.y, 3.0, 2.0\n|| dot4 _.z, 0.5, 2.0\n|| dot4 r2.w, 0, 0";
    let global = |operation: &str| format!("mem_rat {operation} r4.xyzw, r3\nvfetch r2.x, r3.y");
    let lds = |operation: &str| {
        format!(
            "lds_write 4, r2.x\n{operation}\nmov r2.y, oqa_pop\nlds_read_ret 4\nmov r2.x, oqa_pop"
        )
    };
    #[rustfmt::skip]
    let cases: &[(String, [u32; 4])] = &[
        ("mov r2.x, r2.y\n|| mov r2.y, r2.x".into(), [0x8002, 0x1ff, 3, 4]),
        ("add_int _.z, r2.z, 5\n|| group_barrier\nmov r2.w, pv.z".into(), [0x1ff, 0x8002, 3, 8]),
        ("add r2.x, neg(abs(-3.0)), 1.0 mul2\nmov r2.y, 7.0 clamp".into(), [f(-4.0), f(1.0), 3, 4]),
        (dot.into(), [f(9.0), 0x8002, 3, f(9.0)]),
        ("vfetch r2.y1x0, r3.y format:fmt_8_8 signed".into(), [1, 1, !0, 0]),
        ("vfetch r2._x, r3.y offset:4 format:fmt_16 signed".into(), [0x1ff, 0xffff_8002, 3, 4]),
        ("mov r4.x, 24\nvfetch r2.xy, r4.x buffer:3".into(), [1, 1, 3, 4]),
        ("mova_int _.x, 1\nmov r2.x, cb0[0][ar].z\nmov r1[ar].y, 9".into(), [1, 9, 3, 4]),
        ("call 1f\npush\nalu\npred_sete_int _.x, 0, 1 update_exec\njump 2f pop:1\n1: mov r2.z, 6\nret\n2:".into(),
            [0x1ff, 0x8002, 6, 4]),
        (format!("mov r4.x, 5\n{}", global("sub")), [0x1fa, 0x8002, 3, 4]),
        (format!("mov r4.x, 0x20\nmov r4.w, 0xf0\n{}", global("mskor")), [0x12f, 0x8002, 3, 4]),
        (format!("mov r4.x, 5\nmov r4.z, r2.x\nmov r4.w, r2.x\n{}", global("cmpxchg_int")), [5, 0x8002, 3, 4]),
        (lds("lds_cmp_xchg_ret 4, 0x1ff, 7"), [7, 0x1ff, 3, 4]),
        (lds("lds_rsub_ret 4, 0x200"), [1, 0x1ff, 3, 4]),
        (lds("lds_mskor_ret 4, 0xf0, 0x20"), [0x12f, 0x1ff, 3, 4]),
        (lds("lds_byte_write 5, 0x77\nlds_byte_read_ret 4"), [0x77ff, !0, 3, 4]),
        ("lds_write_rel 0, 5, 6 offset:2\nlds_read2_ret 8, 0\nlds_read_ret 0\ngroup_barrier\n\
          mov r2.x, oqa_pop\n|| mov r2.y, oqb_pop\nmov r2.z, oqa\nmov r2.w, oqa_pop".into(), [6, 5, 5, 5]),
    ];
    for (body, expected) in cases {
        for loaded in everywhere(&with_registers(body)) {
            let result = loaded.run(line(1, 1), &[0x1ff, 0x8002, 3, 4], &[]);
            assert_eq!(result.as_deref(), Ok(&expected[..]), "{body}");
        }
    }
}

#[test]
fn clangs_code_gives_what_its_source_says() {
    let bytes: Vec<u8> = (0..64).map(|id| 3 * id + 1).collect();
    let shared = (0..64).map(|id| u32::from(bytes[id]) * 1000 + [0, 1, 4, 9][id & 3]);
    // With a scale of 0.5, the last term is 2 * 3.
    let sums = shared.scan(6, |sum, own| Some(std::mem::replace(sum, *sum + own)));
    let expected: Vec<_> = sums.collect();
    for device in DEVICES {
        let loaded = Loaded::new(device, "palm", &assemble("palm", SAMPLE));
        let input = loaded.agent.buffer_from(&bytes).unwrap();
        let result = loaded.run(line(64, 64), &[0; 64], &[(&input).into(), 0.5f32.into()]);
        assert_eq!(result.unwrap(), expected);
    }
}

#[test]
fn arguments_lie_where_mesa_puts_them() {
    let copy = ".r600_kernel k\nlshr_int r3.x, cb0[2].y, 2\nmov r3.y, 0\n.rept 5\n\
        vfetch r2.xyzw, r3.y buffer:3\nmem_rat_cacheless store_raw r2.xyzw, r3\n\
        add_int r3.x, r3.x, 4\nadd_int r3.y, r3.y, 16\n.endr\nend\n.end_r600_kernel";
    let loaded = Loaded::new(DeviceKind::Cpu, "palm", &assemble("palm", copy));
    let others = [
        7u8.into(),
        9u16.into(),
        Argument::value([1u32, 2, 3]),
        Argument::Local(4),
    ];
    let mut words = loaded
        .run(Grid::from_axes(&[6, 4], &[3, 1]), &[0; 20], &others)
        .unwrap();
    words.remove(9);
    let grid = [2, 4, 1, 6, 4, 1, 3, 1, 1];
    assert_eq!(
        words,
        [&grid[..], &[9 << 16 | 7, 0, 0, 1, 2, 3, 0, 0, 2, 0]].concat()
    );

    let error = loaded.run(line(1, 1), &[0; 20], &[Argument::Address(1 << 50)]);
    assert!(error.unwrap_err().contains("32-bit address space"));
}

#[test]
fn a_fault_names_its_instruction_and_its_cause() {
    for (body, instruction, cause) in [
        (
            "vfetch r2.x, r3.y offset:16",
            "vfetch r2.x, r3.y offset:16",
            "past the end",
        ),
        (
            "mov r4.y, 1\n|| lds_write 4096, 0",
            "lds_write 4096, 0",
            "64 bytes of LDS",
        ),
        ("pop", "pop", "branch stack"),
        (
            "1: push\nalu\npred_sete_int _.x, 0, 1 update_exec\njump 1b",
            "push",
            "branch stack",
        ),
        (
            "mov r4.x, 1\n|| killgt _.y, r0.x, 0",
            "killgt _.y, r0.x, 0",
            "graphics",
        ),
        (
            "mov r4.x, cb1[0].x",
            "mov r4.x, cb1[0].x",
            "only constant buffer 0",
        ),
        ("sample r2.x, r0.xy", "sample r2.x, r0.xy", "graphics"),
    ] {
        for loaded in everywhere(&with_registers(body)) {
            let error = loaded.run(line(1, 1), &[0; 4], &[]).unwrap_err();
            assert!(
                error.contains(instruction) && error.contains(cause),
                "{error}"
            );
        }
    }
}

#[test]
fn freed_memory_comes_back_as_zeros() {
    let agent = wavesmith::open("palm".parse().unwrap()).unwrap();
    for bytes in [100, 300_000, 1 << 20] {
        let first = agent.buffer_from(&vec![0xffu8; bytes]).unwrap().address();
        let second = agent.allocate(bytes).unwrap();
        assert_eq!(second.address(), first);
        assert!(second.to_vec::<u8>().iter().all(|&byte| byte == 0));
    }
    assert!(agent.allocate(1 << 32).is_err());
}

/// The vector of RFC 8439, section 2.3.2, is block 1.
#[test]
fn the_example_gives_the_standards_block_packed_or_not() {
    let key = (0..8).map(|word| 0x0302_0100 + 0x0404_0404 * word);
    let input: Vec<u32> = key.chain([0, 0x0900_0000, 0x4a00_0000, 0]).collect();
    #[rustfmt::skip]
    let expected = [
        0xe4e7f110, 0x15593bd1, 0x1fdd0f50, 0xc47120a3, 0xc7f4d1c7, 0x0368c033, 0x9aaa2204, 0x4e6cd4c3,
        0x466482d2, 0x09aa9f07, 0x05d7c214, 0xa2028bd9, 0xd19c12b5, 0xb94e16de, 0xe883d0cb, 0x4e3c50a2,
    ];
    for packs in 0..2 {
        for loaded in everywhere(&format!("PACK = {packs}\n{CHACHA}")) {
            let input = loaded.agent.buffer_from(&input).unwrap();
            let blocks = loaded
                .run(line(2, 1), &[0; 32], &[(&input).into()])
                .unwrap();
            assert_eq!(blocks[16..], expected);
        }
    }
}

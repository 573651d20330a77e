//! The text that people write: what it gives, what it means, and what is said when it is wrong.

use wavesmith_isa::*;

fn target(name: &str) -> Target {
    name.parse().unwrap()
}

fn assemble(name: &str, text: &str) -> Result<Parsed, ParseError> {
    parse(target(name), text.as_bytes(), &mut NumbersOnly)
}

fn instruction(name: &str, text: &str) -> Instruction {
    let code = assemble(name, text).unwrap().code;
    decode(target(name), &code).unwrap().0
}

fn hex(parsed: Parsed) -> String {
    parsed
        .code
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Each as a target, the bytes in hexadecimal, and the text.
fn llvm_cases() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    include_str!("llvm.txt").lines().skip(1).map(|line| {
        let (name, rest) = line.split_once(' ').unwrap();
        let (bytes, text) = rest.split_once(' ').unwrap();
        (name, bytes, text.trim())
    })
}

#[test]
fn text_gives_llvms_bytes_however_it_is_typed() {
    for (name, bytes, text) in llvm_cases() {
        let spaced = format!("\t{} \r", text.replace(", ", " ,\t"));
        for text in [text, &text.to_uppercase(), &spaced] {
            assert_eq!(
                assemble(name, text).map(hex).as_deref(),
                Ok(bytes),
                "{text}"
            );
        }
    }
}

#[test]
fn damaged_text_is_refused_with_a_span_inside_it() {
    const PIECES: [&str; 24] = [
        "-",
        "|",
        "[",
        "]",
        "(",
        ")",
        ":",
        ",",
        " ",
        "\"",
        "v",
        "s",
        "0x",
        "1e",
        ".",
        "é",
        "\0",
        "lit(",
        "neg(",
        "255",
        "-1",
        "99999999999999999999",
        "0xffffffffffffffff",
        " offset:",
    ];
    let cases: Vec<_> = llvm_cases().collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..60_000 {
        let (name, _, text) = cases[random.usize(..cases.len())];
        let mut text = text.as_bytes().to_vec();
        // An unknown mnemonic is slow to explain, so most of the damage is to the operands.
        let operands = text.iter().position(|&byte| byte == b' ').unwrap() + 1;
        let first = if random.u8(..50) == 0 { 0 } else { operands };
        for _ in 0..random.usize(1..4) {
            let start = random.usize(first.min(text.len())..=text.len());
            let end = text.len().min(start + random.usize(..4));
            let donor = cases[random.usize(..cases.len())].2;
            let piece = [
                PIECES[random.usize(..PIECES.len())],
                "",
                &donor[random.usize(..donor.len())..],
            ];
            text.splice(start..end, piece[random.usize(..3)].bytes());
        }
        let shown = String::from_utf8_lossy(&text);
        match parse(target(name), &text, &mut NumbersOnly) {
            Ok(parsed) => {
                let encoded = InstructionSet::of(target(name))
                    .fetch(&parsed.code)
                    .unwrap();
                assert!(encoded.is_canonical(), "{shown}");
            }
            Err(error) => {
                assert!(text.get(error.span).is_some(), "{shown}");
                refused += 1;
            }
        }
    }
    assert!((30_000..59_000).contains(&refused), "{refused}");
}

#[test]
fn errors_name_the_place_and_the_cause() {
    // The target, the text with its span in braces, and part of the message or the help.
    for (name, marked, expected) in [
        (
            "gfx900",
            "v_interp_p1ll_f16 v1, {src_lds_direct}, attr0.x",
            "expected a VGPR",
        ),
        (
            "gfx1100",
            "v_readfirstlane_b32 s0, {src_lds_direct}",
            "before RDNA3",
        ),
        ("gfx1201", "s_get_barrier_state s0, {exec_lo}", "expected"),
        (
            "gfx803",
            "{v_ad_f32} v0, v1, v2",
            "did you mean `v_add_f32`",
        ),
        (
            "gfx900",
            "{v_lshl_b32} v0, v1, v2",
            "gfx6 and gfx7; here, use `v_lshlrev_b32`",
        ),
        (
            "gfx803",
            "{v_add_co_u32} v0, vcc, v1, v2",
            "it is spelled `v_add_u32`",
        ),
        (
            "gfx803",
            "{v_add_u32} v0, v1, v2",
            "takes 4 operands, not 3",
        ),
        (
            "gfx900",
            "v_add_u32 v0, vcc, v1, {v2}",
            "is called `v_add_co_u32` here",
        ),
        (
            "gfx700",
            "v_add_co_u32_e64 v0, vcc, v1, {50}",
            "write `v_add_i32`",
        ),
        ("gfx900", "{v_fmac_f32} v0, v1, v2", "it exists on gfx906"),
        (
            "gfx803",
            "{global_load_dword} v0, v[0:1], off",
            "use `flat_load_dword`",
        ),
        (
            "gfx900",
            "{v_mac_f32_sdwa} v0, v1, v2",
            "it has one on gfx8",
        ),
        (
            "gfx803",
            "s_add_u32 s0, 0x1234, {0x5678}",
            "only one literal",
        ),
        (
            "gfx803",
            "v_madak_f32 v0, 0x1234, v1, {0x5678}",
            "only one literal",
        ),
        ("gfx803", "v_add_f32 v0, s0, {s1}", "constant bus"),
        (
            "gfx803",
            "v_cndmask_b32_e32 v0, {s0}, v1, vcc",
            "constant bus",
        ),
        ("gfx803", "v_cndmask_b32 v0, {0x1234}, v1", "constant bus"),
        ("gfx803", "v_div_fmas_f32 v0, {s0}, v1, v2", "constant bus"),
        (
            "gfx803",
            "v_add_f32 v0, v1, {0x1234}",
            "only the first source",
        ),
        ("gfx803", "v_add_f32_e32 v0, v1, {s0}", "expected a VGPR"),
        (
            "gfx803",
            "s_load_dwordx4 {s[2:5]}, s[0:1], 0",
            "multiple of four",
        ),
        ("gfx803", "s_mov_b64 {s[1:2]}, 0", "even"),
        ("gfx803", "s_mov_b32 {s102}, 0", "s0 to s101"),
        ("gfx803", "flat_load_dword v0, {v[255:256]}", "v0 to v255"),
        (
            "gfx600",
            "s_mov_b64 {flat_scratch}, 0",
            "gfx600 has no `flat_scratch`",
        ),
        ("gfx803", "v_add_f16 v0, {0x10000}, v1", "16 bits"),
        ("gfx803", "v_add_f32 v0, {1e40}, v1", "32 bits"),
        ("gfx803", "v_ceil_f64 v[0:1], {1.1}", "high 32 bits"),
        ("gfx600", "s_load_dword s0, s[0:1], {256}", "counts dwords"),
        (
            "gfx803",
            "buffer_load_dword v0, off, s[0:3], 0 {offset:4096}",
            "0 to 4095",
        ),
        (
            "gfx803",
            "buffer_load_dword v0, off, s[0:3], 0 {ofset}:4",
            "did you mean `offset`",
        ),
        ("gfx803", "buffer_load_dword v0, {v1}, s[0:3], 0", "`offen`"),
        (
            "gfx803",
            "buffer_load_dword v0, v[1:2], s[0:3], 0 {addr64}",
            "gfx6 and gfx7",
        ),
        (
            "gfx803",
            "flat_load_dword v0, v[0:1] {offset:4}",
            "it does on gfx9",
        ),
        (
            "gfx803",
            "flat_load_dword v0, v[0:1] glc {glc}",
            "already given",
        ),
        ("gfx803", "{flat_atomic_add} v0, v[0:1], v2", "needs `glc`"),
        (
            "gfx900",
            "global_load_dword v0, {v1}, off",
            "64 bits when the base is `off`",
        ),
        (
            "gfx900",
            "{global_load_dword} v0, v[0:1]",
            "takes 3 operands",
        ),
        (
            "gfx803",
            "image_load {v0}, v1, s[0:7] dmask:3",
            "expected 2 registers",
        ),
        ("gfx803", "s_waitcnt vmcnt({16})", "0 to 15"),
        ("gfx803", "v_and_b32 v0, {-v1}, v2", "float sources"),
        ("gfx803", "exp mrt0 v0, {v1}, off, off compr", "must repeat"),
    ] {
        let text = marked.replace(['{', '}'], "");
        let error = assemble(name, &text).expect_err(marked);
        let span = marked.find('{').unwrap()..marked.find('}').unwrap() - 1;
        let said = format!("{} {}", error.message, error.help.unwrap_or_default());
        assert!(said.contains(expected), "{marked}: {said}");
        assert_eq!(error.span, span, "{marked}");
    }
}

#[test]
fn what_llvm_drops_silently_brings_a_warning() {
    let warns = |name, text| assemble(name, text).unwrap().warning.is_some();
    assert!(warns("gfx600", "v_div_scale_f32 v0, vcc, v1, v2, v3 clamp"));
    assert!(!warns(
        "gfx803",
        "v_div_scale_f32 v0, vcc, v1, v2, v3 clamp"
    ));
    assert!(warns("gfx803", "s_mov_b64 s[0:1], -17"));
    assert!(!warns("gfx803", "s_mov_b64 s[0:1], -16"));
    assert!(!warns("gfx803", "s_ashr_i64 s[0:1], -17, 1"));
}

/// Takes any name as a value that is not known yet.
struct Later;

impl Expressions for Later {
    fn parse(&mut self, text: &[u8], at: usize, _: Extent) -> Result<(Value, usize), ParseError> {
        let length = text[at..]
            .iter()
            .take_while(|byte| byte.is_ascii_alphabetic());
        Ok((Value::Deferred(7), at + length.count()))
    }
}

#[test]
fn unknown_values_leave_a_fixup() {
    let fixup = |text: &str| {
        let parsed = parse(target("gfx803"), text.as_bytes(), &mut Later).ok()?;
        parsed
            .fixup
            .map(|fixup| (fixup.kind, fixup.offset, fixup.id))
    };
    assert_eq!(fixup("s_branch high"), Some((FixupKind::Branch, 0, 7)));
    assert_eq!(
        fixup("s_add_u32 s0, s0, lds"),
        Some((FixupKind::Literal, 4, 7))
    );
    assert_eq!(fixup("s_add_u32 s0, lit(0), later"), None);
    assert_eq!(fixup("s_add_u32 s0, later, lit(0)"), None);
    assert_eq!(fixup("v_mad_f32 v0, later, v1, v2"), None);
}

#[test]
fn registers_in_use_are_counted() {
    let parsed = assemble("gfx803", "buffer_load_dwordx2 v[6:7], v9, s[4:7], m0 offen").unwrap();
    assert_eq!((parsed.next_free_vgpr, parsed.next_free_sgpr), (10, 8));
    let parsed = assemble("gfx803", "s_mov_b64 vcc, flat_scratch").unwrap();
    assert_eq!((parsed.next_free_vgpr, parsed.next_free_sgpr), (0, 0));
}

fn vgprs(first: u16, count: u8) -> Operand {
    Operand::Vector { first, count }
}

fn sgprs(first: u8, count: u8) -> Operand {
    Operand::Scalar { first, count }
}

#[test]
fn one_meaning_has_one_op_and_the_same_roles_everywhere() {
    for (name, text) in [
        ("gfx600", "v_add_i32 v0, vcc, v1, v2"),
        ("gfx803", "v_add_u32_e64 v0, vcc, v1, v2"),
        ("gfx803", "v_add_u32_sdwa v0, vcc, v1, v2"),
        ("gfx900", "v_add_co_u32 v0, vcc, v1, v2 row_mirror"),
    ] {
        let add = instruction(name, text);
        assert_eq!(add.op, Op::v_add_co_u32);
        assert_eq!(add.dst, [vgprs(0, 1), sgprs(sreg::VCC, 2)]);
        assert_eq!(add.src[..3], [vgprs(1, 1), vgprs(2, 1), Operand::None]);
    }
    assert_eq!(
        instruction("gfx900", "v_add_u32 v0, v1, v2").op,
        Op::v_add_u32
    );
    for name in ["gfx700", "gfx900"] {
        let copy = instruction(name, "s_mov_b64 flat_scratch, ttmp[2:3]");
        assert_eq!(copy.dst[0], sgprs(sreg::FLAT_SCRATCH, 2));
        assert_eq!(copy.src[0], sgprs(sreg::TTMP + 2, 2));
    }
}

#[test]
fn memory_operands_have_their_roles_and_offsets_are_bytes() {
    let text = "buffer_atomic_cmpswap v[2:3], v1, s[4:7], s9 offen offset:8 glc";
    let swap = instruction("gfx803", text);
    assert_eq!(swap.dst[0], vgprs(2, 1));
    assert_eq!(
        swap.src[..4],
        [vgprs(1, 1), vgprs(2, 2), sgprs(4, 4), sgprs(9, 1)]
    );
    assert_eq!(swap.offset(), 8);
    for (name, offset, bytes) in [
        ("gfx600", 3, 12),
        ("gfx700", 0x400, 0x1000),
        ("gfx803", 12, 12),
        ("gfx900", -4, -4),
    ] {
        let load = instruction(name, &format!("s_load_dword s0, s[2:3], {offset}"));
        assert_eq!(
            (load.src[role::ADDRESS], load.offset()),
            (sgprs(2, 2), bytes)
        );
    }
}

#[test]
fn constants_expand_as_the_manual_says() {
    let literal = Operand::Literal(0x8000_0001);
    assert_eq!(literal.constant_bits(Type::F64), Some(0x8000_0001 << 32));
    assert_eq!(literal.constant_bits(Type::B64), Some(0x8000_0001));
    assert_eq!(
        literal.constant_bits(Type::I64),
        Some(0xffff_ffff_8000_0001)
    );
    assert_eq!(
        Operand::Integer(-1).constant_bits(Type::B64),
        Some(u64::MAX)
    );
    let minus_two = Operand::Float(InlineFloat::MinusTwo);
    assert_eq!(minus_two.constant_bits(Type::F16), Some(0xc000));
    assert_eq!(
        minus_two.constant_bits(Type::F32),
        Some((-2f32).to_bits().into())
    );
    assert_eq!(minus_two.constant_bits(Type::F64), Some((-2f64).to_bits()));
}

/// The bytes are from rocRAND for gfx1030, as LLVM 15 built it.
#[test]
fn a_compare_keeps_the_destination_that_it_ignores() {
    let text = "v_cmpx_lt_u64_e64 v[15:16], v[17:18]";
    for (modifier, bytes) in [
        ("", "7e00f1d40f230200"),
        (" unused_sdst:0", "0000f1d40f230200"),
    ] {
        let parsed = assemble("gfx1030", &format!("{text}{modifier}")).unwrap();
        assert!(decode(target("gfx1030"), &parsed.code).is_ok());
        assert_eq!(hex(parsed), bytes);
    }
}

/// The bytes are from aiter's f4gemm kernels, and the text is `llvm-objdump-22`'s with our modifier.
#[test]
fn a_scaled_matrix_instruction_keeps_the_bits_that_it_ignores() {
    let text = "v_mfma_scale_f32_16x16x128_f8f6f4 a[0:3], v[88:91], v[8:11], a[0:3], v189, v184 \
                op_sel_hi:[0,0,0] cbsz:4 blgp:4 unused_sel:3";
    let parsed = assemble("gfx950", text).unwrap();
    assert_eq!(hex(parsed), "0060acd3bd710300008cadd358110284");
    let encoded = InstructionSet::of(target("gfx950"))
        .fetch(&parsed.code)
        .unwrap();
    assert!(encoded.is_canonical());
    assert_eq!(encoded.to_string(), text);
}

#[test]
fn values_build_the_instruction_that_their_text_would() {
    let (v, s) = (
        |first, count| Wanted::Registers(vgprs(first, count)),
        |first, count| Wanted::Registers(sgprs(first, count)),
    );
    let number = |value| Wanted::Number(Value::Integer(value));
    for (name, op, operands, modifiers, text) in [
        (
            "gfx900",
            Op::v_add_u32,
            vec![v(0, 1), number(99), v(1, 1)],
            vec![],
            "v_add_u32 v0, 99, v1",
        ),
        (
            "gfx900",
            Op::v_add_u32,
            vec![v(0, 1), v(1, 1), s(2, 1)],
            vec![],
            "v_add_u32 v0, v1, s2",
        ),
        (
            "gfx600",
            Op::s_load_dword,
            vec![s(0, 1), s(2, 2), number(3)],
            vec![],
            "s_load_dword s0, s[2:3], 3",
        ),
        (
            "gfx1201",
            Op::global_store_dword,
            vec![v(0, 2), v(2, 1), Wanted::Off],
            vec![(Modifier::Th, 1)],
            "global_store_b32 v[0:1], v2, off th:TH_STORE_NT",
        ),
    ] {
        assert_eq!(
            build(target(name), op, &operands, &modifiers),
            Ok(instruction(name, text))
        );
    }
    let two_scalars = build(
        target("gfx900"),
        Op::v_add_u32,
        &[v(0, 1), s(1, 1), s(2, 1)],
        &[],
    );
    assert!(two_scalars.unwrap_err().message.contains("constant bus"));
}

/// The widths of the fields are those in each generation's manual.
#[test]
fn offsets_reach_as_far_as_their_fields() {
    for (name, op, expected) in [
        ("gfx600", Op::s_load_dword, Some((255 * 4, 4))),
        ("gfx600", Op::buffer_load_dword, Some((4095, 1))),
        ("gfx803", Op::s_load_dword, Some((0xfffff, 1))),
        ("gfx803", Op::flat_load_dword, None),
        ("gfx900", Op::global_load_dword, Some((4095, 1))),
        ("gfx1030", Op::global_load_dword, Some((2047, 1))),
        ("gfx1201", Op::global_load_dword, Some((0x7f_ffff, 1))),
    ] {
        let field = op.offset_field(target(name));
        assert_eq!(
            field.map(|field| (field.highest, field.unit)),
            expected,
            "{name}"
        );
    }
}

/// The products are those of LLVM's AMDGPUUsage, but for the RX 570, which is Polaris 10.
#[test]
fn a_card_is_a_target_under_its_shop_name() {
    let processor = |name: &str| name.parse::<Target>().ok().map(|it| it.processor.name);
    for (name, expected) in [
        ("rx570", "gfx803"),
        ("7900xtx", "gfx1100"),
        ("mi300x:xnack+", "gfx942"),
        ("AMD Radeon RX 7900 XTX", "gfx1100"),
        ("Radeon Instinct MI25", "gfx900"),
        ("Radeon PRO W6800", "gfx1030"),
        ("Radeon R9 290x", "gfx702"),
        ("Radeon VII", "gfx906"),
        ("vega_64", "gfx900"),
    ] {
        assert_eq!(processor(name), Some(expected), "{name}");
    }
    assert_eq!(["", "rx", "radeon"].map(processor), [None; 3]);
    // No name belongs to two processors.
    for own in wavesmith_isa::PROCESSORS
        .iter()
        .chain(wavesmith_isa::VLIW_PROCESSORS)
    {
        for name in own.chips.iter().chain(own.cards) {
            assert_eq!(processor(name), Some(own.name), "{name}");
        }
    }
}

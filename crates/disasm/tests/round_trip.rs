//! Disassembly assembles to what it came from, and keeps its meaning when it is edited.

use wavesmith_asm::{Emit, Options, assemble};
use wavesmith_disasm::{self as disasm, Error, disassemble, disassemble_raw};
use wavesmith_hsaco::{CodeObject, SectionKind};
use wavesmith_isa::Target;

const PROGRAM: &str = r#"
    .amdgcn_target "amdgcn-amd-amdhsa--gfx900"
    .text
    .type helper,@function
helper:
    s_setpc_b64 s[30:31]
    .size helper, .-helper

    .p2align 8
    .globl first
first:
    s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, table@rel32@lo+12
    s_addc_u32 s5, s5, table@rel32@hi+20
.Lloop:
    s_getpc_b64 s[6:7]
    s_add_u32 s6, s6, helper@rel32@lo+4
    s_addc_u32 s7, s7, helper@rel32@hi+12
    s_getpc_b64 s[8:9]
    s_add_u32 s8, s8, outside@gotpcrel32@lo+4
    s_addc_u32 s9, s9, outside@gotpcrel32@hi+12
    s_cbranch_scc1 .Lloop
    s_branch "v0"
"v0":
    s_endpgm
    .size first, .-first

    .p2align 8
    .globl second
second:
    s_mov_b32 s0, lit(1)
    s_endpgm
    .size second, .-second

    .rodata
    .type table,@object
table:
    .long 1, 2, 0x600d, 4
    .size table, 16
"a name, with; marks":
    .asciz "some \"text\" \\ ; // here\n"
    .byte 1, 2, 3
    .zero 40
    .amdhsa_kernel first
        .amdhsa_next_free_vgpr 9
        .amdhsa_next_free_sgpr 40
        .amdhsa_group_segment_fixed_size 256
    .end_amdhsa_kernel
    .amdhsa_kernel second
        .amdhsa_next_free_vgpr 1
        .amdhsa_next_free_sgpr 1
    .end_amdhsa_kernel

    .data
    .globl pointers, outside
pointers:
    .quad table+4, outside, buffer
    .bss
buffer:
    .zero 1000
"#;

const VERSION_2: &str = r#"
    .hsa_code_object_version 2,1
    .hsa_code_object_isa 8,0,3,"AMD","AMDGPU"
    .p2align 8
    .amdgpu_hsa_kernel old
old:
    .amd_kernel_code_t
        enable_sgpr_kernarg_segment_ptr = 1
        compute_pgm_rsrc2_user_sgpr = 2
        kernarg_segment_byte_size = 8
    .end_amd_kernel_code_t
    s_load_dwordx2 s[0:1], s[0:1], 0
    s_endpgm
"#;

fn build(source: &str, emit: Emit) -> Vec<u8> {
    let options = Options {
        emit,
        ..Options::default()
    };
    assemble(source, &options).unwrap_or_else(|errors| panic!("{}\n{source}", errors.render(false)))
}

fn text_with(object: &[u8], options: disasm::Options) -> Result<String, Error> {
    let mut text = Vec::new();
    disassemble(&CodeObject::parse(object)?, &options, &mut text)?;
    Ok(String::from_utf8(text).unwrap())
}

fn text(object: &[u8]) -> String {
    text_with(object, Default::default()).unwrap()
}

fn assert_same_contents(before: &[u8], after: &[u8]) {
    let [before, after] = [before, after].map(|bytes| CodeObject::parse(bytes).unwrap());
    assert_eq!(
        (before.version, before.target),
        (after.version, after.target)
    );
    assert_eq!(before.documents().unwrap(), after.documents().unwrap());
    assert_eq!(
        before.dynamic_relocations.len(),
        after.dynamic_relocations.len()
    );
    for old in &before.sections {
        if old.flags.allocated && matches!(old.kind, SectionKind::Bytes | SectionKind::Zeros) {
            let new = after.section(old.name).unwrap();
            assert_eq!((old.size, old.data), (new.size, new.data), "{}", old.name);
        }
    }
}

/// The dword that the first kernel's first PC-relative sequence points at.
fn table_entry(object: &[u8]) -> u32 {
    let object = CodeObject::parse(object).unwrap();
    let dword = |address: u64| {
        let mut segments = object.segments.iter();
        let segment = segments
            .rfind(|segment| segment.address <= address)
            .unwrap();
        u32::from_le_bytes(
            *segment.data[(address - segment.address) as usize..]
                .first_chunk()
                .unwrap(),
        )
    };
    const GET_PC: u32 = 0xbe84_1c00;
    let mut code = (object.kernel("first").unwrap().entry_address..).step_by(4);
    let pc = code.find(|&address| dword(address) == GET_PC).unwrap() + 4;
    dword(pc.wrapping_add(u64::from(dword(pc + 12)) << 32 | u64::from(dword(pc + 4))))
}

#[test]
fn objects_come_back_the_same() {
    for source in [PROGRAM, VERSION_2] {
        let object = build(source, Emit::Hsaco);
        let text = text(&object);
        assert!(text.contains("\t.end_amdhsa_kernel") || text.contains("\t.end_amd_kernel_code_t"));
        assert_same_contents(&object, &build(&text, Emit::Hsaco));
    }
}

#[test]
fn an_unlinked_object_links_as_its_source_does() {
    let text = text(&build(PROGRAM, Emit::Object));
    assert_same_contents(&build(PROGRAM, Emit::Hsaco), &build(&text, Emit::Hsaco));
}

#[test]
fn references_stay_right_after_an_edit() {
    let object = build(PROGRAM, Emit::Hsaco);
    let edited = text(&object)
        .replace("\nhelper:\n", "\nhelper:\n.fill 3000, 4, 0xbf800000\n")
        .replace("\nfirst:\n", "\nfirst:\ns_nop 1\n")
        .replace("\ntable:\n", "\n.zero 9000\ntable:\n");
    let rebuilt = build(&edited, Emit::Hsaco);
    assert!(rebuilt.len() > object.len() + 20_000);
    assert_eq!(table_entry(&rebuilt), 0x600d);
}

#[test]
fn one_kernel_comes_with_what_it_needs() {
    let object = build(PROGRAM, Emit::Hsaco);
    let only = |name| {
        let kernel = Some(name);
        text_with(
            &object,
            disasm::Options {
                kernel,
                ..Default::default()
            },
        )
    };
    let first = only("first").unwrap();
    assert!(
        first.contains("helper:") && !first.contains("second"),
        "{first}"
    );
    assert_eq!(table_entry(&build(&first, Emit::Hsaco)), 0x600d);
    let second = only("second").unwrap();
    assert!(
        !second.contains("helper") && !second.contains("table"),
        "{second}"
    );
    assert_eq!(
        CodeObject::parse(&build(&second, Emit::Hsaco))
            .unwrap()
            .kernels
            .len(),
        1
    );
    assert!(
        only("third")
            .unwrap_err()
            .to_string()
            .contains("first, second")
    );
}

#[test]
fn a_descriptor_that_no_directive_gives_is_data() {
    let mut object = build(PROGRAM, Emit::Hsaco);
    let parsed = CodeObject::parse(&object).unwrap();
    let descriptor = parsed.kernel("first").unwrap().descriptor.bytes().to_vec();
    let at = object
        .windows(64)
        .position(|bytes| bytes == descriptor)
        .unwrap();
    object[at + 30] = 0xaa;
    let text = text(&object);
    assert!(!text.contains(".amdhsa_kernel first"));
    assert_same_contents(&object, &build(&text, Emit::Hsaco));
}

/// Changes a byte of the descriptors, of the metadata or of the code, so that they disagree.
#[test]
fn objects_that_contradict_themselves_come_back_the_same() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut compared = 0;
    for target in ["gfx803", "gfx90a", "gfx1100"] {
        let source = format!(
            ".amdgcn_target \"amdgcn-amd-amdhsa--{target}\"\n{}",
            include_str!("contradicted.s")
        );
        let object = build(&source, Emit::Hsaco);
        let parsed = CodeObject::parse(&object).unwrap();
        let places = [".text", ".rodata", ".note"].map(|name| {
            let data = parsed.section(name).unwrap().data;
            let start = data.as_ptr().addr() - object.as_ptr().addr();
            // A note's header says only what kind it is.
            start + if name == ".note" { 20 } else { 0 }..start + data.len()
        });
        for _ in 0..1500 {
            let mut changed = object.clone();
            let place = places[random.usize(..3)].clone();
            changed[random.usize(place)] ^= 1 << random.u8(..7);
            if let Ok(text) = text_with(&changed, Default::default()) {
                assert_same_contents(&changed, &build(&text, Emit::Hsaco));
                compared += 1;
            }
        }
    }
    assert!(compared > 3000, "{compared}");
}

#[test]
fn an_object_without_metadata_gains_none() {
    let (code, _) = include_str!("contradicted.s")
        .split_once(".amdgpu_metadata")
        .unwrap();
    let source =
        format!(".amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"\n.metadata_as_written\n{code}");
    let object = build(&source, Emit::Hsaco);
    assert!(
        CodeObject::parse(&object)
            .unwrap()
            .documents()
            .unwrap()
            .is_empty()
    );
    assert_same_contents(&object, &build(&text(&object), Emit::Hsaco));
}

#[test]
fn any_bytes_come_back_from_raw_disassembly() {
    let mut random = fastrand::Rng::with_seed(1);
    for name in ["gfx600", "gfx700", "gfx803", "gfx906"] {
        let target: Target = name.parse().unwrap();
        let mut code = Vec::new();
        for _ in 0..5000 {
            let branch = 0xbf82_0000 | u32::from(random.i16(-20..20) as u16);
            let sparse = random.u32(..) & (random.u32(..) | 0xffff_0000);
            let relative: &[u32] = match name {
                "gfx600" | "gfx700" => &[0xbe80_1f00, 0x8000_ff00, random.u32(..99), 0x8201_8001],
                _ => &[0xbe80_1c00, 0x8080_ff00, random.u32(..99), 0x8281_8001],
            };
            let choices: [&[u32]; 5] = [
                &[branch],
                &[sparse],
                &[sparse, 0],
                &[random.u32(..)],
                relative,
            ];
            code.extend(
                choices[random.usize(..5)]
                    .iter()
                    .flat_map(|dword| dword.to_le_bytes()),
            );
        }
        code.extend([1, 2, 3]);
        for addresses in [false, true] {
            let options = disasm::Options {
                addresses,
                ..Default::default()
            };
            let mut text = Vec::new();
            let summary = disassemble_raw(target, &code, &options, &mut text).unwrap();
            assert!(summary.instructions > 4000 && summary.undecoded_bytes > 1000);
            assert!(
                build(str::from_utf8(&text).unwrap(), Emit::Raw) == code,
                "{name}"
            );
        }
    }
}

#[test]
fn damaged_objects_cause_no_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut printed = 0;
    for (source, emit) in [
        (PROGRAM, Emit::Hsaco),
        (PROGRAM, Emit::Object),
        (VERSION_2, Emit::Hsaco),
    ] {
        let object = build(source, emit);
        for _ in 0..3000 {
            let mut damaged = object.clone();
            for _ in 0..random.usize(1..8) {
                let at = random.usize(..damaged.len());
                let end = damaged.len().min(at + [1, 1, 8][random.usize(..3)]);
                damaged[at..end]
                    .fill([0, 0xff, 0x7f, random.u8(..), random.u8(..8)][random.usize(..5)]);
            }
            let kernel = random.bool().then_some("first");
            let options = disasm::Options {
                kernel,
                colour: random.u8(..8) == 0,
                ..Default::default()
            };
            printed += u32::from(text_with(&damaged, options).is_ok());
        }
    }
    assert!(printed > 2000, "{printed}");
}

#[test]
fn colour_adds_only_escape_codes() {
    let object = build(PROGRAM, Emit::Hsaco);
    let coloured = text_with(
        &object,
        disasm::Options {
            colour: true,
            ..Default::default()
        },
    )
    .unwrap();
    assert!(coloured.contains("\x1b[36ms[4:5]\x1b[0m"));
    let mut parts = coloured.split('\x1b');
    let start = parts.next().unwrap().to_owned();
    let plain = parts.fold(start, |plain, part| plain + part.split_once('m').unwrap().1);
    assert_eq!(plain, text(&object));
}

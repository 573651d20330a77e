//! What the assembler writes, read back. `cargo xtask conformance objects` has LLVM read it too.

use wavesmith_asm::{Emit, Options, assemble};
use wavesmith_hsaco::{
    CodeObject, Field, FileKind, KernelAbi, KernelDescriptor, Layout, RelocationKind, SgprValue,
    Version,
};

const VERSION_2: &str = include_str!("kernels/version_2.s");
const KERNEL: &str = include_str!("kernels/kernel.s");

fn options(target: &str) -> Options {
    Options::for_target(target.parse().unwrap())
}

#[test]
fn each_version_keeps_its_target() {
    for (number, target) in
        (3..=6).flat_map(|n| ["gfx803", "gfx906:sramecc+:xnack-"].map(|t| (n, t)))
    {
        let version = Version::from_number(number).unwrap();
        let bytes = assemble(
            KERNEL,
            &Options {
                version: Some(version),
                ..options(target)
            },
        )
        .unwrap();
        let object = CodeObject::parse(&bytes).unwrap();
        assert_eq!(
            (object.version, &*object.target.to_string()),
            (version, target)
        );
        assert_eq!(
            object.kernel("first").unwrap().entry_address,
            object.section(".text").unwrap().address
        );
    }
}

#[test]
fn the_version_is_4_unless_the_source_needs_more() {
    let version = |source: &str, version| {
        let bytes = assemble(
            source,
            &Options {
                version,
                ..options("gfx900")
            },
        )
        .ok()?;
        Some(CodeObject::parse(&bytes).unwrap().version)
    };
    let hidden = KERNEL.replace("by_value", "hidden_block_count_x");
    let declared = format!(".amdhsa_code_object_version 6\n{KERNEL}");
    assert_eq!(version(KERNEL, None), Some(Version::V4));
    assert_eq!(version(&hidden, None), Some(Version::V5));
    assert_eq!(version(&hidden, Some(Version::V4)), None);
    assert_eq!(version(&declared, None), Some(Version::V6));
    assert_eq!(version(&declared, Some(Version::V5)), Some(Version::V5));
    assert_eq!(version(&declared, Some(Version::V4)), None);
    assert_eq!(version(KERNEL, Some(Version::V2)), None);
}

#[test]
fn metadata_is_completed_from_the_descriptors() {
    let source = KERNEL
        .replace(".amdhsa_kernarg_size 12", "")
        .replace("    .kernarg_segment_size: 12\n", "");
    let source = format!(
        "{source}.text\n.p2align 8\nbare: s_endpgm\n.rodata\n.amdhsa_kernel bare\n.amdhsa_next_free_vgpr 3\n.amdhsa_next_free_sgpr 0\n.end_amdhsa_kernel"
    );
    let bytes = assemble(source, &options("gfx803")).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    let metadata = object.metadata().unwrap();
    assert_eq!(
        object.kernel("first").unwrap().descriptor.kernarg_size(),
        12
    );
    assert_eq!(metadata.kernel("first").unwrap().kernarg_size, 12);
    assert_eq!(metadata.kernel("bare").unwrap().vgprs, 3);
    assert_eq!(metadata.printf, ["1:1:4:a; 'b' // %d"]);
}

/// The order of the registers is that of the table in LLVM's AMDGPUUsage.
#[test]
fn the_abi_follows_the_descriptor() {
    let bytes = assemble(KERNEL, &options("gfx900")).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    let abi = KernelAbi::new(&object.kernels[0].descriptor, object.target);
    let sgprs: Vec<_> = abi
        .initial_sgprs
        .iter()
        .map(|sgpr| (sgpr.first, sgpr.value))
        .collect();
    let expected = [
        (0, SgprValue::DispatchPtr),
        (2, SgprValue::KernargPtr),
        (4, SgprValue::GroupId(0)),
        (5, SgprValue::GroupId(2)),
    ];
    assert_eq!(sgprs, expected);
    assert_eq!(
        (abi.work_item_id_vgprs, abi.vgprs, abi.sgprs, abi.mode),
        (2, 8, 16, 0x3c1)
    );
}

#[test]
fn version_2_has_its_descriptor_before_the_code() {
    let bytes = assemble(VERSION_2, &Options::default()).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    assert_eq!(
        (object.version, object.target.processor.name),
        (Version::V2, "gfx803")
    );
    let kernel = object.kernel("old").unwrap();
    assert_eq!(kernel.entry_address, kernel.descriptor_address + 256);
    assert_eq!(kernel.descriptor.get(Field::MachineMajor), 8);
    let detected = KernelDescriptor::parse_either(object.section(".text").unwrap().data).unwrap();
    assert_eq!(
        (detected.layout(), detected.kernarg_size()),
        (Layout::KernelCode, 16)
    );
    let arguments = &object.metadata().unwrap().kernels[0].arguments;
    assert_eq!(
        arguments.iter().map(|a| a.offset).collect::<Vec<_>>(),
        [0, 8]
    );
    assert!(assemble(VERSION_2, &options("gfx900")).is_err());
}

#[test]
fn pointers_are_left_to_the_loader_or_the_linker() {
    let bytes = assemble(KERNEL, &options("gfx900")).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    let table = object
        .symbols
        .iter()
        .find(|symbol| symbol.name == "table")
        .unwrap()
        .value as i64;
    let name = |symbol: Option<usize>| symbol.map(|index| object.symbols[index].name);
    let found: Vec<_> = object
        .dynamic_relocations
        .iter()
        .map(|r| (r.kind, name(r.symbol), r.addend))
        .collect();
    assert_eq!(
        found,
        [
            (RelocationKind::Relative64, None, table + 4),
            (RelocationKind::Abs64, Some("outside"), 0)
        ]
    );

    let bytes = assemble(
        KERNEL,
        &Options {
            emit: Emit::Object,
            ..options("gfx900")
        },
    )
    .unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    assert_eq!(
        (
            object.kind,
            object.section(".text").unwrap().relocations.len()
        ),
        (FileKind::Relocatable, 4)
    );
}

#[test]
fn line_tables_name_the_line_of_each_instruction() {
    let with_lines = Options {
        line_table: true,
        path: "k.s".into(),
        ..options("gfx900")
    };
    let source = format!(
        ".macro m\ns_nop 1\n.endm\ns_mov_b32 s0, 1000{}s_nop 0\n.zero 64\nm",
        "\n".repeat(300)
    );
    let bytes = assemble(source, &with_lines).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    let start = object.section(".text").unwrap().address;
    let lines = [0, 4, 8, 76, 80].map(|offset| {
        object
            .source_line(start + offset)
            .map(|line| line.to_string())
    });
    assert_eq!(
        lines.each_ref().map(Option::as_deref),
        [
            Some("k.s:4"),
            Some("k.s:4"),
            Some("k.s:304"),
            Some("k.s:2"),
            None
        ]
    );
}

#[test]
fn damaged_objects_never_panic() {
    let with = |emit| Options {
        emit,
        line_table: true,
        ..options("gfx803")
    };
    let corpus = [
        (KERNEL, Emit::Hsaco),
        (KERNEL, Emit::Object),
        (VERSION_2, Emit::Hsaco),
    ];
    let corpus = corpus.map(|(source, emit)| assemble(source, &with(emit)).unwrap());
    for bytes in &corpus {
        assert!((0..bytes.len()).all(|length| CodeObject::parse(&bytes[..length]).is_err()));
    }
    let rounds =
        std::env::var("WAVESMITH_FUZZ_ROUNDS").map_or(3000, |rounds| rounds.parse().unwrap());
    for seed in 0..10 * rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut bytes = corpus[random.usize(..corpus.len())].clone();
        for _ in 0..random.u32(1..6) {
            let (start, length) = (
                random.usize(..bytes.len() - 8),
                [1, 1, 4, 8][random.usize(..4)],
            );
            bytes[start..start + length].fill([0, 0xff, 0x7f, random.u8(..)][random.usize(..4)]);
        }
        let Ok(object) = CodeObject::parse(&bytes) else {
            continue;
        };
        assert!(
            object
                .dynamic_relocations
                .iter()
                .all(|r| r.offset < object.image_size())
        );
        let _ = object.metadata();
        for kernel in &object.kernels {
            KernelAbi::new(&kernel.descriptor, object.target);
            object.source_line(kernel.entry_address);
        }
    }
}

fn dwords(target: &str, source: &str) -> Vec<u32> {
    let options = Options {
        emit: Emit::Raw,
        ..options(target)
    };
    let bytes = assemble(source, &options).unwrap();
    let dwords = bytes.as_chunks().0.iter();
    dwords.map(|&dword| u32::from_le_bytes(dword)).collect()
}

/// The values are `llvm-mc-22`'s.
#[test]
fn accumulation_registers_add_to_the_total_where_they_share_a_file() {
    let source = ".long totalnumvgprs(a, 43), totalnumvgprs(0, 43)\na = 39";
    assert_eq!(dwords("gfx90a", source), [83, 43]);
    assert_eq!(dwords("gfx908", source), [43, 43]);
}

/// The inner branch's no-op brings the outer one to 0x3f. The values are `llvm-mc-22`'s.
#[test]
fn a_branch_of_0x3f_dwords_gets_a_no_op_on_rdna1() {
    let source = "s_branch 1f\ns_branch 2f\n.fill 61, 4, 0\n1: .fill 2, 4, 0\n2: s_endpgm";
    let padded = [0xbf82_0040, 0xbf80_0000, 0xbf82_0040, 0xbf80_0000];
    assert_eq!(dwords("gfx1010", source)[..4], padded);
    assert_eq!(dwords("gfx1030", source)[..2], [0xbf82_003e, 0xbf82_003f]);

    let numbered = dwords("gfx1010", "s_branch 63\n.fill 64, 4, 0xbf800000");
    let bytes: Vec<_> = numbered
        .iter()
        .flat_map(|dword| dword.to_le_bytes())
        .collect();
    let (target, mut text) = ("gfx1010".parse().unwrap(), Vec::new());
    wavesmith_disasm::disassemble_raw(target, &bytes, &Default::default(), &mut text).unwrap();
    assert_eq!(dwords("gfx1010", str::from_utf8(&text).unwrap()), numbered);
}

/// Clang gives its main file both numbers 0 and 1, and its `.debug_info` goes by the numbers.
#[test]
fn a_file_that_is_listed_twice_moves_no_other_files_number() {
    let source = ".file 0 \"/work\" \"a.cl\"\n.file 1 \"a.cl\"\n.file 4 \"b.h\"
        .loc 1 7\ns_nop 0\n.loc 4 9\ns_nop 0";
    let bytes = assemble(source, &options("gfx900")).unwrap();
    let object = CodeObject::parse(&bytes).unwrap();
    let start = object.section(".text").unwrap().address;
    let lines = [0, 4].map(|offset| object.source_line(start + offset).unwrap().to_string());
    assert_eq!(lines, ["a.cl:7", "b.h:9"]);

    let tables = gimli::DebugLine::new(
        object.section(".debug_line").unwrap().data,
        gimli::LittleEndian,
    );
    let table = tables
        .program(gimli::DebugLineOffset(0), 8, None, None)
        .unwrap();
    let name = gimli::EndianSlice::new(b"b.h", gimli::LittleEndian);
    assert_eq!(
        table.header().file(4).unwrap().path_name(),
        gimli::AttributeValue::String(name)
    );
}

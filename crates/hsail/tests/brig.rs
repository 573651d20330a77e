//! `features.brig` is HSAILasm's output for `tests/hsail/features.hsail`.

mod damage;

use wavesmith_hsail::{Controls, Error, ErrorKind, Module, Options, Program, instruction_lines};

const BRIG: &[u8] = include_bytes!("features.brig");

fn translate_for(target: &str, brig: &[u8]) -> Result<String, Error> {
    let mut program = Program::default();
    program.add(Module::read(brig)?)?;
    program.to_llvm(&Options {
        target: target.parse().unwrap(),
        controls: Controls::default(),
        lines: None,
    })
}

fn translate(brig: &[u8]) -> Result<String, Error> {
    translate_for("kaveri", brig)
}

fn number(at: usize, bytes: usize) -> usize {
    (BRIG[at..][..bytes].iter().rev()).fold(0, |sum, &byte| sum << 8 | usize::from(byte))
}

/// The error after `bytes` are written `at` some place in the first entry of a kind, and that entry's offset.
fn damaged(kind: usize, at: usize, bytes: &[u8]) -> (Error, usize) {
    let section = number(number(96, 8) + 8, 8);
    let mut offset = number(section + 8, 4);
    while number(section + offset + 2, 2) != kind {
        offset += number(section + offset, 2);
    }
    let mut brig = BRIG.to_vec();
    brig[section + offset + at..][..bytes.len()].copy_from_slice(bytes);
    (translate(&brig).unwrap_err(), offset)
}

const MODULE: usize = 0x100b;
/// The first is `workitemflatabsid_u64`.
const BASIC_INSTRUCTION: usize = 0x2002;

#[test]
fn reads_the_module_directive() {
    let module = Module::read(BRIG).unwrap();
    assert_eq!(module.name, "&features");
    assert!(module.is_full_profile && module.is_large_model && module.rounding.is_none());
}

#[test]
fn an_error_names_the_function_and_the_offset() {
    use ErrorKind::*;
    for (at, bytes, kind, cause) in [
        (4, &[200, 0][..], Malformed, "0xc8 is no opcode"),
        (
            4,
            &[1, 0x80],
            Unsupported,
            "opcode 0x8001 is of a vendor's extension",
        ),
        (
            4,
            &[78, 0],
            Unsupported,
            "images and samplers are not supported",
        ),
        (6, &[10, 0], Malformed, "it cannot take the type f32"),
        (
            6,
            &[3, 0],
            Malformed,
            "a register of 64 bits cannot hold a u32",
        ),
        (
            8,
            &[0xfc, 0xff, 0xff, 0],
            Malformed,
            "no entry starts at hsa_data+0xfffffc",
        ),
        (8, &[0; 4], Malformed, "it lacks operand 1"),
    ] {
        let (error, offset) = damaged(BASIC_INSTRUCTION, at, bytes);
        assert_eq!(
            (error.kind, &*error.cause, error.instruction),
            (kind, cause, Some(0))
        );
        assert!(error.place.starts_with("function `&put`, "), "{error}");
        assert!(
            error.place.ends_with(&format!("hsa_code+{offset:#x}")),
            "{error}"
        );
    }
}

#[test]
fn refuses_what_it_does_not_serve() {
    let message = |at, bytes: &[u8]| damaged(MODULE, at, bytes).0.to_string();
    assert!(message(8, &[2]).ends_with("it is HSAIL 2.0, not 1.0"));
    assert_eq!(
        message(17, &[0]),
        "module `&features`: the small machine model is not supported"
    );
    // An extension directive has its name in the same place.
    assert!(message(2, &[0x04]).ends_with("the extension \"&features\" is not supported"));
    for target in ["gfx600", "gfx1030"] {
        assert_eq!(
            translate_for(target, BRIG).unwrap_err().kind,
            ErrorKind::Unsupported
        );
    }
}

#[test]
fn a_symbol_has_one_definition() {
    let mut program = Program::default();
    program.add(Module::read(BRIG).unwrap()).unwrap();
    let error = program.add(Module::read(BRIG).unwrap()).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Symbol);
    assert!(error.cause.ends_with("is defined twice"), "{error}");
}

#[test]
fn every_truncation_is_an_error() {
    for length in 0..BRIG.len() {
        assert_eq!(
            Module::read(&BRIG[..length]).unwrap_err().place,
            "the header"
        );
    }
}

#[test]
fn damage_gives_a_program_or_an_error() {
    let mut translated = 0;
    for seed in 0..4000 {
        match translate(&damage::damaged(BRIG, seed)) {
            Ok(_) => translated += 1,
            Err(error) => assert!(!error.place.is_empty(), "seed {seed}: {error}"),
        }
    }
    assert!(translated > 100, "only {translated} got past the reader");
}

#[test]
fn finds_the_lines_of_instructions() {
    let text = "module &m:1:0:$full:$large:$default; // ret;\r\n\
        pragma \"a \\\"; ret;\";\n\
        kernel &k() { group_u32 %add; /* ret;\n \
        ret; é */ groupbaseptr_u32 $s0;\n\
        @ret: add_u32 $s0,\n\
        $s0, 1; ret;\n\
        };";
    assert_eq!(instruction_lines(text.as_bytes()), [4, 5, 6]);
}

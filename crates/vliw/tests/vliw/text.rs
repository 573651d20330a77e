//! The assembler, the disassembler, the object format and the analyzer.

use crate::{TARGETS, assemble, options};
use wavesmith::asm::{self, Emit, Options, disasm};
use wavesmith::hsaco::CodeObject;
use wavesmith::inspect::analyze::VliwReport;
use wavesmith::vliw::{Object, Resources};

pub const SAMPLE: &str = include_str!("sample.s");
pub const CHACHA: &str = include_str!("../../../../examples/evergreen/chacha20.s");

fn raw(target: &str, source: &str) -> Vec<u8> {
    let options = Options {
        emit: Emit::Raw,
        ..options(target)
    };
    asm::assemble(source, &options).unwrap_or_else(|errors| panic!("{errors}\n{source}"))
}

/// The text, and the number of bytes that it shows as data.
pub fn disassemble(object: &[u8]) -> (String, u64) {
    let (object, mut text) = (CodeObject::parse(object).unwrap(), Vec::new());
    let summary = disasm::disassemble(&object, &Default::default(), &mut text).unwrap();
    (String::from_utf8(text).unwrap(), summary.undecoded_bytes)
}

fn report(target: &str, source: &str) -> serde_json::Value {
    VliwReport::of(&assemble(target, source)).unwrap().to_json()["kernels"][0].take()
}

fn kernel(body: &str) -> String {
    format!(".r600_kernel k\n{body}\nend\n.end_r600_kernel")
}

#[test]
fn a_source_gives_clangs_bytes_however_it_is_saved() {
    let expected = include_str!("sample.hex").replace('\n', "");
    let shouted = SAMPLE.to_uppercase().replace("SAMPLE", "sample");
    let from_windows = format!("\u{feff}{}", SAMPLE.replace('\n', " ; d\u{e9}j\u{e0}\r\n"));
    for source in [SAMPLE, &shouted, &from_windows] {
        let bytes = assemble("cedar", source);
        let object = Object::parse(&bytes).unwrap();
        let hex: String = object.text.iter().map(|it| format!("{it:02x}")).collect();
        assert_eq!(hex, expected);
        let Resources {
            registers,
            lds_bytes,
            ..
        } = object.functions[0].resources;
        assert_eq!((registers, lds_bytes), (5, 256));
    }
}

#[test]
fn each_broken_rule_is_named_on_its_line() {
    let source = include_str!("errors.s");
    let errors = asm::assemble(source, &options("cedar")).unwrap_err();
    let mut found: Vec<_> = errors.0.iter().collect();
    for (line, number) in source.lines().zip(1..) {
        let Some((_, expected)) = line.split_once("//! ") else {
            continue;
        };
        let index = found.iter().position(|error| {
            let mut texts = std::iter::once(&error.message).chain(&error.help);
            error.place.as_ref().unwrap().line == number && texts.any(|it| it.contains(expected))
        });
        found.remove(index.unwrap_or_else(|| panic!("line {number} lacks its error:\n{errors}")));
    }
    assert!(found.is_empty(), "unexpected: {found:#?}");
}

#[test]
fn what_these_chips_lack_is_refused() {
    for (source, expected) in [
        ("mov r0.x, 0".into(), "between `.r600_kernel"),
        (
            ".r600_kernel k\nend".into(),
            "expected an `.end_r600_kernel`",
        ),
        (
            kernel("mov r0.x, 0\n.long 1"),
            "data among its instructions",
        ),
        (kernel("mov r0.x, missing"), "`missing` is not defined"),
        (".rodata\n.long 1".into(), "only `.text` is loaded"),
        (".amdhsa_kernel k".into(), "for GCN and later"),
        ("kernel k() {\n}".into(), "for GCN and later"),
    ] {
        let source: String = source;
        let errors = asm::assemble(&source, &options("palm")).unwrap_err();
        assert!(errors.to_string().contains(expected), "{source}\n{errors}");
    }
}

#[test]
fn clauses_are_split_where_they_are_full() {
    let count = |body: &str, key: &str| report("palm", &kernel(body))[key].as_u64().unwrap();
    assert_eq!(count(".rept 128\nmov r2.x, 0\n.endr", "alu_clauses"), 1);
    assert_eq!(count(".rept 65\nmov r2.x, 77\n.endr", "alu_clauses"), 2);
    let constants = "mov r2.x, cb0[0].x\nmov r2.x, cb0[63].x\nmov r2.x, cb1[0].x";
    assert_eq!(count(constants, "alu_clauses"), 2);
    assert_eq!(
        count(".rept 17\nvfetch r2.x, r0.x\n.endr", "fetch_clauses"),
        2
    );
    assert_eq!(
        count("vfetch r2.x, r0.x\nvfetch r3.x, r2.x", "fetch_clauses"),
        2
    );
    let pushed = "alu_push_before\n.rept 200\nmov r2.x, 0\n.endr\npop";
    assert_eq!(count(pushed, "stack_depth"), 1);
}

/// As in clang 15's `sin` for Cayman.
#[test]
fn a_clause_whose_count_has_wrapped_around_comes_back() {
    let body = "mov r1.x, r0.x\n".repeat(128) + &"mov r1.y, r0.x unchecked\n".repeat(2);
    let source = kernel(&(body + "alu\nmov r1.z, r0.x"));
    let count_field = u32::from_le_bytes(*raw("cayman", &source)[4..].first_chunk().unwrap()) >> 18;
    assert_eq!(count_field & 127, 1);
    let object = assemble("cayman", &source);
    let (text, undecoded) = disassemble(&object);
    assert_eq!((undecoded, text.matches("unchecked").count()), (0, 2));
    assert_eq!(assemble("cayman", &text), object);
}

#[test]
fn the_report_counts_slots_and_the_stack() {
    let body = "loop_start_dx10 2f\n1: alu_push_before\nmov r9.y, 0\n|| sin r2.y, r0.x\n\
        mov r2.w, 0\npop\nloop_end 1b\n2:";
    let report = report("cypress", &kernel(body));
    assert_eq!(
        report["slots"],
        serde_json::json!({"x": 0, "y": 1, "z": 0, "w": 1, "t": 1})
    );
    for (key, expected) in [
        ("vgprs", 10),
        ("bundles", 2),
        ("stack_depth", 2),
        ("stack_entries", 2),
    ] {
        assert_eq!(report[key], expected, "{key}");
    }
    assert_eq!(report["slot_use"], 0.3);
}

#[test]
fn packing_forwards_results_where_the_ports_run_out() {
    // With r2.x, the last two read four registers in channel x.
    let body = ".pack\nmov r2.x, 7\ncnde_int r8.x, r2.x, r3.x, r4.x\nadd_int r8.y, r2.x, r5.x";
    assert_eq!(report("palm", &kernel(body))["bundles"], 2);
    assert!(
        disassemble(&assemble("palm", &kernel(body)))
            .0
            .contains("pv.x")
    );
}

/// Whatever the bytes, their text gives them back. Damage that leaves a legal kernel must be read.
#[test]
fn damaged_code_comes_back_from_its_text() {
    let (mut random, mut decoded) = (fastrand::Rng::with_seed(11), 0);
    for round in 0..1500 {
        let mut code = match round % 3 {
            0 => raw(
                "cayman",
                &kernel("sin r2.x, -|r0.y|\nsample r1.xyz1, r0.xy00\nexport r1.x"),
            ),
            _ => raw("cedar", SAMPLE)
                .split_last_chunk::<16>()
                .unwrap()
                .0
                .to_vec(),
        };
        let target = if round % 3 == 0 { "cayman" } else { "cedar" };
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..code.len());
            code[at] ^= 1 << random.u8(..8);
        }
        if round % 50 == 0 {
            code.truncate(random.usize(..code.len()));
        }
        let mut text = Vec::new();
        let summary = disasm::disassemble_raw(
            target.parse().unwrap(),
            &code,
            &Default::default(),
            &mut text,
        );
        decoded += usize::from(summary.unwrap().undecoded_bytes == 0);
        let text = String::from_utf8(text).unwrap();
        assert!(raw(target, &text) == code, "round {round}:\n{text}");
    }
    assert!(decoded > 500, "only {decoded} were decoded");
}

#[test]
fn a_damaged_object_is_read_or_refused() {
    let (mut random, whole) = (fastrand::Rng::with_seed(12), assemble("cedar", SAMPLE));
    let mut refused = 0;
    for _ in 0..3000 {
        let mut bytes = whole.clone();
        for _ in 0..random.usize(1..4) {
            // The header and the tables after the code.
            let at = (bytes.len() - 400 + random.usize(..452)) % bytes.len();
            bytes[at] = random.choice([0, 1, 0xff, random.clone().u8(..)]).unwrap();
        }
        match CodeObject::parse(&bytes) {
            Ok(_) => {
                assert!(disassemble(&bytes).0.contains(".r600_target"));
                VliwReport::of(&bytes).unwrap();
            }
            Err(_) => refused += 1,
        }
    }
    assert!((300..2700).contains(&refused), "{refused}");
}

#[test]
fn a_damaged_source_assembles_or_is_refused() {
    let mut random = fastrand::Rng::with_seed(13);
    let sources = [
        SAMPLE,
        include_str!("errors.s"),
        &CHACHA.replace(".rept 10", ".rept 1"),
    ];
    let mut assembled = 0;
    for round in 0..900 {
        let mut lines: Vec<_> = sources[round % 3].lines().map(String::from).collect();
        for _ in 0..random.usize(1..3) {
            let [to, from] = [(); 2].map(|()| random.usize(..lines.len()));
            match random.u8(..4) {
                0 => lines[to] = lines[from].clone(),
                1 => lines[to].insert_str(0, "|| "),
                2 => lines.insert(to, ".pack".into()),
                _ if lines[to].is_empty() => {}
                _ => {
                    let at = random.usize(..lines[to].len());
                    let new = char::from(random.choice(*b"xw_09-|[.(:, ").unwrap()).to_string();
                    lines[to].replace_range(at..=at, &new);
                }
            }
        }
        let target = if round % 3 == 2 {
            TARGETS[round % 2 * 2]
        } else {
            "cedar"
        };
        if let Ok(object) = asm::assemble(lines.join("\n"), &options(target)) {
            let (text, undecoded) = disassemble(&object);
            assert_eq!(undecoded, 0, "{text}");
            let again = assemble(target, &text);
            assert!(Object::parse(&again) == Object::parse(&object), "{text}");
            assembled += 1;
        }
    }
    assert!(assembled > 50, "only {assembled} were assembled");
}

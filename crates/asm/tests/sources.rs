//! Each file in `sources` assembles to the bytes in its `.hex` file, which are `llvm-mc-22`'s.
//! Each line of a file in `errors` or `warnings` that ends in `//! TEXT` gets a message with that
//! text, and no other line gets one. The files in `warnings` assemble all the same.

use std::{fs, path::PathBuf};
use wavesmith_asm::{Diagnostic, Emit, Options, assemble, assemble_with_warnings};

fn files(folder: &str) -> Vec<(PathBuf, String)> {
    let entries = fs::read_dir(format!("{}/tests/{folder}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    let sources = paths.filter(|path| path.extension().is_some_and(|extension| extension == "s"));
    let files: Vec<_> = sources
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect();
    assert!(!files.is_empty());
    files
}

fn options(emit: Emit) -> Options {
    Options {
        emit,
        ..Options::for_target("gfx900".parse().unwrap())
    }
}

#[test]
fn sources_give_llvms_bytes_however_they_are_saved() {
    for (path, text) in files("sources") {
        let expected = fs::read_to_string(path.with_extension("hex"))
            .unwrap()
            .replace('\n', "");
        let forms = [
            text.clone(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            text.replace('\n', " \t; d\u{e9}j\u{e0} \"vu\n")
                .replace("  ", "\t"),
            text.replace(".byte", ".BYTE")
                .replace(".end", ".END")
                .replace("s_branch", "S_BRANCH"),
            text.trim_end().to_owned(),
        ];
        for (index, form) in forms.iter().enumerate() {
            let bytes = assemble(form, &options(Emit::Raw)).unwrap();
            let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            assert_eq!(hex, expected, "form {index} of {}", path.display());
        }
    }
}

#[test]
fn errors_are_all_reported_on_their_lines() {
    for (path, text) in [files("errors"), files("warnings")].concat() {
        let mut options = Options {
            path: path.clone(),
            ..options(Emit::Hsaco)
        };
        options.target.take_if(|_| {
            text.lines()
                .take(2)
                .any(|line| line.starts_with(".amdgcn_target"))
        });
        let assembly = assemble_with_warnings(text.as_bytes(), &options);
        let has_errors = path.parent().unwrap().ends_with("errors");
        assert_eq!(assembly.output.is_none(), has_errors, "{}", path.display());
        let mut found: Vec<_> = assembly.diagnostics.0.iter().collect();
        for (line, number) in text.lines().zip(1..) {
            for expected in line.split("//! ").skip(1).map(str::trim) {
                let index = found.iter().position(|diagnostic| {
                    let mut texts = std::iter::once(&diagnostic.message).chain(&diagnostic.help);
                    diagnostic.place.as_ref().unwrap().line == number
                        && texts.any(|text| text.contains(expected))
                });
                let missing = || {
                    panic!(
                        "{}:{number} lacks `{expected}`:\n{}",
                        path.display(),
                        assembly.diagnostics
                    )
                };
                found.remove(index.unwrap_or_else(missing));
            }
        }
        assert!(found.is_empty(), "unexpected: {found:#?}");
    }
}

#[test]
fn a_message_has_the_place_the_line_and_the_calls() {
    let source =
        ".macro inner x\n\t.byte 1, \\x\n.endm\n.macro outer\n  inner 300\n.endm\n  outer\n";
    let options = Options {
        path: "kernel.s".into(),
        ..options(Emit::Raw)
    };
    let text = assemble(source, &options).unwrap_err().to_string();
    let parts = [
        "300 does not fit in 8 bits",
        "kernel.s:2:11",
        ".byte 1, 300",
        "in macro `inner`",
        "kernel.s:5:3",
        "in macro `outer`",
        "kernel.s:7:3",
    ];
    let places = parts.map(|part| {
        text.find(part)
            .unwrap_or_else(|| panic!("no `{part}` in\n{text}"))
    });
    assert!(places.is_sorted(), "{text}");
}

/// Edits the test files and the examples at random. Whatever comes out must load or be an error.
#[test]
fn damaged_sources_never_panic() {
    let mut corpus = [
        files("sources"),
        files("errors"),
        files("../../../examples"),
        files("../../../examples/language"),
    ]
    .concat();
    // It would take most of the time.
    corpus.retain(|(_, text)| !text.contains("groestl"));
    corpus.sort();
    let words: Vec<_> = corpus
        .iter()
        .flat_map(|(_, text)| text.split_whitespace())
        .collect();
    let odd = [
        "\n",
        "\"",
        "\\",
        "'",
        "(",
        "/*",
        "\u{e9}",
        "\0",
        "-1",
        "0x7fffffffffffffff",
        "1<<63",
        "65536",
        "@rel32@lo",
        ".",
        ":",
        "=",
        ",",
    ];
    let rounds =
        std::env::var("WAVESMITH_FUZZ_ROUNDS").map_or(3000, |rounds| rounds.parse().unwrap());
    let mut assembled = 0;
    for seed in 0..rounds {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut text = corpus[random.usize(..corpus.len())].1.clone().into_bytes();
        for _ in 0..random.u32(1..5) {
            let start = random.usize(..=text.len());
            let length = [0, 1, 5, 40][random.usize(..4)];
            let other = &corpus[random.usize(..corpus.len())].1;
            let insertion = match random.u32(..4) {
                0 => "",
                1 => odd[random.usize(..odd.len())],
                2 => words[random.usize(..words.len())],
                _ => random
                    .choice(other.split_inclusive('\n').collect::<Vec<_>>())
                    .unwrap(),
            };
            text.splice(start..text.len().min(start + length), insertion.bytes());
        }
        let emit = [Emit::Hsaco, Emit::Object][random.usize(..2)];
        let mut options = Options {
            line_table: random.bool(),
            target: ["gfx900", "gfx900", "gfx90a", "gfx1201"][seed as usize % 4]
                .parse()
                .ok(),
            ..options(emit)
        };
        options
            .target
            .take_if(|_| text.windows(14).any(|word| word == b".amdgcn_target"));
        match assemble(&text, &options) {
            Ok(bytes) => {
                wavesmith_hsaco::CodeObject::parse(&bytes)
                    .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                assembled += 1;
            }
            Err(diagnostics) => {
                assert!(diagnostics.to_string().contains("error"), "seed {seed}");
                for Diagnostic { message, .. } in &diagnostics.0 {
                    let is_cut_short = message.ends_with("expected ") || message.ends_with(" or ");
                    assert!(!is_cut_short, "seed {seed}: {diagnostics}");
                }
            }
        }
    }
    assert!(assembled > rounds / 100);
}

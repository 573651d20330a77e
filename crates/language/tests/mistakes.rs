//! Wrong sources get messages on the right lines, and never a panic.

#[path = "../../asm/tests/support/mod.rs"]
mod support;

use support::{assert_marked_lines_have_messages, files};
use wavesmith_language::{Diagnostic, Emit, Options, assemble};

fn options(emit: Emit) -> Options {
    Options {
        emit,
        ..Options::for_target("gfx900".parse().unwrap())
    }
}

#[test]
fn errors_are_all_reported_on_their_lines() {
    for (path, text) in files("errors") {
        let diagnostics = assemble(&text, &options(Emit::Hsaco)).unwrap_err();
        assert_marked_lines_have_messages(&path, &text, &diagnostics);
    }
}

/// Edits the test files and the examples at random. Whatever comes out must load or be an error.
#[test]
fn damaged_sources_never_panic() {
    let mut corpus = [
        files("../../asm/tests/sources"),
        files("../../asm/tests/errors"),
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

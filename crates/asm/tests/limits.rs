//! Small sources that ask for unbounded work are refused, with the limit that they pass.

use wavesmith_asm::{Emit, Options, assemble};

fn options() -> Options {
    Options {
        emit: Emit::Raw,
        ..Options::for_target("gfx803".parse().unwrap())
    }
}

#[test]
fn absurd_sources_are_refused() {
    let deep_expression = format!(".long {}1", "(-".repeat(100_000));
    let deep_yaml = format!(
        ".amdgpu_metadata\n{}\n.end_amdgpu_metadata",
        "- ".repeat(100)
    );
    for (source, expected) in [
        (".macro m\nm\nm\n.endm\nm", "only 200 levels deep"),
        (
            ".macro m a\nm \\a\\a\n.endm\nm x",
            "more than the limit of 16 MiB",
        ),
        (
            ".rept 1 << 40\ns_nop 0\n.endr",
            "a count from 0 to 16777216",
        ),
        (
            ".rept 100000\n.rept 100000\n.endr\n.endr",
            "the limit is 16777216",
        ),
        (
            ".rept 16000000\n.zero 1000\n.endr",
            "the output and its symbols",
        ),
        (
            ".rept 16000000\nlabel_\\+:\n.endr",
            "the output and its symbols",
        ),
        (
            ".rept 16000000\nx = 1 + 2 + 3 + 4 + 5\n.endr",
            "expand to past the limit",
        ),
        (".fill 1 << 40", "a count from 0"),
        (".fill 1 << 30, 8", "the output and its symbols"),
        (".bss\n.zero 1 << 31\n.zero 1", "takes the section past"),
        (".p2align 40", "an exponent from 0 to 20"),
        (".rept 2000\n.warning\n.endr\n.error", "stop here"),
        (&".bad\n".repeat(5000), "stopping after 1000 errors"),
        (&deep_expression, "nest only 200 levels"),
        (&deep_yaml, "nest only 32 levels"),
    ] {
        let diagnostics = assemble(source, &options()).unwrap_err();
        let found = diagnostics.0.iter().any(|d| d.message.contains(expected));
        assert!(found, "expected `{expected}`: {diagnostics}");
    }
}

#[test]
fn long_chains_of_symbols_resolve() {
    let source = "x = first\n.rept 100000\nx = x + x - x + 1\n.endr\n.long x\nfirst = 5";
    assert_eq!(
        assemble(source, &options()).unwrap(),
        100_005u32.to_le_bytes()
    );
}

#[test]
fn includes_are_searched_and_cycles_refused() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("includes");
    std::fs::create_dir_all(&folder).unwrap();
    for (name, text) in [
        ("a.inc", ".include \"b.inc\""),
        ("b.inc", ".include \"a.inc\""),
        (
            "guarded.inc",
            "\u{feff}.ifndef seen\r\nseen = 1\r\n.include \"guarded.inc\"\r\n.byte N\r\n.endif",
        ),
        ("bytes.bin", "abcdef"),
    ] {
        std::fs::write(folder.join(name), text).unwrap();
    }
    let options = Options {
        include_directories: vec![folder],
        defines: vec![("N".into(), "0x40 + 1".into())],
        ..options()
    };
    let source = ".include \"guarded.inc\"\n.incbin \"bytes.bin\", 1, 2";
    assert_eq!(assemble(source, &options).unwrap(), b"Abc");
    let error = assemble(".include \"a.inc\"", &options).unwrap_err();
    assert!(error.to_string().contains("includes itself"), "{error}");
}

#[test]
fn other_encodings_are_named() {
    for (source, expected) in [
        (&b"\xff\xfes\0"[..], "UTF-16"),
        (b"; a\rs_endpgm\r", "CR alone"),
        (b"\x7fELF\0", "zero bytes"),
    ] {
        assert!(
            assemble(source, &options())
                .unwrap_err()
                .to_string()
                .contains(expected)
        );
    }
}

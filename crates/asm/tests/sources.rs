//! Each file in `sources` assembles to the bytes in its `.hex` file, which are `llvm-mc-22`'s.
//! Each line of a file in `errors` or `warnings` that ends in `//! TEXT` gets a message with that
//! text, and no other line gets one. The files in `warnings` assemble all the same.

mod support;

use std::fs;
use support::{assert_marked_lines_have_messages, files};
use wavesmith_asm::{Emit, Options, assemble, assemble_with_warnings};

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
        assert_marked_lines_have_messages(&path, &text, &assembly.diagnostics);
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

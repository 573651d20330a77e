//! What the kernel language does at compile time. The tests in `kernels` run its kernels.

use wavesmith_language::{Emit, Options, assemble, assemble_with_warnings};

fn options(target: &str, emit: Emit) -> Options {
    Options {
        emit,
        ..Options::for_target(target.parse().unwrap())
    }
}

/// The listing's instructions, without comments.
fn code(target: &str, source: &str) -> Vec<String> {
    let listing =
        String::from_utf8(assemble(source, &options(target, Emit::Listing)).unwrap()).unwrap();
    let statements = listing
        .lines()
        .map(|line| line.split("//").next().unwrap().trim());
    let is_instruction = |line: &&str| {
        line.starts_with(|c: char| c.is_ascii_lowercase())
            && line.contains(' ')
            && !line.contains(": ")
    };
    statements
        .filter(is_instruction)
        .map(str::to_owned)
        .collect()
}

fn error(source: &str) -> String {
    assemble(source, &options("gfx900", Emit::Hsaco))
        .unwrap_err()
        .to_string()
}

#[test]
fn compile_time_code_computes_the_aes_s_box() {
    let source = "
        fn times(a, b) {
            let product = 0
            while b != 0 {
                if b & 1 {
                    product = product ^ a
                }
                a = (a << 1) ^ (0x11b * (a >> 7))
                b = b >> 1
            }
            return product
        }
        fn power(x, n) {
            if n == 0 {
                return 1
            } else if n % 2 {
                return times(x, power(x, n - 1))
            }
            return power(times(x, x), n / 2)
        }
        fn substitute(x, constant = 0x63) {
            let spread = 0
            let inverse = power(x, 254)
            for shift in range(100) {
                break if shift == 5
                spread = spread ^ (inverse << shift)
            }
            return byte(spread, 0) ^ byte(spread, 1) ^ constant
        }
        let wanted = [0, 1,
                      0x53, 255]
        .byte {[substitute(x) for x in wanted]}
        let grid = [[0] * 2] * 2
        grid[1][0] = len(str(1.5, \"ab\"[1:1], 'a'))
        .byte grid, int(sqrt(2) * 100), {0 && wanted[9]}";
    // The first four are from the table in FIPS 197.
    let bytes = assemble(source, &options("gfx900", Emit::Raw)).unwrap();
    assert_eq!(bytes, [0x63, 0x7c, 0xed, 0x16, 0, 0, 6, 0, 141, 0]);
}

#[test]
fn labels_and_variables_are_hygienic_and_mix_with_macros() {
    let source = "
        .macro twice x
        1:  v_add_f32 \\x, \\x, \\x
            s_cbranch_scc1 1b
        .endm
        fn spin(x) {
            vector t = 1
        again:
            v_xor_b32 x, x, t
            s_cbranch_scc0 again
        }
        kernel k() {
            vector t @ v7 = v0
            for pass in range(2) {
                spin t
              .if pass == 1
                twice t
              .endif
            }
            v_mul_f32 t, 0.5 * 8, t
        }";
    let code = code("gfx900", source);
    let labels: Vec<_> = code
        .iter()
        .filter_map(|line| line.split_once(" .L"))
        .map(|parts| parts.1)
        .collect();
    assert!(labels.len() == 3 && labels[0] != labels[1], "{code:?}");
    let rest: Vec<_> = code.iter().filter(|line| !line.contains(".L")).collect();
    let spin = ["v_mov_b32_e32 v1, 1", "v_xor_b32_e32 v7, v7, v1"];
    let end = ["v_add_f32_e32 v7, v7, v7", "v_mul_f32_e32 v7, 4.0, v7"];
    assert_eq!(
        rest,
        [&["v_mov_b32_e32 v7, v0"][..], &spin, &spin, &end].concat()
    );
}

#[test]
fn waits_and_wait_states_are_inserted_unless_a_region_is_manual() {
    let body = "
        global_load_dword v0, v[4:5], off
        global_load_dword v1, v[4:5], off
        REGION {
            v_readfirstlane_b32 s4, v0
            v_readlane_b32 s5, v1, s4
        }";
    let inserted = |region| {
        let code = code(
            "gfx900",
            &format!("automatic {{{}\n}}", body.replace("REGION", region)),
        );
        Vec::from_iter((0..).zip(code).filter(|(_, line)| line.starts_with("s_")))
    };
    // The lane select needs four wait states, and the wait is one of them.
    let expected = [
        (2, "s_waitcnt vmcnt(1)"),
        (4, "s_waitcnt vmcnt(0)"),
        (5, "s_nop 2"),
    ];
    assert_eq!(
        inserted("automatic"),
        expected.map(|(at, text)| (at, text.to_owned()))
    );
    assert_eq!(inserted("manual"), []);
}

#[test]
fn a_message_names_the_users_line_and_the_calls() {
    let text = error(
        "fn inner(x) {\n  v_not_b32 x, x\n}\nfn outer(x) {\n  inner x\n}\nkernel k() {\n  vector y\n  outer y\n}",
    );
    let parts = [
        "`y` is used before it is set",
        "<source>:2:3",
        "in function `inner`",
        "<source>:5:3",
        "in function `outer`",
        "<source>:9:3",
        "declared here",
        "<source>:8:3",
    ];
    let places = parts.map(|part| {
        text.find(part)
            .unwrap_or_else(|| panic!("no `{part}` in\n{text}"))
    });
    assert!(places.is_sorted(), "{text}");
}

#[test]
fn endless_work_is_refused_at_its_line() {
    let deep = format!("let x = {}1", "(".repeat(100_000) + &")".repeat(100_000));
    for (source, message) in [
        ("let n = 1\nwhile n {\n}", "compile-time work"),
        ("fn f(n) {\n  return f(n + 1)\n}\nlet x = f(0)", "nest only"),
        ("fn f() {\n  f\n}\nf", "nest only"),
        ("let x = range(1 << 60)", "a list may have only"),
        (
            "let x = [1]\nwhile 1 {\n  x = [x, x]\n}",
            "a list may have only",
        ),
        ("let x = 1\nwhile 1 {\n  x = [x]\n}", "a list may have only"),
        (
            "let x = \"a\"\nwhile 1 {\n  x = x + x\n}",
            "a string may have only",
        ),
        (
            "kernel k() {\n  while 1 {\n    s_nop 0\n  }\n}",
            "a kernel may have only",
        ),
        (
            "kernel k() {\n  let c = v0 < 1\n  while 1 {\n    c = c && c\n  }\n}",
            "a condition may have only",
        ),
        (&deep, "nest only"),
    ] {
        let text = error(source);
        assert!(
            text.contains(message) && text.contains("<source>:"),
            "{text}"
        );
    }
}

#[test]
fn a_source_gives_the_same_code_however_it_is_saved() {
    let text = include_str!("../../../examples/language/smooth.s");
    let assembled = |text: &str| assemble(text, &options("gfx803", Emit::Raw)).unwrap();
    let upper = [
        "kernel",
        "vector",
        "load",
        "store",
        "barrier",
        "v_mul_f32",
        "fn ",
        "for ",
        " in ",
        "let ",
        "if ",
        "f32",
        "group(",
        "local_id.x",
    ];
    for form in [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        text.replace('\n', " \t; d\u{e9}j\u{e0} { \"vu\n")
            .replace("    ", "\t"),
        upper.iter().fold(text.to_owned(), |text, word| {
            text.replace(word, &word.to_uppercase())
        }),
    ] {
        assert_eq!(assembled(&form), assembled(text), "{form}");
    }
}

#[test]
fn a_listing_assembles_to_what_its_source_does() {
    let source = include_str!("../../../examples/groestl.s");
    let listing = assemble(source, &options("gfx803", Emit::Listing)).unwrap();
    let [direct, listed] = [source.as_bytes(), &listing]
        .map(|text| assemble_with_warnings(text, &options("gfx803", Emit::Hsaco)));
    assert!(direct.output.is_some() && direct.output == listed.output);
}

#[test]
fn accumulators_share_the_budget_only_where_they_share_the_file() {
    let source = "kernel k(p: *u32) vgprs(64) {
        accumulator sum[48] = 0
        vector x[20]
        load x, p[0]
        store p[0], x
        for part in sum {
            store p[0], part
        }
    }";
    assemble(source, &options("gfx908", Emit::Hsaco)).unwrap();
    let shared = assemble(source, &options("gfx90a", Emit::Hsaco)).unwrap_err();
    let expected = "more than the 16 that 48 accumulation registers leave of the 64";
    assert!(shared.to_string().contains(expected), "{shared}");
    assert!(error(source).contains("only gfx908, gfx90a"));
}

#[test]
fn a_relative_address_allows_for_what_is_inserted() {
    let source = "data:\nautomatic {
        v_mov_b32 v0, s0
        s_getpc_b64 s[0:1]
        s_add_co_u32 s0, s0, data@rel32@lo+4
    }";
    let expected = [
        "s_wait_alu depctr_sa_sdst(0)",
        "s_add_co_u32 s0, s0, data@rel32@lo+4+4",
    ];
    assert_eq!(code("gfx1201", source)[2..], expected);
}

#[test]
fn every_macro_of_the_library_assembles_for_every_family() {
    let calls = [
        "memory_coherent 0, flat_store_dword v[0:1], v2",
        "memory_coherent 1, flat_atomic_add v2, v[0:1], v2",
        "memory_acquire",
        "memory_release",
        "memory_poll 4, 8, 4",
        "global_barrier 8, 3, 12, 4",
        "work_queue_open 16, s[8:9]",
        "work_queue_slot 16, 64, 128",
        "work_queue_wait 16, stop",
        "work_queue_wait_word 16, stop",
        "work_queue_reply 16, 0",
        "work_queue_reply_word 16, 0",
    ];
    let lines = wavesmith_language::library::FILES
        .iter()
        .flat_map(|(_, text)| text.lines());
    for definition in lines.filter_map(|line| line.strip_prefix(".macro ")) {
        let name = definition.split(' ').next();
        assert!(
            calls.iter().any(|call| call.split(' ').next() == name),
            "{definition}"
        );
    }
    let source = format!(
        ".include \"wavesmith/persistent.inc\"\n{}\nstop: s_endpgm
        fn handle(job, reply) {{\n}}
        kernel resident(queue: *u32, counter: *u64) {{
            serve_jobs queue, handle
            grid_barrier counter, 4
        }}",
        calls.join("\n")
    );
    let processors = wavesmith_isa::PROCESSORS.iter();
    for processor in processors.filter(|it| it.generation > wavesmith_isa::Generation::Gfx6) {
        let assembly =
            assemble_with_warnings(source.as_bytes(), &options(processor.name, Emit::Hsaco));
        assert!(
            assembly.diagnostics.0.is_empty(),
            "{}: {}",
            processor.name,
            assembly.diagnostics
        );
    }
}

#[test]
fn a_long_chain_of_conditions_does_not_nest() {
    let arm = |n| format!(".elseif 999 == {n}\ns_mov_b32 s0, {n}\n");
    let plain = format!(".if 0\n{}.endif", String::from_iter((0..1000).map(arm)));
    let arm = |n| format!("}} else if 999 == {n} {{\ns_mov_b32 s0, {n}\n");
    let language = format!("if 0 {{\n{}}}", String::from_iter((0..1000).map(arm)));
    for source in [plain, language] {
        assert_eq!(code("gfx900", &source), ["s_mov_b32 s0, 999"]);
    }
}

#[test]
fn errata_are_avoided_or_refused() {
    let listing = |target, body: &str| {
        let source = format!("kernel k(i: i32) {{\n{body}\n}}");
        assemble(&source, &options(target, Emit::Listing))
            .map(|text| String::from_utf8(text).unwrap())
    };
    // LLVM folds an LDS offset on GCN1 only if it knows the base not to be negative.
    let store = "lds t[64]\nstore t[i + 1], 0";
    assert!(listing("gfx700", store).unwrap().contains("offset:4"));
    assert!(!listing("gfx600", store).unwrap().contains("offset:4"));
    let by_byte = "lds t[257]\nstore t[byte(i, 1) + 1], 0";
    assert!(listing("gfx600", by_byte).unwrap().contains("offset:4"));
    let shift = "v_mov_b32 v7, 1\nv_lshlrev_b64 v[2:3], v7, 1";
    assert!(
        listing("gfx90a", shift)
            .unwrap()
            .contains(".amdhsa_next_free_vgpr 9")
    );
    let refusal = listing("gfx1010", "s_inst_prefetch 1")
        .unwrap_err()
        .to_string();
    assert!(refusal.contains("can hang this chip"), "{refusal}");
    listing("gfx1010", "manual {\ns_inst_prefetch 1\n}").unwrap();
}

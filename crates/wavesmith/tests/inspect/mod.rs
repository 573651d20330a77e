//! The tests of `analyze`, `check`, `debug` and `lsp` lie in those crates. They are built from here,
//! because Cargo gives the command only to the tests of its own package.

#[path = "../../../analyze/tests/command/mod.rs"]
mod analyze;
#[path = "../../../check/tests/command/mod.rs"]
mod check;
#[path = "../../../check/tests/suite/mod.rs"]
mod check_suite;
#[path = "../../../debug/tests/command/mod.rs"]
mod debug;
#[path = "../../../lsp/tests/command/mod.rs"]
mod lsp;

use super::{Folder, example};
use serde_json::Value;

const REDUCE: &str = "--grid 512 --arg out:u32x2 --arg range:u32x512";

/// A plain kernel whose code starts on line 5, with its arguments in `s[0:1]` and its group in `s2`.
fn plain(code: &str) -> String {
    format!(
        ".text\n.globl k\n.p2align 8\nk:\n{}\ns_endpgm\n.rodata\n.p2align 6
        .amdhsa_kernel k
            .amdhsa_user_sgpr_kernarg_segment_ptr 1
            .amdhsa_kernarg_size 8
            .amdhsa_group_segment_fixed_size 1024
            .amdhsa_next_free_sgpr 16
            .amdhsa_next_free_vgpr 16
        .end_amdhsa_kernel
        .amdgpu_metadata
        {{amdhsa.version: [1, 1], amdhsa.kernels: [{{.name: k, .symbol: k.kd, .kernarg_segment_size: 8,
          .kernarg_segment_align: 8, .group_segment_fixed_size: 1024, .private_segment_fixed_size: 0,
          .wavefront_size: 64, .sgpr_count: 22, .vgpr_count: 16, .max_flat_workgroup_size: 256,
          .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}}]}}]}}
        .end_amdgpu_metadata\n",
        code.replace("; ", "\n")
    )
}

impl Folder {
    /// What a command prints with `--json`, for `source` as `k.s`.
    #[track_caller]
    fn json(&self, command: &str, source: &str, options: &str) -> Value {
        self.write("k.s", source);
        let output = self
            .command(&format!("{command} k.s --json {options}"))
            .output()
            .unwrap();
        let report: Value = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
        let has_findings = report["findings"].get(0).is_some();
        assert_eq!(output.status.code(), Some(has_findings.into()));
        report
    }
}

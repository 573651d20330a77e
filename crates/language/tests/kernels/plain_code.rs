//! Variables among plain instructions, such as a compiler's.

use crate::{TARGETS, examples_folder};
use wavesmith_devices::{DeviceKind, DeviceOptions};
use wavesmith_hsaco::{CodeObject, Field};
use wavesmith_isa::Target;
use wavesmith_language::{Emit, Options, assemble};
use wavesmith_runtime::Grid;

/// It stores three times each lane's number, plus 7.
const KERNEL: &str = "kernel k(out: *u32) group(64) {
    vector x @ v3
    v_mul_lo_u32 x, local_id.x, 3
    s_nop 5
    add x, x, 7
    store out[local_id.x], x
}";

/// The kernel in LLVM's syntax, with `edit` in place of its `s_nop`.
fn edited(target: Target, edit: &str) -> String {
    let options = Options {
        emit: Emit::Listing,
        ..Options::for_target(target)
    };
    let listing = String::from_utf8(assemble(KERNEL, &options).unwrap()).unwrap();
    listing.replace("    s_nop 5", edit)
}

/// Strict mode stops a kernel whose descriptor has too few registers.
fn results(target: Target, code_object: &[u8]) -> Vec<u32> {
    let options = DeviceOptions {
        kind: DeviceKind::Strict,
        ..Default::default()
    };
    let agent = options.open(target).unwrap();
    let (kernel, out) = (
        agent.load(code_object).unwrap().kernel("k"),
        agent.allocate(256).unwrap(),
    );
    let dispatch = kernel
        .unwrap()
        .bind(Grid::new([64], [64]), &[(&out).into()]);
    agent
        .create_queue(4)
        .unwrap()
        .run(&dispatch.unwrap())
        .unwrap();
    out.to_vec()
}

#[test]
fn variables_avoid_the_registers_that_are_named_and_are_counted() {
    let edit = "scalar factor[20]
        vector kept = v3
        s_mov_b32 factor[19], 100
        automatic {
            vector many[40]
            for i in range(40) {
                add many[i], v3, i
            }
            for i in range(40) {
                add v3, v3, many[i]
            }
        }
        v_mad_u32_u24 v3, kept, factor[19], v3\n";
    let expected = Vec::from_iter((0..64).map(|lane| 141 * 3 * lane + (0..40).sum::<u32>() + 7));
    for name in TARGETS {
        let target = name.parse().unwrap();
        let (source, options) = (edited(target, edit), Options::for_target(target));
        let code_object =
            assemble(&source, &options).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(results(target, &code_object), expected, "{name}");
        let metadata = CodeObject::parse(&code_object).unwrap().metadata().unwrap();
        let counts = (metadata.kernels[0].vgprs, metadata.kernels[0].sgprs);
        assert!(counts.0 > 41 && counts.1 > 20, "{name}: {counts:?}");

        let emit = Emit::Listing;
        let listing = assemble(
            &source,
            &Options {
                emit,
                ..options.clone()
            },
        )
        .unwrap();
        let again = assemble(listing, &options).unwrap();
        let [first, again] = [&code_object, &again].map(|it| CodeObject::parse(it).unwrap());
        let descriptor = |object: &CodeObject| object.kernels[0].descriptor.bytes()[24..].to_vec();
        assert_eq!(descriptor(&first), descriptor(&again), "{name}");
    }
}

#[test]
fn a_block_may_not_overwrite_what_the_code_after_it_reads() {
    let source = std::fs::read_to_string(examples_folder().join("vector_add.s")).unwrap();
    let low_half = "v_add_u32 v2, vcc, s6, v0\n";
    let block = "automatic {\nvector x\nadd x, v0, 1\n}\n";
    let source = source.replace(low_half, &format!("{low_half}{block}"));
    let message = assemble(source, &Options::default())
        .unwrap_err()
        .to_string();
    assert!(message.contains("this overwrites `vcc`"), "{message}");
}

#[test]
fn a_variable_ends_with_its_function_and_avoids_the_registers_of_callers() {
    let source = |last: &str| {
        format!(
            ".type first,@function\n.type second,@function
            first:\nvector x\nv_mov_b32 x, 1\ns_setpc_b64 s[30:31]
            second:\nv_mov_b32 v0, v1\n{last}\ns_setpc_b64 s[30:31]"
        )
    };
    let options = Options {
        emit: Emit::Listing,
        ..Options::for_target("gfx900".parse().unwrap())
    };
    let listing = String::from_utf8(assemble(source(""), &options).unwrap()).unwrap();
    assert!(listing.contains(" v2, 1"), "{listing}");
    assert!(assemble(source("v_mov_b32 x, 2"), &options).is_err());
}

#[test]
fn version_2_counts_variables_too() {
    let source = ".hsa_code_object_version 2,1
.hsa_code_object_isa 8,0,3,\"AMD\",\"AMDGPU\"
.amdgpu_hsa_kernel k
k:
.amd_kernel_code_t
    workitem_vgpr_count = 1
.end_amd_kernel_code_t
    vector many[9]
    v_mov_b32 many[8], v0
    s_endpgm
.amd_amdgpu_hsa_metadata
Version: [1, 0]
Kernels:
  - Name: k
    SymbolName: 'k@kd'
    CodeProps: { KernargSegmentAlign: 4, WavefrontSize: 64, NumVGPRs: 1, MaxFlatWorkGroupSize: 64 }
.end_amd_amdgpu_hsa_metadata";
    let code_object = assemble(source, &Options::default()).unwrap();
    let object = CodeObject::parse(&code_object).unwrap();
    assert_eq!(object.kernels[0].descriptor.get(Field::VgprCount), 10);
    assert_eq!(object.metadata().unwrap().kernels[0].vgprs, 10);
}

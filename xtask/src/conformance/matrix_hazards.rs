//! The hazards of matrix instructions against clang's code for each pair of them: `flow` finds none
//! that is a fault in it, and asks for more wherever a single wait state is taken out.

use super::Options;
use super::waits::functions;
use crate::test_kernel::TestKernel;
use crate::tools;
use anyhow::{Result, bail, ensure};
use std::{fmt::Write, fs};
use wavesmith_flow::{Function, Graph, Step, missing_wait_states};
use wavesmith_hsaco::CodeObject;
use wavesmith_isa::{Instruction, Op, Operand, Target};

/// A built-in function, the types of A, B and C, the arguments after those, and its targets.
type Product = (&'static str, [&'static str; 3], &'static str, &'static str);

const CDNA: &str = "gfx908 gfx90a gfx942 gfx950";
const CDNA2: &str = "gfx90a gfx942 gfx950";
const CDNA3: &str = "gfx942 gfx950";
const DENSE: &str = ", 0, 0, 0";

#[rustfmt::skip]
const PRODUCTS: &[Product] = &[
    ("mfma_f32_4x4x1f32", ["float", "float", "float4"], DENSE, CDNA),
    ("mfma_f32_16x16x4f32", ["float", "float", "float4"], DENSE, CDNA),
    ("mfma_f32_32x32x2f32", ["float", "float", "float16"], DENSE, CDNA),
    ("mfma_f32_4x4x4f16", ["half4", "half4", "float4"], DENSE, CDNA),
    ("mfma_f32_16x16x16f16", ["half4", "half4", "float4"], DENSE, CDNA),
    ("mfma_f32_32x32x8f16", ["half4", "half4", "float16"], DENSE, CDNA),
    ("mfma_i32_16x16x4i8", ["int", "int", "int16"], DENSE, CDNA),
    ("mfma_f32_32x32x4f16", ["half4", "half4", "float32"], DENSE, CDNA),
    ("mfma_f64_4x4x4f64", ["double", "double", "double"], DENSE, CDNA2),
    ("mfma_f64_16x16x4f64", ["double", "double", "double4"], DENSE, CDNA2),
    ("mfma_f32_16x16x8_xf32", ["float2", "float2", "float4"], DENSE, "gfx942"),
    ("mfma_f32_32x32x16_fp8_bf8", ["long", "long", "float16"], DENSE, CDNA3),
    ("smfmac_f32_16x16x32_f16", ["half4", "half8", "float4"], ", index, 0, 0", CDNA3),
    ("mfma_f32_16x16x32_f16", ["half8", "half8", "float4"], DENSE, "gfx950"),
    ("mfma_scale_f32_32x32x64_f8f6f4", ["int8", "int8", "float16"], ", 0, 2, 0, 0, 0, 0", "gfx950"),
    ("mfma_scale_f32_16x16x128_f8f6f4", ["int8", "int8", "float4"], ", 2, 4, 0, 0, 0, 0", "gfx950"),
    ("wmma_f32_16x16x16_f16_w32", ["half16", "half16", "float8"], "", "gfx1100"),
    ("wmma_f16_16x16x16_f16_w32", ["half16", "half16", "half16"], ", 0", "gfx1100"),
    ("wmma_f32_16x16x16_f16_w32_gfx12", ["half8", "half8", "float8"], "", "gfx1201"),
    ("swmmac_f32_16x16x32_f16_w32", ["half8", "half16", "float8"], ", index", "gfx1201"),
];

const PRELUDE: &str = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef float float32 __attribute__((ext_vector_type(32)));
#define AS(type, x) (*(type *)&(x))
#define IN_ORDER __builtin_amdgcn_sched_barrier(0);
#define KERNEL(name) kernel __attribute__((reqd_work_group_size(64, 1, 1))) \\
    void name(global float32 *all, int index) { \\
    global float32 *own = all + 8 * __builtin_amdgcn_workitem_id_x(); \\
    float32 a = own[0], b = own[1], c = own[2], d = own[3]; IN_ORDER
";

/// Each product that the target has, followed by each use of its result.
pub fn source(target: &str) -> Result<String> {
    let has_it = |product: &&Product| product.3.split(' ').any(|name| name == target);
    let products = &Vec::from_iter(PRODUCTS.iter().filter(has_it));
    let call = |(name, [ta, tb, tc], rest, _): &Product, a: &str, c: &str| {
        let operands = format!("AS({ta}, {a}), AS({tb}, b), AS({tc}, {c}){rest}");
        format!("AS({tc}, {c}) = __builtin_amdgcn_{name}({operands}); IN_ORDER ")
    };
    let store = |product: &Product, c: &str| {
        format!("AS(global {0}, own[0]) = AS({0}, {c});", product.1[2])
    };
    let (mut text, mut count) = (PRELUDE.to_owned(), 0);
    for first in products {
        let mut uses = vec![
            store(first, "c"),
            "own[0][0] = c[0] * c[1]; IN_ORDER".into(),
        ];
        for second in products {
            uses.push(call(second, "a", "c") + &store(second, "c"));
            uses.push(call(second, "c", "d") + &store(second, "d"));
        }
        for following in uses {
            count += 1;
            writeln!(
                text,
                "KERNEL(k{count}) {} {following} }}",
                call(first, "a", "c")
            )?;
        }
    }
    Ok(text)
}

/// An instruction that only takes time, with one wait state less.
fn weakened(target: Target, mut instruction: Instruction) -> Option<Step> {
    match (instruction.op, &mut instruction.src[0]) {
        (Op::s_nop, Operand::Immediate(count @ 1..)) => *count -= 1,
        (Op::s_nop | Op::v_nop, _) => return Some(Step::default()),
        _ => return None,
    }
    Some(Step::new(target, &instruction))
}

/// Returns how many no-ops the object has.
fn check(file: &[u8]) -> Result<usize> {
    let object = CodeObject::parse(file)?;
    let (target, mut count, mut needless) = (object.target, 0, Vec::new());
    for (name, code) in functions(&object) {
        let Function { mut steps, offsets } = Function::decode(target, code)?;
        let graph = Graph::of(&steps);
        let mut practical = steps.clone();
        (practical.iter_mut()).for_each(|step| step.is_judged_by_practice = true);
        if let Some(hazard) = missing_wait_states(target, &practical, &graph).first() {
            let (offset, rule) = (offsets[hazard.second], hazard.rule.name);
            bail!(
                "{name}+{offset:#x} is said to lack {} for: {rule}",
                hazard.missing
            );
        }
        // The manuals ask for some wait states that LLVM does not.
        let lacking = |steps: &[Step]| -> u32 {
            let hazards = missing_wait_states(target, steps, &graph);
            hazards.iter().map(|hazard| u32::from(hazard.missing)).sum()
        };
        let usual = lacking(&steps);
        for (index, &offset) in offsets.iter().enumerate() {
            let (instruction, _) = wavesmith_isa::decode(target, &code[offset as usize..])?;
            if let Some(weaker) = weakened(target, instruction) {
                let whole = std::mem::replace(&mut steps[index], weaker);
                if lacking(&steps) <= usual {
                    needless.push(format!("{name}+{offset:#x}"));
                }
                (steps[index], count) = (whole, count + 1);
            }
        }
    }
    ensure!(count > 0, "clang's code has no no-ops");
    ensure!(
        needless.is_empty(),
        "{} of {count} no-ops can be weakened unseen: {}",
        needless.len(),
        needless.join(" ")
    );
    Ok(count)
}

pub fn run(options: &Options) -> Result<()> {
    let folder = tools::work_folder("matrix_hazards")?;
    let targets = match options.target.as_deref() {
        Some(target) => vec![target],
        None if options.sample => vec!["gfx90a", "gfx1100"],
        None => CDNA.split(' ').chain(["gfx1100", "gfx1201"]).collect(),
    };
    let results = tools::parallel_map(&targets, |target| {
        let [path, object] = ["cl", "hsaco"].map(|form| folder.join(format!("{target}.{form}")));
        fs::write(&path, source(target)?)?;
        TestKernel::read(&path)?.compile(target, "-O3", &object)?;
        check(&fs::read(object)?)
    });
    for (target, result) in targets.iter().zip(&results) {
        match result {
            Ok(count) => eprintln!("{target:<8} each of {count} no-ops is found when weakened"),
            Err(error) => eprintln!("{target:<8} {error:#}"),
        }
    }
    ensure!(
        results.iter().all(Result::is_ok),
        "clang and `flow` disagree"
    );
    Ok(())
}

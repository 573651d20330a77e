//! Random structured programs give what a scalar model gives, packed or not.

use crate::text::disassemble;
use crate::{DEVICES, Loaded, TARGETS, assemble, line};
use fastrand::Rng;
use std::fmt::Write;

/// A work-item's data is the 16 channels of r2 to r5.
type Data = [u32; 16];
type Operation = (&'static str, usize, fn([u32; 3]) -> u32);

const OPERATIONS: [Operation; 7] = [
    ("add_int", 2, |[a, b, _]| a.wrapping_add(b)),
    ("xor_int", 2, |[a, b, _]| a ^ b),
    ("mullo_int", 2, |[a, b, _]| a.wrapping_mul(b)),
    ("lshr_int", 2, |[a, b, _]| a >> (b & 31)),
    ("not_int", 1, |[a, _, _]| !a),
    ("bfi_int", 3, |[a, b, c]| a & b | !a & c),
    (
        "cndge_int",
        3,
        |[a, b, c]| if a as i32 >= 0 { b } else { c },
    ),
];

#[derive(Clone, Copy)]
enum Source {
    Data(usize),
    Number(u32),
}

enum Step {
    Compute(Operation, usize, [Source; 3]),
    /// Under the predicate: if the first is greater than the second, the third is incremented.
    Predicated([usize; 3]),
    /// Swaps the first with the same channel of the register that the second chooses.
    Indexed([usize; 2]),
    /// From the second to the first, through LDS.
    ThroughLds([usize; 2]),
    If([usize; 2], Vec<Step>, Vec<Step>),
    /// As many passes as the low bits of a value say.
    Loop(usize, Vec<Step>),
    Break,
    Continue,
}

fn generate(random: &mut Rng, depth: u32, is_in_loop: bool) -> Vec<Step> {
    let count = random.usize(1..if depth == 0 { 60 } else { 7 });
    let step = |_| {
        let [a, b, c] = [(); 3].map(|()| random.usize(..16));
        match random.u8(..24) {
            0 | 1 if depth < 4 => {
                let [then, otherwise] = [(); 2].map(|()| generate(random, depth + 1, is_in_loop));
                Step::If(
                    [a, b],
                    then,
                    if random.bool() { otherwise } else { Vec::new() },
                )
            }
            2 if depth < 4 => Step::Loop(a, generate(random, depth + 1, true)),
            3 | 4 if is_in_loop => Step::If([a, b], vec![Step::Break], Vec::new()),
            5 if is_in_loop => Step::If([a, b], vec![Step::Continue], Vec::new()),
            6 if is_in_loop && depth > 1 => Step::Break,
            7 => Step::Predicated([a, b, c]),
            8 => Step::Indexed([a, b]),
            9 => Step::ThroughLds([a, b]),
            _ => {
                let second = match random.u8(..4) {
                    0 => Source::Number(random.u32(..)),
                    _ => Source::Data(c),
                };
                let sources = [Source::Data(b), second, Source::Data(random.usize(..16))];
                Step::Compute(random.choice(OPERATIONS).unwrap(), a, sources)
            }
        }
    };
    (0..count).map(step).collect()
}

/// Returns the break or the continue that ended the steps.
fn model<'a>(steps: &'a [Step], data: &mut Data) -> Option<&'a Step> {
    steps.iter().find_map(|step| {
        match *step {
            Step::Compute((_, _, compute), to, sources) => {
                data[to] = compute(sources.map(|source| match source {
                    Source::Data(from) => data[from],
                    Source::Number(number) => number,
                }));
            }
            Step::Predicated([a, b, c]) => {
                data[c] = data[c].wrapping_add((data[a] > data[b]).into())
            }
            Step::Indexed([a, b]) => {
                let other = data[b] as usize % 4 * 4 + a % 4;
                data.swap(a, other);
            }
            Step::ThroughLds([a, b]) => data[a] = data[b],
            Step::If([a, b], ref then, ref otherwise) => {
                return model(if data[a] > data[b] { then } else { otherwise }, data);
            }
            Step::Loop(count, ref body) => {
                (0..data[count] % 4).find(|_| matches!(model(body, data), Some(Step::Break)));
            }
            Step::Break | Step::Continue => return Some(step),
        }
        None
    })
}

fn name(index: usize) -> String {
    format!("r{}.{}", 2 + index / 4, &"xyzw"[index % 4..][..1])
}

/// `loop_end` is the number of the innermost loop's label.
fn emit(steps: &[Step], depth: usize, loop_end: usize, out: &mut String) {
    let label = out.len();
    for (index, step) in steps.iter().enumerate() {
        let id = format!("{label}_{index}_{depth}");
        let nested = |steps, loop_end, out: &mut String| emit(steps, depth + 1, loop_end, out);
        match step {
            Step::Compute((operation, count, _), to, sources) => {
                let sources = sources[..*count].iter().map(|source| match *source {
                    Source::Data(from) => name(from),
                    Source::Number(number) => number.to_string(),
                });
                writeln!(out, "{operation} {}, {}", name(*to), Vec::from_iter(sources).join(", "))
            }
            Step::Predicated(all) => {
                let [a, b, c] = all.map(name);
                writeln!(out, "pred_setgt_uint _.x, {a}, {b} update_pred\nadd_int {c}, {c}, 1 pred_one")
            }
            Step::Indexed(both) => {
                let [a, b] = both.map(name);
                let other = format!("r2[ar]{}", &a[2..]);
                writeln!(
                    out,
                    "and_int r6.x, {b}, 3\nmova_int _.x, r6.x\nmov r6.y, {other}\nmov {other}, {a}\nmov {a}, r6.y"
                )
            }
            Step::ThroughLds(both) => {
                let [a, b] = both.map(name);
                writeln!(out, "lds_write r0.y, {b}\nlds_read_ret r0.y\nmov {a}, oqa_pop")
            }
            Step::If(both, then, otherwise) => {
                let [a, b] = both.map(name);
                *out += &format!("alu_push_before\npred_setgt_uint _.x, {a}, {b} update_exec\n");
                if !otherwise.is_empty() {
                    *out += &format!("jump else_{id}\n");
                    nested(then, loop_end, out);
                    *out += &format!("else_{id}: else after_{id} pop:1\n");
                    nested(otherwise, loop_end, out);
                } else {
                    *out += &format!("jump after_{id} pop:1\n");
                    nested(then, loop_end, out);
                }
                writeln!(out, "pop\nafter_{id}:")
            }
            Step::Loop(count, body) => {
                let (left, end) = (format!("r{}.x", 7 + depth), out.len());
                *out += &format!(
                    "and_int {left}, {}, 3\nloop_start_dx10 after_{id}\ntop_{id}: alu_push_before\n\
                     pred_sete_int _.x, {left}, 0 update_exec\nadd_int {left}, {left}, -1\n\
                     jump body_{id} pop:1\nloop_break end_{end}\npop\nbody_{id}:\n",
                    name(*count)
                );
                nested(body, end, out);
                writeln!(out, "end_{end}: loop_end top_{id}\nafter_{id}:")
            }
            Step::Break => writeln!(out, "loop_break end_{loop_end}"),
            Step::Continue => writeln!(out, "loop_continue end_{loop_end}"),
        }
        .unwrap();
    }
}

const START: &str = "
.r600_kernel random lds:400 registers:12
.pack PACK
    lshl_int r0.y, r0.x, 2
    muladd_uint24 r0.x, r1.x, cb0[1].z, r0.x
    muladd_uint24 r0.z, r0.x, 64, cb0[2].y
.irp row, 0, 1, 2, 3
    vfetch r[2 + \\row].xyzw, r0.z offset:16 * \\row
.endr
";
const END: &str = "
    lshr_int r0.x, r0.z, 2
.irp row, 2, 3, 4, 5
    mem_rat_cacheless store_raw r\\row\\().xyzw, r0
    add_int r0.x, r0.x, 4
.endr
    end
.end_r600_kernel
";

#[test]
fn random_programs_agree_with_a_scalar_model() {
    const GROUP: u32 = 100;
    for seed in 0..45 {
        let mut random = Rng::with_seed(seed);
        let steps = generate(&mut random, 0, false);
        let mut body = String::new();
        emit(&steps, 0, 0, &mut body);
        // In the second group, all lanes agree at every branch.
        let mut items: Vec<Data> = (0..=GROUP)
            .map(|_| [(); 16].map(|()| random.u32(..)))
            .collect();
        items.resize(2 * GROUP as usize, items[GROUP as usize]);
        let mut expected = items.clone();
        expected.iter_mut().for_each(|data| _ = model(&steps, data));

        let target = TARGETS[seed as usize % TARGETS.len()];
        for packs in 0..2 {
            let source = format!("PACK = {packs}{START}{body}{END}");
            let object = assemble(target, &source);
            let (text, undecoded) = disassemble(&object);
            assert!(
                undecoded == 0 && !text.contains("unchecked"),
                "seed {seed}:\n{text}"
            );
            for device in DEVICES {
                let loaded = Loaded::new(device, target, &object);
                let result = loaded
                    .run(line(2 * GROUP, GROUP), items.as_flattened(), &[])
                    .unwrap();
                assert!(
                    result == expected.as_flattened(),
                    "seed {seed} on {device}:\n{source}"
                );
            }
        }
    }
}

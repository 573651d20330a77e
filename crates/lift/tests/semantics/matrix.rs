//! Matrix instructions, on matrices laid out as the manuals and AMD's matrix instruction calculator
//! say. The elements are small, so every order of summing gives the same result.

use crate::case::later_targets_with;
use crate::case::name_of;
use crate::small::Format;
use crate::wide::{self, Checker, Registers, set_item};
use fastrand::Rng;
use wavesmith_isa::{Element, Features, Generation, Matrix, Op, Target, Traits};

const FIRST: [usize; 3] = [64, 72, 32];
const INDICES: usize = 80;
const SCALES: [usize; 2] = [82, 83];

#[derive(Clone, Copy)]
struct Layout {
    target: Target,
    matrix: Matrix,
}

impl Layout {
    /// The item and the lanes of element `k` of row `i` of A, or of column `i` of B. In a sparse A,
    /// `k` counts the elements that are stored.
    fn input(self, of_b: bool, block: usize, i: usize, k: usize) -> (usize, Vec<usize>) {
        let Matrix {
            size,
            depth,
            blocks,
            is_sparse,
            ..
        } = self.matrix;
        let [size, depth, blocks, lanes] =
            [size, depth, blocks, self.target.wave_lanes].map(|it| it as usize);
        let bits = if of_b { self.matrix.b } else { self.matrix.a }.bits() as usize;
        let depth = depth >> u8::from(is_sparse && !of_b);
        let in_order = |count| (0..count).collect();
        // So many elements lie together, and then come other lanes, in this order.
        let (chunk, runs): (_, Vec<_>) = match self.target.generation() {
            Generation::Gfx11 => return (k, (i..lanes).step_by(16).collect()),
            Generation::Gfx12 if bits == 16 => {
                (if is_sparse && of_b { 8 } else { 4 }, in_order(lanes / 16))
            }
            Generation::Gfx12 if lanes == 32 || depth * bits == 64 => (depth / 2, in_order(2)),
            Generation::Gfx12 => (depth / 4, vec![0, 2, 1, 3]),
            _ => {
                let each = depth * size * blocks / 64;
                (
                    if each * bits == 256 { each / 2 } else { each },
                    in_order(64 / size / blocks),
                )
            }
        };
        let lane = i + size * (block + blocks * runs[k / chunk % runs.len()]);
        (k % chunk + chunk * (k / chunk / runs.len()), vec![lane])
    }

    /// The item and the lane of an element of C or D.
    fn output(self, block: usize, i: usize, j: usize) -> (usize, usize) {
        let (size, lanes) = (self.matrix.size as usize, self.target.wave_lanes as usize);
        match (self.target.generation(), self.matrix.result) {
            (Generation::Gfx11, result) => (
                i / (lanes / 16) * (32 / result.bits() as usize),
                (16 * i + j) % lanes,
            ),
            (Generation::Gfx12, _) if lanes == 32 => (i % 8, i / 8 * 16 + j),
            (Generation::Gfx12, _) => (i % 4, i / 4 % 2 * 32 + i / 8 * 16 + j),
            (_, Element::F64) => (i / 4, i % 4 * 16 + 4 * block + j),
            _ if size == 4 => (i, 4 * block + j),
            _ => (
                block * size * size / 64 + i / (256 / size) * 4 + i % 4,
                i / 4 % (64 / size) * size + j,
            ),
        }
    }

    fn code(self, element: Element, value: f64) -> u64 {
        match element {
            Element::F64 => value.to_bits(),
            Element::I32 | Element::I8 | Element::Iu8 | Element::Iu4 => value as i64 as u64,
            _ => Format::named(
                &format!("{element:?}").to_lowercase(),
                self.target.has(Features::OCP_FP8),
            )
            .encode(value, None, false),
        }
    }
}

/// What an instruction's modifiers ask for.
#[derive(Default)]
struct Choices {
    text: String,
    /// Blocks share the A of block `a_block` in runs of 2 to this power.
    shared_log: usize,
    a_block: usize,
    b_lanes: usize,
    key: usize,
    is_signed: [bool; 2],
    is_negated: [bool; 3],
    is_high: bool,
}

impl Choices {
    fn random(op: Op, Layout { target, matrix }: &mut Layout, rng: &mut Rng) -> Self {
        let mut choices = Self {
            is_signed: [true; 2],
            ..Self::default()
        };
        let is_cdna = target.has(Features::CDNA1);
        let list = |bits: &[bool]| {
            format!(
                "{:?}",
                bits.iter().map(|&bit| u8::from(bit)).collect::<Vec<_>>()
            )
        };
        if matrix.a == Element::Chosen {
            let [a, b] = [(); 2].map(|()| rng.usize(..5));
            (matrix.a, matrix.b) = (Element::CHOICES[a], Element::CHOICES[b]);
            let bytes = if name_of(op).contains("scale") {
                "op_sel:[1,0,0] op_sel_hi:[0,1,0]"
            } else {
                ""
            };
            choices.text = format!("{bytes} cbsz:{a} blgp:{b}");
        } else if matrix.is_sparse {
            let keys = match matrix.a {
                Element::Iu4 => {
                    64 / matrix.depth
                        * (1 + u32::from(matrix.depth == 64 && target.wave_lanes == 64))
                }
                _ => 32 * target.wave_lanes / matrix.size / matrix.depth,
            };
            choices.key = rng.usize(..keys as usize);
            if choices.key > 0 {
                choices.text = format!(
                    "{}:{}",
                    if is_cdna { "abid" } else { "index_key" },
                    choices.key
                );
            }
        } else if matrix.a == Element::F64 {
            if target.has(Features::CDNA3) {
                choices.is_negated = [(); 3].map(|()| rng.bool());
                choices.text = format!("neg:{}", list(&choices.is_negated));
            }
        } else if is_cdna {
            choices.shared_log = rng.usize(..=matrix.blocks.ilog2() as usize);
            (choices.a_block, choices.b_lanes) =
                (rng.usize(..1 << choices.shared_log), rng.usize(..8));
            choices.text = format!(
                "cbsz:{} abid:{} blgp:{}",
                choices.shared_log, choices.a_block, choices.b_lanes
            );
        } else if matrix.result != Element::I32 {
            let takes_factors = matrix.a.bits() == 16;
            choices.is_negated = [
                rng.bool() && takes_factors,
                rng.bool() && takes_factors,
                rng.bool(),
            ];
            choices.is_high = target.generation() == Generation::Gfx11
                && matrix.result.bits() == 16
                && rng.bool();
            let [a, b, _] = choices.is_negated;
            let half = if choices.is_high {
                "op_sel:[0,0,1]"
            } else {
                ""
            };
            choices.text = format!(
                "{half} neg_lo:{} neg_hi:{}",
                list(&choices.is_negated),
                list(&[a, b, false])
            );
        }
        if matches!(matrix.a, Element::Iu8 | Element::Iu4) {
            choices.is_signed = [rng.bool(), rng.bool()];
            choices.text += &format!(
                " neg_lo:{}",
                list(&[choices.is_signed[0], choices.is_signed[1], false])
            );
        }
        choices
    }

    fn lane_of_b(&self, lane: usize) -> usize {
        match self.b_lanes {
            0 => lane,
            1 => lane % 32,
            2 => lane % 32 + 32,
            3 => (lane + 16) % 64,
            quarter => lane % 16 + 16 * (quarter - 4),
        }
    }
}

/// Fills A or B, and gives its values by lane and item.
fn fill(
    layout: Layout,
    of_b: bool,
    choices: &Choices,
    registers: &mut Registers,
    rng: &mut Rng,
) -> Vec<[f64; 64]> {
    let (
        Matrix {
            size,
            depth,
            blocks,
            is_sparse,
            ..
        },
        position,
    ) = (layout.matrix, usize::from(of_b));
    let element = [layout.matrix.a, layout.matrix.b][position];
    let mut values = vec![[0.0; 64]; 64];
    let depth = depth >> u8::from(is_sparse && !of_b);
    for index in 0..(blocks * size * depth) as usize {
        let (row, k) = (index / depth as usize, index % depth as usize);
        let value = match layout.matrix.result {
            Element::I32 => f64::from(
                rng.i32(0..1 << element.bits())
                    - (i32::from(choices.is_signed[position]) << (element.bits() - 1)),
            ),
            _ => f64::from(rng.i32(-4..=4)) / 2.0,
        };
        let (item, lanes) = layout.input(of_b, row / size as usize, row % size as usize, k);
        for lane in lanes {
            set_item(
                &mut registers[FIRST[position]..],
                lane,
                item,
                element.bits() as usize,
                layout.code(element, value),
            );
            values[lane][item] = if choices.is_negated[position] {
                -value
            } else {
                value
            };
        }
    }
    values
}

fn check(checker: &mut Checker, op: Op, target: Target, rng: &mut Rng) {
    let mut layout = Layout {
        target,
        matrix: op.matrix().unwrap(),
    };
    let choices = Choices::random(op, &mut layout, rng);
    let (matrix, is_scaled) = (layout.matrix, name_of(op).contains("scale"));
    let [size, depth, blocks] = [matrix.size, matrix.depth, matrix.blocks].map(|it| it as usize);
    let mut before = wide::random(rng);
    let [a, b] = [false, true].map(|of_b| fill(layout, of_b, &choices, &mut before, rng));
    before[INDICES].fill_with(|| {
        (0..8).fold(0, |all, _| {
            all << 4 | rng.choice([4, 8, 12, 9, 13, 14]).unwrap()
        })
    });
    for register in SCALES {
        before[register].fill_with(|| u32::from_le_bytes([(); 4].map(|()| rng.u8(125..130))));
    }

    let mut results = Vec::new();
    let stored = depth >> u8::from(matrix.is_sparse);
    let items = (0..stored)
        .map(|k| layout.input(false, 0, 0, k).0)
        .max()
        .unwrap()
        + 1;
    for (block, i, j) in (0..blocks * size * size)
        .map(|index| (index / size / size, index / size % size, index % size))
    {
        let term = |k: usize| {
            let (item, lanes) = layout.input(
                false,
                block >> choices.shared_log << choices.shared_log | choices.a_block,
                i,
                k,
            );
            let chosen = || {
                k / 2 * 4
                    + (before[INDICES][lanes[0]] >> (2 * (choices.key * items + item)) & 3) as usize
            };
            let (item_of_b, lanes_of_b) =
                layout.input(true, block, j, if matrix.is_sparse { chosen() } else { k });
            let power = |position: usize, row: usize| {
                i32::from(before[SCALES[position]][row + k / 32 * size].to_le_bytes()[1 + position])
                    - 127
            };
            let scale = if is_scaled {
                2f64.powi(power(0, i) + power(1, j))
            } else {
                1.0
            };
            a[lanes[0]][item] * b[choices.lane_of_b(lanes_of_b[0])][item_of_b] * scale
        };
        let addend = f64::from(rng.i32(1..40));
        let sum = (0..stored).map(term).sum::<f64>()
            + if choices.is_negated[2] {
                -addend
            } else {
                addend
            };
        results.push((layout.output(block, i, j), addend, sum));
    }
    let place = |registers: &mut Registers, first: usize, (item, lane): (usize, usize), value| {
        let code = layout.code(matrix.result, value);
        set_item(
            &mut registers[first..],
            lane,
            item + usize::from(choices.is_high),
            matrix.result.bits() as usize,
            code,
        );
    };
    for &(at, addend, _) in &results {
        place(
            &mut before,
            if matrix.is_sparse { 0 } else { FIRST[2] },
            at,
            addend,
        );
    }
    let mut expected = before;
    results
        .iter()
        .for_each(|&(at, _, sum)| place(&mut expected, 0, at, sum));

    let dwords = matrix.dwords(target).map(usize::from);
    let [a, b, c] = [0, 1, 2]
        .map(|position| wide::text(&(FIRST[position]..FIRST[position] + dwords[position])));
    let (name, d, modifiers) = (
        op.spelling(target).unwrap(),
        wide::text(&(0..dwords[2])),
        &choices.text,
    );
    let code = if !target.has(Features::UNIFIED_REGISTERS) && target.has(Features::CDNA1) {
        let each = |form: fn(usize) -> String| (0..dwords[2]).map(form).collect::<String>();
        let [write, read] = [
            each(|r| format!("v_accvgpr_write_b32 a{r}, v{}\n", FIRST[2] + r)),
            each(|r| format!("\nv_accvgpr_read_b32 v{r}, a{r}")),
        ];
        format!(
            "{write}{name} {0}, {a}, {b}, {0} {modifiers}{read}",
            d.replace('v', "a")
        )
    } else if matrix.is_sparse {
        format!("{name} {d}, {a}, {b}, v{INDICES} {modifiers}")
    } else if is_scaled {
        format!(
            "{name} {d}, {a}, {b}, {c}, v{}, v{} {modifiers}",
            SCALES[0], SCALES[1]
        )
    } else {
        format!("{name} {d}, {a}, {b}, {c} {modifiers}")
    };
    checker.check(target, &code, &before, |after| {
        wide::difference(&expected, after)
    });
}

#[test]
fn products() {
    let (mut checker, mut rng) = (Checker::default(), Rng::with_seed(1));
    for &op in Op::ALL.iter().filter(|op| op.is(Traits::MATRIX)) {
        let mut targets: Vec<_> = later_targets_with(op).collect();
        // Layouts are the same on all of CDNA.
        targets.dedup_by_key(|target| (target.generation(), target.has(Features::OCP_FP8)));
        let narrow = targets.iter().filter(|target| target.has(Features::WAVE32));
        targets.extend(
            narrow
                .map(|&target| Target {
                    wave_lanes: 32,
                    ..target
                })
                .collect::<Vec<_>>(),
        );
        let repeats = if name_of(op).ends_with("f8f6f4") {
            4
        } else {
            1
        };
        for target in targets.repeat(repeats) {
            check(&mut checker, op, target, &mut rng);
        }
    }
    checker.finish();
}

//! Recognises the fifteen or so instructions with which compilers take an exact square root.
//!
//! They scale a tiny operand up, refine the hardware's estimate, scale it back, and last of all
//! choose the operand itself if that is zero or infinite. With IEEE's default rounding and with
//! denormals kept, the result is the correctly rounded root, which every back end has.
//!
//! Equal operations have one value. So this finds what the operand would have to be, builds the
//! compiler's steps for it, and sees whether those give the value at hand.

use super::{Alu, Float};
use wavesmith_ir::{self as ir, FloatEnv, FloatOp, HostFloat, IntOp, Val, Width};
use wavesmith_isa::Op::{self, *};

/// The classes of both zeros and of plus infinity, which are their own roots.
const OWN_ROOTS: u32 = 0x260;

/// The plain root, if `value` is the end of such a sequence, or one half of that.
pub(super) fn plain<'b>(alu: Alu<'b>, value: Val<'b>) -> Option<Val<'b>> {
    if alu.op != v_cndmask_b32 || value.op() != ir::Op::Int(IntOp::Select) {
        return None;
    }
    let scaled = value.arg(1);
    let is_product = |value: Val| matches!(value.op(), ir::Op::Float(FloatOp::Mul, _));
    let is_scaling = |value: Val| {
        is_product(value) || matches!(value.op(), ir::Op::HostFloat(HostFloat::Scale, _))
    };
    let (operand, half): (_, fn(Val<'b>) -> Val<'b>) = match scaled.op() {
        ir::Op::Int(IntOp::Select) if is_product(scaled.arg(1)) => (scaled.arg(2), |whole| whole),
        ir::Op::Int(IntOp::Low) if is_scaling(scaled.arg(0)) => (scaled.arg(0).arg(0), Val::low),
        ir::Op::Int(IntOp::High) if is_scaling(scaled.arg(0)) => (scaled.arg(0).arg(0), Val::high),
        _ => return None,
    };
    let (float, steps): (_, fn(Alu<'b>, Val<'b>) -> Option<Val<'b>>) = match operand.width() {
        Width::B64 => (Float::double(alu.mode), double),
        _ => (Float::single(alu.mode), single),
    };
    (float.is_ieee() && half(steps(alu, operand)?) == value)
        .then(|| half(operand.sqrt(FloatEnv::IEEE)))
}

fn step<'b>(alu: Alu<'b>, op: Op, given: &[Val<'b>]) -> Option<Val<'b>> {
    let sources = std::array::from_fn(|at| given[at.min(given.len() - 1)]);
    super::compute_plainly(op, sources, alu.mode, alu.target).ok()
}

/// The estimate is at most one step off, so both its neighbours are tried.
fn single<'b>(alu: Alu<'b>, operand: Val<'b>) -> Option<Val<'b>> {
    let (step, number) = (
        |op, sources: &[_]| step(alu, op, sources),
        |x: f64| operand.like(x),
    );
    let is_tiny = step(v_cmp_gt_f32, &[number(2f64.powi(-96)), operand])?;
    let x = is_tiny.select(step(v_mul_f32, &[number(2f64.powi(32)), operand])?, operand);
    let estimate = step(v_sqrt_f32, &[x])?;
    let mut root = estimate;
    for (neighbour, is_nearer) in [(estimate - 1, v_cmp_ge_f32), (estimate + 1, v_cmp_lt_f32)] {
        let remainder = step(v_fma_f32, &[neighbour.fneg(), estimate, x])?;
        root = step(is_nearer, &[number(0.0), remainder])?.select(neighbour, root);
    }
    let root = is_tiny.select(step(v_mul_f32, &[number(2f64.powi(-16)), root])?, root);
    Some(step(v_cmp_class_f32, &[x, x.builder().b32(OWN_ROOTS)])?.select(x, root))
}

/// Goldschmidt's method, which refines the root and half of its reciprocal together.
fn double<'b>(alu: Alu<'b>, operand: Val<'b>) -> Option<Val<'b>> {
    let (step, half) = (
        |op, sources: &[_]| step(alu, op, sources),
        operand.like(0.5),
    );
    let fma = |a, b, c| step(v_fma_f64, &[a, b, c]);
    let is_tiny = step(v_cmp_gt_f64, &[operand.like(2f64.powi(-767)), operand])?;
    let x = step(v_ldexp_f64, &[operand, is_tiny.select(256, 0)])?;
    let estimate = step(v_rsq_f64, &[x])?;
    let (root, inverse) = (
        step(v_mul_f64, &[x, estimate])?,
        step(v_mul_f64, &[estimate, half])?,
    );
    let error = fma(inverse.fneg(), root, half)?;
    let (mut root, inverse) = (fma(root, error, root)?, fma(inverse, error, inverse)?);
    for _ in 0..2 {
        root = fma(fma(root.fneg(), root, x)?, inverse, root)?;
    }
    let root = step(v_ldexp_f64, &[root, is_tiny.select(-128, 0)])?;
    Some(step(v_cmp_class_f64, &[x, x.builder().b32(OWN_ROOTS)])?.select(x, root))
}

//! Cube map coordinates of a direction.

use super::{Alu, Float};
use wavesmith_ir::{Relation, Val};
use wavesmith_isa::Op::*;

pub(super) fn compute<'b>(alu: Alu<'b>) -> Option<Val<'b>> {
    if !matches!(
        alu.op,
        v_cubeid_f32 | v_cubesc_f32 | v_cubetc_f32 | v_cubema_f32
    ) {
        return None;
    }
    let float = Float::single(alu.mode);
    let env = float.env();
    let [x, y, z] = alu.sources.map(|source| float.flushed_source(source));
    let reaches =
        |a: Val<'b>, b: Val<'b>| a.fabs().compare(Relation::GREATER_OR_EQUAL, b.fabs(), env);
    let by_axis = |along_x: Val<'b>, along_y: Val<'b>, along_z: Val<'b>| {
        (reaches(z, x) & reaches(z, y)).select(along_z, reaches(y, x).select(along_y, along_x))
    };
    let is_negative = |a: Val<'b>| a.compare(Relation::LESS, 0.0, env);
    let face = |axis, positive: f64| is_negative(axis).select(positive + 1.0, positive);
    let signed_by = |axis, a: Val<'b>| is_negative(axis).select(a.fneg(), a);
    Some(float.flushed_result(match alu.op {
        v_cubeid_f32 => by_axis(face(x, 0.0), face(y, 2.0), face(z, 4.0)),
        v_cubesc_f32 => by_axis(signed_by(x, z.fneg()), x, signed_by(z, x)),
        v_cubetc_f32 => by_axis(y.fneg(), signed_by(y, z), y.fneg()),
        _ => by_axis(x, y, z).fmul(2.0, env),
    }))
}

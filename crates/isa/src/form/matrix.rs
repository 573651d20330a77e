//! The forms of matrix instructions.

use super::{Draft, Kind, Role, Slot, Style};
use crate::codes::Class;
use crate::field::{Field, bit, bits};
use crate::{Element, Features, Format, Matrix, Modifier, Type};

const CBSZ: Field = bits(8, 3);
const ABID: Field = bits(11, 4);
const BLGP: Field = bits(61, 3);
/// Set where C and D, A, or B are accumulation registers.
const ACC_RESULT: Field = bit(15);
const ACC_SOURCES: [Field; 2] = [bit(59), bit(60)];

pub(super) fn forms(draft: Draft) -> Vec<Draft> {
    let matrix = draft.op.matrix().expect("the table marks only such names");
    if !draft.has(Features::ACCUMULATORS) {
        return vec![wave_matrix(draft, matrix)];
    }
    let mut forms = Vec::new();
    for accumulates in [!draft.has(Features::UNIFIED_REGISTERS), true] {
        // CDNA1 reads a constant wrongly.
        for adds_constant in [false, !matrix.is_sparse && draft.has(Features::CDNA2)] {
            let form = fused(draft.clone(), matrix, accumulates, adds_constant);
            if forms
                .iter()
                .all(|known: &Draft| known.template != form.template)
            {
                forms.push(form);
            }
        }
    }
    forms
}

/// CDNA's MFMA and SMFMAC.
fn fused(mut draft: Draft, matrix: Matrix, accumulates: bool, adds_constant: bool) -> Draft {
    let fields = &draft.layout.vop3;
    let [a, b, result] = matrix.dwords(draft.target);
    let is_scaled = draft.shape.format == Format::Vop3px;
    let at = |field: Field| field.moved(2 * u8::from(is_scaled));
    let like_result = |slot: &mut Slot| {
        slot.dwords = result;
        if accumulates {
            slot.accumulating();
        }
    };
    if draft.has(Features::UNIFIED_REGISTERS) {
        draft.fix(at(ACC_RESULT), accumulates.into());
    }
    draft.shape.has_restricted_modifiers = true;
    like_result(draft.vgpr(Role::Dst(0), Type::Varies, at(fields.dst)));
    for (index, (dwords, choice)) in [(a, CBSZ), (b, BLGP)].into_iter().enumerate() {
        let field = at(fields.src[index].then(ACC_SOURCES[index]));
        let slot = draft.coded(
            Role::Src(index as u8),
            Type::Varies,
            field,
            Class::VGPR | Class::AGPR,
        );
        slot.dwords = dwords;
        if matrix.a == Element::Chosen {
            (slot.kind, slot.grows) = (Kind::Chosen, at(choice).mask());
        }
    }
    let (third, number) = (Role::Src(2), at(fields.src[2].first(8)));
    draft.fix(at(fields.src[2].nth(8)), (!adds_constant).into());
    if matrix.is_sparse {
        draft.vgpr(third, Type::B32, number);
    } else if adds_constant {
        draft.coded(third, matrix.result_type(), number, Class::INLINE);
    } else {
        like_result(draft.vgpr(third, matrix.result_type(), number));
    }

    if is_scaled {
        let prefix = draft.layout.frame(Format::Vop3p);
        draft.fix(at(bits(23, 9)), prefix.prefix >> 23);
        draft.fix(at(ABID), 1);
        for (index, field) in [3, 4].into_iter().zip(fields.src) {
            draft.coded(
                Role::Src(index),
                Type::B32,
                field,
                Class::VGPR | Class::INLINE,
            );
        }
        draft.modifier(Modifier::OpSel, Style::List(3), fields.op_sel.first(2), 0);
        draft.modifier(
            Modifier::OpSelHi,
            Style::List(3),
            fields.op_sel_hi.first(2),
            0b11,
        );
    }
    draft.number(Modifier::Cbsz, at(CBSZ));
    if matrix.a != Element::Chosen {
        draft.number(Modifier::Abid, ABID);
    }
    if matrix.a == Element::F64 && draft.has(Features::CDNA3) {
        draft.modifier(Modifier::MatrixNeg, Style::List(3), BLGP, 0);
    } else if !matrix.is_sparse {
        draft.number(Modifier::Blgp, at(BLGP));
    }
    if is_scaled {
        // LLVM 22 leaves these bits clear, and AMD's aiter library has both set.
        draft.number(Modifier::UnusedSel, bits(13, 2));
    }
    draft
}

/// RDNA's WMMA and SWMMAC.
fn wave_matrix(mut draft: Draft, matrix: Matrix) -> Draft {
    let fields = &draft.layout.vop3;
    let [a, b, result] = matrix.dwords(draft.target);
    draft.vgpr(Role::Dst(0), Type::Varies, fields.dst).dwords = result;
    for (index, dwords) in [a, b].into_iter().enumerate() {
        draft
            .coded(
                Role::Src(index as u8),
                Type::Varies,
                fields.src[index],
                Class::VGPR,
            )
            .dwords = dwords;
    }
    match matrix.is_sparse {
        true => _ = draft.coded(Role::Src(2), Type::B32, fields.src[2], Class::VGPR),
        false => {
            let accepts = Class::VGPR | Class::INLINE;
            draft
                .coded(Role::Src(2), matrix.result_type(), fields.src[2], accepts)
                .dwords = result;
        }
    }
    draft.template |= fields.op_sel_hi.mask();

    let is_replicated = Matrix::is_replicated(draft.target);
    if is_replicated && matrix.result.bits() == 16 {
        draft.modifier(Modifier::OpSel, Style::List(3), fields.op_sel.first(3), 0);
        draft.modifier(Modifier::OpSelHi, Style::List(3), fields.op_sel_hi, 0b111);
    }
    if matrix.is_sparse {
        // A register of indices serves several instructions, unless one needs it whole.
        let keys = 32 * draft.target.wave_lanes / (matrix.size * matrix.depth);
        let keys = if matrix.a == Element::Iu4 {
            keys.min(2)
        } else {
            keys
        };
        draft.number(Modifier::IndexKey, fields.op_sel.first(keys.ilog2() as u8));
    }
    let is_integer = matrix.result == Element::I32;
    let signed = match matrix.a.bits() {
        _ if is_replicated => [0b111; 2],
        _ if is_integer => [0b011, 0],
        16 => [0b111; 2],
        _ => [0b100; 2],
    };
    let sources = if matrix.is_sparse { 0b011 } else { 0b111 };
    for ((modifier, field), bits) in [
        (Modifier::Neg, fields.neg),
        (Modifier::NegHi, fields.neg_hi),
    ]
    .into_iter()
    .zip(signed)
    {
        if bits & sources != 0 {
            draft.modifier(modifier, Style::List(3), field, 0);
            draft.only(bits & sources);
        }
    }
    if is_integer {
        draft.flag(Modifier::Clamp, fields.clamp);
    }
    draft
}

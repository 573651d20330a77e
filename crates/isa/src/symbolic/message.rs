//! `sendmsg(MSG_GS, GS_OP_EMIT, 0)`

use super::{Named, name_of, name_or_number, on};
use crate::Generation::Gfx11;
use crate::InstructionSet;
use crate::field::{Bits, Field, bits};
use crate::line::Line;
use crate::parse::{Cursor, Parse};

/// The message, its operation and its stream. RDNA3 has more messages, and nothing else.
fn fields(set: &InstructionSet) -> [Field; 3] {
    match set.target.generation() >= Gfx11 {
        true => [bits(0, 8), Field::NONE, Field::NONE],
        false => [bits(0, 4), bits(4, 3), bits(8, 2)],
    }
}

const GS: u32 = 2;
const GS_DONE: u32 = 3;
const SYSMSG: u32 = 15;

const MESSAGES: &[Named] = &[
    (1, "MSG_INTERRUPT", on!(Gfx6)),
    (GS, "MSG_GS", on!(Gfx6..=Gfx10)),
    (GS_DONE, "MSG_GS_DONE", on!(Gfx6..=Gfx10)),
    (2, "MSG_HS_TESSFACTOR", on!(Gfx11)),
    (3, "MSG_DEALLOC_VGPRS", on!(Gfx11)),
    (4, "MSG_SAVEWAVE", on!(Gfx8..=Gfx10)),
    (5, "MSG_STALL_WAVE_GEN", on!(Gfx9..=Gfx11)),
    (6, "MSG_HALT_WAVES", on!(Gfx9..=Gfx11)),
    (7, "MSG_ORDERED_PS_DONE", on!(Gfx9..=Gfx10)),
    (8, "MSG_EARLY_PRIM_DEALLOC", on!(Gfx9..=Gfx10)),
    (9, "MSG_GS_ALLOC_REQ", on!(Gfx9)),
    (10, "MSG_GET_DOORBELL", on!(Gfx9..=Gfx10)),
    (11, "MSG_GET_DDID", on!(Gfx10..=Gfx10)),
    (SYSMSG, "MSG_SYSMSG", on!(Gfx6..=Gfx10)),
    (128, "MSG_RTN_GET_DOORBELL", on!(Gfx11)),
    (129, "MSG_RTN_GET_DDID", on!(Gfx11)),
    (130, "MSG_RTN_GET_TMA", on!(Gfx11)),
    (131, "MSG_RTN_GET_REALTIME", on!(Gfx11)),
    (132, "MSG_RTN_SAVE_WAVE", on!(Gfx11)),
    (133, "MSG_RTN_GET_TBA", on!(Gfx11)),
    (134, "MSG_RTN_GET_TBA_TO_PC", on!(Gfx11)),
    (135, "MSG_RTN_GET_SE_AID_ID", on!(Gfx12)),
];

const GS_OPERATIONS: &[Named] = &[
    (0, "GS_OP_NOP", on!(Gfx6)),
    (1, "GS_OP_CUT", on!(Gfx6)),
    (2, "GS_OP_EMIT", on!(Gfx6)),
    (3, "GS_OP_EMIT_CUT", on!(Gfx6)),
];

const SYSTEM_OPERATIONS: &[Named] = &[
    (1, "SYSMSG_OP_ECC_ERR_INTERRUPT", on!(Gfx6)),
    (2, "SYSMSG_OP_REG_RD", on!(Gfx6)),
    (4, "SYSMSG_OP_TTRACE_PC", on!(Gfx6)),
    (3, "SYSMSG_OP_HOST_TRAP_ACK", on!(Gfx6..=Gfx8)),
];

fn operations(id: u32, set: &InstructionSet) -> &'static [Named] {
    match id {
        _ if set.target.generation() >= Gfx11 => &[],
        GS => &GS_OPERATIONS[1..],
        GS_DONE => GS_OPERATIONS,
        SYSMSG => SYSTEM_OPERATIONS,
        _ => &[],
    }
}

fn takes_stream(id: u32, operation: u32) -> bool {
    matches!(id, GS | GS_DONE) && operation != 0
}

/// Whether the message has this operation and stream.
fn is_defined(set: &InstructionSet, id: u32, operation: u32, stream: u32) -> bool {
    let has_operation = match operations(id, set) {
        [] => operation == 0,
        operations => name_of(operations, operation, set.target).is_some(),
    };
    has_operation && (stream == 0 || takes_stream(id, operation))
}

pub(super) fn print(line: &mut Line, set: &InstructionSet, value: u32) {
    if Bits::from(value) & !fields(set).map(Field::mask).iter().sum::<Bits>() != 0 {
        return line.decimal(value);
    }
    let [id, operation, stream] = fields(set).map(|field| field.get(value.into()));
    line.text("sendmsg(");
    match name_of(MESSAGES, id, set.target).filter(|_| is_defined(set, id, operation, stream)) {
        Some(name) => {
            line.text(name);
            if let Some(name) = name_of(operations(id, set), operation, set.target) {
                line.text(", ");
                line.text(name);
            }
            if takes_stream(id, operation) {
                line.text(", ");
                line.decimal(stream);
            }
        }
        None => {
            for number in [id, operation, stream] {
                line.decimal(number);
                line.text(", ");
            }
            line.drop_last(2);
        }
    }
    line.byte(b')');
}

pub(super) fn parse(cursor: &mut Cursor) -> Parse<Option<u32>> {
    let start = cursor.start();
    if !cursor.eat_call("sendmsg") {
        return Ok(None);
    }
    let [id_field, operation_field, stream_field] = fields(cursor.set);
    let (id, is_named) = name_or_number(cursor, MESSAGES, id_field.max())?;
    let (mut operation, mut stream) = (0, 0);
    if cursor.eat(b',') {
        (operation, _) = name_or_number(cursor, operations(id, cursor.set), operation_field.max())?;
        if cursor.eat(b',') {
            stream = cursor.number_up_to(stream_field.max())?;
        }
    }
    cursor.expect(b')')?;
    if is_named && !is_defined(cursor.set, id, operation, stream) {
        return cursor.fail_from(start, "this message has no such operation or stream");
    }
    let word = id_field.place(id) | operation_field.place(operation) | stream_field.place(stream);
    Ok(Some(word as u32))
}

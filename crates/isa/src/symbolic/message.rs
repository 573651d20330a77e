//! `sendmsg(MSG_GS, GS_OP_EMIT, 0)`

use super::{Named, name_of, name_or_number};
use crate::Generation::{Gfx6, Gfx8, Gfx9};
use crate::InstructionSet;
use crate::field::{Field, bits};
use crate::line::Line;
use crate::parse::{Cursor, Parse};

const ID: Field = bits(0, 4);
const OPERATION: Field = bits(4, 3);
const STREAM: Field = bits(8, 2);

const GS: u32 = 2;
const GS_DONE: u32 = 3;
const SYSMSG: u32 = 15;

const MESSAGES: &[Named] = &[
    (1, "MSG_INTERRUPT", Gfx6),
    (GS, "MSG_GS", Gfx6),
    (GS_DONE, "MSG_GS_DONE", Gfx6),
    (4, "MSG_SAVEWAVE", Gfx8),
    (5, "MSG_STALL_WAVE_GEN", Gfx9),
    (6, "MSG_HALT_WAVES", Gfx9),
    (7, "MSG_ORDERED_PS_DONE", Gfx9),
    (8, "MSG_EARLY_PRIM_DEALLOC", Gfx9),
    (9, "MSG_GS_ALLOC_REQ", Gfx9),
    (10, "MSG_GET_DOORBELL", Gfx9),
    (SYSMSG, "MSG_SYSMSG", Gfx6),
];

const GS_OPERATIONS: &[Named] = &[
    (0, "GS_OP_NOP", Gfx6),
    (1, "GS_OP_CUT", Gfx6),
    (2, "GS_OP_EMIT", Gfx6),
    (3, "GS_OP_EMIT_CUT", Gfx6),
];

/// GCN5 dropped the last.
const SYSTEM_OPERATIONS: &[Named] = &[
    (1, "SYSMSG_OP_ECC_ERR_INTERRUPT", Gfx6),
    (2, "SYSMSG_OP_REG_RD", Gfx6),
    (4, "SYSMSG_OP_TTRACE_PC", Gfx6),
    (3, "SYSMSG_OP_HOST_TRAP_ACK", Gfx6),
];

fn operations(id: u32, set: &InstructionSet) -> &'static [Named] {
    match id {
        GS => &GS_OPERATIONS[1..],
        GS_DONE => GS_OPERATIONS,
        SYSMSG if set.target.generation() >= Gfx9 => &SYSTEM_OPERATIONS[..3],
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
        operations => name_of(operations, operation, set).is_some(),
    };
    has_operation && (stream == 0 || takes_stream(id, operation))
}

pub(super) fn print(line: &mut Line, set: &InstructionSet, value: u32) {
    if u64::from(value) & !(ID.mask() | OPERATION.mask() | STREAM.mask()) != 0 {
        return line.decimal(value);
    }
    let [id, operation, stream] = [ID, OPERATION, STREAM].map(|field| field.get(value.into()));
    line.text("sendmsg(");
    match name_of(MESSAGES, id, set).filter(|_| is_defined(set, id, operation, stream)) {
        Some(name) => {
            line.text(name);
            if let Some(name) = name_of(operations(id, set), operation, set) {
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
    let (id, is_named) = name_or_number(cursor, MESSAGES, ID.max())?;
    let (mut operation, mut stream) = (0, 0);
    if cursor.eat(b',') {
        (operation, _) = name_or_number(cursor, operations(id, cursor.set), OPERATION.max())?;
        if cursor.eat(b',') {
            stream = cursor.number_up_to(STREAM.max())?;
        }
    }
    cursor.expect(b')')?;
    if is_named && !is_defined(cursor.set, id, operation, stream) {
        return cursor.fail_from(start, "this message has no such operation or stream");
    }
    let word = ID.place(id) | OPERATION.place(operation) | STREAM.place(stream);
    Ok(Some(word as u32))
}

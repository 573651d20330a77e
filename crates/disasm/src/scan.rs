//! Finds the places that code refers to without a relocation.

use wavesmith_isa::{Format, InstructionSet, Op, Operand, decode};

/// Offsets are from the start of the scanned code.
pub enum Finding {
    Branch {
        target: i64,
    },
    /// `s_getpc_b64`, and then a 64-bit constant added to its result.
    Relative(Relative),
}

pub struct Relative {
    /// What `s_getpc_b64` gives.
    pub pc: usize,
    pub target: i64,
    /// Where the constant's low half is, and its high half unless that is inline.
    pub low: usize,
    pub high: Option<usize>,
    /// Older compilers subtract to jump backwards.
    pub subtracts: bool,
}

pub fn scan(set: &InstructionSet, code: &[u8], mut found: impl FnMut(Finding)) {
    const BLOCK: usize = 256;
    let ((dwords, _), mut boundary) = (code.as_chunks(), 0);
    // Stepping from one instruction to the next is a chain of dependent loads. Sifting all dwords
    // without a branch, and then asking about the few that matter, is several times quicker.
    for (block, first) in dwords.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
        let (mut candidates, mut count) = ([0; BLOCK], 0);
        for (index, &dword) in block.iter().enumerate() {
            let format = set.format(u32::from_le_bytes(dword));
            candidates[count % BLOCK] = index as u8;
            count += usize::from(matches!(
                format,
                Some(Format::Sopp | Format::Sopk | Format::Sop1)
            ));
        }
        for index in candidates[..count]
            .iter()
            .map(|&index| first + usize::from(index))
        {
            if let Some(finding) = examine(set, code, 4 * index) {
                boundary = set.next_boundary(code, boundary, 4 * index);
                if boundary == 4 * index {
                    found(finding);
                }
            }
        }
    }
}

fn examine(set: &InstructionSet, code: &[u8], at: usize) -> Option<Finding> {
    let encoded = set.fetch(&code[at..]).ok()?;
    let next = at + encoded.length();
    if let Some(offset) = encoded.branch_offset() {
        let target = next as i64 + i64::from(offset);
        return Some(Finding::Branch { target });
    }
    if encoded.op() != Op::s_getpc_b64 || !encoded.is_canonical() {
        return None;
    }
    match encoded.instruction().dst[0] {
        Operand::Scalar { first, .. } => follow_pc(set, code, next, first).map(Finding::Relative),
        _ => None,
    }
}

/// Matches the two additions at `pc`, which must be to the pair that starts at `register`.
fn follow_pc(set: &InstructionSet, code: &[u8], pc: usize, register: u8) -> Option<Relative> {
    // RDNA's compilers put waits between them, and RDNA4's extend the address's sign first.
    const MOST_BETWEEN: usize = 4;
    let step = |from: usize, first: u8| {
        let decoded = |at| Some((at, decode(set.target(), code.get(at..)?).ok()?.0));
        let is_between = |op| {
            matches!(
                op,
                Op::s_waitcnt_depctr | Op::s_delay_alu | Op::s_sext_i32_i16
            )
        };
        let mut places = (from..).step_by(4).take(MOST_BETWEEN).map_while(decoded);
        let (at, instruction) = places.find(|(_, instruction)| !is_between(instruction.op))?;
        let reads_it = instruction.src[0] == Operand::Scalar { first, count: 1 };
        reads_it.then_some((at + 4, instruction.op, instruction.src[1]))
    };
    let (low_at, low_op, Operand::Literal(low)) = step(pc, register)? else {
        return None;
    };
    let (high_at, high_op, high) = step(low_at + 4, register.checked_add(1)?)?;
    let subtracts = match (low_op, high_op) {
        (Op::s_add_u32, Op::s_addc_u32) => false,
        (Op::s_sub_u32, Op::s_subb_u32) if high == Operand::Integer(0) => true,
        _ => return None,
    };
    let high_bits = high.constant_bits(wavesmith_isa::Type::B32)?;
    let distance = (high_bits << 32 | u64::from(low)) as i64;
    Some(Relative {
        pc,
        target: (pc as i64).checked_add(if subtracts { -distance } else { distance })?,
        low: low_at,
        high: matches!(high, Operand::Literal(_)).then_some(high_at),
        subtracts,
    })
}

//! Finds the places that code refers to without a relocation.

use wavesmith_flow::Relative;
use wavesmith_isa::{Format, InstructionSet, Op};

/// Offsets are from the start of the scanned code.
pub enum Finding {
    Branch {
        target: i64,
    },
    /// `s_getpc_b64`, and then a 64-bit constant added to its result.
    Relative(Relative),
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
    Relative::at(set.target(), code, at).map(Finding::Relative)
}

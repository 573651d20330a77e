//! Finds the places that code refers to without a relocation.

use std::sync::LazyLock;
use wavesmith_flow::Relative;
use wavesmith_isa::{Format, InstructionSet, Op, Type};

/// Offsets are from the start of the scanned code.
pub enum Finding {
    Branch {
        target: i64,
    },
    /// `s_getpc_b64`, and then a 64-bit constant added to its result.
    Relative(Relative),
}

/// How many dwords are sifted at a time. A `u8` can index them.
const BLOCK: usize = 256;

/// The indexes that pass a test. Each is stored, and the next overwrites it unless it passed.
#[inline(always)]
fn sift(
    passed: &mut [u8; BLOCK],
    indexes: impl Iterator<Item = u8>,
    test: impl Fn(u8) -> bool,
) -> &[u8] {
    let mut count = 0;
    for index in indexes {
        passed[count % BLOCK] = index;
        count += usize::from(test(index));
    }
    &passed[..count]
}

pub fn scan(set: &InstructionSet, code: &[u8], mut found: impl FnMut(Finding)) {
    let ((dwords, _), mut boundary) = (code.as_chunks(), 0);
    // Walking from one instruction to the next is slow, since each step needs the length that the
    // last one found. So every dword is tested as if it began an instruction, with no branch on the
    // result, and only for the few that pass do we find out whether they really do.
    static MATTERS: LazyLock<Vec<bool>> = LazyLock::new(|| {
        let matters = |op: &Op| op.src_types().contains(&Type::Label) || *op == Op::s_getpc_b64;
        Op::ALL.iter().map(matters).collect()
    });
    let matters = &MATTERS[..];
    for (block, first) in dwords.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
        let dword = |index: u8| u32::from_le_bytes(block[usize::from(index)]);
        let [mut scalars, mut candidates] = [[0; BLOCK]; 2];
        let scalars = sift(
            &mut scalars,
            (0..block.len()).map(|index| index as u8),
            |index| {
                matches!(
                    set.format(dword(index)),
                    Some(Format::Sopp | Format::Sopk | Format::Sop1)
                )
            },
        );
        let candidates = sift(&mut candidates, scalars.iter().copied(), |index| {
            set.op(dword(index)).is_some_and(|op| matters[op as usize])
        });
        for index in candidates.iter().map(|&index| first + usize::from(index)) {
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

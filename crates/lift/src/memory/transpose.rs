//! Loads that transpose tiles of a matrix among neighbouring lanes.

use super::{Address, Transfer};
use crate::bits;
use crate::wave::Wave;
use wavesmith_ir::Val;

/// Takes what each run of `run` lanes loaded as the rows of a matrix with `run` columns, and gives
/// each lane a column. `column` is the lane whose column each lane gets.
///
/// The manuals define these loads only for a full wave. Here a lane that is not `active` gives
/// zeros, so that every device has the same result.
fn transposed<'b>(
    loaded: &[Val<'b>],
    active: Val<'b>,
    bits: u32,
    run: u32,
    column: Val<'b>,
) -> Vec<Val<'b>> {
    let loaded: Vec<_> = loaded
        .iter()
        .map(|&dword| active.select(dword, 0))
        .collect();
    let count = loaded.len() as u32 * 32 / bits;
    let item = |row: u32| {
        let index = (column & (run - 1)) + row * run;
        let from = (column & !(run - 1)) | (index >> count.ilog2());
        let dwords: Vec<_> = loaded.iter().map(|dword| dword.read_lane(from)).collect();
        let first = (index & (count - 1)) * bits;
        let dword = |at: Val<'b>| {
            let others = (1..).zip(&dwords[1..]);
            others.fold(dwords[0], |chosen, (number, &dword)| {
                at.equals(number).select(dword, chosen)
            })
        };
        match 32 % bits {
            0 => dword(first >> 5) >> first,
            _ => bits::funnel_right(dword((first >> 5) + 1), dword(first >> 5), first),
        }
        .field(0, bits)
    };
    bits::pack_items(&(0..count).map(item).collect::<Vec<_>>(), bits)
}

/// CDNA's `ds_read_*_tr_*`, whose elements have `bits` bits.
pub(super) fn from_lds<'b>(wave: &mut Wave<'b>, loaded: &[Val<'b>], bits: u32) -> Vec<Val<'b>> {
    transposed(loaded, wave.active_lanes(), bits, 16, wave.b.lane_id())
}

/// RDNA's `global_load_tr_*`. Only 32 lanes load, and in a wider wave the others take half of
/// each column.
pub(super) fn from_global<'b>(
    wave: &Wave<'b>,
    mut address: Address<'b>,
    transfer: Transfer,
    bits: u32,
) -> Vec<Val<'b>> {
    let lane = wave.b.lane_id();
    let active = address.active;
    address.active = active & lane.lt_u(32);
    let columns = transposed(&address.access(transfer, &[]), active, bits, 8, lane & 31);
    if wave.b.wave_lanes() == 32 {
        return columns;
    }
    let (lower, upper) = columns.split_at(columns.len() / 2);
    lower
        .iter()
        .zip(upper)
        .map(|(&lower, &upper)| lane.lt_u(32).select(lower, upper))
        .collect()
}

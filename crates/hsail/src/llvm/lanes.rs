//! Operations across the lanes of a wave.

use super::{
    WAVE_LANES,
    builder::{Ty, Value},
    function::Function,
};
use crate::{Checked, brig::*};
use wavesmith_isa::Op;

impl<'b> Function<'b> {
    pub fn across_lanes(&self, i: &Instruction) -> Checked {
        let b = self.b;
        let value = match i.opcode {
            Opcode::LaneId => self.count_below(b.int(64, -1)),
            Opcode::ActiveLaneId => self.count_below(self.ballot(b.int(1, 1))),
            Opcode::ActiveLaneCount => {
                let mask = self.ballot(self.source(i, 1, Type::B1)?);
                mask.apply("ctpop", &[]).to(32)
            }
            Opcode::ActiveLaneMask => {
                let (mask, none) = (self.ballot(self.source(i, 1, Type::B1)?), b.int(64, 0));
                return self.write_all(i, &[mask, none, none, none]);
            }
            _ => {
                let [value, lane, identity, takes_identity] =
                    self.sources(i, [i.ty, Type::U32, i.ty, Type::B1])?;
                let dwords = value.to(i.ty.bits.max(32)).split(32);
                let fetched = self.permute(&dwords, lane & i128::from(WAVE_LANES - 1));
                takes_identity.select(identity, Value::join(&fetched).to(i.ty.bits))
            }
        };
        self.result(i, value)
    }

    fn ballot(&self, condition: Value) -> Value<'b> {
        self.b.intrinsic(Ty::Int(64), "amdgcn.ballot", &[condition])
    }

    /// The bits of `mask` that belong to lower lanes.
    fn count_below(&self, mask: Value<'b>) -> Value<'b> {
        let halves = mask.split(32);
        let low = halves[0].apply("amdgcn.mbcnt.lo", &[self.b.int(32, 0)]);
        halves[1].apply("amdgcn.mbcnt.hi", &[low])
    }

    /// Each lane gets the dwords of the lane that it names.
    fn permute(&self, dwords: &[Value<'b>], lane: Value<'b>) -> Vec<Value<'b>> {
        let b = self.b;
        if Op::ds_bpermute_b32.exists_on(self.unit.options.target) {
            let fetch = |&dword| (lane * 4).apply("amdgcn.ds.bpermute", &[dword]);
            return dwords.iter().map(fetch).collect();
        }
        // GCN2 can read only one lane at a time, so the whole wave visits each active one.
        let (waiting, results): (_, Vec<_>) = (
            b.variable(64),
            dwords.iter().map(|_| b.variable(32)).collect(),
        );
        waiting.store(self.ballot(b.int(1, 1)));
        b.repeat_until(|| {
            let lanes = waiting.load(64);
            let first = lanes.apply("cttz", &[b.int(1, 1)]).to(32);
            for (dword, result) in dwords.iter().zip(&results) {
                let fetched = dword.apply("amdgcn.readlane", &[first]);
                result.store(lane.is("eq", first).select(fetched, result.load(32)));
            }
            let rest = lanes & (lanes - 1);
            waiting.store(rest);
            (rest.is("eq", 0), ())
        });
        results.iter().map(|result| result.load(32)).collect()
    }
}

//! What an image instruction does to the registers and to memory.

use super::access::{Access, Address};
use crate::case::Case;
use crate::kernel::State;
use crate::memory::{atomic, write};
use crate::number::F32;
use wavesmith_isa::{Generation, Op, Traits};

impl Access {
    fn store(self, state: &mut State, lane: usize, at: usize) {
        let (image, typed) = (self.image(state), self.image(state).typed());
        let given = |index: usize| match (self.d16, self.is_packed()) {
            (false, _) => state.v[8 + index][lane],
            (true, false) => typed.widen(state.v[8 + index][lane]),
            (true, true) => typed.widen(state.v[8 + index / 2][lane] >> (16 * (index % 2))),
        };
        let is_rdna4 = self.target.generation() == Generation::Gfx12;
        let mut channels = [if is_rdna4 { given(0) } else { 0 }; 4];
        self.masked()
            .enumerate()
            .for_each(|(index, channel)| channels[channel] = given(index));
        let element = match self.has(&["pck"]) {
            true => channels
                .iter()
                .rfold(0, |all, &dword| all << 32 | u128::from(dword)),
            false => typed.store(typed.unselect(image.selectors, channels)),
        };
        write(&mut state.memory, at, typed.bytes(), element);
    }

    fn update(self, state: &mut State, lane: usize, at: Option<usize>) {
        let (bytes, old) = (self.atomic_bytes(), self.image(state).element(state, at));
        let [a, b] =
            [0, 1].map(|operand| state.vector(8 + operand * bytes / 4, bytes / 4, lane) as u64);
        if let Some(at) = at {
            let new = match bytes {
                4 => atomic(self.op, state.mode, old as u64, a, b),
                _ if self.op == Op::image_atomic_add => (old as u64).wrapping_add(a),
                _ => {
                    if old as u64 == b {
                        a
                    } else {
                        old as u64
                    }
                }
            };
            write(&mut state.memory, at, bytes, new.into());
        }
        state.set_vector(8, bytes / 4, lane, old);
    }

    fn load(self, state: &State, address: &Address, at: Option<usize>) -> Vec<u32> {
        let image = self.image(state);
        let (element, spare) = (
            image.element(state, at),
            32usize.saturating_sub(8 * image.typed().bytes()),
        );
        let mut dwords = [0, 32, 64, 96].map(|bit| (element >> bit) as u32);
        let level = image.first_level + address.level as usize;
        let all = match () {
            _ if self.has(&["resinfo"]) => {
                let [width, height, slices] = image
                    .size_at(level)
                    .map(|size| size as u32 * u32::from(level <= image.last_level));
                let levels = (image.last_level - image.first_level) as u32 + 1;
                [
                    width,
                    if self.kind == 4 { slices } else { height },
                    slices,
                    levels,
                ]
            }
            _ if self.has(&["sgn"]) => {
                dwords[0] = ((dwords[0] << spare) as i32 >> spare) as u32;
                dwords
            }
            _ if self.has(&["pck"]) => dwords,
            _ => image.channels(state, at),
        };
        self.masked().map(|channel| all[channel]).collect()
    }

    fn model(self, state: &mut State, outcome: &State) {
        let (image, typed) = (self.image(state), self.image(state).typed());
        for lane in state.active_lanes() {
            let address = self.address(state, lane);
            let index = address.position.map(|index| index as i64);
            let at = image.find(image.first_level + address.level as usize, index);
            let mut values = match () {
                _ if self.samples() => self.sample(state, &address),
                _ if self.op.is(Traits::STORES) => {
                    at.inspect(|&at| self.store(state, lane, at));
                    continue;
                }
                _ if self.op.is(Traits::ATOMIC) => {
                    self.update(state, lane, at);
                    continue;
                }
                _ => self.load(state, &address, at),
            };
            if self.d16 {
                let halves = Vec::from_iter(values.iter().map(|&value| typed.to_half(value)));
                let dwords = halves.chunks(1 + usize::from(self.is_packed()));
                values = Vec::from_iter(
                    dwords.map(|it| it.iter().rfold(0, |all, half| all << 16 | half)),
                );
            }
            for (register, value) in (8..).zip(values) {
                // The manuals do not say how a filter rounds.
                let real = outcome.v[register][lane];
                let is_close = (F32.decode(real.into()) - F32.decode(value.into())).abs() < 1e-6;
                let may_round = self.samples() && !self.d16 && !typed.is_integer();
                state.v[register][lane] = if may_round && is_close { real } else { value };
            }
        }
    }

    pub fn case(self) -> Case {
        Case::new(self.target, self.code(), move |state, outcome| {
            self.model(state, outcome)
        })
        .given(move |state, rng| self.prepare(state, rng))
    }
}

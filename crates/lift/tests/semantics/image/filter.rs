//! What a sample or a gather returns.

use super::access::{Access, Address};
use super::descriptor::{Image, KINDS};
use super::sampler::Sampler;
use crate::kernel::State;
use wavesmith_isa::Traits;

impl Access {
    /// Each level that is read with its weight, and whether the filter is linear.
    fn levels(
        self,
        image: Image,
        sampler: Sampler,
        address: &Address,
    ) -> ([(usize, f64); 2], bool) {
        let size = image.size_at(image.first_level).map(|size| {
            if sampler.is_normalized {
                size as f64
            } else {
                1.0
            }
        });
        let length = |way: [f32; 3]| {
            (0..3)
                .map(|axis| (f64::from(way[axis]) * size[axis]).powi(2))
                .sum::<f64>()
                .sqrt()
        };
        let fixed = |detail: f64| (detail * 256.0).round_ties_even() / 256.0;
        let (given, bias) = (fixed(address.level.into()), f64::from(sampler.bias) / 4.0);
        let of_gradients = fixed(
            length(address.gradients[0])
                .max(length(address.gradients[1]))
                .log2(),
        ) + bias;
        let detail = match () {
            _ if self.has(&["l"]) => given + bias,
            _ if !self.has(&["d", "cd"]) => 0.0,
            _ if self.has(&["cl"]) => of_gradients.max(given),
            _ => of_gradients,
        };
        let detail = detail.clamp(0.0, f64::from(sampler.most) / 4.0);
        let level = (image.first_level as f64 + detail).min(image.last_level as f64);
        let blends = !image.typed().is_integer() && !self.op.is(Traits::GATHERS);
        let levels = match sampler.level_filter {
            0 => [(image.first_level, 1.0), (0, 0.0)],
            2 if blends => [
                (level as usize, 1.0 - level.fract()),
                (image.last_level, level.fract()),
            ],
            _ => [((level + 0.5) as usize, 1.0), (0, 0.0)],
        };
        (
            levels,
            sampler.is_linear[usize::from(detail > 0.0)] && blends,
        )
    }

    /// A texel's channels as a filter sees them.
    fn texel(self, state: &State, level: usize, index: [i64; 3], address: &Address) -> [u32; 4] {
        let (image, sampler) = (self.image(state), self.sampler(state));
        let typed = image.typed();
        let mut components = match image.find(level, index) {
            None => typed.select(0o1111 * u32::from(sampler.is_white), [0; 4]),
            at => typed.load(image.element(state, at)),
        };
        if self.has(&["c"]) {
            let is_fraction = typed.number == 0;
            let reference = if is_fraction {
                address.reference.clamp(0.0, 1.0)
            } else {
                address.reference
            };
            let outcome = reference.partial_cmp(&f32::from_bits(components[0]));
            let passes = outcome.is_some_and(|it| sampler.comparison >> (it as i32 + 1) & 1 == 1);
            components[0] = f32::from(passes).to_bits();
        }
        typed.select(image.selectors, components)
    }

    pub fn sample(self, state: &State, address: &Address) -> Vec<u32> {
        let (image, sampler, gathers) = (
            self.image(state),
            self.sampler(state),
            self.op.is(Traits::GATHERS),
        );
        let (levels, is_linear) = self.levels(image, sampler, address);
        let taps = |level: usize| {
            [0, 1, 2].map(|axis| {
                let (given, size) = (address.position[axis], image.size_at(level)[axis]);
                match axis < KINDS[self.kind].2 {
                    true => sampler.taps(
                        axis,
                        given,
                        address.offsets[axis],
                        size,
                        is_linear || gathers,
                    ),
                    false => [1.0, 0.0].map(|weight| {
                        (
                            (given.round_ties_even() as i64).clamp(0, size as i64 - 1),
                            weight,
                        )
                    }),
                }
            })
        };
        let corner = |level, choice: [usize; 3]| {
            let taps = taps(level);
            let chosen = [0, 1, 2].map(|axis| taps[axis][choice[axis]]);
            let weight: f64 = chosen.iter().map(|tap| tap.1).product();
            (
                self.texel(state, level, chosen.map(|tap| tap.0), address),
                weight,
            )
        };
        if gathers {
            let channel = self.mask.trailing_zeros() as usize;
            let corners = [[0, 1, 0], [1, 1, 0], [1, 0, 0], [0, 0, 0]];
            return corners
                .map(|choice| corner(levels[0].0, choice).0[channel])
                .into();
        }
        let blended = |channel: usize| {
            if image.typed().is_integer() {
                return corner(levels[0].0, [0; 3]).0[channel];
            }
            let terms = levels.iter().flat_map(|&(level, share)| {
                (0..8).map(move |bits| {
                    let (texel, weight) = corner(level, [bits & 1, bits >> 1 & 1, bits >> 2]);
                    f64::from(f32::from_bits(texel[channel])) * weight * share
                })
            });
            (terms.sum::<f64>() as f32).to_bits()
        };
        self.masked().map(blended).collect()
    }
}

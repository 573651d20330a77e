/// A wave whose registers and memory hold arbitrary bits.
pub struct Noise;

impl wavesmith_lift::Sample for Noise {
    fn scalar(&self, slot: u8) -> u32 {
        self.dword(slot.into())
    }

    fn dword(&self, address: u64) -> u32 {
        fastrand::Rng::with_seed(address).u32(..)
    }
}

//! Shared with the `hsail` conformance suite, which hands what survives to LLVM.

/// A file with up to three of its dwords changed.
pub fn damaged(file: &[u8], seed: u64) -> Vec<u8> {
    let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), file.to_vec());
    for _ in 0..random.usize(1..4) {
        let [at, other] = [(); 2].map(|()| random.usize(..bytes.len() / 4) * 4);
        match random.u8(..4) {
            0 => bytes[at + random.usize(..4)] = random.u8(..),
            1 => bytes[at + random.usize(..4)] ^= 1 << random.u8(..5),
            2 => bytes[at..at + 4].fill([0, 0xff][random.usize(..2)]),
            // Another dword is often a valid offset or opcode.
            _ => bytes.copy_within(other..other + 4, at),
        }
    }
    bytes
}

//! The two hash tables over the dynamic symbols. Indices count the table's null entry.

use super::words;
use object::elf;

const BLOOM_SHIFT: u32 = 26;

fn gnu_bucket_count(symbols: usize) -> u32 {
    (symbols as u32 / 4).max(1)
}

/// `.gnu.hash` needs the defined symbols sorted by this.
pub(super) fn gnu_bucket(name: &str, defined: usize) -> u32 {
    elf::gnu_hash(name.as_bytes()) % gnu_bucket_count(defined)
}

/// `names` are the defined symbols, which start at index `first`.
pub(super) fn gnu_table(names: &[&str], first: u32) -> Vec<u8> {
    let mut bloom = vec![0u64; (names.len() * 12 / 64 + 1).next_power_of_two()];
    let mut buckets = vec![0; gnu_bucket_count(names.len()) as usize];
    let mut chains = Vec::new();
    for (position, name) in names.iter().enumerate() {
        let (hash, bucket) = (
            elf::gnu_hash(name.as_bytes()),
            gnu_bucket(name, names.len()),
        );
        let word = hash as usize / 64 % bloom.len();
        bloom[word] |= 1 << (hash % 64) | 1 << ((hash >> BLOOM_SHIFT) % 64);
        if buckets[bucket as usize] == 0 {
            buckets[bucket as usize] = first + position as u32;
        }
        let next = names.get(position + 1);
        let is_last = next.is_none_or(|next| gnu_bucket(next, names.len()) != bucket);
        chains.push(hash & !1 | u32::from(is_last));
    }
    let mut table = words([buckets.len() as u32, first, bloom.len() as u32, BLOOM_SHIFT]);
    table.extend(bloom.into_iter().flat_map(u64::to_le_bytes));
    table.extend(words(buckets.into_iter().chain(chains)));
    table
}

/// `names` are all the symbols.
pub(super) fn sysv_table(names: &[&str]) -> Vec<u8> {
    let count = names.len() + 1;
    let (mut buckets, mut chains) = (vec![0; count], vec![0; count]);
    for (name, index) in names.iter().zip(1..) {
        let bucket = &mut buckets[elf::hash(name.as_bytes()) as usize % count];
        chains[index as usize] = std::mem::replace(bucket, index);
    }
    words([count as u32; 2].into_iter().chain(buckets).chain(chains))
}

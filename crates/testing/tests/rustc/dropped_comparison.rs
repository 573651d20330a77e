//! It should print 1. rustc 1.95 with `-C opt-level=3` makes it print something else.
//!
//! Once `eat` is inlined, the MIR pass `SimplifyComparisonIntegral` turns the branch on `found` into
//! one on `next`, and deletes the comparison although the addition still uses it.

#![forbid(unsafe_code)]

fn eat(next: u8, wanted: u8, at: &mut usize) -> bool {
    let found = next == wanted;
    *at += usize::from(found);
    found
}

#[inline(never)]
fn skip_prefix(text: &[u8], at: &mut usize) {
    let _ = eat(text[*at], b'@', at) || eat(text[*at], b'%', at);
}

fn main() {
    let mut at = 0;
    skip_prefix(std::hint::black_box(b"@x"), &mut at);
    print!("{at}");
}

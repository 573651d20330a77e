//! Seeded random words: every way through the crate must agree with every other.

use std::collections::BTreeSet;
use wavesmith_isa::*;

const TARGETS: [&str; 15] = [
    "gfx600",
    "gfx700",
    "gfx803",
    "gfx810",
    "gfx900",
    "gfx904",
    "gfx906",
    "gfx908",
    "gfx90a",
    "gfx950",
    "gfx1010",
    "gfx1030",
    "gfx1100",
    "gfx1150:wave64",
    "gfx1201",
];

/// A random prefix and opcode, and sparser operands, since most dense words have stray bits.
fn random_word(random: &mut fastrand::Rng) -> [u8; 16] {
    let sparse = (0..random.u8(2..6)).fold(!0, |word, _| word & random.u64(..));
    let opcode = [0xffff_0000, 0xffff_ff00, 0xff80_0000][random.usize(..3)];
    let mut word = sparse & !opcode | random.u64(..) & opcode;
    match random.u8(..16) {
        0..3 => word = word & !0x1ff | [0xf9, 0xfa, 0xff][random.usize(..3)],
        3..5 => word = word & !0xff80_0000 | random.u64(0x17d..0x180) << 23,
        5..7 => word = word & !0xfc00_0000 | 0xd000_0000 | 1 << 40,
        // RDNA's VOP3, with no modifiers and as many sources as a random opcode may take.
        8..10 => {
            let sources = random.u64(..) & [0x1ff, 0x3_ffff, 0x7ff_ffff][random.usize(..3)];
            word = word & 0x03ff_00ff | 0xd400_0000 | sources << 32;
        }
        7 => word = word & !0xfe00_0000 | random.u64(0x3e..0x40) << 25 | 0x100,
        // A memory instruction whose operands are zero, but for the codes that turn a base off.
        10..13 => {
            let off = [0, 0x7c, 0x7c << 48, 0x7d << 48, 0x7f << 48, 1 << 55][random.usize(..6)];
            let word = random.u64(0x30..0x3e) << 26 | random.u64(..) & 0x03ff_c000 | off;
            return u128::from(word).to_le_bytes();
        }
        _ => {}
    }
    let rest = random.u64(..) & random.u64(..) & random.u64(..) & random.u64(..);
    (u128::from(rest) << 64 | u128::from(word)).to_le_bytes()
}

#[test]
fn canonical_words_survive_every_round_trip() {
    for name in TARGETS {
        let target: Target = name.parse().unwrap();
        let (set, mut random) = (InstructionSet::of(target), fastrand::Rng::with_seed(1));
        let (mut lister, mut listing) = (Lister::new(set), [0; Lister::LINE]);
        let mut seen = BTreeSet::new();
        for _ in 0..150_000 {
            let word = random_word(&mut random);
            let listed = lister.list(&word, 1, &mut listing);
            let decoded = decode(target, &word);
            let fetched = set.fetch(&word).ok();
            let text = fetched
                .map(|encoded| encoded.to_string())
                .unwrap_or_default();
            let Some(encoded) = fetched.filter(Encoded::is_canonical) else {
                assert_eq!(listed, Listed::default(), "{name} {word:02x?} {text}");
                continue;
            };
            seen.insert(encoded.op());
            let bytes = &word[..encoded.length()];
            let parsed = parse(target, text.as_bytes(), &mut NumbersOnly);
            assert_eq!(
                parsed.as_ref().map(|parsed| &*parsed.code),
                Ok(bytes),
                "{name} {text}"
            );
            assert_eq!(set.skim(&word), bytes.len(), "{text}");
            if bytes.len() == 16 || encoded.op() == Op::v_mfma_ld_scale_b32 {
                assert_eq!(listed, Listed::default(), "{text}");
            } else if encoded.branch_offset().is_none() {
                assert_eq!(
                    &listing[..listed.text_bytes],
                    format!("\t{text}\n").as_bytes()
                );
            }
            let (instruction, length) = decoded.unwrap();
            assert_eq!(length, bytes.len());
            let again = encode(target, &instruction).unwrap();
            assert_eq!(
                decode(target, &again).unwrap().0,
                instruction,
                "{name} {text}"
            );
            assert_eq!(
                set.fetch(&bytes[..length - 1]).err(),
                Some(DecodeError::Truncated)
            );
        }
        let all = Op::ALL.iter().filter(|op| op.exists_on(target)).count();
        assert!(
            seen.len() * 10 > all * 7,
            "{name}: only {} of {all}",
            seen.len()
        );
    }
}

#[test]
fn no_two_instructions_share_a_name_or_an_opcode() {
    for target in PROCESSORS.iter().map(Target::new) {
        let (mut names, mut numbers) = (BTreeSet::new(), BTreeSet::new());
        for opcode in Op::ALL.iter().filter_map(|op| op.opcode(target)) {
            assert!(names.insert(opcode.spelling.to_string()), "{opcode:?}");
            assert!(
                numbers.insert((opcode.format as u8, opcode.number)),
                "{opcode:?}"
            );
        }
    }
}

#[test]
fn an_instruction_that_cannot_be_encoded_is_refused() {
    let target = "gfx803".parse().unwrap();
    let mut copy = Instruction::new(Op::v_mov_b32, Encoding::Native);
    copy.dst[0] = Operand::Vector { first: 1, count: 1 };
    copy.src[0] = Operand::Integer(2);
    assert_eq!(print(target, &copy).unwrap(), "v_mov_b32_e32 v1, 2");
    for change in [
        |copy: &mut Instruction| copy.modifiers.set(Modifier::Glc, 1),
        |copy: &mut Instruction| copy.src[1] = Operand::Integer(0),
        |copy: &mut Instruction| copy.src[0] = Operand::Integer(65),
        |copy: &mut Instruction| copy.dst[0] = Operand::Scalar { first: 0, count: 1 },
        |copy: &mut Instruction| copy.op = Op::v_swap_b32,
    ] {
        let mut changed = copy;
        change(&mut changed);
        assert!(encode(target, &changed).is_err(), "{changed:?}");
    }
}

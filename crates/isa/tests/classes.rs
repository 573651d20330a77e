//! A row's class agrees with its traits, so that a new row cannot state one and forget the other.

use wavesmith_isa::{Format, Op, OpClass::*, Traits};

#[test]
fn traits_and_classes_agree() {
    for &op in Op::ALL {
        let class = op.class();
        assert_eq!(op.is(Traits::ATOMIC), matches!(class, Atomic(..)), "{op:?}");
        assert_eq!(
            op.is(Traits::MATRIX),
            matches!(class, Product { .. }),
            "{op:?}"
        );
        let moves = matches!(
            class,
            Move(_) | Transpose(..) | RegisterBlock | Channels(_) | ShortChannels(_)
        );
        if op.format() != Format::Mimg {
            assert_eq!(op.is(Traits::LOADS | Traits::STORES), moves, "{op:?}");
        }
        if op.format() == Format::Vopc {
            assert!(matches!(class, Compare(..) | ClassTest), "{op:?}");
        }
        if matches!(class, SaveExec(_) | WriteExec(_)) {
            assert!(op.is(Traits::WRITES_EXEC), "{op:?}");
        }
    }
}

//! `th:TH_LOAD_NT` and `scope:SCOPE_DEV`

use crate::line::Line;
use crate::parse::{Cursor, Parse};
use crate::{Op, Traits};

pub(crate) const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];

/// Each kind of access has its own hints.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Load,
    Store,
    Atomic,
}

/// In the order of [`Access`].
const HINTS: [(&str, [&str; 8]); 3] = [
    (
        "TH_LOAD_",
        [
            "RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", "RESERVED",
        ],
    ),
    (
        "TH_STORE_",
        ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"],
    ),
    (
        "TH_ATOMIC_",
        [
            "RT",
            "RETURN",
            "NT",
            "NT_RETURN",
            "CASCADE_RT",
            "CASCADE_RT_RETURN",
            "CASCADE_NT",
            "CASCADE_NT_RETURN",
        ],
    ),
];

/// What hint 3 of a load or a store means at system scope.
const BYPASS: &str = "BYPASS";

impl Access {
    pub fn of(op: Op) -> Self {
        match op.traits() {
            traits if traits.contains(Traits::ATOMIC) => Self::Atomic,
            traits if traits.contains(Traits::STORES) => Self::Store,
            _ => Self::Load,
        }
    }

    /// What [`parse_hint`] would give for the name of this hint.
    pub fn as_parsed(self, hint: i64) -> i64 {
        (self as i64) << 3 | hint
    }

    /// The field for what [`parse_hint`] gave, if that is a hint for this kind of access.
    pub fn hint(self, parsed: i64) -> Option<i64> {
        (parsed >> 3 == self as i64 || parsed == 0).then_some(parsed & 7)
    }
}

pub(crate) fn print_hint(line: &mut Line, access: Access, value: u32, scope: i32) {
    let (prefix, names) = HINTS[access as usize];
    line.text(prefix);
    line.text(match (value, SCOPES[scope as usize]) {
        (3, "SCOPE_SYS") if access != Access::Atomic => BYPASS,
        _ => names[value as usize],
    });
}

/// The hint, and above it the kind of access that its name is for.
pub(crate) fn parse_hint(cursor: &mut Cursor) -> Parse<u32> {
    let start = cursor.start();
    let written = String::from_utf8_lossy(cursor.word()).to_ascii_uppercase();
    let found = (0..).zip(HINTS).find_map(|(access, (prefix, names))| {
        let hint = match written.strip_prefix(prefix)? {
            BYPASS => 3,
            "RT_RETURN" => 1,
            name => names.iter().position(|&known| known == name)? as u32,
        };
        Some(access << 3 | hint)
    });
    match found.or((written == "TH_DEFAULT").then_some(0)) {
        Some(value) => Ok(value),
        None => cursor.fail_from(
            start,
            "expected a hint such as `TH_LOAD_NT` or `TH_ATOMIC_RETURN`",
        ),
    }
}

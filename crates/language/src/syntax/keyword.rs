//! The words that start the language's statements.

macro_rules! keywords {
    ($($keyword:ident $text:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Keyword {
            $($keyword,)*
        }

        impl Keyword {
            pub const ALL: &[Self] = &[$(Self::$keyword),*];

            pub fn text(self) -> &'static str {
                match self {
                    $(Self::$keyword => $text,)*
                }
            }
        }
    };
}

keywords! {
    Kernel "kernel",
    Automatic "automatic",
    Manual "manual",
    Interleave "interleave",
    Let "let",
    Fn "fn",
    Return "return",
    For "for",
    While "while",
    Loop "loop",
    Do "do",
    If "if",
    Else "else",
    Break "break",
    Table "table",
    Assert "assert",
    Print "print",
    Vector "vector",
    Scalar "scalar",
    Accumulator "accumulator",
    Mask "mask",
    Lds "lds",
}

impl Keyword {
    /// In either case.
    pub fn named(word: &[u8]) -> Option<Self> {
        let mut all = Self::ALL.iter().copied();
        all.find(|keyword| word.eq_ignore_ascii_case(keyword.text().as_bytes()))
    }

    /// Whether it can be a source's first use of the language. The others belong inside something.
    pub(crate) fn can_come_first(self) -> bool {
        !matches!(
            self,
            Self::Manual | Self::Interleave | Self::Return | Self::Else | Self::Break
        )
    }

    pub(crate) fn has_block(self) -> bool {
        use Keyword::*;
        matches!(
            self,
            Kernel | Automatic | Manual | Interleave | Fn | For | While | Loop | Do | If
        )
    }
}

//! How a code object keeps what HSAIL says about a symbol: in its name and in its section.

/// Every HSAIL name of module scope starts with it, and no C name does.
const SIGIL: char = '&';
const SEPARATOR: &str = "::";

pub fn is_hsail(symbol: &str) -> bool {
    symbol.starts_with(SIGIL)
}

/// The symbol of a name with module linkage.
pub fn in_module(module: &str, name: &str) -> String {
    [module, SEPARATOR, name].concat()
}

/// The module, if the symbol has module linkage, and the name.
pub fn split(symbol: &str) -> (Option<&str>, &str) {
    match symbol.split_once(SEPARATOR).filter(|_| is_hsail(symbol)) {
        Some((module, name)) => (Some(module), name),
        None => (None, symbol),
    }
}

/// Where a variable in global memory lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// The global segment, once for the program.
    Program,
    /// The global segment, once for each agent.
    Agent,
    Readonly,
}

impl Home {
    /// `None` for the usual sections of data.
    pub(crate) fn section(self, is_const: bool) -> Option<&'static str> {
        match (self, is_const) {
            (Self::Program, _) => None,
            (Self::Agent, false) => Some(".hsadata_global_agent"),
            (Self::Agent, true) => Some(".hsarodata_global_agent"),
            (Self::Readonly, false) => Some(".hsadata_readonly_agent"),
            (Self::Readonly, true) => Some(".hsarodata_readonly_agent"),
        }
    }

    pub fn of_section(name: &str) -> Self {
        let has = |home: &Self| [false, true].map(|c| home.section(c)).contains(&Some(name));
        let found = [Self::Agent, Self::Readonly].into_iter().find(has);
        found.unwrap_or(Self::Program)
    }
}

//! Kernels' names as C++ wrote them, and how a user chooses a kernel by a part of one.

use cpp_demangle::{DemangleOptions, Symbol};
use std::borrow::Cow;

/// Whether it is one of HIP's own kernels, which copy and fill memory.
pub fn is_runtime_kernel(symbol: &str) -> bool {
    symbol.starts_with("__amd_rocclr_")
}

/// How many kernels a message lists.
const LISTED: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    #[error("there is no kernel `{wanted}`; {}", match known.len() {
        0 => "this code has none".into(),
        _ => format!("there are:{}", list(known)),
    })]
    Unknown { wanted: String, known: Vec<String> },
    #[error("`{wanted}` fits {} kernels; give more of the name:{}", candidates.len(), list(candidates))]
    Ambiguous {
        wanted: String,
        candidates: Vec<String>,
    },
}

/// Each on a line of its own.
pub fn list(symbols: &[impl AsRef<str>]) -> String {
    let names = symbols.iter().take(LISTED).map(|it| demangled(it.as_ref()));
    let names = Vec::from_iter(names);
    let mut text = String::new();
    for (name, symbol) in names.iter().zip(symbols) {
        text += &format!("\n  {name}");
        if names.iter().filter(|other| *other == name).count() > 1 {
            text += &format!(", which is {}", symbol.as_ref());
        }
    }
    if symbols.len() > LISTED {
        text += &format!("\n  and {} more", symbols.len() - LISTED);
    }
    text
}

fn demangle<'a>(symbol: &'a str, options: DemangleOptions) -> Cow<'a, str> {
    // A kernel of C called `f` would otherwise be read as the type `float`.
    let parsed = Symbol::new(symbol)
        .ok()
        .filter(|_| symbol.starts_with("_Z"));
    let text = parsed.and_then(|parsed| parsed.demangle_with_options(&options).ok());
    text.map_or(symbol.into(), Cow::Owned)
}

/// `ns::scale<float>(float*, int)`, or the symbol itself if it is not one of C++.
pub fn demangled(symbol: &str) -> Cow<'_, str> {
    demangle(symbol, DemangleOptions::new().no_return_type())
}

/// `ns::scale<float>`
pub fn without_parameters(symbol: &str) -> Cow<'_, str> {
    demangle(symbol, DemangleOptions::new().no_return_type().no_params())
}

/// `scale`
pub fn short(symbol: &str) -> String {
    let mut depth = 0u32;
    let mut name = without_parameters(symbol).into_owned();
    name.retain(|c| {
        depth += u32::from(c == '<');
        let is_outside = depth == 0;
        depth = depth.saturating_sub((c == '>').into());
        is_outside
    });
    name.rsplit("::").next().unwrap_or_default().to_owned()
}

/// How well a name that a user gave fits a kernel, from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Part,
    /// The function's whole name, with or without its namespace, template arguments and parameters.
    Name,
    Symbol,
}

/// Demanglers differ in where they put spaces.
fn squeezed(text: &str) -> String {
    text.replace(' ', "")
}

fn is_symbol(wanted: &str, symbol: &str) -> bool {
    symbol == wanted || Some(symbol) == wanted.strip_suffix(".kd")
}

/// `None` if it does not fit.
pub fn fit(wanted: &str, symbol: &str) -> Option<Fit> {
    if is_symbol(wanted, symbol) {
        return Some(Fit::Symbol);
    }
    // Profilers show a template's return type, which for a kernel is always this one.
    let wanted = squeezed(wanted.strip_prefix("void ").unwrap_or(wanted));
    let whole = squeezed(&demangled(symbol));
    if !whole.contains(&wanted) {
        return symbol.contains(&wanted).then_some(Fit::Part);
    }
    let is_name = whole == wanted
        || squeezed(&without_parameters(symbol)) == wanted
        || short(symbol) == wanted;
    Some(if is_name { Fit::Name } else { Fit::Part })
}

/// The index of the symbol that `wanted` fits best. A symbol may be listed more than once.
pub fn choose(wanted: &str, symbols: &[&str]) -> Result<usize, NameError> {
    if let Some(index) = symbols.iter().position(|symbol| is_symbol(wanted, symbol)) {
        return Ok(index);
    }
    let mut distinct = Vec::from_iter(symbols.iter().copied().zip(0..));
    distinct.sort_unstable();
    distinct.dedup_by_key(|(symbol, _)| *symbol);
    let fits = Vec::from_iter(distinct.iter().map(|(symbol, _)| fit(wanted, symbol)));
    let best = fits.iter().copied().max().flatten();
    let chosen = distinct.iter().zip(fits).filter(|(_, fit)| *fit == best);
    let chosen = Vec::from_iter(chosen.map(|(symbol, _)| *symbol));
    let (wanted, names) = (wanted.to_owned(), chosen.iter().map(|it| it.0.to_owned()));
    match (best, &chosen[..]) {
        (Some(_), &[(_, index)]) => Ok(index),
        (Some(_), _) => Err(NameError::Ambiguous {
            wanted,
            candidates: names.collect(),
        }),
        (None, _) => Err(NameError::Unknown {
            wanted,
            known: names.collect(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As `c++filt` reads them: `scale(float*, int)`, `scale_all(float*)`, `void ns::sum<float>(float*)`
    /// and `void ns::sum<double>(double*)`.
    const SYMBOLS: [&str; 6] = [
        "_Z5scalePfi",
        "_Z9scale_allPf",
        "_ZN2ns3sumIfEEvPT_",
        "_ZN2ns3sumIdEEvPT_",
        "f",
        "_Z5scalePfi",
    ];

    #[test]
    fn a_whole_name_beats_a_part_of_another() {
        for (wanted, index) in [
            ("scale", 0),
            ("scale(float *, int)", 0),
            ("_Z9scale_allPf.kd", 1),
            ("_all", 1),
            ("sum<float>", 2),
            ("void ns::sum<double>(double*)", 3),
            ("f", 4),
        ] {
            assert_eq!(choose(wanted, &SYMBOLS), Ok(index), "{wanted}");
        }
    }

    #[test]
    fn a_name_that_fits_several_or_none_lists_them() {
        let message = |wanted| choose(wanted, &SYMBOLS).unwrap_err().to_string();
        assert_eq!(
            message("sum"),
            "`sum` fits 2 kernels; give more of the name:\n  ns::sum<double>(double*)\n  ns::sum<float>(float*)"
        );
        assert!(message("scale.kd").contains("there are:\n  scale(float*, int)\n"));
    }
}

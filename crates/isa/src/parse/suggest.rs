//! Help for names that this target does not have: the nearest one, who has it, what replaces it.

use super::ParseError;
use super::mnemonic::{Mnemonic, Suffix};
use crate::explain::list;
use crate::{InstructionSet, Modifier, Op, PROCESSORS, Target, describe_targets};
use std::ops::Range;

/// The start of a mnemonic, the start of one that does its job, and how their use differs.
const REPLACEMENTS: &[(&str, &str, &str)] = &[
    ("v_lshl_b", "v_lshlrev_b", SWAPPED),
    ("v_lshr_b", "v_lshrrev_b", SWAPPED),
    ("v_ashr_i", "v_ashrrev_i", SWAPPED),
    ("v_lshlrev_b", "v_lshl_b", SWAPPED),
    ("v_lshrrev_b", "v_lshr_b", SWAPPED),
    ("v_ashrrev_i", "v_ashr_i", SWAPPED),
    ("v_add_u32", "v_add_i32", CARRIES),
    ("v_sub_u32", "v_sub_i32", CARRIES),
    ("v_subrev_u32", "v_subrev_i32", CARRIES),
    ("v_add_nc_u32", "v_add_u32", ""),
    ("v_sub_nc_u32", "v_sub_u32", ""),
    ("v_add_co_ci_u32", "v_addc_co_u32", ""),
    ("v_sub_co_ci_u32", "v_subb_co_u32", ""),
    ("v_mad_mix", "v_fma_mix", ", which is fused"),
    ("v_fma_mix", "v_mad_mix", ", which is not fused"),
    ("v_fmac_", "v_fma_", ACCUMULATES),
    ("v_mac_legacy_", "v_mad_legacy_", ACCUMULATES),
    ("v_min_legacy_", "v_min_", ", which treats NaN differently"),
    ("v_max_legacy_", "v_max_", ", which treats NaN differently"),
    (
        "v_cmps_",
        "v_cmp_",
        ", which does not signal on a quiet NaN",
    ),
    (
        "v_cmpsx_",
        "v_cmpx_",
        ", which does not signal on a quiet NaN",
    ),
    ("v_movreld_b32", "s_set_gpr_idx_on", INDEXES),
    ("v_movrels_b32", "s_set_gpr_idx_on", INDEXES),
    ("v_movrelsd_b32", "s_set_gpr_idx_on", INDEXES),
    (
        "s_set_gpr_idx_on",
        "v_movrels_b32",
        " or `v_movreld_b32`, with the index in `m0`",
    ),
    (
        "global_",
        "flat_",
        ", with a 64-bit address and no scalar base",
    ),
    ("global_", "buffer_", " with `addr64`"),
    ("flat_", "buffer_", " with `addr64`"),
    (
        "scratch_",
        "buffer_",
        ", with the scratch buffer's descriptor",
    ),
    ("s_memrealtime", "s_memtime", ", which counts shader clocks"),
];

const SWAPPED: &str = ", with the two sources swapped";
const CARRIES: &str = ", which also writes a carry";
const ACCUMULATES: &str = ", with the destination as the third source";
const INDEXES: &str = " around a `v_mov_b32`";

fn targets() -> impl Iterator<Item = Target> + Clone {
    PROCESSORS.iter().map(Target::new)
}

/// The known name that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = (name.len() / 3).clamp(1, 4);
    let plausible = known.filter(|known| known.len().abs_diff(name.len()) <= allowed);
    let scored = plausible.map(|known| (strsim::osa_distance(name, known), known));
    let (distance, best) = scored.min_by_key(|&(distance, _)| distance)?;
    (distance <= allowed).then_some(best)
}

fn replacement(set: &InstructionSet, name: &str) -> Option<String> {
    REPLACEMENTS.iter().find_map(|(old, new, difference)| {
        let candidate = format!("{new}{}", name.strip_prefix(old)?);
        set.mnemonics().get(candidate.as_bytes())?;
        Some(format!("use `{candidate}`{difference}"))
    })
}

#[cold]
pub(super) fn unknown(set: &InstructionSet, text: &[u8], span: Range<usize>) -> ParseError {
    let written = &text[span.clone()];
    if written.is_empty() {
        let span = span.start..text.len().min(span.start + 1);
        return ParseError::new(span, "expected an instruction");
    }
    let (stem, suffix) = Suffix::split(written);
    let name = String::from_utf8_lossy(&stem[..stem.len().min(80)]);
    let named_on = |target| {
        Op::ALL
            .iter()
            .copied()
            .find(|op| op.spelling(target).is_some_and(|own| own.0 == name))
    };
    let Some(owners) = describe_targets(|target| named_on(target).is_some()) else {
        let spellings = Op::ALL
            .iter()
            .filter_map(|op| Some(op.spelling(set.target)?.0));
        let help = replacement(set, &name).or_else(|| {
            let nearest = nearest(&name, spellings)?;
            Some(format!("did you mean `{nearest}{}`?", suffix.text()))
        });
        let error = ParseError::new(span, format!("unknown instruction `{name}`"));
        return ParseError { help, ..error };
    };
    let mut help = format!("it exists on {owners}");
    let same_meaning = targets().find_map(|target| named_on(target)?.spelling(set.target));
    let respelled = same_meaning.map(|spelling| format!("it is spelled `{spelling}`"));
    if let Some(advice) = replacement(set, &name).or(respelled) {
        help = format!("{help}; here, {advice}");
    }
    ParseError::new(span, format!("{} has no `{name}`", set.target)).with_help(help)
}

/// Where `op`'s name here means something else on another generation.
pub(super) fn other_meaning(target: Target, op: Op) -> Option<String> {
    let name = op.spelling(target)?;
    let (elsewhere, other) = targets().find_map(|elsewhere| {
        let other = *Op::ALL
            .iter()
            .find(|op| op.spelling(elsewhere) == Some(name))?;
        (other != op).then_some((elsewhere, other))
    })?;
    let generation = elsewhere.generation();
    Some(match other.spelling(target) {
        Some(spelling) => format!("{generation}'s `{name}` is called `{spelling}` here"),
        None => format!("{generation}'s `{name}` is another instruction, which {target} lacks"),
    })
}

#[cold]
pub(super) fn missing_encoding(set: &InstructionSet, mnemonic: &Mnemonic) -> ParseError {
    let name = mnemonic.op.spelling(set.target).map_or("", |name| name.0);
    let (suffix, target) = (mnemonic.suffix, set.target);
    let message = format!("`{name}` has no `{}` encoding on {target}", suffix.text());
    let has_it = |target| {
        let forms = InstructionSet::of(target).forms(mnemonic.op);
        forms.iter().any(|form| suffix.admits(form))
    };
    let help = match describe_targets(has_it) {
        Some(owners) => format!("it has one on {owners}"),
        None => "leave the suffix out".into(),
    };
    ParseError::new(mnemonic.span.clone(), message).with_help(help)
}

/// Help for a modifier that no form of the instruction takes here.
pub(super) fn modifiers_of(mnemonic: &Mnemonic, unexpected: Modifier) -> String {
    let allowed =
        |forms: &[crate::form::Form]| forms.iter().fold(0, |all, form| all | form.allowed);
    let takes_it =
        |target| allowed(InstructionSet::of(target).forms(mnemonic.op)) & unexpected.bit() != 0;
    if let Some(owners) = describe_targets(takes_it) {
        return format!("it does on {owners}");
    }
    let allowed = allowed(mnemonic.forms);
    let taken = Modifier::ALL.iter().filter(|it| allowed & it.bit() != 0);
    match taken
        .map(|it| format!("`{}`", it.name()))
        .collect::<Vec<_>>()
    {
        names if names.is_empty() => "it takes no modifiers".into(),
        names => format!("it takes {}", list(&names, "and")),
    }
}

#[cold]
pub(super) fn unknown_modifier(name: &[u8], span: Range<usize>) -> ParseError {
    let name = String::from_utf8_lossy(&name[..name.len().min(80)]);
    let known = Modifier::ALL.iter().map(|modifier| modifier.name());
    let nearest = nearest(
        &name.to_lowercase(),
        known.chain(crate::symbolic::dpp::names()),
    );
    let error = ParseError::new(span, format!("unknown modifier `{name}`"));
    let help = nearest.map(|nearest| format!("did you mean `{nearest}`?"));
    ParseError { help, ..error }
}

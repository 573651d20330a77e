//! Words for why an operand or a modifier does not fit a form.

use crate::check::Violation;
use crate::codes::Class;
use crate::encode::Misfit;
use crate::form::{Form, Kind, Role, Slot, Style};
use crate::{Encoding, Format, InstructionSet, Modifier, Type};

/// "a, b or c"
pub(crate) fn list(items: &[impl AsRef<str>], conjunction: &str) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

pub(crate) fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Slot {
    /// What it takes, to follow "expected".
    pub(crate) fn expectation(&self) -> String {
        match (self.kind, self.ty) {
            (Kind::Constant, _) => return "a number".into(),
            (Kind::Immediate, Type::Label) => return "a label".into(),
            (Kind::Immediate, Type::Counters) => return "counters such as `vmcnt(0)`".into(),
            (Kind::Immediate, Type::HardwareRegister) => return "`hwreg(…)`".into(),
            (Kind::Immediate, Type::Message) => return "`sendmsg(…)`".into(),
            (Kind::Immediate, Type::IndexMode) => return "`gpr_idx(…)`".into(),
            (Kind::Immediate, _) => return "a number".into(),
            (_, Type::Barrier) => return "a barrier's number or `m0`".into(),
            _ if self.is_implied() && self.dwords == 1 => {
                return "`vcc_lo`, since the wave has 32 lanes".into();
            }
            _ if self.is_implied() => return "`vcc`".into(),
            _ if self.accepts.is_empty() => return "`off`".into(),
            _ if self.accepts == Class::NULL => return "`null`".into(),
            _ => {}
        }
        let registers = |one: &str, many: &str| match self.dwords {
            0 | 1 => one.to_owned(),
            count => format!("{count} {many}"),
        };
        let choices = [
            (Class::VGPR, registers("a VGPR", "VGPRs")),
            (
                Class::AGPR,
                registers("an accumulation register", "accumulation registers"),
            ),
            (Class::SGPR, registers("an SGPR", "SGPRs")),
            (Class::INLINE, "an inline constant".into()),
            (Class::LITERAL, "a literal".into()),
        ];
        let taken = choices
            .iter()
            .filter(|choice| self.accepts.contains(choice.0));
        list(&taken.map(|choice| &choice.1).collect::<Vec<_>>(), "or")
    }

    /// A word for it in an instruction's synopsis.
    fn placeholder(&self) -> &'static str {
        match (self.kind, self.ty) {
            (_, Type::Label) => "label",
            (_, Type::Counters) => "vmcnt(N)",
            (_, Type::HardwareRegister) => "hwreg(…)",
            (_, Type::Message) => "sendmsg(…)",
            (_, Type::IndexMode) => "gpr_idx(…)",
            (_, Type::Attribute) => "attrN.x",
            (_, Type::Parameter) => "p10",
            (_, Type::ExportTarget) => "target",
            _ if self.role == Role::Offset => "offset",
            (Kind::Immediate | Kind::Constant, _) => "number",
            _ if self.is_implied() && self.dwords == 1 => "vcc_lo",
            _ if self.is_implied() => "vcc",
            _ if self.accepts == Class::AGPR => "agpr",
            _ if self.accepts.is_empty() => "off",
            _ if self.accepts == Class::NULL => "null",
            _ if self.accepts == Class::VGPR => "vgpr",
            _ if self.accepts.contains(Class::VGPR) => "src",
            _ if self.accepts.contains(Class::INLINE) => "ssrc",
            _ => "sgpr",
        }
    }
}

impl Form {
    /// Its operands, as in `v_add_f64 vgpr×2, src×2, src×2`.
    pub(crate) fn synopsis(&self, mnemonic: &str) -> String {
        let operands = self.slots.iter().map(|slot| match slot.dwords {
            count @ 2.. if !slot.is_implied() => format!("{}×{count}", slot.placeholder()),
            _ => slot.placeholder().to_owned(),
        });

        let synopsis = format!("{mnemonic} {}", operands.collect::<Vec<_>>().join(", "));
        synopsis.trim_end().to_owned()
    }
}

impl Misfit {
    /// The slot that it is about.
    pub(crate) fn slot(self) -> Option<usize> {
        use Violation::{Clash, ConstantBus, Operand};
        match self {
            Self::Rule(Operand(index) | ConstantBus(index) | Clash(index, _))
            | Self::Half(index)
            | Self::Size(index, _)
            | Self::Range(index)
            | Self::SecondLiteral(index)
            | Self::Unpaired(index)
            | Self::SourceModifier(index, _) => Some(index),
            Self::Rule(Violation::Modifier(..)) | Self::ModifierRange(_) => None,
        }
    }

    /// A message, and perhaps some help.
    pub(crate) fn explain(self, set: &InstructionSet, form: &Form) -> (String, Option<String>) {
        let help = |text: &str| Some(text.to_owned());
        match self {
            Self::Rule(Violation::Operand(index)) => {
                let expected = form.slots[index].expectation();
                (format!("expected {expected}"), None)
            }
            Self::Rule(Violation::Clash(_, rule)) => (rule.into(), None),
            Self::Half(index) => explain_half(set, &form.slots[index]),
            Self::Unpaired(_) if form.partner.is_some() => (
                "of the two destinations, one must be even and one odd".into(),
                None,
            ),
            Self::Rule(Violation::ConstantBus(_)) if form.bus_width > 1 => (
                "this is the third scalar value on the constant bus".into(),
                help(
                    "a vector instruction reads at most two SGPRs or literals, counting any `vcc` or \
                     `m0` that it reads; copy one to a VGPR first",
                ),
            ),
            Self::Rule(Violation::ConstantBus(_)) => (
                "this is the second scalar value on the constant bus".into(),
                help(
                    "a vector instruction reads at most one SGPR or literal, counting any `vcc` or \
                     `m0` that it reads; copy one to a VGPR first",
                ),
            ),
            Self::Rule(Violation::Modifier(modifier, rule)) => {
                (format!("`{}` {rule}", modifier.name()), None)
            }
            Self::Size(index, needed) => explain_size(form, &form.slots[index], needed),
            Self::Range(index) => {
                let slot = &form.slots[index];
                let (min, max) = slot.range().into_inner();
                let unit = (slot.role == Role::Offset && slot.scale != 0)
                    .then(|| format!("on {} this offset counts dwords", set.target));
                (format!("expected a number from {min} to {max}"), unit)
            }
            Self::SecondLiteral(_) => (
                "an instruction has room for only one literal, and this is a second".into(),
                help("move one of them to a register first"),
            ),
            Self::Unpaired(_) => (
                "with `compr`, this must repeat the operand before it".into(),
                help("each register holds two channels: `exp mrt0 v0, v0, v1, v1 compr`"),
            ),
            Self::SourceModifier(_, modifier) => {
                let (name, hint) = match modifier {
                    Modifier::Sext => ("sext", "it is for integer sources, in SDWA"),
                    _ if form.format == Format::Vop3p => {
                        ("neg` or `abs", "use `neg_lo` and `neg_hi`")
                    }
                    Modifier::Abs => (
                        "abs",
                        "it is for float sources, of an instruction with no carry",
                    ),
                    _ => ("neg", "it is for float sources"),
                };
                let hint = match form.encoding == Encoding::Native && form.dwords == 1 {
                    true => "32-bit encodings have no source modifiers",
                    false => hint,
                };
                (format!("this operand cannot take `{name}`"), help(hint))
            }
            Self::ModifierRange(modifier) => explain_range(form, modifier),
        }
    }
}

fn explain_range(form: &Form, modifier: Modifier) -> (String, Option<String>) {
    let (name, slot) = (modifier.name(), form.modifier(modifier));
    match slot.map(|slot| slot.style) {
        Some(Style::Hint(_)) => (
            "this hint does not suit the instruction and its operands".into(),
            Some(
                "a load takes `TH_LOAD_…` and a store `TH_STORE_…`; an atomic takes `TH_ATOMIC_…`, \
                 with `RETURN` only if it has a destination"
                    .into(),
            ),
        ),
        Some(Style::Flag) => (format!("`{name}` does not go with these operands"), None),
        Some(Style::List(_) | Style::ListWithDst(_)) => {
            let message = format!("`{name}` sets an entry that this instruction does not have");
            (message, None)
        }
        _ => {
            let (min, max) = slot.map_or(0..=0, |slot| slot.range()).into_inner();
            let message = format!("`{name}` takes a number from {min} to {max} here");
            (message, None)
        }
    }
}

fn explain_half(set: &InstructionSet, slot: &Slot) -> (String, Option<String>) {
    let target = set.target;
    let message = match slot.kind {
        Kind::Half if slot.grows & slot.field.mask() == 0 => {
            "expected the `.l` or `.h` that agrees with `op_sel`"
        }
        Kind::Half if target.true16 => "a 32-bit encoding has only the halves of `v0` to `v127`",
        Kind::Half => "expected a whole register below `v128`",
        _ => "expected a whole register",
    };
    let help = (!target.true16).then(|| format!("`{target}:true16+` takes `.l` and `.h`"));
    (message.into(), help)
}

fn explain_size(form: &Form, slot: &Slot, needed: u8) -> (String, Option<String>) {
    let message = match (needed, slot.kind) {
        (0, _) => "expected `off`".into(),
        (_, Kind::ImageAddress) => format!("expected at least {needed} registers"),
        _ => format!("expected {}", plural(needed.into(), "register")),
    };
    let help = match (form.format, slot.kind, slot.role) {
        (_, Kind::ImageData, _) => {
            "there is one for each bit of `dmask` (four for a gather), and one more with `tfe`"
        }
        (Format::Mubuf | Format::Mtbuf, _, Role::Src(0)) => {
            "the address has one register for `idxen` and one for `offen`, or is `off`"
        }
        (_, Kind::ExactAddress | Kind::AddressList, _) => "the mnemonic, `dim` and `a16` decide",
        _ if slot.ty == Type::Mask => {
            "a lane mask has one register in a wave of 32 lanes, and two in one of 64"
        }
        (Format::Global, _, Role::Src(0)) => {
            "the address is 64 bits when the base is `off`, and a 32-bit offset when it is SGPRs"
        }
        _ => return (message, None),
    };
    (message, Some(help.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Op, PROCESSORS, Target};
    use std::collections::BTreeSet;

    /// Every reason for which a form can refuse an operand or a modifier.
    fn misfits(form: &Form) -> impl Iterator<Item = Misfit> {
        let of_slot = |index| {
            let wrappers = [Modifier::Neg, Modifier::Abs, Modifier::Sext];
            let own = [
                Misfit::Rule(Violation::Operand(index)),
                Misfit::Rule(Violation::ConstantBus(index)),
                Misfit::Half(index),
                Misfit::Size(index, 0),
                Misfit::Size(index, 2),
                Misfit::Range(index),
                Misfit::SecondLiteral(index),
                Misfit::Unpaired(index),
            ];
            (own.into_iter()).chain(wrappers.map(|it| Misfit::SourceModifier(index, it)))
        };
        let modifiers = form.modifiers.iter().map(|slot| slot.modifier);
        (0..form.slots.len())
            .flat_map(of_slot)
            .chain(modifiers.map(Misfit::ModifierRange))
    }

    #[test]
    fn no_refusal_of_any_form_is_cut_short() {
        let mut texts = BTreeSet::new();
        for processor in PROCESSORS {
            let set = InstructionSet::of(Target::new(processor));
            let mut shapes = BTreeSet::new();
            for form in Op::ALL.iter().flat_map(|&op| set.forms(op)) {
                if shapes.insert(std::ptr::from_ref(&**form)) {
                    for (message, help) in misfits(form).map(|misfit| misfit.explain(set, form)) {
                        texts.extend([message].into_iter().chain(help));
                    }
                }
            }
        }
        assert!(texts.len() > 100);
        texts.retain(|text| {
            let last = text.rsplit(' ').next().unwrap();
            ["", "expected", "a", "an", "or", "and", "to"].contains(&last)
                || text.contains("``")
                || text.contains("  ")
        });
        assert!(texts.is_empty(), "{texts:#?}");
    }
}

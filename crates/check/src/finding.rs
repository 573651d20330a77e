//! What the checker reports.

use serde_json::{Value, json};
use std::fmt;
use wavesmith_inspect::Site;
use wavesmith_runtime::{FaultKind, KernelFault};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    MissingWait,
    Hazard,
    Erratum,
    UnsetRegister,
    UnsetM0,
    Descriptor,
    Metadata,
    IllegalInstruction,
    OutOfRange,
    UnwrittenLds,
    UnwrittenMemory,
    BadOperand,
    LaneRace,
    MissingRelease,
    MissingAcquire,
    LdsRace,
    GlobalRace,
    MismatchedBarrier,
    Deadlock,
    /// Anything else that ends a kernel.
    Fault,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::MissingWait => "missing wait",
            Self::Hazard => "hazard",
            Self::Erratum => "erratum",
            Self::UnsetRegister => "unset register",
            Self::UnsetM0 => "unset M0",
            Self::Descriptor => "wrong descriptor",
            Self::Metadata => "wrong metadata",
            Self::IllegalInstruction => "illegal instruction",
            Self::OutOfRange => "out of range",
            Self::UnwrittenLds => "unwritten LDS",
            Self::UnwrittenMemory => "unwritten memory",
            Self::BadOperand => "bad operand",
            Self::LaneRace => "lane race",
            Self::MissingRelease => "missing release",
            Self::MissingAcquire => "missing acquire",
            Self::LdsRace => "LDS race",
            Self::GlobalRace => "global race",
            Self::MismatchedBarrier => "mismatched barrier",
            Self::Deadlock => "deadlock",
            Self::Fault => "fault",
        }
    }

    /// Whether the kernel would give the right result here, and a wrong one on the hardware.
    pub fn is_forgiven_by_devices(self) -> bool {
        matches!(
            self,
            Self::MissingWait | Self::Hazard | Self::Erratum | Self::Descriptor
        )
    }
}

/// An instruction that has a part in a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Party {
    /// A word or two, such as `load`.
    pub role: &'static str,
    pub site: Site,
    /// In a run, the waves or the work-item that ran it.
    pub waves: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub kind: Kind,
    /// The kernel or function.
    pub function: String,
    pub message: String,
    /// The first is where it shows.
    pub parties: Vec<Party>,
    pub fix: Option<String>,
}

impl Finding {
    pub(crate) fn new(kind: Kind, function: &str, message: impl Into<String>) -> Self {
        Self {
            kind,
            function: function.into(),
            message: message.into(),
            parties: Vec::new(),
            fix: None,
        }
    }

    pub(crate) fn with(self, role: &'static str, site: Site) -> Self {
        self.with_waves(role, site, None)
    }

    pub(crate) fn with_waves(
        mut self,
        role: &'static str,
        site: Site,
        waves: impl Into<Option<String>>,
    ) -> Self {
        let waves = waves.into();
        self.parties.push(Party { role, site, waves });
        self
    }

    pub(crate) fn fix(self, fix: impl Into<String>) -> Self {
        let fix = Some(fix.into());
        Self { fix, ..self }
    }

    /// `None` for a fault that is no finding, or has had its own.
    pub fn of_fault(fault: &KernelFault) -> Option<Self> {
        let (kind, message) = match (&fault.fault.kind, &fault.nearest) {
            (FaultKind::Stopped | FaultKind::Deadlock(_), _) => return None,
            (FaultKind::MissingWait(what), _) => (Kind::MissingWait, what.clone()),
            (FaultKind::IllegalInstruction(what), _) => (Kind::IllegalInstruction, what.clone()),
            (what @ FaultKind::Memory { .. }, Some(nearest)) => {
                (Kind::OutOfRange, format!("{what}; {nearest}"))
            }
            (what @ FaultKind::Memory { .. }, None) => (Kind::OutOfRange, what.to_string()),
            (what, _) => (Kind::Fault, what.to_string()),
        };
        let mut finding = Self::new(kind, &fault.kernel, message);
        if let Some(instruction) = &fault.fault.instruction {
            let site = Site {
                address: fault.object_address.unwrap_or(instruction.address),
                text: instruction.text.clone(),
                source: fault.source.clone(),
            };
            let waves = fault.fault.group.map(|group| match fault.fault.item {
                Some(item) => format!("work-item {item:?} of work-group {group:?}"),
                None => format!("work-group {group:?}"),
            });
            finding = finding.with_waves("at", site, waves);
        }
        Some(match kind {
            Kind::OutOfRange => {
                finding.fix("bound the index, or give the kernel more of this memory")
            }
            _ => finding,
        })
    }

    pub fn to_json(&self) -> Value {
        let party = |Party { role, site, waves }: &Party| {
            json!({
                "role": role,
                "address": site.address,
                "text": site.text,
                "file": site.source.as_ref().map(|source| &source.file),
                "line": site.source.as_ref().map(|source| source.line),
                "waves": waves,
            })
        };
        json!({
            "kind": self.kind.name(),
            "function": self.function,
            "message": self.message,
            "instructions": self.parties.iter().map(party).collect::<Vec<_>>(),
            "fix": self.fix,
        })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} in `{}`: {}",
            self.kind.name(),
            self.function,
            self.message
        )?;
        for Party { role, site, waves } in &self.parties {
            write!(f, "\n  {:<10}{site}", format!("{role}:"))?;
            if let Some(waves) = waves {
                write!(f, "\n  {:<10}by {waves}", "")?;
            }
        }
        (self.fix.iter()).try_for_each(|fix| write!(f, "\n  {:<10}{fix}", "fix:"))
    }
}

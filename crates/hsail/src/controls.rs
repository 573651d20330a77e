//! Control directives: what a kernel, its functions and the finalizer's caller promise about launches.

use crate::{Checked, ErrorKind, Fault};

/// With its number in BRIG, which is also its bit in the finalizer's mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    EnableBreakExceptions = 1,
    EnableDetectExceptions,
    MaxDynamicGroupSize,
    MaxFlatGridSize,
    MaxFlatWorkGroupSize,
    RequiredDim,
    RequiredGridSize,
    RequiredWorkGroupSize,
    RequireNoPartialWorkGroups,
}

use Control::*;

impl Control {
    pub const ALL: [Self; 9] = [
        EnableBreakExceptions,
        EnableDetectExceptions,
        MaxDynamicGroupSize,
        MaxFlatGridSize,
        MaxFlatWorkGroupSize,
        RequiredDim,
        RequiredGridSize,
        RequiredWorkGroupSize,
        RequireNoPartialWorkGroups,
    ];

    pub(crate) fn operands(self) -> usize {
        match self {
            RequireNoPartialWorkGroups => 0,
            RequiredGridSize | RequiredWorkGroupSize => 3,
            _ => 1,
        }
    }

    fn name(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }

    fn mismatch(self, cause: String) -> Fault {
        Fault(ErrorKind::Directive, format!("`{}` {cause}", self.name()))
    }
}

/// The operands of each directive that is given, padded with zeros.
#[derive(Clone, Debug, Default)]
pub struct Controls([Option<[u64; 3]>; Control::ALL.len() + 1]);

impl Controls {
    pub fn set(&mut self, control: Control, operands: [u64; 3]) {
        self.0[control as usize] = Some(operands);
    }

    pub(crate) fn get(&self, control: Control) -> Option<[u64; 3]> {
        self.0[control as usize]
    }

    /// Adds a directive of the kernel or of a function that it reaches.
    pub(crate) fn add(&mut self, control: Control, operands: [u64; 3]) -> Checked {
        let adds_up = matches!(control, EnableBreakExceptions | EnableDetectExceptions);
        match self.get(control) {
            Some(earlier) if adds_up => self.set(control, [earlier[0] | operands[0], 0, 0]),
            Some(earlier) if earlier != operands => {
                let [one, other] = [&earlier, &operands].map(|all| &all[..control.operands()]);
                return Err(control.mismatch(format!("is both {one:?} and {other:?}")));
            }
            _ => self.set(control, operands),
        }
        Ok(())
    }

    /// Adds the caller's, who may lower a maximum, and checks that some launch can meet them all.
    pub(crate) fn finish(&mut self, callers: &Self) -> Checked {
        let sizes = [
            (MaxFlatGridSize, RequiredGridSize),
            (MaxFlatWorkGroupSize, RequiredWorkGroupSize),
        ];
        for control in Control::ALL {
            let is_maximum = sizes.iter().any(|pair| pair.0 == control);
            match callers.get(control) {
                Some(given) if is_maximum && Some(given) < self.get(control) => {
                    self.set(control, given);
                }
                Some(given) => self.add(control, given)?,
                None => {}
            }
        }
        let dimensions = self.get(RequiredDim).map_or(3, |operands| operands[0]);
        if !(1..=3).contains(&dimensions) {
            return Err(RequiredDim.mismatch(format!("is {dimensions}, not 1, 2 or 3")));
        }
        for (maximum, required) in sizes {
            let size = self.get(required).unwrap_or([1; 3]);
            let items = size.into_iter().fold(1, u64::saturating_mul);
            if items == 0 || size[dimensions as usize..].iter().any(|&size| size != 1) {
                return Err(required.mismatch(format!("is no size of {dimensions} dimensions")));
            }
            if let Some([most, ..]) = self.get(maximum).filter(|most| most[0] < items) {
                return Err(maximum.mismatch(format!("is {most}, and {items} are needed")));
            }
        }
        Ok(())
    }
}

//! The target and the code object version, from the options and from directives.

use super::Assembler;
use crate::text::{Cursor, Result, mistake};
use std::ops::Range;
use wavesmith_hsaco::{Layout, Version};
use wavesmith_isa::{Features, InstructionSet, Setting, Target};

/// The predefined symbols that hold the major, minor and stepping of the target.
const VERSION_SYMBOLS: [[&str; 3]; 2] = [
    [
        ".amdgcn.gfx_generation_number",
        ".amdgcn.gfx_generation_minor",
        ".amdgcn.gfx_generation_stepping",
    ],
    [
        ".option.machine_version_major",
        ".option.machine_version_minor",
        ".option.machine_version_stepping",
    ],
];

#[derive(Default)]
pub struct Choice {
    pub target: Option<Target>,
    /// The target's instructions, once one has been assembled for it.
    pub set: Option<&'static InstructionSet>,
    has_target_id: bool,
    /// What the source's directives state.
    declared: Option<Version>,
    /// The descriptors that the source's directives imply.
    layout: Option<Layout>,
    /// The lowest version that has all that the source uses.
    needed: Option<Version>,
}

impl Choice {
    fn choose(&mut self, target: Target) {
        (self.target, self.set) = (Some(target), None);
    }

    pub fn need(&mut self, version: Version) {
        self.needed = self.needed.max(Some(version));
    }
}

impl Assembler<'_> {
    pub(super) fn adopt_target(&mut self, target: Target) {
        self.target.choose(target);
        if target.has(Features::GENERIC) {
            self.target.need(Version::V6);
        }
        if target.has(Features::VLIW) {
            let slots = wavesmith_vliw::Usage::slots_per_bundle(target);
            self.scope.symbols.predefine(".r600.slots", slots.into());
        }
        for names in VERSION_SYMBOLS {
            for (name, value) in names.into_iter().zip(target.processor.version) {
                self.scope.symbols.predefine(name, value.into());
            }
        }
    }

    #[inline]
    pub fn require_target(&mut self, span: Range<usize>) -> Result<Target> {
        match self.target.target {
            Some(target) => Ok(target),
            None => self.fatal(span, NO_TARGET),
        }
    }

    pub(super) fn declare_target(&mut self, mut target: Target, span: Range<usize>) -> Result {
        if let Some(known) = self.target.target {
            if known.processor != target.processor || !known.is_compatible_with(target) {
                let origin = if self.options.target.is_some() {
                    "was asked for"
                } else {
                    "was named before"
                };
                return self.fatal(
                    span,
                    format!("this source is for {target}, but {known} {origin}"),
                );
            }
            let specific = |a, b| if a == Setting::Any { b } else { a };
            target.xnack = specific(target.xnack, known.xnack);
            target.sramecc = specific(target.sramecc, known.sramecc);
            (target.wave_lanes, target.true16) = (known.wave_lanes, known.true16);
        }
        self.adopt_target(target);
        Ok(())
    }

    /// `.amdgcn_target`
    pub(super) fn target_id(&mut self, cursor: &mut Cursor) -> Result {
        let start = cursor.start();
        let id = cursor.text_string()?;
        self.target.has_target_id = true;
        match Version::parse_target_id(&id) {
            Ok(target) => self.declare_target(target, cursor.span_from(start)),
            Err(error) => self.fatal(cursor.span_from(start), error.to_string()),
        }
    }

    /// `.target_setting wave64`: how the instructions that follow are read.
    pub(super) fn target_setting(&mut self, cursor: &mut Cursor) -> Result {
        let mut target = self.require_target(cursor.whole())?;
        let start = cursor.start();
        let setting = String::from_utf8_lossy(cursor.rest().trim_ascii()).to_ascii_lowercase();
        let span = cursor.span_from(start);
        if !setting.starts_with("wave") && !setting.starts_with("true16") {
            return Err(mistake(
                span,
                "expected `wave32`, `wave64`, `true16+` or `true16-`",
            ));
        }
        target
            .set(&setting)
            .map_err(|error| mistake(span, error.to_string()))?;
        self.target.choose(target);
        self.registers.start_run();
        Ok(())
    }

    /// `.amd_amdgpu_isa`
    pub(super) fn isa_name(&mut self, cursor: &mut Cursor) -> Result {
        self.use_layout(Layout::KernelCode, cursor)?;
        self.target_id(cursor)
    }

    /// `.hsa_code_object_isa [MAJOR, MINOR, STEPPING, "AMD", "AMDGPU"]`
    pub(super) fn isa_version(&mut self, cursor: &mut Cursor) -> Result {
        self.use_layout(Layout::KernelCode, cursor)?;
        if cursor.at_end() {
            return Ok(());
        }
        let (start, mut isa) = (cursor.at, [0; 3]);
        for part in &mut isa {
            *part = self.integer_in(cursor, 0..=255, "a version")? as u32;
            cursor.expect(b',')?;
        }
        let span = start..cursor.at - 1;
        cursor.string()?;
        cursor.expect(b',')?;
        cursor.string()?;
        match Version::target_of_isa(isa) {
            Some(target) => self.declare_target(target, span),
            None => self.fatal(span, "no known processor has this ISA version"),
        }
    }

    /// `.amdhsa_code_object_version`
    pub(super) fn code_object_version(&mut self, cursor: &mut Cursor) -> Result {
        let number = self.integer_in(cursor, 2..=6, "a version")?;
        let version = Version::from_number(number as u32).unwrap_or_default();
        // Versions 5 and 6 pass arguments alike, and 6 adds only the generic targets.
        let conflicts = |other: &Version| version.min(Version::V5) != (*other).min(Version::V5);
        if let Some(other) = self
            .options
            .version
            .or(self.target.declared)
            .filter(conflicts)
        {
            return self.fatal(
                cursor.whole(),
                format!("this source is for code object version {version}, not {other}"),
            );
        }
        self.target.declared = Some(version);
        self.use_layout(Layout::of(version), cursor)
    }

    /// `.hsa_code_object_version MAJOR, MINOR`
    pub(super) fn legacy_version(&mut self, cursor: &mut Cursor) -> Result {
        self.integer_in(cursor, 1..=2, "a major version")?;
        cursor.expect(b',')?;
        self.integer(cursor)?;
        self.use_layout(Layout::KernelCode, cursor)
    }

    pub(super) fn known_layout(&self) -> Option<Layout> {
        self.target.layout.or(self.options.version.map(Layout::of))
    }

    /// Notes that a directive belongs to version 2, or to the later ones.
    pub fn use_layout(&mut self, layout: Layout, statement: &Cursor) -> Result {
        if self.known_layout().is_some_and(|known| known != layout) {
            let (own, other) = match layout {
                Layout::KernelCode => ("2", "a later version"),
                Layout::Descriptor => ("3 and later", "version 2"),
            };
            let cause = if self.target.layout.is_some() {
                "an earlier directive is for"
            } else {
                "the options ask for"
            };
            return self.fatal(
                statement.whole(),
                format!("this is for code object version {own}, but {cause} {other}"),
            );
        }
        self.target.layout = Some(layout);
        Ok(())
    }

    /// What the output is for, now that the whole source is known.
    pub(super) fn final_target(&self) -> std::result::Result<(Version, Target), String> {
        let mut target = self.target.target.ok_or(NO_TARGET)?;
        let needed = self.target.needed;
        let version = match (
            self.options.version.or(self.target.declared),
            self.target.layout,
        ) {
            (Some(Version::V2), _) | (None, Some(Layout::KernelCode)) => Version::V2,
            (Some(version), _) if version < Version::V6 && target.has(Features::GENERIC) => {
                return Err(format!(
                    "{target} needs code object version 6, not {version}"
                ));
            }
            // If the source itself states a version that is too low, we keep that version, and its metadata gets a
            // warning.
            (Some(version), _) if Some(version) < needed && self.target.declared.is_none() => {
                return Err(format!(
                    "the metadata has hidden arguments that code object version {version} lacks"
                ));
            }
            (Some(version), _) => version,
            (None, _) => needed.unwrap_or_default(),
        };
        // In version 3's target names, a feature that is left out is off.
        if version == Version::V3 && self.target.has_target_id {
            for (feature, setting) in [
                (Features::XNACK, &mut target.xnack),
                (Features::SRAMECC, &mut target.sramecc),
            ] {
                if *setting == Setting::Any && target.processor.features.contains(feature) {
                    *setting = Setting::Off;
                }
            }
        }
        Ok((version, target))
    }
}

const NO_TARGET: &str = "the target is not known: give `--target`, or start the source with a line such as \
    `.amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"`";

//! Assembles and checks a document.

use super::Settings;
use super::text::{code_of, first_word, is_word, path_of, range};
use ls_types::{DiagnosticRelatedInformation, DiagnosticSeverity, Location, Range, Uri};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use wavesmith_check::{Finding, check};
use wavesmith_inspect::{Program, Routine, Usage};
use wavesmith_isa::{Features, Target};
use wavesmith_language::{
    Diagnostic, Excerpt, KernelMap, Options, Severity, assemble_with_warnings,
};

/// How many of a line's instructions are kept.
const MOST_ENCODINGS: usize = 8;

/// What is known of a text that assembles. Lines count from 0.
pub(super) struct Analysis {
    pub text: Arc<str>,
    pub target: Target,
    pub maps: Vec<KernelMap>,
    /// The most SGPRs and vector registers that are live in each line's code.
    pub live: FxHashMap<usize, [u32; 2]>,
    /// The text and the bytes of each line's first instructions.
    pub code: FxHashMap<usize, Vec<(String, Vec<u8>)>>,
}

/// The target of a directive, or of a `--target` in a comment.
pub(super) fn named_target(text: &str) -> Option<Target> {
    ["amdhsa--", "--target "].into_iter().find_map(|before| {
        let after = text.split_once(before)?.1;
        after
            .split(|c: char| !is_word(c) && !":+-".contains(c))
            .next()?
            .parse()
            .ok()
    })
}

/// With the document's diagnostics.
pub(super) fn analyse(
    uri: &Uri,
    text: Arc<str>,
    settings: &Settings,
) -> (Option<Analysis>, Vec<ls_types::Diagnostic>) {
    let path = path_of(uri);
    let names_version = |rest: &str| {
        rest.trim_start_matches([' ', '\t'])
            .starts_with(|c: char| c.is_ascii_digit())
    };
    let has_directive = text.contains("amdhsa--")
        || text.contains(".r600_target")
        || text
            .split(".hsa_code_object_isa")
            .skip(1)
            .any(names_version);
    let options = Options {
        path: path.clone(),
        target: (!has_directive).then(|| named_target(&text).unwrap_or(settings.target)),
        include_directories: settings.include_directories.clone(),
        defines: settings.defines.clone(),
        line_table: true,
        ..Options::default()
    };
    let assembly = assemble_with_warnings(text.as_bytes(), &options);
    let document = Document {
        uri,
        name: path.display().to_string(),
        lines: text.lines().collect(),
    };
    let mut diagnostics: Vec<_> = assembly
        .diagnostics
        .0
        .iter()
        .map(|found| document.diagnostic(found))
        .collect();
    let Some(program) = assembly
        .output
        .as_deref()
        .and_then(|bytes| Program::parse(bytes).ok())
        .filter(|program| !program.object.target.has(Features::VLIW))
    else {
        return (None, diagnostics);
    };
    diagnostics.extend(
        check(&program, None)
            .iter()
            .map(|finding| document.finding(finding, &program)),
    );
    let mut analysis = Analysis {
        text: text.clone(),
        target: program.object.target,
        maps: assembly.kernels,
        live: FxHashMap::default(),
        code: FxHashMap::default(),
    };
    analysis.add_lines(&program, &document.name);
    (Some(analysis), diagnostics)
}

impl Analysis {
    fn add_lines(&mut self, program: &Program, name: &str) {
        let mut note = |line: u32, counts: [u32; 2]| {
            let most = self.live.entry(line as usize - 1).or_default();
            *most = [0, 1].map(|file| most[file].max(counts[file]));
        };
        let own = program.lines.files.iter().position(|file| file == name);
        let line_of = |address| {
            program
                .lines
                .find(address)
                .filter(|line| Some(line.0) == own)
                .map(|line| line.1)
        };
        for extent in &program.extents {
            let map = self.maps.iter().find(|map| map.name == extent.name);
            for instruction in map.iter().flat_map(|map| &map.instructions) {
                let lines = instruction.callers.iter().chain([&instruction.line]);
                (lines.filter(|line| line.file == 0)).for_each(|line| {
                    note(line.line, [instruction.live_sgprs, instruction.live_vgprs])
                });
            }
            if let (None, Some((kernel, _))) = (map, program.kernel(extent)) {
                let routine = Routine::decode(*extent);
                let live = routine.live_counts(&kernel.descriptor, &Usage::of(&routine));
                for (index, _) in routine.reachable() {
                    line_of(routine.address(index)).inspect(|&line| note(line, live[index]));
                }
            }
        }
        for (addresses, _, line) in program.lines.rows.iter().filter(|row| Some(row.1) == own) {
            let (code, mut address) = (
                self.code.entry(*line as usize - 1).or_default(),
                addresses.start,
            );
            while code.len() < MOST_ENCODINGS
                && let Some(extent) = program
                    .extent_at(address)
                    .filter(|_| address < addresses.end)
                && let Some((_, length)) = extent.instruction(address)
            {
                code.push((
                    extent.text(address),
                    extent.code[(address - extent.address) as usize..][..length].into(),
                ));
                address += length as u64;
            }
        }
    }
}

struct Document<'a> {
    uri: &'a Uri,
    /// As messages have it.
    name: String,
    lines: Vec<&'a str>,
}

impl Document<'_> {
    /// Of a line that counts from 1.
    fn statement(&self, line: u64) -> Range {
        let number = (line as usize).saturating_sub(1);
        let text = self.lines.get(number).copied().unwrap_or_default();
        let start = first_word(text).start;
        range(
            number,
            text,
            start..code_of(text).trim_end().len().max(start),
        )
    }

    fn span(&self, excerpt: &Excerpt) -> Range {
        let number = (excerpt.line as usize).saturating_sub(1);
        match self
            .lines
            .get(number)
            .filter(|line| line.get(excerpt.span.clone()) == excerpt.text.get(excerpt.span.clone()))
        {
            Some(line) => range(number, line, excerpt.span.clone()),
            None => self.statement(excerpt.line.into()),
        }
    }

    fn diagnostic(&self, found: &Diagnostic) -> ls_types::Diagnostic {
        let mut places = found
            .place
            .iter()
            .chain(found.chain.iter().map(|link| &link.1));
        let mut message = found.message.clone();
        if let Some(place) = found.place.as_ref().filter(|place| place.path != self.name) {
            message = format!("{}:{}: {message}", place.path, place.line);
        }
        message.extend(found.help.iter().map(|help| format!("\nhelp: {help}")));
        let own = found.chain.iter().filter(|link| link.1.path == self.name);
        let own_place = places.find(|place| place.path == self.name);
        let related = own.map(|(title, place)| self.related(self.span(place), title));
        ls_types::Diagnostic {
            range: own_place.map_or(self.statement(1), |place| self.span(place)),
            severity: Some(match found.severity {
                Severity::Error => DiagnosticSeverity::ERROR,
                Severity::Warning => DiagnosticSeverity::WARNING,
                Severity::Note => DiagnosticSeverity::INFORMATION,
            }),
            source: Some("wavesmith".into()),
            message,
            related_information: Some(related.collect()),
            ..Default::default()
        }
    }

    fn related(&self, range: Range, message: &str) -> DiagnosticRelatedInformation {
        DiagnosticRelatedInformation {
            location: Location::new(self.uri.clone(), range),
            message: message.into(),
        }
    }

    fn finding(&self, finding: &Finding, program: &Program) -> ls_types::Diagnostic {
        let own: Vec<_> = (finding.parties.iter())
            .filter_map(|party| {
                Some((
                    party.role,
                    party
                        .site
                        .source
                        .as_ref()
                        .filter(|source| source.file == self.name)?
                        .line,
                ))
            })
            .collect();
        let start = (program.object.kernel(&finding.function))
            .and_then(|kernel| program.lines.source_line(kernel.entry_address));
        let line = own.first().map(|party| party.1).or(start
            .filter(|start| start.file == self.name)
            .map(|start| start.line));
        let others = own.iter().skip(1);
        let related = others.map(|&(role, line)| self.related(self.statement(line), role));
        ls_types::Diagnostic {
            range: self.statement(line.unwrap_or(1)),
            severity: Some(match finding.kind.is_forgiven_by_devices() {
                true => DiagnosticSeverity::ERROR,
                false => DiagnosticSeverity::WARNING,
            }),
            source: Some("wavesmith check".into()),
            message: finding.to_string(),
            related_information: Some(related.collect()),
            ..Default::default()
        }
    }
}

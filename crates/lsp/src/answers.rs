//! Answers requests from a document's text, and from its last analysis that had no error.

use super::Settings;
use super::analysis::{Analysis, named_target};
use super::names::{Definition, Kind, Names};
use super::text::{Drift, byte_of, code_of, first_word, position, range, word_at};
use ls_types::{
    CompletionItem, CompletionItemKind as Item, Hover, HoverContents, InlayHint, Location,
    MarkupContent, MarkupKind, Position, TextEdit, Uri,
};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use wavesmith_flow::{Registers, Step, rules_before};
use wavesmith_inspect::text_of;
use wavesmith_isa::{Encoding, InstructionSet, Op, Target, describe_targets};
use wavesmith_language::{Keyword, VariableMap, built_in_names, portable_forms};

const SPECIAL_REGISTERS: [&str; 6] = ["vcc", "vcc_lo", "exec", "exec_lo", "m0", "scc"];
const MOST_INCLUDES: usize = 64;
/// How many of a variable's expansions a hover shows.
const MOST_PLACEMENTS: usize = 4;

pub(super) struct View<'a> {
    pub path: PathBuf,
    pub text: &'a str,
    pub analysis: Option<&'a Analysis>,
    pub settings: &'a Settings,
}

struct Cursor<'a> {
    number: usize,
    line: &'a str,
    byte: usize,
    word: Range<usize>,
}

/// A file that the document includes.
struct Included {
    /// Only a name, for one of the built-in library.
    path: PathBuf,
    text: String,
    names: Names,
}

impl<'a> View<'a> {
    fn cursor(&self, position: Position) -> Option<Cursor<'a>> {
        let number = position.line as usize;
        let line = self.text.lines().nth(number).unwrap_or_default();
        let byte = byte_of(line, position.character as usize);
        let word = word_at(line, byte);
        (byte <= code_of(line).len()).then_some(Cursor {
            number,
            line,
            byte,
            word,
        })
    }

    fn target(&self) -> Target {
        (named_target(self.text).or(self.analysis.map(|analysis| analysis.target)))
            .unwrap_or(self.settings.target)
    }

    /// The analysis, with a line's number in its text.
    fn analysed(&self, line: usize) -> Option<(&'a Analysis, usize)> {
        let analysis = self.analysis?;
        Some((
            analysis,
            Drift::between(self.text, &analysis.text).earlier(line)?,
        ))
    }

    fn included(&self, names: &Names) -> Vec<Included> {
        let mut waiting: Vec<_> = names
            .includes
            .iter()
            .map(|name| (self.path.clone(), name.clone()))
            .collect();
        let mut found = Vec::<Included>::new();
        while let Some((from, name)) = waiting.pop().filter(|_| found.len() < MOST_INCLUDES) {
            let folders = from.parent().into_iter().chain(
                self.settings
                    .include_directories
                    .iter()
                    .map(PathBuf::as_path),
            );
            let path = folders
                .map(|folder| folder.join(&name))
                .find(|path| path.is_file())
                .unwrap_or(name.into());
            if found.iter().all(|known| known.path != path)
                && let Some(text) = text_of(&path.to_string_lossy())
            {
                let names = Names::of(&text);
                waiting.extend(
                    names
                        .includes
                        .iter()
                        .map(|name| (path.clone(), name.clone())),
                );
                found.push(Included { path, text, names });
            }
        }
        found
    }

    /// Gives `answer` the definition of the word, with its file's path and text.
    fn with_definition<T>(
        &self,
        cursor: &Cursor,
        answer: impl FnOnce(&Definition, &Path, &str) -> Option<T>,
    ) -> Option<T> {
        let (names, word) = (Names::of(self.text), &cursor.line[cursor.word.clone()]);
        if let Some(own) = names.find(word, cursor.number) {
            return answer(own, &self.path, self.text);
        }
        let included = self.included(&names);
        let (file, found) = included
            .iter()
            .find_map(|file| Some((file, file.names.find(word, usize::MAX - 1)?)))?;
        answer(found, &file.path, &file.text)
    }

    pub fn definition(&self, position: Position) -> Option<Location> {
        self.with_definition(&self.cursor(position)?, |found, path, text| {
            // An editor needs a file to open.
            let path = match path == self.path || path.is_file() {
                true => std::path::absolute(path).ok()?,
                false => {
                    wavesmith_compile::cached_file(path.file_name()?.to_str()?, text.as_bytes())
                        .ok()?
                }
            };
            let line = text.lines().nth(found.line)?;
            let range = range(found.line, line, found.bytes.clone());
            Some(Location::new(Uri::from_file_path(path)?, range))
        })
    }

    pub fn completion(&self, position: Position) -> Option<Vec<CompletionItem>> {
        let Cursor {
            number,
            line,
            byte,
            word,
        } = self.cursor(position)?;
        let (target, first, names) = (self.target(), first_word(line), Names::of(self.text));
        let (set, is_first) = (InstructionSet::of(target), word.start <= first.start);
        let typed = line[word.start..byte].to_ascii_lowercase();
        let mut items = BTreeMap::new();
        let mut offer = |label: &str, kind: Item, detail: &str| {
            if label.to_ascii_lowercase().starts_with(&typed) {
                items.insert(label.to_owned(), (kind, detail.to_owned()));
            }
        };
        if is_first {
            (Op::ALL.iter().filter_map(|op| op.spelling(target)))
                .for_each(|name| offer(&name.to_string(), Item::OPERATOR, ""));
            portable_forms().for_each(|(name, operands)| offer(name, Item::FUNCTION, operands));
            Keyword::ALL
                .iter()
                .for_each(|keyword| offer(keyword.text(), Item::KEYWORD, ""));
        } else {
            let usages = set
                .named(&line[first].to_ascii_lowercase())
                .map(|op| set.usages(op));
            (usages.iter().flatten().flat_map(|usage| &usage.modifiers))
                .for_each(|word| offer(word, Item::PROPERTY, "modifier"));
            built_in_names().for_each(|name| offer(name, Item::CONSTANT, "built in"));
            SPECIAL_REGISTERS
                .iter()
                .for_each(|name| offer(name, Item::VARIABLE, "register"));
        }
        let included = self.included(&names);
        let outside = included
            .iter()
            .flat_map(|file| file.names.visible(usize::MAX - 1));
        for found in outside.chain(names.visible(number)) {
            match found.kind {
                Kind::Function => offer(&found.name, Item::FUNCTION, ""),
                _ if is_first => {}
                Kind::Label => offer(&found.name, Item::REFERENCE, "label"),
                Kind::Variable => offer(&found.name, Item::VARIABLE, ""),
                Kind::Constant => offer(&found.name, Item::CONSTANT, ""),
            }
        }
        let replaced = range(number, line, word.start..byte);
        let item = |(label, (kind, detail)): (String, (Item, String))| CompletionItem {
            text_edit: Some(TextEdit::new(replaced, label.clone()).into()),
            label,
            kind: Some(kind),
            detail: Some(detail),
            ..Default::default()
        };
        Some(items.into_iter().map(item).collect())
    }

    pub fn hover(&self, position: Position) -> Option<Hover> {
        let cursor = self.cursor(position)?;
        let word = &cursor.line[cursor.word.clone()];
        let (lower, is_first) = (
            word.to_ascii_lowercase(),
            cursor.word == first_word(cursor.line),
        );
        let mut parts = Vec::from_iter(self.with_definition(&cursor, |found, path, text| {
            let declared = (path == self.path)
                .then(|| self.analysed(found.line))
                .flatten();
            let placements = declared.map(|(_, line)| self.placements(&found.name, Some(line)));
            Some(fenced(text.lines().nth(found.line)?.trim()) + &placements.unwrap_or_default())
        }));
        if parts.is_empty() && is_first {
            parts.extend(
                InstructionSet::of(self.target())
                    .named(&lower)
                    .map(|op| self.instruction(op)),
            );
            parts.extend(
                portable_forms()
                    .filter(|form| form.0 == lower)
                    .map(|(name, operands)| fenced(&format!("{name} {operands}"))),
            );
        } else if parts.is_empty() && built_in_names().any(|name| name == lower) {
            parts.push(fenced(&lower) + &self.placements(&lower, None));
        }
        if let Some(code) = self
            .analysed(cursor.number)
            .and_then(|(analysis, line)| analysis.code.get(&line))
            .filter(|_| is_first)
        {
            let lines = code.iter().map(|(text, bytes)| {
                let dwords = bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&dword| format!(" {:08x}", u32::from_le_bytes(dword)));
                format!("{text} //{}", String::from_iter(dwords))
            });
            let costs = cost_and_hazards(self.target(), code.iter().map(|(_, bytes)| &bytes[..]));
            parts.push(format!(
                "This line assembles to:\n{}{costs}",
                fenced(&lines.collect::<Vec<_>>().join("\n"))
            ));
        }
        (!parts.is_empty()).then(|| Hover {
            contents: HoverContents::Markup(MarkupContent {
                kind: MarkupKind::Markdown,
                value: parts.join("\n"),
            }),
            range: Some(range(cursor.number, cursor.line, cursor.word)),
        })
    }

    fn instruction(&self, op: Op) -> String {
        let target = self.target();
        let usages = InstructionSet::of(target).usages(op);
        let lines = usages.iter().map(|usage| {
            let (format, bytes) = (format!("{:?}", usage.format).to_uppercase(), usage.bytes);
            let extension = match usage.encoding {
                Encoding::Sdwa => " with SDWA",
                Encoding::Dpp => " with DPP",
                Encoding::Native | Encoding::E64 => "",
            };
            format!("{} // {format}{extension}, {bytes} bytes", usage.synopsis)
        });
        let mut text = fenced(&lines.collect::<Vec<_>>().join("\n"));
        let modifiers = BTreeSet::from_iter(
            usages
                .iter()
                .flat_map(|usage| &usage.modifiers)
                .map(|word| word.trim_end_matches(':')),
        );
        if !modifiers.is_empty() {
            text += &format!("Modifiers: `{}`\n\n", Vec::from_iter(modifiers).join("` `"));
        }
        let owners = describe_targets(|other| op.exists_on(other)).unwrap_or_default();
        let opcode = op.opcode(target).map_or(0, |opcode| opcode.number);
        text + &format!(
            "Opcode {opcode:#x} on {}. It exists on {owners}.\n",
            target.processor.name
        )
    }

    /// The registers of the variables of this name, which are declared on `line` if one is given.
    fn placements(&self, name: &str, line: Option<usize>) -> String {
        let is_meant = |variable: &&VariableMap| {
            variable.name == name
                && line.is_none_or(|line| {
                    (variable.declared.file, variable.declared.line as usize) == (0, line + 1)
                })
        };
        let maps = self.analysis.iter().flat_map(|analysis| &analysis.maps);
        let all = BTreeSet::from_iter(
            maps.flat_map(|map| &map.variables)
                .filter(is_meant)
                .map(placement),
        );
        let more = all.len().saturating_sub(MOST_PLACEMENTS);
        let lines = all
            .into_iter()
            .take(MOST_PLACEMENTS)
            .chain((more > 0).then(|| format!("and {more} more, in other expansions")));
        lines.map(|line| format!("- {line}\n")).collect()
    }

    pub fn inlay_hints(&self, wanted: ls_types::Range) -> Option<Vec<InlayHint>> {
        let analysis = self.analysis?;
        let drift = Drift::between(self.text, &analysis.text);
        let wanted = wanted.start.line as usize..=wanted.end.line as usize;
        let hint = |(number, line): (usize, &str)| {
            let [sgprs, vgprs] = analysis.live.get(&drift.earlier(number)?)?;
            Some(InlayHint {
                position: position(number, line, code_of(line).trim_end().len()),
                label: format!("v{vgprs} s{sgprs}").into(),
                tooltip: Some(String::from("live VGPRs and SGPRs").into()),
                padding_left: Some(true),
                padding_right: None,
                kind: None,
                text_edits: None,
                data: None,
            })
        };
        Some(
            self.text
                .lines()
                .enumerate()
                .filter(|line| wanted.contains(&line.0))
                .filter_map(hint)
                .collect(),
        )
    }
}

/// Of the instructions with these bytes, together.
fn cost_and_hazards<'c>(target: Target, code: impl Iterator<Item = &'c [u8]>) -> String {
    let (mut cycles, mut hazards) = (0, BTreeSet::new());
    for (instruction, _) in code.filter_map(|bytes| wavesmith_isa::decode(target, bytes).ok()) {
        let step = Step::new(target, &instruction);
        cycles += wavesmith_timing::issue_cycles(target, &step, &instruction);
        hazards.extend(rules_before(target, &step).map(|rule| format!("- {}\n", rule.name)));
    }
    let cost = format!(
        "Predicted cycles to issue on {}, without stalls: {cycles}.\n",
        target.processor.name
    );
    match hazards.is_empty() {
        true => cost,
        false => format!(
            "{cost}\nHazards that it can have with earlier instructions:\n{}",
            String::from_iter(hazards)
        ),
    }
}

/// A block of Markdown in which any text stays text.
fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}wavesmith\n{text}\n{fence}\n")
}

fn placement(variable: &VariableMap) -> String {
    let mut runs = Vec::<Registers>::new();
    for dword in variable.dwords.iter().flatten() {
        match runs.last_mut() {
            Some(run) if run.first.plus(run.count) == dword.register => run.count += 1,
            _ => runs.push(dword.register.span(1)),
        }
    }
    match Vec::from_iter(runs.iter().map(Registers::to_string)) {
        none if none.is_empty() => format!(
            "`{}`, in no register, since nothing uses it",
            variable.type_name
        ),
        runs => format!("`{}` in `{}`", variable.type_name, runs.join(" ")),
    }
}

//! Every code object in rocRAND and rocSPARSE goes through `disasm` and `asm` unchanged.

use super::Options;
use crate::tools;
use anyhow::{Context, Result, ensure};
use std::{collections::BTreeSet, fs, path::Path, process::Command};
use wavesmith_hsaco::{CodeObject, SectionKind, SymbolKind, SymbolPlace};
use wavesmith_isa::Target;

pub const ROCSPARSE: &str = "/usr/lib/x86_64-linux-gnu/librocsparse.so.0";

const LIBRARIES: [(&str, &str); 2] = [
    ("rocrand", "/usr/lib/x86_64-linux-gnu/librocrand.so.1"),
    ("rocsparse", ROCSPARSE),
];

/// What must not change, with addresses counted from the code's start.
#[derive(PartialEq)]
struct Essence<'a> {
    /// Name, address, size and bytes. They hold the descriptors.
    sections: BTreeSet<(&'a str, i64, u64, &'a [u8])>,
    symbols: BTreeSet<String>,
    relocations: BTreeSet<String>,
}

fn essence<'a>(object: &CodeObject<'a>) -> Essence<'a> {
    let origin = object.section(".text").map_or(0, |text| text.address);
    let relative = |address: u64| address.wrapping_sub(origin) as i64;
    let is_content = |index: usize| {
        let section = &object.sections[index];
        let is_made_by_linker = matches!(section.kind, SectionKind::Table(_) | SectionKind::Notes);
        section.flags.allocated && section.size != 0 && !is_made_by_linker
    };
    let sections = (0..object.sections.len()).filter(|&index| is_content(index));
    let symbols = object.symbols.iter().filter_map(|symbol| {
        let address = match symbol.place {
            _ if matches!(symbol.kind, SymbolKind::File | SymbolKind::Section) => return None,
            // Those that matter are in the relocations.
            SymbolPlace::Undefined => return None,
            SymbolPlace::Section(index) if !is_content(index) => return None,
            SymbolPlace::Section(_) => relative(symbol.value),
            SymbolPlace::Absolute => symbol.value as i64,
        };
        let attributes = (symbol.size, symbol.kind, symbol.binding, symbol.visibility);
        Some(format!("{} {address} {attributes:?}", symbol.name))
    });
    let relocations = object.dynamic_relocations.iter().map(|relocation| {
        let symbol = relocation.symbol.map(|index| &object.symbols[index]);
        let target = match symbol.filter(|symbol| symbol.place == SymbolPlace::Undefined) {
            Some(symbol) => format!("{}+{}", symbol.name, relocation.addend),
            None => {
                (relative(symbol.map_or(0, |symbol| symbol.value)) + relocation.addend).to_string()
            }
        };
        format!("{} {target}", relative(relocation.offset))
    });
    Essence {
        sections: (sections.map(|index| &object.sections[index]))
            .map(|section| {
                (
                    section.name,
                    relative(section.address),
                    section.size,
                    section.data,
                )
            })
            .collect(),
        symbols: symbols.collect(),
        relocations: relocations.collect(),
    }
}

/// Returns how many kernels and bytes of code it has.
fn round_trip(wavesmith: &Path, object: &Path, bytes: &[u8]) -> Result<[u64; 2]> {
    let [text, rebuilt] = ["s", "rebuilt"].map(|extension| object.with_extension(extension));
    fs::write(object, bytes)?;
    let mut disasm = Command::new(wavesmith);
    disasm
        .arg("disasm")
        .arg(object)
        .stdout(fs::File::create(&text)?);
    let mut asm = Command::new(wavesmith);
    asm.arg("asm").arg(&text).arg("-o").arg(&rebuilt);
    for command in [&mut disasm, &mut asm] {
        // Undecoded bytes bring a note.
        let output = command.output()?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success() && said.is_empty(),
            "`{}` said:\n{said:.1000}",
            tools::show(command)
        );
    }
    let again = fs::read(&rebuilt)?;
    let (before, after) = (CodeObject::parse(bytes)?, CodeObject::parse(&again)?);
    ensure!(
        (before.version, before.target) == (after.version, after.target),
        "the target differs"
    );
    let (old, new) = (essence(&before), essence(&after));
    if let Some(section) = old.sections.symmetric_difference(&new.sections).next() {
        anyhow::bail!("section {} differs", section.0);
    }
    let symbols = old.symbols.symmetric_difference(&new.symbols);
    let others = symbols.chain(old.relocations.symmetric_difference(&new.relocations));
    let different: Vec<_> = others.take(4).collect();
    ensure!(
        different.is_empty(),
        "symbols or relocations differ: {different:#?}"
    );
    ensure!(
        before.documents()? == after.documents()?,
        "the metadata differs"
    );
    [object, &text, &rebuilt]
        .into_iter()
        .try_for_each(fs::remove_file)?;
    Ok([
        before.kernels.len() as u64,
        before.section(".text").map_or(0, |text| text.size),
    ])
}

pub fn run(options: &Options) -> Result<()> {
    let wavesmith = tools::build_wavesmith(options.release || !options.sample)?;
    let folder = tools::work_folder("conformance/libraries")?;
    let mut failures = Vec::new();
    // rocSPARSE is a gigabyte, so a sample leaves it out.
    for (name, path) in &LIBRARIES[..if options.sample { 1 } else { 2 }] {
        let file = fs::read(path).with_context(|| format!("cannot read {path}"))?;
        let bundles = wavesmith_hsaco::bundle::Bundles::find(&file).context("no fat binary")?;
        let bundles = bundles.collect::<Result<Vec<_>, _>>()?;
        let mut objects = Vec::new();
        for (number, bundle) in bundles.iter().enumerate() {
            for entry in bundle.entries()? {
                let Some(target) = entry.target().and_then(|name| name.parse::<Target>().ok())
                else {
                    continue;
                };
                let case = format!("{name}-{number}-{target}");
                if case.contains(options.only.as_deref().unwrap_or_default())
                    && options
                        .target
                        .as_ref()
                        .is_none_or(|chosen| chosen == target.processor.name)
                {
                    objects.push((folder.join(case + ".hsaco"), entry.data));
                }
            }
        }
        let results = tools::parallel_map(&objects, |(path, bytes)| {
            round_trip(&wavesmith, path, bytes).with_context(|| path.display().to_string())
        });
        let (mut passed, mut kernels, mut code) = (0, 0, 0);
        for result in results {
            match result {
                Ok(counts) => {
                    (passed, kernels, code) = (passed + 1, kernels + counts[0], code + counts[1])
                }
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        let total = objects.len();
        eprintln!(
            "{name}: {passed} of {total} objects, with {kernels} kernels and {code} bytes of code"
        );
        ensure!(
            total != 0 || options.only.is_some(),
            "{name} has no object to test"
        );
    }
    let shown = failures[..failures.len().min(5)].join("\n");
    ensure!(
        failures.is_empty(),
        "{} objects changed, such as:\n{shown}",
        failures.len()
    );
    Ok(())
}

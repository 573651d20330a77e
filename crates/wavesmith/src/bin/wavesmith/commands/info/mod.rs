//! Builds one description of a file, which is printed as JSON or as text.

mod describe;
mod text;

use crate::{
    files,
    input::{Built, Input, show},
};
use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use std::io::{self, Write};
use std::{fs, path::PathBuf};
use wavesmith::hsaco::bundle::{Bundles, Entry};
use wavesmith::hsaco::{CodeObject, names::demangled};

/// Describe a code object, or list those in an offload bundle or a HIP program
#[derive(clap::Args)]
#[command(
    mut_arg("file", |file| file.help("A code object or its source, an offload bundle, or a HIP program or library")),
    mut_arg("target", |target| target.help("`gfx803`, `gfx906:xnack-` or a chip's name; of a bundle, take only this target"))
)]
pub struct Args {
    #[command(flatten)]
    input: Input,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Write each code object to this folder, as NUMBER-TARGET.hsaco
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let contents = files::map(&args.input.file)?;
    let name = || args.input.file.display().to_string();
    let description = match Bundles::find(&contents) {
        Some(bundles) => args.describe_bundles(bundles).with_context(name)?,
        None => {
            let built = args.input.build_from(&contents, None, false, &show)?;
            if built.is_vliw() {
                args.extract(0, &built.target.to_string(), &built.bytes, &mut json!({}))?;
                return super::vliw::report(&[&built], args.json);
            }
            let Built {
                bytes,
                target,
                capture,
                ..
            } = built;
            let object =
                CodeObject::parse(&bytes).and_then(|object| describe::code_object(&object));
            let mut description = object.with_context(name)?;
            if let Some(capture) = capture {
                description["capture"] = describe::capture(capture.manifest());
            }
            args.extract(0, &target.to_string(), &bytes, &mut description)?;
            description
        }
    };
    let mut out = io::BufWriter::new(io::stdout().lock());
    match args.json {
        true => writeln!(out, "{description:#}")?,
        false => text::print(&description, &mut out)?,
    }
    Ok(out.flush()?)
}

impl Args {
    fn describe_bundles(&self, bundles: Bundles) -> Result<Value> {
        let mut objects = Vec::new();
        for (number, bundle) in bundles.enumerate() {
            let bundle = bundle?;
            for entry in bundle.entries()? {
                let Some(target) = entry.target().filter(|_| self.input.takes(&entry)) else {
                    continue;
                };
                let mut description = describe_entry(number, target, entry);
                description["compressed"] = bundle.is_compressed().into();
                self.extract(number, target, entry.data, &mut description)?;
                objects.push(description);
            }
        }
        if let Some(target) = self.input.target {
            ensure!(!objects.is_empty(), "it has no code object for {target}");
        }
        Ok(json!({ "code_objects": objects }))
    }

    fn extract(
        &self,
        number: usize,
        target: &str,
        bytes: &[u8],
        description: &mut Value,
    ) -> Result<()> {
        let Some(folder) = &self.extract else {
            return Ok(());
        };
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        // The name comes from the file, so it may hold anything, `/` included.
        let target = target.replace(
            |c: char| !c.is_ascii_alphanumeric() && !"+-".contains(c),
            "_",
        );
        let path = folder.join(format!("{number}-{target}.hsaco"));
        description["file"] = path.to_string_lossy().into();
        files::write(&path, bytes)
    }
}

fn describe_entry(number: usize, target: &str, entry: Entry) -> Value {
    let mut description =
        json!({ "bundle": number, "id": entry.id, "target": target, "bytes": entry.data.len() });
    match CodeObject::parse(entry.data) {
        Ok(object) => {
            description["code_object_version"] = object.version.number().into();
            description["kernels"] = object
                .kernels
                .iter()
                .map(|kernel| json!({ "name": kernel.name, "demangled": demangled(kernel.name) }))
                .collect();
        }
        // An object for another target can still be listed and extracted.
        Err(error) => description["unread"] = error.to_string().into(),
    }
    description
}

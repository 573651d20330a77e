//! Replaces a kernel in each code object that a file holds.

use crate::{Error, Replacement, host, refuse, replace};
use std::borrow::Cow;
use wavesmith_hsaco::CodeObject;
use wavesmith_hsaco::bundle::{self, Bundle, Bundles, Entry};
use wavesmith_isa::Target;

/// A file, as pieces to write one after another. Most of a large library is only borrowed.
pub type Patched<'a> = Vec<Cow<'a, [u8]>>;

fn target_of(entry: &Entry) -> Option<Target> {
    entry.target()?.parse().ok()
}

/// The symbol of each kernel in a code object, a bundle or a host file, with its code object's target.
pub fn kernels_in(file: &[u8]) -> Result<Vec<(String, Target)>, Error> {
    let Some(bundles) = Bundles::find(file) else {
        let object = CodeObject::parse(file)?;
        let kernels = object.kernels.iter();
        return Ok(Vec::from_iter(
            kernels.map(|it| (it.name.to_owned(), object.target)),
        ));
    };
    let mut kernels = Vec::new();
    for bundle in bundles {
        for entry in bundle?.entries()? {
            if let Some(target) = target_of(&entry) {
                kernels
                    .extend((entry.kernel_names().iter()).map(|&name| (name.to_owned(), target)));
            }
        }
    }
    Ok(kernels)
}

/// Each kernel's symbol, with what takes its place.
type Replacements<'a> = [(&'a str, Replacement<'a>)];

/// Replaces each kernel in all the file's code objects that have it, and whose target the replacement suits.
pub fn patch<'a>(file: &'a [u8], replacements: &Replacements) -> Result<Patched<'a>, Error> {
    let Some(bundles) = Bundles::find(file) else {
        let mut object = Cow::Borrowed(file);
        for &(kernel, replacement) in replacements {
            object = replace(&object, kernel, replacement)?.into();
        }
        return Ok(vec![object]);
    };
    let mut rebuilt = Vec::new();
    for bundle in bundles {
        let bundle = bundle?;
        let start = bundle.stored.as_ptr().addr() - file.as_ptr().addr();
        let new = patch_bundle(&bundle, replacements)?;
        rebuilt.push((start, new.map_or(bundle.stored.into(), Cow::Owned)));
    }
    if rebuilt.iter().all(|(_, it)| matches!(it, Cow::Borrowed(_))) {
        return refuse("none of its code objects has that kernel for that target");
    }
    match wavesmith_hsaco::is_elf(file) {
        true => host::with_bundles(file, rebuilt),
        false => Ok(host::laid_out(rebuilt).pieces),
    }
}

/// `None` if it has none of the kernels.
fn patch_bundle(bundle: &Bundle, replacements: &Replacements) -> Result<Option<Vec<u8>>, Error> {
    let entries = bundle.entries()?;
    let mut objects = Vec::from_iter(entries.iter().map(|entry| Cow::Borrowed(entry.data)));
    for &(kernel, replacement) in replacements {
        let built_for = CodeObject::parse(replacement.code_object)?.target;
        for (entry, object) in entries.iter().zip(&mut objects) {
            if target_of(entry).is_some_and(|target| built_for.is_compatible_with(target))
                && entry.kernel_names().contains(&kernel)
            {
                *object = replace(object, kernel, replacement)?.into();
            }
        }
    }
    if objects.iter().all(|it| matches!(it, Cow::Borrowed(_))) {
        return Ok(None);
    }
    let entries = entries.iter().zip(&objects);
    let entries = Vec::from_iter(entries.map(|(entry, data)| Entry { data, ..*entry }));
    Ok(Some(bundle::write(&entries)))
}

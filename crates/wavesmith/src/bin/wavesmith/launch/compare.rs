//! Compares a run's outputs with references, or with those of a captured launch.

use super::{Launch, npy};
use crate::files;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use std::{fmt, path::PathBuf};
use wavesmith::capture::{Output, Replay};
use wavesmith_input::{Number, Scalar};

/// How many differences of one buffer are listed.
const LISTED: usize = 8;

#[derive(clap::Args)]
pub struct CompareArgs {
    /// Compare the buffer of argument N, from 1, with this file: .npy, or raw bytes
    #[arg(long, value_name = "N=FILE", value_parser = expectation)]
    expect: Vec<(usize, PathBuf)>,
    /// A number may differ from the expected one by this share of it, plus --atol
    #[arg(long, value_name = "X", default_value_t, value_parser = tolerance)]
    rtol: f64,
    /// A number may differ from the expected one by this much, plus --rtol
    #[arg(long, value_name = "X", default_value_t, value_parser = tolerance)]
    atol: f64,
    /// The type of the numbers in a buffer whose type nothing else gives
    #[arg(long, value_name = "TYPE")]
    compare_as: Option<Scalar>,
}

fn expectation(text: &str) -> Result<(usize, PathBuf)> {
    let parts = text.split_once('=').filter(|(_, file)| !file.is_empty());
    let parts = parts.and_then(|(number, file)| Some((number.parse().ok()?, file.into())));
    parts.context("expected an argument's number and a file, as in 1=right.npy")
}

fn tolerance(text: &str) -> Result<f64> {
    let number = text
        .parse()
        .ok()
        .filter(|it: &f64| it.is_finite() && *it >= 0.0);
    number.context("expected a number from 0 up")
}

/// What one buffer should hold.
pub struct Reference {
    pub argument: usize,
    label: String,
    /// Of the buffer.
    element: Scalar,
    bytes: Vec<u8>,
    own_element: Scalar,
}

/// How one buffer differs from what it should hold.
pub struct Differences {
    label: String,
    element: Scalar,
    compared: usize,
    count: usize,
    /// Each one's index, what it is, and what it should be.
    first: Vec<(usize, String, String)>,
    largest: f64,
}

fn label(number: usize, name: Option<&str>) -> String {
    format!(
        "argument {number}{}",
        name.map_or(String::new(), |name| format!(" ({name})"))
    )
}

fn label_and_type(output: &Output) -> (String, Option<Scalar>) {
    match &output.argument {
        Some((number, parameter)) => (
            label(*number, parameter.name.as_deref()),
            Scalar::of_pointee(parameter),
        ),
        None if output.is_variables => ("the code object's variables".into(), None),
        None => (format!("the memory at {:#x}", output.addresses.start), None),
    }
}

impl CompareArgs {
    fn has_tolerance(&self) -> bool {
        self.rtol != 0.0 || self.atol != 0.0
    }

    /// Reads the files of `--expect`, which must suit the launch's buffers.
    pub fn references(&self, launch: &Launch) -> Result<Vec<Reference>> {
        let read = |(number, path): &(usize, PathBuf)| {
            let context = || format!("--expect {number}={}", path.display());
            self.reference(launch, *number, path).with_context(context)
        };
        self.expect.iter().map(read).collect()
    }

    /// Those of `--expect`. Without any, they are what a launch that has run has left in its results.
    pub fn references_or_outputs(&self, launch: &Launch) -> Result<Vec<Reference>> {
        if !self.expect.is_empty() {
            return self.references(launch);
        }
        let reference = |result: &super::ResultBuffer| {
            let label = label(result.number, result.name.as_deref());
            let element = self.type_or_default(&label, result.known_element.or(self.compare_as))?;
            let bytes = result.contents()?;
            // Raw bytes need not come to a whole number of elements.
            let element = if bytes.len().is_multiple_of(element.bytes()) {
                element
            } else {
                Scalar::U8
            };
            Ok(Reference {
                argument: result.number,
                label,
                element,
                bytes,
                own_element: element,
            })
        };
        launch.results.iter().map(reference).collect()
    }

    fn reference(
        &self,
        launch: &Launch,
        argument: usize,
        path: &std::path::Path,
    ) -> Result<Reference> {
        let result = launch
            .results
            .iter()
            .find(|result| result.number == argument);
        let output = launch
            .replay
            .as_ref()
            .and_then(|replay| replay.argument(argument));
        let ((label, declared), size) = match (result, &output) {
            (Some(it), _) => (
                (label(argument, it.name.as_deref()), it.known_element),
                it.bytes(),
            ),
            (_, Some(it)) => (
                label_and_type(it),
                (it.addresses.end - it.addresses.start) as usize,
            ),
            _ => bail!("that argument is no output buffer"),
        };
        let contents = files::map(path)?;
        let data = npy::Data::of(path, &contents)?;
        let element =
            self.type_or_default(&label, declared.or(self.compare_as).or(data.element))?;
        let own_element = data
            .element
            .filter(|&own| own != element.in_numpy())
            .unwrap_or(element);
        let (count, room) = (
            data.bytes.len() / own_element.bytes(),
            size / element.bytes(),
        );
        // A captured allocation may go on past what the program asked for.
        ensure!(
            data.bytes.len().is_multiple_of(own_element.bytes())
                && (count == room || (output.is_some() && (1..room).contains(&count))),
            "it has {} bytes of {own_element}, and the buffer {room} numbers of {element}{}",
            data.bytes.len(),
            declared
                .or(self.compare_as)
                .map_or("; --compare-as gives it another type", |_| "")
        );
        Ok(Reference {
            argument,
            label,
            element,
            bytes: data.bytes.to_vec(),
            own_element,
        })
    }

    fn type_or_default(&self, label: &str, known: Option<Scalar>) -> Result<Scalar> {
        ensure!(
            known.is_some() || !self.has_tolerance(),
            "a tolerance needs the type of {label}; give it with --compare-as"
        );
        Ok(known.unwrap_or(Scalar::U32))
    }

    /// Those buffers that differ from their references.
    pub fn against_references(
        &self,
        launch: &Launch,
        references: &[Reference],
    ) -> Result<Vec<Differences>> {
        let mut all = Vec::new();
        for reference in references {
            let Reference {
                element,
                own_element,
                ..
            } = *reference;
            let mut bytes = vec![0; reference.bytes.len() / own_element.bytes() * element.bytes()];
            if let Some(result) = launch
                .results
                .iter()
                .find(|it| it.number == reference.argument)
            {
                let count = bytes.len();
                bytes = result.contents()?;
                bytes.truncate(count);
            } else if let Some(replay) = &launch.replay
                && let Some(output) = replay.argument(reference.argument)
            {
                replay.read(&output, 0, &mut bytes)?;
            }
            let differences = all.push_mut(Differences::new(reference.label.clone(), element));
            differences.add(&bytes, (own_element, &reference.bytes), |got, wanted| {
                self.allows(got, wanted)
            });
        }
        all.retain(|differences| differences.count > 0);
        Ok(all)
    }

    /// Those buffers that differ from the captured ones, and whether all bits are the same.
    pub fn against_capture(&self, replay: &Replay) -> Result<(Vec<Differences>, bool)> {
        let (mut all, mut is_identical) = (Vec::new(), true);
        for output in replay.outputs() {
            let (label, declared) = label_and_type(&output);
            let known = declared.or(self.compare_as);
            let element = known.unwrap_or(Scalar::U32);
            let (mut differences, mut is_same) = (Differences::new(label, element), true);
            replay.compare(&output, |now, then| {
                if now == then {
                    return differences.compared += now.len().div_ceil(element.bytes());
                }
                is_same = false;
                let whole = |bytes: &[u8]| {
                    [
                        bytes,
                        &vec![0; bytes.len().wrapping_neg() % element.bytes()],
                    ]
                    .concat()
                };
                let allows = |got, wanted| self.has_tolerance() && self.allows(got, wanted);
                differences.add(&whole(now), (element, &whole(then)), allows);
            })?;
            if !is_same {
                self.type_or_default(&differences.label, known)?;
                is_identical = false;
            }
            all.extend((differences.count > 0).then_some(differences));
        }
        Ok((all, is_identical))
    }

    fn allows(&self, got: Number, wanted: Number) -> bool {
        let distance = got.distance(wanted);
        distance == 0.0
            || (distance.is_finite() && distance <= self.atol + self.rtol * wanted.to_f64().abs())
    }
}

impl Differences {
    fn new(label: String, element: Scalar) -> Self {
        Self {
            label,
            element,
            compared: 0,
            count: 0,
            first: Vec::new(),
            largest: 0.0,
        }
    }

    /// Compares the next numbers. `allows` judges those whose bits differ.
    fn add(
        &mut self,
        got: &[u8],
        (other, wanted): (Scalar, &[u8]),
        allows: impl Fn(Number, Number) -> bool,
    ) {
        let element = self.element;
        for (got, wanted) in got
            .chunks_exact(element.bytes())
            .zip(wanted.chunks_exact(other.bytes()))
        {
            self.compared += 1;
            if element == other && got == wanted {
                continue;
            }
            let numbers = (element.value(got), other.value(wanted));
            if allows(numbers.0, numbers.1) {
                continue;
            }
            self.count += 1;
            self.largest = self.largest.max(numbers.0.distance(numbers.1));
            if self.first.len() < LISTED {
                let mut texts = (element.text(got), other.text(wanted));
                // Two NaNs differ only in their bits.
                if texts.0 == texts.1 {
                    let hexadecimal = |bytes: &[u8]| {
                        String::from_iter(bytes.iter().rev().map(|it| format!("{it:02x}")))
                    };
                    texts = (
                        format!("0x{}", hexadecimal(got)),
                        format!("0x{}", hexadecimal(wanted)),
                    );
                }
                self.first.push((self.compared - 1, texts.0, texts.1));
            }
        }
    }

    pub fn to_json(&self) -> Value {
        let first = (self.first.iter()).map(
            |(index, got, wanted)| json!({ "index": index, "value": got, "expected": wanted }),
        );
        json!({
            "buffer": self.label,
            "type": self.element.to_string(),
            "compared": self.compared,
            "count": self.count,
            "first": Value::from_iter(first),
        })
    }
}

impl fmt::Display for Differences {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            label,
            element,
            compared,
            count,
            largest,
            ..
        } = self;
        let largest = match element {
            Scalar::F64 => format!("{largest:?}"),
            _ if element.is_float() => format!("{:?}", *largest as f32),
            _ => largest.to_string(),
        };
        write!(
            f,
            "{label} differs in {count} of {compared} numbers of {element}, by up to {largest}"
        )?;
        (self.first.iter())
            .try_for_each(|(index, got, wanted)| write!(f, "\n  [{index}] is {got}, not {wanted}"))
    }
}

//! Turns each `--arg` into a kernel's argument, and its buffer back into a result.

use super::{image, npy, png, spec::Spec};
use crate::files::{self, Output};
use anyhow::{Context, Result, bail};
use std::{io::Write, path::Path};
use wavesmith::{
    Agent, Argument, Buffer, Kernel,
    hsaco::{self, ValueKind},
    isa::Features,
    runtime::images::Image,
};
use wavesmith_input::Scalar;

/// A buffer or an image that the user wants back.
pub struct ResultBuffer {
    /// Its place among the arguments, from 1.
    pub number: usize,
    pub name: Option<String>,
    /// Raw bytes have a type only if the kernel's metadata gives one.
    pub known_element: Option<Scalar>,
    /// The type in which it is printed or saved.
    pub element: Scalar,
    memory: Memory,
    /// What it holds before a run, if not zeros.
    initial: Option<Vec<u8>>,
    file: Option<(Output, Format)>,
}

enum Format {
    /// The bytes, after a header that may be empty.
    After(Vec<u8>),
    /// With this shape.
    NewNpy(Vec<u64>),
    Png(png::Header),
}

enum Memory {
    Buffer(Buffer),
    Image(Image),
}

impl ResultBuffer {
    /// Puts back what it held at first, so that every repeat does the same work.
    pub fn reset(&self) -> Result<()> {
        static ZEROS: [u8; 1 << 16] = [0; _];
        let buffer = match &self.memory {
            Memory::Buffer(buffer) => buffer,
            Memory::Image(image) => return Ok(image.write(&vec![0u8; self.bytes()])?),
        };
        if let Some(initial) = &self.initial {
            return Ok(buffer.write(0, initial)?);
        }
        for offset in (0..buffer.len()).step_by(ZEROS.len()) {
            buffer.write(offset, &ZEROS[..ZEROS.len().min(buffer.len() - offset)])?;
        }
        Ok(())
    }

    /// The size of its [`contents`](Self::contents).
    pub fn bytes(&self) -> usize {
        match &self.memory {
            Memory::Buffer(buffer) => buffer.len(),
            Memory::Image(image) => image.layout().packed_bytes(),
        }
    }

    /// An image's have no gaps between rows.
    pub fn contents(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.bytes()];
        match &self.memory {
            Memory::Buffer(buffer) => buffer.read(0, &mut bytes)?,
            Memory::Image(image) => image.read(&mut bytes)?,
        }
        Ok(bytes)
    }

    pub fn is_printed(&self) -> bool {
        self.file.is_none()
    }

    /// Writes its numbers as one line.
    pub fn print(&self, out: &mut dyn Write) -> Result<()> {
        for (index, number) in self.element.decode(&self.contents()?).enumerate() {
            write!(out, "{}{number}", if index == 0 { "" } else { " " })?;
        }
        Ok(writeln!(out)?)
    }

    /// Writes its file, if it has one, which is then ready to commit.
    pub fn write(mut self) -> Result<Option<Output>> {
        let Some((mut output, format)) = self.file.take() else {
            return Ok(None);
        };
        let data = self.contents()?;
        match format {
            Format::After(header) => [header, data]
                .iter()
                .try_for_each(|part| output.write(part))?,
            Format::NewNpy(shape) => output.write(&npy::encode(self.element, &shape, &data)?)?,
            Format::Png(header) => output.write(&header.encode(data)?)?,
        }
        Ok(Some(output))
    }
}

pub fn prepare(
    agent: &Agent,
    kernel: &Kernel,
    specs: &[Spec],
) -> Result<(Vec<Argument>, Vec<ResultBuffer>)> {
    let parameters: Vec<_> = kernel
        .metadata()
        .into_iter()
        .flat_map(|metadata| metadata.explicit_arguments())
        .collect();
    if !parameters.is_empty() && parameters.len() != specs.len() {
        // Binding reports the wrong count, which explains more than an error about one argument.
        return Ok((vec![Argument::Address(0); specs.len()], Vec::new()));
    }
    let (mut arguments, mut results) = (Vec::new(), Vec::new());
    for (index, spec) in specs.iter().enumerate() {
        let parameter = parameters.get(index).copied();
        let name = parameter.and_then(|parameter| parameter.name.clone());
        let label = name
            .as_ref()
            .map_or(String::new(), |name| format!(" ({name})"));
        let context = || format!("argument {}{label}", index + 1);
        let mut result = |memory: Memory, known: Option<Scalar>, element, initial, file| {
            let argument = match &memory {
                Memory::Buffer(buffer) => Argument::from(buffer),
                Memory::Image(image) => Argument::from(image),
            };
            results.push(ResultBuffer {
                number: index + 1,
                name: name.clone(),
                known_element: known.or(parameter.and_then(Scalar::of_pointee)),
                element,
                memory,
                initial,
                file,
            });
            argument
        };
        let mut argument = || {
            check_kind(parameter, spec)?;
            Ok::<_, anyhow::Error>(match spec {
                Spec::Untyped(text)
                    if parameter.is_none() && agent.info().target.has(Features::VLIW) =>
                {
                    let dword = Scalar::guess(4, text).filter(|_| !text.contains(','));
                    let dword =
                        dword.with_context(|| format!("name the type of `{text}`, as in u32:7"))?;
                    Argument::Value(dword.encode(text)?.into())
                }
                Spec::Untyped(text) => Argument::Value(typed_by(parameter, text)?.into()),
                Spec::Value(bytes) => Argument::Value(bytes.as_slice().into()),
                Spec::Null => Argument::Address(0),
                Spec::Local(bytes) => Argument::Local(*bytes),
                Spec::In(path) => {
                    let contents = files::read(path)?;
                    let data = npy::Data::of(path, &contents)?;
                    check_element(parameter, data.element)?;
                    Argument::Buffer(agent.buffer_from(data.bytes)?)
                }
                Spec::List(element, bytes) => {
                    check_element(parameter, Some(*element))?;
                    Argument::Buffer(agent.buffer_from(bytes)?)
                }
                Spec::Range(array) => {
                    check_element(parameter, Some(array.element))?;
                    let buffer = agent.allocate(array.bytes())?;
                    buffer.write(0, &array.element.range(array.count))?;
                    Argument::Buffer(buffer)
                }
                Spec::Out(array, path) => {
                    check_element(parameter, Some(array.element))?;
                    let file = path
                        .as_deref()
                        .map(|path| create(path, &[], vec![array.count as u64]))
                        .transpose()?;
                    result(
                        Memory::Buffer(agent.allocate(array.bytes())?),
                        Some(array.element),
                        array.element,
                        None,
                        file,
                    )
                }
                Spec::InOut(from, to) => {
                    let contents = files::read(from)?;
                    let data = npy::Data::of(from, &contents)?;
                    check_element(parameter, data.element)?;
                    result(
                        Memory::Buffer(agent.allocate(data.bytes.len())?),
                        data.element,
                        Scalar::U8,
                        Some(data.bytes.to_vec()),
                        Some(create(to, data.header, vec![data.bytes.len() as u64])?),
                    )
                }
                Spec::Image {
                    path,
                    keeps_integers,
                } => Argument::from(&image::load(agent, parameter, path, *keeps_integers)?),
                Spec::OutImage(shape, path) => {
                    let memory = Memory::Image(shape.create(agent, parameter)?);
                    let file = match path {
                        Some(path) if png::is_png(path) => {
                            let format = Format::Png(png::Header::of(shape)?);
                            Some((Output::create(path)?, format))
                        }
                        Some(path) => Some(create(path, &[], shape.in_numpy())?),
                        None => None,
                    };
                    result(memory, Some(shape.element), shape.element, None, file)
                }
                Spec::Sampler(sampler) => Argument::Buffer(agent.create_sampler(*sampler)?),
            })
        };
        arguments.push(argument().with_context(context)?);
    }
    Ok((arguments, results))
}

/// Images and samplers are passed as pointers, so binding would take any buffer for one. A
/// hand-written kernel may declare them as plain pointers.
fn check_kind(parameter: Option<&hsaco::Argument>, spec: &Spec) -> Result<()> {
    match (parameter.map(|parameter| parameter.kind), spec) {
        (Some(ValueKind::Image), Spec::Image { .. } | Spec::OutImage(..))
        | (Some(ValueKind::Sampler), Spec::Sampler(_)) => Ok(()),
        (Some(ValueKind::Image), _) => {
            bail!("it is an image, such as image:FILE or out-image:u8x4:640,480")
        }
        (Some(ValueKind::Sampler), _) => bail!("it is a sampler, such as sampler:linear,edge"),
        _ => Ok(()),
    }
}

/// Refuses a buffer whose numbers the kernel would take for another type.
fn check_element(parameter: Option<&hsaco::Argument>, given: Option<Scalar>) -> Result<()> {
    if let Some(name) = parameter.and_then(|parameter| parameter.type_name.as_deref())
        && let Some(wanted) = parameter.and_then(Scalar::of_pointee)
        && let Some(given) = given.filter(|&given| !wanted.suits(given))
    {
        bail!("it is a `{name}`, and the buffer holds {given}; give {wanted}, or raw bytes as u8");
    }
    Ok(())
}

/// A `.npy` output takes the type and shape of its input's header, if there is one.
fn create(path: &Path, input_header: &[u8], shape: Vec<u64>) -> Result<(Output, Format)> {
    npy::refuse_archive(path)?;
    let format = match npy::is_npy(path) {
        true if input_header.is_empty() => Format::NewNpy(shape),
        true => Format::After(input_header.to_vec()),
        false => Format::After(Vec::new()),
    };
    Ok((Output::create(path)?, format))
}

fn typed_by(parameter: Option<&hsaco::Argument>, text: &str) -> Result<Vec<u8>> {
    let needs_type = || {
        format!(
            "the kernel's metadata gives no type for `{text}`; name one, as in u32:7 or f32:2.5"
        )
    };
    let parameter = parameter.with_context(needs_type)?;
    match parameter.kind {
        ValueKind::GlobalBuffer => {
            bail!("it is a buffer, such as in:FILE or out:f32x1024, and was given `{text}`")
        }
        ValueKind::DynamicSharedPointer => {
            bail!("it is LDS, such as local:1024, and was given `{text}`")
        }
        _ => {}
    }
    let size = parameter.size as usize;
    let scalar = Scalar::of_value(parameter)
        .or_else(|| Scalar::guess(size, text).filter(|_| !text.contains(',')))
        .with_context(needs_type)?;
    let mut bytes = scalar.encode(text)?;
    // A vector of three takes the room of four.
    if bytes.len() == 3 * scalar.bytes() && size == 4 * scalar.bytes() {
        bytes.resize(size, 0);
    }
    Ok(bytes)
}

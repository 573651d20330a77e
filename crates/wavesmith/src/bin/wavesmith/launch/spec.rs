//! The syntax of `--arg`.

use super::image::{self, Shape};
use anyhow::{Context, Result, bail, ensure};
use std::path::PathBuf;
use wavesmith::runtime::images::Sampler;
use wavesmith_input::{Scalar, is_number};

#[derive(Clone, Debug)]
pub enum Spec {
    /// Numbers that the kernel's metadata gives a type to.
    Untyped(String),
    Value(Vec<u8>),
    Null,
    Local(u32),
    In(PathBuf),
    /// An input buffer whose contents are on the command line.
    List(Scalar, Vec<u8>),
    Range(Array),
    Out(Array, Option<PathBuf>),
    InOut(PathBuf, PathBuf),
    Image {
        path: PathBuf,
        keeps_integers: bool,
    },
    OutImage(Shape, Option<PathBuf>),
    Sampler(Sampler),
}

/// `f32x1024`.
#[derive(Clone, Copy, Debug)]
pub struct Array {
    pub element: Scalar,
    pub count: usize,
}

pub const HELP: &str = "\
An argument of the kernel; one for each, in order

  7, -2.5, 0xff         a number, typed by the kernel's metadata
  f32:2.5, u32:1,2,3,4  a number or vector of a given type
  in:FILE               a buffer that holds the file
  list:f32:1,2,3        a buffer that holds these numbers
  range:f32x1024        a buffer that holds 0, 1, 2 and so on
  out:f32x1024          a buffer of zeros, printed afterwards
  out:f32x1024:FILE     the same, written to a file
  inout:FILE:OUTFILE    a buffer that holds FILE, written to OUTFILE afterwards
  local:BYTES           LDS
  null                  a null pointer
  image:FILE            an image that holds a .png or .npy file
  out-image:u8x4:64,48  an image of zeros, 64 wide, with 4 channels; :FILE may follow
  sampler:linear,edge   a sampler: nearest or linear; edge, border, repeat or mirror; normalized

The types are i8 to i64, u8 to u64, f16 to f64, bf16, and the floats of 8 bits: f8e4m3 and f8e5m2, \
or for CDNA3 f8e4m3fnuz and f8e5m2fnuz. A .npy file has NumPy's format, and any other is raw bytes. \
A kernel sees an image's integers of 8 and 16 bits as fractions, unless `int:` follows `image:` or `out-image:`.";

impl Spec {
    pub fn parse(text: &str) -> Result<Self> {
        let Some((kind, rest)) = text.split_once(':') else {
            return match text {
                "null" => Ok(Self::Null),
                _ if text.split(',').all(is_number) => Ok(Self::Untyped(text.to_owned())),
                _ => bail!("expected a number, or a form such as in:FILE or out:f32x1024"),
            };
        };
        Ok(match (kind, rest.split_once(':')) {
            ("local", _) => Self::Local(rest.parse().context("expected local:BYTES")?),
            ("in", _) => Self::In(path(rest)?),
            ("list", Some((element, numbers))) => {
                let element: Scalar = element.parse()?;
                Self::List(element, element.encode(numbers)?)
            }
            ("list", None) => bail!("expected list:TYPE:NUMBERS"),
            ("range", _) => Self::Range(Array::parse(rest)?),
            ("out", None) => Self::Out(Array::parse(rest)?, None),
            ("out", Some((array, file))) => Self::Out(Array::parse(array)?, Some(path(file)?)),
            ("inout", Some((from, to))) => Self::InOut(path(from)?, path(to)?),
            ("inout", None) => bail!("expected inout:FILE:OUTFILE"),
            ("image", _) => {
                let (keeps_integers, file) = image::split_integers(rest);
                Self::Image {
                    path: path(file)?,
                    keeps_integers,
                }
            }
            ("out-image", _) => {
                let (keeps_integers, rest) = image::split_integers(rest);
                let [texel, sizes, file @ ..] = &rest.splitn(3, ':').collect::<Vec<_>>()[..] else {
                    bail!("expected out-image:TYPE:SIZES, such as out-image:u8x4:640,480");
                };
                let file = file.first().map(|file| path(file)).transpose()?;
                Self::OutImage(Shape::parse(texel, sizes, keeps_integers)?, file)
            }
            ("sampler", _) => Self::Sampler(image::parse_sampler(rest)?),
            _ => Self::Value(kind.parse::<Scalar>()?.encode(rest)?),
        })
    }
}

fn path(text: &str) -> Result<PathBuf> {
    ensure!(!text.is_empty(), "a file's name is missing");
    Ok(text.into())
}

impl Array {
    fn parse(text: &str) -> Result<Self> {
        let expected = "expected a type and a count, such as f32x1024";
        let (element, count) = text.split_once(['x', 'X']).context(expected)?;
        let array = Self {
            element: element.parse()?,
            count: count.parse().context(expected)?,
        };
        ensure!(
            array.count.checked_mul(array.element.bytes()).is_some(),
            "the count is too large"
        );
        Ok(array)
    }

    pub fn bytes(self) -> usize {
        self.count * self.element.bytes()
    }
}

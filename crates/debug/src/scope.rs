//! Evaluates expressions in one wave.

use super::expression::{Expression, Memory};
use super::value::{Class, Datum, Number, Type};
use wavesmith_flow::{File, Register, Registers};
use wavesmith_hsaco::{KernelMetadata, ValueKind};
use wavesmith_inspect::machine::{Machine, WaveId};
use wavesmith_ir::scalar_slot;
use wavesmith_isa::{sreg, vreg};
use wavesmith_language::{DwordMap, KernelMap, LdsArray, VariableMap};
use wavesmith_runtime::host::{APERTURE_BYTES, PRIVATE_APERTURE, SHARED_APERTURE};

/// The most memory that one expression shows.
const MOST_BYTES: i128 = 1 << 16;

/// For whom an expression's value differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Grid,
    Group,
    Wave,
    Lane,
}

/// What the kernel calls things.
#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    pub map: Option<&'a KernelMap>,
    pub metadata: Option<&'a KernelMetadata>,
    /// The address in memory from which the map counts.
    pub entry: u64,
}

pub(super) struct Scope<'m, 's, 'a> {
    pub machine: &'m mut Machine<'s, 'a>,
    pub names: Names<'m>,
    pub id: WaveId,
    /// Of all that has been evaluated.
    pub reach: Reach,
}

type Outcome = Result<Datum, String>;

impl<'m> Scope<'m, '_, '_> {
    /// One for each lane, or one alone if lanes have no part in it.
    pub fn all(&mut self, expression: &Expression) -> Vec<Outcome> {
        self.reach = Reach::Grid;
        let mut values = vec![self.evaluate(expression, 0)];
        if self.reach == Reach::Lane {
            let lanes = self.machine.stepper.launch().target.wave_lanes as usize;
            values.extend((1..lanes).map(|lane| self.evaluate(expression, lane)));
        }
        values
    }

    /// Whether it holds in any active lane.
    pub fn holds(&mut self, condition: &Expression) -> Result<bool, String> {
        let (values, exec) = (self.all(condition), self.machine.wave(self.id).exec());
        let is_uniform = values.len() == 1;
        for (lane, value) in values.into_iter().enumerate() {
            if (is_uniform || exec >> lane & 1 != 0) && value?.number()?.is_true() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn reaches(&mut self, reach: Reach) {
        self.reach = self.reach.max(reach);
    }

    fn number(&mut self, expression: &Expression, lane: usize) -> Result<Number, String> {
        self.evaluate(expression, lane)?.number()
    }

    fn evaluate(&mut self, expression: &Expression, lane: usize) -> Outcome {
        match expression {
            Expression::Number(number) => Ok(Datum::Computed(*number)),
            Expression::Name(name) => self.named(name, lane),
            Expression::Registers(registers) => Ok(self.registers(*registers, lane)),
            Expression::Cast(ty, value) => self.evaluate(value, lane)?.cast(*ty),
            Expression::Element(parts) => {
                let whole = self.evaluate(&parts[0], lane)?;
                let numbers = self.lengths(&parts[0]).iter().skip(1).product::<u32>() as usize;
                whole.element(self.number(&parts[1], lane)?.integer()?, numbers)
            }
            Expression::InLane(parts) => {
                let (chosen, lanes) = (
                    self.number(&parts[1], lane)?.integer()?,
                    self.machine.stepper.launch().target.wave_lanes,
                );
                if !(0..lanes.into()).contains(&chosen) {
                    return Err(format!("a wave has lanes 0 to {}", lanes - 1));
                }
                let outer = self.reach;
                let value = self.evaluate(&parts[0], chosen as usize);
                self.reach = self.reach.min(outer.max(Reach::Wave));
                value
            }
            Expression::Memory(memory, parts) => {
                let address = self.number(&parts[0], lane)?.integer()?;
                let bytes = self.number(&parts[1], lane)?.integer()?;
                let bytes = self.memory(*memory, address, bytes, lane)?;
                let ty = Type::new(
                    Class::Unsigned,
                    if bytes.len().is_multiple_of(4) { 4 } else { 1 },
                );
                Ok(Datum::Bytes(bytes, ty))
            }
            Expression::Binary(operator, parts) => {
                let left = self.number(&parts[0], lane)?;
                apply(operator, left, self.number(&parts[1], lane)?).map(Datum::Computed)
            }
        }
    }

    /// The dimensions that an array still has, if the expression is one of the source's, or a part of one.
    fn lengths(&self, expression: &Expression) -> Vec<u32> {
        let tuple = |type_name: &str| {
            type_name
                .split_once('x')
                .and_then(|(_, count)| count.parse().ok())
        };
        match (expression, self.names.map) {
            (Expression::Element(parts), _) => {
                self.lengths(&parts[0]).into_iter().skip(1).collect()
            }
            (Expression::InLane(parts), _) => self.lengths(&parts[0]),
            (Expression::Name(name), Some(map)) => {
                match (map.variable_at(name, self.offset()), self.lds_array(name)) {
                    (Some(variable), _) if Type::of_numbers(&variable.type_name).is_some() => {
                        variable
                            .length
                            .into_iter()
                            .chain(tuple(&variable.type_name))
                            .collect()
                    }
                    (None, Some(array)) => array
                        .lengths
                        .iter()
                        .copied()
                        .chain(tuple(&array.type_name))
                        .collect(),
                    _ => Vec::new(),
                }
            }
            _ => Vec::new(),
        }
    }

    fn lds_array(&self, name: &str) -> Option<&'m LdsArray> {
        self.names
            .map?
            .lds_arrays
            .iter()
            .rfind(|array| array.name == name)
    }

    /// Row by row, without its padding and its swizzle.
    fn elements(&mut self, array: &LdsArray, lane: usize) -> Outcome {
        let mut bytes = Vec::new();
        for element in 0..array.lengths.iter().product() {
            bytes.extend(self.memory(
                Memory::Lds,
                array.address_of(element).into(),
                array.element_bytes.into(),
                lane,
            )?);
        }
        Ok(Datum::Bytes(
            bytes,
            Type::of_numbers(&array.type_name).unwrap_or(Type::new(Class::Hexadecimal, 1)),
        ))
    }

    /// The registers that an expression stands for, and the type of what they hold.
    fn destination(&mut self, target: &Expression) -> Result<(Vec<Register>, Type), String> {
        let Datum::Bytes(_, ty) = self.evaluate(target, 0)? else {
            return Err("only a register or a variable can be set".into());
        };
        let registers = match target {
            Expression::Registers(registers) => registers.iter().collect(),
            Expression::Cast(_, inner) => self.destination(inner)?.0,
            Expression::Name(name) => match (
                self.names
                    .map
                    .and_then(|map| map.variable_at(name, self.offset())),
                self.special(name),
            ) {
                (Some(variable), _) => {
                    let is_live = |dword: &&DwordMap| dword.is_live_at(self.offset());
                    let all = variable
                        .dwords
                        .iter()
                        .map(|dword| dword.as_ref().filter(is_live).map(|it| it.register));
                    all.collect::<Option<_>>()
                        .ok_or("not all of it is live here; set a register")?
                }
                (None, Some(registers)) => registers.iter().collect(),
                _ => return Err("only a register or a live variable can be set".into()),
            },
            Expression::Element(parts) if ty.bytes >= 4 => {
                let (all, index) = (
                    self.destination(&parts[0])?.0,
                    self.number(&parts[1], 0)?.integer()?,
                );
                let size =
                    self.lengths(&parts[0]).iter().skip(1).product::<u32>() as usize * ty.bytes / 4;
                all.chunks(size)
                    .nth(index as usize)
                    .unwrap_or_default()
                    .into()
            }
            _ => return Err("only a whole register or a variable can be set".into()),
        };
        Ok((registers, ty))
    }

    /// Sets the active lanes, or the one that `@` names. All values are taken before any is written.
    pub fn set(&mut self, target: &Expression, value: &Expression) -> Result<(), String> {
        let (target, lanes) = match target {
            Expression::InLane(parts) => {
                self.evaluate(target, 0)?;
                (&parts[0], 1 << self.number(&parts[1], 0)?.integer()?)
            }
            _ => (target, self.machine.wave(self.id).exec()),
        };
        let (registers, ty) = self.destination(target)?;
        let is_scalar = registers
            .iter()
            .all(|register| register.file() == File::Scalar);
        let values = self.all(value);
        if registers.len() != ty.bytes.div_ceil(4) || is_scalar && values.len() > 1 {
            return Err(
                "set one number at a time, and a scalar from what is the same in all lanes".into(),
            );
        }
        let count = if is_scalar {
            1
        } else {
            self.machine.stepper.launch().target.wave_lanes as usize
        };
        let lanes = (0..count).filter(|lane| is_scalar || lanes >> lane & 1 != 0);
        let bits = lanes.map(|lane| {
            Ok((
                lane,
                ty.bits(values[lane % values.len()].clone()?.number()?)?,
            ))
        });
        let (bits, wave) = (
            bits.collect::<Result<Vec<_>, String>>()?,
            self.machine.parts(self.id).1,
        );
        for (lane, bits) in bits {
            for (register, dword) in registers.iter().zip([bits as u32, (bits >> 32) as u32]) {
                let number = register.number() as usize;
                let (place, dword) = match register.file() {
                    _ if *register == Register::SCC => (
                        wave.scalars_mut().get_mut(usize::from(scalar_slot::SCC)),
                        u32::from(dword != 0),
                    ),
                    File::Scalar => (wave.scalars_mut().get_mut(number), dword),
                    File::Vector => (wave.vector_mut(number).map(|row| &mut row[lane]), dword),
                    File::Accumulator => (
                        wave.vector_mut(number + usize::from(vreg::ACCUMULATORS))
                            .map(|row| &mut row[lane]),
                        dword,
                    ),
                };
                *place.ok_or(format!("the wave has no {register:?}"))? = dword;
            }
        }
        Ok(())
    }

    fn special(&self, name: &str) -> Option<Registers> {
        let target = self.machine.stepper.launch().target;
        Some(match &*name.to_ascii_lowercase() {
            "vcc" => Register::VCC.mask(target),
            "exec" => Register::EXEC.mask(target),
            "vcc_lo" => Register::VCC.span(1),
            "vcc_hi" => Register::VCC.plus(1).span(1),
            "exec_lo" => Register::EXEC.span(1),
            "exec_hi" => Register::EXEC.plus(1).span(1),
            "flat_scratch" => Register::new(File::Scalar, sreg::FLAT_SCRATCH.into()).span(2),
            "m0" => Register::M0.span(1),
            "scc" => Register::SCC.span(1),
            _ => return None,
        })
    }

    fn memory(
        &mut self,
        memory: Memory,
        address: i128,
        bytes: i128,
        lane: usize,
    ) -> Result<Vec<Option<u8>>, String> {
        let (base, end, reach) = match memory {
            Memory::Global => (0, u64::MAX, Reach::Grid),
            Memory::Lds => (SHARED_APERTURE, APERTURE_BYTES, Reach::Group),
            Memory::Scratch => (PRIVATE_APERTURE, APERTURE_BYTES, Reach::Lane),
        };
        self.reaches(reach);
        if !(1..=MOST_BYTES).contains(&bytes) {
            return Err(format!("expected from 1 to {MOST_BYTES} bytes"));
        }
        let (stepper, wave) = self.machine.parts(self.id);
        let read = |offset: i128| {
            let address = address.saturating_add(offset);
            let inside = u64::try_from(address).ok().filter(|&address| address < end);
            let byte = inside.and_then(|address| stepper.read(wave, lane, base + address));
            byte.map(Some)
                .ok_or_else(|| format!("the kernel has nothing at address {address:#x} there"))
        };
        (0..bytes).map(read).collect()
    }

    fn dword(&mut self, register: Register, lane: usize) -> u32 {
        self.reaches(if register.file() == File::Scalar {
            Reach::Wave
        } else {
            Reach::Lane
        });
        let (wave, number) = (self.machine.wave(self.id), register.number() as usize);
        let row = |number| wave.vector(number).map_or(0, |row| row[lane]);
        match register.file() {
            _ if register == Register::SCC => wave.scalars()[usize::from(scalar_slot::SCC)],
            File::Scalar => wave.scalars().get(number).copied().unwrap_or(0),
            File::Vector => row(number),
            File::Accumulator => row(number + usize::from(vreg::ACCUMULATORS)),
        }
    }

    fn registers(&mut self, registers: Registers, lane: usize) -> Datum {
        let bytes = registers
            .iter()
            .flat_map(|register| self.dword(register, lane).to_le_bytes().map(Some));
        let is_mask = [Register::VCC, Register::EXEC].contains(&registers.first);
        let ty = match registers.count {
            2 => Type::ADDRESS,
            1 if is_mask => Type::new(Class::Hexadecimal, 4),
            _ => Type::U32,
        };
        Datum::Bytes(bytes.collect(), ty)
    }

    /// From the kernel's first instruction.
    fn offset(&self) -> u32 {
        u32::try_from(
            self.machine
                .wave(self.id)
                .pc()
                .wrapping_sub(self.names.entry),
        )
        .unwrap_or(u32::MAX)
    }

    pub fn live_variables(&self) -> Vec<&'m VariableMap> {
        let (offset, all) = (
            self.offset(),
            self.names.map.iter().flat_map(|map| &map.variables),
        );
        all.filter(|variable| variable.is_live_at(offset)).collect()
    }

    fn variable(&mut self, variable: &VariableMap, lane: usize) -> Datum {
        let (offset, name) = (self.offset(), &variable.type_name);
        let whole = Type::new(
            Class::Hexadecimal,
            4 * variable.dwords.len() / variable.length.unwrap_or(1).max(1) as usize,
        );
        let ty = Type::of_numbers(name).unwrap_or(whole);
        // A narrow number takes a register of its own, unless it is part of a tuple.
        let kept = if name.contains('x') {
            4
        } else {
            ty.bytes.min(4)
        };
        let bytes = variable.dwords.iter().flat_map(|dword| {
            let live = dword.as_ref().filter(|dword| dword.is_live_at(offset));
            let bits = live.map(|dword| self.dword(dword.register, lane));
            (0..kept).map(move |byte| bits.map(|bits| bits.to_le_bytes()[byte]))
        });
        Datum::Bytes(bytes.collect(), ty)
    }

    fn named(&mut self, name: &str, lane: usize) -> Outcome {
        let (launch, Names { map, metadata, .. }) = (self.machine.stepper.launch(), self.names);
        // Arguments cannot change where they were passed, so that outlasts their registers.
        let argument = (metadata.iter().flat_map(|metadata| &metadata.arguments))
            .find(|argument| argument.name.as_deref() == Some(name));
        if let Some(variable) = map.and_then(|map| map.variable_at(name, self.offset())) {
            return Ok(self.variable(variable, lane));
        } else if let Some(array) = self.lds_array(name) {
            return self.elements(array, lane);
        } else if let Some(&(_, number)) =
            map.and_then(|map| map.constants.iter().find(|constant| constant.0 == name))
        {
            return Ok(Datum::Computed(if number.fract() == 0.0 {
                Number::Integer(number as i128)
            } else {
                Number::Float(number)
            }));
        } else if let Some(argument) = argument {
            let address = i128::from(launch.packet.kernarg_address) + i128::from(argument.offset);
            let bytes = self.memory(Memory::Global, address, argument.size.into(), lane)?;
            let class = match argument.type_name.as_deref().unwrap_or_default() {
                _ if argument.kind == ValueKind::GlobalBuffer => Class::Hexadecimal,
                "float" | "double" | "half" | "f16" | "f32" | "f64" => Class::Float,
                "char" | "short" | "int" | "long" | "i8" | "i16" | "i32" | "i64" => Class::Signed,
                _ => Class::Unsigned,
            };
            let width = [8, 4, 2].into_iter().find(|&width| {
                bytes.len() == width || width < 8 && bytes.len().is_multiple_of(width)
            });
            return Ok(Datum::Bytes(bytes, Type::new(class, width.unwrap_or(1))));
        }
        let wave = self.machine.wave(self.id);
        let (group, address) = (wave.group(), wave.pc().wrapping_sub(launch.image.base()));
        if let Some(registers) = self.special(name) {
            return Ok(self.registers(registers, lane));
        }
        let (value, reach) = match &*name.to_ascii_lowercase() {
            "lane" => (Datum::integer(lane as u64), Reach::Lane),
            "wave" => (Datum::integer(self.id.index as u64), Reach::Wave),
            "pc" => (
                Datum::integer(address).cast(Type::new(Class::Hexadecimal, 0))?,
                Reach::Wave,
            ),
            "group" => (Datum::integer(self.id.group), Reach::Group),
            "group.x" => (Datum::integer(group[0]), Reach::Group),
            "group.y" => (Datum::integer(group[1]), Reach::Group),
            "group.z" => (Datum::integer(group[2]), Reach::Group),
            _ if map
                .is_some_and(|map| map.variables.iter().any(|variable| variable.name == name)) =>
            {
                self.reaches(Reach::Wave);
                return Err(format!(
                    "`{name}` is not live here; `unshared` keeps a kernel's variables apart"
                ));
            }
            _ => {
                return Err(format!(
                    "there is no register, variable or argument `{name}`"
                ));
            }
        };
        self.reaches(reach);
        Ok(value)
    }
}

fn apply(operator: &str, left: Number, right: Number) -> Result<Number, String> {
    let order = match (left, right) {
        (Number::Integer(a), Number::Integer(b)) => Some(a.cmp(&b)),
        _ => left.float().partial_cmp(&right.float()),
    };
    let truth = match operator {
        "&&" => left.is_true() && right.is_true(),
        "||" => left.is_true() || right.is_true(),
        "==" => order.is_some_and(|order| order.is_eq()),
        "!=" => order.is_none_or(|order| order.is_ne()),
        "<" => order.is_some_and(|order| order.is_lt()),
        "<=" => order.is_some_and(|order| order.is_le()),
        ">" => order.is_some_and(|order| order.is_gt()),
        ">=" => order.is_some_and(|order| order.is_ge()),
        _ => return compute(operator, left, right),
    };
    Ok(Number::Integer(truth.into()))
}

fn compute(operator: &str, left: Number, right: Number) -> Result<Number, String> {
    let (x, y) = (left.float(), right.float());
    let (a, b) = match (
        left.integer().and_then(|a| Ok((a, right.integer()?))),
        operator,
    ) {
        (Ok(integers), _) => integers,
        (_, "+") => return Ok(Number::Float(x + y)),
        (_, "-") => return Ok(Number::Float(x - y)),
        (_, "*") => return Ok(Number::Float(x * y)),
        (_, "/") => return Ok(Number::Float(x / y)),
        (Err(message), _) => return Err(message),
    };
    let value = match operator {
        "+" => a.checked_add(b),
        "-" => a.checked_sub(b),
        "*" => a.checked_mul(b),
        "/" => a.checked_div(b),
        "%" => a.checked_rem(b),
        "&" => Some(a & b),
        "|" => Some(a | b),
        "^" => Some(a ^ b),
        "<<" => u32::try_from(b).ok().and_then(|bits| a.checked_shl(bits)),
        _ => u32::try_from(b).ok().and_then(|bits| a.checked_shr(bits)),
    };
    value
        .map(Number::Integer)
        .ok_or(format!("{a} {operator} {b} has no value"))
}

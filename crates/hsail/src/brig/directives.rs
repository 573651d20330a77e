//! Walks the code section, and reads its directives.

use super::{
    container::{Container, Fields},
    instructions::{CONSTANT_BYTES, IMAGE_OPERANDS},
    types::{ARRAY_BIT, NO_IMAGES},
    *,
};
use crate::{Checked, malformed, require, unsupported};

const NONE: u16 = 0;
const ARG_BLOCK_END: u16 = 0x1000;
const ARG_BLOCK_START: u16 = 0x1001;
const COMMENT: u16 = 0x1002;
const CONTROL: u16 = 0x1003;
const EXTENSION: u16 = 0x1004;
const FBARRIER: u16 = 0x1005;
const FUNCTION: u16 = 0x1006;
const INDIRECT_FUNCTION: u16 = 0x1007;
const KERNEL: u16 = 0x1008;
const LABEL: u16 = 0x1009;
const LOC: u16 = 0x100a;
const MODULE: u16 = 0x100b;
const PRAGMA: u16 = 0x100c;
const SIGNATURE: u16 = 0x100d;
const VARIABLE: u16 = 0x100e;
const FIRST_INSTRUCTION: u16 = 0x2000;

const ALIGN_OPERAND: u16 = 0x3001;
const CONSTANT_LIST: u16 = 0x3007;

const MAX_VARIABLE_BYTES: u64 = 1 << 31;

impl Module {
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let container = Container::read(bytes)?;
        let mut reader = Reader {
            container: &container,
            module: None,
            open: None,
            instructions: 0,
        };
        let mut offset = container.code.first;
        while (offset as usize) < container.code.bytes.len() {
            let size = reader.entry(offset);
            offset += size.map_err(|fault| reader.error(offset, fault))?;
        }
        let closed = reader.close_routine(offset);
        closed.map_err(|fault| reader.error(offset, fault))?;
        let cause = match reader {
            Reader { open: Some(_), .. } => "it ends inside a kernel or a function",
            Reader { module: None, .. } => "it has no module directive",
            Reader {
                module: Some(module),
                ..
            } => return Ok(module),
        };
        Err(malformed(cause).at("section hsa_code"))
    }
}

/// A routine whose entries are being read.
struct OpenRoutine {
    routine: Routine,
    start: Offset,
    end: Offset,
    /// How many outputs and inputs are still to come.
    arguments: [u16; 2],
}

struct Reader<'a> {
    container: &'a Container<'a>,
    module: Option<Module>,
    open: Option<OpenRoutine>,
    instructions: usize,
}

impl Reader<'_> {
    fn error(&self, offset: Offset, fault: Fault) -> Error {
        let routine = self.open.as_ref().map(|open| open.routine.place() + ", ");
        let place = format!("{}hsa_code+{offset:#x}", routine.unwrap_or_default());
        let entry = self.container.code.entry(offset);
        let is_instruction = entry.is_ok_and(|(kind, _)| kind >= FIRST_INSTRUCTION);
        Error {
            instruction: is_instruction.then_some(self.instructions),
            ..fault.at(place)
        }
    }

    fn close_routine(&mut self, offset: Offset) -> Checked {
        if let Some(open) = self.open.take_if(|open| open.end == offset) {
            require(open.arguments == [0, 0], "arguments are missing before it")?;
            self.module()?.routines.insert(open.start, open.routine);
        }
        Ok(())
    }

    fn module(&mut self) -> Checked<&mut Module> {
        let missing = || malformed("it comes before the module directive");
        self.module.as_mut().ok_or_else(missing)
    }

    fn routine(&mut self) -> Checked<&mut Routine> {
        let routine = self.open.as_mut().map(|open| &mut open.routine);
        let defined = routine.filter(|routine| routine.is_definition);
        defined.ok_or_else(|| malformed("it is outside every kernel and function"))
    }

    /// Returns its size.
    fn entry(&mut self, offset: Offset) -> Checked<u32> {
        self.close_routine(offset)?;
        let (kind, fields) = self.container.code.entry(offset)?;
        match kind {
            NONE | COMMENT | LOC | PRAGMA | ARG_BLOCK_START | ARG_BLOCK_END => {}
            MODULE => self.module_directive(fields)?,
            EXTENSION => self.extension(fields)?,
            KERNEL => self.open_routine(RoutineKind::Kernel, offset, fields)?,
            FUNCTION => self.open_routine(RoutineKind::Function, offset, fields)?,
            INDIRECT_FUNCTION => {
                self.open_routine(RoutineKind::IndirectFunction, offset, fields)?
            }
            SIGNATURE => self.open_routine(RoutineKind::Signature, offset, fields)?,
            VARIABLE => self.add_variable(offset, self.variable(fields)?)?,
            FBARRIER => self.add_variable(offset, self.fbarrier(fields)?)?,
            LABEL => self.routine()?.body.push(Statement::Label(offset)),
            CONTROL => {
                let control = self.control(fields)?;
                self.routine()?.controls.push(control);
            }
            FIRST_INSTRUCTION.. => {
                let read = self.container.instruction(offset, self.instructions)?;
                self.routine()?.body.push(Statement::Instruction(read));
                self.instructions += 1;
            }
            _ => return Err(malformed(format!("{kind:#x} is no kind of entry"))),
        }
        Ok(fields.0.len() as u32)
    }

    fn module_directive(&mut self, fields: Fields) -> Checked {
        require(self.module.is_none(), "it is a second module directive")?;
        let (major, minor) = (fields.u32(8)?, fields.u32(12)?);
        if (major, minor) != (1, 0) {
            return Err(unsupported(format!("it is HSAIL {major}.{minor}, not 1.0")));
        }
        let (profile, model) = (fields.u8(16)?, fields.u8(17)?);
        require(profile <= 1, "its profile is unknown")?;
        require(model <= 1, "its machine model is unknown")?;
        self.module = Some(Module {
            name: self.container.name(fields.u32(4)?, b"&")?,
            is_full_profile: profile == 1,
            is_large_model: model == 1,
            rounding: Rounding::from_code(fields.u8(18)?)?.direction,
            variables: BTreeMap::new(),
            routines: BTreeMap::new(),
        });
        Ok(())
    }

    /// Compilers declare `IMAGE` whether they use it or not, so only a use is refused.
    fn extension(&self, fields: Fields) -> Checked {
        match &*String::from_utf8_lossy(self.container.data(fields.u32(4)?)?) {
            "" | "CORE" | "IMAGE" => Ok(()),
            name => Err(unsupported(format!(
                "the extension {name:.80?} is not supported"
            ))),
        }
    }

    fn open_routine(&mut self, kind: RoutineKind, start: Offset, fields: Fields) -> Checked {
        require(self.open.is_none(), "a routine starts inside it")?;
        let arguments = [fields.u16(8)?, fields.u16(10)?];
        let most_outputs = u16::from(kind != RoutineKind::Kernel);
        require(arguments[0] <= most_outputs, "it has too many outputs")?;
        let routine = Routine {
            name: self.container.name(fields.u32(4)?, b"&")?,
            kind,
            linkage: Linkage::from_code(fields.u8(25)?)?,
            is_definition: fields.u8(24)? & 1 != 0 && kind != RoutineKind::Signature,
            output: None,
            inputs: Vec::new(),
            locals: Vec::new(),
            controls: Vec::new(),
            body: Vec::new(),
        };
        self.open = Some(OpenRoutine {
            routine,
            start,
            end: fields.u32(20)?,
            arguments,
        });
        Ok(())
    }

    fn add_variable(&mut self, offset: Offset, variable: Variable) -> Checked {
        use Segment::*;
        let fits = match &mut self.open {
            None => matches!(variable.segment, Global | Readonly | Group | Private),
            Some(open) if open.arguments == [0, 0] => {
                open.routine.locals.push(offset);
                !matches!(variable.segment, Flat | Kernarg)
            }
            Some(OpenRoutine {
                routine,
                arguments: [outputs, inputs],
                ..
            }) => {
                if std::mem::take(outputs) == 1 {
                    routine.output = Some(offset);
                } else {
                    routine.inputs.push(offset);
                    *inputs -= 1;
                }
                let is_kernel = routine.kind == RoutineKind::Kernel;
                variable.segment == if is_kernel { Kernarg } else { Arg }
            }
        };
        require(fits, "a variable of its segment cannot stand here")?;
        self.module()?.variables.insert(offset, variable);
        Ok(())
    }

    /// What a variable and an fbarrier both have.
    fn declared(&self, fields: Fields, flags_at: usize) -> Checked<Variable> {
        let sigil = if self.open.is_some() { b"%" } else { b"&" };
        let flags = fields.u8(flags_at)?;
        Ok(Variable {
            name: self.container.name(fields.u32(4)?, sigil)?,
            segment: Segment::Group,
            ty: Type::U64,
            is_array: false,
            bytes: 8,
            alignment: 8,
            linkage: Linkage::from_code(fields.u8(flags_at + 1)?)?,
            is_definition: flags & 1 != 0,
            is_const: flags & 2 != 0,
            is_per_agent: false,
            initializer: Vec::new(),
            owner: self.open.as_ref().map(|open| open.start),
        })
    }

    fn fbarrier(&self, fields: Fields) -> Checked<Variable> {
        self.declared(fields, 8)
    }

    fn variable(&self, fields: Fields) -> Checked<Variable> {
        const AGENT_ALLOCATION: u8 = 2;
        let code = fields.u16(12)?;
        let (ty, is_array) = (Type::from_code(code & !ARRAY_BIT)?, code & ARRAY_BIT != 0);
        require(ty.bits >= 8, "no variable can have its type")?;
        let count = if is_array { fields.u64(16)? } else { 1 };
        let bytes = count.saturating_mul(ty.bytes().into());
        if bytes > MAX_VARIABLE_BYTES {
            let cause = format!("a variable may have at most {MAX_VARIABLE_BYTES} bytes");
            return Err(unsupported(cause));
        }
        let mut initializer = Vec::new();
        if let operand @ 1.. = fields.u32(8)? {
            self.append_constant(operand, 0, &mut initializer)?;
        }
        let fits = initializer.len() as u64 <= bytes;
        require(fits, "its initializer is larger than it is")?;
        Ok(Variable {
            segment: Segment::from_code(fields.u8(14)?)?,
            ty,
            is_array,
            bytes,
            alignment: fields.alignment(15)?.max(ty.bytes().into()),
            is_per_agent: fields.u8(26)? == AGENT_ALLOCATION,
            initializer,
            ..self.declared(fields, 24)?
        })
    }

    fn append_constant(&self, operand: u32, depth: u32, bytes: &mut Vec<u8>) -> Checked {
        let (kind, fields) = self.container.operands.entry(operand)?;
        match kind {
            CONSTANT_BYTES => bytes.extend(self.container.data(fields.u32(8)?)?),
            ALIGN_OPERAND => {
                let end = bytes.len().next_multiple_of(fields.alignment(4)? as usize);
                self.container.spend(end - bytes.len())?;
                bytes.resize(end, 0);
            }
            // An aggregate may hold arrays.
            CONSTANT_LIST if depth < 2 => {
                for element in self.container.list(fields.u32(8)?)? {
                    self.append_constant(element, depth + 1, bytes)?;
                }
            }
            _ if IMAGE_OPERANDS.contains(&kind) => return Err(unsupported(NO_IMAGES)),
            _ => return Err(malformed("its initializer is no constant")),
        }
        Ok(())
    }

    fn control(&self, fields: Fields) -> Checked<(Control, [u64; 3])> {
        let code = fields.u16(4)?;
        let control = Control::ALL.into_iter().find(|&c| c as u16 == code);
        let control = control.ok_or_else(|| malformed(format!("{code} is no control")))?;
        let operands = self.container.operands(fields.u32(8)?)?;
        let is_whole = operands.len() == control.operands();
        require(is_whole, "it has the wrong number of operands")?;
        let mut values = [0; 3];
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = match operand {
                Operand::Constant { value, .. } => value as u64,
                Operand::WaveSize => crate::llvm::WAVE_LANES,
                _ => return Err(malformed("its operands are not constants")),
            };
        }
        Ok((control, values))
    }
}

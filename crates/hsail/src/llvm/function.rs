//! Translates one kernel or function: its frame, its operands, and its branches.

use super::{
    Unit, WAVE_LANES,
    builder::{Builder, Label, Space, Ty, Value, list, quoted},
    calls::{Context, passed_as},
    layout::{check_private, is_shared},
};
use crate::{Checked, Error, brig::*, malformed, program::Id, require};
use rustc_hash::FxHashMap;
use std::cell::RefCell;

/// LLVM's time grows with up to the cube of the loads and stores in one block.
const MAX_BLOCK_ACCESSES: u32 = 128;

pub struct Function<'b> {
    pub unit: &'b Unit<'b>,
    pub b: &'b Builder,
    pub id: Id,
    pub context: Context<'b>,
    /// Where each argument is, and each local that is not shared or global.
    pub frame: FxHashMap<Offset, Value<'b>>,
    routine: &'b Routine,
    labels: FxHashMap<Offset, Label>,
    registers: RefCell<FxHashMap<Register, Value<'b>>>,
}

/// `scope` is a number for the function's debugging metadata.
pub fn translate(unit: &Unit, id: Id, scope: u32) -> Result<String, Error> {
    let routine = unit.program.routine(id).expect("the layout lists routines");
    let (b, kernel) = (Builder::default(), unit.layout.kernels.get(&id));
    let line_of = |instruction: Option<&Instruction>| {
        let (_, lines) = unit.options.lines?;
        Some(
            instruction
                .and_then(|own| lines.get(own.index))
                .copied()
                .unwrap_or(0),
        )
    };
    let locate = |instruction| {
        let location = |line| format!(", !dbg !DILocation(line: {line}, scope: !{scope})");
        b.location
            .replace(line_of(instruction).map(location).unwrap_or_default());
    };
    let labels = routine.body.iter().filter_map(|statement| match statement {
        Statement::Label(offset) => Some((*offset, b.label())),
        Statement::Instruction(_) => None,
    });
    let (context, mut parameters) = match kernel {
        Some(layout) => (Context::of_kernel(&b, layout), Vec::new()),
        None => Context::of_function(&b),
    };
    let mut function = Function {
        unit,
        b: &b,
        id,
        context,
        frame: FxHashMap::default(),
        routine,
        labels: labels.collect(),
        registers: RefCell::default(),
    };
    let frame = function.make_frame(&mut parameters);
    frame.map_err(|fault| fault.at(routine.place()))?;

    let mut accesses = 0;
    for statement in &routine.body {
        match statement {
            Statement::Label(offset) => {
                b.fall_into(function.labels[offset]);
                accesses = 0;
            }
            Statement::Instruction(instruction) => {
                locate(Some(instruction));
                accesses += u32::from(matches!(instruction.opcode, Opcode::Ld | Opcode::St));
                if accesses > MAX_BLOCK_ACCESSES {
                    b.cut_block();
                    accesses = 0;
                }
                let translated = function.instruction(instruction);
                translated.map_err(|fault| routine.error_in(instruction, fault))?;
            }
        }
    }
    function.leave();
    b.emit(format_args!("unreachable"));

    let (linkage, mut attributes) = match (kernel, routine.kind) {
        (Some(layout), _) => (
            "protected amdgpu_kernel",
            unit.kernel_attributes(id, routine, layout)?,
        ),
        (_, RoutineKind::IndirectFunction) => ("protected", String::new()),
        _ => ("internal", String::new()),
    };
    let mut metadata = String::new();
    if let Some(line) = line_of(routine.instructions().next()) {
        attributes += &format!(" !dbg !{scope}");
        metadata = format!(
            "!{scope} = distinct !DISubprogram(name: {}, file: !3, line: {line}, \
             type: !DISubroutineType(types: !{{}}), spFlags: DISPFlagDefinition, unit: !2)\n",
            quoted(&routine.name)
        );
    }
    Ok(format!(
        "define {linkage} {} {}({}) #0 {attributes} {{\n{}}}\n{metadata}",
        function.result_of(id, routine),
        unit.global_name(id),
        list(parameters),
        b.text(),
    ))
}

impl<'b> Function<'b> {
    /// Gives arguments and locals their places, and lists the parameters that bring the arguments.
    fn make_frame(&mut self, parameters: &mut Vec<String>) -> Checked {
        let (b, routine) = (self.b, self.routine);
        let (mut kernarg_end, mut private_bytes) = (0u64, 0);
        let arguments = routine.output.iter().chain(&routine.inputs);
        let formals = arguments.map(|&offset| (offset, true));
        for (offset, is_formal) in formals.chain(routine.locals.iter().map(|&at| (at, false))) {
            let (_, variable) = self.variable(offset)?;
            let (bytes, alignment) = (variable.bytes, variable.alignment);
            let place = match passed_as(variable) {
                _ if is_shared(variable) || variable.home().is_some() => continue,
                _ if variable.segment == Segment::Kernarg => {
                    let start = kernarg_end.next_multiple_of(alignment);
                    kernarg_end = start + bytes;
                    require(bytes > 0, "an argument has no size")?;
                    require(kernarg_end <= 1 << 24, "its arguments take over 16 MiB")?;
                    parameters.push(format!(
                        "ptr addrspace(4) byref([{bytes} x i8]) align {alignment}"
                    ));
                    self.context.kernargs.at(start)
                }
                Ty::Int(bits) if variable.segment == Segment::Arg => {
                    let slot = b.variable(bits);
                    if is_formal && routine.output != Some(offset) {
                        let parameter = b.named(Ty::Int(bits));
                        parameters.push(parameter.to_string());
                        slot.store(parameter);
                    }
                    slot
                }
                pointer if is_formal => {
                    let parameter = b.named(pointer);
                    parameters.push(parameter.to_string());
                    parameter
                }
                _ => {
                    private_bytes += bytes;
                    b.allocate_bytes(bytes, alignment)
                }
            };
            self.frame.insert(offset, place);
        }
        check_private(private_bytes)
    }

    fn leave(&self) {
        let next = self.b.label();
        match (self.result_of(self.id, self.routine), self.routine.output) {
            (Ty::Int(bits), Some(output)) => {
                let result = self.frame[&output].load(bits);
                self.b.leave(format_args!("ret {result}"), next);
            }
            _ => self.b.leave(format_args!("ret void"), next),
        }
    }

    fn instruction(&self, i: &Instruction) -> Checked {
        use Opcode::*;
        let (types, source_types) = i.opcode.types();
        for (types, ty) in [(Some(types), i.ty), (source_types, i.source_type)] {
            if types.is_some_and(|types| !types.contains(ty)) {
                return Err(malformed(format!("it cannot take the type {ty}")));
            }
        }
        let b = self.b;
        match i.opcode {
            Nop => {}
            Ret => self.leave(),
            Br => b.leave(format_args!("br {}", self.target(i, 0)?), b.label()),
            Cbr => b.branch_if(self.source(i, 0, Type::B1)?, self.target(i, 1)?),
            Sbr => {
                let labels = operand(i, 1)?.references().iter().map(|&at| self.label(at));
                self.switch(
                    self.source(i, 0, i.ty)?,
                    &labels.collect::<Checked<Vec<_>>>()?,
                )?;
            }
            Call | Scall | Icall => self.call(i)?,
            Ld | St | Lda | Alloca | SegmentP | FToS | SToF | NullPtr => self.memory(i)?,
            Atomic | AtomicNoRet | Signal | SignalNoRet | MemFence | Barrier | WaveBarrier
            | ArriveFbar | InitFbar | JoinFbar | LeaveFbar | ReleaseFbar | WaitFbar | Ldf
            | AddQueueWriteIndex | CasQueueWriteIndex | LdQueueReadIndex | LdQueueWriteIndex
            | StQueueReadIndex | StQueueWriteIndex => self.synchronise(i)?,
            ActiveLaneCount | ActiveLaneId | ActiveLaneMask | ActiveLanePermute | LaneId => {
                self.across_lanes(i)?;
            }
            CurrentWorkGroupSize
            | CurrentWorkItemFlatId
            | Dim
            | GridGroups
            | GridSize
            | PacketCompletionSig
            | PacketId
            | WorkGroupId
            | WorkGroupSize
            | WorkItemAbsId
            | WorkItemFlatAbsId
            | WorkItemFlatId
            | WorkItemId
            | GetDetectExcept
            | Clock
            | CuId
            | GroupBasePtr
            | KernargBasePtr
            | MaxCuId
            | MaxWaveId
            | WaveId => {
                self.result(i, self.launch_value(i)?.to(i.ty.bits))?;
            }
            ClearDetectExcept | SetDetectExcept => self.change_exceptions(i)?,
            DebugTrap => drop(b.intrinsic(Ty::Void, "trap", &[])),
            Expand => self.write_all(i, &self.source(i, 1, i.source_type)?.split(i.ty.bits))?,
            Combine | Shuffle | UnpackHi | UnpackLo | Pack | Unpack | PackCvt | UnpackCvt
            | Lerp | Sad | SadHi => self.result(i, self.rearrange(i)?)?,
            Cvt => self.result(i, self.convert(i)?)?,
            _ => self.result(i, self.arithmetic(i)?)?,
        }
        Ok(())
    }

    /// Jumps to the label at `index`. HSAIL leaves an index past the last undefined.
    pub fn switch(&self, index: Value<'b>, labels: &[Label]) -> Checked {
        let (last, others) = labels
            .split_last()
            .ok_or_else(|| malformed("its list is empty"))?;
        let case = |(label, number)| format!("{}, {label} ", index.constant(number));
        let cases: String = others.iter().zip(0..).map(case).collect();
        (self.b).leave(
            format_args!("switch {index}, {last} [{cases}]"),
            self.b.label(),
        );
        Ok(())
    }

    fn label(&self, offset: Offset) -> Checked<Label> {
        let unknown = || malformed(format!("hsa_code+{offset:#x} is none of its labels"));
        self.labels.get(&offset).copied().ok_or_else(unknown)
    }

    fn target(&self, i: &Instruction, index: usize) -> Checked<Label> {
        self.label(reference(i, index)?)
    }

    pub fn variable(&self, offset: Offset) -> Checked<(Id, &'b Variable)> {
        let id = self.unit.program.resolve(self.id.with(offset));
        let found = self.unit.program.variable(id);
        let visible = found.filter(|own| own.owner.is_none_or(|owner| owner == self.id.offset));
        let unknown = || malformed(format!("hsa_code+{offset:#x} is no variable in its scope"));
        Ok((id, visible.ok_or_else(unknown)?))
    }

    pub fn pointer_to(&self, id: Id, variable: &Variable) -> Value<'b> {
        let offset = || self.b.int(32, self.unit.layout.offset(self.id, id));
        match variable.segment {
            Segment::Global | Segment::Readonly => {
                let (ty, name) = (Ty::Pointer(Space::Global), self.unit.global_name(id));
                (self.b).define(ty, format_args!("getelementptr i8, {ty} {name}, i64 0"))
            }
            Segment::Group => offset().cast("inttoptr", Ty::Pointer(Space::Group)),
            _ if is_shared(variable) => self.context.statics.offset(offset()),
            _ => self.frame[&id.offset],
        }
    }

    /// The slot of a register that holds values of `ty`.
    fn register(&self, register: Register, ty: Type) -> Checked<Value<'b>> {
        let needed = match ty.total_bits() {
            1 => 1,
            bits => bits.max(32),
        };
        if register.bits != needed {
            let cause = format!("a register of {} bits cannot hold a {ty}", register.bits);
            return Err(malformed(cause));
        }
        let mut registers = self.registers.borrow_mut();
        Ok(*registers
            .entry(register)
            .or_insert_with(|| self.b.variable(needed)))
    }

    pub fn read(&self, operand: &Operand, ty: Type) -> Checked<Value<'b>> {
        let wanted = ty.total_bits();
        match *operand {
            Operand::Register(own) => Ok(self.register(own, ty)?.load(own.bits).to(wanted)),
            Operand::Constant { value, bits } if bits >= wanted => {
                Ok(self.b.int(wanted, value as i128))
            }
            Operand::WaveSize if wanted == 1 => Ok(self.b.int(1, 1)),
            Operand::WaveSize => Ok(self.b.int(wanted, WAVE_LANES)),
            _ => Err(malformed(format!("an operand is no value of type {ty}"))),
        }
    }

    pub fn source(&self, i: &Instruction, index: usize, ty: Type) -> Checked<Value<'b>> {
        self.read(operand(i, index)?, ty)
    }

    /// The operands from the second on.
    pub fn sources<const N: usize>(
        &self,
        i: &Instruction,
        types: [Type; N],
    ) -> Checked<[Value<'b>; N]> {
        let mut values = [self.b.int(1, 0); N];
        for (index, ty) in types.into_iter().enumerate() {
            values[index] = self.source(i, index + 1, ty)?;
        }
        Ok(values)
    }

    /// Writes the first operand, which may be a vector of registers.
    pub fn write_all(&self, i: &Instruction, values: &[Value<'b>]) -> Checked {
        let destinations = elements(operand(i, 0)?);
        let is_whole = destinations.len() == values.len();
        require(is_whole, "it has the wrong number of destinations")?;
        for (destination, value) in destinations.iter().zip(values) {
            let &Operand::Register(register) = destination else {
                return Err(malformed("its destination is no register"));
            };
            require(value.bits() == i.ty.total_bits(), "its two types disagree")?;
            let slot = self.register(register, i.ty)?;
            slot.store(value.resize(register.bits, i.ty.is_signed()));
        }
        Ok(())
    }

    pub fn result(&self, i: &Instruction, value: Value<'b>) -> Checked {
        self.write_all(i, &[value])
    }
}

pub fn operand(i: &Instruction, index: usize) -> Checked<&Operand> {
    let missing = || malformed(format!("it lacks operand {}", index + 1));
    i.operands.get(index).ok_or_else(missing)
}

pub fn reference(i: &Instruction, index: usize) -> Checked<Offset> {
    match operand(i, index)? {
        &Operand::Reference(offset) => Ok(offset),
        _ => Err(malformed(format!("operand {} is no name", index + 1))),
    }
}

/// A constant operand that is below `end`.
pub fn constant(i: &Instruction, index: usize, end: u64) -> Checked<u32> {
    match *operand(i, index)? {
        Operand::Constant { value, .. } if value < end.into() => Ok(value as u32),
        _ => Err(malformed(format!(
            "operand {} is no constant below {end}",
            index + 1
        ))),
    }
}

/// Those of a vector, or else the operand itself.
pub fn elements(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::Vector(elements) => elements,
        single => std::slice::from_ref(single),
    }
}

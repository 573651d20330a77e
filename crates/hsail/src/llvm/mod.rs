//! A program as one LLVM module.
//!
//! Each register is a stack slot, which LLVM turns into SSA form. Every value is an integer of its
//! size, and is a float or a vector only within an instruction.

mod arithmetic;
mod builder;
mod calls;
mod convert;
mod float;
mod function;
mod integer;
mod lanes;
mod launch;
mod layout;
mod memory;
mod packed;
mod rounding;
mod sync;

use crate::{
    Control, Controls, Error, Program,
    brig::{Opcode, Routine, RoutineKind, Variable},
    program::Id,
    unsupported,
};
use builder::{list, quoted};
use layout::{KernelLayout, Layout};
use std::fmt::Write;
use wavesmith_isa::{Features, Target};

pub(crate) const WAVE_LANES: u64 = 64;
const MAX_GROUP_ITEMS: u64 = 1024;

pub struct Options<'a> {
    pub target: Target,
    /// What the finalizer's caller promises about every kernel.
    pub controls: Controls,
    /// For a program of one module: the name of its text, and each instruction's line there.
    pub lines: Option<(&'a str, &'a [u32])>,
}

/// What all functions of the LLVM module share.
struct Unit<'a> {
    program: &'a Program,
    options: &'a Options<'a>,
    layout: Layout,
    /// Every instruction that can meet a subnormal f32 has `_ftz`, so MODE can do the flushing.
    mode_flushes: bool,
}

impl Program {
    pub fn to_llvm(&self, options: &Options) -> Result<String, Error> {
        let target = options.target;
        // GCN1 lacks flat addresses, and RDNA has other waves and hardware registers.
        if !target.has(Features::FLAT) || target.has(Features::RDNA) {
            return Err(unsupported("HSAIL is compiled only for gfx7, gfx8 and gfx9").at(target));
        }
        if let Some(module) = self.modules.iter().find(|module| !module.is_large_model) {
            let fault = unsupported("the small machine model is not supported");
            return Err(fault.at(format!("module `{}`", module.name)));
        }
        let layout = Layout::of(self)?;
        let unit = Unit {
            program: self,
            options,
            mode_flushes: mode_can_flush(layout.routines().filter_map(|id| self.routine(id))),
            layout,
        };
        unit.text()
    }
}

fn mode_can_flush<'a>(routines: impl Iterator<Item = &'a Routine>) -> bool {
    use Opcode::*;
    let is_single = |ty: crate::brig::Type| ty.is_float() && ty.bits == 32;
    let concerned = routines
        .flat_map(Routine::instructions)
        .filter(|i| match i.opcode {
            Add | Sub | Mul | Div | Fma | Mad | Max | Min | Sqrt | Fract => is_single(i.ty),
            Ceil | Floor | Rint | Trunc => is_single(i.ty),
            Cmp | Cvt => {
                is_single(i.source_type)
                    || (is_single(i.ty) && i.source_type.is_float() && i.source_type.bits == 64)
            }
            _ => false,
        });
    let mut concerned = concerned.peekable();
    concerned.peek().is_some() && concerned.all(|instruction| instruction.flushes)
}

impl Unit<'_> {
    fn text(&self) -> Result<String, Error> {
        let mut text = String::from("target triple = \"amdgcn-amd-amdhsa\"\n");
        for (id, variable) in self.program.variables() {
            if variable.home().is_some() && self.program.resolve(id) == id {
                text += &self.global_variable(id, variable);
            }
        }
        // Metadata nodes below this are the module's own.
        let mut scopes = 4..;
        for (id, scope) in self.layout.routines().zip(&mut scopes) {
            text += &function::translate(self, id, scope)?;
        }

        let mode = if self.mode_flushes {
            "preserve-sign"
        } else {
            "ieee"
        };
        let _ = writeln!(
            text,
            "attributes #0 = {{ convergent nounwind \"denormal-fp-math-f32\"=\"{mode},{mode}\" }}\n\
             !llvm.module.flags = !{{!0, !1}}\n\
             !0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 400}}\n\
             !1 = !{{i32 2, !\"Debug Info Version\", i32 3}}"
        );
        if let Some((file, _)) = self.options.lines {
            let _ = writeln!(
                text,
                "!llvm.dbg.cu = !{{!2}}\n\
                 !2 = distinct !DICompileUnit(language: DW_LANG_C, file: !3, emissionKind: LineTablesOnly)\n\
                 !3 = !DIFile(filename: {}, directory: \"\")",
                quoted(file)
            );
        }
        Ok(text)
    }

    /// Of a routine, or of a variable in global memory.
    fn global_name(&self, id: Id) -> String {
        let local = || {
            let name = self.program.variable(id).map_or("", |own| &own.name);
            format!("{name}.{}.{}", id.module, id.offset)
        };
        format!("@{}", quoted(self.program.symbol(id).unwrap_or_else(local)))
    }

    fn global_variable(&self, id: Id, variable: &Variable) -> String {
        let (name, alignment) = (self.global_name(id), variable.alignment);
        if !variable.is_definition {
            return format!("{name} = external addrspace(1) global [0 x i8], align {alignment}\n");
        }
        let given = &variable.initializer;
        let zeros = variable.bytes - given.len() as u64;
        let (head, tail) = (format!("[{} x i8]", given.len()), format!("[{zeros} x i8]"));
        let contents = format!("{head} c{}, {tail} zeroinitializer", quoted(given));
        let linkage = match variable.owner {
            Some(_) => "internal",
            None => "protected",
        };
        let kind = if variable.is_const {
            "constant"
        } else {
            "global"
        };
        let section = variable
            .home()
            .and_then(|home| home.section(variable.is_const));
        let section = section.map_or(String::new(), |name| format!(", section \"{name}\""));
        format!(
            "{name} = {linkage} addrspace(1) {kind} <{{ {head}, {tail} }}> <{{ {contents} }}>\
             {section}, align {alignment}\n"
        )
    }

    /// What follows a kernel's parameters: the limits of its launches, and its arguments' names.
    fn kernel_attributes(
        &self,
        id: Id,
        routine: &Routine,
        layout: &KernelLayout,
    ) -> Result<String, Error> {
        let at_kernel = |fault: crate::Fault| fault.at(routine.place());
        let mut controls = layout.controls.clone();
        controls.finish(&self.options.controls).map_err(at_kernel)?;
        let required = controls.get(Control::RequiredWorkGroupSize);
        let items = required.map(|size| size.into_iter().fold(1, u64::saturating_mul));
        let lds = u64::from(self.options.target.processor.lds_bytes);
        for (what, needed, limit) in [
            ("work-items in a group", items.unwrap_or(1), MAX_GROUP_ITEMS),
            ("bytes of group memory", layout.group.bytes, lds),
        ] {
            if needed > limit {
                let cause = format!("it needs {needed} {what}, and the limit is {limit}");
                return Err(at_kernel(unsupported(cause)));
            }
        }
        let most = controls.get(Control::MaxFlatWorkGroupSize);
        let most = most.map_or(MAX_GROUP_ITEMS, |most| most[0].min(MAX_GROUP_ITEMS));
        let inputs = routine.inputs.iter();
        let inputs: Vec<_> = inputs
            .filter_map(|&at| self.program.variable(id.with(at)))
            .collect();
        let strings = |text: fn(&Variable) -> String| {
            list(
                inputs
                    .iter()
                    .map(|input| format!("!{}", quoted(text(input)))),
            )
        };
        // HSAIL programs fill in no hidden arguments.
        let mut text = format!(
            "\"amdgpu-implicitarg-num-bytes\"=\"0\" \"amdgpu-lds-size\"=\"{}\" \
             \"amdgpu-flat-work-group-size\"=\"{},{}\" !kernel_arg_name !{{{}}} !kernel_arg_type !{{{}}}",
            layout.group.bytes,
            items.unwrap_or(1),
            items.unwrap_or(most),
            strings(|input| input.name.trim_start_matches('%').to_owned()),
            strings(|input| input.ty.element().to_string()),
        );
        if let Some([x, y, z]) = required {
            let _ = write!(
                text,
                " !reqd_work_group_size !{{i32 {x}, i32 {y}, i32 {z}}}"
            );
        }
        Ok(text)
    }
}

fn is_entry(routine: &Routine) -> bool {
    routine.is_definition && routine.kind != RoutineKind::Function
}

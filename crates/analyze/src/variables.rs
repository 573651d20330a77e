//! Which variables of the kernel language an instruction uses.

use crate::Build;
use rustc_hash::FxHashMap;
use wavesmith_flow::Step;
use wavesmith_inspect::Program;
use wavesmith_language::KernelMap;

impl Build {
    /// Gives the instructions of the kernels that `maps` describe their variables.
    pub fn name_variables(&mut self, program: &Program, maps: &[KernelMap]) {
        for kernel in &mut self.kernels {
            let map = maps.iter().find(|map| map.name == kernel.name);
            let Some((map, extent)) = map.zip(program.kernels(Some(&kernel.name)).next()) else {
                continue;
            };
            let mut holders = FxHashMap::<_, Vec<_>>::default();
            // The language gives its own temporaries names in brackets.
            for variable in map.variables.iter().filter(|it| !it.name.starts_with('(')) {
                for dword in variable.dwords.iter().flatten() {
                    holders
                        .entry(dword.register)
                        .or_default()
                        .push((&variable.name, dword));
                }
            }
            for instruction in &mut kernel.instructions {
                let Some((decoded, length)) = extent.instruction(instruction.address) else {
                    continue;
                };
                let (step, offset) = (
                    Step::new(kernel.target, &decoded),
                    (instruction.address - extent.address) as u32,
                );
                // A result is in its variable from the next instruction on.
                let written = step
                    .writes()
                    .map(|access| (access.registers, offset + length as u32));
                for (registers, at) in
                    written.chain(step.reads().map(|access| (access.registers, offset)))
                {
                    let mut found = holders.get(&registers.first).into_iter().flatten();
                    if let Some((name, _)) = found.rfind(|(_, dword)| dword.is_live_at(at)) {
                        let entry = (registers.to_string(), (*name).clone());
                        if !instruction.variables.contains(&entry) {
                            instruction.variables.push(entry);
                        }
                    }
                }
            }
        }
    }
}

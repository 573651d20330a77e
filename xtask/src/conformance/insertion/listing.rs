//! A function's text, as its working instructions and the protection that stands before each.

use anyhow::{Result, anyhow, bail};
use std::collections::{BTreeMap, BTreeSet};
use wavesmith_flow::Counts;
use wavesmith_isa::{Format, Instruction, Modifier, NumbersOnly, Op, Operand, Target, wait_count};

const DEPENDENCY_COUNTERS: [(&str, u32); 5] = [
    ("depctr_sa_sdst", 1),
    ("depctr_va_vdst", 15),
    ("depctr_va_sdst", 7),
    ("depctr_va_vcc", 1),
    ("depctr_vm_vsrc", 7),
];

/// The waits, no-ops and other cures between two working instructions.
#[derive(Default)]
pub struct Gap {
    counts: BTreeMap<&'static str, u32>,
    wait_states: u32,
    /// Those of them that are in `s_nop` instructions.
    idle_states: u32,
    others: BTreeSet<Op>,
}

/// What one gap has and another lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    Count(&'static str, u32),
    WaitStates(u32),
    Cure(Op),
}

impl Gap {
    fn require(&mut self, counter: &'static str, count: u32) {
        let known = self.counts.entry(counter).or_insert(count);
        *known = count.min(*known);
    }

    pub fn count(&self, counter: &str) -> Option<u32> {
        self.counts.get(counter).copied()
    }

    /// Takes in an instruction, and says whether it does no work of its own.
    fn add(&mut self, target: Target, instruction: &Instruction) -> bool {
        let (op, waits) = (instruction.op, Counts::of(target, instruction));
        waits
            .iter()
            .for_each(|(counter, count)| self.require(counter.name(), count.into()));
        if op.format() == Format::Ldsdir {
            let field = |modifier| instruction.modifiers.get(modifier) as u32;
            self.require(
                "depctr_va_vdst",
                field(Modifier::WaitVdst) | field(Modifier::WaitVaVdst),
            );
            // Only RDNA4 has this field. Elsewhere it reads as zero in both texts.
            self.require("wait_vm_vsrc", field(Modifier::WaitVmVsrc));
        }
        let is_idle_move = [
            instruction.src[0],
            Operand::Special(wavesmith_isa::Special::Null),
        ]
        .contains(&instruction.dst[0]);
        match (op, instruction.src[0]) {
            (Op::s_nop, Operand::Immediate(more)) => {
                self.idle_states += more as u32 + 1;
                self.wait_states += more as u32;
            }
            (Op::s_waitcnt_depctr, Operand::Immediate(operand)) => {
                for (counter, highest) in DEPENDENCY_COUNTERS {
                    let count = wait_count(target, operand as u32, counter)
                        .filter(|&count| count < highest);
                    count
                        .into_iter()
                        .for_each(|count| self.require(counter, count));
                }
                if self.count("depctr_vm_vsrc") == Some(0) {
                    self.require("wait_vm_vsrc", 0);
                }
            }
            (Op::s_mov_b32 | Op::s_mov_b64 | Op::v_mov_b32, _)
                if is_idle_move && instruction.sdwa().is_none() && instruction.dpp().is_none() =>
            {
                _ = self.others.insert(op)
            }
            (Op::v_nop | Op::s_dcache_wb, _) => _ = self.others.insert(op),
            _ if op.format().is_scalar() && !waits.is_empty() => {}
            _ => return false,
        }
        self.wait_states += 1;
        true
    }

    pub fn lacks(&self, theirs: &Self) -> Vec<Lack> {
        let is_weaker =
            |&(counter, &count): &(&&str, &u32)| self.count(counter).is_none_or(|own| own > count);
        let counts = theirs
            .counts
            .iter()
            .filter(is_weaker)
            .map(|(counter, &count)| Lack::Count(counter, count));
        let missing = theirs.wait_states.saturating_sub(self.wait_states);
        let states = (theirs.idle_states > self.idle_states && missing > 0)
            .then_some(Lack::WaitStates(missing));
        counts
            .chain(states)
            .chain(
                theirs
                    .others
                    .difference(&self.others)
                    .map(|&op| Lack::Cure(op)),
            )
            .collect()
    }
}

/// The lines of each function `fN` in an assembly text, up to its `s_endpgm`.
pub fn functions(text: &str) -> Vec<Vec<&str>> {
    let (mut all, mut current) = (Vec::new(), None::<Vec<_>>);
    for line in text
        .lines()
        .map(|line| line.split(';').next().unwrap_or_default().trim())
    {
        match &mut current {
            None if line.starts_with('f') && line.ends_with(':') => current = Some(Vec::new()),
            Some(lines) if !line.is_empty() && !line.starts_with("//") => {
                lines.push(line);
                all.extend(current.take_if(|_| line.starts_with("s_endpgm")));
            }
            _ => {}
        }
    }
    all
}

/// `None` for a label. A branch gets an offset of zero.
pub fn parse(target: Target, line: &str) -> Result<Option<Instruction>> {
    let text = line.split("//").next().unwrap_or_default().trim();
    let text = match text.split_once(' ') {
        _ if text.ends_with(':') => return Ok(None),
        Some((branch, label)) if label.contains("BB") => format!("{branch} 0"),
        _ => text.into(),
    };
    let parsed = wavesmith_isa::parse(target, text.as_bytes(), &mut NumbersOnly);
    let code = parsed
        .map_err(|error| anyhow!("`{text}`: {}", error.message))?
        .code;
    Ok(Some(wavesmith_isa::decode(target, &code)?.0))
}

/// Each working instruction, after the gap before it.
pub fn read(target: Target, lines: &[&str]) -> Result<Vec<(Gap, Instruction)>> {
    let (mut all, mut gap) = (Vec::new(), Gap::default());
    for line in lines {
        if let Some(instruction) = parse(target, line)?
            && !gap.add(target, &instruction)
        {
            all.push((std::mem::take(&mut gap), instruction));
        }
    }
    Ok(all)
}

/// An instruction that we insert, as MIR.
pub fn as_mir(cure: &Instruction) -> Result<String> {
    let name = cure.op.name().to_string().to_uppercase();
    Ok(match (cure.op, cure.src[0], cure.src[1]) {
        (Op::v_nop, ..) => "V_NOP_e32 implicit $exec".into(),
        (Op::s_dcache_wb, ..) => name,
        (Op::s_mov_b32, ..) => "$sgpr_null = S_MOV_B32 0".into(),
        (Op::s_mov_b64, ..) => "$vcc = S_MOV_B64 $vcc".into(),
        (Op::v_mov_b32, Operand::Vector { first, .. }, _) => {
            format!("$vgpr{first} = V_MOV_B32_e32 $vgpr{first}, implicit $exec")
        }
        (_, Operand::Immediate(operand), _) => format!("{name} {operand}"),
        (_, _, Operand::Immediate(count)) => format!("{name} undef $sgpr_null, {count}"),
        _ => bail!("{name} was inserted, and this suite cannot write it as MIR"),
    })
}

//! Follows unset bits through an instruction that the interpreter has just run.

use super::unset::{self, UnsetRegisters};
use super::{ByteSet, Misuse, Origin, Purpose, Source, Watcher};
use crate::interpreter::{Elements, ballot, load_operands};
use crate::memory::{Operands, Surroundings, Touch};
use crate::wave::{MAX_LANES, Wave, lanes_of};
use wavesmith_ir::{Access, Block, Inst, IntOp, Op, Value, Width, scalar_slot::EXEC};

pub(crate) struct Follower {
    /// For each value: `None` if all its bits are set, and then it has none in `bits`.
    origins: Vec<Option<Origin>>,
    bits: Vec<Elements>,
    operands: Box<Operands>,
    /// What the last access has found unset.
    loaded: ByteSet,
}

/// An instruction that has run, with the values of its operations.
#[derive(Clone, Copy)]
pub(crate) struct Ran<'a> {
    pub block: &'a Block,
    pub values: &'a [Elements],
}

impl Ran<'_> {
    fn lanes(self, inst: &Inst) -> usize {
        if inst.on_lanes() {
            self.block.wave_lanes as usize
        } else {
            1
        }
    }

    fn element(self, value: Value, lane: usize) -> u64 {
        self.values[value.index()][lane * usize::from(self.block[value].on_lanes())]
    }

    /// The interpreter has given each lane a copy of those that are uniform.
    fn arguments(&self, inst: &Inst) -> [&Elements; 3] {
        [0, 1, 2].map(|at| {
            inst.args
                .get(at)
                .map_or(&[0; MAX_LANES], |arg| &self.values[arg.index()])
        })
    }

    fn mask(self, value: Value, lanes: usize) -> u64 {
        ballot(&self.values[value.index()][..lanes])
    }
}

impl Follower {
    pub fn new() -> Self {
        Self {
            origins: Vec::new(),
            bits: Vec::new(),
            operands: Box::new(Operands::ZERO),
            loaded: ByteSet::default(),
        }
    }

    /// Of an instruction that has faulted, it looks only at the first address.
    pub fn follow(
        &mut self,
        (block, values): (&Block, &[Elements]),
        has_faulted: bool,
        (wave, registers): (&mut Wave, &mut UnsetRegisters),
        surroundings: &Surroundings,
        watcher: &mut impl Watcher,
    ) {
        let ran = Ran { block, values };
        self.origins.clear();
        self.bits
            .resize(self.bits.len().max(block.insts.len()), [0; MAX_LANES]);
        for (value, inst) in block.values() {
            let origin = match inst.op {
                Op::Memory(access) => {
                    self.check_address(ran, inst, access, watcher);
                    if has_faulted {
                        return;
                    }
                    self.show(ran, value, access, wave, surroundings, watcher);
                    None
                }
                op if op.is_register_write() => {
                    self.write(ran, inst, registers, watcher);
                    None
                }
                _ => self.compute(ran, value, registers),
            };
            self.origins.push(origin);
        }
        if let Some(origin) = block
            .exit
            .argument()
            .and_then(|value| self.origins[value.index()])
        {
            let (purpose, lane) = (Purpose::Branch, None);
            watcher.misuse(
                block.entry.pc,
                Misuse {
                    purpose,
                    lane,
                    origin,
                },
            );
        }
    }

    fn unset(&self, ran: Ran, value: Value, lane: usize) -> u64 {
        let lane = lane * usize::from(ran.block[value].on_lanes());
        self.origins[value.index()].map_or(0, |_| self.bits[value.index()][lane])
    }

    fn unset_arguments(&self, ran: Ran, inst: &Inst) -> [Elements; 3] {
        let mut all = [[0; MAX_LANES]; 3];
        for (elements, &arg) in all.iter_mut().zip(&inst.args) {
            match ran.block[arg].on_lanes() && self.origins[arg.index()].is_some() {
                true => *elements = self.bits[arg.index()],
                false => elements.fill(self.unset(ran, arg, 0)),
            }
        }
        all
    }

    fn compute(&mut self, ran: Ran, value: Value, registers: &UnsetRegisters) -> Option<Origin> {
        let inst = &ran.block[value];
        let inherited = inst.args.iter().find_map(|arg| self.origins[arg.index()]);
        let arg = |index: usize, lane| {
            inst.args
                .get(index)
                .map_or(0, |&arg| ran.element(arg, lane))
        };
        let unset = |index: usize, lane| {
            inst.args
                .get(index)
                .map_or(0, |&arg| self.unset(ran, arg, lane))
        };
        let each = |origin: Origin, bits: &dyn Fn(usize) -> u64| {
            let mut elements = [0; MAX_LANES];
            for (lane, element) in elements[..ran.lanes(inst)].iter_mut().enumerate() {
                *element = bits(lane) & inst.ty.width.ones();
            }
            (origin, elements)
        };
        let scalar = |slot: usize| registers.scalars.get(&slot);
        let vector = |register: usize| {
            let (row, origin) = registers.vectors.get(&register)?;
            Some(each(*origin, &|lane| row.0[lane].into()))
        };
        let scalars = |slot: usize| {
            let halves = [
                scalar(slot),
                scalar(slot + 1).filter(|_| inst.ty.width == Width::B64),
            ];
            let [low, high] = halves.map(|half| half.map_or(0, |&(bits, _)| u64::from(bits)));
            Some(each(halves[0].or(halves[1])?.1, &|_| low | high << 32))
        };
        let computed = |origin| Origin {
            is_computed: true,
            ..origin
        };
        let (origin, elements) = match inst.op {
            Op::GetScalar(slot) => scalars(slot.into())?,
            Op::GetVector(register) => vector(register.into())?,
            Op::GetIndexed if inst.on_lanes() => vector(arg(0, 0) as usize)?,
            Op::GetIndexed => scalars(arg(0, 0) as usize)?,
            Op::Loaded(dword) => {
                let Op::Memory(access) = ran.block[inst.args[0]].op else {
                    return None;
                };
                if self.loaded.is_empty() {
                    return None;
                }
                let bits = |lane| {
                    self.loaded
                        .bits(access.bytes.into(), lane, dword.into())
                        .into()
                };
                each(Source::Load(inst.pc).into(), &bits)
            }
            Op::Copy => each(inherited?, &|lane| unset(0, lane)),
            Op::LaneBit => each(inherited?, &|lane| unset(0, 0) >> lane),
            Op::Ballot => each(inherited?, &|_| {
                (0..ran.block.wave_lanes as usize)
                    .map(|lane| unset(0, lane) << lane)
                    .sum()
            }),
            Op::ReadLane | Op::Shuffle => each(inherited?, &|lane| match unset(1, lane) {
                0 => unset(0, arg(1, lane) as usize),
                _ => u64::MAX,
            }),
            Op::Int(op) => {
                let width = ran.block[inst.args[0]].ty.width;
                let moves = op.is_logic()
                    || op.is_shift()
                    || matches!(op, IntOp::Select | IntOp::Pack | IntOp::Low | IntOp::High);
                let origin = if moves {
                    inherited?
                } else {
                    computed(inherited?)
                };
                let ([a, b, c], [x, y, z]) = (ran.arguments(inst), self.unset_arguments(ran, inst));
                each(origin, &|lane| {
                    unset::of_int(
                        op,
                        width,
                        [a[lane], b[lane], c[lane]],
                        [x[lane], y[lane], z[lane]],
                    )
                })
            }
            Op::Float(op, _) => {
                let (origin, [x, y, z]) = (computed(inherited?), self.unset_arguments(ran, inst));
                each(origin, &|lane| {
                    unset::of_float(op, [x[lane], y[lane], z[lane]])
                })
            }
            _ => return None,
        };
        self.bits[value.index()] = elements;
        Some(origin).filter(|_| elements != [0; MAX_LANES])
    }

    fn write(
        &self,
        ran: Ran,
        inst: &Inst,
        registers: &mut UnsetRegisters,
        watcher: &mut impl Watcher,
    ) {
        let (value, lanes) = (inst.args[0], ran.lanes(inst));
        let origin = self.origins[value.index()];
        if origin.is_none() && registers.is_empty() {
            return;
        }
        let number = match inst.op {
            Op::SetScalar(slot) => slot.into(),
            Op::SetVector(register) => register.into(),
            _ => ran.element(inst.args[2], 0) as usize,
        };
        let mask = inst.args.get(1).map_or(1, |&mask| ran.mask(mask, lanes));
        if inst.on_lanes() {
            registers.set_vector(number, mask, origin, |lane| {
                self.unset(ran, value, lane) as u32
            });
            if ran.block.insts.iter().any(|inst| inst.op == Op::Shuffle) {
                registers.note_shuffle(number);
            }
            return;
        }
        let bits = self.unset(ran, value, 0);
        if let Some(origin) = origin.filter(|_| number == usize::from(EXEC)) {
            let (purpose, lane) = (Purpose::Branch, lanes_of(bits).next());
            return watcher.misuse(
                inst.pc,
                Misuse {
                    purpose,
                    lane,
                    origin,
                },
            );
        }
        for half in 0..usize::from(mask != 0) << usize::from(inst.ty.width == Width::B64) {
            registers.set_scalar(
                number + half,
                origin.map(|origin| ((bits >> (32 * half)) as u32, origin)),
            );
        }
    }

    fn check_address(&self, ran: Ran, inst: &Inst, access: Access, watcher: &mut impl Watcher) {
        // The base of an access to LDS is only its limit.
        let parts = &inst.args[1 + usize::from(access.space.is_data_share())..Access::FIRST_DATA];
        let found = parts.iter().find_map(|&part| {
            let origin = self.origins[part.index()]?;
            let mut active = lanes_of(ran.mask(inst.args[0], ran.lanes(inst)));
            Some((
                active.find(|&lane| self.unset(ran, part, lane) != 0)?,
                origin,
            ))
        });
        if let Some((lane, origin)) = found {
            let (purpose, lane) = (Purpose::Address, inst.on_lanes().then_some(lane));
            watcher.misuse(
                inst.pc,
                Misuse {
                    purpose,
                    lane,
                    origin,
                },
            );
        }
    }

    fn show(
        &mut self,
        ran: Ran,
        value: Value,
        access: Access,
        wave: &mut Wave,
        surroundings: &Surroundings,
        watcher: &mut impl Watcher,
    ) {
        let inst = &ran.block[value];
        let site = load_operands(ran.block, inst, access, ran.values, &mut self.operands);
        let results = ran.block.values().skip(value.index() + 1);
        for (result, inst) in results.take_while(|(_, inst)| matches!(inst.op, Op::Loaded(_))) {
            let (Op::Loaded(dword), elements) = (inst.op, &ran.values[result.index()]) else {
                continue;
            };
            match inst.on_lanes() {
                true => {
                    self.operands.loaded[usize::from(dword)].0 =
                        elements.map(|element| element as u32)
                }
                false => self.operands.loaded[0].0[usize::from(dword)] = elements[0] as u32,
            }
        }
        let (mut data, mut origin, bytes) = (
            ByteSet::default(),
            None::<Origin>,
            usize::from(access.bytes),
        );
        for (dword, &part) in inst.args[Access::FIRST_DATA..]
            .iter()
            .take(access.dwords())
            .enumerate()
        {
            let Some(own) = self.origins[part.index()] else {
                continue;
            };
            for lane in lanes_of(self.operands.mask) {
                let bits = self.unset(ran, part, lane).to_le_bytes();
                for byte in (4 * dword..bytes.min(4 * dword + 4)).filter(|byte| bits[byte % 4] != 0)
                {
                    data.insert(lane * bytes + byte..lane * bytes + byte + 1);
                    origin = origin.filter(|first| first.is_computed).or(Some(own));
                }
            }
        }
        self.loaded = ByteSet::default();
        let touch = Touch {
            surroundings,
            wave,
            site,
            operands: &mut self.operands,
        };
        watcher.access(
            &touch,
            origin.map(|origin| (&data, origin)),
            &mut self.loaded,
        );
    }
}

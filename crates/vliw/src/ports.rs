//! Read ports. A bundle reads its registers over three cycles, and in each cycle one register for
//! each channel. An instruction's bank swizzle says in which cycle each of its sources is read.

use crate::{Alu, Operand, Rule, TRANS};

/// For each swizzle, the cycle of each source.
const VECTOR_CYCLES: &[[usize; 3]] = &[
    [0, 1, 2],
    [0, 2, 1],
    [1, 2, 0],
    [1, 0, 2],
    [2, 0, 1],
    [2, 1, 0],
];
const TRANS_CYCLES: &[[usize; 3]] = &[[2, 1, 0], [1, 2, 2], [2, 1, 2], [2, 2, 1]];

impl Alu {
    pub const VECTOR_SWIZZLES: [&str; 6] = [
        "vec_012", "vec_021", "vec_120", "vec_102", "vec_201", "vec_210",
    ];
    pub const TRANS_SWIZZLES: [&str; 4] = ["scl_210", "scl_122", "scl_212", "scl_221"];
}

/// By cycle and channel, the register that is read, and whether relatively.
type Ports = [[Option<(u8, bool)>; 4]; 3];

/// Gives a swizzle to each instruction that has none.
pub(crate) fn choose_swizzles(bundle: &mut [(u8, Alu)]) -> Result<(), Rule> {
    check_constants(bundle)?;
    if search(bundle, Ports::default()) {
        return Ok(());
    }
    for channel in 0..4 {
        let sources = bundle.iter().flat_map(|(_, alu)| alu.sources());
        let registers = sources.fold(0u128, |set, source| match source.operand {
            Operand::Register(register) if source.channel == channel => set | 1 << register,
            _ => set,
        });
        if registers.count_ones() > 3 {
            return Err(Rule::ChannelPorts(channel, registers.count_ones()));
        }
    }
    let mut free: Vec<_> = bundle.to_vec();
    free.iter_mut().for_each(|(_, alu)| alu.swizzle = None);
    Err(match search(&mut free, Ports::default()) {
        true => Rule::GivenSwizzles,
        false => Rule::NoSwizzles,
    })
}

fn check_constants(bundle: &[(u8, Alu)]) -> Result<(), Rule> {
    let mut pairs = smallvec::SmallVec::<[_; 4]>::new();
    for (slot, alu) in bundle {
        if *slot == TRANS && constants(alu) > 2 {
            return Err(Rule::TransConstants);
        }
        for source in alu.sources() {
            let pair = (source.operand, source.channel / 2);
            if matches!(pair.0, Operand::Constant { .. }) && !pairs.contains(&pair) {
                pairs.push(pair);
            }
        }
    }
    match pairs.len() {
        0..=2 => Ok(()),
        count => Err(Rule::ConstantPorts(count)),
    }
}

/// The transcendental slot spends one of its first cycles on each.
fn constants(alu: &Alu) -> usize {
    let is_constant = |operand: Operand| {
        operand.bits().is_some() || matches!(operand, Operand::Constant { .. } | Operand::Symbol(_))
    };
    let sources = alu.sources().iter();
    sources.filter(|source| is_constant(source.operand)).count()
}

fn search(bundle: &mut [(u8, Alu)], ports: Ports) -> bool {
    let Some(((slot, alu), rest)) = bundle.split_first_mut() else {
        return true;
    };
    let is_trans = *slot == TRANS;
    let choices = if is_trans {
        TRANS_CYCLES
    } else {
        VECTOR_CYCLES
    };
    let mut tried = smallvec::SmallVec::<[Ports; 6]>::new();
    for (swizzle, cycles) in (0..).zip(choices) {
        if alu.swizzle.is_none_or(|given| given == swizzle)
            && let Some(ports) = reserve(ports, alu, cycles, is_trans)
            && !tried.contains(&ports)
        {
            if search(rest, ports) {
                alu.swizzle = Some(swizzle);
                return true;
            }
            tried.push(ports);
        }
    }
    false
}

fn reserve(mut ports: Ports, alu: &Alu, cycles: &[usize; 3], is_trans: bool) -> Option<Ports> {
    let first_free = if is_trans { constants(alu) } else { 0 };
    let place = |index: usize| {
        let source = alu.all_sources[index];
        (source.operand, source.channel, source.is_relative)
    };
    for (index, (source, &cycle)) in alu.sources().iter().zip(cycles).enumerate() {
        match source.operand {
            Operand::Register(_) if cycle < first_free => return None,
            previous if previous.is_previous() && cycle < first_free => return None,
            // A vector slot reads a second source that equals the first only once.
            _ if index == 1 && !is_trans && place(0) == place(1) => {}
            Operand::Register(register) => {
                let wanted = (register, source.is_relative);
                if *ports[cycle][usize::from(source.channel)].get_or_insert(wanted) != wanted {
                    return None;
                }
            }
            _ => {}
        }
    }
    Some(ports)
}

//! Cases whose inputs and results are written out, in `examples.txt`.

use crate::case::{Case, target};
use crate::kernel::{State, raw_buffer_flags};
use crate::memory::{describe_memory, write};

fn number(text: &str) -> u128 {
    let parsed = match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16),
        None => text.parse(),
    };
    parsed.unwrap_or_else(|_| panic!("`{text}` is no number")) as u128
}

fn assign(state: &mut State, assignments: &str, lanes: usize) {
    for assignment in assignments.split_whitespace() {
        let (place, value) = assignment.split_once('=').unwrap();
        let value = number(value);
        let index = |prefix| {
            place
                .strip_prefix(prefix)
                .map(|index| number(index) as usize)
        };
        match place {
            "vcc" => state.vcc = value as u64,
            "exec" => state.exec = value as u64,
            "m0" => state.m0 = value as u32,
            "scc" => state.scc = value as u32,
            "mode" => state.mode = value as u64,
            _ if let Some(at) = index("lds@") => write(&mut state.lds, at, 4, value),
            _ if let Some(at) = index("memory@") => write(&mut state.memory, at, 4, value),
            _ if let Some(register) = index("s") => state.s[register] = value as u32,
            _ => match place[1..].split_once('.') {
                Some((register, lane)) => {
                    state.v[number(register) as usize][number(lane) as usize] = value as u32
                }
                None => state.v[number(&place[1..]) as usize][..lanes].fill(value as u32),
            },
        }
    }
}

fn case(line: &'static str) -> Case {
    let fields: Vec<_> = line.split(" | ").collect();
    let [name, code, values] = fields[..] else {
        panic!("`{line}` is no example");
    };
    let (before, after) = values.split_once("->").unwrap();
    let lanes = target(name).wave_lanes as usize;
    let case = Case::new(target(name), code.replace(';', "\n"), move |state, _| {
        assign(state, after, lanes)
    });
    case.waves(2).given(move |state, _| {
        describe_memory(state, 0, 64, raw_buffer_flags(target(name)));
        assign(state, before, lanes);
    })
}

pub fn cases() -> Vec<Case> {
    let lines = include_str!("examples.txt").lines();
    lines
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(case)
        .collect()
}

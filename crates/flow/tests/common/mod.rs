use wavesmith_flow::{Function, Graph, Step};
use wavesmith_isa::{NumbersOnly, Target};

/// Statements are separated by `;`, and a branch's operand counts dwords.
pub fn steps(target: &str, text: &str) -> (Target, Vec<Step>, Graph) {
    let target: Target = target.parse().unwrap();
    let assemble = |line: &str| {
        let parsed = wavesmith_isa::parse(target, line.trim().as_bytes(), &mut NumbersOnly);
        parsed.expect(line).code.to_vec()
    };
    let code: Vec<_> = text.split(';').flat_map(assemble).collect();
    let steps = Function::decode(target, &code).unwrap().steps;
    let graph = Graph::of(&steps);
    (target, steps, graph)
}

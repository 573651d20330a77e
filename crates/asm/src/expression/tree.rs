//! Expressions whose value was not known when they were parsed.

use super::Term;
use super::operator::Operator;
use crate::symbols::{Address, Definition, SymbolId, Symbols};
use wavesmith_hsaco::RelocationKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeId(pub u32);

/// `plus - minus + offset`, where the symbols are labels or stay undefined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resolved {
    pub offset: i64,
    pub plus: Option<SymbolId>,
    pub minus: Option<SymbolId>,
    /// What a suffix such as `@rel32@lo` asked for.
    pub kind: Option<RelocationKind>,
}

impl Resolved {
    fn constant(offset: i64) -> Self {
        Self {
            offset,
            ..Self::default()
        }
    }

    pub fn number(self) -> Option<i64> {
        (self == Self::constant(self.offset)).then_some(self.offset)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unresolved {
    /// It needs a symbol that may yet be defined.
    Waiting(SymbolId),
    Invalid(&'static str),
}

#[derive(Clone, Copy)]
enum Operation {
    Symbol(SymbolId),
    Suffix(RelocationKind, NodeId),
    Binary(Operator, NodeId, NodeId),
}

#[derive(Clone, Copy)]
enum Node {
    Known(Resolved),
    /// With the symbol that the last attempt stopped at, so that the next one need not walk there.
    Pending(Operation, Option<SymbolId>),
    /// Being resolved: to meet it again is a cycle.
    Visiting(Operation),
}

/// All that an expression can refer to.
#[derive(Default)]
pub struct Scope {
    pub symbols: Symbols,
    /// At the end of the source, undefined symbols stop being waited for.
    pub is_complete: bool,
    nodes: Vec<Node>,
    path: Vec<NodeId>,
}

impl Scope {
    pub fn memory(&self) -> usize {
        self.symbols.memory() + size_of_val(&*self.nodes)
    }

    fn push(&mut self, node: Node) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() as u32 - 1)
    }

    fn pending(&mut self, operation: Operation) -> Term {
        Term::Node(self.push(Node::Pending(operation, None)))
    }

    pub fn node(&mut self, term: Term) -> NodeId {
        match term {
            Term::Node(node) => node,
            Term::Integer(value) => self.push(Node::Known(Resolved::constant(value))),
            Term::Float(value) => self.node(Term::Integer(value.to_bits() as i64)),
        }
    }

    /// What a symbol means at this point of the source.
    #[inline]
    pub fn reference(&mut self, symbol: SymbolId) -> Term {
        match self.symbols[symbol].current {
            Definition::Variable(term) => term,
            _ => self.pending(Operation::Symbol(symbol)),
        }
    }

    pub fn address(&mut self, label: SymbolId, offset: i64) -> Term {
        Term::Node(self.push(Node::Known(Resolved {
            plus: Some(label),
            ..Resolved::constant(offset)
        })))
    }

    pub(super) fn with_suffix(&mut self, kind: RelocationKind, term: Term) -> Term {
        let node = self.node(term);
        self.pending(Operation::Suffix(kind, node))
    }

    pub(super) fn binary(&mut self, operator: Operator, a: Term, b: Term) -> Term {
        let (a, b) = (self.node(a), self.node(b));
        self.pending(Operation::Binary(operator, a, b))
    }

    /// Walks the tree without recursion, since a chain of symbols can be any length.
    pub fn resolve(&mut self, root: NodeId) -> Result<Resolved, Unresolved> {
        let mut next = root;
        let failure = loop {
            let operation = match self.nodes[next.0 as usize] {
                Node::Known(value) => return Ok(value),
                Node::Visiting(_) => {
                    break Unresolved::Invalid("this expression depends on itself");
                }
                Node::Pending(_, Some(symbol)) if self.waits_for(symbol) => {
                    break Unresolved::Waiting(symbol);
                }
                Node::Pending(operation, _) => operation,
            };
            self.nodes[next.0 as usize] = Node::Visiting(operation);
            self.path.push(next);
            match self.unwind() {
                Ok(needed) => next = needed.unwrap_or(root),
                Err(failure) => break failure,
            }
        };
        for id in self.path.drain(..) {
            let node = &mut self.nodes[id.0 as usize];
            *node = match (*node, failure) {
                (Node::Visiting(operation), Unresolved::Waiting(symbol)) => {
                    Node::Pending(operation, Some(symbol))
                }
                // The caller reports this failure. The nodes on the way to it get a value, so that their other uses
                // do not report it again.
                _ => Node::Known(Resolved::default()),
            };
        }
        Err(failure)
    }

    fn waits_for(&self, symbol: SymbolId) -> bool {
        !self.is_complete && !self.symbols[symbol].is_defined()
    }

    /// Finishes nodes at the end of the path, until one needs an operand that is not known.
    fn unwind(&mut self) -> Result<Option<NodeId>, Unresolved> {
        macro_rules! known {
            ($node:expr) => {
                match self.nodes[$node.0 as usize] {
                    Node::Known(value) => value,
                    _ => return Ok(Some($node)),
                }
            };
        }
        while let Some(&id) = self.path.last()
            && let Node::Visiting(operation) = self.nodes[id.0 as usize]
        {
            let value = match operation {
                Operation::Symbol(symbol) if self.waits_for(symbol) => {
                    return Err(Unresolved::Waiting(symbol));
                }
                Operation::Symbol(symbol) => match self.symbols[symbol].first {
                    Definition::Variable(Term::Node(node)) => known!(node),
                    Definition::Variable(Term::Integer(value)) => Resolved::constant(value),
                    Definition::Variable(Term::Float(_)) => {
                        return Err(Unresolved::Invalid(
                            "a floating-point symbol must be defined before its use",
                        ));
                    }
                    _ => Resolved {
                        plus: Some(symbol),
                        ..Resolved::default()
                    },
                },
                Operation::Suffix(kind, node) => Resolved {
                    kind: Some(kind),
                    ..known!(node)
                },
                Operation::Binary(operator, a, b) => {
                    self.combine(operator, known!(a), known!(b))?
                }
            };
            self.nodes[id.0 as usize] = Node::Known(value);
            self.path.pop();
        }
        Ok(None)
    }

    fn combine(
        &self,
        operator: Operator,
        a: Resolved,
        mut b: Resolved,
    ) -> Result<Resolved, Unresolved> {
        let mut symbols = [a.plus, a.minus, b.plus, b.minus].into_iter().flatten();
        let not_linear = match symbols.find(|&symbol| !self.symbols[symbol].is_defined()) {
            Some(undefined) => Unresolved::Waiting(undefined),
            None => Unresolved::Invalid(
                "an address can only have a number added, or an address in its own section subtracted",
            ),
        };
        match operator {
            Operator::Add => {}
            Operator::Subtract if b.kind.is_none() => {
                b = Resolved {
                    offset: b.offset.wrapping_neg(),
                    plus: b.minus,
                    minus: b.plus,
                    kind: None,
                };
            }
            _ => {
                let (a, b) = a.number().zip(b.number()).ok_or(not_linear)?;
                let value = operator
                    .apply(a, b)
                    .ok_or(Unresolved::Invalid("division by zero"))?;
                return Ok(Resolved::constant(value));
            }
        }
        let mut offset = a.offset.wrapping_add(b.offset);
        let (mut plus, mut minus) = ([a.plus, b.plus], [a.minus, b.minus]);
        let kind = either([a.kind, b.kind]).ok_or(not_linear)?;
        for (i, j) in [(0, 1), (1, 0)] {
            if let Some((to, from)) = self.address_of(plus[i]).zip(self.address_of(minus[j]))
                && to.section == from.section
                && kind.is_none()
            {
                offset = offset.wrapping_add(i64::from(to.offset) - i64::from(from.offset));
                (plus[i], minus[j]) = (None, None);
            }
        }
        let (plus, minus) = either(plus).zip(either(minus)).ok_or(not_linear)?;
        Ok(Resolved {
            offset,
            plus,
            minus,
            kind,
        })
    }

    pub fn address_of(&self, symbol: Option<SymbolId>) -> Option<Address> {
        self.symbols[symbol?].address()
    }

    /// Where an expression points, if it is a label with a number added.
    pub fn label_address(&mut self, term: Term) -> Option<Address> {
        let Term::Node(node) = term else { return None };
        let value = self
            .resolve(node)
            .ok()
            .filter(|v| v.minus.is_none() && v.kind.is_none())?;
        let label = self.address_of(value.plus)?;
        let offset = value
            .offset
            .checked_add(label.offset.into())?
            .try_into()
            .ok()?;
        Some(Address { offset, ..label })
    }

    /// Says which symbol an expression waits for, if any.
    pub fn missing_symbol(&mut self, node: NodeId) -> Option<String> {
        let failure = self.resolve(node).err()?;
        Some(self.describe(failure))
    }

    /// The value of an expression that must be a plain number by now, or why it is not.
    #[inline]
    pub fn integer(&mut self, term: Term) -> Result<i64, String> {
        let node = match term {
            Term::Integer(value) => return Ok(value),
            Term::Float(_) => {
                return Err("expected an integer, found a floating-point number".into());
            }
            Term::Node(node) => node,
        };
        let value = self
            .resolve(node)
            .map_err(|failure| self.describe(failure))?;
        value
            .number()
            .ok_or_else(|| match value.plus.or(value.minus) {
                Some(symbol) if !self.symbols[symbol].is_defined() => {
                    self.describe(Unresolved::Waiting(symbol))
                }
                _ => "expected a number, found an address".into(),
            })
    }

    pub fn describe(&self, failure: Unresolved) -> String {
        match failure {
            Unresolved::Invalid(message) => message.into(),
            Unresolved::Waiting(symbol) => {
                let when = if self.is_complete {
                    ""
                } else {
                    " before this line"
                };
                format!("`{}` is not defined{when}", self.symbols[symbol].name())
            }
        }
    }
}

/// The one that is there, if any; `None` if both are.
fn either<T>(pair: [Option<T>; 2]) -> Option<Option<T>> {
    match pair {
        [Some(_), Some(_)] => None,
        [a, b] => Some(a.or(b)),
    }
}

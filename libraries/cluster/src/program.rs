//! Writes some steps as a straight-line function, which an executor compiles.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use crate::node::Work;
use crate::{Node, Part};

/// The work for a block of rows.
pub struct Program<H> {
    /// A function in Python's syntax. It takes the list of the constants, and then the known values. It
    /// gives the tuple of the outputs. Other constants give the same text, and so compile nothing.
    pub text: String,
    /// In the order of that list.
    pub constants: Vec<Node<H>>,
}

impl<H> Program<H> {
    /// The outputs must follow from what is `known`, and from constants.
    pub fn new(known: &[Node<H>], outputs: &[Node<H>]) -> Program<H> {
        let steps = Node::in_order(outputs, known);
        let all = known.iter().chain(steps.iter().copied());
        let numbers: FxHashMap<_, _> = all.enumerate().map(|(at, it)| (it.id(), at)).collect();
        let name = |node: &Node<H>| format!("v{}", numbers[&node.id()]);
        let mut last_uses = FxHashMap::default();
        for step in &steps {
            last_uses.extend(step.inputs().map(|input| (input.id(), step.id())));
        }
        known.iter().chain(outputs).for_each(|node| _ = last_uses.remove(&node.id()));

        let params: Vec<_> = known.iter().map(name).collect();
        let (mut text, mut constants) = (format!("def block(c, {}):", params.join(", ")), vec![]);
        for step in steps {
            let Work::Step { parts, .. } = step.work() else { unreachable!("sources are known") };
            _ = write!(text, "\n    {} = ", name(step));
            for part in parts {
                match part {
                    Part::Text(own) => text += own,
                    Part::Node(node) if node.is_distributed() => text += &name(node),
                    Part::Node(node) => {
                        _ = write!(text, "c[{}]", constants.len());
                        constants.push(node.clone());
                    }
                }
            }
            // What a variable still holds would have to be stored.
            for input in step.inputs() {
                if last_uses.get(&input.id()) == Some(&step.id()) {
                    last_uses.remove(&input.id());
                    _ = write!(text, "; del {}", name(input));
                }
            }
        }
        let results: String = outputs.iter().map(|node| name(node) + ", ").collect();
        _ = write!(text, "\n    return ({})\n", results.trim_end());
        Program { text, constants }
    }
}

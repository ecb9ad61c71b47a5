//! Cuts the graph into passes. All that is wanted of one source takes one.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::node::Work;
use crate::{Effect, History, Id, Node, Program, Usage};

/// One reading of a source, or of what was prepared from it.
pub struct Pass<H> {
    /// The positions of the outputs that it computes.
    pub outputs: Vec<usize>,
    /// Where its rows come from.
    pub source: Node<H>,
    /// The only columns of the source that it reads, if that is known. Others may be among the names.
    pub columns: Option<Vec<String>>,
    /// What a loop does only once.
    pub preparation: Option<Preparation<H>>,
    /// It takes a block of the source, or else of the base and then of each kept node.
    pub work: Program<H>,
}

/// The part of a pass that does not depend on a loop's state.
pub struct Preparation<H> {
    /// The table after its last filter or join. It is kept whole, so that it serves other passes too.
    pub base: Node<H>,
    /// From the source to the base.
    pub prepare: Program<H>,
    /// What is computed from the base and kept beside it, each with its program.
    pub kept: Vec<(Id, Program<H>)>,
}

impl<H> Pass<H> {
    /// The passes that compute some distributed nodes, within a loop if there is a history.
    pub fn all(outputs: &[Node<H>], mut history: Option<&mut History>) -> Vec<Pass<H>> {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for (at, node) in outputs.iter().enumerate() {
            match groups.iter_mut().find(|it| outputs[it[0]].source_id() == node.source_id()) {
                Some(group) => group.push(at),
                None => groups.push(vec![at]),
            }
        }
        groups.into_iter().map(|own| Pass::new(outputs, own, history.as_deref_mut())).collect()
    }

    fn new(all: &[Node<H>], outputs: Vec<usize>, history: Option<&mut History>) -> Pass<H> {
        let wanted: Vec<_> = outputs.iter().map(|&at| all[at].clone()).collect();
        let order = Node::in_order(&wanted, &[]);
        let (source, mut steady) = ([order[0].clone()], FxHashSet::default());
        if let Some(history) = history {
            for node in &order {
                if history.is_steady(node) && node.inputs().all(|it| steady.contains(&it.id())) {
                    steady.insert(node.id());
                }
            }
        }
        let Some(base) = base_of(&order, &wanted, &steady).map(|base| [base.clone()]) else {
            let (columns, work) = (columns_of(&wanted), Program::new(&source, &wanted));
            return Pass { outputs, source: source[0].clone(), columns, preparation: None, work };
        };
        let kept = worth_keeping(&Node::in_order(&wanted, &base), &steady, &base[0]);
        let with_program =
            |node: &Node<H>| (node.id(), Program::new(&base, std::slice::from_ref(node)));
        Pass {
            outputs,
            columns: columns_of(&base),
            work: Program::new(&[&base[..], &kept].concat(), &wanted),
            preparation: Some(Preparation {
                prepare: Program::new(&source, &base),
                kept: kept.iter().map(with_program).collect(),
                base: base[0].clone(),
            }),
            source: source[0].clone(),
        }
    }
}

/// The last steady table with rows of its own through which all of the work goes.
fn base_of<'a, H>(
    order: &[&'a Node<H>],
    outputs: &[Node<H>],
    steady: &FxHashSet<Id>,
) -> Option<&'a Node<H>> {
    let (mut needed, mut base) = (FxHashSet::from_iter(outputs.iter().map(Node::id)), None);
    for &node in order.iter().rev() {
        needed.remove(&node.id());
        let has_own_rows = !matches!(node.effect(), Some(Effect::Same | Effect::View));
        if needed.is_empty() && has_own_rows && node.is_table() && steady.contains(&node.id()) {
            base = base.or(Some(node));
        }
        needed.extend(node.inputs().map(Node::id));
    }
    base
}

/// The steady nodes that the others read. A view is made again, so that its memory stays one operand.
fn worth_keeping<H>(steps: &[&Node<H>], steady: &FxHashSet<Id>, base: &Node<H>) -> Vec<Node<H>> {
    let (mut read, mut kept) = (FxHashSet::default(), Vec::new());
    for &node in steps.iter().rev() {
        let (is_steady, is_read) = (steady.contains(&node.id()), read.contains(&node.id()));
        if !is_steady || is_read && node.effect() == Some(Effect::View) {
            read.extend(node.inputs().map(Node::id).filter(|&id| id != base.id()));
        } else if is_read {
            kept.push(node.clone());
        }
    }
    kept.reverse();
    kept
}

fn columns_of<H>(outputs: &[Node<H>]) -> Option<Vec<String>> {
    let order = Node::in_order(outputs, &[]);
    let mut read: FxHashMap<Id, Option<BTreeSet<&String>>> =
        outputs.iter().map(|node| (node.id(), None)).collect();
    for node in order.iter().rev() {
        let Work::Step { usage, .. } = node.work() else { continue };
        let mut own = match usage {
            Usage::All => None,
            Usage::Only(labels) => Some(labels.iter().collect()),
            Usage::Also(labels) => read[&node.id()].clone().map(|mut all| {
                all.extend(labels);
                all
            }),
        };
        for input in node.inputs() {
            let all = read.entry(input.id()).or_insert(Some(BTreeSet::new()));
            *all = all.take().zip(own.take()).map(|(all, own)| &all | &own);
        }
    }
    Some(read.remove(&order[0].id())??.into_iter().cloned().collect())
}

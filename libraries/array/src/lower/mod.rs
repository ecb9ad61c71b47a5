//! From nodes to the lazy graph's fragments: one for each node that is stored.
//!
//! Views become index arithmetic, and a node that is not stored becomes statements in the loops
//! that use it. Weld then fuses those loops that run alike, which may remove a stored node after all.

mod access;
mod reducers;
mod schedule;
mod text;

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use weld::{Fragment, Object, Scalar};

use self::reducers::Merging;
pub use self::reducers::merging;
use self::schedule::{Computation, Item, Schedule};
pub use self::text::MOST_WRITTEN_OUT;
use self::text::{Name, ObjectId, Texts};
use crate::evaluate::raw_parts;
use crate::node::{Node, Op, Reducer, Work};
use crate::{Check, Result};

/// What errors and explanations call a kernel.
pub const KERNEL_NAME: &str = "array";

pub struct Lowered {
    /// A vector for each root.
    pub roots: Vec<Object<'static>>,
    /// These fail if the data is bad.
    pub checks: Vec<Object<'static>>,
}

/// Computes `roots`, and makes their checks and those of `unused`.
pub fn lower(roots: &[Arc<Node>], unused: &[Arc<Node>]) -> Result<Lowered> {
    let schedule = Schedule::new(roots, unused);
    let mut writer = Writer {
        schedule: &schedule,
        texts: Texts::new(&schedule.loops, schedule.kernels.len()),
        written: Vec::with_capacity(schedule.items.len()),
        inputs: FxHashMap::default(),
    };
    for item in &schedule.items {
        let written = writer.item(item)?;
        writer.written.push(written);
    }
    let vector = |item: usize| writer.texts.object(writer.vector(item));
    let checks = schedule.checks.iter().map(|&(check, item)| asserting(check, vector(item)));
    let called = |&item: &usize| Ok(writer.written[item].outputs[0].clone());
    let checks = checks.chain(schedule.unused_calls.iter().map(called));
    Ok(Lowered {
        roots: schedule.roots.iter().map(|&item| vector(item).clone()).collect(),
        checks: checks.collect::<Result<_>>()?,
    })
}

/// `condition` is a vector of one boolean.
pub fn asserting(check: Check, condition: &Object<'static>) -> Result<Object<'static>> {
    Ok(Fragment::new("|v| assert(lookup(v, 0L))").named(check.failure()).apply([condition])?)
}

struct Writer<'a> {
    schedule: &'a Schedule,
    texts: Texts<'a>,
    written: Vec<Written>,
    /// Views of the same memory are one parameter, so that an element is loaded once.
    inputs: FxHashMap<(*mut u8, usize, Scalar), ObjectId>,
}

#[derive(Default)]
struct Written {
    vector: Option<ObjectId>,
    /// Its element at each use.
    names: SmallVec<[Name; 1]>,
    /// Those of a call.
    outputs: Vec<Object<'static>>,
}

impl Writer<'_> {
    fn vector(&self, item: usize) -> ObjectId {
        self.written[item].vector.expect("the node is stored")
    }

    fn item(&mut self, item: &Item) -> Result<Written> {
        let (node, work) = (&item.node, item.work.as_deref());
        let vector = match work.map(|work| (work, &work.op)) {
            _ if !item.is_stored && item.uses.is_empty() => return Ok(Written::default()),
            None => self.input(node),
            Some((_, Op::Object(object))) => self.texts.add(object.clone()),
            Some((_, Op::Later(make))) => self.texts.add(make()?),
            Some((_, Op::Call(function))) => {
                let args = item.args.iter().map(|&arg| self.texts.object(self.vector(arg)));
                return Ok(Written { outputs: function.call(args)?, ..Written::default() });
            }
            Some((_, &Op::Output(at))) => {
                self.texts.add(self.written[item.args[0]].outputs[at].clone())
            }
            Some((work, _)) if item.is_stored => self.kernel(item, work)?,
            Some((work, _)) => {
                return Ok(Written { names: self.inline(item, work), ..Written::default() });
            }
        };
        let len = (!node.is_open).then_some(node.len);
        let names =
            item.uses.iter().map(|used| self.texts.read(used.kernel, vector, len, &used.access));
        Ok(Written { vector: Some(vector), names: names.collect(), outputs: Vec::new() })
    }

    fn input(&mut self, node: &Node) -> ObjectId {
        let vector = node.value.get().expect("a node without work has a value");
        if node.is_opaque() {
            return self.texts.add(vector.clone());
        }
        let (start, len) = raw_parts(vector);
        *self
            .inputs
            .entry((start, len, node.scalar))
            .or_insert_with(|| self.texts.add(vector.clone()))
    }

    fn inline(&mut self, item: &Item, work: &Work) -> SmallVec<[Name; 1]> {
        let literal = match work.op {
            Op::Literal(literal) => Some(self.texts.add(Object::from_literal(literal))),
            _ => None,
        };
        let name = |(used, computation): (&schedule::Use, &Computation)| match (literal, &work.op) {
            (Some(literal), _) => self.texts.param(used.kernel, literal),
            (_, Op::Positions) => {
                let position = self.texts.position(used.kernel, &used.access);
                self.texts.bind(used.kernel, used.access.scope(), position)
            }
            _ => self.element(item, work, computation, computation.scope),
        };
        item.uses.iter().zip(&item.computations).map(name).collect()
    }

    fn arg(&self, item: &Item, computation: &Computation, at: usize) -> Name {
        self.written[item.args[at]].names[computation.args[at]]
    }

    /// Computes one element in `scope`.
    fn element(
        &mut self,
        item: &Item,
        work: &Work,
        computation: &Computation,
        scope: Option<usize>,
    ) -> Name {
        let kernel = computation.kernel;
        match work.op {
            Op::Map("$a") => self.arg(item, computation, 0),
            Op::Map(text) | Op::Consult(text) => {
                let by_element =
                    (0..computation.args.len()).map(|at| self.arg(item, computation, at));
                let (mut args, last): (SmallVec<_>, _) =
                    (by_element.collect(), work.args.len() - 1);
                if args.len() == last {
                    args.push(self.texts.param(kernel, self.vector(item.args[last])));
                }
                let (operand, result) = (work.args[last].node.scalar, item.node.scalar);
                self.texts.bind(kernel, scope, Formula { text, args, operand, result })
            }
            Op::Reduce { reducer, .. } => {
                let Merging { builder, merged, finished, .. } =
                    merging(reducer, work.args[0].node.scalar, self.arg(item, computation, 0));
                let builder = match builder {
                    _ if reducer == Reducer::AccurateSum => {
                        "@(accurate: true) merger[f64, +]".into()
                    }
                    (ty, Some(op)) => format!("merger[{ty}, {op}]"),
                    (ty, None) => format!("appender[{ty}]"),
                };
                let nest = computation.nests.last().expect("a reduction has a nest");
                let loops = self.texts.nest(kernel, nest, format_args!("merge(b, {merged})"));
                let value = format_args!("let r = result(let b = {builder};{loops}); {finished}");
                self.texts.bind(kernel, scope, value)
            }
            Op::Literal(literal) => {
                let object = self.texts.add(Object::from_literal(literal));
                self.texts.param(kernel, object)
            }
            _ => {
                let position = self.texts.position(kernel, &self.schedule.kernels[kernel].target);
                self.texts.bind(kernel, scope, position)
            }
        }
    }

    fn kernel(&mut self, item: &Item, work: &Work) -> Result<ObjectId> {
        let computation = &item.computations[0];
        let (kernel, nest, scalar) = (computation.kernel, &computation.nests[0], item.node.scalar);
        let arg = |at| self.arg(item, computation, at);
        let (mut builder, mut finished) = (format!("appender[{scalar}]"), None);
        let innermost = match work.op {
            Op::Zeros => {
                let zeros = format!("map(rangeiter(0L, {}, 1L), |i| {scalar}(0))", arg(0));
                return self.texts.finish(kernel, &zeros);
            }
            Op::Compress => format!("if({}, merge(b, {}), b)", arg(0), arg(1)),
            Op::Scatter(op) => {
                let merge = format!("merge(b, {{{}, {}}})", arg(0), arg(1));
                builder = format!(
                    "vecmerger[{scalar}, {op}]({})",
                    self.texts.param(kernel, self.vector(item.args[2]))
                );
                merge
            }
            Op::Concatenate(_) => {
                let parts: Vec<_> = (0..work.args.len()).map(arg).collect();
                let part = |(name, nest)| {
                    format!(
                        "let b = ({}); ",
                        self.texts.nest(kernel, nest, format_args!("merge(b, {name})"))
                    )
                };
                parts.into_iter().zip(&computation.nests[1..]).map(part).collect::<String>() + "b"
            }
            Op::Reduce { reducer, is_sweep: true } => {
                let merging = merging(reducer, scalar, arg(0));
                let (ty, Some(op)) = merging.builder else { unreachable!("a sweep merges") };
                let (len, identity) = (self.texts.number(kernel, item.node.len), merging.identity);
                builder =
                    format!("vecmerger[{ty}, {op}](map(rangeiter(0L, {len}, 1L), |i| {identity}))");
                finished = Some(merging.finished).filter(|finished| finished != "r");
                let target = self.texts.position(kernel, &self.schedule.kernels[kernel].target);
                format!("merge(b, {{{target}, {}}})", merging.merged)
            }
            _ => {
                let element = self.element(item, work, computation, nest.clone().last());
                if nest.is_empty() {
                    return self.texts.finish(kernel, &format!("[{element}]"));
                }
                format!("merge(b, {element})")
            }
        };
        let vector =
            format!("result(let b = {builder};{})", self.texts.nest(kernel, nest, innermost));
        let vector = match finished {
            Some(finished) => format!("map({vector}, |r| {finished})"),
            None => vector,
        };
        self.texts.finish(kernel, &vector)
    }
}

/// The text of an [`Op::Map`], with names for its placeholders.
struct Formula {
    text: &'static str,
    args: SmallVec<[Name; 3]>,
    operand: Scalar,
    result: Scalar,
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pieces = self.text.split('$');
        f.write_str(pieces.next().unwrap_or_default())?;
        pieces.try_for_each(|piece| {
            match piece.as_bytes()[0] {
                letter @ b'a'..=b'c' => self.args[usize::from(letter - b'a')].fmt(f)?,
                b'T' => f.write_str(self.operand.name())?,
                b'R' => f.write_str(self.result.name())?,
                // The field of a struct.
                _ => return write!(f, "${piece}"),
            }
            f.write_str(&piece[1..])
        })
    }
}

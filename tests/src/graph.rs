//! The lazy graph as an engine: each `let` of a program becomes a fragment.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use weld::split::{Function, Number, Split};
use weld::{Context, Error, Fragment, Grain, Object, Settings, Value};
use weld_ir::Func;

use crate::compiled::dice_for;
use crate::{Engine, Outcome, Run, cudf, engine};

/// Evaluates the graph as one program, again with random nodes evaluated first, and again with
/// annotated calls between the fragments, which then run in pieces. The answer is read once all else is
/// dropped, so a debug build notices memory that was freed too early.
#[derive(Default)]
pub struct Graph {
    left_whole: AtomicUsize,
}

impl Graph {
    /// How many programs were one fragment, because a `let` holds a builder or gets its type from
    /// a later use.
    pub fn left_whole(&self) -> usize {
        self.left_whole.load(Relaxed) / SETTINGS.len()
    }

    /// The nodes of the program. The last is its result.
    fn build(
        &self,
        text: &str,
        func: &Func,
        args: &[Value],
        hand_on: &mut dyn FnMut(Object<'static>) -> Object<'static>,
    ) -> Result<Vec<Object<'static>>, Error> {
        let data =
            func.params.iter().zip(args).map(|(param, arg)| Object::from_value(param.ty, arg));
        let data = data.map(|it| it.map(&mut *hand_on)).collect::<Result<Vec<_>, _>>()?;
        let is_whole = |nodes: &Vec<Object>| nodes.last().map(Object::ty) == Some(func.result);
        if let Some(nodes) = split(text, func, data.clone(), hand_on).filter(is_whole) {
            return Ok(nodes);
        }
        self.left_whole.fetch_add(1, Relaxed);
        Ok(vec![fragment(text).apply(&data)?])
    }
}

/// Each with the chances that a node is evaluated early, and that it goes through a call.
const SETTINGS: [(&str, f64, f64); 3] =
    [("one program", 0.0, 0.0), ("in steps", 0.4, 0.0), ("in pieces", 0.1, 0.6)];

/// The same value, through a call that changes nothing if it is a vector.
fn through_call(node: Object<'static>, dice: &mut Rng) -> Object<'static> {
    let Some(element) = node.ty().element() else { return node };
    let same = Function::new("same", |pieces| Ok(vec![pieces.object(0)?.clone()]));
    let same = same.takes(Split::array());
    let function = match dice.u8(..6) {
        0 => same.gives(node.ty(), Split::array().of_unknown_length()),
        1 => same.gives(node.ty(), Split::array()).halo(Number::Fixed(dice.usize(1..4))),
        2 if element.is_flat() => {
            Function::new("touch", |_| Ok(Vec::new())).changes(Split::array())
        }
        _ => same.gives(node.ty(), Split::array()),
    };
    function.overhead(Duration::ZERO).call([&node]).expect("it takes any vector").remove(0)
}

impl Engine for Graph {
    fn run(&self, text: &str, args: &[Value]) -> Vec<Run> {
        let mut dice = dice_for(text);
        let run = |(setting, early, called): (&str, f64, f64)| {
            let outcome = engine::parse(text).and_then(|func| {
                let hand_on = &mut |node| {
                    if dice.f64() < called { through_call(node, &mut dice) } else { node }
                };
                Ok(evaluate(self.build(text, &func, args, hand_on)?, early, &mut dice)?)
            });
            Run {
                setting: setting.into(),
                outcome: outcome.map_or_else(|other| other, Outcome::Value),
            }
        };
        SETTINGS.map(run).into()
    }
}

/// Each node is evaluated before the last with the chance `early`, alone or along with others.
fn evaluate(mut nodes: Vec<Object>, early: f64, dice: &mut Rng) -> Result<Value, Error> {
    let grain = if dice.bool() { Grain::tiny(dice.u64(..)) } else { Grain::default() };
    let context = Context::with_settings(Settings { threads: Some(2), grain, memory_limit: None });
    let result = nodes.pop().expect("a program has a result");
    let mut together = Vec::new();
    for node in nodes {
        together.extend((dice.f64() < early).then_some(node));
        if dice.bool() {
            Object::evaluate_all_in(&std::mem::take(&mut together), &context)?;
        }
    }
    together.push(result);
    let value = Object::evaluate_all_in(&together, &context)?.pop().cloned();
    drop((together, context));
    Ok(value.expect("each object has a value").view().to_value())
}

/// A node for each `let` after the parameters and for the result. Each takes all names in scope.
fn split(
    text: &str,
    func: &Func,
    mut nodes: Vec<Object<'static>>,
    hand_on: &mut dyn FnMut(Object<'static>) -> Object<'static>,
) -> Option<Vec<Object<'static>>> {
    let mut statements = statements(text);
    let lambda = statements.iter().position(|statement| statement.starts_with('|'))?;
    statements[lambda] = statements[lambda][1..].split_once('|')?.1.trim();
    let (prelude, body) = (statements[..lambda].concat(), &statements[lambda..]);
    let mut scope: Vec<_> = func.params.iter().map(|param| &*param.name).zip(0..).collect();
    for statement in body {
        let bound = statement.strip_prefix("let ").and_then(|rest| rest.split([' ', ':']).next());
        let (names, args): (Vec<_>, Vec<_>) =
            scope.iter().map(|&(name, node)| (name, &nodes[node])).unzip();
        let code = format!("{prelude} |{}| {statement} {}", names.join(", "), bound.unwrap_or(""));
        let node = fragment(&code).apply(args).ok()?;
        scope.retain(|&(name, _)| Some(name) != bound);
        scope.extend(bound.map(|name| (name, nodes.len())));
        nodes.push(hand_on(node));
    }
    Some(nodes)
}

/// Cuts after each `;` that is outside brackets and strings.
fn statements(text: &str) -> Vec<&str> {
    let (mut depth, mut is_quoted, mut is_escaped) = (0, false, false);
    let is_end = move |character| {
        match character {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = true,
            '"' => is_quoted = !is_quoted,
            '(' | '[' | '{' if !is_quoted => depth += 1,
            ')' | ']' | '}' if !is_quoted => depth -= 1,
            _ => return character == ';' && depth == 0 && !is_quoted,
        }
        false
    };
    text.split_inclusive(is_end).map(str::trim).collect()
}

fn fragment(code: &str) -> Fragment {
    cudf::functions().iter().fold(Fragment::new(code), |fragment, function| {
        // SAFETY: the tests call these functions with the types that their table gives.
        unsafe { fragment.function(function.name, function.address.cast()) }
    })
}

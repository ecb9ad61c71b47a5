//! A random program with its inputs, kept in parts so that it can be shrunk.

use std::fmt;

use weld_data::Value;

use crate::compare::{Tolerance, same};

/// Each side is within 4 ulp of the true value.
const MATH_TOLERANCE: Tolerance = Tolerance::Ulps(8);

#[derive(Clone, Debug)]
pub struct Case {
    pub seed: u64,
    pub text: String,
    pub args: Vec<Value>,
    parts: Parts,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Parts {
    pub aliases: Vec<String>,
    pub macros: Vec<String>,
    /// The `let`s before the lambda.
    pub constants: Vec<String>,
    /// Each as `name: type`, with its argument.
    pub params: Vec<(String, Value)>,
    pub lets: Vec<String>,
    pub outputs: Vec<Output>,
}

impl Parts {
    /// How much of what expressions add to a program there is.
    pub fn sizes(&self) -> [usize; 4] {
        [self.aliases.len(), self.macros.len(), self.constants.len(), self.params.len()]
    }

    /// Goes back to earlier [`Self::sizes`].
    pub fn truncate(&mut self, [aliases, macros, constants, params]: [usize; 4]) {
        self.aliases.truncate(aliases);
        self.macros.truncate(macros);
        self.constants.truncate(constants);
        self.params.truncate(params);
    }
}

/// A field of the result.
#[derive(Clone, Debug)]
pub(super) struct Output {
    pub text: String,
    pub approximate: bool,
}

impl Case {
    pub(super) fn new(seed: u64, parts: Parts) -> Case {
        let (params, args): (Vec<_>, Vec<_>) = parts.params.iter().cloned().unzip();
        let mut lines = [&parts.aliases[..], &parts.macros, &parts.constants].concat();
        if !params.is_empty() || seed.is_multiple_of(2) {
            lines.push(format!("|{}|", params.join(", ")));
        }
        lines.extend(parts.lets.iter().map(|line| format!("  {line}")));
        let outputs: Vec<_> = parts.outputs.iter().map(|output| &*output.text).collect();
        lines.push(match outputs[..] {
            [only] => format!("  {only}"),
            _ => format!("  {{{}}}", outputs.join(", ")),
        });
        Case { seed, text: lines.join("\n"), args, parts }
    }

    /// Whether both are values that the program may give.
    pub fn same_result(&self, a: &Value, b: &Value) -> bool {
        let same_field = |output: &Output, a, b| {
            same(a, b, if output.approximate { MATH_TOLERANCE } else { Tolerance::Exact })
        };
        match (&self.parts.outputs[..], a, b) {
            ([only], ..) => same_field(only, a, b),
            (outputs, Value::Struct(a), Value::Struct(b)) => {
                [a.len(), b.len()] == [outputs.len(); 2]
                    && outputs.iter().zip(a).zip(b).all(|((output, a), b)| same_field(output, a, b))
            }
            _ => false,
        }
    }

    /// The cases that lack one part of this one. Most do not compile.
    pub(super) fn smaller(&self) -> Vec<Case> {
        let mut cases = Vec::new();
        if self.parts.outputs.len() > 1 {
            cases.extend(self.without_one(|parts| &mut parts.outputs));
        }
        cases.extend(self.without_one(|parts| &mut parts.lets));
        cases.extend(self.without_one(|parts| &mut parts.params));
        cases.extend(self.without_one(|parts| &mut parts.constants));
        cases.extend(self.without_one(|parts| &mut parts.macros));
        cases.extend(self.without_one(|parts| &mut parts.aliases));
        cases
    }

    fn without_one<T>(&self, list: fn(&mut Parts) -> &mut Vec<T>) -> Vec<Case> {
        let without = |index| {
            let mut parts = self.parts.clone();
            list(&mut parts).remove(index);
            Case::new(self.seed, parts)
        };
        (0..list(&mut self.parts.clone()).len()).rev().map(without).collect()
    }
}

/// The program, with its inputs in comments.
impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "# seed {}", self.seed)?;
        for (param, arg) in &self.parts.params {
            writeln!(f, "# {param} = {arg}")?;
        }
        writeln!(f, "{}", self.text)
    }
}

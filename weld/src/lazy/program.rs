//! From the structure of a graph to one compiled program.

use std::sync::Arc;

use weld_data::Type;
use weld_ir::{Func, FuncBuilder, Source, Span, Val};

use super::fragment::Checked;
use super::loan::Loan;
use crate::compiled::Compiled;
use crate::cudf::Addresses;
use crate::few::Few;
use crate::text::{Joined, Text};
use crate::variants::{Dimensions, Known};
use crate::{Error, Options, pipeline};

/// All that decides a program, and nothing of its data.
#[derive(Default, PartialEq, Eq, Hash)]
pub struct Structure {
    pub inputs: Few<Type>,
    pub steps: Few<Arc<Checked>>,
    /// The arguments of all the steps, in a row.
    pub operands: Few<Operand>,
    /// The steps whose values are the fields of the result.
    pub outputs: Few<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
pub enum Operand {
    Input(usize),
    Step(usize),
}

pub struct Program {
    pub compiled: Compiled,
    /// The struct of the inputs.
    pub arguments: Type,
    pub dimensions: Option<Dimensions>,
    /// Its literal vectors, which results may point into.
    pub constants: Option<Arc<Loan>>,
    pub calls_host: bool,
}

impl Structure {
    /// Each step with its arguments.
    pub fn calls(&self) -> impl Iterator<Item = (&Checked, &[Operand])> {
        let mut operands = &self.operands[..];
        self.steps.iter().map(move |step| {
            let own = operands.split_off(..step.func.params.len());
            (&**step, own.expect("each parameter has an operand"))
        })
    }

    fn text(&self) -> Joined<'_> {
        Joined::new(self.steps.iter().map(|step| &step.source))
    }

    /// Inlines each step in turn, so that no name of one is seen by another. Needs a large stack.
    pub fn link(&self) -> Func {
        let mut ir = FuncBuilder::new();
        let input = |(number, &ty)| ir.param(&format!("input{number}"), ty);
        let inputs: Vec<_> = self.inputs.iter().enumerate().map(input).collect();
        let mut results: Vec<Vec<Val>> = Vec::new();
        for ((step, operands), offset) in self.calls().zip(self.text().offsets()) {
            let leaves = |&operand: &Operand| match operand {
                Operand::Input(number) => &inputs[number],
                Operand::Step(number) => &results[number],
            };
            let args: Vec<_> = operands.iter().flat_map(leaves).copied().collect();
            results.push(ir.inline(&step.func, &args, offset));
        }
        let result = Type::structure(self.outputs.iter().map(|&step| self.steps[step].func.result));
        ir.finish(result, self.outputs.iter().flat_map(|&step| &results[step]).copied().collect())
    }

    pub fn calls_host(&self) -> bool {
        self.steps.iter().any(|step| !step.c_functions.is_empty())
    }

    fn c_functions(&self) -> Addresses {
        self.steps.iter().flat_map(|step| step.c_functions.clone()).collect()
    }
}

impl Text for Structure {
    fn resolve(&self, span: Span) -> (&Source, Span) {
        self.text().find(span)
    }
}

impl Program {
    /// Needs a large stack.
    pub fn compile(
        structure: &Structure,
        known: &Known,
        options: &Options,
    ) -> Result<Program, Error> {
        let mut func = structure.link();
        weld_opt::specialize(&mut func, known);
        let (compiled, dimensions) =
            pipeline::compile_checked(func, options, &structure.c_functions())?;
        Ok(Program::new(structure, compiled, dimensions))
    }

    pub fn new(
        structure: &Structure,
        compiled: Compiled,
        dimensions: Option<Dimensions>,
    ) -> Program {
        let ranges = compiled.tables.constants.iter().map(|words| words.as_ptr_range());
        let extent: Vec<_> = ranges.map(|range| range.start.addr()..range.end.addr()).collect();
        let constants = (!extent.is_empty())
            .then(|| Loan::new(Some(extent), Box::new(compiled.tables.clone())));
        Program {
            compiled,
            arguments: Type::structure(structure.inputs.iter().copied()),
            dimensions,
            constants,
            calls_host: structure.calls_host(),
        }
    }
}

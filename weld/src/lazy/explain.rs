//! What evaluating a graph would do.

use std::fmt;

use weld_data::Type;
use weld_ir::Source;

use super::Fragment;
use super::object::Node;
use super::program::Operand;
use super::schedule::{Schedule, Stage};
use crate::guard::on_large_stack;
use crate::text::Joined;
use crate::{Error, Explanation, pipeline};

/// The fragments of a graph, the loops that they become, and what is stored. It prints as a report,
/// in which nodes are `#1`, `#2` and so on.
///
/// ```
/// use weld::Object;
///
/// let squares = Object::fragment("|v| map(v, |e| e * e)", [&Object::new(&[1.0, 2.0])])?;
/// let total = Object::fragment("|v| sum(v)", [&squares])?;
/// let [program] = &total.explain()?.programs[..] else { unreachable!() };
/// assert_eq!((program.steps.len(), program.fusion.loops.len()), (2, 1));
/// assert!(program.fusion.stored.is_empty());
/// # Ok::<(), weld::Error>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GraphExplanation {
    /// The programs in the order in which they run: one, unless the graph is huge or has no work.
    pub programs: Vec<ProgramExplanation>,
}

/// One program of an evaluation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProgramExplanation {
    /// The number and the type of each node whose value it reads.
    pub inputs: Vec<(usize, Type)>,
    /// The nodes that it computes, each after its arguments.
    pub steps: Vec<StepExplanation>,
    /// What becomes of their loops. The file of a location is a node's number and name.
    pub fusion: Explanation,
}

/// A node that a program computes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepExplanation {
    /// Its number in the explanation.
    pub node: usize,
    /// What it applies.
    pub fragment: Fragment,
    /// The numbers of its arguments.
    pub args: Vec<usize>,
    /// The type of its value.
    pub ty: Type,
    /// Whether its value is stored as a result of the program.
    pub is_result: bool,
}

pub(super) fn explain(roots: &[&Node]) -> Result<GraphExplanation, Error> {
    let stages = Schedule::of(roots).stages();
    on_large_stack(|| Ok(GraphExplanation { programs: stages.iter().map(explain_stage).collect() }))
}

fn explain_stage(stage: &Stage) -> ProgramExplanation {
    let structure = &stage.structure;
    let number = |&operand: &Operand| match operand {
        Operand::Input(input) => stage.inputs[input] + 1,
        Operand::Step(step) => stage.steps[step] + 1,
    };
    let steps =
        structure.calls().zip(&stage.steps).map(|((checked, operands), slot)| StepExplanation {
            node: slot + 1,
            fragment: checked.instance.fragment.clone(),
            args: operands.iter().map(number).collect(),
            ty: checked.func.result,
            is_result: stage.outputs.binary_search(slot).is_ok(),
        });
    let steps: Vec<_> = steps.collect();
    let sources: Vec<_> =
        steps.iter().map(|step| Source::new(&step.label(), step.fragment.code())).collect();
    ProgramExplanation {
        inputs: stage.inputs.iter().map(|slot| slot + 1).zip(structure.inputs.clone()).collect(),
        fusion: pipeline::explain_checked(structure.link(), &Joined::new(&sources)),
        steps,
    }
}

impl StepExplanation {
    fn label(&self) -> String {
        let name = self.fragment.name().map(|name| format!(" {name}"));
        format!("#{}{}", self.node, name.unwrap_or_default())
    }
}

/// Several lines, each ended by a newline.
impl fmt::Display for GraphExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.programs[..] {
            [] => writeln!(f, "nothing to compute"),
            [only] => only.fmt(f),
            all => (1..).zip(all).try_for_each(|(number, program)| {
                write!(f, "program {number} of {}\n{program}", all.len())
            }),
        }
    }
}

/// Several lines, each ended by a newline.
impl fmt::Display for ProgramExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (node, ty) in &self.inputs {
            writeln!(f, "#{node} data: {ty}")?;
        }
        for step in &self.steps {
            let args: Vec<_> = step.args.iter().map(|arg| format!("#{arg}")).collect();
            let note = if step.is_result { ", stored as a result" } else { "" };
            writeln!(f, "{}({}): {}{note}", step.label(), args.join(", "), step.ty)?;
            step.fragment.code().lines().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        self.fusion.fmt(f)
    }
}

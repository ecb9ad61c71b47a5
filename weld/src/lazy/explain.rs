//! What evaluating a graph would do.

use std::fmt;

use weld_data::Type;
use weld_ir::Source;

use super::Fragment;
use super::object::Node;
use super::program::{Operand, Structure};
use super::schedule::{ProgramStage, Schedule};
use super::split::{PipelineExplanation, PlannedStage, explain_pipeline, planned_stages};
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
    /// The programs in the order in which they run: one, unless the graph is huge, has no work or has calls.
    pub programs: Vec<ProgramExplanation>,
    /// The stages between them that run in pieces, since they call [annotated functions](crate::split).
    pub pipelines: Vec<PipelineExplanation>,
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
    let mut schedule = Schedule::of(roots);
    let planned = planned_stages(&mut schedule, true);
    on_large_stack(|| {
        let (mut programs, mut pipelines) = (Vec::new(), Vec::new());
        for stage in &planned {
            match stage {
                PlannedStage::Program(stage) => programs.push(explain_stage(stage)),
                PlannedStage::Pipeline(it) => {
                    pipelines.push(explain_pipeline(&schedule, it, programs.len()))
                }
            }
        }
        Ok(GraphExplanation { programs, pipelines })
    })
}

fn explain_stage(stage: &ProgramStage) -> ProgramExplanation {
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
    ProgramExplanation {
        inputs: stage.inputs.iter().map(|slot| slot + 1).zip(structure.inputs.clone()).collect(),
        fusion: fusion_of(structure, &stage.steps),
        steps: steps.collect(),
    }
}

/// Needs a large stack.
pub(super) fn fusion_of(structure: &Structure, slots: &[usize]) -> Explanation {
    let fragments = structure.steps.iter().map(|checked| &checked.instance.fragment);
    let source = |(it, slot): (&Fragment, &usize)| Source::new(&label_of(slot + 1, it), it.code());
    let sources: Vec<_> = fragments.zip(slots).map(source).collect();
    pipeline::explain_checked(structure.link(), &Joined::new(&sources))
}

pub(super) fn label_of(node: usize, fragment: &Fragment) -> String {
    let name = fragment.name().map(|name| format!(" {name}"));
    format!("#{node}{}", name.unwrap_or_default())
}

/// Several lines, each ended by a newline.
impl fmt::Display for GraphExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut stages: Vec<(&dyn fmt::Display, _)> =
            self.programs.iter().map(|it| (it as _, "\n")).collect();
        for pipeline in self.pipelines.iter().rev() {
            stages.insert(pipeline.programs_before, (pipeline, ": "));
        }
        let noun = if self.pipelines.is_empty() { "program" } else { "stage" };
        match (&stages[..], noun) {
            ([], _) => writeln!(f, "nothing to compute"),
            ([(only, _)], "program") => only.fmt(f),
            (all, _) => (1..).zip(all).try_for_each(|(number, (stage, gap))| {
                write!(f, "{noun} {number} of {}{gap}{stage}", all.len())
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
            writeln!(
                f,
                "{}({}): {}{note}",
                label_of(step.node, &step.fragment),
                args.join(", "),
                step.ty
            )?;
            step.fragment.code().lines().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        self.fusion.fmt(f)
    }
}

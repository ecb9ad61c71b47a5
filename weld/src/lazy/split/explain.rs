//! What a stage that runs in pieces would do.

use std::fmt;

use super::annotation::Manner;
use super::stage::{Action, End, Kernel, Pipeline};
use crate::Explanation;
use crate::lazy::explain::{fusion_of, label_of};
use crate::lazy::object::Task;
use crate::lazy::schedule::Schedule;

/// A stage whose steps take each piece in turn. It prints as a report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PipelineExplanation {
    /// How many of the [programs](crate::GraphExplanation::programs) run before it.
    pub programs_before: usize,
    /// Its calls and its fragments, in order.
    pub steps: Vec<PipelineStep>,
    /// The function that keeps it on one thread, if any does.
    pub serial_because: Option<String>,
    /// What becomes of the loops of each run of fragments.
    pub kernels: Vec<Explanation>,
    /// For each value that is merged, why.
    pub ends: Vec<PipelineEnd>,
}

/// Why the pieces of a value are merged.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PipelineEnd {
    /// The value's number in the report.
    pub node: usize,
    /// What reads the whole value, as the report calls it.
    pub reader: String,
    /// Whether that is a fragment.
    pub is_compiled: bool,
    /// The rest of a sentence about the reader.
    pub reason: String,
}

/// A call or a fragment that runs in pieces.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PipelineStep {
    /// The name of the function or of the fragment.
    pub name: String,
    /// Whether it is a fragment.
    pub is_compiled: bool,
    /// It as the report shows it, with the numbers of its nodes.
    pub text: String,
}

/// Needs a large stack.
pub fn explain_pipeline(
    schedule: &Schedule,
    pipeline: &Pipeline,
    programs_before: usize,
) -> PipelineExplanation {
    let node = |slot: usize| format!("#{}", slot + 1);
    let mut steps = Vec::new();
    for step in &pipeline.steps {
        match &step.action {
            Action::Call(call, slot, _, outputs) => {
                let arg = |(&arg, param): (&usize, &super::annotation::Resolved)| match param.manner
                {
                    Manner::Whole => format!("{} whole", node(arg)),
                    Manner::Size => format!("{} as size", node(arg)),
                    _ => format!("{} as {}", node(arg), param.ty.name()),
                };
                let args: Vec<_> =
                    schedule.slots[*slot].args.iter().zip(&call.params).map(arg).collect();
                let results: Vec<_> =
                    outputs.iter().flatten().map(|&it| node(pipeline.lanes[it].slot)).collect();
                let halo = if call.halo > 0 {
                    format!(", with a halo of {}", call.halo)
                } else {
                    String::new()
                };
                let text =
                    format!("{} {}({}){halo}", results.join(", "), call.name, args.join(", "));
                steps.push(PipelineStep { name: call.name.to_string(), is_compiled: false, text });
            }
            Action::Kernel(Kernel { structure, slots, .. }) => {
                for (&slot, checked) in slots.iter().zip(&structure.steps) {
                    let fragment = &checked.instance.fragment;
                    let args: Vec<_> =
                        schedule.slots[slot].args.iter().map(|&arg| node(arg)).collect();
                    let text =
                        format!("{}({}), compiled", label_of(slot + 1, fragment), args.join(", "));
                    let name = fragment.name().unwrap_or("fragment").into();
                    steps.push(PipelineStep { name, is_compiled: true, text });
                }
            }
        }
    }
    let end = |&End { slot, reader, ref reason }: &End| {
        let (reader, is_compiled) =
            match &schedule.slots[reader].state.work().expect("it reads").task {
                Task::Call(call) => (format!("`{}`", call.name), false),
                Task::Fragment(checked) => (label_of(reader + 1, &checked.instance.fragment), true),
                Task::Output(_) => (node(reader), true),
            };
        let reason = reason.as_ref().map_or("waits for a later stage".into(), ToString::to_string);
        PipelineEnd { node: slot + 1, reader, is_compiled, reason }
    };
    let results = pipeline.slots.iter().filter(|slot| schedule.roots.contains(slot));
    let mut ends: Vec<_> = pipeline.ends.iter().map(end).collect();
    ends.dedup();
    ends.extend(results.map(|&slot| PipelineEnd {
        node: slot + 1,
        reader: "it".into(),
        is_compiled: false,
        reason: "is a result".into(),
    }));
    let kernels = pipeline.steps.iter().filter_map(|step| step.kernel());
    PipelineExplanation {
        programs_before,
        steps,
        serial_because: pipeline
            .calls()
            .find(|call| !call.is_thread_safe)
            .map(|it| it.name.to_string()),
        kernels: kernels.map(|kernel| fusion_of(&kernel.structure, &kernel.slots)).collect(),
        ends,
    }
}

/// Several lines, each ended by a newline.
impl fmt::Display for PipelineExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.serial_because {
            Some(name) => writeln!(f, "in pieces, on one thread: `{name}` is not thread-safe")?,
            None => writeln!(f, "in pieces, on all threads")?,
        }
        self.steps.iter().try_for_each(|step| writeln!(f, "  {}", step.text))?;
        self.ends.iter().try_for_each(|PipelineEnd { node, reader, reason, .. }| {
            writeln!(f, "  ends: #{node} is merged, since {reader} {reason}")
        })
    }
}

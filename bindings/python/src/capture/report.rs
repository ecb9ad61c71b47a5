//! The events of a call, for `explain`.

use pyo3::prelude::*;
use weld::split::{PipelineEnd, PipelineExplanation};

use super::session::Session;
use crate::deferred::{Account, Site};
use crate::settings::count_fallback;

impl Session {
    pub fn note_fallback(&mut self, py: Python<'_>, name: &str, reason: &str) -> PyResult<()> {
        count_fallback();
        let Some(report) = &self.entry.report else { return Ok(()) };
        let place = Site::current(py).map(|site| (site.code, site.line));
        report.bind(py).append(("fallback", vec![(name, place)], reason))
    }

    /// Tells `explain` of the programs that some steps have become. A step without a site is at this line.
    pub fn report<'s>(
        &self,
        py: Python<'_>,
        steps: impl Iterator<Item = (&'s str, Option<&'s Site>)>,
        Account { explanations, error }: &Account,
    ) -> PyResult<()> {
        let programs = || explanations.iter().flat_map(|explanation| &explanation.programs);
        let pipelines = || explanations.iter().flat_map(|explanation| &explanation.pipelines);
        let has_news =
            programs().next().is_some() || pipelines().next().is_some() || error.is_some();
        let Some(report) = self.entry.report.as_ref().filter(|_| has_news) else {
            return Ok(());
        };
        let here = Site::current(py);
        let place = |site: &Site| (site.code.clone_ref(py), site.line);
        let steps: Vec<_> =
            steps.map(|(name, site)| (name, site.or(here.as_ref()).map(place))).collect();
        if let Some(error) = error.as_ref().map(ToString::to_string) {
            let reason =
                format!("the program failed: {}", error.lines().next().unwrap_or_default());
            return report.bind(py).append(("fallback", steps, reason));
        }
        let loops = programs().map(|program| program.fusion.loops.len()).sum::<usize>();
        let text = explanations.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        let stage = |stage: &PipelineExplanation| {
            let steps =
                stage.steps.iter().map(|step| (!step.is_compiled).then(|| step.name.clone()));
            let end = |end: &PipelineEnd| {
                format!(
                    "{} {}",
                    if end.is_compiled { "compiled code" } else { &end.reader },
                    end.reason
                )
            };
            let ends: Vec<_> = stage.ends.iter().map(end).collect();
            (steps.collect::<Vec<_>>(), stage.serial_because.clone(), ends)
        };
        let stages: Vec<_> = pipelines().map(stage).collect();
        report.bind(py).append(("program", steps, (loops, text, stages)))
    }
}

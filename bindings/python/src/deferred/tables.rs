//! Has Weld compute a batch that has frames or series in it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use weld::GraphExplanation;
use weld_frame::{Planner, Question};

use super::policy::Trial;
use super::{Account, Batch, Outlook, Product, Repeats, Step, replay};
use crate::errors::array_error;
use crate::run::run;
use crate::settings::{context, count_fallback};

/// About what pandas takes for a row of an operation that has a question, in nanoseconds.
const ASKING_COST: f32 = 10.0;

impl Batch {
    pub fn has_tables(&self) -> bool {
        self.steps.iter().any(|step| !matches!(step.product, Product::Array(_)))
    }

    /// Does `work` with a planner that knows the batch's arrays.
    fn planning<T: Send>(
        &self,
        py: Python<'_>,
        explains: bool,
        work: impl Fn(&Planner<'_>) -> weld_frame::Result<T> + Sync,
    ) -> PyResult<weld_array::Result<(T, Vec<GraphExplanation>)>> {
        run(py, &mut context(), |context| {
            let planner =
                if explains { Planner::explaining(context) } else { Planner::new(context) };
            for step in &self.steps {
                if let Product::Column(array) = &step.product {
                    array.prepare(&planner)?;
                }
            }
            Ok((work(&planner)?, planner.explanations()))
        })
    }

    /// It gives the explanations of its programs, if they are asked for.
    pub(super) fn run_tables(
        &self,
        py: Python<'_>,
        explains: bool,
    ) -> PyResult<weld_array::Result<Vec<GraphExplanation>>> {
        let tables = || self.outputs.iter().filter_map(|step| Some((step, step.table()?)));
        let outcome = self.planning(py, explains, |planner| {
            let outputs = tables().map(|(_, table)| table.shape.frame.outputs(planner));
            let outputs = outputs.collect::<Result<Vec<_>, _>>()?;
            let arrays = self.outputs.iter().filter(|step| step.table().is_none());
            planner.run(
                arrays.map(|step| step.array()),
                self.checks.iter().map(|step| step.array()),
            )?;
            outputs
                .into_iter()
                .map(|each| Ok((each.len(), each.finish(planner)?)))
                .collect::<Result<Vec<_>, _>>()
        })?;
        let (results, explanations) = match outcome {
            Ok(both) => both,
            Err(error) => return Ok(Err(error)),
        };
        for ((step, table), (len, (levels, columns))) in tables().zip(results) {
            match table.assemble(py, len, &levels, &columns)? {
                Some(result) => table.complete(result),
                None => {
                    let steps = Batch::new(vec![step.clone()], Vec::new()).steps;
                    steps.iter().try_for_each(|step| {
                        replay::replay(py, step).map_err(|failure| failure.error)
                    })?
                }
            }
        }
        self.outputs.iter().for_each(|step| step.forget_recipe());
        Ok(Ok(explanations))
    }

    /// Answers a question about its results, unless pandas would be faster than that.
    pub fn answer(
        mut self,
        py: Python<'_>,
        question: &Question,
        repeats: Repeats,
        compiles_all: bool,
        explains: bool,
    ) -> PyResult<(Outlook, Account)> {
        let mut asking = Step::new("decide", weld_array::Array::scalar(false), None);
        asking.cost = ASKING_COST * question.estimated_rows();
        self.steps.push(Arc::new(asking));
        let (mut trial, mut account) = (Trial::new(&self.steps, repeats), Account::default());
        if compiles_all || trial.favours_weld() {
            let (start, compiles) = (Instant::now(), weld::stats().compiles);
            match self.planning(py, explains, |planner| question.answer(planner))? {
                Ok((_, explanations)) => {
                    let time = (weld::stats().compiles == compiles).then(|| start.elapsed());
                    return Ok((trial.weld_took(time), Account { explanations, error: None }));
                }
                Err(weld_array::Error::Weld(error))
                    if error.kind() == weld::ErrorKind::OutOfMemory =>
                {
                    return Err(array_error(py, weld_array::Error::Weld(error)));
                }
                Err(error) => {
                    count_fallback();
                    trial.weld_failed();
                    account.error = Some(error);
                }
            }
        }
        let estimate = self.steps.iter().map(|step| step.cost).sum::<f32>();
        Ok((trial.numpy_took(Duration::from_nanos(estimate as u64)), account))
    }
}

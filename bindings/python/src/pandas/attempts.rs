//! An operation is lowered anew after each thing that it lacks, for as long as that helps.

use std::sync::Arc;

use weld_frame::Question;

use crate::deferred::Step;
use crate::operations::{Deferral, Refusal};

/// An operation may have a question for each column.
const MOST_ATTEMPTS: usize = 64;

#[derive(Default)]
pub struct Attempts {
    made: usize,
    asked: Option<Question>,
}

impl Attempts {
    /// Which pending operands to compute next. A number or a length may be all that is lacked.
    pub fn lacked(mut pending: Vec<Arc<Step>>) -> Vec<Arc<Step>> {
        if pending.iter().any(|step| step.is_open_or_scalar()) {
            pending.retain(|step| step.is_open_or_scalar());
        }
        pending
    }

    /// The outcome of one more, or the reason to stop.
    pub fn next<T>(&mut self, lower: impl FnOnce() -> Deferral<T>) -> Deferral<T> {
        self.made += 1;
        if self.made > MOST_ATTEMPTS {
            return Err(Refusal::Fallback("too much of it depends on the data".into()));
        }
        match (lower(), self.asked.take()) {
            (Err(Refusal::Asks(_)), Some(last)) if last.is_in_vain() => Err(Refusal::NeedsValues),
            (Err(Refusal::Asks(question)), _) => {
                self.asked = Some(question.clone());
                Err(Refusal::Asks(question))
            }
            (outcome, _) => outcome,
        }
    }
}

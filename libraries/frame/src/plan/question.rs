//! Facts about the data on which a type or an error depends, such as whether a join has missed a row.

use std::cell::Cell;
use std::fmt;

use rustc_hash::{FxBuildHasher, FxHashMap};
use weld::{Context, ForkSafeMutex};

use super::{Expr, Id, Order, Planner, Rows, Sink, formula};
use crate::{Error, Result};

const MOST_ANSWERS: usize = 4096;

/// Data never has the identity of other data, so an answer stays true.
static ANSWERS: ForkSafeMutex<FxHashMap<Id, bool>> =
    ForkSafeMutex::new(FxHashMap::with_hasher(FxBuildHasher));

thread_local! {
    static IS_POSTPONING: Cell<bool> = const { Cell::new(false) };
    /// The last question that was answered, until an operation uses the answer.
    static UNUSED: Cell<Option<Id>> = const { Cell::new(None) };
}

/// Does `work`, in which no operation runs a program. One whose result depends on the data gives
/// [`Error::Undecided`] instead, and succeeds on the same operands once that has its answer.
pub fn postponing<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_POSTPONING.set(self.0);
        }
    }
    let _restore = Restore(IS_POSTPONING.replace(true));
    work()
}

/// Whether a condition holds for any row.
#[derive(Clone)]
pub struct Question {
    rows: Rows,
    condition: Expr,
}

impl Question {
    /// A condition that reads no position is tested once, even if there are no rows.
    pub(crate) fn new(rows: &Rows, condition: Expr) -> Question {
        Question { rows: rows.clone(), condition }
    }

    /// About the number of rows that it looks at.
    pub fn estimated_rows(&self) -> f32 {
        self.rows.estimate
    }

    /// Runs a program, unless it has the answer.
    pub fn answer(&self, planner: &Planner<'_>) -> Result<bool> {
        if let Some(answer) = self.known() {
            return Ok(answer);
        }
        let rows = if self.condition.positions == 0 { &Rows::scan(1) } else { &self.rows };
        let sink = Sink::new(formula!("merger[i32, max]"), formula!("i32($a)", self.condition));
        let any = planner.evaluated(&sink.over(rows, Order::Any))?;
        let answer = any.value().expect("it is evaluated").get::<i32>()? > 0;
        let mut answers = ANSWERS.lock();
        if answers.len() >= MOST_ANSWERS {
            answers.clear();
        }
        answers.insert(self.id(), answer);
        UNUSED.set(Some(self.id()));
        Ok(answer)
    }

    /// Whether no operation has used its answer. An array gets another identity each time that it is
    /// an operand, so a question about its values comes back as a new one.
    pub fn is_in_vain(&self) -> bool {
        UNUSED.get() == Some(self.id())
    }

    fn id(&self) -> Id {
        Id::of((&self.rows, &self.condition))
    }

    fn known(&self) -> Option<bool> {
        ANSWERS.lock().get(&self.id()).copied()
    }

    /// The answer, for an operation that is being described.
    pub(crate) fn ask(&self) -> Result<bool> {
        UNUSED.set(UNUSED.get().filter(|&id| id != self.id()));
        match self.known() {
            Some(answer) => Ok(answer),
            None if IS_POSTPONING.get() => Err(Error::Undecided(self.clone())),
            None => self.answer(&Planner::new(&Context::new())),
        }
    }
}

impl fmt::Debug for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Question")
    }
}

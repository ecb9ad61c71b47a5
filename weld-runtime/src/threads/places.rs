//! Where the segments of a loop put their parts of a vecbuilder, if that can be known before they run.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::crew::Order;
use super::parallel::{LoopCall, run_rows};
use super::split::Split;
use crate::abi::{COUNTED, Kernel};
use crate::memory::usable_memory;
use crate::raw::Shared;
use crate::task::{Siblings, Task};

/// What counting one row takes, in picoseconds.
const ROW_COST: u64 = 500;
/// Many rows that add fewer elements than this are quicker to copy than to count.
const FEWEST_PER_ROW: usize = 2;

pub enum Places {
    /// Every row adds this many elements.
    Even(usize),
    /// The elements before each segment, and after the last.
    Counted(Vec<usize>),
}

impl Places {
    /// How many elements the loop adds before this segment, which may be one past the last.
    pub fn before(&self, segment: usize, split: &Split) -> usize {
        match self {
            Places::Even(per_row) => split.rows_of(segment).start.min(split.rows) * per_row,
            Places::Counted(starts) => starts[segment],
        }
    }
}

/// Runs a loop's census, and gives the places of each builder that it counts. There are none if it
/// would not pay, if it fails, or if no memory holds the rows: the loop itself will then find the
/// error that comes first.
///
/// # Safety
/// The census is that of this loop.
pub unsafe fn count_places(
    task: &Task<'_>,
    call: &LoopCall<'_>,
    census: Kernel,
    split: &Split,
) -> Option<Vec<Option<Places>>> {
    let (builders, env, siblings) = (call.per_row.len(), Shared::new(call.env), Siblings::of(task));
    // Counting more than fits would put off the loop's error, perhaps for years.
    let memory = task.run.budget.limit().min(usable_memory().unwrap_or(usize::MAX));
    let kinds = call.info.builders.iter().zip(call.per_row).filter(|it| *it.1 == COUNTED);
    let most = memory / kinds.map(|(kind, _)| kind.merged().size()).min()?;
    (split.rows <= most / FEWEST_PER_ROW).then_some(())?;
    let counts: Vec<_> = (0..split.segments * builders).map(|_| AtomicUsize::new(0)).collect();
    let total_of = |segment: usize| {
        let own = &counts[segment * builders..][..builders];
        own.iter().map(|it| it.load(Relaxed)).fold(0, usize::saturating_add)
    };
    let count = |mut segments: Range<usize>| {
        let (mut task, mut total) = (siblings.task(), 0usize);
        segments.all(|segment| {
            let own = counts[segment * builders..].as_ptr().cast_mut().cast();
            // SAFETY: the segment has a word for each builder, which no other thread touches meanwhile.
            let outcome =
                unsafe { run_rows(&mut task, census, env.at(0), own, split.rows_of(segment)) };
            total = total.saturating_add(total_of(segment));
            outcome.is_ok() && total <= most
        })
    };
    if (split.rows as u64).saturating_mul(ROW_COST) <= task.run.settings.grain.piece_cost {
        count(0..split.segments).then_some(())?;
    } else {
        count(0..1).then_some(())?;
        let succeeds = AtomicBool::new(true);
        (total_of(0) >= FEWEST_PER_ROW * split.rows_of(0).len()).then_some(())?;
        task.run.crew.share_in(Order::ByBlock, split.pieces, &|piece| {
            let Range { start, end } = split.segments_of(piece);
            succeeds.fetch_and(succeeds.load(Relaxed) && count(start.max(1)..end), Relaxed);
        });
        succeeds.into_inner().then_some(())?;
    }
    let places = |(builder, &per_row): (usize, &i64)| {
        let ends = counts[builder..].iter().step_by(builders).scan(0usize, |end, count| {
            *end = end.saturating_add(count.load(Relaxed));
            Some(*end)
        });
        (per_row == COUNTED).then(|| Places::Counted([0].into_iter().chain(ends).collect()))
    };
    Some(call.per_row.iter().enumerate().map(places).collect())
}

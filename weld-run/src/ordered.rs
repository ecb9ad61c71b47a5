//! Does work on all threads, and takes its results in order on this one.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use rayon::Yield;

/// With fewer results in hand or under way, a thread would often wait for the oldest.
const AHEAD_FOR_EACH_THREAD: usize = 4;
/// An idle thread looks this often for work that another has split.
const NAP: Duration = Duration::from_micros(200);

pub fn ahead() -> usize {
    AHEAD_FOR_EACH_THREAD * rayon::current_num_threads()
}

pub fn each<T: Send, R: Send, E>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
    take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    each_within(ahead(), items, work, take)
}

/// At most `ahead` items have been begun and not taken.
pub fn each_within<T: Send, R: Send, E>(
    ahead: usize,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R) -> Result<(), E>,
) -> Result<(), E> {
    let (mut items, mut begun, work) = (items.into_iter(), VecDeque::new(), &work);
    rayon::in_place_scope_fifo(|scope| {
        loop {
            for item in items.by_ref().take(ahead - begun.len()) {
                let (done, result) = mpsc::sync_channel(1);
                scope.spawn_fifo(move |_| _ = done.send(work(item)));
                begun.push_back(result);
            }
            // If the work has panicked, the scope does so at its end.
            let Some(result) = begun.pop_front().and_then(work_until) else { return Ok(()) };
            take(result)?;
        }
    })
}

fn work_until<R>(result: Receiver<R>) -> Option<R> {
    let mut patience = Duration::ZERO;
    loop {
        match result.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => {}
            outcome => return outcome.ok(),
        }
        patience = if rayon::yield_now() == Some(Yield::Executed) { Duration::ZERO } else { NAP };
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    #[test]
    fn results_come_in_order_and_few_wait() {
        let (begun, mut taken) = (AtomicUsize::new(0), 0);
        let work = |item| (begun.fetch_add(1, SeqCst), item).1;
        let outcome = super::each_within(3, 0..1000, work, |item| {
            assert!(item == taken && begun.load(SeqCst) <= taken + 3);
            taken += 1;
            if item < 500 { Ok(()) } else { Err(item) }
        });
        assert!(outcome == Err(500) && begun.into_inner() <= 503);
    }
}

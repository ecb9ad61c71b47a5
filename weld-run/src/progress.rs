//! A bar on the terminal for a run that takes long.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

const QUIET_START: Duration = Duration::from_secs(1);
const BETWEEN_FRAMES: Duration = Duration::from_millis(100);
const READING: &str = "reading {wide_bar} {percent}%  {elapsed}";
/// The rounds of a program are not known beforehand.
const RUNNING: &str = "{spinner} running  {elapsed}";

static EXPECTED: AtomicUsize = AtomicUsize::new(0);
static DONE: AtomicUsize = AtomicUsize::new(0);

/// Tells of rows that will be decoded.
pub fn expect(rows: usize) {
    EXPECTED.fetch_add(rows, Relaxed);
}

pub fn advance(rows: usize) {
    DONE.fetch_add(rows, Relaxed);
}

/// It shows until it is ended or dropped.
pub struct Bar(Option<(Sender<()>, JoinHandle<()>)>);

impl Bar {
    pub fn start() -> Bar {
        Bar(io::stderr().is_terminal().then(show).flatten())
    }

    /// Clears its line.
    pub fn end(&mut self) {
        if let Some((ending, thread)) = self.0.take() {
            drop(ending);
            _ = thread.join();
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.end();
    }
}

fn show() -> Option<(Sender<()>, JoinHandle<()>)> {
    [&EXPECTED, &DONE].iter().for_each(|count| count.store(0, Relaxed));
    let ((ending, end), start) = (mpsc::channel(), Instant::now());
    let show = move || {
        let mut bar = None;
        while end.recv_timeout(if bar.is_some() { BETWEEN_FRAMES } else { QUIET_START })
            == Err(RecvTimeoutError::Timeout)
        {
            let bar =
                bar.get_or_insert_with(|| ProgressBar::no_length().with_elapsed(start.elapsed()));
            let [expected, done] = [&EXPECTED, &DONE].map(|count| count.load(Relaxed) as u64);
            let template = if done < expected { READING } else { RUNNING };
            bar.set_style(ProgressStyle::with_template(template).expect("it is well formed"));
            bar.update(|state| (state.set_len(expected), state.set_pos(done)).0);
        }
        bar.iter().for_each(ProgressBar::finish_and_clear);
    };
    Some((ending, thread::Builder::new().spawn(show).ok()?))
}

//! The reports of `--time` and `--profile`.

use std::fmt;
use std::time::{Duration, Instant};

use weld::{Phase, Timed};

#[derive(Default)]
pub struct Times {
    phases: Vec<(String, Duration)>,
    /// The loops, and the whole run.
    pub profile: Option<(Vec<Timed>, Duration)>,
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (work(), started.elapsed())
}

impl Times {
    pub fn add(&mut self, phase: impl ToString, time: Duration) {
        self.phases.push((phase.to_string(), time));
    }

    pub fn add_phases(&mut self, timings: &[(Phase, Duration)]) {
        timings.iter().for_each(|&(phase, time)| self.add(phase, time));
    }

    pub fn measure<T>(&mut self, phase: &str, work: impl FnOnce() -> T) -> T {
        let (outcome, time) = timed(work);
        self.add(phase, time);
        outcome
    }

    /// The longest first.
    pub fn loops(&mut self) -> String {
        let Some((loops, whole)) = &mut self.profile else { return String::new() };
        loops.sort_by_key(|it| std::cmp::Reverse(it.time));
        let figures = |time: Duration, runs: &dyn fmt::Display| {
            let share = 100.0 * time.div_duration_f64(*whole);
            format!("{:>10.2} {share:>5.1}% {runs:>8}  ", 1000.0 * time.as_secs_f64())
        };
        let mut text = format!("{:>10} {:>6} {:>8}  loop\n", "ms", "share", "runs");
        for Timed { sources, runs, time, .. } in loops.iter().filter(|it| it.runs > 0) {
            let own = figures(*time, runs);
            for (at, source) in sources.iter().enumerate() {
                text += &format!(
                    "{:width$}{source}\n",
                    if at == 0 { &own } else { "" },
                    width = own.len()
                );
            }
        }
        let rest = whole.saturating_sub(loops.iter().map(|it| it.time).sum());
        text + &figures(rest, &"") + "outside the loops\n"
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (phase, time) in &self.phases {
            writeln!(f, "{phase:<12}{:>10.2} ms", 1000.0 * time.as_secs_f64())?;
        }
        Ok(())
    }
}

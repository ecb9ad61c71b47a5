//! The report of `--time`.

use std::fmt;
use std::time::{Duration, Instant};

use weld::Module;

#[derive(Default)]
pub struct Times(Vec<(String, Duration)>);

pub fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let started = Instant::now();
    (work(), started.elapsed())
}

impl Times {
    pub fn add(&mut self, phase: impl ToString, time: Duration) {
        self.0.push((phase.to_string(), time));
    }

    pub fn add_phases(&mut self, module: &Module) {
        module.timings().iter().for_each(|&(phase, time)| self.add(phase, time));
    }

    pub fn measure<T>(&mut self, phase: &str, work: impl FnOnce() -> T) -> T {
        let (outcome, time) = timed(work);
        self.add(phase, time);
        outcome
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (phase, time) in &self.0 {
            writeln!(f, "{phase:<12}{:>10.2} ms", 1000.0 * time.as_secs_f64())?;
        }
        Ok(())
    }
}

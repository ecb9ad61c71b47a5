//! Whether CPython makes a call. Where a loop does little to each item of a container, converting
//! them all can take longer than CPython's loop. Times are in nanoseconds for each item.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use rustc_hash::{FxHashMap, FxHasher};

/// CPython is tried only if conversions take this part of a call.
const LEAST_CONVERTING: f32 = 0.25;
/// The calls that CPython may lose: as a trial begins, and after many that it has won.
const CREDITS: [u32; 2] = [2, 16];
/// A plain call that takes this many times as long as a compiled one ends its turn.
const CLEAR_LOSS: f32 = 2.5;
const MOST_CLASSES: usize = 256;

/// Calls of one class have inputs of the same types, and within a factor of two in length.
#[derive(Clone, Copy)]
pub struct CallClass {
    key: u64,
    items: f32,
}

impl CallClass {
    /// From a number for the type of each input, and its length.
    pub fn of(inputs: impl Iterator<Item = (usize, usize)>) -> CallClass {
        let (mut hasher, mut items) = (FxHasher::default(), 1.0);
        for (ty, len) in inputs {
            (ty, len.leading_zeros()).hash(&mut hasher);
            items += len as f32;
        }
        CallClass { key: hasher.finish(), items }
    }

    fn per_item(self, time: Duration) -> f32 {
        time.as_nanos() as f32 / self.items
    }
}

/// The timings of one [proportional](crate::Kernel::is_proportional) kernel.
#[derive(Default)]
pub struct Rivalry(FxHashMap<u64, Record>);

struct Record {
    /// The least time of the compiled calls that mostly converted, and their number.
    compiled: f32,
    timings: u64,
    credit: u32,
}

impl Rivalry {
    /// Whether CPython should make the next call.
    pub fn favours_cpython(&self, class: CallClass) -> bool {
        self.0.get(&class.key).is_some_and(|record| record.credit > 0)
    }

    /// Notes a compiled call. `running` is the part of `time` that was no conversion.
    pub fn compiled_took(&mut self, class: CallClass, time: Duration, running: Duration) {
        if self.0.len() >= MOST_CLASSES {
            self.0.clear();
        }
        if 1.0 - running.div_duration_f32(time) >= LEAST_CONVERTING {
            let new = Record { compiled: f32::INFINITY, timings: 0, credit: 0 };
            let record = self.0.entry(class.key).or_insert(new);
            record.compiled = record.compiled.min(class.per_item(time));
            record.timings += 1;
            // A loser is tried ever more seldom, in case it was unlucky.
            if record.timings.is_power_of_two() && record.timings.ilog2() % 2 == 1 {
                record.credit = CREDITS[0];
            }
        }
    }

    /// Notes a call that CPython has made.
    pub fn cpython_took(&mut self, class: CallClass, time: Duration) {
        let Some(record) = self.0.get_mut(&class.key) else { return };
        record.credit = match class.per_item(time) / record.compiled {
            ..=1.0 => CREDITS[1].min(record.credit + 1),
            ..CLEAR_LOSS => record.credit.saturating_sub(1),
            _ => record.credit / 4,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 calls CPython makes. A compiled one takes 100 µs.
    fn plain_calls(running: u64, plain: impl Fn(usize) -> u64) -> usize {
        let (mut rivalry, class) = (Rivalry::default(), CallClass { key: 0, items: 100.0 });
        let micros = Duration::from_micros;
        let is_plain = |&call: &usize| {
            let is_plain = rivalry.favours_cpython(class);
            match is_plain {
                true => rivalry.cpython_took(class, micros(plain(call))),
                false => rivalry.compiled_took(class, micros(100), micros(running)),
            }
            is_plain
        };
        (0..1000).filter(is_plain).count()
    }

    #[test]
    fn the_faster_makes_most_calls() {
        assert_eq!(plain_calls(10, |_| 50), 998);
        assert_eq!(plain_calls(10, |call| if call % 100 == 99 { 900 } else { 50 }), 998);
        assert_eq!(plain_calls(10, |_| 900), 5);
        assert!(plain_calls(10, |call| if call < 100 { 50 } else { 900 }) < 110);
        assert_eq!(plain_calls(90, |_| 50), 0);
    }
}

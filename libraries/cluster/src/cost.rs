//! How many partitions an iteration takes, and how many states each task of its tree combines.
//!
//! The model is that of ScalOps. With `N` partitions of `R` rows, mapping takes `R·P / N`, and `R·D / N` more
//! for rows that the memory does not hold. A tree of fan-in `f` takes `A·f` on each of `log_f N` levels. On
//! Spark a level is also a shuffle, and each task has to be started. So the best fan-in is well above the
//! paper's `e` unless the state is large, and the optimum is searched for.

/// What is to be least.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objective {
    /// The time of an iteration.
    Time,
    /// That times the cores that it occupies.
    Cost,
}

/// The shape of an iteration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// At least 1.
    pub partitions: usize,
    /// At least 2. The driver is the root.
    pub fan_in: usize,
}

/// Measured costs. Times are in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Costs {
    /// `R`.
    pub rows: f64,
    /// `M`: the rows that the memory of one core holds.
    pub capacity: f64,
    /// `P`: the work on a row.
    pub map: f64,
    /// `D`: loading a row that is not in memory.
    pub load: f64,
    /// `A`: receiving one state and combining it.
    pub combine: f64,
    /// A job of one task that does nothing.
    pub job: f64,
    /// What each further task adds, although they run at once.
    pub launch: f64,
    /// What a shuffle of nothing adds.
    pub level: f64,
}

impl Costs {
    /// The time of an iteration on this many cores.
    pub fn time(&self, Layout { partitions, fan_in }: Layout, cores: usize) -> f64 {
        let (waves, own_rows) = (partitions.div_ceil(cores) as f64, self.rows / partitions as f64);
        let unheld = (own_rows - self.capacity / waves).max(0.0);
        let mut time = waves * (self.job + own_rows * self.map + unheld * self.load)
            + (partitions.min(cores) - 1) as f64 * self.launch;
        let mut states = partitions;
        while states > fan_in {
            states = states.div_ceil(fan_in);
            // A state is written to the shuffle once, besides being received.
            time += self.level + states as f64 * self.launch + (fan_in + 1) as f64 * self.combine;
        }
        time + states as f64 * self.combine
    }

    /// The objective's value.
    pub fn value(&self, layout: Layout, cores: usize, objective: Objective) -> f64 {
        let occupied = if objective == Objective::Cost { layout.partitions.min(cores) } else { 1 };
        self.time(layout, cores) * occupied as f64
    }

    /// The best layout, or the best one with these `partitions`. More of them than cores never pay.
    pub fn best(&self, cores: usize, objective: Objective, partitions: Option<usize>) -> Layout {
        let layouts = partitions.map_or(1..=cores, |given| given..=given).flat_map(|partitions| {
            // For each depth of the tree, the narrowest that has it.
            (1..=partitions.ilog2() + 1).map(move |depth| {
                let root = (partitions as f64).powf(1.0 / f64::from(depth)) - 1e-9;
                Layout { partitions, fan_in: (root.ceil() as usize).max(2) }
            })
        });
        let value = |layout: &Layout| self.value(*layout, cores, objective);
        layouts.min_by(|a, b| value(a).total_cmp(&value(b))).expect("there is a core")
    }
}

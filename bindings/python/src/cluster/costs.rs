//! The cost model.

use pyo3::prelude::*;
use weld_cluster::{Layout, Objective};

#[pyclass(frozen, module = "weld._native")]
pub struct Costs(weld_cluster::Costs);

fn objective(is_cost: bool) -> Objective {
    if is_cost { Objective::Cost } else { Objective::Time }
}

#[pymethods]
impl Costs {
    /// They come in the order of the fields.
    #[new]
    fn new(fields: [f64; 8]) -> Costs {
        let [rows, capacity, map, load, combine, job, launch, level] = fields;
        Costs(weld_cluster::Costs { rows, capacity, map, load, combine, job, launch, level })
    }

    fn value(&self, partitions: usize, fan_in: usize, cores: usize, is_cost: bool) -> f64 {
        self.0.value(Layout { partitions, fan_in }, cores, objective(is_cost))
    }

    fn best(&self, cores: usize, is_cost: bool, partitions: Option<usize>) -> (usize, usize) {
        let Layout { partitions, fan_in } = self.0.best(cores, objective(is_cost), partitions);
        (partitions, fan_in)
    }
}

//! Which functions of a plan are compiled together, how well, and on which thread.

use inkwell::OptimizationLevel;
use weld_opt::Plan;
use weld_opt::kernel::{Function, Ty};

use crate::Options;

/// A function of more registers than this is not optimized, since the time of LLVM's optimizing
/// steps grows with the square of a function's size.
const MOST_OPTIMIZED_REGS: usize = 30_000;

/// Estimated times, in microseconds.
const PER_MODULE: usize = 1_500;
const PER_OPTIMIZED_FUNCTION: usize = 600;
const PER_OPTIMIZED_REG: usize = 20;
/// More for each machine register that a value fills, since LLVM splits wide vectors early.
const PER_OPTIMIZED_VECTOR: usize = 8;
const PER_PLAIN_FUNCTION: usize = 100;
const PER_PLAIN_REG: usize = 2;

/// The functions of one LLVM module, by their numbers in the plan.
pub struct Batch {
    pub functions: Vec<usize>,
    pub level: OptimizationLevel,
}

#[derive(Default)]
struct Share {
    batches: Vec<Batch>,
    time: usize,
}

/// The batches of each thread that is worth starting, those of the busiest first.
pub fn share_out(plan: &Plan, options: &Options<'_>) -> Vec<Vec<Batch>> {
    let level = |function: &Function| match options.effort {
        _ if function.is_glue || function.regs.len() > MOST_OPTIMIZED_REGS => {
            OptimizationLevel::None
        }
        0 => OptimizationLevel::None,
        1 | 2 => OptimizationLevel::Less,
        _ => OptimizationLevel::Aggressive,
    };
    let time = |function: &Function| match level(function) {
        OptimizationLevel::None => PER_PLAIN_FUNCTION + PER_PLAIN_REG * function.regs.len(),
        _ => {
            let vectors = |ty: &Ty| ty.lanes * ty.prim.size() / options.isa.vector_unit().bytes;
            let time = |ty| PER_OPTIMIZED_REG + PER_OPTIMIZED_VECTOR * vectors(ty);
            PER_OPTIMIZED_FUNCTION + function.regs.iter().map(time).sum::<usize>()
        }
    };
    let mut functions: Vec<_> = plan.functions.iter().enumerate().collect();
    functions.sort_by_cached_key(|(_, function)| std::cmp::Reverse(time(function)));

    let threads = options.threads.clamp(1, functions.len());
    let mut shares: Vec<_> = (0..threads).map(|_| Share::default()).collect();
    for (number, function) in functions {
        let level = level(function);
        let share = shares.iter_mut().min_by_key(|share| share.time_with(level));
        share.expect("there is a thread").add(number, level, time(function));
    }
    shares.retain(|share| !share.batches.is_empty());
    shares.sort_by_key(|share| std::cmp::Reverse(share.time));
    shares.into_iter().map(|share| share.batches).collect()
}

impl Share {
    /// Its time once it has a module of this level.
    fn time_with(&self, level: OptimizationLevel) -> usize {
        let has_module = self.batches.iter().any(|batch| batch.level == level);
        self.time + if has_module { 0 } else { PER_MODULE }
    }

    fn add(&mut self, number: usize, level: OptimizationLevel, time: usize) {
        self.time = self.time_with(level) + time;
        match self.batches.iter_mut().find(|batch| batch.level == level) {
            Some(batch) => batch.functions.push(number),
            None => self.batches.push(Batch { functions: vec![number], level }),
        }
    }
}

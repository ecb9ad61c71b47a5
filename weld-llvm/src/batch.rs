//! Which functions of a plan are compiled together, how well, and on which thread.

use inkwell::OptimizationLevel;
use weld_opt::Plan;
use weld_opt::kernel::{Block, Function, Inst, Ty};

use crate::{Isa, Options};

/// A larger function is not optimized, since the time of LLVM's optimizing steps grows with the
/// square of a function's size. A register counts as one.
const LARGEST_OPTIMIZED: usize = 30_000;
/// What a branch counts as, and how much more for each loop around it.
const BRANCH_SIZE: usize = 16;
const BRANCH_SIZE_PER_LOOP: usize = 4;

/// LLVM takes about a gigabyte for a plan of this size, and ends the process if it gets no more.
pub const LARGEST_PLAN: usize = 4_000_000;

/// Bounds the address space that their stacks take.
const MOST_THREADS: usize = 32;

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
    let estimate = |(number, function)| {
        let level = level(function, options.effort);
        (number, level, time(function, level, options.isa))
    };
    let mut functions: Vec<_> = plan.functions.iter().enumerate().map(estimate).collect();
    functions.sort_by_key(|&(_, _, time)| std::cmp::Reverse(time));

    let threads = options.threads.clamp(1, functions.len().min(MOST_THREADS));
    let mut shares: Vec<_> = (0..threads).map(|_| Share::default()).collect();
    for (number, level, time) in functions {
        let share = shares.iter_mut().min_by_key(|share| share.time_with(level));
        share.expect("there is a thread").add(number, level, time);
    }
    shares.retain(|share| !share.batches.is_empty());
    shares.sort_by_key(|share| std::cmp::Reverse(share.time));
    shares.into_iter().map(|share| share.batches).collect()
}

fn level(function: &Function, effort: u8) -> OptimizationLevel {
    match effort {
        _ if function.is_glue || size(function) > LARGEST_OPTIMIZED => OptimizationLevel::None,
        0 => OptimizationLevel::None,
        1 | 2 => OptimizationLevel::Less,
        _ => OptimizationLevel::Aggressive,
    }
}

pub fn size(function: &Function) -> usize {
    function.regs.len() + size_of_branches(&function.body, 0)
}

fn size_of_branches(block: &Block, loops: usize) -> usize {
    let size = |inst: &Inst| match inst {
        Inst::If { then, otherwise, .. } => {
            let within = size_of_branches(then, loops) + size_of_branches(otherwise, loops);
            BRANCH_SIZE + BRANCH_SIZE_PER_LOOP * loops + within
        }
        Inst::Loop(body) => size_of_branches(body, loops + 1),
        _ => 0,
    };
    block.iter().map(size).sum()
}

fn time(function: &Function, level: OptimizationLevel, isa: Isa) -> usize {
    if level == OptimizationLevel::None {
        return PER_PLAIN_FUNCTION + PER_PLAIN_REG * function.regs.len();
    }
    let vectors = |ty: &Ty| ty.lanes * ty.prim.size() / isa.vector_unit().bytes;
    let time = |ty| PER_OPTIMIZED_REG + PER_OPTIMIZED_VECTOR * vectors(ty);
    PER_OPTIMIZED_FUNCTION + function.regs.iter().map(time).sum::<usize>()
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

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(text: &str, threads: usize) -> (Plan, Vec<Vec<Batch>>) {
        let func = weld_opt::optimize(weld_ir::parse(text).unwrap()).func;
        let plan = weld_opt::lower(&func, Isa::Avx2.vector_unit());
        let options = Options { threads, ..Options::plain(Isa::Avx2) };
        let shares = share_out(&plan, &options);
        (plan, shares)
    }

    #[test]
    fn each_function_goes_to_one_of_the_threads_allowed() {
        let text =
            "|v: vec[f64]| let a = sum(v); let b = sum(map(v, |x| x * a)); map(v, |x| x - b)";
        for (threads, used) in [(0, 1), (1, 1), (2, 2), (100, 4)] {
            let (plan, shares) = shares(text, threads);
            assert_eq!(shares.len(), used);
            let mut numbers: Vec<_> =
                shares.iter().flatten().flat_map(|it| &it.functions).collect();
            numbers.sort();
            assert!(numbers.into_iter().copied().eq(0..plan.functions.len()));
        }
    }

    #[test]
    fn a_huge_kernel_leaves_the_others_optimized() {
        let steps = "let x = lookup(v, x) + n;".repeat(2_000);
        let (_, shares) =
            shares(&format!("|v: vec[i64]| let n = sum(v); map(v, |x| {steps} x)"), 1);
        let optimized = shares[0].iter().filter(|batch| batch.level != OptimizationLevel::None);
        assert_eq!(optimized.map(|batch| &batch.functions[..]).collect::<Vec<_>>(), [[0]]);
    }
}

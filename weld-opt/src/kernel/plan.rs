//! A program ready for a back end, and what lowering needs to know of the target.

use std::sync::Arc;

use weld_ir::{Span, Val};
use weld_runtime::abi::Tables;

use super::Function;

/// What the target can do with vectors. Anything else is done lane by lane.
#[derive(Clone, Copy, Debug)]
pub struct VectorUnit {
    /// The size of a register.
    pub bytes: usize,
    pub registers: usize,
    /// The smallest elements that it loads and stores under a mask, if any.
    pub masks_from: Option<usize>,
    /// The smallest elements that it gathers, if any.
    pub gathers_from: Option<usize>,
    pub compresses: bool,
    /// Whether it multiplies 64-bit integers, and converts them to floats and back.
    pub converts_words: bool,
}

#[derive(Debug)]
pub struct Plan {
    /// The last is the program. The others are its kernels and comparators.
    pub functions: Vec<Function>,
    pub tables: Arc<Tables>,
    /// The C functions that it calls.
    pub host_functions: Vec<Arc<str>>,
    /// Every loop, in program order.
    pub loops: Vec<LoopReport>,
    /// The place in the source of each site that can fail, from site 1 on.
    pub sites: Vec<Span>,
}

/// What became of a loop.
#[derive(Clone, Debug)]
pub struct LoopReport {
    /// The loop's index parameter, which identifies it.
    pub index: Val,
    pub span: Span,
    /// How many loops are around it.
    pub depth: usize,
    /// The rows that run at once, or why it is not vectorized.
    pub lanes: Result<usize, &'static str>,
    /// When it runs on several threads, or why it never does.
    pub parallel: Result<&'static str, &'static str>,
}

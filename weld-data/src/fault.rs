//! The ways in which a run can fail.

use crate::{Literal, Value};

/// The cause of a run error, with the offending values.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("index {index} is outside a vector of length {len}")]
    OutOfBounds { index: i64, len: i64 },
    #[error("a slice cannot start at {start}")]
    NegativeSlice { start: i64 },
    #[error("zipped sources have different lengths, {left} and {right}")]
    ZipLengths { left: i64, right: i64 },
    #[error("the range from {start} to {end} has a step of 0")]
    ZeroStep { start: i64, end: i64 },
    #[error("the iterator has more than {} elements", i64::MAX)]
    TooManyIterations,
    #[error("the iterator would visit position {position} of a vector of length {len}")]
    IteratorOutside { position: i128, len: i64 },
    #[error("the shape has {shape} dimensions but there are {strides} strides")]
    ShapeLengths { shape: usize, strides: usize },
    #[error("dimension {dimension} of the shape has the negative extent {extent}")]
    NegativeExtent { dimension: usize, extent: i64 },
    #[error("{dividend} is divided by zero")]
    DivisionByZero { dividend: Literal },
    #[error("the dictionary has no key {}", key.shortened())]
    MissingKey { key: Value },
    #[error("the assertion is false")]
    Assertion,
    #[error("cannot deserialize: the input of {len} bytes ends early")]
    InputEndsEarly { len: usize },
    #[error("cannot deserialize: {count} bytes are left over")]
    BytesLeftOver { count: usize },
    #[error("cannot deserialize: the length at byte {offset} is {length}")]
    NegativeLength { offset: usize, length: i64 },
    #[error("cannot deserialize: the bool at byte {offset} is {byte}")]
    BadBool { offset: usize, byte: u8 },
    #[error("allocating {} more bytes would pass the memory limit of {limit} bytes", amount(*wanted))]
    MemoryLimit { wanted: usize, limit: usize },
    #[error("the system cannot provide {} more bytes", amount(*wanted))]
    OutOfMemory { wanted: usize },
    #[error("a dictionary cannot hold more than {limit} keys")]
    TooManyKeys { limit: usize },
    #[error("the run was cancelled")]
    Cancelled,
    #[error("internal fault, which is a bug in Weld: {0}")]
    Internal(String),
}

/// Sizes saturate, so the largest are not exact.
fn amount(bytes: usize) -> String {
    if bytes >> 61 == 0 { bytes.to_string() } else { "at least 2^61".into() }
}

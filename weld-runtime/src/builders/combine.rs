//! Combining the partial values of merging builders.

use weld_data::{MergeOp, Scalar, Type};

use crate::raw;

/// Combines `count` values of the numeric type `ty` at `from` into those at `into`.
///
/// # Safety
/// Both point to that many values, and the ranges are distinct.
#[inline]
pub unsafe fn combine(ty: Type, op: MergeOp, into: *mut u8, from: *const u8, count: usize) {
    for leaf in ty.leaves() {
        let column = Column {
            into: into.wrapping_add(leaf.offset),
            from: from.wrapping_add(leaf.offset),
            stride: ty.size(),
            count,
        };
        // SAFETY: the column is this leaf of each of the caller's values.
        unsafe { with_operator(numeric(leaf.ty), op, column) };
    }
}

/// Work that combines numbers of one type.
pub trait Combiner {
    /// `op` takes the value so far, and a new one.
    unsafe fn apply<T: Copy>(self, op: impl Fn(T, T) -> T + Copy);
}

/// Runs `work` with an operator of merging builders. The work must be on numbers of this type.
#[inline]
pub unsafe fn with_operator(scalar: Scalar, op: MergeOp, work: impl Combiner) {
    macro_rules! by_op {
        ($native:ty, $add:expr, $multiply:expr) => {
            // SAFETY: passed on from the caller.
            unsafe {
                match op {
                    MergeOp::Add | MergeOp::AccurateAdd => work.apply($add),
                    MergeOp::Mul => work.apply($multiply),
                    MergeOp::Min => work.apply(|a: $native, b| if b < a { b } else { a }),
                    MergeOp::Max => work.apply(|a: $native, b| if b > a { b } else { a }),
                }
            }
        };
        ($integer:ty, $unsigned:ty) => {
            by_op!($integer, <$unsigned>::wrapping_add, <$unsigned>::wrapping_mul)
        };
    }
    match scalar {
        Scalar::I8 => by_op!(i8, u8),
        Scalar::I16 => by_op!(i16, u16),
        Scalar::I32 => by_op!(i32, u32),
        Scalar::I64 => by_op!(i64, u64),
        Scalar::U8 | Scalar::Bool => by_op!(u8, u8),
        Scalar::U16 => by_op!(u16, u16),
        Scalar::U32 => by_op!(u32, u32),
        Scalar::U64 => by_op!(u64, u64),
        Scalar::F32 => by_op!(f32, |a: f32, b| a + b, |a: f32, b| a * b),
        Scalar::F64 => by_op!(f64, |a: f64, b| a + b, |a: f64, b| a * b),
    }
}

/// Writes `count` values that change nothing when combined into another.
///
/// # Safety
/// `at` has room for that many values of the numeric type `ty`.
pub unsafe fn fill_neutral(ty: Type, op: MergeOp, at: *mut u8, count: usize) {
    if count == 0 {
        return;
    }
    for leaf in ty.leaves() {
        let identity = op.neutral(numeric(leaf.ty));
        // SAFETY: the first value has room for its leaves.
        unsafe { raw::write_scalar(identity, at.add(leaf.offset)) };
    }
    // Copying from a prefix that stays in cache is as fast as a fill, for any type.
    let (size, mut filled) = (ty.size(), 1);
    while filled < count {
        let more = filled.min(count - filled).min(1024);
        // SAFETY: the source is filled, and the target follows it within the room.
        unsafe { raw::copy(at, at.add(filled * size), more * size) };
        filled += more;
    }
}

fn numeric(leaf: Type) -> Scalar {
    leaf.as_scalar().expect("a merging builder holds numbers")
}

struct Column {
    into: *mut u8,
    from: *const u8,
    stride: usize,
    count: usize,
}

impl Combiner for Column {
    #[inline]
    unsafe fn apply<T: Copy>(self, op: impl Fn(T, T) -> T + Copy) {
        // SAFETY: the caller's ranges hold a `T` at each of these offsets.
        let step = |offset: usize| unsafe {
            let into = self.into.add(offset).cast::<T>();
            into.write(op(into.read(), self.from.add(offset).cast::<T>().read()));
        };
        // A stride that the compiler knows lets it vectorize.
        if self.stride == size_of::<T>() {
            (0..self.count).for_each(|index| step(index * size_of::<T>()));
        } else {
            (0..self.count).for_each(|index| step(index * self.stride));
        }
    }
}

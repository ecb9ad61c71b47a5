//! Combining the partial values of merging builders.

use weld_data::{Literal, MergeOp, Scalar, Type};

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
        macro_rules! by_op {
            ($native:ty, $add:expr, $multiply:expr) => {
                // SAFETY: the column is this leaf of each of the caller's values.
                unsafe {
                    match op {
                        MergeOp::Add => column.apply::<$native>($add),
                        MergeOp::Mul => column.apply::<$native>($multiply),
                        MergeOp::Min => column.apply::<$native>(|a, b| if b < a { b } else { a }),
                        MergeOp::Max => column.apply::<$native>(|a, b| if b > a { b } else { a }),
                    }
                }
            };
            ($integer:ty) => {
                by_op!($integer, <$integer>::wrapping_add, <$integer>::wrapping_mul)
            };
        }
        match numeric(leaf.ty) {
            Scalar::I8 => by_op!(i8),
            Scalar::I16 => by_op!(i16),
            Scalar::I32 => by_op!(i32),
            Scalar::I64 => by_op!(i64),
            Scalar::U8 | Scalar::Bool => by_op!(u8),
            Scalar::U16 => by_op!(u16),
            Scalar::U32 => by_op!(u32),
            Scalar::U64 => by_op!(u64),
            Scalar::F32 => by_op!(f32, |a, b| a + b, |a, b| a * b),
            Scalar::F64 => by_op!(f64, |a, b| a + b, |a, b| a * b),
        }
    }
}

/// Writes `count` values that change nothing when combined into another. For a float sum that is
/// the negative zero, since adding the positive one would lose the sign of a zero.
///
/// # Safety
/// `at` has room for that many values of the numeric type `ty`.
pub unsafe fn fill_identity(ty: Type, op: MergeOp, at: *mut u8, count: usize) {
    if count == 0 {
        return;
    }
    for leaf in ty.leaves() {
        let identity = match numeric(leaf.ty) {
            scalar if scalar.is_float() && op == MergeOp::Add => Literal::float(scalar, -0.0),
            scalar => op.identity(scalar),
        };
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

impl Column {
    #[inline]
    unsafe fn apply<T: Copy>(&self, op: impl Fn(T, T) -> T) {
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

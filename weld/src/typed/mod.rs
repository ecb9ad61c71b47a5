//! Rust types that a program reads and writes in place.

mod shape;
mod structs;
mod vectors;

use weld_data::Scalar;

pub use self::shape::Shape;
pub use self::structs::*;
pub use self::vectors::{Dict, Slice, Str};

/// A Rust type that lies in memory as a Weld type does, and points only to what lives for `'a`.
///
/// | Weld | Rust |
/// |---|---|
/// | a scalar, or a `simd` of it | the type of the same name |
/// | `vec[T]` | [`Slice`] |
/// | `str`, or `vec[i8]` as text | [`Str`] |
/// | `{A, B}` | [`Struct2`] and its like, or a struct declared in [`structure!`](crate::structure) |
/// | `dict[K, V]` | [`Dict`] |
///
/// # Safety
/// For each Weld type that `SHAPE` describes, a value of that type whose memory lives for `'a` is a
/// valid `Self`, and each `Self` is such a value.
pub unsafe trait Data<'a>: Copy + Send + Sync + 'a {
    /// The layout of `Self`.
    const SHAPE: Shape;
}

/// What can be passed to a program without copying any vector: any [`Data`], a slice, array or
/// `Vec` of it by reference, a `&str`, or a tuple of these.
pub trait Argument<'a> {
    /// The same value in Weld's layout.
    type Data: Data<'a>;

    /// Converts the value, and leaves what it points to in place.
    fn into_data(self) -> Self::Data;
}

/// What a result can be read as: any [`Data`], a slice of it, or a tuple of these.
pub trait Output<'a> {
    /// The same value in Weld's layout.
    type Data: Data<'a>;

    /// Converts the value, and leaves what it points to in place.
    fn from_data(data: Self::Data) -> Self;
}

impl<'a, T: Data<'a>> Argument<'a> for T {
    type Data = T;

    fn into_data(self) -> T {
        self
    }
}

impl<'a, T: Data<'a>> Output<'a> for T {
    type Data = T;

    fn from_data(data: T) -> T {
        data
    }
}

macro_rules! scalars {
    ($($native:ty => $scalar:ident),*) => {$(
        // SAFETY: Weld's scalars are Rust's, and its `bool` is always 0 or 1.
        unsafe impl Data<'_> for $native {
            const SHAPE: Shape = Shape::Scalar(Scalar::$scalar);
        }
    )*};
}

scalars!(bool => Bool, i8 => I8, i16 => I16, i32 => I32, i64 => I64, u8 => U8, u16 => U16,
    u32 => U32, u64 => U64, f32 => F32, f64 => F64);

// SAFETY: it is the arguments of a program without parameters, which take no room.
unsafe impl Data<'_> for () {
    const SHAPE: Shape = Shape::Struct { size: 0, align: 1, fields: &[] };
}

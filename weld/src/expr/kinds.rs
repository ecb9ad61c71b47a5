//! The Rust types that stand for Weld's in a [`Lazy`](crate::Lazy), and the classes of them that
//! operations need.
//!
//! | Weld | In a `Lazy` | Evaluated | In an evaluated vector or dictionary |
//! |---|---|---|---|
//! | `bool`, `i8` ... `f64` | the same | the same | the same |
//! | `str` | `String` | [`Str`] | [`Str`] |
//! | `vec[T]` | `Vec<T>` | `&[T]` | [`Slice`] |
//! | `{A, B}` | `(A, B)`, up to 12 fields | `(A, B)` | [`Struct2`](crate::Struct2) |
//! | `dict[K, V]` | `HashMap<K, V>` | [`Dict`] | [`Dict`] |

use std::collections::HashMap;

use weld_data::{Literal, Type};

use super::{Expr, Handle, IntoLazy, Lazy, operands};
use crate::{Data, Dict, Output, Slice, Str};

pub use super::operands::{Element, Operands};
pub use super::results::Lazies;

/// Nothing outside this crate can name it, and so the traits that need it are closed.
mod sealed {
    pub trait Sealed {}
}
use sealed::Sealed;

/// A type that a [`Lazy`] can have.
pub trait Kind: Sealed + Sized + 'static {
    /// How a value lies in memory that lives for `'v`.
    type Data<'v>: Data<'v>;
    /// What evaluation gives.
    type Output<'v>: Output<'v>;
    /// What a closure is given: an [`Expr`], or for a tuple the tuple of its fields' items.
    type Item<'a>: IntoLazy<'a, Self> + Copy;

    #[doc(hidden)]
    fn item(whole: Expr<'_, Self>) -> Self::Item<'_>;

    /// The Weld type.
    fn ty() -> Type {
        <Self::Data<'static>>::SHAPE.to_type()
    }
}

/// `bool`, an integer or a float.
pub trait Primitive: Sealed + for<'v> Data<'v> + Into<Literal> + 'static {}
/// An integer or a float.
pub trait Number: Primitive {}
/// A signed or unsigned integer.
pub trait Integer: Number {}
/// `f32` or `f64`.
pub trait Float: Number {}
/// An integer or `bool`.
pub trait Bits: Primitive {}
/// What can be compared, and be the key of a dictionary: anything that holds no dictionary.
pub trait Key: Kind {}
/// What a merging builder combines: a number, or a tuple of such.
pub trait Mergeable: Kind {}

macro_rules! mark {
    ($class:ident: $($ty:ty),*) => {$(impl $class for $ty {})*};
}

mark!(Sealed: bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, String);
mark!(Primitive: bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64);
mark!(Number: i8, i16, i32, i64, u8, u16, u32, u64, f32, f64);
mark!(Bits: bool, i8, i16, i32, i64, u8, u16, u32, u64);
mark!(Integer: i8, i16, i32, i64, u8, u16, u32, u64);
mark!(Float: f32, f64);
mark!(Key: String);

impl<T> Sealed for Vec<T> {}
impl<K, V> Sealed for HashMap<K, V> {}
impl<T: Primitive> Key for T {}
impl<T: Key> Key for Vec<T> {}
impl<T: Number> Mergeable for T {}

macro_rules! whole_kinds {
    ($([$($bounds:tt)*] $ty:ty => $data:ty, $output:ty;)*) => {$(
        impl<$($bounds)*> Kind for $ty {
            type Data<'v> = $data;
            type Output<'v> = $output;
            type Item<'a> = Expr<'a, Self>;

            fn item(whole: Expr<'_, Self>) -> Expr<'_, Self> {
                whole
            }
        }
    )*};
}

whole_kinds! {
    [T: Primitive] T => T, T;
    [] String => Str<'v>, Str<'v>;
    [T: Kind] Vec<T> => Slice<'v, T::Data<'v>>, &'v [T::Data<'v>];
    [K: Key, V: Kind] HashMap<K, V> => Dict<'v, K::Data<'v>, V::Data<'v>>, Self::Data<'v>;
}

macro_rules! tuple_kinds {
    ($name:ident($($index:tt $field:ident $_:ident),+)) => {
        impl<$($field),+> Sealed for ($($field,)+) {}
        impl<$($field: Key),+> Key for ($($field,)+) {}
        impl<$($field: Mergeable),+> Mergeable for ($($field,)+) {}

        impl<$($field: Kind),+> Kind for ($($field,)+) {
            type Data<'v> = crate::$name<$($field::Data<'v>),+>;
            type Output<'v> = ($($field::Output<'v>,)+);
            type Item<'a> = ($($field::Item<'a>,)+);

            fn item(whole: Expr<'_, Self>) -> Self::Item<'_> {
                ($($field::item(whole.field($index)),)+)
            }
        }

        impl<'a, $($field: Kind),+, Where: Handle> Lazy<'a, ($($field,)+), Where> {
            /// The fields of the tuple.
            #[track_caller]
            pub fn split(&self) -> ($(Lazy<'a, $field, Where>,)+) {
                ($(self.field($index),)+)
            }
        }
    };
}

each_tuple!(tuple_kinds);

impl<'a, T: Kind, H: Handle> Lazy<'a, T, H> {
    #[track_caller]
    fn field<F>(&self, index: usize) -> Lazy<'a, F, H> {
        Lazy::of(operands::field(self.into_term(), index))
    }
}

//! Structs in C's layout, which Rust's tuples do not have.

use std::mem::offset_of;

use crate::{Argument, Data, Output, Shape};

/// Declares a struct that programs can read and write in place. It is `Copy` and `repr(C)`, may
/// have one lifetime, and stands for the Weld struct of its fields in order. In a
/// [`Lazy`](crate::Lazy) that is a tuple.
///
/// ```
/// use weld::{Context, Module, Str};
///
/// weld::structure! {
///     #[derive(Debug, PartialEq)]
///     struct Sale<'a> {
///         item: Str<'a>,
///         price: f64,
///     }
/// }
///
/// let module = Module::compile("|sales: vec[{str, f64}]| filter(sales, |s| s.$1 > 2.0)")?;
/// let sales = [Sale { item: "tea".into(), price: 3.5 }, Sale { item: "bun".into(), price: 1.0 }];
/// let context = Context::new();
/// let dear: &[Sale] = module.run(&context, (&sales,))?;
/// assert_eq!(dear, &sales[..1]);
/// # Ok::<(), weld::Error>(())
/// ```
#[macro_export]
macro_rules! structure {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$lifetime:lifetime>)? {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $ty:ty),+ $(,)?
        }
    )+) => {$(
        $(#[$attribute])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        $visibility struct $name $(<$lifetime>)? {
            $($(#[$field_attribute])* $field_visibility $field: $ty),+
        }

        // SAFETY: each field is `Data`, and the shape holds the layout that the compiler chose.
        unsafe impl<'weld $(, $lifetime)?> $crate::Data<'weld> for $name $(<$lifetime>)?
        where
            Self: 'weld,
            $($ty: $crate::Data<'weld>),+
        {
            const SHAPE: $crate::Shape = $crate::Shape::Struct {
                size: ::core::mem::size_of::<Self>(),
                align: ::core::mem::align_of::<Self>(),
                fields: &[$((
                    <$ty as $crate::Data<'weld>>::SHAPE,
                    ::core::mem::offset_of!(Self, $field),
                )),+],
            };
        }

        // Each field's name stands for its type in a `Lazy`.
        #[allow(non_camel_case_types)]
        impl<'weld, $($lifetime,)? $($field),+> $crate::kinds::Element<'weld, ($($field,)+)>
            for $name $(<$lifetime>)?
        where
            Self: $crate::Data<'weld>,
            $($ty: $crate::kinds::Element<'weld, $field>),+
        {
            fn vector(elements: &'weld [Self]) -> $crate::Object<'weld> {
                $crate::Object::new(elements)
            }
        }
    )+};
}

macro_rules! tuples {
    ($name:ident($($index:tt $field:ident $_other:ident),+)) => {
        #[doc = concat!("The Weld struct `{", stringify!($($field),+), "}` in C's layout.")]
        ///
        /// Vectors and dictionaries hold these. Anywhere else a plain tuple will do.
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name<$($field),+>($(pub $field),+);

        // SAFETY: each field is `Data`, and the shape holds the layout that the compiler chose.
        unsafe impl<'a, $($field: Data<'a>),+> Data<'a> for $name<$($field),+> {
            const SHAPE: Shape = Shape::Struct {
                size: size_of::<Self>(),
                align: align_of::<Self>(),
                fields: &[$(($field::SHAPE, offset_of!(Self, $index))),+],
            };
        }

        impl<'a, $($field: Argument<'a>),+> Argument<'a> for ($($field,)+) {
            type Data = $name<$($field::Data),+>;

            fn into_data(self) -> Self::Data {
                $name($(self.$index.into_data()),+)
            }
        }

        impl<'a, $($field: Output<'a>),+> Output<'a> for ($($field,)+) {
            type Data = $name<$($field::Data),+>;

            fn from_data(data: Self::Data) -> Self {
                ($($field::from_data(data.$index),)+)
            }
        }
    };
}

each_tuple!(tuples);

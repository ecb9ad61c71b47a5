//! What can stand where a lazy value is wanted.

use weld_data::Type;

use super::kinds::{Kind, Primitive};
use super::tape::{Term, record};
use super::{Handle, Lazy};
use crate::{Argument, Data, Object, Slice, Str};

/// What can stand for a [`Lazy`] of type `T`, as an operand or as the result of a closure. Plain
/// Rust values become arguments of the program, and so new ones compile nothing.
///
/// | Value | `T` |
/// |---|---|
/// | a `Lazy`, a reference to one, or an [`Expr`](crate::Expr) | its own |
/// | a number or a `bool` | the same |
/// | `&str`, `&String`, `String` | `String` |
/// | `&[E]`, `&[E; N]`, `&Vec<E>` of an [`Element`], read in place; a `Vec` of numbers or `String`s, taken over | `Vec` |
/// | a tuple of any of these | a tuple |
#[diagnostic::on_unimplemented(message = "`{Self}` cannot stand for a lazy `{T}`")]
pub trait IntoLazy<'a, T> {
    #[doc(hidden)]
    #[track_caller]
    fn into_term(self) -> Term;
}

/// What a borrowed slice can hold, to be a lazy `Vec<T>`: numbers, `bool`, text, vectors of
/// numbers, tuples, and the other [`Data`] that holds no dictionary.
pub trait Element<'a, T>: Sized {
    /// The vector. Text and inner vectors are read in place, through a new table of addresses.
    /// Tuples are copied, since Rust does not fix their layout.
    fn vector(elements: &'a [Self]) -> Object<'a>;
}

/// The arguments of [`Lazy::fragment`]: a tuple of what can stand for the types in the tuple `T`.
pub trait Operands<'a, T> {
    #[doc(hidden)]
    #[track_caller]
    fn into_terms(self) -> Vec<(Term, Type)>;
}

impl<'a, 'b: 'a, T, H: Handle> IntoLazy<'a, T> for Lazy<'b, T, H> {
    fn into_term(self) -> Term {
        self.handle.into_term()
    }
}

impl<'a, 'b: 'a, T, H: Handle> IntoLazy<'a, T> for &Lazy<'b, T, H> {
    fn into_term(self) -> Term {
        self.handle.clone().into_term()
    }
}

macro_rules! data {
    ($([$($bounds:tt)*] $value:ty => $kind:ty, $object:expr;)*) => {$(
        impl<'a, $($bounds)*> IntoLazy<'a, $kind> for $value {
            fn into_term(self) -> Term {
                Term::of($object(self))
            }
        }
    )*};
}

data! {
    [T: Primitive] T => T, Object::new;
    [] &'a str => String, Object::new;
    [] &'a String => String, Object::new;
    [] String => String, Object::from_string;
    [T, E: Element<'a, T>] &'a [E] => Vec<T>, E::vector;
    [T, E: Element<'a, T>] &'a Vec<E> => Vec<T>, E::vector;
    [T, E: Element<'a, T>, const N: usize] &'a [E; N] => Vec<T>, E::vector;
    [T: Primitive] Vec<T> => Vec<T>, Object::from_vec;
    [] Vec<String> => Vec<String>, Object::from_strings;
}

macro_rules! elements {
    ($vector:expr; $([$($bounds:tt)*] $element:ty => $kind:ty;)*) => {$(
        impl<'a, $($bounds)*> Element<'a, $kind> for $element {
            fn vector(elements: &'a [Self]) -> Object<'a> {
                $vector(elements)
            }
        }
    )*};
}

elements! {
    Object::new;
    [T: Primitive] T => T;
    [] Str<'a> => String;
    [T, E: Element<'a, T> + Data<'a>] Slice<'a, E> => Vec<T>;
}

elements! {
    texts;
    [] &str => String;
    [] String => String;
}

elements! {
    rows;
    [T, E: Element<'a, T> + Data<'a>] Vec<E> => Vec<T>;
}

fn texts(texts: &[impl AsRef<str>]) -> Object<'_> {
    Object::from_vec(texts.iter().map(|text| Str::from(text.as_ref())).collect())
}

fn rows<'a, E: Data<'a>>(rows: &'a [Vec<E>]) -> Object<'a> {
    Object::from_vec(rows.iter().map(|row| Slice::new(row)).collect())
}

fn tuples<'a, T: Argument<'a> + Copy>(tuples: &[T]) -> Object<'a> {
    Object::from_vec(tuples.iter().map(|&tuple| tuple.into_data()).collect())
}

#[track_caller]
pub(super) fn structure<const N: usize>(fields: [Term; N]) -> Term {
    record(|s| code!("{{{}}}", s.read_all(fields)))
}

#[track_caller]
pub(super) fn field(structure: Term, index: usize) -> Term {
    record(|s| code!("{}.${index}", s.read_term(structure)))
}

macro_rules! tuple_operands {
    ($name:ident($($index:tt $kind:ident $field:ident),+)) => {
        impl<'a, $($kind, $field: IntoLazy<'a, $kind>),+> IntoLazy<'a, ($($kind,)+)> for ($($field,)+) {
            fn into_term(self) -> Term {
                structure([$(self.$index.into_term()),+])
            }
        }

        impl<'a, $($kind: Kind, $field: IntoLazy<'a, $kind>),+> Operands<'a, ($($kind,)+)> for ($($field,)+) {
            fn into_terms(self) -> Vec<(Term, Type)> {
                vec![$((self.$index.into_term(), $kind::ty())),+]
            }
        }

        elements! {
            Object::new;
            [$($kind, $field: Element<'a, $kind> + Data<'a>),+] crate::$name<$($field),+> => ($($kind,)+);
        }

        elements! {
            tuples;
            [$($kind, $field: Element<'a, $kind> + Argument<'a> + Copy),+] ($($field,)+) => ($($kind,)+);
        }
    };
}

each_tuple!(tuple_operands);

impl Operands<'_, ()> for () {
    fn into_terms(self) -> Vec<(Term, Type)> {
        Vec::new()
    }
}

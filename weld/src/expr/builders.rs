//! Builders, for what the methods of [`Lazy`] do not say: several results of one loop, or a varying
//! number of merges.
//!
//! [`build`] makes builders, hands them to a closure that fills them, and finishes them.
//!
//! ```
//! use weld::builders::{build, merger, vecbuilder};
//! use weld::{Lazy, MergeOp};
//!
//! let xs = Lazy::new(&[3, -1, 4]);
//! let both = build((vecbuilder(), merger(MergeOp::Max)), |builders| {
//!     xs.fold(builders, |(twice, top), x| {
//!         (x.gt(0).when(twice, |twice| twice.merge(x).merge(x)), top.merge(x))
//!     })
//! });
//! assert_eq!(both.evaluate()?, (&[3, 3, 4, 4][..], 4));
//! # Ok::<(), weld::Error>(())
//! ```
//!
//! A builder is updated in place, so each use moves it. It cannot be used twice,
//!
//! ```compile_fail,E0382
//! # use weld::builders::{build, vecbuilder};
//! build(vecbuilder::<i32>(), |b| {
//!     let _first = b.merge(1);
//!     b.merge(2)
//! });
//! ```
//!
//! and a loop cannot use one that it was not given.
//!
//! ```compile_fail,E0507
//! # use weld::builders::{build, vecbuilder};
//! let xs = weld::Lazy::new(&[1, 2]);
//! build((vecbuilder::<i32>(), vecbuilder::<i32>()), |(given, other)| {
//!     (xs.fold(given, |_, x| other.merge(x)), todo!())
//! });
//! ```

use std::collections::HashMap;
use std::marker::PhantomData;

use weld_data::{BuilderKind, MergeOp, Type};

use super::kinds::{Key, Kind, Mergeable};
use super::tape::{Held, Term, record};
use super::{Handle, IntoLazy, Lazy, item};

/// A builder that [`build`] has yet to make. It takes values of type `In`, and gives an `Out`.
#[must_use]
pub struct New<'a, In, Out> {
    kind: BuilderKind,
    operand: Option<Term>,
    types: PhantomData<Lazy<'a, (In, Out)>>,
}

/// A builder that is being filled with values of type `In`, and will give an `Out`.
#[must_use]
pub struct Builder<'a, In, Out> {
    term: Term,
    types: PhantomData<Lazy<'a, (In, Out)>>,
}

fn new<'a, In, Out>(kind: BuilderKind) -> New<'a, In, Out> {
    New { kind, operand: None, types: PhantomData }
}

/// Collects values in the order of their merges.
pub fn vecbuilder<'a, T: Kind>() -> New<'a, T, Vec<T>> {
    new(BuilderKind::Vec(T::ty()))
}

/// Collects the values of each key in the order of their merges.
pub fn groupbuilder<'a, K: Key, V: Kind>() -> New<'a, (K, V), HashMap<K, Vec<V>>> {
    new(BuilderKind::Group(K::ty(), V::ty()))
}

/// Combines all values by `op`.
pub fn merger<'a, T: Mergeable>(op: MergeOp) -> New<'a, T, T> {
    new(BuilderKind::Merger(T::ty(), op))
}

/// Combines the values of each key by `op`.
pub fn dictmerger<'a, K: Key, V: Mergeable>(op: MergeOp) -> New<'a, (K, V), HashMap<K, V>> {
    new(BuilderKind::DictMerger(K::ty(), V::ty(), op))
}

/// Combines each value by `op` with the element at its index, in a copy of `first`. An index
/// outside it is a run error.
#[track_caller]
pub fn vecmerger<'a, T: Mergeable>(
    first: impl IntoLazy<'a, Vec<T>>,
    op: MergeOp,
) -> New<'a, (i64, T), Vec<T>> {
    New { operand: Some(first.into_term()), ..new(BuilderKind::VecMerger(T::ty(), op)) }
}

/// Makes the builders that `new` describes, and gives their results once `fill` has filled them.
#[track_caller]
pub fn build<'a, N: NewBuilders<'a>>(
    new: N,
    fill: impl FnOnce(N::Builders) -> N::Builders,
) -> Lazy<'a, N::Result> {
    Lazy::record(|s| code!("result({})", s.block(|| fill(new.make()).into_term())))
}

impl<'a, In, Out> Builder<'a, In, Out> {
    /// Adds a value.
    #[track_caller]
    pub fn merge(self, value: impl IntoLazy<'a, In>) -> Self {
        typed(record(|s| code!("merge({}, {})", s.can_fail().read_term(self.term), s.read(value))))
    }
}

/// Loops over builders.
impl<'a, T: Kind, H: Handle> Lazy<'a, Vec<T>, H> {
    /// Passes `builders` through `body` for each element in turn. It must give back the builders
    /// that it got, each in its place. See [`builders`](crate::builders).
    #[track_caller]
    pub fn fold<B: Builders<'a>>(&self, builders: B, body: impl Fn(B, T::Item<'a>) -> B) -> B {
        typed(record(|s| {
            let (source, builders) = (s.read(self), s.read_term(builders.into_term()));
            let body = s.lambda(|[b, _, x]| body(typed(Term::Local(b)), item::<T>(x)).into_term());
            code!("for({source}, {builders}, {body})")
        }))
    }
}

/// Branches over builders.
impl<'a, H: Handle> Lazy<'a, bool, H> {
    /// Passes `builders` through `then` if this is true, and else through `otherwise`.
    #[track_caller]
    pub fn branch<B: Builders<'a>>(
        &self,
        builders: B,
        then: impl FnOnce(B) -> B,
        otherwise: impl FnOnce(B) -> B,
    ) -> B {
        let builders = builders.into_term();
        let each = || typed(builders.clone());
        typed(record(|s| {
            let (condition, then) = (s.read(self), s.block(|| then(each()).into_term()));
            code!("if({condition}, {then}, {})", s.block(|| otherwise(each()).into_term()))
        }))
    }

    /// Passes `builders` through `then` if this is true.
    #[track_caller]
    pub fn when<B: Builders<'a>>(&self, builders: B, then: impl FnOnce(B) -> B) -> B {
        self.branch(builders, then, |builders| builders)
    }
}

/// A [`New`] builder, or a tuple of them.
pub trait NewBuilders<'a> {
    /// What is filled.
    type Builders: Builders<'a>;
    /// What that gives in the end.
    type Result;

    #[doc(hidden)]
    fn make(self) -> Self::Builders;
}

/// A [`Builder`], or a tuple of them.
pub trait Builders<'a> {
    #[doc(hidden)]
    fn into_term(self) -> Term;
    /// ```compile_fail,E0308
    /// use weld::builders::{Builder, Builders};
    /// fn prolonged(short: Builder<i32, i32>) -> Builder<'static, i32, i32> {
    ///     Builders::from_held(short.into_term())
    /// }
    /// ```
    #[doc(hidden)]
    fn from_held(held: Held) -> Self;
}

fn typed<'a, B: Builders<'a>>(term: Term) -> B {
    B::from_held(Held(term))
}

impl<'a, In, Out> NewBuilders<'a> for New<'a, In, Out> {
    type Builders = Builder<'a, In, Out>;
    type Result = Out;

    fn make(self) -> Builder<'a, In, Out> {
        let ty = Type::from(self.kind);
        typed(record(|s| match self.operand {
            Some(operand) => code!("{ty}({})", s.read_term(operand)),
            None => ty.to_string(),
        }))
    }
}

impl<'a, In, Out> Builders<'a> for Builder<'a, In, Out> {
    fn into_term(self) -> Term {
        self.term
    }

    fn from_held(Held(term): Held) -> Self {
        Builder { term, types: PhantomData }
    }
}

macro_rules! tuples_of_builders {
    ($_:ident($($index:tt $field:ident $__:ident),+)) => {
        impl<'a, $($field: NewBuilders<'a>),+> NewBuilders<'a> for ($($field,)+) {
            type Builders = ($($field::Builders,)+);
            type Result = ($($field::Result,)+);

            fn make(self) -> Self::Builders {
                ($(self.$index.make(),)+)
            }
        }

        impl<'a, $($field: Builders<'a>),+> Builders<'a> for ($($field,)+) {
            fn into_term(self) -> Term {
                super::operands::structure([$(self.$index.into_term()),+])
            }

            fn from_held(Held(term): Held) -> Self {
                ($(typed::<$field>(super::operands::field(term.clone(), $index)),)+)
            }
        }
    };
}

each_tuple!(tuples_of_builders);

//! Evaluating and explaining typed values.

use super::Lazy;
use super::kinds::Kind;
use crate::{Context, Error, GraphExplanation, Object};

/// Results.
impl<'a, T: Kind> Lazy<'a, T> {
    /// Computes the value, unless that has been done. From then on this and its clones are data,
    /// which a vector in the result borrows from.
    ///
    /// A mistake that Rust's types cannot catch, such as a value that was carried out of its
    /// closure, is reported here too.
    #[track_caller]
    pub fn evaluate(&self) -> Result<T::Output<'_>, Error> {
        self.as_object()?.evaluate()?.get()
    }

    /// What evaluating it now would do: the loops, and the vectors that are stored. Each step is
    /// named by its place in the Rust source.
    #[track_caller]
    pub fn explain(&self) -> Result<GraphExplanation, Error> {
        self.as_object()?.explain()
    }
}

/// A reference to a [`Lazy`] or to a slice or `Vec` of them, or a tuple of such.
pub trait Lazies<'v> {
    /// Their values.
    type Values;

    #[doc(hidden)]
    #[track_caller]
    fn collect(&self, objects: &mut Vec<&'v Object<'v>>) -> Result<(), Error>;
    #[doc(hidden)]
    fn values(&self) -> Result<Self::Values, Error>;
}

/// Computes several values as one program, in which the work that they share is done once.
///
/// ```
/// let squares = weld::Lazy::new(&[1.0, 2.0, 3.0]).map(|x| x * x);
/// let (total, large) = (squares.sum(), squares.filter(|x| x.gt(2.0)));
/// assert_eq!(weld::evaluate((&total, &large))?, (14.0, &[4.0, 9.0][..]));
///
/// let counts: Vec<_> = [0.0, 3.0, 5.0].map(|least| squares.filter(|x| x.gt(least)).len()).into();
/// assert_eq!(weld::explain(&counts)?.programs[0].fusion.loops.len(), 1);
/// assert_eq!(weld::evaluate(&counts)?, [3, 2, 1]);
/// # Ok::<(), weld::Error>(())
/// ```
#[track_caller]
pub fn evaluate<'v, L: Lazies<'v>>(lazies: L) -> Result<L::Values, Error> {
    evaluate_in(lazies, &Context::new())
}

/// As [`evaluate`], with the threads, the memory limit and the canceller of `context`.
#[track_caller]
pub fn evaluate_in<'v, L: Lazies<'v>>(lazies: L, context: &Context) -> Result<L::Values, Error> {
    Object::evaluate_all_in(objects(&lazies)?, context)?;
    lazies.values()
}

/// What [`evaluate`] would do now.
#[track_caller]
pub fn explain<'v>(lazies: impl Lazies<'v>) -> Result<GraphExplanation, Error> {
    Object::explain_all(objects(&lazies)?)
}

#[track_caller]
fn objects<'v>(lazies: &impl Lazies<'v>) -> Result<Vec<&'v Object<'v>>, Error> {
    let mut objects = Vec::new();
    lazies.collect(&mut objects)?;
    Ok(objects)
}

impl<'v, T: Kind> Lazies<'v> for &'v Lazy<'_, T> {
    type Values = T::Output<'v>;

    fn collect(&self, objects: &mut Vec<&'v Object<'v>>) -> Result<(), Error> {
        objects.push(self.as_object()?);
        Ok(())
    }

    fn values(&self) -> Result<T::Output<'v>, Error> {
        self.evaluate()
    }
}

macro_rules! lists_of_lazies {
    ($($list:ty),*) => {$(
        impl<'v, T: Kind> Lazies<'v> for &'v $list {
            type Values = Vec<T::Output<'v>>;

            fn collect(&self, objects: &mut Vec<&'v Object<'v>>) -> Result<(), Error> {
                for lazy in *self {
                    objects.push(lazy.as_object()?);
                }
                Ok(())
            }

            fn values(&self) -> Result<Self::Values, Error> {
                self.iter().map(Lazy::evaluate).collect()
            }
        }
    )*};
}

lists_of_lazies!([Lazy<'_, T>], Vec<Lazy<'_, T>>);

macro_rules! tuples_of_lazies {
    ($_:ident($($index:tt $field:ident $__:ident),+)) => {
        impl<'v, $($field: Lazies<'v>),+> Lazies<'v> for ($($field,)+) {
            type Values = ($($field::Values,)+);

            fn collect(&self, objects: &mut Vec<&'v Object<'v>>) -> Result<(), Error> {
                $(self.$index.collect(objects)?;)+
                Ok(())
            }

            fn values(&self) -> Result<Self::Values, Error> {
                Ok(($(self.$index.values()?,)+))
            }
        }
    };
}

each_tuple!(tuples_of_lazies);

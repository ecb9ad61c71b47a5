//! How one argument or result is split.

use std::sync::Arc;

use weld_data::MergeOp;

use super::batches::Batches;
use super::vectors::{Axis, Partials};
use super::{Outcome, SplitType};
use crate::{Object, ViewKind};

/// A parameter of a split type.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// The same in each call.
    Fixed(usize),
    /// The value of the argument at this position, which is an integer. If it is lazy, the call
    /// evaluates it.
    Argument(usize),
}

impl Number {
    pub(super) fn among(self, args: &[Object<'_>]) -> Outcome<usize> {
        let position = match self {
            Number::Fixed(number) => return Ok(number),
            Number::Argument(position) => position,
        };
        let number = match args.get(position).map(Object::evaluate).transpose()? {
            Some(value) if let ViewKind::Scalar(it) = value.view().kind() => it.as_integer(),
            _ => None,
        };
        let count = number.and_then(|number| usize::try_from(number).ok());
        Ok(count.ok_or_else(|| format!("argument {} is no count", position + 1))?)
    }
}

type Maker = dyn Fn(&[Object<'_>]) -> Outcome<Arc<dyn SplitType>> + Send + Sync;

/// How an argument comes to a function, or how a result leaves it.
#[derive(Clone)]
pub struct Split {
    pub(super) manner: Manner,
    maker: Arc<Maker>,
    /// The operator that folds the merged value.
    pub(super) fold: Option<MergeOp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    Whole,
    Size,
    Rows,
    Generic,
    UnknownLength,
    Reduction,
}

impl Split {
    /// A vector, by its elements.
    pub fn array() -> Split {
        Split::by(Axis::ARRAY)
    }

    /// A vector that holds a matrix of any rank with the last axis fastest, along one axis. A piece is
    /// such a matrix too. The length of that axis follows from the vector's, so `shape` leaves it out.
    ///
    /// ```
    /// # use weld::split::{Number, Split};
    /// let by_rows = Split::matrix(&[Number::Argument(1)], 0); // argument 1 counts the columns
    /// let by_columns = Split::matrix(&[Number::Fixed(3)], 1); // there are three rows
    /// ```
    pub fn matrix(shape: &[Number], axis: usize) -> Split {
        let shape = shape.to_vec();
        Split::by_arguments(move |args| {
            let size = |lengths: &[Number]| {
                lengths.iter().try_fold(1usize, |size, length| -> Outcome<_> {
                    let size = size.checked_mul(length.among(args)?).filter(|&size| size > 0);
                    Ok(size.ok_or("a matrix has an empty axis, or too many elements")?)
                })
            };
            let (outer, inner) = shape.split_at_checked(axis).ok_or("a matrix lacks the axis")?;
            Ok(Axis { outer: size(outer)?, inner: size(inner)? })
        })
    }

    /// An Arrow `RecordBatch` from [`Object::from_host`], by its rows.
    pub fn batches() -> Split {
        Split::by(Batches)
    }

    /// An argument that every piece gets as it is.
    pub fn broadcast() -> Split {
        Split { manner: Manner::Whole, ..Split::array() }
    }

    /// An integer that counts the rows of the split arguments. A piece gets its own count. Where
    /// those are [generic](Split::generic), it counts the elements of the first.
    pub fn size() -> Split {
        Split { manner: Manner::Size, ..Split::array() }
    }

    /// A result that is folded over all pieces: a number, or each element of a vector of numbers.
    pub fn reduction(op: MergeOp) -> Split {
        Split { manner: Manner::Reduction, fold: Some(op), ..Split::by(Partials) }
    }

    /// By a split type of the caller's.
    pub fn by(ty: impl SplitType) -> Split {
        let ty: Arc<dyn SplitType> = Arc::new(ty);
        Split { manner: Manner::Rows, maker: Arc::new(move |_| Ok(ty.clone())), fold: None }
    }

    /// By a split type whose parameters come from the arguments of each call, which may be lazy.
    pub fn by_arguments<T: SplitType>(
        make: impl Fn(&[Object<'_>]) -> Outcome<T> + Send + Sync + 'static,
    ) -> Split {
        let maker: Arc<Maker> = Arc::new(move |args| Ok(Arc::new(make(args)?)));
        Split { manner: Manner::Rows, maker, fold: None }
    }

    /// By whichever split type the call's arguments come in, and else as this. That suits a function
    /// of single elements. It holds if all that a function splits is generic.
    pub fn generic(self) -> Split {
        Split { manner: Manner::Generic, ..self }
    }

    /// A result whose pieces may have any number of rows, as a filter's do.
    pub fn of_unknown_length(self) -> Split {
        Split { manner: Manner::UnknownLength, ..self }
    }

    /// A result that has no pieces for later calls, and is only [merged](SplitType::merge).
    pub fn merged_only(self) -> Split {
        Split { manner: Manner::Reduction, ..self }
    }

    pub(super) fn resolve(&self, args: &[Object<'_>]) -> Outcome<Resolved> {
        Ok(Resolved { manner: self.manner, ty: (self.maker)(args)? })
    }
}

/// A split in one call.
#[derive(Clone)]
pub(super) struct Resolved {
    pub manner: Manner,
    pub ty: Arc<dyn SplitType>,
}

impl Manner {
    /// Whether each piece has the rows of the call's.
    pub fn follows_rows(self) -> bool {
        matches!(self, Manner::Rows | Manner::Generic)
    }
}

//! What an annotation says. Beyond the engine's it has the types of the parameters, which C cannot
//! check, and the lengths of the results, for which the body needs room.

use std::fmt;
use std::time::Duration;

use weld::split::{Function, Number, Split};
use weld::{Error, MergeOp, Object, Type};

use super::host::HostSplit;

#[derive(Clone, Default)]
pub struct Annotation {
    pub name: String,
    pub params: Vec<Param>,
    pub results: Vec<Outlet>,
    pub halo: Option<Number>,
    pub overhead: Option<Duration>,
    pub is_serial: bool,
}

#[derive(Clone)]
pub struct Param {
    pub name: String,
    pub is_changed: bool,
    pub sort: Sort,
    pub way: Way,
}

/// A result.
#[derive(Clone)]
pub struct Outlet {
    pub sort: Sort,
    pub way: Way,
    /// For an unknown length, the most rows that one row can give.
    pub growth: Option<Number>,
    pub is_merged_only: bool,
}

/// The type of a value.
#[derive(Clone, PartialEq)]
pub enum Sort {
    Weld(Type),
    /// With the name of its kind.
    Host(String),
    Batch,
}

/// A split type.
#[derive(Clone)]
pub enum Way {
    /// With the length that a vector must have.
    Whole(Option<Number>),
    Size,
    Generic,
    /// The lengths of the other axes, and the axis. An array has no others.
    Matrix(Vec<Number>, usize),
    /// With the length of a vector.
    Reduce(MergeOp, Option<Number>),
    Host(HostSplit),
    Batches,
}

impl Annotation {
    /// Tells the engine.
    pub fn declare(&self, mut function: Function) -> Function {
        for Param { is_changed, way, .. } in &self.params {
            let add = if *is_changed { Function::changes } else { Function::takes };
            function = add(function, way.split());
        }
        for result in &self.results {
            let split = match result.way.split() {
                split if result.growth.is_some() => split.of_unknown_length(),
                split if result.is_merged_only => split.merged_only(),
                split => split,
            };
            function = function.gives(result.sort.ty(), split);
        }
        function = self.halo.into_iter().fold(function, Function::halo);
        function = self.overhead.into_iter().fold(function, Function::overhead);
        if self.is_serial { function.not_thread_safe() } else { function }
    }

    /// How many objects a call gives.
    pub fn outputs(&self) -> usize {
        self.params.iter().filter(|param| param.is_changed).count() + self.results.len()
    }

    /// The error for a call that does not fit, in the engine's words.
    pub fn broken(&self, flaw: impl fmt::Display) -> Error {
        weld::split::broken(&self.name, flaw)
    }

    /// A parameter as errors name it.
    pub fn label(&self, position: usize) -> String {
        format!("argument {}, `{}`,", position + 1, self.params[position].name)
    }
}

impl Sort {
    pub fn ty(&self) -> Type {
        if let Sort::Weld(ty) = self { *ty } else { Object::host_type() }
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Sort::Weld(ty) => ty.fmt(f),
            Sort::Host(kind) => write!(f, "host({kind})"),
            Sort::Batch => f.write_str("batch"),
        }
    }
}

impl Way {
    pub fn has_rows(&self) -> bool {
        !matches!(self, Way::Whole(_) | Way::Size | Way::Reduce(..))
    }

    fn split(&self) -> Split {
        match self {
            Way::Whole(_) => Split::broadcast(),
            Way::Size => Split::size(),
            Way::Generic => Split::array().generic(),
            Way::Matrix(shape, axis) => Split::matrix(shape, *axis),
            Way::Reduce(op, _) => Split::reduction(*op),
            Way::Host(ty) => Split::by(ty.clone()),
            Way::Batches => Split::batches(),
        }
    }
}

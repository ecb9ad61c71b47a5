//! What is known of a call without its data.

use crate::Id;

/// The class of a distributed value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Kind {
    Array,
    Series,
    Frame,
}

/// A distributed value.
#[derive(Clone, Debug, PartialEq)]
pub struct Form {
    /// Its class.
    pub kind: Kind,
    /// The axis along which its rows lie has the length 0.
    pub shape: Vec<usize>,
    /// Whether it holds booleans.
    pub is_mask: bool,
    /// That of its node.
    pub id: Id,
    /// Values with the same rows are aligned in every partition.
    pub rows: Id,
}

impl Form {
    pub(crate) fn axis(&self) -> usize {
        self.shape.iter().position(|&len| len == 0).unwrap_or(0)
    }

    pub(crate) fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The number of elements in a row.
    pub(crate) fn width(&self) -> usize {
        self.shape.iter().filter(|&&len| len > 0).product()
    }

    pub(crate) fn has_rows_on(&self, axis: i64) -> bool {
        axis.rem_euclid(self.rank() as i64) as usize == self.axis()
    }
}

/// An argument.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Arg {
    None,
    Bool(bool),
    Int(i64),
    Text(String),
    Ellipsis,
    Slice {
        is_whole: bool,
    },
    Tuple(Vec<Arg>),
    /// Also the values of a dictionary.
    List(Vec<Arg>),
    Distributed(Form),
    /// An array on the driver.
    Array {
        rank: usize,
        is_mask: bool,
    },
    /// A frame or a series on the driver.
    Labelled(Kind),
    Function,
    Other,
}

impl Arg {
    pub(crate) fn form(&self) -> Option<&Form> {
        if let Arg::Distributed(form) = self { Some(form) } else { None }
    }

    /// Itself, unless it is a tuple or a list.
    pub(crate) fn items(&self) -> &[Arg] {
        match self {
            Arg::Tuple(items) | Arg::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub(crate) fn leaves(&self) -> Vec<&Arg> {
        match self {
            Arg::Tuple(items) | Arg::List(items) => items.iter().flat_map(Arg::leaves).collect(),
            _ => vec![self],
        }
    }

    pub(crate) fn rank(&self) -> usize {
        match self {
            Arg::Distributed(form) => form.rank(),
            Arg::Array { rank, .. } => *rank,
            Arg::Labelled(kind) => 1 + usize::from(*kind == Kind::Frame),
            Arg::Tuple(items) | Arg::List(items) => 1 + items.first().map_or(0, Arg::rank),
            _ => 0,
        }
    }

    pub(crate) fn texts(&self) -> Option<Vec<String>> {
        let text = |arg: &Arg| if let Arg::Text(text) = arg { Some(text.clone()) } else { None };
        self.items().iter().map(text).collect()
    }
}

/// A call with at least one distributed argument.
#[derive(Clone, Debug)]
pub struct Call {
    /// That of a function or a method, after that of its accessor as in `str.len`. An operator and an
    /// element-wise ufunc are `ufunc`.
    pub name: String,
    /// By the names of the parameters, in their order. A method's object is the first. Of the
    /// defaults, only that of `axis` is among them.
    pub args: Vec<(String, Arg)>,
}

impl Call {
    pub(crate) fn at(&self, position: usize) -> &Arg {
        self.args.get(position).map_or(&Arg::None, |arg| &arg.1)
    }

    pub(crate) fn named(&self, name: &str) -> &Arg {
        self.args.iter().find(|arg| arg.0 == name).map_or(&Arg::None, |arg| &arg.1)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        !matches!(self.named(name), Arg::None | Arg::Bool(false))
    }

    pub(crate) fn leaves(&self) -> impl Iterator<Item = &Arg> {
        self.args.iter().flat_map(|arg| arg.1.leaves())
    }

    pub(crate) fn forms(&self) -> impl Iterator<Item = &Form> {
        self.leaves().filter_map(Arg::form)
    }

    /// Whether its `axis` includes that of the rows.
    pub(crate) fn is_along_rows(&self, form: &Form) -> bool {
        self.named("axis").items().iter().any(|axis| match axis {
            Arg::Int(axis) => form.has_rows_on(*axis),
            Arg::Text(name) => name != "columns",
            _ => true,
        })
    }
}

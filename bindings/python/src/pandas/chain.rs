//! A frame or a series, and the calls that lead from it to a result.
//!
//! What lies between, such as a grouping or `.str`, is never computed. So one step stands for the
//! whole chain, and pandas replays all of it.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use weld_frame::{Label, LazyArray, Window};

use super::groups::Grouped;
use super::labels::is_label;
use super::table::Shape;
use super::{Class, Table, accessors, columns, glue, groups, methods, reductions};
use crate::deferred::{Arg, Product, Recipe, Step};
use crate::operations::{Call, Deferral, Refusal, Source, refuse};

/// What pandas takes to start on an operation, in nanoseconds.
const CALL_COST: f32 = 40e3;
/// A call of a method, or without arguments an attribute.
pub struct Link {
    pub name: String,
    pub args: Option<Py<PyTuple>>,
    pub keywords: Option<Py<PyDict>>,
}

pub struct Chain {
    pub start: Py<PyAny>,
    pub links: Vec<Arc<Link>>,
}

/// What a link applies to.
#[derive(Clone)]
pub enum Subject {
    Table(Shape),
    Loc(Shape),
    ILoc(Shape),
    Text(Shape),
    Times(Shape),
    Rolling { shape: Shape, window: Window },
    Grouped(Box<Grouped>),
}

/// What a link gives.
pub enum Outcome {
    Subject(Subject),
    /// What the start of the chain becomes.
    Written(Shape),
    /// What a function makes of a table, which is computed at once.
    Finished(Shape, Py<PyAny>),
    /// With whether it is read-only.
    Array(LazyArray, bool),
}

pub enum Lowered {
    /// The chain has to go on.
    Unfinished(Class),
    Result(Step),
    /// The same, for an array that cannot be written to.
    ReadOnly(Step),
    Written(Step),
}

/// A row of a table of methods.
pub struct Method<S> {
    /// Those that pandas has for it.
    pub names: &'static [&'static str],
    pub params: &'static [&'static str],
    /// About the nanoseconds that pandas takes for a row of a column.
    pub cost: f32,
    pub lower: fn(&S, &str, &mut Call<'_, '_>) -> Deferral<Outcome>,
}

pub const fn method<S>(
    names: &'static [&'static str],
    params: &'static [&'static str],
    cost: f32,
    lower: fn(&S, &str, &mut Call<'_, '_>) -> Deferral<Outcome>,
) -> Method<S> {
    Method { names, params, cost, lower }
}

impl From<Shape> for Outcome {
    fn from(shape: Shape) -> Outcome {
        Outcome::Subject(Subject::Table(shape))
    }
}

impl Subject {
    fn shape(&self) -> &Shape {
        use Subject::*;
        match self {
            Table(shape)
            | Loc(shape)
            | ILoc(shape)
            | Text(shape)
            | Times(shape)
            | Rolling { shape, .. } => shape,
            Grouped(grouped) => &grouped.shape,
        }
    }

    fn class(&self) -> Class {
        match self {
            Subject::Table(shape) if shape.is_series => Class::Series,
            Subject::Table(_) => Class::Frame,
            Subject::Loc(_) => Class::Loc,
            Subject::ILoc(_) => Class::ILoc,
            Subject::Text(_) => Class::Text,
            Subject::Times(shape) => accessors::class_of_times(shape),
            Subject::Rolling { .. } => Class::Rolling,
            Subject::Grouped(grouped) if grouped.shape.is_series => Class::SeriesGroups,
            Subject::Grouped(_) => Class::FrameGroups,
        }
    }
}

/// A link that has been read.
struct Read {
    outcome: Outcome,
    name: &'static str,
    cost: f32,
    /// The link for pandas to replay.
    arg: Arg,
}

impl Link {
    fn read<'py>(
        &self,
        py: Python<'py>,
        subject: &Subject,
        source: &mut dyn Source<'py>,
    ) -> Deferral<Read> {
        match subject {
            Subject::Table(shape) => {
                let own = if shape.is_series { methods::OF_SERIES } else { methods::OF_FRAMES };
                let all = [
                    own,
                    methods::OF_BOTH,
                    columns::METHODS,
                    reductions::METHODS,
                    accessors::OPENERS,
                ];
                self.apply(py, shape, &all, source)
            }
            Subject::Loc(shape) => self.apply(py, shape, &[methods::OF_LOC], source),
            Subject::ILoc(shape) => self.apply(py, shape, &[methods::OF_ILOC], source),
            Subject::Text(shape) => self.apply(py, shape, &[accessors::OF_TEXT], source),
            Subject::Times(shape) => self.apply(py, shape, &[accessors::OF_TIMES], source),
            Subject::Rolling { .. } => self.apply(py, subject, &[accessors::OF_WINDOWS], source),
            Subject::Grouped(grouped) => self.apply(py, &**grouped, &[groups::METHODS], source),
        }
    }

    fn apply<'py, S>(
        &self,
        py: Python<'py>,
        subject: &S,
        tables: &[&'static [Method<S>]],
        source: &mut dyn Source<'py>,
    ) -> Deferral<Read> {
        let named = |method: &'static Method<S>| {
            Some((method, *method.names.iter().find(|it| **it == self.name)?))
        };
        let Some((method, name)) = tables.iter().copied().flatten().find_map(named) else {
            return refuse(format_args!("`{}`", self.name));
        };
        let args: Vec<_> = self.args.iter().flat_map(|args| args.bind(py)).collect();
        let keywords = self.keywords.as_ref().map(|keywords| keywords.bind(py));
        let mut call = Call::new(py, source, method.params, &args, keywords)?;
        let is_in_place = call.flag("inplace", false)?;
        let outcome = match (method.lower)(subject, name, &mut call)? {
            Outcome::Subject(Subject::Table(shape)) if is_in_place => Outcome::Written(shape),
            outcome => outcome,
        };
        call.finish()?;
        let (args, keywords) = call.all_args();
        let args = if self.args.is_some() { Arg::Tuple(args) } else { Arg::Object(py.None()) };
        let text = Arg::Object(PyString::new(py, name).into_any().unbind());
        let arg = Arg::Tuple(vec![text, args, Arg::Dict(keywords)]);
        Ok(Read { outcome, name, cost: method.cost, arg })
    }

    /// Whether it names a column, as a key or as a selection.
    pub fn mentions(&self, py: Python<'_>, label: &Bound<'_, PyAny>) -> bool {
        let args = self.args.iter().flat_map(|args| args.bind(py));
        let named = self.keywords.iter().flat_map(|keywords| keywords.bind(py).values());
        let is_it = |item: &Bound<'_, PyAny>| is_label(item) && item.eq(label).unwrap_or(true);
        let items = args
            .chain(named)
            .flat_map(|arg| crate::operations::items_of(&arg).unwrap_or(vec![arg]));
        !is_label(label) || items.into_iter().any(|item| is_it(&item))
    }
}

impl Chain {
    pub fn new(start: &Bound<'_, PyAny>) -> Chain {
        Chain { start: start.clone().unbind(), links: Vec::new() }
    }

    pub fn clone_ref(&self, py: Python<'_>) -> Chain {
        Chain { start: self.start.clone_ref(py), links: self.links.clone() }
    }

    /// With one link more. Lists among its arguments are copied, since they may change.
    pub fn with<'py>(
        &self,
        py: Python<'py>,
        name: &str,
        args: Option<&[Bound<'py, PyAny>]>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Chain> {
        let kept = |arg: &Bound<'py, PyAny>| match arg.cast_exact::<pyo3::types::PyList>() {
            Ok(list) => list.get_slice(0, list.len()).into_any(),
            Err(_) => arg.clone(),
        };
        let args = args.map(|args| PyTuple::new(py, args.iter().map(kept))).transpose()?;
        let named = keywords.map(|all| {
            pyo3::types::IntoPyDict::into_py_dict(
                all.iter().map(|(name, it)| (name, kept(&it))),
                py,
            )
        });
        let link = Link {
            name: name.into(),
            args: args.map(Bound::unbind),
            keywords: named.transpose()?.map(Bound::unbind),
        };
        let links = self.links.iter().cloned().chain([Arc::new(link)]).collect();
        Ok(Chain { start: self.start.clone_ref(py), links })
    }

    /// Its start, and the arguments of its links.
    pub fn objects<'py>(&self, py: Python<'py>) -> Vec<Bound<'py, PyAny>> {
        let mut objects = vec![self.start.bind(py).clone()];
        for link in &self.links {
            objects.extend(link.args.iter().flat_map(|args| args.bind(py)));
            objects.extend(link.keywords.iter().flat_map(|keywords| keywords.bind(py).values()));
        }
        objects
    }

    /// Has pandas make the calls.
    pub fn follow<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.links.iter().try_fold(self.start.bind(py).clone(), |object, link| {
            let member = object.getattr(&link.name)?;
            match &link.args {
                Some(args) => {
                    member.call(args.bind(py), link.keywords.as_ref().map(|it| it.bind(py)))
                }
                None => Ok(member),
            }
        })
    }

    pub fn lower<'py>(&self, py: Python<'py>, source: &mut dyn Source<'py>) -> Deferral<Lowered> {
        let Some(start) = source.table(self.start.bind(py))? else { return refuse("this object") };
        let mut outcome = Outcome::from(start.table().expect("it is one").shape.clone());
        let (mut links, mut name, mut cost) = (Vec::new(), "", 0.0);
        for link in &self.links {
            let Outcome::Subject(subject) = &outcome else { unreachable!("a result ends a chain") };
            let frame = &subject.shape().frame;
            if frame.columns().iter().any(|(label, _)| matches!(label, Label::Pair(_))) {
                return Err(Refusal::NeedsValues);
            }
            let read = weld_frame::postponing(|| link.read(py, subject, source))?;
            let width = match &read.outcome {
                Outcome::Subject(Subject::Table(result)) => result.frame.columns().len(),
                _ => 1,
            };
            cost += CALL_COST + read.cost * frame.estimated_len() * width as f32;
            (outcome, name) = (read.outcome, read.name);
            links.push(read.arg);
        }
        let function = match outcome {
            Outcome::Written(_) => glue!(py, "results", "written")?,
            _ => glue!(py, "results", "follow")?,
        };
        let args = vec![Arg::Table(start), Arg::List(links)];
        let recipe =
            Recipe { function: Some(function.clone().unbind()), args, keywords: Vec::new() };
        lowered(outcome, name, cost, recipe)
    }
}

/// `cost` is about the nanoseconds that pandas takes.
pub fn lowered(
    outcome: Outcome,
    name: &'static str,
    cost: f32,
    recipe: Recipe,
) -> Deferral<Lowered> {
    let (name, weight) = match name {
        "__getitem__" => ("index", 1),
        "__setitem__" | "__setattr__" => ("assign", 0),
        "merge" | "pivot_table" | "value_counts" | "drop_duplicates" | "sort_values" => (name, 40),
        _ if matches!(outcome, Outcome::Finished(..) | Outcome::Array(..)) => (name, 8),
        _ => (name, 2),
    };
    let step = |product| {
        let mut step = Step::of(name, product, Some(recipe));
        (step.cost, step.weight) = (cost, weight);
        step
    };
    let table = |shape, finish| Product::Table(Table::new(shape, finish).into());
    Ok(match outcome {
        Outcome::Subject(Subject::Table(shape)) => Lowered::Result(step(table(shape, None))),
        Outcome::Subject(subject) => Lowered::Unfinished(subject.class()),
        Outcome::Written(shape) => Lowered::Written(step(table(shape, None))),
        Outcome::Finished(shape, finish) => Lowered::Result(step(table(shape, Some(finish)))),
        Outcome::Array(array, true) => Lowered::ReadOnly(step(Product::Column(array.into()))),
        Outcome::Array(array, false) => Lowered::Result(step(Product::Column(array.into()))),
    })
}

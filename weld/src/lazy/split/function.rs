//! Annotated functions, and their calls.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use weld_data::{MergeOp, Type};

use super::annotation::{Manner, Resolved};
use super::cutting::Cutting;
use super::{Number, Outcome, Pieces, Split, SplitType};
use crate::lazy::object::Task;
use crate::{Error, ErrorKind, Fragment, Object};

type Body = dyn for<'p> Fn(&Pieces<'p>) -> Outcome<Vec<Object<'p>>> + Send + Sync;

/// A function of the host's with its annotation. Its parameters and its results are declared in order.
///
/// It must give the same whether it gets all rows or some, and have no other effect. It is called
/// on any thread, and is called again if an evaluation needs what an earlier one did not keep.
#[derive(Clone)]
#[must_use]
pub struct Function {
    pub(super) name: Arc<str>,
    pub(super) body: Arc<Body>,
    /// Each with whether it is changed.
    params: Vec<(Split, bool)>,
    results: Vec<(Type, Split)>,
    halo: Number,
    is_thread_safe: bool,
    overhead: Duration,
}

/// The work of a node. Other nodes stand for its outputs.
#[derive(Clone)]
pub struct Call {
    pub(super) name: Arc<str>,
    pub(super) body: Arc<Body>,
    pub(super) params: Vec<Resolved>,
    /// The positions of the arguments that it changes.
    pub(super) changed: Vec<usize>,
    /// The new versions of those and then its results, each with the type of a piece.
    pub(super) outputs: Vec<(Type, Resolved)>,
    pub(super) halo: usize,
    pub(super) is_thread_safe: bool,
    pub(super) overhead: Duration,
    pub(super) cutting: Cutting,
}

impl Function {
    /// One without parameters or results so far. `body` gets a piece of each argument, and gives one of
    /// each result.
    pub fn new(
        name: &str,
        body: impl for<'p> Fn(&Pieces<'p>) -> Outcome<Vec<Object<'p>>> + Send + Sync + 'static,
    ) -> Function {
        Function {
            name: name.into(),
            body: Arc::new(body),
            params: Vec::new(),
            results: Vec::new(),
            halo: Number::Fixed(0),
            is_thread_safe: true,
            overhead: Duration::from_micros(1),
        }
    }

    /// Adds a parameter that it only reads.
    pub fn takes(mut self, split: Split) -> Function {
        self.params.push((split, false));
        self
    }

    /// Adds a parameter that it writes to: a split vector without vectors in it. The argument stays as
    /// it is, and the call gives its new version.
    pub fn changes(mut self, split: Split) -> Function {
        self.params.push((split, true));
        self
    }

    /// Adds a result. That of a host's value has the type [`Object::host_type`].
    pub fn gives(mut self, ty: Type, split: Split) -> Function {
        self.results.push((ty, split));
        self
    }

    /// Gives each piece this many more rows on either side, as far as there are any. The function
    /// treats their ends as the ends of the whole, and those rows of its results are dropped.
    pub fn halo(self, rows: Number) -> Function {
        Function { halo: rows, ..self }
    }

    /// Keeps its stage on the thread that evaluates.
    pub fn not_thread_safe(self) -> Function {
        Function { is_thread_safe: false, ..self }
    }

    /// What a call takes however small its piece, by default a microsecond. Pieces are large enough to
    /// repay it.
    pub fn overhead(self, time: Duration) -> Function {
        Function { overhead: time, ..self }
    }

    /// The new version of each argument that it changes, and then its results. Nothing runs yet.
    pub fn call<'a: 'o, 'o>(
        &self,
        args: impl IntoIterator<Item = &'o Object<'a>>,
    ) -> Result<Vec<Object<'a>>, Error> {
        self.call_cut(args.into_iter().cloned().collect(), Cutting::Fitted).map(|it| it.0)
    }

    pub(super) fn call_cut<'a>(
        &self,
        args: Vec<Object<'a>>,
        cutting: Cutting,
    ) -> Result<(Vec<Object<'a>>, Arc<Call>), Error> {
        let call =
            Arc::new(self.resolve(&args, cutting).map_err(|cause| broken(&self.name, cause))?);
        let node = Object::with_task(Object::host_type(), Task::Call(call.clone()), args);
        let folds =
            call.changed.iter().map(|_| None).chain(self.results.iter().map(|it| it.1.fold));
        let output = |(number, (&(ty, _), fold)): (usize, (&(Type, Resolved), Option<MergeOp>))| {
            let of_type = |ty| Object::with_task(ty, Task::Output(number), vec![node.clone()]);
            match fold {
                Some(op) => folding(ty, op).named(&self.name).apply([&of_type(Type::vec(ty))]),
                None => Ok(of_type(ty)),
            }
        };
        let outputs = call.outputs.iter().zip(folds).enumerate().map(output);
        Ok((outputs.collect::<Result<_, _>>()?, call))
    }

    fn resolve(&self, args: &[Object<'_>], cutting: Cutting) -> Outcome<Call> {
        if args.len() != self.params.len() {
            return Err(
                format!("it takes {} arguments, not {}", self.params.len(), args.len()).into()
            );
        }
        let params = self.params.iter().map(|param| param.0.resolve(args));
        let params = params.collect::<Outcome<Vec<_>>>()?;
        let changed: Vec<_> = (0..args.len()).filter(|&at| self.params[at].1).collect();
        for (at, (arg, Resolved { manner, .. })) in args.iter().zip(&params).enumerate() {
            let (ty, is_changed) = (arg.ty(), changed.contains(&at));
            let flaw = match manner {
                Manner::UnknownLength | Manner::Reduction => "is split as only a result can be",
                Manner::Size if !ty.as_scalar().is_some_and(|it| it.is_integer()) => {
                    "is no integer"
                }
                Manner::Whole | Manner::Size if is_changed => "is changed, and so must be split",
                _ if is_changed && !ty.element().is_some_and(Type::is_flat) => {
                    "is changed, and so must be a vector without vectors in it"
                }
                _ => continue,
            };
            return Err(format!("argument {}, of type {ty}, {flaw}", at + 1).into());
        }
        let mut outputs: Vec<_> =
            changed.iter().map(|&at| (args[at].ty(), params[at].clone())).collect();
        for (ty, split) in &self.results {
            let is_foldable = ty.element().unwrap_or(*ty).as_scalar().is_some();
            if matches!(split.manner, Manner::Whole | Manner::Size) || ty.holds_builder() {
                return Err("a result must be split, or be a reduction".into());
            } else if split.fold.is_some() && !is_foldable {
                return Err(format!("a reduction is a number or a vector of them, not {ty}").into());
            }
            outputs.push((*ty, split.resolve(args)?));
        }
        let halo = self.halo.among(args)?;
        let has_rows = |it: &Resolved| it.manner.follows_rows() && it.ty.has_rows_in_pieces();
        if !params.iter().any(|param| param.manner.follows_rows()) {
            return Err("none of its arguments is split".into());
        } else if outputs.is_empty() {
            return Err("it neither changes an argument nor gives a result".into());
        } else if halo > 0 && !outputs.iter().all(|output| has_rows(&output.1)) {
            return Err("with a halo, each result must have the rows of the arguments".into());
        }
        let Function { name, body, is_thread_safe, overhead, .. } = self.clone();
        Ok(Call { name, body, params, changed, outputs, halo, is_thread_safe, overhead, cutting })
    }
}

impl Call {
    /// With this split type for all that is generic.
    pub(super) fn adopting(&self, ty: &Arc<dyn SplitType>) -> Call {
        let mut call = self.clone();
        let splits = call.params.iter_mut().chain(call.outputs.iter_mut().map(|it| &mut it.1));
        splits.filter(|it| it.manner == Manner::Generic).for_each(|it| it.ty = ty.clone());
        call
    }
}

/// Folds a vector of the values of all pieces.
fn folding(ty: Type, op: MergeOp) -> Fragment {
    let fold = |ty: Type, term: &str| {
        format!("result(for(pieces, merger[{ty}, {op}], |b, i, piece| merge(b, {term})))")
    };
    Fragment::new(&match ty.element() {
        Some(ty) => {
            let positions = "rangeiter(0L, len(lookup(pieces, 0L)), 1L)";
            format!("|pieces| map({positions}, |j| {})", fold(ty, "lookup(piece, j)"))
        }
        None => format!("|pieces| {}", fold(ty, "piece")),
    })
}

/// The error for a call that does not fit its annotation.
pub fn broken(name: &str, cause: impl fmt::Display) -> Error {
    Error::new(
        ErrorKind::Annotation,
        format_args!("the annotation of `{name}` does not hold: {cause}"),
    )
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Function({})", self.name)
    }
}

//! The nodes of the graph, and the handle that hosts hold.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};
use std::{fmt, mem};

use weld_data::Type;
use weld_data::fork::Mutex;

use super::fragment::Checked;
use super::origin::Note;
use super::split::Call;
use super::{Evaluated, Fragment, GraphExplanation, evaluate, explain};
use crate::few::Few;
use crate::{Context, Error};

/// A lazy value: data, or a [`Fragment`] applied to other objects. Evaluating it compiles all the
/// work that it still needs as one program, whoever submitted the parts.
///
/// Cloning shares the node, also between threads. `'a` is the life of the data that it borrows.
///
/// ```
/// use weld::Object;
///
/// let prices = vec![2.0, 4.0, 6.0];
/// let halves = Object::fragment("|v| map(v, |e| e * 0.5)", [&Object::new(&prices)])?;
/// let total = Object::fragment("|v| sum(v)", [&halves])?;
/// assert_eq!(total.evaluate()?.get::<f64>()?, 6.0);
/// # Ok::<(), weld::Error>(())
/// ```
///
/// Borrowed data cannot change while an object may need it:
///
/// ```compile_fail,E0502
/// let mut prices = vec![2.0, 4.0];
/// let total = weld::Object::fragment("|v| sum(v)", [&weld::Object::new(&prices)]).unwrap();
/// prices.push(6.0);
/// total.evaluate().unwrap();
/// ```
#[derive(Clone)]
pub struct Object<'a> {
    pub(super) node: Arc<Node>,
    data: PhantomData<&'a [u8]>,
}

/// It has work until it has a value. Lifetimes are the handles' affair.
pub(super) struct Node {
    pub ty: Type,
    value: OnceLock<Evaluated<'static>>,
    work: Mutex<Option<Arc<Work>>>,
}

/// How to compute a node.
pub(super) struct Work {
    pub task: Task,
    pub args: Vec<Arc<Node>>,
    pub note: Option<Note>,
}

#[derive(Clone)]
pub(super) enum Task {
    Fragment(Arc<Checked>),
    /// Its node never gets a value.
    Call(Arc<Call>),
    /// One output of the call that is its only argument.
    Output(usize),
}

impl Work {
    pub fn fragment(&self) -> Option<&Arc<Checked>> {
        if let Task::Fragment(checked) = &self.task { Some(checked) } else { None }
    }
}

pub(super) enum State {
    Done(Evaluated<'static>),
    Pending(Arc<Work>),
}

impl<'a> Object<'a> {
    /// Short for [`Fragment::new`] and [`Fragment::apply`].
    pub fn fragment<'o>(
        code: &str,
        args: impl IntoIterator<Item = &'o Object<'a>>,
    ) -> Result<Object<'a>, Error>
    where
        'a: 'o,
    {
        Fragment::new(code).apply(args)
    }

    pub(super) fn with_task(ty: Type, task: Task, args: Vec<Object<'a>>) -> Object<'a> {
        let args = args.into_iter().map(|arg| arg.node).collect();
        Object::with_work(ty, Work { task, args, note: None })
    }

    /// The same pending vector, as the [`Object::origin`] of those that are copies of it.
    pub(crate) fn with_note(self, note: Note) -> Object<'a> {
        let State::Pending(work) = self.node.state() else { return self };
        let (task, args) = (work.task.clone(), work.args.clone());
        Object::with_work(self.ty(), Work { task, args, note: Some(note) })
    }

    fn with_work(ty: Type, work: Work) -> Object<'a> {
        Object::of(Node { ty, value: OnceLock::new(), work: Mutex::new(Some(Arc::new(work))) })
    }

    fn of(node: Node) -> Object<'a> {
        Object { node: Arc::new(node), data: PhantomData }
    }

    /// For a handle that carries the lifetime itself.
    pub(crate) fn erased(self) -> Object<'static> {
        Object { node: self.node, data: PhantomData }
    }

    /// The type of its value.
    pub fn ty(&self) -> Type {
        self.node.ty
    }

    /// Its value, if it is data or has been evaluated.
    pub fn value(&self) -> Option<&Evaluated<'a>> {
        self.node.value.get()
    }

    /// Its value, computed with the default [`Settings`](crate::Settings) if it has none yet.
    /// From then on it is data, and holds only those inputs that the value points into.
    pub fn evaluate(&self) -> Result<&Evaluated<'a>, Error> {
        self.value().map_or_else(|| self.evaluate_in(&Context::new()), Ok)
    }

    /// As [`Object::evaluate`], with the threads, memory limit and canceller of `context`. The
    /// limit applies to this evaluation alone, and the context holds nothing afterwards.
    pub fn evaluate_in(&self, context: &Context) -> Result<&Evaluated<'a>, Error> {
        evaluate::evaluate(&[&self.node], context)?;
        Ok(self.value().expect("it was evaluated"))
    }

    /// The values of several objects, computed as one program in which a shared node occurs once.
    /// If that fails, none of them gets a value.
    ///
    /// ```
    /// use weld::Object;
    ///
    /// let squares = Object::fragment("|v| map(v, |e| e * e)", [&Object::new(&[1, 2, 3])])?;
    /// let total = Object::fragment("|v| sum(v)", [&squares])?;
    /// let large = Object::fragment("|v| filter(v, |e| e > 1)", [&squares])?;
    /// let values = Object::evaluate_all([&total, &large])?;
    /// assert_eq!(values[0].get::<i32>()?, 14);
    /// assert_eq!(values[1].get::<&[i32]>()?, [4, 9]);
    /// # Ok::<(), weld::Error>(())
    /// ```
    pub fn evaluate_all<'o>(
        objects: impl IntoIterator<Item = &'o Object<'a>>,
    ) -> Result<Vec<&'o Evaluated<'a>>, Error> {
        Object::evaluate_all_in(objects, &Context::new())
    }

    /// As [`Object::evaluate_all`], with the settings and the canceller of `context`.
    pub fn evaluate_all_in<'o>(
        objects: impl IntoIterator<Item = &'o Object<'a>>,
        context: &Context,
    ) -> Result<Vec<&'o Evaluated<'a>>, Error> {
        let nodes = nodes_of(objects);
        evaluate::evaluate(&nodes, context)?;
        Ok(nodes.iter().map(|node| node.value.get().expect("it was evaluated")).collect())
    }

    /// What evaluating it now would do: the fragments, the loops that they become, and the vectors
    /// that are stored. Nothing runs.
    pub fn explain(&self) -> Result<GraphExplanation, Error> {
        Object::explain_all([self])
    }

    /// As [`Object::explain`], for [`Object::evaluate_all`].
    pub fn explain_all<'o>(
        objects: impl IntoIterator<Item = &'o Object<'a>>,
    ) -> Result<GraphExplanation, Error>
    where
        'a: 'o,
    {
        explain::explain(&nodes_of(objects))
    }
}

fn nodes_of<'a: 'o, 'o>(objects: impl IntoIterator<Item = &'o Object<'a>>) -> Few<&'o Node> {
    objects.into_iter().map(|object| &*object.node).collect()
}

/// Makes a value data for further fragments.
impl<'a> From<Evaluated<'a>> for Object<'a> {
    fn from(value: Evaluated<'a>) -> Object<'a> {
        Object::of(Node { ty: value.ty(), value: value.erased().into(), work: Mutex::new(None) })
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.value().is_some() { "data" } else { "lazy" };
        write!(f, "Object({state} {})", self.ty())
    }
}

impl Node {
    pub fn state(&self) -> State {
        match &*self.work.lock() {
            Some(work) => State::Pending(work.clone()),
            None => State::Done(self.value.get().expect("a node without work has a value").clone()),
        }
    }

    /// Gives the node its value, unless another thread was first.
    pub fn complete(&self, value: &Evaluated<'static>) {
        let mut work = self.work.lock();
        self.value.get_or_init(|| value.clone());
        let done = work.take();
        // Letting go of the inputs may call the host, which must not find a lock held.
        drop(work);
        drop(done);
    }
}

/// Unlinks the chain behind it node by node, since that may be of any length.
impl Drop for Work {
    fn drop(&mut self) {
        let mut pending = mem::take(&mut self.args);
        while let Some(node) = pending.pop() {
            let work = Arc::into_inner(node).and_then(|node| node.work.into_inner());
            if let Some(mut work) = work.and_then(Arc::into_inner) {
                pending.append(&mut work.args);
            }
        }
    }
}

//! One evaluation of any number of frames and arrays.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashMap;
use weld::{Context, GraphExplanation, Object};
use weld_array::{Array, Plan};

use super::{Id, Shared};
use crate::Result;

/// Rows remember at most this many join tables and the like.
const MOST_REMEMBERED: usize = 16;

/// Collects work, and runs it as one program. What a choice depends on, such as the table of a join
/// or the size of a grouping, runs before that as a *stage* of its own.
pub struct Planner<'c> {
    context: &'c Context,
    pub(super) number: u64,
    objects: RefCell<FxHashMap<Id, Object<'static>>>,
    /// What the next program computes, whatever else it is for.
    due: RefCell<Vec<Object<'static>>>,
    arrays: RefCell<Vec<Array>>,
    explanations: Option<RefCell<Vec<GraphExplanation>>>,
}

impl<'c> Planner<'c> {
    /// It runs with the threads, the memory limit and the canceller of `context`.
    pub fn new(context: &'c Context) -> Planner<'c> {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(1);
        let (number, (objects, due, arrays)) =
            (NEXT_NUMBER.fetch_add(1, Relaxed), Default::default());
        Planner { context, number, objects, due, arrays, explanations: None }
    }

    /// The same, but it keeps an explanation of each program that it runs.
    pub fn explaining(context: &'c Context) -> Planner<'c> {
        Planner { explanations: Some(RefCell::default()), ..Planner::new(context) }
    }

    /// Those of the programs so far.
    pub fn explanations(&self) -> Vec<GraphExplanation> {
        self.explanations.as_ref().map(|all| all.borrow().clone()).unwrap_or_default()
    }

    /// Computes the outputs that have been asked for, with `arrays` and the checks of `unused`.
    pub fn run<'a>(
        &self,
        arrays: impl IntoIterator<Item = &'a Array>,
        unused: impl IntoIterator<Item = &'a Array>,
    ) -> Result<()> {
        let mut wanted = self.arrays.take();
        wanted.extend(arrays.into_iter().cloned());
        self.run_stage(Plan::new(&wanted, unused.into_iter().collect::<Vec<_>>())?)
    }

    fn run_stage(&self, plan: Plan) -> Result<()> {
        let plan = plan.with_objects(self.due.take());
        if let Some(all) = &self.explanations {
            all.borrow_mut().push(plan.explain()?);
        }
        Ok(plan.run(self.context)?)
    }

    pub(crate) fn context(&self) -> &Context {
        self.context
    }

    pub(crate) fn want_array(&self, array: &Array) {
        self.arrays.borrow_mut().push(array.clone());
    }

    pub(crate) fn want(&self, object: &Object<'static>) {
        self.due.borrow_mut().extend(object.value().is_none().then(|| object.clone()));
    }

    /// Its object, if that has been made.
    pub(super) fn existing(&self, shared: &Shared) -> Option<Object<'static>> {
        let remembered = || shared.home.as_ref()?.objects.lock().get(&shared.id).cloned();
        let own = self.objects.borrow().get(&shared.id).cloned();
        own.or_else(|| shared.made.get().cloned()).or_else(remembered)
    }

    pub(crate) fn object(&self, shared: &Shared) -> Result<Object<'static>> {
        // If another thread has made one meanwhile, both go on with that.
        let make = || (shared.make)(self).map(|new| shared.made.get_or_init(|| new).clone());
        let object = self.existing(shared).map_or_else(make, Ok)?;
        shared.made.get_or_init(|| object.clone());
        if self.objects.borrow_mut().insert(shared.id, object.clone()).is_some() {
            return Ok(object);
        }
        if shared.is_kept {
            self.want(&object);
        }
        if let Some(home) = &shared.home {
            let mut objects = home.objects.lock();
            // Dropping an object may call the host, which must not find a lock held.
            let forgotten =
                (objects.len() > MOST_REMEMBERED).then(|| std::mem::take(&mut *objects));
            let replaced = objects.insert(shared.id, object.clone());
            drop((objects, forgotten, replaced));
        }
        Ok(object)
    }

    /// Its object with a value, for which a stage may run.
    pub(crate) fn evaluated(&self, shared: &Shared) -> Result<Object<'static>> {
        let object = self.object(shared)?;
        if object.value().is_none() {
            self.want(&object);
            let due = self.due.take();
            if let Some(all) = &self.explanations {
                all.borrow_mut().push(Object::explain_all(&due)?);
            }
            Object::evaluate_all_in(&due, self.context)?;
        }
        Ok(object)
    }

    /// Some vectors of a struct, from a stage. Their memory is their own, for Rust to work on.
    pub(crate) fn own_fields<const N: usize>(
        &self,
        all: &Shared,
        fields: [usize; N],
    ) -> Result<[Array; N]> {
        let field =
            |at| self.object(&Shared::code(format!("|all| all.${at}"), &[all])).map(pending_array);
        let arrays = fields.into_iter().map(field).collect::<Result<Vec<_>>>()?;
        self.run_stage(Plan::new(&arrays, [])?)?;
        Ok(std::array::from_fn(|at| arrays[at].settled()))
    }

    /// The length of a vector, for which a stage may run.
    pub(crate) fn len(&self, vector: &Shared) -> Result<usize> {
        self.evaluated(vector).map(|vector| len_of(&vector))
    }
}

pub fn len_of(vector: &Object<'static>) -> usize {
    match vector.value().expect("it is evaluated").view().kind() {
        weld::ViewKind::Vec(elements) => elements.len(),
        _ => unreachable!("it is a vector"),
    }
}

/// It is pending even if the vector is not, so that running makes sure that its memory is its own.
pub fn pending_array(vector: Object<'static>) -> Array {
    let scalar = vector.ty().element().and_then(weld::Type::as_scalar).expect("it holds scalars");
    Array::later(scalar.into(), &[], true, move || Ok(vector.clone()))
}

/// # Safety
/// The array is an evaluated vector of `T`s, and no one else has its memory.
pub unsafe fn elements_of<T>(array: &mut Array) -> &mut [T] {
    assert_eq!(size_of::<T>(), array.dtype().scalar().size());
    match (array.memory().expect("it is evaluated"), array.shape()[0]) {
        (_, 0) => &mut [],
        // SAFETY: passed on from the caller.
        (start, len) => unsafe { std::slice::from_raw_parts_mut(start.cast(), len) },
    }
}

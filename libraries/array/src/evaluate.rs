//! Computing arrays, and reading their memory.

use std::sync::Arc;

use weld::{Context, GraphExplanation, Object};

use crate::array::lend;
use crate::layout::Layout;
use crate::lower::{Lowered, lower};
use crate::node::Node;
use crate::{Array, Element, Error, Result};

/// From this size on, mapping a result's pages takes long enough to be done beforehand.
const LARGE_BYTES: usize = 4 << 20;

/// The Weld program that computes some arrays.
pub struct Plan {
    nodes: Vec<Arc<Node>>,
    lowered: Lowered,
}

impl Plan {
    /// It computes `arrays`, and makes the checks of the data that `unused` would make.
    pub fn new<'a>(
        arrays: impl IntoIterator<Item = &'a Array>,
        unused: impl IntoIterator<Item = &'a Array>,
    ) -> Result<Plan> {
        let nodes_of = |arrays: &mut dyn Iterator<Item = &'a Array>| -> Vec<_> {
            arrays.filter(|array| !array.is_evaluated()).map(|array| array.node.clone()).collect()
        };
        let nodes = nodes_of(&mut arrays.into_iter());
        Ok(Plan { lowered: lower(&nodes, &nodes_of(&mut unused.into_iter()))?, nodes })
    }

    /// The same program computes these objects too.
    pub fn with_objects(mut self, objects: impl IntoIterator<Item = Object<'static>>) -> Plan {
        self.lowered.checks.extend(objects);
        self
    }

    /// Gives each array its value, or none of them. Separate operations get separate memory.
    pub fn run(&self, context: &Context) -> Result<()> {
        let sizes = self
            .nodes
            .iter()
            .filter(|node| !node.is_open)
            .map(|node| node.len.saturating_mul(node.scalar.size()));
        context.expect_results(sizes.filter(|&bytes| bytes >= LARGE_BYTES));
        Object::evaluate_all_in(self.objects(), context)?;
        for (node, vector) in self.nodes.iter().zip(&self.lowered.roots) {
            let is_own =
                node.is_opaque() || vector.value().is_some_and(|value| value.is_sole_owner());
            node.complete(if is_own { vector.clone() } else { copy_of(node, vector) });
        }
        Ok(())
    }

    /// The fragments, and the loops that they become.
    pub fn explain(&self) -> Result<GraphExplanation> {
        Ok(Object::explain_all(self.objects())?)
    }

    fn objects(&self) -> impl Iterator<Item = &Object<'static>> {
        self.lowered.roots.iter().chain(&self.lowered.checks)
    }
}

/// The address and the length of an evaluated vector.
pub(crate) fn raw_parts(vector: &Object<'static>) -> (*mut u8, usize) {
    let value = vector.value().expect("the vector is evaluated");
    // SAFETY: a vector is its address and its length.
    let [start, len] = unsafe { value.as_ptr().cast::<[*mut u8; 2]>().read() };
    (start, len.addr())
}

fn copy_of(node: &Node, vector: &Object<'static>) -> Object<'static> {
    let (start, len) = raw_parts(vector);
    let bytes = len * node.scalar.size();
    let mut words = Vec::<u64>::with_capacity(bytes.div_ceil(8));
    let copy = words.as_mut_ptr().cast::<u8>();
    // SAFETY: both hold `bytes`, and the copy stays put when its owner moves.
    unsafe {
        if bytes > 0 {
            start.copy_to_nonoverlapping(copy, bytes);
        }
        lend(node.scalar, copy, len, words)
    }
}

impl Array {
    /// Computes several arrays as one program.
    pub fn evaluate_all<'a>(arrays: impl IntoIterator<Item = &'a Array>) -> Result<()> {
        Plan::new(arrays, [])?.run(&Context::new())
    }

    /// Whether it has its value.
    pub fn is_evaluated(&self) -> bool {
        self.node.value.get().is_some()
    }

    /// The same array, with its true length if it was open and is evaluated.
    pub fn settled(&self) -> Array {
        let Some(vector) = self.node.value.get().filter(|_| self.is_open() && !self.is_opaque())
        else {
            return self.clone();
        };
        let (len, mut shape) = (raw_parts(vector).1, self.layout.shape.clone());
        shape[0] = len / shape[1..].iter().product::<usize>();
        let node = Node::stored(self.node.scalar, len, vector.clone());
        Array { node, layout: Layout::contiguous(&shape), dtype: self.dtype }
    }

    /// The address of position 0 of its [layout](Array::layout), once it is evaluated. That stays
    /// valid while any clone lives. Whoever computed the array may write there, once no other
    /// array will read it.
    pub fn memory(&self) -> Option<*mut u8> {
        self.node.value.get().map(|vector| raw_parts(vector).0)
    }

    /// Gives a new result the value that something else has computed for it, in the order of its
    /// layout. Does nothing if it has a value.
    ///
    /// # Safety
    /// `len` aligned elements lie at `start` until `owner` is dropped. Unless the array is open,
    /// `len` is its size.
    pub unsafe fn complete(&self, start: *const u8, len: usize, owner: impl Send + Sync + 'static) {
        debug_assert!(self.is_open() || len == self.node.len);
        // SAFETY: passed on from the caller.
        self.node.complete(unsafe { lend(self.node.scalar, start, len, owner) });
    }

    /// Its elements, with the last axis fastest. Fails unless they are stored as `T`.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        if T::default().into().scalar() != self.dtype.scalar() {
            return Err(Error::Invalid(format!("the elements have type {}", self.dtype)));
        }
        let packed = self.packed()?;
        Array::evaluate_all([&packed])?;
        match raw_parts(packed.node.value.get().expect("it was evaluated")) {
            (_, 0) => Ok(Vec::new()),
            (start, len) => {
                // SAFETY: the node holds that many elements of this type.
                Ok(unsafe { std::slice::from_raw_parts(start.cast::<T>(), len) }.to_vec())
            }
        }
    }
}

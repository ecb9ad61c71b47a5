//! Arrays, and the views that cost nothing.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use weld::{Literal, Object, Scalar, Type};

use crate::layout::Layout;
use crate::node::{Demand, Node, OPEN_LENGTH, Op, Work};
use crate::{Check, DType, Dims, Error, Result};

/// A lazy array that never changes. Cloning shares it, also between threads.
///
/// A selection by a mask has an *open* length, which is known only once it is evaluated. It allows
/// element-wise operations and whole reductions, and others give [`Error::OpenLength`].
#[derive(Clone)]
pub struct Array {
    pub(crate) node: Arc<Node>,
    pub(crate) layout: Layout,
    pub(crate) dtype: DType,
}

/// The Rust types of elements.
pub trait Element: weld::Data<'static> + Into<Literal> + Default {}

impl<T: weld::Data<'static> + Into<Literal> + Default> Element for T {}

impl Array {
    /// An array of one axis, which takes over `elements` without a copy.
    pub fn from_vec<T: Element>(elements: Vec<T>) -> Array {
        let (scalar, len) = (T::default().into().scalar(), elements.len());
        Array::whole(Node::stored(scalar, len, Object::from_vec(elements)), &[len])
    }

    /// An array of no axes. Its value is an argument of the program, so another needs no compilation.
    pub fn scalar(value: impl Into<Literal>) -> Array {
        let literal = value.into();
        let work = Work::new(Op::Literal(literal), &[], []);
        Array::whole(Node::pending(literal.scalar(), work, 0.0, false), &[])
    }

    /// Reads memory in place. Positions count from `origin`. `owner` is dropped, on any thread, once
    /// nothing needs the memory.
    ///
    /// # Safety
    /// `origin` is aligned for `dtype`. The span of `layout` is readable, and the elements do not
    /// change, for as long as an evaluation may read them.
    pub unsafe fn from_raw(
        dtype: DType,
        origin: *const u8,
        mut layout: Layout,
        owner: impl Send + Sync + 'static,
    ) -> Array {
        let (span, scalar) = (layout.span(), dtype.scalar());
        layout.offset -= span.start;
        // NumPy takes any byte but 0 for true.
        let stored = if scalar == Scalar::Bool { Scalar::U8 } else { scalar };
        let start = origin.wrapping_offset(span.start * scalar.size() as isize);
        // SAFETY: passed on from the caller.
        let node =
            Node::stored(stored, span.len(), unsafe { lend(stored, start, span.len(), owner) });
        let flat = Array::whole(node, &[span.len()]);
        let flat = if stored == scalar { flat } else { flat.converted(scalar) };
        Array { node: flat.node, layout, dtype }
    }

    pub(crate) fn whole(node: Arc<Node>, shape: &[usize]) -> Array {
        Array { dtype: node.scalar.into(), layout: Layout::contiguous(shape), node }
    }

    /// The result of some work, in the shape of that work.
    pub(crate) fn of(scalar: Scalar, work: Work, cost: f32) -> Array {
        let shape = work.shape.clone();
        let is_open = match work.op {
            Op::Map(_) | Op::Scatter(_) => work.args.iter().any(Array::is_open),
            Op::Compress | Op::Zeros => true,
            _ => false,
        };
        if shape.contains(&0) {
            // SAFETY: no element is read.
            let nothing = unsafe { lend(scalar, std::ptr::dangling::<u64>().cast(), 0, ()) };
            return Array::whole(Node::stored(scalar, 0, nothing), &shape);
        }
        Array::whole(Node::pending(scalar, work, cost, is_open), &shape)
    }

    /// The same, but evaluating it fails unless `condition` is true.
    pub(crate) fn checked(&self, check: Check, condition: Array) -> Array {
        self.demanding(Demand { check, condition, is_implied: false })
    }

    pub(crate) fn demanding(&self, demand: Demand) -> Array {
        Array { node: self.node.demanding(demand), ..self.clone() }
    }

    /// All of its node.
    pub(crate) fn flat(&self) -> Array {
        self.viewed(Layout::contiguous(&[self.node.len]))
    }

    pub(crate) fn viewed(&self, layout: Layout) -> Array {
        Array { node: self.node.clone(), layout, dtype: self.dtype }
    }

    pub(crate) fn typed(self, dtype: DType) -> Array {
        Array { dtype, ..self }
    }

    pub(crate) fn as_literal(&self) -> Option<Literal> {
        match self.node.work()?.op {
            Op::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The length of each axis. If the array is open, the first is only a stand-in.
    pub fn shape(&self) -> &[usize] {
        &self.layout.shape
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.layout.shape.len()
    }

    /// Where its elements lie in memory once it is evaluated. A new result is dense, and its axes
    /// are in the order that NumPy would give them.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Whether the length of its first axis is unknown. See [`Array::settled`].
    pub fn is_open(&self) -> bool {
        self.node.is_open
    }

    /// The number of its elements. For an open array it is that of the data which it comes from.
    pub fn known_size(&self) -> usize {
        if self.is_open() { self.node.footprint } else { self.layout.size() }
    }

    /// The same bits as another type that is stored alike: times as integers, or the reverse.
    pub fn view_as(&self, dtype: DType) -> Result<Array> {
        match dtype.scalar() == self.dtype.scalar() {
            true => Ok(self.clone().typed(dtype)),
            false => Err(Error::unsupported(format_args!("viewing {} as {dtype}", self.dtype))),
        }
    }

    /// Whether it has many more elements than the data that it comes from, so that it is better
    /// computed again than stored.
    pub fn is_expanded(&self) -> bool {
        self.node.is_expanded()
    }

    /// Whether the operation that made it can fail on its data.
    pub fn can_fail(&self) -> bool {
        self.check().is_some()
    }

    /// What the operation that made it demands of its data.
    pub fn check(&self) -> Option<Check> {
        let work = self.node.work()?;
        let is_called = matches!(work.op, Op::Output(_));
        work.demand.as_ref().map(|demand| demand.check).or(is_called.then_some(Check::Foreign))
    }

    pub(crate) fn closed(&self) -> Result<&Array> {
        if self.is_open() { Err(Error::OpenLength) } else { Ok(self) }
    }

    /// An axis that may count from the end.
    pub(crate) fn axis(&self, axis: isize) -> Result<usize> {
        axis_among(self.rank(), axis)
    }

    /// Another view of the same memory, in positions as [`Array::layout`] gives them.
    pub fn with_layout(&self, layout: Layout) -> Result<Array> {
        if layout.is_same(&self.layout) {
            return Ok(self.clone());
        }
        let Range { start, end } = layout.span();
        if start < end && (start < 0 || end as usize > self.closed()?.node.len) {
            return Err(Error::Invalid("the layout reaches outside the array".into()));
        }
        Ok(self.closed()?.viewed(layout))
    }

    /// `count` indices of an axis, which begin at `start` and differ by `step`.
    pub fn slice(&self, axis: isize, start: usize, count: usize, step: isize) -> Result<Array> {
        let (axis, mut layout) = (self.axis(axis)?, self.closed()?.layout.clone());
        let (len, last) = (layout.shape[axis], start as i128 + (count as i128 - 1) * step as i128);
        if count > 0 && (start >= len || !(0..len as i128).contains(&last)) {
            return Err(Error::Invalid(format!(
                "the slice reaches outside an axis of length {len}"
            )));
        }
        layout.shape[axis] = count;
        layout.offset += if count > 0 { start as isize * layout.strides[axis] } else { 0 };
        layout.strides[axis] *= if count > 1 { step } else { 1 };
        Ok(self.viewed(layout))
    }

    /// Axis `k` of the result is axis `order[k]` of this.
    pub fn transpose(&self, order: &[usize]) -> Result<Array> {
        if order.len() != self.rank() || !(0..self.rank()).all(|axis| order.contains(&axis)) {
            return Err(Error::Invalid(format!("{order:?} is no order of {} axes", self.rank())));
        }
        Ok(self.closed()?.viewed(self.layout.permuted(order)))
    }

    /// With a new axis of length 1, which becomes axis `axis`.
    pub fn expand_dims(&self, axis: isize) -> Result<Array> {
        let (axis, mut layout) =
            (axis_among(self.rank() + 1, axis)?, self.closed()?.layout.clone());
        layout.shape.insert(axis, 1);
        layout.strides.insert(axis, 0);
        Ok(self.viewed(layout))
    }

    /// With axes of length 1 repeated, and new ones in front.
    pub fn broadcast_to(&self, shape: &[usize]) -> Result<Array> {
        Ok(self.closed()?.viewed(self.layout.broadcast_to(shape)?))
    }

    /// The same elements, with the last axis fastest, in another shape.
    pub fn reshape(&self, shape: &[usize]) -> Result<Array> {
        let size = self.closed()?.layout.size();
        if Layout::contiguous(shape).size() != size {
            return Err(Error::Invalid(format!("{size} elements do not have shape {shape:?}")));
        }
        Ok(match self.layout.reshaped(shape) {
            Some(layout) => self.viewed(layout),
            None => self.copy()?.viewed(Layout::contiguous(shape)),
        })
    }

    /// The same elements, with the last axis fastest, along one axis.
    pub fn flattened(&self) -> Result<Array> {
        if self.rank() == 1 { Ok(self.clone()) } else { self.reshape(&[self.layout.size()]) }
    }

    /// The same as a contiguous array that is all of its node.
    pub(crate) fn packed(&self) -> Result<Array> {
        if self.is_packed() { Ok(self.clone()) } else { self.copy() }
    }

    pub(crate) fn is_packed(&self) -> bool {
        self.layout.is_contiguous() && self.layout.size() == self.node.len
    }

    /// With one axis moved to the end.
    pub(crate) fn with_axis_last(&self, axis: usize) -> (Array, Dims<usize>) {
        let order: Dims<_> =
            (0..self.rank()).filter(|&other| other != axis).chain([axis]).collect();
        (self.viewed(self.layout.permuted(&order)), order)
    }

    /// An open array whose rows have this shape.
    pub(crate) fn open_shape(row: &[usize]) -> Dims<usize> {
        [OPEN_LENGTH].into_iter().chain(row.iter().copied()).collect()
    }
}

fn axis_among(rank: usize, axis: isize) -> Result<usize> {
    let from_start = usize::try_from(if axis < 0 { axis + rank as isize } else { axis });
    from_start
        .ok()
        .filter(|&axis| axis < rank)
        .ok_or_else(|| Error::Invalid(format!("there is no axis {axis} among {rank}")))
}

/// # Safety
/// `len` elements lie at `start`, and stay as they are while a program may read them.
pub(crate) unsafe fn lend(
    scalar: Scalar,
    start: *const u8,
    len: usize,
    owner: impl Send + Sync + 'static,
) -> Object<'static> {
    let vector = [start.expose_provenance(), len];
    // SAFETY: a vector is its address and its length, and the caller answers for the elements.
    unsafe { Object::from_raw(Type::vec(scalar.into()), vector.as_ptr().cast(), owner) }
        .expect("memory that has elements has an address")
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Array({} {:?})", self.dtype, self.shape())
    }
}

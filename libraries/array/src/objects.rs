//! Arrays to and from the lazy graph's objects, through which they fuse with other libraries.

use weld::{Fragment, Object, Type, TypeKind};

use crate::lower::{asserting, lower};
use crate::node::{Demand, Node, OPEN_LENGTH, Op, Work};
use crate::{Array, Check, DType, Error, Result};

impl Array {
    /// A lazy scalar for an array of no axes, and else a lazy vector of the elements, with the last
    /// axis fastest.
    ///
    /// ```
    /// use weld_array::Array;
    ///
    /// let squares = Array::arange(0, 5, 1)?.ufunc("square", [])?;
    /// let even = weld::Object::fragment("|v| filter(v, |e| e % 2L == 0L)", [&squares.to_object()?])?;
    /// assert_eq!(Array::from_object(even)?.sum(&[0])?.to_vec::<i64>()?, [20]);
    /// # Ok::<(), weld_array::Error>(())
    /// ```
    pub fn to_object(&self) -> Result<Object<'static>> {
        let vector = self.to_vector()?;
        if self.rank() > 0 {
            Ok(vector)
        } else {
            Ok(Object::fragment("|v| lookup(v, 0L)", [&vector])?)
        }
    }

    /// As [`Array::to_object`], but with a level of vectors for each axis. The rows are slices of
    /// the elements, and not copies.
    pub fn to_nested_object(&self) -> Result<Object<'static>> {
        const ROWS: &str =
            "|v, n, size| map(rangeiter(0L, n, 1L), |i| slice(v, max(i * size, 0L), size))";
        let mut object = self.to_object()?;
        for axis in (1..self.rank()).rev() {
            let shape = self.closed()?.shape();
            let counts = [shape[..axis].iter().product(), shape[axis]];
            let [rows, size] = counts.map(|count: usize| Object::new(count as i64));
            object = Fragment::new(ROWS).named("rows").apply([&object, &rows, &size])?;
        }
        Ok(object)
    }

    /// Whether [`Array::from_object`] takes an object of this type.
    pub fn can_hold(ty: Type) -> bool {
        match ty.kind() {
            TypeKind::Vec(element) => element.as_scalar().is_some(),
            _ => ty.as_scalar().is_some(),
        }
    }

    pub(crate) fn to_vector(&self) -> Result<Object<'static>> {
        let mut lowered = lower(&[self.packed()?.node], &[])?;
        let mut vector = lowered.roots.pop().expect("there is one root");
        for check in &lowered.checks {
            vector = Object::fragment("|v, checked| v", [&vector, check])?;
        }
        Ok(vector)
    }

    /// An array of no axes from a lazy scalar, or one of one axis from a lazy vector of scalars.
    /// That is open, unless the vector is evaluated.
    pub fn from_object(object: Object<'static>) -> Result<Array> {
        Array::from_object_of_size(object, OPEN_LENGTH)
    }

    /// The same for an object that is made from `known_size` elements.
    pub(crate) fn from_object_of_size(object: Object<'static>, known_size: usize) -> Result<Array> {
        let ty = object.ty();
        if ty.as_scalar().is_some() {
            return Ok(Array::from_vector(Object::fragment("|x| [x]", [&object])?, &[]));
        }
        let Some(scalar) = ty.element().and_then(Type::as_scalar).filter(|_| Array::can_hold(ty))
        else {
            return Err(Error::Invalid(format!("a value of type {ty} is no array")));
        };
        let shape = Array::open_shape(&[]);
        let known = object.value().map(|_| object.clone());
        let node = Node::open(scalar, object, known_size);
        known.into_iter().for_each(|vector| node.complete(vector));
        Ok(Array::whole(node, &shape).settled())
    }

    /// An array whose lazy vector `make` gives once a plan needs it. That must have the scalar of
    /// `dtype`, and fill the shape. If `is_open`, the shape is that of a row, and there are any number.
    pub fn later(
        dtype: DType,
        shape: &[usize],
        is_open: bool,
        make: impl Fn() -> Result<Object<'static>> + Send + Sync + 'static,
    ) -> Array {
        let op = Op::Later(std::sync::Arc::new(make));
        if !is_open {
            return Array::of(dtype.scalar(), Work::new(op, shape, []), 0.0).typed(dtype);
        }
        let shape = Array::open_shape(shape);
        let node = Node::pending(dtype.scalar(), Work::new(op, &shape, []), 0.0, true);
        Array::whole(node, &shape).typed(dtype)
    }

    /// An array of a lazy vector of scalars that fills the shape, and whose evaluation may fail.
    pub fn from_fallible(vector: Object<'static>, shape: &[usize]) -> Result<Array> {
        let has_run = Object::fragment("|v| [len(v) >= 0L]", [&vector])?;
        let condition = Array::from_vector(has_run, &[]);
        let demand = Demand { check: Check::Foreign, condition, is_implied: true };
        Ok(Array::from_vector(vector, shape).demanding(demand))
    }

    /// The vector holds scalars, and as many as the shape has.
    pub(crate) fn from_vector(vector: Object<'static>, shape: &[usize]) -> Array {
        let scalar = vector.ty().element().and_then(Type::as_scalar).expect("it holds scalars");
        Array::of(scalar, Work::new(Op::Object(vector), shape, []), 0.0)
    }

    /// An open vector as one of this length. Evaluating it fails if it has another.
    pub(crate) fn with_length(&self, len: usize) -> Result<Array> {
        let (vector, count) = (self.to_vector()?, Object::new(len as i64));
        let has_length = Object::fragment("|v, n| [len(v) == n]", [&vector, &count])?;
        let args = [&vector, &asserting(Check::SameLength, &has_length)?];
        let vector = Fragment::new("|v, checked| v").apply(args)?;
        Ok(Array::from_vector(vector, &[len]).typed(self.dtype))
    }
}

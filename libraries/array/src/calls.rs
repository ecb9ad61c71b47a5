//! Calls of annotated functions on arrays, and the host's values that pass between such calls.

use std::sync::Arc;

use weld::split::Function;
use weld::{Object, Scalar};

use crate::node::{Node, Op, Work};
use crate::{Array, DType, Dims, Result};

/// What an annotated function gives once its pieces are merged.
#[derive(Clone, Debug)]
pub enum Output {
    /// A vector that fills this shape, and is not empty.
    Closed(DType, Dims<usize>),
    /// A vector of any number of rows with this shape.
    Open(DType, Dims<usize>),
    /// A host's value.
    Opaque,
}

impl Array {
    /// The outputs of a call. The function gets each array as a vector with the last axis fastest, and
    /// shares its stage with the work before and after it.
    ///
    /// ```
    /// use weld::split::{Function, Split};
    /// use weld_array::{Array, Output};
    ///
    /// let cube_roots = Function::new("cube_roots", |pieces| {
    ///     pieces.get_mut::<f64>(0)?.iter_mut().for_each(|number| *number = number.cbrt());
    ///     Ok(Vec::new())
    /// });
    /// let squares = Array::from_vec(vec![1.0, 8.0, 27.0]).ufunc("square", [])?;
    /// let output = Output::Closed(squares.dtype(), squares.shape().into());
    /// let roots = Array::call(cube_roots.changes(Split::array()), &[squares], &[output])?;
    /// assert_eq!(roots[0].sum(&[0])?.to_vec::<f64>()?, [14.0]);
    /// # Ok::<(), weld_array::Error>(())
    /// ```
    ///
    /// # Panics
    /// An evaluation may, if the function's outputs are not as described.
    pub fn call(function: Function, args: &[Array], outputs: &[Output]) -> Result<Vec<Array>> {
        let args = args.iter().map(Array::packed).collect::<Result<Vec<_>>>()?;
        let call = Array::opaque_of(Op::Call(Arc::new(function)), args);
        let array = |(number, output): (usize, &Output)| {
            let (dtype, shape, is_open) = match output {
                Output::Opaque => return Array::opaque_of(Op::Output(number), vec![call.clone()]),
                Output::Closed(dtype, shape) => (*dtype, shape.clone(), false),
                Output::Open(dtype, row) => (*dtype, Array::open_shape(row), true),
            };
            let work = Work::new(Op::Output(number), &shape, [call.clone()]);
            Array::whole(Node::pending(dtype.scalar(), work, 0.0, is_open), &shape).typed(dtype)
        };
        Ok(outputs.iter().enumerate().map(array).collect())
    }

    fn opaque_of(op: Op, args: Vec<Array>) -> Array {
        Array::whole(Node::pending(Scalar::Bool, Work::new(op, &[], args), 0.0, true), &[])
    }

    /// Stands for a value from [`Object::from_host`]. It is open, and only serves [`Array::call`].
    pub fn opaque(value: Object<'static>) -> Array {
        let array = Array::opaque_of(Op::Object(value.clone()), Vec::new());
        array.node.complete(value);
        array
    }

    /// Whether it stands for a host's value.
    pub fn is_opaque(&self) -> bool {
        self.node.is_opaque()
    }

    /// The host's value that it stands for, once it is evaluated.
    pub fn as_host<T: std::any::Any>(&self) -> Option<&T> {
        self.node.value.get()?.as_host()
    }
}

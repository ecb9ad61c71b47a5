//! Element-wise work as formulas, for a library that has its own loops and wants NumPy's rules.

use std::sync::Arc;

use weld::{Literal, Object, Scalar};

use crate::node::{Node, Op};
use crate::{Array, DType, Error, Result};

/// Another library's form of a value for each element.
pub trait Formula: Clone {
    /// The same value for all.
    fn literal(literal: Literal) -> Self;

    /// A Weld expression that cannot fail, in which `$a`, `$b` and `$c` stand for `args`.
    fn apply(text: String, args: Vec<Self>) -> Self;
}

impl Array {
    /// The type and the formula of what `work` makes of arrays that stand for `inputs`. Fails unless
    /// that is element-wise, and succeeds on any data.
    pub fn trace<F: Formula>(
        inputs: &[(DType, F)],
        work: impl FnOnce(&[Array]) -> Result<Array>,
    ) -> Result<(DType, F)> {
        let stand_in = |&(dtype, _): &(DType, F)| {
            let node = Node::stored(dtype.scalar(), 2, Object::new(&[0i64; 2]));
            Array::whole(node, &[2]).typed(dtype)
        };
        let stand_ins: Vec<_> = inputs.iter().map(stand_in).collect();
        let result = work(&stand_ins)?;
        let input = |array: &Array| {
            let at = stand_ins.iter().position(|own| Arc::ptr_eq(&own.node, &array.node))?;
            Some(inputs[at].1.clone())
        };
        Ok((result.dtype, formula_of(&result, &input)?))
    }
}

fn formula_of<F: Formula>(array: &Array, input: &dyn Fn(&Array) -> Option<F>) -> Result<F> {
    if let Some(formula) = input(array) {
        return Ok(formula);
    }
    let work = array.node.work().filter(|work| work.demand.is_none());
    match work.as_deref().map(|work| (&work.op, &work.args)) {
        Some((&Op::Literal(literal), _)) => Ok(F::literal(literal)),
        Some((Op::Map(text), args)) => {
            let last: Scalar = args[args.len() - 1].node.scalar;
            let text = text.replace("$T", last.name()).replace("$R", array.node.scalar.name());
            let args = args.iter().map(|arg| formula_of(arg, input)).collect::<Result<_>>()?;
            Ok(F::apply(text, args))
        }
        _ => Err(Error::unsupported("an operation that can fail on its data")),
    }
}

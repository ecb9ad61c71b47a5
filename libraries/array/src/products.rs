//! Products of matrices, as sums over broadcast products.

use weld::Scalar;

use crate::{Array, Error, Result};

/// With an axis of at most this length, BLAS does too little for each byte that it moves.
const MOST_FUSED_AXIS: usize = 16;
/// A sum of more `f32` terms is made in doubles.
const MOST_SINGLE_TERMS: usize = 1024;

impl Array {
    /// NumPy's `@`. Vectors are rows on the left and columns on the right, and leading axes broadcast.
    pub fn matmul(&self, other: &Array) -> Result<Array> {
        let [a, b] = self.closed()?.promoted(other.closed()?)?;
        let inner = |x: &Array, back: usize| x.shape().get(x.rank().saturating_sub(back)).copied();
        let Some(terms) = inner(&a, 1).filter(|&terms| inner(&b, 2) == Some(terms)) else {
            return Err(Error::Invalid(format!("{self:?} and {other:?} have no product")));
        };
        if a.dtype == Scalar::Bool.into() {
            return Err(Error::unsupported("a product of boolean matrices"));
        }
        // The axes become `rows, columns, terms`.
        let (rows, columns) = match (a.rank(), b.rank()) {
            (_, 1) => (a, b),
            (1, rank) => (a, b.with_axis_last(rank - 2).0),
            (_, rank) => (a.expand_dims(-2)?, b.with_axis_last(rank - 2).0.expand_dims(-3)?),
        };
        let products = (rows * columns)?;
        let is_long = products.dtype == Scalar::F32.into() && terms > MOST_SINGLE_TERMS;
        let addends = if is_long { products.converted(Scalar::F64) } else { products.clone() };
        let sums = addends.sum_of_last().cast(products.dtype)?;
        if sums.layout.is_contiguous() { Ok(sums) } else { sums.copy() }
    }

    /// Whether BLAS multiplies these faster than a fused loop does.
    pub fn is_product_for_blas(&self, other: &Array) -> bool {
        let (&[.., rows, terms], &[.., _, columns]) = (self.shape(), other.shape()) else {
            return false;
        };
        let is_float = |x: &Array| x.dtype.scalar().is_float();
        let (shorter, longer) = (rows.min(columns), rows.max(columns));
        let is_thin = shorter == 1
            || shorter * terms <= 4 * MOST_FUSED_AXIS.pow(2) && terms <= 2 * MOST_FUSED_AXIS;
        (is_float(self) || is_float(other)) && !is_thin && longer > MOST_FUSED_AXIS / 4
    }

    /// The product of each element of this with each of `other`, both flattened.
    pub fn outer(&self, other: &Array) -> Result<Array> {
        self.reshape(&[self.layout.size(), 1])? * other.reshape(&[other.layout.size()])?
    }
}

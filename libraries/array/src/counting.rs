//! How often each element occurs, or how many fall in each bin.

use weld::{Object, Scalar};

use crate::dtype::common_type;
use crate::elementwise::{consult, map};
use crate::{Array, Check, Error, Operand, Reduction, Result};

/// The distinct elements in ascending order, each with the combination of a number for each place
/// at which it occurs.
macro_rules! for_each_distinct {
    ($op:literal, $number:literal) => {
        concat!(
            "|v| sort(tovec(result(for(v, dictmerger[?, i64, ",
            $op,
            "], |b, i, x| merge(b, {x, ",
            $number,
            "})))), \
            |a, b| compare(a.$0, b.$0))"
        )
    };
}

const RANKS: &str = "|v, entries| \
    let ranks = result(for(entries, dictmerger[?, i64, +](len(entries)), |b, i, e| merge(b, {e.$0, i}))); \
    map(v, |x| lookup(ranks, x))";

/// The results of NumPy's `unique`. All but the inverse are open.
pub struct Distinct {
    /// The distinct elements in ascending order.
    pub values: Array,
    /// Where in the flattened array each first occurs.
    pub first_positions: Array,
    /// For each element of the array, its index among `values`.
    pub inverse: Array,
    /// How often each occurs.
    pub counts: Array,
}

impl Array {
    /// The distinct elements in ascending order, and how often each occurs. Both are open.
    pub fn unique(&self) -> Result<[Array; 2]> {
        self.distinct().map(|distinct| [distinct.values, distinct.counts])
    }

    /// The same, and where they occur. All NaNs are one element.
    pub fn distinct(&self) -> Result<Distinct> {
        self.dtype.number()?;
        let elements = self.to_vector()?;
        let counted = Object::fragment(for_each_distinct!("+", "1L"), [&elements])?;
        let firsts = Object::fragment(for_each_distinct!("min", "i"), [&elements])?;
        let ranks = Object::fragment(RANKS, [&elements, &counted])?;
        let open = |vector| Array::from_object_of_size(vector, self.known_size());
        let field = |code, entries| open(Object::fragment(code, [entries])?);
        Ok(Distinct {
            values: field("|v| map(v, |x| x.$0)", &counted)?,
            first_positions: field("|v| map(v, |x| x.$1)", &firsts)?,
            inverse: match self.is_open() {
                true => open(ranks)?,
                false => Array::from_vector(ranks, self.shape()),
            },
            counts: field("|v| map(v, |x| x.$1)", &counted)?,
        })
    }

    /// How many elements fall in each of some equal bins, and the edges of those. They span `range`,
    /// or else the elements. It fails [`Check::Ascending`] unless the edges are finite and distinct.
    pub fn histogram(&self, bins: usize, range: Option<(f64, f64)>) -> Result<[Array; 2]> {
        if bins == 0 {
            return Err(Error::Invalid("a histogram has no bins".into()));
        }
        let float = common_type(&[self.closed()?.into(), Operand::Float(0.0)])?;
        let x = self.cast(float.into())?;
        let (least, most) = match range {
            Some((least, most)) => (Array::scalar(least), Array::scalar(most)),
            None => {
                (x.reduce(Reduction::Min, None, false)?, x.reduce(Reduction::Max, None, false)?)
            }
        };
        // The edges are spaced in the type of their ends, and then rounded to that of the elements.
        let ends = least.dtype.scalar();
        let first = map("select($a == $b, $a - $T(0.5), $a)", ends, [&least, &most])?;
        let last = map("select($a == $b, $b + $T(0.5), $b)", ends, [&least, &most])?;
        let (span, numbers) = ((&last - &first)?, Array::arange(0, bins as i64 + 1, 1)?);
        let spaced = map("$T($a) * $b + $c", ends, [&numbers, &(&span / bins as f64)?, &first])?;
        let edges = numbers.ufunc("equal", [(bins as i64).into()])?.choose(&last, spaced)?;
        let [edges, first, last] = [edges, first, last].map(|array| array.cast(float.into()));
        let (edges, first, last) = (edges?, first?, last?);
        let are_distinct = edges.has_neighbours("($a < $b) & ($b - $a < $T(1e999))", 0)?;

        // The guess is at most one bin off, and the last bin holds its right edge too.
        let guess = (((&x - &first)? / span)? * bins as f64)?;
        let bin = "let n = len($c) - 2L; let k = i64(min(max(f64($b), 0.0), f64(n))); \
            max(min(k - i64($a < lookup($c, k)) + i64($a >= lookup($c, k + 1L)), n), 0L)";
        let is_inside = map("i64(($a >= $b) & ($a <= $c))", Scalar::I64, [&x, &first, &last])?;
        let zeros = Array::zeros(&[bins], Scalar::I64.into());
        let counts = zeros.scatter(
            "+",
            consult(bin, Scalar::I64, [&x, &guess], &edges, 1.0)?,
            &is_inside,
        )?;
        Ok([counts.checked(Check::Ascending, are_distinct), edges])
    }
}

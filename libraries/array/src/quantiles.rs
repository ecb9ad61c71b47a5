//! Medians and quantiles, which are read from sorted lines.

use weld::{Object, Scalar};

use crate::elementwise::{consult, map};
use crate::indexing::GATHER_COST;
use crate::layout::Layout;
use crate::ordering::SORT;
use crate::{Array, Check, Dims, Error, Operand, Result};

/// A shorter line is sorted whole.
const LEAST_NARROWED: usize = 1 << 15;

/// A sample gives bounds that are four standard errors from the quantile. If the elements between them
/// miss it all the same, all elements stay.
const NARROWED: &str = "let size = min(16L * i64(sqrt(f64(len(v)))), len(v)); let step = len(v) / max(size, 1L); \
    let sample = map(rangeiter(0L, size, 1L), |i| lookup(v, i * step + i * 40503L % step)); \
    let sample = sort(filter(sample, |x| x == x), |a, b| compare(a, b)); \
    let middle = i64(f64(len(sample)) * q); let margin = 2L * i64(sqrt(f64(size))); \
    let least = peek(sample, middle - margin); let most = peek(sample, middle + margin); \
    let r = result(for(v, {appender, merger[i64, +], merger[i64, +]}, |b, i, x| \
    let is_before = (middle >= margin) & (x < least); \
    let is_after = (middle + margin < len(sample)) & (x > most); \
    {if(is_before | is_after | (x != x), b.$0, merge(b.$0, x)), \
    merge(b.$1, i64(is_before)), merge(b.$2, i64(x == x))})); \
    let below = i64(f64(r.$2 - 1L) * q); \
    if((r.$1 <= below) & (min(below + 2L, r.$2) <= r.$1 + len(r.$0)), r, {v, 0L, r.$2})";

/// Weld statements that find, among the `count` numbers in the vector `v`, the neighbours `low` and
/// `high` of the quantile `q`, and the `part` of the way between them at which it lies. Only a long
/// vector may hold NaN, which is then left out.
pub fn neighbours_code(expected_len: usize) -> String {
    format!(
        "let found = ({}); let count = found.$2; let place = f64(count - 1L) * q; \
         let below = max(i64(place), 0L); let part = place - f64(below); \
         let near = slice(sort(found.$0, |a, b| compare(a, b)), 0L, below - found.$1 + 2L); \
         let low = peek(near, below - found.$1); let high = peek(near, min(below + 1L, count - 1L) - found.$1);",
        if expected_len >= LEAST_NARROWED { NARROWED } else { "{v, 0L, len(v)}" }
    )
}

/// The lines along an axis, each in ascending order.
struct Sorted {
    /// That axis is the last.
    lines: Array,
    /// For each line, how many of its first elements count.
    counts: Array,
    /// Whether the only line is just the two neighbours of one quantile.
    is_narrowed: bool,
}

impl Array {
    /// The medians along an axis, or else that of all elements.
    pub fn median(&self, axis: Option<isize>) -> Result<Array> {
        self.in_order_without(axis, Sorted::new(self, axis, false, Some(0.5))?.median()?)
    }

    /// As [`Array::median`], but without the NaNs.
    pub fn median_skipping_nan(&self, axis: Option<isize>) -> Result<Array> {
        self.in_order_without(axis, Sorted::new(self, axis, true, Some(0.5))?.median()?)
    }

    /// A result along an axis, with the other axes in the order that they have in this array's memory.
    fn in_order_without(&self, axis: Option<isize>, result: Array) -> Result<Array> {
        match axis {
            Some(axis) if result.rank() > 1 => result.in_order_of(&self.at(self.axis(axis)?, 0)?),
            _ => Ok(result),
        }
    }

    /// The quantiles along an axis, or else of all elements, by linear interpolation. The axes of
    /// `fractions` come first. Those are weak or `f64`, and fail [`Check::Fraction`] outside 0 to 1.
    pub fn quantile(&self, fractions: impl Into<Operand>, axis: Option<isize>) -> Result<Array> {
        let fractions = fractions.into();
        Sorted::new(self, axis, false, fractions.as_constant())?.quantile(fractions)
    }

    /// As [`Array::quantile`], but without the NaNs. The axes of `fractions` are the fastest.
    pub fn quantile_skipping_nan(
        &self,
        fractions: impl Into<Operand>,
        axis: Option<isize>,
    ) -> Result<Array> {
        let fractions = fractions.into();
        let own_axes = fractions.as_array().map(Array::rank);
        // NumPy's type then depends on whether the first line has a number.
        if own_axes.is_some() && self.dtype == Scalar::F32.into() {
            return Err(Error::unsupported("this quantile of float32"));
        }
        let sorted = Sorted::new(self, axis, true, fractions.as_constant())?;
        sorted.quantile_in_order(fractions, own_axes.unwrap_or(0))
    }

    /// [`Array::quantile`] for each fraction, from one sort.
    pub fn quantiles(&self, fractions: &[f64], axis: Option<isize>) -> Result<Vec<Array>> {
        if let &[only] = fractions {
            return Ok(vec![self.quantile(only, axis)?]);
        }
        let sorted = Sorted::new(self, axis, false, None)?;
        fractions.iter().map(|&fraction| sorted.quantile(fraction.into())).collect()
    }
}

impl Sorted {
    /// `only` is the fraction of the one quantile that will be read, if that is known.
    fn new(
        array: &Array,
        axis: Option<isize>,
        skips_nan: bool,
        only: Option<f64>,
    ) -> Result<Sorted> {
        let lines = match axis {
            Some(axis) => array.closed()?.with_axis_last(array.axis(axis)?).0,
            None => array.closed()?.flattened()?,
        };
        if let (Some(fraction @ 0.0..=1.0), &[(LEAST_NARROWED..)]) = (only, lines.shape())
            && lines.dtype.number()? != Scalar::Bool
        {
            return Sorted::narrowed(&lines, fraction, skips_nan);
        }
        let lines = lines.along(-1, SORT)?.array("x")?;
        let (last, len) = (lines.rank() - 1, lines.shape()[lines.rank() - 1] as i64);
        let counts = if skips_nan && lines.dtype.scalar().is_float() {
            map("$a == $a", Scalar::Bool, [&lines])?.sum(&[-1])?
        } else {
            // A NaN comes last, and leaves nothing to count.
            map(
                "select($a == $a, $b, 0L)",
                Scalar::I64,
                [&lines.at(last, -1)?, &Array::scalar(len)],
            )?
        };
        Ok(Sorted { lines, counts, is_narrowed: false })
    }

    fn narrowed(line: &Array, fraction: f64, skips_nan: bool) -> Result<Sorted> {
        let code = format!(
            "|v, q| {} let count = select({skips_nan} | (count == len(v)), count, 0L); \
             {{map([low, high], |x| select(count > 0L, x, {}(1e999 - 1e999))), [count]}}",
            neighbours_code(line.shape()[0]),
            line.dtype.scalar(),
        );
        let found = Object::fragment(&code, [&line.to_vector()?, &Object::new(fraction)])?;
        let field = |code, shape| {
            Ok::<_, Error>(Array::from_vector(Object::fragment(code, [&found])?, shape))
        };
        Ok(Sorted {
            lines: field("|it| it.$0", &[2])?,
            counts: field("|it| it.$1", &[])?,
            is_narrowed: true,
        })
    }

    /// The element of each line at an index, and the next one.
    fn neighbours(&self, below: &Array) -> Result<[Array; 2]> {
        if self.is_narrowed {
            return Ok([self.lines.at(0, 0)?, self.lines.at(0, 1)?]);
        }
        Ok([self.element(below)?, self.element(&map("$a + 1L", Scalar::I64, [below])?)?])
    }

    /// The element of each line at an index that is cut to those that count. If none does, it is the
    /// last, which is NaN.
    fn element(&self, indices: &Array) -> Result<Array> {
        let last = self.lines.rank() - 1;
        let ends = Array::positions(Layout::contiguous(self.lines.shape())).at(last, -1)?;
        let last_index = Array::scalar(self.lines.shape()[last] as i64 - 1);
        let from_end = "select($b == 0L, 0L, min($a, $b - 1L) - $c)";
        let from_end = map(from_end, Scalar::I64, [indices, &self.counts, &last_index])?;
        let scalar = self.lines.dtype.scalar();
        consult("peek($c, $a + $b)", scalar, [&from_end, &ends], &self.lines.packed()?, GATHER_COST)
    }

    fn median(&self) -> Result<Array> {
        let [below, above] =
            self.neighbours(&map("($a - 1L) / 2L", Scalar::I64, [&self.counts])?)?;
        let middle = "select($c % 2L == 1L, $R($a), ($R($a) + $R($b)) / $R(2))";
        map(middle, self.float_type(), [&below, &above, &self.counts])
    }

    fn quantile(&self, fractions: Operand) -> Result<Array> {
        self.quantile_in_order(fractions, 0)
    }

    /// The first `fast_axes` axes of the result are the fastest in memory.
    fn quantile_in_order(&self, fractions: Operand, fast_axes: usize) -> Result<Array> {
        let (dtype, strong) = (self.lines.dtype, fractions.as_array());
        // A NaN in single floats keeps their type, but only as a scalar.
        let has_two_types = dtype == Scalar::F32.into()
            && strong.is_some_and(|strong| strong.rank() + self.counts.rank() == 0);
        if dtype == Scalar::Bool.into()
            || has_two_types
            || strong.is_some_and(|strong| strong.dtype != Scalar::F64.into())
        {
            return Err(Error::unsupported(format_args!("this quantile of {dtype}")));
        }
        let (result, constant) = (
            if strong.is_some() { Scalar::F64 } else { self.float_type() },
            fractions.as_constant(),
        );
        if constant.is_some_and(|fraction| !(0.0..=1.0).contains(&fraction)) {
            return Err(Error::Invalid(Check::Fraction.failure().into()));
        }
        let fractions = fractions.to_array(Scalar::F64.into())?;
        let each = fractions.followed_by(self.counts.shape())?;
        let places = map("f64($a - 1L) * max($b, 0.0)", Scalar::F64, [&self.counts, &each])?;
        let [below, above] = self.neighbours(&map("i64(floor($a))", Scalar::I64, [&places])?)?;
        let between = "let gap = $R($b - $a); let t = $c - floor($c); \
            select(t < 0.5, $R($a) + gap * $R(t), $R($b) - gap * $R(1.0 - t))";
        let found = map(between, result, [&below, &above, &places])?;
        let order: Dims<_> = (fast_axes..found.rank()).chain(0..fast_axes).collect();
        let found = found.copy_in_order(&order)?;
        if constant.is_some() {
            return Ok(found);
        }
        let are_fractions = map("($a >= 0.0) & ($a <= 1.0)", Scalar::Bool, [&fractions])?.all()?;
        Ok(found.checked(Check::Fraction, are_fractions))
    }

    fn float_type(&self) -> Scalar {
        Some(self.lines.dtype.scalar()).filter(|scalar| scalar.is_float()).unwrap_or(Scalar::F64)
    }
}

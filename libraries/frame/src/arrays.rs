//! Columns to and from the arrays of `weld-array`, with which they fuse.

use weld::Context;
use weld_array::{Array, DType, Layout};

use crate::error::unsupported;
use crate::plan::{Expr, Planner, Question, Rows, Shared, formula};
use crate::{Backing, Column, Error, Frame, Result, Type};

/// An array that a frame's work gives.
#[derive(Clone)]
pub struct LazyArray {
    array: Array,
    vector: Shared,
    column: Option<Column>,
}

impl LazyArray {
    fn new(vector: Shared, dtype: DType, rows: Option<&Rows>, row: &[usize]) -> LazyArray {
        let vector = vector.private();
        let own = vector.clone();
        let make = move || Ok(Planner::new(&Context::new()).object(&own)?);
        let count = rows.and_then(Rows::known_count);
        let shape: Vec<_> = count.into_iter().chain(row.iter().copied()).collect();
        let array = Array::later(dtype, &shape, rows.is_some() && count.is_none(), make);
        LazyArray { array, vector, column: None }
    }

    /// The array. Unless it has been prepared, its stages run in a default context.
    pub fn array(&self) -> &Array {
        &self.array
    }

    /// The column whose values it has, if it has one axis.
    pub fn column(&self) -> Option<&Column> {
        self.column.as_ref()
    }

    /// Plans its work, for a program that this planner runs.
    pub fn prepare(&self, planner: &Planner<'_>) -> Result<()> {
        planner.object(&self.vector).map(drop)
    }
}

impl Column {
    /// An array of one axis whose length is known, read in place.
    pub fn from_array(array: &Array) -> Result<Column> {
        match *array.shape() {
            [len] if !array.is_open() => Column::on_rows(&Rows::scan(len), array),
            _ => unsupported("a column of this array"),
        }
    }

    fn on_rows(rows: &Rows, array: &Array) -> Result<Column> {
        let layout = array.layout();
        let value = match layout.strides[0] {
            // A column of a table in row order is read where it lies.
            stride if array.is_evaluated() && !layout.is_contiguous() && layout.size() > 1 => {
                let all = array.with_layout(Layout::contiguous(&[layout.span().end as usize]))?;
                let [first, stride] =
                    [layout.offset, stride].map(|number| Expr::literal(number as i64));
                Expr::read(
                    &Shared::of_array(&all),
                    &formula!("$a + $b * $c", first, rows.rank(), stride),
                )
            }
            _ => Expr::read(&Shared::of_array(array), &rows.rank()),
        };
        Column::new(rows, Type::number(array.dtype(), Backing::NumPy), value, None)
    }

    /// The same values as a nullable column, which is missing where `mask` is true.
    pub fn masked(&self, mask: &Column) -> Result<Column> {
        mask.check_rows(&self.rows)?;
        let ty = Type { backing: Backing::Masked, ..self.ty.clone() };
        Column::new(&self.rows, ty, self.value.clone(), Some(mask.truth()?.not()))
    }

    fn as_numpy(&self) -> Result<(Column, DType)> {
        let own = if self.ty.numeric().is_some() { &self.unmasked()? } else { self };
        let own = own.decided()?.into_owned();
        match own.ty.dtype().filter(|_| own.ty.backing == Backing::NumPy) {
            Some(dtype) => Ok((own, dtype)),
            None => own.refuse("making an array"),
        }
    }

    /// Numbers, or NumPy's times, as an array of one axis.
    pub fn to_array(&self) -> Result<LazyArray> {
        let (own, dtype) = self.as_numpy()?;
        let array = LazyArray::new(own.rows.vector(&own.value), dtype, Some(&own.rows), &[]);
        Ok(LazyArray { column: Some(own), ..array })
    }

    /// The only value of a column, as an array of no axes. It is taken to be there.
    pub fn to_scalar(&self) -> Result<LazyArray> {
        match (self.ty.dtype(), self.rows.known_count()) {
            (Some(dtype), Some(1)) => {
                Ok(LazyArray::new(self.rows.vector(&self.value), dtype, None, &[]))
            }
            _ => self.refuse("making a scalar"),
        }
    }
}

impl Frame {
    /// An array of one axis as a column of these rows, of which it must have the length.
    pub fn column_of(&self, array: &Array) -> Result<Column> {
        if array.rank() != 1 {
            return unsupported("a column of this array");
        }
        if array.is_open() && !array.is_evaluated() {
            return Err(Error::NeedsValues("the length of the array is not known"));
        }
        let array = array.settled();
        self.check_len(array.shape()[0])?;
        Column::on_rows(&self.rows, &array)
    }

    pub(crate) fn check_len(&self, len: usize) -> Result<()> {
        let differs = || {
            let differs = formula!("$a != $b", self.rows.count(), Expr::literal(len as i64));
            Question::new(&self.rows, differs).ask()
        };
        match self.known_len().map_or_else(differs, |own| Ok(own != len))? {
            true => Err(Error::Invalid(format!("{len} values do not fit the rows"))),
            false => Ok(()),
        }
    }

    /// Columns of NumPy's numbers as an array of two axes, in their common type.
    pub fn to_array(&self) -> Result<LazyArray> {
        if self.columns.iter().any(|(_, column)| column.ty.backing != Backing::NumPy) {
            return unsupported("an array of objects");
        }
        let columns = self.columns.iter().map(|(_, column)| Ok(column.as_numpy()?.0));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let Some(scalar) = Type::common(columns.iter().map(Column::ty))?.numeric() else {
            return unsupported("an array of two axes with times");
        };
        let fields = columns.iter().map(|column| formula!(format!("{scalar}($a)"), column.value));
        let records = self.rows.vector(&Expr::structure(fields.collect()));
        let merges = (0..columns.len()).map(|at| format!("let b = merge(b, e.${at}); "));
        let code =
            format!("|v| result(for(v, appender, |b, i, e| {}b))", merges.collect::<String>());
        Ok(LazyArray::new(
            Shared::code(code, &[&records]),
            scalar.into(),
            Some(&self.rows),
            &[columns.len()],
        ))
    }
}

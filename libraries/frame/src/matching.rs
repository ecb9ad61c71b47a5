//! Finding each value among a few others: `isin`, `map`, `cut`, and tables for categories.

use weld::Scalar;
use weld_array::{Array, Side};

use crate::plan::{Expr, Id, Order, Shared, Sink, formula};
use crate::text::begins_with;
use crate::value::MOST_EXACT;
use crate::{Backing, Column, Kind, Result, Type, Value};

/// More values are looked up in a dictionary, and more edges searched.
const MOST_COMPARED: usize = 12;
const LOOKUP_COST: f32 = 2.0 * crate::plan::COSTLY;

impl Column {
    /// A column of those values that this type holds.
    pub fn of_values(values: &[Value], ty: &Type) -> Result<Column> {
        let column = Column::listing(values, &ty.in_utc())?.identified_by(&format!("{values:?}"));
        Ok(Column { ty: ty.clone(), ..column })
    }

    /// A small table, with a text that tells it from all others of its type. What has been found out
    /// about one with the same text then holds for it too.
    pub fn identified_by(&self, contents: &str) -> Column {
        let known = |part: &Expr, is_value: bool| {
            let (vector, id) =
                (self.rows.vector(part), Id::of((contents, self.ty.to_string(), is_value)));
            let vector = Shared::new(id, vector.depth, move |planner| planner.object(&vector));
            Expr::read(&vector.kept(), &self.rows.rank())
        };
        let valid = self.valid.as_ref().map(|valid| known(valid, false));
        Column { value: known(&self.value, true), valid, ..self.among(&self.rows) }
    }

    /// Whether each value is one of `values`, of which none is missing or a column.
    pub fn is_among(&self, values: &[Value]) -> Result<Column> {
        let own = self.decided()?;
        let mut tests = Vec::new();
        for value in values {
            let is_comparable = match (value, own.ty.numeric()) {
                (&Value::Int(number), Some(scalar)) => {
                    scalar != Scalar::Bool && number.abs() < MOST_EXACT
                }
                (Value::Float(number), Some(scalar)) => scalar.is_float() && !number.is_nan(),
                (Value::Bool(_), Some(scalar)) => scalar == Scalar::Bool,
                (Value::Text(_), _) => own.ty.is_text(),
                // pandas rounds a moment that the unit does not hold.
                (Value::Time(..), _) => value.held_by(&own.rows, &own.ty).is_ok(),
                _ => false,
            };
            if !is_comparable {
                return own.refuse("finding this value in a column");
            }
            // A value that the type does not hold equals none of the column's.
            let equals = |held: Column| match value {
                Value::Text(piece) => begins_with(&own.value, piece, true),
                _ => formula!("$a == $b", own.value, held.value),
            };
            tests.extend(value.held_by(&own.rows, &own.ty).ok().map(equals));
        }
        if tests.len() > MOST_COMPARED {
            return own.is_in(&Column::of_values(values, &own.ty)?);
        }
        let is_among = Expr::any(tests).unwrap_or_else(|| formula!("false"));
        own.hashable()?.as_membership(is_among.and(own.valid.clone()))
    }

    /// Whether each value is in a column with other rows. A missing one is if that has one too.
    pub fn is_in(&self, values: &Column) -> Result<Column> {
        let (own, values) = (self.decided()?, values.decided()?);
        let may_miss = own.valid.is_some() && values.valid.is_some();
        let is_plain = own.ty.backing == Backing::NumPy && values.ty.backing == Backing::NumPy;
        if !is_plain && (may_miss || own.ty != values.ty) {
            return own.refuse("finding these values in a column");
        }
        own.as_membership(own.position_in(&values)?.field(0))
    }

    fn as_membership(&self, is_among: Expr) -> Result<Column> {
        let is_masked = self.ty.backing == Backing::Masked && !self.ty.is_text();
        let backing = if is_masked { Backing::Masked } else { Backing::NumPy };
        Column::new(&self.rows, Type::number(Scalar::Bool, backing), is_among, None)
    }

    /// Whether each value is among `keys`, and the handle of the first row that has it.
    fn position_in(&self, keys: &Column) -> Result<Expr> {
        let [own, theirs] = self.keys_with(keys)?;
        let entry = Expr::structure(vec![theirs, keys.rows.handle()]);
        let table =
            Sink::new(formula!("dictmerger[?, i64, min]"), entry).over(&keys.rows, Order::Any);
        Ok(formula!("optlookup($a, $b)", Expr::shared(&table.kept()), own).costly(LOOKUP_COST))
    }

    /// Keys of one type that are equal where the values are, or where both are missing.
    pub(crate) fn keys_with(&self, other: &Column) -> Result<[Expr; 2]> {
        let own =
            [self.hashable()?.decided()?.into_owned(), other.hashable()?.decided()?.into_owned()];
        let are_all = |test: &dyn Fn(&Type) -> bool| own.iter().all(|column| test(&column.ty));
        let holds_both = |&to: &Scalar| {
            are_all(&|ty| {
                ty.is_number() && ty.dtype().is_some_and(|it| it.casts_exactly(to.into()))
            })
        };
        let common = match [Scalar::I64, Scalar::F64].into_iter().find(holds_both) {
            _ if own[0].ty.kind == own[1].ty.kind || are_all(&Type::is_text) => None,
            None if are_all(&|ty| ty.numeric().is_some_and(Scalar::is_integer)) => {
                Some(Scalar::U64)
            }
            None => return self.refuse(format_args!("matching {} with a column", other.ty)),
            common => common,
        };
        let may_miss = own.iter().any(|column| column.valid.is_some());
        let converted = |column: &Column| {
            let new =
                common.map_or(Ok(column.clone()), |to| column.mapped(|it| it.cast(to.into())))?;
            Ok::<_, crate::Error>(Column { valid: column.present().filter(|_| may_miss), ..new })
        };
        let pair = [converted(&own[0])?, converted(&own[1])?];
        Ok([0, 1].map(|at| {
            let key = pair[at].key(&pair[1 - at], may_miss);
            let is_negative = || formula!("f64($a) < 0.0", own[at].value).and(own[at].present());
            if common == Some(Scalar::U64) {
                Expr::structure(vec![key, is_negative()])
            } else {
                key
            }
        }))
    }

    /// NumPy's numbers that were made of `source`, in the type that pandas 3.1 gives them.
    pub fn nullable_like(&self, source: &Column) -> Result<Column> {
        let is_plain = source.ty.backing == Backing::NumPy;
        let Some(own) = self.ty.numeric().filter(|_| !is_plain || source.ty.is_text()) else {
            return Ok(self.clone());
        };
        let backing = if source.ty.is_text() { Backing::Arrow } else { source.ty.backing };
        let has_any = match self.present().filter(|_| backing == Backing::Masked) {
            None => self.has_rows()?,
            present => self.has_row(present)?,
        };
        if !has_any {
            return Column::missing(&self.rows, &source.ty);
        }
        if is_plain {
            return Ok(self.clone());
        }
        let wide = if own == Scalar::Bool { self.clone() } else { self.decided()?.into_owned() };
        let own = wide.ty.numeric().expect("they are numbers");
        let wide = wide.retyped(Type::number(own, backing))?;
        match source.ty.numeric() {
            Some(to) if to.is_integer() && own.is_integer() => wide.narrowed_if_all_fit(to),
            Some(Scalar::F32) if own.is_float() => {
                let is_far =
                    formula!("abs(f64(f32($a)) - f64($a)) > 5e-4", wide.value).and(wide.present());
                match backing == Backing::Masked && wide.has_row(is_far)? {
                    true => Ok(wide),
                    false => wide.mapped(|array| array.cast(Scalar::F32.into())),
                }
            }
            _ if own.size() == 8 && own != Scalar::U64 || own == Scalar::Bool => Ok(wide),
            _ => self.refuse("making a nullable column"),
        }
    }

    /// The value that stands beside each of its own among `keys`, or else a missing one.
    pub fn translated(&self, keys: &Column, values: &Column) -> Result<Column> {
        values.check_rows(&keys.rows)?;
        let is_float = self.ty.numeric().is_some_and(Scalar::is_float);
        let hit = self.position_in(&if is_float && keys.ty.is_number() {
            keys.as_floats(Scalar::F64)?
        } else {
            keys.clone()
        })?;
        values
            .moved(&self.rows, &keys.rows.address_of_handle(&hit.field(1)))?
            .only_where(&hit.field(0))
    }

    /// For categories, the row of `table` at each code. A row more is for a missing value.
    pub fn by_category(&self, table: &Column) -> Result<Column> {
        match self.ty.kind {
            Kind::Category { count, .. } if table.rows.known_count() >= Some(count) => {
                let last = Expr::literal(count as i64);
                table.moved(
                    &self.rows,
                    &[formula!("select(i64($a) < 0L, $b, i64($a))", self.value, last)],
                )
            }
            _ => self.refuse("a table for the categories"),
        }
    }

    /// For an opaque column, the rows of `values` at its positions.
    pub fn read_from(&self, values: &Column) -> Result<Column> {
        match self.ty.kind {
            Kind::Opaque(_) => values.moved(&self.rows, std::slice::from_ref(&self.value)),
            _ => self.refuse("reading the positions"),
        }
    }

    /// Signed integers as codes of categories, or the reverse.
    pub fn recoded(&self, ty: Type) -> Result<Column> {
        let (own, is_code) =
            (self.decided()?, |ty: &Type| ty.scalar().is_some_and(Scalar::is_signed));
        match ty.scalar().filter(|_| is_code(&ty) && is_code(&own.ty) && own.valid.is_none()) {
            Some(scalar) => {
                Column::new(&own.rows, ty, formula!(format!("{scalar}($a)"), own.value), None)
            }
            None => own.refuse("making codes"),
        }
    }

    /// The number of the bin that each value is in, or -1. `edges` ascend. A bin has its right edge
    /// or else its left, and the first may have both.
    pub fn bins(&self, edges: &[f64], has_right: bool, has_lowest: bool) -> Result<Column> {
        let own = self.decided()?;
        let is_exact =
            edges.iter().all(|edge| edge.is_infinite() || edge.abs() < MOST_EXACT as f64);
        if !own.ty.is_number() || !is_exact || edges.len() < 2 || !edges.is_sorted_by(|a, b| a < b)
        {
            return own.refuse("cutting a column");
        }
        let (value, count) = (formula!("f64($a)", own.value), Expr::literal(edges.len() as i64));
        let passed = if edges.len() <= MOST_COMPARED {
            let text = if has_right { "$a + i64($b > $c)" } else { "$a + i64($b >= $c)" };
            let step = |sum: Expr, &edge| formula!(text, sum, value, Expr::literal(edge));
            edges.iter().fold(formula!("0L"), step)
        } else {
            let edges = Expr::shared(&Shared::of_array(&Array::from_vec(edges.to_vec())));
            formula!(if has_right { Side::Left } else { Side::Right }.search(), value, edges)
        };
        let is_lowest = has_lowest.then(|| formula!("$a == $b", value, Expr::literal(edges[0])));
        let passed = is_lowest.map_or(passed.clone(), |it| it.select(&formula!("1L"), &passed));
        let is_inside = formula!("$a < $b", passed, count).and(own.present());
        Column::plain(
            &own.rows,
            Scalar::I64,
            formula!("select($a, $b - 1L, -1L)", is_inside, passed),
        )
    }
}

//! Operators, comparisons and NumPy's element-wise functions, with each backing's rules.

mod arrow;

use weld::Scalar;
use weld_array::{DType, TimeUnit, Ufunc};

use crate::error::unsupported;
use crate::plan::{Expr, Question, Rows, formula};
use crate::text::begins_with;
use crate::value::by_numpy;
use crate::{Backing, Column, Host, Kind, Result, Type, Value};

/// What comparing two texts costs, where reading a number is 1.
const TEXT_COMPARISON_COST: f32 = 2.0 * crate::plan::COSTLY;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl Comparison {
    /// With NumPy's names and Weld's operators.
    const ALL: [(Comparison, &str, &str); 6] = [
        (Comparison::Equal, "equal", "=="),
        (Comparison::NotEqual, "not_equal", "!="),
        (Comparison::Less, "less", "<"),
        (Comparison::LessEqual, "less_equal", "<="),
        (Comparison::Greater, "greater", ">"),
        (Comparison::GreaterEqual, "greater_equal", ">="),
    ];

    fn named(name: &str) -> Option<Comparison> {
        Comparison::ALL.iter().find(|all| all.1 == name).map(|all| all.0)
    }
}

/// The operands of one operation, with types that are certain.
struct Operands {
    rows: Rows,
    backing: Backing,
    values: Vec<Value>,
}

impl Column {
    /// Whether each value compares so with `other`.
    pub fn compare(&self, comparison: Comparison, other: impl Into<Value>) -> Result<Column> {
        self.apply(Comparison::ALL[comparison as usize].1, other)
    }

    /// [`Column::function`] of this column and another operand.
    pub fn apply(&self, name: &str, other: impl Into<Value>) -> Result<Column> {
        Column::function(name, &[self.into(), other.into()])
    }

    /// NumPy's element-wise function of this name, as pandas has it: `add`, `less`, `bitwise_and`,
    /// `sqrt` and so on. At least one operand is a column.
    pub fn function(name: &str, operands: &[Value]) -> Result<Column> {
        let Some(ufunc) = Ufunc::named(name) else { return unsupported(name) };
        let operands = Operands::of(operands)?;
        let zone = operands.columns().find_map(|column| match &column.ty.kind {
            Kind::Zoned { zone, .. } => Some(zone),
            _ => None,
        });
        match Comparison::named(name) {
            _ if let Some(zone) = zone => operands.in_zones(name, zone),
            Some(comparison) => operands.compared(comparison),
            None if operands.values.iter().all(is_bool) => operands.logical(name),
            None if operands.columns().any(|column| column.ty.is_time()) => {
                operands.on_times(ufunc)
            }
            // Unlike arithmetic, a change of sign leaves a NaN one.
            None if let ("negative" | "absolute", [Value::Column(only)]) =
                (name, &operands.values[..])
                && only.own_nan().is_some() =>
            {
                only.mapped(|array| ufunc.apply(&[array.clone().into()]))
            }
            None if operands.backing == Backing::Arrow => operands.on_arrow(ufunc),
            None => operands.on_numbers(ufunc),
        }
    }

    /// Rounded to a number of decimals, with ties to even. Only floats change.
    pub fn round(&self, decimals: i32) -> Result<Column> {
        let own = self.decided()?;
        match own.ty.numeric() {
            Some(scalar) if scalar.is_float() && own.ty.backing != Backing::Arrow => {
                let Column { rows, ty, value, valid, .. } = own.mapped(|it| it.round(decimals))?;
                Column::computed(&rows, ty, value, valid)
            }
            Some(scalar) if scalar.is_float() || decimals < 0 => own.refuse("this rounding"),
            _ => own.readable().cloned(),
        }
    }

    /// The values that NumPy's rules give, with the same ones missing.
    pub(crate) fn mapped(
        &self,
        work: impl FnOnce(&weld_array::Array) -> weld_array::Result<weld_array::Array>,
    ) -> Result<Column> {
        let work =
            |operands: &[weld_array::Operand]| work(operands[0].as_array().expect("a column"));
        let (dtype, value) = by_numpy(&[&self.into()], work)?;
        Column::new(&self.rows, Type::number(dtype, self.ty.backing), value, self.valid.clone())
    }
}

impl Operands {
    fn of(values: &[Value]) -> Result<Operands> {
        let columns: Vec<_> = values.iter().filter_map(Value::as_column).collect();
        let Some(first) = columns.first() else { return unsupported("an operation on no column") };
        columns.iter().try_for_each(|column| column.readable()?.check_rows(&first.rows))?;
        let backing = columns.iter().map(|column| column.ty.backing).fold(Backing::NumPy, Ord::max);
        let decided = |value: &Value| match value {
            Value::Column(column) => Ok(Value::Column(column.decided()?.into_owned())),
            other => Ok(other.clone()),
        };
        let values = values.iter().map(decided).collect::<Result<_>>()?;
        Ok(Operands { rows: first.rows.clone(), backing, values })
    }

    fn columns(&self) -> impl Iterator<Item = &Column> {
        self.values.iter().filter_map(Value::as_column)
    }

    fn refuse<T>(&self, name: &str) -> Result<T> {
        let types: Vec<_> = self.columns().map(|column| column.ty.to_string()).collect();
        unsupported(format_args!("`{name}` of {}", types.join(" and ")))
    }

    /// Where all operands have a value, if the result has a mask to say so. Arrow takes NaN for null.
    fn valid(&self) -> Option<Expr> {
        let valid = |column: &Column| match self.backing {
            Backing::Arrow => column.present(),
            _ => column.valid.clone(),
        };
        Expr::all(self.columns().filter_map(valid))
    }

    fn by_numpy(&self, ufunc: &Ufunc) -> Result<(DType, Expr)> {
        if self.backing != Backing::NumPy && self.values.iter().any(Value::is_missing) {
            return unsupported("a missing operand of a nullable column");
        }
        by_numpy(&self.values.iter().collect::<Vec<_>>(), |operands| ufunc.apply(operands))
    }

    /// Fails if `condition` holds for any row with values.
    fn exclude(&self, condition: Expr, what: &str) -> Result<()> {
        match Question::new(&self.rows, condition.and(self.valid())).ask()? {
            true => unsupported(what),
            false => Ok(()),
        }
    }

    fn finished(&self, (dtype, value): (DType, Expr)) -> Result<Column> {
        Column::computed(&self.rows, Type::number(dtype, self.backing), value, self.valid())
    }

    /// With each column changed.
    fn changed(&self, change: impl Fn(&Column) -> Result<Column>) -> Result<Vec<Value>> {
        let each = |value: &Value| {
            value.as_column().map_or(Ok(value.clone()), |it| change(it).map(Value::Column))
        };
        self.values.iter().map(each).collect()
    }

    /// Where a divisor is zero, pandas makes doubles of the result to hold an infinity or a NaN.
    fn divided(&self, name: &str, result: Column) -> Result<Column> {
        let is_masked_integer = |it: &Column| it.ty.backing == Backing::Masked && !is_float(it);
        if self.values[0].as_column().is_some_and(is_masked_integer) {
            return Ok(result);
        }
        if self.values.iter().any(|value| matches!(value, Value::Lazy(_))) {
            return Err(crate::Error::NeedsValues("the type depends on a number"));
        }
        let [dividend, divisor] =
            [self.values[0].to_column(&self.rows)?, self.values[1].to_column(&self.rows)?];
        let is_zero = formula!("!bool($a)", divisor.value).and(dividend.present());
        // It would also look at what a mask hides.
        let is_known_not_zero = match self.values[1] {
            Value::Int(number) => number != 0,
            Value::Float(number) => number != 0.0,
            _ => false,
        };
        if is_known_not_zero {
            return Ok(result);
        }
        let hides = |it: &Column| {
            Ok::<_, crate::Error>(it.ty.backing == Backing::Masked && it.has_missing()?)
        };
        if hides(&divisor)?
            || (hides(&dividend)? && divisor.has_row(formula!("!bool($a)", divisor.value))?)
        {
            return self.refuse(name);
        }

        // A remainder by the number zero is a double even if there are no rows.
        let has_zero = || match name {
            "remainder" => Question::new(&self.rows, is_zero.clone()).ask(),
            _ => result.has_row(is_zero.clone()),
        };
        if !has_zero()? {
            return Ok(result);
        }
        let special = if name == "remainder" { "0.0 / 0.0" } else { "f64($c) / f64($d)" };
        let text = format!("select($a, {special}, f64($b))");
        self.finished((
            Scalar::F64.into(),
            formula!(text, is_zero, result.value, dividend.value, divisor.value),
        ))
    }

    /// Moments in time zones meet in UTC, and a moment that results is in the first one's zone.
    fn in_zones(&self, name: &str, zone: &Host) -> Result<Column> {
        if self.columns().any(|column| matches!(column.ty.dtype(), Some(DType::DateTime(_)))) {
            return self.refuse(name);
        }
        let result = Column::function(name, &self.changed(Column::in_utc)?)?;
        match result.ty.dtype() {
            Some(DType::DateTime(_)) => result.in_zone(zone.clone()),
            _ => Ok(result),
        }
    }

    fn on_numbers(&self, ufunc: &Ufunc) -> Result<Column> {
        let result = self.by_numpy(ufunc)?;
        let scalar = result.0.scalar();
        match (ufunc.name, self.backing, self.values.last()) {
            ("floor_divide" | "remainder", ..) if scalar.is_integer() => {
                return self.divided(ufunc.name, self.finished(result)?);
            }
            ("floor_divide", ..) if scalar == Scalar::F32 => {
                return self.divided(ufunc.name, self.finished(result)?);
            }
            // A power of 1, or to 0, is not missing.
            ("power", Backing::Masked, Some(exponent)) => match *exponent {
                Value::Int(1..) => {}
                Value::Float(number) if number != 0.0 => {}
                _ => return self.refuse(ufunc.name),
            },
            (name, Backing::Masked, _) if name.starts_with("bitwise") => return self.refuse(name),
            _ => {}
        }
        self.finished(result)
    }

    fn on_times(&self, ufunc: &Ufunc) -> Result<Column> {
        let operands = self.in_one_unit(ufunc.name, true)?;
        let (dtype, value) = operands.by_numpy(ufunc)?;
        let is_alike =
            |value: &Value| unit_of(value) == dtype.unit() && dtype.unit() != Some(TimeUnit::Day);
        // Arrow would compute with NumPy's *not a time*.
        let is_mixed = self.columns().any(|column| column.ty.backing != self.backing);
        if self.backing != Backing::NumPy && (is_mixed || !self.values.iter().all(is_alike)) {
            return self.refuse(ufunc.name);
        }
        if dtype.unit() == Some(TimeUnit::Nanosecond) && ufunc.arity == 2 {
            let [a, b] = [0, 1].map(|at| operands.values[at].as_column().expect("a column"));
            let sign = if ufunc.name == "add" { '+' } else { '-' };
            let is_far =
                formula!(format!("abs(f64($a) {sign} f64($b)) > 9.2e18"), a.value, b.value);
            operands.exclude(is_far.and(a.present()).and(b.present()), "an overflow of times")?;
        }
        operands.finished((dtype, value))
    }

    /// Two times as columns of one unit. In arithmetic a value with a finer unit decides the result's.
    fn in_one_unit(&self, name: &str, is_arithmetic: bool) -> Result<Operands> {
        let Some(units) = self.values.iter().map(unit_of).collect::<Option<Vec<_>>>() else {
            return self.refuse(name);
        };
        let counted =
            self.values.iter().zip(&units).filter(|it| is_arithmetic || it.0.as_column().is_some());
        let unit = *counted.map(|it| it.1).max().expect("there is a column");
        let in_unit = |dtype| match dtype {
            DType::DateTime(_) => DType::DateTime(unit),
            _ => DType::TimeDelta(unit),
        };
        let converted = |value: &Value| match value {
            Value::Column(column) => column.in_unit(unit),
            &Value::Time(dtype, _) => {
                value.held_by(&self.rows, &Type::number(in_unit(dtype), Backing::NumPy))
            }
            _ => unreachable!("they are times"),
        };
        let values = self.values.iter().map(|value| converted(value).map(Value::Column));
        Ok(Operands { rows: self.rows.clone(), values: values.collect::<Result<_>>()?, ..*self })
    }

    /// Missing booleans follow Kleene's logic.
    fn logical(&self, name: &str) -> Result<Column> {
        let columns = self.values.iter().map(|value| value.to_column(&self.rows));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let values = || columns.iter().map(|column| column.value.clone());
        let is_known = |truth: bool| {
            let is_so =
                |column: &Column| if truth { column.value.clone() } else { column.value.not() };
            Expr::any(columns.iter().map(|column| is_so(column).and(column.valid.clone())))
        };
        let is_plain = self.backing == Backing::NumPy;
        let (value, decides) = match name {
            // pandas gives the left one's type, or an error for a null on the right.
            _ if self.backing == Backing::Arrow && columns[0].ty.backing == Backing::Masked => {
                return self.refuse(name);
            }
            "bitwise_and" => (Expr::all(values()), is_known(false)),
            "bitwise_or" => (is_known(true), is_known(true)),
            "logical_and" if is_plain => (Expr::all(values()), None),
            "logical_or" if is_plain => (Expr::any(values()), None),
            "bitwise_xor" => (Some(Expr::formula("$a ^ $b", values().collect())), None),
            "invert" => (Some(columns[0].value.not()), None),
            "logical_not" if is_plain => (Some(columns[0].value.not()), None),
            _ => return self.refuse(name),
        };
        let valid = self.valid().map(|valid| valid.or(decides));
        let ty = Type::number(Scalar::Bool, self.backing);
        Column::new(&self.rows, ty, value.expect("there is an operand"), valid)
    }

    fn compared(&self, comparison: Comparison) -> Result<Column> {
        let (_, name, operator) = Comparison::ALL[comparison as usize];
        let (first, ufunc) =
            (self.columns().next().expect("one"), Ufunc::named(name).expect("known"));
        let operands = match first.ty.kind {
            Kind::Text { .. } => return self.compared_texts(comparison, name, operator),
            _ if first.ty.is_time() => &self.in_one_unit(name, false)?,
            _ if self.backing == Backing::Arrow && !self.values.iter().all(is_bool) => {
                &self.in_arrow_type(name, false)?.1
            }

            _ => self,
        };
        let mut result = operands.finished(operands.by_numpy(ufunc)?)?;
        // Beside a mask, NumPy's NaN is missing too.
        if self.backing == Backing::Masked {
            result.valid = Expr::all(self.columns().filter_map(Column::present));
        }
        Ok(result)
    }

    fn compared_texts(&self, comparison: Comparison, name: &str, operator: &str) -> Result<Column> {
        let texts = self.values.iter().map(|value| value.to_column(&self.rows));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        if !texts.iter().all(|column| column.ty.is_text()) {
            return self.refuse(name);
        }
        let holds = match (&self.values[..], comparison) {
            ([_, Value::Text(piece)], Comparison::Equal) => {
                begins_with(&texts[0].value, piece, true)
            }
            ([_, Value::Text(piece)], Comparison::NotEqual) => {
                begins_with(&texts[0].value, piece, true).not()
            }
            _ => formula!(format!("$a {operator} $b"), texts[0].value, texts[1].value)
                .costly(TEXT_COMPARISON_COST),
        };
        let valid = self.valid();
        match (self.backing, comparison) {
            (Backing::NumPy, Comparison::NotEqual) => {
                Column::plain(&self.rows, Scalar::Bool, holds.or(valid.map(|it| it.not())))
            }
            (Backing::NumPy, _) => Column::plain(&self.rows, Scalar::Bool, holds.and(valid)),
            _ => Column::new(&self.rows, Type::number(Scalar::Bool, Backing::Arrow), holds, valid),
        }
    }
}

fn is_float(column: &Column) -> bool {
    column.ty.numeric().is_some_and(Scalar::is_float)
}

fn unit_of(value: &Value) -> Option<TimeUnit> {
    match value {
        Value::Column(column) => column.ty.dtype()?.unit(),
        Value::Time(dtype, _) => dtype.unit(),
        _ => None,
    }
}

fn is_bool(value: &Value) -> bool {
    match value {
        Value::Column(column) => column.ty.numeric() == Some(Scalar::Bool),
        other => matches!(other, Value::Bool(_)),
    }
}

//! Arithmetic on Arrow's numbers, which have their own promotions and refuse to overflow.

use weld::Scalar;
use weld_array::Ufunc;

use super::Operands;
use crate::plan::{Expr, formula};
use crate::value::MOST_EXACT;
use crate::{Backing, Column, Result, Type, Value};

impl Operands {
    /// The type in which Arrow's operands meet, with each as that. It refuses a cast that loses digits.
    pub(super) fn in_arrow_type(
        &self,
        name: &str,
        is_quotient: bool,
    ) -> Result<(Scalar, Operands)> {
        let scalar_of = |value: &Value| match value {
            Value::Column(column) => column.ty.numeric().filter(|&it| it != Scalar::Bool),
            &Value::Int(number) => i64::try_from(number).ok().map(|_| Scalar::I64),
            Value::Float(number) => (!number.is_nan()).then_some(Scalar::F64),
            _ => None,
        };
        if self.values.iter().any(|value| matches!(value, Value::Lazy(_))) {
            return Err(crate::Error::NeedsValues("the type depends on a number"));
        }
        let Some(scalars) = self.values.iter().map(scalar_of).collect::<Option<Vec<_>>>() else {
            return self.refuse(name);
        };
        let widest = *scalars.iter().max_by_key(|it| (it.is_float(), it.size())).expect("one");
        let common = if is_quotient && !widest.is_float() { Scalar::F64 } else { widest };
        let is_unsigned = |scalar: &Scalar| scalar.is_integer() && !scalar.is_signed();
        if scalars.iter().filter(|&&scalar| scalar != common).any(|scalar| {
            is_unsigned(&common) || (is_unsigned(scalar) && scalar.size() >= common.size())
        }) {
            return self.refuse(name);
        }
        let most_exact = if common == Scalar::F32 { 1 << 24 } else { MOST_EXACT };
        let cast = |(value, &own): (&Value, &Scalar)| match value {
            Value::Column(column) => {
                if common.is_float() && own.is_integer() && own.size() >= common.size() {
                    let is_large =
                        formula!(format!("abs(f64($a)) >= {most_exact}.0"), column.value);
                    self.exclude(is_large, "an Arrow integer that no float holds")?;
                }
                column.mapped(|array| array.cast(common.into())).map(Value::Column)
            }
            &Value::Int(number) if common.is_float() && number.abs() > most_exact => {
                self.refuse(name)
            }
            other => {
                other.held_by(&self.rows, &Type::number(common, Backing::Arrow)).map(Value::Column)
            }
        };
        let values = self.values.iter().zip(&scalars).map(cast).collect::<Result<_>>()?;
        Ok((common, Operands { rows: self.rows.clone(), backing: Backing::Arrow, values }))
    }

    pub(super) fn on_arrow(&self, ufunc: &Ufunc) -> Result<Column> {
        let name = ufunc.name;
        let in_doubles = match name {
            "add" => "f64($a) + f64($b)",
            "subtract" => "f64($a) - f64($b)",
            "multiply" => "f64($a) * f64($b)",
            "negative" => "-f64($a)",
            "absolute" => "abs(f64($a))",
            "divide" | "floor_divide" => "f64($a) / f64($b)",
            "power" => "pow(f64($a), f64($b))",
            _ if name == "remainder"
                || name == "positive"
                || name == "invert"
                || name.starts_with("bitwise") =>
            {
                return self.refuse(name);
            }
            _ => return self.by_way_of_numpy(name),
        };
        let (scalar, operands) = self.in_arrow_type(name, name == "divide")?;
        let values: Vec<_> = operands.columns().map(|it| it.value.clone()).collect();
        if scalar.is_float() {
            let value = match name {
                "floor_divide" => Expr::formula("floor($a / $b)", values),
                _ => operands.by_numpy(ufunc)?.1,
            };
            return operands.finished((scalar.into(), value));
        }
        // A double may round a result to within the range, but no further than to its end.
        let margin = if scalar.size() == 8 { 1.0 - 1e-12 } else { 1.0 };
        let [least, most] = [scalar.least(), scalar.greatest()]
            .map(|end| Expr::literal(end.as_integer().unwrap_or(0) as f64 * margin));
        let overflows =
            formula!("!(($a >= $b) & ($a <= $c))", Expr::formula(in_doubles, values), least, most);
        operands.exclude(overflows, "an overflow of Arrow integers")?;
        match (name, &self.values[..]) {
            ("power", [_, exponent @ Value::Int(0..)]) => {
                let both = Operands {
                    values: vec![operands.values[0].clone(), exponent.clone()],
                    ..operands
                };
                both.finished(both.by_numpy(ufunc)?)
            }
            ("power", _) => self.refuse(name),
            ("floor_divide", [dividend, _]) => {
                let own = dividend.to_column(&self.rows)?.ty.numeric().expect("it is a number");
                let quotient = operands.finished(operands.by_numpy(ufunc)?)?;
                if quotient.fits(own)? {
                    quotient.narrowed_if_all_fit(own)
                } else {
                    self.refuse(name)
                }
            }
            _ => operands.finished(operands.by_numpy(ufunc)?),
        }
    }

    /// For a function that is no operator, pandas converts the columns and then the result.
    fn by_way_of_numpy(&self, name: &str) -> Result<Column> {
        if self
            .columns()
            .any(|column| column.ty.backing == Backing::Masked || !column.ty.is_number())
        {
            return self.refuse(name);
        }
        let result = Column::function(name, &self.changed(Column::unmasked)?)?;
        Column::computed(
            &self.rows,
            Type { backing: Backing::Arrow, ..result.ty },
            result.value,
            None,
        )
    }
}

//! How an element-wise function takes its operands: their types, and the cases with rules of their own.

use weld::Scalar;

use crate::dtype::common_type;
use crate::elementwise::{Args, PLAIN_COST, map, map_costing};
use crate::ufuncs::Typing;
use crate::{Array, Check, DType, Error, Operand, Result, Ufunc};

/// Up to this exponent, the roundings of repeated multiplication stay within those of `pow`.
const MOST_MULTIPLIED_EXPONENT: f64 = 4.0;
const NOT_A_TIME: i64 = i64::MIN;

impl Ufunc {
    /// The function of operands that broadcast.
    pub fn apply(&self, operands: &[Operand]) -> Result<Array> {
        if operands.len() != self.arity {
            return Err(Error::Invalid(format!("{} takes {} operands", self.name, self.arity)));
        }
        let arrays = || operands.iter().filter_map(Operand::as_array);
        if arrays().any(|array| array.dtype.unit().is_some()) {
            return self.on_times(operands);
        }
        let is_signed = |array: &Array| array.dtype.scalar().is_signed();
        if self.typing == Typing::Test
            && arrays().any(|array| array.dtype.scalar() == Scalar::U64)
            && arrays().any(is_signed)
        {
            return self.across_signs(operands);
        }
        let scalar = self.operand_type(operands)?;
        let formula = self.formula(scalar).ok_or_else(|| {
            Error::unsupported(format_args!("{} of {}", self.name, DType::from(scalar)))
        })?;
        let args = operands.iter().map(|operand| operand.to_array(scalar.into()));
        let args: Args = args.collect::<Result<_>>()?;
        if self.name == "power"
            && let Some(power) = constant_power(&args[0], operands[1].as_constant())?
        {
            return Ok(power);
        }
        let exponents = (self.name == "power" && scalar.is_signed()).then(|| args[1].clone());
        let result = match self.typing {
            Typing::Test | Typing::FloatTest => Scalar::Bool,
            Typing::Count => Scalar::U8,
            Typing::Exponent => Scalar::I32,
            _ => scalar,
        };
        let value = map_costing(formula, result, args, PLAIN_COST + self.cost.min(1.2) / 2.0)?;
        let Some(exponents) = exponents.filter(|_| value.layout.size() > 0) else {
            return Ok(value);
        };
        let are_natural = map("$a >= $T(0)", Scalar::Bool, [&exponents])?.all()?;
        Ok(value.checked(Check::NaturalExponent, are_natural))
    }

    fn operand_type(&self, operands: &[Operand]) -> Result<Scalar> {
        let common = common_type(operands)?;
        Ok(match self.typing {
            Typing::Logical => Scalar::Bool,
            Typing::Double => Scalar::F64,
            Typing::Same | Typing::Test | Typing::Count => common,
            Typing::Scaled => match operands {
                [Operand::Array(scaled), power] if is_exponent(power) => {
                    self.float_type(&operands[..1], scaled.dtype.scalar())?
                }
                _ => return Err(Error::unsupported(format_args!("{} of these types", self.name))),
            },
            Typing::Quotient if !common.is_float() => Scalar::F64,
            _ => self.float_type(operands, common)?,
        })
    }

    /// The least float that holds each operand.
    fn float_type(&self, operands: &[Operand], common: Scalar) -> Result<Scalar> {
        let sizes = operands.iter().filter_map(Operand::as_array).map(|a| a.dtype.scalar());
        let sizes = sizes.map(|scalar| if scalar == Scalar::Bool { 0 } else { scalar.size() });
        let is_weak_alone = |&size: &usize| size == 0 && common != Scalar::Bool;
        match sizes.max().filter(|size| !is_weak_alone(size)).unwrap_or(8) {
            _ if common.is_float() => Ok(common),
            0 | 1 if self.typing != Typing::FloatTest => Err(Error::unsupported("float16")),
            0..=2 => Ok(Scalar::F32),
            _ => Ok(Scalar::F64),
        }
    }

    /// Compares a `u64` with a signed integer exactly.
    fn across_signs(&self, operands: &[Operand]) -> Result<Array> {
        let [Operand::Array(a), Operand::Array(b)] = operands else { unreachable!("two types") };
        let formula = "select(($a < $a - $a) | ($b < $b - $b), i8($b < $b - $b) - i8($a < $a - $a), \
            i8(u64($a) > u64($b)) - i8(u64($a) < u64($b)))";
        self.apply(&[map(formula, Scalar::I8, [a, b])?.into(), 0.into()])
    }

    /// Comparisons, sums and differences, in the finer of two units.
    fn on_times(&self, operands: &[Operand]) -> Result<Array> {
        use DType::{DateTime, TimeDelta};
        let refusal = || Error::unsupported(format_args!("{} of these times", self.name));
        let [Operand::Array(a), Operand::Array(b)] = operands else { return Err(refusal()) };
        let unit = a.dtype.unit().zip(b.dtype.unit()).map(|(a, b)| a.max(b)).ok_or_else(refusal)?;
        let dtype = match (self.name, a.dtype, b.dtype) {
            ("subtract", DateTime(_), DateTime(_)) => TimeDelta(unit),
            ("add" | "subtract", TimeDelta(_), TimeDelta(_)) => TimeDelta(unit),
            ("add" | "subtract", DateTime(_), TimeDelta(_)) => DateTime(unit),
            ("add", TimeDelta(_), DateTime(_)) => DateTime(unit),
            ("divide", TimeDelta(_), TimeDelta(_)) => Scalar::F64.into(),
            (_, DateTime(_), DateTime(_)) | (_, TimeDelta(_), TimeDelta(_))
                if self.typing == Typing::Test =>
            {
                Scalar::Bool.into()
            }
            _ => return Err(refusal()),
        };
        let not_a_time = Array::scalar(NOT_A_TIME);
        // It is the least integer, so only the side that may be less needs a test.
        let test = match self.name {
            "less" => Some("($a < $b) & ($a != $c)"),
            "less_equal" => Some("($a <= $b) & ($a != $c)"),
            "greater" => Some("($a > $b) & ($b != $c)"),
            "greater_equal" => Some("($a >= $b) & ($b != $c)"),
            _ => None,
        };
        if let Some(test) = test.filter(|_| a.dtype == b.dtype) {
            return map(test, Scalar::Bool, [a, b, &not_a_time]);
        }
        let counts = [a, b].map(|times| {
            let factor = times.dtype.unit().expect("both are times").counted_in(unit);
            let counts = times.clone().typed(Scalar::I64.into());
            if factor == 1 { Ok(counts) } else { counts * Array::scalar(factor) }
        });
        let [a_counts, b_counts] = counts;
        let value = self.apply(&[a_counts?.into(), b_counts?.into()])?;
        let is_missing = map("($a == $c) | ($b == $c)", Scalar::Bool, [a, b, &not_a_time])?;
        let missing = match dtype.scalar() {
            Scalar::Bool => Array::scalar(self.name == "not_equal"),
            Scalar::F64 => Array::scalar(f64::NAN),
            _ => not_a_time,
        };
        Ok(map("select($a, $b, $c)", dtype.scalar(), [&is_missing, &missing, &value])?.typed(dtype))
    }
}

fn is_exponent(operand: &Operand) -> bool {
    match operand {
        Operand::Array(array) => array.dtype.casts_exactly(Scalar::I64.into()),
        &Operand::Int(number) => i32::try_from(number).is_ok(),
        Operand::Float(_) => false,
    }
}

/// A power that needs no `pow`, and no check.
fn constant_power(base: &Array, exponent: Option<f64>) -> Result<Option<Array>> {
    let scalar = base.dtype.scalar();
    let (formula, cost) = match exponent {
        Some(1.0) => ("$a", PLAIN_COST),
        Some(2.0) => ("$a * $a", PLAIN_COST),
        Some(3.0) => ("$a * $a * $a", PLAIN_COST),
        Some(MOST_MULTIPLIED_EXPONENT) => ("let s = $a * $a; s * s", PLAIN_COST),
        // The two differ at minus infinity, and NumPy's scalars take `pow`.
        Some(0.5) if scalar.is_float() && base.rank() > 0 => ("sqrt($a)", 0.3),
        Some(-1.0) if scalar.is_float() => ("$T(1) / $a", 0.1),
        _ => return Ok(None),
    };
    map_costing(formula, scalar, [base.clone()].into_iter().collect(), cost).map(Some)
}

//! The built-in functions that the prelude cannot say in Python.

use weld::Scalar;
use weld_array::DType;

use super::calls::{Keywords, STARRED};
use super::operators::{COMPARISONS, OPERATORS};
use super::{Flow, Translator, Value};
use crate::build::Build;
use crate::error::ZERO_STEP;
use crate::ir::Val;
use crate::op::{Comparison, Conversion, Op, Unary};
use crate::{Constant, Factory, Flavor, Kind, Kinds, Type};

/// Each with its name in `math` and in NumPy, where those differ from C's.
const MATH: [(&str, &str, &str); 31] = {
    const fn same(name: &'static str) -> (&'static str, &'static str, &'static str) {
        (name, name, name)
    }
    [
        same("sqrt"),
        same("exp"),
        same("exp2"),
        same("expm1"),
        ("log", "_log", "log"),
        same("log2"),
        same("log10"),
        same("log1p"),
        same("cbrt"),
        same("erf"),
        same("erfc"),
        same("sin"),
        same("cos"),
        same("tan"),
        same("sinh"),
        same("cosh"),
        same("tanh"),
        ("asin", "asin", "arcsin"),
        ("acos", "acos", "arccos"),
        ("atan", "atan", "arctan"),
        ("asinh", "asinh", "arcsinh"),
        ("acosh", "acosh", "arccosh"),
        ("atanh", "atanh", "arctanh"),
        ("abs", "fabs", "fabs"),
        ("floor", "_floor", "_floor"),
        ("ceil", "_ceil", "_ceil"),
        ("rint", "_rint", "rint"),
        ("atan2", "atan2", "arctan2"),
        ("hypot", "_hypot", "hypot"),
        same("copysign"),
        ("fmod", "_fmod", "_fmod"),
    ]
};
/// The last of those take two operands.
const BINARY_MATH: usize = 4;

/// Those that only [`Translator::builtin`] or the formatting of text names.
const WITHOUT_ROWS: &str = "py_range py_zip py_enumerate py_reversed py_len py_abs py_isinstance \
    operator_abs operator_neg operator_pos operator_invert numpy_absolute numpy_negative \
    collections_defaultdict str_format";

/// The functions and methods that are compiled, and their helpers. Each is named as in the prelude,
/// such as `py_sum`, `math_gcd` or `list_pop`.
pub fn builtin_names() -> Vec<String> {
    let defined = super::prelude::definitions().map(|it| it.0).chain(WITHOUT_ROWS.split(' '));
    let math = MATH.iter().flat_map(|it| [format!("math_{}", it.1), format!("numpy_{}", it.2)]);
    let operators = OPERATORS.iter().map(|it| it.2).chain(COMPARISONS.iter().map(|it| it.2));
    let operators = operators.map(|name| format!("operator_{name}"));
    let casts = Scalar::ALL.map(|scalar| format!("numpy_{}", DType::from(scalar)));
    defined.map(String::from).chain(math).chain(operators).chain(casts).collect()
}

/// The element type that `numpy.float32` or `int` stands for.
pub fn scalar_named(name: &str) -> Option<Scalar> {
    let name = match name {
        "int" => "int64",
        "float" => "float64",
        _ => name.strip_prefix("numpy.").unwrap_or(name),
    };
    Scalar::ALL.into_iter().find(|&scalar| DType::from(scalar).to_string() == name)
}

pub fn type_named(scalar: Scalar) -> Value<'static> {
    Value::Builtin(format!("numpy.{}", DType::from(scalar)).into())
}

impl<'p> Translator<'p, '_> {
    pub(super) fn builtin(
        &mut self,
        name: &str,
        args: Vec<Value<'p>>,
        keywords: Keywords<'p>,
    ) -> Flow<Value<'p>> {
        let (module, function) = name.rsplit_once('.').unwrap_or(("py", name));
        if let Some(name) = name.strip_prefix('_') {
            return self.intrinsic(name, &args);
        }
        let operator = function.trim_end_matches('_');
        let math = MATH
            .iter()
            .position(|it| [("math", it.1), ("numpy", it.2)].contains(&(module, function)));
        match (name, &args[..], &keywords[..]) {
            ("range", [_] | [_, _] | [_, _, _], []) => self.range(&args),
            ("zip", _, []) => Ok(Value::Zip(args, false)),
            ("zip", [], [(STARRED, rows)]) => {
                let rows = self.prelude("_rows", vec![rows.clone()])?;
                self.run(&rows).map(Value::Columns)
            }
            ("zip", _, [("strict", strict)]) if self.known(strict).is_some() => {
                let is_strict = self.known(strict).is_some_and(Constant::is_true);
                Ok(Value::Zip(args, is_strict))
            }
            ("enumerate", [items], []) => Ok(Value::Enumerate(items.clone().into(), self.int(0))),
            ("enumerate", [items, start], []) | ("enumerate", [items], [("start", start)]) => {
                Ok(Value::Enumerate(items.clone().into(), self.index(start)?))
            }
            ("reversed", [items], []) if !items.is_iterator() => {
                Ok(Value::Reversed(items.clone().into()))
            }
            ("len", [value], []) => self.len(value).map(Value::Run),
            ("bool", [value], []) => self.truth(value).map(Value::Run),
            ("abs" | "operator.abs" | "numpy.absolute", [value], []) => {
                self.signed(Unary::Abs, value.clone())
            }
            ("operator.neg" | "numpy.negative", [value], []) => {
                self.signed(Unary::Neg, value.clone())
            }
            ("operator.pos", [value], []) => self.signed(Unary::Pos, value.clone()),
            ("operator.invert", [value], []) => self.signed(Unary::Invert, value.clone()),
            ("isinstance", [value, class], []) => self.is_instance(value, class).map(Value::Run),
            ("min" | "max", [first, rest @ ..], []) if !rest.is_empty() => {
                let chooser = if name == "min" { "_lesser" } else { "_greater" };
                rest.iter().try_fold(first.clone(), |best, next| {
                    self.prelude(chooser, vec![best, next.clone()])
                })
            }
            ("min" | "max", [_, _, ..], _) => {
                self.pack(args).and_then(|all| self.builtin(name, vec![all], keywords))
            }
            ("next", [items, ..], _) if !items.is_iterator() => {
                self.refuse("`next` takes only a generator expression here; write a loop")
            }
            ("float", [text], []) if self.spelled_float(text).is_some() => Ok(Value::Run(
                self.constant(Constant::float(self.spelled_float(text).expect("it was just read"))),
            )),
            ("collections.defaultdict", [factory, rest @ ..], []) => {
                let builtin =
                    Factory::BUILTINS.into_iter().find(|&it| *factory == Value::Builtin(it.into()));
                let number = self.key("factory").0;
                self.factories.insert(number, factory.clone());
                let dict = Value::Run(self.new_dict(Flavor::DefaultDict(
                    builtin.map_or(Factory::Function(number), Factory::Builtin),
                )));
                rest.iter().try_for_each(|other| {
                    self.prelude("dict_update", vec![dict.clone(), other.clone()]).map(drop)
                })?;
                Ok(dict)
            }
            (_, [a, b], [])
                if module == "operator" && OPERATORS.iter().any(|it| it.2 == operator) =>
            {
                self.operate(
                    OPERATORS.iter().find(|it| it.2 == operator).expect("it was just seen").0,
                    a.clone(),
                    b.clone(),
                )
            }
            (_, [a, b], [])
                if module == "operator" && COMPARISONS.iter().any(|it| it.2 == operator) =>
            {
                self.comparison_value(
                    COMPARISONS.iter().find(|it| it.2 == operator).expect("it was just seen").0,
                    a.clone(),
                    b.clone(),
                )
            }
            (_, [value], []) if module == "numpy" && scalar_named(name).is_some() => self
                .scalar(value, scalar_named(name).expect("it was just seen"), Conversion::Call)
                .map(Value::Run),
            (_, _, [])
                if math.is_some_and(|it| {
                    args.len() == 1 + usize::from(it >= MATH.len() - BINARY_MATH)
                }) =>
            {
                self.math(MATH[math.expect("it was just seen")].0, name, args)
            }
            _ => {
                let method =
                    Self::prelude_function(&format!("{}_{function}", module.replace('.', "_")));
                // `np.sum(a)` is `a.sum()`.
                let method = method.or_else(|| {
                    args.first()
                        .filter(|it| {
                            module == "numpy" && matches!(self.type_of(it), Some(Type::Array(_)))
                        })
                        .and_then(|_| Self::prelude_function(&format!("array_{function}")))
                });
                match method {
                    Some(method) => self.call(method, args, keywords),
                    None if name == "print" => self.refuse("`print` is not compiled; return the values, and print them outside"),
                    None => self.refuse(format_args!("`{name}` is not compiled, or not with these arguments; write it as a loop, or call it outside and pass its result")),
                }
            }
        }
    }

    fn spelled_float(&self, text: &Value<'p>) -> Option<f64> {
        if let Constant::Text(text) = self.known(text)? { text.parse().ok() } else { None }
    }

    fn range(&mut self, args: &[Value<'p>]) -> Flow<Value<'p>> {
        let given = args.iter().map(|arg| self.index(arg)).collect::<Flow<Vec<_>>>()?;
        let [zero, one] = [0, 1].map(|value| self.int(value));
        Ok(Value::Range(match given[..] {
            [start, stop, step] => {
                let moves = self.compare(Comparison::Ne, step, zero);
                self.check(moves, &ZERO_STEP);
                [start, stop, step]
            }
            [start, stop] => [start, stop, one],
            _ => [zero, given[0], one],
        }))
    }

    /// A number as one of NumPy's.
    pub(super) fn scalar(
        &mut self,
        value: &Value<'p>,
        scalar: Scalar,
        how: Conversion,
    ) -> Flow<Val> {
        let number = match *value {
            Value::Huge(huge) if scalar == Scalar::U64 && huge >> 64 == 0 => {
                self.constant(Constant::Number(Kind::Numpy(scalar), (huge as u64).into()))
            }
            Value::Huge(_) if scalar.is_float() => self.float(value)?,
            _ => self.number(value)?,
        };
        Ok(self.convert(number, Kind::Numpy(scalar), how))
    }

    fn math(
        &mut self,
        function: &'static str,
        name: &str,
        args: Vec<Value<'p>>,
    ) -> Flow<Value<'p>> {
        if name.starts_with("math.") {
            let operands = args.iter().map(|arg| self.float(arg)).collect::<Flow<Vec<_>>>()?;
            return Ok(Value::Run(self.emit(Op::Math(function), &operands, Type::FLOAT)));
        }
        if args.iter().any(|arg| matches!(self.type_of(arg), Some(Type::Array(_)))) {
            let each = if args.len() == 1 { "_each" } else { "_elementwise" };
            return self.prelude(each, [vec![Value::Builtin(name.into())], args].concat());
        }
        let operands = args.iter().map(|arg| self.number(arg)).collect::<Flow<Vec<_>>>()?;
        let [first, last] = [0, operands.len() - 1]
            .map(|it| self.ty(operands[it]).kinds().expect("it is a number"));
        let least_float = |(a, b)| match crate::numbers::typing::common(a, b).scalar() {
            Scalar::F32 | Scalar::I16 | Scalar::U16 => Some(Kind::Numpy(Scalar::F32)),
            scalar => (scalar.size() > 1).then_some(Kind::Numpy(Scalar::F64)),
        };
        let pairs = crate::numbers::typing::pairs(first, last)
            .filter(|(a, b)| operands.len() > 1 || a == b);
        let Some(kind) = pairs.map(least_float).collect::<Option<Kinds>>().and_then(Kinds::only)
        else {
            return self.refuse(format_args!("`{name}` of {first} has no one type of 32 or 64 bits; convert the number with `float` first"));
        };
        let operands: Vec<_> =
            operands.into_iter().map(|val| self.convert(val, kind, Conversion::Cast)).collect();
        Ok(Value::Run(self.emit(Op::Math(function), &operands, Type::of(kind))))
    }

    fn is_instance(&mut self, value: &Value<'p>, class: &Value<'p>) -> Flow<Val> {
        let names = match class {
            Value::Bundle(classes) => &classes[..],
            only => std::slice::from_ref(only),
        };
        let names = names
            .iter()
            .map(|class| if let Value::Builtin(name) = class { Some(&**name) } else { None });
        let Some(names) = names.collect::<Option<Vec<_>>>() else {
            return self
                .refuse("`isinstance` takes only built-in types here; test for others outside");
        };
        let Value::Run(val) = *value else {
            return Ok(self.truth_value(names.contains(&if let Value::Huge(_) = value {
                "int"
            } else if let Value::Range(_) = value {
                "range"
            } else if let Value::Bundle(_) = value {
                "tuple"
            } else {
                ""
            })));
        };
        let is_kind = |kind: Kind, name: &str| match (name, kind) {
            ("int", Kind::Bool | Kind::Int)
            | ("bool", Kind::Bool)
            | ("float", Kind::Float | Kind::Numpy(Scalar::F64)) => true,
            ("numpy.generic", Kind::Numpy(_)) => true,
            ("numpy.number", Kind::Numpy(scalar)) => scalar != Scalar::Bool,
            ("numpy.integer", Kind::Numpy(scalar)) => scalar.is_integer(),
            ("numpy.floating", Kind::Numpy(scalar)) => scalar.is_float(),
            (_, Kind::Numpy(scalar)) => {
                name.starts_with("numpy.") && scalar_named(name) == Some(scalar)
            }
            _ => false,
        };
        Ok(match self.ty(val) {
            Type::Number(kinds) => {
                match kinds.those(|kind| names.iter().any(|name| is_kind(kind, name))) {
                    some if some.is_empty() || some == kinds => self.truth_value(some == kinds),
                    some => self.emit(Op::HasKind(some), &[val], Type::BOOL),
                }
            }
            Type::Optional(_) => {
                let (is_none, inner) =
                    (self.emit(Op::IsNone, &[val], Type::BOOL), self.unwrapped(val));
                let (no, holds) =
                    (self.truth_value(false), self.is_instance(&Value::Run(inner), class)?);
                self.select(is_none, no, holds)
            }
            ty => {
                let own = self
                    .flavor_of(&ty)
                    .map_or(self.families(&ty).first().copied().unwrap_or("None"), Flavor::name);
                let is_named = |name: &&str| {
                    name.rsplit('.').next() == Some(own)
                        || *name == "dict" && self.families(&ty).contains(name)
                };
                self.truth_value(names.iter().any(is_named))
            }
        })
    }
}

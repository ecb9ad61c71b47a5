//! NumPy's arrays: their elements, their views, and what the prelude makes them with.

use weld::Scalar;

use super::builtins::{scalar_named, type_named};
use super::subscripts::Key;
use super::{Flow, Translator, Value};
use crate::build::Build;
use crate::error::{ARRAY_INDEX_TYPE, INDEX, READ_ONLY};
use crate::ir::Val;
use crate::numbers::typing;
use crate::op::{Conversion, Op, Plain};
use crate::{ArrayType, Constant, Flavor, Kind, Kinds, Order, Type};

impl<'p> Translator<'p, '_> {
    fn array_type(&self, array: Val) -> ArrayType {
        self.ty(array).array().expect("it is an array")
    }

    fn view(&mut self, op: Op, args: &[Val], rank: usize, order: Order) -> Val {
        let order = if rank == 1 && order != Order::Any { Order::C } else { order };
        self.emit(op, args, Type::Array(ArrayType { rank, order, ..self.array_type(args[0]) }))
    }

    pub(super) fn row(&mut self, array: Val, axis: usize, position: Val) -> Val {
        let ArrayType { rank, order, .. } = self.array_type(array);
        let order = match order {
            Order::C if axis == 0 => Order::C,
            Order::C | Order::Rows if axis < rank - 1 => Order::Rows,
            Order::Fortran if axis == rank - 1 => Order::Fortran,
            _ => Order::Any,
        };
        self.view(Op::Row(axis), &[array, position], rank - 1, order)
    }

    fn narrow(&mut self, array: Val, axis: usize, slice: &[Value<'p>]) -> Flow<Val> {
        if slice.iter().all(|bound| self.type_of(bound) == Some(Type::None)) {
            return Ok(array);
        }
        let (ArrayType { rank, order, .. }, len) =
            (self.array_type(array), self.length(array, axis));
        let [start, step, count] = self.bounds(slice, len)?;
        let order = match (order, self.values.int(step) == Some(1)) {
            (Order::C, true) if axis == 0 => Order::C,
            (Order::C | Order::Rows, is_dense) if is_dense || axis < rank - 1 => Order::Rows,
            _ => Order::Any,
        };
        Ok(self.view(Op::Narrow(axis), &[array, start, step, count], rank, order))
    }

    /// The positions of one element, or else a view.
    fn select_from(&mut self, mut array: Val, keys: &[Key<'p>]) -> Flow<Result<Vec<Val>, Val>> {
        let rank = self.array_type(array).rank;
        if keys.len() > rank {
            return self.fail(&INDEX);
        }
        let is_element = keys.len() == rank && keys.iter().all(|key| matches!(key, Key::Value(_)));
        let (mut axis, mut positions) = (0, Vec::new());
        for key in keys {
            let index = match key {
                Key::Slice(slice) => {
                    (array, axis) = (self.narrow(array, axis, slice)?, axis + 1);
                    continue;
                }
                Key::Value(index) => index,
            };
            let is_number = |ty: &Type| {
                ty.kinds().is_some_and(|it| it.iter().all(|kind| kind.scalar() != Scalar::Bool))
            };
            if !self.type_of(index).is_some_and(|ty| {
                ty.any(&is_number) || ty == Type::None && self.known(index).is_none()
            }) {
                return self
                    .refuse("an array is indexed here only by ints and slices; write a loop");
            }
            let (index, len) = (self.number(index)?, self.length(array, axis));
            let index = self.convert(index, Kind::Int, Conversion::Index(&ARRAY_INDEX_TYPE));
            let position = self.locate(index, len);
            if is_element {
                positions.push(position);
                axis += 1;
            } else {
                array = self.row(array, axis, position);
            }
        }
        Ok(if is_element { Ok(positions) } else { Err(array) })
    }

    pub(super) fn array_item(&mut self, array: Val, keys: &[Key<'p>]) -> Flow<Value<'p>> {
        Ok(Value::Run(
            self.select_from(array, keys)?
                .map_or_else(|view| view, |positions| self.load(array, &positions)),
        ))
    }

    pub(super) fn set_array_item(
        &mut self,
        array: Val,
        keys: &[Key<'p>],
        item: Value<'p>,
    ) -> Flow<()> {
        let ty = self.array_type(array);
        if !ty.is_writable {
            return self.fail(&READ_ONLY);
        }
        match self.select_from(array, keys)? {
            Ok(positions) => {
                let element = self.scalar(&item, ty.scalar, Conversion::Assign)?;
                self.change(Op::Store, &[&[array], &positions[..], &[element]].concat());
                Ok(())
            }
            Err(view) => self.prelude("_broadcast_into", vec![Value::Run(view), item]).map(drop),
        }
    }

    pub(super) fn array_property(
        &mut self,
        array: Val,
        ty: ArrayType,
        name: &str,
    ) -> Option<Flow<Value<'p>>> {
        let mut extents = || (0..ty.rank).map(|axis| self.length(array, axis)).collect::<Vec<_>>();
        Some(Ok(match name {
            "shape" => {
                let extents = extents().into_iter().map(Value::Run).collect();
                return Some(self.pack(extents));
            }
            "size" => {
                let size = extents().into_iter().reduce(|a, b| self.plain(Plain::Mul, a, b))?;
                self.floors.insert(size, 0);
                Value::Run(size)
            }
            "ndim" => self.integer(ty.rank as i128),
            "dtype" => type_named(ty.scalar),
            "T" if ty.rank == 1 => Value::Run(array),
            "T" => {
                let order = match ty.order {
                    Order::C => Order::Fortran,
                    Order::Fortran => Order::C,
                    _ => Order::Any,
                };
                Value::Run(self.view(Op::Transpose, &[array], ty.rank, order))
            }
            _ => return None,
        }))
    }

    fn dtype(&mut self, value: &Value<'p>) -> Flow<Scalar> {
        let name = match (value, self.known(value)) {
            (Value::Builtin(name), _) | (_, Some(Constant::Text(name))) => name,
            _ => "",
        };
        let is_code = |scalar: &Scalar| {
            *scalar != Scalar::Bool && name == format!("{}{}", &scalar.name()[..1], scalar.size())
        };
        match scalar_named(name).or(Scalar::ALL.into_iter().find(is_code)) {
            Some(scalar) => Ok(scalar),
            None => self.refuse(
                "this dtype is not compiled; write one such as `np.float64`, `np.int32` or `bool`",
            ),
        }
    }

    fn dtype_of(&self, kinds: Kinds) -> Flow<Value<'p>> {
        match kinds.slots().collect::<Vec<_>>()[..] {
            [scalar] => Ok(type_named(scalar)),
            _ => self.refuse(format_args!(
                "the dtype of an array of {kinds} would follow the data; give a `dtype`, or convert the numbers"
            )),
        }
    }

    fn extents(&mut self, shape: &Value<'p>) -> Flow<Vec<Val>> {
        let parts = self.parts(shape).unwrap_or(vec![shape.clone()]);
        match &parts[..] {
            [only] if self.parts(only).is_some() => self.extents(only),
            [] => self.refuse("an array needs at least one axis; use a number"),
            [only] if matches!(self.type_of(only), Some(Type::List(_))) => self
                .refuse("the number of axes must be fixed; write the shape as `(rows, columns)`"),
            _ => parts.iter().map(|extent| self.index(extent)).collect(),
        }
    }

    /// The kinds of the numbers in nested sequences, and how deep those are.
    fn numbers_within(&self, ty: &Type) -> Option<(Kinds, usize)> {
        match ty {
            Type::Never => Some((Kind::Float.into(), 0)),
            Type::Number(kinds) => Some((*kinds, 0)),
            Type::Array(array) => Some((Kind::Numpy(array.scalar).into(), array.rank)),
            &Type::List(class) => self
                .numbers_within(&self.facts.classes.item(class))
                .map(|(kinds, rank)| (kinds, rank + 1)),
            Type::Tuple(fields) => {
                let all = fields
                    .iter()
                    .map(|field| self.numbers_within(field))
                    .collect::<Option<Vec<_>>>()?;
                let widest = |a, b| {
                    let promote =
                        |(a, b): (Kind, Kind)| weld_array::promote(a.scalar(), b.scalar());
                    typing::pairs(a, b).map(promote).map(Kind::Numpy).collect()
                };
                Some((all.iter().map(|it| it.0).reduce(widest)?, all[0].1 + 1))
            }
            _ => None,
        }
    }

    pub(super) fn array_intrinsic(
        &mut self,
        name: &str,
        args: &[Value<'p>],
    ) -> Option<Flow<Value<'p>>> {
        let mut lower = || {
            Ok(Some(match (name, args) {
                ("new_array", [shape, dtype]) => {
                    let (extents, scalar, class) =
                        (self.extents(shape)?, self.dtype(dtype)?, self.site(Flavor::Array));
                    let ty = ArrayType {
                        scalar,
                        rank: extents.len(),
                        order: Order::C,
                        is_writable: true,
                        class,
                    };
                    Value::Run(self.emit(Op::NewArray, &extents, Type::Array(ty)))
                }
                ("reshape", [array, shape]) => {
                    let args = [vec![self.run(array)?], self.extents(shape)?].concat();
                    Value::Run(self.view(Op::Reshape, &args, args.len() - 1, Order::C))
                }
                ("extents", [shape]) => self
                    .extents(shape)
                    .and_then(|all| self.pack(all.into_iter().map(Value::Run).collect()))?,
                ("is_dense", [array]) => {
                    let array = self.run(array)?;
                    Value::Run(match self.array_type(array).order {
                        Order::C => self.truth_value(true),
                        _ => self.emit(Op::IsDense, &[array], Type::BOOL),
                    })
                }
                // Classes only grow, and the last pass sees them whole.
                ("may_overlap", [a, b]) => {
                    let [a, b] = [a, b].map(|array| self.type_of(array).and_then(|ty| ty.class()));
                    Value::Run(self.truth_value(a == b))
                }
                ("common_dtype", [a, b]) => {
                    let [a, b] = [self.number(a)?, self.number(b)?]
                        .map(|it| self.ty(it).kinds().expect("it is a number"));
                    self.dtype_of(typing::pairs(a, b).map(|(a, b)| typing::common(a, b)).collect())?
                }
                ("dtype", [dtype]) => type_named(self.dtype(dtype)?),
                ("cast", [value, dtype]) => Value::Run(
                    self.dtype(dtype).and_then(|to| self.scalar(value, to, Conversion::Cast))?,
                ),
                ("dtype_within" | "rank_within" | "mixes_floats", [value]) => {
                    let val = self.present(value)?;
                    let Some((kinds, rank)) = self.numbers_within(&self.ty(val)) else {
                        return self.refuse(format_args!(
                            "an array cannot be made of {}; give it numbers, in lists or tuples",
                            self.describe(value)
                        ));
                    };
                    match name {
                        "rank_within" => self.integer(rank as i128),
                        "dtype_within" => self.dtype_of(kinds)?,
                        _ => {
                            let has_doubles = kinds.slots().any(|it| it == Scalar::F64);
                            Value::Run(self.truth_value(has_doubles && kinds.slots().count() > 1))
                        }
                    }
                }
                ("fill" | "assign", [array, source]) => {
                    let array = self.run(array)?;
                    let ty = self.array_type(array);
                    if !ty.is_writable {
                        return self.fail(&READ_ONLY);
                    }
                    let source = if name == "fill" {
                        self.scalar(source, ty.scalar, Conversion::Assign)?
                    } else {
                        self.run(source)?
                    };
                    self.change(
                        if name == "fill" { Op::Fill } else { Op::Assign },
                        &[array, source],
                    );
                    self.none()
                }
                _ => return Ok(None),
            }))
        };
        lower().transpose()
    }
}

//! Reading, writing and deleting the items of containers.

use ruff_python_ast::{self as ast, Expr};

use super::{Flow, Stop, Translator, Value};
use crate::build::Build;
use crate::error::{INDEX, SLICED_DEQUE};
use crate::ir::{End, Val};
use crate::op::{Comparison, Op};
use crate::{Class, Factory, Flavor, Type, Uses};

/// What stands between brackets, for one axis.
#[derive(Clone)]
pub enum Key<'p> {
    Value(Value<'p>),
    /// The start, the stop and the step, each of which may be `None`.
    Slice(Vec<Value<'p>>),
}

impl<'p> Translator<'p, '_> {
    pub(super) fn subscript(
        &mut self,
        syntax: &'p ast::ExprSubscript,
    ) -> Flow<(Value<'p>, Vec<Key<'p>>)> {
        let mut container = self.expression(&syntax.value)?;
        if let Value::Run(_) = container {
            container = Value::Run(self.present(&container)?);
        }
        let is_array = matches!(self.type_of(&container), Some(Type::Array(_)));
        let axes = match &*syntax.slice {
            Expr::Tuple(tuple) if is_array => &tuple.elts[..],
            only => std::slice::from_ref(only),
        };
        let mut keys = Vec::new();
        for axis in axes {
            if let Expr::Slice(slice) = axis {
                let bound = |bound: &'p Option<Box<Expr>>| {
                    if let Some(it) = bound { self.expression(it) } else { Ok(self.none()) }
                };
                keys.push(Key::Slice(
                    [&slice.lower, &slice.upper, &slice.step]
                        .into_iter()
                        .map(bound)
                        .collect::<Flow<_>>()?,
                ));
                continue;
            }
            let value = self.expression(axis)?;
            let parts = (is_array && axes.len() == 1).then(|| self.parts(&value)).flatten();
            keys.extend(parts.unwrap_or(vec![value]).into_iter().map(Key::Value));
        }
        self.at(syntax)?;
        let flavor = self.type_of(&container).and_then(|ty| self.flavor_of(&ty));
        // The prelude's own slices of a deque serve its methods.
        if let (Some(Flavor::Deque), [Key::Slice(_)], Some(_)) =
            (flavor, &keys[..], self.cursor.module)
        {
            return self.fail(&SLICED_DEQUE);
        }
        Ok((container, keys))
    }

    pub(super) fn locate(&mut self, index: Val, len: Val) -> Val {
        let position = self.position(index, len, self.floor(index).is_none_or(|floor| floor < 0));
        self.floors.insert(position, 0);
        position
    }

    pub(super) fn position_in(&mut self, container: Val, index: &Value<'p>) -> Flow<Val> {
        let (index, len) = (self.index(index)?, self.length(container, 0));
        Ok(self.locate(index, len))
    }

    /// The first position of a slice, its step and its count.
    pub(super) fn bounds(&mut self, slice: &[Value<'p>], len: Val) -> Flow<[Val; 3]> {
        let bounds = self.prelude("_bounds", [slice, &[Value::Run(len)]].concat())?;
        let bounds = self.parts(&bounds).expect("it gives a tuple");
        Ok([self.run(&bounds[0])?, self.run(&bounds[1])?, self.run(&bounds[2])?])
    }

    /// An element, unless the container never has one.
    pub(super) fn element(&mut self, container: Val, position: Val) -> Flow<Val> {
        let element = match self.ty(container) {
            Type::Str => self.emit(Op::Load, &[container, position], Type::Char),
            _ => self.load(container, &[position]),
        };
        if self.ty(element).any(&|ty| *ty == Type::Never) {
            Err(Stop::Ended(End::Unreachable))
        } else {
            Ok(element)
        }
    }

    /// One of several values, by a position among them.
    pub(super) fn pick(&mut self, parts: &[Value<'p>], position: Val) -> Flow<Val> {
        let parts = parts.iter().map(|part| self.run(part)).collect::<Flow<Vec<_>>>()?;
        let subject =
            |_: &Self| "an item of a tuple that is run over or indexed by a variable".into();
        let ty = parts
            .iter()
            .try_fold(Type::Never, |all, &part| self.join(&all, &self.ty(part), &subject))?;
        let mut picked = None;
        for (number, part) in parts.into_iter().enumerate() {
            let (part, number) = (self.widen(part, &ty), self.int(number as i64));
            let is_it = self.compare(Comparison::Eq, position, number);
            picked = Some(picked.map_or(part, |other| self.select(is_it, part, other)));
        }
        picked.ok_or(Stop::Ended(End::Unreachable))
    }

    fn part_of(&mut self, parts: Vec<Value<'p>>, key: &Key<'p>) -> Flow<Value<'p>> {
        let len = parts.len() as i128;
        let slice = match key {
            Key::Value(index) => {
                return match self.known_integer(index) {
                    Some(index) if (-len..len).contains(&index) => {
                        Ok(parts[index.rem_euclid(len) as usize].clone())
                    }
                    Some(_) => self.fail(&INDEX),
                    None => {
                        let (index, len) = (self.index(index)?, self.int(len as i64));
                        let position = self.locate(index, len);
                        self.pick(&parts, position).map(Value::Run)
                    }
                };
            }
            Key::Slice(slice) => slice,
        };
        let within =
            |bound: i128| (if bound < 0 { bound + len } else { bound }).clamp(0, len) as usize;
        let known = |bound: &Value<'p>, default| {
            self.known_integer(bound)
                .or((self.type_of(bound) == Some(Type::None)).then_some(default))
        };
        match [(0, 0), (1, len), (2, 1)].map(|(number, default)| known(&slice[number], default)) {
            [Some(start), Some(stop), Some(1)] => {
                self.pack(parts.get(within(start)..within(stop)).unwrap_or_default().to_vec())
            }
            [Some(0), Some(stop), Some(-1)]
                if stop == len && self.known_integer(&slice[0]).is_none() =>
            {
                self.pack(parts.into_iter().rev().collect())
            }
            _ => self.refuse("a slice of a tuple needs constant bounds; use a list"),
        }
    }

    pub(super) fn get_item(&mut self, container: &Value<'p>, keys: &[Key<'p>]) -> Flow<Value<'p>> {
        if let Some(parts) = self.parts(container) {
            return self.part_of(parts, &keys[0]);
        }
        let val = if let Value::Range(_) = container {
            self.sequence(container.clone())?
        } else {
            self.run(container)?
        };
        let item = match (self.ty(val), keys) {
            (Type::Array(_), _) => return self.array_item(val, keys),
            (Type::Char, _) => {
                return self
                    .string(container)
                    .and_then(|text| self.get_item(&Value::Run(text), keys));
            }
            (Type::List(_) | Type::Str, [Key::Value(index)]) => {
                let position = self.position_in(val, index)?;
                self.element(val, position)?
            }
            (ty @ (Type::List(_) | Type::Str), [Key::Slice(slice)]) => {
                let len = self.length(val, 0);
                let args = [&[val][..], &self.bounds(slice, len)?].concat();
                if ty == Type::Str {
                    return self.call(
                        Value::Builtin("_substring".into()),
                        args.into_iter().map(Value::Run).collect(),
                        Vec::new(),
                    );
                }
                self.list_from(Op::Slice, &args, None)?
            }
            (Type::Dict(class), [Key::Value(key)]) => match self.facts.classes.flavor(class) {
                Flavor::Dict => self.look_up(Op::Get, val, key)?,
                Flavor::Counter => {
                    let args = vec![container.clone(), key.clone(), self.integer(0)];
                    return self.prelude("dict_get", args);
                }
                Flavor::DefaultDict(factory) => {
                    let factory = match factory {
                        Factory::Builtin(name) => Value::Builtin(name.into()),
                        Factory::Function(number) => self
                            .factories
                            .get(&number)
                            .cloned()
                            .ok_or(Stop::Ended(End::Unreachable))?,
                    };
                    return self
                        .prelude("_item_or_new", vec![container.clone(), key.clone(), factory]);
                }
                _ => return self.refuse("a set has no items to index; use `in`"),
            },
            (ty, _) => return self.refuse(format_args!("{} cannot be indexed so", self.show(&ty))),
        };
        Ok(Value::Run(item))
    }

    pub(super) fn set_item(
        &mut self,
        container: &Value<'p>,
        keys: &[Key<'p>],
        item: Value<'p>,
    ) -> Flow<()> {
        let val = self.run(container)?;
        let ty = self.ty(val);
        match (self.flavor_of(&ty), ty.class(), keys) {
            (Some(Flavor::Array), ..) => self.set_array_item(val, keys, item),
            (Some(Flavor::List | Flavor::Deque), Some(class), [Key::Value(index)]) => {
                let item = self.run(&item).and_then(|item| self.item_of(class, item))?;
                let position = self.position_in(val, index)?;
                self.change(Op::Store, &[val, position, item]);
                Ok(())
            }
            (Some(Flavor::List), _, [Key::Slice(slice)]) => self
                .prelude(
                    "_set_slice",
                    [std::slice::from_ref(container), &slice[..], &[item]].concat(),
                )
                .map(drop),
            (
                Some(Flavor::Dict | Flavor::Counter | Flavor::DefaultDict(_)),
                _,
                [Key::Value(key)],
            ) => {
                let (key, item) = (self.run(key)?, self.run(&item)?);
                self.put(val, key, item)
            }
            _ => self.refuse(format_args!(
                "the items of {} cannot be assigned; use a list",
                self.show(&ty)
            )),
        }
    }

    pub(super) fn delete_item(&mut self, container: &Value<'p>, keys: &[Key<'p>]) -> Flow<()> {
        let val = self.run(container)?;
        let (name, rest) = match &keys[0] {
            Key::Value(key) => ("_delete", vec![key.clone()]),
            Key::Slice(slice) => ("_delete_slice", slice.clone()),
        };
        match self.method(val, name) {
            Some(method) => {
                self.call(method, [vec![container.clone()], rest].concat(), Vec::new()).map(drop)
            }
            None => self.refuse(format_args!(
                "the items of {} cannot be deleted so",
                self.describe(container)
            )),
        }
    }

    /// An operation that writes to its first operand.
    pub(super) fn change(&mut self, op: Op, args: &[Val]) {
        let class = self.ty(args[0]).class().expect("it is a container");
        self.facts.classes.mark(class, Uses::CHANGED);
        if op.access() == crate::op::Access::Resizes {
            self.resized.push(Some(class));
        }
        self.effect(op, args);
    }

    /// A value as the containers of a class hold it.
    pub(super) fn item_of(&mut self, class: Class, item: Val) -> Flow<Val> {
        let ty = self.hold(class, &self.ty(item))?;
        Ok(self.widen(item, &ty))
    }

    pub(super) fn hold(&mut self, class: Class, ty: &Type) -> Flow<Type> {
        let (before, held) = (self.facts.classes.item(class), self.facts.classes.hold(class, ty));
        self.joined(
            held,
            [&before, ty],
            &format!("an item of this {}", self.facts.classes.flavor(class).name()),
        )
    }

    /// Gives two lists one type of items, so that they can be copied as they are.
    pub(super) fn share_items(&mut self, a: Class, b: Class) -> Flow<()> {
        let both = self.hold(a, &self.facts.classes.item(b))?;
        self.hold(b, &both).map(drop)
    }

    /// A new list of items of the first operand, by default of its flavor.
    pub(super) fn list_from(&mut self, op: Op, args: &[Val], flavor: Option<Flavor>) -> Flow<Val> {
        let source = self.ty(args[0]).class().expect("it is a list");
        let class = self.site(flavor.unwrap_or(self.facts.classes.flavor(source)));
        self.share_items(class, source)?;
        Ok(self.emit(op, args, Type::List(class)))
    }

    pub(super) fn new_dict(&mut self, flavor: Flavor) -> Val {
        let class = self.site(flavor);
        self.emit(Op::NewDict, &[], Type::Dict(class))
    }

    pub(super) fn key_of(&mut self, dict: Val, key: Val) -> Flow<Val> {
        let (class, ty) = (self.ty(dict).class().expect("it is a dictionary"), self.ty(key));
        for part in self.facts.classes.reached_from(&ty) {
            if !matches!(self.facts.classes.flavor(part), Flavor::Tuple | Flavor::FrozenSet) {
                return self
                    .refuse(format_args!("{} cannot be a key; use a tuple", self.show(&ty)));
            }
            self.facts.classes.mark(part, Uses::SEARCHED);
        }
        self.facts.classes.mark(class, Uses::SEARCHED);
        let (before, held) =
            (self.facts.classes.key(class), self.facts.classes.hold_key(class, &ty));
        let held = self.joined(held, [&before, &ty], "a key here")?;
        Ok(self.widen(key, &held))
    }

    /// `Has` or `Get`.
    pub(super) fn look_up(&mut self, op: Op, dict: Val, key: &Value<'p>) -> Flow<Val> {
        let key = self.run(key).and_then(|key| self.key_of(dict, key))?;
        let ty = if op == Op::Has {
            Type::BOOL
        } else {
            self.facts.classes.element(&self.ty(dict)).parts()[1].clone()
        };
        let found = self.emit(op, &[dict, key], ty);
        self.run(&Value::Run(found))
    }

    pub(super) fn put(&mut self, dict: Val, key: Val, item: Val) -> Flow<()> {
        let class = self.ty(dict).class().expect("it is a dictionary");
        let args = [dict, self.key_of(dict, key)?, self.item_of(class, item)?];
        self.change(Op::Put, &args);
        Ok(())
    }
}

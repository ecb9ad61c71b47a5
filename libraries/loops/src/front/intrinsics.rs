//! What the prelude is written in: the names there that start with `_` and have no `def`.

use super::{Flow, Translator, Value};
use crate::build::Build;
use crate::error::NOT_CHARACTER;
use crate::op::{Comparison, Conversion, Op, Operator};
use crate::runtime::{self, Passed, Routine};
use crate::{Constant, Flavor, Kind, Type, Uses};

impl<'p> Translator<'p, '_> {
    pub(super) fn intrinsic(&mut self, name: &str, args: &[Value<'p>]) -> Flow<Value<'p>> {
        if let Some(routine) = runtime::named(name) {
            return self.routine(routine, args);
        }
        let word = args
            .last()
            .and_then(|arg| self.known(arg))
            .and_then(|it| if let Constant::Text(text) = it { Some(text.clone()) } else { None });
        let flavors = [
            Flavor::List,
            Flavor::Tuple,
            Flavor::Deque,
            Flavor::Dict,
            Flavor::Counter,
            Flavor::Set,
            Flavor::FrozenSet,
        ];
        let flavor = flavors.into_iter().find(|flavor| word.as_deref() == Some(flavor.name()));
        let val = match (name, args) {
            ("refuse", _) => return self.refuse(word.unwrap_or_default()),
            ("index", [value]) => self.index(value)?,
            ("as_float", [value]) => self.float(value)?,
            ("as_text", [value]) => self.string(value)?,
            ("as_int", [value]) => self
                .number(value)
                .map(|number| self.convert(number, Kind::Int, Conversion::Call))?,
            ("present", [value]) if self.type_of(value).is_none() => return Ok(value.clone()),
            ("present", [value]) => self.present(value)?,
            ("float_power", [a, b]) => {
                let (a, b) = (self.number(a)?, self.number(b)?);
                self.binary(Operator::Pow, a, b)
            }
            ("character", [code]) => self
                .index(code)
                .map(|code| self.emit(Op::Convert(Conversion::Cast), &[code], Type::Char))?,
            ("code", [text]) => {
                let mut character = self.present(text)?;
                if self.ty(character) != Type::Char {
                    let (text, zero, one) = (self.string(text)?, self.int(0), self.int(1));
                    let len = self.length(text, 0);
                    let is_one = self.compare(Comparison::Eq, len, one);
                    self.check(is_one, &NOT_CHARACTER);
                    let first = self.locate(zero, len);
                    character = self.element(text, first)?;
                }
                let code = self.convert(character, Kind::Int, Conversion::Cast);
                self.floors.insert(code, 0);
                code
            }
            ("is_constant", [value]) => self.truth_value(self.known(value).is_some()),
            ("is_character", [value]) => self.truth_value(self.type_of(value) == Some(Type::Char)),
            ("is_list", [value]) => {
                self.truth_value(matches!(self.type_of(value), Some(Type::List(_))))
            }
            ("holds", [list, _]) => {
                let wanted = if word.as_deref() == Some("str") { Type::Str } else { Type::Char };
                self.truth_value(matches!(self.type_of(list), Some(Type::List(class)) if self.facts.classes.item(class) == wanted))
            }
            ("view", [dict, field]) => {
                return Ok(Value::View(
                    self.run(dict)?,
                    self.known_integer(field).map(|field| field as usize),
                ));
            }
            ("new", [like]) => match flavor
                .or_else(|| self.flavor_of(&self.type_of(like)?))
                .expect("it names a flavor")
            {
                flavor @ (Flavor::List | Flavor::Tuple | Flavor::Deque) => {
                    self.new_list(flavor, &[])?
                }
                flavor => self.new_dict(flavor),
            },
            ("copy", [list, _]) => {
                let list = self.run(list)?;
                let args = [list, self.int(0), self.int(1), self.length(list, 0)];
                self.list_from(Op::Slice, &args, flavor)?
            }
            ("repeat", [list, times]) => {
                let args = [self.sequence(list.clone())?, self.index(times)?];
                let flavor =
                    matches!(self.type_of(list), Some(Type::Tuple(_))).then_some(Flavor::Tuple);
                self.list_from(Op::Repeat, &args, flavor)?
            }
            ("has", [dict, key]) => {
                self.run(dict).and_then(|dict| self.look_up(Op::Has, dict, key))?
            }
            ("get", [dict, key]) => {
                self.run(dict).and_then(|dict| self.look_up(Op::Get, dict, key))?
            }
            ("get_or", [dict, key, default]) => {
                let (dict, key, default) = (self.run(dict)?, self.run(key)?, self.run(default)?);
                let (key, item) = (
                    self.key_of(dict, key)?,
                    self.facts.classes.element(&self.ty(dict)).parts()[1].clone(),
                );
                let ty = self.join(&item, &self.ty(default), &|_| "what `get` gives".into())?;
                let args = [dict, key, self.widen(default, &ty)];
                self.emit(Op::GetOr, &args, ty)
            }
            ("last_entry", [dict]) => {
                let (dict, last) = (self.run(dict)?, self.int(-1));
                let span = self.emit(Op::Span, &[dict], Type::INT);
                let position = self.locate(last, span);
                self.element(dict, position)?
            }
            _ => {
                return self
                    .array_intrinsic(name, args)
                    .unwrap_or_else(|| self.changing(name, args).map(|()| self.none()));
            }
        };
        Ok(Value::Run(val))
    }

    /// Those that write to their first operand. Positions among the others are valid.
    fn changing(&mut self, name: &str, args: &[Value<'p>]) -> Flow<()> {
        let mut args = args.iter().map(|arg| self.run(arg)).collect::<Flow<Vec<_>>>()?;
        let (class, last) = (self.ty(args[0]).class().expect("it is a container"), args.len() - 1);
        let op = match name {
            "put" => return self.put(args[0], args[1], args[2]),
            "append" => Op::Append,
            "insert" => Op::Insert,
            "extend" => Op::Extend,
            "splice" => Op::Splice,
            "remove" => Op::Remove,
            "sort" => Op::Sort,
            "discard" => Op::Discard,
            "clear" => Op::Clear,
            _ => unreachable!("there is no intrinsic {name}"),
        };
        match op {
            Op::Append | Op::Insert => args[last] = self.item_of(class, args[last])?,
            Op::Extend | Op::Splice => {
                self.share_items(class, self.ty(args[last]).class().expect("it is a list"))?
            }
            Op::Discard => args[1] = self.key_of(args[0], args[1])?,
            Op::Sort => {
                let classes = &self.facts.classes;
                let has_order =
                    |&key: &_| matches!(classes.flavor(key), Flavor::List | Flavor::Tuple);
                if !classes.reached_from(&classes.element(&self.ty(args[1]))).iter().all(has_order)
                {
                    return self
                        .refuse("arrays, sets and dicts have no order to sort by; give a `key`");
                }
            }
            _ => {}
        }
        if matches!(op, Op::Discard | Op::Clear) && !self.facts.classes.is(class, Uses::THINNED) {
            self.facts.classes.mark(class, Uses::THINNED);
            self.learn();
        }
        self.change(op, &args);
        Ok(())
    }

    fn routine(&mut self, routine: Routine, args: &[Value<'p>]) -> Flow<Value<'p>> {
        let pass = |(arg, passed): (&Value<'p>, &Passed)| match passed {
            Passed::Int => self.index(arg),
            Passed::Float => self.float(arg),
            Passed::Bool => self.truth(arg),
            Passed::Text => self.string(arg),
            Passed::Char | Passed::List | Passed::Other => self.run(arg),
        };
        let args = args.iter().zip(routine.params).map(pass).collect::<Flow<Vec<_>>>()?;
        let ty = match routine.result {
            Passed::Int => Type::INT,
            Passed::Float => Type::FLOAT,
            Passed::Bool => Type::BOOL,
            Passed::Char => Type::Char,
            Passed::Text | Passed::Other => Type::Str,
            Passed::List => {
                let class = self.site(Flavor::List);
                if self.hold(class, &Type::Str)? != Type::Str {
                    return self.refuse("the list that this makes later gets a None; copy it with `[part for part in ...]`");
                }
                Type::List(class)
            }
        };
        Ok(Value::Run(self.emit(Op::Routine(routine), &args, ty)))
    }
}

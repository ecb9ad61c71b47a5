//! Loops over whatever can be iterated. All but generators are read by position.

use ruff_python_ast::{Comprehension, Expr};

use super::locals::Locals;
use super::{Flow, Stop, Translator, Value};
use crate::build::Build;
use crate::error::{RESIZED, SHIFTED, UNEVEN};
use crate::ir::{End, Val};
use crate::op::{Comparison, Op, Plain};
use crate::{Class, Flavor, Type, Uses};

/// A longer tuple is put in a list to be run over.
const MOST_PICKED: usize = 16;

type Visit<'v, 'p, 'f> = &'v mut dyn FnMut(&mut Translator<'p, 'f>, Value<'p>) -> Flow<()>;

/// Items that are read by position.
enum Source<'p> {
    Range {
        start: Val,
        step: Val,
        count: Val,
    },
    Parts(Vec<Value<'p>>),
    /// A list, an array or a text.
    Items(Val),
    /// With its [size](Translator::size_of) at first.
    Deque(Val, [Val; 2]),
    /// With the field that is read, and the same.
    Entries(Val, Option<usize>, [Val; 2]),
    Zip(Vec<Source<'p>>, bool),
    Enumerate(Box<Source<'p>>, Val),
    /// With the last position at first.
    Reversed(Box<Source<'p>>, Val),
}

impl<'p, 'f> Translator<'p, 'f> {
    pub(super) fn for_each(&mut self, iterable: Value<'p>, visit: Visit<'_, 'p, 'f>) -> Flow<()> {
        let iterable = match iterable {
            Value::Columns(rows) => self.prelude("_columns", vec![Value::Run(rows)])?,
            other => other,
        };
        let consumer = self.cursor;
        let mut visit = |this: &mut Self, item| {
            let producer = std::mem::replace(&mut this.cursor, consumer);
            visit(this, item)?;
            this.cursor = producer;
            Ok(())
        };
        match iterable {
            Value::Generator(generator) => {
                let generator = generator.0;
                self.cursor = generator.cursor;
                self.clauses(
                    &generator.element,
                    generator.clauses,
                    generator.source.clone(),
                    &mut visit,
                )?;
            }
            Value::Range([start, stop, step]) if self.values.int(step) == Some(1) => {
                self.repeat(Some([start, stop]), &mut |this, index| {
                    visit(this, Value::Run(index))
                })?;
            }
            other => {
                let source = self.source(other, true)?;
                self.run_over(&source, &mut visit)?;
            }
        }
        self.cursor = consumer;
        Ok(())
    }

    /// Each clause has a frame within its loop, so its variables are no state of that loop.
    fn clauses(
        &mut self,
        element: &[&'p Expr],
        clauses: &'p [Comprehension],
        source: Value<'p>,
        visit: Visit<'_, 'p, 'f>,
    ) -> Flow<()> {
        let (clause, later) = clauses.split_first().expect("there is a clause");
        self.for_each(source, &mut |this, item| {
            this.scope(|this, skipped| {
                this.enter(Locals::of_comprehension(&clauses[..1]).into(), Some(this.cursor.frame));
                this.assign(&clause.target, item)?;
                clause.ifs.iter().try_for_each(|test| this.leave_when(test, false, skipped))?;
                if let Some(next) = later.first() {
                    let source = this.iterable(&next.iter)?;
                    return this.clauses(element, later, source, visit);
                }
                let mut parts =
                    element.iter().map(|part| this.expression(part)).collect::<Flow<Vec<_>>>()?;
                let item = if parts.len() == 1 { parts.remove(0) } else { this.pack(parts)? };
                visit(this, item)
            })
        })
    }

    fn run_over(&mut self, source: &Source<'p>, visit: Visit<'_, 'p, 'f>) -> Flow<()> {
        let (key, resized) = (self.key("resizing"), self.resized.len());
        let mut round = |this: &mut Self, position: Val| {
            this.scope(|this, skipped| {
                if let &Source::Entries(dict, ..) = source
                    && this.has_gaps(dict)
                {
                    let is_live = this.emit(Op::IsLive, &[dict, position], Type::BOOL);
                    let is_gap = this.not(is_live);
                    this.leave_if(is_gap, skipped)?;
                }
                let item = this.item_at(source, position)?;
                visit(this, item)
            })
        };
        if self.facts.resizing.contains(&key) {
            self.scope(|this, ended| {
                this.repeat(None, &mut |this, position| {
                    let count = this.count(source, Some(position));
                    let has_ended = this.compare(Comparison::Ge, position, count);
                    this.leave_if(has_ended, ended)?;
                    round(this, position)
                })
            })?;
        } else {
            let bounds = [self.int(0), self.count(source, None)];
            self.repeat(Some(bounds), &mut round)?;
            let classes = self.classes_of(source);
            let is_own = |resized: &Option<Class>| match resized {
                Some(resized) => classes.contains(&self.facts.classes.find(*resized)),
                None => classes.iter().any(|&class| self.facts.classes.is(class, Uses::CHANGED)),
            };
            if self.resized[resized..].iter().any(is_own) {
                self.facts.resizing.insert(key);
                self.learn();
            }
        }
        if let Source::Zip(parts, true) = source {
            let counts: Vec<_> = parts.iter().map(|part| self.count(part, None)).collect();
            for pair in counts.windows(2) {
                let are_even = self.compare(Comparison::Eq, pair[0], pair[1]);
                self.check(are_even, &UNEVEN);
            }
        }
        Ok(())
    }

    fn has_gaps(&self, dict: Val) -> bool {
        self.ty(dict).class().is_some_and(|class| self.facts.classes.is(class, Uses::THINNED))
    }

    /// The classes whose length decides its count.
    fn classes_of(&self, source: &Source<'p>) -> Vec<Class> {
        match source {
            Source::Range { .. } | Source::Parts(_) => Vec::new(),
            &Source::Items(val) | &Source::Deque(val, _) | &Source::Entries(val, ..) => self
                .ty(val)
                .class()
                .filter(|_| self.ty(val).array().is_none())
                .into_iter()
                .collect(),
            Source::Zip(parts, _) => parts.iter().flat_map(|part| self.classes_of(part)).collect(),
            Source::Enumerate(inner, _) | Source::Reversed(inner, _) => self.classes_of(inner),
        }
    }

    /// Only the outermost source can skip the removed entries of a dictionary.
    fn source(&mut self, iterable: Value<'p>, is_outermost: bool) -> Flow<Source<'p>> {
        Ok(match iterable {
            Value::Range([start, _, step]) => {
                Source::Range { start, step, count: self.len(&iterable)? }
            }
            Value::Zip(parts, is_strict) if is_outermost || !is_strict => Source::Zip(
                parts.into_iter().map(|part| self.source(part, false)).collect::<Flow<_>>()?,
                is_strict,
            ),
            Value::Enumerate(inner, start) => {
                Source::Enumerate(self.source(*inner, false)?.into(), start)
            }
            Value::Reversed(inner) => {
                let inner = self.source(*inner, false)?;
                let (count, one) = (self.count(&inner, None), self.int(1));
                Source::Reversed(inner.into(), self.plain(Plain::Sub, count, one))
            }
            Value::View(dict, field) if is_outermost || !self.has_gaps(dict) => {
                Source::Entries(dict, field, self.size_of(dict))
            }
            Value::View(..) | Value::Generator(_) | Value::Zip(..) | Value::Columns(_) => {
                Source::Items(self.sequence(iterable)?)
            }
            _ => {
                let val = self.present(&iterable)?;
                match (self.ty(val), self.parts(&Value::Run(val))) {
                    (_, Some(parts)) if parts.len() <= MOST_PICKED => Source::Parts(parts),
                    (_, Some(parts)) => {
                        let items =
                            parts.iter().map(|part| self.run(part)).collect::<Flow<Vec<_>>>()?;
                        Source::Items(self.new_list(Flavor::List, &items)?)
                    }
                    (Type::Char, _) => Source::Parts(vec![Value::Run(val)]),
                    (ty, _) if self.flavor_of(&ty) == Some(Flavor::Deque) => {
                        Source::Deque(val, self.size_of(val))
                    }
                    (Type::Str | Type::List(_) | Type::Array(_), _) => Source::Items(val),
                    (Type::Dict(_), _) => {
                        return self.source(Value::View(val, Some(0)), is_outermost);
                    }
                    (other, _) => {
                        return self
                            .refuse(format_args!("{} cannot be run over", self.show(&other)));
                    }
                }
            }
        })
    }

    /// What must not change while a deque or a dictionary is run over: its length and its shifts.
    fn size_of(&mut self, container: Val) -> [Val; 2] {
        [self.length(container, 0), self.emit(Op::Shifts, &[container], Type::INT)]
    }

    /// `now` is the next position of a loop that may have resized the source.
    fn count(&mut self, source: &Source<'p>, now: Option<Val>) -> Val {
        match *source {
            Source::Range { count, .. } => count,
            Source::Parts(ref parts) => self.int(parts.len() as i64),
            Source::Items(val) => self.length(val, 0),
            Source::Deque(val, at_first) | Source::Entries(val, _, at_first) => {
                if now.is_some() {
                    let pairs = self.size_of(val).into_iter().zip(at_first);
                    for ((own, first), fault) in pairs.zip([&RESIZED, &SHIFTED]) {
                        let is_same = self.compare(Comparison::Eq, own, first);
                        self.check(is_same, fault);
                    }
                }
                match source {
                    Source::Deque(..) => at_first[0],
                    _ => self.emit(Op::Span, &[val], Type::INT),
                }
            }
            Source::Zip(ref parts, _) => {
                let counts: Vec<_> = parts.iter().map(|part| self.count(part, now)).collect();
                counts
                    .into_iter()
                    .reduce(|a, b| self.plain(Plain::Min, a, b))
                    .unwrap_or_else(|| self.int(0))
            }
            Source::Enumerate(ref inner, _) => self.count(inner, now),
            Source::Reversed(ref inner, last) => {
                let one = self.int(1);
                let count = self.plain(Plain::Add, last, one);
                let Some(now) = now else { return count };
                let (position, left) =
                    (self.plain(Plain::Sub, last, now), self.count(inner, Some(now)));
                let is_there = self.compare(Comparison::Lt, position, left);
                self.select(is_there, count, now)
            }
        }
    }

    fn item_at(&mut self, source: &Source<'p>, position: Val) -> Flow<Value<'p>> {
        Ok(Value::Run(match *source {
            Source::Range { start, step, .. } => {
                let offset = self.plain(Plain::Mul, position, step);
                let item = self.plain(Plain::Add, start, offset);
                let floor =
                    self.floor(start).filter(|_| self.floor(step).is_some_and(|step| step >= 0));
                self.floors.extend(floor.map(|floor| (item, floor)));
                item
            }
            Source::Parts(ref parts) => self.pick(parts, position)?,
            Source::Items(array) if self.ty(array).array().is_some_and(|it| it.rank > 1) => {
                self.row(array, 0, position)
            }
            Source::Items(val) | Source::Deque(val, _) => self.element(val, position)?,
            Source::Entries(dict, field, _) => {
                let entry = self.element(dict, position)?;
                field.map_or(entry, |field| self.field(entry, field))
            }
            Source::Zip(ref parts, _) if parts.is_empty() => {
                return Err(Stop::Ended(End::Unreachable));
            }
            Source::Zip(ref parts, _) => {
                let items =
                    parts.iter().map(|part| self.item_at(part, position)).collect::<Flow<_>>()?;
                return self.pack(items);
            }
            Source::Enumerate(ref inner, start) => {
                let number = match self.values.int(start) {
                    Some(0) => Value::Run(position),
                    _ => self.operate(
                        ruff_python_ast::Operator::Add,
                        Value::Run(position),
                        Value::Run(start),
                    )?,
                };
                let item = self.item_at(inner, position)?;
                return self.pack(vec![number, item]);
            }
            Source::Reversed(ref inner, last) => {
                let position = self.plain(Plain::Sub, last, position);
                self.floors.insert(position, 0);
                return self.item_at(inner, position);
            }
        }))
    }

    /// Something that can be indexed, with the same items.
    pub(super) fn sequence(&mut self, iterable: Value<'p>) -> Flow<Val> {
        match self.type_of(&iterable) {
            Some(Type::List(_) | Type::Array(_) | Type::Str) => self.run(&iterable),
            _ => self.prelude("py_list", vec![iterable]).and_then(|list| self.run(&list)),
        }
    }

    pub(super) fn len(&mut self, value: &Value<'p>) -> Flow<Val> {
        let val = match value {
            Value::Range(range) => {
                return self
                    .prelude("_range_length", range.map(Value::Run).to_vec())
                    .and_then(|it| self.run(&it));
            }
            Value::View(dict, _) => *dict,
            Value::Bundle(parts) => return Ok(self.int(parts.len() as i64)),
            _ => self.present(value)?,
        };
        match self.ty(val) {
            Type::Char => Ok(self.int(1)),
            Type::Tuple(fields) => Ok(self.int(fields.len() as i64)),
            Type::Number(_) => self.refuse("a number has no length"),
            _ => Ok(self.length(val, 0)),
        }
    }
}

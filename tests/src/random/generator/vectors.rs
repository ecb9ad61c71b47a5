//! Vectors and strings.

use weld_data::Scalar::{self, I64};
use weld_data::{BuilderKind, Type};

use super::types::{MERGE_OPS, field_types, holds_float, is_key, is_numbers, is_vector};
use super::{Expr, Extent, Generator, LOOP_SIZE, commas};

impl Generator {
    pub fn vector(&mut self, ty: Type, size: usize) -> Expr {
        let element = ty.element().expect("the type is a vector");
        let is_vec = ty != Type::str();
        let (loops, fields) = (is_vec && size >= LOOP_SIZE, field_types(element));
        let rest = size.saturating_sub(1);
        choose!(self.dice,
            2 if is_key(ty) => self.input(ty),
            1 if is_key(ty) => self.constant(ty),
            3 if is_vec && element == Scalar::I8.into() => self.text_literal(),
            4 if is_vec => {
                let len = self.dice.count(1..=3);
                let items = commas((0..len).map(|_| self.value(element, rest / len)));
                expr!(ty, "[{items}]").with(Extent::Exactly(len))
            },
            4 if size > 0 || self.has_var(|var| var.ty == ty) && self.dice.percent(60) => {
                let whole = self.value(ty, rest);
                self.slice(whole)
            },
            8 if is_vec && size > 0 => self.map(element, rest),
            4 if is_vec && size > 0 => {
                let source = self.value(ty, rest / 2);
                self.filter(source.into(), rest / 2)
            },
            6 if loops => self.build(BuilderKind::Vec(element).into(), rest),
            2 if loops && is_numbers(element) => {
                let op = self.dice.pick(&MERGE_OPS);
                self.build(BuilderKind::VecMerger(element, op).into(), rest)
            },
            2 if loops => {
                let nested = self.value(Type::vec(ty), rest);
                let total = nested.extent().estimate() * super::expr::TYPICAL_LEN;
                self.fitted(expr!(ty, "flatten({nested})").with(Extent::About(total)))
            },
            1 if is_vec && size > 1 => {
                let unsorted = self.value(ty, rest / 2);
                self.sort(unsorted, rest / 2)
            },
            4 if size > 1 && fields.len() == 2 && is_key(fields[0]) => {
                let dict = self.value(Type::dict(fields[0], fields[1]), rest);
                sorted_entries(&dict)
            },
            6 if size > 0 && fields.len() > 1 => self.zip(&fields, rest),
            8 if size > 0 && element == Scalar::U8.into() => self.serialized(rest),
            1 if size > 0 && element == Scalar::I32.into() => {
                let items = self.value(ty, rest);
                let call = format!("cudf[weld_test_split, {{i32, {ty}}}]({items}).$1");
                Expr::new(ty, call).with(items.extent().vague())
            },
        )
    }

    /// Cuts a vector that is too long to work on as often as this place runs.
    pub fn fitted(&mut self, value: Expr) -> Expr {
        if !is_vector(value.ty) || value.extent().estimate() <= self.room() {
            return value;
        }
        let (start, len) = (self.slice_start(), self.dice.count(1..=self.room().min(20)));
        expr!(value.ty, "slice({value}, {start}, {len}L)").with(Extent::About(len))
    }

    pub fn slice(&mut self, whole: Expr) -> Expr {
        let start = self.slice_start();
        let count = choose!(self.dice,
            2 => self.known(self.dice.long(0..=20)),
            1 => self.known(self.dice.pick(&[-1, -1, i64::MIN, i64::MAX])),
            2 => self.scalar(I64, 0).text,
        );
        expr!(whole.ty, "slice({whole}, {start}, {count})").with(whole.extent().vague())
    }

    fn slice_start(&mut self) -> String {
        if self.risk() {
            return self.scalar(I64, 0).text;
        }
        choose!(self.dice,
            8 => self.known(self.dice.long(0..=2)),
            8 => self.bounded(3, 0).text,
            3 => format!("max({}, 0L)", self.scalar(I64, 0)),
        )
    }

    pub fn map(&mut self, element: Type, size: usize) -> Expr {
        self.mapped(size, |g, size| g.value(element, size))
    }

    /// One element from `body` for each of some source.
    pub fn mapped(&mut self, size: usize, mut body: impl FnMut(&mut Self, usize) -> Expr) -> Expr {
        let source = self.source(size / 2);
        let with_index = self.dice.percent(35);
        let mapped = self.repeated(source.count.estimate(), |g| {
            let index = with_index.then(|| g.bind_index(&source));
            let x = g.bind("x", &source.element);
            let value = body(g, size.saturating_sub(source.size + usize::from(size > 1)));
            let ty = Type::vec(value.ty);
            match index {
                Some(i) => {
                    let builder = g.dice.pick(&["vecbuilder", "appender", "vecbuilder[?]"]);
                    expr!(ty, "result(for({source}, {builder}, |b, {i}, {x}| merge(b, {value})))")
                }
                None => expr!(ty, "map({source}, |{x}{}| {value})", g.ascription(x.ty)),
            }
        });
        mapped.with(source.count)
    }

    pub fn filter_any(&mut self, size: usize) -> Expr {
        let source = self.source(size / 2);
        self.filter(source, size / 2)
    }

    fn filter(&mut self, source: super::sources::Source, size: usize) -> Expr {
        let test = self.repeated(source.count.estimate(), |g| {
            let x = g.bind("x", &source.element);
            format!("|{x}| {}", g.condition(size))
        });
        expr!(Type::vec(source.element.ty), "filter({source}, {test})").with(source.count.vague())
    }

    pub fn sort_any(&mut self, size: usize) -> Expr {
        let vector = self.any_vector(size / 2);
        if vector.ty == Type::str() { vector } else { self.sort(vector, size / 2) }
    }

    /// Orders by a key, which makes the comparator consistent. The key cannot fail, since which
    /// pairs are compared is left open.
    fn sort(&mut self, vector: Expr, size: usize) -> Expr {
        let reckless = std::mem::replace(&mut self.reckless, false);
        let (x, key) = self.repeated(8 * vector.extent().estimate(), |g| {
            let x = g.bind("x", &Expr::new(vector.element(), String::new()));
            let whole = is_key(x.ty) && g.dice.percent(40);
            let key = if whole { x.clone() } else { g.value(g.key_type(), size) };
            (x, key)
        });
        self.reckless = reckless;
        let [a, b] = ["first", "second"].map(|side| format!("(let {x} = {side}; {key})"));
        let order = choose!(self.dice,
            3 => format!("compare({a}, {b})"),
            1 => format!("compare({b}, {a})"),
            1 => format!("(let order = -compare({a}, {b}); if(order == 0, 0, order * 3))"),
            1 if !holds_float(key.ty) => format!("if({a} < {b}, -7, i32({a} > {b}))"),
            2 if key.ty.as_scalar().is_some() => format!("i32(i16({a})) - i32(i16({b}))"),
        );
        let sorted = vector.written(format!("sort({vector}, |first, second| {order})"));
        if self.dice.percent(40) { self.slice(sorted) } else { sorted }
    }

    /// `zip` as a value.
    fn zip(&mut self, fields: &[Type], size: usize) -> Expr {
        self.scoped(|g| {
            let first = g.value(Type::vec(fields[0]), size / 2);
            let (first, line) = g.bind_let(&first);
            let column = |&field: &Type| {
                let ty = Type::vec(field);
                let known = g.read_var(|var| var.ty == ty && var.extent().is_same(first.extent()));
                known.unwrap_or_else(|| g.map_over(&first, field, size / 2))
            };
            let columns = commas(fields.iter().map(column));
            let ty = Type::vec(Type::structure(fields.iter().copied()));
            expr!(ty, "({line} zip({columns}))").with(first.extent())
        })
    }

    pub fn map_over(&mut self, vector: &Expr, element: Type, size: usize) -> Expr {
        self.repeated(vector.extent().estimate(), |g| {
            let x = g.bind("x", &Expr::new(vector.element(), String::new()));
            let value = g.value(element, size);
            expr!(Type::vec(element), "map({vector}, |{x}| {value})").with(vector.extent())
        })
    }

    /// Bytes that show neither the order of a dictionary nor the bits of a NaN.
    fn serialized(&mut self, size: usize) -> Expr {
        let ty = self.key_type();
        let value = match ty.as_scalar() {
            Some(scalar) if scalar.is_float() => {
                let number = self.scalar(scalar, size);
                expr!(ty, "max({number}, {scalar}(-99))")
            }
            _ => self.value(if holds_float(ty) { Type::str() } else { ty }, size),
        };
        let bytes = 8 * value.extents.iter().map(|extent| extent.estimate()).sum::<usize>();
        let ty = Type::vec(Scalar::U8.into());
        self.fitted(expr!(ty, "serialize({value})").with(Extent::About(bytes)))
    }
}

/// The entries of a dictionary, in the order that the language leaves open.
pub fn entries(dict: &Expr) -> Expr {
    let (key, value) = dict.ty.as_dict().expect("the expression is a dictionary");
    expr!(Type::vec(Type::structure([key, value])), "tovec({dict})").with(dict.extent())
}

pub fn sorted_entries(dict: &Expr) -> Expr {
    let entries = entries(dict);
    entries.written(format!("sort({entries}, |first, second| compare(first.$0, second.$0))"))
}

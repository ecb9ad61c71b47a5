//! Expressions of any type.

use weld_data::Scalar::I64;
use weld_data::{BuilderKind, Literal, Type, TypeKind};

use super::types::{MERGE_OPS, field_types, is_key, is_numbers};
use super::{Expr, Extent, Generator, LOOP_SIZE};

impl Generator {
    pub fn value(&mut self, ty: Type, size: usize) -> Expr {
        if let Some(scalar) = ty.as_scalar() {
            return self.scalar(scalar, size);
        }
        if self.dice.percent(if size == 0 { 90 } else { 35 })
            && let Some(var) = self.read_var(|var| var.ty == ty)
        {
            return self.fitted(var);
        }
        if size > 0 && self.dice.percent(22) {
            return self.general(ty, size);
        }
        match *ty.kind() {
            TypeKind::Struct(ref fields) => choose!(self.dice,
                20 => {
                    let size = size.saturating_sub(1).div_ceil(fields.len());
                    Expr::structure(fields.iter().map(|&field| self.value(field, size)).collect())
                },
                1 if is_key(ty) => self.input(ty),
                4 if size >= LOOP_SIZE && is_numbers(ty) => {
                    let op = self.dice.pick(&MERGE_OPS);
                    self.build(BuilderKind::Merger(ty, op).into(), size - 1)
                },
            ),
            TypeKind::Dict(key, value) => self.dict(key, value, size.saturating_sub(1)),
            _ => self.vector(ty, size),
        }
    }

    fn dict(&mut self, key: Type, value: Type, size: usize) -> Expr {
        let op = self.dice.pick(&MERGE_OPS);
        choose!(self.dice,
            6 if is_numbers(value) => {
                self.build(BuilderKind::DictMerger(key, value, op).into(), size)
            },
            6 if matches!(value.kind(), TypeKind::Vec(_)) => {
                let element = value.element().expect("the values are vectors");
                self.build(BuilderKind::Group(key, element).into(), size)
            },
            // A vector of pairs has the same bytes as a dictionary, and its keys may repeat.
            1 => {
                let pairs = self.value(Type::vec(Type::structure([key, value])), size);
                let ty = Type::dict(key, value);
                expr!(ty, "deserialize[{ty}](serialize({pairs}))").with(pairs.extent().vague())
            },
        )
    }

    /// Often takes few distinct values.
    pub fn key(&mut self, ty: Type, size: usize) -> Expr {
        let key = self.value(ty, size);
        match ty.as_scalar() {
            Some(scalar) if is_numbers(ty) && self.dice.percent(40) => {
                let modulus = Literal::number(scalar, self.dice.long(2..=9));
                expr!(ty, "({key} % {})", self.literal_text(modulus))
            }
            _ => key,
        }
    }

    /// The forms that work on every type. `size` is not 0.
    pub fn general(&mut self, ty: Type, size: usize) -> Expr {
        let contains = |var: &Expr| {
            var.ty.element() == Some(ty) || var.ty.as_dict().is_some_and(|(_, value)| value == ty)
        };
        let (first, second) = self.share(size);
        choose!(self.dice,
            12 => {
                let condition = self.condition(first.min(2));
                let (a, b) = (self.value(ty, first.max(second)), self.value(ty, first.min(second)));
                let form = self.dice.pick(&["if", "if", "select"]);
                self.annotated(a.or(&b, format!("{form}({condition}, {a}, {b})")))
            },
            8 => self.with_local(first, |g| g.value(ty, second.max(1).min(size - 1))),
            6 if self.has_var(contains) => {
                let container = self.peek_var(contains).expect("there is one");
                let access = self.lookup(&container, size - 1);
                self.complete(access)
            },
            3 if size > 1 => self.iterate(ty, size - 1),
            1 => {
                let fields = vec![self.value(self.key_type(), 0), self.value(ty, size - 1)];
                Expr::structure(fields).fields().remove(1)
            },
            1 => {
                let value = self.value(ty, size - 1);
                value.written(format!("({value} : {})", self.type_text(ty)))
            },
            2 => {
                let value = self.value(ty, size - 1);
                value.written(format!("deserialize[{}](serialize({value}))", self.type_text(ty)))
            },
            1 => self.scoped(|g| {
                let (a, b) = (g.local(first), g.local(0));
                let (x, y) = (g.bind("a", &a), g.bind("a", &b));
                let body = g.value(ty, second);
                body.written(format!("(|{x}, {y}{}| {body})({a}, {b})", g.ascription(b.ty)))
            }),
            1 => {
                let start = self.value(ty, first);
                let step = self.repeated(2, |g| {
                    let param = g.bind("a", &Expr::new(ty, String::new()));
                    format!("|{param}| {}", g.value(ty, second))
                });
                Expr::new(ty, self.call_macro("twice(f, a) = f(f(a))", &[&step, &start]))
            },
        )
    }

    /// A `let` around what `body` gives.
    pub fn with_local(&mut self, size: usize, mut body: impl FnMut(&mut Self) -> Expr) -> Expr {
        self.scoped(|g| {
            let value = g.local(size);
            let line = g.bind_let(&value).1;
            let body = body(g);
            body.written(format!("({line} {body})"))
        })
    }

    pub fn iterate(&mut self, ty: Type, size: usize) -> Expr {
        let start = self.value(ty, size / 3);
        let longest = |extent: &Extent| Extent::About(extent.estimate().max(4));
        let state = Expr { extents: start.extents.iter().map(longest).collect(), ..start.clone() };
        let text = self.rounds(&start.text, |g, path| {
            let var = g.bind("s", &state);
            let mut next = g.value(ty, size);
            if next.text == var.text {
                next = g.value(ty, size);
            }
            format!("(let {var} = {path}; {})", g.no_longer_than(&next, &state))
        });
        state.written(text)
    }

    /// Cuts the vectors of `next`, which could otherwise grow with each round.
    fn no_longer_than(&mut self, next: &Expr, state: &Expr) -> String {
        let limits = state.extents.iter().map(|extent| extent.estimate() + 4);
        if next.extents.iter().zip(limits).all(|(extent, limit)| extent.estimate() <= limit) {
            return next.text.clone();
        }
        if next.ty.element().is_some() {
            return format!("slice({next}, 0L, {}L)", state.extent().estimate());
        }
        if field_types(next.ty).is_empty() {
            return next.text.clone();
        }
        let var = next.written(self.name("v"));
        let fields = var.fields().into_iter().zip(state.fields());
        let fields = super::commas(fields.map(|(next, state)| self.no_longer_than(&next, &state)));
        format!("(let {var} = {next}; {{{fields}}})")
    }

    /// An `iterate` of at most [`MOST_ROUNDS`] from `start`. `step` gets the text of the state.
    pub fn rounds(
        &mut self,
        start: &str,
        mut step: impl FnMut(&mut Self, &str) -> String,
    ) -> String {
        let limit = choose!(self.dice,
            2 => self.known(self.dice.long(2..=MOST_ROUNDS as i64)),
            3 => format!("1L + {}", self.bounded(MOST_ROUNDS - 1, 0)),
        );
        self.repeated(MOST_ROUNDS, |g| {
            let state = g.name("s");
            let round = expr!(I64, "{state}.$1").with(Extent::Exactly(MOST_ROUNDS));
            let round = g.declare_local(round);
            let next = g.scoped(|g| step(g, &format!("{state}.$0")));
            let also =
                if g.dice.percent(20) { format!(" && {}", g.condition(0)) } else { String::new() };
            let again = format!("{round} + 1L < {limit}{also}");
            format!("iterate({{{start}, 0L}}, |{state}| {{{{{next}, {round} + 1L}}, {again}}}).$0")
        })
    }
}

pub const MOST_ROUNDS: usize = 4;

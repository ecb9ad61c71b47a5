//! Numbers and conditions.

use weld_data::Scalar::{self, Bool, I32, I64};
use weld_data::{BuilderKind, Literal, MergeOp, Type};
use weld_ir::MathFn;

use super::types::{MERGE_OPS, is_key, is_vector};
use super::{Expr, Generator, LOOP_SIZE, commas};
use crate::cudf;

pub const COMPARISONS: [&str; 11] = ["<", "<=", ">", ">=", "<", "<=", ">", ">=", "==", "!=", "!="];

impl Generator {
    /// The index may lie outside the bytes.
    fn bytes_and_index(&mut self, size: usize) -> (Expr, String) {
        let bytes = self.input(Type::vec(Scalar::U8.into()));
        let index = if self.has_index() { self.known_index() } else { self.scalar(I64, size - 1) };
        (bytes, format!("{index} + {}", self.known(self.dice.long(-9..=9))))
    }

    pub fn scalar(&mut self, scalar: Scalar, size: usize) -> Expr {
        if scalar == Bool {
            return self.condition(size);
        }
        if size == 0 {
            return self.operand(scalar);
        }
        let has_parts = self.has_var(|var| var.ty.as_dict().is_some() || is_vector(var.ty));
        choose!(self.dice,
            24 => self.infix(scalar, &["+", "+", "-", "*"], size),
            4 if scalar.is_integer() => self.infix(scalar, &["&", "|", "^"], size),
            4 if scalar.is_float() => self.infix(scalar, &["/", "/", "%"], size),
            6 if scalar.is_integer() => {
                let quotient = self.division(scalar, size);
                self.complete(quotient)
            },
            3 => {
                let (a, b) = self.operands(scalar, size);
                expr!(scalar, "{}({a}, {b})", self.dice.pick(&["min", "max"]))
            },
            1 => expr!(scalar, "(-{})", self.scalar(scalar, size - 1)),
            1 => expr!(scalar, "abs({})", self.scalar(scalar, size - 1)),
            2 if scalar.is_integer() => self.shift(scalar, size),
            1 if scalar.size() == 8 && scalar.is_integer() => {
                let (bytes, index) = self.bytes_and_index(size);
                expr!(scalar, "{scalar}(word({bytes}, {index}))")
            },
            2 if scalar.is_float() => {
                let round = self.dice.pick(&["floor", "ceil", "trunc", "rint"]);
                expr!(scalar, "{round}({})", self.scalar(scalar, size - 1))
            },
            // The sign of a NaN is left open, so `min` replaces one.
            1 if scalar.is_float() => {
                let (a, b) = self.operands(scalar, size);
                expr!(scalar, "copysign({a}, min({b}, {scalar}(1)))")
            },
            2 if scalar.is_float() => expr!(scalar, "sqrt({})", self.scalar(scalar, size - 1)),
            2 => {
                let from = self.dice.pick(&[self.dice.pick(&Scalar::ALL), self.scalar_type()]);
                expr!(scalar, "{scalar}({})", self.scalar(from, size - 1))
            },
            10 if has_parts || self.has_index() => {
                let part = self.part(size);
                self.digest(part, scalar)
            },
            2 if has_parts => self.length(scalar),
            1 => {
                let (a, b) = self.comparable(size);
                self.digest(expr!(I32, "compare({a}, {b})"), scalar)
            },
            1 => {
                let rare = self.rare_scalar(size);
                self.digest(rare, scalar)
            },
            14 if size >= LOOP_SIZE => {
                let op = self.dice.pick(&MERGE_OPS);
                self.build(BuilderKind::Merger(scalar.into(), op).into(), size - 1)
            },
            3 if size >= LOOP_SIZE => self.sum(scalar, size - 1),
            10 => self.general(scalar.into(), size),
        )
    }

    /// Mostly a variable.
    fn operand(&mut self, scalar: Scalar) -> Expr {
        let is_scalar = |var: &Expr| var.ty.as_scalar().is_some();
        let var = choose!(self.dice,
            5 => self.read_var(|var| var.ty == scalar.into()).or_else(|| self.read_var(is_scalar)),
            12 => self.read_var(is_scalar),
            1 => None,
        );
        match var {
            Some(var) => self.digest(var, scalar),
            None => self.invariant(scalar),
        }
    }

    pub fn invariant(&mut self, scalar: Scalar) -> Expr {
        if self.dice.percent(30) { self.input(scalar.into()) } else { self.constant(scalar.into()) }
    }

    fn operands(&mut self, scalar: Scalar, size: usize) -> (Expr, Expr) {
        let (first, second) = self.share(size);
        let a = self.scalar(scalar, first.max(second));
        let b = match first.min(second) {
            0 if scalar != Bool && self.dice.percent(45) => self.invariant(scalar),
            size => self.scalar(scalar, size),
        };
        let b = if a.text == b.text && self.dice.percent(85) { self.invariant(scalar) } else { b };
        if self.dice.percent(25) { (b, a) } else { (a, b) }
    }

    fn infix(&mut self, scalar: Scalar, ops: &[&str], size: usize) -> Expr {
        let (a, b) = self.operands(scalar, size);
        expr!(scalar, "({a} {} {b})", self.dice.pick(ops))
    }

    fn shift(&mut self, scalar: Scalar, size: usize) -> Expr {
        let (value, count) = self.operands(scalar, size);
        let count = choose!(self.dice,
            1 => count,
            1 => expr!(scalar, "({count} & {scalar}({}))", self.dice.pick(&[3, 16 * scalar.size() - 1])),
            1 => expr!(scalar, "{scalar}({})", self.dice.long(-1..=8 * scalar.size() as i64)),
        );
        expr!(scalar, "{}({value}, {count})", self.dice.pick(&["shl", "shr"]))
    }

    /// A scalar that depends on any value.
    pub fn digest(&mut self, value: Expr, to: Scalar) -> Expr {
        let fields = value.fields();
        match value.ty.as_scalar() {
            Some(scalar) if scalar == to => value,
            Some(_) if to == Bool && self.dice.percent(90) => self.test(value),
            Some(_) => expr!(to, "{to}({value})"),
            None if is_vector(value.ty) => self.digest(expr!(I64, "len({value})"), to),
            None if fields.is_empty() => self.digest(expr!(I64, "len(tovec({value}))"), to),
            None => self.digest(self.dice.pick(&fields), to),
        }
    }

    /// Leaves the variable among the unread half of the time, since its contents are still unseen.
    fn length(&mut self, scalar: Scalar) -> Expr {
        let var = self.peek_var(|var| is_vector(var.ty) || var.ty.as_dict().is_some());
        let var = var.expect("there is a vector or a dictionary");
        if self.dice.percent(50) {
            self.mark_read(&var);
        }
        self.digest(var, scalar)
    }

    fn sum(&mut self, scalar: Scalar, size: usize) -> Expr {
        let terms = if scalar.is_float() {
            self.mapped(size, |g, size| g.term(MergeOp::Add, scalar.into(), size))
        } else {
            self.value(Type::vec(scalar.into()), size)
        };
        expr!(scalar, "sum({terms})")
    }

    fn rare_scalar(&mut self, size: usize) -> Expr {
        let scalar = self.number_type();
        choose!(self.dice,
            3 => self.cudf(size),
            1 => expr!(I64, "len(serialize({}))", self.value(self.any_type(), size - 1)),
            // The macro's `v1` must not capture the program's.
            2 => {
                let (a, b) = self.operands(scalar, size);
                let distance = "distance(a, b) = let v1 = a; if(v1 < b, b - v1, v1 - b)";
                Expr::new(scalar.into(), self.call_macro(distance, &[&a, &b]))
            },
            // A loop with no counter in its state, whose length depends on the data.
            1 => {
                let start = self.digest_of(Scalar::U8, size - 1);
                expr!(Scalar::U8, "iterate({start}, |s| {{s / u8(3), s > u8(5)}})")
            },
        )
    }

    fn digest_of(&mut self, to: Scalar, size: usize) -> Expr {
        let value = self.scalar(self.number_type(), size);
        self.digest(value, to)
    }

    /// An `i64` from 0 to `mask` that depends on the data.
    pub fn bounded(&mut self, mask: usize, size: usize) -> Expr {
        let number = self.digest_of(I64, size);
        expr!(I64, "({number} & {mask}L)").with(super::Extent::Exactly(mask + 1))
    }

    pub fn cudf(&mut self, size: usize) -> Expr {
        let cudf::Function { name, params, result, .. } = &cudf::functions()[self.dice.count(0..4)];
        let args = commas(params.iter().map(|&ty| self.value(ty, size / 2)));
        expr!(*result, "cudf[{name}, {}]({args})", self.type_text(*result))
    }

    pub fn condition(&mut self, size: usize) -> Expr {
        let has_dict = self.has_var(|var| var.ty.as_dict().is_some());
        let has_aggregate = self.has_var(|var| var.ty.as_scalar().is_none() && is_key(var.ty));
        if size == 0 {
            return self.operand(Bool);
        }
        choose!(self.dice,
            8 => {
                let var = self.peek_var(|var| var.ty.as_scalar().is_some_and(|ty| ty != Bool));
                let scalar = var.and_then(|var| var.ty.as_scalar()).unwrap_or(I64);
                let number = self.scalar(scalar, size - 1);
                self.test(number)
            },
            5 => {
                let (a, b) = self.operands(self.number_type(), size);
                expr!(Bool, "({a} {} {b})", self.dice.pick(&COMPARISONS))
            },
            2 if has_aggregate => {
                let (a, b) = self.comparable(size);
                expr!(Bool, "({a} {} {b})", self.dice.pick(&COMPARISONS))
            },
            4 => self.infix(Bool, &["&&", "||"], size),
            2 => self.infix(Bool, &["&", "|", "^", "==", "<"], size),
            1 => expr!(Bool, "(!{})", self.condition(size - 1)),
            2 => self.guarded_condition(size),
            1 => {
                let (bytes, index) = self.bytes_and_index(size);
                expr!(Bool, "bit({bytes}, {index})")
            },
            6 if has_dict => {
                let dict = self.peek_var(|var| var.ty.as_dict().is_some()).expect("there is one");
                expr!(Bool, "keyexists({dict}, {})", self.key_of(&dict, size - 1))
            },
            1 => self.general(Bool.into(), size),
        )
    }

    /// A condition on a number, which for small ones may go either way.
    fn test(&mut self, number: Expr) -> Expr {
        let scalar = number.ty.as_scalar().expect("the expression is a scalar");
        let op = self.dice.pick(&COMPARISONS);
        let middle = Literal::number(scalar, self.dice.long(1..=7));
        let [three, zero] = [3, 0].map(|n| self.literal_text(Literal::number(scalar, n)));
        choose!(self.dice,
            2 => expr!(Bool, "({number} {op} {})", self.invariant(scalar)),
            4 => expr!(Bool, "({number} {op} {})", self.literal_text(middle)),
            1 if scalar.is_float() => expr!(Bool, "({number} {op} {zero})"),
            3 if scalar.is_integer() => {
                expr!(Bool, "({number} % {three} {} {zero})", self.dice.pick(&["==", "!="]))
            },
        )
    }

    /// Two values of one key type.
    fn comparable(&mut self, size: usize) -> (Expr, Expr) {
        let known = self.peek_var(|var| var.ty.as_scalar().is_none() && is_key(var.ty));
        let ty = known.filter(|_| self.dice.percent(70)).map_or(self.key_type(), |var| var.ty);
        let (first, second) = self.share(size);
        (self.value(ty, first), self.value(ty, second))
    }

    /// A float whose last bits are left open, and which must therefore go straight to the result.
    pub fn inexact(&mut self, scalar: Scalar, size: usize) -> Expr {
        choose!(self.dice,
            8 => {
                let scale = self.dice.pick(&["", "", &format!(" / {scalar}(16)")]).to_string();
                let x = self.scalar(scalar, size.saturating_sub(1));
                expr!(scalar, "{}({x}{scale})", self.dice.pick(&MathFn::ALL).name())
            },
            2 => {
                let (a, b) = self.operands(scalar, size);
                expr!(scalar, "{}({a}, {b})", self.dice.pick(&["pow", "atan2", "hypot"]))
            },
            2 if size > 0 => {
                let (condition, a) = (self.condition(size / 2), self.inexact(scalar, size / 2));
                let b = choose!(self.dice,
                    1 => self.inexact(scalar, 0),
                    1 => self.scalar(scalar, 0),
                );
                expr!(scalar, "{}({condition}, {a}, {b})", self.dice.pick(&["if", "if", "select"]))
            },
        )
    }
}

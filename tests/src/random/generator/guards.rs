//! Operations that can fail, with the conditions under which they do not.

use weld_data::Scalar::{self, Bool, I64};
use weld_data::{Literal, Type};

use super::types::{is_key, is_vector};
use super::{Expr, Extent, Generator, WORK};

pub struct Guarded {
    /// `None` if the value is safe, or is meant to take its chance.
    pub guard: Option<String>,
    pub value: Expr,
}

fn safe(value: Expr) -> Guarded {
    Guarded { guard: None, value }
}

pub fn is_index(var: &Expr) -> bool {
    var.ty == I64.into() && var.extent() != var.extent().vague()
}

fn is_known_index(var: &Expr) -> bool {
    is_index(var) && var.extent().exact().is_some_and(|bound| bound <= WORK)
}

impl Generator {
    fn guarded(&self, guard: String, value: Expr) -> Guarded {
        Guarded { guard: (!self.risk()).then_some(guard), value }
    }

    /// The value where its guard holds, and another elsewhere.
    pub fn complete(&mut self, Guarded { guard, value }: Guarded) -> Expr {
        let Some(guard) = guard else { return value };
        let other = self.value(value.ty, 0);
        let text = choose!(self.dice,
            3 => format!("if({guard}, {value}, {other})"),
            1 => format!("if(!{guard}, {other}, {value})"),
        );
        self.annotated(value.or(&other, text))
    }

    pub fn guarded_condition(&mut self, size: usize) -> Expr {
        let Guarded { guard, value } = self.hazard(size);
        let test = self.digest(value, Bool);
        match guard {
            Some(guard) if self.dice.percent(70) => expr!(Bool, "({guard} && {test})"),
            Some(guard) => expr!(Bool, "(!{guard} || {test})"),
            None => test,
        }
    }

    pub fn hazard(&mut self, size: usize) -> Guarded {
        let integer = Some(self.number_type()).filter(|scalar| scalar.is_integer()).unwrap_or(I64);
        choose!(self.dice,
            4 => self.division(integer, size),
            6 => self.access(size),
            2 => self.trap(),
            1 => {
                let condition = self.condition(size / 2).text;
                self.guarded(condition.clone(), expr!(Bool, "assert({condition})"))
            },
        )
    }

    /// A failure on a path that is never taken, which tempts hoisting and folding.
    fn trap(&mut self) -> Guarded {
        let (zero, one) = (self.known(0), self.known(1));
        let value = choose!(self.dice,
            3 => expr!(I64, "({one} / {zero})"),
            2 => expr!(I64, "lookup([{zero}], {one})"),
            1 => expr!(I64, "len(slice([{zero}], -{one}, {one}))"),
            1 => expr!(I64, "sum(rangeiter({zero}, {one}, {zero}))"),
            1 => expr!(I64, "len(zip([{zero}], [{zero}, {one}]))"),
            1 => expr!(I64, "deserialize[i64](serialize(i32({one})))"),
            1 => expr!(Bool, "assert({one} < {zero})"),
        );
        let never = match self.peek_var(is_index) {
            Some(index) if self.dice.percent(70) => format!("({index} < {zero})"),
            _ => format!("({zero} != 0L)"),
        };
        self.guarded(never, value)
    }

    pub fn division(&mut self, scalar: Scalar, size: usize) -> Guarded {
        let (first, second) = self.share(size);
        let (dividend, op) = (self.scalar(scalar, first), self.dice.pick(&["/", "%"]));
        let [zero, one] = [0, 1].map(|number| self.literal_text(Literal::number(scalar, number)));
        let by = |divisor: &str| expr!(scalar, "({dividend} {op} {divisor})");
        choose!(self.dice,
            3 => {
                let divisor = Some(self.literal(scalar, 20)).filter(|divisor| divisor.bits() != 0);
                let divisor = divisor.unwrap_or(Literal::number(scalar, -1));
                if self.dice.percent(30) {
                    safe(by(&self.input_with(scalar.into(), divisor.into()).text))
                } else {
                    safe(by(&self.literal_text(divisor)))
                }
            },
            1 => safe(by(&format!("({} | {one})", self.scalar(scalar, second)))),
            4 => {
                let divisor = self.scalar(scalar, second.min(1)).text;
                let test = self.dice.pick(&["!=", "!=", ">"]);
                self.guarded(format!("({divisor} {test} {zero})"), by(&divisor))
            },
        )
    }

    pub fn has_index(&self) -> bool {
        self.has_var(is_known_index)
    }

    /// A variable below a known bound, if [`Self::has_index`].
    pub fn known_index(&mut self) -> Expr {
        self.read_var(is_known_index).expect("there is an index")
    }

    /// Something read from a vector or a dictionary.
    pub fn part(&mut self, size: usize) -> Expr {
        let access = self.access(size);
        self.complete(access)
    }

    fn access(&mut self, size: usize) -> Guarded {
        if self.has_index() && self.dice.percent(35) {
            return safe(self.affine_lookup());
        }
        let container = self.peek_var(|var| is_vector(var.ty) || var.ty.as_dict().is_some());
        let container = container.unwrap_or_else(|| self.input(Type::vec(self.key_type())));
        self.lookup(&container, size.saturating_sub(1))
    }

    pub fn lookup(&mut self, container: &Expr, size: usize) -> Guarded {
        // A few lookups do not show all of it, so it may as well stay among the results.
        if self.dice.percent(60) {
            self.mark_read(container);
        }
        let Some((_, ty)) = container.ty.as_dict() else {
            let Guarded { guard, value: index } = self.index(container, size);
            let (element, beyond) = (container.element(), self.dice.long(0..=3));
            let value = match is_key(element) && self.dice.percent(15) {
                true => expr!(element, "peek({container}, {index} + {beyond}L - 1L)"),
                false => expr!(element, "lookup({container}, {index})"),
            };
            return Guarded { guard, value };
        };
        let key = self.key_of(container, size.min(2));
        let probe = format!("optlookup({container}, {key})");
        let value = expr!(ty, "lookup({container}, {key})");
        choose!(self.dice,
            3 => self.guarded(format!("keyexists({container}, {key})"), value),
            1 => self.guarded(format!("{probe}.$0"), value),
            3 => safe(expr!(ty, "{probe}.$1")),
        )
    }

    pub fn key_of(&mut self, dict: &Expr, size: usize) -> Expr {
        self.key(dict.ty.as_dict().expect("the expression is a dictionary").0, size)
    }

    /// An index into `vector`, which is a variable.
    pub fn index(&mut self, vector: &Expr, size: usize) -> Guarded {
        let extent = vector.extent();
        let fits = |var: &Expr| is_index(var) && var.extent().is_at_most(extent);
        if self.dice.percent(75)
            && let Some(index) = self.read_var(fits)
        {
            return choose!(self.dice,
                6 => safe(index),
                1 => safe(expr!(I64, "(len({vector}) - 1L - {index})")),
                1 => self.guarded(format!("({index} > 0L)"), expr!(I64, "({index} - 1L)")),
                1 => {
                    let next = expr!(I64, "({index} + 1L)");
                    self.guarded(format!("({next} < len({vector}))"), next)
                },
            );
        }
        let known_len = extent.exact().filter(|&len| len > 0);
        let if_any = |g: &Self, index| match known_len {
            Some(_) => safe(index),
            None => g.guarded(format!("(len({vector}) > 0L)"), index),
        };
        choose!(self.dice,
            2 => {
                let index = self.scalar(I64, size.min(1));
                self.guarded(format!("({index} >= 0L && {index} < len({vector}))"), index)
            },
            3 => {
                let number = self.scalar(I64, size);
                if_any(self, expr!(I64, "i64(u64({number}) % u64(len({vector})))"))
            },
            3 if known_len.is_some() => {
                safe(self.bounded((1 << extent.estimate().ilog2()) - 1, size))
            },
            1 => if_any(self, expr!(I64, "{}L", self.dice.count(0..known_len.unwrap_or(1)))),
            1 => if_any(self, expr!(I64, "(len({vector}) - 1L)")),
        )
    }

    /// A lookup at `i * n + j` or `i * n + c`, in a vector that is often just long enough.
    fn affine_lookup(&mut self) -> Expr {
        let last = |index: &Expr| index.extent().estimate().saturating_sub(1);
        let major = self.known_index();
        let minor = self.read_var(|var| {
            is_known_index(var) && var.text != major.text && last(var) * last(&major) <= WORK
        });
        let (stride, minor, reach) = match minor {
            Some(minor) => (
                self.dice.pick(&[1, last(&minor) + 1, last(&minor) + 1]),
                minor.text.clone(),
                last(&minor),
            ),
            None => {
                let offset = self.dice.count(0..=2);
                (self.dice.count(1..=3), self.known(offset as i64), offset)
            }
        };
        let vector = self.vector_of_at_least(last(&major) * stride + reach + 1);
        let stride = self.known(stride as i64);
        expr!(vector.element(), "lookup({vector}, {major} * {stride} + {minor})")
    }

    /// A variable of known length.
    pub fn vector_of_at_least(&mut self, len: usize) -> Expr {
        let suits = |var: &Expr| is_vector(var.ty) && Extent::Exactly(len).is_at_most(var.extent());
        let known = if self.dice.percent(60) { self.read_var(suits) } else { None };
        known.unwrap_or_else(|| self.input_of_len(Type::vec(self.key_type()), len))
    }
}

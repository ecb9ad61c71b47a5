//! What a round costs, as an expression in the sizes that are known before its loop.
//!
//! Times are nanoseconds of scalar code on a core of about 4 GHz.

use crate::build::{Build, Writer};
use crate::ir::{Block, Definitions, End, Stmt, Val};
use crate::op::{Conversion, Op, Operator, Plain};
use crate::{Constant, Kind, Type};

/// The rounds of a loop whose count only running it tells.
const GUESSED_ROUNDS: f64 = 16.0;
const BRANCH: f64 = 0.7;

pub fn time(stmt: &Stmt, writer: &Writer) -> f64 {
    let subject = stmt.args.first().map(|&arg| writer.ty(arg));
    match stmt.op {
        Op::Const(_)
        | Op::Zero
        | Op::Widen
        | Op::Unwrap
        | Op::Tuple
        | Op::Field(_)
        | Op::Extent(_)
        | Op::Verdict => 0.0,
        Op::Binary(Operator::Div | Operator::FloorDiv | Operator::Mod) | Op::Math("sqrt") => 1.5,
        Op::Binary(Operator::Pow)
            if writer.values.constant(stmt.args[1]) == Some(&Constant::float(2.0)) =>
        {
            0.2
        }
        Op::Math("abs" | "floor" | "ceil" | "rint" | "copysign") => 0.3,
        Op::Math(_) | Op::Binary(Operator::Pow) => 7.0,
        Op::Compare(_) if subject.as_ref().is_some_and(Type::has_pointers) => 2.0,
        Op::Has | Op::Get | Op::GetOr | Op::Put | Op::Discard => 5.0,
        Op::Accumulate(_) => {
            if matches!(subject, Some(Type::Dict(_))) {
                7.0
            } else {
                0.8
            }
        }
        Op::Append => 0.8,
        Op::Remember | Op::Keep => 3.0,
        Op::Call(_) => 20.0 * GUESSED_ROUNDS,
        Op::Routine(_) => 15.0,
        Op::Slice | Op::Repeat | Op::Sort | Op::Fill | Op::Assign | Op::Extend | Op::Splice => 30.0,
        _ if stmt.op.allocates() => 8.0,
        _ => 0.15,
    }
}

/// The time of a statement, with a guess for the rounds of any loop.
pub fn rough(stmt: &Stmt, writer: &Writer) -> f64 {
    fn block(inner: &Block, writer: &Writer) -> f64 {
        let sides: f64 =
            inner.end.sides().iter().map(|side| (BRANCH + block(side, writer)) / 2.0).sum();
        sides + inner.stmts.iter().map(|stmt| rough(stmt, writer)).sum::<f64>()
    }
    let rounds = if stmt.is_loop() { GUESSED_ROUNDS } else { 1.0 };
    stmt.block().map_or_else(|| time(stmt, writer), |inner| rounds * block(inner, writer))
}

/// A number that is partly known now.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub fixed: f64,
    pub varying: Option<Val>,
}

impl From<f64> for Amount {
    fn from(fixed: f64) -> Amount {
        Amount { fixed, varying: None }
    }
}

impl Amount {
    pub fn of(writer: &mut Writer, number: Val) -> Amount {
        let known = writer.values.int(number).map(|known| (known as f64).into());
        known.unwrap_or_else(|| Amount {
            fixed: 0.0,
            varying: Some(writer.convert(number, Kind::Float, Conversion::Cast)),
        })
    }

    pub fn val(self, writer: &mut Writer) -> Val {
        let fixed = writer.constant(Constant::float(self.fixed));
        self.varying.map_or(fixed, |varying| {
            if self.fixed == 0.0 { varying } else { writer.binary(Operator::Add, varying, fixed) }
        })
    }

    pub fn plus(self, other: Amount, writer: &mut Writer) -> Amount {
        let both = self.varying.zip(other.varying).map(|(a, b)| writer.binary(Operator::Add, a, b));
        Amount { fixed: self.fixed + other.fixed, varying: both.or(self.varying).or(other.varying) }
    }

    pub fn times(self, other: impl Into<Amount>, writer: &mut Writer) -> Amount {
        let other = other.into();
        let is_zero = |it: Amount| it.varying.is_none() && it.fixed == 0.0;
        if self.varying.or(other.varying).is_none() || is_zero(self) || is_zero(other) {
            return (self.fixed * other.fixed).into();
        }
        let (a, b) = (self.val(writer), other.val(writer));
        Amount { fixed: 0.0, varying: Some(writer.binary(Operator::Mul, a, b)) }
    }

    pub fn minus(self, other: Amount, writer: &mut Writer) -> Amount {
        other.times(-1.0, writer).plus(self, writer)
    }
}

/// Sums a weight over what one round of a loop runs.
pub struct Estimator<'a> {
    definitions: Definitions<'a>,
    /// Each value from before the loop that has another name there.
    known: Vec<(Val, Val)>,
    /// Whether some count could only be guessed.
    pub has_guessed: bool,
}

impl<'a> Estimator<'a> {
    pub fn new(whole: &'a Block, known: Vec<(Val, Val)>) -> Estimator<'a> {
        Estimator { definitions: whole.definitions(), known, has_guessed: false }
    }

    pub fn total(
        &mut self,
        block: &Block,
        writer: &mut Writer,
        weight: &dyn Fn(&Stmt, &Writer) -> f64,
    ) -> Amount {
        let mut total = Amount::default();
        for stmt in &block.stmts {
            self.has_guessed |= matches!(stmt.op, Op::Call(_));
            let own = match stmt.block() {
                None => weight(stmt, writer).into(),
                Some(inner) if stmt.op == Op::Scope => self.total(inner, writer, weight),
                Some(inner) => {
                    self.total(inner, writer, weight).times(self.rounds(stmt, writer), writer)
                }
            };
            total = total.plus(own, writer);
        }
        for side in block.end.sides() {
            let is_alone =
                block.end.sides().iter().any(|it| matches!(it.end, End::Fail(..) | End::Raise(..)));
            let own =
                self.total(side, writer, weight).times(if is_alone { 1.0 } else { 0.5 }, writer);
            total = total.plus(own, writer);
        }
        total
    }

    fn rounds(&mut self, stmt: &Stmt, writer: &mut Writer) -> Amount {
        let bounds = stmt.args[..stmt.bounds()]
            .iter()
            .map(|&bound| self.typical(bound, writer, 0))
            .collect::<Option<Vec<_>>>();
        match bounds.as_deref() {
            Some(&[from, to]) => {
                let count = to.minus(from, writer);
                if count.varying.is_none() {
                    return count.fixed.abs().into();
                }
                let count = count.val(writer);
                Amount {
                    fixed: 0.0,
                    varying: Some(writer.emit(Op::Math("abs"), &[count], Type::FLOAT)),
                }
            }
            _ => {
                self.has_guessed = true;
                GUESSED_ROUNDS.into()
            }
        }
    }

    fn outer(&self, val: Val) -> Option<Val> {
        let renamed = self.known.iter().find(|it| it.0 == val).map_or(val, |it| it.1);
        self.definitions.of(val).is_none().then_some(renamed)
    }

    /// About what an integer is in the middle of the loops.
    fn typical(&self, val: Val, writer: &mut Writer, depth: usize) -> Option<Amount> {
        if writer.values.int(val).is_some() || self.outer(val).is_some() {
            return writer
                .ty(val)
                .kinds()
                .map(|_| Amount::of(writer, self.outer(val).unwrap_or(val)));
        }
        let stmt = self.definitions.of(val).filter(|_| depth < 8)?;
        let mut operand = |number: usize| self.typical(stmt.args[number], writer, depth + 1);
        Some(match stmt.op {
            Op::Len | Op::Extent(_) => {
                let size = writer.emit(stmt.op.clone(), &[self.outer(stmt.args[0])?], Type::INT);
                Amount::of(writer, size)
            }
            Op::Widen
            | Op::Convert(_)
            | Op::Position { .. }
            | Op::Plain(Plain::Min | Plain::Max) => operand(0)?,
            Op::Binary(Operator::Add) | Op::Plain(Plain::Add) => {
                operand(0)?.plus(operand(1)?, writer)
            }
            Op::Binary(Operator::Sub) | Op::Plain(Plain::Sub) => {
                operand(0)?.minus(operand(1)?, writer)
            }
            Op::Binary(Operator::Mul) | Op::Plain(Plain::Mul) => {
                operand(0)?.times(operand(1)?, writer)
            }
            Op::Binary(Operator::FloorDiv) => operand(0)?
                .times(1.0 / writer.values.int(stmt.args[1]).filter(|&it| it != 0)? as f64, writer),
            Op::For if stmt.inside().params[0] == val => {
                operand(0)?.plus(operand(1)?, writer).times(0.5, writer)
            }
            // A `min` or a `max`, mostly with a constant.
            Op::Scope => {
                let (number, jumps) =
                    (stmt.results.iter().position(|&it| it == val)?, stmt.inside().block.jumps());
                let sent = jumps
                    .get(&stmt.inside().label)?
                    .iter()
                    .map(|args| args[number])
                    .find(|&it| writer.values.int(it).is_none())?;
                self.typical(sent, writer, depth + 1)?
            }
            _ => return None,
        })
    }
}

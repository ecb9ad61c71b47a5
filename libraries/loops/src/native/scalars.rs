//! Scalar code for the rules of numbers, and builders as variables.

use weld::native::UnaryOp;
use weld::native::kernel::{self, Conversion, Expr, Prim, Reg, Test};
use weld::{Literal, Scalar};

use super::calls::Pass;
use super::{Exit, Lowering, Operand};
use crate::Type;
use crate::error::Fault;
use crate::ir::Stmt;
use crate::layout::Leaf;
use crate::numbers::{self, Arith, Logic, Target, typing};
use crate::op::{Builder, Comparison, Op, Operator};
use crate::runtime::{self, ASCII, Call, EMPTY, UNORDERED};

/// The function that CPython's `math` calls. Linking it by name could give Rust's own, as for `cbrt`.
fn libm_function(name: &str) -> usize {
    unsafe extern "C" {
        fn fmod(x: f64, y: f64) -> f64;
    }
    match name {
        // Any is exact, and Rust's is the faster.
        "fmod" => (fmod as *const ()).expose_provenance(),
        _ => weld::native::libm_function(name).expect("the C library has it"),
    }
}

pub fn operand(reg: Reg, scalar: Scalar) -> Operand {
    Operand { reg, scalar, known: None }
}

pub fn word(reg: Reg) -> Operand {
    operand(reg, Scalar::I64)
}

pub fn address(reg: Reg) -> Operand {
    operand(reg, Scalar::U64)
}

impl Target for Lowering<'_, '_> {
    type Value = Operand;

    fn literal(&mut self, literal: Literal) -> Operand {
        Operand { known: Some(literal), ..operand(self.code.literal(literal), literal.scalar()) }
    }

    fn known(&self, value: Operand) -> Option<Literal> {
        value.known
    }

    fn scalar(&self, value: Operand) -> Scalar {
        value.scalar
    }

    fn arith(&mut self, op: Arith, a: Operand, b: Operand) -> Operand {
        let is_unsigned = a.scalar.is_integer() && !a.scalar.is_signed();
        let op = match op {
            Arith::Add => kernel::Arith::Add,
            Arith::Sub => kernel::Arith::Sub,
            Arith::Mul => kernel::Arith::Mul,
            Arith::Div if is_unsigned => kernel::Arith::UnsignedDiv,
            Arith::Div => kernel::Arith::Div,
            Arith::Rem if is_unsigned => kernel::Arith::UnsignedRem,
            Arith::Rem => kernel::Arith::Rem,
            Arith::And => kernel::Arith::And,
            Arith::Or => kernel::Arith::Or,
            Arith::Xor => kernel::Arith::Xor,
            Arith::Shl => kernel::Arith::ShiftLeft,
            Arith::Shr if is_unsigned => kernel::Arith::ShiftRight,
            Arith::Shr => kernel::Arith::SignedShiftRight,
        };
        operand(self.code.binary(op, a.reg, b.reg), a.scalar)
    }

    fn exact(&mut self, op: Arith, a: Operand, b: Operand) -> [Operand; 2] {
        let op = [kernel::Arith::Add, kernel::Arith::Sub, kernel::Arith::Mul][op as usize];
        [
            word(self.code.define(Prim::I64, Expr::Exact(op, a.reg, b.reg))),
            operand(self.code.define(Prim::Bit, Expr::Overflows(op, a.reg, b.reg)), Scalar::Bool),
        ]
    }

    fn test(&mut self, comparison: Comparison, a: Operand, b: Operand) -> Operand {
        let is_signed = a.scalar.is_signed() || a.scalar.is_float();
        let test = match comparison {
            Comparison::Gt | Comparison::Ge => return self.test(comparison.mirrored(), b, a),
            Comparison::Eq => Test::Eq,
            Comparison::Ne => Test::Ne,
            Comparison::Lt if is_signed => Test::Lt,
            Comparison::Lt => Test::Below,
            Comparison::Le if is_signed => Test::Le,
            Comparison::Le => Test::NotAbove,
        };
        operand(self.code.test(test, a.reg, b.reg), Scalar::Bool)
    }

    fn pick(&mut self, condition: Operand, a: Operand, b: Operand) -> Operand {
        operand(self.code.select(condition.reg, a.reg, b.reg), a.scalar)
    }

    fn cast(&mut self, value: Operand, to: Scalar) -> Operand {
        let integer = if value.scalar.is_float() { to } else { value.scalar };
        let how = if integer.is_signed() { Conversion::Signed } else { Conversion::Unsigned };
        operand(self.code.convert(how, value.reg, to.into()), to)
    }

    fn math(&mut self, name: &'static str, operands: &[Operand]) -> Operand {
        let Operand { reg, scalar, .. } = operands[0];
        let mut rounding =
            [UnaryOp::Abs, UnaryOp::Floor, UnaryOp::Ceil, UnaryOp::Trunc, UnaryOp::Rint]
                .into_iter();
        let expr = match (name, rounding.find(|op| op.spelling() == name)) {
            (_, Some(op)) => Expr::Unary(op, reg),
            ("neg", _) => Expr::Unary(UnaryOp::Neg, reg),
            ("sqrt", _) => Expr::Math(weld::native::MathFn::Sqrt, reg),
            ("copysign", _) => Expr::Binary(kernel::Arith::CopySign, reg, operands[1].reg),
            _ => {
                let wide = operands.iter().map(|&it| self.convert(it, Scalar::F64).reg).collect();
                let call = Expr::CallHost(self.host_function(libm_function(name)), wide);
                return self
                    .convert(operand(self.code.define(Prim::F64, call), Scalar::F64), scalar);
            }
        };
        operand(self.code.define(Prim::from(scalar), expr), scalar)
    }

    fn fail_when(&mut self, condition: Operand, fault: Fault) {
        self.rarely(condition.reg, |this| this.exit(Exit::Fails(fault, this.place)));
    }

    fn exact_quotient_if(
        &mut self,
        condition: Operand,
        usual: Operand,
        of: [Operand; 2],
    ) -> Operand {
        let quotient = self.code.variable(usual.reg);
        self.rarely(condition.reg, |this| {
            let result = this.call(
                runtime::named("exact_quotient").expect("it exists"),
                &of.map(|it| Pass::Reg(it.reg)),
                8,
            );
            this.code.set(quotient, this.code.load(Prim::F64, result, 0));
        });
        operand(self.code.get(quotient), Scalar::F64)
    }

    fn zeros(&mut self, ty: &Type) -> Vec<Operand> {
        let layout = self.unit.layout(ty);
        let zero = |&(_, leaf): &(usize, Leaf)| match leaf {
            Leaf::Scalar(scalar) => self.number(scalar, 0),
            Leaf::Address => address(self.code.constant(Prim::Address, 0)),
            Leaf::Header => address(self.address_of(&raw const EMPTY)),
        };
        layout.leaves.iter().map(zero).collect()
    }

    fn text_of(&mut self, character: Operand) -> Vec<Operand> {
        let one = self.number(Scalar::I64, 1);
        let byte =
            self.code.offset(self.address_of(&raw const ASCII), self.code.word(character.reg), 1);
        let is_wide = self.compare_to(Comparison::Ge, character, 128);
        self.unless_rarely(is_wide, &[address(byte), one, one], |this| {
            this.call_named("from_character", &[Pass::Reg(character.reg)], &Type::Str)
        })
    }

    fn compare_whole(
        &mut self,
        comparison: Comparison,
        ty: &Type,
        [a, b]: [&[Operand]; 2],
    ) -> Operand {
        let layout = self.unit.layout(ty);
        let values = [Pass::Value(ty.clone(), a.to_vec()), Pass::Value(ty.clone(), b.to_vec())];
        if comparison == Comparison::Eq && *ty == Type::Str {
            let (may_be, no) = (self.compare(Comparison::Eq, a[1], b[1]), self.truth(false));
            let equal =
                |this: &mut Self| this.call_for(Call::SameText.routine(), &values, &Type::BOOL);
            return self.unless(may_be, false, &[no], equal)[0];
        }
        let args = [&[Pass::Layout(layout)], &values[..]].concat();
        if comparison == Comparison::Eq {
            return self.call_for(Call::Equal.routine(), &args, &Type::BOOL)[0];
        }
        let order = self.call_for(Call::Order.routine(), &args, &Type::INT)[0];
        let [holds, has_order] = [
            self.compare_to(comparison, order, 0),
            self.compare_to(Comparison::Ne, order, UNORDERED),
        ];
        self.and(holds, has_order)
    }
}

impl Lowering<'_, '_> {
    pub(super) fn on_builder(&mut self, stmt: &Stmt) -> Option<Vec<Operand>> {
        if let Op::Open(builder) = stmt.op {
            let ty = self.values.ty(stmt.results[0]);
            let first = if let Builder::Fold(op) = builder {
                self.identity(op, ty)
            } else {
                self.zeros(ty)
            };
            let (was_merged, slots) =
                (self.code.variable(self.code.literal(false.into())), self.slots_with(&first));
            self.builders.insert(stmt.results[0], (builder, was_merged, slots));
            return Some(first);
        }
        let handle =
            *stmt.args.first().filter(|_| matches!(stmt.op, Op::Merge | Op::MayWin | Op::Close))?;
        let ((builder, was_merged, slots), ty) =
            (self.builders[&handle].clone(), self.values.ty(handle));
        let (held, has_any) = (self.get(&slots), operand(self.code.get(was_merged), Scalar::Bool));
        Some(match (&stmt.op, builder) {
            (Op::Close, _) => {
                self.builders.remove(&handle);
                [&[has_any], &held[..]].concat()
            }
            (Op::MayWin, Builder::Best(comparison)) => {
                let (best, key) = (numbers::split((ty, &held))[0], self.of(stmt.args[1]));
                let wins = numbers::compare(self, comparison, (best.0, &key), best);
                let is_ordered =
                    numbers::compare(self, Comparison::Eq, (best.0, &key), (best.0, &key));
                vec![self.select(has_any, wins, is_ordered)]
            }
            _ => {
                let mut new = self.of(stmt.args[1]);
                if let (Builder::Fold(op), Some(kinds)) = (builder, ty.kinds()) {
                    let result = Type::Number(typing::results(op, kinds, kinds));
                    new = numbers::binary(self, op, (ty, &held), (ty, &new), &result);
                    new = numbers::widen(self, (&result, &new), ty);
                }
                self.set(&slots, &new);
                self.code.set(was_merged, self.code.literal(true.into()));
                Vec::new()
            }
        })
    }

    fn identity(&mut self, op: Operator, ty: &Type) -> Vec<Operand> {
        let (kind, literal) = typing::identity(op, ty.kinds().expect("a fold is of numbers"));
        let leaves = [self.literal(literal)];
        numbers::widen(self, (&Type::of(kind), &leaves), ty)
    }
}

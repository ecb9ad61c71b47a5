//! Writes statements of the IR.

use crate::error::Fault;
use crate::ir::{Block, End, Label, Place, Region, Stmt, Val, Values};
use crate::numbers::typing;
use crate::op::{Comparison, Conversion, Op, Operator, Plain};
use crate::{Classes, Constant, Kind, Type};

/// Anything with a block that is being written.
pub trait Build: Sized {
    fn values(&self) -> &Values;
    fn classes(&self) -> &Classes;
    fn open(&mut self) -> (&mut Values, &mut Vec<Stmt>);
    fn place(&self) -> Place;

    fn ty(&self, val: Val) -> Type {
        self.classes().current(self.values().ty(val))
    }

    fn push(&mut self, op: Op, args: &[Val], results: &[Val]) {
        let (args, results, place) = (args.to_vec(), results.to_vec(), self.place());
        self.open().1.push(Stmt { op, args, results, region: None, place });
    }

    fn emit(&mut self, op: Op, args: &[Val], ty: Type) -> Val {
        let result = self.open().0.fresh(ty);
        self.push(op, args, &[result]);
        result
    }

    fn effect(&mut self, op: Op, args: &[Val]) {
        self.push(op, args, &[]);
    }

    fn constant(&mut self, constant: Constant) -> Val {
        let val = self.emit(Op::Const(constant.clone()), &[], constant.ty());
        self.open().0.know(val, constant);
        val
    }

    fn int(&mut self, value: i64) -> Val {
        self.constant(Constant::int(value))
    }

    fn truth_value(&mut self, value: bool) -> Val {
        self.constant(Constant::bool(value))
    }

    fn not(&mut self, truth: Val) -> Val {
        match self.values().constant(truth) {
            Some(known) => self.truth_value(!known.is_true()),
            None => self.emit(Op::Not, &[truth], Type::BOOL),
        }
    }

    fn check(&mut self, condition: Val, fault: Fault) {
        self.effect(Op::Check(fault), &[condition]);
    }

    fn widen(&mut self, val: Val, to: &Type) -> Val {
        if self.ty(val) == self.classes().current(to) {
            return val;
        }
        self.emit(Op::Widen, &[val], to.clone())
    }

    fn convert(&mut self, val: Val, to: Kind, how: Conversion) -> Val {
        if self.ty(val) == Type::of(to) {
            return val;
        }
        self.emit(Op::Convert(how), &[val], Type::of(to))
    }

    fn plain(&mut self, op: Plain, a: Val, b: Val) -> Val {
        self.emit(Op::Plain(op), &[a, b], Type::INT)
    }

    /// Of two numbers.
    fn binary(&mut self, op: Operator, a: Val, b: Val) -> Val {
        let [left, right] = [a, b].map(|val| self.ty(val).kinds().expect("it is a number"));
        self.emit(Op::Binary(op), &[a, b], Type::Number(typing::results(op, left, right)))
    }

    fn compare(&mut self, comparison: Comparison, a: Val, b: Val) -> Val {
        match (self.values().int(a), self.values().int(b)) {
            (Some(a), Some(b)) => self.truth_value(comparison.holds(a.cmp(&b))),
            _ => self.emit(Op::Compare(comparison), &[a, b], Type::BOOL),
        }
    }

    fn select(&mut self, condition: Val, a: Val, b: Val) -> Val {
        self.emit(Op::Select, &[condition, a, b], self.ty(a))
    }

    fn tuple(&mut self, fields: &[Val]) -> Val {
        self.emit(Op::Tuple, fields, Type::Tuple(fields.iter().map(|&it| self.ty(it)).collect()))
    }

    fn field(&mut self, tuple: Val, number: usize) -> Val {
        self.emit(Op::Field(number), &[tuple], self.ty(tuple).parts()[number].clone())
    }

    fn fields(&mut self, tuple: Val) -> Vec<Val> {
        (0..self.ty(tuple).parts().len()).map(|number| self.field(tuple, number)).collect()
    }

    fn unwrapped(&mut self, optional: Val) -> Val {
        self.emit(Op::Unwrap, &[optional], self.ty(optional).parts()[0].clone())
    }

    /// The length of a list, a dictionary or a text, or the extent of an array's axis.
    fn extent(&mut self, container: Val, axis: usize) -> Val {
        let is_array = self.ty(container).array().is_some();
        self.emit(if is_array { Op::Extent(axis) } else { Op::Len }, &[container], Type::INT)
    }

    fn position(&mut self, index: Val, len: Val, wraps: bool) -> Val {
        self.emit(Op::Position { wraps }, &[index, len], Type::INT)
    }

    fn load(&mut self, container: Val, positions: &[Val]) -> Val {
        let element = self.classes().element(&self.ty(container));
        self.emit(Op::Load, &[&[container], positions].concat(), element)
    }

    fn store(&mut self, container: Val, positions: &[Val], element: Val) {
        let element = self.widen(element, &self.classes().element(&self.ty(container)));
        self.effect(Op::Store, &[&[container], positions, &[element]].concat());
    }
}

/// Writes code for a pass, which knows all types beforehand.
pub struct Writer<'a> {
    pub values: &'a mut Values,
    pub classes: &'a mut Classes,
    pub stmts: Vec<Stmt>,
    pub place: Place,
}

impl Build for Writer<'_> {
    fn values(&self) -> &Values {
        self.values
    }

    fn classes(&self) -> &Classes {
        self.classes
    }

    fn open(&mut self) -> (&mut Values, &mut Vec<Stmt>) {
        (self.values, &mut self.stmts)
    }

    fn place(&self) -> Place {
        self.place
    }
}

impl<'a> Writer<'a> {
    pub fn new(values: &'a mut Values, classes: &'a mut Classes, place: Place) -> Writer<'a> {
        Writer { values, classes, stmts: Vec::new(), place }
    }

    pub fn block(&mut self, write: impl FnOnce(&mut Self) -> End) -> Block {
        let outer = std::mem::take(&mut self.stmts);
        let end = write(self);
        Block { stmts: std::mem::replace(&mut self.stmts, outer), end }
    }

    /// The statements that `write` gives, which are not added to the open block.
    pub fn aside<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> (Vec<Stmt>, T) {
        let outer = std::mem::take(&mut self.stmts);
        let output = write(self);
        (std::mem::replace(&mut self.stmts, outer), output)
    }

    pub fn nest(&mut self, op: Op, args: &[Val], results: &[Val], region: Region) {
        self.push(op, args, results);
        self.stmts.last_mut().expect("it was just added").region = Some(region.into());
    }

    /// A scope whose results are like these values.
    pub fn scope(&mut self, like: &[Val], write: impl FnOnce(&mut Self, Label) -> End) -> Vec<Val> {
        let label = self.values.label();
        let block = self.block(|this| write(this, label));
        let results: Vec<_> = like.iter().map(|&val| self.values.like(val)).collect();
        self.nest(
            Op::Scope,
            &[],
            &results,
            Region { label, params: Vec::new(), block, is_implicit: true },
        );
        results
    }

    /// The values of `then` if the condition holds, and else `kept`.
    pub fn when(
        &mut self,
        condition: Val,
        kept: &[Val],
        then: impl FnOnce(&mut Self) -> Vec<Val>,
    ) -> Vec<Val> {
        self.scope(kept, |this, label| {
            let taken = this.block(|this| {
                let new = then(this);
                End::Jump(label, this.widened(&new, kept))
            });
            End::Branch(condition, [taken, Block::ending(End::Jump(label, kept.to_vec()))].into())
        })
    }

    fn widened(&mut self, vals: &[Val], like: &[Val]) -> Vec<Val> {
        vals.iter().zip(like).map(|(&val, &like)| self.widen(val, &self.ty(like))).collect()
    }

    /// A loop over `0..count`. `body` takes the index and the state, and gives the next state.
    pub fn count(
        &mut self,
        count: Val,
        state: &[Val],
        body: impl FnOnce(&mut Self, Val, &[Val]) -> Vec<Val>,
    ) -> Vec<Val> {
        let zero = self.int(0);
        self.repeat(Op::For, &[zero, count], state, |this, label, index, params| {
            let next = body(this, index, params);
            End::Jump(label, this.widened(&next, params))
        })
    }

    /// Has `write` put something in the place of each statement, at any depth. That is not visited.
    pub fn rewrite(&mut self, block: &mut Block, write: &mut impl FnMut(&mut Self, Stmt)) {
        block.children_mut().for_each(|child| self.rewrite(child, write));
        let stmts = std::mem::take(&mut block.stmts);
        (block.stmts, ()) = self.aside(|this| stmts.into_iter().for_each(|stmt| write(this, stmt)));
    }

    /// A loop over the elements of a list, or the entries of a dictionary that has lost none.
    pub fn each(&mut self, container: Val, visit: impl FnOnce(&mut Self, Val)) {
        let count = self.extent(container, 0);
        self.count(count, &[], |this, position, _| {
            let element = this.load(container, &[position]);
            visit(this, element);
            Vec::new()
        });
    }

    /// A loop of either kind.
    pub fn repeat(
        &mut self,
        op: Op,
        bounds: &[Val],
        state: &[Val],
        body: impl FnOnce(&mut Self, Label, Val, &[Val]) -> End,
    ) -> Vec<Val> {
        let (label, mut params) = (self.values.label(), vec![self.values.fresh(Type::INT)]);
        params.extend(state.iter().map(|&val| self.values.like(val)));
        let block = self.block(|this| body(this, label, params[0], &params[1..]));
        let ending = if op == Op::For { state } else { &[] };
        let results: Vec<_> = ending.iter().map(|&val| self.values.like(val)).collect();
        let region = Region { label, params, block, is_implicit: true };
        self.nest(op, &[bounds, state].concat(), &results, region);
        results
    }
}

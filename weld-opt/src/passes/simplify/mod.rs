//! Rebuilds the program forward, folding what is known and computing each value once.
//!
//! A value is available from its statement to the end of that region. So a statement that can
//! fail is only ever replaced by one that has already run, and a guard is never lost. Constants
//! are the exception: each stands once, at the top of the program.

mod algebra;
mod control;
mod vectors;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use weld_data::{Literal, Type};
use weld_ir::{Func, Op, Region, Span, Stmt, Val, Values};

use super::edit::{Renames, is_builder, plain, size};

/// The largest `Sort` or `Iterate` that is compared with earlier ones, in statements.
const LARGEST_NUMBERED: usize = 256;

pub fn simplify(func: &mut Func) {
    let mut simplifier = Simplifier {
        definitions: vec![None; func.values.count()],
        values: &mut func.values,
        renames: Renames::default(),
        constants: FxHashMap::default(),
        prologue: Vec::new(),
        available: FxHashMap::default(),
        scoped: Vec::new(),
        out: Vec::new(),
        span: Span::default(),
    };
    simplifier.region(&mut func.body, |_| {});
    func.body.stmts.splice(..0, simplifier.prologue);
}

/// A computation, apart from its place and the names of its results.
#[derive(PartialEq, Eq, Hash)]
struct Expr {
    op: Op,
    args: Vec<Val>,
    /// That of the first result, which tells casts and empty vectors apart.
    ty: Option<Type>,
    /// The statements in its regions, with values numbered in order of appearance.
    body: Vec<(Op, Vec<(usize, Type)>)>,
}

/// Something that holds only until the end of a region.
enum Scoped {
    Available(Rc<Expr>),
    Decided(Val),
}

struct Simplifier<'a> {
    values: &'a mut Values,
    renames: Renames,
    definitions: Vec<Option<Rc<Expr>>>,
    constants: FxHashMap<Literal, Val>,
    prologue: Vec<Stmt>,
    available: FxHashMap<Rc<Expr>, Vec<Val>>,
    scoped: Vec<Scoped>,
    /// The region being rebuilt.
    out: Vec<Stmt>,
    /// That of the statement being rebuilt.
    span: Span,
}

impl Simplifier<'_> {
    /// Simplifies `region`, given what `assume` says holds within it.
    fn region(&mut self, region: &mut Region, assume: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.out, Vec::with_capacity(region.stmts.len()));
        let (scope, span) = (self.scoped.len(), self.span);
        assume(self);
        self.stmts(std::mem::take(&mut region.stmts));
        self.renames.apply(&mut region.yields);
        for scoped in self.scoped.drain(scope..) {
            match scoped {
                Scoped::Available(expr) => _ = self.available.remove(&expr),
                Scoped::Decided(condition) => self.renames.remove(condition),
            }
        }
        region.stmts = std::mem::replace(&mut self.out, outer);
        self.span = span;
    }

    fn stmts(&mut self, stmts: Vec<Stmt>) {
        stmts.into_iter().for_each(|stmt| self.stmt(stmt));
    }

    fn stmt(&mut self, mut stmt: Stmt) {
        self.span = stmt.span;
        self.renames.apply(&mut stmt.args);
        match stmt.op {
            Op::Const(literal) => {
                let val = self.intern(literal, |_| stmt.results[0]);
                self.renames.insert(stmt.results[0], val);
            }
            Op::If => self.branch(stmt),
            Op::For => self.for_loop(stmt),
            Op::Iterate => self.iterate(stmt),
            Op::Sort => {
                self.region(&mut stmt.regions[0], |_| {});
                self.number(stmt);
            }
            Op::NewBuilder | Op::Merge | Op::Fold(_) | Op::Finish => self.out.push(stmt),
            _ => match self.fold(&stmt) {
                Some(results) => self.renames.insert_all(&stmt.results, &results),
                None => self.number(stmt),
            },
        }
    }

    /// The results of `stmt`, if there is a simpler way to get them.
    fn fold(&mut self, stmt: &Stmt) -> Option<Vec<Val>> {
        match stmt.op {
            Op::Check(_) => (self.truth(stmt.args[0]) == Some(true)).then(Vec::new),
            Op::Lookup | Op::Element => self.fold_read(stmt.args[0], stmt.args[1]),
            _ => {
                let ty = self.values.ty(*stmt.results.first()?);
                let folded = self.fold_scalar(&stmt.op, &stmt.args, ty);
                folded.or_else(|| self.fold_size(&stmt.op, &stmt.args)).map(|val| vec![val])
            }
        }
    }

    /// Appends `stmt`, unless its results are available already.
    fn number(&mut self, stmt: Stmt) {
        let Some(expr) = self.expr(&stmt) else { return self.out.push(stmt) };
        if let Some(earlier) = self.available.get(&expr) {
            return self.renames.insert_all(&stmt.results, earlier);
        }
        let expr = Rc::new(expr);
        if let [result] = stmt.results[..] {
            self.define(result, expr.clone());
        }
        self.make_available(expr, stmt.results.clone());
        self.out.push(stmt);
    }

    fn expr(&self, stmt: &Stmt) -> Option<Expr> {
        let ty = stmt.results.first().map(|&result| self.values.ty(result));
        let mut expr = Expr { op: stmt.op.clone(), args: stmt.args.clone(), ty, body: Vec::new() };
        if algebra::commutes(&stmt.op, ty) {
            expr.args.sort_unstable();
        }
        if stmt.regions.is_empty() {
            return Some(expr);
        }
        expr.args = stmt.inputs();
        if size(stmt) > LARGEST_NUMBERED || expr.args.iter().any(|&v| is_builder(self.values, v)) {
            return None;
        }
        let mut numbers: FxHashMap<Val, usize> = expr.args.iter().copied().zip(0..).collect();
        let mut step = |op: &Op, vals: [&[Val]; 2]| {
            let numbered = vals.into_iter().flatten().map(|&val| {
                let next = numbers.len();
                (*numbers.entry(val).or_insert(next), self.values.ty(val))
            });
            expr.body.push((op.clone(), numbered.collect()));
        };
        stmt.walk(&mut |inner| {
            step(&inner.op, [&inner.args, &inner.results]);
            for region in &inner.regions {
                step(
                    &Op::Const((region.stmts.len() as u64).into()),
                    [&region.params, &region.yields],
                );
            }
        });
        Some(expr)
    }

    fn make_available(&mut self, expr: Rc<Expr>, results: Vec<Val>) {
        self.available.insert(expr.clone(), results);
        self.scoped.push(Scoped::Available(expr));
    }

    fn define(&mut self, val: Val, expr: Rc<Expr>) {
        self.definitions.resize(self.values.count(), None);
        self.definitions[val.index()] = Some(expr);
    }

    /// The operation that gives `val`, with its operands. A loop's index has `For`.
    fn definition(&self, val: Val) -> Option<(&Op, &[Val])> {
        self.definitions.get(val.index())?.as_ref().map(|expr| (&expr.op, &expr.args[..]))
    }

    fn intern(&mut self, literal: Literal, name: impl FnOnce(&mut Values) -> Val) -> Val {
        if let Some(&val) = self.constants.get(&literal) {
            return val;
        }
        let (op, val) = (Op::Const(literal), name(self.values));
        self.constants.insert(literal, val);
        self.prologue.push(plain(op.clone(), Vec::new(), vec![val], self.span));
        self.define(val, Rc::new(Expr { op, args: Vec::new(), ty: None, body: Vec::new() }));
        val
    }

    fn constant(&mut self, literal: impl Into<Literal>) -> Val {
        let literal = literal.into();
        self.intern(literal, |values| values.fresh(literal.scalar().into()))
    }

    /// Simplifies and appends a new statement.
    fn make(&mut self, op: Op, args: &[Val], ty: impl Into<Type>) -> Val {
        let result = self.values.fresh(ty.into());
        self.stmt(plain(op, args.to_vec(), vec![result], self.span));
        self.renames.get(result)
    }

    fn literal(&self, val: Val) -> Option<Literal> {
        if let (Op::Const(literal), _) = self.definition(val)? { Some(*literal) } else { None }
    }

    fn integer(&self, val: Val) -> Option<i128> {
        self.literal(val)?.as_integer()
    }

    fn truth(&self, val: Val) -> Option<bool> {
        self.integer(val).map(|bit| bit != 0)
    }
}

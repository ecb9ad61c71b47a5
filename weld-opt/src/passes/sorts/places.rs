//! Where the values of a region are defined and used, and how to have one sooner.

use rustc_hash::FxHashMap;
use weld_data::{BuilderKind, Scalar, Type};
use weld_ir::{Op, Region, Stmt, Val};

use crate::passes::edit::{Writer, each_use, plain};
use crate::passes::facts::Facts;

/// The longest chain of operations that is repeated to have a value sooner.
const DEEPEST_COPY: usize = 6;

pub struct Places<'a> {
    /// The statement that defines each value, or whose region does, and the position in this
    /// region of the one that holds it.
    definers: FxHashMap<Val, (&'a Stmt, usize)>,
    /// `None` stands for what this region yields.
    users: FxHashMap<Val, Vec<Option<&'a Stmt>>>,
    region: &'a Region,
}

impl<'a> Places<'a> {
    pub fn of(region: &'a Region) -> Places<'a> {
        let mut definers = FxHashMap::default();
        let mut users: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (position, owner) in region.stmts.iter().enumerate() {
            owner.walk(&mut |stmt| {
                let params = stmt.regions.iter().flat_map(|inner| &inner.params);
                definers.extend(params.chain(&stmt.results).map(|&val| (val, (stmt, position))));
            });
            each_use(owner, &mut |val, user| users.entry(val).or_default().push(Some(user)));
        }
        region.yields.iter().for_each(|&val| users.entry(val).or_default().push(None));
        Places { definers, users, region }
    }

    pub fn definer(&self, val: Val) -> Option<&'a Stmt> {
        Some(self.definers.get(&val)?.0)
    }

    /// The position of the loop that has this index, if that is a statement of the region itself.
    pub fn position_of_loop(&self, index: Val) -> Option<usize> {
        let &(stmt, position) = self.definers.get(&index)?;
        (stmt.op == Op::For && std::ptr::eq(stmt, &self.region.stmts[position])).then_some(position)
    }

    pub fn users(&self, val: Val) -> impl Iterator<Item = Option<&'a Stmt>> {
        self.users.get(&val).into_iter().flatten().copied()
    }

    /// A value equal to `val` before the statement at `position`, where `out` writes.
    pub fn sooner(
        &self,
        val: Val,
        position: usize,
        facts: &Facts,
        out: &mut Writer,
    ) -> Option<Val> {
        self.copy(val, position, DEEPEST_COPY, facts, out)
    }

    fn copy(
        &self,
        val: Val,
        position: usize,
        depth: usize,
        facts: &Facts,
        out: &mut Writer,
    ) -> Option<Val> {
        let Some(&(stmt, owner)) = self.definers.get(&val) else { return Some(val) };
        if owner < position && self.region.stmts[owner].results.contains(&val) {
            return Some(val);
        }
        use Op::*;
        let is_cheap =
            matches!(stmt.op, Const(_) | Unary(_) | Binary(_) | Compare(_) | Cast | Select | Len);
        if !is_cheap || facts.fails(stmt, out.values) {
            return None;
        }
        let depth = depth.checked_sub(1)?;
        let args = stmt.args.iter().map(|&arg| self.copy(arg, position, depth, facts, out));
        let args: Vec<_> = args.collect::<Option<_>>()?;
        let ty = out.values.ty(val);
        Some(out.value(stmt.op.clone(), &args, ty))
    }
}

/// Writes a loop that makes `result` of what `body` gives for the leaves of each element.
pub fn write_map(
    out: &mut Writer,
    vector: Val,
    result: Val,
    body: impl FnOnce(&mut Writer, Vec<Val>) -> Vec<Val>,
) {
    let element = |vector| -> Type { out.values.ty(vector).element().expect("it is a vector") };
    let (from, to, span) = (element(vector), element(result), out.span);
    let count = out.value(Op::Len, &[vector], Scalar::I64);
    let builder = out.value(Op::NewBuilder, &[], BuilderKind::Vec(to));
    out.for_loop(count, |out, index| {
        let leaves = out.values.fresh_leaves(from);
        out.stmts.push(plain(Op::Element, vec![vector, index], leaves.clone(), span));
        let merged = body(out, leaves);
        out.merge(builder, &merged);
    });
    out.stmts.push(plain(Op::Finish, vec![builder], vec![result], span));
}

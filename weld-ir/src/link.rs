//! Copies one function into another, in place of a call.

use crate::{Func, Region, Stmt, Val, Values};

/// The state of one copy.
pub(crate) struct Inlining<'a> {
    callee: &'a Func,
    values: &'a mut Values,
    /// The caller's name for each value of the callee that has been defined so far.
    names: Vec<Option<Val>>,
    offset: u32,
}

impl<'a> Inlining<'a> {
    /// The body of `callee` with `args` for its parameters, its other values made anew in
    /// `values`, and its spans moved by `offset`.
    pub fn body(callee: &'a Func, args: &[Val], values: &'a mut Values, offset: u32) -> Region {
        let mut names = vec![None; callee.values.count()];
        for (param, &arg) in callee.body.params.iter().zip(args) {
            names[param.index()] = Some(arg);
        }
        Inlining { callee, values, names, offset }.region(&callee.body)
    }

    fn region(&mut self, region: &Region) -> Region {
        Region {
            params: self.renamed(&region.params),
            stmts: region.stmts.iter().map(|stmt| self.statement(stmt)).collect(),
            yields: self.renamed(&region.yields),
        }
    }

    fn statement(&mut self, stmt: &Stmt) -> Stmt {
        Stmt {
            op: stmt.op.clone(),
            args: self.renamed(&stmt.args),
            regions: stmt.regions.iter().map(|region| self.region(region)).collect(),
            results: self.renamed(&stmt.results),
            span: stmt.span.moved(self.offset.into()),
        }
    }

    fn renamed(&mut self, vals: &[Val]) -> Vec<Val> {
        let rename = |&val: &Val| {
            let fresh = || self.values.fresh(self.callee.values.ty(val));
            *self.names[val.index()].get_or_insert_with(fresh)
        };
        vals.iter().map(rename).collect()
    }
}

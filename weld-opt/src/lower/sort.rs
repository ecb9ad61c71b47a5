//! Sorts, and the builders that keep only what a sort's limit lets through.

use weld_data::Type;
use weld_ir::{Op, Region, Stmt};
use weld_runtime::abi::{Call, SortInfo, SortKey, offset};

use super::Lower;
use super::outline::calls_host;
use crate::comparator::Comparator;
use crate::kernel::{Prim, Reg, Test};

impl Lower<'_> {
    pub(super) fn sort(&mut self, stmt: &Stmt) -> Vec<Reg> {
        let (data, len) = self.vector(stmt.args[0]);
        let limit = stmt.args.get(1).map_or(len, |&limit| self.one(limit));
        let sorter = self.sorter(stmt, self.facts.element(stmt.args[0]));
        let words = [limit, self.code.size(self.lifetimes.arena(stmt)), data, len];
        let sorted = self.try_call_for_address(Call::Sort, &[&sorter[..], &words].concat());
        vec![sorted, self.code.unsigned_min(len, limit)]
    }

    pub(super) fn trim(&mut self, stmt: &Stmt) {
        let (buffer, limit) = (self.one(stmt.args[0]), self.one(stmt.args[1]));
        let element = self.facts.builder(stmt.args[0]).merged();
        let [from, len] = [offset::BUFFER_TRIM_FROM, offset::BUFFER_LEN]
            .map(|field| self.code.load(Prim::I64, buffer, field));
        self.rarely(self.code.test(Test::NotAbove, from, len), |this| {
            let sorter = this.sorter(stmt, element);
            this.try_call(Call::Trim, &[&sorter[..], &[limit, buffer]].concat());
        });
    }

    pub(super) fn cutoff(&self, stmt: &Stmt) -> Vec<Reg> {
        let (code, buffer) = (&self.code, self.one(stmt.args[0]));
        let ([data, _], one) = (self.contents(buffer), code.int(1));
        let sorted = code.load(Prim::I64, buffer, offset::BUFFER_SORTED);
        let size = self.facts.element(stmt.results[0]).size();
        vec![code.offset(data, code.sub(sorted, one), size), code.unsigned_min(sorted, one)]
    }

    /// The words by which the runtime knows how to sort: a number, a function and its environment.
    fn sorter(&mut self, stmt: &Stmt, element: Type) -> [Reg; 3] {
        let body = &stmt.regions[0];
        let keys = self.sort_keys(body, element).unwrap_or_default();
        let (has_keys, may_decline) = (!keys.is_empty(), keys.iter().any(|key| key.excludes_nan));
        let (number, size) = (self.code.size(self.output.tables.sorts.len()), element.size());
        self.output.tables.sorts.push(SortInfo { size, keys, calls_host: calls_host(body) });
        if has_keys && !may_decline {
            let null = self.code.constant(Prim::Address, 0);
            return [number, null, null];
        }
        // Code that runs only if there is a NaN is not worth optimizing.
        let merge = self
            .outline("comparator", has_keys, body, |this| this.merging(stmt, element, !has_keys));
        [number, merge, self.pack(&self.parts_of(&self.captured(body)))]
    }

    /// The fields that decide the order, if the comparator need not run.
    fn sort_keys(&self, body: &Region, element: Type) -> Option<Vec<SortKey>> {
        // Anything else might fail.
        let is_plain = |stmt: &Stmt| match stmt.op {
            Op::Const(_) | Op::Order | Op::Compare(_) | Op::Select | Op::If => true,
            Op::Unary(_) | Op::Binary(_) | Op::Cast => !self.facts.is_checked_division(stmt),
            _ => false,
        };
        if body.any(&|stmt| !is_plain(stmt)) {
            return None;
        }
        let comparator = Comparator::of(body, &self.facts.func.values);
        let keys = comparator.keys(&|val| self.facts.integer(val))?.into_iter().map(|key| {
            let field = element.leaves()[comparator.leaf(key.pair)?];
            SortKey::new(field, key.descending, key.excludes_nan)
        });
        keys.collect()
    }
}

//! Sorts, and their comparators.

use weld_data::Type;
use weld_ir::Stmt;
use weld_runtime::abi::{Call, DONE, FOLLOWS};

use super::Lower;
use super::analysis::sort_keys;
use super::outline::calls_host;
use crate::kernel::{Conversion, Function, Inst, Prim, Reg, Test};

impl Lower<'_> {
    pub(super) fn sort(&mut self, stmt: &Stmt) -> Vec<Reg> {
        let (body, element) = (&stmt.regions[0], self.facts.element(stmt.args[0]));
        let ((data, len), [arena, size]) = (
            self.vector(stmt.args[0]),
            [self.lifetimes.arena(stmt), element.size()].map(|word| self.code.size(word)),
        );
        if let Some(keys) = sort_keys(self.facts, body, element) {
            let number = self.code.size(self.output.tables.sorts.len());
            self.output.tables.sorts.push(keys);
            return vec![
                self.try_call_for_address(Call::SortByKeys, &[arena, number, data, len, size]),
                len,
            ];
        }
        let comparator =
            self.outline("comparator", false, body, |this| this.comparator(stmt, element));
        let (env, calls_host) = (
            self.pack(&self.parts_of(&self.captured(body))),
            self.code.int(calls_host(body).into()),
        );
        vec![
            self.try_call_for_address(
                Call::Sort,
                &[arena, comparator, env, calls_host, data, len, size],
            ),
            len,
        ]
    }

    fn comparator(&mut self, stmt: &Stmt, element: Type) {
        let body = &stmt.regions[0];
        for (params, address) in
            body.params.chunks(element.leaves().len()).zip([Function::LOW, Function::HIGH])
        {
            self.load_into(
                params,
                element,
                self.code.convert(Conversion::Bits, address, Prim::Address),
            );
        }
        self.region(body);
        let (code, order) = (&self.code, self.one(body.yields[0]));
        self.reset_arena(stmt);
        let follows = code.test(Test::Lt, code.like(order, 0), order);
        code.push(Inst::Return(code.select(
            follows,
            code.literal(FOLLOWS.into()),
            code.literal(DONE.into()),
        )));
    }
}

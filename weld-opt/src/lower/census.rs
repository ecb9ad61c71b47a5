//! The kernel that counts what the rows of a loop will append, without running their inner loops.

use weld_ir::{Op, Region, Stmt, Val};
use weld_runtime::abi::{Call, DONE};

use super::Lower;
use super::analysis::{Census, MergeCounts};
use super::builders::COUNT_CEILING;
use super::outline::WORD;
use crate::kernel::{Arith, Function, Prim, Reg, Test, Var};

impl Lower<'_> {
    /// It adds to a word for each of the loop's `builders`. Its failures are never reported.
    pub(super) fn census_kernel(
        &mut self,
        body: &Region,
        builders: &[Val],
        census: &Census,
    ) -> Reg {
        self.outline("census", false, body, |this| {
            let offset =
                |builder: &Val| WORD * builders.iter().take_while(|it| *it != builder).count();
            let totals: Vec<_> = (census.builders.iter())
                .map(|it| {
                    (*it, this.code.variable(this.code.load(Prim::I64, Function::DATA, offset(it))))
                })
                .collect();
            this.count_rows(body, [Function::LOW, Function::HIGH], census, &totals);
            for (builder, total) in &totals {
                this.code.store(Function::DATA, offset(builder), this.code.get(*total));
            }
            this.code.return_status(DONE);
        })
    }

    fn count_rows(
        &mut self,
        body: &Region,
        [low, high]: [Reg; 2],
        census: &Census,
        totals: &[(Val, Var)],
    ) {
        let next = self.code.variable(low);
        self.repeat(|this| {
            let row = this.code.get(next);
            this.code.break_if(this.code.test(Test::Le, high, row));
            this.bind(&body.params, &[row]);
            this.count_merges(body, census, totals);
            this.code.set(next, this.code.add(row, this.code.int(1)));
        });
    }

    fn count_merges(&mut self, region: &Region, census: &Census, totals: &[(Val, Var)]) {
        for stmt in &region.stmts {
            if census.evaluates(stmt) {
                self.evaluate_alone(stmt);
                continue;
            }
            let inputs = stmt.inputs();
            let mut totals: Vec<_> =
                totals.iter().copied().filter(|it| inputs.contains(&it.0)).collect();
            match (&stmt.op, &stmt.regions[..]) {
                _ if totals.is_empty() => {}
                (Op::If, [yes, no]) => self.either(
                    self.one(stmt.args[0]),
                    |this| this.count_merges(yes, census, &totals),
                    |this| this.count_merges(no, census, &totals),
                ),
                (Op::For, [body]) => {
                    let (merges, rows) = (MergeCounts::of(body), self.one(stmt.args[0]));
                    totals.retain(|&(builder, total)| {
                        let Some(per_row) = merges.per_row(builder) else { return true };
                        let all = match &per_row[..] {
                            [only] if only.is_empty() => rows,
                            _ => self.code.binary(
                                Arith::SaturatingMul,
                                rows,
                                self.evaluate_count(per_row),
                            ),
                        };
                        self.count(total, all);
                        false
                    });
                    if !totals.is_empty() {
                        self.count_rows(body, [self.code.int(0), rows], census, &totals);
                    }
                }
                _ => self.count(totals[0].1, self.code.int(1)),
            }
        }
    }

    /// Gives up at a count that no memory holds, before the total can overflow.
    fn count(&mut self, total: Var, more: Reg) {
        let sum = self.code.add(self.code.get(total), more);
        let is_sane =
            self.code.test(Test::Below, self.code.or(sum, more), self.code.int(COUNT_CEILING));
        self.require(is_sane, Call::FailAssertion, &[]);
        self.code.set(total, sum);
    }

    /// An unchecked read may rely on a check that the census leaves out, so it gets one of its own.
    fn evaluate_alone(&mut self, stmt: &Stmt) {
        if stmt.op == Op::Element {
            let (index, (_, len)) = (self.one(stmt.args[1]), self.vector(stmt.args[0]));
            self.require(self.code.test(Test::Below, index, len), Call::FailBounds, &[index, len]);
        }
        self.statement(stmt);
    }
}

//! A `for` loop on one thread, scalar or vectorized.

use std::rc::Rc;

use weld_ir::{BinaryOp, Op, Region, Stmt};

use super::Lower;
use super::analysis::{MergeCounts, Widening, is_open_ended, widen};
use super::lanes::Lanes;
use crate::kernel::{LoopReport, Prim, Reg, Test};

/// Some or all of a loop's rows.
#[derive(Clone, Copy)]
pub struct Rows {
    pub low: Reg,
    pub high: Reg,
    /// Whether they are a kernel's share. The runtime has then made room in the vecbuilders whose
    /// length is known, and looks at the stop signal between shares.
    pub is_share: bool,
}

impl Lower<'_> {
    pub(super) fn for_loop(&mut self, stmt: &Stmt) {
        if self.frame.parallel_depth > 0 {
            return self.parallel_loop(stmt);
        }
        let widening = match self.frame.lanes {
            Some(_) => Err("the loop around it is vectorized instead"),
            None => widen(self.facts, &stmt.regions[0], self.unit, true),
        };
        self.report(stmt, &widening);
        let rows = Rows { low: self.code.int(0), high: self.one(stmt.args[0]), is_share: false };
        self.run_rows(stmt, rows, widening.ok());
    }

    /// Notes what became of a loop. The first of its versions is the one that long inputs take.
    pub(super) fn report(
        &mut self,
        stmt: &Stmt,
        widening: &Result<Widening, &'static str>,
    ) -> &mut LoopReport {
        let index = stmt.regions[0].params[0];
        self.output.reports.entry(index).or_insert(LoopReport {
            index,
            span: stmt.span,
            depth: 0,
            lanes: widening.as_ref().map(|widening| widening.lanes).map_err(|&reason| reason),
            parallel: Err("it runs inside work that is already shared out"),
        })
    }

    pub(super) fn run_rows(&mut self, stmt: &Stmt, rows: Rows, widening: Option<Widening>) {
        let body = &stmt.regions[0];
        let merges = MergeCounts::of(body);
        let index = self.code.variable(rows.low);
        let ends_soon = !is_open_ended(body) && (rows.is_share || walks_a_vector(body));
        let signal = (!ends_soon).then(|| self.signal());
        let step = |this: &mut Self, first: Reg, width: usize| {
            this.bind(&body.params, &[first]);
            this.region(body);
            if width > 1 {
                this.flush_staged(body);
            }
            this.reset_arena(stmt);
            this.code.set(index, this.code.add(first, this.code.size(width)));
        };
        // Runs a round for as long as `least` rows are left, and passes it their number.
        let rounds = |this: &mut Self, least: usize, round: &dyn Fn(&mut Self, Reg, Reg)| {
            this.repeat(|this| {
                let first = this.code.get(index);
                let left = this.code.sub(rows.high, first);
                this.code.break_if(this.code.test(Test::Lt, left, this.code.size(least)));
                round(this, first, left);
                if let Some(signal) = signal {
                    this.poll(signal);
                }
            });
        };

        self.with_builders_open(body, Some((&merges, rows)), |this| {
            let Some(widening) = widening.map(Rc::new) else {
                return rounds(this, 1, &|this, first, _| step(this, first, 1));
            };
            let width = widening.lanes;
            let vector_step = |this: &mut Self, first: Reg, leading: Reg, mask: Option<Reg>| {
                let lanes = Lanes {
                    widening: widening.clone(),
                    mask,
                    leading: Some(leading),
                    is_long: rows.is_share,
                };
                this.with_lanes(Some(lanes), |this| step(this, first, width));
            };
            let masked_step = |this: &mut Self, first: Reg, left: Reg| {
                let leading = this.code.unsigned_min(left, this.code.size(width));
                // Comparing elements as wide as the masked ones gives the mask in the form they need.
                let lane = Prim::integer(this.unit.bytes / widening.lanes_per_register);
                let mask = this.code.leading_mask(leading, lane.times(width));
                vector_step(this, first, leading, Some(mask));
            };
            this.with_builders_widened(body, (&merges, rows), width, |this| {
                if !widening.peels_tail {
                    return rounds(this, 1, &masked_step);
                }
                rounds(this, width, &|this, first, _| {
                    vector_step(this, first, this.code.size(width), None)
                });
                let first = this.code.get(index);
                let left = this.code.sub(rows.high, first);
                this.when(this.code.is_nonzero(left), |this| masked_step(this, first, left));
            });
        });
    }
}

/// Whether each row reads the next element of some vector, whose length then bounds the loop's.
fn walks_a_vector(body: &Region) -> bool {
    let (index, invariant) = (body.params[0], body.captures());
    let is_offset = |stmt: &&Stmt| {
        stmt.op == Op::Binary(BinaryOp::Add)
            && stmt.args.contains(&index)
            && stmt.args.iter().any(|arg| invariant.contains(arg))
    };
    let positions: Vec<_> =
        body.stmts.iter().filter(is_offset).map(|stmt| stmt.results[0]).chain([index]).collect();
    body.stmts.iter().any(|stmt| {
        matches!(stmt.op, Op::Element | Op::Lookup) && positions.contains(&stmt.args[1])
    })
}

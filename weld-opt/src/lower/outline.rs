//! Code that the runtime calls back, and the kernels of parallel loops in particular.

use std::sync::atomic::AtomicBool;

use weld_data::BuilderKind;
use weld_ir::{BinaryOp, Op, Region, Stmt, Val};
use weld_runtime::abi::{COUNTED, Call, DONE, LoopInfo, ROWS_THAT_FILL_THE_CORES, UNKNOWN};

use super::analysis::{
    Census, Cost, MergeCounts, Widening, has_known_counts, is_open_ended, widen,
};
use super::loops::Rows;
use super::{Frame, Lower, PARALLEL_DEPTH, Share, is_glue};
use crate::kernel::{Arith, Emitter, Expr, Function, Prim, Reg};
use crate::passes::BLOCK_ROWS;

pub(super) const WORD: usize = 8;
/// A loop of up to this many plain rounds takes less time than sharing it out.
const LONGEST_BLOCK: i128 = 4096;

impl Lower<'_> {
    pub(super) fn parallel_loop(&mut self, stmt: &Stmt) {
        let (body, depth) = (&stmt.regions[0], self.frame.parallel_depth);
        let builders = self.facts.outer_builders(body);
        let widening = widen(self.facts, body, self.unit, false);
        let speedup = widening.as_ref().map_or(1, |widening| widening.lanes_per_register.min(8));
        let (cost, is_known) =
            (Cost::of(self.facts, body, speedup as u64), has_known_counts(self.facts, body));
        let info = LoopInfo {
            builders: builders.iter().map(|&builder| self.facts.builder(builder)).collect(),
            open_ended: is_open_ended(body),
            cost_is_guessed: !is_known,
            lanes: (widening.as_ref().ok().filter(|widening| !widening.is_mostly_by_lane))
                .map_or(1, |widening| widening.lanes),
            calls_host: calls_host(body),
            is_bounded: builders.iter().any(|&builder| self.facts.is_bounded(builder)),
            was_quick: AtomicBool::new(false),
        };
        self.report(stmt, &widening).parallel = Ok(match (info.calls_host, depth) {
            (true, _) => "if the host sets the number of threads, since it calls a C function",
            (false, PARALLEL_DEPTH) => "when it is long enough",
            (false, _) => "when the loops around it are short",
        });
        let number = self.code.size(self.output.tables.loops.len());
        self.output.tables.loops.push(info);

        let kernel = self.kernel(stmt, &builders, widening.ok(), 0);
        let fewest = self.facts.limit(stmt.args[0], BinaryOp::Max).unwrap_or(0);
        let may_be_long = |inner: &Stmt| {
            inner.op == Op::For && {
                let most = self.facts.limit(inner.args[0], BinaryOp::Min);
                let is_brief = most <= Some(LONGEST_BLOCK) && !is_open_ended(&inner.regions[0]);
                most != Some(BLOCK_ROWS.into()) && !(most.is_some() && is_brief)
            }
        };
        let splitting_kernel =
            if depth > 1 && fewest < ROWS_THAT_FILL_THE_CORES as i128 && body.any(&may_be_long) {
                self.kernel(stmt, &builders, None, depth - 1)
            } else {
                self.code.constant(Prim::Address, 0)
            };

        let merges = MergeCounts::of(body);
        let census = Census::of(self.facts, body, &merges);
        let census_kernel = match census.builders[..] {
            [] => self.code.constant(Prim::Address, 0),
            _ => self.census_kernel(body, &builders, &census),
        };
        let per_row = builders.iter().map(|&builder| {
            match (self.facts.builder(builder), merges.per_row(builder)) {
                (BuilderKind::Vec(_), Some(count)) => self.evaluate_count(count),
                _ if census.builders.contains(&builder) => self.code.int(COUNTED),
                _ => self.code.int(UNKNOWN),
            }
        });
        let per_row = self.pack(&per_row.collect::<Vec<_>>());
        let states: Vec<_> = builders.iter().map(|&builder| self.lend_state(builder)).collect();
        let (env, rows) = (self.pack(&self.parts_of(&self.captured(body))), self.one(stmt.args[0]));
        let row_cost = if is_known {
            self.evaluate_cost(&cost)
        } else {
            self.code.constant(Prim::I64, cost.guess())
        };
        self.try_call(
            Call::RunLoop,
            &[
                number,
                kernel,
                splitting_kernel,
                census_kernel,
                env,
                self.pack(&states),
                per_row,
                rows,
                row_cost,
            ],
        );
        builders
            .iter()
            .zip(states)
            .for_each(|(&builder, state)| self.take_back_state(builder, state));
    }

    fn evaluate_cost(&self, cost: &Cost) -> Reg {
        let code = &self.code;
        let capped = |time: Reg| code.unsigned_min(time, code.int(1 << 61));
        cost.loops.iter().fold(code.constant(Prim::I64, cost.fixed), |sum, (count, round)| {
            let time =
                code.binary(Arith::SaturatingMul, self.one(*count), self.evaluate_cost(round));
            capped(code.add(sum, capped(time)))
        })
    }

    fn kernel(
        &mut self,
        stmt: &Stmt,
        builders: &[Val],
        widening: Option<Widening>,
        parallel_depth: usize,
    ) -> Reg {
        let kind = if parallel_depth == 0 { "kernel" } else { "splitting_kernel" };
        let is_glue = parallel_depth > 0 && is_glue(&stmt.regions[0]);
        self.outline(kind, is_glue, &stmt.regions[0], |this| {
            this.frame.parallel_depth = parallel_depth;
            let body = &stmt.regions[0];
            this.frame.share = Some(Share {
                index: body.params[0],
                captures: body.captures().into_iter().collect(),
                fetched: Default::default(),
            });
            this.unpack(builders, Function::DATA);
            this.run_rows(
                stmt,
                Rows { low: Function::LOW, high: Function::HIGH, is_share: true },
                widening,
            );
            this.code.return_status(DONE);
        })
    }

    /// Writes a function that sees what `region` captures, and gives its address.
    pub(super) fn outline(
        &mut self,
        kind: &str,
        is_glue: bool,
        region: &Region,
        body: impl FnOnce(&mut Self),
    ) -> Reg {
        let outer_code = std::mem::replace(&mut self.code, Emitter::new(String::new()));
        let outer_frame = std::mem::take::<Frame>(&mut self.frame);
        self.unpack(&self.captured(region), Function::ENV);
        body(self);
        self.frame = outer_frame;
        let function = std::mem::replace(&mut self.code, outer_code).finish();
        let number = self.output.functions.len();
        self.output.functions.push(Function {
            name: format!("{kind}_{number}"),
            is_glue,
            ..function
        });
        self.code.define(Prim::Address, Expr::Function(number))
    }

    /// What an outlined region gets through its environment.
    pub(super) fn captured(&self, region: &Region) -> Vec<Val> {
        let is_passed =
            |&val: &Val| !self.facts.is_builder(val) && self.facts.constant(val).is_none();
        region.captures().into_iter().filter(is_passed).collect()
    }

    /// Stores registers one to a word, and gives the address.
    pub(super) fn pack(&self, regs: &[Reg]) -> Reg {
        let slot = self.code.slot(WORD * regs.len());
        regs.iter().enumerate().for_each(|(index, &reg)| self.code.store(slot, WORD * index, reg));
        slot
    }

    fn unpack(&mut self, values: &[Val], address: Reg) {
        let prims = self.prims_of(values).into_iter().enumerate();
        let regs: Vec<_> =
            prims.map(|(index, prim)| self.code.load(prim, address, WORD * index)).collect();
        self.bind(values, &regs);
    }
}

pub(super) fn calls_host(region: &Region) -> bool {
    region.any(&|stmt| matches!(stmt.op, Op::Cudf { .. }))
}

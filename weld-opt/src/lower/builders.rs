//! The life of a builder: made, opened into variables for a loop, merged into, closed, finished.

use weld_data::{BuilderKind, Scalar, Type};
use weld_ir::{Op, Region, Stmt, Val};
use weld_runtime::abi::{Call, offset};

use super::Lower;
use super::analysis::{Count, MergeCounts, Widening, repeated_scalar};
use super::append::Appender;
use super::dicts::Batch;
use super::loops::Rows;
use super::mergers::Partial;
use super::prefetch::CACHE_BYTES;
use super::staged::StagedMerge;
use crate::kernel::{Arith, Conversion, Expr, Prim, Reg, Test};

/// More elements than any memory holds, and few enough that two such counts add up safely.
pub(super) const COUNT_CEILING: i64 = 1 << 61;

/// The state of a builder while it is not only in memory.
#[derive(Clone)]
pub enum Open {
    Partial(Partial),
    Appender(Appender),
    Batch(Batch),
    /// A vecmerger's vector.
    Cells {
        data: Reg,
        len: Reg,
    },
    /// The merges that a vectorized iteration has made so far at several places. They are carried
    /// out at its end, row by row, into the builder as it was `underneath`.
    Staged {
        merges: Vec<StagedMerge>,
        underneath: Option<Box<Open>>,
    },
}

/// The scalars of a merging builder's value.
pub fn scalars(value: Type) -> impl Iterator<Item = Scalar> {
    value.leaves().iter().filter_map(|leaf| leaf.ty.as_scalar())
}

impl Lower<'_> {
    pub(super) fn new_builder(&mut self, stmt: &Stmt) {
        let builder = stmt.results[0];
        if self.facts.stays_in_registers(builder) {
            let open = self.partial_from(builder, self.start_of(stmt), self.width(), self.mask());
            self.frame.open.insert(builder, open);
            return;
        }
        if let Some(source) = self.facts.buffer_to_reuse(stmt) {
            return self.bind(&stmt.results, &[self.one(source)]);
        }
        let arena = self.code.size(self.lifetimes.arena(stmt));
        let state = match self.facts.builder(builder) {
            BuilderKind::Merger(value, _) => {
                let state = self
                    .try_call_for_address(Call::Allocate, &[arena, self.code.size(value.size())]);
                self.store_value(value, state, &self.start_of(stmt));
                state
            }
            BuilderKind::Vec(_) => self.try_call_for_address(Call::NewBuffer, &[arena]),

            BuilderKind::VecMerger(element, _) => {
                let (data, len) = self.vector(stmt.args[0]);
                self.try_call_for_address(
                    Call::CopyBuffer,
                    &[arena, data, len, self.code.size(element.size())],
                )
            }
            BuilderKind::DictMerger(..) | BuilderKind::Group(..) => self.new_dict(builder, arena),
        };
        self.bind(&stmt.results, &[state]);
    }

    pub(super) fn finish(&mut self, builder: Val) -> Vec<Reg> {
        if let Some(Open::Partial(partial)) = self.frame.open.get(&builder) {
            return self.value_of(partial);
        }
        let state = self.one(builder);
        match self.facts.builder(builder) {
            BuilderKind::Merger(value, _) => self.load_value(value, state),
            BuilderKind::Vec(_) | BuilderKind::VecMerger(..) => self.contents(state).to_vec(),
            BuilderKind::DictMerger(..) | BuilderKind::Group(..) => vec![self.finish_dict(builder)],
        }
    }

    /// The data and the length of a runtime buffer.
    pub(super) fn contents(&self, buffer: Reg) -> [Reg; 2] {
        [
            self.code.load(Prim::Address, buffer, offset::BUFFER_DATA),
            self.code.load(Prim::I64, buffer, offset::BUFFER_LEN),
        ]
    }

    pub(super) fn merge(&mut self, builder: Val, value: &[Val]) {
        let BuilderKind::VecMerger(element, op) = self.facts.builder(builder) else {
            if !self.merge_product(builder, value) {
                self.merge_parts(builder, &self.parts_of(value));
            }
            return;
        };
        let [data, len] = self.cells(builder);
        let (index, new) = (value[0], self.parts_of(&value[1..]));
        self.check_index(builder, index, len);
        let first = self.row_address(data, element, index);
        if let (Some(scalar), Some(first)) = (element.as_scalar(), first) {
            let old = self.load_row(scalar.into(), first);
            return self.store_row(first, self.combine(op, scalar, old, new[0]));
        }
        if let (Some(scalar), Some(first), None) = (repeated_scalar(element), first, self.mask()) {
            let (code, width) = (&self.code, self.width());
            let ty = Prim::from(scalar).times(new.len() * width);
            let fields = new.iter().map(|&field| code.widen(field, width)).collect();
            let (old, new) = (code.load(ty, first, 0), code.define(ty, Expr::Interleave(fields)));
            return code.store(first, 0, self.combine(op, scalar, old, new));
        }
        let cells = self.code.offset(data, self.one(index), element.size());
        if self.code.is_vector(cells) {
            let is_large =
                self.code.test(Test::Below, self.code.size(CACHE_BYTES / element.size()), len);
            self.when(is_large, |this| this.fetch_each(cells));
        }
        // Two lanes may have the same index.
        self.each_lane(&[&[cells], &new[..]].concat(), &[], |this, lane| {
            this.combine_into(element, op, lane[0], &lane[1..]);
            Vec::new()
        });
    }

    /// The data and the length of a vecmerger.
    pub(super) fn cells(&self, builder: Val) -> [Reg; 2] {
        match self.frame.open.get(&builder) {
            Some(&Open::Cells { data, len }) => [data, len],
            _ => self.contents(self.one(builder)),
        }
    }

    pub(super) fn merge_parts(&mut self, builder: Val, value: &[Reg]) {
        match (self.facts.builder(builder), self.frame.open.get(&builder).cloned()) {
            (_, Some(Open::Staged { .. })) => self.stage(builder, value),
            (BuilderKind::Merger(..), Some(Open::Partial(Partial { leaves, .. })))
                if self
                    .frame
                    .lanes
                    .as_ref()
                    .is_some_and(|lanes| lanes.widening.counters.contains(&builder)) =>
            {
                let count = self
                    .code
                    .define(Prim::I64, Expr::CountOnes(self.code.mask_bits(self.all_running())));
                for (leaf, &step) in leaves.into_iter().zip(value) {
                    let count =
                        self.code.convert(Conversion::Unsigned, count, self.code.ty(step).prim);
                    self.code
                        .set(leaf, self.code.add(self.code.get(leaf), self.code.mul(count, step)));
                }
            }
            (BuilderKind::Merger(..), Some(Open::Partial(partial))) => {
                self.merge_into_partial(builder, &partial, value)
            }
            (BuilderKind::Merger(ty, op), _) => self.combine_into(ty, op, self.one(builder), value),
            (BuilderKind::Vec(_), Some(Open::Appender(appender))) => self.append(appender, value),
            (BuilderKind::Vec(element), _) => {
                let appender = self.open_vecbuilder(builder, element);
                self.append(appender, value);
                self.close_appender(appender);
            }
            _ => self.merge_keyed(builder, value),
        }
    }

    /// Makes room at once for what all rounds append, in the vecbuilders that are only in memory.
    pub(super) fn reserve_for(&mut self, body: &Region, merges: &MergeCounts, rounds: Reg) {
        for builder in self.facts.outer_builders(body) {
            if let (BuilderKind::Vec(element), Some(count)) =
                (self.facts.builder(builder), merges.per_row(builder))
                && !self.frame.open.contains_key(&builder)
                && !self.facts.is_bounded(builder)
            {
                let all =
                    self.code.binary(Arith::SaturatingMul, rounds, self.evaluate_count(count));
                self.make_room(self.open_vecbuilder(builder, element), all);
            }
        }
    }

    /// Keeps the builders that a loop merges into in variables while `lower_loop` writes it.
    /// `rows` is given if the loop's rounds are known.
    pub(super) fn with_builders_open(
        &mut self,
        body: &Region,
        rows: Option<(&MergeCounts, Rows)>,
        lower_loop: impl FnOnce(&mut Self),
    ) {
        // The runtime must find a vecbuilder up to date when it runs an inner loop.
        let shares_inner_loops =
            self.frame.parallel_depth > 0 && body.any(&|stmt| stmt.op == Op::For);
        let mut outer = Vec::new();
        for builder in self.facts.outer_builders(body) {
            let open = match (self.facts.builder(builder), self.frame.open.get(&builder)) {
                (BuilderKind::Vec(element), open @ (None | Some(Open::Appender(_))))
                    if !shares_inner_loops && !self.facts.is_bounded(builder) =>
                {
                    let mut appender = match open {
                        Some(&Open::Appender(appender)) => appender,
                        _ => self.open_vecbuilder(builder, element),
                    };
                    if let Some((merges, rows)) = rows
                        && let Some(count) = merges.per_row(builder)
                    {
                        if !appender.has_room && !rows.is_share {
                            let per_row = self.evaluate_count(count);
                            let all = self.code.binary(Arith::SaturatingMul, rows.high, per_row);
                            self.make_room(appender, all);
                        }
                        appender.has_room = true;
                    }
                    appender.is_shared |= rows.is_some_and(|(_, rows)| rows.is_share);
                    Open::Appender(appender)
                }
                (BuilderKind::Merger(..), None) => self.new_partial(builder, 1),
                (BuilderKind::VecMerger(..), None) => {
                    let [data, len] = self.contents(self.one(builder));
                    Open::Cells { data, len }
                }
                (BuilderKind::DictMerger(..) | BuilderKind::Group(..), None)
                    if !shares_inner_loops =>
                {
                    let Some(batch) = self.open_batch(builder, body) else { continue };
                    Open::Batch(batch)
                }
                _ => continue,
            };
            outer.push((builder, self.frame.open.insert(builder, open)));
        }
        lower_loop(self);
        self.close(outer);
    }

    /// Prepares the open builders of a loop for merges from `width` rows at once.
    pub(super) fn with_builders_widened(
        &mut self,
        body: &Region,
        (merges, rows): (&MergeCounts, Rows),
        (widening, width): (&Widening, usize),
        lower_loop: impl FnOnce(&mut Self),
    ) {
        let mut outer = Vec::new();
        for builder in self.facts.outer_builders(body) {
            let open = match self.facts.builder(builder) {
                _ if widening.is_filled_by_lane(builder) => continue,
                BuilderKind::Merger(..) if widening.counters.contains(&builder) => {
                    self.new_partial(builder, 1)
                }
                BuilderKind::Merger(..) => self.new_partial(builder, width),
                kind if kind.keeps_order() && merges.sites(builder) > 1 => {
                    let underneath = self.frame.open.get(&builder).cloned().map(Box::new);
                    Open::Staged { merges: Vec::new(), underneath }
                }
                _ if rows.is_share => {
                    self.seed_batch(builder);
                    continue;
                }
                _ => continue,
            };
            outer.push((builder, self.frame.open.insert(builder, open)));
        }
        lower_loop(self);
        self.close(outer);
    }

    /// Hands what was merged into each builder on to the state that it had before.
    pub(super) fn close(&mut self, outer: Vec<(Val, Option<Open>)>) {
        for (builder, before) in outer {
            let was_open = before.is_some();
            let lanes = match &before {
                Some(Open::Partial(partial)) => {
                    self.code.ty(self.code.get(partial.leaves[0])).lanes
                }
                _ => 1,
            };
            match self.reopen(builder, before) {
                Some(Open::Partial(partial)) => {
                    let (value, op) = self.merger(builder);
                    let reduce = |(scalar, leaf)| self.reduce_to(lanes, op, scalar, leaf);
                    let reduced = scalars(value).zip(self.value_of(&partial)).map(reduce);
                    self.merge_parts(builder, &reduced.collect::<Vec<_>>());
                }
                Some(Open::Appender(appender)) if !was_open => self.close_appender(appender),
                Some(Open::Batch(batch)) => self.flush_batch(batch),
                _ => {}
            }
        }
    }

    /// Puts a builder in another state, and gives the one it was in.
    pub(super) fn reopen(&mut self, builder: Val, open: Option<Open>) -> Option<Open> {
        match open {
            Some(open) => self.frame.open.insert(builder, open),
            None => self.frame.open.remove(&builder),
        }
    }

    /// A number of merges. One too large for any memory stays too large.
    pub(super) fn evaluate_count(&self, count: &Count) -> Reg {
        let code = &self.code;
        let capped = |count: Reg| code.unsigned_min(count, code.int(COUNT_CEILING));
        let times = |product: Reg, &factor: &Val| {
            code.binary(Arith::SaturatingMul, product, self.one(factor))
        };
        let products = count.iter().map(|factors| capped(factors.iter().fold(code.int(1), times)));
        products.fold(code.int(0), |sum, product| capped(code.add(sum, product)))
    }
}

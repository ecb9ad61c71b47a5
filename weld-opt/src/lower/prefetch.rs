//! Asks for memory before a loop needs it.

use weld_ir::{BinaryOp, Op, Region, Stmt, Val};

use super::Lower;
use super::analysis::{Lookahead, Target};
use crate::kernel::{CACHE_LINE, Inst, Prim, Reg, Test};

/// A table larger than this is likely to miss a core's own caches.
pub const CACHE_BYTES: usize = 256 << 10;
/// Up to this size, the misses of a table that the processor overlaps by itself are enough.
const LOOKAHEAD_BYTES: usize = 2 << 20;
/// Memory's latency times what one core reads: 150 ns at 25 GB/s.
const FETCH_AHEAD: usize = 4096;
/// That latency over the time of a row that has its data.
const ROWS_AHEAD: usize = 128;

impl Lower<'_> {
    /// Asks for what later rows will read after the `bytes` at `first`, unless the kernel has seen that
    /// memory. The processor's own prefetching falls behind when loads are masked, or come in bursts.
    pub(super) fn fetch_ahead(&mut self, read: &Stmt, first: Reg, bytes: usize) {
        let (Some(share), &[vector, index]) = (&mut self.frame.share, &read.args[..]) else {
            return;
        };
        let is_new = match share.captures.contains(&vector) {
            true => index == share.index || !self.facts.is_index(index),
            false => self.facts.definition(vector).is_none_or(|stmt| stmt.op != Op::Finish),
        };
        if is_new && self.facts.element(vector).size() <= CACHE_LINE && share.fetched.insert(vector)
        {
            let vectors =
                share.captures.iter().filter(|&&val| self.facts.ty(val).element().is_some());
            let is_one_of_many = index == share.index && vectors.count() > 2;
            let ahead = if is_one_of_many { FETCH_AHEAD / 2 } else { FETCH_AHEAD };
            self.fetch_lines(first, ahead, bytes);
        }
    }

    /// Asks for what follows an element that all lanes of a tile share. Such an operand is read once
    /// for each tile, too slowly for the processor to fetch it far enough ahead by itself.
    pub(super) fn fetch_for_tile(&self, read: &Stmt, address: Reg) {
        let is_shared = self.width() > 1 && !self.code.is_vector(address);
        let is_beside_another = self.facts.definition(read.args[1]).is_some_and(|index| {
            index.op == Op::Binary(BinaryOp::Add) && self.facts.integer(index.args[1]).is_some()
        });
        let is_number = self.facts.element(read.args[0]).as_scalar().is_some();
        if is_shared && is_number && !is_beside_another && !self.frame.columns.is_empty() {
            self.fetch_lines(address, FETCH_AHEAD, 1);
        }
    }

    /// For a read at a constant position in the row that a kernel is at, asks for part of the rows
    /// that are likely to follow in memory. The reads of all positions together cover them.
    pub(super) fn fetch_short_rows(&self, read: &Stmt, data: Reg) {
        let row = self
            .facts
            .definition(read.args[0])
            .filter(|it| matches!(it.op, Op::Element | Op::Lookup));
        let (Some(share), Some(row), Some(position)) =
            (&self.frame.share, row, self.facts.integer(read.args[1]))
        else {
            return;
        };
        let bytes = self.width() * self.facts.element(read.args[0]).size();
        let offset = (position as usize).wrapping_mul(bytes);
        let starts_a_line = offset % CACHE_LINE < bytes;
        if read.op == Op::Element
            && row.args[1] == share.index
            && starts_a_line
            && offset < FETCH_AHEAD
        {
            let first = if self.code.is_vector(data) {
                self.code.lane(data, self.code.int(0))
            } else {
                data
            };
            self.fetch_lines(first, FETCH_AHEAD + offset, bytes);
        }
    }

    /// Asks for what later rows will write after the `bytes` at `first`. A store that misses the
    /// cache holds up all later ones, the spills around a call among them.
    pub(super) fn fetch_output(&self, first: Reg, bytes: usize) {
        self.fetch_lines(first, FETCH_AHEAD / 2, bytes);
    }

    fn fetch_lines(&self, first: Reg, ahead: usize, bytes: usize) {
        for offset in (0..bytes).step_by(CACHE_LINE) {
            self.code.push(Inst::Prefetch(self.code.field(first, ahead + offset)));
        }
    }

    /// Asks for the memory at each running lane's address, so that the cache misses overlap.
    pub(super) fn fetch_each(&mut self, addresses: Reg) {
        self.each_lane(&[addresses], &[], |this, address| {
            this.code.push(Inst::Prefetch(address[0]));
            Vec::new()
        });
    }

    /// The row before which a loop is to call [`Lower::look_ahead`]: 0 if its tables are small.
    pub(super) fn lookahead_end(&self, lookahead: &Lookahead, high: Reg, width: usize) -> Reg {
        let is_large = lookahead.targets.iter().fold(
            self.code.literal(false.into()),
            |any, &Target { table, .. }| {
                let (_, len, size) = self.table(table);
                let size = if self.is_table_of_rows(table) { CACHE_LINE } else { size };
                self.code.or(
                    any,
                    self.code.test(Test::Below, self.code.size(LOOKAHEAD_BYTES / size), len),
                )
            },
        );
        let end = self.code.sub(high, self.code.size(ROWS_AHEAD + width));
        self.code.select(is_large, end, self.code.int(0))
    }

    /// Asks for what `width` rows will reach in the tables, well after the row `first`.
    pub(super) fn look_ahead(
        &mut self,
        lookahead: &Lookahead,
        body: &Region,
        first: Reg,
        width: usize,
    ) {
        let fetch = |this: &mut Self, row: Reg| {
            let share = this.frame.share.take();
            this.bind(&body.params, &[row]);
            for stmt in &lookahead.slice {
                if stmt.op == Op::Lookup { this.peek(stmt) } else { this.statement(stmt) }
            }
            for &Target { table, index, is_row } in &lookahead.targets {
                let ((data, len, size), index) = (this.table(table), this.one(index));
                let element = this.code.offset(data, index, size);
                if !this.is_table_of_rows(table) {
                    this.fetch_lines(element, 0, if is_row { 2 * CACHE_LINE } else { 1 });
                    continue;
                }
                this.when(this.code.test(Test::Below, index, len), |this| {
                    this.code.push(Inst::Prefetch(this.code.load(Prim::Address, element, 0)));
                });
            }
            this.frame.share = share;
        };
        let first = self.code.add(first, self.code.size(ROWS_AHEAD));
        if width == 1 {
            return fetch(self, first);
        }
        let (row, end) = (self.code.variable(first), self.code.add(first, self.code.size(width)));
        self.repeat(|this| {
            let now = this.code.get(row);
            this.code.break_if(this.code.test(Test::Eq, now, end));
            fetch(this, now);
            this.code.set(row, this.code.add(now, this.code.int(1)));
        });
    }

    fn is_table_of_rows(&self, table: Val) -> bool {
        self.facts.ty(table).element().is_some_and(|row| row.element().is_some())
    }

    /// The data, the length and the element size of a vector or a vecmerger.
    pub(super) fn table(&self, table: Val) -> (Reg, Reg, usize) {
        let Some(builder) = self.facts.ty(table).as_builder() else {
            let (data, len) = self.vector(table);
            return (data, len, self.facts.element(table).size());
        };
        let [data, len] = self.cells(table);
        (data, len, builder.result().element().map_or(1, |element| element.size()))
    }
}

//! Appending to a runtime buffer: whole vectors for a map, compressed ones for a filter.

use weld_data::{BuilderKind, MergeOp, Type};
use weld_ir::{Region, Val};
use weld_runtime::abi::{Call, offset};

use super::Lower;
use super::analysis::{MergeCounts, is_interleaved};
use super::builders::Open;
use crate::kernel::{CACHE_LINE, Conversion, Expr, Inst, Prim, Reg, Test, Var};

/// A buffer whose fields are in variables.
#[derive(Clone, Copy)]
pub struct Appender {
    buffer: Reg,
    element: Type,
    data: Var,
    len: Var,
    capacity: Var,
    streams: Reg,
    /// Whether an element is a column of the lanes' values.
    is_columns: bool,
    /// Whether there is room for all that the current loop appends. There may be none to spare.
    pub has_room: bool,
    /// Whether it is the output of a kernel, and so may be far from the cache.
    pub is_shared: bool,
}

impl Lower<'_> {
    pub(super) fn open_appender(&self, buffer: Reg, element: Type) -> Appender {
        let [data, len] = self.contents(buffer).map(|field| self.code.variable(field));
        let capacity =
            self.code.variable(self.code.load(Prim::I64, buffer, offset::BUFFER_CAPACITY));
        let streams = self.code.load(Prim::I64, buffer, offset::BUFFER_STREAMS);
        Appender {
            buffer,
            element,
            data,
            len,
            capacity,
            streams,
            is_columns: false,
            has_room: false,
            is_shared: false,
        }
    }

    pub(super) fn open_vecbuilder(&self, builder: Val, element: Type) -> Appender {
        let is_columns = self.is_in_columns(builder);
        let element = if is_columns { self.column_of(element) } else { element };
        Appender { is_columns, ..self.open_appender(self.one(builder), element) }
    }

    pub(super) fn close_appender(&self, appender: Appender) {
        self.code.store(appender.buffer, offset::BUFFER_LEN, self.code.get(appender.len));
    }

    /// Makes sure of room for `count` more elements.
    pub(super) fn make_room(&mut self, appender: Appender, count: Reg) {
        let Appender { buffer, element, data, len, capacity, .. } = appender;
        let free = self.code.sub(self.code.get(capacity), self.code.get(len));
        self.rarely(self.code.test(Test::Below, free, count), |this| {
            this.close_appender(appender);
            this.try_call(Call::Reserve, &[buffer, count, this.code.size(element.size())]);
            this.code.set(data, this.code.load(Prim::Address, buffer, offset::BUFFER_DATA));
            this.code.set(capacity, this.code.load(Prim::I64, buffer, offset::BUFFER_CAPACITY));
        });
    }

    pub(super) fn fold(&mut self, op: MergeOp, args: &[Val]) {
        let (builder, len) = (args[0], self.one(args[1]));
        let merger = BuilderKind::Merger(self.facts.builder(builder).merged(), op);
        let lanes = if self.is_in_columns(builder) { self.width() } else { 1 };
        let words =
            [self.one(builder), len, self.code.size(lanes), self.type_number(merger.into())];
        let [_, filled] = self.contents(words[0]);
        self.rarely(self.code.test(Test::Below, len, filled), |this| {
            this.code.call(Call::Fold, &words);
        });
    }

    /// Appends the value of each running lane.
    pub(super) fn append(&mut self, appender: Appender, value: &[Reg]) {
        if appender.is_columns {
            let one = self.code.int(1);
            let end = self.advance(appender, one, one);
            return self.code.store(end, 0, self.code.widen(value[0], self.width()));
        }
        if self.append_interleaved(appender, value, 1) {
            return;
        }
        let lanes = self.frame.lanes.clone().filter(|_| appender.element.as_scalar().is_some());
        match lanes.map(|lanes| (lanes.leading, lanes.mask)) {
            Some((Some(count), _)) => {
                let end = self.advance(appender, count, count);
                self.store_appended_row(appender, end, value[0]);
            }
            Some((None, Some(mask))) if self.unit.compresses => {
                let count = self.code.define(Prim::I64, Expr::CountOnes(self.code.mask_bits(mask)));
                let address = self.advance(appender, self.code.size(self.width()), count);
                let value = self.code.stored(self.code.widen(value[0], self.width()));
                self.code.push(Inst::Compress { address, value, mask });
            }
            _ => {
                self.each_lane(value, &[], |this, value| {
                    let one = this.code.int(1);
                    let end = this.advance(appender, one, one);
                    this.store_value(appender.element, end, value);
                    Vec::new()
                });
            }
        }
    }

    /// Appends `per_lane` elements for every lane, if all lanes run and their fields can be shuffled
    /// into order. Tells whether it did.
    pub(super) fn append_interleaved(
        &mut self,
        appender: Appender,
        fields: &[Reg],
        per_lane: usize,
    ) -> bool {
        if self.width() == 1 || self.mask().is_some() || !is_interleaved(appender.element, per_lane)
        {
            return false;
        }
        let (code, width) = (&self.code, self.width());
        let words: Vec<_> =
            fields.iter().map(|&field| code.bits(code.stored(code.widen(field, width)))).collect();
        let value =
            code.define(code.ty(words[0]).prim.times(words.len() * width), Expr::Interleave(words));
        let count = code.size(per_lane * width);
        let end = self.advance(appender, count, count);
        self.code.store(end, 0, value);
        true
    }

    /// Asks for what later rounds of an inner loop will append to its kernel's outputs.
    pub(super) fn fetch_inner_outputs(&self, body: &Region, width: usize) {
        let merges = MergeCounts::of(body);
        for builder in self.facts.outer_builders(body) {
            if let Some(Open::Appender(it @ Appender { has_room: true, is_shared: true, .. })) =
                self.frame.open.get(&builder)
                && merges.per_row(builder).is_some_and(|count| count.iter().all(Vec::is_empty))
            {
                let end = self.code.offset(
                    self.code.get(it.data),
                    self.code.get(it.len),
                    it.element.size(),
                );
                self.fetch_output(end, merges.sites(builder) * width * it.element.size());
            }
        }
    }

    /// Streams past the caches where the runtime asks for that and whole lines are written.
    fn store_appended_row(&mut self, appender: Appender, end: Reg, value: Reg) {
        let fills_lines = (appender.element.size() * self.width()).is_multiple_of(CACHE_LINE);
        let is_long_map = fills_lines && appender.has_room && self.is_long_loop();
        if !is_long_map || self.mask().is_some() {
            if is_long_map {
                self.fetch_output(end, appender.element.size() * self.width());
            }
            return self.store_row(end, value);
        }
        let (code, value) = (&self.code, self.code.stored(self.code.widen(value, self.width())));
        let misalignment =
            code.and(code.convert(Conversion::Bits, end, Prim::I64), code.size(CACHE_LINE - 1));
        let streams = code.and(code.is_nonzero(appender.streams), code.is_zero(misalignment));
        self.either(
            streams,
            |this| this.code.push(Inst::Stream { address: end, value }),
            |this| this.store_row(end, value),
        );
    }

    /// Makes sure of `room` free elements, counts `count` of them as filled, and gives the address
    /// of the first.
    fn advance(&mut self, appender: Appender, room: Reg, count: Reg) -> Reg {
        let len = self.code.get(appender.len);
        if !appender.has_room {
            self.make_room(appender, room);
        }
        self.code.set(appender.len, self.code.add(len, count));
        self.code.offset(self.code.get(appender.data), len, appender.element.size())
    }
}

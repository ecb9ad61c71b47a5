//! Looking keys up: one, those of a vector's lanes, or those of many rows ahead of their turn.
//!
//! For more than one key the runtime fills columns of *answers*: whether each key was found, and
//! then those words of its value that are used.

use weld_data::Type;
use weld_ir::{Op, Region, Stmt};
use weld_runtime::abi::{BATCH_ROWS, Call, Filling, Form, MOST_PROBED_WORDS};

use super::analysis::{EarlyProbe, Shape, early_probes};
use super::dicts::WORD;
use super::memory::layout;
use super::{Lower, parts};
use crate::kernel::{Arith, Conversion, Prim, Reg, Test, Var};

/// A column of answers may be read a whole vector past its last row.
const EARLY_STRIDE: usize = BATCH_ROWS + 64;

/// The lookups that a loop makes ahead, and the rows that have their answers.
pub struct Early<'a> {
    /// Each with the room for its answers.
    probes: Vec<(EarlyProbe<'a>, Reg)>,
    first: Var,
    end: Var,
    high: Reg,
}

impl Lower<'_> {
    pub(super) fn probe(&mut self, stmt: &Stmt) {
        if self.frame.answered.contains(&stmt.results[0]) {
            return;
        }
        let form = self.probed_form(stmt);
        let (dict, key) = (self.one(stmt.args[0]), self.key_of(stmt));
        let is_by_lane = self.code.is_vector(dict) || form.value.size() > WORD * MOST_PROBED_WORDS;
        if is_by_lane || !key.iter().any(|&word| self.code.is_vector(word)) {
            let outputs = self.prims_of(&stmt.results);
            let results = self.map_lanes(&[&[dict], &key[..]].concat(), &outputs, |this, lane| {
                let room = this.code.slot(WORD * form.key_columns);
                this.write_key(room, 1, &lane[1..]);
                this.value_if_found(form.value, this.code.call(Call::ProbeOne, &[lane[0], room]))
            });
            return self.bind(&stmt.results, &results);
        }
        let (code, width, words) = (&self.code, self.width(), self.used_words(stmt));
        let room = code.slot(WORD * form.key_columns * width);
        self.write_key(room, width, &key);
        let answers = code.slot(WORD * (1 + words.count_ones() as usize) * width);
        let (lanes, words) = (code.mask_bits(self.all_running()), code.int(words as i64));
        code.call(Call::ProbeLanes, &[dict, room, code.size(width), lanes, words, answers]);
        self.read_answers(stmt, answers, width);
    }

    /// Prepares the early lookups of a loop whose rows end before `high`.
    pub(super) fn plan_early_probes<'a>(
        &mut self,
        body: &'a Region,
        high: Reg,
    ) -> Option<Early<'a>> {
        let with_room = |probe: EarlyProbe<'a>| {
            let columns = 1 + self.used_words(probe.stmt).count_ones() as usize;
            (probe, self.code.slot(WORD * columns * EARLY_STRIDE))
        };
        let probes: Vec<_> = early_probes(self.facts, body).into_iter().map(with_room).collect();
        self.frame.answered.extend(probes.iter().map(|(probe, _)| probe.stmt.results[0]));
        let zero = || self.code.variable(self.code.int(0));
        (!probes.is_empty()).then(|| Early { probes, first: zero(), end: zero(), high })
    }

    /// Makes sure that `width` rows from `first` on have their answers, as far as there are rows.
    pub(super) fn probe_early(&mut self, early: &Early, body: &Region, first: Reg, width: usize) {
        let reach = |this: &Self, rows: usize| {
            this.code.unsigned_min(this.code.add(first, this.code.size(rows)), early.high)
        };
        let is_due = self.code.test(Test::Below, self.code.get(early.end), reach(self, width));
        self.when(is_due, |this| {
            let end = reach(this, BATCH_ROWS);
            this.set_all(&[early.first, early.end], &[first, end]);
            for (probe, answers) in &early.probes {
                let slots = this.code.slots_lent();
                let room =
                    this.code.slot(WORD * this.probed_form(probe.stmt).key_columns * BATCH_ROWS);
                this.write_early_keys(early, probe, body, room);
                let (code, words) = (&this.code, this.used_words(probe.stmt) as i64);
                let (dict, len) = (this.one(probe.stmt.args[0]), code.sub(end, first));
                let stride = code.size(EARLY_STRIDE);
                code.call(Call::ProbeBatch, &[dict, room, len, code.int(words), *answers, stride]);
                code.return_slots(slots);
            }
        });
    }

    fn write_early_keys(&mut self, early: &Early, probe: &EarlyProbe, body: &Region, room: Reg) {
        let next = self.code.variable(self.code.get(early.first));
        self.repeat(|this| {
            let row = this.code.get(next);
            this.bind(&body.params, &[row]);
            for &stmt in &probe.slice {
                match stmt.op {
                    Op::Probe => {
                        this.take_early_answers(early, row, |probe| std::ptr::eq(probe, stmt))
                    }
                    _ => {
                        let outer_span = std::mem::replace(&mut this.span, stmt.span);
                        this.statement(stmt);
                        this.span = outer_span;
                    }
                }
            }
            let code = &this.code;
            let place = code.offset(room, code.sub(row, code.get(early.first)), WORD);
            this.write_key(place, BATCH_ROWS, &this.key_of(probe.stmt));
            code.set(next, code.add(row, code.int(1)));
            code.break_if(code.test(Test::Eq, code.get(next), code.get(early.end)));
        });
    }

    /// Binds the results of the `chosen` lookups for a row, or for the lanes that start there.
    pub(super) fn take_early_answers(
        &mut self,
        early: &Early,
        row: Reg,
        chosen: impl Fn(&Stmt) -> bool,
    ) {
        let row = self.code.sub(row, self.code.get(early.first));
        for (probe, answers) in early.probes.iter().filter(|(probe, _)| chosen(probe.stmt)) {
            self.read_answers(probe.stmt, self.code.offset(*answers, row, WORD), EARLY_STRIDE);
        }
    }

    fn probed_form(&self, stmt: &Stmt) -> &'static Form {
        let (key, value) = self.facts.ty(stmt.args[0]).as_dict().expect("it is a dictionary");
        Form::of(key, value, Filling::Set)
    }

    fn key_of(&self, stmt: &Stmt) -> Vec<Reg> {
        self.key_words(self.probed_form(stmt).key, &self.parts_of(&stmt.args[1..]))
    }

    fn write_key(&self, row: Reg, stride: usize, words: &[Reg]) {
        for (column, &word) in words.iter().enumerate() {
            self.code.store(row, WORD * column * stride, self.code.widen(word, self.width()));
        }
    }

    /// A bit for each word of the value that the loop uses.
    fn used_words(&self, stmt: &Stmt) -> u64 {
        let leaves = stmt.results[1..].iter().zip(self.probed_form(stmt).value.leaves());
        let used = leaves.filter(|&(&val, _)| self.facts.is_used(val));
        used.fold(0, |words, (_, leaf)| {
            words | ((1 << parts(leaf.ty).len()) - 1) << (leaf.offset / WORD)
        })
    }

    /// Binds the results that are used, from columns that are `stride` words apart.
    fn read_answers(&mut self, stmt: &Stmt, answers: Reg, stride: usize) {
        // A key such as `(i + 1) - i` is the same in all lanes.
        let width = if self.shape(stmt.results[0]) == Shape::Uniform { 1 } else { self.width() };
        let words = self.used_words(stmt);
        let column = |this: &Self, column: usize| {
            this.code.load(Prim::I64.times(width), answers, WORD * column * stride)
        };
        let found = self.code.is_nonzero(column(self, 0));
        self.bind(&stmt.results[..1], &[found]);
        for (&val, leaf) in stmt.results[1..].iter().zip(self.probed_form(stmt).value.leaves()) {
            if !self.facts.is_used(val) {
                continue;
            }
            let first = 1 + (words & ((1 << (leaf.offset / WORD)) - 1)).count_ones() as usize;
            let part = |(word, prim): (usize, Prim)| {
                let shift = self.code.size(8 * (leaf.offset % WORD));
                self.low_part(self.code.binary(Arith::ShiftRight, column(self, word), shift), prim)
            };
            let mut regs: Vec<_> = (first..).zip(parts(leaf.ty)).map(part).collect();
            regs[0] = self.zero_unless(found, leaf.ty, regs[0]);
            self.bind(&[val], &regs);
        }
    }

    /// What the low bytes of a word hold.
    pub(super) fn low_part(&self, word: Reg, prim: Prim) -> Reg {
        let bits = self.code.convert(Conversion::Unsigned, word, Prim::integer(prim.size()));
        match prim {
            Prim::Bit => self.code.is_nonzero(bits),
            _ => self.code.convert(Conversion::Bits, bits, prim),
        }
    }

    /// Whether an address is not null, and then the value there, or else zero.
    fn value_if_found(&mut self, ty: Type, address: Reg) -> Vec<Reg> {
        let found = self.code.is_nonzero(address);
        let address = self.code.convert(Conversion::Bits, address, Prim::Address);
        let mut value = self.choose(
            found,
            |this| this.load_value(ty, address),
            |this| layout(ty).map(|(prim, _)| this.code.constant(prim, 0)).collect(),
        );
        let mut first = 0;
        for leaf in ty.leaves() {
            value[first] = self.zero_unless(found, leaf.ty, value[first]);
            first += parts(leaf.ty).len();
        }
        [vec![found], value].concat()
    }

    /// The zero of a dictionary is not null, as those of all other types are.
    fn zero_unless(&self, found: Reg, ty: Type, part: Reg) -> Reg {
        if ty.as_dict().is_none() {
            return part;
        }
        let empty = self.code.call(Call::EmptyDict, &[]);
        self.code.select(found, part, self.code.convert(Conversion::Bits, empty, Prim::Address))
    }
}

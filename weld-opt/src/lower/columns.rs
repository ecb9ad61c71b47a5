//! The vectors of a vectorized loop's body, held in *columns*: the same element of all lanes lies
//! side by side, so that an inner loop reads and writes whole registers.

use weld_data::Type;
use weld_ir::{Stmt, Val};
use weld_runtime::abi::Call;

use super::Lower;
use super::analysis::Shape;
use crate::kernel::{CACHE_LINE, Conversion, Inst, Prim, Reg, Test, Var};

#[derive(Clone, Copy)]
pub struct Columns {
    data: Reg,
    /// Where the rows of the next lanes are likely to be: the next line to fetch, and their end.
    /// Fetched a line at each read, they arrive without holding up the arithmetic.
    next_rows: Option<(Var, Reg)>,
}

impl Lower<'_> {
    pub(super) fn is_in_columns(&self, val: Val) -> bool {
        self.frame.lanes.as_ref().is_some_and(|lanes| lanes.widening.columns.contains(&val))
    }

    /// What a vecbuilder in columns stores for each merge.
    pub(super) fn column_of(&self, element: Type) -> Type {
        Type::structure(std::iter::repeat_n(element, self.width()))
    }

    /// Gives the data and the length of each lane's vector.
    pub(super) fn finish_columns(&mut self, stmt: &Stmt) -> Vec<Reg> {
        let (buffer, vector) = (self.one(stmt.args[0]), stmt.results[0]);
        let ([columns, len], size) = (self.contents(buffer), self.facts.element(vector).size());
        self.frame.columns.insert(vector, Columns { data: columns, next_rows: None });
        if !self
            .frame
            .lanes
            .as_ref()
            .is_some_and(|lanes| lanes.widening.needed_in_rows.contains(&vector))
        {
            return vec![columns, len];
        }
        let words = [buffer, self.code.size(self.width()), self.code.size(size)];
        let rows = self.try_call_for_address(Call::ToRows, &words);
        let starts = self.code.mul(self.ramp(self.code.int(0), 1), len);
        vec![self.code.offset(rows, starts, size), len]
    }

    pub(super) fn pack_vector(&mut self, stmt: &Stmt) -> Vec<Reg> {
        let (source, vector) = (stmt.args[0], stmt.results[0]);
        if self.is_in_columns(vector) {
            let columns = match self.is_in_columns(source) {
                true => self.frame.columns[&source],
                false => self.transpose(stmt),
            };
            self.frame.columns.insert(vector, columns);
        }
        self.parts(source)
    }

    fn transpose(&mut self, pack: &Stmt) -> Columns {
        let (data, len) = self.vector(pack.args[0]);
        let (code, tile) = (&self.code, self.width() * self.facts.element(pack.args[0]).size());
        let [first, first_len] = [data, len].map(|part| code.lane(part, code.int(0)));
        let address = |tiles: usize| {
            code.convert(Conversion::Bits, code.offset(first, first_len, tiles * tile), Prim::I64)
        };
        // Rows with wide gaps between them are not followed by the next.
        let second = code.convert(Conversion::Bits, code.lane(data, code.int(1)), Prim::I64);
        let all_gaps = code.mul(code.sub(second, address(0)), code.size(self.width()));
        let are_close = code.test(Test::Below, all_gaps, code.sub(address(2), address(0)));
        let next_rows =
            Some((code.variable(address(1)), code.select(are_close, address(2), address(1))));
        let [data, lens] =
            [data, self.blend(len, self.code.int(0))].map(|part| self.spill_lanes(part));
        let sizes =
            [self.lifetimes.arena(pack), self.width(), self.facts.element(pack.args[0]).size()];
        let [arena, lanes, size] = sizes.map(|word| self.code.size(word));
        let data = self.try_call_for_address(Call::ToColumns, &[arena, data, lens, lanes, size]);
        Columns { data, next_rows }
    }

    /// Binds the element that a statement reads of a vector in columns.
    pub(super) fn read_columns(&mut self, read: &Stmt) {
        let (columns, index) = (self.frame.columns[&read.args[0]], read.args[1]);
        let (element, width) = (self.facts.element(read.args[0]), self.width());
        if let Some((next, end)) = columns.next_rows {
            let (code, line) = (&self.code, self.code.get(next));
            code.push(Inst::Prefetch(code.convert(Conversion::Bits, line, Prim::Address)));
            code.set(next, code.unsigned_min(code.add(line, code.size(CACHE_LINE)), end));
        }
        let column = self.code.offset(columns.data, self.one(index), width * element.size());
        if self.shape(index) == Shape::Uniform {
            let prim = Prim::from(self.facts.scalar(read.results[0]));
            return self.bind(&read.results, &[self.code.load(prim.times(width), column, 0)]);
        }
        let address = self.code.offset(column, self.ramp(self.code.int(0), 1), element.size());
        self.load_into(&read.results, element, address);
    }
}

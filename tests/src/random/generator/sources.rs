//! What loops run over.

use std::fmt;

use weld_data::Scalar::I64;
use weld_data::{Type, Value, counts};

use super::guards::is_index;
use super::types::is_vector;
use super::vectors::{entries, sorted_entries};
use super::{Expr, Extent, Generator, commas};

pub struct Source {
    text: String,
    /// Stands for each element. Its text means nothing.
    pub element: Expr,
    pub count: Extent,
    /// What the index is below, which may be known where the count is not.
    index_bound: Extent,
    /// How much of the loop's size this took.
    pub size: usize,
}

impl Source {
    fn new(text: String, element: Type, count: Extent) -> Source {
        let element = Expr::new(element, String::new());
        Source { text, element, count, index_bound: count, size: 0 }
    }

    /// The numbers below `end`, which is at most `bound`.
    fn range(end: &str, count: Extent, bound: Extent) -> Source {
        let range = Source::new(format!("rangeiter(0L, {end}, 1L)"), I64.into(), count);
        Source { element: range.element.clone().with(bound), index_bound: bound, ..range }
    }
}

impl From<Expr> for Source {
    fn from(vector: Expr) -> Source {
        Source::new(vector.text.clone(), vector.element(), vector.extent())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Generator {
    pub fn bind_index(&mut self, source: &Source) -> Expr {
        let index = self.bind("k", &expr!(I64, "").with(source.index_bound));
        // It should be chosen less often than the element.
        self.mark_read(&index);
        index
    }

    pub fn source(&mut self, size: usize) -> Source {
        let first = self.single_source(size);
        if first.count == first.count.vague() || !self.dice.percent(30) {
            return first;
        }
        let others = self.dice.pick(&[1, 1, 1, 1, 1, 1, 2, 2, 3, 0]);
        let mut sources: Vec<_> = (0..others).filter_map(|_| self.source_of(first.count)).collect();
        let (count, index_bound, size) = (first.count, first.index_bound, first.size);
        sources.insert(self.dice.count(0..=sources.len()), first);

        let text = format!("zip({})", commas(&sources));
        let mut elements: Vec<_> = sources.into_iter().map(|source| source.element).collect();
        let element =
            if elements.len() == 1 { elements.remove(0) } else { Expr::structure(elements) };
        Source { text, element, count, index_bound, size }
    }

    /// For a loop that ignores the index and the order.
    pub fn unordered_source(&mut self) -> Option<Source> {
        self.dict_var().map(|dict| entries(&dict).into())
    }

    fn dict_var(&mut self) -> Option<Expr> {
        let room = self.room();
        self.read_var(|var| var.ty.as_dict().is_some() && var.extent().estimate() <= room)
    }

    fn single_source(&mut self, size: usize) -> Source {
        choose!(self.dice,
            30 => self.any_vector(0).into(),
            8 if size > 0 => Source { size: size / 2, ..self.any_vector(size).into() },
            10 => self.range(),
            1 => self.stepped_range(self.input_len()),
            4 => self.strided(),
            2 => self.strided_of(self.input_len()),
            2 => self.grid(),
            4 if self.has_index() => self.matrix_row(),
        )
    }

    /// A variable if `size` is 0, and otherwise a producer written in place.
    pub fn any_vector(&mut self, size: usize) -> Expr {
        if self.dice.percent(40)
            && let Some(dict) = self.dict_var()
        {
            return sorted_entries(&dict);
        }
        if size == 0 {
            let var = self.vector_var();
            return self.fitted(var);
        }
        choose!(self.dice,
            4 => self.map(self.any_type(), size),
            4 => self.filter_any(size - 1),
            1 => {
                let whole = self.any_vector(size - 1);
                self.slice(whole)
            },
            2 => self.value(Type::vec(self.any_type()), size),
        )
    }

    fn vector_var(&mut self) -> Expr {
        let room = self.room();
        let known = choose!(self.dice,
            16 => self.read_var(|var| is_vector(var.ty) && var.extent().estimate() <= room),
            1 => self.read_var(|var| is_vector(var.ty)),
            1 => None,
        );
        known.unwrap_or_else(|| self.input(Type::vec(self.key_type())))
    }

    /// Another source of that count, for a `zip`.
    fn source_of(&mut self, count: Extent) -> Option<Source> {
        if self.risk() && self.dice.percent(50) {
            return Some(self.any_vector(0).into());
        }
        let suits = |var: &Expr| is_vector(var.ty) && var.extent().is_same(count);
        if let Some(len) = count.exact()
            && (!self.has_var(suits) || self.dice.percent(45))
        {
            return Some(choose!(self.dice,
                8 => self.input_of_len(Type::vec(self.key_type()), len).into(),
                2 => self.strided_of(len),
                1 => self.stepped_range(len),
            ));
        }
        let var = self.read_var(suits)?;
        Some(choose!(self.dice,
            10 => var.into(),
            2 => self.map_over(&var, self.key_type(), 1).into(),
            1 => Source::range(&format!("len({var})"), count, count),
            1 => Source { text: format!("iter({var}, len({var}) - 1L, -1L, -1L)"), ..var.into() },
        ))
    }

    fn range(&mut self) -> Source {
        let room = self.room();
        let fits = |var: &Expr| var.extent().estimate() <= room;
        let is_short_vector = |var: &Expr| is_vector(var.ty) && fits(var);
        choose!(self.dice,
            6 => {
                let len = self.input_len();
                Source::range(&self.known(len as i64), Extent::Exactly(len), Extent::Exactly(len))
            },
            4 if self.has_var(is_short_vector) => {
                let var = self.peek_var(is_short_vector).expect("there is one");
                Source::range(&format!("len({var})"), var.extent(), var.extent())
            },
            3 if self.has_var(|var| is_index(var) && fits(var)) => {
                let end = self.peek_var(|var| is_index(var) && fits(var)).expect("there is one");
                Source::range(&end.text, end.extent().vague(), end.extent())
            },
            4 if self.repeats > 1 => {
                let end = self.bounded(if room > 7 { self.dice.pick(&[3, 7]) } else { 3 }, 0);
                let shortened = format!("{end}{}", self.dice.pick(&["", "", " - 2L"]));
                Source::range(&shortened, end.extent().vague(), end.extent())
            },
        )
    }

    /// A range of `count` numbers that may be far apart, or next to the limits of `i64`.
    fn stepped_range(&mut self, count: usize) -> Source {
        let step = self.dice.pick(&[1, 2, 3, -1, -1, -5, 1 << 40, -(1 << 40)]);
        let span = self.span(count, step);
        let start = choose!(self.dice,
            3 => self.dice.long(-9..=9),
            1 => if step > 0 { i64::MAX } else { i64::MIN } - span,
        );
        let step = if self.risk() { 0 } else { step };
        let operands = commas([start, start + span, step].map(|number| self.known(number)));
        Source::new(format!("rangeiter({operands})"), I64.into(), Extent::Exactly(count))
    }

    /// How far the end of a range of `count` steps may lie from its start.
    fn span(&self, count: usize, step: i64) -> i64 {
        let slack = if count == 0 { 0 } else { self.dice.long(0..step.abs()) };
        count as i64 * step - slack * step.signum()
    }

    fn strided(&mut self) -> Source {
        let vector = self.vector_var();
        if vector.extent().estimate() > self.room() {
            return self.fitted(vector).into();
        }
        let (whole, len) = (vector.extent(), format!("len({vector})"));
        let (range, count) = choose!(self.dice,
            2 => (String::new(), whole),
            1 => (format!(", 0L, {len}, 1L"), whole),
            2 => (format!(", {len} - 1L, -1L, -1L"), whole),
            3 => {
                let (start, step) = (self.bounded(3, 0), self.known(self.dice.long(1..=3)));
                let end = format!("{len}{}", if self.risk() { " + 1L" } else { "" });
                (format!(", {start}, {end}, {step}"), whole.vague())
            },
        );
        Source::new(format!("iter({vector}{range})"), vector.element(), count)
    }

    fn strided_of(&mut self, count: usize) -> Source {
        let (step, offset) = (self.dice.pick(&[1i64, 1, 2, 3, -1, -2]), self.dice.long(0..=2));
        let last = offset + count.saturating_sub(1) as i64 * step.abs();
        let vector = self.vector_of_at_least(last as usize + 1);
        let start = if step > 0 { offset } else { last } + i64::from(self.risk());
        let end = start + self.span(count, step);
        debug_assert_eq!(counts::range(start, end, step), Ok(count as i64));
        let operands = commas([start, end, step].map(|number| self.known(number)));
        Source::new(format!("iter({vector}, {operands})"), vector.element(), Extent::Exactly(count))
    }

    /// The elements from `i * n` of a flat matrix.
    fn matrix_row(&mut self) -> Source {
        let row = self.known_index();
        let rows = row.extent().estimate().max(1);
        let width = self.dice.count(1..=self.room().min(super::WORK / rows).clamp(1, 20));
        let (matrix, n) = (self.vector_of_at_least(rows * width), self.known(width as i64));
        let text = choose!(self.dice,
            1 => format!("iter({matrix}, {row} * {n}, {row} * {n} + {n}, 1L)"),
            1 => format!("slice({matrix}, {row} * {n}, {n})"),
            1 => format!("iter({matrix}, {row}, {row} + {rows}L * {n}, {rows}L)"),
        );
        Source::new(text, matrix.element(), Extent::Exactly(width))
    }

    fn grid(&mut self) -> Source {
        let (mut shape, mut strides) = (Vec::new(), Vec::new());
        let (mut count, mut start, mut reach) = (1, self.dice.long(0..=1), 0);
        for _ in 0..self.dice.pick(&[0, 1, 2, 2, 2, 3, 3]) {
            let most = (self.room() / count.max(1)).clamp(1, 9) as i64;
            let extent = if self.dice.percent(4) { 0 } else { self.dice.long(1..=most) };
            let stride = self.dice.long(-3..=7);
            *(if stride < 0 { &mut start } else { &mut reach }) +=
                (extent - 1).max(0) * stride.abs();
            count *= extent as usize;
            shape.push(extent);
            strides.push(stride);
        }
        let vector = self.vector_of_at_least((start + reach + 1) as usize);
        if self.risk() {
            choose!(self.dice,
                1 => strides.push(1),
                1 => shape.iter_mut().for_each(|extent| *extent = -*extent),
                2 => start += 1,
            );
        }
        let [shape, strides] = [shape, strides].map(|numbers| {
            let (ty, value) =
                (Type::vec(I64.into()), Value::Vec(numbers.into_iter().map(Value::from).collect()));
            if self.dice.percent(50) {
                self.input_with(ty, value).text
            } else {
                self.value_text(&value, ty)
            }
        });
        let text = format!("nditer({vector}, {}, 0L, 1L, {shape}, {strides})", self.known(start));
        Source::new(text, vector.element(), Extent::Exactly(count))
    }
}

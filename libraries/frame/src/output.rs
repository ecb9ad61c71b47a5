//! Computing the columns of a frame.

use weld::Object;
use weld::arrow::array::ArrayRef;
use weld_array::Array;

use crate::arrow::assemble;
use crate::merging::restore_origins;
use crate::plan::{Expr, Order, Planner, Shared, Sink, formula, pending_array};
use crate::stacking::Stack;
use crate::{Backing, Column, Frame, Host, Kind, Label, Result, Type};

/// More vectors than this are gathered one by one, by programs that all frames share.
pub const MOST_FUSED_VECTORS: usize = 12;
const MOST_SINGLE_VECTORS: usize = 32;

/// An evaluated column.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "their types say it")]
pub struct Output {
    pub label: Label,
    pub ty: Type,
    pub values: Values,
}

/// The values of an evaluated column. An array has memory of its own.
#[derive(Clone, Debug)]
pub enum Values {
    /// Those of its [origin](Column::with_origin).
    Unchanged(Host),
    /// NumPy's numbers or times, codes of categories, or positions in an opaque array.
    Array(Array),
    /// NumPy's numbers, as the next row of a matrix. The columns with the same number share that.
    Stacked(usize, Array),
    /// Values, and whether each is missing. With NumPy's backing they are booleans that become objects.
    Masked([Array; 2]),
    /// Text, or anything with Arrow's backing.
    Arrow(ArrayRef),
}

/// The columns of a frame, which have their values once the planner has run.
pub struct Outputs {
    known_len: Option<usize>,
    /// A vector with an element for each row, unless the length is known.
    measure: Option<Object<'static>>,
    levels: usize,
    columns: Vec<(Label, Column, Pending)>,
    stacks: Vec<Stack>,
}

/// The vectors that a column's values are made of.
#[derive(Default)]
struct Pending {
    /// Its numbers, or the lengths and the bytes of its texts.
    buffers: Vec<Array>,
    /// In their place, texts that lie apart from each other.
    scattered: Option<Object<'static>>,
    /// In their place, the number of its stack.
    stack: Option<usize>,
    is_missing: Option<Array>,
    is_arrow: bool,
}

impl Frame {
    /// Has a planner compute its columns, and its index unless it is [numbered](Frame::is_numbered).
    pub fn outputs(&self, planner: &Planner<'_>) -> Result<Outputs> {
        self.outputs_as(planner, false)
    }

    pub(crate) fn outputs_as(&self, planner: &Planner<'_>, all_arrow: bool) -> Result<Outputs> {
        let levels = if self.is_numbered() { &[][..] } else { &self.index.levels };
        let mut all: Vec<_> = levels.iter().chain(&self.columns).cloned().collect();
        let is_computed = |(_, column): &&(Label, Column)| column.origin.is_none();
        let computed = all.iter().filter(is_computed).count();
        let has_text = all.iter().filter(is_computed).any(|(_, column)| column.ty.is_text());
        let is_stepwise = computed > MOST_FUSED_VECTORS;
        // Wide rows are gathered late, from addresses that are found once.
        if !self.rows.is_plain()
            && (is_stepwise || has_text || (self.rows.width > 1 && computed > 2))
        {
            planner.evaluated(&self.rows.addresses())?;
            restore_origins(&mut all, &self.rows, planner)?;
        }
        for (_, column) in &mut all {
            let decided = column.decided_by(|question| question.answer(planner))?;
            *column = decided.clone().widened().unwrap_or(decided);
        }
        let stackable = all[levels.len()..].iter().filter(|_| !all_arrow).map(|(_, column)| column);
        let stacks = Stack::all(&stackable.collect::<Vec<_>>(), &self.rows, planner)?;
        let mut stack_of = vec![None; all.len()];
        for (number, stack) in stacks.iter().enumerate() {
            stack.places.iter().for_each(|place| stack_of[levels.len() + place] = Some(number));
        }
        let (mut columns, mut parts) = (Vec::new(), Vec::new());
        for ((label, column), stack) in all.into_iter().zip(stack_of) {
            let is_arrow = match column.ty.kind {
                Kind::Number(_) => all_arrow || column.ty.backing == Backing::Arrow,
                _ => column.ty.is_text(),
            };
            let valid = if is_arrow { column.present() } else { column.valid.clone() };
            let is_masked = !is_arrow && column.ty.backing == Backing::Masked;
            let is_missing =
                valid.map(|valid| valid.not()).or(is_masked.then(|| formula!("false")));
            let value = (!column.ty.is_text()).then(|| column.stored_value());
            let own = [value, is_missing].map(|part| {
                parts.extend([part.filter(|_| column.origin.is_none() && stack.is_none())?]);
                Some(parts.len() - 1)
            });
            columns.push((label, column, Pending { stack, is_arrow, ..Pending::default() }, own));
        }
        let vectors = self.vectors(planner, parts, is_stepwise)?;
        let measure = match vectors.first() {
            None if self.known_len().is_none() => {
                Some(planner.object(&self.rows.vector(&formula!("false")).kept())?)
            }
            first => first.cloned(),
        };
        let pending =
            |(label, column, mut pending, own): (_, Column, Pending, [Option<usize>; 2])| {
                let [value, is_missing] =
                    own.map(|at| Some(array_of(planner, vectors[at?].clone())));
                (pending.buffers, pending.is_missing) = (Vec::from_iter(value), is_missing);
                if column.ty.is_text() && column.origin.is_none() {
                    pending.add_text(planner, &column)?;
                }
                Ok((label, column, pending))
            };
        let columns = columns.into_iter().map(pending).collect::<Result<_>>()?;
        Ok(Outputs { known_len: self.known_len(), measure, levels: levels.len(), columns, stacks })
    }

    /// A new vector for each part, which no later plan reads.
    fn vectors(
        &self,
        planner: &Planner<'_>,
        parts: Vec<Expr>,
        is_stepwise: bool,
    ) -> Result<Vec<Object<'static>>> {
        // The columns of a very wide frame are much alike, and may lie side by side in memory.
        let together = match parts.len() {
            count if !is_stepwise => count.max(1),
            ..=MOST_SINGLE_VECTORS => 1,
            _ => 8,
        };
        let mut vectors = Vec::new();
        for parts in parts.chunks(together) {
            let sinks = Sink::several(parts.iter().cloned().map(Sink::appending));
            vectors.extend(fields_of(
                planner,
                sinks.over(&self.rows, Order::Kept),
                parts.len(),
                is_stepwise,
            )?);
        }
        Ok(vectors)
    }
}

impl Pending {
    /// Each column of text is a program of its own, which other frames are likely to share.
    fn add_text(&mut self, planner: &Planner<'_>, column: &Column) -> Result<()> {
        let (text, rows) = (column.value_or(&column.zero()), &column.rows);
        if text.is_gathered {
            // Arrow's export fetches them ahead.
            self.scattered = Some(planner.evaluated(&rows.vector(&text).private())?);
            return Ok(());
        }
        let offset = if column.ty.kind == (Kind::Text { is_large: true }) { "i64" } else { "i32" };
        let lengths = formula!(format!("merge(appender, {offset}(0))"));
        let sinks = [
            Sink::new(lengths, formula!(format!("{offset}(len($a))"), text)),
            Sink::spreading(text),
        ];
        let vectors = fields_of(planner, Sink::several(sinks).over(rows, Order::Kept), 2, true)?;
        self.buffers = vectors.into_iter().map(|vector| array_of(planner, vector)).collect();
        Ok(())
    }

    fn values(self, column: &Column, len: usize, planner: &Planner<'_>) -> Result<Values> {
        let buffers: Vec<_> = self.buffers.iter().map(Array::settled).collect();
        let is_missing = self.is_missing.as_ref().map(Array::settled);
        if let Some(origin) = &column.origin {
            return Ok(Values::Unchanged(origin.clone()));
        }
        if self.is_arrow {
            let texts = self.scattered.as_ref().map(|texts| (texts, planner.context()));
            return assemble(&column.ty.kind, len, &buffers, texts, is_missing).map(Values::Arrow);
        }
        let values = buffers[0].view_as(column.ty.dtype().unwrap_or(buffers[0].dtype()))?;
        Ok(is_missing.map_or(Values::Array(values.clone()), |mask| Values::Masked([values, mask])))
    }
}

/// The vectors of a struct, as objects of their own. With `is_stage` they are computed at once.
fn fields_of(
    planner: &Planner<'_>,
    all: Shared,
    count: usize,
    is_stage: bool,
) -> Result<Vec<Object<'static>>> {
    let all = all.private();
    let fields: Vec<_> =
        (0..count).map(|at| Shared::code(format!("|all| all.${at}"), &[&all]).kept()).collect();
    let objects = fields.iter().map(|field| planner.object(field)).collect::<Result<_>>()?;
    is_stage.then(|| planner.evaluated(&fields[0])).transpose()?;
    Ok(objects)
}

pub(crate) fn array_of(planner: &Planner<'_>, vector: Object<'static>) -> Array {
    let array = pending_array(vector);
    planner.want_array(&array);
    array
}

impl Outputs {
    /// The number of rows.
    #[expect(clippy::len_without_is_empty, reason = "it is no container")]
    pub fn len(&self) -> usize {
        self.known_len
            .unwrap_or_else(|| crate::plan::len_of(self.measure.as_ref().expect("it is measured")))
    }

    /// The levels of the index, and the columns.
    pub fn finish(self, planner: &Planner<'_>) -> Result<(Vec<Output>, Vec<Output>)> {
        let len = self.len();
        let matrices = self.stacks.iter().map(|it| it.matrix(len)).collect::<Result<Vec<_>>>()?;
        let output = |(label, column, pending): (Label, Column, Pending)| {
            let values = match pending.stack {
                Some(number) => Values::Stacked(number, matrices[number].clone()),
                None => pending.values(&column, len, planner)?,
            };
            Ok(Output { label, values, ty: column.ty })
        };
        let mut levels = self.columns.into_iter().map(output).collect::<Result<Vec<_>>>()?;
        let columns = levels.split_off(self.levels);
        Ok((levels, columns))
    }
}

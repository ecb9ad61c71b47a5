//! Computing the columns of a frame.

use weld::Object;
use weld::arrow::array::ArrayRef;
use weld_array::{Array, DType};

use crate::arrow::export;
use crate::plan::{Expr, Order, Planner, Shared, Sink, formula};
use crate::{Backing, Column, Frame, Host, Kind, Label, Result, Type};

/// More vectors than this are gathered one by one, by programs that all frames share.
const MOST_FUSED_VECTORS: usize = 12;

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
}

enum Pending {
    Unchanged(Host),
    Arrays(Vec<Array>),
    Arrow(Object<'static>),
}

impl Frame {
    /// Has a planner compute its columns, and its index unless it is [numbered](Frame::is_numbered).
    pub fn outputs(&self, planner: &Planner<'_>) -> Result<Outputs> {
        self.outputs_as(planner, false)
    }

    pub(crate) fn outputs_as(&self, planner: &Planner<'_>, all_arrow: bool) -> Result<Outputs> {
        let levels = if self.is_numbered() { &[][..] } else { &self.index.levels };
        let all: Vec<_> = levels.iter().chain(&self.columns).collect();
        let computed = all.iter().filter(|(_, column)| column.origin.is_none()).count();
        let is_stepwise = computed > MOST_FUSED_VECTORS;
        // Wide rows are gathered late, from addresses that are found once.
        if (self.rows.width > 1 && computed > 2) || (is_stepwise && !self.rows.is_plain()) {
            planner.evaluated(&self.rows.addresses())?;
        }
        let is_arrow = |column: &Column| match column.ty.kind {
            Kind::Number(_) => all_arrow || column.ty.backing == Backing::Arrow,
            _ => column.ty.is_text(),
        };
        let mut columns = Vec::new();
        for (label, column) in all {
            let column = column.decided_by(|question| question.answer(planner))?;
            let column = column.clone().widened().unwrap_or(column);
            let parts = match (&column.origin, &column.valid, column.ty.backing) {
                (Some(_), ..) => Vec::new(),
                _ if is_arrow(&column) => vec![column.arrow_row()],
                (_, Some(valid), _) => vec![column.value.clone(), valid.not()],
                (_, None, Backing::Masked) => vec![column.value.clone(), formula!("false")],
                _ => vec![column.value.clone()],
            };
            columns.push((label.clone(), column, parts));
        }
        let mut parts: Vec<_> =
            columns.iter().flat_map(|column| column.2.iter().cloned()).collect();
        if parts.is_empty() && self.known_len().is_none() {
            parts.push(formula!("false"));
        }
        let vectors = self.vectors(planner, parts, is_stepwise)?;
        let measure = vectors.first().cloned();
        measure.iter().for_each(|vector| planner.want(vector));
        let mut vectors = vectors.into_iter();
        let pending = |(label, column, parts): (Label, Column, Vec<Expr>)| {
            let own = vectors.by_ref().take(parts.len());
            let pending = match &column.origin {
                Some(origin) => Pending::Unchanged(origin.clone()),
                None if is_arrow(&column) => Pending::Arrow(
                    own.inspect(|rows| planner.want(rows)).last().expect("it has a part"),
                ),
                None => Pending::Arrays(
                    own.map(array_of).inspect(|it| planner.want_array(it)).collect(),
                ),
            };
            (label, column, pending)
        };
        let columns = columns.into_iter().map(pending).collect();
        Ok(Outputs { known_len: self.known_len(), measure, levels: levels.len(), columns })
    }

    /// A new vector for each part, which no later plan reads.
    fn vectors(
        &self,
        planner: &Planner<'_>,
        parts: Vec<Expr>,
        is_stepwise: bool,
    ) -> Result<Vec<Object<'static>>> {
        if is_stepwise {
            let vector = |part| {
                planner.evaluated(&Sink::appending(part).over(&self.rows, Order::Kept).private())
            };
            return parts.into_iter().map(vector).collect();
        }
        let count = parts.len();
        let all = Sink::several(parts.into_iter().map(Sink::appending))
            .over(&self.rows, Order::Kept)
            .private();
        (0..count)
            .map(|at| planner.object(&Shared::code(format!("|all| all.${at}"), &[&all])))
            .collect()
    }
}

/// It is pending even if the vector is not, so that running makes sure that its memory is its own.
fn array_of(vector: Object<'static>) -> Array {
    let scalar = vector.ty().element().and_then(weld::Type::as_scalar).expect("it holds scalars");
    Array::later(scalar.into(), &[], true, move || Ok(vector.clone()))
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
        let output = |(label, column, pending): (Label, Column, Pending)| {
            let values = match pending {
                Pending::Unchanged(origin) => Values::Unchanged(origin),
                Pending::Arrow(rows) => Values::Arrow(export(&rows, &column, planner.context())?),
                Pending::Arrays(arrays) => {
                    let first = arrays[0].settled();
                    let first = first.view_as(
                        column.ty.dtype().unwrap_or(DType::from(first.dtype().scalar())),
                    )?;
                    match arrays.get(1) {
                        Some(mask) => Values::Masked([first, mask.settled()]),
                        None => Values::Array(first),
                    }
                }
            };
            Ok(Output { label, ty: column.ty, values })
        };
        let mut levels = self.columns.into_iter().map(output).collect::<Result<Vec<_>>>()?;
        let columns = levels.split_off(self.levels);
        Ok((levels, columns))
    }
}

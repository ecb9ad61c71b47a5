//! Frames one after another.

use std::borrow::Cow;

use weld::Scalar;

use crate::error::unsupported;
use crate::plan::{Expr, Rows, Shared, formula};
use crate::{Backing, Column, Frame, Index, IndexKind, Label, Result, Type};

/// Each part is a loop to compile for each column.
const MOST_PARTS: usize = 16;

impl Frame {
    /// The rows of all parts, with each column that any has. They are numbered anew, or else keep
    /// their index.
    pub fn concatenate(parts: &[Frame], renumbers: bool) -> Result<Frame> {
        let Some(first) = parts.first().filter(|_| parts.len() <= MOST_PARTS) else {
            return unsupported("joining this many frames");
        };
        let estimate = parts.iter().map(Frame::estimated_len).sum();
        let rows = match parts.iter().map(Frame::known_len).sum::<Option<usize>>() {
            Some(len) => Rows::scan(len),
            None => {
                let counts = parts.iter().map(|part| part.rows.count());
                Rows::counted(
                    counts.reduce(|a, b| formula!("$a + $b", a, b)).expect("one"),
                    estimate,
                )
            }
        };
        let mut columns: Vec<(Label, Column)> = Vec::new();
        for (label, column) in parts.iter().flat_map(Frame::columns) {
            if columns.iter().all(|own| own.0 != *label) {
                let piece = |part: &Frame| match part.position(label) {
                    Some(at) => Ok(part.columns[at].1.clone()),
                    None => Column::missing(&part.rows, column.readable()?.ty()),
                };
                columns.push((
                    label.clone(),
                    chained(&rows, &parts.iter().map(piece).collect::<Result<Vec<_>>>()?)?,
                ));
            }
        }
        let frame = Frame::numbered(rows.clone(), columns)?;
        if renumbers {
            return Ok(frame);
        }
        let indexes = || parts.iter().map(Frame::index);
        if indexes().any(|index| index.levels.len() != first.index.levels.len()) {
            return unsupported("joining these indexes");
        }
        let level = |(at, (name, first)): (usize, &(Label, Column))| {
            let name = if indexes().all(|index| index.levels[at].0 == *name) {
                name
            } else if *name != Label::None && first.ty == Type::number(Scalar::I64, Backing::NumPy)
            {
                // It keeps its name if it is a `RangeIndex`, which may depend on the rows that a filter left.
                return unsupported("joining indexes of integers with different names");
            } else {
                &Label::None
            };
            let pieces: Vec<_> = indexes().map(|index| index.levels[at].1.clone()).collect();
            Ok((name.clone(), chained(&rows, &pieces)?))
        };
        let levels = first.index.levels.iter().enumerate().map(level).collect::<Result<_>>()?;
        let are_numbers = indexes().all(|index| index.kind == IndexKind::Numbers);
        let kind = if are_numbers { IndexKind::Numbers } else { IndexKind::Sorted };
        frame.with_index(Index { levels, kind, is_unique: false })
    }
}

/// The pieces in their common type.
fn chained(rows: &Rows, pieces: &[Column]) -> Result<Column> {
    // Booleans that are objects in one piece are so in all.
    if pieces.iter().all(|piece| piece.ty == Type::number(Scalar::Bool, Backing::NumPy)) {
        let widenings = pieces.iter().flat_map(|piece| piece.widenings.clone()).collect();
        return Ok(Column { widenings, ..chained_alike(rows, pieces)? });
    }
    let pieces = pieces.iter().map(Column::decided).collect::<Result<Vec<_>>>()?;
    let ty = Type::common(pieces.iter().map(|piece| &piece.ty))?;
    let converted = |piece: &Cow<'_, Column>| {
        if piece.ty == ty { Ok(piece.as_ref().clone()) } else { piece.cast(&ty) }
    };
    chained_alike(rows, &pieces.iter().map(converted).collect::<Result<Vec<_>>>()?)
}

fn chained_alike(rows: &Rows, pieces: &[Column]) -> Result<Column> {
    let params: Vec<_> = (0..pieces.len()).map(|at| format!("v{at}")).collect();
    let loops = params.iter().fold("appender".into(), |builder, vector| {
        format!("for({vector}, {builder}, |b, i, e| merge(b, e))")
    });
    let read = |part: &dyn Fn(&Column) -> Expr| {
        let vectors: Vec<_> = pieces.iter().map(|piece| piece.rows.vector(&part(piece))).collect();
        let code = format!("|{}| result({loops})", params.join(", "));
        Expr::read(&Shared::code(code, &vectors.iter().collect::<Vec<_>>()), &Expr::position(0))
    };
    let may_miss = pieces.iter().any(|piece| piece.valid.is_some());
    let valid =
        may_miss.then(|| read(&|piece| piece.valid.clone().unwrap_or_else(|| formula!("true"))));
    Column::new(rows, pieces[0].ty.clone(), read(&|piece| piece.value.clone()), valid)
}

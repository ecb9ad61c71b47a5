//! Frames one after another.

use crate::error::unsupported;
use crate::plan::{Expr, Rows, Shared, formula};
use crate::{Column, Frame, Index, IndexKind, Label, Result};

/// Each part is a loop to compile for each column.
const MOST_PARTS: usize = 16;

impl Frame {
    /// The rows of all parts, which have the same labels and types. They are numbered anew, or else
    /// keep their index.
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
        let joined = |columns_of: fn(&Frame) -> &[(Label, Column)]| {
            let labels = |part| columns_of(part).iter().map(|column| &column.0);
            if !parts.iter().all(|part| labels(part).eq(labels(first))) {
                return unsupported("joining frames with different labels");
            }
            let column = |(at, label): (usize, &Label)| {
                let pieces = parts.iter().map(|part| columns_of(part)[at].1.readable()?.decided());
                let pieces =
                    pieces.map(|piece| Ok(piece?.into_owned())).collect::<Result<Vec<_>>>()?;
                Ok((label.clone(), chained(&rows, &pieces)?))
            };
            labels(first).enumerate().map(column).collect::<Result<Vec<_>>>()
        };
        let frame = Frame::numbered(rows.clone(), joined(Frame::columns)?)?;
        match parts.iter().all(|part| part.index.kind == IndexKind::Numbers) {
            _ if renumbers => Ok(frame),
            true => frame.with_index(Index {
                levels: joined(|part| &part.index.levels)?,
                kind: IndexKind::Numbers,
                is_unique: false,
            }),
            false => unsupported("joining these indexes"),
        }
    }
}

fn chained(rows: &Rows, pieces: &[Column]) -> Result<Column> {
    if let Some(other) = pieces.iter().find(|piece| piece.ty != pieces[0].ty) {
        return pieces[0].refuse(format_args!("joining {} to a column", other.ty));
    }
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

//! Gathers the many columns of a wide frame as the rows of a few matrices, which is how pandas holds them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use weld_array::Array;

use crate::output::array_of;
use crate::plan::{Expr, Planner, Rows, Shared};
use crate::{Backing, Column, Result};

/// Each column reads the positions anew, which pays only where pandas would copy separate ones again.
const MOST_UNSTACKED: usize = 64;
/// The columns of one program. Those of wider frames are stacked by the same program several times.
const HIGHEST_STACK: usize = 256;

/// Columns of one type that are read at the same positions.
pub struct Stack {
    /// Their places among the columns, rising.
    pub places: Vec<usize>,
    elements: Array,
}

impl Stack {
    /// Has a planner compute the stacks that these columns make up.
    pub fn all(columns: &[&Column], rows: &Rows, planner: &Planner<'_>) -> Result<Vec<Stack>> {
        let (mut firsts, mut alike) = (FxHashMap::default(), BTreeMap::new());
        for (place, column) in columns.iter().enumerate() {
            if let Some((vector, at)) = as_gather(column) {
                let first = *firsts.entry((column.ty.numeric(), at.id)).or_insert(place);
                alike.entry(first).or_insert((at, Vec::new())).1.push((place, vector));
            }
        }
        alike.retain(|_, (_, members)| members.len() > 1);
        if alike.values().map(|(_, members)| members.len()).sum::<usize>() <= MOST_UNSTACKED {
            return Ok(Vec::new());
        }
        let mut stacks = Vec::new();
        for (at, members) in alike.values() {
            let positions = rows.vector(at).kept();
            planner.evaluated(&positions)?;
            for members in members.chunks(HIGHEST_STACK) {
                let (places, vectors): (_, Vec<_>) = members.iter().copied().unzip();
                let elements = planner.evaluated(&gathered(&positions, &vectors))?;
                stacks.push(Stack { places, elements: array_of(planner, elements) });
            }
        }
        Ok(stacks)
    }

    /// A row of this length for each column, once the planner has run.
    pub fn matrix(&self, len: usize) -> Result<Array> {
        Ok(self.elements.settled().reshape(&[self.places.len(), len])?)
    }
}

/// The vector and the position that a column of NumPy's numbers reads, if it only moves them.
fn as_gather(column: &Column) -> Option<(&Shared, Expr)> {
    let is_plain = column.ty.numeric().is_some()
        && column.ty.backing == Backing::NumPy
        && column.valid.is_none();
    let is_moved = column.origin.is_none() && (column.value.is_gathered || !column.rows.is_plain());
    column.value.as_read().filter(|_| is_plain && is_moved)
}

fn gathered(positions: &Shared, vectors: &[&Shared]) -> Shared {
    let names: Vec<_> = (0..vectors.len()).map(|at| format!("c{at}")).collect();
    let names = names.join(", ");
    let gather = "for(positions, b, |b, i, at| merge(b, peek(column, at)))";
    let code =
        format!("|positions, {names}| result(for([{names}], appender, |b, i, column| {gather}))");
    Shared::code(code, &[&[positions], vectors].concat()).private().kept()
}

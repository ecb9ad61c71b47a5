//! Follows the rows of tables through a program, to find the vectors that have a table's row length.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::BuilderKind;
use weld_ir::{Func, Op, Region, Val, Values};

/// Takes vectors of vectors, each with the length of all its rows. Gives the values that are such rows.
pub fn row_lengths(func: &Func, tables: &[(Val, i64)]) -> FxHashMap<Val, i64> {
    let tables = tables.iter().map(|&(table, len)| (table, vec![Some(len)])).collect();
    let mut trail = Trail {
        values: &func.values,
        made: FxHashSet::default(),
        tables,
        rows: FxHashMap::default(),
    };
    trail.follow(&func.body);
    trail.rows
}

struct Trail<'a> {
    values: &'a Values,
    /// The vecbuilders that are known from their start. One that moves gets a name that is not here.
    made: FxHashSet<Val>,
    /// For vectors and vecbuilders, the length of each leaf that is equally long in all elements.
    tables: FxHashMap<Val, Vec<Option<i64>>>,
    rows: FxHashMap<Val, i64>,
}

impl Trail<'_> {
    fn follow(&mut self, region: &Region) {
        for stmt in &region.stmts {
            stmt.regions.iter().for_each(|inner| self.follow(inner));
            if stmt.op == Op::NewBuilder
                && let Some(BuilderKind::Vec(_)) = self.values.ty(stmt.results[0]).as_builder()
            {
                self.made.insert(stmt.results[0]);
            }
            let Some(&first) = stmt.args.first() else { continue };
            let known = self.tables.get(&first).cloned();
            match stmt.op {
                Op::Element | Op::Lookup => {
                    let leaves = stmt.results.iter().zip(known.into_iter().flatten());
                    self.rows.extend(leaves.filter_map(|(&row, len)| Some((row, len?))));
                }
                Op::Slice | Op::Sort | Op::Finish => {
                    self.tables.extend(known.map(|known| (stmt.results[0], known)));
                }
                Op::Merge if self.made.contains(&first) => {
                    let merged = stmt.args[1..].iter().map(|val| self.rows.get(val).copied());
                    let mut lens: Vec<_> = merged.collect();
                    for (len, earlier) in lens.iter_mut().zip(known.into_iter().flatten()) {
                        len.take_if(|len| Some(*len) != earlier);
                    }
                    self.tables.insert(first, lens);
                }
                _ => {}
            }
        }
    }
}

//! Gives a short inner loop the constant count that it is likely to have, so that it is written out.
//!
//! before: `for i { row = slice(a, i * 3, 3); for k in len(row) { ... } }`
//! after:  `for i { for k in 3 { ... } }`, if all rows are that long

use weld_ir::{BinaryOp, CompareOp, Op, Stmt, Val, Values};

use super::super::edit::Renames;
use super::super::facts::Facts;
use super::super::unroll::MOST_INNER_ITERATIONS;
use super::FEWEST_ROWS;
use super::counts::{definition, fix_counts};
use super::draft::Draft;

pub fn even_out(nest: &Stmt, facts: &Facts, values: &mut Values) -> Option<Draft> {
    let (draft, mut evened) = (Draft::new(nest, FEWEST_ROWS, values), None::<Draft>);
    let mut indices = Vec::new();
    draft
        .body()
        .walk(&mut |stmt| indices.extend((stmt.op == Op::For).then(|| stmt.regions[0].params[0])));
    for index in indices {
        evened = even(evened.as_ref().unwrap_or(&draft).clone(), index, &draft.nest, facts, values)
            .or(evened);
    }
    evened
}

fn even(
    mut draft: Draft,
    index: Val,
    original: &Stmt,
    facts: &Facts,
    values: &mut Values,
) -> Option<Draft> {
    let count = definition(original, index)?.args[0];
    let is_short = |&count: &Val| {
        facts.integer(count).is_some_and(|n| (1..=MOST_INNER_ITERATIONS).contains(&n))
    };
    let likely = likely_counts(original, count, facts)
        .into_iter()
        .find(|likely| *likely != count && is_short(likely))?;
    let [count] = fix_counts(&mut draft, [index], values)?;
    let is_so = draft.test(values).compare(CompareOp::Eq, count, likely);
    draft.require(is_so);
    let mut renames = Renames::default();
    renames.insert(count, likely);
    renames.apply_within(&mut draft.nest.regions[0]);
    Some(draft)
}

/// What a count was asked to be.
fn likely_counts(nest: &Stmt, count: Val, facts: &Facts) -> Vec<Val> {
    let source = |val: Val, op: Op| definition(nest, val).filter(|stmt| stmt.op == op);
    let Some(stmt) = definition(nest, count) else { return vec![count] };
    match (&stmt.op, &stmt.args[..]) {
        (Op::SameCount, &[a, b]) if a != b => {
            [a, b].map(|side| likely_counts(nest, side, facts)).concat()
        }
        (Op::Len, &[vector]) => {
            source(vector, Op::Slice).map_or(Vec::new(), |slice| vec![slice.args[2]])
        }
        (Op::StridedCount, &[_, start, end, step]) if facts.integer(step) == Some(1) => {
            let sum =
                source(end, Op::Binary(BinaryOp::Add)).filter(|sum| sum.args.contains(&start));
            sum.map_or(Vec::new(), |sum| sum.args.clone())
        }
        _ => Vec::new(),
    }
}

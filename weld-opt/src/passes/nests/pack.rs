//! Packing: transposes a small table of rows that a nest reads again and again.
//!
//! before: `for i { for m { row = rows[m]; for j in same(n, len(row)) { ... row[j] ... } } }`
//! after:  `packed = [rows[m][j] for j, for m];
//!          for i { for m { row = rows[m]; for j in same(n, len(row)) { ... packed[j * k + m] ... } } }`
//!
//! The middle loop then reads consecutive memory and can be vectorized, where before the innermost
//! was, with a reduction across lanes for every row. True because `n` is the same for all `m`: a
//! row gets past the check only if it is as long as the first.

use weld_data::{BuilderKind, Scalar, Type};
use weld_ir::{BinaryOp, CompareOp, Op, Region, Stmt, Val, Values};
use weld_runtime::abi::ROWS_THAT_FILL_THE_CORES;

use super::super::edit::{Renames, Writer, each_region, only_if, plain};
use super::{Fork, Nest, arithmetic, for_loop, loops};

/// Fewer rows would leave most lanes idle.
const FEWEST_ROWS: i64 = 12;
/// The copy should stay in the second-level cache.
const MOST_ELEMENTS: i64 = 1 << 16;

/// The reads of a table that can be packed.
struct Reads {
    rows: Val,
    row_count: Val,
    /// The index of the middle loop, its row, and the index of the innermost loop.
    row_index: Val,
    row: Val,
    column: Val,
}

/// Gives the condition under which the packed form is to run.
pub fn pack(nest: &Nest, fork: &mut Fork) -> Option<Val> {
    let reads =
        nest.fixed_loops(nest.body).find_map(|middle| reads_of(nest, middle, fork.values))?;
    let (pays, columns) = test_sizes(nest, &reads, fork);
    let packed = transpose(&reads, columns, &mut fork.reshaped());

    let (mut body, mut renames) = (nest.body.clone(), Renames::default());
    renames.refresh_within(&mut body, fork.values);
    fork.copy_notes(nest.body, &renames);
    let [row_index, row, column] =
        [reads.row_index, reads.row, reads.column].map(|val| renames.get(val));
    each_region(&mut body, &mut |region| {
        for mut stmt in std::mem::take(&mut region.stmts) {
            if stmt.op == Op::Element && stmt.args == [row, column] {
                let mut writer =
                    Writer { values: fork.values, stmts: &mut region.stmts, span: stmt.span };
                let start = arithmetic(&mut writer, BinaryOp::Mul, column, reads.row_count);
                stmt.args = vec![packed, arithmetic(&mut writer, BinaryOp::Add, start, row_index)];
            }
            region.stmts.push(stmt);
        }
    });
    fork.finish(nest.count, body);
    Some(pays)
}

fn reads_of(nest: &Nest, middle: &Stmt, values: &Values) -> Option<Reads> {
    let body = &middle.regions[0];
    let (row_index, invariant) = (body.params[0], body.captures());
    let definition = |val: Val, op: Op| {
        body.stmts
            .iter()
            .find(|stmt| stmt.op == op && stmt.results == [val])
            .map(|stmt| &stmt.args[..])
    };
    loops(body).find_map(|inner| {
        let &[left, right] = definition(inner.args[0], Op::SameCount)? else { return None };
        let (len, _) = [(left, right), (right, left)]
            .into_iter()
            .find(|(_, other)| invariant.contains(other))?;
        let (row, column) = (definition(len, Op::Len)?[0], inner.regions[0].params[0]);
        let &[rows, at] = definition(row, Op::Element)? else { return None };
        values.ty(row).element()?.as_scalar()?;
        let is_read =
            inner.regions[0].any(&|stmt| stmt.op == Op::Element && stmt.args == [row, column]);
        (is_read && at == row_index && nest.outside.contains(&rows)).then_some(Reads {
            rows,
            row_count: middle.args[0],
            row_index,
            row,
            column,
        })
    })
}

/// Whether packing pays, and the length of the first row if it may.
fn test_sizes(nest: &Nest, reads: &Reads, fork: &mut Fork) -> (Val, Val) {
    let is_long = fork.all_reach(&[
        (nest.count, ROWS_THAT_FILL_THE_CORES as i64),
        (reads.row_count, FEWEST_ROWS),
    ]);
    let (mut writer, mut first_row) = (fork.before(), Region::default());
    let [zero, one, most] = [0, 1, MOST_ELEMENTS].map(|number| writer.constant(number));
    let mut inside =
        Writer { values: writer.values, stmts: &mut first_row.stmts, span: writer.span };
    let row = inside.value(Op::Lookup, &[reads.rows, zero], inside.values.ty(reads.row));
    first_row.yields = vec![inside.value(Op::Len, &[row], Scalar::I64)];
    let columns = writer.values.fresh(Scalar::I64.into());
    let regions = vec![first_row, Region { yields: vec![zero], ..Region::default() }];
    writer.stmts.push(Stmt { regions, ..plain(Op::If, vec![is_long], vec![columns], writer.span) });

    let divisor = arithmetic(&mut writer, BinaryOp::Max, reads.row_count, one);
    let most_columns = arithmetic(&mut writer, BinaryOp::Div, most, divisor);
    let fits = writer.value(Op::Compare(CompareOp::Le), &[columns, most_columns], Scalar::Bool);
    (writer.value(Op::Binary(BinaryOp::And), &[is_long, fits], Scalar::Bool), columns)
}

/// A row that is too short is padded. The nest fails before it reads that row's part.
fn transpose(reads: &Reads, columns: Val, writer: &mut Writer) -> Val {
    let row_type = writer.values.ty(reads.row);
    let element = row_type.element().expect("a row is a vector");
    let builder = writer.value(Op::NewBuilder, &[], Type::from(BuilderKind::Vec(element)));
    let count = arithmetic(writer, BinaryOp::Mul, columns, reads.row_count);

    let (position, span, mut stmts) =
        (writer.values.fresh(Scalar::I64.into()), writer.span, Vec::new());
    let mut body = Writer { values: writer.values, stmts: &mut stmts, span };
    let [column, row_index] = [BinaryOp::Div, BinaryOp::Rem]
        .map(|op| arithmetic(&mut body, op, position, reads.row_count));
    let row = body.value(Op::Lookup, &[reads.rows, row_index], row_type);
    let len = body.value(Op::Len, &[row], Scalar::I64);
    let is_inside = body.value(Op::Compare(CompareOp::Lt), &[column, len], Scalar::Bool);
    let (padding, [read, value]) =
        (body.zero(element), [(); 2].map(|()| body.values.fresh(element)));
    let mut choice = only_if(
        is_inside,
        true,
        vec![plain(Op::Element, vec![row, column], vec![read], span)],
        span,
    );
    (choice.regions[0].yields, choice.regions[1].yields, choice.results) =
        (vec![read], vec![padding], vec![value]);
    body.stmts.push(choice);
    body.merge(builder, &[value]);

    writer.stmts.push(for_loop(span, count, position, stmts));
    writer.value(Op::Finish, &[builder], Type::vec(element))
}

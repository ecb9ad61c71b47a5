//! Writes the program for one piece.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{Scalar, Type};
use weld_ir::{BinaryOp, Func, Op, Param, Region, Span, Stmt, Val};

use super::{Role, Sorted, rows};
use crate::passes::edit::{Renames, Writer, plain};

struct Piece<'a> {
    sorted: &'a Sorted,
    /// `low`, `high` and `rows`.
    place: [Val; 3],
    needs_place: bool,
    /// The piece's part of each count that is the same in all pieces.
    shares: FxHashMap<Val, Val>,
}

/// Its result is a vector for each of `handed`: parts, lengths and the handles of mergers. One that
/// `is_direct` gives the only one itself. It also tells whether the piece reads its place.
pub fn write(sorted: &Sorted, handed: &[Val], is_direct: bool) -> Option<(Func, bool)> {
    let Func { params, body, values, result } = &sorted.func;
    let (mut values, mut stmts) = (values.clone(), Vec::new());
    let place = [(); 3].map(|()| values.fresh(Scalar::I64.into()));
    let mut piece = Piece { sorted, place, needs_place: false, shares: FxHashMap::default() };
    let mut writer = Writer { values: &mut values, stmts: &mut stmts, span: Span::default() };
    let mut partials = FxHashMap::default();
    for stmt in body.stmts.iter().filter(|stmt| !sorted.is_late_effect(stmt)) {
        writer.span = stmt.span;
        match (&stmt.op, stmt.results.first().map(|result| sorted.roles[result])) {
            (Op::For, _) => piece.write_loop(stmt, &mut writer)?,
            (Op::Finish, Some(Role::Late)) => {
                partials.insert(stmt.args[0], partial(stmt, &mut writer));
            }
            (_, Some(Role::Late)) => {}
            (Op::SameCount, Some(Role::Length { .. })) => {
                let args = stmt.args.iter().map(|&count| piece.share(count, &mut writer)).collect();
                writer.stmts.push(Stmt { args, ..stmt.clone() });
            }
            _ => writer.stmts.push(stmt.clone()),
        }
    }
    let vector = |val: &Val| match sorted.roles[val] {
        Role::Builder => partials[val],
        Role::Length { .. } => writer.value(Op::MakeVec, &[*val], Type::vec(Scalar::I64.into())),
        _ => *val,
    };
    let yields: Vec<_> = handed.iter().map(vector).collect();
    let named = |name: &str| Param { name: name.into(), ty: Scalar::I64.into() };
    let func = Func {
        params: params.iter().cloned().chain(["low", "high", "rows"].map(named)).collect(),
        result: if is_direct {
            *result
        } else {
            Type::structure(yields.iter().map(|&it| values.ty(it)))
        },
        body: Region { params: [&body.params[..], &place].concat(), stmts, yields },
        values,
    };
    Some((func, piece.needs_place))
}

/// The vector of what the ending must merge for a piece's builder.
fn partial(finish: &Stmt, writer: &mut Writer) -> Val {
    writer.stmts.push(finish.clone());
    let kind = writer.values.ty(finish.args[0]).as_builder().expect("a builder is finished");
    writer.merges_of(kind, &finish.results)
}

impl Piece<'_> {
    fn rows_in_piece(&mut self, writer: &mut Writer) -> Val {
        self.needs_place = true;
        writer.binary(BinaryOp::Sub, self.place[1], self.place[0])
    }

    /// The piece's part of a count.
    fn share(&mut self, count: Val, writer: &mut Writer) -> Val {
        if self.sorted.roles[&count] != Role::Whole {
            return count;
        }
        if let Some(&known) = self.shares.get(&count) {
            return known;
        }
        let for_row = writer.binary(BinaryOp::Div, count, self.place[2]);
        let for_all = writer.binary(BinaryOp::Mul, for_row, self.place[2]);
        writer.value(Op::SameCount, &[count, for_all], Scalar::I64);
        let rows = self.rows_in_piece(writer);
        *self.shares.entry(count).or_insert(writer.binary(BinaryOp::Mul, for_row, rows))
    }

    /// How many came before the piece's part of a count.
    fn start(&mut self, share: Val, writer: &mut Writer) -> Val {
        let rows = self.rows_in_piece(writer);
        let for_row = writer.binary(BinaryOp::Div, share, rows);
        writer.binary(BinaryOp::Mul, for_row, self.place[0])
    }

    fn write_loop(&mut self, stmt: &Stmt, writer: &mut Writer) -> Option<()> {
        let (roles, index) = (&self.sorted.roles, stmt.regions[0].params[0]);
        let is_even = roles[&stmt.args[0]] != Role::Length { is_even: false };
        let mut reads = Reads { own: Vec::new(), by_row: Vec::new(), uses_index: false };
        reads.note(&stmt.regions[0], index, &rows::within_row(stmt), roles)?;
        let fits = |vector: &Val| roles[vector] == Role::Part { is_even };
        if !reads.own.iter().chain(&reads.by_row).all(fits) || reads.uses_index && !is_even {
            return None;
        }

        let mut count = self.share(stmt.args[0], writer);
        for &vector in &reads.own {
            let len = writer.value(Op::Len, &[vector], Scalar::I64);
            count = writer.value(Op::SameCount, &[count, len], Scalar::I64);
        }
        let mut starts = FxHashMap::default();
        for &vector in &reads.by_row {
            let len = writer.value(Op::Len, &[vector], Scalar::I64);
            starts.insert(vector, self.start(len, writer));
        }
        let start = reads.uses_index.then(|| self.start(count, writer));
        writer.for_loop(count, |writer, own| {
            let mut body = stmt.regions[0].clone();
            redirect(&mut body, [index, own], &starts, roles, writer);
            let mut renames = Renames::default();
            renames
                .insert(index, start.map_or(own, |start| writer.binary(BinaryOp::Add, start, own)));
            renames.apply_within(&mut body);
            writer.stmts.append(&mut body.stmts);
        });
        Some(())
    }
}

/// How a loop reads the vectors that come in pieces.
struct Reads {
    /// At its index.
    own: Vec<Val>,
    by_row: Vec<Val>,
    /// Whether its index has any other use.
    uses_index: bool,
}

fn is_part(val: &Val, roles: &FxHashMap<Val, Role>) -> bool {
    matches!(roles.get(val), Some(Role::Part { .. }))
}

impl Reads {
    fn note(
        &mut self,
        region: &Region,
        index: Val,
        within_row: &FxHashSet<Val>,
        roles: &FxHashMap<Val, Role>,
    ) -> Option<()> {
        let mut others = region.yields.clone();
        for stmt in &region.stmts {
            match (&stmt.op, &stmt.args[..]) {
                (Op::Element | Op::Lookup, &[vector, at]) if is_part(&vector, roles) => {
                    let by_row = within_row.contains(&at).then_some(&mut self.by_row);
                    let list = if at == index { &mut self.own } else { by_row? };
                    list.extend((!list.contains(&vector)).then_some(vector));
                }
                _ => others.extend(&stmt.args),
            }
            stmt.regions.iter().try_for_each(|inner| self.note(inner, index, within_row, roles))?;
        }
        self.uses_index |= others.contains(&index);
        (!others.iter().any(|val| is_part(val, roles))).then_some(())
    }
}

/// Makes reads of pieces count from their start. `index` becomes that of the whole loop.
fn redirect(
    region: &mut Region,
    [index, own]: [Val; 2],
    starts: &FxHashMap<Val, Val>,
    roles: &FxHashMap<Val, Role>,
    writer: &mut Writer,
) {
    for mut stmt in std::mem::take(&mut region.stmts) {
        match (&stmt.op, &stmt.args[..]) {
            (Op::Element | Op::Lookup, &[vector, at]) if is_part(&vector, roles) && at == index => {
                (stmt.op, stmt.args[1]) = (Op::Element, own);
            }
            (Op::Element | Op::Lookup, &[vector, at]) if is_part(&vector, roles) => {
                let within = writer.values.fresh(Scalar::I64.into());
                let op = Op::Binary(BinaryOp::Sub);
                region.stmts.push(plain(op, vec![at, starts[&vector]], vec![within], stmt.span));
                (stmt.op, stmt.args[1]) = (Op::Lookup, within);
            }
            // The count that made it valid is gone.
            (Op::Element, _) if roles.contains_key(&stmt.args[0]) => stmt.op = Op::Lookup,
            _ => {}
        }
        stmt.regions
            .iter_mut()
            .for_each(|inner| redirect(inner, [index, own], starts, roles, writer));
        region.stmts.push(stmt);
    }
}

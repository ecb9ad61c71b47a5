//! Splits a loop whose state cannot all be promoted. Pieces compute what is costly and needs no
//! state, and the rest of each round then runs in order.

use super::piece::Piece;
use super::roles::Role;
use super::targets::Target;
use super::{Surroundings, cost};
use crate::Type;
use crate::build::{Build, Writer};
use crate::error::IRREGULAR;
use crate::ir::{Block, End, Renaming, Stmt, Val, ValSet};
use crate::op::{Access, Comparison, Op, Plain};

/// A statement that takes fewer nanoseconds is not worth storing its result.
const LEAST_COST: f64 = 6.0;
/// Some tens of milliseconds.
const MOST_INNER_ROUNDS: i64 = 1 << 24;

/// The loop without what the pieces compute.
pub struct Rest {
    pub stmt: Stmt,
    /// The index and the values that it is handed.
    handed: Vec<Val>,
}

pub fn split(stmt: &Stmt, around: &Surroundings, writer: &mut Writer) -> Option<(Piece, Rest)> {
    let (region, classes) =
        (stmt.inside(), |val: Val| writer.classes.reached_from(&writer.ty(val)));
    let written = region
        .block
        .all()
        .into_iter()
        .filter(|it| it.op.writes())
        .filter_map(|it| writer.ty(it.args[0]).class());
    let written: Vec<_> = written.chain(around.called.iter().copied()).collect();
    let is_pure = |it: &Stmt| {
        let reads = it.op.access() != Access::Nothing || it.op.reads_deeply();
        let is_stale = reads
            && it.args.iter().flat_map(|&arg| classes(arg)).any(|class| written.contains(&class));
        !is_stale && !it.op.writes()
    };
    let has_exit = super::regular::without_exits(&mut stmt.clone());
    let mut may_leave = has_exit;
    region.block.walk(&mut |block| may_leave |= matches!(block.end, End::Raise(..)));
    let is_pure = |it: &Stmt| is_pure(it) && !(may_leave && matches!(it.op, Op::Call(_)));
    let mut stateful: ValSet = stmt.targets().iter().copied().collect();
    let mut free = Vec::new();
    for inner in &region.block.stmts {
        let whole = Block::of(inner.clone());
        let mut leaves = false;
        whole
            .children()
            .for_each(|child| child.walk(&mut |it| leaves |= matches!(it.end, End::Return(_))));
        if !leaves
            && whole.exits().is_empty()
            && whole.all().into_iter().all(is_pure)
            && !inner.inputs().iter().any(|it| stateful.contains(it))
        {
            free.push(inner);
        } else {
            stateful.extend(&inner.results);
        }
    }
    let (mut needed, mut early) = (ValSet::default(), Vec::new());
    for inner in free.into_iter().rev().filter(|inner| !inner.results.is_empty()) {
        let is_costly = !inner.op.creates() && cost::rough(inner, writer) >= LEAST_COST;
        if is_costly || inner.results.iter().any(|it| needed.contains(it)) {
            needed.extend(inner.inputs());
            early.insert(0, inner.clone());
        }
    }
    let mut rest = stmt.clone();
    rest.inside_mut().block.stmts.retain(|inner| {
        inner.results.is_empty() || early.iter().all(|it| it.results != inner.results)
    });
    let used = rest.inside().block.uses();
    let results = early.iter().flat_map(|it| &it.results).filter(|it| used.contains(it));
    let handed: Vec<_> = region.params[..1].iter().chain(results).copied().collect();
    if early.is_empty() {
        return None;
    }

    let element = Type::Tuple(handed.iter().map(|&val| writer.ty(val)).collect());
    let mut target = Target {
        root: handed[0],
        role: Role::Appended,
        apart_from: None,
        private: handed[0],
        shape: Vec::new(),
        element,
    };
    let (opening, ()) = writer.aside(|writer| target.open(writer));
    let mut first = stmt.clone();
    first.keep_targets(&vec![false; stmt.results.len()]);
    first.inside_mut().block = writer.block(|writer| {
        writer.stmts = early;
        let entry = writer.tuple(&handed);
        writer.effect(Op::Append, &[target.private, entry]);
        End::Jump(region.label, Vec::new())
    });
    bound_loops(&mut first.inside_mut().block, may_leave, writer);
    let mut piece = Piece::copy(&first, around, writer);
    piece.body.stmts.splice(..0, opening);
    let (stmts, partial) = writer.aside(|writer| writer.tuple(&[target.private]));
    piece.body.stmts.extend(stmts);
    piece.body.end = End::Return(partial);
    piece.has_exit = has_exit;
    piece.firsts.clear();
    Some((piece, Rest { stmt: rest, handed }))
}

/// Only the rest sees an exit, so a piece may begin a round that is never reached, and never ends.
/// It gives up on a loop that is this long.
fn bound_loops(block: &mut Block, counted_too: bool, writer: &mut Writer) {
    let limit = |writer: &mut Writer, rounds: Val| {
        let most = writer.int(MOST_INNER_ROUNDS);
        let is_within = writer.compare(Comparison::Lt, rounds, most);
        writer.check(is_within, &IRREGULAR);
    };
    writer.rewrite(block, &mut |writer, mut stmt| {
        if stmt.op == Op::While {
            let (check, ()) = writer.aside(|writer| limit(writer, stmt.inside().params[0]));
            stmt.inside_mut().block.stmts.splice(..0, check);
        } else if stmt.op == Op::For && counted_too {
            let rounds = writer.plain(Plain::Sub, stmt.args[1], stmt.args[0]);
            limit(writer, rounds);
        }
        writer.stmts.push(stmt);
    });
}

impl Rest {
    /// Runs the rest of the rounds for which a piece has given `list`, and gives the state.
    pub fn join(&self, writer: &mut Writer, list: Val, state: &[Val]) -> Vec<Val> {
        let mut renaming = Renaming::default();
        let mut copy = writer.values.copy(&self.stmt, &mut renaming);
        copy.args = [&[writer.int(0), writer.extent(list, 0)], state].concat();
        let (region, position) = (copy.inside_mut(), writer.values.fresh(Type::INT));
        let index = std::mem::replace(&mut region.params[0], position);
        let (stmts, fields) = writer.aside(|writer| {
            let entry = writer.load(list, &[position]);
            writer.fields(entry)
        });
        region
            .block
            .rename(&[index].iter().chain(&self.handed[1..]).copied().zip(fields).collect());
        region.block.stmts.splice(..0, stmts);
        let results = copy.results.clone();
        writer.stmts.push(copy);
        results
    }
}

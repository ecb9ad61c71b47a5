//! Brings a piece to the form that Weld can vectorize: inner loops over builders, and one store for
//! each element.

use super::piece::{Piece, loop_in};
use super::scores::Scores;
use super::states::Promotion;
use super::triangles;
use crate::build::{Build, Writer};
use crate::error::IRREGULAR;
use crate::ir::{Block, End, Place, Renaming, Stmt, Val, ValSet};
use crate::op::{Access, Op, Operator};
use crate::passes::{can_fail, simplify};

pub fn for_weld(piece: &Piece, writer: &mut Writer) -> Option<Block> {
    let mut body = piece.body.clone();
    let roots: Vec<_> = piece
        .targets
        .iter()
        .filter(|target| target.is_in_place())
        .map(|target| target.root)
        .collect();
    tidy(&mut body, &roots, writer);
    let at = loop_in(&body)?;
    let before = triangles::fill_out(&mut body.stmts[at], writer);
    body.stmts.splice(at..at, before.into_iter().flatten());
    let at = loop_in(&body)?;
    roots.iter().try_for_each(|&root| store_once(&mut body, at, root, writer))?;
    promote_all(&mut body, writer);
    Some(body)
}

/// The same for a whole function. It gives up on all ways to end but its last `return`.
pub fn as_builders(body: &mut Block, writer: &mut Writer) -> Option<()> {
    let returns = |block: &Block| {
        let mut count = 0;
        block.walk(&mut |it| count += usize::from(matches!(it.end, End::Return(_))));
        count
    };
    let is_loop_that_returns = |stmt: &&Stmt| stmt.is_loop() && returns(&stmt.inside().block) > 0;
    if body.all().iter().any(is_loop_that_returns) {
        return None;
    }
    // The usual way is that with the loops.
    fn prune(block: &mut Block, is_usual: bool) {
        block
            .stmts
            .iter_mut()
            .filter_map(|it| it.region.as_mut())
            .for_each(|it| prune(&mut it.block, false));
        let usual = block
            .end
            .sides()
            .iter()
            .enumerate()
            .max_by_key(|it| it.1.all().iter().filter(|it| it.is_loop()).count())
            .map(|it| it.0);
        block
            .end
            .sides_mut()
            .iter_mut()
            .enumerate()
            .for_each(|(number, side)| prune(side, is_usual && usual == Some(number)));
        if matches!(block.end, End::Raise(..) | End::Fail(..))
            || matches!(block.end, End::Return(_)) && !is_usual
        {
            block.end = End::Fail(&IRREGULAR, Place::default());
        }
    }
    prune(body, true);
    simplify(body, writer.values);
    let own: Vec<_> =
        body.stmts.iter().filter(|it| it.op == Op::NewArray).map(|it| it.results[0]).collect();
    tidy(body, &own, writer);
    for at in 0..body.stmts.len() {
        let stores = |root: &&Val| {
            body.stmts[at].is_loop()
                && body.stmts[at]
                    .inside()
                    .block
                    .all()
                    .iter()
                    .any(|it| it.op == Op::Store && it.args[0] == **root)
        };
        let roots: Vec<_> = own.iter().filter(stores).collect();
        roots.into_iter().try_for_each(|&root| store_once(body, at, root, writer))?;
    }
    promote_all(body, writer);
    Some(())
}

/// Makes the loop at this place store each element of `root` once.
fn store_once(body: &mut Block, at: usize, root: Val, writer: &mut Writer) -> Option<()> {
    let cells = cells_of(body, &body.stmts[at], root, writer)?;
    cells.iter().try_for_each(|cell| keep_in_register(&mut body.stmts[at], cell, writer))
}

/// Promotes the state of each loop that has nothing else.
fn promote_all(body: &mut Block, writer: &mut Writer) {
    simplify(body, writer.values);
    let mut renaming = Renaming::default();
    promote_within(body, &mut renaming, writer);
    body.rename(&renaming);
    tidy(body, &[], writer);
}

fn tidy(body: &mut Block, written: &[Val], writer: &mut Writer) {
    let all = body.all();
    let resized: Vec<_> = all
        .iter()
        .filter(|it| it.op.access() == Access::Resizes)
        .map(|it| writer.ty(it.args[0]).class())
        .collect();
    let stores = all.iter().filter(|it| it.op == Op::Store && written.contains(&it.args[0]));
    let positions = stores.flat_map(|it| it.args[1..it.args.len() - 1].to_vec()).collect();
    let is_fixed = |stmt: &Stmt, writer: &Writer| {
        stmt.op == Op::Len && !resized.contains(&writer.ty(stmt.args[0]).class())
    };
    hoist(body, &positions, &is_fixed, writer);
    simplify(body, writer.values);
}

fn promote_within(block: &mut Block, renaming: &mut Renaming, writer: &mut Writer) {
    let stmts = std::mem::take(&mut block.stmts);
    (block.stmts, ()) = writer.aside(|writer| {
        for mut stmt in stmts {
            let is_closed = stmt.op == Op::For
                && !stmt.results.is_empty()
                && Block::of(stmt.clone()).exits().is_empty();
            let (mut state, results) =
                (stmt.args.get(2..).unwrap_or_default().to_vec(), stmt.results.clone());
            let mut promotion =
                is_closed.then(|| Promotion::of(&stmt, &Scores::default(), writer).ok()).flatten();
            promotion.iter_mut().for_each(|promotion| promotion.apply(&mut stmt, writer));
            stmt.region
                .iter_mut()
                .for_each(|region| promote_within(&mut region.block, renaming, writer));
            let bounds = stmt.args.clone();
            writer.stmts.push(stmt);
            for promoted in promotion.iter().flat_map(|promotion| &promotion.all) {
                let closed = promoted.close(writer, &bounds);
                promoted.join(writer, closed, &mut state);
            }
            renaming.extend(results.into_iter().zip(state).filter(|_| promotion.is_some()));
        }
    });
    block.end.sides_mut().iter_mut().for_each(|side| promote_within(side, renaming, writer));
}

/// Moves arithmetic out of the loops that it does not depend on. The positions of stores also leave
/// branches. What then fails without cause only makes the piece give up.
fn hoist(
    block: &mut Block,
    positions: &ValSet,
    is_fixed: &dyn Fn(&Stmt, &Writer) -> bool,
    writer: &Writer,
) {
    fn take(
        block: &mut Block,
        inner: &mut ValSet,
        is_certain: bool,
        moves: &dyn Fn(&Stmt, bool) -> bool,
        out: &mut Vec<Stmt>,
    ) {
        let mut is_certain = is_certain;
        for mut stmt in std::mem::take(&mut block.stmts) {
            if stmt.region.is_none()
                && !stmt.args.iter().any(|arg| inner.contains(arg))
                && moves(&stmt, is_certain)
            {
                out.push(stmt);
                continue;
            }
            inner.extend(stmt.defined());
            if let Some(region) = &mut stmt.region {
                take(&mut region.block, inner, is_certain, moves, out);
                is_certain &= region.block.exits().iter().all(|&exit| exit == region.label);
            }
            block.stmts.push(stmt);
        }
        block.end.sides_mut().iter_mut().for_each(|side| take(side, inner, false, moves, out));
    }
    let moves = |stmt: &Stmt, is_certain: bool| {
        let is_plain = stmt.op.is_arithmetic();
        let is_mild = !can_fail(stmt, writer.values)
            || matches!(stmt.op, Op::Binary(Operator::Add | Operator::Sub | Operator::Mul));
        let is_number =
            matches!(stmt.op, Op::Compare(_)) && writer.ty(stmt.args[0]).kinds().is_some();
        is_fixed(stmt, writer)
            || is_number
            || is_plain
                && (is_certain || is_mild || stmt.results.iter().any(|it| positions.contains(it)))
    };
    for mut stmt in std::mem::take(&mut block.stmts) {
        if stmt.is_loop() {
            let region = stmt.inside_mut();
            take(
                &mut region.block,
                &mut region.params.iter().copied().collect(),
                true,
                &moves,
                &mut block.stmts,
            );
            // What remains of the stores' positions goes to the top of the round.
            let needed = feeding(&region.block, positions);
            let mut first = Vec::new();
            let is_early = |stmt: &Stmt, is_certain| {
                stmt.results.iter().any(|it| needed.contains(it)) && moves(stmt, is_certain)
            };
            take(&mut region.block, &mut ValSet::default(), true, &is_early, &mut first);
            region.block.stmts.splice(..0, first);
        }
        stmt.region
            .iter_mut()
            .for_each(|region| hoist(&mut region.block, positions, is_fixed, writer));
        block.stmts.push(stmt);
    }
    block.end.sides_mut().iter_mut().for_each(|side| hoist(side, positions, is_fixed, writer));
}

/// These values, and those of the block that they are computed from.
fn feeding(block: &Block, vals: &ValSet) -> ValSet {
    let mut needed = vals.clone();
    for stmt in block.all().into_iter().rev().filter(|stmt| stmt.region.is_none()) {
        if stmt.results.iter().any(|it| needed.contains(it)) {
            needed.extend(&stmt.args);
        }
    }
    needed
}

/// The elements of `root` that a round uses, each as its operands. They must surely differ.
fn cells_of(body: &Block, nest: &Stmt, root: Val, writer: &Writer) -> Option<Vec<Vec<Val>>> {
    let (definitions, mut cells) = (body.definitions(), Vec::<Vec<Val>>::new());
    for stmt in nest
        .inside()
        .block
        .all()
        .into_iter()
        .filter(|it| it.args.contains(&root) && !matches!(it.op, Op::Len | Op::Extent(_)))
    {
        let cell = &stmt.args[..stmt.args.len() - usize::from(stmt.op == Op::Store)];
        if !matches!(stmt.op, Op::Load | Op::Store)
            || writer.classes.element(&writer.ty(root)).has_pointers()
        {
            return None;
        }
        cells.extend((!cells.iter().any(|it| it == cell)).then(|| cell.to_vec()));
    }
    // An index as a value and a constant that is added to it.
    let parts = |position: Val| {
        let index = if let Some((Op::Position { .. }, args)) = definitions.op(position) {
            args[0]
        } else {
            position
        };
        match (definitions.op(index), writer.values.int(index)) {
            (_, Some(known @ 0..)) => (None, known),
            (Some((Op::Binary(Operator::Add) | Op::Plain(crate::op::Plain::Add), &[a, b])), _) => {
                writer.values.int(b).map_or((Some(index), 0), |known| (Some(a), known))
            }
            _ => (Some(index), 0),
        }
    };
    // In an inner loop, one round's `j + 1` is the next one's `j`.
    let is_scaled = |base: Option<Val>| {
        base.is_none_or(|it| matches!(definitions.op(it), Some((Op::Binary(Operator::Mul), args)) if args.contains(&nest.inside().params[0])))
    };
    let differ = |a: &Vec<Val>, b: &Vec<Val>| {
        a.iter()
            .zip(b)
            .skip(1)
            .map(|(&a, &b)| (parts(a), parts(b)))
            .any(|(a, b)| a.0 == b.0 && a.1 != b.1 && is_scaled(a.0))
    };
    cells
        .iter()
        .enumerate()
        .all(|(number, a)| cells[..number].iter().all(|b| differ(a, b)))
        .then_some(cells)
}

/// Makes an element a variable of the innermost loop that its positions come from. That loop then
/// stores it once, at the end of each round.
fn keep_in_register(stmt: &mut Stmt, cell: &[Val], writer: &mut Writer) -> Option<()> {
    let region = stmt.inside_mut();
    let is_inner = |it: &&mut Stmt| {
        it.is_loop()
            && Block::of(Stmt::clone(it))
                .all()
                .iter()
                .any(|it| it.defined().any(|val| cell.contains(&val)))
    };
    if let Some(inner) = region.block.stmts.iter_mut().find(is_inner) {
        return keep_in_register(inner, cell, writer);
    }
    let known = region
        .block
        .stmts
        .iter()
        .rposition(|it| it.results.iter().any(|val| cell.contains(val)))
        .map_or(0, |at| at + 1);
    let mut rest = Block {
        stmts: region.block.stmts.split_off(known),
        end: std::mem::take(&mut region.block.end),
    };
    if rest.all().iter().any(|it| it.defined().any(|val| cell.contains(&val)))
        || rest.exits() != [region.label]
    {
        return None;
    }
    let end = writer.block(|writer| {
        let first = writer.load(cell[0], &cell[1..]);
        let results = writer.scope(&[&region.params[1..], &[first]].concat(), |writer, label| {
            rest.walk_mut(&mut |block| match &mut block.end {
                End::Jump(own, _) if *own == region.label => *own = label,
                _ => {}
            });
            let mut renaming = Renaming::default();
            thread(&mut rest, cell, first, &mut renaming, writer);
            rest.rename(&renaming);
            writer.stmts = rest.stmts;
            rest.end
        });
        let (&last, state) = results.split_last().expect("it gives the element");
        writer.store(cell[0], &cell[1..], last);
        End::Jump(region.label, state.to_vec())
    });
    region.block.stmts.extend(end.stmts);
    region.block.end = end.end;
    Some(())
}

/// Hands the value of an element along. Every scope and loop passes it last.
fn thread(
    block: &mut Block,
    cell: &[Val],
    mut now: Val,
    renaming: &mut Renaming,
    writer: &mut Writer,
) {
    block.stmts.retain_mut(|stmt| {
        match stmt.op {
            Op::Load if stmt.args == cell => _ = renaming.insert(stmt.results[0], now),
            Op::Store if stmt.args.starts_with(cell) => now = stmt.args[cell.len()],
            Op::Scope | Op::For | Op::While => {
                let inner = if stmt.is_loop() { writer.values.like(now) } else { now };
                if stmt.is_loop() {
                    stmt.args.push(now);
                    stmt.inside_mut().params.push(inner);
                }
                thread(&mut stmt.inside_mut().block, cell, inner, renaming, writer);
                if stmt.op != Op::While {
                    now = writer.values.like(now);
                    stmt.results.push(now);
                }
                return true;
            }
            _ => return true,
        }
        false
    });
    match &mut block.end {
        End::Jump(_, args) => args.push(now),
        end => {
            end.sides_mut().iter_mut().for_each(|side| thread(side, cell, now, renaming, writer))
        }
    }
}

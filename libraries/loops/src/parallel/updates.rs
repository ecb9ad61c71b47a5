//! Finds the updates of elements that can be made in any order, and writes each as one `Accumulate`.
//!
//! It goes by data flow, in three steps that between them cover the usual spellings:
//!
//! 1. A value that is read, folded or beaten, and written back to its place is an update.
//! 2. A test for a key that only inserts it if it is missing is an update that keeps the first value.
//!    If it otherwise updates with the same term, it is that update.
//! 3. Such an insertion, followed by an update of the same key, is that update with a start.
//!
//! An update of a dictionary has the start as a last operand, if it has one. One that needs its key
//! to be there keeps a `Get`. Operations may fail in another order, which only a piece can allow.

use super::states::folding;
use crate::build::{Build, Writer};
use crate::ir::{Block, Definitions, End, Stmt, Val};
use crate::op::{Op, Operator, Unary, Update};
use crate::passes::simplify;
use crate::{Class, Type};

/// `is_wanted` tells the classes whose updates to look for.
pub fn recognize(block: &mut Block, writer: &mut Writer, is_wanted: &dyn Fn(Class) -> bool) {
    let writes = block.all().into_iter().filter(|stmt| stmt.op.writes());
    let written: Vec<_> = writes.filter_map(|stmt| writer.ty(stmt.args[0]).class()).collect();
    let is_changed = |writer: &Writer, val: Val| {
        let reached = writer.classes.reached_from(&writer.ty(val));
        writer.ty(val).class().is_some_and(is_wanted)
            && reached.iter().any(|it| written.contains(it))
    };
    type Step = fn(&mut Block, &Known, &mut Writer) -> Option<()>;
    for step in [ask_first, unshare, speculate, write_back, choose_best, guard, start] as [Step; 7]
    {
        let before = block.clone();
        let definitions = before.definitions();
        let is_target = |writer: &Writer, val: Val| {
            let row_of =
                definitions.op(val).map(|(op, args)| args.first().filter(|_| *op == Op::Load));
            is_changed(writer, val)
                && row_of.is_none_or(|it| it.is_some_and(|&rows| definitions.of(rows).is_none()))
        };
        let known = Known { definitions: &definitions, uses: before.uses(), is_target: &is_target };
        let mut has_changed = false;
        block.walk_mut(&mut |block| {
            while step(block, &known, writer).is_some() {
                has_changed = true;
            }
        });
        if has_changed {
            simplify(block, writer.values);
        }
    }
}

struct Known<'a> {
    definitions: &'a Definitions<'a>,
    uses: Vec<Val>,
    is_target: &'a dyn Fn(&Writer, Val) -> bool,
}

impl Known<'_> {
    fn is_used_once(&self, val: Val) -> bool {
        self.uses.iter().filter(|&&it| it == val).count() == 1
    }

    /// The dictionary and the key, if a branch tests for one.
    fn tested(&self, end: &End, writer: &Writer) -> Option<[Val; 2]> {
        let End::Branch(condition, _) = end else { return None };
        let (Op::Has, &[dict, key]) = self.definitions.op(*condition)? else { return None };
        (self.is_target)(writer, dict).then_some([dict, key])
    }

    /// The statement that read a value from this place.
    fn read_of(&self, val: Val, place: &[Val]) -> Option<&Stmt> {
        let read = self.definitions.of(val)?;
        (matches!(read.op, Op::Load | Op::Get | Op::GetOr) && read.args.starts_with(place))
            .then_some(read)
    }
}

fn touches(stmt: &Stmt, class: Option<Class>, writer: &Writer) -> bool {
    let is_it = |stmt: &Stmt| {
        stmt.op.writes() && writer.ty(stmt.args[0]).class() == class
            || matches!(stmt.op, Op::Call(_))
    };
    is_it(stmt) || stmt.block().is_some_and(|block| block.all().into_iter().any(is_it))
}

/// Whether `read` is among `before`, and nothing after it there writes to its class.
fn is_current(read: &Stmt, before: &[Stmt], writer: &Writer) -> bool {
    let at = before.iter().position(|stmt| stmt.results == read.results);
    at.is_some_and(|at| {
        !before[at..].iter().any(|stmt| touches(stmt, writer.ty(read.args[0]).class(), writer))
    })
}

fn update(
    kind: Update,
    place: &[Val],
    term: Val,
    read: Option<&Stmt>,
    like: &Stmt,
    known: &Known,
) -> Stmt {
    let start = read
        .filter(|read| read.op == Op::GetOr)
        .map(|read| known.definitions.narrowest(read.args[2]))
        .filter(|&start| start != term || !matches!(kind, Update::Best(_)));
    let args = place.iter().copied().chain([term]).chain(start).collect();
    Stmt { op: Op::Accumulate(kind), args, results: Vec::new(), region: None, place: like.place }
}

/// `old = d.get(k)` and a test for `None` become a test for the key.
fn ask_first(block: &mut Block, known: &Known, writer: &mut Writer) -> Option<()> {
    /// Reads `old` anew wherever it is used, up to the first write.
    fn reread(
        block: &mut Block,
        from: usize,
        old: &Stmt,
        item: &Type,
        writer: &mut Writer,
    ) -> bool {
        let (class, mut has_changed) = (writer.ty(old.args[0]).class(), false);
        for stmt in &mut block.stmts[from..] {
            if touches(stmt, class, writer) && stmt.op != Op::Scope {
                return has_changed;
            }
            if stmt.args == old.results && stmt.op == Op::IsNone {
                let has = writer.values.fresh(Type::BOOL);
                let asking = Stmt {
                    op: Op::Has,
                    args: old.args[..2].to_vec(),
                    results: vec![has],
                    ..old.clone()
                };
                (stmt.op, stmt.args) = (Op::Not, vec![has]);
                let at = from
                    + block.stmts[from..]
                        .iter()
                        .position(|it| it.args == [has])
                        .expect("it is there");
                block.stmts.insert(at, asking);
                return true;
            }
            if stmt.args == old.results
                && stmt.op == Op::Unwrap
                && writer.ty(stmt.results[0]) == *item
            {
                (stmt.op, stmt.args, has_changed) = (Op::Get, old.args[..2].to_vec(), true);
            }
            if let Some(region) = &mut stmt.region {
                has_changed |= reread(&mut region.block, 0, old, item, writer);
            }
            if touches(stmt, class, writer) {
                return has_changed;
            }
        }
        let sides = block.end.sides_mut().iter_mut();
        sides.fold(has_changed, |any, side| reread(side, 0, old, item, writer) | any)
    }
    (0..block.stmts.len()).find_map(|at| {
        let old = Some(&block.stmts[at])
            .filter(|it| it.op == Op::GetOr && (known.is_target)(writer, it.args[0]))?
            .clone();
        let item = writer.classes.element(&writer.ty(old.args[0])).parts()[1].clone();
        let tells = writer.ty(known.definitions.narrowest(old.args[2])) == Type::None
            && !matches!(item, Type::None | Type::Optional(_));
        (tells && reread(block, at + 1, &old, &item, writer)).then_some(())
    })
}

/// `if k not in d or test: d[k] = e` shares the store between two paths. Each gets its own.
fn unshare(block: &mut Block, known: &Known, writer: &mut Writer) -> Option<()> {
    let at = block.stmts.iter().rposition(|stmt| stmt.region.is_some())?;
    let (scope, rest) = (&block.stmts[at], &block.stmts[at + 1..]);
    let [dict, _] =
        known.tested(&scope.inside().block.end, writer).filter(|_| scope.op == Op::Scope)?;
    let is_store = rest
        .iter()
        .filter(|stmt| stmt.op.has_effect())
        .map(|stmt| (&stmt.op, stmt.args[0]))
        .eq([(&Op::Put, dict)]);
    if !is_store
        || !matches!(block.end, End::Jump(..))
        || scope.inside().block.all().iter().any(|stmt| stmt.op.has_effect())
    {
        return None;
    }
    let (rest, end) = (block.stmts.split_off(at + 1), std::mem::take(&mut block.end));
    let Stmt { region, results, .. } = block.stmts.pop()?;
    let mut region = region?;
    region.block.walk_mut(&mut |site| {
        if matches!(site.end, End::Jump(label, _) if label == region.label) {
            let mut renaming = results.iter().copied().zip(site.end.args().to_vec()).collect();
            site.stmts.extend(rest.iter().map(|stmt| writer.values.copy(stmt, &mut renaming)));
            site.end = end.clone();
            crate::ir::rename(site.end.args_mut(), &renaming);
        }
    });
    block.stmts.extend(region.block.stmts);
    block.end = region.block.end;
    Some(())
}

/// Computes before the test for a key what its sides compute without that key's value.
fn speculate(block: &mut Block, known: &Known, writer: &mut Writer) -> Option<()> {
    known.tested(&block.end, writer)?;
    let mut moved = Vec::new();
    for side in block.end.sides_mut() {
        let mut stuck = Vec::new();
        for stmt in std::mem::take(&mut side.stmts) {
            let mut all = stmt.block().map_or(Vec::new(), Block::all);
            all.push(&stmt);
            let reads_target =
                |it: &&Stmt| it.args.iter().any(|&arg| (known.is_target)(writer, arg));
            let is_free = !all.iter().any(|it| {
                it.op.has_effect() || it.op.creates() || it.op == Op::While || reads_target(it)
            }) && Block::of(stmt.clone()).exits().is_empty();
            // An effect before it may be what it reads.
            if is_free
                && !stmt.inputs().iter().any(|it| stuck.contains(it))
                && (stmt.op.access() == crate::op::Access::Nothing && stmt.region.is_none()
                    || !side.stmts.iter().any(|it| it.op.has_effect() || it.region.is_some()))
            {
                moved.push(stmt);
            } else {
                stuck.extend(&stmt.results);
                side.stmts.push(stmt);
            }
        }
    }
    (!moved.is_empty()).then(|| block.stmts.extend(moved))
}

/// `c[k] = c[k] + e`, `c[k] = max(c[k], e)` and `d[k].append(e)`.
fn write_back(block: &mut Block, known: &Known, writer: &mut Writer) -> Option<()> {
    let found = |at: usize| {
        let (stmt, before) = (&block.stmts[at], &block.stmts[..at]);
        let (&value, place) = stmt
            .args
            .split_last()
            .filter(|_| matches!(stmt.op, Op::Store | Op::Put | Op::Append))?;
        if let Some((Op::Get, key)) = known
            .definitions
            .op(place[0])
            .filter(|it| *it.0 == Op::Get && (known.is_target)(writer, it.1[0]))
        {
            let is_set = writer.ty(value) == Type::None && stmt.op == Op::Put;
            let read = known
                .definitions
                .of(place[0])
                .filter(|read| is_current(read, before, writer) && known.is_used_once(place[0]))?;
            return (stmt.op == Op::Append || is_set).then(|| {
                (at, None, update(Update::Collect, key, stmt.args[1], Some(read), stmt, known))
            });
        }
        let new = known
            .definitions
            .of(known.definitions.narrowest(value))
            .filter(|_| (known.is_target)(writer, place[0]) && stmt.op != Op::Append)?;
        let (kind, old, term) = match new.op {
            Op::Binary(op) => {
                let side = (0..2)
                    .find(|&side| known.read_of(new.args[side], place).is_some())
                    .filter(|&side| side == 0 || folding(op) == op)?;
                (Update::Fold(op), new.args[side], new.args[1 - side])
            }
            Op::Scope if new.results.len() == 1 => {
                let inner = &new.inside().block;
                let End::Branch(condition, sides) = &inner.end else { return None };
                let (&Op::Compare(comparison), &[a, b]) = known.definitions.op(*condition)? else {
                    return None;
                };
                let sent = |side: &Block| {
                    side.stmts.iter().all(|it| it.op == Op::Widen).then(|| {
                        side.end.args().first().map(|&it| known.definitions.narrowest(it))
                    })?
                };
                let (yes, no) = (sent(&sides[0])?, sent(&sides[1])?);
                let is_local = |val| inner.stmts.iter().any(|it| it.results.contains(&val));
                if !([yes, no] == [a, b] || [yes, no] == [b, a])
                    || !comparison.is_ordering()
                    || inner.exits().len() > 1
                    || inner.stmts.len() > 1
                    || is_local(a)
                    || is_local(b)
                {
                    return None;
                }
                let (comparison, old, term) = if known.read_of(b, place).is_some() {
                    (comparison, b, a)
                } else {
                    (comparison.mirrored(), a, b)
                };
                // A NaN would win a negated test.
                let has_nan = [old, term]
                    .iter()
                    .any(|&it| writer.ty(it).kinds().is_none_or(|kinds| kinds.has_float()));
                (
                    Update::Best(if yes == term {
                        comparison
                    } else {
                        Some(comparison.opposite()).filter(|_| !has_nan)?
                    }),
                    old,
                    term,
                )
            }
            _ => return None,
        };
        let read = known.read_of(old, place).filter(|read| is_current(read, before, writer))?;
        let is_private = known.is_used_once(new.results[0])
            && known.is_used_once(value)
            && before.iter().any(|it| it.results == new.results);
        is_private
            .then(|| (at, Some(new.results[0]), update(kind, place, term, Some(read), stmt, known)))
    };
    let (at, computed, mut new) = (0..block.stmts.len()).find_map(found)?;
    let mut negation = Vec::new();
    if new.op == Op::Accumulate(Update::Fold(Operator::Sub)) {
        let term = new.args.len()
            - 1
            - usize::from(
                writer.ty(new.args[0]).class().is_some()
                    && block.stmts[at].args.len() < new.args.len(),
            );
        let is_signed = |kind: crate::Kind| {
            kind.is_python() && kind != crate::Kind::Bool
                || kind.scalar().size() == 8 && kind.scalar() != weld::Scalar::U64
        };
        writer.ty(new.args[term]).kinds().filter(|kinds| kinds.iter().all(is_signed))?;
        (negation, new.args[term]) = writer.aside(|writer| {
            writer.emit(Op::Unary(Unary::Neg), &[new.args[term]], writer.ty(new.args[term]))
        });
        new.op = Op::Accumulate(Update::Fold(Operator::Add));
    }
    let stored = *block.stmts[at].args.last()?;
    block.stmts.splice(at..=at, negation.into_iter().chain([new]));
    block
        .stmts
        .retain(|stmt| computed.is_none_or(|it| stmt.results != [it] && stmt.results != [stored]));
    Some(())
}

/// `if e > c[k]: c[k] = e`
fn choose_best(block: &mut Block, known: &Known, writer: &mut Writer) -> Option<()> {
    let End::Branch(condition, sides) = &block.end else { return None };
    let (&Op::Compare(comparison), &[a, b]) = known.definitions.op(*condition)? else {
        return None;
    };
    let ((label, kept), (store, others)) = (sides[1].as_jump()?, sides[0].stmts.split_last()?);
    let (&value, place) = store.args.split_last().filter(|_| {
        matches!(store.op, Op::Store | Op::Put) && (known.is_target)(writer, store.args[0])
    })?;
    let (comparison, old, term) = if known.read_of(b, place).is_some() {
        (comparison, b, a)
    } else {
        (comparison.mirrored(), a, b)
    };
    let read = known.read_of(old, place).filter(|read| is_current(read, &block.stmts, writer))?;
    let is_plain = others.iter().all(|it| it.op == Op::Widen)
        && matches!(&sides[0].end, End::Jump(own, args) if (*own, &args[..]) == (label, kept));
    // With a default, a key that loses is not inserted.
    if !is_plain
        || !comparison.is_ordering()
        || known.definitions.narrowest(value) != term
        || read.op == Op::GetOr
    {
        return None;
    }
    let (new, end) =
        (update(Update::Best(comparison), place, term, None, store, known), sides[1].end.clone());
    block.stmts.push(new);
    block.end = end;
    Some(())
}

/// What a side without the key inserts: a plain value, or a new container with at most one item.
fn inserted(side: &Block, key: &[Val], known: &Known) -> Option<(Val, Option<Vec<Val>>)> {
    let (put, before) =
        side.stmts.split_last().filter(|it| it.0.op == Op::Put && it.0.args.starts_with(key))?;
    let value = known.definitions.narrowest(put.args[2]);
    let others: Vec<_> = before.iter().filter(|stmt| stmt.op != Op::Widen).collect();
    let items = match others[..] {
        [] => None,
        [new] if new.results == [value] && matches!(new.op, Op::NewList | Op::NewDict) => {
            Some(new.args.clone())
        }
        [new, add]
            if new.results == [value]
                && new.op == Op::NewDict
                && add.op == Op::Put
                && add.args[0] == value =>
        {
            Some(vec![add.args[1]])
        }
        _ => return None,
    };
    Some((value, items))
}

fn guard(block: &mut Block, known: &Known, writer: &mut Writer) -> Option<()> {
    let key = known.tested(&block.end, writer)?;
    let (End::Branch(condition, sides), narrowest) =
        (&block.end, |val| known.definitions.narrowest(val))
    else {
        return None;
    };
    let (End::Jump(label, args), End::Jump(other, others)) = (&sides[0].end, &sides[1].end) else {
        return None;
    };
    let ((value, items), put) = (inserted(&sides[1], &key, known)?, sides[1].stmts.last()?);
    let present: Vec<_> = sides[0]
        .stmts
        .iter()
        .filter(|it| {
            it.op != Op::Widen
                && !(it.op == Op::Get && it.args == key && !known.uses.contains(&it.results[0]))
        })
        .collect();
    if (label, args) != (other, others)
        || !is_current(known.definitions.of(*condition)?, &block.stmts, writer)
    {
        return None;
    }
    let first = update(Update::First, &key, value, None, put, known);
    let new = match (&present[..], items.as_deref()) {
        ([], None) => vec![first],
        ([], Some([])) => vec![sides[1].stmts[0].clone(), first],
        (&[own], _) if own.args.len() == 3 && own.args.starts_with(&key) => {
            let term = narrowest(own.args[2]);
            let is_same = match (&own.op, items.as_deref()) {
                (Op::Accumulate(Update::Collect), Some(&[item])) => narrowest(item) == term,
                (Op::Accumulate(Update::Fold(_) | Update::Best(_)), None) => value == term,
                _ => false,
            };
            is_same
                .then(|| sides[0].stmts.iter().filter(|it| it.op != Op::Get).cloned().collect())?
        }
        _ => return None,
    };
    block.end = sides[0].end.clone();
    block.stmts.extend(new);
    Some(())
}

fn start(block: &mut Block, known: &Known, writer: &mut Writer) -> Option<()> {
    let pair = |at: usize| {
        let first = Some(&block.stmts[at]).filter(|it| it.op == Op::Accumulate(Update::First))?;
        let (key, class) = (&first.args[..2], writer.ty(first.args[0]).class());
        let next =
            at + 1 + block.stmts[at + 1..].iter().position(|stmt| touches(stmt, class, writer))?;
        let stays = |it: &Stmt| it.region.is_none() || Block::of(it.clone()).exits().is_empty();
        let later = Some(&block.stmts[next]).filter(|it| {
            it.args.len() == 3
                && it.args.starts_with(key)
                && block.stmts[at..next].iter().all(stays)
        })?;
        let is_new = known.definitions.of(first.args[2]).is_some_and(|it| {
            it.op.creates() && it.args.is_empty() && known.is_used_once(first.args[2])
        });
        match later.op {
            Op::Accumulate(Update::Collect) if is_new => Some((at, next, None)),
            Op::Accumulate(Update::Best(_))
                if first.args[2] == known.definitions.narrowest(later.args[2]) =>
            {
                Some((at, next, None))
            }
            Op::Accumulate(Update::Fold(_) | Update::Best(_)) => {
                Some((at, next, Some(first.args[2])))
            }
            _ => None,
        }
    };
    let (at, next, start) = (0..block.stmts.len()).find_map(pair)?;
    block.stmts[next].args.extend(start);
    let key = block.stmts[at].args[..2].to_vec();
    let is_needless = |number: usize, stmt: &Stmt| {
        number == at
            || (at..next).contains(&number)
                && stmt.op == Op::Get
                && stmt.args == key
                && !known.uses.contains(&stmt.results[0])
    };
    block.stmts = std::mem::take(&mut block.stmts)
        .into_iter()
        .enumerate()
        .filter(|it| !is_needless(it.0, &it.1))
        .map(|it| it.1)
        .collect();
    Some(())
}

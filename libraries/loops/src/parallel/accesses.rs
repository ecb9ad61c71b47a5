//! Which containers from before a round it reads and writes, and by which positions it reaches them.

use rustc_hash::FxHashSet;

use super::Obstacle;
use crate::build::{Build, Writer};
use crate::ir::{Block, Definitions, Func, Stmt, Val};
use crate::op::{Access, Op, Operator, Plain, Unary};
use crate::{Class, Kind, Type, Uses};

/// One operation on a container that the loop writes to, or on one that may be the same.
pub struct Touch<'a> {
    pub stmt: &'a Stmt,
    /// The value from before the loop from which it is reached.
    pub root: Val,
    /// The positions from there to the container, and then those of the operation.
    pub path: Vec<Val>,
    /// How many of those lead to the container.
    pub depth: usize,
}

pub struct Accesses<'a> {
    pub definitions: Definitions<'a>,
    pub touches: Vec<Touch<'a>>,
    pub index: Val,
}

/// The classes that recursive functions write to.
pub fn written_by(callees: &[Func]) -> FxHashSet<Class> {
    let written = |func: &Func| {
        let writes = func.body.all().into_iter().filter(|stmt| stmt.op.writes());
        writes.filter_map(|stmt| func.values.ty(stmt.args[0]).class()).collect::<Vec<_>>()
    };
    callees.iter().flat_map(written).collect()
}

impl<'a> Accesses<'a> {
    /// `whole` holds the loop `stmt`.
    pub fn of(
        whole: &'a Block,
        stmt: &'a Stmt,
        writer: &Writer,
        called: &FxHashSet<Class>,
    ) -> Result<Accesses<'a>, Obstacle> {
        let (all, mut accesses) = (
            stmt.inside().block.all(),
            Accesses {
                definitions: whole.definitions(),
                touches: Vec::new(),
                index: stmt.inside().params[0],
            },
        );
        let classes = |val: Val| writer.ty(val).classes();
        let mut outer: FxHashSet<_> = stmt.inputs().into_iter().flat_map(classes).collect();
        loop {
            let is_outer = |val: &Val| {
                classes(*val).iter().any(|class| outer.contains(class)) && !accesses.is_new(*val)
            };
            let reads = all.iter().filter(|it| {
                it.args.iter().any(is_outer)
                    && (it.op.access() == Access::Reads || it.op.reads_deeply())
            });
            let given = |it: &&Stmt| {
                it.results
                    .iter()
                    .chain(it.args.iter().filter(|_| it.op.writes()))
                    .flat_map(|&val| writer.classes.reached_from(&writer.ty(val)))
                    .collect::<Vec<_>>()
            };
            let found: Vec<_> =
                reads.flat_map(given).filter(|class| !outer.contains(class)).collect();
            if found.is_empty() {
                break;
            }
            outer.extend(found);
        }
        let shared = |val: Val| {
            writer.ty(val).class().filter(|class| outer.contains(class) && !accesses.is_new(val))
        };
        let changes = |access| {
            let own = all.iter().filter(|it| {
                it.op.writes() && (access == Access::Writes || it.op.access() == access)
            });
            let resizes = |it: &&&Stmt| {
                access == Access::Writes
                    || !matches!(it.op, Op::Accumulate(_))
                    || matches!(writer.ty(it.args[0]), Type::Dict(_))
            };
            let collected =
                all.iter().filter(|it| it.op == Op::Accumulate(crate::op::Update::Collect));
            let lists =
                collected.flat_map(|it| writer.classes.element(&writer.ty(it.args[0])).classes());
            own.filter(resizes)
                .filter_map(|it| shared(it.args[0]))
                .chain(lists)
                .collect::<FxHashSet<_>>()
        };
        let (written, resized) = (changes(Access::Writes), changes(Access::Resizes));
        let mut touches = Vec::new();
        for &inner in &all {
            let is_call = matches!(inner.op, Op::Call(_));
            for &arg in inner
                .args
                .iter()
                .skip(usize::from(inner.op.writes()))
                .filter(|_| inner.op.reads_deeply())
            {
                let reached = writer.classes.reached_from(&writer.ty(arg));
                let own = writer.ty(arg).class().filter(|_| accesses.is_new(arg));
                let is_changed = |class: &Class| {
                    written.contains(class)
                        || is_call && outer.contains(class) && called.contains(class)
                };
                let escapes = is_call
                    && !called.is_empty()
                    && !accesses.is_new(arg)
                    && reached.iter().any(|class| called.contains(class));
                if escapes || reached.iter().any(|class| Some(*class) != own && is_changed(class)) {
                    return Err(Obstacle::Shared(accesses.named(arg, writer)));
                }
            }
            let changed = if inner.op.access() == Access::Measures { &resized } else { &written };
            let Some(class) = inner
                .args
                .first()
                .filter(|_| inner.op.access() != Access::Nothing)
                .and_then(|&it| shared(it))
            else {
                continue;
            };
            if changed.contains(&class) {
                let (root, mut path) = accesses
                    .path_to(inner.args[0], writer)
                    .ok_or(Obstacle::Shared(accesses.named(inner.args[0], writer)))?;
                if writer.classes.is(class, Uses::OVERLAPPING) && inner.op.writes() {
                    return Err(Obstacle::Overlap(root));
                }
                let (depth, is_dict) =
                    (path.len(), matches!(writer.ty(inner.args[0]), Type::Dict(_)));
                match inner.op {
                    Op::Load if !is_dict => path.extend(&inner.args[1..]),
                    Op::Store | Op::Accumulate(_) if !is_dict => {
                        path.extend(&inner.args[1..inner.args.len() - 1])
                    }
                    _ => {}
                }
                touches.push(Touch { stmt: inner, root, path, depth });
            }
        }
        accesses.touches = touches;
        Ok(accesses)
    }

    /// The touches of each root that is written through.
    pub fn by_root(&self) -> Vec<(Val, Vec<&Touch<'a>>)> {
        let mut roots: Vec<_> =
            self.touches.iter().filter(|it| it.stmt.op.writes()).map(|it| it.root).collect();
        roots.sort();
        roots.dedup();
        roots
            .into_iter()
            .map(|root| (root, self.touches.iter().filter(|it| it.root == root).collect()))
            .collect()
    }

    /// Whether this round has made the container, or the array that it is a view of.
    fn is_new(&self, val: Val) -> bool {
        self.definitions.of(val).is_some_and(|stmt| match stmt.op {
            Op::Row(_) | Op::Narrow(_) | Op::Transpose | Op::Reshape | Op::Widen => {
                self.is_new(stmt.args[0])
            }
            _ => stmt.op.creates(),
        })
    }

    /// The value, or else the nearest with a name that it is a part of.
    fn named(&self, val: Val, writer: &Writer) -> Val {
        match self.definitions.op(val) {
            Some((_, &[whole, ..])) if writer.values.name(val).is_none() => {
                self.named(whole, writer)
            }
            _ => val,
        }
    }

    fn path_to(&self, val: Val, writer: &Writer) -> Option<(Val, Vec<Val>)> {
        let Some((op, args)) = self.definitions.op(val) else { return Some((val, Vec::new())) };
        if !(*op == Op::Row(0) || *op == Op::Load && matches!(writer.ty(args[0]), Type::List(_))) {
            return None;
        }
        let (root, path) = self.path_to(args[0], writer)?;
        Some((root, [&path[..], &args[1..]].concat()))
    }

    /// The index that a position was made from.
    pub fn raw(&self, position: Val) -> Val {
        if let Some((Op::Position { .. }, &[index, _])) = self.definitions.op(position) {
            index
        } else {
            position
        }
    }

    fn is_invariant(&self, val: Val) -> bool {
        self.definitions.of(val).is_none_or(|stmt| {
            let is_plain = stmt.region.is_none()
                && stmt.op.access() == Access::Nothing
                && !stmt.op.reads_deeply();
            let is_fixed = |it: &Touch| it.stmt.results != stmt.results;
            (is_plain || stmt.op == Op::Len && self.touches.iter().all(is_fixed))
                && stmt.args.iter().all(|&arg| self.is_invariant(arg))
        })
    }

    /// The two operands of arithmetic that cannot wrap within a container's length.
    fn arithmetic(&self, val: Val, writer: &Writer) -> Option<(Plain, [Val; 2])> {
        let is_wide =
            writer.ty(val).kinds()?.is_within(&[Kind::Int, Kind::Numpy(weld::Scalar::I64)]);
        let (op, &[a, b]) = self.definitions.op(val).filter(|_| is_wide)? else { return None };
        let op = match *op {
            Op::Binary(Operator::Add) => Plain::Add,
            Op::Binary(Operator::Sub) => Plain::Sub,
            Op::Binary(Operator::Mul) => Plain::Mul,
            Op::Plain(op) => op,
            _ => return None,
        };
        Some((op, [a, b]))
    }

    /// Whether a value differs in every round, unless one of its [factors](Accesses::factors) is 0.
    pub fn is_distinct(&self, val: Val, writer: &Writer) -> bool {
        let is_scaled = |op: &Op, by: Val| {
            matches!(op, Op::Plain(_)) || writer.values.int(by).is_some_and(|it| it != 0)
        };
        match (self.definitions.op(val), self.arithmetic(val, writer)) {
            _ if val == self.index => true,
            (Some((Op::Position { wraps: false } | Op::Unary(Unary::Neg), args)), _) => {
                self.is_distinct(args[0], writer)
            }
            (Some((Op::Convert(crate::op::Conversion::Index(_)), args)), _) => {
                self.is_distinct(args[0], writer)
            }
            (Some((op, _)), Some((plain, [a, b]))) => {
                [[a, b], [b, a]].iter().any(|&[own, other]| {
                    let keeps_apart = matches!(plain, Plain::Add | Plain::Sub)
                        || plain == Plain::Mul && is_scaled(op, other);
                    keeps_apart && self.is_invariant(other) && self.is_distinct(own, writer)
                })
            }
            _ => false,
        }
    }

    /// The factors in an index that must not be 0 for it to be distinct.
    pub fn factors(&self, val: Val) -> Vec<Val> {
        let Some((op, args)) =
            self.definitions.op(val).filter(|_| val != self.index && !self.is_invariant(val))
        else {
            return Vec::new();
        };
        let own = args
            .iter()
            .copied()
            .filter(|&arg| matches!(op, Op::Plain(Plain::Mul)) && self.is_invariant(arg));
        own.chain(args.iter().flat_map(|&arg| self.factors(arg))).collect()
    }

    /// The start and the width of a round's own block of indices, if `val` adds something to one.
    pub fn block_of(&self, val: Val, writer: &Writer) -> Option<[Val; 2]> {
        match self.arithmetic(val, writer)? {
            (Plain::Mul, [a, b]) => {
                let width = [[a, b], [b, a]]
                    .into_iter()
                    .find(|it| self.is_distinct(it[0], writer) && self.is_invariant(it[1]))?[1];
                let is_wide = writer.values.int(width).is_none_or(|width| width > 0);
                (is_wide && writer.ty(val) == Type::INT && writer.ty(width) == Type::INT)
                    .then_some([val, width])
            }
            (Plain::Add, [a, b]) => self.block_of(a, writer).or_else(|| self.block_of(b, writer)),
            (Plain::Sub, [a, _]) => self.block_of(a, writer),
            _ => None,
        }
    }
}

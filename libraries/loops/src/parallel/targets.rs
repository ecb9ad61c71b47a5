//! The code by which a piece fills a container of its own, and by which that joins the program's.

use super::grouping;
use super::roles::{Role, Start};
use super::states::{as_term, beats, fold_into};
use crate::build::{Build, Writer};
use crate::error::IRREGULAR;
use crate::ir::{End, Stmt, Val};
use crate::numbers::typing;
use crate::op::{Comparison, Op, Operator, Plain, Update};
use crate::{Constant, Flavor, Type, Uses};

type Visit<'a> = &'a dyn Fn(&mut Writer, Val, Val, &[Val]);

/// A container from before the loop.
pub struct Target {
    pub root: Val,
    pub role: Role,
    /// The others that must not share its memory, if that has to be checked.
    pub apart_from: Option<Vec<Val>>,
    /// What a piece fills in its place.
    pub private: Val,
    /// The extents of a table.
    pub shape: Vec<Val>,
    /// The type of its private elements.
    pub element: Type,
}

/// What `update` makes of an element and a term, as the element's type.
pub fn updated(writer: &mut Writer, update: Update, old: Val, term: Val) -> Val {
    let new = match update {
        Update::Fold(op) => fold_into(writer, op, old, term),
        Update::Best(comparison) => {
            let wins = beats(writer, comparison, term, old);
            writer.when(wins, &[old], |_| vec![term])[0]
        }
        Update::First | Update::Collect => old,
        Update::Last => term,
    };
    writer.widen(new, &writer.ty(old))
}

pub fn list_of(writer: &mut Writer, item: &Type) -> Type {
    let class = writer.classes.fresh(Flavor::List);
    writer.classes.hold(class, item).expect("a new class holds anything");
    Type::List(class)
}

impl Target {
    pub fn is_in_place(&self) -> bool {
        matches!(self.role, Role::Owned | Role::OwnedByKey)
    }

    /// Calls `visit` with each element of a table: its number, its container and its positions.
    fn cells(&self, writer: &mut Writer, shape: &[Val], visit: Visit<'_>) {
        fn along(
            writer: &mut Writer,
            shape: &[Val],
            (number, container): (Val, Val),
            positions: &[Val],
            visit: Visit<'_>,
        ) {
            let Some((&extent, rest)) = shape.split_first() else {
                return visit(writer, number, container, positions);
            };
            let (container, positions) = match (writer.ty(container), positions) {
                (Type::List(_), &[row]) => (writer.load(container, &[row]), &[][..]),
                _ => (container, positions),
            };
            let own = writer.extent(container, positions.len());
            let (count, first) =
                (writer.plain(Plain::Min, extent, own), writer.plain(Plain::Mul, number, extent));
            writer.count(count, &[], |writer, position, _| {
                let number = writer.plain(Plain::Add, first, position);
                along(writer, rest, (number, container), &[positions, &[position]].concat(), visit);
                Vec::new()
            });
        }
        let zero = writer.int(0);
        along(writer, shape, (zero, self.root), &[], visit);
    }

    /// The extents of a table. Rows that are lists count as long as the first.
    pub fn measure(&self, writer: &mut Writer) -> Vec<Val> {
        let Role::Table(_, rank) = self.role else { return Vec::new() };
        if rank == 1 || writer.ty(self.root).array().is_some() {
            return (0..rank).map(|axis| writer.extent(self.root, axis)).collect();
        }
        let (rows, zero) = (writer.extent(self.root, 0), writer.int(0));
        let has_rows = writer.compare(Comparison::Gt, rows, zero);
        let width = writer.when(has_rows, &[zero], |writer| {
            let first = writer.position(zero, rows, false);
            let first = writer.load(self.root, &[first]);
            vec![writer.extent(first, 0)]
        });
        vec![rows, width[0]]
    }

    /// Makes what a piece fills.
    pub fn open(&mut self, writer: &mut Writer) {
        self.shape = self.measure(writer);
        self.private = match self.role {
            Role::Owned | Role::OwnedByKey => return,
            Role::Appended | Role::Logged(_) => {
                let ty = list_of(writer, &self.element);
                writer.emit(Op::NewList, &[], ty)
            }
            Role::Keyed(..) | Role::Grouped(_) => {
                let (class, parts) = (writer.classes.fresh(Flavor::Dict), self.element.parts());
                writer
                    .classes
                    .hold_key(class, &parts[0])
                    .and(writer.classes.hold(class, &parts[1]))
                    .expect("a new class holds anything");
                writer.classes.mark(class, Uses::SEARCHED);
                writer.emit(Op::NewDict, &[], Type::Dict(class))
            }
            Role::Table(update, _) => {
                let (ty, kinds) = (
                    list_of(writer, &self.element),
                    self.element.kinds().expect("a table holds numbers"),
                );
                let op = if let Update::Fold(op) = update { op } else { Operator::Add };
                let (kind, identity) = typing::identity(op, kinds);
                let identity = writer.constant(Constant::Number(kind, identity));
                let identity = writer.widen(identity, &self.element);
                let size = self
                    .shape
                    .iter()
                    .copied()
                    .reduce(|a, b| writer.plain(Plain::Mul, a, b))
                    .expect("it has an axis");
                let one = writer.emit(Op::NewList, &[identity], ty.clone());
                let table = writer.emit(Op::Repeat, &[one, size], ty);
                // Taking the best twice changes nothing, so each piece may start from the table itself.
                if let Update::Best(_) = update {
                    self.cells(writer, &self.shape, &|writer, number, container, positions| {
                        let element = writer.load(container, positions);
                        writer.store(table, &[number], element);
                    });
                }
                table
            }
        };
    }

    /// Writes to the private container what `stmt` writes to this one, by way of `path`.
    pub fn redirect(&self, writer: &mut Writer, stmt: &Stmt, path: &[Val]) {
        let last = stmt.args[stmt.args.len() - 1];
        match self.role {
            Role::Owned | Role::OwnedByKey => unreachable!("it is written in place"),
            Role::Grouped(round) => grouping::redirect(writer, stmt, self.private, round),
            Role::Appended => writer.effect(stmt.op.clone(), &[self.private, last]),
            Role::Logged(_) => {
                let entry = writer.tuple(&[path, &[last]].concat());
                writer.effect(Op::Append, &[self.private, entry]);
            }
            Role::Table(update, _) => {
                if let (Type::List(_), [_, width]) = (writer.ty(self.root), &self.shape[..]) {
                    writer.position(path[1], *width, false);
                }
                let number = path.iter().zip(&self.shape).skip(1).fold(
                    path[0],
                    |number, (&position, &extent)| {
                        let first = writer.plain(Plain::Mul, number, extent);
                        writer.plain(Plain::Add, first, position)
                    },
                );
                writer.effect(Op::Accumulate(update), &[self.private, number, last]);
            }
            Role::Keyed(update, _) => {
                let (key, mut term) = if stmt.op == Op::Append {
                    (path[0], last)
                } else {
                    (stmt.args[1], stmt.args[2])
                };
                match (update, self.element.parts()[1].kinds()) {
                    (Update::Fold(op), Some(kinds)) => term = as_term(writer, term, op, kinds),
                    // A NaN that came first would stay.
                    (Update::Best(_), Some(kinds)) if kinds.has_float() => {
                        let is_ordered = writer.compare(Comparison::Eq, term, term);
                        writer.check(is_ordered, &IRREGULAR);
                    }
                    _ => {}
                }
                writer.effect(Op::Accumulate(update), &[self.private, key, term]);
            }
        }
    }

    /// Adds to the container what a piece has filled.
    pub fn join(&self, writer: &mut Writer, partial: Val) {
        let each = |writer: &mut Writer, container: Val, visit: &dyn Fn(&mut Writer, Vec<Val>)| {
            writer.each(container, |writer, entry| {
                let fields = writer.fields(entry);
                visit(writer, fields);
            });
        };
        match &self.role {
            Role::Owned | Role::OwnedByKey | Role::Grouped(_) => {}
            Role::Appended => writer.effect(Op::Extend, &[self.root, partial]),
            &Role::Logged(rank) => {
                each(writer, partial, &|writer, fields| match (writer.ty(self.root), rank) {
                    (Type::List(_), 2) => {
                        let row = writer.load(self.root, &fields[..1]);
                        writer.store(row, &fields[1..2], fields[2]);
                    }
                    _ => writer.store(self.root, &fields[..rank], fields[rank]),
                })
            }
            &Role::Table(update, _) => {
                let shape = self.measure(writer);
                self.cells(writer, &shape, &|writer, number, container, positions| {
                    let (old, term) =
                        (writer.load(container, positions), writer.load(partial, &[number]));
                    let new = updated(writer, update, old, term);
                    writer.store(container, positions, new);
                });
            }
            Role::Keyed(update, start) => each(writer, partial, &|writer, fields| {
                let (key, term) = (fields[0], fields[1]);
                let gather = |writer: &mut Writer, own: Val| match writer.ty(own) {
                    Type::List(_) => writer.effect(Op::Extend, &[own, term]),
                    _ => each(writer, term, &|writer, member| {
                        writer.effect(Op::Put, &[own, member[0], member[1]])
                    }),
                };
                if matches!(writer.ty(self.root), Type::List(_)) {
                    let own = writer.load(self.root, &[key]);
                    return gather(writer, own);
                }
                let first = |writer: &mut Writer| match (start, update) {
                    (Some(start), _) => {
                        let start = match start {
                            Start::Constant(constant) => writer.constant(constant.clone()),
                            Start::Outer(val) => *val,
                        };
                        match *update {
                            Update::Fold(op) => writer.binary(op, start, term),
                            _ => {
                                let start = writer.widen(
                                    start,
                                    &writer.classes.element(&writer.ty(self.root)).parts()[1]
                                        .clone(),
                                );
                                updated(writer, *update, start, term)
                            }
                        }
                    }
                    _ => term,
                };
                update_key(writer, *update, [self.root, key], first, |writer, old| {
                    if *update == Update::Collect {
                        gather(writer, old)
                    }
                    updated(writer, *update, old, term)
                });
            }),
        }
    }
}

/// Stores under a key what `first` gives if it is missing, and else what `next` makes of its item.
fn update_key(
    writer: &mut Writer,
    update: Update,
    [dict, key]: [Val; 2],
    first: impl FnOnce(&mut Writer) -> Val,
    next: impl FnOnce(&mut Writer, Val) -> Val,
) {
    let item = writer.classes.element(&writer.ty(dict)).parts()[1].clone();
    let put = |writer: &mut Writer, new: Val| {
        let new = writer.widen(new, &item);
        writer.effect(Op::Put, &[dict, key, new]);
    };
    if update == Update::Last {
        let new = first(writer);
        return put(writer, new);
    }
    let has = writer.emit(Op::Has, &[dict, key], Type::BOOL);
    writer.scope(&[], |writer, done| {
        let present = writer.block(|writer| {
            let old = writer.emit(Op::Get, &[dict, key], item.clone());
            let new = next(writer, old);
            if new != old {
                put(writer, new);
            }
            End::Jump(done, Vec::new())
        });
        let missing = writer.block(|writer| {
            let new = first(writer);
            put(writer, new);
            End::Jump(done, Vec::new())
        });
        End::Branch(has, [present, missing].into())
    });
}

/// Writes an `Accumulate` as loads and stores.
pub fn expand(writer: &mut Writer, update: Update, &[container, key, term]: &[Val; 3]) {
    let ty = writer.ty(container);
    if matches!(ty, Type::List(_)) {
        let old = writer.load(container, &[key]);
        let new = updated(writer, update, old, term);
        return writer.store(container, &[key], new);
    }
    let item = writer.classes.element(&ty).parts()[1].clone();
    let collect = |writer: &mut Writer, own: Val| {
        match item {
            _ if update != Update::Collect => {}
            Type::List(_) => writer.effect(Op::Append, &[own, term]),
            _ => {
                let none = writer.constant(Constant::None);
                writer.effect(Op::Put, &[own, term, none]);
            }
        }
        own
    };
    let first = |writer: &mut Writer| {
        let new = if matches!(item, Type::List(_)) { Op::NewList } else { Op::NewDict };
        let own =
            if update == Update::Collect { writer.emit(new, &[], item.clone()) } else { term };
        collect(writer, own)
    };
    update_key(writer, update, [container, key], first, |writer, old| {
        collect(writer, old);
        updated(writer, update, old, term)
    });
}

//! What becomes of each container that a loop writes to.
//!
//! | The rounds | Role | A piece |
//! |---|---|---|
//! | each use their own elements | owned | writes in place |
//! | use the elements of one key each | owned by key | takes the rounds of its keys, in order |
//! | only append | appended | fills a list of its own |
//! | only update elements | table | fills a table of its own |
//! | only update keys, or append under them | keyed | fills a dictionary of its own |
//! | only store | logged | notes the stores, which are then made in order |

use super::Obstacle;
use super::accesses::{Accesses, Touch};
use super::states::{accumulator, as_term, beats, fold_into};
use crate::build::{Build, Writer};
use crate::error::IRREGULAR;
use crate::ir::{Stmt, Val};
use crate::numbers::typing;
use crate::op::{Comparison, Op, Plain, Update};
use crate::{Constant, Flavor, Kinds, Type, Uses};

#[derive(Clone, PartialEq)]
pub enum Role {
    Owned,
    OwnedByKey,
    Appended,
    /// With the number of positions that name an element.
    Table(Update, usize),
    /// With the value that a missing key starts from.
    Keyed(Update, Option<Start>),
    Logged(usize),
}

#[derive(Clone, PartialEq)]
pub enum Start {
    Constant(Constant),
    /// A value from before the loop.
    Outer(Val),
}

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

/// What makes an index a round's own.
pub struct Claim {
    pub positions: Vec<Val>,
    pub block: Option<[Val; 2]>,
    pub factors: Vec<Val>,
}

fn is_in_place(touch: &Touch) -> bool {
    matches!(touch.stmt.op, Op::Load | Op::Store | Op::Fill | Op::Assign)
}

/// The axis on which all touches have an index of their round's own.
pub fn claim(touches: &[&Touch], accesses: &Accesses, writer: &Writer) -> Option<(usize, Claim)> {
    let axes = touches
        .iter()
        .map(|touch| touch.path.len())
        .min()
        .filter(|_| touches.iter().all(|it| is_in_place(it)))?;
    (0..axes).find_map(|axis| {
        let positions: Vec<_> = touches.iter().map(|touch| touch.path[axis]).collect();
        let first = accesses.raw(positions[0]);
        if positions.iter().all(|&it| accesses.raw(it) == first)
            && accesses.is_distinct(first, writer)
        {
            return Some((
                axis,
                Claim { positions, block: None, factors: accesses.factors(first) },
            ));
        }
        let block = accesses.block_of(first, writer)?;
        let is_shared =
            positions.iter().all(|&it| accesses.block_of(accesses.raw(it), writer) == Some(block));
        is_shared.then(|| {
            (axis, Claim { positions, block: Some(block), factors: accesses.factors(block[0]) })
        })
    })
}

/// The index that all touches have first.
pub fn common_key(touches: &[&Touch], accesses: &Accesses) -> Option<(Val, Claim)> {
    let first = |touch: &&Touch| {
        touch.path.first().copied().filter(|_| matches!(touch.stmt.op, Op::Load | Op::Store))
    };
    let positions = touches.iter().map(first).collect::<Option<Vec<_>>>()?;
    let key = accesses.raw(positions[0]);
    positions
        .iter()
        .all(|&it| accesses.raw(it) == key)
        .then_some((key, Claim { positions, block: None, factors: Vec::new() }))
}

/// The role of a container that is only written to, and the type of its private elements.
pub fn write_only(
    touches: &[&Touch],
    accesses: &Accesses,
    uses: &[Val],
    writer: &mut Writer,
) -> Option<(Role, Type)> {
    let is_guard =
        |touch: &Touch| touch.stmt.op == Op::Get && !uses.contains(&touch.stmt.results[0]);
    let writes: Vec<_> = touches.iter().filter(|touch| !is_guard(touch)).collect();
    let (first, container) = (writes.first()?, writer.ty(writes[0].stmt.args[0]));
    let op = |touch: &Touch| {
        if touch.stmt.op == Op::Extend && touch.depth == 0 {
            Op::Append
        } else {
            touch.stmt.op.clone()
        }
    };
    let start = |touch: &Touch| {
        touch.stmt.args.get(3).copied().filter(|_| matches!(container, Type::Dict(_)))
    };
    let form = |touch: &Touch| (op(touch), touch.depth, touch.path.len(), start(touch));
    if writes.iter().any(|touch| form(touch) != form(first)) {
        return None;
    }
    let (element, is_list) =
        (writer.classes.element(&container), matches!(writer.ty(first.root), Type::List(_)));
    let is_nested = first.depth == 1 && is_list && matches!(container, Type::List(_));
    match (op(first), &container) {
        (Op::Append, _) if first.depth == 0 => Some((Role::Appended, element)),
        (Op::Append, _) if is_nested => {
            Some((Role::Keyed(Update::Collect, None), Type::Tuple([Type::INT, container].into())))
        }
        (Op::Store, _) if first.depth == 0 || is_nested => {
            let fields = vec![Type::INT; first.path.len()].into_iter().chain([element]);
            Some((Role::Logged(first.path.len()), Type::Tuple(fields.collect())))
        }
        (Op::Put, _) if first.depth == 0 && writes.len() == touches.len() => {
            Some((Role::Keyed(Update::Last, None), element))
        }
        (Op::Accumulate(update), Type::Dict(_)) if first.depth == 0 => {
            let start = match first.stmt.args.get(3) {
                Some(&start) if writer.values.constant(start).is_some() => {
                    writer.values.constant(start).cloned().map(Start::Constant)
                }
                Some(&start) => Some(Start::Outer(
                    Some(start).filter(|&it| accesses.definitions.of(it).is_none())?,
                )),
                None => None,
            };
            let kinds = |vals: Vec<Val>| {
                vals.into_iter().map(|val| writer.ty(val).kinds()).collect::<Option<Vec<_>>>()
            };
            let terms = kinds(writes.iter().map(|it| it.stmt.args[2]).collect())
                .map(|all| all.into_iter().fold(Kinds::default(), Kinds::with));
            let (key, item) = (element.parts()[0].clone(), element.parts()[1].clone());
            let item = match update {
                Update::Fold(op) => {
                    let starts = kinds(first.stmt.args[3..].to_vec())?
                        .into_iter()
                        .fold(item.kinds()?, Kinds::with);
                    let kinds = accumulator(op, typing::results(op, starts, terms?), terms?)?;
                    // A first term is stored as it is.
                    Type::Number(Some(kinds).filter(|&it| start.is_some() || Some(it) == terms)?)
                }
                Update::Best(_) => Type::Number(terms.filter(|terms| terms.only().is_some())?),
                _ => item,
            };
            Some((Role::Keyed(update, start), Type::Tuple([key, item].into())))
        }
        (Op::Accumulate(update), _) if first.depth == 0 || is_nested => {
            let kinds = element.kinds()?;
            let is_lawful = match update {
                Update::Fold(op) => {
                    accumulator(op, kinds, kinds) == Some(kinds)
                        && typing::results(op, kinds, kinds) == kinds
                }
                _ => kinds.only().is_some() || !kinds.has(crate::Kind::Numpy(weld::Scalar::F32)),
            };
            is_lawful.then_some((Role::Table(update, first.path.len()), element))
        }
        _ => None,
    }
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

impl Target {
    pub fn is_in_place(&self) -> bool {
        matches!(self.role, Role::Owned | Role::OwnedByKey)
    }

    /// Calls `visit` with each element of a table: its number, its container and its positions.
    fn cells(
        &self,
        writer: &mut Writer,
        shape: &[Val],
        visit: &dyn Fn(&mut Writer, Val, Val, &[Val]),
    ) {
        fn along(
            writer: &mut Writer,
            shape: &[Val],
            (number, container): (Val, Val),
            positions: &[Val],
            visit: &dyn Fn(&mut Writer, Val, Val, &[Val]),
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
        let list_of = |writer: &mut Writer, item: &Type| {
            let class = writer.classes.fresh(Flavor::List);
            writer.classes.hold(class, item).expect("a new class holds anything");
            Type::List(class)
        };
        self.shape = self.measure(writer);
        self.private = match self.role {
            Role::Owned | Role::OwnedByKey => return,
            Role::Appended | Role::Logged(_) => {
                let ty = list_of(writer, &self.element);
                writer.emit(Op::NewList, &[], ty)
            }
            Role::Keyed(..) => {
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
                let op = if let Update::Fold(op) = update { op } else { crate::op::Operator::Add };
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
            let count = writer.extent(container, 0);
            writer.count(count, &[], |writer, position, _| {
                let entry = writer.load(container, &[position]);
                let fields = writer.fields(entry);
                visit(writer, fields);
                Vec::new()
            });
        };
        match &self.role {
            Role::Owned | Role::OwnedByKey => {}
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
            crate::ir::End::Jump(done, Vec::new())
        });
        let missing = writer.block(|writer| {
            let new = first(writer);
            put(writer, new);
            crate::ir::End::Jump(done, Vec::new())
        });
        crate::ir::End::Branch(has, [present, missing].into())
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

/// The obstacle for a container that fits no role.
pub fn obstacle(touches: &[&Touch], writer: &Writer) -> Obstacle {
    let is_single = |ty: &Type| {
        ty.kinds().is_some_and(|kinds| kinds.has(crate::Kind::Numpy(weld::Scalar::F32)))
    };
    let rounds = |touch: &&Touch| {
        matches!(touch.stmt.op, Op::Accumulate(Update::Fold(_)))
            && writer.classes.element(&writer.ty(touch.stmt.args[0])).any(&is_single)
    };
    if touches.iter().all(rounds) {
        Obstacle::Rounding(touches[0].root)
    } else {
        Obstacle::Shared(touches[0].root)
    }
}

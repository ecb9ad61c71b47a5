//! Cuts a program that reads some vectors in one pass, so that they may come batch by batch.
//!
//! before:  `|v, w| let k = sum(w); sum(map(v, |e| e * k)) / f64(len(v))`, where `v` is streamed
//! opening: `|w| {sum(w)}`
//! batch:   `|v, w, k, first_row| {[sum(map(v, |e| e * k))], [len(v)]}`
//! ending:  `|w, parts| sum(parts.$0) / f64(sum(parts.$1))`, on the joined vectors of all batches
//!
//! True when the streamed vectors have equal lengths, and each loop over them reads only its own row.
//! Unlike a [piece](super::pieces), a batch takes nothing for granted, and needs no count of all rows.

mod write;

use rustc_hash::FxHashMap;
use weld_data::BuilderKind;
use weld_ir::{Func, Op, Region, Stmt, Val};

use super::edit::{each_use, is_builder};
use super::{remove_dead_code, simplify};

pub struct Streamed {
    /// It takes the parameters that are not streamed, and gives a struct of what batches need besides.
    pub opening: Option<Func>,
    /// It takes the program's parameters, the opening's result, and the number of its first row. It gives
    /// a struct of vectors.
    pub batch: Func,
    /// For each of those, a builder into which its elements may be merged before the ending gets them.
    pub builders: Vec<BuilderKind>,
    /// It takes the parameters that are not streamed, and then the struct of the joined vectors.
    pub ending: Func,
}

/// Vectors with the same are aligned in each batch. Other than the streamed rows, it names the builder
/// that has made them.
type Rows = Option<Val>;

/// What a value outside all loops is to a batch.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It does not depend on the streamed vectors.
    Early,
    /// A vector of which each batch has a part.
    Part(Rows),
    Length(Rows),
    /// A builder that loops over the rows merge into. If a single loop has filled it, these are the rows of
    /// its result.
    Fed(Option<Rows>),
    /// It is known only after all batches.
    Late,
}

struct Sorted {
    func: Func,
    roles: FxHashMap<Val, Role>,
    /// For each statement, whether it runs in the batches.
    is_for_rows: Vec<bool>,
    /// The statement that has made each builder, and whether anything has merged into it since.
    builders: FxHashMap<Val, (usize, bool)>,
}

/// Nothing unless the program can be cut. `is_streamed` tells which parameters come in batches. Recurses
/// on the nesting.
pub fn stream(func: &Func, is_streamed: &[bool]) -> Option<Streamed> {
    let mut func = func.clone();
    simplify(&mut func);
    remove_dead_code(&mut func);
    let roles = func.params.iter().zip(is_streamed).flat_map(|(param, &is_streamed)| {
        param
            .ty
            .leaves()
            .iter()
            .map(move |_| if is_streamed { Role::Part(None) } else { Role::Early })
    });
    let roles = func.body.params.iter().copied().zip(roles).collect();
    let stmts = std::mem::take(&mut func.body.stmts);
    let mut sorted = Sorted { func, roles, is_for_rows: Vec::new(), builders: Default::default() };
    stmts.iter().try_for_each(|stmt| sorted.add(stmt))?;
    sorted.func.body.stmts = stmts;
    write::all(&sorted, is_streamed)
}

impl Sorted {
    fn add(&mut self, stmt: &Stmt) -> Option<()> {
        let (values, inputs) = (&self.func.values, stmt.inputs());
        let (handles, data): (Vec<_>, Vec<_>) =
            inputs.iter().partition(|&&it| is_builder(values, it));
        let roles: Vec<_> = stmt.args.iter().map(|arg| self.roles[arg]).collect();
        let own = match (&stmt.op, &roles[..]) {
            (Op::Len, &[Role::Part(rows)]) => Some(Role::Length(rows)),
            (Op::SameCount, &[Role::Length(a), Role::Length(b)]) if a == b => Some(Role::Length(a)),
            (Op::Finish, &[Role::Fed(Some(rows))]) => Some(Role::Part(rows)),
            (Op::For, &[Role::Length(rows)]) if self.is_row_loop(stmt, rows, &handles) => {
                handles.iter().try_for_each(|&handle| self.feed(handle, stmt, rows))?;
                Some(Role::Late)
            }
            _ => None,
        };
        self.is_for_rows.push(own.is_some());
        let is_early = |vals: &[Val]| vals.iter().all(|val| self.roles[val] == Role::Early);
        let role = own.unwrap_or(if is_early(&inputs) { Role::Early } else { Role::Late });
        let is_data_early = is_early(&data);
        for handle in handles.into_iter().filter(|_| own.is_none()) {
            self.builders.entry(handle).and_modify(|it| it.1 = true);
            let role = self.roles.get_mut(&handle).expect("it is defined");
            *role = match *role {
                Role::Fed(_) => Role::Fed(None),
                Role::Early if is_data_early => Role::Early,
                _ => Role::Late,
            };
        }
        if stmt.op == Op::NewBuilder {
            self.builders.insert(stmt.results[0], (self.is_for_rows.len() - 1, false));
        }
        self.roles.extend(stmt.results.iter().map(|&result| (result, role)));
        Some(())
    }

    /// Any other loop waits for the ending, which then needs its vectors whole.
    fn is_row_loop(&self, stmt: &Stmt, rows: Rows, handles: &[Val]) -> bool {
        let (body, mut fits) = (&stmt.regions[0], true);
        let index = body.params[0];
        let is_own_row = |user: &Stmt| {
            matches!((&user.op, &user.args[..]), (Op::Element | Op::Lookup, &[vector, at])
                if at == index && self.roles.get(&vector) == Some(&Role::Part(rows)))
        };
        for inner in &body.stmts {
            each_use(inner, &mut |val, user| {
                fits &= match self.roles.get(&val) {
                    _ if handles.contains(&val) => user.op == Op::Merge,
                    None => val != index || rows.is_none() || is_own_row(user),
                    Some(Role::Early) => true,
                    Some(_) => is_own_row(user),
                }
            });
        }
        let is_plain = |handle: &Val| match self.func.values.ty(*handle).as_builder() {
            Some(BuilderKind::Group(..)) => false,
            Some(BuilderKind::VecMerger(..)) => self.roles[handle] != Role::Late,
            _ => true,
        };
        fits && handles.iter().all(|handle| self.builders.contains_key(handle) && is_plain(handle))
    }

    fn feed(&mut self, handle: Val, stmt: &Stmt, rows: Rows) -> Option<()> {
        let kind = self.func.values.ty(handle).as_builder()?;
        let was_used = std::mem::replace(&mut self.builders.get_mut(&handle)?.1, true);
        let is_vector = matches!(kind, BuilderKind::Vec(_)) && !was_used;
        let own = if merges_once(&stmt.regions[0], handle) { rows } else { Some(handle) };
        // The merges of two loops would alternate from batch to batch.
        let earlier = self.roles.insert(handle, Role::Fed(is_vector.then_some(own)));
        (!matches!(earlier, Some(Role::Fed(_))) || !kind.keeps_order()).then_some(())
    }
}

fn merges_once(body: &Region, handle: Val) -> bool {
    let mut merging = body.stmts.iter().filter(|stmt| stmt.inputs().contains(&handle));
    merging.next().is_some_and(|only| only.op == Op::Merge) && merging.next().is_none()
}

//! Reduces groups as they are built, when nothing else is asked of them.
//!
//! before: `for (k, x) in rows { merge(groups, {k, x}) }; for (k, xs) in tovec(groups) { sum(xs) }`
//! after:  `for (k, x) in rows { merge(sums, {k, x}) }; for (k, s) in tovec(sums) { s }`
//!
//! True when each loop over a group cannot fail, has no use for its index, only merges into mergers,
//! and needs nothing that comes later than the groups' builder. A dictmerger has one operator, so
//! there is one for each that is used. They get the same keys in the same order, and so line up.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{BuilderKind, MergeOp, Scalar, Type};
use weld_ir::{Func, Op, Region, Stmt, Val, Values};

use super::edit::{
    Renames, Writer, each_region, each_use, forward_elements, plain, size, structure_of,
};
use super::facts::{Facts, is_costly};

/// The most statements that are copied to the merges of one builder.
const MOST_COPIED: usize = 1024;

/// How one groupbuilder is replaced.
struct Reduction {
    key: Type,
    /// The builder, its dictionary and the vector of entries.
    old: [Val; 3],
    /// The vector of one entry, where it is read.
    group: Option<Val>,
    reducers: Vec<Reducer>,
    /// What a group's length becomes.
    length: Option<Vec<Val>>,
    tables: Vec<Table>,
}

/// A loop over a group.
struct Reducer {
    body: Region,
    /// Each merger, and the leaves of what the whole group adds to it.
    totals: Vec<(Val, Vec<Val>)>,
}

/// A dictmerger.
struct Table {
    /// As in [`Reduction::old`].
    vals: [Val; 3],
    /// The leaves of an entry's value, where it is read.
    fields: Vec<Val>,
}

/// Returns whether any groupbuilder was replaced.
pub fn reduce_groups_early(func: &mut Func) -> bool {
    let reductions = plan(func);
    let mut by_val = FxHashMap::default();
    for reduction in &reductions {
        let indices = reduction.reducers.iter().map(|reducer| reducer.body.params[0]);
        let vals = reduction.old.into_iter().chain(reduction.group).chain(indices);
        by_val.extend(vals.map(|val| (val, reduction)));
    }
    if reductions.is_empty() {
        return false;
    }
    let mut renames = Renames::default();
    each_region(&mut func.body, &mut |region| {
        for stmt in std::mem::take(&mut region.stmts) {
            let subject = match stmt.op {
                Op::NewBuilder => stmt.results.first(),
                Op::For => stmt.regions[0].params.first(),
                _ => stmt.args.first(),
            };
            let out =
                Writer { values: &mut func.values, stmts: &mut region.stmts, span: stmt.span };
            match subject.and_then(|val| by_val.get(val)) {
                Some(reduction) => reduction.rewrite(stmt, out, &mut renames),
                None => region.stmts.push(stmt),
            }
        }
    });
    renames.apply_within(&mut func.body);
    true
}

fn plan(func: &mut Func) -> Vec<Reduction> {
    let is_group = |stmt: &Stmt| {
        stmt.op == Op::NewBuilder
            && matches!(func.values.ty(stmt.results[0]).as_builder(), Some(BuilderKind::Group(..)))
    };
    if !func.body.any(&is_group) {
        return Vec::new();
    }
    let mut planner = Planner {
        facts: Facts::of(func),
        users: FxHashMap::default(),
        returned: func.body.yields.iter().copied().collect(),
        times: FxHashMap::default(),
    };
    let mut handles = Vec::new();
    func.body.walk(&mut |stmt| {
        let now = planner.times.len() + 1;
        let params = stmt.regions.iter().flat_map(|region| &region.params);
        planner.times.extend(params.chain(&stmt.results).map(|&val| (val, now)));
        handles.extend(is_group(stmt).then(|| stmt.results[0]));
    });
    for stmt in &func.body.stmts {
        each_use(stmt, &mut |val, user| planner.users.entry(val).or_default().push(user));
    }
    handles.into_iter().filter_map(|handle| planner.plan(handle, &mut func.values)).collect()
}

struct Planner<'a> {
    facts: Facts,
    users: FxHashMap<Val, Vec<&'a Stmt>>,
    returned: FxHashSet<Val>,
    /// Rises with the place of a value's definition. The program's inputs have none.
    times: FxHashMap<Val, usize>,
}

impl<'a> Planner<'a> {
    /// The statements that use `val`, apart from those with the operation `except`.
    fn users(&self, val: Val, except: Option<Op>) -> Option<Vec<&'a Stmt>> {
        let users = self.users.get(&val).into_iter().flatten().copied();
        let users = users.filter(|user| Some(&user.op) != except.as_ref());
        (!self.returned.contains(&val)).then(|| users.collect())
    }

    fn only_result(&self, val: Val, except: Option<Op>, op: Op) -> Option<Val> {
        let [user] = self.users(val, except)?[..] else { return None };
        (user.op == op).then(|| user.results[0])
    }

    fn plan(&self, handle: Val, values: &mut Values) -> Option<Reduction> {
        let Some(BuilderKind::Group(key, _)) = values.ty(handle).as_builder() else { return None };
        let dict = self.only_result(handle, Some(Op::Merge), Op::Finish)?;
        let entries = self.only_result(dict, None, Op::ToVec)?;
        let group = match self.users(entries, Some(Op::Len))?[..] {
            [] => None,
            [read] if matches!(read.op, Op::Element | Op::Lookup) => read.results.last().copied(),
            _ => return None,
        };
        let (loops, is_measured) =
            group.map_or(Some((Vec::new(), true)), |g| self.loops_over(g))?;
        let copied = loops.iter().map(|stmt| size(stmt)).sum::<usize>();
        if copied * (self.users[&handle].len() - 1) > MOST_COPIED {
            return None;
        }

        let mut fields: Vec<(MergeOp, Vec<Val>)> = Vec::new();
        let mut add_fields = |op, ty, values: &mut Values| {
            let leaves = values.fresh_leaves(ty);
            match fields.iter_mut().find(|(other, _)| *other == op) {
                Some((_, fields)) => fields.extend(&leaves),
                None => fields.push((op, leaves.clone())),
            }
            leaves
        };
        let mut reducers = Vec::new();
        for stmt in loops {
            let (body, mut totals) = (&stmt.regions[0], Vec::new());
            let is_costly = body.stmts.iter().any(|inner| is_costly(inner, values));
            if is_costly || !self.facts.is_harmless(stmt, values) {
                return None;
            }
            for val in body.captures().into_iter().filter(|&val| Some(val) != group) {
                match values.ty(val).as_builder() {
                    // A dictmerger would not compensate.
                    Some(BuilderKind::Merger(ty, op)) if op != MergeOp::AccurateAdd => {
                        totals.push((val, add_fields(op, ty, values)))
                    }
                    None if self.times.get(&val) < self.times.get(&handle) => {}
                    _ => return None,
                }
            }
            reducers.push(Reducer { body: body.clone(), totals });
        }
        let is_counted = is_measured || reducers.iter().all(|reducer| reducer.totals.is_empty());
        let length = is_counted.then(|| add_fields(MergeOp::Add, Scalar::I64.into(), values));

        let table = |(op, fields): (MergeOp, Vec<Val>)| {
            let value = structure_of(fields.iter().map(|&field| values.ty(field)).collect());
            let kind = BuilderKind::DictMerger(key, value, op);
            let types = [kind.into(), kind.result(), Type::vec(kind.merged())];
            Table { vals: types.map(|ty| values.fresh(ty)), fields }
        };
        let tables = fields.into_iter().map(table).collect();
        Some(Reduction { key, old: [handle, dict, entries], group, reducers, length, tables })
    }

    /// The loops that read `group`, if they use their index for nothing else and nothing else reads
    /// it, and whether its length has another use.
    fn loops_over(&self, group: Val) -> Option<(Vec<&'a Stmt>, bool)> {
        let (lengths, reads): (Vec<_>, Vec<_>) =
            self.users(group, None)?.into_iter().partition(|user| user.op == Op::Len);
        let (mut loops, mut is_measured, mut streamed) = (Vec::new(), false, 0);
        for length in lengths {
            for user in self.users(length.results[0], None)? {
                if user.op != Op::For {
                    is_measured = true;
                    continue;
                }
                let index_users = self.users(user.regions[0].params[0], None)?;
                if index_users.iter().any(|read| read.op != Op::Element || read.args[0] != group) {
                    return None;
                }
                streamed += index_users.len();
                loops.push(user);
            }
        }
        (streamed == reads.len()).then_some((loops, is_measured))
    }
}

impl Reduction {
    fn rewrite(&self, stmt: Stmt, mut out: Writer<'_>, renames: &mut Renames) {
        let key_leaves = self.key.leaves().len();
        let mut each_table = |make: &dyn Fn([Val; 3]) -> (Vec<Val>, Val)| {
            for (args, result) in self.tables.iter().map(|table| make(table.vals)) {
                out.stmts.push(plain(stmt.op.clone(), args, vec![result], stmt.span));
            }
        };
        match stmt.op {
            Op::NewBuilder => each_table(&|[handle, ..]| (Vec::new(), handle)),
            Op::Finish => each_table(&|[handle, dict, _]| (vec![handle], dict)),
            Op::ToVec => each_table(&|[_, dict, entries]| (vec![dict], entries)),
            Op::Merge => {
                let (key, element) = stmt.args[1..].split_at(key_leaves);
                self.merge(key, element, out);
            }
            Op::Len if Some(stmt.args[0]) == self.group => {
                renames.insert_all(&stmt.results, self.length.as_deref().unwrap_or_default());
            }
            Op::Len => out.stmts.push(Stmt { args: vec![self.tables[0].vals[2]], ..stmt }),
            Op::For => {
                let index = &stmt.regions[0].params;
                let reducers = self.reducers.iter().filter(|reducer| reducer.body.params == *index);
                for (merger, total) in reducers.flat_map(|reducer| &reducer.totals) {
                    out.merge(*merger, total);
                }
            }
            // The read of an entry. The last table gives the key.
            _ => {
                for table in &self.tables {
                    let key = out.values.fresh_leaves(self.key);
                    renames.insert_all(&stmt.results, &key);
                    let (args, results) =
                        (vec![table.vals[2], stmt.args[1]], [&key[..], &table.fields].concat());
                    out.stmts.push(plain(stmt.op.clone(), args, results, stmt.span));
                }
            }
        }
    }

    /// Reduces a group of one element, and merges that into the tables.
    fn merge(&self, key: &[Val], element: &[Val], mut out: Writer<'_>) {
        let mut parts = Renames::default();
        if let Some(length) = &self.length {
            parts.insert(length[0], out.constant(1i64));
        }
        let elements = self.group.iter().map(|&group| (group, element.to_vec())).collect();
        for Reducer { body, totals } in &self.reducers {
            let (mut body, mut renames) = (body.clone(), Renames::default());
            for &(merger, _) in totals {
                renames.insert(merger, out.value(Op::NewBuilder, &[], out.values.ty(merger)));
            }
            renames.refresh_within(&mut body, out.values);
            let index = body.params[0];
            forward_elements(&mut body, index, &elements);
            out.stmts.append(&mut body.stmts);
            for (merger, total) in totals {
                let mut part = total.clone();
                parts.refresh(&mut part, out.values);
                out.stmts.push(plain(Op::Finish, vec![renames.get(*merger)], part, out.span));
            }
        }
        for table in &self.tables {
            let mut entry = [key, &table.fields].concat();
            parts.apply(&mut entry);
            out.merge(table.vals[0], &entry);
        }
    }
}

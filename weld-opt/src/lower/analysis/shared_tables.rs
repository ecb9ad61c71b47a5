//! Finds dictmergers that get the same keys in the same order, and so can be filled as one table.
//!
//! before: `for (k, x) in rows { merge(sums, {k, x}); merge(least, {k, x}) }`
//! after:  `for (k, x) in rows { merge(both, {k, {x, x}}) }; {sums, least} = split(both)`
//!
//! It is no pass, since a dictmerger of the IR has one operator for all its fields.

use std::ptr;

use rustc_hash::FxHashMap;
use weld_data::{BuilderKind, Type};
use weld_ir::{Func, Op, Region, Stmt, Val};

/// More builders than this make a further table, lest its entries be too wide to gain.
const MOST_MEMBERS: usize = 16;

#[derive(Default)]
pub struct SharedTables {
    tables: Vec<SharedTable>,
    table_of: FxHashMap<Val, usize>,
    /// For each merge into a member, the operands of the merge that takes its place, if any.
    merges: FxHashMap<*const Stmt, Option<Vec<Val>>>,
}

pub struct SharedTable {
    /// Each builder and its result, in the order in which they are finished. The name of the first
    /// builder stands for the whole table.
    pub members: Vec<(Val, Val)>,
}

/// What happens to a dictmerger. Times count the statements in program order.
struct Life<'a> {
    region: &'a Region,
    merges: Vec<Merge<'a>>,
}

struct Merge<'a> {
    stmt: &'a Stmt,
    region: &'a Region,
    time: usize,
}

/// The region and the key type of a builder, and the region and the key of each merge.
type Signature<'a> = (*const Region, Type, Vec<(*const Region, &'a [Val])>);

struct Survey<'a> {
    func: &'a Func,
    time: usize,
    lives: FxHashMap<Val, Life<'a>>,
    /// Builders with the same signature, each with its result.
    alike: Vec<Vec<(Val, Val)>>,
    signatures: FxHashMap<Signature<'a>, usize>,
}

impl SharedTables {
    pub fn of(func: &Func) -> SharedTables {
        let (lives, signatures) = Default::default();
        let mut survey = Survey { func, time: 0, lives, alike: Vec::new(), signatures };
        survey.region(&func.body);
        let mut shared = SharedTables::default();
        for members in survey.alike.iter().flat_map(|alike| alike.chunks(MOST_MEMBERS)) {
            let lives: Vec<_> = members.iter().map(|(builder, _)| &survey.lives[builder]).collect();
            let times = |site: usize| lives.iter().map(move |life| life.merges[site].time);
            let sites = lives[0].merges.len();
            if members.len() < 2 || (1..sites).any(|site| times(site - 1).max() > times(site).min())
            {
                continue;
            }
            let key_end = 1 + survey.key_leaves(members[0].0);
            for site in 0..sites {
                let merges = lives.iter().map(|life| &life.merges[site]);
                let mut operands = lives[0].merges[site].stmt.args[..key_end].to_vec();
                operands.extend(merges.clone().flat_map(|merge| &merge.stmt.args[key_end..]));
                for merge in merges {
                    let is_last = Some(merge.time) == times(site).max();
                    shared.merges.insert(merge.stmt, is_last.then(|| operands.clone()));
                }
            }
            shared
                .table_of
                .extend(members.iter().map(|&(builder, _)| (builder, shared.tables.len())));
            shared.tables.push(SharedTable { members: members.to_vec() });
        }
        shared
    }

    pub fn table_of(&self, builder: Val) -> Option<&SharedTable> {
        self.table_of.get(&builder).map(|&number| &self.tables[number])
    }

    /// Whether another builder stands for this one until it is finished.
    pub fn is_hidden(&self, builder: Val) -> bool {
        self.table_of(builder).is_some_and(|table| table.members[0].0 != builder)
    }

    /// The operands of a merge as it is carried out. None if a later merge does that.
    pub fn operands<'a>(&'a self, merge: &'a Stmt) -> Option<&'a [Val]> {
        self.merges.get(&ptr::from_ref(merge)).map_or(Some(&merge.args[..]), Option::as_deref)
    }
}

impl<'a> Survey<'a> {
    fn region(&mut self, region: &'a Region) {
        for stmt in &region.stmts {
            self.time += 1;
            match stmt.op {
                Op::NewBuilder if self.key_leaves(stmt.results[0]) > 0 => {
                    self.lives.insert(stmt.results[0], Life { region, merges: Vec::new() });
                }
                Op::Merge if let Some(life) = self.lives.get_mut(&stmt.args[0]) => {
                    life.merges.push(Merge { stmt, region, time: self.time });
                }
                Op::Finish => self.finish(stmt.args[0], stmt.results[0], region),
                _ => stmt.regions.iter().for_each(|inner| self.region(inner)),
            }
        }
    }

    /// A builder that is finished under its first name was never moved. With all merges in inner
    /// regions, builders of one signature are all made before the first and finished after the last.
    fn finish(&mut self, builder: Val, result: Val, region: &'a Region) {
        let Some(life) = self.lives.get(&builder).filter(|life| ptr::eq(life.region, region))
        else {
            return;
        };
        if life.merges.is_empty() || life.merges.iter().any(|merge| ptr::eq(merge.region, region)) {
            return;
        }
        let (key_type, _) = self.func.values.ty(result).as_dict().expect("it gives a dictionary");
        let key = 1..1 + key_type.leaves().len();
        let sites =
            life.merges.iter().map(|it| (ptr::from_ref(it.region), &it.stmt.args[key.clone()]));
        let number =
            *self.signatures.entry((region, key_type, sites.collect())).or_insert(self.alike.len());
        self.alike.resize(self.alike.len().max(number + 1), Vec::new());
        self.alike[number].push((builder, result));
    }

    /// Zero unless it is a dictmerger.
    fn key_leaves(&self, builder: Val) -> usize {
        match self.func.values.ty(builder).as_builder() {
            Some(BuilderKind::DictMerger(key, ..)) => key.leaves().len(),
            _ => 0,
        }
    }
}

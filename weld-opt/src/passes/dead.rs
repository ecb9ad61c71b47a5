//! Removes what neither the result nor any failure depends on.
//!
//! That covers unused statements, builders whose result is unused along with their merges, loops
//! and branches that are left empty, and single results of a branch or parts of an `iterate`'s
//! state. Evaluation is strict, so whatever can fail stays, with everything that it needs.

use weld_ir::{Func, Op, Region, Stmt, Val, Values};

use super::edit::retain_flagged;
use super::facts::Facts;

pub fn remove_dead_code(func: &mut Func) {
    let mut needs = Needs {
        facts: Facts::of(func),
        values: &func.values,
        latest: vec![None; func.values.count()],
        links: Vec::new(),
        roots: func.body.yields.iter().map(|val| val.index()).collect(),
    };
    needs.add_region(&func.body, None);
    let live = needs.reached();
    sweep(&mut func.body, &live, &mut func.values.count());
}

/// What each thing needs. The things are the values, then the statements in program order.
struct Needs<'a> {
    facts: Facts,
    values: &'a Values,
    /// For each thing, the start of its list in `links`.
    latest: Vec<Option<u32>>,
    /// A thing that is needed, and the rest of the list.
    links: Vec<(usize, Option<u32>)>,
    roots: Vec<usize>,
}

impl Needs<'_> {
    fn add(&mut self, user: usize, needed: usize) {
        let rest = self.latest[user].replace(self.links.len() as u32);
        self.links.push((needed, rest));
    }

    fn add_vals<'v>(&mut self, user: usize, needed: impl IntoIterator<Item = &'v Val>) {
        needed.into_iter().for_each(|val| self.add(user, val.index()));
    }

    fn add_region(&mut self, region: &Region, holder: Option<usize>) {
        for stmt in &region.stmts {
            let id = self.latest.len();
            self.latest.push(None);
            if let Some(holder) = holder {
                self.add(id, holder);
            }
            // An `iterate` may not end, even when its result is known without running it.
            if self.facts.fails(stmt, self.values) || stmt.op == Op::Iterate {
                self.roots.push(id);
            }
            self.add_operands(stmt, id);
            stmt.regions.iter().for_each(|inner| self.add_region(inner, Some(id)));
        }
    }

    fn add_operands(&mut self, stmt: &Stmt, id: usize) {
        stmt.results.iter().for_each(|result| self.add(result.index(), id));
        let regions = &stmt.regions;
        match stmt.op {
            Op::If => {
                self.add_vals(id, &stmt.args);
                for (k, result) in stmt.results.iter().enumerate() {
                    self.add_vals(result.index(), regions.iter().map(|branch| &branch.yields[k]));
                }
            }
            Op::Iterate => {
                let body = &regions[0];
                self.add_vals(id, body.yields.last());
                for (k, result) in stmt.results.iter().enumerate() {
                    self.add_vals(body.params[k].index(), [result]);
                    self.add_vals(result.index(), [&stmt.args[k], &body.yields[k]]);
                }
            }
            _ => {
                self.add_vals(id, &stmt.args);
                self.add_vals(id, regions.iter().flat_map(|region| &region.yields));
                if matches!(stmt.op, Op::Merge | Op::Fold(_)) {
                    self.add(stmt.args[0].index(), id);
                }
            }
        }
    }

    fn reached(mut self) -> Vec<bool> {
        let mut live = vec![false; self.latest.len()];
        while let Some(thing) = self.roots.pop() {
            live[thing] = true;
            let mut link = self.latest[thing].take();
            while let Some(at) = link {
                let (needed, rest) = self.links[at as usize];
                self.roots.push(needed);
                link = rest;
            }
        }
        live
    }
}

fn sweep(region: &mut Region, live: &[bool], next_id: &mut usize) {
    region.stmts.retain_mut(|stmt| {
        let is_live = live[*next_id];
        *next_id += 1;
        stmt.regions.iter_mut().for_each(|inner| sweep(inner, live, next_id));
        if matches!(stmt.op, Op::If | Op::Iterate) {
            let kept: Vec<_> = stmt.results.iter().map(|result| live[result.index()]).collect();
            retain_results(stmt, kept);
        }
        is_live
    });
}

/// Keeps the flagged results of an `If`, or the flagged parts of an `Iterate`'s state.
pub fn retain_results(stmt: &mut Stmt, mut kept: Vec<bool>) {
    retain_flagged(&mut stmt.results, &kept);
    if stmt.op == Op::Iterate {
        retain_flagged(&mut stmt.args, &kept);
        retain_flagged(&mut stmt.regions[0].params, &kept);
        kept.push(true);
    }
    stmt.regions.iter_mut().for_each(|region| retain_flagged(&mut region.yields, &kept));
}

//! Carries out a plan. The merges into vectors that are no longer read are left as dead code.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use weld_ir::{Op, Region, Span, Stmt, Val, Values};

use super::plan::{Group, Nest, Plan};
use super::survey::Survey;
use crate::passes::edit::{Elements, Renames, forward_elements};

pub struct Rewriter<'a> {
    values: &'a mut Values,
    sources: &'a mut FxHashMap<Val, Vec<Span>>,
    survey: &'a Survey,
    nests: FxHashMap<usize, Vec<Nest>>,
    /// The vector that each builder gives.
    vectors: FxHashMap<Val, Val>,
    stmts: Vec<Option<Stmt>>,
    /// The source loops of the group at hand, and the statements that take what it builds.
    spans: Vec<Span>,
    trailers: Vec<Stmt>,
}

impl<'a> Rewriter<'a> {
    /// Returns the new statements, each with whether it was joined from several.
    pub fn run(
        stmts: Vec<Stmt>,
        mut plan: Plan,
        survey: &'a Survey,
        values: &'a mut Values,
        sources: &'a mut FxHashMap<Val, Vec<Span>>,
    ) -> Vec<(Stmt, bool)> {
        let mut rewriter = Rewriter {
            values,
            sources,
            survey,
            nests: plan.nests,
            vectors: survey.vectors.iter().map(|(&val, vector)| (vector.handle, val)).collect(),
            stmts: stmts.into_iter().map(Some).collect(),
            spans: Vec::new(),
            trailers: Vec::new(),
        };
        let mut out = Vec::new();
        for node in plan.order {
            let is_joined = |group: &Group| {
                group.members.len() > 1 || rewriter.nests.contains_key(&group.members[0])
            };
            match plan.groups.remove(&node).filter(is_joined) {
                Some(group) => out.push((rewriter.join(group), true)),
                None if survey.nodes[node].stmts.is_empty() => {}
                None => out.push((rewriter.take(node), false)),
            }
            out.extend(rewriter.trailers.drain(..).map(|stmt| (stmt, false)));
        }
        out
    }

    fn take(&mut self, node: usize) -> Stmt {
        let mut stmts =
            self.survey.nodes[node].stmts.iter().filter_map(|&at| self.stmts[at].take());
        let stmt = stmts.next().expect("each node is taken once");
        self.trailers.extend(stmts);
        stmt
    }

    fn join(&mut self, group: Group) -> Stmt {
        let first = self.survey.nodes[group.members[0]].stmts[0];
        if self.stmts[first].as_ref().is_some_and(|stmt| stmt.op == Op::If) {
            return self.join_branches(group);
        }
        let args = vec![group.operand];
        let body = self.join_bodies(group);
        let spans = std::mem::take(&mut self.spans);
        let span = spans[0];
        self.sources.insert(body.params[0], spans);
        Stmt { op: Op::For, args, results: Vec::new(), regions: vec![body], span }
    }

    fn join_branches(&mut self, mut group: Group) -> Stmt {
        group.members.sort_unstable();
        let mut joined = self.take(group.members[0]);
        for &member in &group.members[1..] {
            let stmt = self.take(member);
            joined.results.extend(stmt.results);
            for (region, other) in joined.regions.iter_mut().zip(stmt.regions) {
                region.stmts.extend(other.stmts);
                region.yields.extend(other.yields);
            }
        }
        for region in &mut joined.regions {
            let mut renames = Renames::default();
            renames.insert_all(&joined.results, &region.yields);
            renames.apply_within(region);
        }
        joined
    }

    fn join_bodies(&mut self, mut group: Group) -> Region {
        group.members.sort_unstable();
        let (mut joined, mut elements) = (Region::default(), Elements::default());
        for member in group.members {
            let mut stmt = self.take(member);
            let mut body = stmt.regions.swap_remove(0);
            self.spans
                .extend(self.sources.remove(&body.params[0]).unwrap_or_else(|| vec![stmt.span]));
            if joined.params.is_empty() {
                joined.params.clone_from(&body.params);
            }
            forward_elements(&mut body, joined.params[0], &elements);
            for merge in body.stmts.iter().filter(|stmt| stmt.op == Op::Merge) {
                if let Some(&vector) = self.vectors.get(&merge.args[0]) {
                    elements.insert(vector, merge.args[1..].to_vec());
                }
            }
            for nest in self.nests.remove(&member).unwrap_or_default() {
                self.nest(&mut body, nest);
            }
            joined.stmts.append(&mut body.stmts);
        }
        joined
    }

    fn nest(&mut self, producer: &mut Region, Nest { vector, group }: Nest) {
        let survey = self.survey;
        let source = &survey.vectors[&vector];
        let reads = group.members.iter().flat_map(|&member| &survey.nodes[member].reads);
        let in_step = (reads.map(|read| read.0).chain([vector]))
            .filter_map(|read| survey.vectors.get(&read))
            .filter(|other| other.rhythm == source.rhythm);
        let queues = in_step.map(|other| (other.handle, VecDeque::new())).collect();
        let body = self.join_bodies(group);
        self.splice(producer, &mut Consumer { body, sites_left: source.sites, queues });
    }

    /// Puts the consumer wherever one more element of each vector that it reads has been merged.
    fn splice(&mut self, region: &mut Region, consumer: &mut Consumer) {
        for mut stmt in std::mem::take(&mut region.stmts) {
            stmt.regions.iter_mut().for_each(|inner| self.splice(inner, consumer));
            let mut is_complete = false;
            if stmt.op == Op::Merge
                && let Some(queue) = consumer.queues.get_mut(&stmt.args[0])
            {
                queue.push_back(stmt.args[1..].to_vec());
                is_complete = consumer.queues.values().all(|queue| !queue.is_empty());
            }
            region.stmts.push(stmt);
            if is_complete {
                let elements = (consumer.queues.iter_mut())
                    .filter_map(|(handle, queue)| Some((self.vectors[handle], queue.pop_front()?)))
                    .collect();
                consumer.sites_left -= 1;
                let mut body = match consumer.sites_left {
                    0 => std::mem::take(&mut consumer.body),
                    _ => self.copy(&consumer.body),
                };
                let index = body.params[0];
                forward_elements(&mut body, index, &elements);
                region.stmts.append(&mut body.stmts);
            }
        }
    }

    fn copy(&mut self, original: &Region) -> Region {
        let (mut copy, mut renames) = (original.clone(), Renames::default());
        renames.refresh_within(&mut copy, self.values);
        original.walk(&mut |stmt| {
            if let (Op::For, [body]) = (&stmt.op, &stmt.regions[..])
                && let Some(spans) = self.sources.get(&body.params[0]).cloned()
            {
                self.sources.insert(renames.get(body.params[0]), spans);
            }
        });
        copy
    }
}

/// A loop body on its way to the merges of its producer.
struct Consumer {
    body: Region,
    sites_left: usize,
    /// By builder, the elements that were merged and not yet consumed.
    queues: FxHashMap<Val, VecDeque<Vec<Val>>>,
}

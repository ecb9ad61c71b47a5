//! Decides which loops and branches of one region become one, and in what order all then runs.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_ir::{Op, Region, Val, Values};

use super::domains::Domains;
use super::graph::{Edge, Graph, Obstacle};
use super::survey::{Handover, Link, Survey};
use crate::passes::edit::is_builder;
use crate::passes::notes::{FusionNotes, Reason, Relation, Unfused};

/// The most statements in a fused loop. Code generation is superlinear in the size of a function.
const LARGEST_LOOP: usize = 4096;
/// The most regions within each other that putting a consumer into its producer may give.
const DEEPEST_NEST: usize = 64;
/// The most statements that are added by copying a consumer to each merge of its producer.
const MOST_COPIED: usize = 256;
/// How many earlier loops of its length a loop tries to join.
const SIBLINGS_TRIED: usize = 8;

/// Loops that share one index, or branches that share one condition.
pub struct Group {
    /// Nodes, in any order.
    pub members: Vec<usize>,
    /// The count or the condition.
    pub operand: Val,
    size: usize,
    calls_host: bool,
}

/// Loops that run at each merge into a filtered or flattened vector.
pub struct Nest {
    pub vector: Val,
    pub group: Group,
}

pub struct Plan {
    /// Nodes. Each stands for itself, or for the group that it leads.
    pub order: Vec<usize>,
    pub groups: FxHashMap<usize, Group>,
    /// By the node of the producer.
    pub nests: FxHashMap<usize, Vec<Nest>>,
    pub is_change: bool,
}

/// Where a loop that was nested stands within its outermost producer.
#[derive(Clone, Copy)]
struct Placement {
    depth: usize,
    copies: usize,
}

pub struct Planner<'a> {
    survey: &'a Survey,
    domains: &'a Domains,
    graph: Graph<Link>,
    /// The nodes of loops and of branches, in program order.
    loops: Vec<usize>,
    branches: Vec<usize>,
    plan: Plan,
    placements: FxHashMap<usize, Placement>,
    /// Why a consumer is not with a producer, by their nodes.
    refusals: FxHashMap<(usize, usize), Reason>,
    /// Loops that are not with the sibling before them.
    apart: Vec<(usize, usize, Reason)>,
}

impl<'a> Planner<'a> {
    pub fn new(
        region: &Region,
        values: &Values,
        survey: &'a Survey,
        graph: Graph<Link>,
        domains: &'a Domains,
    ) -> Self {
        let (mut loops, mut branches, mut groups) = (Vec::new(), Vec::new(), FxHashMap::default());
        for (id, node) in survey.nodes.iter().enumerate() {
            let Some(stmt) = node.stmts.first().map(|&at| &region.stmts[at]) else { continue };
            match stmt.op {
                Op::For => loops.push(id),
                Op::If if !stmt.results.iter().any(|&val| is_builder(values, val)) => {
                    branches.push(id)
                }
                _ => continue,
            }
            let (operand, size, calls_host) = (stmt.args[0], node.size, node.calls_host);
            groups.insert(id, Group { members: vec![id], operand, size, calls_host });
        }
        let plan =
            Plan { order: Vec::new(), groups, nests: FxHashMap::default(), is_change: false };
        let (placements, refusals, apart) = Default::default();
        Planner { survey, domains, graph, loops, branches, plan, placements, refusals, apart }
    }

    /// What saves storing a vector comes first, since each join can rule out others.
    pub fn plan(mut self, region: &Region, notes: &mut FusionNotes) -> Plan {
        self.join_maps_with_consumers();
        self.nest_consumers_of_filters();
        self.join_siblings();
        self.join_branches();
        self.explain(region, notes);
        Plan { order: self.graph.order(), ..self.plan }
    }

    fn join_maps_with_consumers(&mut self) {
        for consumer in self.loops.clone() {
            for (vector, _) in &self.survey.nodes[consumer].reads {
                if let Some(vector) = self.survey.vectors.get(vector).filter(|vector| vector.is_map)
                    && let Err(reason) = self.join_loops(vector.producer, consumer)
                {
                    self.refusals.insert((vector.producer, consumer), reason);
                }
            }
        }
    }

    /// Gives the groups of two loops one index.
    fn join_loops(&mut self, a: usize, b: usize) -> Result<(), Reason> {
        let (a, b) = (self.graph.leader(a), self.graph.leader(b));
        if a == b {
            return Ok(());
        }
        let counts = [a, b].map(|node| self.plan.groups[&node].operand);
        let count = self.domains.common(counts[0], counts[1]).ok_or(Reason::DifferentLength)?;
        self.check_size(a, self.plan.groups[&b].size)?;
        let survey = self.survey;
        let check = survey.definer(count).filter(|_| !counts.contains(&count));
        let after =
            check.map(|node| (node, Link::Barrier(Reason::NeedsResult(survey.nodes[node].span))));
        let joined = self.graph.join(a, b, after, |edge| {
            matches!(edge.label, Link::Stream(vector) if survey.vectors[&vector].is_map)
                && !self.placements.contains_key(&edge.from)
        });
        let leader = joined.map_err(|obstacle| self.reason(obstacle))?;
        self.unite(a, b, leader, count);
        Ok(())
    }

    fn check_size(&self, leader: usize, added: usize) -> Result<(), Reason> {
        let fits = self.plan.groups[&leader].size + added <= LARGEST_LOOP;
        if fits { Ok(()) } else { Err(Reason::TooLarge) }
    }

    fn take_pair(&mut self, a: usize, b: usize) -> [Group; 2] {
        self.plan.is_change = true;
        [a, b].map(|node| self.plan.groups.remove(&node).expect("a leader has a group"))
    }

    fn unite(&mut self, a: usize, b: usize, leader: usize, operand: Val) {
        let mut pair = self.take_pair(a, b);
        pair.sort_by_key(|group| group.members.len());
        let [small, mut large] = pair;
        large.members.extend(small.members);
        let (size, calls_host) = (small.size + large.size, small.calls_host || large.calls_host);
        self.plan.groups.insert(leader, Group { operand, size, calls_host, ..large });
    }

    /// The leaders of the groups of loops, each with its first loop, in program order.
    fn loop_groups(&mut self) -> Vec<(usize, usize)> {
        let mut seen = FxHashSet::default();
        let leaders = self.loops.iter().map(|&node| (self.graph.leader(node), node));
        leaders.filter(|&(leader, _)| seen.insert(leader)).collect()
    }

    fn nest_consumers_of_filters(&mut self) {
        // A group's producer comes before it, so each is still a leader when its turn comes.
        for (leader, _) in self.loop_groups() {
            let count = self.plan.groups[&leader].operand;
            if let Some(&vector) = self.survey.lengths.get(&count)
                && let Err(reason) = self.nest(leader, vector)
            {
                let producer = self.survey.vectors[&vector].producer;
                let members = &self.plan.groups[&leader].members;
                self.refusals.extend(members.iter().map(|&member| ((producer, member), reason)));
            }
        }
    }

    /// Moves a group whose count is the length of `vector` to where that vector is merged into.
    fn nest(&mut self, consumer: usize, vector: Val) -> Result<(), Reason> {
        let survey = self.survey;
        let source = &survey.vectors[&vector];
        let is_in_step =
            |other| survey.vectors.get(&other).is_some_and(|v| v.rhythm == source.rhythm);
        for &member in &self.plan.groups[&consumer].members {
            let node = &survey.nodes[member];
            let mut is_at_hand = |read| {
                let producer = survey.vectors.get(&read).map(|vector| vector.producer);
                is_in_step(read) || producer.is_some_and(|node| self.graph.leader(node) == consumer)
            };
            let other_read = node.reads.iter().find(|read| !is_at_hand(read.0)).map(|read| read.1);
            if let Some(span) = node.index_use.or(other_read) {
                return Err(Reason::IndexAfterFilter(span));
            }
        }

        let outer = self.placements.get(&source.producer).copied();
        let outer = outer.unwrap_or(Placement { depth: 0, copies: 1 });
        // Of the producer's and the consumer's loop, only one is left.
        let (depth, copies) = (outer.depth + source.depth - 1, outer.copies * source.sites);
        let Group { size, ref members, .. } = self.plan.groups[&consumer];
        let is_too_deep = |&member: &usize| depth + survey.nodes[member].depth > DEEPEST_NEST;
        if members.iter().any(is_too_deep) || size * (copies - 1) > MOST_COPIED {
            return Err(Reason::TooLarge);
        }
        let producer = self.graph.leader(source.producer);
        self.check_size(producer, size * copies)?;
        let joined = self.graph.join(
            producer,
            consumer,
            None,
            |edge| matches!(edge.label, Link::Stream(read) | Link::Count(read) if is_in_step(read)),
        );
        let leader = joined.map_err(|obstacle| self.reason(obstacle))?;

        let [mut outer, group] = self.take_pair(producer, consumer);
        outer.size += size * copies;
        outer.calls_host |= group.calls_host;
        self.placements
            .extend(group.members.iter().map(|&node| (node, Placement { depth, copies })));
        self.plan.groups.insert(leader, outer);
        self.plan.nests.entry(source.producer).or_default().push(Nest { vector, group });
        Ok(())
    }

    /// Takes the loops by stage: first all that wait for no other, then those that wait only for
    /// these, and so on. In program order, a late loop would hold back an early one that it joins.
    fn join_siblings(&mut self) {
        let mut groups = self.loop_groups();
        let leaders: FxHashSet<_> = groups.iter().map(|&(leader, _)| leader).collect();
        let stages = self.graph.depths(|node| leaders.contains(&node));
        groups.sort_by_key(|&(leader, _)| stages[leader]);

        let mut by_domain: FxHashMap<Val, Vec<usize>> = FxHashMap::default();
        let mut over_inputs = FxHashMap::default();
        for (leader, first) in groups {
            let domain = self.domains.root(self.plan.groups[&leader].operand);
            let siblings = by_domain.entry(domain).or_default();
            let mut nearest = None;
            let is_joined = siblings.iter().rev().take(SIBLINGS_TRIED).any(|&sibling| {
                let refusal = self.join_sibling(sibling, first).err();
                nearest = nearest.or(refusal.map(|reason| (sibling, first, reason)));
                refusal.is_none()
            });
            if !is_joined {
                siblings.push(first);
                // Only loops over inputs that could run side by side lack no more than a `zip`.
                let count = self.survey.definer(self.plan.groups[&leader].operand);
                let is_over_input =
                    count.is_some_and(|node| self.survey.nodes[node].is_given_length);
                let beside = is_over_input.then(|| over_inputs.insert(stages[leader], first));
                let unzipped = beside.flatten().map(|node| (node, first, Reason::DifferentLength));
                self.apart.extend(nearest.or(unzipped));
            }
        }
    }

    fn join_sibling(&mut self, a: usize, b: usize) -> Result<(), Reason> {
        let calls_host = [a, b].map(|node| self.plan.groups[&self.graph.leader(node)].calls_host);
        if calls_host[0] == calls_host[1] { self.join_loops(a, b) } else { Err(Reason::CallsHost) }
    }

    /// Joins branches on one condition, so that the loops and filters in them can meet.
    fn join_branches(&mut self) {
        let mut latest = FxHashMap::default();
        for branch in std::mem::take(&mut self.branches) {
            let Group { operand, size, .. } = self.plan.groups[&branch];
            let Some(earlier) = latest.insert(operand, branch) else { continue };
            let earlier = self.graph.leader(earlier);
            if self.check_size(earlier, size).is_ok()
                && let Ok(leader) = self.graph.join(earlier, branch, None, |_| true)
            {
                self.unite(earlier, branch, leader, operand);
            }
        }
    }

    fn reason(&self, obstacle: Obstacle<Link>) -> Reason {
        match obstacle {
            Obstacle::Direct(Edge {
                label: Link::Stored(reason) | Link::Barrier(reason), ..
            })
            | Obstacle::Detour(Edge { label: Link::Barrier(reason), .. }) => reason,
            Obstacle::Direct(Edge {
                label: Link::Stream(vector) | Link::Count(vector), ..
            }) => Reason::NeedsLength(self.survey.vectors[&vector].span),
            Obstacle::Detour(edge) => Reason::NeedsResult(self.survey.nodes[edge.to].span),
            Obstacle::OutOfSteps => Reason::TooLarge,
        }
    }

    fn explain(&mut self, region: &Region, notes: &mut FusionNotes) {
        let (survey, graph) = (self.survey, &mut self.graph);
        let (mut stored, mut pairs) = (FxHashSet::default(), FxHashSet::default());
        for &Handover { vector, built, from, to, user, link } in &survey.handovers {
            let reason = match link {
                Link::Stored(reason) => reason,
                Link::Stream(_) => {
                    *self.refusals.get(&(from, to)).unwrap_or(&Reason::DifferentLength)
                }
                Link::Count(_) | Link::Barrier(_) => continue,
            };
            let (producer, reader) = (graph.leader(from), graph.leader(to));
            if producer != reader && stored.insert((vector, reader)) {
                pairs.insert((producer, reader));
                let second = notes.step_around(&region.stmts[survey.nodes[to].stmts[0]], user);
                notes.unfused.push(Unfused {
                    first: built,
                    second,
                    relation: Relation::Stored,
                    reason,
                });
            }
        }
        // Where one loop waits for another through a stored vector, that has its own note.
        let apart = self.apart.iter().filter(|note| !matches!(note.2, Reason::NeedsResult(_)));
        for &(first, second, reason) in apart {
            let leaders = (graph.leader(first), graph.leader(second));
            if leaders.0 != leaders.1 && pairs.insert(leaders) {
                let [first, second] = [first, second].map(|node| survey.nodes[node].span);
                notes.unfused.push(Unfused { first, second, relation: Relation::Siblings, reason });
            }
        }
    }
}

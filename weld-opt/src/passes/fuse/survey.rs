//! Reads one region into what the planner works on: its dependences, loops and vectors.

use rustc_hash::FxHashMap;
use weld_data::BuilderKind;
use weld_ir::{Op, Region, Span, Stmt, Val, Values};

use super::graph::Graph;
use crate::passes::builds::Build;
use crate::passes::edit::{depth, each_use, is_builder, size};
use crate::passes::facts::{Facts, holds};
use crate::passes::notes::Reason;

/// Why one statement follows another.
#[derive(Clone, Copy)]
pub enum Link {
    /// A loop reads this vector at its own index.
    Stream(Val),
    /// A loop's count is the length of this vector.
    Count(Val),
    /// The vector must be stored.
    Stored(Reason),
    Barrier(Reason),
}

/// A vector that one loop of the region builds.
pub struct Vector {
    pub handle: Val,
    /// The loop's node.
    pub producer: usize,
    /// Whether each iteration merges exactly once.
    pub is_map: bool,
    /// The same for vectors that are merged into in step.
    pub rhythm: usize,
    pub sites: usize,
    /// That of the deepest merge.
    pub depth: usize,
    /// That of its `Finish`.
    pub span: Span,
}

/// A statement of the region, or else a point that the statements which can fail must come before.
#[derive(Default)]
pub struct Node {
    /// The position of the statement, then of those that only take what a loop has built: each
    /// `Finish`, and each `Len` of a finished vector.
    pub stmts: Vec<usize>,
    pub span: Span,
    pub size: usize,
    pub depth: usize,
    pub calls_host: bool,
    /// The vectors that a loop reads at its index.
    pub reads: Vec<(Val, Span)>,
    /// Another use that it has for its index.
    pub index_use: Option<Span>,
    /// Whether it is the length of a vector that the region is given, or a check of such lengths.
    pub is_given_length: bool,
}

/// A use of a vector that a loop of the region builds.
pub struct Handover {
    pub vector: Val,
    /// The place of its `Finish`.
    pub built: Span,
    /// The nodes that build it and use it.
    pub from: usize,
    pub to: usize,
    pub user: Span,
    pub link: Link,
}

pub struct Survey {
    pub nodes: Vec<Node>,
    pub vectors: FxHashMap<Val, Vector>,
    /// For each length that is taken of one of `vectors`, that vector.
    pub lengths: FxHashMap<Val, Val>,
    pub handovers: Vec<Handover>,
    /// The node that defines each value, and what other nodes get from it.
    definers: FxHashMap<Val, (usize, Gives)>,
}

/// The place of a loop's product is that of its `Finish`, since the loop may have many others.
#[derive(Clone, Copy)]
enum Gives {
    Vector(Span),
    Length,
    Reduction(Span),
    Other,
}

impl Survey {
    pub fn of(region: &Region, values: &Values, facts: &Facts) -> (Survey, Graph<Link>) {
        let (vectors, lengths, handovers, definers) = Default::default();
        let survey = Survey { nodes: Vec::new(), vectors, lengths, handovers, definers };
        let mut surveyor = Surveyor {
            region,
            values,
            facts,
            survey,
            graph: Graph::new(),
            last_users: FxHashMap::default(),
            failures: Vec::new(),
            gate: None,
        };
        let mut builds = Build::all_in(region, values).into_iter().peekable();
        let mut rhythms = FxHashMap::default();
        let has_iterate = region.stmts.iter().any(|stmt| facts.may_not_end(stmt));
        for (at, stmt) in region.stmts.iter().enumerate() {
            let node = match surveyor.owner(stmt) {
                Some(owner) => owner,
                None => surveyor.add(stmt, has_iterate && facts.can_fail(stmt, values)),
            };
            surveyor.survey.nodes[node].stmts.push(at);
            surveyor.define_results(stmt, node);
            if let Some(build) = builds.next_if(|build| std::ptr::eq(build.finish, stmt))
                && let (Some(vector), Some(_)) = (build.vector(), build.producer(region))
            {
                let next_rhythm = rhythms.len();
                let built = Vector {
                    handle: build.handle,
                    producer: node,
                    is_map: build.is_map(),
                    rhythm: *rhythms.entry(build.rhythm()).or_insert(next_rhythm),
                    sites: build.sites.len(),
                    depth: build.sites.iter().map(|site| site.depth).max().unwrap_or(0),
                    span: stmt.span,
                };
                surveyor.survey.vectors.insert(vector, built);
            }
        }
        (surveyor.survey, surveyor.graph)
    }

    pub fn definer(&self, val: Val) -> Option<usize> {
        self.definers.get(&val).map(|&(node, _)| node)
    }
}

struct Surveyor<'a> {
    region: &'a Region,
    values: &'a Values,
    facts: &'a Facts,
    survey: Survey,
    graph: Graph<Link>,
    /// For each builder, the latest node to touch it.
    last_users: FxHashMap<Val, usize>,
    /// The nodes that can fail and are not yet before `gate`.
    failures: Vec<usize>,
    gate: Option<usize>,
}

impl Surveyor<'_> {
    /// The node of the loop whose product `stmt` merely takes.
    fn owner(&self, stmt: &Stmt) -> Option<usize> {
        match stmt.op {
            Op::Finish => {
                self.last_users.get(&stmt.args[0]).copied().filter(|&node| {
                    self.region.stmts[self.survey.nodes[node].stmts[0]].op == Op::For
                })
            }
            Op::Len => self.survey.vectors.get(&stmt.args[0]).map(|vector| vector.producer),
            _ => None,
        }
    }

    fn define_results(&mut self, stmt: &Stmt, node: usize) {
        let gives = match stmt.op {
            Op::Finish => match self.values.ty(stmt.args[0]).as_builder() {
                Some(BuilderKind::Vec(_)) => Gives::Vector(stmt.span),
                _ => Gives::Reduction(stmt.span),
            },
            Op::Len if self.survey.vectors.contains_key(&stmt.args[0]) => {
                self.survey.lengths.insert(stmt.results[0], stmt.args[0]);
                Gives::Length
            }
            _ => Gives::Other,
        };
        for &result in &stmt.results {
            if is_builder(self.values, result) {
                self.last_users.insert(result, node);
            } else {
                self.survey.definers.insert(result, (node, gives));
            }
        }
    }

    fn add_node(&mut self, node: Node) -> usize {
        self.survey.nodes.push(node);
        self.graph.add_node()
    }

    fn add(&mut self, stmt: &Stmt, can_fail: bool) -> usize {
        let span = stmt.span;
        let gate = if self.facts.may_not_end(stmt) { self.gate(span) } else { None };
        let calls_host = holds(stmt, &|inner| matches!(inner.op, Op::Cudf { .. }));
        let (size, depth) = (size(stmt), depth(stmt));
        let mut definers = stmt.args.iter().map(|&arg| self.survey.definer(arg));
        let is_given_length = match stmt.op {
            Op::Len => definers.all(|node| node.is_none()),
            Op::SameCount => definers.flatten().any(|node| self.survey.nodes[node].is_given_length),
            _ => false,
        };
        let id = self.add_node(Node {
            span,
            size,
            depth,
            calls_host,
            is_given_length,
            ..Node::default()
        });
        if let Some(gate) = gate {
            self.graph.add_edge(gate, id, Link::Barrier(Reason::MayNotEnd(span)));
        }
        if can_fail {
            self.failures.push(id);
        }

        let index = (stmt.op == Op::For).then(|| stmt.regions[0].params[0]);
        each_use(stmt, &mut |val, user| {
            let is_stream = user.op == Op::Element && Some(user.args[1]) == index;
            if Some(val) == index {
                let node = &mut self.survey.nodes[id];
                match is_stream {
                    true => node.reads.push((user.args[0], user.span)),
                    false => _ = node.index_use.get_or_insert(user.span),
                }
            } else if is_builder(self.values, val) {
                if let Some(last) = self.last_users.insert(val, id).filter(|&last| last != id) {
                    self.graph.add_edge(last, id, Link::Barrier(Reason::SharedBuilder(user.span)));
                }
            } else if let Some(&(from, gives)) = self.survey.definers.get(&val) {
                let is_count = index.is_some() && std::ptr::eq(user, stmt);
                let link = match gives {
                    Gives::Vector(built) => {
                        let link = self.vector_link(val, stmt, user, is_stream);
                        let user = user.span;
                        self.survey.handovers.push(Handover {
                            vector: val,
                            built,
                            from,
                            to: id,
                            user,
                            link,
                        });
                        link
                    }
                    Gives::Length if is_count => Link::Count(self.survey.lengths[&val]),
                    Gives::Length => {
                        let vector = &self.survey.vectors[&self.survey.lengths[&val]];
                        Link::Barrier(Reason::NeedsLength(vector.span))
                    }
                    Gives::Reduction(at) => Link::Barrier(Reason::NeedsReduction(at)),
                    Gives::Other => {
                        Link::Barrier(Reason::NeedsResult(self.survey.nodes[from].span))
                    }
                };
                self.graph.add_edge(from, id, link);
            }
        });
        id
    }

    /// The link to `stmt`, in which `user` takes `vector`.
    fn vector_link(&self, vector: Val, stmt: &Stmt, user: &Stmt, is_stream: bool) -> Link {
        match user.op {
            _ if is_stream && self.survey.vectors.contains_key(&vector) => Link::Stream(vector),
            _ if is_stream => Link::Stored(Reason::SeveralProducers),
            Op::Lookup => Link::Stored(Reason::Lookup(user.span)),
            Op::Element if stmt.op != Op::For => Link::Stored(Reason::InnerScope(stmt.span)),
            Op::Element => Link::Stored(Reason::OtherPositions(user.span)),
            // These read no elements, and so need no explanation.
            Op::Len | Op::Merge | Op::MakeVec => Link::Barrier(Reason::UsedWhole(user.span)),
            _ => Link::Stored(Reason::UsedWhole(user.span)),
        }
    }

    /// A node behind all that can fail so far, for the statement at `span`, which may not end.
    fn gate(&mut self, span: Span) -> Option<usize> {
        if !self.failures.is_empty() {
            let gate = self.add_node(Node { span, ..Node::default() });
            for earlier in self.failures.drain(..).chain(self.gate.replace(gate)) {
                self.graph.add_edge(earlier, gate, Link::Barrier(Reason::MayNotEnd(span)));
            }
        }
        self.gate
    }
}

//! A dependence graph whose nodes can be joined as long as that makes no cycle.
//!
//! The nodes are kept in a valid order. Only those between two nodes can lie on a path from one to
//! the other, so a join searches and reorders only those.

/// The edges that searches may follow at first, and the further ones for each search. Together
/// they keep the time linear in the size of the program. Ordinary programs use a tiny part.
const FIRST_STEPS: usize = 1 << 23;
const STEPS_PER_SEARCH: usize = 256;

/// `to` must run after `from`. Both are nodes as they were added, before any join.
#[derive(Clone, Copy)]
pub struct Edge<L> {
    pub from: usize,
    pub to: usize,
    pub label: L,
}

/// Why two nodes cannot be joined.
pub enum Obstacle<L> {
    /// An edge between them that cannot lie within a node.
    Direct(Edge<L>),
    /// The first edge of a path from one to the other through a third.
    Detour(Edge<L>),
    OutOfSteps,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Forward,
    Backward,
}

struct Node {
    /// Leads to the node that this one was joined into, or is this one.
    leader: usize,
    position: usize,
    /// By [`Way`].
    edges: [Vec<usize>; 2],
    last_search: usize,
}

pub struct Graph<L> {
    nodes: Vec<Node>,
    edges: Vec<Edge<L>>,
    searches: usize,
    steps: usize,
}

impl<L: Copy> Graph<L> {
    pub fn new() -> Self {
        Graph { nodes: Vec::new(), edges: Vec::new(), searches: 0, steps: FIRST_STEPS }
    }

    /// Adds a node at the end of the order.
    pub fn add_node(&mut self) -> usize {
        let id = self.nodes.len();
        self.nodes.push(Node {
            leader: id,
            position: id,
            edges: Default::default(),
            last_search: 0,
        });
        id
    }

    /// Adds an edge that agrees with the order.
    pub fn add_edge(&mut self, from: usize, to: usize, label: L) {
        for (end, way) in [(from, Way::Forward), (to, Way::Backward)] {
            let end = self.leader(end);
            self.nodes[end].edges[way as usize].push(self.edges.len());
        }
        self.edges.push(Edge { from, to, label });
    }

    /// The same node for all that were joined.
    pub fn leader(&mut self, mut node: usize) -> usize {
        while self.nodes[node].leader != node {
            let next = self.nodes[node].leader;
            self.nodes[node].leader = self.nodes[next].leader;
            node = next;
        }
        node
    }

    /// The leaders, in an order in which they can run.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> =
            (0..self.nodes.len()).filter(|&n| self.nodes[n].leader == n).collect();
        order.sort_unstable_by_key(|&node| self.nodes[node].position);
        order
    }

    /// For each leader, the most leaders that `counts` on any path to it.
    pub fn depths(&mut self, counts: impl Fn(usize) -> bool) -> Vec<usize> {
        let mut depths = vec![0; self.nodes.len()];
        for node in self.order() {
            let next = depths[node] + usize::from(counts(node));
            for at in 0..self.nodes[node].edges[Way::Forward as usize].len() {
                let other =
                    self.leader(self.edges[self.nodes[node].edges[Way::Forward as usize][at]].to);
                if other != node {
                    depths[other] = depths[other].max(next);
                }
            }
        }
        depths
    }

    /// Joins two leaders, and returns the new one. `after` names a third node that the whole must
    /// follow, with the label for that edge.
    pub fn join(
        &mut self,
        a: usize,
        b: usize,
        after: Option<(usize, L)>,
        may_be_inner: impl Fn(&Edge<L>) -> bool,
    ) -> Result<usize, Obstacle<L>> {
        if let Some((third, _)) = after {
            let third = self.leader(third);
            for node in [a, b] {
                if self.nodes[node].position < self.nodes[third].position {
                    self.reorder(node, third, |_| false, [third, node])?;
                }
            }
        }
        let is_ordered = self.nodes[a].position < self.nodes[b].position;
        let (early, late) = if is_ordered { (a, b) } else { (b, a) };
        // `early` stays behind all that it follows, since no node that it needs moves.
        self.reorder(early, late, may_be_inner, [late, early])?;

        self.nodes[late].leader = early;
        for way in 0..2 {
            let mut others = std::mem::take(&mut self.nodes[late].edges[way]);
            let edges = &mut self.nodes[early].edges[way];
            if edges.len() < others.len() {
                std::mem::swap(edges, &mut others);
            }
            edges.append(&mut others);
        }
        if let Some((third, label)) = after {
            self.add_edge(third, early, label);
        }
        Ok(early)
    }

    /// Reorders the nodes from `early` to `late` so that the two stand as in `middle`, behind all
    /// that `late` needs and ahead of all that needs `early`.
    fn reorder(
        &mut self,
        early: usize,
        late: usize,
        may_be_inner: impl Fn(&Edge<L>) -> bool,
        middle: [usize; 2],
    ) -> Result<(), Obstacle<L>> {
        let mut behind = self.search(early, late, Way::Forward, may_be_inner)?;
        let mut ahead = self.search(late, early, Way::Backward, |_| true)?;
        behind.sort_unstable_by_key(|&node| self.nodes[node].position);
        ahead.sort_unstable_by_key(|&node| self.nodes[node].position);
        let moved = [&ahead[..], &middle, &behind].concat();
        let mut positions: Vec<_> = moved.iter().map(|&node| self.nodes[node].position).collect();
        positions.sort_unstable();
        for (node, position) in moved.into_iter().zip(positions) {
            self.nodes[node].position = position;
        }
        Ok(())
    }

    /// The nodes between `start` and `end` that `start` reaches, unless `end` is reached too.
    fn search(
        &mut self,
        start: usize,
        end: usize,
        way: Way,
        may_be_inner: impl Fn(&Edge<L>) -> bool,
    ) -> Result<Vec<usize>, Obstacle<L>> {
        self.searches += 1;
        self.steps += STEPS_PER_SEARCH;
        let (mut pending, mut reached) = (vec![(start, None)], Vec::new());
        while let Some((node, first_edge)) = pending.pop() {
            let mut next = 0;
            while let Some(&edge) = self.nodes[node].edges[way as usize].get(next) {
                self.steps = self.steps.checked_sub(1).ok_or(Obstacle::OutOfSteps)?;
                let edge = self.edges[edge];
                let other = self.leader(if way == Way::Forward { edge.to } else { edge.from });
                if other == node {
                    self.nodes[node].edges[way as usize].swap_remove(next);
                    continue;
                }
                next += 1;
                let is_before_end = self.nodes[other].position < self.nodes[end].position;
                if other == end {
                    match first_edge {
                        Some(first) => return Err(Obstacle::Detour(first)),
                        None if !may_be_inner(&edge) => return Err(Obstacle::Direct(edge)),
                        None => {}
                    }
                } else if is_before_end == (way == Way::Forward)
                    && self.nodes[other].last_search != self.searches
                {
                    self.nodes[other].last_search = self.searches;
                    reached.push(other);
                    pending.push((other, first_edge.or(Some(edge))));
                }
            }
        }
        Ok(reached)
    }
}

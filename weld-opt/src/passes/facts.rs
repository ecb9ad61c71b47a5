//! What is known of values wherever they are visible: constants, lengths and index ranges, and
//! from those, which statements can fail and which may run where the program does not run them.

use rustc_hash::{FxHashMap, FxHashSet};
use weld_data::{BuilderKind, Literal};
use weld_ir::{BinaryOp, CompareOp, Func, Op, Region, Stmt, Val, Values};

use super::builds::Build;

/// How far a search for equal counts goes. A `zip` of n vectors takes 3n steps.
const MOST_EQUALS: usize = 192;

/// One way to say how long something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Length {
    Count(Val),
    Literal(i128),
    /// That of this vector, of which no more is known.
    Of(Val),
}

#[derive(Clone, Copy, Default)]
enum Fact {
    #[default]
    Unknown,
    Const(Literal),
    /// A count that is equal to this.
    Measures(Length),
    /// A count that was checked to be both of these.
    Same(Val, Val),
    /// The index of a loop with this count.
    Below(Val),
    /// The maximum of some number and a constant that is not negative.
    Natural,
    Vector(Length),
    /// A builder whose merges can fail.
    VecMerger,
}

pub struct Facts {
    facts: Vec<Fact>,
    /// For a filtered vector, the count of the loop that its elements first came from.
    sources: FxHashMap<Val, Val>,
}

impl Facts {
    pub fn of(func: &Func) -> Facts {
        let facts = vec![Fact::Unknown; func.values.count()];
        let mut facts = Facts { facts, sources: FxHashMap::default() };
        facts.learn(&func.body, &func.values);
        facts
    }

    fn learn(&mut self, region: &Region, values: &Values) {
        let mut builds = Build::all_in(region, values).into_iter().peekable();
        let mut rhythms = FxHashMap::default();
        self.learn_builders(&region.params, values);
        for stmt in &region.stmts {
            self.learn_builders(&stmt.results, values);
            let literal = |len: usize| Fact::Vector(Length::Literal(len as i128));
            let fact = match &stmt.op {
                Op::Const(constant) => Some(Fact::Const(*constant)),
                Op::Text(bytes) => Some(literal(bytes.len())),
                Op::MakeVec => (values.ty(stmt.results[0]).element())
                    .map(|element| literal(stmt.args.len() / element.leaves().len())),
                Op::Len => Some(Fact::Measures(self.length(stmt.args[0]))),
                Op::SameCount => Some(Fact::Same(stmt.args[0], stmt.args[1])),
                Op::Binary(BinaryOp::Max) => (stmt.args.iter())
                    .any(|&arg| self.integer(arg).is_some_and(|least| least >= 0))
                    .then_some(Fact::Natural),
                Op::Sort if stmt.args.len() == 1 => Some(Fact::Vector(self.length(stmt.args[0]))),
                Op::Finish => (builds.next_if(|build| build.handle == stmt.args[0]))
                    .and_then(|build| self.built_length(&build, region, &mut rhythms))
                    .map(Fact::Vector),
                Op::For => {
                    self.facts[stmt.regions[0].params[0].index()] = Fact::Below(stmt.args[0]);
                    None
                }
                _ => None,
            };
            if let Some(fact) = fact {
                self.facts[stmt.results[0].index()] = fact;
            }
            stmt.regions.iter().for_each(|inner| self.learn(inner, values));
        }
    }

    fn learn_builders(&mut self, vals: &[Val], values: &Values) {
        for &val in vals {
            if let Some(BuilderKind::VecMerger(..)) = values.ty(val).as_builder() {
                self.facts[val.index()] = Fact::VecMerger;
            }
        }
    }

    fn built_length(
        &mut self,
        build: &Build<'_>,
        region: &Region,
        rhythms: &mut FxHashMap<Vec<usize>, Val>,
    ) -> Option<Length> {
        if let BuilderKind::VecMerger(..) = build.kind {
            return Some(self.length(build.new.args[0]));
        }
        let vector = build.vector()?;
        if let Some(producer) = build.producer(region) {
            let count = region.stmts[producer].args[0];
            if build.is_map() {
                return Some(Length::Count(count));
            }
            self.sources.insert(vector, self.unfiltered(count));
        }
        Some(Length::Of(*rhythms.entry(build.rhythm()).or_insert(vector)))
    }

    fn get(&self, val: Val) -> Fact {
        self.facts.get(val.index()).copied().unwrap_or_default()
    }

    /// For a value whose definition has changed.
    pub fn forget(&mut self, val: Val) {
        self.sources.remove(&val);
        if let Some(fact) = self.facts.get_mut(val.index()) {
            *fact = Fact::Unknown;
        }
    }

    pub fn integer(&self, val: Val) -> Option<i128> {
        if let Fact::Const(constant) = self.get(val) { constant.as_integer() } else { None }
    }

    pub fn length(&self, vector: Val) -> Length {
        if let Fact::Vector(length) = self.get(vector) { length } else { Length::Of(vector) }
    }

    /// A count that is positive whenever `count` is, and that is known before any filter has run.
    pub fn unfiltered(&self, count: Val) -> Val {
        match self.get(count) {
            Fact::Measures(Length::Of(vector)) => *self.sources.get(&vector).unwrap_or(&count),
            _ => count,
        }
    }

    /// `length`, and lengths that were checked to be equal to it before it could be computed.
    pub fn equals(&self, length: Length) -> Vec<Length> {
        let mut equals = vec![length];
        for next in 0..MOST_EQUALS {
            let Some(&length) = equals.get(next) else { break };
            let Length::Count(count) = length else { continue };
            match self.get(count) {
                Fact::Const(constant) => equals.extend(constant.as_integer().map(Length::Literal)),
                Fact::Measures(other) => equals.push(other),
                Fact::Same(a, b) => equals.extend([a, b].map(Length::Count)),
                _ => {}
            }
        }
        equals
    }

    pub fn are_equal(&self, a: Length, b: Length) -> bool {
        a == b || {
            let others = self.equals(b);
            self.equals(a).iter().any(|length| others.contains(length))
        }
    }

    /// Whether `index` is inside `vector` on any path where both are visible.
    pub fn is_inside(&self, vector: Val, index: Val) -> bool {
        let Fact::Below(count) = self.get(index) else { return false };
        match (self.integer(count), self.length(vector)) {
            (Some(count), Length::Literal(len)) => count <= len,
            (_, length) => self.are_equal(Length::Count(count), length),
        }
    }

    /// Whether the operation itself can fail, whatever its regions do.
    pub fn fails(&self, stmt: &Stmt, values: &Values) -> bool {
        let unless = |operand: usize, safe: fn(i128) -> bool| {
            !self.integer(stmt.args[operand]).is_some_and(safe)
        };
        match stmt.op {
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => {
                let is_float = values.ty(stmt.args[1]).as_scalar().is_some_and(|s| s.is_float());
                !is_float && unless(1, |divisor| divisor != 0)
            }
            Op::Slice => {
                let is_count = matches!(
                    self.get(stmt.args[1]),
                    Fact::Below(_) | Fact::Measures(_) | Fact::Natural
                );
                !is_count && unless(1, |start| start >= 0)
            }
            Op::RangeCount => unless(0, |start| start >= 0) || unless(2, |step| step > 0),
            Op::Merge => matches!(self.get(stmt.args[0]), Fact::VecMerger),
            Op::Check(_)
            | Op::Lookup
            | Op::Deserialize(_)
            | Op::SameCount
            | Op::StridedCount
            | Op::GridCount => true,
            _ => false,
        }
    }

    pub fn can_fail(&self, stmt: &Stmt, values: &Values) -> bool {
        holds(stmt, &|inner| self.fails(inner, values))
    }

    pub fn may_not_end(&self, stmt: &Stmt) -> bool {
        holds(stmt, &|inner| inner.op == Op::Iterate && !self.is_counted(&inner.regions[0]))
    }

    /// Whether the body of an `iterate` adds 1 to a counter, and stops when that reaches a limit.
    fn is_counted(&self, body: &Region) -> bool {
        let definers: FxHashMap<Val, &Stmt> = body
            .stmts
            .iter()
            .flat_map(|stmt| stmt.results.iter().map(move |&v| (v, stmt)))
            .collect();
        let operands = |val: Val, op: Op| match definers.get(&val) {
            Some(stmt) if stmt.op == op => {
                vec![(stmt.args[0], stmt.args[1]), (stmt.args[1], stmt.args[0])]
            }
            _ => Vec::new(),
        };
        let mut counters = FxHashSet::default();
        for (&now, &next) in body.params.iter().zip(&body.yields) {
            let sums = operands(next, Op::Binary(BinaryOp::Add));
            if sums.into_iter().any(|(a, b)| a == now && self.integer(b) == Some(1)) {
                counters.extend([now, next]);
            }
        }
        let is_fixed = |val| !definers.contains_key(&val) && !body.params.contains(&val);
        let is_bound = |val: Val| {
            let below = operands(val, Op::Compare(CompareOp::Lt)).first().copied();
            let above = operands(val, Op::Compare(CompareOp::Gt)).last().copied();
            below.or(above).is_some_and(|(low, high)| counters.contains(&low) && is_fixed(high))
        };
        body.yields.last().is_some_and(|&again| {
            let parts = operands(again, Op::Binary(BinaryOp::And));
            is_bound(again) || parts.into_iter().any(|(part, _)| is_bound(part))
        })
    }

    /// Whether running `stmt` where the program does not can cost nothing but time.
    pub fn is_harmless(&self, stmt: &Stmt, values: &Values) -> bool {
        !holds(stmt, &|inner| match inner.op {
            Op::Iterate | Op::Cudf { .. } => true,
            Op::Element => !self.is_inside(inner.args[0], inner.args[1]),
            _ => self.fails(inner, values),
        })
    }
}

/// Whether it may take too long to be done again for each piece.
pub fn is_heavy(stmt: &Stmt) -> bool {
    use Op::{Cudf, Deserialize, Iterate, NewBuilder, Serialize, Sort, ToVec};
    let is_heavy = |it: &Stmt| {
        matches!(
            it.op,
            Iterate | Sort | ToVec | Serialize(_) | Deserialize(_) | Cudf { .. } | NewBuilder
        )
    };
    holds(stmt, &is_heavy)
}

/// Whether `stmt` or anything in it passes `test`.
pub fn holds(stmt: &Stmt, test: &impl Fn(&Stmt) -> bool) -> bool {
    test(stmt) || stmt.regions.iter().any(|region| region.any(test))
}

/// Whether the time that `stmt` takes grows with the data.
pub fn is_costly(stmt: &Stmt, values: &Values) -> bool {
    holds(stmt, &|inner| match inner.op {
        Op::For | Op::Iterate | Op::Sort | Op::ToVec | Op::Cudf { .. } => true,
        Op::Serialize(ty) | Op::Deserialize(ty) => !ty.is_flat(),
        Op::Compare(_) | Op::Order => !values.ty(inner.args[0]).is_flat(),
        Op::NewBuilder => inner.args.iter().any(|&arg| !values.ty(arg).is_flat()),
        _ => false,
    })
}

/// Whether `stmt` is about one machine instruction, which cannot fail.
pub fn is_trivial(stmt: &Stmt, values: &Values) -> bool {
    match stmt.op {
        Op::Binary(op) => op.is_trivial(),
        Op::Compare(_) | Op::Order => values.ty(stmt.args[0]).is_flat(),
        Op::Unary(_) | Op::Cast | Op::Select | Op::Len => true,
        _ => false,
    }
}

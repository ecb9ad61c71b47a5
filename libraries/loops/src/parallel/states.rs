//! Promotes the scalar state of a loop to builders.
//!
//! A variable's *chain* is its values within one round. Where nothing else reads the chain, what
//! happens to it tells the builder:
//!
//! | The chain is only | Builder |
//! |---|---|
//! | added to, multiplied or combined bit by bit | a fold |
//! | replaced | the last value |
//! | compared with a candidate that replaces it if it wins, with other variables alongside | the best value |

use rustc_hash::FxHashMap;
use weld::Scalar;

use super::Obstacle;
use super::chains::Chain;
use super::contests::{Contest, contest};
use super::scores::{Score, Scores};
use crate::build::{Build, Writer};
use crate::error::IRREGULAR;
use crate::ir::{Block, Definitions, End, Renaming, Stmt, Val};
use crate::numbers::typing;
use crate::op::{Builder, Comparison, Conversion, Op, Operator, Unary};
use crate::{Constant, Kind, Kinds, Type};

const INT64: Kind = Kind::Numpy(Scalar::I64);
const FLOAT64: Kind = Kind::Numpy(Scalar::F64);

/// Some variables of a loop, as one builder.
pub struct Promoted {
    pub builder: Builder,
    /// Their numbers in the state. The key of a best value comes first.
    pub states: Vec<usize>,
    /// The type of what is merged.
    ty: Type,
    /// Whether a candidate wins where the opposite test fails, which differs for a NaN.
    is_negated: bool,
    /// The only value that ever replaces the variable.
    constant: Option<Constant>,
    /// Whether every round merges.
    is_certain: bool,
    /// The branches that choose a best value, by their conditions.
    contests: Vec<Val>,
    /// What a best value is compared by, unless by itself.
    score: Option<Score>,
    handle: Val,
}

/// The kinds in which terms can be folded in any order, for results of these kinds.
pub fn accumulator(op: Operator, results: Kinds, terms: Kinds) -> Option<Kinds> {
    let is_within = |kinds: &[Kind]| results.is_within(kinds) && terms.is_within(kinds);
    let is_bitwise = matches!(op, Operator::And | Operator::Or | Operator::Xor);
    // In another order, a product of floats could overflow where CPython's does not.
    let is_float = results.has(Kind::Float) || results.has(FLOAT64);
    if results.has(Kind::Numpy(Scalar::F32))
        || op == Operator::Mul && is_float
        || !is_bitwise && !matches!(op, Operator::Add | Operator::Mul)
    {
        None
    } else if results.only().is_some() {
        Some(results)
    } else if is_within(&[Kind::Int, Kind::Float, FLOAT64])
        || is_within(&[Kind::Int, INT64])
        || is_bitwise && is_within(&[Kind::Bool, Kind::Numpy(Scalar::Bool)])
    {
        Some(terms)
    } else {
        let is_wide = results.is_within(&[Kind::Int, INT64, Kind::Float, FLOAT64]);
        (is_wide && terms.is_within(&[Kind::Bool, Kind::Int])).then_some(Kind::Int.into())
    }
}

/// A term as it is folded, in an accumulator's kinds.
pub fn as_term(writer: &mut Writer, term: Val, op: Operator, kinds: Kinds) -> Val {
    let term = match kinds.only() {
        Some(kind) => writer.convert(term, kind, Conversion::Call),
        None => writer.widen(term, &Type::Number(kinds)),
    };
    if op == Operator::Sub {
        writer.emit(Op::Unary(Unary::Neg), &[term], Type::Number(kinds))
    } else {
        term
    }
}

pub fn folding(op: Operator) -> Operator {
    if op == Operator::Sub { Operator::Add } else { op }
}

/// What becomes of each variable of one loop.
pub struct Promotion {
    pub all: Vec<Promoted>,
    chains: Vec<Chain>,
    contests: FxHashMap<Val, Contest>,
}

impl Promotion {
    pub fn of(stmt: &Stmt, scores: &Scores, writer: &Writer) -> Result<Promotion, Obstacle> {
        let (body, states) = (&stmt.inside().block, stmt.targets());
        let carried = |number: usize| Obstacle::Carried(states[number]);
        let chains = (0..states.len()).map(|number| Chain::of(stmt, number).ok_or(carried(number)));
        let mut promotion = Promotion {
            all: Vec::new(),
            chains: chains.collect::<Result<_, _>>()?,
            contests: FxHashMap::default(),
        };
        let definitions = body.definitions();
        for number in (0..states.len())
            .filter(|&it| !promotion.chains[it].comparisons.is_empty())
            .collect::<Vec<_>>()
        {
            let best = promotion
                .best(number, stmt, (&definitions, scores), writer)
                .ok_or(carried(number))?;
            promotion.all.push(best);
        }
        if scores.keys().any(|it| !promotion.contests.contains_key(it)) {
            return Err(carried(0));
        }
        for (number, chain) in promotion.chains.iter().enumerate() {
            if promotion.all.iter().any(|promoted| promoted.states.contains(&number)) {
                continue;
            }
            let mut promoted =
                Promoted::new(Builder::Last, vec![number], writer.ty(states[number]));
            if chain.folds.is_empty() {
                let mut constants = chain
                    .replacements
                    .iter()
                    .map(|&val| writer.values.constant(definitions.narrowest(val)));
                promoted.constant = constants
                    .next()
                    .flatten()
                    .filter(|&first| constants.all(|it| it == Some(first)))
                    .cloned();
                promoted.ty = if promoted.constant.is_some() { Type::None } else { promoted.ty };
            } else {
                let folds = || chain.folds.iter().filter_map(|&result| definitions.of(result));
                let mut ops = folds().filter_map(|fold| {
                    if let Op::Binary(op) = fold.op { Some(folding(op)) } else { None }
                });
                let op = ops
                    .next()
                    .filter(|&op| ops.all(|other| other == op) && chain.replacements.is_empty());
                let kinds = |vals: Vec<Val>| {
                    vals.into_iter()
                        .flat_map(|val| writer.ty(val).kinds().unwrap_or_default().iter())
                        .collect()
                };
                let terms = folds()
                    .flat_map(|fold| fold.args.iter().copied().filter(|&arg| !chain.has(arg)))
                    .collect();
                let op = op.ok_or(carried(number))?;
                let kinds = accumulator(op, kinds(chain.folds.clone()), kinds(terms))
                    .ok_or(Obstacle::Rounding(states[number]))?;
                promoted = Promoted::new(Builder::Fold(op), vec![number], Type::Number(kinds));
                let is_first = |result: &Val| {
                    let before =
                        body.stmts.iter().take_while(|stmt| !stmt.results.contains(result));
                    before.clone().count() < body.stmts.len()
                        && before
                            .filter_map(|it| it.region.as_ref())
                            .all(|it| it.block.exits().iter().all(|&exit| exit == it.label))
                };
                promoted.is_certain = chain.folds.iter().any(is_first);
            }
            promotion.all.push(promoted);
        }
        Ok(promotion)
    }

    fn best(
        &mut self,
        key: usize,
        stmt: &Stmt,
        (definitions, scores): (&Definitions, &Scores),
        writer: &Writer,
    ) -> Option<Promoted> {
        let (body, chain, mut contests) = (&stmt.inside().block, &self.chains[key], Vec::new());
        body.walk(&mut |block| match &block.end {
            End::Branch(condition, sides) if chain.comparisons.contains(condition) => {
                contests.push(
                    contest(*condition, &sides[..], chain, definitions).map(|it| (*condition, it)),
                );
            }
            _ => {}
        });
        let mut contests: Vec<_> = contests.into_iter().collect::<Option<_>>()?;
        let score = contests.iter().find_map(|it| scores.get(&it.0)).cloned();
        if let Some(score) = &score {
            let [(_, only)] = &mut contests[..] else { return None };
            only.candidate = score.of_candidate;
        }
        let uses = body.uses().into_iter().filter(|val| chain.comparisons.contains(val)).count();
        let members = |contest: &Contest| {
            let owner =
                |&at: &usize| self.chains.iter().position(|chain| chain.has(contest.keeping.1[at]));
            let mut members = contest.changed.iter().map(owner).collect::<Option<Vec<_>>>()?;
            members.sort_by_key(|&member| (member != key, member));
            Some((members, contest.comparison, contest.is_negated))
        };
        let (states, comparison, is_negated) = members(&contests.first()?.1)?;
        let wins: usize = contests.iter().map(|it| it.1.wins).sum();
        let only_follows = |&member: &usize| {
            let chain = &self.chains[member];
            chain.folds.is_empty()
                && chain.replacements.len() == wins
                && (member == key || chain.comparisons.is_empty())
        };
        let is_uniform = contests
            .iter()
            .all(|it| members(&it.1) == Some((states.clone(), comparison, is_negated)));
        if uses != contests.len()
            || uses != chain.comparisons.len()
            || !is_uniform
            || !states.iter().all(only_follows)
        {
            return None;
        }
        let mut types: Vec<_> = states.iter().map(|&it| writer.ty(stmt.targets()[it])).collect();
        let candidate = writer.ty(contests[0].1.candidate);
        let is_flat = !candidate.any(&|ty| ty.class().is_some() || matches!(ty, Type::Optional(_)));
        // A weak number is rounded to meet a float32, so comparisons with one are no order.
        let has_single = |ty: &Type| {
            ty.kinds().is_some_and(|it| it.has(Kind::Numpy(Scalar::F32)) && it.only().is_none())
        };
        if !is_flat
            || candidate.any(&has_single)
            || contests.iter().any(|it| writer.ty(it.1.candidate) != candidate)
        {
            return None;
        }
        types.splice(..usize::from(score.is_none()), [candidate]);
        let conditions = contests.iter().map(|it| it.0).collect();
        self.contests.extend(contests);
        Some(Promoted {
            is_negated,
            contests: conditions,
            score,
            ..Promoted::new(Builder::Best(comparison), states, Type::Tuple(types.into()))
        })
    }

    /// Opens the builders, and leaves the loop without state.
    pub fn apply(&mut self, stmt: &mut Stmt, writer: &mut Writer) {
        for promoted in &mut self.all {
            // If this fails the piece gives up, so it cannot fail where pieces are joined.
            promoted
                .score
                .iter()
                .for_each(|it| _ = it.of(writer, stmt.args[2 + promoted.states[0]]));
            promoted.handle = writer.emit(Op::Open(promoted.builder), &[], promoted.ty.clone());
        }
        let (label, first) = (stmt.inside().label, stmt.args[2..].to_vec());
        stmt.inside_mut()
            .block
            .walk_mut(&mut |block| self.all.iter().for_each(|it| self.rewrite(block, it, writer)));
        let mut renaming = Renaming::default();
        for (chain, first) in self.chains.iter().zip(&first) {
            renaming.extend(chain.vals.iter().map(|&val| (val, *first)));
        }
        stmt.keep_targets(&vec![false; first.len()]);
        stmt.inside_mut().block.walk_mut(&mut |block| {
            block.stmts.retain(|inner| {
                inner.region.is_some() || !inner.results.iter().any(|it| renaming.contains_key(it))
            });
            if let End::Jump(own, args) = &mut block.end
                && *own == label
            {
                args.clear();
            }
        });
        stmt.inside_mut().block.rename(&renaming);
    }

    fn rewrite(&self, block: &mut Block, promoted: &Promoted, writer: &mut Writer) {
        let (chain, handle) = (&self.chains[promoted.states[0]], promoted.handle);
        let replace = |writer: &mut Writer, vals: &[Val], at: Option<usize>| {
            if let Some(&new) = at
                .map(|at| &vals[at])
                .filter(|&&new| promoted.builder == Builder::Last && !chain.has(new))
            {
                let new = if promoted.constant.is_some() {
                    writer.constant(Constant::None)
                } else {
                    writer.widen(new, &promoted.ty)
                };
                writer.effect(Op::Merge, &[handle, new]);
            }
        };
        let stmts = std::mem::take(&mut block.stmts);
        (block.stmts, _) = writer.aside(|writer| {
            for stmt in stmts {
                match (&stmt.op, stmt.results.first(), promoted.ty.kinds()) {
                    (&Op::Binary(op), Some(result), Some(kinds))
                        if chain.folds.contains(result) =>
                    {
                        let term = as_term(
                            writer,
                            stmt.args[usize::from(chain.has(stmt.args[0]))],
                            op,
                            kinds,
                        );
                        writer.effect(Op::Merge, &[handle, term]);
                    }
                    _ => writer.stmts.push(stmt),
                }
            }
            match &mut block.end {
                End::Jump(label, args) => replace(writer, args, chain.position(*label)),
                End::Branch(condition, sides) if promoted.contests.contains(condition) => {
                    *condition =
                        self.enter(&self.contests[condition], &mut sides[..], promoted, writer);
                }
                _ => {}
            }
        });
    }

    /// Makes a winner merge, and gives the new condition.
    fn enter(
        &self,
        contest: &Contest,
        sides: &mut [Block],
        promoted: &Promoted,
        writer: &mut Writer,
    ) -> Val {
        let (label, kept) = &contest.keeping;
        sides[contest.winning_side].walk_mut(&mut |block| match &mut block.end {
            End::Jump(own, args) if own == label && args != kept => {
                let sent = |&member: &usize| {
                    args[self.chains[member].position(*label).expect("it is passed there")]
                };
                let fields: Vec<_> = [contest.candidate]
                    .into_iter()
                    .chain(
                        promoted.states[usize::from(promoted.score.is_none())..].iter().map(sent),
                    )
                    .collect();
                block.stmts.extend(
                    writer
                        .aside(|writer| {
                            let value = writer.tuple(&fields);
                            let value = writer.widen(value, &promoted.ty);
                            writer.effect(Op::Merge, &[promoted.handle, value]);
                        })
                        .0,
                );
                args.clone_from(kept);
            }
            _ => {}
        });
        sides.rotate_left(contest.winning_side);
        // A NaN would win a negated test, and leaves tuples without an order.
        let key = writer.ty(contest.candidate);
        if (contest.is_negated || key.kinds().is_none())
            && key.any(&|ty| ty.kinds().is_some_and(Kinds::has_float))
        {
            let is_ordered = writer.compare(Comparison::Eq, contest.candidate, contest.candidate);
            writer.check(is_ordered, &IRREGULAR);
        }
        writer.emit(Op::MayWin, &[promoted.handle, contest.candidate], Type::BOOL)
    }
}

impl Promoted {
    fn new(builder: Builder, states: Vec<usize>, ty: Type) -> Promoted {
        let (is_negated, constant, is_certain, contests, score) = Default::default();
        Promoted {
            builder,
            states,
            ty,
            is_negated,
            constant,
            is_certain,
            contests,
            score,
            handle: Val(0),
        }
    }

    /// Whether only one value ever replaces the variable.
    pub fn is_flag(&self) -> bool {
        self.constant.is_some()
    }

    pub fn has_score(&self) -> bool {
        self.score.is_some()
    }

    /// Whether anything was merged in the rounds between `bounds`, and the value.
    pub fn close(&self, writer: &mut Writer, bounds: &[Val]) -> [Val; 2] {
        let results = [Type::BOOL, self.ty.clone()].map(|ty| writer.values.fresh(ty));
        writer.push(Op::Close, &[self.handle], &results);
        [
            if self.is_certain {
                writer.compare(Comparison::Lt, bounds[0], bounds[1])
            } else {
                results[0]
            },
            results[1],
        ]
    }

    /// Brings the state up to date with what [`Promoted::close`] gave for some later rounds.
    pub fn join(&self, writer: &mut Writer, [was_merged, value]: [Val; 2], state: &mut [Val]) {
        let old: Vec<_> = self.states.iter().map(|&number| state[number]).collect();
        let new = writer.when(was_merged, &old, |writer| {
            let own = if matches!(writer.ty(old[0]), Type::Optional(_)) {
                writer.unwrapped(old[0])
            } else {
                old[0]
            };
            match self.builder {
                Builder::Fold(op) => vec![fold_into(writer, op, own, value)],
                Builder::Last => {
                    vec![self.constant.clone().map_or(value, |constant| writer.constant(constant))]
                }
                Builder::Best(comparison) => {
                    let fields = writer.fields(value);
                    let own = self.score.as_ref().map_or(own, |score| score.of(writer, old[0]));
                    let wins = beats(
                        writer,
                        if self.is_negated { comparison.opposite() } else { comparison },
                        fields[0],
                        own,
                    );
                    let wins = if self.is_negated { writer.not(wins) } else { wins };
                    writer.when(wins, &old, |_| fields[fields.len() - old.len()..].to_vec())
                }
            }
        });
        self.states.iter().zip(new).for_each(|(&number, new)| state[number] = new);
    }
}

pub fn beats(writer: &mut Writer, comparison: Comparison, candidate: Val, best: Val) -> Val {
    let ty = writer.ty(best);
    let candidate = if ty.kinds().is_some() { candidate } else { writer.widen(candidate, &ty) };
    writer.compare(comparison, candidate, best)
}

/// `old` folded with `term`, as a type no wider than that of `old` where its kinds allow.
pub fn fold_into(writer: &mut Writer, op: Operator, old: Val, term: Val) -> Val {
    let [own, terms] = [old, term].map(|val| writer.ty(val).kinds().expect("a fold is of numbers"));
    let kinds = typing::results(op, own, terms).those(|kind| own.has(kind));
    if kinds.is_empty() {
        writer.binary(op, old, term)
    } else {
        writer.emit(Op::Binary(op), &[old, term], Type::Number(kinds))
    }
}

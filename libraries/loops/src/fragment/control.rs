//! Scopes and loops as expressions.
//!
//! A block gives a struct: the number of the label that it jumps to if there are several, the values
//! for each of those labels, and the builders that it merges into.

use weld::{Isa, Scalar};

use super::builders::Handle;
use super::{Name, Text};
use crate::ir::{Block, End, Label, Stmt, Val};
use crate::numbers::{Logic, Target};
use crate::op::Op;

/// Writes one side of a branch.
type Side<'s, 'a> = &'s mut dyn FnMut(&mut Text<'a>) -> Option<String>;

/// A loop that is open.
pub struct Round<'a> {
    pub stmt: &'a Stmt,
    /// Whether it is a `for` of Weld's, and runs once for each round of those around it.
    pub is_regular: bool,
}

/// What a block gives.
#[derive(Clone)]
pub struct Yields {
    /// Each label, with values like those that a jump to it passes.
    labels: Vec<(Label, Vec<Val>)>,
    builders: Vec<Handle>,
}

/// The jumps that a nested statement may have made: its number, and the values for each label.
pub struct Jumps {
    taken: Name,
    passed: Vec<(Label, Vec<Name>)>,
}

fn structure(fields: &[String]) -> String {
    if fields.is_empty() { "{false}".into() } else { format!("{{{}}}", fields.join(", ")) }
}

impl<'a> Text<'a> {
    fn yields_of(&self, stmt: &Stmt) -> Yields {
        let (region, jumps) = (stmt.inside(), stmt.inside().block.jumps());
        let outer = region.block.exits().into_iter().filter(|&label| label != region.label);
        let labels = [(region.label, stmt.targets().to_vec())]
            .into_iter()
            .chain(outer.map(|it| (it, jumps[&it][0].to_vec())));
        Yields { labels: labels.collect(), builders: self.builders_in(stmt) }
    }

    /// The struct for a jump, or for none if the run has failed.
    fn give(&mut self, yields: &Yields, jump: Option<(Label, &[Name])>) -> String {
        let taken = yields.labels.iter().position(|it| Some(it.0) == jump.map(|jump| jump.0));
        let mut fields =
            Vec::from_iter((yields.labels.len() > 1).then(|| format!("{}L", taken.unwrap_or(0))));
        for (number, (_, like)) in yields.labels.iter().enumerate() {
            let leaves = match jump.filter(|_| taken == Some(number)) {
                Some((_, leaves)) => leaves.to_vec(),
                None => like.iter().flat_map(|&val| self.zeros(self.ty(val))).collect(),
            };
            fields.extend(leaves.into_iter().map(|leaf| self.show(leaf)));
        }
        fields.extend(yields.builders.iter().map(|handle| self.open[handle].name.clone()));
        structure(&fields)
    }

    /// Names the fields of what a block gave, from this one on.
    fn receive(&mut self, yields: &Yields, given: &str, mut field: usize) -> Option<Jumps> {
        let mut next = |this: &mut Self, scalar| {
            field += 1;
            this.define(scalar, format_args!("{given}.${}", field - 1))
        };
        let taken = if yields.labels.len() > 1 {
            next(self, Scalar::I64)
        } else {
            self.number(Scalar::I64, 0)
        };
        let mut passed = Vec::new();
        for (label, like) in &yields.labels {
            let types = like
                .iter()
                .map(|&val| self.leaf_types(self.ty(val)))
                .collect::<Option<Vec<_>>>()?
                .concat();
            passed.push((
                *label,
                types.into_iter().map(|it| next(self, it.0.unwrap_or(Scalar::U64))).collect(),
            ));
        }
        for handle in &yields.builders {
            let name = next(self, Scalar::U64);
            self.open.get_mut(handle)?.name = self.show(name);
        }
        Some(Jumps { taken, passed })
    }

    fn assign(&mut self, vals: &[Val], mut leaves: &[Name]) -> Option<()> {
        vals.iter().try_for_each(|&val| {
            self.leaves.insert(val, leaves.split_off(..self.ty(val).leaf_count())?.to_vec());
            Some(())
        })
    }

    /// An expression with its own `let`s, after which the builders have their names from before.
    fn enclosed(&mut self, write: impl FnOnce(&mut Self) -> Option<String>) -> Option<String> {
        let (outer, open) = (std::mem::take(&mut self.code), self.open.clone());
        let value = write(self)?;
        self.open.retain(|handle, _| open.contains_key(handle));
        self.open.iter_mut().for_each(|(handle, own)| own.name.clone_from(&open[handle].name));
        Some(format!("(\n{}{value})", std::mem::replace(&mut self.code, outer)))
    }

    fn branch(&mut self, condition: String, sides: [Side<'_, 'a>; 2]) -> Option<String> {
        self.conditions += 1;
        let [then, otherwise] = sides.map(|side| self.enclosed(side));
        self.conditions -= 1;
        Some(format!("if({condition}, {}, {})", then?, otherwise?))
    }

    /// The rest of a block, from a statement on.
    pub(super) fn rest(
        &mut self,
        block: &'a Block,
        from: usize,
        yields: &Yields,
    ) -> Option<String> {
        for (at, stmt) in block.stmts.iter().enumerate().skip(from) {
            if stmt.region.is_none()
                || stmt.inside().block.exits().iter().all(|&exit| exit == stmt.inside().label)
            {
                self.statement(stmt, block)?;
                continue;
            }
            let mut jumps = None;
            self.building(stmt, |this| this.nested(stmt).map(|made| jumps = made))?;
            return self.dispatch(
                &jumps?,
                usize::from(stmt.op == Op::While),
                yields,
                &mut |this| this.rest(block, at + 1, yields),
            );
        }
        match &block.end {
            End::Jump(label, args) => {
                self.own.retain(|own| !args.contains(own));
                let leaves = self.all_of(args)?;
                Some(self.give(yields, Some((*label, &leaves))))
            }
            End::Branch(condition, sides)
                if self.known_truth(self.of(*condition)?[0]) == Some(true) =>
            {
                self.rest(&sides[0], 0, yields)
            }
            End::Branch(condition, sides) => self.branch(
                self.first(*condition)?,
                [&mut |this| this.rest(&sides[0], 0, yields), &mut |this| {
                    this.rest(&sides[1], 0, yields)
                }],
            ),
            _ => {
                self.assert("false");
                Some(self.give(yields, None))
            }
        }
    }

    /// Goes on after the jump of this number or a later one. The first leads to what follows.
    fn dispatch(
        &mut self,
        jumps: &Jumps,
        number: usize,
        yields: &Yields,
        follow: Side<'_, 'a>,
    ) -> Option<String> {
        let (label, leaves) = &jumps.passed[number];
        let mut own = |this: &mut Self| {
            if number == 0 { follow(this) } else { Some(this.give(yields, Some((*label, leaves)))) }
        };
        if number + 1 == jumps.passed.len() {
            return own(self);
        }
        let mut others = |this: &mut Self| this.dispatch(jumps, number + 1, yields, &mut |_| None);
        self.branch(format!("{} == {number}L", self.show(jumps.taken)), [&mut own, &mut others])
    }

    /// Gives the jumps out of it, if there can be any.
    pub(super) fn nested(&mut self, stmt: &'a Stmt) -> Option<Option<Jumps>> {
        let (yields, region) = (self.yields_of(stmt), stmt.inside());
        self.own.retain(|own| !stmt.args.contains(own));
        let jumps = if stmt.op == Op::Scope {
            let value = self.enclosed(|this| this.rest(&region.block, 0, &yields))?;
            let given = self.bind(value);
            self.receive(&yields, &given, 0)?
        } else {
            self.repeat(stmt, &yields)?
        };
        self.assign(&stmt.results, &jumps.passed[0].1)?;
        Some((jumps.passed.len() > 1).then_some(jumps))
    }

    fn repeat(&mut self, stmt: &'a Stmt, yields: &Yields) -> Option<Jumps> {
        let (region, bounds) = (stmt.inside(), self.all_of(&stmt.args[..stmt.bounds()])?);
        let is_for = stmt.op == Op::For && stmt.results.is_empty() && yields.labels.len() == 1;
        // Lanes that stop one by one and each read elsewhere are slower than scalar code.
        let reads = |inner: &&Stmt| {
            inner.op == Op::Load
                && inner.args.iter().any(|&arg| {
                    arg != region.params[0] && region.block.definitions().of(arg).is_some()
                })
        };
        let state = self.all_of(&stmt.args[stmt.bounds()..])?;
        // So are those of checked integers alone, where the CPU has few instructions for them.
        let is_clumsy = !Isa::host().vector_unit().converts_words
            && !state.iter().any(|&leaf| self.scalar(leaf).is_float());
        let is_slow = || is_clumsy || region.block.all().iter().any(reads);
        if !is_for && (self.rounds.is_empty() || stmt.op == Op::While && is_slow()) {
            return None;
        }
        let first = self.give(yields, Some((region.label, &state)));
        let (from, to) = (
            bounds.first().map_or("0L".into(), |&it| self.show(it)),
            bounds.last().map(|&it| self.show(it)),
        );
        let conditions = if self.rounds.is_empty() {
            std::mem::take(&mut self.conditions)
        } else {
            self.conditions
        };
        self.rounds.push(Round { stmt, is_regular: is_for && self.conditions == 0 });
        self.conditions += usize::from(stmt.op == Op::While);
        let (index, held) = (self.name(Scalar::I64), self.name(Scalar::U64));
        self.known_mut(index).bounds =
            bounds.first_chunk().and_then(|&[from, to]| self.bounds_between(from, to));
        self.leaves.insert(region.params[0], vec![index]);
        let (index, held) = (self.show(index), self.show(held));
        let body = self.enclosed(|this| {
            let before = if is_for { held.clone() } else { format!("{held}.$1") };
            let jumps = this.receive(yields, &before, 0)?;
            this.assign(stmt.targets(), &jumps.passed[0].1)?;
            this.rest(&region.block, 0, yields)
        })?;
        self.rounds.pop();
        self.conditions = conditions;
        if self.rounds.is_empty() {
            self.code += &std::mem::take(&mut self.preamble);
        }
        let value = match (is_for, to) {
            // A loop without builders is there for its checks.
            (true, Some(to)) if yields.builders.is_empty() => {
                format!(
                    "result(for(rangeiter({from}, {to}, 1L), merger[i64, +], |{held}, count, {index}| let done = {body}; {held}))"
                )
            }
            (true, Some(to)) => format!(
                "for(rangeiter({from}, {to}, 1L), {first}, |{held}, count, {index}| {body})"
            ),
            (_, to) => {
                let tests = [
                    (yields.labels.len() > 1).then(|| "(next.$0 == 0L)".to_owned()),
                    to.as_ref().map(|to| format!("({index} + 1L < {to})")),
                ];
                let again = tests.into_iter().flatten().reduce(|a, b| format!("{a} & {b}"))?;
                let rounds = format!(
                    "iterate({{{from}, {first}}}, |{held}| let {index} = {held}.$0; let next = {body}; {{{{{index} + 1L, next}}, {again}}}).$1"
                );
                to.map_or(rounds.clone(), |to| format!("if({from} < {to}, {rounds}, {first})"))
            }
        };
        let given = self.bind(value);
        self.receive(yields, &given, 0)
    }
}

//! The promoted state of loops, as Weld's mergers, or else as vectors from which a winner is picked.

use weld::Scalar;

use super::builders::{Field, merged_as, spelled};
use super::{Name, Text};
use crate::ir::{Stmt, Val};
use crate::numbers::Logic;
use crate::op::{Builder, Op, Update};
use crate::{Kind, Kinds, Type};

impl<'a> Text<'a> {
    /// The kinds and the operator, if a builder is one of Weld's mergers.
    pub(super) fn as_merger(&self, handle: Val) -> Option<(Kinds, Update)> {
        match (self.definitions.op(handle)?.0, self.ty(handle)) {
            (&Op::Open(Builder::Fold(op)), ty) => Some((ty.kinds()?, Update::Fold(op))),
            (&Op::Open(Builder::Best(comparison)), Type::Tuple(fields)) if fields.len() == 1 => {
                let is_plain = |kind: Kind| {
                    !matches!(kind.scalar(), Scalar::Bool | Scalar::F32)
                        && (!kind.is_float() || !comparison.holds(std::cmp::Ordering::Equal))
                };
                Some((
                    fields[0].kinds().filter(|it| it.only().is_some_and(is_plain))?,
                    Update::Best(comparison),
                ))
            }
            _ => None,
        }
    }

    pub(super) fn open_builder(&mut self, handle: Val) -> Option<Vec<Name>> {
        let tag = Field::Tag.greatest();
        let fields = if let Some((kinds, update)) = self.as_merger(handle) {
            let (scalar, merges) = (merged_as(kinds)?, self.merges_into(handle));
            let builder = format!(
                "merger[{}, {}]",
                if scalar == Scalar::Bool { Scalar::I64 } else { scalar },
                spelled(update, scalar)?
            );
            let zero = (matches!(update, Update::Best(_)) && scalar.is_float())
                .then(|| Field::NegativeZero.greatest());
            [(Field::Whole, builder), tag]
                .into_iter()
                .chain(self.guard(update, kinds, &merges)?)
                .chain(zero)
                .collect()
        } else {
            let leaves =
                self.leaf_types(self.ty(handle)).filter(|_| !self.ty(handle).has_pointers())?;
            let each = leaves
                .into_iter()
                .enumerate()
                .map(|(number, it)| (Field::Leaf(number), format!("appender[{}]", it.1)));
            each.chain([tag]).collect()
        };
        self.start(vec![handle], fields);
        Some(Vec::new())
    }

    /// A leaf that is the index of the loop need not be kept, since its place among the merges tells it.
    pub(super) fn note_sweep(&mut self, handle: Val, leaves: &[Name]) -> Option<()> {
        let (round, (loops, conditions)) =
            (self.rounds.last()?.stmt, self.open.get(&vec![handle])?.nesting);
        let conditions = if loops == 0 { 0 } else { conditions };
        let has_exit = round.inside().block.exits() != [round.inside().label];
        if round.op == Op::For
            && !has_exit
            && (self.rounds.len(), self.conditions) == (loops + 1, conditions)
            && self.merges_into(handle).len() == 1
        {
            let (index, from) = (self.of(round.inside().params[0])?, self.first(round.args[0])?);
            self.swept.insert(
                handle,
                leaves.iter().map(|&leaf| ([leaf] == index[..]).then(|| from.clone())).collect(),
            );
        }
        Some(())
    }

    fn merges_into(&self, handle: Val) -> Vec<&'a Stmt> {
        self.body
            .all()
            .into_iter()
            .filter(|it| it.op == Op::Merge && it.args[0] == handle)
            .collect()
    }

    pub(super) fn close(&mut self, handle: Val) -> Option<Vec<Name>> {
        let (result, ty) = (self.finish(&vec![handle])?, self.ty(handle));
        let tag = result(Field::Tag)?;
        if let Some((kinds, _)) = self.as_merger(handle) {
            let (scalar, value) = (merged_as(kinds)?, result(Field::Whole)?);
            result(Field::NegativeZero)
                .into_iter()
                .for_each(|seen| self.assert(format_args!("({value} != 0.0) | ({seen} < 1L)")));
            let mut leaves = vec![self.define(Scalar::Bool, format_args!("{tag} >= 0L"))];
            leaves.extend(
                kinds.only().is_none().then(|| self.define(Scalar::U8, format_args!("u8({tag})"))),
            );
            leaves.extend((kinds.slots().count() > 1).then(|| self.number(Scalar::I64, 0)));
            leaves.push(self.define(
                scalar,
                if scalar == Scalar::Bool { format!("{value} == 1L") } else { value },
            ));
            return Some(leaves);
        }
        let (types, count) =
            (self.leaf_types(ty)?, result(Field::Leaf(0)).map(|vector| format!("len({vector})")));
        let mut known = self.swept.remove(&handle).unwrap_or(vec![None; types.len()]);
        let mut key = None;
        let (winner, was_merged) = match self.definitions.op(handle)?.0 {
            &Op::Open(Builder::Best(comparison)) => {
                let kinds = ty.parts()[0].kinds().filter(|kinds| kinds.slots().count() == 1)?;
                let (scalar, keys) =
                    (kinds.slots().next()?, result(Field::Leaf(kinds.leaves().count() - 1))?);
                let op = spelled(Update::Best(comparison), scalar)?;
                let best = self.bind(format_args!(
                    "result(for({keys}, merger[{scalar}, {op}], |b, i, key| merge(b, key)))"
                ));
                let (tie, none) = if comparison.holds(std::cmp::Ordering::Equal) {
                    ("max", i64::MIN)
                } else {
                    ("min", i64::MAX)
                };
                // Zeros of both signs tie, so the lowest bit tells the winner's sign.
                let sign = if scalar.is_float() {
                    format!("i64(copysign({scalar}(1), key) < {scalar}(0))")
                } else {
                    "0L".into()
                };
                let winner = self.bind(format_args!(
                    "result(for({keys}, merger[i64, {tie}], |b, i, key| if(key == {best}, merge(b, 2L * i + {sign}), b)))"
                ));
                let signed = format!("copysign({best}, {scalar}(-({winner} & 1L)))");
                key = Some((
                    kinds.leaves().count() - 1,
                    if scalar.is_float() { signed } else { best },
                ));
                (format!("shr({winner}, 1L)"), format!("{winner} != ({none}L)"))
            }
            Op::Open(Builder::Last) => {
                (format!("{} - 1L", count.unwrap_or_default()), format!("{tag} >= 0L"))
            }
            _ => return None,
        };
        let mut leaves = vec![self.define(Scalar::Bool, was_merged)];
        for (number, (scalar, _)) in types.into_iter().enumerate() {
            let own = key.clone().filter(|it| it.0 == number).map(|it| it.1);
            let leaf = own.or(known[number].take().map(|from| format!("{from} + ({winner})")));
            let leaf = leaf.unwrap_or(format!("peek({}, {winner})", result(Field::Leaf(number))?));
            leaves.push(self.define(scalar?, leaf));
        }
        Some(leaves)
    }
}

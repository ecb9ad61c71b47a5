//! Weld's builders, and the containers that loops fill through them.
//!
//! A container that the program has made is a vector, and a builder only within a statement that
//! writes to it.

use weld::Scalar;

use super::{Map, Name, Text};
use crate::ir::{Stmt, Val};
use crate::numbers::{Logic, Target};
use crate::op::{Comparison, Op, Operator, Update};
use crate::{Kind, Kinds, Type};

/// A sum of `int`s whose magnitudes add up to less than this has not overflowed.
const SAFE_SUM: f64 = 9e18;
/// No loop has the time to overflow a sum of terms up to this.
const SMALL_TERM: i128 = 1 << 10;

/// The builder or the container, and for a store into a container from outside, its positions.
pub type Handle = Vec<Val>;

/// A struct of builders.
#[derive(Clone)]
pub struct Open {
    pub name: String,
    fields: Vec<Field>,
    /// The loops and the conditions that were open around it.
    pub(super) nesting: (usize, usize),
}

/// What one of them is given.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Field {
    /// The whole value, the item, or the key with the term.
    Whole,
    /// This leaf of the value.
    Leaf(usize),
    /// The greatest tag.
    Tag,
    /// The sum of the magnitudes of `int`s.
    Magnitude,
    /// Whether any value was -0.0.
    NegativeZero,
}

impl Field {
    /// A field that keeps the greatest number that it is given, with its builder.
    pub(super) fn greatest(self) -> (Field, String) {
        (self, "merger[i64, max]".into())
    }
}

pub(super) fn spelled(update: Update, scalar: Scalar) -> Option<&'static str> {
    match (update, scalar) {
        (Update::Fold(Operator::Or | Operator::Add), Scalar::Bool) => Some("max"),
        (Update::Fold(Operator::And | Operator::Mul), Scalar::Bool) => Some("min"),
        (_, Scalar::Bool) => None,
        (Update::Fold(Operator::Add), _) => Some("+"),
        (Update::Fold(Operator::Mul), _) => Some("*"),
        (Update::Best(Comparison::Lt | Comparison::Le), _) => Some("min"),
        (Update::Best(Comparison::Gt | Comparison::Ge), _) => Some("max"),
        _ => None,
    }
}

/// The slot in which numbers of these kinds are merged. An `int` among floats makes the run fail.
pub fn merged_as(kinds: Kinds) -> Option<Scalar> {
    kinds
        .slots()
        .last()
        .filter(|_| kinds.slots().count() == 1 || kinds.slots().eq([Scalar::I64, Scalar::F64]))
}

impl<'a> Text<'a> {
    pub(super) fn is_open(&self, val: Val) -> bool {
        self.open.contains_key(&vec![val])
    }

    fn handle_of(&self, stmt: &Stmt) -> Option<Handle> {
        match stmt.op {
            Op::Store => Some(stmt.args[..stmt.args.len() - 1].to_vec()),
            _ => (stmt.op.writes() || stmt.op == Op::Merge).then(|| vec![stmt.args[0]]),
        }
    }

    fn writes_in(stmt: &Stmt) -> Vec<&Stmt> {
        let all = stmt.block().map_or(vec![stmt], |block| block.all());
        all.into_iter().filter(|it| it.op.writes() || it.op == Op::Merge).collect()
    }

    /// The open builders that a statement merges into.
    pub(super) fn builders_in(&self, stmt: &Stmt) -> Vec<Handle> {
        let mut handles: Vec<_> = Self::writes_in(stmt)
            .into_iter()
            .filter_map(|it| self.handle_of(it))
            .filter(|it| self.open.contains_key(it))
            .collect();
        handles.sort();
        handles.dedup();
        handles
    }

    pub(super) fn start(&mut self, handle: Handle, fields: Vec<(Field, String)>) {
        let (fields, types): (_, Vec<_>) = fields.into_iter().unzip();
        let name = self.bind(format_args!("{{{}}}", types.join(", ")));
        self.open
            .insert(handle, Open { name, fields, nesting: (self.rounds.len(), self.conditions) });
    }

    /// The result of each field. The sum of `int`s is checked.
    pub(super) fn finish(
        &mut self,
        handle: &Handle,
    ) -> Option<impl Fn(Field) -> Option<String> + use<>> {
        let Open { name, fields, .. } = self.open.remove(handle)?;
        let results = self.bind(format_args!("result({name})"));
        let result =
            move |field| Some(format!("{results}.${}", fields.iter().position(|&it| it == field)?));
        result(Field::Magnitude)
            .into_iter()
            .for_each(|total| self.assert(format_args!("{total} < {SAFE_SUM:e}")));
        Some(result)
    }

    /// A merger for the magnitudes of the terms, if they may overflow.
    pub(super) fn guard(
        &self,
        update: Update,
        kinds: Kinds,
        writes: &[&Stmt],
    ) -> Option<Option<(Field, String)>> {
        let is_small = |write: &&Stmt| {
            let term = self.definitions.narrowest(write.args[write.args.len() - 1]);
            let source = if let Some((Op::Convert(_), &[source])) = self.definitions.op(term) {
                source
            } else {
                term
            };
            let is_bool = self.ty(source).kinds().is_some_and(|it| it.slots().eq([Scalar::Bool]));
            is_bool || self.values.int(source).is_some_and(|it| i128::from(it).abs() <= SMALL_TERM)
        };
        match update {
            _ if !kinds.has(Kind::Int) || kinds.has_float() => Some(None),
            Update::Fold(Operator::Add) => Some(
                (!writes.iter().all(is_small)).then(|| (Field::Magnitude, "merger[f64, +]".into())),
            ),
            Update::Fold(_) => None,
            _ => Some(None),
        }
    }

    /// Runs `write` with builders for the containers that `stmt` writes to.
    pub(super) fn building(
        &mut self,
        stmt: &'a Stmt,
        write: impl FnOnce(&mut Self) -> Option<()>,
    ) -> Option<()> {
        let (writes, mut opened) = (Self::writes_in(stmt), Vec::new());
        for first in writes.iter().filter(|it| !matches!(it.op, Op::Merge | Op::Fill)) {
            let (handle, container) = (self.handle_of(first)?, first.args[0]);
            if self.open.contains_key(&handle) || !self.leaves.contains_key(&container) {
                continue;
            }
            let same: Vec<_> =
                writes.iter().copied().filter(|it| it.args[0] == container).collect();
            let (ty, is_own) = (self.ty(container), self.own.contains(&container));
            let element = self.classes.element(ty);
            let is_empty =
                matches!(self.definitions.op(container), Some((Op::NewList | Op::NewDict, [])))
                    && !self.filled.contains(&container);
            let fields = match first.op {
                _ if same.iter().any(|it| it.op != first.op) || element.has_pointers() => {
                    return None;
                }
                Op::Store
                    if self.rounds.is_empty()
                        && (is_own || self.definitions.of(container).is_none()) =>
                {
                    Some(()).filter(|()| {
                        same.iter()
                            .filter(|it| self.handle_of(it).as_ref() == Some(&handle))
                            .count()
                            == 1
                    })?;
                    vec![(Field::Whole, format!("appender[{}]", self.type_text(&element)?))]
                }
                Op::Append if is_own && is_empty => {
                    vec![(Field::Whole, format!("appender[{}]", self.type_text(&element)?))]
                }
                Op::Accumulate(update) if is_own && (is_empty || matches!(ty, Type::List(_))) => {
                    let kinds = element.parts().last().unwrap_or(&element).kinds()?;
                    let scalar = kinds.only()?.scalar();
                    // Of 0.0 and -0.0, Weld may keep either.
                    let op = spelled(update, scalar).filter(|_| {
                        scalar != Scalar::Bool
                            && (!scalar.is_float() || matches!(update, Update::Fold(_)))
                    })?;
                    let builder = match element.parts() {
                        [key, _] if key.any(&|it| it.kinds().is_some_and(Kinds::has_float)) => {
                            return None;
                        }
                        [key, _] => format!("dictmerger[{}, {scalar}, {op}]", self.type_text(key)?),
                        _ => format!("vecmerger[{scalar}, {op}]({})", self.first(container)?),
                    };
                    let zero = (scalar.is_float() && matches!(ty, Type::Dict(_)))
                        .then(|| Field::NegativeZero.greatest());
                    [(Field::Whole, builder)]
                        .into_iter()
                        .chain(self.guard(update, kinds, &same)?)
                        .chain(zero)
                        .collect()
                }
                _ => return None,
            };
            self.start(handle.clone(), fields);
            opened.push((handle, *first));
        }
        write(self)?;
        for (handle, first) in opened {
            let (container, result) = (handle[0], self.finish(&handle)?);
            let vector = result(Field::Whole)?;
            // A dictmerger's sum starts from 0.0, where that of negative zeros alone is -0.0.
            if let Some(seen) = result(Field::NegativeZero) {
                let zeros = format!("filter(tovec({vector}), |entry| entry.$1 == 0.0)");
                self.assert(format_args!("{seen} < 1L || len({zeros}) == 0L"));
            }
            self.filled.push(container);
            if first.op == Op::Store {
                self.stored(&handle, vector)?;
            } else {
                let is_dict = matches!(self.ty(container), Type::Dict(_));
                let vector = self
                    .define(Scalar::U64, if is_dict { format!("tovec({vector})") } else { vector });
                self.leaves.insert(container, vec![vector]);
            }
        }
        Some(())
    }

    /// Hands out the elements for a container from outside, or puts them in an array of its own.
    fn stored(&mut self, handle: &Handle, vector: String) -> Option<()> {
        let (root, place) = (handle[0], self.places.remove(handle)?);
        if self.definitions.of(root).is_none() {
            self.maps.push((Map { root, loops: place.len() / 2 }, [vec![vector], place].concat()));
            return Some(());
        }
        let (rank, mut leaves) = (self.ty(root).array()?.rank, self.of(root)?);
        let [old, first] = [self.show(leaves[0]), self.bind(&place[0])];
        let is_whole = |position: &Val| {
            let index = self.definitions.op(*position).map_or(*position, |it| it.1[0]);
            self.definitions
                .op(index)
                .is_some_and(|(op, args)| *op == Op::For && self.values.int(args[0]) == Some(0))
        };
        // Whatever it takes for granted here is checked, and where that fails the function is called.
        leaves[0] = if place.len() == 1 + 2 * rank && handle[1..].iter().all(is_whole) {
            let sizes = (0..rank)
                .flat_map(|axis| [1 + axis, 1 + rank + axis])
                .map(|leaf| self.show(leaves[leaf]));
            let same: Vec<_> = place[1..]
                .iter()
                .zip(sizes)
                .map(|(own, wanted)| format!("({own} == {wanted})"))
                .collect();
            self.assert(same.join(" & "));
            self.define(Scalar::U64, vector)
        } else if let ([_, _, stride], 1) = (&place[..], rank) {
            self.assert(format_args!("{stride} == 1L"));
            let (len, within) =
                (self.show(leaves[1]), format!("u64(i - {first}) < u64(len({vector}))"));
            self.define(Scalar::U64, format_args!("map(rangeiter(0L, {len}, 1L), |i| if({within}, lookup({vector}, i - {first}), lookup({old}, i)))"))
        } else {
            return None;
        };
        self.leaves.insert(root, leaves);
        Some(())
    }

    /// `whole` is what a builder of whole values gets, and `number` what is merged of a number.
    fn merge(
        &mut self,
        handle: &Handle,
        leaves: &[Name],
        whole: String,
        number: Option<(Name, Name)>,
    ) -> Option<Vec<Name>> {
        let Open { name, fields, .. } = self.open.get(handle)?.clone();
        let (tag, number) = number
            .map(|(tag, value)| (self.show(tag), self.show(value)))
            .unwrap_or(("0L".into(), String::new()));
        let merge = |(at, field): (usize, &Field)| {
            let value = match *field {
                Field::Whole => whole.clone(),
                Field::Leaf(leaf) => self.show(leaves[leaf]),
                Field::Tag => format!("i64({tag})"),
                Field::Magnitude => format!("abs(f64({number}))"),
                Field::NegativeZero => {
                    format!("i64(({number} == 0.0) & (copysign(1.0, {number}) < 0.0))")
                }
            };
            format!("merge({name}.${at}, {value})")
        };
        let merges: Vec<_> = fields.iter().enumerate().map(merge).collect();
        self.open.get_mut(handle)?.name = self.bind(format_args!("{{{}}}", merges.join(", ")));
        Some(Vec::new())
    }

    /// The tag of a number, and its slot.
    fn tagged(&mut self, kinds: Kinds, leaves: &[Name]) -> (Name, Name) {
        (
            kinds.only().map_or(leaves[0], |kind| self.literal(kind.tag().into())),
            leaves[leaves.len() - 1],
        )
    }

    pub(super) fn on_builder(&mut self, stmt: &'a Stmt) -> Option<Vec<Name>> {
        let last = stmt.args.last().copied();
        match stmt.op {
            Op::Open(_) => self.open_builder(stmt.results[0]),
            Op::Close => self.close(stmt.args[0]),
            Op::MayWin => Some(vec![self.truth(true)]),
            Op::Merge => {
                let leaves = self.of(last?)?;
                self.note_sweep(stmt.args[0], &leaves);
                let Some((kinds, _)) = self.as_merger(stmt.args[0]) else {
                    return self.merge(&vec![stmt.args[0]], &leaves, String::new(), None);
                };
                let (tag, value) = self.tagged(kinds, &leaves);
                if kinds.slots().count() > 1 {
                    self.assert(format_args!("{} != u8({})", self.show(tag), Kind::Int.tag()));
                }
                let whole = if self.scalar(value) == Scalar::Bool {
                    format!("i64({})", self.show(value))
                } else {
                    self.show(value)
                };
                self.merge(&vec![stmt.args[0]], &leaves, whole, Some((tag, value)))
            }
            Op::Store | Op::Append | Op::Accumulate(_) => {
                let (handle, leaves) = (self.handle_of(stmt)?, self.of(last?)?);
                let mut whole = self.encode(self.ty(last?), &leaves)?;
                if stmt.op == Op::Store {
                    let place = self.place_of(&handle)?;
                    self.places.insert(handle.clone(), place);
                } else if stmt.op != Op::Append {
                    let element = self.classes.element(self.ty(stmt.args[0]));
                    let (kinds, own) = (
                        element.parts().last().unwrap_or(&element).kinds()?,
                        self.ty(last?).kinds()?,
                    );
                    // An `int` must be checked to fit a narrow table.
                    let scalar = kinds.only()?.scalar();
                    let is_narrowed = own.has(Kind::Int)
                        && scalar.size() < 8
                        && !self.values.int(last?).is_some_and(|it| (0..128).contains(&it));
                    let term = leaves.last().filter(|_| {
                        !is_narrowed && (own.slots().count() == 1 || scalar == Scalar::F64)
                    })?;
                    let (key, term) = (
                        self.encode(self.ty(stmt.args[1]), &self.of(stmt.args[1])?)?,
                        self.convert(*term, scalar),
                    );
                    whole = format!("{{{key}, {}}}", self.show(term));
                }
                self.merge(&handle, &leaves, whole, leaves.last().map(|&value| (value, value)))
            }
            _ => None,
        }
    }
}

//! Compares, hashes and sorts values of any layout.

use std::cell::Cell;
use std::cmp::Ordering;
use std::hash::Hasher;

use rustc_hash::FxHasher;
use weld::{Literal, Scalar};

use super::dicts::{AnyKey, Dict};
use super::lists::List;
use super::text::Text;
use crate::error::NONE;
use crate::{Form, Layout, Raised};

/// 2^63, which is the first float above every `i64`.
const PAST_INTEGERS: f64 = 9_223_372_036_854_775_808.0;

/// A number as an integer if it is a whole one, so that equal numbers of any kinds are alike.
#[derive(Clone, Copy, PartialEq)]
enum Exact {
    Whole(i128),
    Float(f64),
}

impl Exact {
    fn of(value: Literal) -> Exact {
        match value.as_float() {
            Some(float) if float.trunc() == float && float.abs() < 4.0 * PAST_INTEGERS => {
                Exact::Whole(float as i128)
            }
            Some(float) => Exact::Float(float),
            None => Exact::Whole(value.as_integer().unwrap_or(value.bits().into())),
        }
    }

    fn float(self) -> f64 {
        match self {
            Exact::Whole(whole) => whole as f64,
            Exact::Float(float) => float,
        }
    }
}

/// What kept two values from having an order.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Obstacle {
    #[default]
    Nothing,
    NaN,
    None,
}

/// A total order in which NaN and `None` come last. It notes when one of them has decided.
///
/// # Safety
/// Both addresses hold values of the layout, which has no arrays.
pub unsafe fn order(layout: &Layout, a: *const u8, b: *const u8, met: &Cell<Obstacle>) -> Ordering {
    let noting = |obstacle, ordering| {
        met.set(obstacle);
        ordering
    };
    // SAFETY: each arm reads the values as their own type.
    unsafe {
        match &layout.form {
            &Form::Number(kinds) => {
                let [a, b] = [a, b].map(|at| layout.read_number(at, kinds).1);
                let [x, y] = match (a.scalar(), b.scalar()) {
                    (Scalar::I64, Scalar::I64) => return (a.bits() as i64).cmp(&(b.bits() as i64)),
                    (Scalar::F64, Scalar::F64) => [a, b].map(|it| f64::from_bits(it.bits())),
                    _ => match [a, b].map(Exact::of) {
                        [Exact::Whole(a), Exact::Whole(b)] => return a.cmp(&b),
                        both => both.map(Exact::float),
                    },
                };
                let by_nans = || noting(Obstacle::NaN, x.is_nan().cmp(&y.is_nan()));
                x.partial_cmp(&y).unwrap_or_else(by_nans)
            }
            Form::Char => a.cast::<u32>().read().cmp(&b.cast::<u32>().read()),
            Form::Str => a.cast::<Text>().read().as_str().cmp(b.cast::<Text>().read().as_str()),
            Form::Tuple(fields) => first_difference(
                fields
                    .iter()
                    .map(|(offset, field)| order(field, a.add(*offset), b.add(*offset), met)),
            ),
            Form::Optional(offset, inner) => match (a.read() != 0, b.read() != 0) {
                (true, true) => order(inner, a.add(*offset), b.add(*offset), met),
                (false, false) => Ordering::Equal,
                (a, b) => noting(Obstacle::None, b.cmp(&a)),
            },
            Form::List(container) => {
                let ([a, b], item) =
                    ([a, b].map(|at| &**at.cast::<*const List>()), &container.element);
                let items =
                    (0..a.len.min(b.len)).map(|n| order(item, a.at(item, n), b.at(item, n), met));
                first_difference(items).then(a.len.cmp(&b.len))
            }
            Form::Dict(container) => {
                let [a, b] = [a, b].map(|at| &**at.cast::<*const Dict>());
                match have_same_entries(&container.element, a, b) {
                    true => Ordering::Equal,
                    false => noting(Obstacle::None, Ordering::Less),
                }
            }
            Form::Never | Form::None | Form::Array(_) => Ordering::Equal,
        }
    }
}

fn first_difference(mut orderings: impl Iterator<Item = Ordering>) -> Ordering {
    orderings.find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
}

/// # Safety
/// As for [`order`].
pub unsafe fn equal(layout: &Layout, a: *const u8, b: *const u8) -> bool {
    let met = Cell::default();
    // SAFETY: passed on from the caller.
    unsafe { order(layout, a, b, &met).is_eq() && met.get() == Obstacle::Nothing }
}

/// # Safety
/// Both have entries of this layout, and an index.
unsafe fn have_same_entries(entry: &Layout, a: &Dict, b: &Dict) -> bool {
    a.live == b.live
        && a.entries(entry).all(|own| {
            // SAFETY: an entry starts with its key.
            unsafe {
                let position = b.find_by_layout(entry, own);
                position.is_some_and(|position| equal(entry, own, b.list.at(entry, position)))
            }
        })
}

impl AnyKey {
    /// # Safety
    /// `at` holds a value of the layout.
    pub unsafe fn feed(layout: &Layout, at: *const u8, hasher: &mut FxHasher) {
        // SAFETY: each arm reads the value as its own type.
        unsafe {
            match &layout.form {
                &Form::Number(kinds) => match Exact::of(layout.read_number(at, kinds).1) {
                    Exact::Whole(whole) => hasher.write_u64(whole as u64),
                    // No two are equal, so each gets a place of its own.
                    Exact::Float(nan) if nan.is_nan() => hasher.write_u64(fresh_number()),
                    Exact::Float(float) => hasher.write_u64(float.to_bits().rotate_left(24)),
                },
                Form::Char => hasher.write_u32(at.cast::<u32>().read()),
                Form::Str => hasher.write(at.cast::<Text>().read().as_bytes()),
                Form::Tuple(fields) => {
                    fields
                        .iter()
                        .for_each(|(offset, field)| Self::feed(field, at.add(*offset), hasher));
                }
                Form::Optional(offset, inner) if at.read() != 0 => {
                    Self::feed(inner, at.add(*offset), hasher);
                }
                Form::List(container) => {
                    let (list, item) = (&**at.cast::<*const List>(), &container.element);
                    (0..list.len)
                        .for_each(|position| Self::feed(item, list.at(item, position), hasher));
                    hasher.write_usize(list.len);
                }
                Form::Dict(container) => {
                    let (dict, entry) = (&**at.cast::<*const Dict>(), &container.element);
                    let hash = |at| {
                        let mut hasher = FxHasher::default();
                        Self::feed(entry, at, &mut hasher);
                        hasher.finish()
                    };
                    hasher.write_u64(dict.entries(entry).map(hash).fold(0, u64::wrapping_add));
                }
                _ => hasher.write_u8(1),
            }
        }
    }
}

fn fresh_number() -> u64 {
    thread_local!(static COUNT: Cell<u64> = const { Cell::new(0) });
    COUNT.replace(COUNT.get() + 1)
}

/// Sorts `list` stably by `keys`, which has as many items and may be a copy of its header.
///
/// # Safety
/// The lists have items of these layouts.
pub unsafe fn sort(
    (list, item): (&List, &Layout),
    (keys, key): (&List, &Layout),
    is_reversed: bool,
) -> Result<(), Raised> {
    let with_nan = || Raised::fixed(Raised::LIMIT, "a NaN has no place in a sorted order");
    let scalar = match key.form {
        Form::Number(kinds) if kinds.slots().count() == 1 => kinds.slots().next(),
        _ => None,
    };
    let flip = if is_reversed { u64::MAX } else { 0 };
    if list.len < 2 {
        return Ok(());
    }
    // SAFETY: passed on from the caller. The last leaf of a number is its slot.
    unsafe {
        let positions: Vec<usize> = if let Some(scalar @ (Scalar::I64 | Scalar::F64)) = scalar {
            let slot = key.leaves[key.leaves.len() - 1].0;
            let words = (0..keys.len).map(|n| keys.at(key, n).add(slot).cast::<u64>().read());
            let is_float = scalar == Scalar::F64;
            if is_float && words.clone().any(|bits| f64::from_bits(bits).is_nan()) {
                return Err(with_nan());
            }
            let has_ties = is_float && words.clone().any(|bits| bits == SIGN);
            let ranks = words.map(|bits| rank(bits, is_float) ^ flip);
            if list.data == keys.data && key.size == 8 && !has_ties {
                let mut ranks: Vec<_> = ranks.collect();
                ranks.sort_unstable();
                let items = std::slice::from_raw_parts_mut(list.data.cast::<u64>(), list.len);
                for (item, rank) in items.iter_mut().zip(ranks) {
                    *item = unrank(rank ^ flip, is_float);
                }
                return Ok(());
            }
            let pair = |(position, rank)| u128::from(rank) << 64 | position as u128;
            let mut pairs: Vec<_> = ranks.enumerate().map(pair).collect();
            pairs.sort_unstable();
            pairs.into_iter().map(|pair| pair as usize).collect()
        } else {
            let (met, mut positions) = (Cell::default(), Vec::from_iter(0..keys.len));
            positions.sort_by(|&a, &b| {
                let ordering = order(key, keys.at(key, a), keys.at(key, b), &met);
                if is_reversed { ordering.reverse() } else { ordering }
            });
            match met.get() {
                Obstacle::Nothing => positions,
                Obstacle::NaN => return Err(with_nan()),
                Obstacle::None => return Err(NONE.clone()),
            }
        };
        let mut before = Vec::<u8>::with_capacity(list.len * item.size);
        before.as_mut_ptr().copy_from_nonoverlapping(list.data, list.len * item.size);
        for (to, from) in positions.into_iter().enumerate() {
            list.at(item, to)
                .copy_from_nonoverlapping(before.as_ptr().add(from * item.size), item.size);
        }
    }
    Ok(())
}

const SIGN: u64 = 1 << 63;

/// A word whose unsigned order is that of an `i64` or an `f64`. Both zeros get the same.
fn rank(bits: u64, is_float: bool) -> u64 {
    if is_float && bits > SIGN {
        !bits
    } else if is_float {
        bits | SIGN
    } else {
        bits ^ SIGN
    }
}

fn unrank(rank: u64, is_float: bool) -> u64 {
    if is_float && rank < SIGN { !rank } else { rank ^ SIGN }
}

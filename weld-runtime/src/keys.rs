//! Hashing, equality and order of values of key types.
//!
//! Every function needs its pointers to lead to values of the stated type.

use std::cmp::Ordering;
use std::hash::Hasher;

use rustc_hash::FxHasher;
use weld_data::{Literal, Scalar, Type};

use crate::raw::{self, RawVec};

pub const HASH_SEED: u64 = 0x243f_6a88_85a3_08d3;
/// 2^64 divided by the golden ratio.
pub const HASH_FACTOR: u64 = 0x9e37_79b9_7f4a_7c15;

/// How two values compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Less,
    Equal,
    Greater,
    /// A NaN decided.
    Unordered,
}

/// Whether two values of this type are equal exactly when their bytes are.
pub fn is_bitwise(ty: Type) -> bool {
    let is_float = |leaf: &weld_data::Leaf| leaf.ty.as_scalar().is_some_and(Scalar::is_float);
    raw::is_packed(ty) && !ty.leaves().iter().any(is_float)
}

#[inline(always)]
pub const fn mix(state: u64, word: u64) -> u64 {
    let product = (state ^ word).wrapping_mul(HASH_FACTOR);
    product ^ (product >> 32)
}

/// The last step of a hash, after which every bit of the upper half depends on every word.
#[inline(always)]
pub fn spread(state: u64) -> u64 {
    state.wrapping_mul(HASH_FACTOR)
}

#[inline(always)]
pub fn hash_words(words: impl IntoIterator<Item = u64>) -> u64 {
    spread(words.into_iter().fold(HASH_SEED, mix))
}

unsafe fn hash(ty: Type, at: *const u8) -> u64 {
    let words = ty.leaves().iter().map(|leaf| {
        // SAFETY: each leaf is read as its own type.
        unsafe {
            let at = at.add(leaf.offset);
            match leaf.ty.as_scalar() {
                Some(scalar) => raw::read_scalar(scalar, at).as_key().bits(),
                None => hash_vector(element_of(leaf.ty), RawVec::read(at)),
            }
        }
    });
    hash_words(words)
}

pub unsafe fn hash_vector(element: Type, vector: RawVec) -> u64 {
    // SAFETY: the vector's own elements are read, as bytes only if they have no padding.
    unsafe {
        if is_bitwise(element) {
            return hash_bytes(vector.bytes(element));
        }
        vector.elements(element).map(|at| hash(element, at)).fold(vector.len as u64, mix)
    }
}

#[inline]
pub fn hash_bytes(bytes: &[u8]) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(bytes);
    hasher.finish()
}

/// Compares lexicographically. With `total`, NaNs are equal and follow all other floats, which
/// also makes `Equal` mean "the same key".
pub unsafe fn relate(ty: Type, left: *const u8, right: *const u8, total: bool) -> Relation {
    let relations = ty.leaves().iter().map(|leaf| {
        // SAFETY: each leaf is read as its own type.
        unsafe {
            let (left, right) = (left.add(leaf.offset), right.add(leaf.offset));
            match leaf.ty.as_scalar() {
                Some(scalar) => {
                    let read = |at| raw::read_scalar(scalar, at);
                    relate_scalars(read(left), read(right), total)
                }
                None => {
                    let (left, right) = (RawVec::read(left), RawVec::read(right));
                    relate_vectors(element_of(leaf.ty), left, right, total)
                }
            }
        }
    });
    first_difference(relations).unwrap_or(Relation::Equal)
}

pub unsafe fn relate_vectors(element: Type, left: RawVec, right: RawVec, total: bool) -> Relation {
    // SAFETY: only the elements that both vectors have are read.
    unsafe {
        if matches!(element.as_scalar(), Some(Scalar::I8 | Scalar::U8)) {
            return left.bytes(element).cmp(right.bytes(element)).into();
        }
        let pairs = left.elements(element).zip(right.elements(element));
        first_difference(pairs.map(|(left, right)| relate(element, left, right, total)))
            .unwrap_or(left.len.cmp(&right.len).into())
    }
}

fn first_difference(mut relations: impl Iterator<Item = Relation>) -> Option<Relation> {
    relations.find(|&relation| relation != Relation::Equal)
}

fn relate_scalars(left: Literal, right: Literal, total: bool) -> Relation {
    let (Some(left), Some(right)) = (left.as_float(), right.as_float()) else {
        return left.as_integer().cmp(&right.as_integer()).into();
    };
    match left.partial_cmp(&right) {
        Some(ordering) => ordering.into(),
        None if total => left.is_nan().cmp(&right.is_nan()).into(),
        None => Relation::Unordered,
    }
}

/// Rewrites each float of a key, at any depth, in the form that a dictionary stores.
pub unsafe fn normalize(ty: Type, at: *mut u8) {
    for leaf in ty.leaves().iter().filter(|leaf| !is_bitwise(leaf.ty)) {
        // SAFETY: each leaf is read and written as its own type.
        unsafe {
            let at = at.add(leaf.offset);
            match (leaf.ty.as_scalar(), leaf.ty.element()) {
                (Some(scalar), _) => raw::write_scalar(raw::read_scalar(scalar, at).as_key(), at),
                (_, Some(element)) if !is_bitwise(element) => {
                    RawVec::read(at).elements(element).for_each(|at| normalize(element, at));
                }
                _ => {}
            }
        }
    }
}

fn element_of(vector: Type) -> Type {
    vector.element().expect("a leaf of a key is a scalar or a vector")
}

impl From<Ordering> for Relation {
    fn from(ordering: Ordering) -> Relation {
        match ordering {
            Ordering::Less => Relation::Less,
            Ordering::Equal => Relation::Equal,
            Ordering::Greater => Relation::Greater,
        }
    }
}

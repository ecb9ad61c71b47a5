//! Finds the types of the inputs, and which of their containers may be one object.
//!
//! It takes all objects at one *position* together, such as the second field of every tuple in a
//! list. The containers at a position form a class.

use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};
use rustc_hash::{FxHashMap, FxHashSet};
use weld_loops::{ArrayType, Class, Classes, Flavor, Kind, Kinds, MOST_DEPTH, Type, Uses};

use super::arrays::{Given, overlaps};
use super::objects::{Known, Object, Sort, has_keys, is_frozen, listed};
use crate::from_python;

/// A longer tuple is a sequence of items of one type.
const MOST_FIELDS: usize = 16;
/// Tuples that share their parts can have a type far larger than themselves.
const MOST_POSITIONS: usize = 4096;

pub enum Refusal {
    /// Where the value is, what it is, and what to pass instead.
    Unsupported(String),
    Error(PyErr),
}

impl From<PyErr> for Refusal {
    fn from(error: PyErr) -> Refusal {
        Refusal::Error(error)
    }
}

fn refuse<T>(path: &str, why: impl std::fmt::Display) -> Result<T, Refusal> {
    Err(Refusal::Unsupported(format!("`{path}` {why}")))
}

/// What a value that is not data is, and what to write instead.
pub fn why_refused(value: &Object<'_>) -> PyResult<String> {
    from_python!(value.py(), "weld._jit_host", "why_refused")?.call1((value,))?.extract::<String>()
}

pub struct Survey<'py> {
    known: &'static Known,
    classes: Classes,
    paths: FxHashMap<Class, String>,
    /// Each container that can change, once for each position at which it is.
    containers: Vec<(Object<'py>, Class)>,
    arrays: Vec<Given<'py>>,
    positions: usize,
}

impl<'py> Survey<'py> {
    pub fn new(known: &'static Known) -> Self {
        Survey {
            known,
            classes: Classes::default(),
            paths: FxHashMap::default(),
            containers: Vec::new(),
            arrays: Vec::new(),
            positions: 0,
        }
    }

    /// The type of one input. One that is refused has no effect on the others.
    pub fn input(&mut self, value: Object<'py>, name: &str) -> Result<Type, Refusal> {
        let (containers, arrays) = (self.containers.len(), self.arrays.len());
        self.positions = 0;
        let ty = self.position(vec![value], name, 0);
        if ty.is_err() {
            self.containers.truncate(containers);
            self.arrays.truncate(arrays);
        }
        ty
    }

    pub fn mixes_access(&self) -> bool {
        self.arrays.windows(2).any(|pair| pair[0].ty.is_writable != pair[1].ty.is_writable)
    }

    /// Unites the classes that share an object or memory.
    pub fn finish(mut self) -> Result<Classes, String> {
        let mut firsts = FxHashMap::default();
        let mut pairs: Vec<[Class; 2]> = (self.containers.iter())
            .map(|(object, class)| [*firsts.entry(object.as_ptr()).or_insert(*class), *class])
            .filter(|[a, b]| a != b)
            .collect();
        pairs.dedup();
        for pair in overlaps(&mut self.arrays) {
            self.classes.mark(pair[0], Uses::OVERLAPPING);
            pairs.push(pair);
        }
        for [a, b] in pairs {
            if self.classes.unite(a, b).is_err() {
                let (a, b) = (&self.paths[&a], &self.paths[&b]);
                return Err(format!(
                    "one object is both `{a}` and `{b}`, which hold items of different types: \
                     pass a copy for one of them"
                ));
            }
        }
        Ok(self.classes)
    }

    fn position(
        &mut self,
        mut objects: Vec<Object<'py>>,
        path: &str,
        depth: usize,
    ) -> Result<Type, Refusal> {
        self.positions += 1;
        if depth > MOST_DEPTH || self.positions > MOST_POSITIONS {
            return refuse(path, "holds itself, or is nested too deeply: use indices into a list");
        }
        let count = objects.len();
        objects.retain(|object| !object.is_none());
        let has_none = objects.len() < count;
        if objects.is_empty() {
            return Ok(if has_none { Type::None } else { Type::Never });
        }
        let ty = match self.common_sort(&objects, path)? {
            (Sort::Number(_), kinds) => Type::Number(kinds),
            (Sort::Str, _) => Type::Str,
            (Sort::Tuple | Sort::Range, _) => self.tuples(objects, path, depth)?,
            (Sort::Container(flavor), _) => self.containers(objects, flavor, path, depth)?,
            (Sort::Array, _) => Type::Array(self.arrays(objects, path)?),
            (Sort::None, _) => unreachable!("those are left out"),
        };
        Ok(if has_none { Type::Optional(ty.into()) } else { ty })
    }

    /// The sort of the first object, which all must share, and the kinds of the numbers.
    fn common_sort(&self, objects: &[Object<'py>], path: &str) -> Result<(Sort, Kinds), Refusal> {
        let (mut first, mut kinds) = (None, Kinds::default());
        for object in objects {
            let Some(sort) = self.known.sort_of(object) else {
                return refuse(path, why_refused(object)?);
            };
            match (*first.get_or_insert(sort), sort) {
                (Sort::Number(_), Sort::Number(kind)) => {
                    if kind == Kind::Int && self.known.number_of(object).is_none() {
                        let message = format!("`{path}` is an int of more than 64 bits");
                        return Err(PyOverflowError::new_err(message).into());
                    }
                    kinds = kinds.with(kind.into());
                }
                (Sort::Str, Sort::Str) => {
                    if object.cast::<PyString>().is_ok_and(|text| text.to_str().is_err()) {
                        let why = "is a str with a lone surrogate: decode it with errors='replace'";
                        return refuse(path, why);
                    }
                }
                (Sort::Tuple | Sort::Range, Sort::Tuple | Sort::Range) => {}
                (common, _) if common == sort => {}
                _ => {
                    let (a, b) = (objects[0].get_type().name()?, object.get_type().name()?);
                    let why = format!(
                        "may be {a} or {b}, which have no common type: keep one type in each \
                         container, and records in tuples of one length"
                    );
                    return refuse(path, why);
                }
            }
        }
        Ok((first.expect("there is an object"), kinds))
    }

    fn tuples(&mut self, all: Vec<Object<'py>>, path: &str, depth: usize) -> Result<Type, Refusal> {
        let len_of = |object: &Object<'py>| object.cast::<PyTuple>().ok().map(|tuple| tuple.len());
        let is_common = |len: &usize| all.iter().all(|object| len_of(object) == Some(*len));
        let Some(len) = len_of(&all[0]).filter(|len| *len <= MOST_FIELDS && is_common(len)) else {
            return self.containers(all, Flavor::Tuple, path, depth);
        };
        let mut fields = Vec::new();
        for field in 0..len {
            let objects = all.iter().map(|tuple| tuple.get_item(field)).collect::<PyResult<_>>()?;
            fields.push(self.position(objects, &format!("{path}[{field}]"), depth + 1)?);
        }
        Ok(Type::Tuple(fields.into()))
    }

    fn class(&mut self, flavor: Flavor, path: &str) -> Class {
        let class = self.classes.fresh(flavor);
        self.classes.mark(class, Uses::GIVEN);
        self.paths.insert(class, path.into());
        class
    }

    fn containers(
        &mut self,
        mut all: Vec<Object<'py>>,
        flavor: Flavor,
        path: &str,
        depth: usize,
    ) -> Result<Type, Refusal> {
        let (class, mut seen) = (self.class(flavor, path), FxHashSet::default());
        all.retain(|object| seen.insert(object.as_ptr()));
        let (mut keys, mut items) = (Vec::new(), Vec::new());
        for object in all {
            if let Ok(dict) = object.cast::<PyDict>() {
                keys.extend(dict.keys());
                items.extend(dict.values());
            } else if flavor.is_set() {
                keys.extend(listed(&object)?);
            } else {
                items.extend(listed(&object)?);
            }
            if !is_frozen(flavor) {
                self.containers.push((object, class));
            }
        }
        let key = self.position(keys, &format!("list({path})[...]"), depth + 1)?;
        let item = self.position(items, &format!("{path}[...]"), depth + 1)?;
        if self.classes.hold_key(class, &key).is_err() || self.classes.hold(class, &item).is_err() {
            return refuse(path, "is nested too deeply: use indices into a list");
        }
        Ok(if has_keys(flavor) { Type::Dict(class) } else { Type::List(class) })
    }

    fn arrays(&mut self, all: Vec<Object<'py>>, path: &str) -> Result<ArrayType, Refusal> {
        let class = self.class(Flavor::Array, path);
        let mut common: Option<ArrayType> = None;
        for object in all {
            let array = Given::of(object, class).or_else(|why| refuse(path, why))?;
            let (own, ty) = (array.ty, common.get_or_insert(array.ty));
            if (own.scalar, own.rank) != (ty.scalar, ty.rank) {
                let why = "stands for arrays of different dtypes or numbers of axes: convert them \
                    to one, or pass them in a tuple";
                return refuse(path, why);
            }
            ty.order = ty.order.join(own.order);
            ty.is_writable &= own.is_writable;
            self.arrays.push(array);
        }
        Ok(common.expect("there is an array"))
    }
}

//! The routines behind the operations on containers.
//!
//! Each is safe for generated code only, which passes values of the layouts that it names.

use std::cell::Cell;

use super::arrays::{self, Strided};
use super::dicts::{Dict, Key, KeyWay, with_key};
use super::lists::List;
use super::order::{self, Obstacle};
use super::routine::{Callable, Routine};
use super::task::{Frame, Task};
use super::text::Text;
use crate::error::NONE;
use crate::{Layout, Raised};

/// What [`Call::Order`] gives where a NaN decides.
pub const UNORDERED: i64 = 2;

#[derive(Clone, Copy)]
pub enum Call {
    Heed,
    Collect,
    Remember,
    Keep,
    NewList,
    Reserve,
    Insert,
    Remove,
    Splice,
    Slice,
    Repeat,
    Sort,
    NewDict,
    /// Gives the position, or -1.
    Find(KeyWay),
    Put(KeyWay),
    Discard(KeyWay),
    Clear,
    Hash(KeyWay),
    NewArray,
    Fill,
    Assign,
    Apart,
    /// Gives -1, 0, 1 or [`UNORDERED`].
    Order,
    Equal,
    SameText,
    Divide,
}

type Outcome<T> = Result<T, Raised>;

impl Call {
    pub fn routine(self) -> Routine {
        match self {
            Call::Heed => heed.routine(),
            Call::Collect => collect.routine(),
            Call::Remember => remember.routine(),
            Call::Keep => keep.routine(),
            Call::NewList => new_list.routine(),
            Call::Reserve => reserve.routine(),
            Call::Insert => insert.routine(),
            Call::Remove => remove.routine(),
            Call::Splice => splice.routine(),
            Call::Slice => slice.routine(),
            Call::Repeat => repeat.routine(),
            Call::Sort => sort.routine(),
            Call::NewDict => new_dict.routine(),
            Call::Find(way) => with_key!(way, K => find::<K>.routine()),
            Call::Put(way) => with_key!(way, K => put::<K>.routine()),
            Call::Discard(way) => with_key!(way, K => discard::<K>.routine()),
            Call::Clear => clear.routine(),
            Call::Hash(way) => with_key!(way, K => hash::<K>.routine()),
            Call::NewArray => new_array.routine(),
            Call::Fill => fill.routine(),
            Call::Assign => assign.routine(),
            Call::Apart => apart.routine(),
            Call::Order => order.routine(),
            Call::Equal => equal.routine(),
            Call::Divide => super::division::divide.routine(),
            Call::SameText => same_text.routine(),
        }
    }
}

fn heed(task: &mut Task) -> Outcome<()> {
    task.heed()
}

fn collect(task: &mut Task, frame: *mut u8) -> Outcome<()> {
    // SAFETY: the code has just written its roots there.
    unsafe { task.collect(frame.cast::<Frame>()) };
    Ok(())
}

fn remember(task: &mut Task, at: *mut u8, size: usize) -> Outcome<()> {
    // SAFETY: it is an element that only this piece uses, of a container from before the loop.
    unsafe { task.undo.remember(at, size) }
}

fn keep(task: &mut Task, address: *mut u8) -> Outcome<()> {
    task.kept.push(address.addr());
    Ok(())
}

fn new_list(task: &mut Task, item: &Layout, len: usize) -> Outcome<*mut List> {
    let list = List::new(&mut task.heap, item, len)?;
    list.len = len;
    Ok(list)
}

fn reserve(task: &mut Task, list: &mut List, item: &Layout) -> Outcome<()> {
    list.reserve(&mut task.heap, item, 1)
}

fn insert(task: &mut Task, list: &mut List, item: &Layout, position: usize) -> Outcome<*mut u8> {
    list.insert(&mut task.heap, item, position)
}

fn remove(
    task: &mut Task,
    list: &mut List,
    item: &Layout,
    start: usize,
    count: usize,
) -> Outcome<()> {
    list.resize_part(&mut task.heap, item, start, count, 0)
}

/// `other` comes first, so that it is copied before `list`, which may be the same, is borrowed.
fn splice(
    task: &mut Task,
    other: List,
    list: &mut List,
    item: &Layout,
    start: usize,
    count: usize,
) -> Outcome<()> {
    list.splice(&mut task.heap, item, start, count, other)
}

fn slice(
    task: &mut Task,
    list: List,
    item: &Layout,
    start: usize,
    step: i64,
    count: usize,
) -> Outcome<*mut List> {
    Ok(list.slice(&mut task.heap, item, start, step as isize, count)?)
}

fn repeat(task: &mut Task, list: List, item: &Layout, times: i64) -> Outcome<*mut List> {
    Ok(list.repeat(&mut task.heap, item, times.max(0) as usize)?)
}

fn sort(
    _: &mut Task,
    list: List,
    item: &Layout,
    keys: List,
    key: &Layout,
    down: bool,
) -> Outcome<()> {
    if list.len != keys.len {
        return Err(Raised::fixed("ValueError", "list modified during sort"));
    }
    // SAFETY: see the module.
    unsafe { order::sort((&list, item), (&keys, key), down) }
}

fn new_dict(task: &mut Task) -> Outcome<*mut List> {
    Ok(std::ptr::from_mut(Dict::new(&mut task.heap)?).cast())
}

fn find<K: Key>(_: &mut Task, dict: &Dict, entry: &Layout, key: *mut u8) -> Outcome<i64> {
    // SAFETY: see the module.
    Ok(unsafe { dict.find::<K>(entry, key) }.map_or(-1, |position| position as i64))
}

fn put<K: Key>(task: &mut Task, dict: &mut Dict, entry: &Layout, key: *mut u8) -> Outcome<usize> {
    // SAFETY: see the module.
    unsafe { dict.insert::<K>(&mut task.heap, entry, key) }
}

fn discard<K: Key>(_: &mut Task, dict: &mut Dict, entry: &Layout, key: *mut u8) -> Outcome<bool> {
    // SAFETY: see the module.
    Ok(unsafe { dict.remove::<K>(entry, key) })
}

fn hash<K: Key>(_: &mut Task, layout: &Layout, key: *mut u8) -> Outcome<i64> {
    // SAFETY: see the module.
    Ok((unsafe { K::hash(layout, key) } as u32).into())
}

fn clear(_: &mut Task, dict: &mut Dict) -> Outcome<()> {
    dict.clear();
    Ok(())
}

/// Gives the memory for an array whose extents are at `at`.
fn new_array(task: &mut Task, layout: &Layout, at: *mut u8) -> Outcome<*mut u8> {
    // SAFETY: see the module.
    arrays::allocate(&mut task.heap, unsafe { Strided::read(layout, at) })
}

fn fill(task: &mut Task, layout: &Layout, at: *mut u8, element: *mut u8) -> Outcome<()> {
    // SAFETY: see the module.
    unsafe {
        arrays::fill(Strided::read(layout, at), element, task.lead.as_ref().map(|it| it.team))
    };
    Ok(())
}

fn assign(task: &mut Task, layout: &Layout, to: *mut u8, from: *mut u8) -> Outcome<()> {
    // SAFETY: see the module. Arrays of one type and rank have one layout.
    unsafe {
        arrays::assign(&mut task.heap, Strided::read(layout, to), Strided::read(layout, from))
    }
}

fn apart(_: &mut Task, tuple: &Layout, at: *mut u8) -> Outcome<bool> {
    // SAFETY: see the module.
    Ok(unsafe { arrays::are_apart(tuple, at) })
}

fn order(_: &mut Task, layout: &Layout, a: *mut u8, b: *mut u8) -> Outcome<i64> {
    let met = Cell::default();
    // SAFETY: see the module.
    let ordering = unsafe { order::order(layout, a, b, &met) };
    match met.get() {
        Obstacle::Nothing => Ok(ordering as i64),
        Obstacle::NaN => Ok(UNORDERED),
        Obstacle::None => Err(NONE.clone()),
    }
}

fn equal(_: &mut Task, layout: &Layout, a: *mut u8, b: *mut u8) -> Outcome<bool> {
    // SAFETY: see the module.
    Ok(unsafe { order::equal(layout, a, b) })
}

fn same_text(_: &mut Task, a: Text, b: Text) -> Outcome<bool> {
    Ok(a == b)
}

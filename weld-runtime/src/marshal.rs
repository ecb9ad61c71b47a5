//! Between owned [`Value`]s and the C layout.

use std::slice;

use weld_data::{Fault, Type, TypeKind, Value};

use crate::keyed::Dict;
use crate::memory::Arena;
use crate::raw::{self, RawVec};

/// An owned copy of the value at `at`.
///
/// # Safety
/// `at` points to a live value of type `ty`.
///
/// # Panics
/// If the value holds a builder.
pub unsafe fn read_value(ty: Type, at: *const u8) -> Value {
    // SAFETY: each part is read as its own type.
    unsafe {
        match *ty.kind() {
            TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => {
                raw::read_scalar(scalar, at).into()
            }
            TypeKind::Str => Value::Str(RawVec::read(at).as_slice().to_vec()),
            TypeKind::Vec(element) => {
                let elements = RawVec::read(at).elements(element);
                Value::Vec(elements.map(|at| read_value(element, at)).collect())
            }
            TypeKind::Struct(_) => Value::Struct(
                ty.fields().map(|(field, offset)| read_value(field, at.add(offset))).collect(),
            ),
            TypeKind::Dict(key, value) => {
                let entry = Type::structure([key, value]);
                let offset = value_offset(entry);
                let (data, len) = dict_entries(at.cast::<*const u8>().read());
                let entries = RawVec { data: data.cast_mut(), len }.elements(entry);
                let pair = |at: *mut u8| (read_value(key, at), read_value(value, at.add(offset)));
                Value::Dict(entries.map(pair).collect())
            }
            TypeKind::Builder(_) => panic!("a builder cannot be read"),
        }
    }
}

/// The data and the length of a dictionary's entries, as a `vec[{K, V}]`.
///
/// # Safety
/// `dict` is the pointer that stands for a live dictionary.
pub unsafe fn dict_entries(dict: *const u8) -> (*const u8, usize) {
    // SAFETY: passed on from the caller.
    let RawVec { data, len } = unsafe { (*dict.cast::<Dict>()).contents() };
    (data, len)
}

/// Lays out `value` at `at`, which has room for a `ty`, and what it points to in `arena`.
pub unsafe fn write_value(
    arena: &mut Arena,
    ty: Type,
    value: &Value,
    at: *mut u8,
) -> Result<(), Fault> {
    // SAFETY: each part is checked against its type, and written into room for that type.
    unsafe {
        match (ty.kind(), value) {
            (_, &Value::Scalar(literal)) if ty.as_scalar() == Some(literal.scalar()) => {
                raw::write_scalar(literal, at);
            }
            (TypeKind::Str, Value::Str(bytes)) => {
                let data = allocate_elements(arena, bytes.len(), 1)?;
                raw::copy(bytes.as_ptr(), data, bytes.len());
                RawVec { data, len: bytes.len() }.write(at);
            }
            (&TypeKind::Vec(element), Value::Vec(items)) => {
                let data = allocate_elements(arena, items.len(), element.size())?;
                let vector = RawVec { data, len: items.len() };
                for (item, at) in items.iter().zip(vector.elements(element)) {
                    write_value(arena, element, item, at)?;
                }
                vector.write(at);
            }
            (TypeKind::Struct(types), Value::Struct(fields)) if types.len() == fields.len() => {
                for ((ty, offset), field) in ty.fields().zip(fields) {
                    write_value(arena, ty, field, at.add(offset))?;
                }
            }
            (&TypeKind::Dict(key_type, value_type), Value::Dict(entries)) => {
                let offset = value_offset(Type::structure([key_type, value_type]));
                let (count, mut entries) = (entries.len(), entries.iter());
                let next = |arenas: &mut [Arena], entry: *mut u8| {
                    let (key, value) = entries.next().expect("there are as many entries");
                    write_value(&mut arenas[0], key_type, key, entry)?;
                    write_value(&mut arenas[0], value_type, value, entry.add(offset))
                };
                let types = (key_type, value_type);
                at.cast::<*mut Dict>().write(Dict::collect(
                    slice::from_mut(arena),
                    0,
                    types,
                    count,
                    next,
                )?);
            }
            _ => panic!("the value is not a {ty}"),
        }
    }
    Ok(())
}

/// Makes the value at `at` point only into `arena`, by copying all that it points to.
///
/// # Safety
/// It is a live value of type `ty` that holds no builder, and its own bytes can be written.
pub unsafe fn adopt(arena: &mut Arena, ty: Type, at: *mut u8) -> Result<(), Fault> {
    for leaf in ty.leaves().iter().filter(|leaf| !leaf.ty.is_flat()) {
        // SAFETY: each leaf is read and written as its own type, and each copy has the room.
        unsafe {
            let at = at.add(leaf.offset);
            let Some(element) = leaf.ty.element() else {
                write_value(arena, leaf.ty, &read_value(leaf.ty, at), at)?;
                continue;
            };
            let old = RawVec::read(at);
            let data = allocate_elements(arena, old.len, element.size())?;
            raw::copy(old.data, data, old.len * element.size());
            let new = RawVec { data, len: old.len };
            if !element.is_flat() {
                new.elements(element).try_for_each(|at| adopt(arena, element, at))?;
            }
            new.write(at);
        }
    }
    Ok(())
}

fn value_offset(entry: Type) -> usize {
    entry.fields().next_back().expect("an entry has a value").1
}

/// Bytes are followed by a NUL: they may be a string literal, on its way to a C function.
fn allocate_elements(arena: &mut Arena, count: usize, size: usize) -> Result<*mut u8, Fault> {
    if size != 1 {
        return arena.allocate(count, size);
    }
    let data = arena.allocate(count + 1, 1)?;
    // SAFETY: the room was just allocated.
    unsafe { data.add(count).write(0) };
    Ok(data)
}

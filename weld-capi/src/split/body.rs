//! Calls the host's body on one piece of each argument, with room for its results.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::Display;
use std::ptr;

use arrow_array::RecordBatch;
use weld::split::{Number, Outcome, Pieces, SplitType};
use weld::{Evaluated, Literal, MergeOp, Object, Type, ViewKind};

use super::annotation::{Annotation, Outlet, Sort, Way};
use super::batch::WeldBatch;
use super::host::HostValue;
use crate::object::Release;

/// `weld_body_t`.
pub type Entry = unsafe extern "C" fn(*const *mut c_void, *mut c_void) -> *const c_char;

pub struct Body {
    pub annotation: Annotation,
    pub entry: Entry,
    pub user: *mut c_void,
    pub _release: Option<Release>,
}

// SAFETY: the ABI lets any thread call a body with its pointer. One that is `serial` says otherwise
// to the engine.
unsafe impl Send for Body {}
// SAFETY: as for `Send`.
unsafe impl Sync for Body {}

/// `weld_vec_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Vector {
    data: *mut u8,
    length: i64,
}

/// What the body's pointer points to.
enum Slot<'p> {
    /// An argument, where it lies.
    Value(*const u8),
    Host(*mut c_void),
    Batch(WeldBatch),
    /// The bits of a scalar.
    Number(u64),
    /// A result as the body sees it, and as it was allocated.
    Vector(Vector, Vector, Object<'p>),
}

impl Slot<'_> {
    fn address(&mut self) -> *mut c_void {
        match self {
            Slot::Value(at) => at.cast_mut().cast(),
            Slot::Host(pointer) => ptr::from_mut(pointer).cast(),
            Slot::Batch(batch) => ptr::from_mut(batch).cast(),
            Slot::Number(bits) => ptr::from_mut(bits).cast(),
            Slot::Vector(vector, ..) => ptr::from_mut(vector).cast(),
        }
    }
}

struct Call<'c, 'p> {
    annotation: &'c Annotation,
    pieces: &'c Pieces<'p>,
}

impl Body {
    /// The arguments have the types of the annotation.
    pub fn run<'p>(&self, pieces: &Pieces<'p>) -> Outcome<Vec<Object<'p>>> {
        let (call, count) = (Call { annotation: &self.annotation, pieces }, pieces.count());
        let results = &self.annotation.results;
        let slots = (0..count).map(|position| call.argument(position));
        let slots = slots.chain(results.iter().map(|result| call.room(result)));
        let mut slots = slots.collect::<Outcome<Vec<_>>>()?;
        let addresses: Vec<_> = slots.iter_mut().map(Slot::address).collect();
        // SAFETY: each address is that of what the annotation declares, and the slots stay put. The
        // body gives null or a string.
        let failure = unsafe {
            let message = (self.entry)(addresses.as_ptr(), self.user);
            (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned())
        };
        if let Some(message) = failure {
            return Err(message.into());
        }
        // All are taken over before any error is given, so that all are released.
        let outcomes = slots.drain(count..).enumerate().map(|(at, slot)| call.result(at, slot));
        outcomes.collect::<Vec<_>>().into_iter().collect()
    }
}

impl<'p> Call<'_, 'p> {
    fn broken(&self, flaw: impl Display) -> Box<dyn std::error::Error + Send + Sync> {
        self.annotation.broken(flaw).into()
    }

    fn object(&self, position: usize) -> &'p Object<'p> {
        // SAFETY: only the body writes to a changed one, and no result is made of an argument.
        unsafe { self.pieces.raw(position) }
    }

    fn value(&self, position: usize) -> &'p Evaluated<'p> {
        // SAFETY: as in `object`.
        unsafe { self.pieces.raw_value(position) }
    }

    fn length_of(&self, position: usize) -> usize {
        let value = self.value(position);
        assert!(value.ty().element().is_some());
        // SAFETY: it is a vector.
        unsafe { value.as_ptr().cast::<Vector>().read() }.length as usize
    }

    fn number(&self, number: Number) -> Outcome<usize> {
        let position = match number {
            Number::Fixed(number) => return Ok(number),
            Number::Argument(position) => position,
        };
        let ViewKind::Scalar(given) = self.value(position).view().kind() else {
            unreachable!("a length names an integer");
        };
        let count = given.as_integer().and_then(|it| it.try_into().ok());
        let label = || self.annotation.label(position);
        count.ok_or_else(|| self.broken(format_args!("{} is {given}, and so no count", label())))
    }

    /// The elements in one row of a vector.
    fn width(&self, way: &Way) -> Outcome<usize> {
        let Way::Matrix(shape, _) = way else { return Ok(1) };
        shape.iter().try_fold(1usize, |width, &it| Ok(width.saturating_mul(self.number(it)?)))
    }

    /// Those of this piece, with its halo. Where all is generic, each element counts as one.
    fn rows(&self) -> Outcome<usize> {
        let mut params = self.annotation.params.iter().enumerate();
        let (position, param) = params.find(|it| it.1.way.has_rows()).expect("one is split");
        Ok(match &param.way {
            Way::Host(ty) => ty.measure(self.object(position))?.rows,
            Way::Batches => self.batch(position)?.num_rows(),
            way => self.length_of(position) / self.width(way)?,
        })
    }

    fn batch(&self, position: usize) -> Outcome<&'p RecordBatch> {
        let flaw = || self.broken(format_args!("{} is no batch", self.annotation.label(position)));
        self.object(position).as_host().ok_or_else(flaw)
    }

    fn argument(&self, position: usize) -> Outcome<Slot<'p>> {
        let param = &self.annotation.params[position];
        let flawed = |flaw| self.broken(format_args!("{} {flaw}", self.annotation.label(position)));
        if let Way::Whole(Some(length)) = param.way {
            let (found, wanted) = (self.length_of(position), self.number(length)?);
            if found != wanted {
                return Err(flawed(format!("has {found} elements, not {wanted}")));
            }
        }
        Ok(match &param.sort {
            Sort::Weld(_) => Slot::Value(self.value(position).as_ptr()),
            Sort::Host(kind) => {
                Slot::Host(HostValue::of_kind(self.object(position), kind).map_err(flawed)?.pointer)
            }
            Sort::Batch => Slot::Batch(WeldBatch::of(self.batch(position)?)?),
        })
    }

    /// # Safety
    /// The elements, which are flat, are written before they are read.
    unsafe fn allocate(&self, ty: Type, length: usize) -> Outcome<(Vector, Object<'p>)> {
        let element = ty.element().expect("it is a vector");
        // SAFETY: passed on from the caller.
        let (object, data) = unsafe { self.pieces.allocate(element, length) }?;
        Ok((Vector { data, length: length as i64 }, object))
    }

    fn room(&self, result: &Outlet) -> Outcome<Slot<'p>> {
        let ty = result.sort.ty();
        let scalar = ty.element().unwrap_or(ty).as_scalar();
        let identity = |op: MergeOp| op.identity(scalar.expect("a number is reduced")).bits();
        let length = match result.way {
            Way::Host(_) => return Ok(Slot::Host(ptr::null_mut())),
            Way::Batches => return Ok(Slot::Batch(WeldBatch::empty())),
            Way::Reduce(op, None) => return Ok(Slot::Number(identity(op))),
            Way::Reduce(_, Some(length)) => self.number(length)?,
            ref way => {
                let growth = result.growth.map_or(Ok(1), |it| self.number(it))?;
                self.rows()?.saturating_mul(growth).saturating_mul(self.width(way)?)
            }
        };
        // SAFETY: the ABI has the body write each element that it gives.
        let (vector, object) = unsafe { self.allocate(ty, length) }?;
        if let (&Way::Reduce(op, _), Some(scalar)) = (&result.way, scalar) {
            let (bytes, size) = (identity(op).to_le_bytes(), scalar.size());
            // SAFETY: a scalar is the low bytes of its bits, and the vector has room for each.
            (0..length).for_each(|at| unsafe {
                vector.data.add(at * size).copy_from_nonoverlapping(bytes.as_ptr(), size)
            });
        }
        Ok(Slot::Vector(vector, vector, object))
    }

    fn result(&self, index: usize, slot: Slot<'p>) -> Outcome<Object<'p>> {
        let (result, number) = (&self.annotation.results[index], index + 1);
        let flawed = |flaw: &dyn Display| self.broken(format_args!("result {number} {flaw}"));
        let ty = result.sort.ty();
        match (slot, &result.way) {
            (Slot::Host(pointer), Way::Host(ty)) => {
                ty.adopt(pointer, None).ok_or_else(|| flawed(&"is NULL"))
            }
            // SAFETY: the ABI has the body give an array with its schema.
            (Slot::Batch(mut batch), _) => unsafe { batch.take() }
                .map_err(|error| flawed(&format_args!("is no batch: {}", error.message()))),
            (Slot::Number(bits), _) => {
                let scalar = ty.as_scalar().expect("a number is reduced");
                Ok(Object::from_literal(Literal::from_bits(scalar, bits)))
            }
            (Slot::Vector(given, room, object), _) => {
                let least = if result.growth.is_some() { 0 } else { room.length };
                if given.data != room.data {
                    return Err(flawed(&"has left the room that it was given"));
                } else if !(least..=room.length).contains(&given.length) {
                    let (found, room) = (given.length, room.length);
                    return Err(flawed(&format_args!("has length {found}, in room for {room}")));
                } else if given.length == room.length {
                    return Ok(object);
                }
                // A copy within the cache costs little, and the room is free for the next piece.
                let (length, size) = (given.length as usize, ty.element().map_or(0, Type::size));
                // SAFETY: the copy fills it, from elements that the body has written.
                unsafe {
                    let (exact, object) = self.allocate(ty, length)?;
                    exact.data.copy_from_nonoverlapping(room.data, length * size);
                    Ok(object)
                }
            }
            _ => unreachable!("`room` has made the slot"),
        }
    }
}

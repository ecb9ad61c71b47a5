//! What an annotated function is given.

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use weld_data::Type;
use weld_runtime::Budget;

use crate::{Data, Error, ErrorKind, Evaluated, Object, Output};

/// The arguments for one piece. They are counted from 0.
pub struct Pieces<'p> {
    pub(super) args: &'p [Evaluated<'p>],
    /// The same as objects. Each is made on demand, since that takes as long as a short call.
    pub(super) objects: &'p [OnceCell<Object<'p>>],
    /// For each that is changed, whether it has been handed out.
    pub(super) changed: Vec<Option<Cell<bool>>>,
    pub(super) budget: &'p Arc<Budget>,
}

fn misuse(position: usize, flaw: &str) -> Error {
    Error::new(ErrorKind::Signature, format_args!("argument {} {flaw}", position + 1))
}

impl<'p> Pieces<'p> {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.args.len()
    }

    /// One that the function only reads. It has its value.
    pub fn object(&self, position: usize) -> Result<&'p Object<'p>, Error> {
        match self.changed.get(position) {
            // SAFETY: it is not changed.
            Some(None) => Ok(unsafe { self.raw(position) }),
            Some(_) => Err(misuse(position, "is changed, so use `get_mut`")),
            None => Err(misuse(position, "does not exist")),
        }
    }

    /// The same as a Rust type, such as `&[f64]`.
    pub fn get<T: Output<'p>>(&self, position: usize) -> Result<T, Error> {
        self.object(position)?.evaluate()?.get()
    }

    /// The elements of one that the function changes. They can be had once.
    pub fn get_mut<T: Data<'static>>(&self, position: usize) -> Result<&'p mut [T], Error> {
        let Some(Some(was_taken)) = self.changed.get(position) else {
            return Err(misuse(position, "is not declared to be changed"));
        };
        let value = &self.args[position];
        let vector = value.as_vector().expect("only vectors are changed");
        Error::check_output("an element", vector.element, &T::SHAPE)?;
        if was_taken.replace(true) {
            return Err(misuse(position, "has been taken already"));
        }
        // SAFETY: the piece is this call's own, is handed out once, and has elements of this type.
        Ok(unsafe { vector.as_mut_slice() })
    }

    /// Any of them, for a binding that learns their types at run time.
    ///
    /// # Safety
    /// One that is changed may be written through its address while the call lasts. Nothing else reads
    /// it meanwhile, and no result is made of it.
    pub unsafe fn raw(&self, position: usize) -> &'p Object<'p> {
        self.objects[position].get_or_init(|| self.args[position].clone().into())
    }

    /// The same as a value, which is quicker.
    ///
    /// # Safety
    /// As for [`Pieces::raw`].
    pub unsafe fn raw_value(&self, position: usize) -> &'p Evaluated<'p> {
        &self.args[position]
    }

    /// A vector for a result, in memory that is likely to be in the cache. `fill` gets zeros.
    pub fn new_vector<T: Data<'static> + Default>(
        &self,
        len: usize,
        fill: impl FnOnce(&mut [T]),
    ) -> Result<Object<'p>, Error> {
        // SAFETY: all elements are written before the slice is made.
        unsafe {
            let (object, data) = self.allocate(T::SHAPE.to_type(), len)?;
            (0..len).for_each(|at| data.cast::<T>().add(at).write(T::default()));
            fill(std::slice::from_raw_parts_mut(data.cast(), len));
            Ok(object)
        }
    }

    /// The same with the address of its elements, which have any bits.
    ///
    /// # Safety
    /// The caller writes each element before the vector is read or given as a result. They point
    /// only to what is never freed.
    pub unsafe fn allocate(
        &self,
        element: Type,
        len: usize,
    ) -> Result<(Object<'p>, *mut u8), Error> {
        // SAFETY: passed on from the caller.
        let (value, room) =
            unsafe { Evaluated::new_vector(self.budget, Type::vec(element), len, &[])? };
        Ok((value.into(), room.data))
    }
}

//! The objects that are data from the start.

use std::any::Any;
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use weld_data::{Scalar, Type, Value};
use weld_ir::Source;

use super::loan::Loan;
use super::value::Memory;
use super::{Evaluated, Object};
use crate::context::scratch_heap;
use crate::guard::{on_stack_for, on_stack_for_depth};
use crate::{Argument, Data, Error, ErrorKind, Literal, Slice, Str, View};

impl<'a> Object<'a> {
    /// A scalar, or a slice, a string or any other [`Argument`], which is read in place.
    pub fn new<A: Argument<'a>>(argument: A) -> Object<'a> {
        // SAFETY: `Data` points only to what lives for `'a`.
        unsafe { Object::from_data(argument.into_data(), None) }
    }

    /// A vector that the graph takes over without a copy, and frees once nothing needs it.
    pub fn from_vec<T: Data<'a>>(elements: Vec<T>) -> Object<'a> {
        // SAFETY: the elements stay put when the vector moves. They are `Copy`, so dropping it
        // reads none of them, and may come after `'a`.
        unsafe {
            let vector = Slice::new(std::slice::from_raw_parts(elements.as_ptr(), elements.len()));
            let owner: Box<dyn Send + Sync + 'a> = Box::new(elements);
            let owner = mem::transmute::<Box<dyn Send + Sync + 'a>, Box<dyn Send + Sync>>(owner);
            Object::from_data(vector, Some(owner))
        }
    }

    /// A `str` that the graph takes over without a copy, and frees once nothing needs it.
    pub fn from_string(text: String) -> Object<'static> {
        // SAFETY: the bytes stay put when the string moves.
        unsafe {
            let bytes = Str::from(std::slice::from_raw_parts(text.as_ptr(), text.len()));
            Object::from_data(bytes, Some(Box::new(text)))
        }
    }

    /// A `vec[str]` that the graph takes over without copying the text.
    pub fn from_strings(texts: Vec<String>) -> Object<'static> {
        // SAFETY: the bytes of the strings, and the table of them, stay put when their vectors move.
        unsafe {
            let bytes = |text: &String| std::slice::from_raw_parts(text.as_ptr(), text.len());
            let table: Vec<Str> = texts.iter().map(|text| Str::from(bytes(text))).collect();
            let vector = Slice::new(std::slice::from_raw_parts(table.as_ptr(), table.len()));
            Object::from_data(vector, Some(Box::new((table, texts))))
        }
    }

    /// A scalar whose type is known only at run time.
    pub fn from_literal(literal: Literal) -> Object<'static> {
        Evaluated::of_literal(literal).into()
    }

    /// A value that only [annotated functions](crate::split) can look into.
    pub fn from_host(value: impl Any + Send + Sync) -> Object<'static> {
        Evaluated::of_host(Arc::new(value)).into()
    }

    /// The type that fragments see in such a value: `{bool}`, which says nothing of it.
    pub fn host_type() -> Type {
        Type::structure([Type::from(Scalar::Bool)])
    }

    /// What [`Object::from_host`] was given, if this has such a value and it is a `T`.
    pub fn as_host<T: Any>(&self) -> Option<&T> {
        self.value()?.host()?.downcast_ref()
    }

    /// A copy of `value`. Fails unless it has type `ty`.
    pub fn from_value(ty: Type, value: &Value) -> Result<Object<'static>, Error> {
        on_stack_for(ty, || {
            if !value.has_type(ty) {
                let message = format!("the value {} does not have type {ty}", value.shortened());
                return Err(Error::new(ErrorKind::Signature, message));
            }
            let mut heap = scratch_heap();
            let at = heap.store(ty, value)?;
            let memory = Memory { blocks: heap.take_results(), ..Memory::default() };
            // SAFETY: the blocks hold a value of this type there, and all that it points to.
            Ok(unsafe { Evaluated::new(ty, at, memory) }.into())
        })
    }

    /// Data in the layout of `docs/c-abi.md`. The value at `at` is copied, and what it points to is
    /// read in place. `owner` is dropped, on any thread, once nothing needs that memory. Fails if
    /// the type holds a builder, or if the value itself is plainly not valid.
    ///
    /// # Safety
    /// `at` points to a value of type `ty`. What that points to stays valid and unchanged until
    /// `owner` is dropped, or for `'a` if it has nothing to drop.
    pub unsafe fn from_raw<O: Send + Sync + 'static>(
        ty: Type,
        at: *const u8,
        owner: O,
    ) -> Result<Object<'a>, Error> {
        // SAFETY: passed on from the caller.
        unsafe {
            check_raw(ty, at).map_err(|flaw| {
                Error::new(ErrorKind::Signature, format_args!("the data of type {ty} {flaw}"))
            })?;
            Ok(Object::lent(ty, at, mem::needs_drop::<O>().then(|| Box::new(owner) as _)))
        }
    }

    /// A vector whose owner is known to keep `extent`, so that an export can share any part of that.
    ///
    /// # Safety
    /// There are `len` elements of `vector` at `data`. They and all that they point to lie in
    /// `extent`, which stays valid and unchanged while `owner` lives.
    pub(crate) unsafe fn from_parts(
        vector: Type,
        (data, len): (*const u8, usize),
        extent: Vec<Range<usize>>,
        owner: impl Send + Sync + 'static,
    ) -> Object<'a> {
        let words = [data, std::ptr::without_provenance(len)];
        let loans = vec![Loan::new(Some(extent), Box::new(owner))];
        let memory = Memory { loans, ..Memory::default() };
        // SAFETY: these two words are the vector, and the caller answers for its elements.
        unsafe { Evaluated::new(vector, words.as_ptr().cast(), memory) }.into()
    }

    /// # Safety
    /// What `data` points to lives for `'a`, or as long as `owner`.
    unsafe fn from_data<T: Data<'a>>(data: T, owner: Option<Box<dyn Send + Sync>>) -> Object<'a> {
        let ty = T::SHAPE.to_type();
        assert!(T::SHAPE.describes(ty), "`Data` is implemented for {}", T::SHAPE);
        // SAFETY: `data` has the layout of `ty`, which holds no builder.
        unsafe { Object::lent(ty, (&raw const data).cast(), owner) }
    }

    /// # Safety
    /// As for [`Object::from_raw`], and the type holds no builder.
    unsafe fn lent(ty: Type, at: *const u8, owner: Option<Box<dyn Send + Sync>>) -> Object<'a> {
        // SAFETY: passed on from the caller.
        unsafe {
            let loan = owner.map(|owner| Loan::new(Loan::extent_of(ty, at), owner));
            let memory = Memory { loans: Vec::from_iter(loan), ..Memory::default() };
            Evaluated::new(ty, at, memory).into()
        }
    }
}

/// Borrows a result of a run, or a part of a value.
impl<'a> From<View<'a>> for Object<'a> {
    fn from(view: View<'a>) -> Object<'a> {
        // SAFETY: a view points to a value without builders, which lives for `'a`.
        unsafe { Object::lent(view.ty(), view.address(), None) }
    }
}

/// Finds the mistakes that show without following a pointer.
///
/// # Safety
/// `at` is null, or as many bytes can be read there as `ty` has.
unsafe fn check_raw(ty: Type, at: *const u8) -> Result<(), String> {
    if ty.holds_builder() {
        return Err("holds a builder, which objects cannot share".into());
    }
    if at.is_null() {
        return Err("is at a null address".into());
    }
    ty.leaves().iter().try_for_each(|leaf| {
        // SAFETY: each leaf is read at its own size, as integers that any bytes are valid for.
        let flaw = unsafe {
            let at = at.add(leaf.offset);
            let word = |index: usize| at.cast::<i64>().add(index).read_unaligned();
            match leaf.ty.element() {
                Some(_) if word(1) < 0 => format!("a vector of length {}", word(1)),
                Some(_) if word(1) > 0 && word(0) == 0 => "a vector whose data is null".into(),
                None if leaf.ty.as_dict().is_some() && word(0) == 0 => "a null dictionary".into(),
                None if leaf.ty == Scalar::Bool.into() && *at > 1 => format!("the bool {}", *at),
                _ => return Ok(()),
            }
        };
        Err(format!("has {flaw} at byte {}", leaf.offset))
    })
}

/// Reads a type as a program writes it.
///
/// ```
/// let ty = weld::parse_type("vec[{i32, str}]")?;
/// assert_eq!(ty.element().unwrap().size(), 24);
/// # Ok::<(), weld::Error>(())
/// ```
pub fn parse_type(text: &str) -> Result<Type, Error> {
    let rejected = |error| Error::compile(error, &Source::new("<type>", text));
    // The parser takes several frames for each bracket.
    let depth = 4 * text.matches(['[', '{']).count();
    on_stack_for_depth(depth, || weld_ir::parse_type(text).map_err(rejected))
}

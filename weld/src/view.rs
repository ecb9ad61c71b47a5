//! Reading a result in place, when its type is known only at run time.

use std::fmt;
use std::marker::PhantomData;

use weld_data::{Literal, Type, TypeKind, Value};
use weld_runtime::{dict_entries, read_scalar, read_value};

use crate::guard::on_stack_for;
use crate::{Data, Error, Output, Slice, Str};

/// A borrowed value of any type that holds no builder. Copying or walking it allocates nothing.
///
/// ```
/// use weld::{Context, Module, ViewKind};
///
/// let module = Module::compile("{[1, 2, 3], 0.5}")?;
/// let context = Context::new();
/// let result = module.run_dynamic(&context, &[])?;
///
/// let ViewKind::Struct(mut fields) = result.kind() else { unreachable!() };
/// let numbers = fields.next().unwrap();
/// assert_eq!(numbers.ty().to_string(), "vec[i32]");
/// assert_eq!(numbers.get::<&[i32]>()?, [1, 2, 3]);
/// assert_eq!(result.to_value().to_string(), "{[1, 2, 3], 0.5}");
/// # Ok::<(), weld::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct View<'a> {
    ty: Type,
    at: *const u8,
    memory: PhantomData<&'a [u8]>,
}

// SAFETY: it is a shared borrow of plain data that never changes.
unsafe impl Send for View<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for View<'_> {}

/// The outermost level of a [`View`].
#[derive(Clone, Debug)]
pub enum ViewKind<'a> {
    /// A scalar, or the one lane of a `simd`.
    Scalar(Literal),
    /// The bytes of a `str`, which need not be UTF-8.
    Str(&'a [u8]),
    /// The elements of a vector.
    Vec(Elements<'a>),
    /// The fields of a struct.
    Struct(Fields<'a>),
    /// The entries of a dictionary in first-merge order, each a struct of its key and its value.
    Dict(Elements<'a>),
}

impl<'a> View<'a> {
    /// # Safety
    /// `at` points to a value of type `ty` that holds no builder, and is unchanged for `'a`.
    pub(crate) unsafe fn new(ty: Type, at: *const u8) -> View<'a> {
        View { ty, at, memory: PhantomData }
    }

    pub(crate) fn address(self) -> *const u8 {
        self.at
    }

    /// The type of the value.
    #[inline]
    pub fn ty(self) -> Type {
        self.ty
    }

    /// The value, if it is a scalar or a string, or else its parts.
    #[inline]
    pub fn kind(self) -> ViewKind<'a> {
        let elements = |ty, (at, len)| Elements { next: View { ty, at, ..self }, len };
        // SAFETY: each arm reads the value as its own type.
        unsafe {
            match *self.ty.kind() {
                TypeKind::Scalar(scalar) | TypeKind::Simd(scalar) => {
                    ViewKind::Scalar(read_scalar(scalar, self.at))
                }
                TypeKind::Str => ViewKind::Str(self.read::<Str>().as_bytes()),
                TypeKind::Vec(element) => {
                    ViewKind::Vec(elements(element, self.read::<Slice<u8>>().raw_parts()))
                }
                TypeKind::Struct(_) => ViewKind::Struct(Fields { whole: self, next: 0 }),
                TypeKind::Dict(key, value) => {
                    let entry = Type::structure([key, value]);
                    ViewKind::Dict(elements(entry, dict_entries(self.read())))
                }
                TypeKind::Builder(_) => unreachable!("a view holds no builder"),
            }
        }
    }

    /// The value as a Rust type, such as `&[f64]`. Fails if that is not its type.
    pub fn get<T: Output<'a>>(self) -> Result<T, Error> {
        Error::check_output("the value", self.ty, &T::Data::SHAPE)?;
        // SAFETY: the layout was just checked, and the value lives for `'a`.
        Ok(T::from_data(unsafe { self.read() }))
    }

    /// An owned copy of the whole value.
    ///
    /// # Panics
    /// If [`check_copy`](View::check_copy) fails.
    pub fn to_value(self) -> Value {
        // SAFETY: a view points to a live value of its type.
        let read = move || Ok(unsafe { read_value(self.ty, self.address()) });
        let copy = self.check_copy().and_then(|()| on_stack_for(self.ty, read));
        copy.expect("there is memory for the copy")
    }

    /// # Safety
    /// The value has the layout of `T`.
    unsafe fn read<T>(self) -> T {
        // SAFETY: passed on from the caller.
        unsafe { self.at.cast::<T>().read() }
    }

    fn part(self, ty: Type, offset: usize) -> View<'a> {
        View { ty, at: self.at.wrapping_add(offset), ..self }
    }
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.to_value(), f)
    }
}

/// An iterator over the elements of a vector. Skipping ahead takes constant time.
#[derive(Clone)]
pub struct Elements<'a> {
    /// It points to a value only while `len` is not 0.
    next: View<'a>,
    len: usize,
}

impl<'a> Elements<'a> {
    /// The type of each element.
    pub fn ty(&self) -> Type {
        self.next.ty
    }

    /// The element at `index` among those that remain.
    pub fn get(&self, index: usize) -> Option<View<'a>> {
        self.clone().nth(index)
    }

    pub(crate) fn address(&self) -> *const u8 {
        self.next.at
    }

    fn skip_over(&mut self, count: usize) {
        self.next = self.next.part(self.ty(), count * self.ty().size());
        self.len -= count;
    }
}

impl<'a> Iterator for Elements<'a> {
    type Item = View<'a>;

    #[inline]
    fn next(&mut self) -> Option<View<'a>> {
        let element = (self.len > 0).then_some(self.next)?;
        self.skip_over(1);
        Some(element)
    }

    fn nth(&mut self, index: usize) -> Option<View<'a>> {
        self.skip_over(index.min(self.len));
        self.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len, Some(self.len))
    }
}

impl ExactSizeIterator for Elements<'_> {}

impl fmt::Debug for Elements<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

/// An iterator over the fields of a struct.
#[derive(Clone, Debug)]
pub struct Fields<'a> {
    whole: View<'a>,
    next: usize,
}

impl<'a> Iterator for Fields<'a> {
    type Item = View<'a>;

    #[inline]
    fn next(&mut self) -> Option<View<'a>> {
        let (ty, offset) = self.whole.ty.fields().nth(self.next)?;
        self.next += 1;
        Some(self.whole.part(ty, offset))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let len = self.whole.ty.fields().len() - self.next;
        (len, Some(len))
    }
}

impl ExactSizeIterator for Fields<'_> {}

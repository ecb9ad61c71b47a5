//! Arguments as they were read, and how they are lent to a program without a copy.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use anyhow::{Context, Result};
use arrow_array::ArrayRef;
use arrow_buffer::{Buffer, MutableBuffer};
use bytes::Bytes;
use memmap2::{Advice, MmapMut};
use rayon::prelude::*;
use weld::{Data, Input, Param, Scalar, Slice, Str, Type, Value};

use super::missing;
use super::nested::{self, Lists};
use crate::native::with_native;

/// The value of one parameter. All but `Value` are vectors, whose types the parameter gives.
pub enum Argument {
    Value(Value),
    Scalars(Buffer),
    /// Each scalar follows a `bool`.
    Flagged(Buffer),
    Texts(Vec<ArrayRef>),
    Lists(Vec<Lists>),
}

/// Below this the allocator hands out the same memory for each batch.
const MAPPED_FROM: usize = 16 << 20;

pub enum Pages {
    Allocated(MutableBuffer),
    Mapped(MmapMut),
}

impl Pages {
    /// Zeros for `count` elements of `size` bytes.
    pub fn new(count: usize, size: usize) -> Result<Pages> {
        let bytes = count.saturating_mul(size);
        if bytes < MAPPED_FROM {
            return Ok(Pages::Allocated(MutableBuffer::from_len_zeroed(bytes)));
        }
        let pages = MmapMut::map_anon(bytes).ok();
        let pages =
            pages.with_context(|| format!("there is not enough memory for {count} rows"))?;
        // Huge pages are filled several times faster, but small ones work too.
        let _ = pages.advise(Advice::HugePage);
        Ok(Pages::Mapped(pages))
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        match self {
            Pages::Allocated(buffer) => buffer,
            Pages::Mapped(pages) => pages,
        }
    }

    pub fn into_buffer(self) -> Buffer {
        match self {
            Pages::Allocated(buffer) => buffer.into(),
            Pages::Mapped(pages) => Bytes::from_owner(pages).into(),
        }
    }
}

/// An argument in Weld's layout, but for the last step.
trait Loan: Send + Sync {
    fn input(&self) -> Result<Input<'_>, weld::Error>;
}

/// Arguments in Weld's layout.
pub struct Loans<'a>(Vec<Box<dyn Loan + 'a>>);

impl<'a> Loans<'a> {
    pub fn of(arguments: impl IntoIterator<Item = (&'a Argument, &'a Param)>) -> Result<Loans<'a>> {
        let loans = arguments.into_iter().map(|(argument, param)| argument.lend(param));
        loans.collect::<Result<_>>().map(Loans)
    }

    pub fn inputs(&self) -> Result<Vec<Input<'_>>, weld::Error> {
        self.0.iter().map(|loan| loan.input()).collect()
    }
}

impl Argument {
    /// Roughly its memory, if it is a column.
    pub fn bytes(&self) -> usize {
        let text = |it: &ArrayRef| it.get_buffer_memory_size() + it.len() * size_of::<Str>();
        match self {
            Argument::Value(_) => 0,
            Argument::Scalars(buffer) | Argument::Flagged(buffer) => buffer.len(),
            Argument::Texts(arrays) => arrays.iter().map(text).sum(),
            Argument::Lists(parts) => parts.iter().map(|it| it.items.len()).sum(),
        }
    }

    fn lend<'a>(&'a self, param: &'a Param) -> Result<Box<dyn Loan + 'a>> {
        let element = param.ty.element();
        let scalar =
            |ty: Option<Type>| ty.and_then(Type::as_scalar).expect("it was read as this type");
        match self {
            Argument::Value(value) => Ok(Box::new((param, value))),
            Argument::Scalars(buffer) => with_native!(scalar(element), T => {
                Ok(Box::new(bytemuck::checked::cast_slice::<u8, T>(buffer)))
            }),
            Argument::Flagged(buffer) => {
                with_native!(scalar(element.and_then(missing::flagged)), T => {
                    weld::structure! { struct Flagged { is_known: bool, value: T } }
                    // SAFETY: the buffer was filled with such structs, from its aligned start.
                    Ok(Box::new(unsafe { buffer.align_to::<Flagged>().1 }))
                })
            }
            Argument::Texts(arrays) if element == Some(Type::vec(Scalar::U8.into())) => {
                texts::<Slice<u8>>(arrays)
            }
            Argument::Texts(arrays) => texts::<Str>(arrays),
            Argument::Lists(parts) => with_native!(scalar(element.and_then(Type::element)), T => {
                Gathered::loan(parts, |part| part.starts.len() - 1, |part| {
                    let items: &[T] = bytemuck::checked::cast_slice(&part.items);
                    move |row| Slice::new(&items[part.starts[row]..part.starts[row + 1]])
                })
            }),
        }
    }
}

fn texts<'a, T: Data<'a> + From<&'a [u8]>>(arrays: &'a [ArrayRef]) -> Result<Box<dyn Loan + 'a>>
where
    Gathered<T>: Loan,
{
    Gathered::loan(
        arrays,
        |array| array.len(),
        |array| {
            let text = nested::texts(array);
            move |row| T::from(text(row))
        },
    )
}

impl Loan for (&Param, &Value) {
    fn input(&self) -> Result<Input<'_>, weld::Error> {
        Input::value(self.0, self.1)
    }
}

impl<T: for<'a> Data<'a>> Loan for &[T] {
    fn input(&self) -> Result<Input<'_>, weld::Error> {
        Ok(Input::new(*self))
    }
}

/// One vector of the rows of many parts. Every element in `pages` has been written.
struct Gathered<T> {
    pages: Buffer,
    elements: PhantomData<T>,
}

impl<T: Copy + Send + Sync> Gathered<T> {
    fn loan<'a, Part: Sync, Row: Fn(usize) -> T>(
        parts: &'a [Part],
        rows: impl Fn(&Part) -> usize,
        reader: impl Fn(&'a Part) -> Row + Sync,
    ) -> Result<Box<dyn Loan + 'a>>
    where
        Gathered<T>: Loan + 'a,
    {
        let mut pages = Pages::new(parts.iter().map(&rows).sum(), size_of::<T>())?;
        // SAFETY: any bytes are a valid `MaybeUninit`, and are read as bytes no more.
        let (_, mut unclaimed, _) = unsafe { pages.bytes().align_to_mut::<MaybeUninit<T>>() };
        let claim = |part| unclaimed.split_off_mut(..rows(part)).expect("pages are aligned");
        let shares: Vec<_> = parts.iter().map(claim).collect();
        parts.par_iter().zip(shares).for_each(|(part, share)| {
            let read = reader(part);
            for (row, slot) in share.iter_mut().enumerate() {
                slot.write(read(row));
            }
        });
        Ok(Box::new(Gathered::<T> { pages: pages.into_buffer(), elements: PhantomData }))
    }

    fn elements(&self) -> &[T] {
        // SAFETY: `loan` filled the pages with elements from their aligned start to their end.
        unsafe { self.pages.align_to().1 }
    }
}

impl Loan for Gathered<Str<'_>> {
    fn input(&self) -> Result<Input<'_>, weld::Error> {
        Ok(Input::new(self.elements()))
    }
}

impl<T: for<'a> Data<'a>> Loan for Gathered<Slice<'_, T>> {
    fn input(&self) -> Result<Input<'_>, weld::Error> {
        Ok(Input::new(self.elements()))
    }
}

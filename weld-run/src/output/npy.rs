//! A result as an array of NumPy's: a scalar, or vectors of equal lengths at each level.

use std::io::{self, Write};

use npyz::{DType, WriteOptions, WriterBuilder};
use weld::{Scalar, Type, TypeKind, View, ViewKind};

use crate::native::with_native;

pub fn scalar_of(mut ty: Type) -> Option<Scalar> {
    while let &TypeKind::Vec(element) = ty.kind() {
        ty = element;
    }
    ty.as_scalar()
}

pub fn write(out: &mut impl Write, result: View<'_>) -> io::Result<()> {
    let (mut shape, mut ty, mut first) = (Vec::new(), result.ty(), Some(result));
    while let &TypeKind::Vec(element) = ty.kind() {
        let elements =
            first.and_then(|it| if let ViewKind::Vec(all) = it.kind() { Some(all) } else { None });
        shape.push(elements.as_ref().map_or(0, |it| it.len() as u64));
        (ty, first) = (element, elements.and_then(|mut it| it.next()));
    }
    with_native!(ty.as_scalar().expect("it has been checked"), T => {
        let dtype: DType = <T as npyz::AutoSerialize>::default_dtype();
        // Its writer takes one element at a time, so it gives only the header.
        let mut header = Vec::new();
        WriteOptions::<T>::new().dtype(dtype).shape(&shape).writer(&mut header).begin_nd()?;
        out.write_all(&header)?;
        each_row(result, &shape, &mut |row| match row.get::<&[T]>() {
            Ok(values) => out.write_all(bytemuck::cast_slice(values)),
            Err(_) => out.write_all(bytemuck::bytes_of(&row.get::<T>().map_err(io::Error::other)?)),
        })
    })
}

/// Visits the innermost vectors, or the one scalar.
fn each_row(
    view: View<'_>,
    shape: &[u64],
    visit: &mut dyn FnMut(View<'_>) -> io::Result<()>,
) -> io::Result<()> {
    match (view.kind(), shape) {
        (ViewKind::Vec(rows), [len, ..]) if rows.len() as u64 != *len => Err(io::Error::other(
            format!("the result has rows of {len} and of {} elements", rows.len()),
        )),
        (ViewKind::Vec(mut rows), [_, _, ..]) => {
            rows.try_for_each(|row| each_row(row, &shape[1..], visit))
        }
        _ => visit(view),
    }
}

//! NumPy's files: one array, or a ZIP archive of several. An array's first axis is its rows.

use std::io::Cursor;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, UInt8Type};
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, FixedSizeListArray, StringArray, UInt64Array,
};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};
use npyz::{DType, Endianness, NpyHeader, Order, TimeUnits, TypeChar, TypeStr};
use rayon::prelude::*;
use zip::ZipArchive;

use super::file::Contents;
use super::table::{Group, Piece, Table};

pub struct Arrays {
    contents: Contents,
    archive: Option<ZipArchive<Cursor<Contents>>>,
    names: Vec<String>,
    headers: Vec<NpyHeader>,
}

impl Arrays {
    pub fn one(contents: Contents, name: String) -> Result<Arrays> {
        let headers = vec![NpyHeader::from_reader(contents.as_ref())?];
        Ok(Arrays { contents, archive: None, names: vec![name], headers })
    }

    pub fn archive(contents: Contents) -> Result<Arrays> {
        let mut archive = ZipArchive::new(Cursor::new(contents.clone()))?;
        let (mut names, mut headers) = (Vec::new(), Vec::new());
        for index in 0..archive.len() {
            let member = archive.by_index(index)?;
            let name = String::from_utf8_lossy(member.name_raw()).into_owned();
            let header = NpyHeader::from_reader(member);
            headers.push(header.with_context(|| format!("`{name}` is no array of NumPy's"))?);
            names.push(name.strip_suffix(".npy").unwrap_or(&name).into());
        }
        Ok(Arrays { contents, archive: Some(archive), names, headers })
    }

    fn array(&self, column: usize) -> Result<ArrayRef> {
        let contents = match self.archive.clone() {
            Some(mut archive) => Contents::read(archive.by_index(column)?)?,
            None => self.contents.clone(),
        };
        let mut rest = contents.as_ref();
        let header = NpyHeader::from_reader(&mut rest)?;
        let DType::Plain(ty) = header.dtype() else {
            bail!("it has fields; save each as an array")
        };
        let shape: Vec<usize> = header.shape().iter().map(|&len| len as usize).collect();
        let size = ty.num_bytes().context("it holds Python's objects; save numbers or text")?;
        let count = shape.iter().try_fold(1usize, |count, &len| count.checked_mul(len));
        let count =
            count.filter(|it| it.checked_mul(size.max(1)).is_some_and(|it| it <= rest.len()));
        let count = count.context("the file is cut short")?;
        let start = contents.as_ref().len() - rest.len();
        let bytes = Buffer::from(contents.shared()).slice_with_length(start, count * size);

        let mut array = elements(bytes, &ty, count)?;
        if header.order() == Order::Fortran && shape.len() > 1 {
            let place = |mut index: u64| {
                let axes = header.shape().iter().zip(header.strides()).rev();
                axes.map(|(len, stride)| (index % len * stride, index /= len).0).sum::<u64>()
            };
            let places = UInt64Array::from_iter_values((0..count as u64).map(place));
            array = arrow_select::take::take(&array, &places, None)?;
        }
        for axis in (1..shape.len()).rev() {
            let item = Arc::new(Field::new_list_field(array.data_type().clone(), true));
            let (size, rows) = (shape[axis].try_into()?, shape[..axis].iter().product());
            array =
                Arc::new(FixedSizeListArray::try_new_with_length(item, size, array, None, rows)?);
        }
        Ok(array)
    }
}

fn data_type_of(ty: &TypeStr) -> Option<DataType> {
    use DataType::*;
    let width = ty.size_field().checked_ilog2().map(|it| it as usize);
    match ty.type_char() {
        TypeChar::Bool => Some(Boolean),
        TypeChar::Int => [Int8, Int16, Int32, Int64].get(width?).cloned(),
        TypeChar::Uint => [UInt8, UInt16, UInt32, UInt64].get(width?).cloned(),
        TypeChar::Float => [Float16, Float32, Float64].get(width?.checked_sub(1)?).cloned(),
        TypeChar::DateTime if ty.time_units() == Some(TimeUnits::Day) => Some(Int64),
        TypeChar::ByteStr => Some(Binary),
        TypeChar::UnicodeStr => Some(Utf8),
        _ => None,
    }
}

fn elements(mut bytes: Buffer, ty: &TypeStr, count: usize) -> Result<ArrayRef> {
    let stored = data_type_of(ty).with_context(|| format!("it holds values of type {ty}"))?;
    let size = bytes.len().checked_div(count).unwrap_or(1).max(1);
    if ty.endianness() == Endianness::Big {
        let word = if stored == DataType::Utf8 { 4 } else { size };
        bytes = bytes.chunks(word).flat_map(|it| it.iter().rev().copied()).collect();
    }
    let numbers = |ty| {
        let data = ArrayData::builder(ty).len(count).add_buffer(bytes.clone()).align_buffers(true);
        data.build().map(arrow_array::make_array)
    };
    let rows = (0..count).map(|row| bytes.get(row * size..(row + 1) * size).unwrap_or_default());
    Ok(match stored {
        DataType::Boolean => {
            let flags = numbers(DataType::UInt8)?;
            Arc::new(BooleanArray::from_unary(flags.as_primitive::<UInt8Type>(), |it| it != 0))
        }
        DataType::Binary => {
            let end = |row: &[u8]| row.iter().rposition(|&it| it != 0).map_or(0, |last| last + 1);
            Arc::new(BinaryArray::from_iter_values(rows.map(|row| &row[..end(row)])))
        }
        DataType::Utf8 => {
            let text = |row: &[u8]| {
                let points =
                    row.as_chunks().0.iter().map(|&it| char::from_u32(u32::from_le_bytes(it)));
                let text: String =
                    points.collect::<Option<_>>().context("its text is not Unicode")?;
                Ok(Some(text.trim_end_matches('\0').to_owned()))
            };
            Arc::new(rows.map(text).collect::<Result<StringArray>>()?)
        }
        _ if ty.type_char() == TypeChar::DateTime => {
            let known = |day| (day != i64::MIN).then_some(day);
            Arc::new(numbers(stored)?.as_primitive::<Int64Type>().unary_opt::<_, Int64Type>(known))
        }
        _ => numbers(stored)?,
    })
}

impl Table for Arrays {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn groups(&self, columns: &[usize]) -> Result<Vec<Group<'_>>> {
        let array =
            |&it: &usize| self.array(it).with_context(|| format!("array `{}`", self.names[it]));
        let arrays: Vec<_> = columns.par_iter().map(array).collect::<Result<_>>()?;
        Ok(vec![Piece::of_arrays(arrays)])
    }

    fn data_type(&self, column: usize) -> Option<DataType> {
        let header = &self.headers[column];
        let DType::Plain(ty) = header.dtype() else { return None };
        let list = |item, _| DataType::new_list(item, false);
        let stored = data_type_of(&ty)?;
        let item = if ty.type_char() == TypeChar::DateTime { DataType::Date64 } else { stored };
        Some(header.shape().iter().skip(1).fold(item, list))
    }

    fn is_scalar(&self, column: usize) -> bool {
        self.headers[column].shape().is_empty()
    }
}

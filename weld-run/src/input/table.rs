//! Reads the wanted columns of any tabular file on all threads. Scalars go straight to their place
//! in one buffer for each column.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::ArrayRef;
use arrow_buffer::Buffer;
use bytes::Bytes;
use memmap2::MmapMut;
use rayon::prelude::*;
use weld::{Param, Scalar, Type, TypeKind, Value};

use super::argument::{Argument, zeroed};
use super::nested::{self, Lists};
use super::scalars::{self, Misfit, Notation};

const WRONG_COUNT: &str = "the file is damaged: it does not hold the number of rows that it states";

/// A file of named columns.
pub trait Table: Send + Sync {
    fn names(&self) -> Vec<String>;

    /// The work of decoding `columns`, which ascend. Each column's pieces are in row order.
    fn pieces(&self, columns: &[usize]) -> Result<Vec<Piece<'_>>>;

    fn notation(&self, _column: usize) -> Notation {
        Notation::Typed
    }

    /// How a message names the row with this index.
    fn place(&self, row: usize) -> String {
        format!("row {}", row + 1)
    }

    /// A likely reason, particular to the format, why no column has this name.
    fn why_missing(&self, _name: &str) -> Option<String> {
        None
    }
}

/// Takes the next rows of a piece, as one array for each of its columns.
pub type Deliver<'a> = &'a mut dyn FnMut(&[ArrayRef]) -> Result<()>;

/// Some rows of some columns, which one thread decodes.
pub struct Piece<'a> {
    /// Positions among the wanted columns.
    columns: Range<usize>,
    rows: usize,
    decode: Decode<'a>,
}

type Decode<'a> = Box<dyn FnOnce(Deliver<'_>) -> Result<()> + Send + 'a>;

impl<'a> Piece<'a> {
    pub fn new(
        columns: Range<usize>,
        rows: usize,
        decode: impl FnOnce(Deliver<'_>) -> Result<()> + Send + 'a,
    ) -> Piece<'a> {
        Piece { columns, rows, decode: Box::new(decode) }
    }
}

/// One argument for each column, given as its index and its parameter. The indices ascend.
pub fn read(table: &dyn Table, wanted: &[(usize, &Param)]) -> Result<Vec<Argument>> {
    let indices: Vec<usize> = wanted.iter().map(|&(index, _)| index).collect();
    let pieces = table.pieces(&indices)?;
    let mut columns = Vec::new();
    for (position, &(index, param)) in wanted.iter().enumerate() {
        let mut own = pieces.iter().filter(|piece| piece.columns.contains(&position));
        let rows = own.try_fold(0usize, |sum, piece| sum.checked_add(piece.rows));
        columns.push(Column::new(param, table.notation(index), rows.context(WRONG_COUNT)?)?);
    }

    let mut pages: Vec<MmapMut> = columns.iter().map(Column::allocate).collect::<Result<_>>()?;
    let mut unclaimed: Vec<Share> = columns.iter().zip(&mut pages).map(Share::whole).collect();
    let claim = |piece: &Piece| -> Vec<Share> {
        unclaimed[piece.columns.clone()]
            .iter_mut()
            .map(|share| share.split_off(piece.rows))
            .collect()
    };
    let mut shares: Vec<Vec<Share>> = pieces.iter().map(claim).collect();
    let positions: Vec<_> = pieces.iter().map(|piece| piece.columns.clone()).collect();

    let work = pieces.into_par_iter().zip(&mut shares).with_max_len(1);
    if let Some(error) = work.find_map_first(|(piece, shares)| fill(table, piece, shares).err()) {
        return Err(error);
    }

    let mut parts: Vec<Vec<Part>> = columns.iter().map(|_| Vec::new()).collect();
    for (position, share) in positions.into_iter().flatten().zip(shares.into_iter().flatten()) {
        parts[position].extend(share.parts);
    }
    let finish = |((column, pages), parts): ((&Column, _), _)| column.finish(pages, parts);
    Ok(columns.iter().zip(pages).zip(parts).map(finish).collect())
}

fn fill(table: &dyn Table, piece: Piece, shares: &mut [Share]) -> Result<()> {
    (piece.decode)(&mut |arrays| {
        for (share, array) in shares.iter_mut().zip(arrays) {
            ensure!(array.len() <= share.rows.len(), WRONG_COUNT);
            let Param { name, ty } = share.column.param;
            share.take(array).map_err(|misfit| match misfit {
                Misfit::Cell { row, cause } => {
                    anyhow!("column `{name}`, {}: {cause}", table.place(share.rows.start + row))
                }
                Misfit::Type(cause) => anyhow!("column `{name}` cannot bind to {ty}: {cause}"),
            })?;
        }
        Ok(())
    })?;
    ensure!(shares.iter().all(|share| share.rows.is_empty()), WRONG_COUNT);
    Ok(())
}

struct Column<'a> {
    param: &'a Param,
    element: Type,
    notation: Notation,
    rows: usize,
}

/// Rows that were not written to their column's buffer.
enum Part {
    /// A whole column that the file holds in Weld's layout.
    InPlace(Buffer),
    Texts(ArrayRef),
    Lists(Lists),
    Values(Vec<Value>),
}

impl<'a> Column<'a> {
    fn new(param: &'a Param, notation: Notation, rows: usize) -> Result<Column<'a>> {
        let Param { name, ty } = param;
        let &TypeKind::Vec(element) = ty.kind() else {
            bail!(
                "column `{name}` cannot bind to {ty}: a column needs a vector, such as vec[{ty}]"
            );
        };
        Ok(Column { param, element, notation, rows })
    }

    /// The bytes that a row takes in the buffer.
    fn row_size(&self) -> usize {
        self.element.as_scalar().map_or(0, Scalar::size)
    }

    fn allocate(&self) -> Result<MmapMut> {
        zeroed(self.rows, self.row_size()).with_context(|| format!("column `{}`", self.param.name))
    }

    fn finish(&self, pages: MmapMut, parts: Vec<Part>) -> Argument {
        let (mut texts, mut lists, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            match part {
                Part::InPlace(buffer) => return Argument::Scalars(buffer),
                Part::Texts(array) => texts.push(array),
                Part::Lists(part) => lists.push(part),
                Part::Values(part) => values.extend(part),
            }
        }
        if self.element.as_scalar().is_some() {
            Argument::Scalars(Bytes::from_owner(pages).into())
        } else if !texts.is_empty() {
            Argument::Texts(texts)
        } else if !lists.is_empty() {
            Argument::Lists(lists)
        } else {
            Argument::Value(Value::Vec(values))
        }
    }
}

/// The rows of a column that one piece has yet to fill.
struct Share<'a> {
    column: &'a Column<'a>,
    rows: Range<usize>,
    buffer: &'a mut [u8],
    parts: Vec<Part>,
}

impl<'a> Share<'a> {
    fn whole((column, pages): (&'a Column<'a>, &'a mut MmapMut)) -> Share<'a> {
        Share { column, rows: 0..column.rows, buffer: pages, parts: Vec::new() }
    }

    fn split_off(&mut self, count: usize) -> Share<'a> {
        let (buffer, rest) =
            std::mem::take(&mut self.buffer).split_at_mut(count * self.column.row_size());
        let rows = self.rows.start..self.rows.start + count;
        (self.rows.start, self.buffer) = (rows.end, rest);
        Share { column: self.column, rows, buffer, parts: Vec::new() }
    }

    fn take(&mut self, array: &ArrayRef) -> Result<(), Misfit> {
        let &Column { element, notation, rows, .. } = self.column;
        if array.is_empty() {
            return Ok(());
        }
        let null = if notation == Notation::Typed { nested::NULL } else { "the cell is empty" };
        nested::refuse_nulls(array, null)?;
        if let Some(scalar) = element.as_scalar() {
            match scalars::in_place(array, scalar).filter(|_| array.len() == rows) {
                Some(buffer) => self.parts.push(Part::InPlace(buffer)),
                None => {
                    let buffer = &mut self.buffer[..array.len() * scalar.size()];
                    scalars::convert(array, notation, scalar, buffer)?;
                }
            }
        } else if super::takes_text(element) && nested::is_text(array.data_type()) {
            self.parts.push(Part::Texts(array.clone()));
        } else if let &TypeKind::Vec(item) = element.kind()
            && let Some(scalar) = item.as_scalar()
        {
            self.parts.push(Part::Lists(Lists::new(array, scalar)?));
        } else {
            self.parts.push(Part::Values(nested::values(array, element)?));
        }
        self.split_off(array.len());
        Ok(())
    }
}

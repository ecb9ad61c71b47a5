//! What each tabular format provides.

use std::ops::Range;

use anyhow::Result;
use arrow_array::ArrayRef;
use arrow_schema::DataType;

use super::scalars::Notation;

/// A file of named columns.
pub trait Table: Send + Sync {
    fn names(&self) -> Vec<String>;

    /// The work of decoding `columns`, which ascend, in the order of the rows.
    fn groups(&self, columns: &[usize]) -> Result<Vec<Group<'_>>>;

    /// That of a column, if the file states it.
    fn data_type(&self, _column: usize) -> Option<DataType> {
        None
    }

    fn notation(&self, _column: usize) -> Notation {
        Notation::Typed
    }

    /// Whether a column is one value, and no vector.
    fn is_scalar(&self, _column: usize) -> bool {
        false
    }

    /// The size of a file that must be decoded, and that can be so group by group. Otherwise 0.
    fn encoded_bytes(&self) -> usize {
        0
    }

    /// How a message names the row with this index.
    fn place(&self, row: usize) -> String {
        format!("row {}", row + 1)
    }
}

/// Pieces that together have the same rows of all wanted columns.
pub type Group<'a> = Vec<Piece<'a>>;

/// Takes the next rows of a piece, as one array for each of its columns.
pub type Deliver<'a> = &'a mut dyn FnMut(&[ArrayRef]) -> Result<()>;

/// Some rows of some columns, which one thread decodes.
pub struct Piece<'a> {
    /// Positions among the wanted columns.
    pub columns: Range<usize>,
    pub rows: usize,
    pub decode: Decode<'a>,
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

    /// For columns that have been decoded.
    pub fn of_arrays(arrays: Vec<ArrayRef>) -> Group<'a> {
        let piece = |(position, array): (usize, ArrayRef)| {
            Piece::new(position..position + 1, array.len(), |deliver| deliver(&[array]))
        };
        arrays.into_iter().enumerate().map(piece).collect()
    }
}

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

    /// The same, for a reader that holds only a few groups at a time.
    fn groups_in_turn(&self, columns: &[usize]) -> Result<Groups<'_>> {
        Ok(Box::new(self.groups(columns)?.into_iter().map(Ok)))
    }

    /// That of a column, if the file states it.
    fn data_type(&self, _column: usize) -> Option<DataType> {
        None
    }

    /// One for each of `columns`. They are asked for at once, since sparse ones take a scan.
    fn notations(&self, columns: &[usize]) -> Result<Vec<Notation>> {
        Ok(vec![Notation::Typed; columns.len()])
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
pub type Groups<'a> = Box<dyn Iterator<Item = Result<Group<'a>>> + Send + 'a>;

/// Takes the next rows of a piece, as one array for each of its columns.
pub type Deliver<'a> = &'a mut dyn FnMut(&[ArrayRef]) -> Result<()>;

/// Some rows of some columns, which one thread decodes.
pub struct Piece<'a> {
    /// Positions among the wanted columns.
    pub columns: Range<usize>,
    pub rows: usize,
    decode: Decode<'a>,
}

enum Decode<'a> {
    AtOnce(Box<dyn FnOnce(Deliver<'_>) -> Result<()> + Send + 'a>),
    InSteps { next: Steps<'a>, most: usize },
}

/// Gives the next rows of one column, as many as it is asked for at each call, until there are none.
type Steps<'a> = Box<dyn FnMut(usize) -> Result<Option<ArrayRef>> + Send + 'a>;

/// A step of the widest values, 16-byte decimals, fills 128 KiB and so stays in the cache.
const STEP_ROWS: usize = 8192;

impl<'a> Piece<'a> {
    pub fn new(
        columns: Range<usize>,
        rows: usize,
        decode: impl FnOnce(Deliver<'_>) -> Result<()> + Send + 'a,
    ) -> Piece<'a> {
        Piece { columns, rows, decode: Decode::AtOnce(Box::new(decode)) }
    }

    /// One column that can be decoded a part at a time. Each call of `next` has the same number.
    /// That is small unless its values `are_narrow`, since an array's offsets may have 32 bits.
    pub fn in_steps(
        position: usize,
        rows: usize,
        are_narrow: bool,
        next: impl FnMut(usize) -> Result<Option<ArrayRef>> + Send + 'a,
    ) -> Piece<'a> {
        let most = if are_narrow { usize::MAX } else { STEP_ROWS };
        let decode = Decode::InSteps { next: Box::new(next), most };
        Piece { columns: position..position + 1, rows, decode }
    }

    pub fn has_steps(&self) -> bool {
        matches!(self.decode, Decode::InSteps { .. })
    }

    pub fn decode(self, deliver: Deliver<'_>) -> Result<()> {
        match self.decode {
            Decode::AtOnce(decode) => decode(deliver),
            Decode::InSteps { mut next, .. } => std::iter::from_fn(|| next(STEP_ROWS).transpose())
                .try_for_each(|it| deliver(&[it?])),
        }
    }

    /// Takes the next `rows` of a piece that has steps: all that are left, or a multiple of `step`,
    /// which is a power of two.
    pub fn split_off(&mut self, rows: usize, step: usize) -> Piece<'_> {
        let Decode::InSteps { next, most } = &mut self.decode else { unreachable!("it has steps") };
        let step = step.min(*most);
        self.rows -= rows;
        // The last part also takes any rows beyond those that the file states, and so fails.
        let steps = if self.rows == 0 { usize::MAX } else { rows / step };
        Piece::new(self.columns.clone(), rows, move |deliver| {
            let arrays = std::iter::from_fn(|| next(step).transpose());
            arrays.take(steps).try_for_each(|it| deliver(&[it?]))
        })
    }

    /// For columns that have been decoded.
    pub fn of_arrays(arrays: Vec<ArrayRef>) -> Group<'a> {
        let piece = |(position, array): (usize, ArrayRef)| {
            Piece::new(position..position + 1, array.len(), |deliver| deliver(&[array]))
        };
        arrays.into_iter().enumerate().map(piece).collect()
    }
}

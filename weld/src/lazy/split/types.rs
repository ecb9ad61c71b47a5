//! What a split type can do.

use std::any::Any;
use std::ops::Range;

use crate::Object;

/// What a host's code gives. An error reaches the caller of the evaluation, as the
/// [`source`](std::error::Error::source) of Weld's.
pub type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The size of a value along the direction in which it is split.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    /// How many rows it has.
    pub rows: usize,
    /// About the bytes of one row, from which the size of a piece follows.
    pub row_bytes: usize,
}

/// One way to split a kind of value into pieces of whole *rows*, and to merge such pieces. Every
/// object here has its value. The methods are called on any thread.
///
/// ```
/// use std::ops::Range;
/// use weld::Object;
/// use weld::split::{Extent, Function, Outcome, Split, SplitType};
///
/// struct Lines;
///
/// fn lines<'o>(object: &'o Object<'_>) -> Outcome<&'o Vec<String>> {
///     Ok(object.as_host().ok_or("it is no list of lines")?)
/// }
///
/// impl SplitType for Lines {
///     fn name(&self) -> String {
///         "lines".into()
///     }
///     fn measure(&self, value: &Object<'_>) -> Outcome<Extent> {
///         Ok(Extent { rows: lines(value)?.len(), row_bytes: 80 })
///     }
///     fn split<'a>(&self, value: &Object<'a>, rows: Range<usize>) -> Outcome<Object<'a>> {
///         Ok(Object::from_host(lines(value)?[rows].to_vec()))
///     }
///     fn merge<'a>(&self, pieces: Vec<Object<'a>>) -> Outcome<Object<'a>> {
///         let parts = pieces.iter().map(|piece| lines(piece).cloned()).collect::<Outcome<Vec<_>>>()?;
///         Ok(Object::from_host(parts.concat()))
///     }
/// }
///
/// let widths = Function::new("widths", |pieces| {
///     let widths = lines(pieces.object(0)?)?.iter().map(|line| line.len() as i64);
///     Ok(vec![Object::from_vec(widths.collect())])
/// });
/// let widths = widths.takes(Split::by(Lines)).gives(weld::parse_type("vec[i64]")?, Split::array());
/// let text = Object::from_host(vec!["one".to_owned(), "three".to_owned()]);
/// assert_eq!(widths.call([&text])?[0].evaluate()?.get::<&[i64]>()?, [3, 5]);
/// # Ok::<(), weld::Error>(())
/// ```
pub trait SplitType: Any + Send + Sync {
    /// Its name with its parameters, such as `matrix by rows of 8`.
    fn name(&self) -> String;

    /// Whether pieces of one serve as pieces of the other. By default that takes one Rust type and
    /// one name.
    fn matches(&self, other: &dyn SplitType) -> bool {
        (other as &dyn Any).type_id() == self.type_id() && other.name() == self.name()
    }

    /// Does once what splitting a whole value needs, and gives what is measured and split in its place.
    fn prepare<'a>(&self, value: &Object<'a>) -> Outcome<Object<'a>> {
        Ok(value.clone())
    }

    /// The size of a value.
    fn measure(&self, value: &Object<'_>) -> Outcome<Extent>;

    /// The rows of a piece, if that is quicker than to measure it.
    fn count(&self, piece: &Object<'_>) -> Outcome<usize> {
        Ok(self.measure(piece)?.rows)
    }

    /// The piece that has these rows of a value.
    fn split<'a>(&self, value: &Object<'a>, rows: Range<usize>) -> Outcome<Object<'a>>;

    /// The value that consists of these pieces, in this order. There is at least one.
    fn merge<'a>(&self, pieces: Vec<Object<'a>>) -> Outcome<Object<'a>>;

    /// Whether a piece can be measured and split in its turn. If not, as where a row is all the
    /// records with some keys, the length of pieces is not checked and they get no halo.
    fn has_rows_in_pieces(&self) -> bool {
        true
    }

    /// For [`Function::check`](super::Function::check): how two merged values differ, if they do. By
    /// default floats may differ as by another order of a sum, and a host's values cannot be compared.
    fn difference(&self, whole: &Object<'_>, merged: &Object<'_>) -> Outcome<Option<String>> {
        super::check::difference(whole, merged)
    }
}

//! Lazy vectors as arrays.
//!
//! | Step | Where |
//! |---|---|
//! | a column that is still an imported one gets the same buffers | `unchanged.rs` |
//! | one program computes the buffers of the others, or rows that point to their items | `plan.rs` |
//! | such rows get offsets or views, over the memory that they lie in | `spans.rs`, `views.rs`, `kept.rs` |
//! | each array is checked | `target.rs` |

mod kept;
mod plan;
mod spans;
mod target;
mod unchanged;
mod views;
mod workers;

use arrow_array::{ArrayRef, make_array};
use arrow_schema::Field;

use self::plan::Plan;
use self::target::Target;
pub(super) use self::unchanged::Imported;
use self::workers::Workers;
use super::field_of;
use crate::{Context, Error, Object};

/// Evaluates a vector as an array of the type that [`field_of`] gives.
///
/// The array shares the memory of the result, or of the imported array that its rows come from, and
/// keeps it alive. Only borrowed data is copied, and rows with gaps between them, unless they are
/// views into the host's own buffers.
pub fn export(vector: &Object<'_>) -> Result<ArrayRef, Error> {
    export_as(vector, &field_of(vector.ty())?)
}

/// As [`export`], in the layout of `field`. Wherever that or a field inside it is nullable, a
/// `{bool, T}` is a `T` that is null unless the `bool` is true.
///
/// Fails if the types do not fit, if text is not UTF-8, if 32-bit offsets are too few, or if a row
/// is not of a fixed size that the field states.
///
/// ```
/// use weld::Lazy;
/// use weld::arrow::{self, array::cast::AsArray, schema::DataType, schema::Field};
///
/// let words = Lazy::new(&["fuse", "", "loops"]).map(|word| (!word.is_empty(), word));
/// let array = arrow::export_as(words.as_object()?, &Field::new("", DataType::Utf8, true))?;
/// assert!(array.as_string::<i32>().iter().eq([Some("fuse"), None, Some("loops")]));
/// # Ok::<(), weld::Error>(())
/// ```
pub fn export_as(vector: &Object<'_>, field: &Field) -> Result<ArrayRef, Error> {
    Ok(export_all([(vector, field)], &Context::new())?.remove(0))
}

/// As [`export_as`] for several vectors, such as the columns of a record batch. They are evaluated
/// as one program, with the settings and the canceller of `context`.
pub fn export_all<'a: 'o, 'o>(
    columns: impl IntoIterator<Item = (&'o Object<'a>, &'o Field)>,
    context: &Context,
) -> Result<Vec<ArrayRef>, Error> {
    let workers = Workers::of(context)?;
    let plan = |(rows, field)| Plan::of(rows, None, Target::of(field)?, &workers);
    let plans = columns.into_iter().map(plan).collect::<Result<Vec<_>, _>>()?;
    let mut objects = Vec::new();
    plans.iter().for_each(|plan| plan.collect(&mut objects));
    Object::evaluate_all_in(objects, context)?;
    plans.iter().map(|plan| plan.assemble(&workers).map(make_array)).collect()
}

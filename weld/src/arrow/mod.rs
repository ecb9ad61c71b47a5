//! Arrow arrays as lazy values, and back. `docs/arrow.md` lists the types and their layouts.
//!
//! ```
//! use weld::Lazy;
//! use weld::arrow::{self, array::StringArray, array::cast::AsArray, array::types::Int64Type};
//!
//! let words = StringArray::from(vec!["to", "fuse", "loops"]);
//! let lengths = Lazy::<Vec<String>>::from_object(arrow::import(&words)?)?.map(|word| word.len());
//! let lengths = arrow::export(lengths.as_object()?)?;
//! assert_eq!(lengths.as_primitive::<Int64Type>().values(), &[2, 4, 5]);
//! # Ok::<(), weld::Error>(())
//! ```

mod check;
mod export;
#[cfg(feature = "arrow-ffi")]
mod foreign;
mod import;
mod types;

use std::fmt;

/// The version of the crate `arrow-array` that this module takes and gives.
pub use arrow_array as array;
/// The same of `arrow-schema`.
pub use arrow_schema as schema;

pub use self::export::{export, export_all, export_as};
#[cfg(feature = "arrow-ffi")]
pub use self::foreign::from_c;
pub use self::import::{import, import_as};
pub use self::types::{field_of, scalar_of};
use crate::{Error, ErrorKind};

/// `path` names the field, from the outermost inward.
fn refusal(path: &[&str], cause: impl fmt::Display) -> Error {
    let names: Vec<_> = path.iter().copied().filter(|name| !name.is_empty()).collect();
    let place = if names.is_empty() { String::new() } else { format!(" `{}`", names.join(".")) };
    Error::new(ErrorKind::Signature, format_args!("the Arrow array{place} {cause}"))
}

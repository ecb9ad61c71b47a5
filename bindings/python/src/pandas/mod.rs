//! pandas' functions, methods and operators as steps: names, and the reading of arguments.
//!
//! | Part | Where |
//! |---|---|
//! | which objects are pandas' | `catalog.rs` |
//! | its objects, read and made | `import.rs`, `export.rs`, `table.rs` |
//! | calls such as `df.groupby("a")["b"].sum()`, link by link | `chain.rs` |
//! | attributes and NumPy's functions that come to such calls | `routes.rs` |
//! | how often one is tried | `attempts.rs` |
//! | their arguments | `operands.rs` |
//! | the operations | `methods.rs`, and the other files |

mod accessors;
mod arrays;
mod attempts;
mod catalog;
mod chain;
mod columns;
mod export;
mod functions;
mod groups;
mod import;
mod indexing;
mod joining;
mod labelling;
mod labels;
mod matching;
mod methods;
mod operands;
mod ordering;
mod pivoting;
mod query;
mod reductions;
mod routes;
mod rows;
mod table;

pub use self::attempts::Attempts;
pub use self::catalog::{Class, Pandas, READING_THE_CALLER};
pub use self::chain::{Chain, Lowered};
pub use self::functions::Function;
pub use self::import::read;
use self::labels::{label_to_python, labels_to_python};
pub use self::routes::Route;
pub use self::table::Table;
use crate::operations::Refusal;
use crate::supported::{Row, named};

/// The rows of all the tables of methods, and NumPy's functions that take a series.
pub fn supported() -> Vec<Row> {
    fn rows<S>(group: &'static str, table: &[chain::Method<S>]) -> Vec<Row> {
        table.iter().flat_map(|method| named(group, method.names, method.params)).collect()
    }
    [
        rows("both", methods::OF_BOTH),
        rows("both", columns::METHODS),
        rows("both", reductions::METHODS),
        rows("both", accessors::OPENERS),
        rows("frame", methods::OF_FRAMES),
        rows("series", methods::OF_SERIES),
        rows("groups", groups::METHODS),
        rows("text", accessors::OF_TEXT),
        rows("times", accessors::OF_TIMES),
        rows("rolling", accessors::OF_WINDOWS),
        named("on series", &[routes::METHODS, routes::OF_ARRAYS].concat(), &[]),
    ]
    .concat()
}

impl From<weld_frame::Error> for Refusal {
    fn from(error: weld_frame::Error) -> Refusal {
        match error {
            weld_frame::Error::NeedsValues(_) => Refusal::NeedsValues,
            weld_frame::Error::Undecided(question) => Refusal::Asks(question),
            weld_frame::Error::Array(error) => error.into(),
            other => Refusal::Fallback(other.to_string()),
        }
    }
}

/// A function or a value from a module of `weld/_pandas`.
macro_rules! glue {
    ($py:expr, $module:literal, $name:literal) => {
        $crate::from_python!($py, concat!("weld._pandas.", $module), $name)
    };
}
pub(crate) use glue;

//! What generated code calls: containers, text, memory and threads.

mod arrays;
mod calls;
mod dicts;
mod division;
mod heap;
mod lists;
mod order;
mod routine;
mod task;
mod team;
mod text;
mod turns;
mod undo;
mod vectorized;

pub use self::arrays::Strided;
pub use self::calls::{Call, UNORDERED};
pub use self::dicts::{Dict, EMPTY, KeyWay};
pub use self::division::{Division, Habits};
pub use self::lists::List;
pub use self::routine::{Passed, Routine};
pub use self::task::{Frame, Lead, STACK_RESERVE, Task};
pub(crate) use self::team::{COMPILES, RUNS};
pub use self::team::{Interrupter, Stats, Team, stats};
pub use self::text::{ASCII, CHARACTER_BITS, Text, named};

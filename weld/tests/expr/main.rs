//! The typed lazy API, used as a library would use it.

mod closures;
mod operations;
mod random;
mod shapes;

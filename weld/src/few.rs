//! Short lists, for which allocating would be much of the time of a small evaluation.

pub type Few<T> = smallvec::SmallVec<[T; 4]>;

//! Weld's runtime: threads, builder storage, memory and cancellation.

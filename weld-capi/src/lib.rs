//! `libweld`, the C library that `docs/c-abi.md` specifies and `include/weld.h` declares.
//!
//! Signatures carry the ABI's rules: a `Box` is a handle that changes hands, an `Option` may be
//! `NULL`, and a reference is a handle that the host promises is valid. Functions that are `unsafe`
//! also take the host's word for its strings and data.

mod arena;
mod arrow;
mod cache;
mod conf;
mod context;
mod dump;
mod error;
mod module;
mod object;
mod process;
mod settings;
mod split;
mod validity;

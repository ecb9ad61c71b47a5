//! Compile Weld programs and run them on Rust data.

"""`weld.bootstrap`. The algorithm is in Rust; this has the data, the statistic and the result."""

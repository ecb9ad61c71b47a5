//! Weld's optimizer: from IR to fused, vectorized kernels.

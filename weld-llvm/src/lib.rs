//! Weld's back end: from kernels to machine code.

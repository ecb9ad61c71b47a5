//! Its build script stops a build that lacks LLVM, and says what to install.

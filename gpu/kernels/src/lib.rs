//! The imperative host program and its kernels.

//! Kernels as SPIR-V.

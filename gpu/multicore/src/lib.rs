//! The device that needs no GPU.

//! The compiler passes, from checked source to expanded memory.

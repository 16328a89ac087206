//! The array IR that every compiler stage shares.

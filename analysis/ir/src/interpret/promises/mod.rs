//! Holds a program to its [promises](crate::Promises).
//!
//! | File | Job |
//! |---|---|
//! | `element` | compares and prints elements as the source sees them |
//! | `laws` | tries one law on given operands |
//! | `audit` | a *checked run*, which tries the laws on the values that occur |
//! | `probe` | looks for breaches without a run, on values that it invents |
//! | `excerpt` | runs just the statements that an operator and its elements depend on |

mod audit;
mod element;
mod excerpt;
mod laws;
mod probe;

pub(super) use self::audit::Audit;
pub use self::probe::find_breaches;

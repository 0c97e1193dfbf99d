//! What an Intel PT trace ran, as a source.
//!
//! One pass over the whole trace leaves totals and an index. Any other question decodes its window again, once,
//! however many groups it has.

mod activity;
mod blocks;
mod branches;
mod comparison;
mod contrast;
mod durations;
mod flow;
mod packets;
mod selected;
mod source;
mod sums;
mod tables;
mod walk;

pub use activity::Activity;
pub use blocks::Target;
pub use branches::{Address, Branches};
pub use comparison::{MatchedFunction, Ran, TraceComparison};
pub use contrast::{Cause, Contrast, Means, Part};
pub use durations::{CALLS_FOR_P99, Cohort, Distribution, Durations, FEW_CALLS};
pub use flow::{Flow, Totals};
pub use selected::Calls;
pub use walk::{Call, CallWalk};

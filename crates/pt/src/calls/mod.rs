//! From steps to call stacks, and from those to totals and charts.

mod batch;
mod chart;
mod cost;
mod dissection;
mod parts;
mod profile;
mod stack;
mod watch;

pub(crate) use batch::Batch;
pub use batch::Window;
pub use chart::{Chart, Slice};
pub use cost::Cost;
pub(crate) use cost::slot;
pub use dissection::Dissection;
pub use parts::{Part, Parts, Split};
pub use profile::{Branch, Bucket, BusyCall, FunctionTotal, Node, Profile, Visit, function_totals};
pub(crate) use stack::{Observers, Stack};
pub(crate) use watch::Watch;
pub use watch::WholeCall;

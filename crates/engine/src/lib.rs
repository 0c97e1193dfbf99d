//! Answers a [`Query`] over the model.
//!
//! Samples, calls and counter readings are three sources. Each gives a [`Selection`]: its rows under a [`Filter`], which
//! can be grouped by any [`Dimension`] that it has and summed as any [`Measure`]. Long work is a future that pauses
//! after each slice, so whoever polls it decides when to go on.

mod cache;
pub mod calls;
pub mod compare;
pub mod dimension;
mod engine;
mod filter;
mod groups;
mod lists;
pub mod loops;
pub mod measure;
mod query;
pub mod readings;
mod run;
pub mod samples;
mod selection;
mod spare;
pub mod stacks;
mod table;
mod tally;

pub use cache::{Cached, pause};
pub use calls::Calls;
pub use dimension::Dimension;
pub use engine::Engine;
pub use filter::{Condition, Filter};
pub use groups::{Facets, Group, Groups, NONE};
pub use lists::{items as list_items, parse_range};
pub use measure::Measure;
pub use query::{Data, Query, Source};
pub use readings::Readings;
pub use samples::Samples;
pub use selection::{Selection, Work};
pub use table::{Series, Table, Value, top};
pub use tally::{Count, Tally};

//! A counter dump as a source.
//!
//! The model indexes a run's rows as cells, and `sums` adds those up. `binding` ties counters to the formulas of a
//! core's table, as event sets. [`Readings`] is one run under a filter, and its measures are its events and metrics.

mod binding;
mod event_set;
mod grid;
mod index;
mod operands;
mod platform;
mod quantity;
mod selected;
mod sums;
mod tables;
mod topology;

pub use event_set::{Bridge, EventSet, Outcome, Part, seconds_in};
pub use quantity::{Quantity, Variant, event_id, is_percent, rank, round_rate};
pub use selected::Readings;
pub use sums::{LOW_RUNNING_PERCENT, Sums, Total, Totals};
pub use topology::tables;

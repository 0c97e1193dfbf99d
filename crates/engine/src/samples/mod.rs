//! SPE records and ordinary samples as a source.
//!
//! Every question is an [`Aggregate`] folded over the chunks that pass the filter. `plain` answers any query. `sums` and
//! `by_site` are the fast paths: most tables are rolled up from their results.

mod aggregate;
pub mod branches;
mod by_site;
mod cuts;
mod few;
mod grid;
mod keyed;
mod keys;
mod lanes;
pub mod memory;
mod modules;
pub mod off_cpu;
mod order;
mod pass;
mod pcs;
mod periods;
mod plain;
mod row_filter;
mod row_set;
mod rows;
mod segments;
mod selected;
mod site_counts;
mod source;
mod split;
mod sums;
mod tables;
mod tallies;
mod terms;

pub use aggregate::Aggregate;
pub use keyed::{Keyed, Merge};
pub use modules::ModuleTally;
pub use order::Cursor;
pub use rows::Rows;
pub use selected::Samples;
pub use split::Split;
pub use sums::Sums;
pub use tallies::Tallies;

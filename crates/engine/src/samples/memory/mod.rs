//! The passes over loads and stores. A function that returns an aggregate is for [`super::Samples::fold`], whose
//! parameters are then the function's other arguments.

mod access;
mod addresses;
mod candidates;
mod contention;
mod line;
mod loads;
mod stages;

pub use access::{Actor, Process, any_source, has_memory, touches_memory};
pub use addresses::{Heat, HeatGrid, Region, Used, extent, heat_grid, variable_uses, variables};
pub use contention::{Contended, accesses, contended};
pub use line::{Access, Counts, Line, LineKey, Verdict};
pub use loads::{Cause, loads_by_source, waits};
pub use stages::{Distribution, Stages, stages};

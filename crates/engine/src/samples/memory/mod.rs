//! The passes over loads and stores. A function that returns an aggregate is for [`super::Samples::fold`], whose
//! parameters are then the function's other arguments.

mod access;
mod addresses;
mod candidates;
mod code;
mod contention;
mod hits;
mod layout;
mod line;
mod loads;
mod nodes;
mod pages;
mod patterns;
mod stages;
mod users;

pub use access::{Actor, Process, any_source, has_memory, touches_memory};
pub use addresses::{
    Cells, Heat, HeatGrid, Region, Used, extent, heat_grid, variable_uses, variables,
};
pub use code::{target, walk};
pub use contention::{Contended, accesses, contended};
pub use layout::{Content, Layout, layout};
pub use line::{Access, Counts, Line, LineKey, Verdict};
pub use loads::{Cause, loads_by_source, waits};
pub use nodes::{Reach, routes};
pub use pages::{Gain, HUGE_PAGE, PageRegion, TLB_ENTRIES, pages};
pub use patterns::{MOST_FOLLOWED, Pattern, Trail, trails};
pub use stages::{Distribution, Stages, stages};

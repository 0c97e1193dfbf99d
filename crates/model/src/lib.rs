//! What the open files hold: the machine, threads and mappings over time, the code, records as columns, a trace, a
//! dump's readings and the diagnostics. `ingest` builds it and `engine` reads it.

mod assumptions;
mod code;
pub mod counts;
mod data_source;
mod dataset;
pub mod diagnosis;
mod dictionary;
mod in_use;
mod join;
mod machine;
mod numbering;
mod profile;
mod recording;
mod runs;
mod stacks;
pub mod trace;
mod trace_capture;

pub use assumptions::Assumptions;
pub use code::*;
pub use counts::{Cell, Cells, Counts, State, place_name};
pub use data_source::DataSource;
pub use dataset::Dataset;
pub use dictionary::{Dictionary, push_id};
pub use machine::{Machine, Origin, core_name, cpu_list, name_in};
pub use numbering::{Numbering, Within, Word};
pub use profile::*;
pub use recording::Recording;
pub use runs::Run;
pub use stacks::complete;

/// The size of a cache line on every core that has SPE.
pub const CACHE_LINE: u64 = 64;

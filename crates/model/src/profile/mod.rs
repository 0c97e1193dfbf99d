//! Records as columns.

mod access;
mod branches;
mod chunk;
mod clock;
mod copies;
mod marks;
mod op;
mod outcomes;
mod packed;
mod schedule;
mod sites;
mod tables;
mod user_part;

pub use access::{Access, INSTRUCTION_LATENCY, access_filter};
pub use branches::{Branch, BranchStacks};
pub use chunk::{Chunk, EVERY_ROW, Row, Scale, run_ends};
pub use clock::{Clock, set_times};
pub use copies::Copies;
pub use marks::Marks;
pub use op::{Mode, SampledOp};
pub use packed::{CHUNK_ROWS, Packed, Sparse, Unpacked};
pub use schedule::{Schedule, StateChange, ThreadState};
pub use sites::{Alias, NO_PC, Region, Site, Sites};
pub use tables::{Context, Frame, Profile, Task};
pub use user_part::{StackEnd, UserPart, UserParts};

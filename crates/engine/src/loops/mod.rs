//! The loops that ran most: their share, their trip counts and their use of vector lanes.
//!
//! Only the functions that are hot enough to hold such a loop are disassembled.

mod extra;
mod figures;
mod hot;
mod sampled;
mod traced;

pub use extra::{ExtraIterations, extra_iterations};
pub use figures::{Lanes, Trips};
pub use hot::{HotLoop, Loops, nest};
pub use sampled::{Functions, has_rates, of_samples, vector_bits};
pub use traced::of_trace;

/// The least share of a loop that is worth listing.
pub const LISTED_SHARE: f64 = 0.005;
/// Those of the cores that have SVE.
pub const VECTOR_LENGTHS: [u32; 3] = [128, 256, 512];

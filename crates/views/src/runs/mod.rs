//! Many runs. Each is read by itself and leaves a small result, so that any number of them fit in memory.

mod digest;
mod gate;
mod merged;
mod odd;
mod open;
mod panels;
mod sets;
pub(crate) mod setup;

pub use digest::Digest;
pub(crate) use digest::digests;
pub use gate::Gate;
pub use merged::Merged;
pub(crate) use odd::panels as run_panels;
pub(crate) use open::of_role;
pub use sets::{Compared, Set};

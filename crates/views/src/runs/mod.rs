//! Many runs. Each is read by itself and leaves a small result, so that any number of them fit in memory.

mod digest;
mod gate;
mod merged;
mod panels;
mod sets;
pub(crate) mod setup;

pub use digest::Digest;
pub(crate) use digest::digests;
pub use gate::Gate;
pub use merged::Merged;
pub use sets::{Compared, Set};

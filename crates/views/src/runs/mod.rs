//! Many runs. Each is read by itself and leaves a small result, so that any number of them fit in memory.

mod digest;
mod gate;
mod listing;
mod merged;
mod odd;
mod open;
mod overall;
mod panels;
mod sets;

pub use digest::Digest;
pub(crate) use digest::digests;
pub use gate::Gate;
pub(crate) use listing::of_digests as run_panels;
pub use merged::Merged;
pub(crate) use open::of_role;
pub use overall::Overall;
pub use sets::{Compared, Set};

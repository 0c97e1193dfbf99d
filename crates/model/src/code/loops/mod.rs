//! The loops of a function, from its machine code.

mod assembly;
mod body;
mod graph;
mod jump_table;
mod nest;
mod recovery;

pub use body::{Arithmetic, Governor, governing, predicate_set, streamed_bytes};
pub use graph::{Edge, Graph, Way};
pub use nest::{Loop, Nest};

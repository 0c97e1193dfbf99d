//! The call chains of samples or of a trace, merged into a tree by any dimension of the code.

mod call_sites;
mod call_tree;
mod ends;
mod labels;
mod leaves;
mod traced;
mod tree;

pub use call_tree::{CallTree, FrameTotal};
pub use ends::StackEnds;
pub use leaves::ByLeaf;
pub use tree::{Amount, Placed, Tree};

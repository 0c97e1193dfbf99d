//! The types and variables that DWARF describes.

mod layout;
mod reader;
mod scope;

pub use layout::{Part, Type, TypeId};
pub(crate) use reader::{Reading, Types};
pub use scope::{Local, Location};
pub(crate) use scope::{Scopes, global, locals};

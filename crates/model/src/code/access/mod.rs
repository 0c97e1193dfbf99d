//! What a function's code and its DWARF tell about its loads and stores.

mod divisor;
mod field;
mod flow;
mod walk;

pub use divisor::gcd;
pub use field::Target;
pub use flow::Addressing;
pub use walk::Walk;

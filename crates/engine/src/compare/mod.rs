//! Two profiles of one event, and sets of runs. Rows match by name, and every figure is normalised.

mod comparison;
mod noise;
mod runs;
mod squares;
mod sum;

pub use comparison::{Comparison, Matched, Spread, Spreads};
pub use noise::Change;
pub use runs::{Estimate, Noise, is_testable};
pub use squares::Squaring;

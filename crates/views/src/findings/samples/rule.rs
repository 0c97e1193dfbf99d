//! What a rule is.

use engine::{Samples, Work};
use report::Finding;

use super::evidence::Evidence;

type Find = for<'a> fn(&'a Evidence<'a>) -> Work<'a, Vec<Finding>>;

/// A rule, by what it rests on.
pub enum Rule {
    /// How the capture was made. It holds under any filter.
    Capture(fn(&Samples) -> Vec<Finding>),
    /// Sums that still mean something where the hardware kept records by their events or latency.
    Amounts(Find),
    /// How often something happens, which such a capture does not tell.
    Rates(Find),
}

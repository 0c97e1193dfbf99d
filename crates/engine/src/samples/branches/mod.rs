//! Where branches went, from SPE's branch records or from the branch stacks of samples.
//!
//! Both count records and never periods, as perf and BOLT do.

mod flow;
mod outcomes;
mod records;
mod stacks;

use std::rc::Rc;

pub use flow::{Counts, Edge, FallThrough, Flow, Place, Target, kind_name};
pub use outcomes::outcomes;
pub use records::{by_distance, flow_from};
pub use stacks::by_branch;

use super::selected::Samples;

pub fn has_branches(samples: &Samples) -> bool {
    let profile = samples.profile;
    !profile.branches().is_empty() || profile.ops.iter().any(|op| op.is(spe::Class::Branch))
}

/// The branches that pass the filter. In a branch stack, the filters on code and mode apply to each branch's own
/// address, and the others to its sample.
pub async fn flow(samples: &Samples<'_>) -> Rc<Flow> {
    let make = async {
        match samples.profile.branches().is_empty() {
            true => flow_from(samples, None).await,
            false => stacks::flow(samples).await,
        }
    };
    samples.engine.awaited(samples.key(()), make).await
}

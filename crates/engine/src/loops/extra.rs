//! The loops that go round more often in slow calls than in typical ones.

use std::collections::BTreeMap;

use super::hot::{HotLoop, nest, with_amounts};
use crate::calls::{Calls, Contrast};
use units::order;

/// A loop is listed if it gains this share of its iterations, and its function, with the callees, this share of the
/// instructions that slow calls gain.
const NOTABLE: f64 = 0.03;

/// Means for one call, of the typical ones and of the slow ones.
pub struct ExtraIterations {
    pub function: u32,
    pub of: HotLoop,
    pub iterations: [f64; 2],
    /// With those of the loops inside it, and without its callees'.
    pub instructions: [f64; 2],
}

fn extra([typical, slow]: [f64; 2]) -> f64 {
    slow - typical
}

/// Those that add most instructions come first.
pub fn extra_iterations(trace: &Calls, contrast: &Contrast) -> Vec<ExtraIterations> {
    let (anatomies, mut totals) = (&contrast.anatomies, BTreeMap::<u32, [f64; 2]>::new());
    for (side, anatomy) in anatomies.iter().enumerate() {
        for it in pt::function_totals(&anatomy.tree) {
            totals.entry(it.function).or_default()[side] =
                it.total.instructions as f64 / anatomy.calls;
        }
    }
    let whole = contrast.parts[0].means.map(|it| it.instructions);
    let least = NOTABLE * extra(whole).max(NOTABLE * whole[1]);
    let mut all = Vec::new();
    for (&function, _) in totals.iter().filter(|it| extra(*it.1) >= least) {
        let Some(nest) = nest(trace, &trace.flow.outline, function as usize) else {
            continue;
        };
        let executed = anatomies
            .each_ref()
            .map(|it| trace.executed_in(&it.counts, function).1);
        let count = |side: usize, address: u64| *executed[side].get(&address).unwrap_or(&0);
        let of_row = |side: usize, row: usize| count(side, nest.graph.instructions[row].address);
        for of in with_amounts(trace.function(function), &nest, 1, |row| of_row(1, row)) {
            let means = |sum: &dyn Fn(usize) -> u64| {
                [0, 1].map(|side| sum(side) as f64 / anatomies[side].calls)
            };
            let iterations =
                means(&|side| of_row(side, nest.graph.blocks[of.shape().header].start));
            let instructions =
                means(&|side| nest.rows(of.shape()).map(|row| of_row(side, row)).sum());
            if extra(iterations) >= (NOTABLE * iterations[1]).max(0.5) {
                all.push(ExtraIterations {
                    function,
                    of,
                    iterations,
                    instructions,
                });
            }
        }
    }
    order::sort_by(&mut all, |a, b| {
        extra(b.instructions).total_cmp(&extra(a.instructions))
    });
    all
}

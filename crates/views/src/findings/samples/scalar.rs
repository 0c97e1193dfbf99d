//! Hot scalar loops on a core that has SVE.

use engine::loops::{self, Functions, HotLoop};
use engine::{Count, Samples, Tally};
use model::loops::{Arithmetic, Loop, Nest, streamed_bytes};
use report::Finding;
use report::format;

use super::evidence::{Evidence, ratio};
use super::mispredicts;
use super::rule::Rule;
use super::worth;

pub const RULE: Rule = Rule::Rates(|evidence| Box::pin(findings(evidence)));

const LEAST_SHARE: f64 = 0.1;
/// A shorter loop would be mostly tail.
const LEAST_TRIPS: f64 = 8.0;
/// A loop whose loads miss the last level or the TLB this often would wait as long with vectors. It is left to those
/// rules, and so is one that mispredicts.
const MOST_MISSES: f64 = 0.25;
/// A longer function is not disassembled for the Overview.
const MOST_BYTES: u64 = 256 << 10;

/// The size of its elements, if it has the shape of a loop that can be vectorised.
fn element_bytes(nest: &Nest, shape: &Loop) -> Option<u8> {
    let is_plain = shape.is_innermost
        && nest.exits(shape).count() == 1
        && Arithmetic::of(nest.body(shape)) == Arithmetic::Scalar;
    is_plain.then(|| streamed_bytes(nest.body(shape)))?
}

/// Of several kinds of core, the shortest vector is what a loop can count on.
async fn vector_bits(samples: &Samples<'_>) -> Option<u32> {
    let cores = samples.machine.clusters().into_iter().map(|it| it.0);
    let of_cores = (cores.chain(samples.machine.main_core()))
        .map(|midr| pmu::Core::find(midr).and_then(|core| core.sve_bits));
    let sampled = loops::vector_bits(&samples.unfiltered()).await;
    sampled
        .or(of_cores.min().flatten().map(u32::from))
        .filter(|&bits| bits > 0)
}

/// Each step looks closer at fewer loops. Trips are those of the whole capture, so that a new filter costs no pass.
async fn findings(evidence: &Evidence<'_>) -> Vec<Finding> {
    let (samples, mut all) = (evidence.samples, Vec::new());
    let Some(bits) = vector_bits(samples)
        .await
        .filter(|_| samples.profile.is_spe)
    else {
        return all;
    };
    let has_suspect = |nest: &Nest| {
        nest.loops
            .iter()
            .any(|it| element_bytes(nest, it).is_some())
    };
    for function in Functions::hot(samples, LEAST_SHARE, MOST_BYTES)
        .await
        .each(has_suspect)
    {
        let mut suspects = function.loops(samples, LEAST_SHARE).await;
        suspects.retain(|it| {
            let tally = tally(evidence, it);
            let misses = tally[Count::LlcMisses].max(tally[Count::TlbWalks]);
            element_bytes(&it.nest, it.shape()).is_some()
                && ratio(tally[Count::Mispredicts], tally[Count::Branches])
                    < mispredicts::LEAST_RATE
                && ratio(misses, tally[Count::Loads]) < MOST_MISSES
        });
        function
            .estimate(&samples.unfiltered(), &mut suspects)
            .await;
        all.extend(suspects.iter().filter_map(|it| finding(evidence, it, bits)));
    }
    all
}

fn tally(evidence: &Evidence, of: &HotLoop) -> Tally {
    of.instructions
        .iter()
        .map(|&id| evidence.instructions.get(id))
        .sum()
}

fn finding(evidence: &Evidence, of: &HotLoop, bits: u32) -> Option<Finding> {
    let trips = of.trips.filter(|trips| trips.low >= LEAST_TRIPS)?;
    let lanes = (bits / 8 / u32::from(element_bytes(&of.nest, of.shape())?.max(1))).max(1);
    let length = match trips.mean {
        Some(mean) => format!("about {}", format::fixed(mean, 0)),
        None => format!("at least {}", format::count(trips.low as u64)),
    };
    let (records, loads) = (tally(evidence, of).records(), |id: &&usize| {
        evidence.instructions.get(**id)[Count::Loads]
    });
    Some(evidence.finding(
        &of.instructions,
        *of.instructions.iter().max_by_key(loads)?,
        format!("A hot loop in {} is scalar, on a core with SVE.", of.function.key),
        format!("the loop runs {length} iterations at a time, and is {}.", evidence.whole.records(records)),
        "Build with -O3 and -mcpu for this core. Ask the compiler what stops it, with -fopt-info-vec-missed or -Rpass-missed=loop-vectorize: the iterations may depend on each other.",
        worth::of_operations(
            &evidence.whole,
            records as f64 * (1.0 - 1.0 / f64::from(lanes)),
            &format!("If one iteration did the work of {lanes}, as {bits}-bit vectors allow"),
        ),
    ))
}

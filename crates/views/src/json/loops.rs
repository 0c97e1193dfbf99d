//! The loops of a trace, or else of the samples.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use engine::loops::{self, HotLoop};
use serde::Serialize;

use crate::sources::Sources;

#[derive(Serialize)]
pub struct Loop {
    name: String,
    function: String,
    depth: u16,
    percent: f64,
    arithmetic: &'static str,
    trips: Option<Trips>,
    lanes: Option<Lanes>,
}

#[derive(Serialize)]
struct Trips {
    mean: Option<f64>,
    low: f64,
    high: Option<f64>,
}

#[derive(Serialize)]
struct Lanes {
    percent: [f64; 2],
    samples: u64,
    not_full_in_tails: u64,
    not_full_under_conditions: u64,
    percent_at_bits: BTreeMap<u32, [f64; 2]>,
}

/// `None` without machine code.
pub async fn all(sources: &Sources<'_>) -> Option<Vec<Loop>> {
    let found = match sources.calls.as_ref().filter(|it| it.has_flow()) {
        Some(trace) => loops::of_trace(trace, loops::LISTED_SHARE).await,
        None => {
            let samples = (sources.samples.as_ref()).filter(|it| it.code.has_machine_code())?;
            loops::of_samples(samples, loops::LISTED_SHARE).await
        }
    };
    let percent = |range: RangeInclusive<f64>| [100.0 * range.start(), 100.0 * range.end()];
    let one = |it: &HotLoop| Loop {
        name: it.name(),
        function: it.function.name.clone(),
        depth: it.shape().depth,
        percent: 100.0 * it.amount as f64 / found.whole as f64,
        arithmetic: it.arithmetic().name(),
        trips: it.trips.map(|it| Trips {
            mean: it.mean,
            low: it.low,
            high: it.high,
        }),
        lanes: it.lanes.as_ref().map(|lanes| Lanes {
            percent: percent(lanes.used.clone()),
            samples: lanes.samples,
            not_full_in_tails: lanes.in_tails,
            not_full_under_conditions: lanes.under_conditions,
            percent_at_bits: (loops::VECTOR_LENGTHS.into_iter())
                .filter_map(|bits| Some((bits, percent(it.lanes_at(bits)?))))
                .collect(),
        }),
    };
    Some(found.all.iter().map(one).collect())
}

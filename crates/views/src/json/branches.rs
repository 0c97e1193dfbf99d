//! The report's `branches`.

use std::cmp::Reverse;

use engine::Samples;
use engine::samples::branches::{self, Counts, Place};
use report::{format, order};
use serde::Serialize;

const MOST_EDGES: usize = 100;

#[derive(Serialize)]
pub struct Branches {
    records: u64,
    wrong_path: u64,
    mispredicted: Option<u64>,
    top: Vec<Edge>,
}

#[derive(Serialize)]
struct Edge {
    from: String,
    to: String,
    count: u64,
    mispredicted: Option<u64>,
    mean_cycles: Option<f64>,
    from_location: String,
    to_location: String,
}

pub async fn of(samples: Option<&Samples<'_>>) -> Option<Branches> {
    let samples = samples.filter(|it| !it.profile.branches().is_empty())?;
    let (flow, code) = (branches::flow(samples).await, &samples.code);
    let mispredicted = |counts: Counts| (counts.judged > 0).then_some(counts.mispredicts);
    let location = |id: u32| code.location_or_address(&code.instructions[id as usize]);
    let edge = |&branches::Edge {
                    from, to, counts, ..
                }| {
        Some(Edge {
            from: format::address(Place::of(code, from)?.pc),
            to: format::address(to?.place.pc),
            count: counts.records,
            mispredicted: mispredicted(counts),
            mean_cycles: (counts.timed > 0).then(|| counts.cycles as f64 / counts.timed as f64),
            from_location: location(from),
            to_location: location(to?.instruction?),
        })
    };
    let (mut edges, all) = (Vec::from_iter(&flow.edges), flow.total());
    order::sort_by_key(&mut edges, |edge| Reverse(edge.counts.records));
    Some(Branches {
        records: all.records + flow.wrong_path,
        wrong_path: flow.wrong_path,
        mispredicted: mispredicted(all),
        top: edges
            .into_iter()
            .filter_map(edge)
            .take(MOST_EDGES)
            .collect(),
    })
}

//! The colour of each quantity, which is the same in every picture.

use std::collections::BTreeMap;

use engine::dimension::DATA_SOURCE;
use engine::{Measure, Samples};
use report::{Category, Hue, Link};
use spe::{Level, Predicate};

/// For things that have no colour of their own, the largest first.
pub const IN_TURN: [Hue; 7] = [
    Hue::Blue,
    Hue::Orange,
    Hue::Green,
    Hue::Pink,
    Hue::Sky,
    Hue::Purple,
    Hue::Red,
];

pub fn of_predicate(state: Predicate) -> Hue {
    match state {
        Predicate::Full => Hue::Blue,
        Predicate::Partial => Hue::Orange,
        Predicate::Empty => Hue::Red,
        Predicate::Unpredicated => Hue::Sky,
    }
}

/// What a rate is shaded in. Only one of which more is worse draws the eye.
pub fn of_rate(rate: &Measure) -> Option<Hue> {
    use engine::measure::{
        EMPTY, FULL, L1_MISS, LLC_MISS, MISPREDICT, PARTIAL, SVE, TAKEN, TLB_WALK,
    };
    match rate {
        _ if *rate == PARTIAL => Some(of_predicate(Predicate::Partial)),
        _ if *rate == EMPTY => Some(of_predicate(Predicate::Empty)),
        _ if [L1_MISS, LLC_MISS, TLB_WALK, MISPREDICT].contains(rate) => Some(Hue::Red),
        _ => [FULL, SVE, TAKEN].contains(rate).then_some(Hue::Grey),
    }
}

/// The levels that served any load, the nearest first, each with the value of a filter that picks its sources.
pub async fn levels(samples: &Samples<'_>) -> Vec<(Category, String)> {
    let mut names = BTreeMap::<Level, Vec<String>>::new();
    for source in samples.load_sources().await {
        if let Some(level) = source.level {
            names.entry(level).or_default().push(source.name);
        }
    }
    let category = |(level, mut names): (Level, Vec<String>)| {
        let (name, hue) = match level {
            Level::L1 => ("L1", Hue::Blue),
            Level::L2 => ("L2", Hue::Sky),
            Level::Peer => ("peer caches", Hue::Pink),
            Level::SharedCache => ("shared caches", Hue::Green),
            Level::Dram => ("DRAM", Hue::Orange),
            Level::Remote => ("other socket", Hue::Purple),
            Level::RemoteDram => ("remote DRAM", Hue::Red),
            Level::Other => return None,
        };
        names.sort_unstable();
        names.dedup();
        let value = names.join(",");
        let name = if names.len() == 1 { &value } else { name }.to_owned();
        Some((
            Category {
                name,
                hue,
                link: Link::to(DATA_SOURCE.key, &value),
            },
            value,
        ))
    };
    names.into_iter().filter_map(category).collect()
}

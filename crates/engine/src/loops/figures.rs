//! What is estimated of a loop, with its range.

use std::ops::RangeInclusive;

/// A figure rests on at least so many samples.
pub(super) const LEAST_SAMPLES: u64 = 30;
/// A mean trip count rests on at least so many sampled exits.
const LEAST_EXITS: u64 = 10;

/// The Wilson interval of a share, at three standard errors.
pub(super) fn interval(share: f64, samples: u64) -> RangeInclusive<f64> {
    let weight = 9.0 / samples as f64;
    let half = (weight * share * (1.0 - share) + weight * weight / 4.0).sqrt();
    let bound = |half: f64| ((share + weight / 2.0 + half) / (1.0 + weight)).clamp(0.0, 1.0);
    bound(-half).min(share)..=bound(half).max(share)
}

/// How often a loop's header runs each time that the loop is entered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trips {
    /// With `high`, absent where only the least is known.
    pub mean: Option<f64>,
    pub low: f64,
    pub high: Option<f64>,
    /// What it rests on: so many iterations, of which so many were a loop's last.
    pub iterations: u64,
    pub exits: u64,
}

impl Trips {
    pub(super) fn sampled(back: u64, exits: u64) -> Option<Self> {
        let iterations = Some(back + exits).filter(|&it| it >= LEAST_SAMPLES)?;
        let rate = exits as f64 / iterations as f64;
        let (range, is_known) = (interval(rate, iterations), exits >= LEAST_EXITS);
        Some(Self {
            mean: is_known.then(|| 1.0 / rate),
            low: 1.0 / range.end(),
            high: is_known.then(|| 1.0 / range.start()),
            iterations,
            exits,
        })
    }

    /// Unless `is_exact`, `entries` is the most that there can have been.
    pub(super) fn counted(iterations: u64, entries: u64, is_exact: bool) -> Option<Self> {
        let low = iterations as f64 / entries.clamp(1, iterations.max(1)) as f64;
        let mean = Some(low).filter(|_| is_exact && entries > 0);
        (iterations > 0).then_some(Self {
            mean,
            low,
            high: mean,
            iterations,
            exits: entries,
        })
    }
}

/// The share of lanes that are on, in the operations under a predicate that the loop sets.
#[derive(Clone, Debug, PartialEq)]
pub struct Lanes {
    /// It allows for what SPE leaves unsaid of a partial predicate, and for sampling.
    pub used: RangeInclusive<f64>,
    pub samples: u64,
    /// The samples that were not full: as many as the loop's tails account for, and the rest under comparisons.
    pub in_tails: u64,
    pub under_conditions: u64,
    /// The vector length, if the loop would do the same work on the same elements at another.
    pub scales_from: Option<u32>,
}

impl Lanes {
    /// Whether so many samples that were not full are worth naming as a cause.
    pub fn is_notable(&self, samples: u64) -> bool {
        samples * 10 >= self.samples
    }

    /// What `used` becomes at another vector length, however the trip count varies from entry to entry.
    ///
    /// The active elements stay the same. A vector k times as long makes T trips into T/k rounded up, and one k times
    /// as short makes them between k(T-1)+1 and kT.
    pub fn at(&self, bits: u32, trips: &Trips) -> Option<RangeInclusive<f64>> {
        let k = f64::from(bits) / f64::from(self.scales_from?);
        let (least, most) = (trips.low, trips.high.unwrap_or(f64::INFINITY));
        let (low, high) = match k >= 1.0 {
            true => (least / (least + k - 1.0), (most / k).min(1.0)),
            false => (1.0, least / (least - 1.0 + k)),
        };
        Some(self.used.start() * low..=(self.used.end() * high).min(1.0))
    }
}

//! Whether a difference between two captures is more than sampling would give by chance.

use units::FEW_SAMPLES;

/// Chance exceeds three standard errors about once in 370 cells. Two would mark every twentieth cell of a table.
const STANDARD_ERRORS: f64 = 3.0;

/// Bonferroni's quantile. In all the tests together, chance passes for a rise once in 40 times, and as often for a fall.
pub(super) fn level(tests: usize) -> f64 {
    1.0 - 0.025 / tests.max(1) as f64
}

/// One figure in the baseline and in the capture.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub before: f64,
    pub after: f64,
    /// The largest difference that chance explains. Infinite where there are too few samples to tell.
    pub noise: f64,
}

/// A sum of values, with what its variance needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    pub count: u64,
    pub sum: f64,
    pub squares: f64,
}

impl Moments {
    /// The number of equal samples that would be as precise as these weighted ones.
    fn effective_count(self) -> f64 {
        self.sum * self.sum / self.squares
    }
}

impl Change {
    pub fn difference(self) -> f64 {
        self.after - self.before
    }

    pub fn is_noise(self) -> bool {
        self.difference().abs() <= self.noise
    }

    /// With the wider noise that allows for so many tests.
    pub(super) fn among(self, tests: usize) -> Self {
        let errors = distrs::Normal::ppf(level(tests), 0.0, 1.0);
        Self {
            noise: self.noise * (errors / STANDARD_ERRORS).max(1.0),
            ..self
        }
    }

    /// Two shares, each with the number of samples that it is a share of.
    fn of_shares([(before, m), (after, n)]: [(f64, f64); 2]) -> Option<Self> {
        let pooled = (before * m + after * n) / (m + n);
        // Yates' correction keeps a handful of samples from looking sure.
        let step = 1.0 / m + 1.0 / n;
        let noise = STANDARD_ERRORS * (pooled * (1.0 - pooled) * step).max(0.0).sqrt() + step / 2.0;
        (m > 0.0 && n > 0.0).then_some(Self {
            before,
            after,
            noise,
        })
    }

    /// So many of so many, in each capture.
    pub fn of_rates(pair: [(u64, u64); 2]) -> Option<Self> {
        let change =
            Self::of_shares(pair.map(|(part, whole)| (part as f64 / whole as f64, whole as f64)))?;
        Some(change.unless_few(pair.map(|sample| sample.1)))
    }

    /// The weights of a part and of the whole, in each capture.
    pub fn of_weighted_shares(pair: [(Moments, Moments); 2]) -> Option<Self> {
        let mut change = Self::of_shares(
            pair.map(|(part, whole)| (part.sum / whole.sum, whole.effective_count())),
        )?;
        // A part's samples can be much heavier than the rest.
        let variance = |(part, whole): (Moments, Moments)| {
            let share = part.sum / whole.sum;
            (part.squares * (1.0 - share).powi(2)
                + (whole.squares - part.squares).max(0.0) * share.powi(2))
                / whole.sum.powi(2)
        };
        change.noise = change
            .noise
            .max(STANDARD_ERRORS * (variance(pair[0]) + variance(pair[1])).sqrt());
        Some(change)
    }

    /// Two sums of weights, each with the number of events that a unit of weight stands for. Sampling is Poisson.
    pub fn of_totals([(before, a), (after, b)]: [(Moments, f64); 2]) -> Self {
        let noise = STANDARD_ERRORS * (before.squares * a * a + after.squares * b * b).sqrt();
        let change = Self {
            before: before.sum * a,
            after: after.sum * b,
            noise,
        };
        change.unless_few([before.count + after.count; 2])
    }

    /// Welch's comparison of two means.
    pub fn of_means(pair: [Moments; 2]) -> Option<Self> {
        let mean = |sample: Moments| sample.sum / sample.count as f64;
        let variance = |sample: Moments| {
            let count = sample.count as f64;
            (sample.squares - sample.sum * mean(sample)).max(0.0) / (count * (count - 1.0).max(1.0))
        };
        let noise = STANDARD_ERRORS * (variance(pair[0]) + variance(pair[1])).sqrt();
        let change = Self {
            before: mean(pair[0]),
            after: mean(pair[1]),
            noise,
        };
        pair.iter()
            .all(|sample| sample.count > 0)
            .then(|| change.unless_few(pair.map(|sample| sample.count)))
    }

    fn unless_few(self, counts: [u64; 2]) -> Self {
        match counts.iter().all(|&count| count >= FEW_SAMPLES) {
            true => self,
            false => Self {
                noise: f64::INFINITY,
                ..self
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_difference_is_noise_in_few_samples_and_not_in_many() {
        let is_noise = |scale: u64| {
            Change::of_rates([(10 * scale, 100 * scale), (12 * scale, 100 * scale)])
                .unwrap()
                .is_noise()
        };
        assert!(is_noise(10));
        assert!(!is_noise(100));
        assert!(Change::of_rates([(0, 5), (5, 5)]).unwrap().is_noise());
        assert!(Change::of_rates([(0, 0), (5, 5)]).is_none());
    }

    #[test]
    fn means_are_judged_by_their_spread() {
        let sample = |mean: f64, deviation: f64| Moments {
            count: 100,
            sum: 100.0 * mean,
            squares: 100.0 * (mean * mean + deviation * deviation),
        };
        let is_noise = |deviation| {
            Change::of_means([sample(100.0, deviation), sample(110.0, deviation)])
                .unwrap()
                .is_noise()
        };
        assert!(!is_noise(20.0));
        assert!(is_noise(30.0));
    }
}

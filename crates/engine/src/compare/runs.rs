//! Whether a figure differs between two sets of runs by more than the runs differ among themselves.

use distrs::{Normal, StudentsT};
use units::FEW_SAMPLES;

use super::noise::{Change, level};

/// One figure of one run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    pub value: f64,
    /// Its standard error, from sampling or from its `repeats`.
    pub error: Option<f64>,
    /// The executions that it is the mean of, if there are several.
    pub repeats: Option<u32>,
    /// Those that it rests on, if it is sampled.
    pub samples: Option<u64>,
}

/// Where a [`Change::noise`] comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noise {
    Runs,
    Sampling,
    /// It is taken to be 0.
    Unknown,
}

/// The mean of some runs.
struct Side {
    mean: f64,
    executions: f64,
    /// Of the mean.
    variance: Option<f64>,
}

impl Side {
    fn new(runs: &[Estimate]) -> Self {
        let count = runs.len() as f64;
        // Measured from the first, so that equal runs have exactly their own mean.
        let mean =
            runs[0].value + runs.iter().map(|it| it.value - runs[0].value).sum::<f64>() / count;
        let executions = runs
            .iter()
            .map(|it| f64::from(it.repeats.unwrap_or(1)))
            .sum();
        if let [only] = runs {
            let variance = only.error.map(|it| it * it);
            let executions = variance.map_or(1.0, |_| executions);
            return Self {
                mean,
                executions,
                variance,
            };
        }
        let spread = runs.iter().map(|it| (it.value - mean).powi(2)).sum::<f64>() / (count - 1.0);
        // Runs of a few samples can agree exactly, and are still known only to half a sample.
        let samples = runs.iter().filter_map(|it| it.samples).sum::<u64>() as f64 / count;
        let least = if samples > 0.0 {
            (mean / samples / 2.0).powi(2)
        } else {
            0.0
        };
        Self {
            mean,
            executions: count,
            variance: Some(spread.max(least) / count),
        }
    }

    /// The variance and its degrees of freedom, if they come from repeats.
    fn repeated(&self) -> Option<(f64, f64)> {
        Some((self.variance?, self.executions - 1.0)).filter(|it| it.1 >= 1.0)
    }
}

/// Whether the runs have enough samples of a figure to test it.
pub fn is_testable(sides: [&[Estimate]; 2]) -> bool {
    let samples = sides
        .into_iter()
        .flatten()
        .map(|it| it.samples)
        .sum::<Option<u64>>();
    samples.is_none_or(|it| it >= FEW_SAMPLES)
}

impl Change {
    /// Welch's test, with Bonferroni's correction for so many `tests`. `None` if a side has no run.
    pub fn of_runs(sides: [&[Estimate]; 2], tests: usize) -> Option<(Self, Noise)> {
        if sides.iter().any(|it| it.is_empty()) {
            return None;
        }
        let ([old, new], level) = (sides.map(Side::new), level(tests));
        let student = |variance: f64, freedom: f64| match variance > 0.0 {
            true => variance.sqrt() * StudentsT::ppf(level, freedom.floor().max(1.0)),
            false => 0.0,
        };
        // A single run is taken to vary as the other side's do.
        let against_one = |(variance, freedom): (f64, f64), one: &Side| {
            let own = (variance * (freedom + 1.0)).max(one.variance.unwrap_or(0.0));
            student(variance + own, freedom)
        };
        let (noise, source) = match (
            old.repeated(),
            new.repeated(),
            old.variance.zip(new.variance),
        ) {
            (Some((a, m)), Some((b, n)), _) => (
                student(a + b, (a + b).powi(2) / (a * a / m + b * b / n) + 1e-9),
                Noise::Runs,
            ),
            (Some(several), None, _) => (against_one(several, &new), Noise::Runs),
            (None, Some(several), _) => (against_one(several, &old), Noise::Runs),
            (None, None, Some((a, b))) => (
                (a + b).sqrt() * Normal::ppf(level, 0.0, 1.0),
                Noise::Sampling,
            ),
            (None, None, None) => (0.0, Noise::Unknown),
        };
        let noise = if is_testable(sides) {
            noise
        } else {
            f64::INFINITY
        };
        Some((
            Self {
                before: old.mean,
                after: new.mean,
                noise,
            },
            source,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(values: &[f64]) -> Vec<Estimate> {
        Vec::from_iter(values.iter().map(|&value| Estimate {
            value,
            ..Estimate::default()
        }))
    }

    #[test]
    fn the_margin_is_that_of_the_t_table() {
        let (old, new) = (
            runs(&[1.0, 2.0, 3.0, 4.0, 5.0]),
            runs(&[3.0, 4.0, 5.0, 6.0, 7.0]),
        );
        let noise = |new: &[Estimate], tests| Change::of_runs([&old, new], tests).unwrap().0.noise;
        // The standard error is 1, with 8 degrees of freedom.
        assert!((noise(&new, 1) - 2.306).abs() < 0.001);
        assert!((noise(&new, 50) - 5.041).abs() < 0.001);
        assert!((noise(&new[..1], 1) - 2.776 * 3f64.sqrt()).abs() < 0.002);
    }

    #[test]
    fn equal_runs_have_no_noise_and_single_ones_an_unknown_one() {
        let (change, source) = Change::of_runs([&runs(&[0.1; 3]), &runs(&[0.1; 7])], 1).unwrap();
        assert_eq!(
            (change.difference(), change.noise, source),
            (0.0, 0.0, Noise::Runs)
        );
        let single = Change::of_runs([&runs(&[1.0]), &runs(&[2.0])], 1).unwrap();
        assert_eq!(single.1, Noise::Unknown);
    }
}

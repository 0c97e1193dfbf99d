//! Several runs of one program, and the one that is unlike the rest.

use model::Dictionary;
use report::{Diagnostic, format, order};

use super::digest::Digest;

/// A run is odd if it lies so many times as far from the median as the others do, and as sampling would put it.
const TIMES_USUAL: f64 = 4.0;
/// It must also differ by this share of its profile, or by this part of a rate.
const LEAST_SHIFT: f64 = 0.05;
const LEAST_CHANGE: f64 = 0.2;
pub const RATES: [(&str, &str); 5] = [
    ("mean_latency", "Mean latency"),
    ("l1_miss", "L1 miss"),
    ("llc_miss", "LLC miss"),
    ("mispredict", "Mispredict"),
    ("ipc", "IPC"),
];

/// As the other tabs write it.
pub fn rate_text(value: f64, unit: &str) -> String {
    match unit {
        "%" => format::percent(value / 100.0),
        "cycles" => format::fixed(value, 1),
        _ => format::fixed(value, 2),
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    order::sort_by(&mut values, f64::total_cmp);
    match values.len() {
        0 => 0.0,
        len => values[(len - 1) / 2].midpoint(values[len / 2]),
    }
}

/// Whether one of some distances from a median stands out. Two runs cannot say which of them is odd.
fn stands_out(distance: f64, all: &[f64], noise: f64, least: f64) -> bool {
    all.len() >= 3
        && distance >= least
        && distance > TIMES_USUAL * median(all.iter().copied()).max(noise)
}

/// How one run's cost is spread.
pub struct Profile {
    /// Its place among all runs.
    pub run: usize,
    whole: f64,
    samples: f64,
    /// By the function's number. It may be shorter.
    costs: Vec<f64>,
}

impl Profile {
    pub fn cost(&self, function: usize) -> f64 {
        self.costs.get(function).copied().unwrap_or(0.0)
    }

    pub fn share(&self, function: usize) -> f64 {
        self.cost(function) / self.whole
    }
}

/// It takes eight bytes for each function of each run.
#[derive(Default)]
pub struct Runs {
    /// Without their functions.
    pub(super) all: Vec<Digest>,
    /// That of the first run that has one.
    pub(super) cost: Option<String>,
    pub(super) functions: Dictionary<String>,
    /// Those of the runs that have that cost.
    pub(super) profiles: Vec<Profile>,
}

/// How the runs differ.
pub struct Spread {
    /// Each function's median share.
    pub usual: Vec<f64>,
    /// These two are by run. The share of its profile that would have to move, and what is odd about it.
    pub shifts: Vec<Option<f64>>,
    pub oddities: Vec<Vec<String>>,
}

impl Runs {
    /// How their machines, events and periods differ.
    pub(super) fn caveats(&self) -> Vec<Diagnostic> {
        crate::setup::caveats(&self.all.iter().map(|it| it.setup.clone()).collect())
    }

    pub(super) fn add(&mut self, mut digest: Digest) {
        self.cost = self.cost.take().or(digest.cost.clone());
        let figure = (digest.cost.as_ref())
            .filter(|_| digest.cost == self.cost)
            .and_then(|it| digest.figures.get(it));
        if let Some((figure, whole)) =
            figure.and_then(|it| Some((it, it.whole.filter(|it| it.value > 0.0)?)))
        {
            let number = |name: &String| self.functions.id(name.clone()) as usize;
            let numbers = Vec::from_iter(figure.functions.keys().map(number));
            let mut costs = vec![0.0; self.functions.values.len()];
            numbers
                .iter()
                .zip(figure.functions.values())
                .for_each(|(&at, it)| costs[at] = it.value);
            self.profiles.push(Profile {
                run: self.all.len(),
                whole: whole.value,
                samples: whole.samples.map_or(f64::INFINITY, |it| it as f64),
                costs,
            });
        }
        digest
            .figures
            .values_mut()
            .for_each(|it| it.functions.clear());
        self.all.push(digest);
    }

    pub(super) fn spread(&self) -> Spread {
        let functions = 0..self.functions.values.len();
        let usual = |function: usize| median(self.profiles.iter().map(|it| it.share(function)));
        let usual = Vec::from_iter(functions.clone().map(usual));
        let gap = |run: &Profile, function: usize| (run.share(function) - usual[function]).abs();
        let distance = |run: &Profile| functions.clone().map(|it| gap(run, it)).sum::<f64>() / 2.0;
        let distances = Vec::from_iter(self.profiles.iter().map(distance));
        let (mut shifts, mut oddities) =
            (vec![None; self.all.len()], vec![Vec::new(); self.all.len()]);
        for (own, &distance) in self.profiles.iter().zip(&distances) {
            let error = |at: usize| (usual[at].max(own.share(at)) / own.samples).sqrt();
            let noise = functions.clone().map(error).sum::<f64>() / 2.0;
            let most = functions
                .clone()
                .max_by(|&a, &b| gap(own, a).total_cmp(&gap(own, b)));
            shifts[own.run] = Some(distance);
            if let Some(most) =
                most.filter(|_| stands_out(distance, &distances, noise, LEAST_SHIFT))
            {
                let [share, usual] = [own.share(most), usual[most]].map(format::percent);
                oddities[own.run].push(format!(
                    "{} has {share}, against {usual}",
                    self.functions.values[most]
                ));
            }
        }
        RATES
            .into_iter()
            .for_each(|rate| self.add_odd_rates(rate, &mut oddities));
        Spread {
            usual,
            shifts,
            oddities,
        }
    }

    fn add_odd_rates(&self, (name, title): (&str, &str), oddities: &mut [Vec<String>]) {
        let of_run = |it: &Profile| {
            let figure = self.all[it.run].figures.get(name)?;
            Some((it.run, figure.whole?, &*figure.unit))
        };
        let values = Vec::from_iter(self.profiles.iter().filter_map(of_run));
        let usual = median(values.iter().map(|it| it.1.value));
        let distances = Vec::from_iter(values.iter().map(|it| (it.1.value - usual).abs()));
        for (&(run, it, unit), &distance) in values.iter().zip(&distances) {
            if stands_out(
                distance,
                &distances,
                it.error.unwrap_or(0.0),
                LEAST_CHANGE * usual,
            ) {
                let [own, usual] = [it.value, usual].map(|it| rate_text(it, unit));
                oddities[run].push(format!("{title} is {own}, against {usual}"));
            }
        }
    }
}

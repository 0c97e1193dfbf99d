//! Loops, from samples.

use std::rc::Rc;

use model::loops::{Governor, Graph, Nest, Way, governing, predicate_set};
use rustc_hash::FxHashMap;
use spe::Settings;

use super::figures::{LEAST_SAMPLES, Lanes, Trips, interval};
use super::hot::{HotLoop, Loops, least_amount, nest, with_amounts};
use crate::cache::{Cached, pause};
use crate::dimension::{FUNCTION, INSTRUCTION, Subject};
use crate::samples::{Samples, branches};
use crate::tally::{Count, Tally};

impl Samples<'_> {
    /// Whether the hardware kept records by their events or latency, so that rates say nothing.
    pub fn is_biased(&self) -> bool {
        let event = (self.profile.event).and_then(|it| self.recording.header.events.get(it));
        let settings = event.filter(|_| self.profile.is_spe).map(|event| Settings {
            config: event.attr.configs(),
        });
        settings.is_some_and(|settings| settings.selects_outcomes())
            || self.recording.access_filter(self.profile).is_some()
    }
}

/// Whether the samples tell how often branches were taken.
pub fn has_rates(samples: &Samples) -> bool {
    (samples.profile.is_spe || !samples.profile.branches().is_empty()) && !samples.is_biased()
}

/// The length of the sampled SVE operations, if they all have one.
pub async fn vector_bits(samples: &Samples<'_>) -> Option<u32> {
    let sums = samples.sums().await;
    let lengths = sums.counts_by(samples.profile, |op| op.operation?.vector_bits());
    match Vec::from_iter(lengths)[..] {
        [(bits, _)] => Some(bits),
        _ => None,
    }
}

/// For each of some functions, the sampled instructions at each row of its graph.
struct Members(Vec<Vec<Vec<usize>>>);

impl Cached for Members {
    fn heap_size(&self) -> usize {
        self.0.iter().map(|rows| 48 * rows.len()).sum()
    }
}

/// Some functions, with their loops.
pub struct Functions(Vec<(usize, Rc<Nest>)>);

impl Functions {
    /// Those that have loops, this share of the samples, and at most so many bytes of code. It reads no record.
    pub async fn hot(samples: &Samples<'_>, least_share: f64, most_bytes: u64) -> Self {
        let least = least_amount(samples.sums().await.all.weight, least_share);
        let (tallies, mut all) = (samples.tallies(FUNCTION).await, Vec::new());
        for function in tallies.with_records(LEAST_SAMPLES as u8) {
            let symbol = samples.code.functions[function].symbol.as_ref();
            let fits = symbol.is_some_and(|(symbols, range)| {
                symbols.has_code() && range.end - range.start <= most_bytes
            });
            if fits && tallies.get(function).weight >= least {
                pause().await;
                let nest = nest(samples, &samples.code, function).filter(|it| !it.loops.is_empty());
                all.extend(nest.map(|nest| (function, nest)));
            }
        }
        Self(all)
    }

    /// Each that passes a test, by itself. What is found for one is kept when the filter changes.
    pub fn each(self, test: impl Fn(&Nest) -> bool) -> impl Iterator<Item = Self> {
        self.0
            .into_iter()
            .filter(move |it| test(&it.1))
            .map(|it| Self(vec![it]))
    }

    fn members(&self, samples: &Samples) -> Rc<Members> {
        let (code, functions) = (&samples.code, Vec::from_iter(self.0.iter().map(|it| it.0)));
        samples.derived(functions, || {
            let mut places = vec![None; code.functions.len()];
            (self.0.iter().enumerate()).for_each(|(at, it)| places[it.0] = Some(at));
            let mut all = Vec::from_iter(
                self.0
                    .iter()
                    .map(|it| vec![Vec::new(); it.1.graph.instructions.len()]),
            );
            for (id, instruction) in code.instructions.iter().enumerate() {
                if let Some(at) = places[instruction.function as usize]
                    && let Some(row) = code
                        .stated_address(instruction)
                        .and_then(|it| self.0[at].1.graph.row_at(it))
                {
                    all[at][row].push(id);
                }
            }
            Members(all)
        })
    }

    /// Their loops that have at least this share, without trips or lanes.
    pub async fn loops(&self, samples: &Samples<'_>, least_share: f64) -> Vec<HotLoop> {
        let least = least_amount(samples.sums().await.all.weight, least_share);
        let (tallies, members) = (samples.tallies(INSTRUCTION).await, self.members(samples));
        let mut all = Vec::new();
        for ((function, nest), ids) in self.0.iter().zip(&members.0) {
            let weight = |row: usize| {
                ids[row]
                    .iter()
                    .map(|&id| tallies.get(id))
                    .sum::<Tally>()
                    .weight
            };
            for mut it in with_amounts(&samples.code.functions[*function], nest, least, weight) {
                it.instructions = nest
                    .rows(it.shape())
                    .flat_map(|row| &ids[row])
                    .copied()
                    .collect();
                let records = it.instructions.iter().map(|&id| tallies.get(id).records());
                all.extend((records.sum::<u64>() >= LEAST_SAMPLES).then_some(it));
            }
        }
        all
    }

    /// Adds trips and lanes to some of their loops, in one pass over the branches.
    pub async fn estimate(&self, samples: &Samples<'_>, loops: &mut [HotLoop]) {
        if loops.is_empty() || !has_rates(samples) {
            return;
        }
        let (tallies, members) = (samples.tallies(INSTRUCTION).await, self.members(samples));
        let bits = vector_bits(samples).await;
        let outcomes = match samples.profile.is_spe {
            true => outcomes_in_records(samples, &members).await,
            false => outcomes_in_stacks(samples, &members).await,
        };
        for (((_, nest), ids), outcomes) in self.0.iter().zip(&members.0).zip(outcomes) {
            let flows = flows(&nest.graph, |row| outcomes[row]);
            for it in loops.iter_mut().filter(|it| Rc::ptr_eq(&it.nest, nest)) {
                let back = nest
                    .back_edges(it.shape())
                    .map(|edge| flows[edge])
                    .sum::<Option<u64>>();
                let exits = nest.exits(it.shape()).map(|edge| flows[edge]).sum();
                it.trips = back
                    .zip(exits)
                    .and_then(|(back, exits)| Trips::sampled(back, exits));
                it.lanes = lanes(it, bits, |row| {
                    ids[row].iter().map(|&id| tallies.get(id)).sum()
                });
            }
        }
    }
}

/// The loops that have at least this share. Their trips and lanes ignore the filters within a function, which would
/// bias them.
pub async fn of_samples(samples: &Samples<'_>, least_share: f64) -> Loops {
    let functions = Functions::hot(samples, least_share, u64::MAX).await;
    let mut all = functions.loops(samples, least_share).await;
    let keeps = |subject| matches!(subject, Subject::Context | Subject::Code | Subject::Mode);
    let unbiased = samples.under(samples.filter.only(|it| keeps(it.subject)));
    functions.estimate(&unbiased, &mut all).await;
    Loops::new(all, samples.sums().await.all.weight)
}

/// For each function, how often the branch in each row was taken, and not.
async fn outcomes_in_records(samples: &Samples<'_>, members: &Members) -> Vec<Vec<[u64; 2]>> {
    let ids = Vec::from_iter(members.0.iter().flatten().flatten().copied());
    let found = samples
        .fold(ids.clone(), || branches::outcomes(samples, &ids))
        .await;
    let of_row = |ids: &Vec<usize>| {
        let counts = ids.iter().filter_map(|id| found.get(id));
        counts.fold([0, 0], |sum, it| [sum[0] + it[0], sum[1] + it[1]])
    };
    members
        .0
        .iter()
        .map(|rows| rows.iter().map(of_row).collect())
        .collect()
}

/// The same from branch stacks. A fall-through ends in a taken branch, and passes any other.
async fn outcomes_in_stacks(samples: &Samples<'_>, members: &Members) -> Vec<Vec<[u64; 2]>> {
    let (mut places, mut ends) = (FxHashMap::default(), Vec::new());
    for (function, rows) in members.0.iter().enumerate() {
        for (row, ids) in rows.iter().enumerate() {
            places.extend(ids.iter().map(|&id| (id as u32, (function, row))));
        }
        ends.push(vec![[0; 2]; rows.len()]);
    }
    for it in &branches::flow(samples).await.fall_throughs {
        if let Some((first, last)) = places.get(&it.first).zip(places.get(&it.last))
            && first.0 == last.0
            && first.1 <= last.1
        {
            ends[first.0][first.1][0] += it.counts.records;
            ends[last.0][last.1][1] += it.counts.records;
        }
    }
    let mut running = 0;
    for row in ends.iter_mut().flatten() {
        let [started, ended] = *row;
        running = running + started - ended;
        *row = [ended, running];
    }
    ends
}

/// The samples along each edge, from how often the branch in a row was taken and not. Other operations may be sampled
/// at another rate, so a block that ends in no branch passes on what came into it.
fn flows(graph: &Graph, outcomes: impl Fn(usize) -> [u64; 2]) -> Vec<Option<u64>> {
    let of_branch = |from: usize, at: usize| Some(outcomes(graph.blocks[from].end - 1)[at]);
    let mut flows = Vec::from_iter(graph.edges.iter().map(|edge| match edge.way {
        Way::Taken => of_branch(edge.from, 0),
        Way::NotTaken => of_branch(edge.from, 1),
        Way::Indirect => of_branch(edge.from, 0).filter(|&taken| taken == 0),
        Way::Falls => None,
    }));
    // Calls come into the first block too.
    for (at, edge) in graph.edges.iter().enumerate() {
        if edge.way == Way::Falls && edge.from > 0 {
            flows[at] = graph.incoming[edge.from].iter().map(|&it| flows[it]).sum();
        }
    }
    flows
}

/// Compilers put harmless arithmetic under a predicate that is always full, so those that the loop sets tell more.
fn lanes(of: &HotLoop, bits: Option<u32>, tally: impl Fn(usize) -> Tally) -> Option<Lanes> {
    let (shape, code) = (
        Some(of.shape()).filter(|it| it.is_innermost)?,
        &of.nest.graph.instructions,
    );
    let set = Vec::from_iter(of.nest.body(shape).filter_map(predicate_set));
    let is_own = |&row: &usize| governing(&code[row]).is_some_and(|it| set.contains(&it));
    // By governor: the samples, and those that were not full.
    let (mut samples, mut on, mut governed) = (0, [0.0; 2], [[0; 2]; 2]);
    for row in of.nest.rows(shape).filter(is_own) {
        let tally = tally(row);
        let one_lane = (bits.zip(code[row].element_bits)).map_or(0.0, |(bits, element)| {
            (f64::from(element) / f64::from(bits)).min(0.5)
        });
        // Some cores report a full load as unpredicated.
        let full = (tally[Count::Full] + tally[Count::Unpredicated]) as f64;
        let partial = tally[Count::Partial] as f64;
        samples += tally.sve();
        on[0] += full + partial * one_lane;
        on[1] += full + partial * (1.0 - one_lane);
        if let Some(governor) = of.nest.governor(row) {
            governed[governor as usize][0] += tally.sve();
            governed[governor as usize][1] += tally[Count::Partial] + tally[Count::Empty];
        }
    }
    if samples < LEAST_SAMPLES {
        return None;
    }
    let [low, high] = on.map(|on| interval(on / samples as f64, samples));
    let [counted, compared] =
        [Governor::Counter, Governor::Condition].map(|it| governed[it as usize]);
    // A comparison's predicate lacks the lanes of a tail too, and as often as the counter's does.
    let tail_rate = counted[1] as f64 / counted[0].max(1) as f64;
    let also_tails = ((tail_rate * compared[0] as f64) as u64).min(compared[1]);
    Some(Lanes {
        used: *low.start()..=*high.end(),
        samples,
        in_tails: counted[1] + also_tails,
        under_conditions: compared[1] - also_tails,
        scales_from: bits.filter(|_| shape.blocks.len() == 1 && counted[0] > 0),
    })
}

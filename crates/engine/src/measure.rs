//! What can be summed over a group. A measure that is listed in [`ALL`] is a column, a track's height and a query's output.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use model::SampledOp;
use spe::{Class, Field, events};

use crate::table::Value;
use crate::tally::{Count, Tally};

/// A [`Term::LaneMargin`] counts in these parts of one.
pub(crate) const MARGIN_SCALE: u64 = 1 << 16;

/// A sum over samples.
#[derive(Clone, Copy)]
pub enum Term {
    /// The records in any of some counts that do not overlap. These are the quickest.
    Counts(&'static [Count]),
    /// The records whose operation passes a test.
    Where(fn(&SampledOp) -> bool),
    Latency,
    Weight,
    /// Of a partial predicate over L lanes, at least 1/L are on and at least 1/L off. This sums 1/L where L is known.
    LaneMargin,
}

impl Term {
    /// Its value in a tally, if a tally has it.
    pub(crate) fn of_tally(self, tally: &Tally) -> Option<u64> {
        match self {
            Self::Counts(counts) => Some(counts.iter().map(|&count| tally[count]).sum()),
            Self::Latency => Some(tally.latency),
            Self::Weight => Some(tally.weight),
            Self::Where(_) | Self::LaneMargin => None,
        }
    }

    /// The same with each sample counted by its period.
    fn weighed(self, tally: &Tally) -> u64 {
        match self {
            Self::Counts(counts) => counts.iter().map(|&count| tally.amount(count)).sum(),
            Self::Latency => tally.cycles(),
            _ => self.of_tally(tally).unwrap_or(0),
        }
    }
}

const ANY: Term = Term::Counts(&[Count::Records]);
const TIMED: Term = Term::Counts(&[Count::WithLatency]);
const OF_LOADS: Term = Term::Counts(&[Count::Loads]);
const OF_BRANCHES: Term = Term::Counts(&[Count::Branches]);
const OF_PREDICATED: Term = Term::Counts(&[Count::Full, Count::Partial, Count::Empty]);

/// How a measure is made of its terms. The first is its sum, and the second counts the samples that it rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Formula {
    Total,
    /// Like `Total`, but it exists only where the second term does.
    TotalOfSome,
    Mean,
    Share,
    /// The first term, as a part of that of all groups.
    Portion,
    /// From the full, predicated and partial operations, and their margin.
    LaneUse,
}

impl Formula {
    /// `term` gives a group's terms by their place, and `whole` the first term of all groups.
    pub(crate) fn value(self, term: impl Fn(usize) -> u64, whole: impl FnOnce() -> u64) -> Value {
        match (self, term(0), term(1)) {
            (Self::Total, sum, _) => Value::Count(sum),
            (_, _, 0) => Value::Absent,
            (Self::TotalOfSome, sum, _) => Value::Count(sum),
            (Self::Mean, sum, samples) => Value::Mean(sum, samples),
            (Self::Share, part, samples) => Value::Share(part, samples),
            (Self::Portion, part, _) => Value::Portion(part, whole()),
            (Self::LaneUse, full, samples) => lane_use(full, term(2), samples, term(3)),
        }
    }

    /// Whether it is a ratio, which [`Self::weighted`] makes. Totals are always of the samples themselves.
    pub(crate) fn is_ratio(self) -> bool {
        matches!(self, Self::Mean | Self::Share | Self::Portion)
    }

    /// From its first two terms and the `whole`, all by period, and the number of samples that it rests on.
    pub(crate) fn weighted(self, [sum, weight]: [u64; 2], whole: u64, samples: u64) -> Value {
        match self {
            _ if samples == 0 => Value::Absent,
            Self::Portion => Value::Portion(sum, whole),
            _ => Value::Weighted {
                sum,
                weight,
                samples,
                is_share: self == Self::Share,
            },
        }
    }
}

/// The bounds of the mean share of active lanes. SPE says only full, partial or empty.
pub fn lane_use(full: u64, partial: u64, predicated: u64, margin: u64) -> Value {
    let (all, margin) = (predicated as f64, margin as f64 / MARGIN_SCALE as f64);
    let low = (full as f64 + margin) / all;
    let high = (((full + partial) as f64 - margin) / all).max(low);
    if predicated == 0 {
        Value::Absent
    } else {
        Value::Bounds {
            low,
            high,
            samples: predicated,
        }
    }
}

pub struct Definition {
    /// Its name in a view.
    pub id: &'static str,
    /// Its name in a query's output.
    pub column: &'static str,
    pub title: &'static str,
    pub unit: &'static str,
    pub help: &'static str,
    /// What it rests on, if that is not every sample.
    pub nouns: &'static str,
    pub formula: Formula,
    /// Empty if samples do not have it.
    pub terms: &'static [Term],
}

impl Definition {
    const fn new(
        id: &'static str,
        title: &'static str,
        help: &'static str,
        formula: Formula,
        terms: &'static [Term],
    ) -> Self {
        Self {
            id,
            column: id,
            title,
            unit: "",
            help,
            nouns: "",
            formula,
            terms,
        }
    }

    const fn column(self, column: &'static str) -> Self {
        Self { column, ..self }
    }

    const fn unit(self, unit: &'static str) -> Self {
        Self { unit, ..self }
    }

    const fn of(self, nouns: &'static str) -> Self {
        Self { nouns, ..self }
    }
}

#[derive(Clone)]
pub enum Measure {
    Defined(&'static Definition),
    /// A dump's event or metric.
    Named(Arc<str>),
}

impl Measure {
    pub fn definition(&self) -> Option<&'static Definition> {
        match self {
            Self::Defined(definition) => Some(definition),
            Self::Named(_) => None,
        }
    }

    fn text(&self, of: fn(&'static Definition) -> &'static str) -> &str {
        match self {
            Self::Defined(definition) => of(definition),
            Self::Named(name) => name,
        }
    }

    pub fn id(&self) -> &str {
        self.text(|it| it.id)
    }

    pub fn column(&self) -> &str {
        self.text(|it| it.column)
    }

    pub fn title(&self) -> &str {
        self.text(|it| it.title)
    }

    /// Its value for the records of a tally, where those of `all` are the whole. Absent if a tally does not have it,
    /// and lane use has its widest bounds.
    pub fn of_tally(&self, tally: &Tally, all: &Tally) -> Value {
        let is_tallied = |it: &&Definition| {
            !it.terms.is_empty() && !it.terms.iter().any(|term| matches!(term, Term::Where(_)))
        };
        self.definition()
            .filter(is_tallied)
            .map_or(Value::Absent, |it| {
                let term = |at: usize, tally: &Tally| it.terms[at].of_tally(tally).unwrap_or(0);
                if it.formula.is_ratio() && all.is_weighted() {
                    let own = [0, 1].map(|at| it.terms[at].weighed(tally));
                    return it
                        .formula
                        .weighted(own, it.terms[0].weighed(all), term(1, tally));
                }
                it.formula.value(|at| term(at, tally), || term(0, all))
            })
    }

    fn identity(&self) -> (bool, &str) {
        (self.definition().is_some(), self.id())
    }
}

impl PartialEq for Measure {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Measure {}

impl Hash for Measure {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl std::fmt::Debug for Measure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.id())
    }
}

/// Declares each measure as a constant, and lists them in [`ALL`].
macro_rules! measures {
    ($($name:ident = $definition:expr;)*) => {
        $(pub const $name: Measure = Measure::Defined(&$definition);)*
        /// In the order in which they are offered.
        pub const ALL: &[Measure] = &[$($name),*];
    };
}

use Definition as D;
use Formula::{LaneUse, Mean, Portion, Share, Total, TotalOfSome};
use Term::{Counts, Where};

measures! {
    RECORDS = D::new("records", "Records", "SPE records or samples", Total, &[ANY, ANY]);
    PERIOD = D::new("period", "Event count", "The sum of the samples' periods", Total, &[Term::Weight, ANY]);
    SHARE = D::new("share", "Share", "Of all that passes the filters. A sample is weighted by its period, and a trace by its time or, within a function, its instructions", Portion, &[Term::Weight, ANY]);
    TOTAL_LATENCY = D::new("latency", "Total latency", "Summed over the records, from dispatch to completion", TotalOfSome, &[Term::Latency, TIMED]).column("total_latency").unit("cycles");
    LATENCY_SHARE = D::new("latency-share", "Latency", "Share of the total latency", Portion, &[Term::Latency, TIMED]).column("latency_share");
    MEAN_LATENCY = D::new("mean-latency", "Mean latency", "From dispatch to completion", Mean, &[Term::Latency, TIMED]).column("mean_latency").unit("cycles");
    LOADS = D::new("loads", "Loads", "Sampled loads", Total, &[OF_LOADS, ANY]);
    STORES = D::new("stores", "Stores", "Sampled stores", Total, &[Where(|op| op.is(Class::Store)), ANY]);
    L1_MISS = D::new("l1-miss", "L1 miss", "Loads that refilled the L1 data cache", Share, &[Counts(&[Count::L1Refills]), OF_LOADS]).column("l1_miss").of("loads");
    LLC_MISS = D::new("llc-miss", "LLC miss", "Loads that missed the last-level cache; a peer or the system cache may still have served them", Share, &[Counts(&[Count::LlcMisses]), OF_LOADS]).column("llc_miss").of("loads");
    TLB_WALK = D::new("tlb-walk", "TLB walk", "Loads that walked the page tables", Share, &[Counts(&[Count::TlbWalks]), OF_LOADS]).column("tlb_walk").of("loads");
    BRANCHES = D::new("branches", "Branches", "Sampled branches", Total, &[OF_BRANCHES, ANY]);
    MISPREDICTS = D::new("mispredicts", "Mispredicts", "Sampled branches that were mispredicted", TotalOfSome, &[Counts(&[Count::Mispredicts]), OF_BRANCHES]).of("branches");
    MISPREDICT = D::new("mispredict", "Mispredict", "Of the branches", Share, &[Counts(&[Count::Mispredicts]), OF_BRANCHES]).of("branches");
    TAKEN = D::new("taken", "Taken", "Of the branches", Share, &[Where(is_taken), OF_BRANCHES]).of("branches");
    SVE = D::new("sve", "SVE", "Of all operations", Share, &[Counts(&Count::SVE), ANY]).of("operations");
    PREDICATED = D::new("predicated", "Predicated", "SVE operations with a full, partial or empty predicate", Total, &[OF_PREDICATED, ANY]);
    UNPREDICATED = D::new("unpredicated", "Unpredicated", "Other SVE operations", Total, &[Counts(&[Count::Unpredicated]), ANY]);
    NOT_FULL = D::new("not-full", "Not full", "Operations with a partial or empty predicate", Total, &[Counts(&[Count::Partial, Count::Empty]), ANY]).column("not_full");
    FULL = D::new("full", "Full", "Of the predicated SVE operations", Share, &[Counts(&[Count::Full]), OF_PREDICATED]).of("predicated operations");
    PARTIAL = D::new("partial", "Partial", "Of the predicated SVE operations", Share, &[Counts(&[Count::Partial]), OF_PREDICATED]).of("predicated operations");
    EMPTY = D::new("empty", "Empty", "Of the predicated SVE operations", Share, &[Counts(&[Count::Empty]), OF_PREDICATED]).of("predicated operations");
    LANE_USE = D::new("lane-use", "Lane use", "The bounds of the mean share of active lanes", LaneUse, &[Counts(&[Count::Full]), OF_PREDICATED, Counts(&[Count::Partial]), Term::LaneMargin]).column("lane_use").of("predicated operations");
    INSTRUCTIONS = D::new("instructions", "Instructions", "Those that a trace could follow, without their callees'", Total, &[]);
    CALLS = D::new("calls", "Calls", "Those whose start was seen", Total, &[]);
    SELF_TIME = D::new("self-time", "Self time", "Interpolated between timing packets", Total, &[]).column("self_time");
    TOTAL_TIME = D::new("total-time", "Total time", "With its callees, while tracing was on", Total, &[]).column("total_time");
    TOTAL_INSTRUCTIONS = D::new("total-instructions", "Total instructions", "With those of its callees", Total, &[]).column("total_instructions");
    CYCLES = D::new("cycles", "Cycles", "Of the code that could be followed, from CYC packets", Total, &[]);
    IPC = D::new("ipc", "IPC", "Its own instructions for each cycle. A CYC packet spans several branches, so a very short function shares in its neighbours' cycles", Mean, &[]).of("cycles");
    BRANCH_DENSITY = D::new("branch-density", "Branch density", "The conditional and indirect branches in a trace's packets, spread evenly between timing packets", Total, &[]).column("branch_density").unit("branches");
}

pub fn is_taken(op: &SampledOp) -> bool {
    op.is(Class::Branch) && op.fields.has(Field::Events) && !op.has(events::NOT_TAKEN)
}

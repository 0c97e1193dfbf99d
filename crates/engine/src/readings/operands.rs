//! Ties a formula's inputs to counters: of one group if it can, else of one pass, else of several.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use counters::Run;
use model::State;
use pmu::{EventName, Input, Metric, Table};
use units::order;

use super::event_set::{Bound, Bridge, Operand};

/// So many equally full groups are tried for a metric.
const MOST_LEADS: usize = 32;

/// The counters of each event code, with their best state in the run.
pub(super) type Counters = BTreeMap<u32, Vec<(u32, State)>>;

/// What a run offers a formula besides events.
pub(super) struct Extras {
    /// Each with the seconds in one of its units. Appended runs have one each.
    pub clocks: Vec<(u32, f64)>,
    /// The length of each pass, where the dump tells.
    pub seconds: Vec<Option<f64>>,
    /// Whether the passes are runs of their own, which no selection of time shortens.
    pub is_combined: bool,
    pub slots: Option<f64>,
    pub sve_bits: Option<f64>,
}

impl Extras {
    pub fn duration(&self, pass: u32) -> Option<Operand> {
        let seconds = (*self.seconds.get(pass as usize)?)?;
        Some(match self.is_combined {
            true => Operand::Constant(seconds),
            false => Operand::Duration,
        })
    }
}

pub(super) struct Binder<'a> {
    pub run: &'a Run,
    pub table: &'a Table,
    pub counters: &'a Counters,
    pub extras: &'a Extras,
}

impl Binder<'_> {
    fn counter(&self, index: u32) -> counters::Counter {
        self.run.counters[index as usize]
    }

    fn counted(&self, code: u32) -> impl Iterator<Item = u32> {
        let all = self.counters.get(&code).into_iter().flatten();
        all.filter(|it| it.1 == State::Counted).map(|it| it.0)
    }

    fn operand(&self, counter: u32, factor: f64, is_clock: bool) -> Operand {
        Operand::Sum {
            terms: vec![(counter, factor)],
            pass: self.counter(counter).pass,
            is_clock,
        }
    }

    /// Takes as many inputs as possible from one pass, and there from one group, since those were counted at the
    /// same times. The others are those that were enabled for most nearly as long, and so come from the same execution.
    pub fn bind(&self, metric: &Metric) -> Result<Bound, Vec<Input>> {
        let (formula, extras) = (&metric.formula, self.extras);
        // For each group: how many of the events it has, the last of them, and its first counter.
        let mut groups = BTreeMap::new();
        let mut passes = BTreeMap::<u32, BTreeSet<Option<u32>>>::new();
        for code in formula.events() {
            for counter in self.counted(code) {
                let counters::Counter { group, pass, .. } = self.counter(counter);
                let (size, last, _) = groups.entry(group).or_insert((0, None, Reverse(counter)));
                *size += u32::from(last.replace(code) != Some(code));
                passes.entry(pass).or_default().insert(Some(code));
            }
        }
        if formula.inputs().contains(&Input::CpuTime) {
            for clock in &extras.clocks {
                let pass = self.counter(clock.0).pass;
                passes.entry(pass).or_default().insert(None);
            }
        }
        let rank = |group: u32| {
            let (size, _, first) = groups[&group];
            ((passes[&self.counter(first.0).pass].len(), size), first)
        };
        let distance = |a: u32, b: u32| {
            let (a, b) = (self.counter(a), self.counter(b));
            u64::from(a.pass != b.pass) << 32 | u64::from(a.enabled.distance(b.enabled))
        };
        // The counter of an event that goes best with the first counter of a group.
        let beside = |lead: u32, code: u32| {
            self.counted(code).max_by_key(|&counter| {
                let group = self.counter(counter).group;
                let is_own = group == self.counter(lead).group;
                (is_own, Reverse(distance(lead, counter)), rank(group))
            })
        };
        let mut ranks: Vec<_> = groups.keys().map(|&group| rank(group)).collect();
        order::sort_by_key(&mut ranks, |&rank| Reverse(rank));
        let fullest = ranks.iter().take_while(|rank| rank.0 == ranks[0].0);
        let leads = fullest.take(MOST_LEADS).map(|rank| rank.1.0);
        let lead = leads.min_by_key(|&lead| {
            let others = formula.events().filter_map(|code| beside(lead, code));
            others.map(|other| distance(lead, other)).sum::<u64>()
        });
        let clock = (extras.clocks.iter()).min_by_key(|it| lead.map(|lead| distance(lead, it.0)));
        let pass = (lead.or(clock.map(|it| it.0))).map_or(0, |it| self.counter(it).pass);
        let source = |input: &Input| match *input {
            Input::Event(code) => beside(lead?, code).map(|it| self.operand(it, 1.0, false)),
            Input::CpuTime => clock.map(|&(counter, unit)| self.operand(counter, unit, true)),
            Input::Duration => extras.duration(pass),
            Input::Slots => extras.slots.map(Operand::Constant),
            Input::SveBits => extras.sve_bits.map(Operand::Constant),
        };
        let inputs = formula.inputs().iter();
        match inputs.clone().map(source).collect() {
            Some(operands) => Ok(self.bridged(operands, pass)),
            None => Err(inputs.filter(|it| source(it).is_none()).copied().collect()),
        }
    }

    /// Adds what scales each other pass to the leading one.
    pub fn bridged(&self, mut operands: Vec<Operand>, pass: u32) -> Bound {
        let others = order::distinct(operands.iter().filter_map(Operand::pass));
        let mut bridges = Vec::new();
        for other in others.into_iter().filter(|&other| other != pass) {
            let shared = self.shared(pass, other).map(|(name, pair)| {
                operands.extend(pair);
                (name, operands.len() - 2)
            });
            bridges.push(Bridge {
                pass: other,
                shared,
            });
        }
        Bound {
            operands,
            pass,
            bridges,
        }
    }

    /// An event that two passes have. Instructions vary least from run to run, and then cycles and time.
    fn shared(&self, first: u32, second: u32) -> Option<(String, [Operand; 2])> {
        let event = |code: u32| {
            let within = |pass| {
                let found = self.counted(code).find(|&it| self.counter(it).pass == pass);
                found.map(|counter| self.operand(counter, 1.0, false))
            };
            let pair = [within(first)?, within(second)?];
            Some((self.table.input_name(Input::Event(code)), pair))
        };
        let clock = || {
            let within = |pass| {
                let mut all = self.extras.clocks.iter();
                let found = all.find(|it| self.counter(it.0).pass == pass);
                found.map(|&(counter, unit)| self.operand(counter, unit, true))
            };
            Some(("CPU time".to_owned(), [within(first)?, within(second)?]))
        };
        (["instructions", "cycles"].iter())
            .find_map(|name| event(self.table.resolve(&EventName::parse(name))?))
            .or_else(clock)
            .or_else(|| self.counters.keys().find_map(|&code| event(code)))
    }
}

//! What the rules start from, and the words that they share.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::rc::Rc;

use engine::dimension::{FUNCTION, INSTRUCTION, Subject};
use engine::samples::Tallies;
use engine::samples::memory::any_source;
use engine::{Count, Dimension, Samples, Selection, Tally};
use report::{FEW_SAMPLES, Finding, Severity, Worth, format};
use spe::Class;

use crate::filters::code_link;

/// A finding rests on at least so many records that show the fault.
pub const LEAST_EVIDENCE: u64 = 30;
/// Where no symbol says so, instructions with a branch or more than this between them are taken to be in different loops.
const LOOP_REACH: u64 = 32;
/// A finding names its line only if the file with the DWARF is no larger, so that the Overview does not wait for it.
const QUICK_DWARF: usize = 32 << 20;
/// The least share of all sampled latency that a wait must be.
pub const LEAST_WAIT_SHARE: f64 = 0.05;
/// The same for contention, which also slows stores in a way that their latency does not show.
pub const LEAST_CONTENDED_SHARE: f64 = 0.03;
/// An instruction that misses less often is no suspect.
const LEAST_MISS_RATE: f64 = 0.01;

pub struct Evidence<'a> {
    pub samples: &'a Samples<'a>,
    pub instructions: Rc<Tallies>,
    functions: Rc<Tallies>,
    /// The instructions that have enough records to be judged by themselves.
    busy: Vec<usize>,
    /// The function and offset of each sampled branch in code without names, in order.
    branches: OnceCell<Vec<(u32, u64)>>,
    /// What passes the filters. A rule holds, and is ranked, by its part of this.
    pub all: Tally,
    /// What a finding states its share of, which no filter on code or data narrows.
    pub whole: Whole,
    /// Whether the hardware kept records by their events or latency, so that rates say nothing.
    pub is_biased: bool,
    /// Whether enough loads may have come from another core's cache.
    pub has_peers: bool,
    /// The loads that miss, and have enough of the latency for any rule on them.
    pub slow_loads: Vec<Suspect>,
}

/// The records of the capture, or of a selection of times, CPUs or threads.
pub struct Whole {
    pub all: Tally,
    /// What goes before `latency` or `records`.
    name: &'static str,
}

impl Whole {
    pub async fn new(
        samples: &Samples<'_>,
        keep: impl Fn(Dimension) -> bool,
        is_biased: bool,
    ) -> Self {
        let samples = samples.under(samples.filter.only(keep));
        let name = match (!samples.filter.is_empty(), is_biased) {
            (true, _) => "the selection's",
            (false, true) => "the filtered capture's",
            (false, false) => "all sampled",
        };
        Self {
            all: samples.sums().await.all,
            name,
        }
    }

    /// `35.4% of all sampled latency`, from a part of [`Tally::cycles`].
    pub fn latency(&self, part: u64) -> String {
        format!(
            "{} of {} latency",
            format::share(part, self.all.cycles()),
            self.name
        )
    }

    pub fn records(&self, part: u64) -> String {
        format!(
            "{} of {} records",
            format::share(part, self.all.records()),
            self.name
        )
    }
}

/// The instructions of one function, or of one unnamed loop, that show a fault.
pub struct Suspect {
    pub members: Vec<usize>,
    pub tally: Tally,
    /// The member that shows it most.
    pub worst: usize,
}

impl<'a> Evidence<'a> {
    pub async fn new(samples: &'a Samples<'a>) -> Self {
        let is_biased = samples.is_biased();
        let instructions = samples.tallies(INSTRUCTION).await;
        let from_peers = any_source(samples, |source, op| {
            op.is(Class::Load) && (source.is_peer(op) || source.may_be_peer(op))
        });
        let mut evidence = Self {
            samples,
            busy: instructions.with_records(FEW_SAMPLES as u8),
            instructions,
            branches: OnceCell::new(),
            whole: Whole::new(samples, |it| it.subject == Subject::Context, is_biased).await,
            all: samples.sums().await.all,
            functions: samples.tallies(FUNCTION).await,
            is_biased,
            has_peers: from_peers.await >= LEAST_EVIDENCE,
            slow_loads: Vec::new(),
        };
        evidence.slow_loads = evidence.find_slow_loads();
        evidence
    }

    fn find_slow_loads(&self) -> Vec<Suspect> {
        let missed = |it: &Tally| {
            it[Count::L1Refills]
                .max(it[Count::LlcMisses])
                .max(it[Count::TlbWalks])
        };
        let misses = |it: &Tally| ratio(missed(it), it[Count::Loads]) >= LEAST_MISS_RATE;
        let least = if self.has_peers {
            LEAST_CONTENDED_SHARE
        } else {
            LEAST_WAIT_SHARE
        };
        let is_slow = |it: &Tally| ratio(it.cycles(), self.all.cycles()) >= least;
        self.weighty_suspects(is_slow, &[Count::Loads], misses, missed)
    }

    fn unnamed_branches(&self) -> &[(u32, u64)] {
        self.branches.get_or_init(|| {
            let code = &self.samples.code;
            let count = self.instructions.counts(&[Count::Branches]);
            let branches = (0..self.instructions.len())
                .filter(|&id| count(id) > 0)
                .map(|id| &code.instructions[id])
                .filter(|it| code.function(it).symbol.is_none());
            let mut all = Vec::from_iter(branches.map(|it| (it.function, code.offset(it))));
            all.sort_unstable();
            all
        })
    }

    /// The records of an instruction's function or, without symbols, of the code between the sampled branches around it.
    pub fn records_around(&self, instruction: usize) -> u64 {
        let code = &self.samples.code;
        let home = &code.instructions[instruction];
        if code.function(home).symbol.is_some() {
            return self.functions.get(home.function as usize).records();
        }
        let (branches, place) = (self.unnamed_branches(), |it: &model::Instruction| {
            (it.function, code.offset(it))
        });
        let (before, after) = branches.split_at(branches.partition_point(|&it| it < place(home)));
        let is_between = |it: &model::Instruction| {
            it.function == home.function
                && Some(&place(it)) > before.last()
                && after.first().is_none_or(|&end| place(it) <= end)
        };
        let between = code
            .instructions
            .iter()
            .enumerate()
            .filter(|it| is_between(it.1));
        between
            .map(|it| self.instructions.get(it.0).records())
            .sum()
    }

    /// Gathers the instructions that pass `test`. One with too few records `among` those that could show the fault
    /// is judged by its function. `amount` counts the records that show it.
    pub fn suspects(
        &self,
        among: &'static [Count],
        test: impl Fn(&Tally) -> bool,
        amount: impl Fn(&Tally) -> u64,
    ) -> Vec<Suspect> {
        self.weighty_suspects(|_| true, among, test, amount)
    }

    /// The same, of those that are `weighty`. What holds that of some records must hold it of more.
    fn weighty_suspects(
        &self,
        weighty: impl Fn(&Tally) -> bool,
        among: &'static [Count],
        test: impl Fn(&Tally) -> bool,
        amount: impl Fn(&Tally) -> u64,
    ) -> Vec<Suspect> {
        let (code, groups) = (&self.samples.code, self.samples.groups_or_absent(FUNCTION));
        let is_enough = |it: &Tally| amount(it) >= LEAST_EVIDENCE && weighty(it);
        // A suspect is part of one function, so most functions need no closer look.
        let (mut has_enough, mut is_faulty) = (
            vec![false; code.functions.len()],
            vec![false; code.functions.len()],
        );
        for id in self.functions.occupied() {
            let tally = self.functions.get(id);
            has_enough[id] = is_enough(&tally);
            is_faulty[id] = has_enough[id] && code.functions[id].symbol.is_some() && test(&tally);
        }
        let function_of = |id: usize| groups.of_instruction(id as u32) as usize;
        let busy = self.busy.iter().copied();
        let mut ids = Vec::from_iter(
            busy.filter(|&id| has_enough[function_of(id)] && !is_faulty[function_of(id)]),
        );
        if is_faulty.contains(&true) {
            ids.extend((0..self.instructions.len()).filter(|&id| is_faulty[function_of(id)]));
        }
        let (among, mut faulty) = (self.instructions.counts(among), Vec::new());
        for id in ids {
            let function = code.instructions[id].function;
            let judged = match among(id) {
                0 => continue,
                FEW_SAMPLES.. => self.instructions.get(id),
                _ if code.functions[function as usize].symbol.is_some() => {
                    self.functions.get(function as usize)
                }
                _ => continue,
            };
            if test(&judged) {
                faulty.push((function, code.offset(&code.instructions[id]), id));
            }
        }
        faulty.sort_unstable();
        let is_named = |function: u32| code.functions[function as usize].symbol.is_some();
        let is_straight = |function: u32, from: u64, to: u64| {
            to - from <= LOOP_REACH && {
                let branches = self.unnamed_branches();
                let next = branches.partition_point(|&branch| branch < (function, from));
                branches
                    .get(next)
                    .is_none_or(|&branch| branch >= (function, to))
            }
        };
        let loops =
            faulty.chunk_by(|a, b| a.0 == b.0 && (is_named(a.0) || is_straight(a.0, a.1, b.1)));
        let suspect = |members: &[(u32, u64, usize)]| {
            let members = || members.iter().map(|member| member.2);
            let tally: Tally = members().map(|id| self.instructions.get(id)).sum();
            let worst = members().min_by_key(|&id| Reverse(amount(&self.instructions.get(id))))?;
            (is_enough(&tally) && test(&tally)).then(|| Suspect {
                members: members().collect(),
                tally,
                worst,
            })
        };
        loops.filter_map(suspect).collect()
    }

    /// `saxpy`, or without symbols `the code at kernels+0x900`.
    pub fn name(&self, instruction: usize) -> String {
        let (code, instruction) = (
            &self.samples.code,
            &self.samples.code.instructions[instruction],
        );
        match code.function(instruction) {
            function if function.symbol.is_some() => function.key.clone(),
            _ => format!("the code at {}", code.location_or_address(instruction)),
        }
    }

    /// An instruction's files and stated address, if the Overview can wait for their DWARF.
    pub fn with_quick_dwarf(&self, instruction: usize) -> Option<(&symbols::Module, u64)> {
        let stated = self
            .samples
            .code
            .stated(&self.samples.code.instructions[instruction]);
        stated.filter(|(symbols, _)| symbols.dwarf_file_size() <= QUICK_DWARF)
    }

    /// `kernels.c:14`, or the nearest thing to it.
    pub fn place(&self, instruction: usize) -> String {
        let (code, stated) = (&self.samples.code, self.with_quick_dwarf(instruction));
        match stated.and_then(|(symbols, address)| symbols.line(address)) {
            Some((path, line)) => format!("{}:{line}", symbols::file_name(&path)),
            None => code.location_or_address(&code.instructions[instruction]),
        }
    }

    /// A finding that opens the code at the `worst` of some instructions. `facts` continues a sentence.
    pub fn finding(
        &self,
        members: &[usize],
        worst: usize,
        text: String,
        facts: String,
        advice: &str,
        worth: Worth,
    ) -> Finding {
        let place = match members.len() as u64 {
            1 => self.place(worst),
            count => format!(
                "{} instructions, chiefly at {}",
                format::count(count),
                self.place(worst)
            ),
        };
        Finding {
            severity: Severity::Info,
            text,
            evidence: format!("At {place}, {facts} {advice}"),
            worth: Some(worth),
            link: code_link(&self.samples.code, worst),
        }
    }
}

pub fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// `545 of 673 operations (81.0%)`
pub fn of(part: u64, whole: u64, nouns: &str) -> String {
    format!(
        "{} of {} {nouns} ({})",
        format::count(part),
        format::count(whole),
        format::share(part, whole)
    )
}

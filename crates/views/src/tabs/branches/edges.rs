//! Where branches went, whatever recorded them.

use engine::Samples;
use engine::samples::Merge;
use engine::samples::branches::{Counts, Edge, Flow, Target, kind_name};
use report::{Cell, Panel, TableBuilder, format};
use rustc_hash::FxHashMap;

use crate::filters::code_link;
use crate::hues;
use crate::params::Params;

pub const TITLE: &str = "Targets";

pub fn name(samples: &Samples, instruction: u32) -> String {
    samples
        .code
        .location_or_address(&samples.code.instructions[instruction as usize])
}

/// `saxpy+0x20`, or the address where no symbol covers it.
fn target_name(
    samples: &Samples,
    Target {
        place,
        instruction,
        pid,
    }: Target,
) -> String {
    if let Some(instruction) = instruction {
        return name(samples, instruction);
    }
    let own = samples.code.modules.all[place.module as usize]
        .found
        .module
        .as_ref();
    let generated = pid.and_then(|pid| samples.dataset.library.perf_map(pid));
    let symbol = (own.zip(place.stated).into_iter())
        .chain(generated.map(|map| (map, place.pc)))
        .find_map(|(symbols, address)| Some((symbols.function(address)?, address)));
    match symbol {
        Some((symbol, address)) => format!("{}+{:#x}", symbol.name(), address - symbol.start),
        None if place.offset == place.pc => format::address(place.pc),
        None => format!(
            "{}+{:#x}",
            samples.code.module_name(place.module),
            place.offset
        ),
    }
}

/// What one branch instruction did.
pub struct Exits<'a> {
    first: &'a Edge,
    commonest: Option<&'a Edge>,
    targets: u64,
    /// Of the edges that have a target.
    known: Counts,
}

/// By instruction.
pub fn exits(flow: &Flow) -> FxHashMap<u32, Exits<'_>> {
    let mut all = FxHashMap::default();
    for edge in &flow.edges {
        let exits = all.entry(edge.from).or_insert(Exits {
            first: edge,
            commonest: None,
            targets: 0,
            known: Counts::default(),
        });
        if edge.to.is_some() {
            exits.targets += 1;
            exits.known.merge(edge.counts);
            exits.commonest = exits
                .commonest
                .filter(|best| best.counts.records >= edge.counts.records)
                .or(Some(edge));
        }
    }
    all
}

impl Exits<'_> {
    pub fn target(&self, samples: &Samples) -> Option<String> {
        let edge = self.commonest?;
        let name = target_name(samples, edge.to?);
        Some(match self.targets - 1 {
            0 => name,
            others => format!(
                "{name} ({}) and {}",
                format::share(edge.counts.records, self.known.records),
                format::counted(others, "other")
            ),
        })
    }

    /// As recorded, or else as the binary has it.
    pub fn kind(&self, samples: &Samples) -> Option<String> {
        if let Some(op) = self.first.op {
            let words = samples.profile.ops[op as usize].operation?.describe();
            return Some(
                words
                    .strip_prefix("branch, ")
                    .unwrap_or("direct")
                    .to_owned(),
            );
        }
        let decoded = || {
            let decoded = samples
                .code
                .decoded(&samples.code.instructions[self.first.from as usize])?;
            match decoded.flow {
                symbols::Flow::Next => None,
                symbols::Flow::Jump => Some("jump"),
                symbols::Flow::Conditional => Some("conditional"),
                symbols::Flow::Call => Some("call"),
                symbols::Flow::Return => Some("return"),
            }
        };
        kind_name(self.first.kind)
            .or_else(decoded)
            .map(str::to_owned)
    }
}

pub fn mispredicts(counts: &Counts) -> Option<u64> {
    (counts.judged > 0).then_some(counts.mispredicts)
}

pub fn targets(samples: &Samples, params: &Params, flow: &Flow) -> Option<Panel> {
    let taken = Vec::from_iter(flow.edges.iter().filter(|it| it.to.is_some()));
    let (counts, all, exits) = (|row: usize| &taken[row].counts, flow.total(), exits(flow));
    let builder = TableBuilder::new(taken.len())
        .text("Branch", |row| name(samples, taken[row].from))
        .text("Target", |row| taken[row].to.map(|it| target_name(samples, it)))
        .number("Taken", "", |row| counts(row).records)
        .sorted()
        .number("Of the branch", "", |row| Cell::Portion(counts(row).records, exits[&taken[row].from].known.records))
        .help("Of the times that the branch was taken. An indirect branch or a return can have several targets")
        .only_if(exits.values().any(|it| it.targets > 1))
        .number("Mispredicts", "", |row| mispredicts(counts(row)))
        .only_if(all.judged > 0)
        .number("Mispredict", "", |row| Cell::Share(counts(row).mispredicts, counts(row).judged))
        .shaded(hues::of_rate(&engine::measure::MISPREDICT))
        .only_if(all.judged > 0)
        .number("Since the last", "cycles", |row| Cell::Mean(counts(row).cycles, counts(row).timed))
        .help("The mean time from the recorded branch before it")
        .only_if(all.timed > 0)
        .link(|row| code_link(&samples.code, taken[row].from as usize))
        .searchable();
    let panel = Panel::new("targets", TITLE, params.table("targets", &builder));
    (!taken.is_empty()).then(|| panel.note("One row for each place that a taken branch went to."))
}

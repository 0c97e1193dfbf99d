//! What one kernel did.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::Serialize;

use super::listing::Listing;
use super::qemu::{self, Registers};
use super::timing::{Core, WIDTH};
use crate::spe::encode::{Operation, Sampled, SveState, event};

/// Every call of a kernel in one run of the program.
pub struct Run {
    pub(super) ops: Vec<Sampled>,
    /// When each operation starts and the last one ends, in issue slots.
    pub(super) slots: Vec<u64>,
    pub truth: Executed,
}

/// Counted from the whole log, with no sampling.
#[derive(Clone, Debug, Serialize)]
pub struct Executed {
    pub function: String,
    pub vector_bits: u32,
    pub instructions: u64,
    /// In order of their addresses, so an outer one comes first.
    pub loops: Vec<TrueLoop>,
}

/// The code from the target of a backward branch up to that branch.
#[derive(Clone, Debug, Serialize)]
pub struct TrueLoop {
    /// Of its first instruction, in the function.
    pub offset: u64,
    pub entries: u64,
    pub iterations: u64,
    /// The share of lanes that were on, in the operations under a predicate that the loop sets.
    pub lane_use: Option<f64>,
}

impl TrueLoop {
    pub fn trips(&self) -> f64 {
        self.iterations as f64 / self.entries as f64
    }
}

/// The active lanes, and all of them.
fn lanes(listing: &Listing, at: &Registers, vector_bits: u32) -> Option<(u32, u32)> {
    let (predicate, bytes) = listing[&at.pc].governed()?;
    let all = vector_bits / 8 / bytes;
    let is_on = |lane: &u32| at.p[predicate] >> (lane * bytes) & 1 == 1;
    Some(((0..all).filter(is_on).count() as u32, all))
}

fn op(listing: &Listing, at: &Registers, next: u64, vector_bits: u32) -> io::Result<Sampled> {
    let instruction = &listing[&at.pc];
    let operation = instruction.operation();
    let address = match operation {
        Operation::Load | Operation::Store => instruction.address(&at.x),
        _ => Some(next),
    };
    let unknown = || io::Error::other(format!("unknown addressing at {:#x}", at.pc));
    let falls_through = operation == Operation::Branch && next == at.pc + 4;
    let state = match lanes(listing, at, vector_bits) {
        None => SveState::Unpredicated,
        Some((0, _)) => SveState::Empty,
        Some((on, all)) if on == all => SveState::Full,
        Some(_) => SveState::Partial,
    };
    Ok(Sampled {
        pc: at.pc,
        operation,
        sve: instruction.is_sve().then_some(state),
        vector_bits,
        fp_or_gather: instruction.is_floating_point(),
        events: event::RETIRED | (u32::from(falls_through) * event::NOT_TAKEN),
        address: address.ok_or_else(unknown)?,
        ..Sampled::default()
    })
}

fn loops(listing: &Listing, log: &[Registers], start: u64, vector_bits: u32) -> Vec<TrueLoop> {
    let mut back_edges = BTreeMap::<u64, (u64, u64)>::new();
    for pair in log.windows(2).filter(|pair| pair[1].pc <= pair[0].pc) {
        // The step back to the function's start is the next call.
        if pair[1].pc != start {
            let (end, taken) = back_edges.entry(pair[1].pc).or_default();
            (*end, *taken) = (pair[0].pc.max(*end), *taken + 1);
        }
    }
    let one = |(header, (end, taken)): (u64, (u64, u64))| {
        let set = Vec::from_iter(listing.range(header..=end).filter_map(|it| it.1.sets()));
        let is_own = |at: &&Registers| {
            let governed = listing[&at.pc].governed();
            (header..=end).contains(&at.pc) && governed.is_some_and(|it| set.contains(&it.0))
        };
        let own = log.iter().filter(is_own);
        let shares = own.filter_map(|at| lanes(listing, at, vector_bits));
        let shares = Vec::from_iter(shares.map(|(on, all)| f64::from(on) / f64::from(all)));
        let iterations = log.iter().filter(|it| it.pc == header).count() as u64;
        TrueLoop {
            offset: header - start,
            entries: iterations - taken,
            iterations,
            lane_use: (!shares.is_empty())
                .then(|| shares.iter().sum::<f64>() / shares.len() as f64),
        }
    };
    back_edges.into_iter().map(one).collect()
}

impl Run {
    /// Each taken branch in turn, with its target.
    pub fn taken_branches(&self) -> impl Iterator<Item = (u64, u64)> {
        let is_taken =
            |op: &&Sampled| op.operation == Operation::Branch && op.events & event::NOT_TAKEN == 0;
        self.ops
            .iter()
            .filter(is_taken)
            .map(|op| (op.pc, op.address))
    }

    /// Each load and store in turn: its offset in the function, and the address that it touched.
    pub fn accesses(&self) -> impl Iterator<Item = (u64, u64)> {
        let is_access = |op: &&Sampled| matches!(op.operation, Operation::Load | Operation::Store);
        (self.ops.iter().filter(is_access)).map(|op| (op.pc - self.ops[0].pc, op.address))
    }

    /// The function must call no other.
    pub(super) fn new(
        program: &Path,
        function: &str,
        listing: &Listing,
        vector_bits: u32,
    ) -> io::Result<Self> {
        let Some((&start, &last)) = listing.keys().next().zip(listing.keys().last()) else {
            return Err(io::Error::other(format!("there is no kernel {function}")));
        };
        let has_sve = listing.values().any(|it| it.is_sve());
        let log = qemu::run(program, vector_bits, start..=last, has_sve)?;
        let each = log.iter().enumerate().map(|(index, at)| {
            let next = log.get(index + 1).map(|it| it.pc).filter(|&pc| pc != start);
            op(listing, at, next.unwrap_or(at.x[30]), vector_bits)
        });
        let mut ops = each.collect::<io::Result<Vec<_>>>()?;

        // A capture repeats the run, so the first pass only warms the core.
        let (mut core, mut slots) = (Core::default(), vec![0]);
        ops.iter().for_each(|op| _ = core.run(&mut op.clone()));
        for (index, op) in ops.iter_mut().enumerate() {
            slots.push(slots[index] + 1 + WIDTH * u64::from(core.run(op)));
        }
        let truth = Executed {
            function: function.to_owned(),
            vector_bits,
            instructions: log.len() as u64,
            loops: loops(listing, &log, start, vector_bits),
        };
        Ok(Self { ops, slots, truth })
    }
}

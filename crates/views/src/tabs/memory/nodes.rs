//! Remote accesses by NUMA node.

use std::collections::BTreeMap;

use engine::Samples;
use engine::dimension::{NODE, OP};
use engine::samples::Merge;
use engine::samples::memory::{self, Reach, any_source};
use report::{Cell, Link, Panel, TableBuilder, order};
use spe::Class;

use crate::params::Params;

pub const TITLE: &str = "NUMA nodes";

/// Whether the machine has several nodes, or a load says so.
pub async fn is_offered(samples: &Samples<'_>) -> bool {
    let is_remote = |source, op: &_| Reach::of(source, op) == Some(Reach::Remote);
    samples.machine.has_several_nodes() || any_source(samples, is_remote).await > 0
}

/// The loads of one node's CPUs.
#[derive(Default)]
struct Loads {
    all: u64,
    /// The loads, those with a latency, and its sum.
    memory: [u64; 3],
    remote: [u64; 3],
    /// Those of both, by the node that has the memory.
    homes: BTreeMap<u32, u64>,
}

fn name(node: Option<u32>) -> Cell {
    match node {
        Some(node) => Cell::Ranked(node.into(), format!("node {node}")),
        None => Cell::Ranked(u64::MAX, "unknown".to_owned()),
    }
}

pub async fn panel(samples: &Samples<'_>, params: &Params) -> Panel {
    let mut nodes = BTreeMap::<_, Loads>::new();
    for &(((from, to), reach), sums) in &samples.fold((), || memory::routes(samples)).await.entries
    {
        let loads = nodes.entry(from).or_default();
        loads.all += sums[0];
        match reach {
            Reach::Near => {}
            Reach::Memory => loads.memory.merge(sums),
            Reach::Remote => loads.remote.merge(sums),
        }
        to.into_iter()
            .for_each(|to| *loads.homes.entry(to).or_default() += sums[0]);
    }
    let homes = order::distinct(nodes.values().flat_map(|it| it.homes.keys().copied()));
    let rows = &Vec::from_iter(nodes);
    let (loads, mean) = (
        |row: usize| &rows[row].1,
        |[_, timed, sum]: [u64; 3]| Cell::Mean(sum, timed),
    );
    let mut builder = TableBuilder::new(rows.len())
        .text("CPUs of", |row| name(rows[row].0))
        .number("Loads", "", |row| loads(row).all)
        .number("Local memory", "", |row| loads(row).memory[0])
        .number("Remote", "", |row| loads(row).remote[0])
        .help("Loads that another node's memory or caches served")
        .number("Remote share", "", |row| {
            Cell::Share(
                loads(row).remote[0],
                loads(row).remote[0] + loads(row).memory[0],
            )
        })
        .help("Of the loads that went to local memory or to another node")
        .number("Mean local", "cycles", |row| mean(loads(row).memory))
        .number("Mean remote", "cycles", |row| mean(loads(row).remote));
    for &home in &homes {
        builder = builder
            .number(&format!("To node {home}"), "", move |row| {
                loads(row).homes.get(&home).copied().unwrap_or(0)
            })
            .help("Local and remote loads whose physical address lies in this node's memory");
    }
    let builder = builder.link(|row| {
        let node = rows[row].0.map_or("none".to_owned(), |it| it.to_string());
        Link::to(OP.key, Class::Load.name()).and(NODE.key, node)
    });
    let note = match homes.is_empty() {
        _ if rows.iter().all(|it| it.0.is_none()) => {
            "The capture does not say which node each CPU is on."
        }
        true => {
            "Remote is what the hardware calls so, mostly another socket. To see which node has the memory, record physical addresses: pa_enable=1 for SPE, or perf mem record --phys-data."
        }
        false => "Each load counts as a sample, whatever its period.",
    };
    Panel::new("nodes", TITLE, params.table("nodes", &builder)).note(note)
}

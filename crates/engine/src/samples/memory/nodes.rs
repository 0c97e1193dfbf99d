//! Loads that went to another NUMA node.

use model::{DataSource, SampledOp};
use spe::{Class, Field, Level, events};

use super::access::BySource;
use crate::samples::aggregate::Aggregate;
use crate::samples::keyed::{Keyed, adding_ops};
use crate::samples::selected::Samples;

/// The node of the CPU, and that of the memory, each where it is known.
pub type Route = (Option<u32>, Option<u32>);

/// Where a load was served.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// By a cache of its own socket, or nothing says.
    Near,
    /// By a memory, and the hardware does not call it remote.
    Memory,
    Remote,
}

impl Reach {
    pub fn of(source: DataSource, op: &SampledOp) -> Option<Self> {
        let is_remote = matches!(source.level, Some(Level::Remote | Level::RemoteDram));
        op.is(Class::Load).then_some(match () {
            () if is_remote || op.has(events::REMOTE_ACCESS) => Self::Remote,
            () if source.is_memory() => Self::Memory,
            () => Self::Near,
        })
    }
}

/// The loads, those of them that have a latency, and its sum. Only a load that left the caches has a memory's node.
pub fn routes(samples: &Samples) -> impl Aggregate<Output = Keyed<(Route, Reach), [u64; 3]>> {
    let (profile, reaches) = (samples.profile, BySource::new(samples, Reach::of));
    let (facets, runs) = (samples.own_facets(), &samples.dataset.runs);
    let memory = |context: &model::Context| {
        let own = (profile.threads[context.thread as usize].run).map(|run| &runs[run as usize]);
        &own.map_or(samples.recording, |it| &it.1)
            .header
            .features
            .node_memory[..]
    };
    let nodes = Vec::from_iter(
        profile
            .contexts
            .iter()
            .map(|it| (facets.machine_of(it).node(it.cpu), memory(it))),
    );
    let is_timed = Vec::from_iter(
        profile
            .ops
            .iter()
            .map(|op| op.fields.has(Field::TotalLatency)),
    );
    let home = |memory: &[(std::ops::Range<u64>, u32)], address: u64| {
        let before = &memory[..memory.partition_point(|it| it.0.start <= address)];
        before
            .last()
            .filter(|it| it.0.contains(&address))
            .map(|it| it.1)
    };
    adding_ops(
        reaches.on_any_core(Option::is_some),
        move |routes: &mut Keyed<_, _>, rows| {
            let physicals = rows.payloads(Field::DataPhysical);
            for (context, run) in rows.runs() {
                let ((from, memory), reaches, mut near) = (nodes[context], reaches.of(context), 0);
                for (row, &index) in run.iter().zip(run.indexes) {
                    let Some(reach @ (Reach::Memory | Reach::Remote)) = reaches[row.op()] else {
                        near += 1;
                        continue;
                    };
                    let to =
                        physicals(index).and_then(|it| home(memory, spe::physical_address(it)));
                    // Within a socket, the hardware does not tell one node's memory from another's.
                    let is_other = from.zip(to).is_some_and(|(from, to)| from != to);
                    let reach = if is_other { Reach::Remote } else { reach };
                    routes.add(
                        ((from, to), reach),
                        [1, is_timed[row.op()].into(), row.latency()],
                    );
                }
                routes.add(((from, None), Reach::Near), [near, 0, 0]);
            }
        },
    )
}

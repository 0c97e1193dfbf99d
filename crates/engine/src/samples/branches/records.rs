//! The flow that SPE's branch records show.

use model::CHUNK_ROWS;
use perfdata::BranchKind;
use spe::{Class, events};

use super::flow::{Counts, Edge, Flow, Place, Target};
use crate::measure::is_taken;
use crate::samples::aggregate::Aggregate;
use crate::samples::keyed::{Keyed, Merge, adding_ops};
use crate::samples::keys::translate;
use crate::samples::rows::values;
use crate::samples::selected::Samples;

/// By instruction, and by the target's distance, which is the same in each process within a module. A branch that was
/// not taken, or whose target was not recorded, has no distance.
type ByDistance = Keyed<(u32, Option<u64>), Seen>;

#[derive(Debug, PartialEq, Eq)]
pub struct Seen {
    records: u64,
    taken: u64,
    mispredicts: u64,
    /// The rest is from its first record. The context and time tell what was mapped at the target.
    target: u64,
    op: u32,
    context: u32,
    time: u64,
}

impl Merge for Seen {
    fn merge(&mut self, later: Self) {
        self.records += later.records;
        self.taken += later.taken;
        self.mispredicts += later.mispredicts;
    }
}

/// Of all branches, or only of some instructions.
pub fn by_distance(samples: &Samples, from: Option<&[u32]>) -> impl Aggregate<Output = ByDistance> {
    let (profile, of_site) = (samples.profile, &samples.code.of_site[..]);
    let is_branch = profile.ops.iter().map(|op| op.is(Class::Branch)).collect();
    // A bit for each, so that they stay in the cache.
    let mut wanted =
        vec![if from.is_some() { 0 } else { u8::MAX }; samples.code.instructions.len().div_ceil(8)];
    (from.into_iter().flatten()).for_each(|&id| wanted[id as usize / 8] |= 1 << (id % 8));
    adding_ops(is_branch, move |all: &mut ByDistance, rows| {
        let mut ids = [0; CHUNK_ROWS];
        let mut ids = values(&rows.chunk.site, rows.indexes, &mut ids).to_vec();
        translate(&mut ids, of_site);
        for (row, id) in rows
            .iter()
            .zip(ids)
            .filter(|it| wanted[it.1 as usize / 8] >> (it.1 % 8) & 1 == 1)
        {
            let op = &profile.ops[row.op()];
            let target = is_taken(op).then(|| row.branch_target()).flatten();
            let distance = target.map(|it| it.wrapping_sub(profile.pc(row).unwrap_or(0)));
            let seen = all.entry((id, distance), || Seen {
                records: 0,
                taken: 0,
                mispredicts: 0,
                target: target.unwrap_or(0),
                op: row.op() as u32,
                context: row.context() as u32,
                time: row.time(),
            });
            seen.records += 1;
            seen.taken += u64::from(is_taken(op));
            seen.mispredicts += u64::from(op.has(events::MISPREDICTED));
        }
    })
}

fn target(samples: &Samples, seen: &Seen) -> Target {
    let (profile, pc) = (samples.profile, seen.target);
    let pid = profile.threads[profile.contexts[seen.context as usize].thread as usize].pid;
    let sideband = &samples.recording.sideband;
    let mapping = sideband
        .mapping_at(pid, pc, profile.sideband_time(seen.time))
        .mapping;
    let located = samples.code.modules.locate(mapping, pc);
    Target {
        place: Place {
            module: located.module,
            offset: located.offset,
            stated: located.stated.map(|it| it.1),
            pc,
        },
        instruction: None,
        pid: mapping.map_or(pid, |mapping| mapping.pid),
    }
}

/// That of SPE's records of all branches, or only of some instructions.
pub async fn flow_from(samples: &Samples<'_>, from: Option<&[u32]>) -> Flow {
    let (mut edges, mut flow) = (Keyed::<_, Edge>::default(), Flow::default());
    let all = samples
        .fold(from.map(<[u32]>::to_vec), || by_distance(samples, from))
        .await;
    for &((from, distance), ref seen) in &all.entries {
        let to = distance.map(|_| target(samples, seen));
        let counts = Counts {
            records: seen.records,
            mispredicts: seen.mispredicts,
            judged: seen.records,
            ..Counts::default()
        };
        let edge = Edge {
            from,
            to,
            counts,
            op: Some(seen.op),
            kind: BranchKind::Unknown,
        };
        edges.add(
            (from, to.map(|it| (it.place.module, it.place.offset))),
            edge,
        );
        flow.taken
            .entry(from)
            .or_default()
            .merge([seen.taken, seen.records]);
    }
    flow.edges = edges.entries.into_iter().map(|it| it.1).collect();
    flow
}

//! SPE records and ordinary samples on the timeline: their tracks, with marks and gaps.

use std::collections::{BTreeMap, BTreeSet};

use engine::Samples;
use engine::Selection;
use engine::dimension::{CPU, Subject, THREAD};
use model::{Clock, Row};
use perfdata::LossKind;
use report::{Band, Bins, Mark, Span, Track, format};
use spe::{Field, events};

use super::tracks::{Added, Tracks};
use super::{sample_colours, states};
use crate::params::Params;

/// Single records are marked when no more than this are in view.
const MOST_MARKS: usize = 600;
const MOST_GAPS: usize = 500;

pub async fn add(
    samples: &Samples<'_>,
    params: &Params,
    subject: Option<engine::Filter>,
    tracks: &mut Tracks,
) {
    // The selection is drawn over the tracks, so it does not narrow them.
    let samples = samples.under(samples.filter.during(None));
    tracks.set_overview(&samples.unfiltered()).await;
    let (first, bins) = (tracks.timeline.tracks.len(), tracks.timeline.bins);
    let Some(added) = tracks.add_groups(&samples, params).await else {
        return;
    };
    add_marks(&samples, &added, bins, &mut tracks.timeline.tracks[first..]).await;
    add_gaps(&samples, &added, bins, &mut tracks.timeline.tracks[first..]).await;
    let subject = subject.map(|it| it.during(None));
    sample_colours::add(&samples, params, subject, &added, first, tracks).await;
    if added.by == THREAD {
        states::add(&samples, &added, tracks).await;
    }
}

async fn add_marks(samples: &Samples<'_>, added: &Added, bins: Bins, tracks: &mut [Track]) {
    let counts = tracks.iter().flat_map(|track| &track.series.counts);
    if counts.map(|&count| u64::from(count)).sum::<u64>() <= MOST_MARKS as u64 {
        let few = samples
            .few(added.by, &added.groups, bins.span(), MOST_MARKS)
            .await;
        for (track, row) in few.into_iter().flatten() {
            tracks[track].marks.push(Mark {
                at: row.time(),
                tip: describe(samples, row),
            });
        }
    }
}

/// The lines of a record's tooltip.
fn describe(samples: &Samples, row: Row) -> String {
    let (profile, op) = (samples.profile, &samples.profile.ops[row.op()]);
    let context = &profile.contexts[row.context()];
    let lines = [
        Some(samples.code.location(samples.code.at(row.site()))),
        Some(profile.threads[context.thread as usize].label()),
        op.describe(),
        op.predicate
            .map(|state| format!("predicate: {}", state.name())),
        op.fields
            .has(Field::TotalLatency)
            .then(|| format::counted(row.latency(), "cycle")),
        row.data_address()
            .map(|address| format!("data {address:#x}")),
        op.describe_source(
            samples
                .facets()
                .machine_of(context)
                .source_table(context.cpu),
        )
        .map(|source| format!("from {source}")),
        (op.events != 0).then(|| events::names(op.events).join(", ")),
    ];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

/// The first loss of each CPU in each bin: the CPU, the time, the bin and what happened.
fn losses(samples: &Samples, bins: Bins) -> Vec<(Option<u32>, u64, usize, &'static str)> {
    let (profile, recording) = (samples.profile, samples.recording);
    let reported = recording.sideband.losses().iter().filter_map(|loss| {
        let tip = match loss.kind {
            LossKind::AuxPartial if profile.is_spe => {
                "Data was lost after this point: the hardware could not finish a record"
            }
            LossKind::AuxTruncated if profile.is_spe => {
                "Data was lost after this point: the AUX buffer was full"
            }
            LossKind::Records(_) | LossKind::Samples(_) if !profile.is_spe => {
                "The kernel dropped samples before this point"
            }
            _ => return None,
        };
        Some((
            loss.id.cpu,
            profile.place(loss.id.time.filter(|&time| time != 0)?)?,
            tip,
        ))
    });
    let damaged = recording
        .spe_gaps
        .iter()
        .filter(|_| profile.is_spe && profile.clock != Clock::Order);
    let damaged = damaged.map(|&(cpu, ticks)| {
        (
            cpu,
            profile.clock.read(ticks).saturating_sub(profile.origin),
            "Records are damaged or cut off here",
        )
    });
    let mut seen = BTreeSet::new();
    let in_view = |(cpu, at, tip): (_, u64, _)| {
        let bin = bins.index(at.min(profile.axis.len.saturating_sub(1)))?;
        seen.insert((cpu, bin)).then_some((cpu, at, bin, tip))
    };
    reported.chain(damaged).filter_map(in_view).collect()
}

/// Under `None` are the tracks that any CPU's loss affects.
async fn tracks_of_cpu(samples: &Samples<'_>, added: &Added) -> BTreeMap<Option<u64>, Vec<usize>> {
    if added.by.subject != Subject::Context {
        return BTreeMap::from([(None, Vec::from_iter(0..added.groups.len()))]);
    }
    let table = samples.unfiltered().table(&[added.by, CPU], &[]).await;
    let (places, mut all) = (
        BTreeMap::from_iter(added.groups.iter().zip(0..)),
        BTreeMap::<_, Vec<_>>::new(),
    );
    for row in 0..table.len() {
        all.entry(table.group(row, 1).number)
            .or_default()
            .extend(places.get(&table.key(row, 0)));
    }
    all
}

/// A gap runs from a loss to the next bin that has a record. A loss on a CPU is drawn on every track that used that CPU.
async fn add_gaps(samples: &Samples<'_>, added: &Added, bins: Bins, tracks: &mut [Track]) {
    let (profile, losses) = (samples.profile, losses(samples, bins));
    if losses.is_empty() {
        return;
    }
    let tracks_of_cpu = tracks_of_cpu(samples, added).await;
    for (cpu, at, bin, tip) in losses {
        let cpu = cpu.map(u64::from);
        let affected = tracks_of_cpu
            .iter()
            .filter(|(own, _)| cpu.is_none() || own.is_none() || **own == cpu);
        for &place in affected.flat_map(|(_, places)| places) {
            let track = &mut tracks[place];
            let counts = &track.series.counts;
            let is_empty =
                |count: &&u32| **count == 0 && added.by == CPU && samples.filter.is_empty();
            let span = match profile.is_spe {
                true => Span(
                    at,
                    bins.span_of(bin + counts[bin + 1..].iter().take_while(is_empty).count())
                        .1,
                ),
                false => Span(
                    bins.span_of(bin - counts[..bin].iter().rev().take_while(is_empty).count())
                        .0,
                    at.saturating_add(1),
                ),
            };
            let is_new = track
                .bands
                .last()
                .is_none_or(|last| last.span.within(span).is_none());
            if is_new && track.bands.len() < MOST_GAPS {
                track.bands.push(Band {
                    span,
                    lost: true,
                    wait: None,
                    tip: tip.to_owned(),
                });
            }
        }
    }
}

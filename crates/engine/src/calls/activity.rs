//! What the packets say over time: branches, when tracing was on, losses, events and frequency. None needs the code.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use pt::{Listing, Packet, Tally};
use units::{Bins, Span, order};

use super::selected::{Calls, group_of, passes};
use crate::cache::Cached;
use crate::dimension::{CPU, Dimension};
use crate::filter::Filter;
use crate::groups::Group;

/// A stream's events are listed when no more than this are in view.
const MOST_EVENTS: u64 = 200;
/// An interval's branches are spread evenly over it. So intervals are at most this part of the view, however few its bins.
const FEWEST_INTERVALS: u64 = 512;

/// What some contexts did in each bin.
#[derive(Clone)]
pub struct Activity {
    pub branches: Vec<f64>,
    pub on: Vec<bool>,
    pub lost: Vec<bool>,
    /// The sum of the core:bus ratio over the time in which it is known, and that time.
    pub ratio: Vec<(f64, f64)>,
    /// With their times, if they are few.
    pub events: Vec<(u64, Packet)>,
}

impl Cached for Activity {
    fn heap_size(&self) -> usize {
        4 * size_of_val(&*self.branches)
    }
}

/// In the whole trace, by context.
struct Branches(Vec<f64>);

impl Cached for Branches {
    fn heap_size(&self) -> usize {
        size_of_val(&*self.0)
    }
}

/// The bins that a span touches, each with the length of the span in it.
pub(super) fn overlaps(span: Span, bins: Bins) -> impl Iterator<Item = (usize, u64)> {
    let index = move |time: u64| bins.index(time).unwrap_or(0);
    let touched = span
        .within(bins.span())
        .into_iter()
        .flat_map(move |seen| index(seen.0)..=index(seen.1 - 1));
    touched.map(move |bin| (bin, span.within(bins.span_of(bin)).map_or(0, Span::len)))
}

impl Activity {
    fn new(len: usize) -> Self {
        Self {
            branches: vec![0.0; len],
            on: vec![false; len],
            lost: vec![false; len],
            ratio: vec![(0.0, 0.0); len],
            events: Vec::new(),
        }
    }

    /// Spreads a `share` of an interval's branches evenly over a span.
    fn add(&mut self, bins: Bins, span: Span, tally: &Tally, share: f64) {
        for (bin, overlap) in overlaps(span, bins) {
            self.branches[bin] +=
                tally.branches as f64 * share * overlap as f64 / span.len() as f64;
            self.lost[bin] |= tally.losses > 0 || tally.lost_ticks > 0;
            if tally.on_ticks > 0 || tally.branches > 0 {
                self.on[bin] = true;
                if tally.cbr > 0 {
                    self.ratio[bin].0 += f64::from(tally.cbr) * overlap as f64;
                    self.ratio[bin].1 += overlap as f64;
                }
            }
        }
    }
}

impl Calls<'_> {
    /// A name that the thread had only while nothing was decoded counts as its first on that stream.
    fn context_at(&self, stream: usize, tid: Option<u32>, time: u64) -> u32 {
        let threads = &mut self.flow.names.borrow_mut().threads;
        let (context, ..) = threads.context(self.capture, self.sideband(), stream, tid, time);
        if (context as usize) < self.flow.stays.len() {
            return context;
        }
        let on_stream = (0..)
            .zip(&self.flow.stays)
            .filter(|(_, stay)| stay.stream == stream);
        let nearest =
            on_stream.min_by_key(|(_, stay)| self.flow.tasks[stay.task as usize].tid != tid);
        nearest.map_or(0, |(context, _)| context)
    }

    /// Tells `each` the parts of a stream's intervals: the context, the span, the interval's tally and the part's share of it.
    pub(super) fn scan(
        &self,
        stream: usize,
        bounds: Span,
        step: u64,
        mut each: impl FnMut(u32, Span, &Tally, f64),
    ) {
        let (capture, sideband) = (self.capture, self.sideband());
        let (timeline, mut parts) = (capture.timeline(sideband, stream), Vec::new());
        let interval = |Range { start, end }: Range<u64>, tally: Tally| {
            // If tracing was off while the time passed, the branches came before that.
            let has_length = tally.on_ticks > 0 || tally.lost_ticks > 0;
            let span = Span(
                start,
                if has_length {
                    end.max(start + 1)
                } else {
                    start + 1
                },
            );
            let first = timeline
                .partition_point(|turn| capture.place(turn.0) <= span.0)
                .saturating_sub(1);
            let ends = timeline
                .iter()
                .skip(first + 1)
                .map(|turn| capture.place(turn.0))
                .chain([u64::MAX]);
            let turns = timeline[first..]
                .iter()
                .zip(ends)
                .take_while(|(turn, _)| capture.place(turn.0) < span.1);
            parts.clear();
            parts.extend(turns.filter_map(|(turn, end)| {
                Some((turn.1?.tid, Span(capture.place(turn.0), end).within(span)?))
            }));
            let covered: u64 = parts.iter().map(|part| part.1.len()).sum();
            if covered == 0 || tally.lost_ticks > 0 && tally.on_ticks == 0 {
                let tid = capture.thread_at(sideband, stream, start, false).0;
                return each(self.context_at(stream, tid, start), span, &tally, 1.0);
            }
            for &(tid, part) in &parts {
                each(
                    self.context_at(stream, Some(tid), part.0),
                    part,
                    &tally,
                    part.len() as f64 / covered as f64,
                );
            }
        };
        let grain = step.min(bounds.len() / FEWEST_INTERVALS).max(1);
        self.surveys[stream].intervals(
            &capture.streams[stream],
            bounds.0..bounds.1,
            grain,
            |ticks| self.time(stream, ticks),
            interval,
        );
    }

    /// `row_of` gives the row of a context on a stream. It is asked for those that pass.
    fn activity(
        &self,
        rows: usize,
        bins: Bins,
        row_of: impl Fn(u32, usize) -> Option<usize>,
    ) -> Vec<Activity> {
        let (mut all, mut of_context) = (
            vec![Activity::new(bins.len()); rows],
            vec![None; self.flow.stays.len()],
        );
        let mut streams = BTreeSet::new();
        for (context, stay) in self.stays() {
            of_context[context as usize] = row_of(context, stay.stream);
            streams.extend(of_context[context as usize].map(|_| stay.stream));
        }
        for stream in streams {
            self.scan(
                stream,
                bins.span(),
                bins.step,
                |context, span, tally, share| {
                    if let Some(row) = of_context[context as usize] {
                        all[row].add(bins, span, tally, share);
                    }
                },
            );
            let numbers = Some(self.packet_numbers(stream, Listing::Events, bins.span()));
            let numbers = numbers
                .filter(|it| it.end - it.start <= MOST_EVENTS)
                .unwrap_or_default();
            for entry in self
                .packets(stream, Listing::Events, numbers)
                .filter(|it| !matches!(it.packet, Packet::Cbr(_)))
            {
                let at = self.time(stream, entry.ticks);
                let tid = self.capture.thread_at(self.sideband(), stream, at, true).0;
                if let Some(row) = of_context[self.context_at(stream, tid, at) as usize] {
                    all[row].events.push((at, entry.packet));
                }
            }
        }
        all
    }

    /// The groups of a dimension of the context that pass, in order. Unlike a table, this decodes nothing.
    pub fn active_groups(&self, by: Dimension) -> Vec<u64> {
        let (Some(groups), mut has_run) =
            (self.own_groups(by), vec![by == CPU; self.threads().len()])
        else {
            return Vec::new();
        };
        let roots = self.flow.whole.tree.iter().filter(|it| it.depth == 0);
        roots.for_each(|root| has_run[root.thread as usize] = true);
        let stays = self
            .stays()
            .filter(|(_, stay)| has_run[stay.thread as usize]);
        let numbers = stays.map(|(context, _)| u64::from(group_of(&groups, context)));
        Vec::from_iter(BTreeSet::from_iter(numbers))
    }

    /// For some of [`Self::active_groups`], in any code and at any time.
    pub fn activity_of_groups(&self, by: Dimension, wanted: &[u64], bins: Bins) -> Vec<Activity> {
        let groups = self.own_groups(by);
        self.activity(wanted.len(), bins, |context, _| {
            wanted
                .binary_search(&group_of(groups.as_ref()?, context).into())
                .ok()
        })
    }

    /// The same for some streams, which are in order.
    pub fn activity_of_streams(&self, streams: &[usize], bins: Bins) -> Vec<Activity> {
        self.activity(streams.len(), bins, |_, stream| {
            streams.binary_search(&stream).ok()
        })
    }

    /// The same for all that passes.
    pub fn activity_of_all(&self, bins: Bins) -> Rc<Activity> {
        let key = (self.source.clone(), self.filter.clone(), bins);
        self.engine
            .cached(key, || self.activity(1, bins, |_, _| Some(0)).remove(0))
    }

    /// For each of some narrower filters on the context, the branches of each of some groups in each bin.
    ///
    /// `wanted` are in order. Without a dimension, all is group 0.
    pub fn branches_under(
        &self,
        filters: &[Filter],
        by: Option<Dimension>,
        wanted: &[u64],
        bins: Bins,
    ) -> Vec<Vec<Vec<f64>>> {
        let groups = by.and_then(|it| self.own_groups(it));
        let row = |context: u32| {
            let group = groups.as_ref().map_or(0, |it| group_of(it, context));
            wanted.binary_search(&group.into()).ok()
        };
        let passing = Vec::from_iter(filters.iter().map(|it| self.under(it.clone()).passing()));
        let mut all = vec![vec![vec![0.0; bins.len()]; wanted.len()]; filters.len()];
        let stays = self.stays().filter(|it| row(it.0).is_some());
        for stream in order::distinct(stays.map(|it| it.1.stream)) {
            self.scan(
                stream,
                bins.span(),
                bins.step,
                |context, span, tally, share| {
                    let Some(row) = row(context) else {
                        return;
                    };
                    let rate = tally.branches as f64 * share / span.len() as f64;
                    let own = all.iter_mut().zip(&passing);
                    for (rows, _) in own.filter(|it| passes(&it.1.contexts, context)) {
                        overlaps(span, bins)
                            .for_each(|(bin, overlap)| rows[row][bin] += rate * overlap as f64);
                    }
                },
            );
        }
        all
    }

    /// The groups of a dimension of the context that pass and have the most branches, at any time. This decodes nothing.
    pub fn busiest(&self, by: Dimension, most: usize) -> Vec<Group> {
        let branches = self.engine.cached(self.source.clone(), || {
            let mut all = vec![0.0; self.flow.stays.len()];
            for stream in self.under(Filter::default()).streams() {
                self.scan(
                    stream,
                    self.axis.whole(),
                    self.axis.len,
                    |context, _, tally, share| {
                        all[context as usize] += tally.branches as f64 * share;
                    },
                );
            }
            Branches(all)
        });
        let Some(groups) = self.own_groups(by) else {
            return Vec::new();
        };
        let mut sums = BTreeMap::<u32, f64>::new();
        for (context, _) in self.stays() {
            *sums.entry(group_of(&groups, context)).or_default() += branches.0[context as usize];
        }
        let mut sums = Vec::from_iter(sums.into_iter().filter(|it| it.1 >= 0.5));
        order::sort_by(&mut sums, |a, b| b.1.total_cmp(&a.1));
        let largest = sums.iter().take(most);
        largest.map(|it| groups.group(it.0.into())).collect()
    }
}

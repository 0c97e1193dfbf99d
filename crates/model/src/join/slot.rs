//! A run's place among those that are joined.

use units::{Span, TimeUnit};

use crate::profile::Profile;
use crate::recording::Recording;

#[derive(Clone, Copy)]
pub struct Slot {
    pub run: u32,
    /// Its part of the axis.
    pub span: Span,
    /// The time of its own sideband at which that begins, if its records have such times.
    pub first: Option<u64>,
    /// The number that its first mapping has among all.
    pub first_mapping: u32,
}

impl Slot {
    pub fn new(run: u32, start: u64, recording: &Recording, profiles: &[&Profile]) -> Self {
        let is_timed = profiles[0].axis.unit == TimeUnit::Nanoseconds;
        let own = |it: &&Profile| match is_timed {
            true => Span(it.origin, it.origin.saturating_add(it.axis.len)),
            false => Span(0, it.axis.len),
        };
        let switches =
            (is_timed && !recording.schedule.is_empty()).then_some(recording.schedule.span);
        let all = profiles.iter().map(own).chain(switches);
        let all = all
            .reduce(|a, b| Span(a.0.min(b.0), a.1.max(b.1)))
            .unwrap_or_default();
        Self {
            run,
            span: Span(start, start.saturating_add(all.len())),
            first: is_timed.then_some(all.0),
            first_mapping: 0,
        }
    }

    /// Where a time of the run's sideband lies. Without times, all of it holds from the start.
    pub fn place(self, time: u64) -> u64 {
        let since = self.first.map_or(0, |first| time.saturating_sub(first));
        self.span.0 + since.min(self.span.len())
    }

    /// Where the axis of one of the run's profiles begins.
    pub fn start_of(self, profile: &Profile) -> u64 {
        self.place(profile.origin)
    }
}

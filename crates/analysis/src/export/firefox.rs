//! Firefox Profiler's processed format. Its tables are columns, so it is built whole and then written.

use std::ops::Range;

use fxprof_processed_profile::{
    CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, ProcessHandle, Profile,
    ReferenceTimestamp, SamplingInterval, StackHandle, StringHandle, ThreadHandle, Timestamp,
};
use report::{TimeUnit, format};
use rustc_hash::FxHashMap;

use super::calls::thread_name;
use super::{Cursor, Piece, Walk, Writer, function_name, ids, stack};
use crate::query::{Cx, Scope, Work};

/// About what a browser tab can hold of such a profile.
const MOST_SAMPLES: u64 = 5_000_000;
/// A call makes two samples.
const MOST_CALLS: u64 = MOST_SAMPLES / 2;

pub struct Firefox {
    cursor: Cursor,
    walk: Walk,
    calls: Vec<Held>,
    profile: Profile,
    processes: FxHashMap<u32, ProcessHandle>,
    threads: FxHashMap<((u32, u32), Weight), ThreadHandle>,
}

/// Weights of two kinds must not add up, so each kind has threads of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Weight {
    Period,
    Duration,
}

/// A call, until all are there to be put in order.
struct Held {
    thread: ThreadHandle,
    start: u64,
    depth: u32,
    end: u64,
    name: StringHandle,
}

impl Default for Firefox {
    fn default() -> Self {
        let start = ReferenceTimestamp::from_millis_since_unix_epoch(0.0);
        let mut profile = Profile::new("auxscope", start, SamplingInterval::from_nanos(1));
        profile.set_symbolicated(true);
        Self {
            cursor: Cursor::default(),
            walk: Walk::default(),
            calls: Vec::new(),
            profile,
            processes: FxHashMap::default(),
            threads: FxHashMap::default(),
        }
    }
}

fn at(time: u64) -> Timestamp {
    Timestamp::from_nanos_since_reference(time)
}

fn too_many(most: u64, nouns: &str) -> Piece {
    Piece::Refused(format!(
        "a profile for Firefox Profiler may have {} {nouns} at most. Select a shorter range, or filter",
        format::count(most)
    ))
}

impl Firefox {
    fn thread(
        &mut self,
        (pid, tid): (u32, u32),
        name: &str,
        unit: TimeUnit,
        weight: Weight,
    ) -> ThreadHandle {
        *self.threads.entry(((pid, tid), weight)).or_insert_with(|| {
            let name = super::thread_title(name, unit);
            let process = self.processes.entry(pid);
            let process = *process.or_insert_with(|| self.profile.add_process(&name, pid, at(0)));
            let thread = self.profile.add_thread(process, tid, at(0), pid == tid);
            self.profile.set_thread_name(thread, &name);
            thread
        })
    }

    fn call(
        &mut self,
        thread: ThreadHandle,
        caller: Option<StackHandle>,
        name: StringHandle,
    ) -> StackHandle {
        let frame = FrameInfo {
            frame: Frame::Label(name),
            category_pair: CategoryHandle::OTHER.into(),
            flags: FrameFlags::empty(),
        };
        let frame = self.profile.intern_frame(thread, frame);
        self.profile.intern_stack(thread, caller, frame)
    }

    /// A sample for a stretch in which one stack ran. It weighs the stretch's nanoseconds.
    fn add_stretch(&mut self, thread: ThreadHandle, top: StackHandle, stretch: Range<u64>) {
        const HEAVIEST: u64 = i32::MAX as u64;
        // A damaged timestamp must not become billions of samples.
        for start in stretch.clone().step_by(HEAVIEST as usize).take(1 << 12) {
            let weight = (stretch.end - start).min(HEAVIEST) as i32;
            self.profile
                .add_sample(thread, at(start), Some(top), CpuDelta::ZERO, weight);
        }
    }

    /// `calls` are one thread's, by start and depth.
    fn add_calls(&mut self, thread: ThreadHandle, calls: &[Held]) {
        let (mut open, mut now) = (Vec::<(&Held, StackHandle)>::new(), 0);
        for next in calls.iter().map(Some).chain([None]) {
            let has_ended = |(call, _): &mut (&Held, _)| {
                next.is_none_or(|next| call.depth >= next.depth || call.end < next.end)
            };
            while let Some((call, top)) = open.pop_if(has_ended) {
                self.add_stretch(thread, top, now..call.end);
                now = now.max(call.end);
            }
            let Some(call) = next else { break };
            let caller = open.last().map(|&(_, top)| top);
            match caller {
                Some(top) => self.add_stretch(thread, top, now..call.start),
                // A sample lasts until the next, so an empty one marks where nothing was traced.
                None if now < call.start => {
                    self.profile
                        .add_sample(thread, at(now), None, CpuDelta::ZERO, 0)
                }
                None => {}
            }
            now = now.max(call.start);
            open.push((call, self.call(thread, caller, call.name)));
        }
        self.profile
            .add_sample(thread, at(now), None, CpuDelta::ZERO, 0);
    }

    /// A sample weighs its period. Weights have 31 bits, so those of a profile with longer periods are scaled alike.
    fn add_samples(&mut self, scope: &Scope) -> Work<()> {
        let (profile, totals) = (scope.profile, scope.totals()?);
        let longest = scope.fold(
            "longest period",
            || 1,
            |longest, rows| {
                *longest = rows.iter().map(|row| row.weight()).fold(*longest, u64::max);
            },
        )?;
        let scale = longest.div_ceil(i32::MAX as u64);
        let mean_gap = scope.cx.selected(profile.axis).len() / totals.records.max(1);
        self.profile
            .set_interval(SamplingInterval::from_nanos(mean_gap.max(1)));
        for row in self.cursor.next(scope)? {
            let thread = &profile.threads[profile.lanes[row.lane()].thread as usize];
            let ids = ids(thread.pid, thread.tid);
            let name = thread.name.as_deref().unwrap_or("unknown thread");
            let (thread, mut top) = (
                self.thread(ids, name, profile.axis.unit, Weight::Period),
                None,
            );
            for site in stack(scope, row).collect::<Vec<_>>().into_iter().rev() {
                let name = self.profile.intern_string(function_name(scope, site));
                top = Some(self.call(thread, top, name));
            }
            let weight = (row.weight() / scale) as i32;
            self.profile
                .add_sample(thread, at(row.time()), top, CpuDelta::ZERO, weight);
        }
        Ok(())
    }
}

impl Writer for Firefox {
    fn next(&mut self, cx: &Cx) -> Work<Piece> {
        if let Some(scope) = cx.scope().filter(|_| !self.cursor.is_over) {
            if scope.count()? > MOST_SAMPLES {
                return Ok(too_many(MOST_SAMPLES, scope.profile.nouns()));
            }
            self.add_samples(&scope)?;
            return Ok(Piece::More(Vec::new()));
        }
        let mut walk = std::mem::take(&mut self.walk);
        let walked = walk.next(cx, &mut |call, unit| {
            let ids = ids(call.pid, call.tid);
            let held = Held {
                thread: self.thread(ids, thread_name(&call), unit, Weight::Duration),
                start: call.start,
                depth: call.depth,
                end: call.end,
                name: self.profile.intern_string(call.function),
            };
            self.calls.push(held);
        });
        self.walk = walk;
        walked?;
        if self.calls.len() as u64 > MOST_CALLS {
            return Ok(too_many(MOST_CALLS, "calls"));
        } else if !self.walk.is_over {
            return Ok(Piece::More(Vec::new()));
        }
        let mut calls = std::mem::take(&mut self.calls);
        calls.retain(|call| call.start < call.end);
        calls.sort_by_key(|call| (call.thread, call.start, call.depth));
        for calls in calls.chunk_by(|a, b| a.thread == b.thread) {
            self.add_calls(calls[0].thread, calls);
        }
        Ok(match serde_json::to_vec(&self.profile) {
            Ok(json) => Piece::Last(json),
            Err(error) => Piece::Refused(error.to_string()),
        })
    }
}

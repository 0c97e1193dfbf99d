//! Firefox Profiler's processed format. Its tables are columns, so it is built whole and then written.

use std::io::{self, Write};
use std::ops::Range;

use engine::calls::CallWalk;
use engine::samples::Cursor;
use engine::{Calls, Samples, Selection, measure};
use fxprof_processed_profile::{
    CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, ProcessHandle, Profile,
    ReferenceTimestamp, SamplingInterval, StackHandle, StringHandle, ThreadHandle, Timestamp,
    WeightType,
};
use report::format;
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter};

use super::records::stack;
use super::sink::Sink;
use super::tracks::{Track, Tracks};
use crate::sources::Sources;

/// About what a browser tab can hold of such a profile.
const MOST_SAMPLES: u64 = 5_000_000;
/// A call makes two samples.
const MOST_CALLS: u64 = MOST_SAMPLES / 2;
/// Weights have 31 bits.
const HEAVIEST: u64 = i32::MAX as u64;

struct Firefox {
    profile: Profile,
    processes: FxHashMap<u32, ProcessHandle>,
    threads: FxHashMap<((u32, u32), Weight), ThreadHandle>,
}

/// Weights of two kinds must not add up, so each kind has threads of its own.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Weight {
    Period,
    Duration,
    Instructions,
}

/// A call, until all are there to be put in order.
struct Held {
    thread: ThreadHandle,
    start: u64,
    depth: u32,
    end: u64,
    /// `None` for time that was not traced.
    name: Option<StringHandle>,
    /// Whether its own time passes the filter.
    is_picked: bool,
    instructions: u64,
}

/// Writes weights that are durations as milliseconds, which the format wants. The library holds only integers,
/// so they are nanoseconds until here. They are the only `i32`s between their type and the end of their table.
#[derive(Default)]
struct Milliseconds {
    is_due: bool,
}

impl Formatter for Milliseconds {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        self.is_due |= text == "tracing-ms";
        CompactFormatter.write_string_fragment(out, text)
    }

    fn write_i32<W: ?Sized + Write>(&mut self, out: &mut W, value: i32) -> io::Result<()> {
        match self.is_due {
            true => CompactFormatter.write_f64(out, f64::from(value) / 1e6),
            false => CompactFormatter.write_i32(out, value),
        }
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.is_due = false;
        CompactFormatter.end_object(out)
    }
}

impl Default for Firefox {
    fn default() -> Self {
        let start = ReferenceTimestamp::from_millis_since_unix_epoch(0.0);
        let mut profile = Profile::new("auxscope", start, SamplingInterval::from_nanos(1));
        profile.set_symbolicated(true);
        Self {
            profile,
            processes: FxHashMap::default(),
            threads: FxHashMap::default(),
        }
    }
}

fn at(time: u64) -> Timestamp {
    Timestamp::from_nanos_since_reference(time)
}

fn too_many(most: u64, nouns: &str) -> Result<(), String> {
    Err(format!(
        "a profile for Firefox Profiler may have {} {nouns} at most. Select a shorter range, or filter",
        format::count(most)
    ))
}

impl Firefox {
    fn thread(&mut self, track: &Track, weight: Weight) -> ThreadHandle {
        let ((pid, tid), name) = (track.ids, &track.title);
        *self.threads.entry((track.ids, weight)).or_insert_with(|| {
            let process = self.processes.entry(pid);
            let process = *process.or_insert_with(|| self.profile.add_process(name, pid, at(0)));
            let thread = self.profile.add_thread(process, tid, at(0), pid == tid);
            let unit = match weight {
                Weight::Instructions => " (weights are instructions)",
                _ => "",
            };
            self.profile
                .set_thread_name(thread, &format!("{name}{unit}"));
            if weight == Weight::Duration {
                self.profile
                    .set_thread_samples_weight_type(thread, WeightType::TracingMs);
            }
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

    /// A sample for a span in which one stack ran. It weighs the span's length.
    /// A sample lasts until the next, so one without a stack or a weight marks where nothing was traced.
    fn add_span(&mut self, thread: ThreadHandle, top: Option<StackHandle>, span: Range<u64>) {
        let most = if top.is_some() { 1 << 12 } else { 1 };
        // A damaged timestamp must not become billions of samples.
        for start in span.clone().step_by(HEAVIEST as usize).take(most) {
            let weight = top.map_or(0, |_| (span.end - start).min(HEAVIEST) as i32);
            self.profile
                .add_sample(thread, at(start), top, CpuDelta::ZERO, weight);
        }
    }

    /// `calls` are one thread's, by start and depth.
    fn add_calls(&mut self, thread: ThreadHandle, calls: &[Held]) {
        let (mut open, mut now) = (Vec::<(&Held, Option<StackHandle>)>::new(), 0);
        for next in calls.iter().map(Some).chain([None]) {
            let has_ended = |(call, _): &mut (&Held, _)| {
                next.is_none_or(|next| call.depth >= next.depth || call.end < next.end)
            };
            while let Some((call, top)) = open.pop_if(has_ended) {
                self.add_span(thread, top.filter(|_| call.is_picked), now..call.end);
                now = now.max(call.end);
            }
            let Some(call) = next else { break };
            let caller = open.last().and_then(|&(_, top)| top);
            let is_picked = open.last().is_some_and(|(call, _)| call.is_picked);
            self.add_span(thread, caller.filter(|_| is_picked), now..call.start);
            now = now.max(call.start);
            open.push((call, call.name.map(|name| self.call(thread, caller, name))));
        }
        self.profile
            .add_sample(thread, at(now), None, CpuDelta::ZERO, 0);
    }

    /// A sample for each call that ran picked instructions, which it weighs. `calls` are one thread's, callees first.
    fn add_instructions(&mut self, thread: ThreadHandle, calls: &[Held]) {
        let (mut open, mut samples) = (Vec::<(u32, StackHandle)>::new(), Vec::new());
        for (call, name) in calls.iter().rev().filter_map(|it| Some((it, it.name?))) {
            open.truncate(open.partition_point(|it| it.0 < call.depth));
            let top = self.call(thread, open.last().map(|it| it.1), name);
            open.push((call.depth, top));
            samples.extend(call.is_picked.then_some((call, top)));
        }
        samples.sort_by_key(|(call, _)| call.start);
        for (call, top) in samples {
            for done in (0..call.instructions).step_by(HEAVIEST as usize) {
                let weight = (call.instructions - done).min(HEAVIEST) as i32;
                self.profile
                    .add_sample(thread, at(call.start), Some(top), CpuDelta::ZERO, weight);
            }
        }
    }

    /// A sample weighs its period. Those of a profile with longer periods are scaled alike.
    async fn add_samples(
        &mut self,
        samples: &Samples<'_>,
        tracks: &mut Tracks,
    ) -> Result<(), String> {
        let (profile, code) = (samples.profile, &samples.code);
        let records = samples
            .table(&[], &[measure::RECORDS])
            .await
            .total(0)
            .amount();
        if records > MOST_SAMPLES {
            return too_many(MOST_SAMPLES, profile.nouns());
        }
        let scale = samples.longest_period().await.div_ceil(HEAVIEST);
        let span = samples
            .filter
            .time
            .and_then(|it| it.within(profile.axis.whole()));
        let mean_gap = span.unwrap_or(profile.axis.whole()).len() / records.max(1);
        self.profile
            .set_interval(SamplingInterval::from_nanos(mean_gap.max(1)));
        let mut cursor = Cursor::default();
        while let Some(rows) = cursor.next(samples).await {
            for row in rows {
                let thread = self.thread(tracks.of_sample(profile, row), Weight::Period);
                let mut top = None;
                for site in stack(profile, row).collect::<Vec<_>>().into_iter().rev() {
                    let name = self
                        .profile
                        .intern_string(&code.function(code.at(site)).key);
                    top = Some(self.call(thread, top, name));
                }
                let weight = (row.weight() / scale) as i32;
                self.profile
                    .add_sample(thread, at(row.time()), top, CpuDelta::ZERO, weight);
            }
            engine::pause().await;
        }
        Ok(())
    }

    /// Under a filter on the code, stacks stay whole, and only the time in that code has weight. Time is not known
    /// for a piece of a function, so under a finer filter its instructions have.
    async fn add_trace(&mut self, trace: &Calls<'_>, tracks: &mut Tracks) -> Result<(), String> {
        let (mut walk, mut calls, mut has_more) = (CallWalk::new(trace), Vec::new(), true);
        let weight = match trace.picks_instructions() {
            true => Weight::Instructions,
            false => Weight::Duration,
        };
        while has_more {
            has_more = walk.advance(|call| {
                calls.push(Held {
                    thread: self.thread(tracks.of_call(&call, trace.axis.unit), weight),
                    start: call.start,
                    depth: call.depth,
                    end: call.end,
                    name: (call.is_traced).then(|| self.profile.intern_string(&call.function.key)),
                    is_picked: call.is_picked,
                    instructions: call.instructions.unwrap_or(0),
                });
            });
            if calls.len() as u64 > MOST_CALLS {
                return too_many(MOST_CALLS, "calls");
            }
            engine::pause().await;
        }
        if weight == Weight::Instructions {
            calls.sort_by_key(|call| call.thread);
            for calls in calls.chunk_by(|a, b| a.thread == b.thread) {
                self.add_instructions(calls[0].thread, calls);
            }
            return Ok(());
        }
        calls.retain(|call| call.start < call.end);
        calls.sort_by_key(|call| (call.thread, call.start, call.depth));
        for calls in calls.chunk_by(|a, b| a.thread == b.thread) {
            self.add_calls(calls[0].thread, calls);
        }
        Ok(())
    }
}

pub async fn write(sources: &Sources<'_>, out: &Sink) -> Result<(), String> {
    let (mut firefox, mut tracks) = (Firefox::default(), Tracks::default());
    if let Some(samples) = &sources.samples {
        firefox.add_samples(samples, &mut tracks).await?;
    }
    if let Some(trace) = &sources.calls {
        firefox.add_trace(trace, &mut tracks).await?;
    }
    let mut json = serde_json::Serializer::with_formatter(Vec::new(), Milliseconds::default());
    firefox
        .profile
        .serialize(&mut json)
        .map_err(|error| error.to_string())?;
    out.send(json.into_inner()).await;
    Ok(())
}

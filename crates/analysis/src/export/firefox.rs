//! Firefox Profiler's processed format. Its tables are columns, so it is built whole and then written.

use fxprof_processed_profile::{
    CategoryHandle, CpuDelta, Frame, FrameFlags, FrameInfo, ProcessHandle, Profile,
    ReferenceTimestamp, SamplingInterval, StackHandle, ThreadHandle, Timestamp,
};
use report::{TimeUnit, format};
use rustc_hash::FxHashMap;

use super::{Cursor, Piece, Writer, function_name, stack};
use crate::query::{Cx, Scope, Work};

/// About what a browser tab can hold of such a profile.
const MOST_SAMPLES: u64 = 5_000_000;

pub struct Firefox {
    cursor: Cursor,
    profile: Profile,
    processes: FxHashMap<u32, ProcessHandle>,
    threads: FxHashMap<(u32, u32), ThreadHandle>,
}

impl Default for Firefox {
    fn default() -> Self {
        let start = ReferenceTimestamp::from_millis_since_unix_epoch(0.0);
        let mut profile = Profile::new("auxscope", start, SamplingInterval::from_nanos(1));
        profile.set_symbolicated(true);
        Self {
            cursor: Cursor::default(),
            profile,
            processes: FxHashMap::default(),
            threads: FxHashMap::default(),
        }
    }
}

fn at(time: u64) -> Timestamp {
    Timestamp::from_nanos_since_reference(time)
}

fn too_many(nouns: &str) -> Piece {
    Piece::Refused(format!(
        "Firefox Profiler cannot hold more than {} {nouns}. Select a shorter range, or filter",
        format::count(MOST_SAMPLES)
    ))
}

impl Firefox {
    fn thread(&mut self, (pid, tid): (u32, u32), name: &str, unit: TimeUnit) -> ThreadHandle {
        *self.threads.entry((pid, tid)).or_insert_with(|| {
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
        name: &str,
    ) -> StackHandle {
        let frame = FrameInfo {
            frame: Frame::Label(self.profile.intern_string(name)),
            category_pair: CategoryHandle::OTHER.into(),
            flags: FrameFlags::empty(),
        };
        let frame = self.profile.intern_frame(thread, frame);
        self.profile.intern_stack(thread, caller, frame)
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
            let ids = (
                thread.pid.or(thread.tid).unwrap_or(0),
                thread.tid.unwrap_or(0),
            );
            let name = thread.name.as_deref().unwrap_or("unknown thread");
            let (thread, mut top) = (self.thread(ids, name, profile.axis.unit), None);
            for site in stack(scope, row).collect::<Vec<_>>().into_iter().rev() {
                top = Some(self.call(thread, top, function_name(scope, site)));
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
            if scope.totals()?.records > MOST_SAMPLES {
                return Ok(too_many(scope.profile.nouns()));
            }
            self.add_samples(&scope)?;
            return Ok(Piece::More(Vec::new()));
        }
        Ok(match serde_json::to_vec(&self.profile) {
            Ok(json) => Piece::Last(json),
            Err(error) => Piece::Refused(error.to_string()),
        })
    }
}

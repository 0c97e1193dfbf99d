//! Every single call under a view, a slice at a time, for exports.

use pt::{Gap, Pass, Slice, Window};

use super::{SLICE, Trace};
use crate::query::{Cx, Work};

/// A call, or a gap in the flow. Times are on the axis, and cut to the selection.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub pid: Option<u32>,
    pub tid: Option<u32>,
    /// `worker (4101)`
    pub thread: &'a str,
    pub function: &'a str,
    pub module: &'a str,
    /// 0 for the thread's outermost function.
    pub depth: u32,
    pub start: u64,
    pub end: u64,
    /// With those of its callees, and also those outside the selection.
    pub instructions: u64,
    pub is_gap: bool,
}

/// A walk in progress. It follows the selection and the thread filter; a call may span CPUs, so not the CPU filter.
pub struct CallWalk {
    pass: Option<Pass>,
    window: Window,
}

impl CallWalk {
    /// `None` without a trace.
    pub fn new(cx: &Cx) -> Work<Option<Self>> {
        Ok(Trace::of(cx)?.map(|trace| {
            let window = trace.window();
            Self {
                pass: Some(Pass::calls(&trace.flow.index, window.time.clone())),
                window,
            }
        }))
    }

    /// Gives some more calls, in no order, and says whether others remain. `cx` must have the same files and view.
    pub fn next(&mut self, cx: &Cx, each: &mut dyn FnMut(Call)) -> Work<bool> {
        let Some((trace, mut pass)) = Trace::of(cx)?.zip(self.pass.take()) else {
            return Ok(false);
        };
        let slices: Vec<Slice> = match trace.advance(&mut pass, SLICE / 8) {
            true => pass.finish_calls(&trace.flow.index),
            false => self.pass.insert(pass).take_calls().collect(),
        };
        let (names, Window { time, threads, .. }) = (trace.names(), &self.window);
        let labels: Vec<String> = names.threads.iter().map(|thread| thread.label()).collect();
        let is_wanted = |slice: &&Slice| {
            slice.function != Gap::Off as u32
                && threads
                    .as_ref()
                    .is_none_or(|threads| threads.contains(&slice.thread))
        };
        for slice in slices.iter().filter(is_wanted) {
            let (thread, function) = (
                &names.threads[slice.thread as usize],
                &names.functions[slice.function as usize],
            );
            each(Call {
                pid: thread.pid,
                tid: thread.tid,
                thread: &labels[slice.thread as usize],
                function: &function.name,
                module: names.module_of(slice.function),
                depth: (slice.depth - trace.flow.index.outermost(slice.thread)).max(0) as u32,
                start: slice.start.max(time.start),
                end: slice.end.min(time.end),
                instructions: slice.instructions,
                is_gap: function.is_gap,
            });
        }
        Ok(self.pass.is_some())
    }
}

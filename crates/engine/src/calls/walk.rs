//! Every single call under a filter, a slice at a time.

use std::rc::Rc;

use model::{Function, Task};
use pt::{Gap, Pass, Slice};

use super::flow::SLICE;
use super::selected::{Calls, passes};

/// A call, or a gap in the flow. Times are on the axis, and cut to the selection.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// Under its last name.
    pub task: &'a Task,
    /// Tells apart threads with the same ids, such as the idle task of each CPU.
    pub thread: u32,
    /// For the idle task or an unknown thread, of which each CPU has its own.
    pub cpu: Option<u32>,
    pub function: &'a Function,
    pub module: &'a str,
    /// 0 for the thread's outermost function.
    pub depth: u32,
    pub start: u64,
    pub end: u64,
    /// With those of its callees, and also those outside the selection. A gap has only those of the known code that it calls.
    /// Under a filter that is finer than functions, they are only its own that pass.
    pub instructions: Option<u64>,
    pub is_gap: bool,
    /// False for time that there is no trace of. It counts for no function, not even those around it.
    pub is_traced: bool,
    /// Whether its function passes the filter and, under a finer one, whether it ran any code that does.
    /// The others come too, since a stack needs them.
    pub is_picked: bool,
}

/// A walk in progress. Where only a part of a thread passes, a call comes once for each stay in that part.
pub struct CallWalk<'c> {
    calls: &'c Calls<'c>,
    pass: Option<Pass>,
    threads: Rc<Vec<Task>>,
    is_wanted: Vec<bool>,
}

impl<'c> CallWalk<'c> {
    pub fn new(calls: &'c Calls<'c>) -> Self {
        let (window, is_wanted) = (calls.window(false), calls.passing_threads());
        let cuts_a_thread = |contexts: &Vec<bool>| {
            let mut stays = calls.flow.stays.iter().zip(contexts);
            stays.any(|(stay, &is_passing)| !is_passing && is_wanted[stay.thread as usize])
        };
        Self {
            pass: Some(Pass::calls(
                &calls.flow.index,
                window.time,
                window.contexts.filter(cuts_a_thread),
                calls.picks(),
            )),
            threads: calls.threads(),
            calls,
            is_wanted,
        }
    }

    /// Gives some more calls, and says whether others remain.
    /// Those of one thread come in the order of their ends, callees before callers.
    pub fn advance(&mut self, mut each: impl FnMut(Call)) -> bool {
        let (calls, index) = (self.calls, &self.calls.flow.index);
        let Some(mut pass) = self.pass.take() else {
            return false;
        };
        let slices: Vec<Slice> = match calls.advance(&mut pass, SLICE / 8) {
            true => pass.finish_calls(index),
            false => self.pass.insert(pass).take_calls().collect(),
        };
        let (span, passing) = (calls.span(), calls.passing());
        for slice in slices
            .iter()
            .filter(|it| self.is_wanted.get(it.thread as usize) == Some(&true))
        {
            let (task, is_gap) = (
                &self.threads[slice.thread as usize],
                calls.is_gap(slice.function),
            );
            let cpu = calls.capture.owners[index.last_stream(slice.thread)].cpu;
            each(Call {
                task,
                thread: slice.thread,
                cpu: cpu.filter(|_| task.tid.is_none_or(|tid| tid == 0)),
                function: calls.function(slice.function),
                module: calls.module_of(slice.function),
                depth: (slice.depth - index.outermost(slice.thread)).max(0) as u32,
                start: slice.start.max(span.0),
                end: slice.end.min(span.1),
                instructions: Some(slice.instructions).filter(|&count| count > 0 || !is_gap),
                is_gap,
                is_traced: ![Gap::Off as u32, Gap::Lost as u32].contains(&slice.function),
                is_picked: passes(&passing.functions, slice.function)
                    && (passing.instructions.is_none() || slice.instructions > 0),
            });
        }
        self.pass.is_some()
    }
}

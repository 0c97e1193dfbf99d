//! The second half of a pass: from steps to stacks, totals and charts. It needs neither the code nor the machine.

use std::sync::Arc;

use super::follower::Sink;
use super::index::{Books, Checkpoint, spacing};
use crate::calls::{Batch, Observers, Stack, Watch, slot};
use crate::flow::{Decoder, Steps};
use crate::{Chart, Cost, Dissection, Profile, Timer, Turn, Window};

/// Cuts calls to the time that their threads spent in some contexts.
#[derive(Debug)]
pub(super) struct Stays {
    pub contexts: Vec<bool>,
    /// Whether each thread was last in one of them.
    pub is_here: Vec<bool>,
    /// Each thread's stack at its end.
    pub ends: Vec<Arc<Stack>>,
}

impl Stays {
    /// A thread is about to go on in a context. If it leaves, its calls so far are reported and `to` loses its chart.
    fn follow(&mut self, context: u32, stack: &mut Stack, to: &mut Observers) {
        let (thread, is_here) = (to.thread as usize, has(&self.contexts, context));
        let was_here = std::mem::replace(slot(&mut self.is_here, thread, false), is_here);
        if is_here && !was_here {
            stack.forget_past();
        } else if was_here && !is_here {
            let callers = self.ends.get(thread).map_or(&[][..], |end| &end.callers);
            stack.clone().close_under(to, callers, stack.time);
        }
        to.chart.take_if(|_| !is_here);
    }
}

fn has(contexts: &[bool], context: u32) -> bool {
    contexts.get(context as usize) == Some(&true)
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub books: Books,
    pub window: Option<Window>,
    pub profile: Option<Profile>,
    pub chart: Option<Chart>,
    pub watch: Option<Watch>,
    /// A pass that has this does nothing else.
    pub dissection: Option<Dissection>,
    /// Only a pass for calls in some of the contexts has this.
    pub stays: Option<Stays>,
    /// Only a pass over the whole trace keeps these.
    pub checkpoints: Vec<Checkpoint>,
    /// The bytes of trace after which it takes the next.
    due: u64,
}

impl Ledger {
    pub fn new(books: Books) -> Self {
        Self {
            books,
            ..Self::default()
        }
    }

    /// Ends the calls of the threads that `is_over` accepts, and completes the chart.
    pub fn close(&mut self, is_over: impl Fn(usize, &Stack) -> bool) -> Chart {
        let mut chart = self.chart.take().unwrap_or_default();
        for (thread, stack) in self
            .books
            .stacks
            .iter_mut()
            .enumerate()
            .filter(|(thread, stack)| is_over(*thread, stack))
        {
            Arc::make_mut(stack).close(&mut Observers {
                thread: thread as u32,
                chart: Some(&mut chart),
                ..Observers::default()
            });
        }
        chart.finish();
        chart
    }

    /// The steps are dated.
    pub fn book(&mut self, stream: usize, turn: Turn, Steps { steps, times, .. }: &Steps) {
        let batch = Batch { turn, steps, times };
        let (
            Turn {
                thread, context, ..
            },
            books,
        ) = (batch.turn, &mut self.books);
        let contexts = self.window.as_ref().and_then(|it| it.contexts.as_ref());
        let mut to = Observers {
            thread,
            profile: self.profile.as_mut(),
            chart: self.chart.as_mut(),
            watch: self.watch.as_mut(),
            counted: contexts.is_none_or(|contexts| has(contexts, context)),
        };
        if thread as usize >= books.stacks.len() {
            slot(&mut books.stacks, thread as usize, Arc::default());
        }
        let stack = Arc::make_mut(&mut books.stacks[thread as usize]);
        stack.stream = stream;
        if let Some(stays) = &mut self.stays {
            stays.follow(context, stack, &mut to);
        }
        let counted = slot(&mut books.counted, stream, Cost::default());
        match &mut self.dissection {
            Some(dissection) => dissection.book(batch, stack, counted),
            None => batch.book(stack, counted, &mut to, self.window.as_ref()),
        }
        books.frontier = books.frontier.max(stack.time);
    }

    /// Keeps it if enough bytes have been decoded since the last.
    pub fn checkpoint(&mut self, decoders: Vec<Decoder>, decoded: u64) {
        if decoded < self.due {
            return;
        }
        let books = &self.books;
        let changed = books.stacks.iter().filter(|it| Arc::strong_count(it) == 1);
        let size = size_of_val(&decoders[..])
            + size_of_val(&books.stacks[..])
            + changed.map(|stack| stack.bytes()).sum::<usize>();
        self.due = decoded + spacing(size);
        let books = books.clone();
        self.checkpoints.push(Checkpoint { decoders, books });
    }
}

/// Dates and books each batch at once.
pub(super) struct Direct<'a>(pub &'a Timer, pub &'a mut Ledger);

impl Sink for Direct<'_> {
    fn batch(&mut self, stream: usize, turn: Turn, steps: &mut Steps) {
        steps.date(self.0);
        self.1.book(stream, turn, steps);
    }

    fn checkpoint(&mut self, decoders: Vec<Decoder>, decoded: u64) {
        self.1.checkpoint(decoders, decoded);
    }
}

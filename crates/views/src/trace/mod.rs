//! What the views of an Intel PT trace share.

mod call;
mod durations;
mod needs;

pub use call::ChosenCall;
pub use durations::histogram;
use engine::Calls;
use model::Task;
use model::trace::Owner;
pub use needs::needed;
use report::{Cell, format};

/// Reports store it, so the way that it is made must never change.
pub fn fingerprint(trace: &Calls) -> u32 {
    let (size, first) = (trace.capture.size(), trace.capture.first_tsc());
    let mixed = size.wrapping_mul(0x9e37_79b9) ^ first.unwrap_or(0);
    (mixed ^ mixed >> 32) as u32
}

pub fn duration(trace: &Calls, length: u64) -> String {
    format::duration(length, trace.axis.unit)
}

pub fn duration_cell(trace: &Calls, length: u64) -> Cell {
    Cell::Labelled(length as f64, duration(trace, length))
}

/// The function that the filters pick, if it is only one.
pub fn only_function(trace: &Calls) -> Option<u32> {
    let passing = trace.passing_functions()?;
    let mut picked = (0..).zip(passing).filter(|it| it.1).map(|it| it.0);
    picked.next().filter(|_| picked.next().is_none())
}

/// What the shares of a trace are shares of.
pub fn basis(trace: &Calls) -> &'static str {
    match trace.flow.pace {
        _ if trace.picks_instructions() => "instructions",
        pt::Pace::Clock => "traced time",
        pt::Pace::Instructions => "instructions",
        pt::Pace::Bytes => "trace's bytes",
    }
}

/// `CPU 3`, or the thread whose buffer a stream is.
pub fn stream_name(trace: &Calls, stream: usize) -> String {
    match trace.capture.owners[stream] {
        Owner { cpu: Some(cpu), .. } => format!("CPU {cpu}"),
        Owner { tid: None, .. } => "Trace".to_owned(),
        Owner { tid, .. } => {
            let name = tid.and_then(|tid| trace.sideband().thread_name(tid, u64::MAX));
            Task::plain(0, tid, None, name.map(str::to_owned)).label()
        }
    }
}

/// Narrows the view to a thread under all of its names.
pub fn thread_link(thread: &Task) -> report::Link {
    let id = thread.tid.map_or("none".to_owned(), |tid| tid.to_string());
    report::Link::to(engine::dimension::THREAD.key, id)
}

//! Names and links for data addresses, and for those who use them.

use engine::Samples;
use engine::dimension::{DATA, PROCESS};
use engine::samples::memory::{self, Actor, Counts, Line, Process};
use model::{CACHE_LINE, Task};
use report::{Cell, Link, format};

const LISTED_OFFSETS: usize = 8;

/// The value of the filter that picks a process. `None` if the capture has no other.
pub fn process_key(samples: &Samples, process: Option<Process>) -> Option<String> {
    let (Process { pid, earlier }, tasks) = (process?, &samples.profile.threads);
    let is_namesake = |task: &Task| task.pid == Some(pid) && task.earlier_processes != earlier;
    match tasks.iter().any(is_namesake) {
        true => Some(format!("{pid}.{}", earlier + 1)),
        false => tasks
            .iter()
            .any(|task| task.pid.is_some_and(|it| it != pid))
            .then(|| pid.to_string()),
    }
}

/// The filter for some addresses of a process, each range with its first and its last.
pub fn link(samples: &Samples, process: Option<Process>, ranges: &[(u64, u64)]) -> Link {
    let ranges = Vec::from_iter(
        ranges
            .iter()
            .map(|(first, last)| format!("{first:#x}-{last:#x}")),
    );
    let link = Link::to(DATA.key, ranges.join(","));
    match process_key(samples, process) {
        Some(key) => link.and(PROCESS.key, key),
        None => link,
    }
}

pub fn line_link(samples: &Samples, line: &Line) -> Link {
    link(
        samples,
        line.key.process,
        &[(line.key.address, line.key.address + (CACHE_LINE - 1))],
    )
}

/// `counters+0x8`, for a byte of a line.
pub fn variable(samples: &Samples, line: &Line, offset: u8) -> Option<String> {
    let (variables, address) = (
        memory::variables(samples),
        line.key.address + u64::from(offset),
    );
    let when = || {
        (
            line.key.process.map(|it| it.pid),
            samples.profile.sideband_time(line.time),
        )
    };
    let found = variables.at(&samples.recording.sideband, address, when)?;
    Some(match address - found.start {
        0 => found.symbol.name().into_owned(),
        offset => format!("{}+{offset:#x}", found.symbol.name()),
    })
}

/// The variable at the first offset that was used.
pub fn first_variable(samples: &Samples, line: &Line) -> Option<String> {
    variable(samples, line, line.offsets().next()?)
}

/// `0, 8, 16`
pub fn offsets(line: &Line) -> String {
    let mut listed = Vec::from_iter(line.offsets().take(LISTED_OFFSETS).map(|it| it.to_string()));
    listed.extend(line.offsets().nth(LISTED_OFFSETS).map(|_| "…".to_owned()));
    listed.join(", ")
}

pub fn actor_name(samples: &Samples, actor: Actor) -> String {
    match actor {
        Actor::Thread(thread) => samples.profile.threads[thread as usize].label(),
        Actor::Cpu(Some(cpu)) => format!("CPU {cpu}"),
        Actor::Cpu(None) => "unknown thread".to_owned(),
    }
}

pub fn from_peers(counts: &Counts) -> Cell {
    match counts.known_from_peers() {
        Some(least) if counts.unclear > 0 => {
            Cell::Labelled(least as f64, format!("≥{}", format::count(least)))
        }
        known => known.into(),
    }
}

//! Intel PT against programs that were single-stepped, and against perf and libipt.

mod calls;
mod export;
mod flow;
mod groups;
mod loops;
mod peers;
mod sharing;
mod slow;
mod system;
mod threads;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use report::{Body, Span};
use synth::pt::{Format, PID, Program, Recording, Step, Worker};
use views::Session;

use crate::support;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("pt")
}

/// A program's run, with the files that it mapped.
struct Run {
    recording: Recording,
    binaries: Vec<(String, Vec<u8>)>,
}

fn run(program: Program) -> &'static Run {
    static RUNS: [OnceLock<Run>; 5] = [const { OnceLock::new() }; 5];
    RUNS[program as usize].get_or_init(|| {
        let binary = program.build(&folder().join(program.name())).unwrap();
        let recording = synth::pt::record(&binary, &[]).unwrap();
        let read = |path: &String| (path.clone(), std::fs::read(path).unwrap());
        let binaries = recording
            .mappings
            .iter()
            .map(|mapping| read(&mapping.path))
            .collect();
        Run {
            recording,
            binaries,
        }
    })
}

/// A capture, and each thread's instructions with the TSC at their end.
struct Made {
    run: &'static Run,
    path: PathBuf,
    bytes: Vec<u8>,
    truth: Vec<Vec<(Step, u64)>>,
}

impl Drop for Made {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.path);
    }
}

/// Each thread repeats the run up to `instructions`.
fn make(program: Program, threads: usize, instructions: u64, format: Format) -> Made {
    static FILES: AtomicU32 = AtomicU32::new(0);
    let run = run(program);
    let path = folder().join(format!("{}.data", FILES.fetch_add(1, Ordering::Relaxed)));
    let worker = |_| Worker {
        name: program.name(),
        recording: &run.recording,
        instructions,
    };
    let (workers, mut truth): (Vec<_>, _) = (
        (0..threads).map(worker).collect(),
        vec![Vec::new(); threads],
    );
    synth::pt::save(
        &workers,
        format,
        &path,
        &str::to_owned,
        |worker, step, ticks| truth[worker].push((*step, ticks)),
    )
    .unwrap();
    Made {
        run,
        bytes: std::fs::read(&path).unwrap(),
        path,
        truth,
    }
}

impl Made {
    /// With the binaries whose path passes `keep`.
    fn open_with(&self, keep: impl Fn(&str) -> bool) -> Session {
        let binaries = self.run.binaries.iter().filter(|(path, _)| keep(path));
        let files = binaries
            .map(|(path, bytes)| (&**path, &bytes[..]))
            .chain([("perf.data", &self.bytes[..])]);
        support::open(&files.collect::<Vec<_>>())
    }

    fn open(&self) -> Session {
        self.open_with(|_| true)
    }

    fn addresses(&self, thread: usize) -> Vec<u64> {
        self.truth[thread]
            .iter()
            .map(|(step, _)| step.address)
            .collect()
    }

    fn instructions(&self) -> u64 {
        self.truth.iter().map(|steps| steps.len() as u64).sum()
    }
}

/// A row of the instruction list.
#[derive(Debug)]
struct Listed {
    address: u64,
    location: String,
    depth: i32,
    time: Option<u64>,
}

fn whole(session: &Session) -> Span {
    support::page(session, "tab=capture")
        .summary
        .axis
        .unwrap()
        .whole()
}

/// What the Calls tab lists for a span, which is halved until it is short enough.
fn listed_in(session: &Session, filter: &str, span: Span) -> Vec<Listed> {
    let fragment = format!("tab=calls&time={span}&{filter}");
    if let Body::Text(_) = support::body(session, &fragment, "pt-instructions") {
        let middle = span.0 + span.len() / 2;
        return [Span(span.0, middle), Span(middle, span.1)]
            .into_iter()
            .flat_map(|half| listed_in(session, filter, half))
            .collect();
    }
    let table = support::rows(session, &fragment, "pt-instructions", 0, u32::MAX);
    let time = table
        .columns
        .iter()
        .position(|column| column.title == "Time");
    let rows = table
        .rows
        .iter()
        .filter(|row| row.cells[1].text() != "(no code)");
    rows.map(|row| Listed {
        address: u64::from_str_radix(&row.cells[2].text()[2..], 16).unwrap(),
        location: row.cells[0].text(),
        depth: row.depth.into(),
        time: time
            .and_then(|column| row.cells[column].value())
            .map(|time| time as u64),
    })
    .collect()
}

fn listed(session: &Session, filter: &str) -> Vec<Listed> {
    listed_in(session, filter, whole(session))
}

fn thread_filter(worker: usize) -> String {
    format!("thread={}", PID + worker as u32)
}

#[track_caller]
fn assert_same(found: impl IntoIterator<Item = u64>, truth: &[u64], case: impl std::fmt::Debug) {
    let found: Vec<u64> = found.into_iter().collect();
    let at = found.iter().zip(truth).take_while(|(a, b)| a == b).count();
    let near = |list: &[u64]| list[at.saturating_sub(3)..list.len().min(at + 3)].to_vec();
    assert!(
        found == truth,
        "{case:?}: instruction {at} of {} differs: {:x?}, and not {:x?}",
        truth.len(),
        near(&found),
        near(truth)
    );
}

//! Captures that were opened together.

use std::rc::Rc;

use crate::code::embedded;
use crate::dataset::Dataset;
use crate::recording::Recording;

/// What tells a capture from the others, in words that may be shown.
#[derive(Clone, Default)]
pub struct Run {
    /// Its number, and a name such as `2: web/perf.data`. Absent for a capture that is alone.
    pub name: Option<(u32, String)>,
    /// The number of its host's first run, and the host's name.
    pub host: Option<(u32, String)>,
}

impl Recording {
    pub fn host(&self) -> Option<&str> {
        self.header
            .features
            .hostname
            .as_deref()
            .filter(|it| !it.is_empty())
    }
}

impl Dataset {
    /// The same files with one of their runs as the capture.
    pub fn of_run(&self, run: usize) -> Option<Self> {
        let (_, recording) = self.runs.get(run)?;
        Some(Self {
            recording: Some(recording.clone()),
            library: self.library.with_embedded(embedded(recording)),
            ..self.clone()
        })
    }

    /// The place of the capture among the runs, if it is one of them.
    pub fn shown_run(&self) -> Option<usize> {
        let shown = self.recording.as_ref()?;
        self.runs.iter().position(|it| Rc::ptr_eq(shown, &it.1))
    }

    /// `2: web/perf.data`
    pub fn run_name(&self, run: usize) -> String {
        format!(
            "{run}: {}",
            self.library.redaction().path(&self.runs[run].0)
        )
    }

    /// The capture as a run. A report has a number in place of the host's name.
    pub fn run(&self) -> Run {
        let host = |host: &str| {
            let first = self
                .runs
                .iter()
                .position(|it| it.1.host() == Some(host))
                .unwrap_or(0);
            let name = if self.hides_quotes {
                format!("host {first}")
            } else {
                host.to_owned()
            };
            (first as u32, name)
        };
        Run {
            name: self.shown_run().map(|run| (run as u32, self.run_name(run))),
            host: self.recording.as_ref().and_then(|it| it.host()).map(host),
        }
    }
}

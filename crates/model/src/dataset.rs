//! What is open: the main capture with the files that explain it, or the baseline with its own.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use symbols::{Library, Redaction};

use crate::counts::Counts;
use crate::diagnosis::Diagnosis;
use crate::recording::Recording;

/// A copy is cheap, and shares the records and the binaries.
#[derive(Clone, Default)]
pub struct Dataset {
    pub recording: Option<Rc<Recording>>,
    /// Where several captures were dropped together: each with its path. `recording` is one of them, or all [joined](Self::joined).
    pub runs: Vec<(String, Rc<Recording>)>,
    pub counts: Option<Rc<Counts>>,
    /// The cores that are known, with those of vendors' files.
    pub catalog: pmu::Catalog,
    /// From a `/proc/cpuinfo` that was dropped on its own.
    pub cpuinfo: Vec<(u32, pmu::Midr)>,
    /// With its file's name.
    pub diagnosis: Option<(String, Diagnosis)>,
    pub library: Library,
    /// The load bias of binaries by path, for captures without mappings.
    pub biases: BTreeMap<String, u64>,
    /// The names of the files other than the capture.
    pub files: Vec<String>,
    /// Whether lines that are quoted from a dump are left out.
    pub hides_quotes: bool,
    /// Whether the library is that of a capture that has been closed to make room for the next.
    pub is_left_over: bool,
}

impl Dataset {
    pub fn has_data(&self) -> bool {
        self.recording.is_some() || self.counts.is_some() || self.diagnosis.is_some()
    }

    /// The same files, giving only the text that `redaction` lets through.
    #[must_use]
    pub fn redacted(&self, redaction: &Arc<Redaction>) -> Self {
        Self {
            library: self.library.redacted(redaction),
            hides_quotes: true,
            ..self.clone()
        }
    }

    /// What the reader of the dump had to say.
    pub fn dump_notes(&self) -> Vec<counters::Note> {
        let notes = self.counts.iter().flat_map(|it| &it.dump.notes);
        let mut files = self.counts.iter().flat_map(|it| &it.dump.runs);
        let first = files.next().map(|run| &run.file);
        let has_several = files.any(|run| Some(&run.file) != first);
        let note = |note: &counters::Note| match self.hides_quotes {
            true => note.without_quotes(),
            false if has_several && !note.file.is_empty() => counters::Note {
                message: format!("{}: {}", note.file, note.message),
                ..note.clone()
            },
            false => note.clone(),
        };
        notes.map(note).collect()
    }

    /// The names of the capture, the dump and the doctor's report.
    pub fn names(&self) -> Vec<String> {
        let names = [
            self.recording.as_ref().map(|it| &it.name),
            self.counts.as_ref().map(|it| &it.name),
            self.diagnosis.as_ref().map(|it| &it.0),
        ];
        let mut names: Vec<String> = names.into_iter().flatten().cloned().collect();
        names.dedup();
        names
    }

    /// Whether `synth` wrote the capture or the dump.
    pub fn is_synthetic(&self) -> bool {
        self.recording.iter().any(|it| it.is_synthetic())
            || self.counts.iter().any(|it| it.dump.is_synthetic)
    }

    /// The bytes that its records take.
    pub fn heap_size(&self) -> usize {
        let size = |recording: &Rc<Recording>| {
            let profiles = recording.profiles.iter().map(|it| it.heap_size());
            profiles.sum::<usize>() + recording.user_parts.copies.heap_size()
        };
        match self.runs.is_empty() {
            true => self.recording.as_ref().map_or(0, size),
            false => self.runs.iter().map(|it| size(&it.1)).sum(),
        }
    }
}

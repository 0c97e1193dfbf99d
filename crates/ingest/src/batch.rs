//! What the files of one drop have given so far.

use crate::builder::Preview;
use crate::loader::Loader;
use crate::paperwork::is_paperwork;
use crate::recognise::Whole;
use counters::Dump;
use model::Recording;
use pmu::Midr;
use units::Diagnostic;

struct Capture {
    path: String,
    loader: Box<dyn Loader>,
    size: u64,
    files: usize,
}

/// What the files of a drop have given so far.
#[derive(Default)]
pub struct Batch {
    pub forced_format: Option<String>,
    pub memory_limit: usize,
    /// Whether several captures are kept, as runs.
    pub takes_runs: bool,
    /// The captures before the one that is being read, with their paths.
    earlier: Vec<(String, Recording)>,
    /// Bytes as they were dropped, and as gzip gave them.
    pub received: u64,
    pub(crate) inflated: u64,
    capture: Option<Capture>,
    pub(crate) early_parts: Vec<(String, Vec<u8>)>,
    /// Each with its path, and when it was last modified in seconds since 1970.
    pub wholes: Vec<(Whole, String, Vec<u8>, Option<u64>)>,
    /// The same for binaries that stay on the disk.
    pub(crate) stored: Vec<(String, symbols::Elf, Option<u64>)>,
    pub texts: Texts,
    pub refusals: Vec<String>,
    /// Files of no known kind, of which a folder has many.
    pub unknown: Vec<String>,
    /// The same for a folder's READMEs and the like.
    pub paperwork: Vec<String>,
    /// Containers that broke off.
    pub faults: Vec<String>,
    /// Once it is taken: whether its dump joined the open one.
    pub is_further_pass: bool,
    /// Or whether it replaced one from what seems the same machine.
    pub keeps_core: bool,
}

/// What the text files of a drop held.
#[derive(Default)]
pub struct Texts {
    /// Each with its path and size.
    pub(crate) dumps: Vec<(String, u64, Dump)>,
    /// From a saved `/proc/cpuinfo`, with its path.
    pub cpuinfo: Option<(String, Vec<(u32, Midr)>)>,
}

impl Batch {
    /// Whether it has files other than captures and dumps.
    pub fn has_files(&self) -> bool {
        !self.wholes.is_empty() || !self.stored.is_empty() || self.texts.cpuinfo.is_some()
    }

    pub fn refuse(&mut self, path: &str, why: &str) {
        self.refusals.push(format!("{path}: {why}."));
    }

    pub(crate) fn unknown(&mut self, path: &str, why: &str) {
        let list = if is_paperwork(path) {
            &mut self.paperwork
        } else {
            &mut self.unknown
        };
        list.push(format!("{path}: {why}."));
    }

    pub(crate) fn broken(&mut self, path: &str, fault: &str) {
        self.faults.push(format!(
            "{}: {fault}, so whatever followed is missing. Copy the file again.",
            symbols::file_name(path)
        ));
    }

    /// How many bytes of a capture have been read.
    pub fn capture_size(&self) -> u64 {
        self.capture.as_ref().map_or(0, |capture| capture.size)
    }

    pub fn capture_heap_size(&self) -> usize {
        (self.capture.as_ref()).map_or(0, |capture| capture.loader.heap_size())
    }

    pub fn preview(&self, bins: u32) -> Option<Preview> {
        self.capture.as_ref()?.loader.preview(bins)
    }

    /// Whether this becomes the drop's capture. The first one does, and any further run, except that perf's backup yields to its successor.
    pub(crate) fn begin_capture(&mut self, path: &str, loader: Box<dyn Loader>) -> bool {
        // The parts of a `--threads` capture would not know their own.
        let is_run = |path: &str| !path.ends_with(".old") && symbols::file_name(path) != "data";
        if self.takes_runs
            && is_run(path)
            && self.early_parts.is_empty()
            && self
                .capture
                .as_ref()
                .is_some_and(|it| is_run(&it.path) && !it.loader.takes_more_files())
        {
            self.memory_limit = self.memory_limit.saturating_sub(self.capture_heap_size());
            let finished = self.take_recording();
            self.earlier.extend(finished);
        }
        let mut passed_over = Some(Capture {
            path: path.to_owned(),
            loader,
            size: 0,
            files: 0,
        });
        let begins = self
            .capture
            .as_ref()
            .is_none_or(|capture| capture.path.ends_with(".old"));
        if begins {
            std::mem::swap(&mut self.capture, &mut passed_over);
        }
        if let Some(other) = passed_over {
            self.refuse(
                &other.path,
                "only one capture opens at a time here; use Compare for a second, or auxscope query for many",
            );
        }
        begins
    }

    pub(crate) fn takes_parts(&self) -> bool {
        self.capture
            .as_ref()
            .is_some_and(|capture| capture.loader.takes_more_files())
    }

    /// Runs a step of the capture's loader, and gives the capture up if it fails.
    fn step(&mut self, step: impl FnOnce(&mut Capture) -> Result<(), String>) -> bool {
        if let Some(Err(why)) = self.capture.as_mut().map(step)
            && let Some(capture) = self.capture.take()
        {
            self.refuse(&capture.path, &why);
        }
        self.capture.is_some()
    }

    pub(crate) fn push_capture(&mut self, bytes: &[u8]) -> bool {
        let limit = self.memory_limit;
        self.step(|capture| {
            capture.size += bytes.len() as u64;
            capture.loader.limit_memory(limit);
            capture.loader.push(bytes)
        })
    }

    pub(crate) fn end_capture_file(&mut self) {
        self.step(|capture| {
            capture.files += 1;
            capture.loader.end_file()
        });
    }

    /// Finishes the drop's captures.
    pub(crate) fn take_recordings(&mut self) -> Vec<(String, Recording)> {
        let last = self.take_recording();
        std::mem::take(&mut self.earlier)
            .into_iter()
            .chain(last)
            .collect()
    }

    fn take_recording(&mut self) -> Option<(String, Recording)> {
        for (path, bytes) in std::mem::take(&mut self.early_parts) {
            if self.takes_parts() {
                self.push_capture(&bytes);
                self.end_capture_file();
            } else {
                self.refuse(&path, "this looks like one part of a perf record --threads capture; open its whole folder");
            }
        }
        let capture = self.capture.take()?;
        let mut recording = Recording {
            name: symbols::file_name(&capture.path).to_owned(),
            size: capture.size,
            ..Recording::default()
        };
        if capture.files == 1 && capture.loader.takes_more_files() {
            recording.diagnostics.push(Diagnostic::data_loss(
                "This is only the header of a perf record --threads capture. Its samples are in the data.N files beside it; open the whole folder.",
            ));
        }
        capture.loader.finish(&mut recording);
        recording
            .diagnostics
            .extend(self.faults.drain(..).map(Diagnostic::data_loss));
        Some((capture.path, recording))
    }
}

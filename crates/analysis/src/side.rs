//! What is open: the main capture with the files that explain it, or the baseline with its own.

use std::collections::BTreeMap;

use symbols::Library;

use crate::diagnosis::Diagnosis;
use crate::load::{Batch, Whole};
use crate::recording::Recording;

#[derive(Default)]
pub struct Side {
    pub recording: Option<Recording>,
    /// With its file's name.
    pub diagnosis: Option<(String, Diagnosis)>,
    pub library: Library,
    /// The load bias of binaries by path, for captures without mappings.
    pub biases: BTreeMap<String, u64>,
    /// The names of the files other than the capture.
    pub files: Vec<String>,
}

impl Side {
    pub fn has_data(&self) -> bool {
        self.recording.is_some() || self.diagnosis.is_some()
    }

    /// Takes in a drop, and returns whether it brought a capture or dump.
    ///
    /// One that does replaces all that is open, since the binaries of one run may not be those of the next.
    /// Binaries that were dropped while nothing was open wait for their capture.
    pub fn take(&mut self, batch: &mut Batch, notices: &mut Vec<String>) -> bool {
        let new = Self {
            recording: batch.take_recording(),
            diagnosis: take_diagnosis(batch),
            ..Self::default()
        };
        let replaces = new.has_data();
        if replaces && self.has_data() {
            *self = new;
        } else if replaces {
            *self = Self {
                library: std::mem::take(&mut self.library),
                files: std::mem::take(&mut self.files),
                ..new
            };
        }
        if let Some(recording) = self.recording.as_ref().filter(|_| replaces) {
            self.library.embedded = crate::code::embedded(recording);
        }
        let mut added = 0;
        for (kind, path, bytes) in std::mem::take(&mut batch.wholes) {
            let outcome = match kind {
                Whole::Diagnosis => Err("only one doctor's report is shown at a time".to_owned()),
                Whole::Symbols => self
                    .library
                    .add(&path, bytes)
                    .map(drop)
                    .map_err(|error| error.to_string()),
            };
            match outcome {
                Ok(()) => {
                    self.files.push(symbols::file_name(&path).to_owned());
                    added += 1;
                }
                Err(why) => batch.refuse(&path, &why),
            }
        }
        if added > 0 && !self.has_data() {
            notices.push(format!(
                "Kept {} for symbols and source. Now open the capture.",
                report::format::counted(added, "file")
            ));
        }
        replaces
    }
}

fn take_diagnosis(batch: &mut Batch) -> Option<(String, Diagnosis)> {
    let index = batch
        .wholes
        .iter()
        .position(|(kind, ..)| *kind == Whole::Diagnosis)?;
    let (_, path, bytes) = batch.wholes.remove(index);
    let diagnosis = Diagnosis::parse(&bytes).inspect_err(|why| batch.refuse(&path, why));
    Some((symbols::file_name(&path).to_owned(), diagnosis.ok()?))
}

//! Source files, found by the end of their path.

use std::collections::HashMap;

use units::order;

use crate::file_name;
use crate::redaction::Redaction;

const EXTENSIONS: &str = "c h cc cp cpp cxx c++ hh hpp hxx h++ inc inl ipp tcc def cu cuh rs go zig d s asm swift \
                          m mm f for f77 f90 f95 f03 f08 adb ads nim ispc ml hs pyx y l";

/// A dropped source file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Source {
    /// The path it was dropped under.
    pub path: String,
    /// Its text.
    pub text: String,
    /// Of its bytes as they came.
    checksum: [u8; 16],
    /// In seconds since 1970.
    modified: Option<u64>,
}

/// What a binary tells of the source file that it was compiled from.
#[derive(Debug, Clone, Default)]
pub struct Compiled {
    /// Those of all files of that name in its compilation unit.
    pub(crate) checksums: Vec<[u8; 16]>,
    /// The binary's date, in seconds since 1970.
    pub(crate) built: Option<u64>,
}

/// Whether a source file is the one that was compiled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    /// Its checksum agrees, or nothing tells.
    Accepted,
    /// There is no checksum, and it is dated later than the binary. A copy or a checkout does that too.
    Newer,
    /// Its checksum differs.
    Other,
}

impl Source {
    /// Judges it by checksum, else by date. Other line endings make no other version.
    pub fn version(&self, compiled: &Compiled) -> Version {
        /// Files that were copied together may be dated so many seconds apart.
        const TOGETHER: u64 = 2;
        if compiled.checksums.is_empty() {
            let dates = self.modified.zip(compiled.built);
            return match dates.is_some_and(|(own, built)| own.saturating_sub(built) > TOGETHER) {
                true => Version::Newer,
                false => Version::Accepted,
            };
        }
        let unix = self.text.replace("\r\n", "\n");
        let converted = [&unix, &unix.replace('\n', "\r\n")].map(|text| md5::compute(text).0);
        let mut own = converted.iter().chain([&self.checksum]);
        match own.any(|checksum| compiled.checksums.contains(checksum)) {
            true => Version::Accepted,
            false => Version::Other,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct Sources(HashMap<String, Vec<Source>>);

pub(crate) fn is_source(path: &str) -> bool {
    let extension = file_name(path)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension);
    EXTENSIONS
        .split(' ')
        .any(|known| known.eq_ignore_ascii_case(extension))
}

fn components(path: &str) -> Vec<&str> {
    let mut kept = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(part),
        }
    }
    kept
}

/// How many trailing components two paths share.
pub(crate) fn shared_suffix(a: &str, b: &str) -> usize {
    components(a)
        .iter()
        .rev()
        .zip(components(b).iter().rev())
        .take_while(|(a, b)| a == b)
        .count()
}

impl Sources {
    /// Those that may be shown, under the paths that redacted DWARF has for them.
    pub fn redacted(&self, redaction: &Redaction) -> Self {
        let mut all: Vec<&Source> = self.0.values().flatten().collect();
        all.retain(|_| !redaction.hidden().source);
        order::sort_by_key(&mut all, |source| &source.path);
        let mut shown = Self::default();
        for source in all {
            let path = redaction.source_path(&source.path);
            shown.insert(Source {
                path,
                ..source.clone()
            });
        }
        shown
    }

    pub fn add(&mut self, path: &str, bytes: &[u8], modified: Option<u64>) {
        let text = String::from_utf8_lossy(bytes)
            .trim_start_matches('\u{feff}')
            .to_owned();
        self.insert(Source {
            path: path.to_owned(),
            text,
            checksum: md5::compute(bytes).0,
            modified,
        });
    }

    fn insert(&mut self, source: Source) {
        let namesakes = self
            .0
            .entry(file_name(&source.path).to_owned())
            .or_default();
        namesakes.retain(|known| known.path != source.path);
        namesakes.push(source);
    }

    pub fn find(&self, path: &str) -> Vec<&Source> {
        let namesakes = self.0.get(file_name(path)).map_or(&[][..], Vec::as_slice);
        let longest = namesakes
            .iter()
            .map(|source| shared_suffix(&source.path, path))
            .max();
        let mut best: Vec<_> = namesakes
            .iter()
            .filter(|source| Some(shared_suffix(&source.path, path)) == longest)
            .collect();
        best.dedup_by(|a, b| a.text == b.text);
        best
    }
}

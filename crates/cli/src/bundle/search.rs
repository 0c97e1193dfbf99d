//! The places where binaries and their debug files may lie.

use std::fs::File;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use object::{Object, ReadCache};
use perfdata::BuildId;

use crate::elf;

/// Where to look for binaries.
#[derive(Default, clap::Args)]
#[group(skip)]
pub struct Search {
    /// Also look for binaries under this folder, as if it were /
    #[arg(long, value_name = "DIR")]
    pub(super) symfs: Vec<PathBuf>,
    /// perf's build-id cache [default: ~/.debug]
    #[arg(long, value_name = "DIR")]
    buildid_dir: Option<PathBuf>,
    /// Also take the source files under this folder, to show beside the code
    #[arg(long, value_name = "DIR")]
    pub(super) sources: Vec<PathBuf>,
}

/// A path from a capture, made safe to join to a folder or to unpack.
pub(super) fn relative(path: &str) -> PathBuf {
    Path::new(path)
        .components()
        .filter(|part| matches!(part, Component::Normal(_)))
        .collect()
}

/// Such as `.build-id/ab/cdef`. Older recorders pad a short id with zeros, which its path lacks.
fn id_paths(id: BuildId) -> impl Iterator<Item = String> {
    let hex = id.to_string();
    let lengths = [hex.len(), 32, 16].into_iter().filter(move |&length| {
        id.to_string()
            .get(length..)
            .is_some_and(|rest| rest.bytes().all(|digit| digit == b'0'))
    });
    lengths.map(move |length| format!(".build-id/{}/{}", &hex[..2], &hex[2..length]))
}

pub(super) fn has_id(path: &Path, id: BuildId) -> bool {
    elf::identify_file(path)
        .flatten()
        .is_some_and(|own| id.matches(own.as_bytes()))
}

impl Search {
    /// Fails if a folder that was named cannot be read.
    pub fn check(&self) -> Result<()> {
        for folder in self
            .symfs
            .iter()
            .chain(&self.buildid_dir)
            .chain(&self.sources)
        {
            let found = folder.metadata();
            found.with_context(|| format!("cannot read {}", folder.display()))?;
        }
        Ok(())
    }

    /// `path` under each folder that stands for `/`.
    pub(super) fn rooted(&self, path: &str) -> impl Iterator<Item = PathBuf> {
        self.symfs
            .iter()
            .map(PathBuf::as_path)
            .chain([Path::new("/")])
            .map(|root| root.join(relative(path)))
    }

    /// The entries of perf's cache for an id. The oldest caches hold the file in place of a folder.
    pub(super) fn cached(&self, id: BuildId, name: &str) -> impl Iterator<Item = PathBuf> {
        let cache = self
            .buildid_dir
            .clone()
            .or_else(|| Some(Path::new(&std::env::var_os("HOME")?).join(".debug")));
        let entries = id_paths(id).filter_map(move |path| Some(cache.as_ref()?.join(path)));
        entries.map(move |entry| {
            if entry.is_dir() {
                entry.join(name)
            } else {
                entry
            }
        })
    }

    /// The separate debug file of a binary: by build id, else by the name that the binary gives.
    pub(super) fn debug_file(&self, binary: &Path, mapped: &str, id: BuildId) -> Option<PathBuf> {
        let by_id = id_paths(id).flat_map(|path| {
            self.rooted(&format!("usr/lib/debug/{path}.debug"))
                .collect::<Vec<_>>()
        });
        by_id
            .chain(self.cached(id, "debug"))
            .find(|path| path != binary && has_id(path, id))
            .or_else(|| {
                let data = ReadCache::new(File::open(binary).ok()?);
                let link =
                    str::from_utf8(object::File::parse(&data).ok()?.gnu_debuglink().ok()??.0)
                        .ok()?;
                let folder = Path::new(mapped).parent()?.display();
                let places = [
                    format!("{folder}/{link}"),
                    format!("{folder}/.debug/{link}"),
                    format!("usr/lib/debug/{folder}/{link}"),
                ];
                places
                    .iter()
                    .flat_map(|place| self.rooted(place))
                    .find(|path| path != binary && has_id(path, id))
            })
    }
}

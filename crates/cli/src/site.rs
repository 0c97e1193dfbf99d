//! The viewer's files. A release build carries them; a debug build in a clone reads
//! `dist/`, so that a change to the page needs no new companion. `AUXSCOPE_SITE` names a folder
//! to read in place of either.

use std::io::Read;
use std::ops::Range;
use std::path::{Component, Path};
use std::sync::LazyLock;

use anyhow::{Context, Result};

/// All files as one xz stream: gzip, or a stream for each, would not fit the static companion's 12 MB.
static PACKED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/site.xz"));
static UNPACKED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (mut decoder, mut bytes) = (lzma_rust2::XzReader::new(PACKED, false), Vec::new());
    decoder.read_to_end(&mut bytes).expect("the build wrote it");
    bytes
});
/// Each path with its part of those.
const CARRIED: &[(&str, Range<usize>)] = include!(concat!(env!("OUT_DIR"), "/site.rs"));
/// Why `cargo install` could not build them, if it tried.
const FAULT: &str = include_str!(concat!(env!("OUT_DIR"), "/site-fault.txt"));

/// The file at a path such as `index.html`.
pub fn file(path: &str) -> Option<Vec<u8>> {
    let own = (cfg!(debug_assertions) && CARRIED.is_empty())
        .then_some(concat!(env!("CARGO_MANIFEST_DIR"), "/../../dist"));
    if let Some(folder) = std::env::var_os("AUXSCOPE_SITE").or(own.map(Into::into)) {
        let mut parts = Path::new(path).components();
        let inside = parts.all(|part| matches!(part, Component::Normal(_)));
        return inside.then(|| std::fs::read(Path::new(&folder).join(path)).ok())?;
    }
    let (_, part) = CARRIED.iter().find(|(name, _)| *name == path)?;
    Some(UNPACKED[part.clone()].to_vec())
}

/// `index.html`, or how to get a copy that has it.
pub fn index() -> Result<Vec<u8>> {
    let why = match FAULT {
        "" => String::new(),
        fault => format!(". Building it failed with:\n{fault}"),
    };
    file("index.html").with_context(|| format!(
        "this copy has no viewer inside; in a clone of the repository, `./x install` builds one that has, or set AUXSCOPE_SITE to a folder with the site{why}"
    ))
}

//! The runs among some files and folders, each with the files that go with it.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use views::FileKind;

use crate::output::kind_of;

/// Folders are searched this deep, which also ends a circle of links.
const DEEPEST: usize = 16;

#[derive(Clone)]
pub struct Run {
    pub path: PathBuf,
    /// Its path within the folder that was named, or else as it was named.
    pub name: String,
    /// [`FileKind::Other`] where its start does not tell, as when a program's output comes before a dump.
    pub kind: FileKind,
    /// Binaries, sources and the like: those beside it, and those in the folders above it.
    pub companions: Vec<PathBuf>,
}

impl Run {
    pub fn files(&self) -> Vec<PathBuf> {
        [std::slice::from_ref(&self.path), &self.companions].concat()
    }

    pub fn is_capture(&self) -> bool {
        matches!(self.kind, FileKind::Capture | FileKind::Bundle)
    }
}

/// `perf record --threads` and `--kcore` write one capture as a folder.
pub fn is_folder_of_runs(path: &Path) -> bool {
    path.is_dir() && kind_of(&path.join("data")) != FileKind::Capture
}

/// A tar archive beside one capture is taken for its binaries.
pub fn are_several_captures(runs: &[Run]) -> bool {
    let count = |kind| runs.iter().filter(|it| it.kind == kind).count();
    count(FileKind::Capture) > 1 || count(FileKind::Capture) == 0 && count(FileKind::Bundle) > 1
}

/// The runs, if there are several captures. A folder beside one that is named is there for its binaries.
pub fn several_captures(paths: &[PathBuf]) -> Option<Vec<Run>> {
    let runs = find(paths).ok().filter(|it| are_several_captures(it))?;
    let named =
        (paths.iter()).filter(|path| runs.iter().any(|it| it.is_capture() && it.path == **path));
    (named.count() != 1).then_some(runs)
}

/// In the order given, and within a folder by name. `FILE.old` is none beside `FILE`.
pub fn find(paths: &[PathBuf]) -> Result<Vec<Run>> {
    for path in paths.iter().filter(|it| *it != Path::new("-")) {
        path.metadata()
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    let root = match paths {
        [only] if is_folder_of_runs(only) => only,
        _ => Path::new(""),
    };
    let is_replaced = |path: &&PathBuf| {
        path.extension().is_some_and(|it| it == "old") && paths.contains(&path.with_extension(""))
    };
    let (mut runs, _) = among(
        paths
            .iter()
            .filter(|it| !is_replaced(it))
            .cloned()
            .collect(),
        0,
    )?;
    for run in &mut runs {
        run.name = run
            .path
            .strip_prefix(root)
            .unwrap_or(&run.path)
            .to_string_lossy()
            .into_owned();
    }
    Ok(runs)
}

/// The runs, and the companions that they share.
fn among(entries: Vec<PathBuf>, depth: usize) -> Result<(Vec<Run>, Vec<PathBuf>)> {
    let (mut runs, mut companions) = (Vec::new(), Vec::new());
    for path in entries {
        if !is_folder_of_runs(&path) {
            match if path.is_dir() {
                FileKind::Capture
            } else {
                kind_of(&path)
            } {
                FileKind::Supporting => companions.push(path),
                kind => runs.push(Run {
                    path,
                    name: String::new(),
                    kind,
                    companions: Vec::new(),
                }),
            }
        } else if depth < DEEPEST {
            let (inner, shared) = among(list(&path)?, depth + 1)?;
            if inner.iter().all(|it| it.kind == FileKind::Other) {
                companions.extend(shared);
            }
            runs.extend(inner);
        }
    }
    // A companion such as `a.data.kallsyms` is that of `a.data` alone.
    let captures = runs.iter().enumerate().filter(|it| it.1.is_capture());
    let captures = HashMap::<_, _>::from_iter(captures.map(|(at, run)| (run.path.clone(), at)));
    let owners = Vec::from_iter(
        companions
            .iter()
            .map(|it| captures.get(&it.with_extension("")).copied()),
    );
    for (at, run) in runs
        .iter_mut()
        .enumerate()
        .filter(|it| it.1.kind != FileKind::Other)
    {
        // A nearer file takes the place of its namesake.
        let nearer = HashSet::<_>::from_iter(
            run.companions
                .iter()
                .map(|it| it.file_name().map(ToOwned::to_owned)),
        );
        let own = companions
            .iter()
            .zip(&owners)
            .filter(|it| it.1.is_none_or(|owner| owner == at));
        let is_new = |path: &&PathBuf| !nearer.contains(&path.file_name().map(ToOwned::to_owned));
        run.companions
            .extend(own.map(|it| it.0).filter(is_new).cloned());
    }
    Ok((runs, companions))
}

/// Without hidden files, and without `FILE.old`, which is what a later recording replaced.
fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder
        .read_dir()
        .and_then(|all| all.map(|it| Ok(it?.path())).collect());
    let mut paths: Vec<PathBuf> =
        entries.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.retain(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.') && !name.ends_with(".old") && (path.is_file() || path.is_dir())
    });
    paths.sort_unstable();
    Ok(paths)
}

//! Output files and progress. Every file that a command writes is an [`Output`].

mod draft;
mod inputs;

use std::fs::{File, OpenOptions};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use views::FileKind;

#[cfg(any(target_os = "linux", target_os = "android"))]
pub use draft::is_ignored;
use draft::{Draft, DraftFolder};
pub use inputs::Inputs;
use inputs::identity;
pub use inputs::kind_of;

/// A new file that only its owner can read. It takes its name at [`commit`](Self::commit), so a
/// command that fails early leaves the earlier output where it was.
pub struct Output {
    pub file: File,
    path: PathBuf,
    kind: FileKind,
    /// Absent once committed, and for devices and pipes, which are written in place.
    draft: Option<Draft>,
}

/// A link, such as a redirected /dev/stdout, stays where it is.
fn target(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Where the file at `target` will be kept, if there is anything to keep.
fn backup(target: &Path) -> Option<PathBuf> {
    let is_kept = (target.metadata()).is_ok_and(|found| found.is_file() && found.len() > 0);
    is_kept.then(|| target.with_added_extension("old"))
}

/// What to call the measurement in a file that an output of this `kind` has no business replacing.
fn foreign_measurement(path: &Path, kind: FileKind) -> Option<&'static str> {
    match kind_of(path) {
        found if found == kind => None,
        FileKind::Capture => Some("a capture"),
        FileKind::Dump => Some("a counter dump"),
        FileKind::Bundle => Some("a bundle"),
        FileKind::Supporting | FileKind::Other => None,
    }
}

impl Output {
    /// For a command that measures, and handles signals itself.
    pub fn create(path: &Path, kind: FileKind) -> Result<Self> {
        if path == Path::new("-") {
            bail!("the output cannot go to standard output; give a file name");
        }
        let target = target(path);
        if let Some(old) = backup(&target)
            && let Some(what) = foreign_measurement(&old, kind)
        {
            bail!(
                "{} is {what}, and would be lost when {} takes its place; move it, or write to another file",
                old.display(),
                path.display()
            );
        }
        let open = || {
            if path.metadata().is_ok_and(|found| !found.is_file()) {
                return Ok((OpenOptions::new().write(true).open(path)?, None));
            }
            let (file, draft) = Draft::create(target.parent().unwrap_or(Path::new(".")))?;
            std::io::Result::Ok((file, Some(draft)))
        };
        let (file, draft) = open().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            file,
            path: target,
            kind,
            draft,
        })
    }

    /// For a command that makes one file from others. A signal ends it and leaves nothing behind.
    pub fn derive(path: &Path, kind: FileKind, inputs: &Inputs) -> Result<Self> {
        for path in [path.to_owned()].into_iter().chain(backup(&target(path))) {
            ensure!(
                !inputs.contains(&path),
                "{} is one of the inputs, and would be replaced; write to another file",
                path.display()
            );
        }
        #[cfg(unix)]
        {
            // Whoever redirected standard output to a file may hold it open, and reads no other.
            let stdout = same_file::Handle::stdout()?;
            if path.is_symlink() && identity(path).is_some_and(|file| file == stdout) {
                return Ok(Self {
                    file: stdout.as_file().try_clone()?,
                    path: path.into(),
                    kind,
                    draft: None,
                });
            }
            draft::delete_on_signal().context("cannot handle signals")?;
        }
        Self::create(path, kind)
    }

    /// Writes all of `text` or none of it, so that a full disk leaves no half of a number.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn append(&mut self, text: &str) -> std::io::Result<()> {
        use std::io::{Seek, SeekFrom, Write};
        let before = self.file.metadata()?.len();
        self.file.write_all(text.as_bytes()).inspect_err(|_| {
            _ = self.file.set_len(before);
            _ = self.file.seek(SeekFrom::Start(before));
        })
    }

    /// Gives the file its name, and keeps what had that name as `NAME.old`.
    pub fn commit(&mut self) -> Result<()> {
        let Some(draft) = self.draft.take() else {
            return Ok(());
        };
        let (path, old) = (&self.path, backup(&self.path));
        let replaced = foreign_measurement(path, self.kind);
        draft.persist(path, old.as_deref())?;
        if let Some((what, old)) = replaced.zip(old) {
            say(format!(
                "{} was {what}; it is now {}",
                path.display(),
                old.display()
            ));
        }
        Ok(())
    }
}

/// A new folder that only its owner can enter. It takes its name at [`commit`](Self::commit), whole or not at all.
pub struct OutputFolder {
    path: PathBuf,
    draft: DraftFolder,
}

impl OutputFolder {
    pub fn create(path: &Path) -> Result<Self> {
        let is_free = !path.exists() || path.read_dir().is_ok_and(|mut it| it.next().is_none());
        ensure!(
            is_free,
            "{} exists; remove it, or write to another folder",
            path.display()
        );
        #[cfg(unix)]
        draft::delete_on_signal().context("cannot handle signals")?;
        let path = target(path);
        let draft = DraftFolder::create(path.parent().unwrap_or(Path::new(".")))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path, draft })
    }

    /// Makes a file at a path within it.
    pub fn add(&self, path: &Path) -> std::io::Result<File> {
        self.draft.add(path)
    }

    pub fn commit(self) -> Result<()> {
        (self.draft.persist(&self.path))
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// A bar over `bytes`, or a plain status line. It shows only on a terminal and clears itself.
pub fn progress(message: impl Into<String>, bytes: Option<u64>) -> ProgressBar {
    let (bar, template) = match bytes {
        Some(bytes) => (
            ProgressBar::new(bytes),
            "{msg} {wide_bar} {bytes}/{total_bytes} {eta}",
        ),
        None => (ProgressBar::no_length(), "{msg}: {elapsed}, {bytes}"),
    };
    bar.with_style(ProgressStyle::with_template(template).expect("the templates are valid"))
        .with_message(message.into())
        .with_finish(ProgressFinish::AndClear)
}

/// Tells the user something on standard error. Names from files cannot steer the terminal, and a
/// terminal that has gone away does not stop a file from being finished.
pub fn say(message: impl AsRef<str>) {
    use std::io::Write;
    let text = message
        .as_ref()
        .replace(|c: char| c.is_control() && c != '\n', "\u{fffd}");
    _ = writeln!(std::io::stderr(), "auxscope: {text}");
}

//! Output files and progress.

use std::fs::{self, File, OpenOptions};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A new file that only its owner can read. It takes its name at [`commit`](Self::commit), so a
/// command that fails early leaves the earlier output where it was.
pub struct Output {
    pub file: File,
    path: PathBuf,
    /// Absent once committed, and for devices and pipes, which are written in place.
    draft: Option<tempfile::TempPath>,
}

impl Output {
    pub fn create(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            bail!("the output cannot go to standard output; give -o a file name");
        }
        // A link, such as a redirected /dev/stdout, stays where it is.
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let open = || {
            if path.metadata().is_ok_and(|found| !found.is_file()) {
                return Ok((OpenOptions::new().write(true).open(path)?, None));
            }
            let folder = target.parent().unwrap_or(Path::new("."));
            // Asked first, since tempfile's error would name a file that the user never heard of.
            folder.join(".").metadata()?;
            let draft = tempfile::NamedTempFile::with_prefix_in(".auxscope-", folder)?;
            let (file, draft) = draft.into_parts();
            std::io::Result::Ok((file, Some(draft)))
        };
        let (file, draft) = open().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            file,
            path: target,
            draft,
        })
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
        let (path, old) = (&self.path, self.path.with_added_extension("old"));
        if path.exists() {
            fs::rename(path, &old)
                .with_context(|| format!("cannot keep {} as {}", path.display(), old.display()))?;
        }
        draft
            .persist(path)
            .with_context(|| format!("cannot write {}", path.display()))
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

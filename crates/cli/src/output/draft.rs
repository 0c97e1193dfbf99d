//! A temporary file that a signal does not leave behind.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Every draft made so far. It is locked while one is made or renamed, so a signal waits for that.
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Only its owner can read it, and it is deleted when dropped.
pub struct Draft(tempfile::TempPath);

impl Draft {
    pub fn create(folder: &Path) -> io::Result<(File, Self)> {
        // Asked first, since tempfile's error would name a file that the user never heard of.
        folder.join(".").metadata()?;
        let mut drafts = drafts();
        let (file, path) =
            tempfile::NamedTempFile::with_prefix_in(".auxscope-", folder)?.into_parts();
        drafts.push(path.to_path_buf());
        Ok((file, Self(path)))
    }

    /// Takes the name `path`, after moving what has that name to `backup`, if one is given.
    pub fn persist(self, path: &Path, backup: Option<&Path>) -> anyhow::Result<()> {
        use anyhow::Context;
        let _drafts = drafts();
        if let Some(old) = backup {
            std::fs::rename(path, old)
                .with_context(|| format!("cannot keep {} as {}", path.display(), old.display()))?;
        }
        (self.0.persist(path)).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// The same for a folder.
pub struct DraftFolder(tempfile::TempDir);

impl DraftFolder {
    pub fn create(parent: &Path) -> io::Result<Self> {
        parent.join(".").metadata()?;
        let (mut drafts, mut builder) = (drafts(), tempfile::Builder::new());
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(".auxscope-").tempdir_in(parent)?;
        drafts.push(folder.path().to_owned());
        Ok(Self(folder))
    }

    /// Makes a file at a path within it. A signal waits for that, so nothing comes after the folder is deleted.
    pub fn add(&self, path: &Path) -> io::Result<File> {
        let (_drafts, path) = (drafts(), self.0.path().join(path));
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        File::create(path)
    }

    pub fn persist(self, path: &Path) -> io::Result<()> {
        let _drafts = drafts();
        std::fs::rename(self.0.path(), path).map(|()| drop(self.0.keep()))
    }
}

/// From now on, a signal that ends the process deletes the drafts first.
#[cfg(unix)]
pub fn delete_on_signal() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXFSZ};
    // Catching SIGXFSZ turns a limit on file size into an error of `write`.
    signal_hook::flag::register(SIGXFSZ, Default::default())?;
    let fatal = [SIGHUP, SIGINT, SIGQUIT, SIGTERM].into_iter();
    let mut signals = signal_hook::iterator::Signals::new(fatal.filter(|&it| !is_ignored(it)))?;
    std::thread::Builder::new().spawn(move || {
        for signal in signals.forever() {
            let drafts = drafts();
            (drafts.iter()).for_each(|path| {
                _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path))
            });
            _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    })?;
    Ok(())
}

/// Whether the parent asked for a signal to be ignored, as `nohup` does.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid sigaction, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

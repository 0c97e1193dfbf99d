//! A file on this machine as a [`Storage`].

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;

use symbols::Storage;

/// It is opened for each read, since a folder can have more binaries than a process may have open.
pub struct OnDisk {
    pub path: PathBuf,
    pub found: Metadata,
}

impl OnDisk {
    fn read_unchanged(&self, offset: u64, into: &mut [u8]) -> io::Result<()> {
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(offset))?;
        let outcome = file.read_exact(into);
        let version = |it: &Metadata| (it.len(), it.modified().ok());
        match version(&file.metadata()?) == version(&self.found) {
            true => outcome,
            false => Err(io::Error::other("it has changed since it was opened")),
        }
    }
}

impl Storage for OnDisk {
    fn size(&self) -> u64 {
        self.found.len()
    }

    fn read(&self, offset: u64, into: &mut [u8]) -> Result<(), String> {
        self.read_unchanged(offset, into)
            .map_err(|error| error.to_string())
    }
}

//! The local disk, for rows that do not fit in memory.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Spill(Arc<Path>);

impl Spill {
    /// The folder must exist.
    pub fn new(folder: PathBuf) -> Self {
        Self(folder.into())
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// It has no name, so its room is free once it is closed, also after a crash.
    pub fn file(&self) -> Result<File> {
        tempfile::tempfile_in(&self.0).map_err(|error| self.error(&error))
    }

    /// For a failure to write or read a file here.
    pub fn error(&self, error: &io::Error) -> Error {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let folder = self.0.display();
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Error::full(format!(
                "the disk of {folder} is full: {error}; give the TaskManagers more local disk, or use more of them"
            )),
            _ => Error::transient(format!("cannot use a temporary file in {folder}: {error}")),
        }
    }
}

impl Default for Spill {
    fn default() -> Self {
        Self::new(std::env::temp_dir())
    }
}

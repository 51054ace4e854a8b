//! A job's folder in the object store: the manifest log, the state files that it names, savepoints and archives.
//!
//! This crate knows nothing of what the files hold, and keeps no state of its own between calls.

mod archive;
mod cleanup;
mod copy;
mod error;
mod files;
mod folder;
mod format;
mod head;
mod log;
mod restore;
mod savepoint;
mod take;

pub use error::{Error, Result};
pub use files::{Upload, checksum_of};
pub use folder::Folder;
pub use head::{Head, RETAINED_CHECKPOINTS, state_files, stored_bytes};
pub use log::Appended;
pub use restore::{RestorePoint, Restoring, Start, split_checkpoint_id};
pub use savepoint::Listed;
pub use take::Take;

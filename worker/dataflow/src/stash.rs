//! Room in a job's checkpoint folder for output that its destination cannot hold back until the commit.
//!
//! Invariant: nothing but its sink deletes what is stashed.

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::prefix::PrefixStore;

use crate::Result;

#[derive(Clone, Debug)]
pub struct Stash {
    /// The URL of the checkpoint folder.
    pub folder: String,
    /// Opens any checkpoint folder by its URL, without I/O.
    pub open_folder: fn(&str) -> Result<Arc<dyn ObjectStore>>,
}

impl Stash {
    /// Within the checkpoint folder.
    pub const DIRECTORY: &str = "output";

    pub fn open(&self) -> Result<Arc<dyn ObjectStore>> {
        Ok(Arc::new(PrefixStore::new((self.open_folder)(&self.folder)?, Self::DIRECTORY)))
    }
}

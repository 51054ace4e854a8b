//! One small file in any store that can hold checkpoints.

use std::fmt;

use anyhow::anyhow;
use object_store::ObjectStoreExt;
use object_store::path::Path;
use weir_checkpoint::Folder;

use crate::{Result, invalid};

/// A file that is read and written whole, such as a model, on the local disk or in an object store. A store takes
/// its endpoint and credentials from the environment, as it does for checkpoints.
///
/// It is displayed as its URL. Reading and writing need a tokio runtime.
#[derive(Clone, Debug)]
pub struct Object {
    folder: Folder,
    name: Path,
}

impl Object {
    /// Takes a local path, or a URL such as `s3://bucket/folder/name`. Does no I/O.
    pub fn new(location: &str) -> Result<Self> {
        let unusable = |cause| invalid(format!("this is no place for a file: {cause}"));
        let url = Folder::url_of(location).map_err(unusable)?;
        let parts = url.rsplit_once('/').filter(|(folder, _)| folder.contains("://"));
        let (folder, name) =
            parts.ok_or_else(|| invalid(format!("{url} names no file; add a name to it")))?;
        Ok(Self {
            folder: Folder::open(&format!("{folder}/")).map_err(unusable)?,
            name: Path::from_url_path(name)?,
        })
    }

    /// All its bytes. Fails without reading them if they are more than `most_bytes`.
    pub async fn read(&self, most_bytes: u64) -> Result<Vec<u8>> {
        let failed = |error| anyhow!("cannot read {self}: {error}");
        let found = self.folder.store().get(&self.name).await.map_err(failed)?;
        if found.meta.size > most_bytes {
            return Err(invalid(format!(
                "{self} has more than {most_bytes} bytes; check that it is the right file"
            )));
        }
        Ok(found.bytes().await.map_err(failed)?.into())
    }

    /// Creates or replaces it in one step, so that a reader finds either all of the old bytes or all of these.
    pub async fn write(&self, bytes: Vec<u8>) -> Result<()> {
        let written = self.folder.store().put(&self.name, bytes.into()).await;
        written.map(drop).map_err(|error| anyhow!("cannot write {self}: {error}"))
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.folder.url(), self.name)
    }
}

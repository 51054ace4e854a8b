//! The archives that JobManagers leave in a job's folder, one for each run. This crate does not know their contents.

use bytes::Bytes;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStoreExt};

use crate::{Error, Folder, Result};

const DIRECTORY: &str = "history";
const ENDING: &str = ".json";
/// A job's folder keeps so many.
const KEPT: usize = 20;
/// `URL/NAMESPACE/NAME/history` is three levels below a cluster's checkpoint URL.
const DEEPEST: usize = 5;
const MOST_FOLDERS: usize = 100_000;
const MOST_BYTES: u64 = 128 << 20;

impl Folder {
    /// Replaces the earlier archive of this run. Names sort in the order in which runs start.
    pub async fn write_archive(&self, started_unix_ms: i64, run: &str, contents: Bytes) -> Result<()> {
        let path = Path::from_iter([DIRECTORY, &format!("{started_unix_ms:015}-{run}{ENDING}")]);
        self.store()
            .put(&path, contents.into())
            .await
            .map(drop)
            .map_err(|cause| self.no_archives("write", &cause))
    }

    /// Deletes the archives of all but the latest runs.
    pub async fn prune_archives(&self) -> Result<()> {
        let mut all = self.archives_in(&DIRECTORY.into()).await?;
        all.sort_by(|a, b| b.location.cmp(&a.location));
        for old in all.iter().skip(KEPT) {
            self.store().delete(&old.location).await.map_err(|cause| self.no_archives("delete", &cause))?;
        }
        Ok(())
    }

    /// Those of this folder's job, or of all jobs below it. It lists no job's state.
    pub async fn find_archives(&self) -> Result<Vec<ObjectMeta>> {
        let (mut found, mut unvisited) = (Vec::new(), vec![Path::default()]);
        for _ in 0..MOST_FOLDERS {
            let Some(folder) = unvisited.pop() else { return Ok(found) };
            let listed = self.store().list_with_delimiter(Some(&folder)).await;
            let inner = listed.map_err(|cause| self.no_archives("list", &cause))?.common_prefixes;
            let has = |name| inner.iter().find(|it| it.filename() == Some(name));
            if let Some(history) = has(DIRECTORY) {
                found.extend(self.archives_in(history).await?);
            }
            // A namespace may have jobs of these names, and then they are folders of folders.
            let is_job = match has("log") {
                Some(log) => {
                    !self.store().list_with_delimiter(Some(log)).await.is_ok_and(|it| it.objects.is_empty())
                }
                None => false,
            };
            if !is_job && folder.parts().count() < DEEPEST {
                unvisited.extend(inner);
            }
        }
        Err(Error::Invalid(format!(
            "{} holds more than {MOST_FOLDERS} folders; name one below it",
            self.url()
        )))
    }

    pub async fn read_archive(&self, archive: &ObjectMeta) -> Result<Bytes> {
        if archive.size > MOST_BYTES {
            return Err(Error::Invalid(format!(
                "{} is too large to be an archive; delete it",
                archive.location
            )));
        }
        let read = async { self.store().get(&archive.location).await?.bytes().await };
        read.await.map_err(|cause| self.no_archives("read", &cause))
    }

    async fn archives_in(&self, directory: &Path) -> Result<Vec<ObjectMeta>> {
        let listed = self.store().list_with_delimiter(Some(directory)).await;
        let mut objects = listed.map_err(|cause| self.no_archives("list", &cause))?.objects;
        objects.retain(|object| {
            let name = object.location.filename().and_then(|name| name.strip_suffix(ENDING)?.split_once('-'));
            name.is_some_and(|(started, _)| started.parse::<u64>().is_ok())
        });
        Ok(objects)
    }

    fn no_archives(&self, verb: &str, cause: &object_store::Error) -> Error {
        Error::Unavailable(format!("cannot {verb} the archives in {}: {cause}", self.url()))
    }
}

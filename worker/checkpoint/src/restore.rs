//! Finds what a restore names, and brings it into the job's own folder.
//!
//! Invariant: the origin is only read, and the job's log is not written. The copies are named for the epoch
//! after the newest entry's, which no clean-up reaches until someone has fenced that entry. So the fence that
//! starts this epoch, if it is confirmed, finds them all; and if another comes first, they are garbage.
//!
//! A copy ends with a note of what was copied. A restarted JobManager goes by that note, since the
//! checkpoint that an id or a time meant may be gone from the origin by then.

use std::time::Duration;

use weir_proto::launch::{Restore, RestoreFrom};
use weir_proto::manifest::Savepoint;
use xxhash_rust::xxh3::xxh3_128;

use crate::cleanup::{IMPORTED, STATE};
use crate::copy::OUTPUT;
use crate::savepoint::SAVED_OUTPUT;
use crate::{Error, Folder, Head, Result};

/// A savepoint's origin may be gone, or out of reach, and the restore does without it.
const ORIGIN_PATIENCE: Duration = Duration::from_secs(10);

/// Where a restore starts the job.
#[derive(Clone, Debug)]
pub enum Start {
    Fresh,
    /// Whichever checkpoint of the job's own folder is the newest at the fence.
    Newest,
    Stored(Box<RestorePoint>),
}

#[derive(Clone, Debug)]
pub struct RestorePoint {
    /// Without the output that the origin is known to have committed.
    pub savepoint: Savepoint,
    /// The origin's folder still lists the rest of that output, so a job that runs there will commit it.
    pub origin_owes_output: bool,
    /// The folder with the files, until they have been imported.
    pub files_in: Option<Folder>,
}

/// One JobManager's try at one restore.
#[derive(Clone, Debug)]
pub struct Restoring {
    pub restore: Restore,
    pub process: String,
    /// The epoch that the fence is to start.
    pub epoch: u64,
}

impl Restoring {
    fn prefix(&self) -> String {
        format!("{}-{IMPORTED}-", self.epoch)
    }

    fn note(&self) -> String {
        let key = xxh3_128(format!("{}\n{}", self.process, self.restore.token).as_bytes());
        format!("{STATE}/{}{key:032x}", self.prefix())
    }
}

impl Folder {
    /// Called on the job's own folder. Copies nothing.
    pub async fn locate(&self, restoring: &Restoring) -> Result<Start> {
        let (files_in, mut savepoint) =
            match (&restoring.restore.from, self.read_manifest(&restoring.note()).await?) {
                (RestoreFrom::Fresh, _) => return Ok(Start::Fresh),
                (_, Some(imported)) => (None, imported),
                (RestoreFrom::BeforeUnixMs(time), None) => {
                    let (folder, savepoint) = self.newest_before(*time).await?;
                    (Some(folder), savepoint)
                }
                (RestoreFrom::Url(location), None) => {
                    let (location, id) = split_checkpoint_id(location);
                    let origin = Folder::open(location)?;
                    if id.is_none() && origin.url() == self.url() {
                        return Ok(Start::Newest);
                    }
                    let savepoint = origin.find(id).await?;
                    (Some(origin), savepoint)
                }
            };
        let origin_owes_output = !savepoint.uncommitted.is_empty() && self.ask_origin(&mut savepoint).await;
        Ok(Start::Stored(Box::new(RestorePoint { savepoint, origin_owes_output, files_in })))
    }

    /// Called on the job's own folder. Safe to repeat.
    pub async fn import(&self, restoring: &Restoring, point: RestorePoint) -> Result<Start> {
        let RestorePoint { mut savepoint, origin_owes_output, files_in } = point;
        if let (Some(origin), Some(checkpoint)) = (files_in, savepoint.checkpoint.clone()) {
            let id = checkpoint.id;
            savepoint.checkpoint = match origin.copy_files(checkpoint, self, STATE, &restoring.prefix()).await
            {
                Ok(copy) => Some(copy),
                Err(error)
                    if origin.url() == savepoint.folder && origin.was_overtaken(id, &error).await? =>
                {
                    return Err(Error::Unavailable(format!(
                        "checkpoint {id} of {} was cleaned up while it was copied; if that recurs, stop the \
                         job that writes there, or restore from a savepoint",
                        origin.url()
                    )));
                }
                Err(error) => return Err(error),
            };
            if !savepoint.uncommitted.is_empty() && origin.url() != self.url() {
                let directory = if origin.read_savepoint().await?.is_some() { SAVED_OUTPUT } else { OUTPUT };
                origin.copy_output(directory, self, OUTPUT).await?;
            }
            savepoint = self.write_manifest(&restoring.note(), savepoint).await?;
        }
        Ok(Start::Stored(Box::new(RestorePoint { savepoint, origin_owes_output, files_in: None })))
    }

    /// The savepoint that this folder is, or its checkpoint `id`, or its newest.
    async fn find(&self, id: Option<u64>) -> Result<Savepoint> {
        let url = self.url();
        let (found, held) = match self.read_savepoint().await? {
            Some(savepoint) => {
                let held: Vec<u64> = savepoint.checkpoint.iter().map(|it| it.id).collect();
                (id.is_none_or(|id| held.contains(&id)).then_some(savepoint), held)
            }
            None => {
                let head = self.read_head().await?.unwrap_or_default();
                let checkpoint = id.map_or(head.latest(), |id| head.retained(id));
                let held = head.entry.checkpoints.iter().map(|it| it.id).collect();
                (checkpoint.map(|it| self.savepoint_of(&head, it.clone())), held)
            }
        };
        found.ok_or_else(|| match id {
            Some(id) if !held.is_empty() => {
                Error::Invalid(format!("{url} does not hold checkpoint {id}; choose one of {held:?}"))
            }
            _ => Error::Invalid(format!(
                "{url} holds neither a complete savepoint nor a checkpoint; check the URL with `weir checkpoints`"
            )),
        })
    }

    async fn newest_before(&self, unix_ms: i64) -> Result<(Folder, Savepoint)> {
        let mut candidates = Vec::new();
        for listed in self.savepoints().await? {
            // One that cannot be read may be the very one that is meant.
            candidates.extend(listed.manifest?.map(|savepoint| (listed.folder, savepoint)));
        }
        let head = self.read_head().await?.unwrap_or_default();
        let retained =
            head.entry.checkpoints.iter().map(|it| (self.clone(), self.savepoint_of(&head, it.clone())));
        let time = |it: &Savepoint| it.checkpoint.as_ref().map(|it| (it.completed_unix_ms, it.id));
        // Of two that are equal the last wins, and a savepoint is the one that cannot be overtaken.
        let early =
            retained.chain(candidates).filter(|(_, it)| time(it).is_some_and(|(time, _)| time < unix_ms));
        early.max_by_key(|(_, it)| time(it)).ok_or_else(|| {
            Error::Invalid(format!(
                "{} holds no checkpoint or savepoint from before that time; `weir checkpoints` lists those it has",
                self.url()
            ))
        })
    }

    /// Strikes the output that the savepoint's job has committed since. Returns whether that job could tell.
    async fn ask_origin(&self, savepoint: &mut Savepoint) -> bool {
        let origin =
            if savepoint.folder == self.url() { Ok(self.clone()) } else { Folder::open(&savepoint.folder) };
        let Ok(origin) = origin else { return false };
        let head: Option<Head> = tokio::time::timeout(ORIGIN_PATIENCE, origin.read_head())
            .await
            .ok()
            .and_then(Result::ok)
            .flatten();
        head.is_some_and(|head| head.strike_committed(savepoint))
    }
}

/// `FOLDER#ID` into its parts. Any other `#` belongs to the location.
pub fn split_checkpoint_id(location: &str) -> (&str, Option<u64>) {
    let split = location.rsplit_once('#').and_then(|(folder, id)| Some((folder, Some(id.parse().ok()?))));
    split.unwrap_or((location, None))
}

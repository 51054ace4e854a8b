//! Takes a savepoint from outside the job, by reading its folder.
//!
//! Invariant: nothing of the job's own is written, so a taker may be killed, repeated or run twice at once.
//! The savepoint lists all output up to its checkpoint that the job was not seen to have committed. A
//! restore therefore loses none of it, and looks for no file that a reader has long since removed.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tokio::time::{Instant, sleep};
use weir_proto::manifest::{Checkpoint, Savepoint};

use crate::copy::OUTPUT;
use crate::log::LOG;
use crate::savepoint::{FILES, MANIFEST, SAVED_OUTPUT};
use crate::{Error, Folder, Head, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug)]
pub struct Take {
    /// The checkpoint must have completed after this, unless the job has stopped or finished.
    pub after_unix_ms: Option<i64>,
    /// How long to wait for such a checkpoint, and to go on from newer ones when clean-up overtakes the copy.
    pub patience: Duration,
    /// How long to wait for the job's next entry, which confirms that the checkpoint's output is committed.
    pub commit_patience: Duration,
}

impl Folder {
    /// Copies a checkpoint of this job's folder to `to`. If that is done already, returns what is there.
    pub async fn take_savepoint(&self, to: &Folder, take: Take) -> Result<Savepoint> {
        let Some(head) = self.read_head().await? else {
            return Err(Error::Invalid(format!(
                "no job has written to {}; give the job's own checkpoint folder",
                self.url()
            )));
        };
        let stored = match to.read_savepoint().await? {
            Some(stored) => stored,
            None if !to.names(LOG).await?.is_empty() => {
                return Err(Error::Invalid(format!(
                    "{} is a job's checkpoint folder; give the savepoint a folder of its own",
                    to.url()
                )));
            }
            None => {
                let mut savepoint = self.copy_a_checkpoint(to, take).await?;
                self.await_commit(&mut savepoint, take.commit_patience).await?;
                if !savepoint.uncommitted.is_empty() {
                    self.copy_output(OUTPUT, to, SAVED_OUTPUT).await?;
                }
                // No earlier than asked for, so that a repeat finds it fit whatever the two clocks say.
                savepoint.taken_unix_ms = now_unix_ms().max(take.after_unix_ms.unwrap_or_default());
                to.write_manifest(MANIFEST, savepoint).await?
            }
        };
        let is_too_old = take.after_unix_ms.is_some_and(|after| stored.taken_unix_ms < after);
        if is_too_old || stored.job_id != head.entry.job_id {
            let what = if is_too_old { "an earlier savepoint" } else { "a savepoint of another job" };
            return Err(Error::Invalid(format!(
                "{} already holds {what}; choose another name, or delete that one",
                to.url()
            )));
        }
        to.delete_spare_files(&stored).await?;
        Ok(stored)
    }

    async fn copy_a_checkpoint(&self, to: &Folder, take: Take) -> Result<Savepoint> {
        let started = Instant::now();
        loop {
            let head = self.read_head().await?.unwrap_or_default();
            let has_ended = head.is_stopped() || head.is_finished();
            let is_fit = |it: &&Checkpoint| {
                has_ended || take.after_unix_ms.is_none_or(|after| it.completed_unix_ms > after)
            };
            let obstacle = match head.latest().filter(is_fit) {
                Some(checkpoint) => match self.copy_files(checkpoint.clone(), to, FILES, "").await {
                    Ok(copy) => return Ok(self.savepoint_of(&head, copy)),
                    Err(error) if self.was_overtaken(checkpoint.id, &error).await? => {
                        "each checkpoint was cleaned up before it was copied; retain more checkpoints"
                    }
                    Err(error) => return Err(error),
                },
                None if has_ended => {
                    return Err(Error::Invalid(format!(
                        "the job of {} stopped before its first checkpoint; run it first",
                        self.url()
                    )));
                }
                None => {
                    "the job completed no new checkpoint; check that it runs, and that its checkpoints succeed"
                }
            };
            if started.elapsed() >= take.patience {
                let (url, patience) = (self.url(), take.patience);
                return Err(Error::Unavailable(format!(
                    "no savepoint of {url} within {patience:?}: {obstacle}"
                )));
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Describes `checkpoint`, which `head` retains.
    pub(crate) fn savepoint_of(&self, head: &Head, checkpoint: Checkpoint) -> Savepoint {
        Savepoint {
            job_id: head.entry.job_id.clone(),
            folder: self.url().to_owned(),
            taken_unix_ms: 0,
            checkpoint: Some(checkpoint),
            uncommitted: head.entry.uncommitted.clone(),
        }
    }

    async fn await_commit(&self, savepoint: &mut Savepoint, patience: Duration) -> Result<()> {
        let started = Instant::now();
        while !savepoint.uncommitted.is_empty() {
            self.read_head().await?.unwrap_or_default().strike_committed(savepoint);
            if savepoint.uncommitted.is_empty() || started.elapsed() >= patience {
                break;
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }
}

fn now_unix_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

//! Output on S3: a multipart upload, which a commit completes.
//!
//! Invariant: from before its first byte until after its commit, an upload has a ticket, which is a
//! small hidden object that names it. A sweep finds a dead attempt's uploads by their tickets. An
//! upload that is gone while its ticket remains was not seen to be committed, and that is an error.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::Error::NotFound;
use object_store::aws::AmazonS3;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};
use serde::{Deserialize, Serialize};
use weir_dataflow::{Attempt, Committer, Error, Result};

use super::part::{Part, is_leftover};
use super::pieces::{CONCURRENT_REQUESTS, Destination, Pieces};
use crate::filesystem::remote::RemotePath;
use crate::stored;

#[derive(Serialize, Deserialize)]
struct Upload {
    part: Part,
    id: String,
    /// The ETag of each piece. A ticket has none.
    pieces: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Bucket {
    pub path: Arc<RemotePath>,
    pub client: AmazonS3,
}

impl Bucket {
    fn tickets(&self, owner: &str) -> Result<Key> {
        self.path.key(&format!("_weir-{owner}"))
    }

    fn ticket(&self, part: &Part) -> Result<Key> {
        Key::parse(format!("{}/{}", self.tickets(&part.owner)?, part.hidden_name())).map_err(Error::invalid)
    }

    async fn complete(&self, upload: &Upload) -> Result<()> {
        let (key, ticket) = (self.path.key(&upload.part.committed_name())?, self.ticket(&upload.part)?);
        let pieces = upload.pieces.iter().map(|tag| PartId { content_id: tag.clone() }).collect();
        match self.client.complete_multipart(&key, &upload.id, pieces).await {
            Ok(_) => {}
            Err(NotFound { .. }) if self.path.exists(&key).await? => {}
            Err(NotFound { .. }) if self.path.exists(&ticket).await? => {
                return Err(Error::damaged(format!(
                    "{}/{} holds checkpointed output, but its upload is gone, perhaps aborted by a lifecycle \
                     rule. If the file did arrive, or to go on without its rows, delete the object {ticket}",
                    self.path,
                    upload.part.committed_name(),
                )));
            }
            Err(NotFound { .. }) => tracing::info!(file = %key, "committed earlier, and moved since"),
            Err(why) => return Err(self.path.error("commit", &key, &why)),
        }
        self.path.delete(&ticket).await
    }

    async fn discard(&self, upload: &Upload) -> Result<()> {
        let key = self.path.key(&upload.part.committed_name())?;
        match self.client.abort_multipart(&key, &upload.id).await {
            Ok(()) | Err(NotFound { .. }) => self.path.delete(&self.ticket(&upload.part)?).await,
            Err(why) => Err(self.path.error("abort the upload of", &key, &why)),
        }
    }

    async fn discard_by_ticket(&self, ticket: Key) -> Result<()> {
        let Some(bytes) = self.path.read(&ticket).await? else { return Ok(()) };
        self.discard(&stored::decode(&bytes).map_err(|error| error.at(&ticket))?).await
    }
}

impl Destination for Bucket {
    async fn upload(self, part: Part, mut pieces: Pieces) -> Result<Bytes> {
        let (key, ticket) = (self.path.key(&part.committed_name())?, self.ticket(&part)?);
        let failed = |why| self.path.error("write", &key, &why);
        let id = self.client.create_multipart(&key).await.map_err(failed)?;
        let mut upload = Upload { part, id: id.clone(), pieces: Vec::new() };
        let sent = async {
            self.client.put(&ticket, stored::encode(&upload).into()).await?;
            let (client, key, id) = (&self.client, &key, &id);
            let puts =
                stream::poll_fn(|cx| pieces.poll_recv(cx)).enumerate().map(|(index, piece)| async move {
                    let put = client.put_part(key, id, index, piece.bytes.into()).await;
                    drop(piece.room);
                    put.map(|put| put.content_id)
                });
            puts.buffered(CONCURRENT_REQUESTS).try_collect().await
        };
        match sent.await {
            Ok(pieces) => upload.pieces = pieces,
            Err(why) => {
                if let Err(error) = self.discard(&upload).await {
                    tracing::warn!(%error, "a failed upload was not discarded");
                }
                return Err(failed(why));
            }
        }
        Ok(stored::encode(&upload))
    }
}

pub(super) struct S3Committer {
    pub bucket: Bucket,
    pub owner: String,
    /// Whether files must appear in the order of their names, as a changelog's must.
    pub ordered: bool,
}

impl Committer for S3Committer {
    fn commit<'a>(&'a self, prepared: &'a [Bytes]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let mut uploads: Vec<Upload> =
                prepared.iter().map(|upload| stored::decode(upload)).collect::<Result<_>>()?;
            uploads.sort_unstable_by(|a, b| a.part.cmp(&b.part));
            let limit = if self.ordered { 1 } else { CONCURRENT_REQUESTS };
            let complete = |upload| async move { self.bucket.complete(&upload).await };
            stream::iter(uploads).map(Ok).try_for_each_concurrent(limit, complete).await
        })
    }

    fn sweep(&self, current: Attempt, running: Vec<Attempt>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let tickets = self.bucket.tickets(&self.owner)?;
            let listing = self.bucket.client.list(Some(&tickets));
            let listing = listing.map_err(|why| self.bucket.path.error("list", &tickets, &why));
            let running = &running;
            let discard = |ticket: object_store::ObjectMeta| async move {
                if is_leftover(ticket.location.filename().unwrap_or_default(), &self.owner, current, running)
                {
                    self.bucket.discard_by_ticket(ticket.location).await?;
                }
                Ok(())
            };
            listing.try_for_each_concurrent(CONCURRENT_REQUESTS, discard).await
        })
    }
}

//! Output on HDFS: written under a hidden name in the sink's folder, and committed by a rename.
//!
//! Invariant: a commit succeeds only for a file that is there, or that the [`Receipt`] says was there. A file is
//! closed before its checkpoint completes, so no restore has a lease to recover or a tail to cut off.

use std::sync::Arc;

use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::Error::NotFound;
use object_store::ObjectStoreExt;
use object_store::path::Path as Key;
use weir_dataflow::{Attempt, Committer, Result};
use weir_hdfs::without_draft;

use super::part::{Part, is_leftover};
use super::pieces::{CONCURRENT_REQUESTS, Destination, Pieces};
use super::receipt::{Receipt, lost};
use crate::filesystem::remote::RemotePath;
use crate::stored;

#[derive(Clone)]
pub(super) struct HdfsFolder(pub Arc<RemotePath>);

impl Destination for HdfsFolder {
    async fn upload(self, part: Part, mut pieces: Pieces) -> Result<Bytes> {
        let (client, hidden) = (self.0.client()?, self.0.key(&part.hidden_name())?);
        let written = async {
            let mut file = client.put_multipart(&hidden).await?;
            while let Some(piece) = pieces.recv().await {
                file.put_part(piece.bytes.into()).await?;
                drop(piece.room);
            }
            file.complete().await
        };
        written.await.map_err(|why| self.0.error("write", &hidden, &why))?;
        Ok(stored::encode(&part))
    }
}

pub(super) struct HdfsCommitter {
    pub path: Arc<RemotePath>,
    pub owner: String,
    /// Whether files must appear in the order of their names, as a changelog's must.
    pub ordered: bool,
}

impl HdfsCommitter {
    /// Before and after the commit.
    fn keys(&self, part: &Part) -> Result<(Key, Key)> {
        Ok((self.path.key(&part.hidden_name())?, self.path.key(&part.committed_name())?))
    }

    /// `parts` are sorted, and have one owner.
    async fn write_receipt(&self, parts: &[Part]) -> Result<()> {
        let key = self.path.key(&Receipt::name(&parts[0].owner))?;
        let mut receipt = Receipt::decode(self.path.read(&key).await?.as_deref(), self.path.url(&key))?;
        let new = receipt.add(parts);
        for part in &new {
            let (hidden, committed) = self.keys(part)?;
            if !self.path.exists(&hidden).await? && !self.path.exists(&committed).await? {
                return Err(lost(self.path.url(&hidden)));
            }
        }
        if new.is_empty() { Ok(()) } else { self.path.write(&key, receipt.encode()).await }
    }

    async fn publish(&self, part: Part) -> Result<()> {
        let (hidden, committed) = self.keys(&part)?;
        // Even a rename that fails would make the folder again, which a consumer may have taken.
        if !self.path.exists(&hidden).await? {
            return Ok(());
        }
        match self.path.client()?.rename(&hidden, &committed).await {
            // A JobManager that has been fenced came first.
            Err(NotFound { .. }) if !self.path.exists(&hidden).await? => Ok(()),
            renamed => renamed.map_err(|why| self.path.error("commit", &committed, &why)),
        }
    }
}

impl Committer for HdfsCommitter {
    fn commit<'a>(&'a self, prepared: &'a [Bytes]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let parts = Part::sorted(prepared)?;
            for parts in Vec::from_iter(parts.chunk_by(|a, b| a.owner == b.owner)) {
                self.write_receipt(parts).await?;
            }
            let limit = if self.ordered { 1 } else { CONCURRENT_REQUESTS };
            stream::iter(parts).map(Ok).try_for_each_concurrent(limit, |part| self.publish(part)).await
        })
    }

    fn sweep(&self, current: Attempt, running: Vec<Attempt>) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let folder = &self.path.prefix;
            let listing = self.path.client()?.list_with_delimiter(Some(folder)).await;
            for file in listing.map_err(|why| self.path.error("list", folder, &why))?.objects {
                let name = without_draft(file.location.filename().unwrap_or_default());
                if is_leftover(name, &self.owner, current, &running) {
                    self.path.delete(&file.location).await?;
                }
            }
            Ok(())
        })
    }
}

//! Reads an object in ranges, a few ahead of the task.
//!
//! Each range is a request of its own, so a task that is held up keeps no connection waiting. Every
//! request after the first names the ETag, so the store itself refuses a replaced object.

use std::ops::Range;
use std::sync::Arc;
use std::task::{Poll, ready};

use bytes::{Buf, Bytes};
use futures::stream;
use object_store::path::Path as Key;
use object_store::{GetOptions, ObjectStore};
use weir_dataflow::{Result, TaskContext};

use super::input::{Input, Version, changed};
use crate::feed::Feed;
use crate::filesystem::remote::RemotePath;

const RANGE_BYTES: u64 = 4 << 20;

pub(super) struct RemoteInput {
    ranges: Feed<(Bytes, Version)>,
    range: Bytes,
    /// The bytes of `range` that the last call returned.
    lent: usize,
    version: Version,
}

impl RemoteInput {
    pub fn open(
        path: Arc<RemotePath>,
        name: &str,
        offset: u64,
        version: Version,
        context: &TaskContext,
    ) -> Result<Self> {
        let cursor = Cursor { key: path.key(name)?, path, offset, version: version.clone() };
        let ranges = Feed::spawn(context, stream::try_unfold(cursor, Cursor::advance));
        Ok(Self { ranges, range: Bytes::new(), lent: 0, version })
    }
}

impl Input for RemoteInput {
    fn next(&mut self, most: usize) -> Poll<Result<Option<&[u8]>>> {
        self.range.advance(std::mem::take(&mut self.lent));
        if self.range.is_empty() {
            let Some(next) = ready!(self.ranges.poll())? else { return Poll::Ready(Ok(None)) };
            (self.range, self.version) = next;
        }
        self.lent = most.min(self.range.len());
        Poll::Ready(Ok(Some(&self.range[..self.lent])))
    }

    fn version(&self) -> Version {
        self.version.clone()
    }
}

struct Cursor {
    path: Arc<RemotePath>,
    key: Key,
    offset: u64,
    version: Version,
}

impl Cursor {
    async fn advance(mut self) -> Result<Option<((Bytes, Version), Self)>> {
        if self.offset > 0 && self.offset >= self.version.size {
            return Ok(None);
        }
        let range = self.offset..self.offset + RANGE_BYTES;
        let (bytes, version) = get_range(&self.path, &self.key, range, &self.version).await?;
        self.offset += bytes.len() as u64;
        self.version = version.clone();
        Ok(Some(((bytes, version), self)))
    }
}

/// Refuses an object that differs from the `known` one, if that has an ETag.
pub(super) async fn get_range(
    path: &RemotePath,
    key: &Key,
    range: Range<u64>,
    known: &Version,
) -> Result<(Bytes, Version)> {
    let options =
        GetOptions { range: Some(range.into()), if_match: known.e_tag.clone(), ..GetOptions::default() };
    let failed = |why| match why {
        object_store::Error::Precondition { .. } => changed(path.url(key), "was replaced"),
        why => path.error("read", key, &why),
    };
    let response = path.client()?.get_opts(key, options).await.map_err(failed)?;
    let version =
        Version { size: response.meta.size, e_tag: response.meta.e_tag.clone(), samples: Vec::new() };
    Ok((response.bytes().await.map_err(failed)?, version))
}

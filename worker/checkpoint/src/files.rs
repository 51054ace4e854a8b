//! Moves state files between the local disk and the folder.
//!
//! Invariant: no byte is used before its file's checksum has matched. An object holds one or more
//! files end to end, and is named `state/<epoch>-<checkpoint>-<random>`, which tells clean-up whether
//! a checkpoint in flight may still claim it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::TryStreamExt;
use object_store::GetOptions;
use object_store::buffered::BufWriter;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use weir_proto::manifest::StateFile;
use xxhash_rust::xxh3::Xxh3;

use crate::{Error, Folder, Result};

const CHUNK_BYTES: usize = 1 << 20;
/// An object up to this size goes in one request, which a crash cannot leave half done.
const SINGLE_REQUEST_BYTES: usize = 32 << 20;

/// A local file to store, under the name that it has in its shard.
#[derive(Clone, Debug)]
pub struct Upload {
    pub name: String,
    pub path: PathBuf,
}

impl Folder {
    /// Stores `files` as one object, and describes them in the same order.
    pub async fn upload(&self, epoch: u64, checkpoint: u64, files: &[Upload]) -> Result<Vec<StateFile>> {
        let object = format!("state/{epoch}-{checkpoint}-{}", uuid::Uuid::new_v4().simple());
        self.write_object(&object, files).await.map_err(|cause| self.unwritable(&object, &cause))
    }

    pub(crate) fn unwritable(&self, object: &str, cause: &io::Error) -> Error {
        Error::Unavailable(format!(
            "cannot write {}/{object}: {cause}; check that the store is up and that the job may write to it",
            self.url()
        ))
    }

    async fn write_object(&self, object: &str, files: &[Upload]) -> io::Result<Vec<StateFile>> {
        let mut writer = BufWriter::with_capacity(self.store().clone(), object.into(), SINGLE_REQUEST_BYTES)
            .with_max_concurrency(1);
        let mut stored = Vec::with_capacity(files.len());
        let mut end = 0;
        for Upload { name, path } in files {
            let (offset, mut hash) = (end, Xxh3::new());
            let file = tokio::fs::File::open(path).await?;
            let length = file.metadata().await?.len();
            let file = Arc::new(file.into_std().await);
            while end < offset + length {
                let chunk = read_chunk(file.clone(), (offset + length - end).min(CHUNK_BYTES as u64)).await?;
                hash.update(&chunk);
                end += chunk.len() as u64;
                writer.put(chunk.into()).await?;
            }
            let (name, object) = (name.clone(), object.to_owned());
            stored.push(StateFile { name, object, offset, length, checksum: hash.digest() });
        }
        writer.shutdown().await?;
        Ok(stored)
    }

    /// Writes `file` to `destination`, which the caller must discard after an error.
    pub async fn download(&self, file: &StateFile, destination: &Path) -> Result<()> {
        let unwritable = |cause: io::Error| {
            Error::Unavailable(format!(
                "cannot write {}: {cause}; check the local disk",
                destination.display()
            ))
        };
        let output = tokio::fs::File::create(destination).await.map_err(unwritable)?;
        let mut output = tokio::io::BufWriter::with_capacity(CHUNK_BYTES, output);
        self.read_into(file, &mut output, unwritable).await?;
        output.flush().await.map_err(unwritable)
    }

    pub(crate) async fn read_into(
        &self,
        file: &StateFile,
        output: &mut (impl AsyncWrite + Unpin),
        unwritable: impl Fn(io::Error) -> Error,
    ) -> Result<()> {
        let place = format!("{}/{}", self.url(), file.object);
        let damaged = |cause: &str| {
            Error::Damaged(format!(
                "checkpoint file {place} {cause}; put it back from a backup, \
                 or restore the job from another checkpoint or savepoint"
            ))
        };
        let unreadable = |cause: object_store::Error| match cause {
            object_store::Error::NotFound { .. } => damaged("is missing"),
            cause => Error::Unavailable(format!(
                "cannot read {place}: {cause}; check that the store is up and that the job may read it"
            )),
        };

        let (object, range) =
            (file.object.as_str().into(), file.offset..file.offset.saturating_add(file.length));
        let reply = match self.store().get_opts(&object, GetOptions::new().with_range(Some(range))).await {
            Ok(reply) => reply,
            // A range past the end fails differently on each store, so ask for the size.
            Err(cause) => match self.store().get_opts(&object, GetOptions::new().with_head(true)).await {
                Ok(head) if head.meta.size <= file.offset => return Err(damaged("is cut short")),
                _ => return Err(unreadable(cause)),
            },
        };
        let (mut chunks, mut hash) = (reply.into_stream(), Xxh3::new());
        while let Some(chunk) = chunks.try_next().await.map_err(unreadable)? {
            hash.update(&chunk);
            output.write_all(&chunk).await.map_err(&unwritable)?;
        }
        if hash.digest() == file.checksum { Ok(()) } else { Err(damaged("does not match its checksum")) }
    }
}

/// The next `length` bytes. Tokio's own file would copy them once more.
async fn read_chunk(file: Arc<File>, length: u64) -> io::Result<Vec<u8>> {
    let mut chunk = Vec::with_capacity(length as usize);
    let read = move || match file.as_ref().take(length).read_to_end(&mut chunk)? as u64 == length {
        true => Ok(chunk),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    };
    tokio::task::spawn_blocking(read).await?
}

/// The checksum that a manifest would record for a local file.
pub fn checksum_of(path: &Path) -> io::Result<u64> {
    let (mut reader, mut hash) = (BufReader::with_capacity(CHUNK_BYTES, File::open(path)?), Xxh3::new());
    loop {
        let chunk = reader.fill_buf()?;
        if chunk.is_empty() {
            return Ok(hash.digest());
        }
        hash.update(chunk);
        let taken = chunk.len();
        reader.consume(taken);
    }
}

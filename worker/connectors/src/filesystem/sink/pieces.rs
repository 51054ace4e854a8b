//! Sends files over the network in pieces, while the task goes on.
//!
//! Invariant: the bytes that a task has on their way are bounded, however many files it writes.

use std::mem;
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinHandle;
use weir_dataflow::{Error, Result, TaskContext};

use super::part::Part;
use super::staging::{Durable, StagedFile, Staging};

/// The least that S3 takes for any piece of an upload but the last.
const PIECE_BYTES: usize = 5 << 20;
/// A task waits when it has this much on its way to the store.
const MAX_BYTES_IN_FLIGHT: usize = 32 << 20;
/// What a small piece counts as, which bounds the number of requests as well.
const MIN_PIECE_COST: usize = 1 << 20;
pub(super) const CONCURRENT_REQUESTS: usize = 8;

pub(super) trait Destination: Clone + Send + 'static {
    /// Makes the file durable but not visible, and returns what its committer needs.
    fn upload(self, part: Part, pieces: Pieces) -> impl Future<Output = Result<Bytes>> + Send;
}

pub(super) type Pieces = mpsc::UnboundedReceiver<Piece>;

pub(super) struct Piece {
    pub bytes: Vec<u8>,
    /// To be dropped once the bytes are sent.
    pub room: OwnedSemaphorePermit,
}

#[derive(Clone)]
pub(super) struct RemoteStaging<D> {
    destination: D,
    context: TaskContext,
    room: Arc<Semaphore>,
}

impl<D> RemoteStaging<D> {
    pub fn new(destination: D, context: TaskContext) -> Self {
        Self { destination, context, room: Arc::new(Semaphore::new(MAX_BYTES_IN_FLIGHT)) }
    }
}

impl<D: Destination> Staging for RemoteStaging<D> {
    fn create(&self, part: Part) -> Result<Box<dyn StagedFile>> {
        Ok(Box::new(RemoteFile { staging: self.clone(), part, buffer: Vec::new(), uploader: None }))
    }
}

struct RemoteFile<D> {
    staging: RemoteStaging<D>,
    part: Part,
    buffer: Vec<u8>,
    /// Started by the first piece.
    uploader: Option<Uploader>,
}

struct Uploader {
    pieces: mpsc::UnboundedSender<Piece>,
    task: JoinHandle<Result<Bytes>>,
}

impl<D: Destination> RemoteFile<D> {
    /// Hands the buffer to the uploader, and returns that.
    fn send_piece(&mut self) -> Result<Uploader> {
        let RemoteStaging { destination, context, room } = &self.staging;
        let cost = self.buffer.len().clamp(MIN_PIECE_COST, MAX_BYTES_IN_FLIGHT) as u32;
        let room = room.clone().acquire_many_owned(cost);
        let room = context.block_on(async { room.await.map_err(Error::transient) })?;
        let uploader = self.uploader.take().unwrap_or_else(|| {
            let (pieces, queue) = mpsc::unbounded_channel();
            Uploader {
                pieces,
                task: context.runtime.spawn(destination.clone().upload(self.part.clone(), queue)),
            }
        });
        if uploader.pieces.send(Piece { bytes: mem::take(&mut self.buffer), room }).is_err() {
            // An uploader stops listening only when it has failed.
            let stopped = context.block_on(outcome(uploader.task));
            return Err(stopped.err().unwrap_or_else(Error::cancelled));
        }
        Ok(uploader)
    }
}

async fn outcome(task: JoinHandle<Result<Bytes>>) -> Result<Bytes> {
    task.await.map_err(Error::transient)?
}

impl<D: Destination> StagedFile for RemoteFile<D> {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        // Sent only when more follows, so that the last piece is never empty.
        if self.buffer.len() >= PIECE_BYTES && !bytes.is_empty() {
            self.uploader = Some(self.send_piece()?);
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn buffered(&self) -> usize {
        self.buffer.len()
    }

    fn close(mut self: Box<Self>) -> Result<Durable> {
        Ok(Box::pin(outcome(self.send_piece()?.task)))
    }
}

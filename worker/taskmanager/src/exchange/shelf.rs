//! What the finished tasks of a batch job have left on this TaskManager, for readers here and elsewhere.
//!
//! Invariant: a file has no name, so its room is free once it is released and its last reader is done, or the
//! process has ended.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use weir_dataflow::{Error, Operator, Result};
use weir_proto::worker::Attempt;
use weir_state::backend::Store;

use super::network::Stream;

/// The head of a loop, between two rounds.
pub type Resident = (Box<dyn Operator>, Arc<Store>);

/// Where the [body](super::frame) of one batch lies.
#[derive(Clone, Copy)]
pub struct Span {
    pub offset: u64,
    pub length: u32,
}

/// All lanes of one task, interleaved in one file.
#[derive(Default)]
pub struct Written {
    /// Absent without any row.
    pub(super) file: Option<File>,
    pub(super) lanes: Vec<Vec<Span>>,
}

impl Written {
    /// `None` after the lane's last.
    pub(super) fn body(&self, lane: u32, number: usize) -> io::Result<Option<Vec<u8>>> {
        let span = self.lanes.get(lane as usize).and_then(|spans| spans.get(number));
        let Some((file, span)) = self.file.as_ref().zip(span) else { return Ok(None) };
        let mut body = vec![0; span.length as usize];
        file.read_exact_at(&mut body, span.offset)?;
        Ok(Some(body))
    }
}

struct Entry {
    written: Arc<Written>,
    resident: Option<Resident>,
}

#[derive(Default)]
pub struct Shelf(Mutex<HashMap<Attempt, Entry>>);

impl Shelf {
    pub fn put(&self, attempt: Attempt, written: Written, resident: Option<Resident>) {
        self.0.lock().insert(attempt, Entry { written: Arc::new(written), resident });
    }

    pub(super) fn written(&self, attempt: Attempt) -> io::Result<Arc<Written>> {
        let written = self.0.lock().get(&attempt).map(|entry| entry.written.clone());
        written.ok_or_else(|| io::Error::other("it is no longer there"))
    }

    pub fn take_resident(&self, attempt: Attempt) -> Result<Resident> {
        let resident = self.0.lock().get_mut(&attempt).and_then(|entry| entry.resident.take());
        resident.ok_or_else(|| Error::transient("the state of the round before is no longer there"))
    }

    pub fn release(&self, is_meant: impl Fn(&Attempt) -> bool) {
        let released = Vec::from_iter(self.0.lock().extract_if(|attempt, _| is_meant(attempt)));
        for (operator, store) in released.into_iter().filter_map(|(_, entry)| entry.resident) {
            store.discard(operator);
        }
    }

    /// Sends each body of a lane, after its length.
    pub(super) async fn serve(&self, attempt: Attempt, lane: u32, mut stream: Stream) -> io::Result<()> {
        let written = self.written(attempt)?;
        for number in 0.. {
            let written = written.clone();
            let Some(body) = tokio::task::spawn_blocking(move || written.body(lane, number)).await?? else {
                break;
            };
            stream.write_u32(body.len() as u32).await?;
            stream.write_all(&body).await?;
        }
        stream.shutdown().await
    }
}

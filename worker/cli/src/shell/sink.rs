//! Takes a query's changes from its tasks to the shell, without waiting for a checkpoint.
//!
//! Invariant: the shell gets no change twice. A task that restarts would repeat some, so it fails instead.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use arrow::array::{Array, ArrayRef, AsArray};
use parking_lot::Mutex;
use weir_dataflow::{Batch, ChangeKind, Error, KeyUse, Result, Sink, SinkWriter, TaskContext};
use weir_runtime::Summary;

/// A slow terminal holds the job back once this many batches wait.
const WAITING_BATCHES: usize = 4;

/// `None` is NULL.
pub type Row = Vec<Option<String>>;

pub enum Message {
    Changes(Vec<(ChangeKind, Row)>),
    Ended(Result<Summary>),
}

pub struct Inbox {
    pub messages: Receiver<Message>,
    /// For the job's end.
    pub sender: SyncSender<Message>,
}

pub fn channel() -> (Arc<dyn Sink>, Inbox) {
    let (sender, messages) = mpsc::sync_channel(WAITING_BATCHES);
    (Arc::new(Results { sender: sender.clone(), senders: Arc::default() }), Inbox { messages, sender })
}

#[derive(Clone, Debug)]
struct Results {
    sender: SyncSender<Message>,
    /// The tasks that have sent a change.
    senders: Arc<Mutex<HashSet<u32>>>,
}

impl Sink for Results {
    fn identity(&self) -> String {
        "results".into()
    }

    fn accepts_retractions(&self) -> bool {
        true
    }

    fn key_use(&self) -> KeyUse {
        KeyUse::Ignored
    }

    fn writer(&self, context: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        if self.senders.lock().contains(&context.subtask) {
            return Err(Error::invalid(
                "the query failed after its first rows, and cannot resume; run it again",
            ));
        }
        Ok(Box::new(Writer { results: self.clone(), subtask: context.subtask }))
    }
}

struct Writer {
    results: Results,
    subtask: u32,
}

impl SinkWriter for Writer {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        let row = |row| Row::from_iter(batch.rows().columns().iter().map(|column| text(column, row)));
        let changes = (0..batch.len()).map(|index| (batch.kind(index), row(index))).collect();
        self.results.senders.lock().insert(self.subtask);
        // The shell stops listening only when it abandons the job.
        _ = self.results.sender.send(Message::Changes(changes));
        Ok(())
    }
}

fn text(column: &ArrayRef, row: usize) -> Option<String> {
    column.is_valid(row).then(|| match column.as_binary_opt::<i32>() {
        Some(bytes) => {
            format!("x'{}'", String::from_iter(bytes.value(row).iter().map(|byte| format!("{byte:02x}"))))
        }
        None => column.as_string::<i32>().value(row).to_owned(),
    })
}

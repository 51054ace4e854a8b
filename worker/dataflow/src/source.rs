//! Where rows come from.
//!
//! A source is read in splits, such as files. Its enumerator runs on the JobManager and finds them;
//! the runtime hands each to one task, keeps a watermark for each, and checkpoints their positions.
//! A split's position is all that is needed to go on reading it, so a restore can give it to any task.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::future::BoxFuture;

use crate::{Batch, Committer, Result, TaskContext};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// Unique within the source.
    pub id: String,
    /// Where to go on reading, in the source's own versioned encoding.
    pub position: Bytes,
    /// The work in this split beside the others, such as a file's size. Used to balance tasks.
    pub weight: u64,
}

pub trait Source: Debug + Send + Sync {
    /// What is read, such as a format and a path: never an address, a credential or tuning.
    /// State survives an edit of the job only while this stays the same.
    fn identity(&self) -> String;

    fn is_bounded(&self) -> bool;

    /// Whether the source emits changes other than inserts.
    fn retracts(&self) -> bool {
        false
    }

    /// Whether each change stands for the latest row of its primary key. A delete may then hold only the key.
    fn emits_upserts(&self) -> bool {
        false
    }

    /// Whether the source skips data by [`Table::range_filter`](crate::Table::range_filter).
    fn skips_ranges(&self) -> bool {
        false
    }

    /// Is handed the [positions](SplitReader::position) of each checkpoint once that is complete, the last
    /// ones of splits that have ended too. Does no I/O, as tasks call it to see whether there is one.
    fn committer(&self) -> Option<Box<dyn Committer>> {
        None
    }

    /// Whether one task must read everything, as for a socket or a changelog whose order matters.
    fn is_sequential(&self) -> bool {
        false
    }

    /// How many splits a task may have open at once. The others wait in the order of discovery, and
    /// hold the watermark back.
    fn max_open_splits(&self) -> usize {
        usize::MAX
    }

    /// The [unread](Backlog::unread) part of a split that is not open yet.
    fn backlog(&self, _split: &Split) -> u64 {
        0
    }

    /// `restored` is what [`Enumerator::snapshot`] returned for the restored checkpoint.
    fn enumerator(&self, restored: Option<&[u8]>) -> Result<Box<dyn Enumerator>>;

    /// Called on the task's thread. Must not wait for data.
    fn open(&self, split: &Split, context: &TaskContext) -> Result<Box<dyn SplitReader>>;
}

#[derive(Debug)]
pub struct Discovery {
    /// Splits that no earlier call returned, also before a restore, in the order to read them.
    pub splits: Vec<Split>,
    /// When to look again. `None` means that there will never be another split.
    pub again: Option<Duration>,
}

pub trait Enumerator: Send {
    /// Looks for new splits. After an error the enumerator is unchanged, and may be asked again.
    fn discover(&mut self, parallelism: u32) -> BoxFuture<'_, Result<Discovery>>;

    fn snapshot(&self) -> Bytes;
}

#[derive(Debug)]
pub enum Read {
    /// May be empty, if what was read held no rows.
    Rows(Batch),
    /// Nothing is ready. Ask again once the task's waker fires, or at `until`.
    Pending {
        until: Option<Instant>,
    },
    End,
}

/// How far a reader is behind its input, in a unit of the source's choice, such as bytes or rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    /// Since the reader was opened.
    pub read: u64,
    /// What could be read now.
    pub unread: u64,
}

pub trait SplitReader: Send {
    /// Returns what is ready, and never waits for the network.
    fn read(&mut self) -> Result<Read>;

    /// Sets the rows to aim for in the next reads, which are never more than [`TaskContext::batch_rows`].
    /// A task asks for few while it is slow, since a barrier has to wait for all rows of a read.
    fn aim_for(&mut self, _rows: usize) {}

    /// The position just after the rows that were returned so far.
    fn position(&self) -> Bytes;

    /// Never waits for the network. A source that cannot tell is autoscaled by busy time alone.
    fn backlog(&self) -> Backlog {
        Backlog::default()
    }

    /// All that a split which ends has left, in the unit of its backlog, whether or not it could be read now.
    fn remaining(&self) -> u64 {
        self.backlog().unread
    }
}

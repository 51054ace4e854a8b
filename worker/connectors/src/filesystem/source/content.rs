//! The two ways to read a file: as lines from start to end, or in the ranges that its structure calls for.

use std::ops::Range;
use std::task::{Poll, ready};

use weir_dataflow::{Batch, Result};

use super::input::{Input, Version};
use super::ranges::Ranges;
use crate::format::{Container, Decoder, Position, Step};

/// Each step of a chain may copy the batch in hand, and no budget counts those copies.
const MAX_BATCH_BYTES: usize = 1 << 20;
/// Assumed until some lines have been read.
const GUESSED_LINE_BYTES: u64 = 16;

pub(super) trait Content: Send {
    /// The next rows, of which there may be none, or `None` at the end. After `Pending`, the task's waker will fire.
    fn next(&mut self) -> Poll<Result<Option<Batch>>>;

    /// As for a [`SplitReader`](weir_dataflow::SplitReader).
    fn aim_for(&mut self, rows: usize);

    /// Just after the rows that were returned.
    fn position(&self) -> Position;

    fn version(&self) -> Version;

    /// As for a [`Decoder`].
    fn take_ignored(&mut self) -> usize {
        0
    }
}

pub(super) struct Lines {
    /// For messages.
    pub path: String,
    pub input: Box<dyn Input>,
    pub decoder: Decoder,
    pub batch_rows: usize,
    pub ended: bool,
}

impl Content for Lines {
    /// Decodes about a batch of lines, or what is ready.
    fn next(&mut self) -> Poll<Result<Option<Batch>>> {
        if self.ended {
            return Poll::Ready(Ok(None));
        }
        let Position { bytes, lines } = self.decoder.position();
        let line_bytes = bytes.checked_div(lines).unwrap_or(GUESSED_LINE_BYTES) as usize;
        let budget = self.batch_rows.saturating_mul(line_bytes).clamp(1, MAX_BATCH_BYTES);
        let mut used = 0;
        while used < budget && !self.ended {
            let decoded = match self.input.next(budget - used)? {
                Poll::Pending if used == 0 => return Poll::Pending,
                Poll::Pending => break,
                Poll::Ready(Some(chunk)) => {
                    used += chunk.len();
                    self.decoder.push(chunk)
                }
                Poll::Ready(None) => {
                    self.ended = true;
                    self.decoder.end()
                }
            };
            decoded.map_err(|error| error.at(&self.path))?;
        }
        Poll::Ready(self.decoder.flush().map(Some).map_err(|error| error.at(&self.path)))
    }

    fn aim_for(&mut self, rows: usize) {
        self.batch_rows = rows;
    }

    fn position(&self) -> Position {
        self.decoder.position()
    }

    fn version(&self) -> Version {
        self.input.version()
    }

    fn take_ignored(&mut self) -> usize {
        self.decoder.take_ignored()
    }
}

pub(super) struct Parts {
    /// For messages.
    pub path: String,
    pub ranges: Ranges,
    pub container: Box<dyn Container>,
    /// What is being fetched.
    pub needed: Option<Vec<Range<u64>>>,
}

impl Content for Parts {
    fn next(&mut self) -> Poll<Result<Option<Batch>>> {
        loop {
            if let Some(needed) = &self.needed {
                let bytes = ready!(self.ranges.fetch(needed))?;
                let supplied = self.container.supply(self.needed.take().unwrap_or_default(), bytes);
                supplied.map_err(|error| error.at(&self.path))?;
            }
            match self.container.step().map_err(|error| error.at(&self.path))? {
                Step::Needs(ranges) => self.needed = Some(ranges),
                Step::Rows(batch) => return Poll::Ready(Ok(Some(batch))),
                Step::End => return Poll::Ready(Ok(None)),
            }
        }
    }

    fn aim_for(&mut self, rows: usize) {
        self.container.aim_for(rows);
    }

    fn position(&self) -> Position {
        self.container.position()
    }

    fn version(&self) -> Version {
        self.ranges.version.clone()
    }
}

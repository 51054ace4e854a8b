//! What tells a file that a consumer has moved from one that was lost, where a commit is a rename.
//!
//! A file that has neither of its names may be either. The receipt is a small hidden file with the newest part
//! of each task that a commit has found. It is written before the renames, so no crash leaves a committed
//! file outside it.

use std::collections::BTreeMap;
use std::fmt::Display;

use bytes::Bytes;
use weir_dataflow::{Error, Result};

use super::part::Part;
use crate::stored;

/// For each task, the epoch, attempt and counter of its newest part.
pub(super) struct Receipt(BTreeMap<u32, (u64, u64, u64)>);

impl Receipt {
    pub fn name(owner: &str) -> String {
        format!("_weir-{owner}.committed")
    }

    /// Without `bytes`, nothing has been committed yet.
    pub fn decode(bytes: Option<&[u8]>, place: impl Display) -> Result<Self> {
        let newest = bytes.map(stored::decode).transpose().map_err(|error| error.at(place))?;
        Ok(Self(newest.unwrap_or_default()))
    }

    pub fn encode(&self) -> Bytes {
        stored::encode(&self.0)
    }

    /// Returns those that are new, which must be found before the receipt is written. `parts` are sorted, and
    /// have one owner.
    pub fn add<'a>(&mut self, parts: &'a [Part]) -> Vec<&'a Part> {
        let mut new = Vec::new();
        for part in parts {
            let place = (part.epoch, part.attempt, part.counter);
            if self.0.get(&part.task).is_none_or(|newest| *newest < place) {
                self.0.insert(part.task, place);
                new.push(part);
            }
        }
        new
    }
}

pub(super) fn lost(hidden: impl Display) -> Error {
    Error::damaged(format!(
        "{hidden} holds checkpointed output, but is missing. Every process of the job must see the same folder, \
         and its hidden files must be left alone. Put the file back, or create it empty to go on without \
         its rows"
    ))
}

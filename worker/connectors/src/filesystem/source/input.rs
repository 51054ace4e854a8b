//! What the reader needs of a store: a file's bytes from some offset on.
//!
//! Invariant: all the bytes come from the one version of the file that reading began with.

use std::fmt::Display;
use std::task::Poll;

use serde::{Deserialize, Serialize};
use weir_dataflow::{Error, Result};

pub(super) trait Input: Send {
    /// Up to `most` bytes, or `None` at the end. After `Pending`, the task's waker will fire.
    fn next(&mut self, most: usize) -> Poll<Result<Option<&[u8]>>>;

    fn version(&self) -> Version;
}

/// What tells the file from another of the same name. The default is a file that is still unread.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Version {
    pub size: u64,
    /// On S3, and on HDFS, where it is made of the size and the time.
    pub e_tag: Option<String>,
    /// On disk: the first bytes read, and the latest.
    pub samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Sample {
    pub offset: u64,
    pub length: usize,
    pub hash: u64,
}

pub(super) fn changed(file: impl Display, how: &str) -> Error {
    Error::invalid(format!(
        "{file} {how} after the job had read part of it; put the original back, or start the job afresh. \
         Write a new file under a hidden name, and then rename it"
    ))
}

//! Writes files exactly once. A file closes at a barrier at the latest, and gets its visible name when
//! the checkpoint that holds it is stored.

mod hdfs;
mod local;
mod part;
mod partition_commit;
mod partition_time;
mod pieces;
mod receipt;
mod s3;
mod staging;
mod success;
mod writer;

use std::sync::Arc;

use weir_dataflow::{CommitContext, Committer, Result, Sink, SinkWriter, TaskContext};

use self::hdfs::{HdfsCommitter, HdfsFolder};
use self::local::{LocalCommitter, LocalStaging};
pub(super) use self::partition_commit::PartitionCommit;
use self::pieces::RemoteStaging;
use self::s3::{Bucket, S3Committer};
use self::staging::Staging;
use self::success::PartitionCommitter;
use self::writer::FileWriter;
pub(super) use self::writer::Rolling;
use super::Files;
use super::location::Location;
use super::remote::Store;

#[derive(Debug)]
pub(super) struct FileSink {
    files: Arc<Files>,
}

impl FileSink {
    pub fn new(files: Files) -> Result<Self> {
        files.encoder()?;
        Ok(Self { files: Arc::new(files) })
    }
}

impl Sink for FileSink {
    fn identity(&self) -> String {
        self.files.identity()
    }

    fn accepts_retractions(&self) -> bool {
        self.files.format.retracts()
    }

    fn waits_for_watermarks(&self) -> bool {
        self.files.partition_commit.as_ref().is_some_and(PartitionCommit::waits_for_watermarks)
    }

    fn writer(&self, context: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        let staging: Box<dyn Staging> = match self.files.location.clone() {
            Location::Local(root) => Box::new(LocalStaging::new(root)?),
            Location::Remote(path) => match &path.store {
                Store::S3(s3) => {
                    Box::new(RemoteStaging::new(Bucket { client: s3.client(&path)?, path }, context.clone()))
                }
                Store::Hdfs(_) => Box::new(RemoteStaging::new(HdfsFolder(path), context.clone())),
            },
        };
        Ok(Box::new(FileWriter::new(self.files.clone(), staging, context)))
    }

    fn committer(&self, context: &CommitContext) -> Result<Option<Box<dyn Committer>>> {
        let (job_id, operator) = (&context.job_id, context.operator);
        let (owner, ordered) = (part::owner(job_id, operator), self.accepts_retractions());
        let parts: Box<dyn Committer> = match self.files.location.clone() {
            Location::Local(root) => Box::new(LocalCommitter { root, owner }),
            Location::Remote(path) => match &path.store {
                Store::S3(s3) => Box::new(S3Committer {
                    bucket: Bucket { client: s3.client(&path)?, path },
                    owner,
                    ordered,
                }),
                Store::Hdfs(_) => Box::new(HdfsCommitter { path, owner, ordered }),
            },
        };
        Ok(Some(Box::new(PartitionCommitter { files: self.files.clone(), parts, sink: operator })))
    }
}

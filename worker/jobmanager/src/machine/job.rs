//! What never changes while a JobManager runs: the graph and the settings.

use std::sync::Arc;
use std::time::Duration;

use weir_dataflow::{Chain, Error, ErrorKind, JobGraph, Result};
use weir_proto::control::{Directions, Problem};
use weir_proto::launch::Restore;

use super::steering;
use crate::Config;

/// Above any sensible interval, and far below what would overflow the clock.
const LONGEST_INTERVAL: Duration = Duration::from_secs(365 * 24 * 3600);

pub struct Job {
    pub graph: Arc<JobGraph>,
    pub chains: Vec<Chain>,
    pub revision: String,
    /// As launched. The operator may have sent others since.
    pub directions: Directions,
    pub default_parallelism: u32,
    pub checkpoint_url: String,
    pub checkpoint_interval: Duration,
    pub at_least_once: bool,
    pub retained_checkpoints: Option<u32>,
    pub allow_state_loss: bool,
    pub restore: Option<Restore>,
    pub cluster: String,
    pub process: String,
    pub supervised: bool,
    /// Names this run, and is the job's id if its folder turns out to be empty.
    pub fresh_id: String,
}

impl Job {
    pub fn new(config: Config, fresh_id: String) -> Result<Self> {
        let Config { parallelism, autoscaling, default_parallelism, checkpoint_interval, .. } = config;
        let directions = Directions { parallelism, autoscaling, ..Directions::default() };
        let graph = config.job?;
        graph.check_mode()?;
        if checkpoint_interval.is_zero() || checkpoint_interval > LONGEST_INTERVAL {
            return Err(Error::invalid("the checkpoint interval must be above zero and at most 365 days"));
        }
        let job = Self {
            chains: graph.chains(),
            graph,
            revision: config.revision,
            directions,
            default_parallelism,
            checkpoint_url: config.checkpoint_url,
            checkpoint_interval,
            at_least_once: config.at_least_once,
            retained_checkpoints: config.retained_checkpoints,
            allow_state_loss: config.allow_state_loss,
            restore: config.restore,
            cluster: config.cluster,
            process: config.process,
            supervised: config.supervised,
            fresh_id,
        };
        steering::check(&job, &job.directions)?;
        Ok(job)
    }

    /// Every message that reaches a log or a status is made here, where it loses its secrets.
    pub fn problem(&self, reason: &str, error: &Error) -> Problem {
        Problem {
            reason: reason.to_owned(),
            message: self.graph.secrets.hide(&error.message),
            permanent: matches!(error.kind, ErrorKind::Invalid | ErrorKind::Damaged),
        }
    }
}

pub fn folder_error(error: weir_checkpoint::Error) -> Error {
    match error {
        weir_checkpoint::Error::Unavailable(message) => Error::transient(message),
        weir_checkpoint::Error::Invalid(message) => Error::invalid(message),
        weir_checkpoint::Error::Damaged(message) => Error::damaged(message),
    }
}

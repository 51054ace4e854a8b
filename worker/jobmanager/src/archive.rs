//! Keeps a run's report in the job's folder, for `weir history`.
//!
//! Invariant: only a JobManager that has owned the folder writes there, and a failure to do so harms no job.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::timeout;
use weir_checkpoint::{Error, Folder};
use weir_dataflow::Secrets;
use weir_proto::control::{JobStatus, Phase};

use crate::monitor::Monitor;
use crate::monitor::report::Archive;

pub const FORMAT: u32 = 1;
/// So that a JobManager which is killed leaves one too.
const INTERVAL: Duration = Duration::from_secs(300);
/// The end of a job waits no longer for the store.
const PATIENCE: Duration = Duration::from_secs(4);

/// Resolves once the job has ended and its last archive is written.
pub async fn keep(
    monitor: Monitor,
    folder: Folder,
    run: String,
    secrets: Secrets,
    mut status: watch::Receiver<JobStatus>,
) {
    let (mut has_led, mut has_ended) = (false, false);
    while !has_ended {
        let ended = status.wait_for(|status| {
            has_led |=
                matches!(status.phase(), Phase::Deploying | Phase::Restarting) || status.parallelism > 0;
            crate::is_over(status)
        });
        has_ended = timeout(INTERVAL, ended).await.is_ok();
        let archive = Archive { format: FORMAT, report: monitor.report(), series: monitor.series() };
        // The status may pass through a phase between two looks at it.
        if !has_led && archive.report.summary.parallelism == 0 {
            continue;
        }
        let write = async {
            let contents = serde_json::to_vec(&archive).map_err(|cause| Error::Invalid(cause.to_string()))?;
            folder.write_archive(archive.report.summary.started_ms, &run, contents.into()).await?;
            folder.prune_archives().await
        };
        match timeout(PATIENCE, write).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::info!("{}", secrets.hide(&error.to_string())),
            Err(_) => tracing::info!("the job's archive was not stored within {PATIENCE:?}"),
        }
    }
}

//! How a process that plays one part ends: SIGTERM asks it to hand its work over first.
//!
//! Invariant: it is gone within [`LIMIT`] of the first signal, whatever the rest of the job does, and at
//! once after the second.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::signal::unix::SignalKind;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use weir_dataflow::{Error, Result};
use weir_jobmanager::{JobManager, is_over};
use weir_proto::control::{JobStatus, Phase};

use crate::{catch, children};

/// Below the 30 s after which Kubernetes kills a pod by default.
const LIMIT: Duration = Duration::from_secs(25);
/// How long a JobManager waits for the operator to start its successor and stop it.
const SUCCESSION: Duration = Duration::from_secs(20);
/// Lets the last status reach those who watch it.
const LINGER: Duration = Duration::from_millis(100);

/// Set once an [`Ending`] hears the signals.
static IS_SERVING: AtomicBool = AtomicBool::new(false);

/// Makes SIGTERM end a process that is still planning its job. The first process of a container would ignore it.
pub fn exit_if_told_before_serving() -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::transient)?;
    let mut terminate = runtime.block_on(async { catch(SignalKind::terminate()) })?;
    let listen = move || {
        runtime.block_on(terminate.recv());
        if !IS_SERVING.load(Ordering::SeqCst) {
            std::process::exit(0);
        }
    };
    std::thread::Builder::new().spawn(listen).map(drop).map_err(Error::transient)
}

pub struct Ending {
    /// The process is to hand its work over.
    pub leave: CancellationToken,
    /// The process is to wait no longer.
    pub now: CancellationToken,
}

impl Ending {
    pub fn on_request(in_pod: bool) -> Result<Self> {
        let mut terminate = catch(SignalKind::terminate())?;
        IS_SERVING.store(true, Ordering::SeqCst);
        // Ctrl-C reaches the children too, and they are needed for the parent's last checkpoint.
        drop(catch(SignalKind::interrupt())?);
        let (leave, now) = (CancellationToken::new(), CancellationToken::new());
        let (leaving, guard) = (leave.clone(), now.clone().drop_guard());
        let signals = async move {
            terminate.recv().await;
            // A child is started again in its place, so there is nowhere to hand over to.
            if in_pod {
                tracing::info!("told to end; handing over first");
                leaving.cancel();
                _ = timeout(LIMIT, terminate.recv()).await;
            }
        };
        tokio::spawn(async move {
            tokio::select! {
                () = signals => {}
                () = children::released(), if !in_pod => {}
            }
            drop(guard);
        });
        Ok(Self { leave, now })
    }

    /// Resolves when the process may exit.
    pub async fn of_job_manager(&self, job_manager: &JobManager) {
        let hand_over = async {
            self.leave.cancelled().await;
            let mut status = job_manager.status();
            _ = timeout(SUCCESSION, status.wait_for(|status| !has_work(status))).await;
            job_manager.leave();
            _ = status.wait_for(is_over).await;
            tokio::join!(job_manager.archived(), sleep(LINGER));
        };
        self.now.run_until_cancelled(hand_over).await;
    }
}

fn has_work(status: &JobStatus) -> bool {
    let leads = !is_over(status) && !matches!(status.phase(), Phase::Starting | Phase::Standby);
    leads && !status.task_managers.is_empty()
}

//! One attachment to the JobManager.
//!
//! Invariant: no task outlives the session that deployed it, and a command reaches only the tasks of
//! the attempt that it names.

use std::error::Error as StdError;
use std::time::Duration;

use futures::future::try_join_all;
use futures::stream::{self, Stream, StreamExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout, timeout_at};
use tokio_stream::wrappers::{IntervalStream, UnboundedReceiverStream};
use tokio_util::sync::CancellationToken;
use tonic::Streaming;
use tonic::transport::Endpoint;
use weir_dataflow::{Barrier, CheckpointId, EventTime, Result};
use weir_proto::MAX_MESSAGE_BYTES;
use weir_proto::worker::command::Kind;
use weir_proto::worker::workers_client::WorkersClient;
use weir_proto::worker::{
    Attempt, Cancelled, Command, Heartbeat, Leaving, Register, Report, Stats, Trigger, report,
};

use crate::Host;
use crate::deployment::Deployment;
use crate::exchange::Control;
use crate::prefetch::prefetch;
use crate::probe::Probe;

const HEARTBEAT: Duration = Duration::from_secs(1);
const SILENCE_LIMIT: Duration = Duration::from_secs(10);

/// Why a session ended, or never began.
pub struct Detached {
    pub reason: String,
    /// Whether the JobManager had answered.
    pub was_attached: bool,
}

/// Returns `None` at shutdown. An error means that tasks could not be stopped.
pub async fn attend(
    host: &Host,
    endpoint: &Endpoint,
    shutdown: &CancellationToken,
) -> Result<Option<Detached>> {
    let (reports, queue) = unbounded_channel();
    let mut session =
        Session { host, reports, deployments: Vec::new(), prefetch: JoinSet::new(), was_attached: false };
    let served = shutdown.run_until_cancelled(session.serve(endpoint, queue)).await.transpose()?;
    session.cancel(|_| true).await?;
    host.backend.unpin();
    host.network.shelf().release(|_| true);
    Ok(served.map(|reason| Detached { reason, was_attached: session.was_attached }))
}

struct Session<'a> {
    host: &'a Host,
    reports: UnboundedSender<report::Kind>,
    /// One for each region that has tasks here.
    deployments: Vec<Deployment>,
    /// The one that is under way, if any.
    prefetch: JoinSet<()>,
    was_attached: bool,
}

impl Session<'_> {
    /// Returns why the stream ended.
    async fn serve(&mut self, endpoint: &Endpoint, queue: UnboundedReceiver<report::Kind>) -> Result<String> {
        let attached = timeout(SILENCE_LIMIT, attach(self.host, endpoint, queue));
        let mut commands = match self.host.config.leave.run_until_cancelled(attached).await {
            Some(Ok(Ok(commands))) => commands,
            Some(Ok(Err(reason))) => return Ok(reason),
            Some(Err(_)) | None => return Ok("it does not answer".into()),
        };
        let (mut is_leaving, mut last_heard) = (false, Instant::now());
        let mut ticks = interval(HEARTBEAT);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let received = tokio::select! {
                received = timeout_at(last_heard + SILENCE_LIMIT, commands.message()) => received,
                _ = ticks.tick() => {
                    self.send_stats();
                    continue;
                }
                () = self.host.config.leave.cancelled(), if !is_leaving => {
                    is_leaving = true;
                    _ = self.reports.send(report::Kind::Leaving(Leaving {}));
                    continue;
                }
            };
            match received {
                Ok(Ok(Some(Command { kind: Some(command) }))) => self.obey(command).await?,
                // A later release's command.
                Ok(Ok(Some(Command { kind: None }))) => {}
                Ok(Ok(None)) => return Ok("it closed the stream".into()),
                Ok(Err(status)) => return Ok(status.message().into()),
                Err(_) => return Ok("it fell silent".into()),
            }
            (self.was_attached, last_heard) = (true, Instant::now());
        }
    }

    fn send_stats(&self) {
        let pages = procfs::process::Process::myself().and_then(|process| process.statm());
        let stats = Stats {
            resident_bytes: pages.map_or(0, |pages| pages.resident * procfs::page_size()),
            limit_bytes: self.host.config.limit_bytes,
            tasks: self
                .deployments
                .iter()
                .flat_map(|deployment| &deployment.probes)
                .map(Probe::read)
                .collect(),
        };
        self.host.config.stats.send_replace(stats.clone());
        _ = self.reports.send(report::Kind::Stats(stats));
    }

    async fn obey(&mut self, command: Kind) -> Result<()> {
        match command {
            Kind::Heartbeat(_) => {}
            Kind::Prefetch(command) => {
                self.prefetch.shutdown().await;
                self.prefetch.spawn(prefetch(self.host, command, self.reports.clone()));
            }
            Kind::Deploy(deploy) => {
                self.deployments.extend(Deployment::start(self.host, deploy, &self.reports));
            }
            Kind::Cancel(cancel) => {
                self.send_stats();
                self.cancel(|attempt| Some(attempt) == cancel.attempt).await?;
                let cancelled =
                    Cancelled { attempt: cancel.attempt, local_files: self.host.backend.local_files() };
                _ = self.reports.send(report::Kind::Cancelled(cancelled));
            }
            Kind::Assign(assign) => {
                if let Some(deployment) = self.current(assign.attempt) {
                    deployment
                        .tell(assign.task, Control::Assign { splits: assign.splits, last: assign.last });
                }
            }
            Kind::Follow(follow) => {
                if let Some(deployment) = self.current(follow.attempt) {
                    let (watermark, idle) = (EventTime(follow.watermark), follow.idle);
                    deployment.tell(follow.task, Control::Follow { watermark, idle });
                }
            }
            Kind::Align(align) => {
                if let Some(deployment) = self.current(align.attempt) {
                    deployment.tell(align.task, Control::Align(EventTime(align.watermark)));
                }
            }
            Kind::Trigger(trigger) => {
                if let Some(deployment) = self.current(trigger.attempt) {
                    let (checkpoint, base) =
                        (CheckpointId(trigger.checkpoint), trigger.base.map(CheckpointId));
                    let Trigger { finishes_job, pause: pauses, moving, .. } = trigger;
                    let barrier = Barrier { checkpoint, base, finishes_job, pauses, moving };
                    deployment.tell_sources(&Control::Trigger(barrier));
                }
            }
            Kind::Abort(abort) => {
                if let Some(deployment) = self.current(abort.attempt) {
                    deployment.abort(CheckpointId(abort.checkpoint));
                }
            }
            Kind::Release(release) => {
                self.host.network.shelf().release(|attempt| release.attempts.contains(attempt));
            }
            Kind::Completed(completed) => {
                if self.current(completed.attempt).is_some() {
                    self.host.backend.completed(CheckpointId(completed.checkpoint));
                }
            }
        }
        Ok(())
    }

    fn current(&self, attempt: Option<Attempt>) -> Option<&Deployment> {
        self.deployments.iter().find(|deployment| Some(deployment.attempt) == attempt)
    }

    async fn cancel(&mut self, is_meant: impl Fn(Attempt) -> bool) -> Result<()> {
        // They stay in place meanwhile, so that a shutdown which interrupts this wait takes it up again.
        let meant = self.deployments.iter_mut().filter(|deployment| is_meant(deployment.attempt));
        try_join_all(meant.map(Deployment::cancel).collect::<Vec<_>>()).await?;
        self.deployments.retain(|deployment| !is_meant(deployment.attempt));
        Ok(())
    }
}

async fn attach(
    host: &Host,
    endpoint: &Endpoint,
    queue: UnboundedReceiver<report::Kind>,
) -> Result<Streaming<Command>, String> {
    let connection = endpoint.connect().await.map_err(|error| root_cause(&error))?;
    let register = Register {
        name: host.config.name.clone(),
        slots: host.config.slots,
        data_address: host.network.address().to_string(),
        fingerprint: host.config.graph.fingerprint(),
        local_files: host.backend.local_files(),
    };
    let mut client = WorkersClient::new(connection)
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
        .max_encoding_message_size(MAX_MESSAGE_BYTES);
    let response =
        client.attach(reports(register, queue)).await.map_err(|status| status.message().to_owned())?;
    Ok(response.into_inner())
}

/// Heartbeats go on while the session waits for tasks to stop, and end with the queue.
fn reports(register: Register, queue: UnboundedReceiver<report::Kind>) -> impl Stream<Item = Report> {
    let mut ticks = interval(HEARTBEAT);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let heartbeats = IntervalStream::new(ticks).map(|_| Some(report::Kind::Heartbeat(Heartbeat {})));
    let queued = UnboundedReceiverStream::new(queue).map(Some).chain(stream::iter([None]));
    let rest = tokio_stream::StreamExt::map_while(stream::select(queued, heartbeats), |kind| kind);
    stream::iter([report::Kind::Register(register)]).chain(rest).map(|kind| Report { kind: Some(kind) })
}

/// A transport error says no more than that it is one.
fn root_cause(error: &(dyn StdError + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

//! Serves the TaskManagers' and the operator's gRPC calls.
//!
//! Invariant: the driver hears of a stream before any of its reports, gets those in order, and is always
//! told when the stream ends before it does. Heartbeats stay here, so an idle job does not wake the machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior};
use tokio_stream::wrappers::{UnboundedReceiverStream, WatchStream};
use tokio_util::sync::CancellationToken;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status, Streaming};
use weir_dataflow::{Error, Result};
use weir_proto::MAX_MESSAGE_BYTES;
use weir_proto::control::control_server::{Control, ControlServer};
use weir_proto::control::{
    Directions, JobStatus, PromoteReply, PromoteRequest, SteerReply, StopReply, StopRequest, WatchRequest,
};
use weir_proto::tls::Tls;
use weir_proto::worker::workers_server::{Workers, WorkersServer};
use weir_proto::worker::{Command, Heartbeat, Report, command, report};

use super::{Input, Outbox};
use crate::machine::{Connection, Event};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
/// Pings end the connection of a watcher that has vanished.
const PING_INTERVAL: Duration = Duration::from_secs(30);

/// Serves in the background, until `shutdown` is cancelled.
pub fn serve(
    listener: TcpListener,
    tls: Option<&Tls>,
    inputs: mpsc::UnboundedSender<Input>,
    status: watch::Receiver<JobStatus>,
    shutdown: CancellationToken,
) -> Result<()> {
    let mut server = Server::builder().http2_keepalive_interval(Some(PING_INTERVAL));
    if let Some(tls) = tls {
        server = server.tls_config(tls.server()).map_err(|cause| {
            Error::invalid(format!("cannot use the job's TLS certificate: {cause:?}; have it issued again"))
        })?;
    }
    let service =
        Arc::new(Service { inputs, status, shutdown: shutdown.clone(), connections: AtomicU64::new(0) });
    let workers = WorkersServer::from_arc(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let router = server.add_service(workers).add_service(ControlServer::from_arc(service));
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    tokio::spawn(async move {
        if let Err(cause) = router.serve_with_incoming_shutdown(incoming, shutdown.cancelled()).await {
            tracing::error!("the JobManager has stopped serving: {cause}");
        }
    });
    Ok(())
}

struct Service {
    inputs: mpsc::UnboundedSender<Input>,
    status: watch::Receiver<JobStatus>,
    shutdown: CancellationToken,
    connections: AtomicU64,
}

impl Service {
    /// A job that did not plan has no driver, and its status already tells the caller so.
    fn request<T>(&self, event: Event, reply: T) -> Result<Response<T>, Status> {
        self.inputs.send(Input::Event(event)).ok();
        Ok(Response::new(reply))
    }
}

#[tonic::async_trait]
impl Control for Service {
    type WatchStream = BoxStream<'static, Result<JobStatus, Status>>;

    async fn watch(&self, _: Request<WatchRequest>) -> Result<Response<Self::WatchStream>, Status> {
        Ok(Response::new(WatchStream::new(self.status.clone()).map(Ok).boxed()))
    }

    async fn promote(&self, _: Request<PromoteRequest>) -> Result<Response<PromoteReply>, Status> {
        self.request(Event::Promote, PromoteReply {})
    }

    async fn stop(&self, _: Request<StopRequest>) -> Result<Response<StopReply>, Status> {
        self.request(Event::Stop, StopReply {})
    }

    async fn steer(&self, request: Request<Directions>) -> Result<Response<SteerReply>, Status> {
        self.request(Event::Steer(request.into_inner()), SteerReply {})
    }
}

#[tonic::async_trait]
impl Workers for Service {
    type AttachStream = UnboundedReceiverStream<Result<Command, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<Report>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let connection = Connection(self.connections.fetch_add(1, Ordering::Relaxed));
        let (outbox, commands) = mpsc::unbounded_channel();
        let (inputs, shutdown) = (self.inputs.clone(), self.shutdown.clone());
        inputs
            .send(Input::Attached(connection, outbox.clone()))
            .map_err(|_| Status::unavailable("this JobManager runs no job"))?;
        tokio::spawn(async move {
            shutdown.run_until_cancelled(relay(connection, request.into_inner(), &outbox, &inputs)).await;
            if !shutdown.is_cancelled() {
                inputs.send(Input::Event(Event::Detached(connection))).ok();
            }
        });
        Ok(Response::new(UnboundedReceiverStream::new(commands)))
    }
}

/// Passes reports on and sends heartbeats, until the stream breaks or falls silent.
async fn relay(
    connection: Connection,
    mut reports: Streaming<Report>,
    outbox: &Outbox,
    inputs: &mpsc::UnboundedSender<Input>,
) {
    let mut last_heard = Instant::now();
    let mut heartbeats = tokio::time::interval(HEARTBEAT_INTERVAL);
    heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            report = reports.message() => {
                let Ok(Some(Report { kind })) = report else { return };
                last_heard = Instant::now();
                if let Some(report) = kind.filter(|kind| !matches!(kind, report::Kind::Heartbeat(_))) {
                    inputs.send(Input::Event(Event::Report(connection, report))).ok();
                }
            }
            _ = heartbeats.tick() => {
                let heartbeat = Command { kind: Some(command::Kind::Heartbeat(Heartbeat {})) };
                if last_heard.elapsed() >= SILENCE_LIMIT || outbox.send(Ok(heartbeat)).is_err() {
                    return;
                }
            }
        }
    }
}

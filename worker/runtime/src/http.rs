//! The HTTP port of each kind of process.

use std::net::{Ipv4Addr, SocketAddr};

use axum::Router;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::signal::unix::SignalKind;
use tokio::sync::watch;
use tokio::task::JoinSet;
use weir_checkpoint::Folder;
use weir_dataflow::{Error, Result};
use weir_jobmanager::Metrics;
use weir_proto::launch::{HEALTH_PATH, HTTP_PORT};
use weir_proto::worker::Stats;

use crate::{block_on, catch, listen, logging};

/// Serves `routes` and the health check, until the result is dropped.
pub fn serve(listener: TcpListener, routes: Router) -> JoinSet<()> {
    let mut serving = JoinSet::new();
    serving.spawn(async { drop(axum::serve(listener, routes.route(HEALTH_PATH, get(async || "ok"))).await) });
    serving
}

/// On loopback. Without a `port`, the usual one or else any that is free.
pub async fn listen_locally(port: Option<u16>) -> Result<TcpListener> {
    match listen((Ipv4Addr::LOCALHOST, port.unwrap_or(HTTP_PORT)).into()).await {
        Err(_) if port.is_none() => listen((Ipv4Addr::LOCALHOST, 0).into()).await,
        outcome => outcome.map_err(|error| Error::invalid(format!("{error}; choose another port"))),
    }
}

pub fn url_of(listener: &TcpListener) -> Result<String> {
    Ok(format!("http://{}/", listener.local_addr().map_err(Error::transient)?))
}

pub fn task_manager_routes(job: String, slots: u32, stats: watch::Receiver<Stats>) -> Router {
    let metrics = async move || {
        let (mut all, stats) = (Metrics::new(&job), stats.borrow());
        all.add(
            "taskmanager_memory_limit_bytes",
            "What the process may keep resident.",
            stats.limit_bytes as f64,
        );
        all.add("taskmanager_slots", "The slots that it offers.", f64::from(slots));
        all.add("taskmanager_tasks", "The tasks that it runs.", stats.tasks.len() as f64);
        all
    };
    Router::new().route("/metrics", get(metrics))
}

/// Serves the dashboard of every job that has an archive below `url`, until a signal comes. Without an
/// `address`, it listens as a job on this machine does. `started` is told where.
pub fn serve_history(url: &str, address: Option<SocketAddr>, started: impl FnOnce(&str)) -> Result<()> {
    logging::to_terminal();
    let folder = Folder::open(url).map_err(Error::invalid)?;
    block_on(async {
        let (mut interrupt, mut terminate) =
            (catch(SignalKind::interrupt())?, catch(SignalKind::terminate())?);
        let listener = match address {
            Some(address) => listen(address).await?,
            None => listen_locally(None).await?,
        };
        started(&url_of(&listener)?);
        let _serving = serve(listener, weir_jobmanager::history_routes(folder));
        tokio::select! {
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    })
}

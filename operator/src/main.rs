//! weir-operator turns StreamJobs into pods.
//!
//! All that it knows is in the cluster or in a JobManager, so it can be killed or upgraded at any
//! moment, and no job notices. Each pass over a job is [`observe`], [`plan`], [`apply`], [`report`].

mod apply;
mod certificate;
mod events;
#[cfg(test)]
mod fixtures;
mod install;
mod leader;
mod link;
mod logging;
mod memory;
mod merge;
mod metrics;
mod model;
mod news;
mod objects;
mod observe;
mod plan;
mod pod;
mod reconcile;
mod references;
mod report;
mod revision;
mod savepoint;
mod supervisor;
mod trouble;

use std::net::{IpAddr, Ipv4Addr};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use axum::extract::State;
use axum::routing::get;
use clap::Parser;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Api, Client};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::util::SubscriberInitExt;
use weir_proto::launch::{HEALTH_PATH, HTTP_PORT, POD_IP_VARIABLE};

use crate::leader::Election;
use crate::metrics::Metrics;
use crate::reconcile::Context;
use crate::revision::Defaults;

/// Runs the StreamJobs of a Kubernetes cluster.
#[derive(Parser)]
#[command(version)]
struct Flags {
    /// The image of jobs that name none.
    #[arg(long, required_unless_present = "upgrade_crds")]
    job_image: Option<String>,
    /// The checkpoint URL of jobs that name none.
    #[arg(long)]
    checkpoint_url: Option<String>,
    /// A namespace to serve; may be repeated. By default, all.
    #[arg(long = "namespace")]
    namespaces: Vec<String>,
    /// Marks checkpoint folders as this cluster's. By default, the UID of the kube-system namespace.
    #[arg(long)]
    cluster_id: Option<String>,
    /// The address of the health check and the metrics.
    #[arg(long, env = POD_IP_VARIABLE, default_value_t = Ipv4Addr::LOCALHOST.into())]
    bind: IpAddr,
    /// Act only while holding this Lease, in the operator's own namespace.
    #[arg(long, requires = "identity")]
    lease: Option<String>,
    /// Tells this operator from all others that want the Lease.
    #[arg(long, env = "WEIR_POD_NAME")]
    identity: Option<String>,
    /// Bring the CustomResourceDefinitions up to this release, and exit.
    #[arg(long)]
    upgrade_crds: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let flags = Flags::parse();
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("info"));
    logging::subscriber(filter, std::io::stdout).init();
    match run(flags).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(flags: Flags) -> Result<()> {
    let client = Client::try_default().await.context("cannot configure a Kubernetes client")?;
    let (Some(image), false) = (flags.job_image, flags.upgrade_crds) else {
        return install::upgrade_definitions(client).await;
    };
    let mut terminate = signal(SignalKind::terminate())?;
    let cluster = match flags.cluster_id {
        Some(cluster) => cluster,
        None => cluster_id(&client).await?,
    };
    let listener = TcpListener::bind((flags.bind, HTTP_PORT)).await.context("cannot open the HTTP port")?;
    let defaults = Defaults { image, checkpoint_url: flags.checkpoint_url };
    let context = Context::new(client.clone(), cluster.clone(), defaults, Metrics::new()?);
    let routes = axum::Router::new()
        .route(HEALTH_PATH, get(async || "ok"))
        .route("/metrics", get(async |it: State<Arc<Context>>| it.metrics.scrape()))
        .with_state(context.clone());

    tracing::info!(version = env!("CARGO_PKG_VERSION"), cluster, namespaces = ?flags.namespaces, "started");
    let mut election = flags
        .lease
        .zip(flags.identity)
        .map(|(lease, identity)| Election::new(client.clone(), lease, identity));
    let work = async {
        context.metrics.note_leading();
        supervisor::run(context.clone(), &flags.namespaces).await;
    };
    // One that loses the Lease exits, and comes back as a standby with nothing left in memory.
    let lead = async {
        match &mut election {
            Some(election) => return election.lead(work).await,
            None => work.await,
        }
        Ok(())
    };
    tokio::select! {
        biased;
        led = lead => led?,
        served = axum::serve(listener, routes) => served.context("the HTTP port failed")?,
        _ = terminate.recv() => {}
    }
    if let Some(election) = election
        && let Err(error) = election.resign().await
    {
        tracing::warn!("cannot release the Lease, which will expire instead: {error:#}");
    }
    Ok(())
}

/// kube-system cannot be deleted, so its UID lasts as long as the cluster does.
async fn cluster_id(client: &Client) -> Result<String> {
    let namespace = Api::<Namespace>::all(client.clone()).get_metadata("kube-system").await;
    let namespace =
        namespace.context("cannot read the kube-system namespace; allow it, or set --cluster-id")?;
    namespace.metadata.uid.context("the kube-system namespace has no UID; set --cluster-id")
}

//! Plays one part in a job, as a [`Launch`] in the environment says: in a pod, or as a child process.

use std::env;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use weir_dataflow::{Error, JobGraph, MaxParallelism, Result, units};
use weir_jobmanager::About;
use weir_proto::launch::{
    CONTROL_PORT, DATA_PORT, HTTP_PORT, JobManagerLaunch, LAUNCH_VARIABLE, Launch, POD_IP_VARIABLE, Role,
    TaskManagerLaunch,
};
use weir_proto::tls::Tls;

use crate::ending::{self, Ending};
use crate::{DEFAULT_CHECKPOINT_INTERVAL, Job, block_on, http, listen, logging, memory};

/// The part that this process was started to play, if any. A pod calls this before it plans its job.
pub fn launch_from_env() -> Result<Option<Launch>> {
    if env::var_os(POD_IP_VARIABLE).is_some() {
        ending::exit_if_told_before_serving()?;
    }
    let launch = env::var(LAUNCH_VARIABLE).ok().map(|json| serde_json::from_str(&json)).transpose();
    launch.map_err(|cause| Error::invalid(format!("{LAUNCH_VARIABLE} is not valid: {cause}; unset it")))
}

/// Returns when the process is told to end. In a pod, a job that did not plan is no reason to exit:
/// the JobManager stays up to tell the operator why.
pub fn serve(launch: Launch, job: Result<Job>) -> Result<()> {
    let pod_ip = env::var(POD_IP_VARIABLE).ok().map(|text| text.parse::<IpAddr>()).transpose();
    let pod_ip =
        pod_ip.map_err(|cause| Error::invalid(format!("{POD_IP_VARIABLE} is not valid: {cause}")))?;
    if pod_ip.is_some() {
        logging::as_json(launch.job.clone())
    } else {
        logging::to_terminal()
    }
    job.iter()
        .flat_map(|job| &job.notices)
        .filter(|_| pod_ip.is_some())
        .for_each(|notice| tracing::warn!("{notice}"));
    let tls = launch.tls_dir.as_deref().map(|dir| {
        Tls::load(dir).map_err(|cause| {
            Error::invalid(format!("cannot read the certificate in {}: {cause}", dir.display()))
        })
    });
    let tls = tls.transpose()?;
    let job = job.and_then(|mut job| {
        if let Some(groups) = launch.max_parallelism {
            job.graph.max_parallelism = MaxParallelism::new(groups)?;
        }
        Ok(job)
    });

    block_on(async {
        let ending = Ending::on_request(pod_ip.is_some())?;
        let serve_http = async |routes| match pod_ip {
            Some(ip) => listen(SocketAddr::new(with_loopback(ip), HTTP_PORT))
                .await
                .map(|listener| Some(http::serve(listener, routes))),
            None => Ok(None),
        };
        match (launch.role, job) {
            (Role::JobManager(part), job) => {
                let config = job_manager_config(job, launch.job, launch.name, part, tls);
                let serving = weir_jobmanager::start(config, listen(address(pod_ip, CONTROL_PORT)).await?)?;
                let _http = serve_http(weir_jobmanager::job_routes(serving.monitor())).await?;
                ending.of_job_manager(&serving).await;
                Ok(())
            }
            (Role::TaskManager(part), Ok(job)) => {
                let config = task_manager_config(Arc::new(job.graph), launch.name, part, pod_ip, tls)?;
                let name =
                    launch.job.as_deref().map(weir_jobmanager::resource_name).unwrap_or_default().to_owned();
                let _http =
                    serve_http(http::task_manager_routes(name, config.slots, config.stats.subscribe()))
                        .await?;
                weir_taskmanager::run(weir_taskmanager::Config { leave: ending.leave, ..config }, ending.now)
                    .await
            }
            (Role::TaskManager(_), Err(error)) => Err(error),
        }
    })
}

/// `kubectl port-forward` dials the pod's loopback.
fn with_loopback(pod_ip: IpAddr) -> IpAddr {
    if pod_ip.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
}

fn address(pod_ip: Option<IpAddr>, port_in_pod: u16) -> SocketAddr {
    pod_ip.map_or((Ipv4Addr::LOCALHOST, 0).into(), |ip| SocketAddr::new(ip, port_in_pod))
}

fn job_manager_config(
    job: Result<Job>,
    resource: Option<String>,
    name: String,
    part: JobManagerLaunch,
    tls: Option<Tls>,
) -> weir_jobmanager::Config {
    let about = match &job {
        Ok(job) => job.about(resource),
        Err(_) => About { name: resource.clone().unwrap_or_default(), resource, sql: None },
    };
    let default_parallelism = job.as_ref().map_or(0, Job::parallelism);
    let job = job.and_then(|mut job| {
        let interval = part.checkpoint_interval.as_deref().map(units::duration).transpose();
        let interval =
            interval.map_err(|expected| Error::invalid(expected).at("spec.checkpoints.interval"))?;
        job.checkpoint_interval = interval.or(job.checkpoint_interval);
        job.parallelism = part.parallelism.or(job.parallelism);
        Ok(job)
    });
    weir_jobmanager::Config {
        about,
        revision: part.revision,
        parallelism: part.parallelism,
        autoscaling: part.autoscaling,
        default_parallelism,
        at_least_once: part.at_least_once.unwrap_or(job.as_ref().is_ok_and(|job| job.at_least_once)),
        retained_checkpoints: part.retained_checkpoints,
        allow_state_loss: part.allow_state_loss,
        restore: part.restore,
        checkpoint_interval: job.as_ref().map_or(DEFAULT_CHECKPOINT_INTERVAL, Job::checkpoint_interval),
        job: job.and_then(|job| job.checked_graph()),
        checkpoint_url: part.checkpoint_url,
        cluster: part.cluster,
        process: name,
        supervised: true,
        tls,
    }
}

pub(crate) fn task_manager_config(
    graph: Arc<JobGraph>,
    name: String,
    part: TaskManagerLaunch,
    pod_ip: Option<IpAddr>,
    tls: Option<Tls>,
) -> Result<weir_taskmanager::Config> {
    let limit_bytes = memory::limit(part.memory_bytes);
    Ok(weir_taskmanager::Config {
        graph,
        name,
        job_manager: part.job_manager,
        slots: part.slots,
        data_address: address(pod_ip, DATA_PORT),
        state_dir: part.state_dir,
        memory_bytes: memory::budget(limit_bytes)?,
        limit_bytes,
        stats: Default::default(),
        tls,
        leave: CancellationToken::new(),
    })
}

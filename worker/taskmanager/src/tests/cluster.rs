//! Real TaskManagers, attached to a JobManager that does what a test tells it.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::stream::{BoxStream, SelectAll};
use futures::{FutureExt, StreamExt};
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::{JoinSet, block_in_place};
use tokio::time::timeout;
use tokio_stream::wrappers::{TcpListenerStream, UnboundedReceiverStream};
use tokio_util::sync::CancellationToken;
use tonic::transport::Server;
use tonic::{Request, Response, Status, Streaming};
use weir_dataflow::JobGraph;
use weir_proto::manifest::{OperatorState, Split};
use weir_proto::worker::command::Kind;
use weir_proto::worker::workers_server::{Workers, WorkersServer};
use weir_proto::worker::{
    Acknowledged, Assign, Attempt, Cancel, Command, Deploy, Report, Slot, Task, TaskId, Trigger, report,
    task_report,
};

use super::PATIENCE;
use crate::Config;

type Session = (Streaming<Report>, UnboundedSender<Kind>);

struct Service(UnboundedSender<Session>);

#[tonic::async_trait]
impl Workers for Service {
    type AttachStream = BoxStream<'static, Result<Command, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<Report>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let (commands, queue) = unbounded_channel();
        _ = self.0.send((request.into_inner(), commands));
        let commands = UnboundedReceiverStream::new(queue).map(|kind| Ok(Command { kind: Some(kind) }));
        Ok(Response::new(commands.boxed()))
    }
}

pub struct Cluster {
    graph: Arc<JobGraph>,
    dir: TempDir,
    sessions: UnboundedReceiver<Session>,
    members: BTreeMap<String, (Slot, UnboundedSender<Kind>)>,
    reports: SelectAll<Streaming<Report>>,
    /// Reports that came while the test waited for others.
    early: Vec<report::Kind>,
    pub attempt: Option<Attempt>,
    pub at_least_once: bool,
    /// Each task, with the name of its TaskManager.
    tasks: Vec<(TaskId, String)>,
    pub leave: CancellationToken,
    shutdown: CancellationToken,
    processes: JoinSet<()>,
}

impl Cluster {
    pub async fn start(graph: JobGraph, task_managers: usize) -> Self {
        let (graph, dir) = (Arc::new(graph), TempDir::new().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (mut processes, shutdown) = (JoinSet::new(), CancellationToken::new());
        let leave = CancellationToken::new();
        for index in 0..task_managers {
            let config = Config {
                graph: graph.clone(),
                name: format!("tm-{index}"),
                job_manager: listener.local_addr().unwrap().to_string(),
                slots: 4,
                data_address: ([127, 0, 0, 1], 0).into(),
                state_dir: dir.path().join(index.to_string()),
                memory_bytes: 64 << 20,
                limit_bytes: 128 << 20,
                stats: Default::default(),
                tls: None,
                leave: leave.clone(),
            };
            processes.spawn(crate::run(config, shutdown.clone()).map(Result::unwrap));
        }
        let (service, sessions) = unbounded_channel();
        let server = Server::builder().add_service(WorkersServer::new(Service(service)));
        tokio::spawn(server.serve_with_incoming(TcpListenerStream::new(listener)));
        let (members, reports, early, tasks) = Default::default();
        let mut cluster = Self {
            graph,
            dir,
            sessions,
            members,
            reports,
            early,
            attempt: None,
            at_least_once: false,
            tasks,
            leave,
            shutdown,
            processes,
        };
        cluster.admit(task_managers).await;
        cluster
    }

    async fn admit(&mut self, task_managers: usize) {
        for _ in 0..task_managers {
            let (mut reports, commands) = timeout(PATIENCE, self.sessions.recv()).await.unwrap().unwrap();
            let Some(report::Kind::Register(register)) = reports.message().await.unwrap().unwrap().kind
            else {
                panic!("a session opens with Register")
            };
            assert_eq!(register.fingerprint, self.graph.fingerprint());
            let slot = Slot { task_manager: register.name.clone(), data_address: register.data_address };
            self.members.insert(register.name, (slot, commands));
            self.reports.push(reports);
        }
    }

    /// Ends every session, and waits for the TaskManagers to come back.
    pub async fn detach(&mut self) {
        let members = std::mem::take(&mut self.members).len();
        self.reports.clear();
        self.admit(members).await;
    }

    /// Ends every session, and waits for the TaskManagers to end by themselves.
    pub async fn dismiss(&mut self) {
        self.members.clear();
        self.reports.clear();
        timeout(PATIENCE, std::mem::take(&mut self.processes).join_all()).await.unwrap();
    }

    pub fn checkpoint_url(&self) -> String {
        self.dir.path().join("checkpoints").display().to_string()
    }

    pub async fn cancel(&mut self) {
        self.broadcast(Kind::Cancel(Cancel { attempt: self.attempt }));
        for _ in 0..self.members.len() {
            self.report(|report| matches!(report, report::Kind::Cancelled(_)).then_some(())).await;
        }
    }

    /// Gives each task all of its nodes' state, less the splits.
    pub fn deploy(&mut self, parallelism: u32, checkpoint: Option<u64>, state: &[OperatorState]) {
        self.attempt =
            Some(Attempt { epoch: 1, number: self.attempt.map_or(1, |attempt| attempt.number + 1) });
        let slots: Vec<_> =
            self.members.values().cycle().take(parallelism as usize).map(|(slot, _)| slot.clone()).collect();
        let mut tasks = Vec::new();
        for (chain, members) in (0..).zip(self.graph.chains()) {
            let own = state.iter().filter(|state| members.nodes.contains(&(state.operator as usize)));
            let operators: Vec<_> =
                own.map(|state| OperatorState { source: None, ..state.clone() }).collect();
            for subtask in 0..self.graph.nodes[members.head()].parallelism(parallelism) {
                let task =
                    Task { id: Some(TaskId { chain, subtask }), operators: operators.clone(), batch: None };
                tasks.push((task, slots[subtask as usize].task_manager.clone()));
            }
        }
        for (name, (_, commands)) in &self.members {
            let deploy = Deploy {
                attempt: self.attempt,
                job_id: "0f".into(),
                run_id: "1e".into(),
                checkpoint_url: self.checkpoint_url(),
                parallelism,
                slots: slots.clone(),
                checkpoint,
                at_least_once: self.at_least_once,
                tasks: tasks.iter().filter(|(_, host)| host == name).map(|(task, _)| task.clone()).collect(),
            };
            commands.send(Kind::Deploy(deploy)).unwrap();
        }
        self.tasks = tasks.into_iter().map(|(task, host)| (task.id.unwrap(), host)).collect();
    }

    /// Deals the splits out to the tasks of a source's chain.
    pub fn assign(&self, chain: u32, splits: &[Split], last: bool) {
        let tasks: Vec<_> = self.tasks.iter().filter(|(task, _)| task.chain == chain).collect();
        for (index, (task, _)) in tasks.iter().enumerate() {
            let splits = splits.iter().skip(index).step_by(tasks.len()).cloned().collect();
            self.tell(*task, Kind::Assign(Assign { attempt: self.attempt, task: Some(*task), splits, last }));
        }
    }

    pub fn tell(&self, task: TaskId, command: Kind) {
        let (_, host) = self.tasks.iter().find(|(id, _)| *id == task).unwrap();
        self.members[host].1.send(command).unwrap();
    }

    pub fn broadcast(&self, command: Kind) {
        self.members.values().for_each(|(_, commands)| commands.send(command.clone()).unwrap());
    }

    pub fn trigger(&self, checkpoint: u64, base: Option<u64>) -> Trigger {
        Trigger { attempt: self.attempt, checkpoint, base, finishes_job: false, pause: false, moving: false }
    }

    pub async fn checkpoint(&mut self, trigger: Trigger) -> Vec<Acknowledged> {
        self.broadcast(Kind::Trigger(trigger));
        self.each_task(|report| match report {
            task_report::Kind::Acknowledged(ack) if ack.checkpoint == trigger.checkpoint => Some(ack.clone()),
            _ => None,
        })
        .await
    }

    /// Waits for one report from each task.
    pub async fn each_task<T>(&mut self, pick: impl Fn(&task_report::Kind) -> Option<T>) -> Vec<T> {
        let mut picked = Vec::new();
        for _ in 0..self.tasks.len() {
            picked.push(self.any_task(&pick).await);
        }
        picked
    }

    /// Panics at a failure that is not picked.
    pub async fn any_task<T>(&mut self, pick: impl Fn(&task_report::Kind) -> Option<T>) -> T {
        let attempt = self.attempt;
        self.report(|report| match report {
            report::Kind::Task(report) if report.attempt == attempt => {
                let kind = report.kind.as_ref()?;
                let picked = pick(kind);
                assert!(picked.is_some() || !matches!(kind, task_report::Kind::Failed(_)), "{kind:?}");
                picked
            }
            _ => None,
        })
        .await
    }

    pub async fn report<T>(&mut self, pick: impl Fn(&report::Kind) -> Option<T>) -> T {
        let wait = async {
            loop {
                if let Some((index, picked)) =
                    self.early.iter().enumerate().find_map(|(i, report)| Some((i, pick(report)?)))
                {
                    self.early.remove(index);
                    return picked;
                }
                self.early.extend(self.reports.next().await.unwrap().unwrap().kind);
            }
        };
        timeout(PATIENCE, wait).await.expect("the report never came")
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.shutdown.cancel();
        block_in_place(|| Handle::current().block_on(std::mem::take(&mut self.processes).join_all()));
    }
}

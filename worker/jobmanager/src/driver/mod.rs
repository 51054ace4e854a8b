//! Gives the machine a clock, and carries out its actions.
//!
//! Invariant: the driver decides nothing. It hands over events one at a time, sends commands in the order
//! in which they were made, and never waits for an action, so a slow store delays nothing else.

mod connectors;
mod server;

use std::collections::HashMap;
use std::time::Instant;

use futures::FutureExt;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tonic::Status;
use weir_checkpoint::Folder;
use weir_proto::control::JobStatus;
use weir_proto::worker::Command;

use crate::machine::{Action, Connection, Event, Job, Machine, Step, folder_error};
use crate::monitor::{Monitor, unix_ms};
use connectors::Connectors;
pub use server::serve;

/// The JobManager's end of a TaskManager's stream. An error ends the stream.
type Outbox = mpsc::UnboundedSender<Result<Command, Status>>;

pub enum Input {
    Attached(Connection, Outbox),
    Event(Event),
}

pub struct Driver {
    machine: Machine,
    folder: Folder,
    connectors: Connectors,
    monitor: Monitor,
    outboxes: HashMap<Connection, Outbox>,
    /// Actions in flight. Dropping the driver aborts them, as a crash would.
    work: JoinSet<Event>,
}

impl Driver {
    pub fn new(job: Job, folder: Folder, monitor: Monitor) -> Self {
        Self {
            connectors: Connectors::new(job.graph.clone(), &folder),
            machine: Machine::new(job),
            folder,
            monitor,
            outboxes: HashMap::new(),
            work: JoinSet::new(),
        }
    }

    pub fn status(&self) -> JobStatus {
        self.machine.status()
    }

    pub fn folder(&self) -> Folder {
        self.folder.clone()
    }

    pub async fn run(mut self, mut inputs: mpsc::UnboundedReceiver<Input>, status: watch::Sender<JobStatus>) {
        let mut event = Event::Tick;
        loop {
            let mut step = Step::at(Instant::now(), unix_ms());
            if let Event::Detached(connection) = &event {
                self.outboxes.remove(connection);
            }
            self.machine.handle(&mut step, event);
            let next = self.machine.status();
            self.monitor.follow(&step.actions, &next, step.unix_ms);
            step.actions.into_iter().for_each(|action| self.start(action));
            if *status.borrow() != next {
                status.send_replace(next);
            }
            event = self.next_event(&mut inputs, step.wake).await;
        }
    }

    async fn next_event(
        &mut self,
        inputs: &mut mpsc::UnboundedReceiver<Input>,
        wake: Option<Instant>,
    ) -> Event {
        let alarm = async || match wake {
            Some(time) => tokio::time::sleep_until(time.into()).await,
            None => std::future::pending().await,
        };
        loop {
            tokio::select! {
                Some(input) = inputs.recv() => match input {
                    Input::Attached(connection, outbox) => drop(self.outboxes.insert(connection, outbox)),
                    Input::Event(event) => {
                        if let Some(event) = self.monitor.hear(event, unix_ms()) {
                            return event;
                        }
                    }
                },
                Some(reply) = self.work.join_next() => match reply.map_err(|error| error.try_into_panic()) {
                    Ok(event) => return event,
                    // Connectors' panics are caught, so this is a bug here, and its reply will never come.
                    Err(Ok(panic)) => std::panic::resume_unwind(panic),
                    Err(Err(_runtime_is_shutting_down)) => {}
                },
                () = alarm() => return Event::Tick,
            }
        }
    }

    fn start(&mut self, action: Action) {
        let folder = self.folder.clone();
        let work = match action {
            Action::Send(to, command) => return self.send(to, Ok(Command { kind: Some(command) })),
            Action::Disconnect(from, why) => return self.send(from, Err(Status::failed_precondition(why))),
            Action::Read => {
                async move { Event::Read(folder.read_head().await.map_err(folder_error)) }.boxed()
            }
            Action::Locate(restoring) => {
                async move { Event::Located(folder.locate(&restoring).await.map_err(folder_error)) }.boxed()
            }
            Action::Import(restoring, point) => {
                async move { Event::Located(folder.import(&restoring, *point).await.map_err(folder_error)) }
                    .boxed()
            }
            Action::Append(head) => {
                async move { Event::Appended(folder.append(&head).await.map_err(folder_error)) }.boxed()
            }
            Action::CleanUp(head) => {
                async move { Event::CleanedUp(folder.clean_up(&head).await.map_err(folder_error)) }.boxed()
            }
            Action::Commit { job_id, output } => {
                self.connectors.commit(job_id, output).map(Event::Committed).boxed()
            }
            Action::Sweep { job_id, current, running } => {
                self.connectors.sweep(job_id, current, running).map(Event::Swept).boxed()
            }
            Action::Discover { attempt, source, parallelism, snapshot } => {
                let found = self.connectors.discover(attempt, source, parallelism, snapshot);
                found.map(move |found| Event::Discovered { attempt, source, found }).boxed()
            }
        };
        self.work.spawn(work);
    }

    /// A stream that has ended is reported by its reader, so a failure here needs no handling.
    fn send(&self, to: Connection, message: Result<Command, Status>) {
        if let Some(outbox) = self.outboxes.get(&to) {
            outbox.send(message).ok();
        }
    }
}

//! A machine on invented time. A test plays the TaskManagers, and says when the store and the sinks reply.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use weir_checkpoint::{Appended, Head};
use weir_dataflow::{Discovery, Error};
use weir_proto::control::{JobStatus, Phase};
use weir_proto::manifest::{OperatorState, Shard, SinkOutput, SourceState, Split, StateFile};
use weir_proto::worker::{
    Acknowledged, Cancel, Cancelled, Deploy, Drained, Failure, LocalFile, Prefetch, Prefetched, Register,
    Running, TaskId, TaskReport, Trigger, command, failure, report, task_report,
};

use super::graph::{COUNT, INTERVAL, SINK, SOURCE, split};
use crate::Config;
use crate::machine::{Action, Connection, Event, Found, Job, Machine, Step};

pub struct World {
    machine: Machine,
    fingerprint: u64,
    now: Instant,
    wake: Option<Instant>,
    pub connections: u64,
    /// The newest entry in the store.
    pub head: Option<Head>,
    /// Actions that await their reply.
    pub in_flight: Vec<Action>,
    /// What has reached the sinks and the TaskManagers, in order.
    trace: Vec<String>,
    pub sent: Vec<(Connection, command::Kind)>,
    /// Of each region's latest attempt.
    pub deploys: BTreeMap<Connection, Deploy>,
    /// Those that await their answer.
    pub prefetches: BTreeMap<Connection, Prefetch>,
    cancelled: Vec<Cancel>,
}

impl World {
    pub fn new(config: Config, head: Option<Head>) -> Self {
        let job = Job::new(config, "c0ffee".to_owned()).unwrap();
        let mut world = Self {
            fingerprint: job.graph.fingerprint(),
            machine: Machine::new(job),
            now: Instant::now(),
            wake: None,
            connections: 0,
            head,
            in_flight: Vec::new(),
            trace: Vec::new(),
            sent: Vec::new(),
            deploys: BTreeMap::new(),
            prefetches: BTreeMap::new(),
            cancelled: Vec::new(),
        };
        world.handle(Event::Tick);
        world
    }

    /// A job that runs on the TaskManagers `a` and `b`, with one slot each.
    pub fn running(config: Config) -> Self {
        let mut world = Self::new(config, None);
        world.handle(Event::Promote);
        world.attach("a", 1, &[]);
        world.attach("b", 1, &[]);
        world.settle().run_tasks();
        assert_eq!(world.phase(), Phase::Running);
        world.trace();
        world
    }

    pub fn handle(&mut self, event: Event) -> &mut Self {
        let mut step = Step::at(self.now, 1_000);
        self.machine.handle(&mut step, event);
        self.wake = step.wake;
        for action in step.actions {
            match action {
                Action::Send(to, command) => self.deliver(to, command),
                Action::Disconnect(from, _) => self.trace.push(format!("disconnect {}", from.0)),
                action => self.in_flight.push(action),
            }
        }
        self
    }

    fn deliver(&mut self, to: Connection, command: command::Kind) {
        let line = match &command {
            command::Kind::Deploy(deploy) => {
                let is_replaced = |earlier: &Deploy| {
                    self.cancelled.iter().any(|cancel| cancel.attempt == earlier.attempt)
                        || earlier.tasks.iter().any(|old| deploy.tasks.iter().any(|new| new.id == old.id))
                };
                self.deploys.retain(|_, earlier| !is_replaced(earlier));
                self.deploys.insert(to, deploy.clone());
                Some(format!("deploy from {:?}", deploy.checkpoint))
            }
            command::Kind::Trigger(trigger) => {
                Some(format!("trigger {} on {:?}", trigger.checkpoint, trigger.base))
            }
            command::Kind::Abort(abort) => Some(format!("abort {}", abort.checkpoint)),
            command::Kind::Completed(completed) => Some(format!("completed {}", completed.checkpoint)),
            command::Kind::Prefetch(prefetch) => {
                self.prefetches.insert(to, prefetch.clone());
                self.prefetches.retain(|_, prefetch| !prefetch.files.is_empty());
                (!prefetch.files.is_empty()).then(|| "prefetch".to_owned())
            }
            command::Kind::Cancel(cancel) => {
                self.cancelled.push(*cancel);
                Some("cancel".to_owned())
            }
            _ => None,
        };
        self.trace.extend(line.filter(|line| self.trace.last() != Some(line)));
        self.sent.push((to, command));
    }

    /// What has happened since the last call. A command to several TaskManagers shows once.
    pub fn trace(&mut self) -> String {
        std::mem::take(&mut self.trace).join(", ")
    }

    pub fn status(&self) -> JobStatus {
        self.machine.status()
    }

    pub fn phase(&self) -> Phase {
        self.status().phase()
    }

    pub fn reason(&self) -> String {
        self.status().problem.unwrap_or_default().reason
    }

    /// Ticks only when the machine has asked for it.
    pub fn pass(&mut self, time: Duration) -> &mut Self {
        let end = self.now + time;
        while let Some(wake) = self.wake.filter(|wake| *wake <= end) {
            self.now = wake;
            self.handle(Event::Tick);
        }
        self.now = end;
        self
    }

    /// Passes the time until the machine's next tick, and returns it.
    pub fn sleep(&mut self) -> Duration {
        let time = self.wake.expect("the machine awaits no tick") - self.now;
        self.pass(time);
        time
    }

    /// Lets everything in flight succeed, and whatever follows from it.
    pub fn settle(&mut self) -> &mut Self {
        self.settle_but(|_| false)
    }

    pub fn settle_but(&mut self, is_held: impl Fn(&Action) -> bool) -> &mut Self {
        while let Some(index) = self.in_flight.iter().position(|action| !is_held(action)) {
            let action = self.in_flight.remove(index);
            let reply = self.perform(action);
            self.handle(reply);
        }
        self
    }

    fn perform(&mut self, action: Action) -> Event {
        match action {
            Action::Read => Event::Read(Ok(self.head.clone())),
            Action::Append(head)
                if head.number == self.head.as_ref().map_or(1, |newest| newest.number + 1) =>
            {
                self.trace.push(format!("append [{}]", names(&head.entry.uncommitted)));
                self.head = Some((*head).clone());
                Event::Appended(Ok(Appended::Confirmed))
            }
            Action::Append(_) => Event::Appended(Ok(Appended::Superseded)),
            Action::CleanUp(_) => Event::CleanedUp(Ok(())),
            Action::Commit { output, .. } => {
                self.trace.push(format!("commit [{}]", names(&output)));
                Event::Committed(Ok(()))
            }
            Action::Sweep { current, .. } => {
                self.trace.push(format!("sweep before {}.{}", current.epoch, current.number));
                Event::Swept(Ok(()))
            }
            Action::Discover { attempt, source, snapshot, .. } => {
                // Each discovery finds one split, and the snapshot counts them.
                let seen = snapshot.map_or(0, |snapshot| snapshot[0]) + 1;
                let discovery = Discovery { splits: vec![split(&format!("s{seen}"))], again: Some(INTERVAL) };
                Event::Discovered {
                    attempt,
                    source,
                    found: Ok(Found { discovery, snapshot: vec![seen].into() }),
                }
            }
            Action::Locate(_) | Action::Import(..) => unreachable!("a test of restores answers these itself"),
            Action::Send(..) | Action::Disconnect(..) => unreachable!("these have no reply"),
        }
    }

    /// Fails the first action in flight that `is_it` picks.
    pub fn refuse(&mut self, is_it: impl Fn(&Action) -> bool, error: Error) -> &mut Self {
        let index = self.in_flight.iter().position(is_it).expect("no such action is in flight");
        let reply = match self.in_flight.remove(index) {
            Action::Read => Event::Read(Err(error)),
            Action::Append(_) => Event::Appended(Err(error)),
            Action::Commit { .. } => Event::Committed(Err(error)),
            Action::Discover { attempt, source, .. } => {
                Event::Discovered { attempt, source, found: Err(error) }
            }
            action => panic!("cannot refuse {action:?}"),
        };
        self.handle(reply)
    }

    /// `shards` are the subtasks whose files the TaskManager holds.
    pub fn attach(&mut self, name: &str, slots: u32, shards: &[u32]) -> Connection {
        let connection = Connection(self.connections);
        self.connections += 1;
        let local_files = shards.iter().map(|&subtask| LocalFile { length: 100, checksum: subtask.into() });
        let register = Register {
            name: name.to_owned(),
            slots,
            data_address: format!("{name}:6121"),
            fingerprint: self.fingerprint,
            local_files: local_files.collect(),
        };
        self.handle(Event::Report(connection, report::Kind::Register(register)));
        connection
    }

    /// The report that each deployed task would send.
    pub fn reports(&self, kind: impl Fn(TaskId, &Deploy) -> task_report::Kind) -> Vec<Event> {
        let mut reports = Vec::new();
        for (host, deploy) in &self.deploys {
            for task in deploy.tasks.iter().filter_map(|task| task.id) {
                let report =
                    TaskReport { attempt: deploy.attempt, task: Some(task), kind: Some(kind(task, deploy)) };
                reports.push(Event::Report(*host, report::Kind::Task(report)));
            }
        }
        reports
    }

    pub fn handle_all(&mut self, events: Vec<Event>) -> &mut Self {
        events.into_iter().fold(self, Self::handle)
    }

    pub fn run_tasks(&mut self) -> &mut Self {
        self.handle_all(
            self.reports(|_, _| task_report::Kind::Running(Running { local_bytes: 7, downloaded_bytes: 1 })),
        )
    }

    pub fn drain_tasks(&mut self) -> &mut Self {
        self.handle_all(self.reports(|_, _| task_report::Kind::Drained(Drained {})))
    }

    pub fn failure(&self, kind: failure::Kind, message: &str) -> Event {
        let failure = Failure { kind: kind.into(), message: message.to_owned() };
        self.reports(|_, _| task_report::Kind::Failed(failure.clone())).remove(0)
    }

    pub fn fail_task(&mut self, kind: failure::Kind) -> &mut Self {
        self.handle(self.failure(kind, "it broke")).answer_cancel()
    }

    pub fn answer_cancel(&mut self) -> &mut Self {
        let answer = |(host, deploy): (&Connection, &Deploy)| {
            let cancelled = Cancelled { attempt: deploy.attempt, local_files: Vec::new() };
            Event::Report(*host, report::Kind::Cancelled(cancelled))
        };
        self.handle_all(self.deploys.iter().map(answer).collect())
    }

    /// Answers every Prefetch, with the bytes that were downloaded or why they were not.
    pub fn fetch(&mut self, outcome: Result<u64, &str>) -> &mut Self {
        let answer = |(host, prefetch): (Connection, Prefetch)| {
            let prefetched = Prefetched {
                id: prefetch.id,
                downloaded_bytes: outcome.unwrap_or(0),
                failure: outcome.err().map(str::to_owned),
                local_files: Vec::new(),
            };
            Event::Report(host, report::Kind::Prefetched(prefetched))
        };
        let answers = std::mem::take(&mut self.prefetches).into_iter().map(answer).collect();
        self.handle_all(answers)
    }

    pub fn last_trigger(&self) -> Trigger {
        let mut triggers = self.sent.iter().filter_map(|(_, command)| match command {
            command::Kind::Trigger(trigger) => Some(*trigger),
            _ => None,
        });
        triggers.next_back().expect("no checkpoint was triggered")
    }

    /// Every task's answer to the last Trigger, with `output` from the first sink task.
    pub fn answers(&self, output: &[&'static str]) -> Vec<Event> {
        let checkpoint = self.last_trigger().checkpoint;
        self.reports(|task, deploy| task_report::Kind::Acknowledged(answer(task, deploy, checkpoint, output)))
    }

    pub fn acknowledge(&mut self, output: &[&'static str]) -> &mut Self {
        self.handle_all(self.answers(output))
    }

    /// Waits for the next periodic checkpoint, and completes it.
    pub fn checkpoint(&mut self, output: &[&'static str]) -> &mut Self {
        self.pass(INTERVAL).acknowledge(output).settle()
    }
}

pub fn is_append(action: &Action) -> bool {
    matches!(action, Action::Append(_))
}

pub fn is_commit(action: &Action) -> bool {
    matches!(action, Action::Commit { .. })
}

pub fn is_discovery(action: &Action) -> bool {
    matches!(action, Action::Discover { .. })
}

fn names(output: &[SinkOutput]) -> String {
    let prepared = output.iter().flat_map(|output| &output.prepared);
    prepared.map(|name| String::from_utf8_lossy(name)).collect::<Vec<_>>().join(" ")
}

/// Subtask `i` has one unread split and one file of 100 bytes, and is at watermark `10 + i`.
pub fn answer(task: TaskId, deploy: &Deploy, checkpoint: u64, output: &[&'static str]) -> Acknowledged {
    let TaskId { chain, subtask } = task;
    let watermark = 10 + i64::from(subtask);
    let state = |operator| OperatorState { operator, watermark, ..OperatorState::default() };
    if chain == 0 {
        let splits = vec![Split { id: format!("unread{subtask}"), weight: 1, ..Split::default() }];
        let source = Some(SourceState { enumerator: None, splits, highest_watermark: watermark });
        let operators = vec![OperatorState { source, ..state(SOURCE) }];
        return Acknowledged { checkpoint, operators, ..Acknowledged::default() };
    }
    let groups = weir_dataflow::MaxParallelism::default().range(subtask, deploy.parallelism);
    let file = StateFile {
        object: format!("state/{subtask}"),
        length: 100,
        checksum: subtask.into(),
        ..StateFile::default()
    };
    let shard =
        Shard { first_key_group: groups.start.into(), end_key_group: groups.end.into(), files: vec![file] };
    let prepared = output.iter().filter(|_| subtask == 0).map(|name| name.as_bytes().into()).collect();
    Acknowledged {
        checkpoint,
        operators: vec![OperatorState { shards: vec![shard], ..state(COUNT) }, state(SINK)],
        output: vec![SinkOutput { operator: SINK, prepared }],
        uploaded_bytes: 30,
        ..Acknowledged::default()
    }
}

//! Watches what goes into the machine and what comes out, for people and for Prometheus.
//!
//! Invariant: no decision depends on anything in here, and what it holds is bounded however long the job runs.

mod journal;
mod load;
pub mod report;
mod series;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

pub use journal::COMPLETED;
use parking_lot::Mutex;
use weir_dataflow::{JobGraph, Mode, NodeKind, Partitioning};
use weir_proto::control::{JobStatus, Phase};
use weir_proto::worker::{Stats, TaskReport, command, report as wire, task_report};

use self::load::Loads;
use self::report::{Input, Operator, Report, Series, Summary, TaskManager};
use crate::Config;
use crate::machine::{Action, Connection, Event};

/// Clones share what they have seen.
#[derive(Clone)]
pub struct Monitor(Arc<Mutex<Seen>>);

struct Seen {
    /// Without the figures of the moment.
    report: Report,
    series: Series,
    status: JobStatus,
    loads: Loads,
    is_bounded: bool,
    /// Each with its name, and without the tasks of its last stats.
    task_managers: HashMap<Connection, (String, Stats)>,
    ended_ms: Option<i64>,
}

pub fn unix_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}

impl Monitor {
    pub(crate) fn new(config: &Config, now_ms: i64) -> Self {
        let none = JobGraph::new(Vec::new());
        let graph = config.job.as_deref().unwrap_or(&none);
        let summary = Summary {
            name: graph.secrets.hide(&config.about.name),
            resource: config.about.resource.clone(),
            revision: config.revision.clone(),
            started_ms: now_ms,
            ..Summary::default()
        };
        let report = Report {
            summary,
            sql: config.about.sql.as_deref().map(|sql| graph.secrets.hide_in_script(sql)),
            plan: graph.explain(),
            checkpoint_interval_ms: match graph.mode {
                Mode::Streaming => config.checkpoint_interval.as_millis() as u64,
                Mode::Batch => 0,
            },
            operators: operators(graph),
            ..Report::default()
        };
        let (series, status, task_managers) = Default::default();
        let (loads, is_bounded) = (Loads::new(graph.chains()), graph.is_bounded());
        Self(Arc::new(Mutex::new(Seen {
            report,
            series,
            status,
            loads,
            is_bounded,
            task_managers,
            ended_ms: None,
        })))
    }

    /// As things are now or, once the job has ended, as they were then.
    pub fn report(&self) -> Report {
        self.0.lock().report_at(unix_ms())
    }

    pub fn series(&self) -> Series {
        self.0.lock().series.clone()
    }

    /// Returns the event, unless it is of no concern to the machine.
    pub(crate) fn hear(&self, event: Event, now_ms: i64) -> Option<Event> {
        let seen = &mut *self.0.lock();
        match event {
            Event::Report(from, wire::Kind::Stats(stats)) => {
                seen.note(from, stats, now_ms);
                return None;
            }
            Event::Report(from, wire::Kind::Register(ref register)) => {
                seen.task_managers.insert(from, (register.name.clone(), Stats::default()));
            }
            Event::Detached(from) => drop(seen.task_managers.remove(&from)),
            Event::Report(_, wire::Kind::Task(TaskReport { task: Some(task), kind: Some(ref kind), .. })) => {
                match kind {
                    task_report::Kind::Load(load) => {
                        load.source.into_iter().for_each(|it| seen.loads.note_source(task, it))
                    }
                    task_report::Kind::Acknowledged(answer) => {
                        if let Some(pending) =
                            seen.report.pending_checkpoint().filter(|it| it.id == answer.checkpoint)
                        {
                            pending.alignment_ms =
                                pending.alignment_ms.max(answer.alignment_micros as f64 / 1e3);
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        Some(event)
    }

    /// Takes what the machine has made of an event.
    pub(crate) fn follow(&self, actions: &[Action], status: &JobStatus, now_ms: i64) {
        let seen = &mut *self.0.lock();
        if seen.status != *status && seen.ended_ms.is_none() {
            seen.report.follow(&seen.status, status, now_ms);
            seen.status = status.clone();
            if crate::is_over(status) {
                seen.report.abandon_checkpoint(now_ms);
                seen.report = seen.report_at(now_ms);
                (seen.report.summary.has_ended, seen.ended_ms) = (true, Some(now_ms));
            }
        }
        for action in actions {
            match action {
                Action::Send(_, command::Kind::Trigger(trigger)) => {
                    seen.report.triggered(trigger.checkpoint, now_ms)
                }
                Action::Send(_, command::Kind::Abort(_)) => seen.report.abandon_checkpoint(now_ms),
                Action::Send(_, command::Kind::Deploy(deploy)) => {
                    seen.report.abandon_checkpoint(now_ms);
                    seen.report.summary.parallelism = deploy.parallelism;
                    seen.loads.narrow(deploy.parallelism);
                }
                _ => {}
            }
        }
    }
}

impl Seen {
    fn note(&mut self, from: Connection, mut stats: Stats, now_ms: i64) {
        let Some((name, last)) = self.task_managers.get_mut(&from).filter(|_| self.ended_ms.is_none()) else {
            return;
        };
        std::mem::take(&mut stats.tasks).into_iter().for_each(|task| self.loads.note(name, task, now_ms));
        *last = stats;
        if self.series.is_due(now_ms) {
            self.series.add(&self.report_at(now_ms));
        }
    }

    fn report_at(&self, now_ms: i64) -> Report {
        let mut report = self.report.clone();
        if self.ended_ms.is_some() {
            return report;
        }
        report.summary.phase = format!("{:?}", self.status.phase());
        (report.summary.now_ms, report.summary.restarts) = (now_ms, self.status.restarts);
        report.bottleneck = self.loads.fill(&mut report.operators, now_ms);
        report.progress = if self.status.phase() == Phase::Finished {
            Some(1.0)
        } else {
            self.loads.share_read().filter(|_| self.is_bounded)
        };
        report.task_managers = Vec::from_iter(self.status.task_managers.iter().map(|it| {
            let stats =
                self.task_managers.values().find(|(name, _)| *name == it.name).map(|(_, stats)| stats);
            TaskManager {
                name: it.name.clone(),
                slots: it.slots,
                used_slots: it.used_slots,
                is_draining: it.draining,
                resident_bytes: stats.map_or(0, |stats| stats.resident_bytes),
                limit_bytes: stats.map_or(0, |stats| stats.limit_bytes),
            }
        }));
        report
    }
}

fn operators(graph: &JobGraph) -> Vec<Operator> {
    let mut operators = Vec::from_iter(graph.nodes.iter().map(|node| {
        Operator {
            id: node.id.to_string(),
            name: graph.secrets.hide(&node.name),
            detail: graph.secrets.hide(&node.detail),
            kind: match node.kind {
                NodeKind::Source(_) => "source",
                NodeKind::Operator(_) => "operator",
                NodeKind::Sink(_) => "sink",
            }
            .to_owned(),
            has_state: node.state_schema().is_some(),
            inputs: Vec::from_iter(node.inputs.iter().map(|edge| {
                Input {
                    from: edge.from,
                    partitioning: match edge.partitioning {
                        Partitioning::Forward => "forward",
                        Partitioning::Keyed(_) => "keyed",
                        Partitioning::Rebalance => "rebalance",
                        Partitioning::Broadcast => "broadcast",
                    }
                    .to_owned(),
                }
            })),
            ..Operator::default()
        }
    }));
    for (position, chain) in graph.chains().iter().enumerate() {
        chain.nodes.iter().for_each(|&node| operators[node].chain = position);
    }
    operators
}

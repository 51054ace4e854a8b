//! Turns the tasks' running counts into rates and shares of time.
//!
//! Invariant: a task's figures come from readings of one attempt, and count only while they are fresh.

use std::collections::{BTreeMap, VecDeque};

use weir_dataflow::{Chain, EventTime};
use weir_proto::worker::{OperatorStats, SourceLoad, TaskId, TaskStats};

use super::report::{Load, Operator, Subtask};

/// Readings come each second, and figures span this many of them.
const READINGS: usize = 4;
const FRESH_MS: i64 = 5000;
/// A task that works for this share of its time holds the job back.
const SATURATED: f64 = 0.75;

struct Task {
    task_manager: String,
    heard_ms: i64,
    /// Oldest first, and never empty.
    readings: VecDeque<TaskStats>,
}

pub struct Loads {
    chains: Vec<Chain>,
    /// By chain and subtask, as are the backlogs.
    tasks: BTreeMap<(u32, u32), Task>,
    backlogs: BTreeMap<(u32, u32), SourceLoad>,
    /// In the sources' own units.
    read: u64,
    /// The rows in and out of each node.
    totals: Vec<(u64, u64)>,
}

impl Loads {
    pub fn new(chains: Vec<Chain>) -> Self {
        let totals = vec![(0, 0); chains.iter().map(|chain| chain.nodes.len()).sum()];
        Self { chains, tasks: BTreeMap::new(), backlogs: BTreeMap::new(), read: 0, totals }
    }

    pub fn note(&mut self, task_manager: &str, stats: TaskStats, now_ms: i64) {
        let TaskId { chain, subtask } = stats.task.unwrap_or_default();
        let nodes = self.chains.get(chain as usize).map_or(&[][..], |chain| &chain.nodes);
        let attempt = |stats: &TaskStats| stats.attempt.map(|attempt| (attempt.epoch, attempt.number));
        let mut readings = match self.tasks.get_mut(&(chain, subtask)) {
            _ if nodes.is_empty() || nodes.len() != stats.operators.len() => return,
            Some(known) if attempt(&known.readings[0]) > attempt(&stats) => return,
            Some(known) if attempt(&known.readings[0]) == attempt(&stats) => {
                std::mem::take(&mut known.readings)
            }
            _ => [TaskStats {
                attempt: stats.attempt,
                operators: vec![OperatorStats::default(); nodes.len()],
                ..TaskStats::default()
            }]
            .into(),
        };
        for ((&node, new), old) in
            nodes.iter().zip(&stats.operators).zip(&readings[readings.len() - 1].operators)
        {
            self.totals[node].0 += new.rows_in.saturating_sub(old.rows_in);
            self.totals[node].1 += new.rows_out.saturating_sub(old.rows_out);
        }
        push_latest(&mut readings, stats, READINGS);
        self.tasks.insert(
            (chain, subtask),
            Task { task_manager: task_manager.to_owned(), heard_ms: now_ms, readings },
        );
    }

    pub fn note_source(&mut self, task: TaskId, load: SourceLoad) {
        self.read = self.read.saturating_add(load.read);
        self.backlogs.insert((task.chain, task.subtask), load);
    }

    /// Forgets the subtasks that a deployment into so many slots does not have.
    pub fn narrow(&mut self, slots: u32) {
        self.tasks.retain(|(_, subtask), _| *subtask < slots);
        self.backlogs.retain(|(_, subtask), _| *subtask < slots);
    }

    /// `None` while no source has told of any input.
    pub fn share_read(&self) -> Option<f64> {
        let all = self.read as f64 + self.backlogs.values().map(|load| load.remaining as f64).sum::<f64>();
        (all > 0.0).then(|| self.read as f64 / all)
    }

    /// Gives each operator its figures, and returns the one that holds the job back, if any does.
    pub fn fill(&self, operators: &mut [Operator], now_ms: i64) -> Option<usize> {
        let mut bottleneck = (SATURATED, None);
        for (&(chain, subtask), task) in
            self.tasks.iter().filter(|(_, task)| now_ms - task.heard_ms <= FRESH_MS)
        {
            let nodes = &self.chains[chain as usize].nodes;
            let loads = Vec::from_iter((0..nodes.len()).map(|position| task.load(position, now_ms)));
            let busy: f64 = loads.iter().map(|load| load.busy).sum();
            if busy >= bottleneck.0 {
                let busiest = nodes.iter().zip(&loads).max_by(|(_, a), (_, b)| a.busy.total_cmp(&b.busy));
                bottleneck = (busy, busiest.map(|(node, _)| *node));
            }
            let is_idle = task.readings[task.readings.len() - 1].idle;
            for (&node, load) in nodes.iter().zip(loads) {
                let task_manager = task.task_manager.clone();
                operators[node].subtasks.push(Subtask { subtask, task_manager, is_idle, load });
            }
        }
        for (operator, totals) in operators.iter_mut().zip(&self.totals) {
            (operator.rows_in, operator.rows_out) = *totals;
            operator.load = overall(&operator.subtasks);
        }
        for (&(chain, _), load) in &self.backlogs {
            if let Some(chain) = self.chains.get(chain as usize) {
                let sum = operators[chain.head()].backlog.get_or_insert(0);
                *sum = sum.saturating_add(load.backlog);
            }
        }
        bottleneck.1
    }
}

impl Task {
    fn load(&self, position: usize, now_ms: i64) -> Load {
        let (first, last) = (&self.readings[0], &self.readings[self.readings.len() - 1]);
        let micros = last.elapsed_micros.saturating_sub(first.elapsed_micros).max(1) as f64;
        let (old, new) = (first.operators[position], last.operators[position]);
        let per_micro = |old: u64, new: u64| new.saturating_sub(old) as f64 / micros;
        // Just below the final watermark is the highest that a row can cause.
        let watermark_ms =
            Some(new.watermark).filter(|time| (EventTime::START.0 + 1..EventTime::END.0 - 1).contains(time));
        Load {
            in_rate: per_micro(old.rows_in, new.rows_in) * 1e6,
            out_rate: per_micro(old.rows_out, new.rows_out) * 1e6,
            busy: per_micro(old.busy_micros, new.busy_micros),
            backpressure: per_micro(first.backpressure_micros, last.backpressure_micros),
            watermark_ms,
            watermark_lag_ms: watermark_ms.map(|time| now_ms.saturating_sub(time)),
        }
    }
}

fn overall(subtasks: &[Subtask]) -> Load {
    let loads = || subtasks.iter().map(|subtask| &subtask.load);
    let holding = || subtasks.iter().filter(|subtask| !subtask.is_idle).map(|subtask| &subtask.load);
    Load {
        in_rate: loads().fold(0.0, |sum, load| sum + load.in_rate),
        out_rate: loads().fold(0.0, |sum, load| sum + load.out_rate),
        busy: loads().map(|load| load.busy).fold(0.0, f64::max),
        backpressure: loads().map(|load| load.backpressure).fold(0.0, f64::max),
        watermark_ms: holding().filter_map(|load| load.watermark_ms).min(),
        watermark_lag_ms: holding().filter_map(|load| load.watermark_lag_ms).max(),
    }
}

/// Keeps no more than the `most` latest.
pub fn push_latest<T>(list: &mut VecDeque<T>, latest: T, most: usize) {
    if list.len() == most {
        list.pop_front();
    }
    list.push_back(latest);
}

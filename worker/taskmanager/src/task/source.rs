//! The input of a task that reads splits.
//!
//! Invariant: controls are taken in order and between batches, so at a barrier the positions of the
//! splits are just past the rows that were emitted, and every split assigned before it is listed.

mod rows;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use weir_dataflow::{CheckpointId, Error, EventTime, Node, Read, Result, SourceNode, Split, TaskContext};
use weir_proto::manifest::{self, OperatorState, SourceState};
use weir_proto::worker::{SourceLoad, SourceProgress};

use super::progress::Progress;
use super::split::{Held, Open};
use super::step::Step;
use super::throttle::Throttle;
use super::watermarks::SplitWatermarks;
use super::{Input, Reporter, Turn};
use crate::exchange::{Control, Inbox};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Unassigned,
    /// More splits may come.
    Assigned,
    /// No more splits will come.
    Complete,
    Ended,
}

pub struct SourceInput {
    node: SourceNode,
    name: String,
    schema: SchemaRef,
    context: TaskContext,
    inbox: Arc<Inbox>,
    /// The split that was read longest ago comes first.
    open: VecDeque<Open>,
    waiting: VecDeque<Held>,
    waiting_backlog: u64,
    /// Of the splits that have ended since the last load report.
    ended: SourceLoad,
    /// Their last positions since the last barrier, if the source has a committer.
    last_positions: Option<Vec<Bytes>>,
    watermarks: SplitWatermarks,
    /// How far an aligned split may run ahead, and the least watermark of the other tasks in the group.
    max_drift_ms: Option<i64>,
    aligned_with: EventTime,
    phase: Phase,
    assignments: u64,
    paused_at: Option<CheckpointId>,
    progress: Option<Progress>,
    /// What the JobManager last said: the watermark to follow, and whether the whole source is idle.
    told: (EventTime, bool),
    source_is_idle: bool,
    idle_timeout: Option<Duration>,
    last_rows: Instant,
    rows_read: u64,
    throttle: Option<Throttle>,
}

impl SourceInput {
    pub fn new(
        (node, source): (&Node, &SourceNode),
        restored: Option<&OperatorState>,
        context: TaskContext,
        inbox: Arc<Inbox>,
        reporter: Reporter,
    ) -> Self {
        let watermark = restored.map_or(i64::MIN, |state| state.watermark);
        let highest = restored
            .and_then(|state| state.source.as_ref())
            .map_or(i64::MIN, |state| state.highest_watermark);
        let (rule, now) = (source.watermarks.as_ref(), Instant::now());
        let millis = |time: Duration| time.as_millis().try_into().unwrap_or(i64::MAX);
        let slack = rule.map_or(0, |rule| millis(rule.slack));
        let max_drift_ms = rule.and_then(|rule| Some(millis(rule.alignment.as_ref()?.max_drift)));
        let is_read = rule.is_some_and(|rule| rule.is_read);
        let endless = rule.filter(|_| !source.source.is_bounded());
        Self {
            node: source.clone(),
            name: node.name.clone(),
            schema: node.schema.clone(),
            context,
            inbox,
            open: VecDeque::new(),
            waiting: VecDeque::new(),
            waiting_backlog: 0,
            ended: SourceLoad::default(),
            watermarks: SplitWatermarks::new(EventTime(watermark), EventTime(highest), slack, is_read),
            last_positions: source.source.committer().map(|_| Vec::new()),
            max_drift_ms,
            aligned_with: EventTime::END,
            phase: Phase::Unassigned,
            assignments: 0,
            paused_at: None,
            told: (EventTime::START, false),
            source_is_idle: false,
            idle_timeout: endless.and_then(|rule| rule.idle_timeout),
            last_rows: now,
            rows_read: 0,
            throttle: reporter.graph.rate_limit.map(|limit| Throttle::new(limit, now)),
            progress: (endless.is_some() || max_drift_ms.is_some()).then(|| Progress::new(reporter)),
        }
    }

    fn obey(&mut self, control: Control) -> Result<Turn> {
        match control {
            Control::Assign { splits, last } => self.assign(splits, last)?,
            Control::Follow { watermark, idle } => self.told = (watermark, idle),
            Control::Align(watermark) => self.aligned_with = watermark,
            Control::Trigger(barrier) => {
                self.paused_at = self.paused_at.or(barrier.pauses.then_some(barrier.checkpoint));
                return Ok(Turn::Barrier(barrier, Some(self.state())));
            }
            Control::Abort(checkpoint) => _ = self.paused_at.take_if(|paused| *paused == checkpoint),
        }
        Ok(Turn::Worked)
    }

    fn assign(&mut self, splits: Vec<manifest::Split>, last: bool) -> Result<()> {
        self.assignments += 1;
        match self.phase {
            Phase::Unassigned | Phase::Assigned => {
                self.phase = if last { Phase::Complete } else { Phase::Assigned }
            }
            Phase::Complete | Phase::Ended if splits.is_empty() => {}
            Phase::Complete | Phase::Ended => {
                return Err(
                    Error::transient("the JobManager assigned splits after the last ones").at(&self.name)
                );
            }
        }
        for manifest::Split { id, position, weight, watermark } in splits {
            let watermark = watermark.map_or(EventTime::START, EventTime);
            self.watermarks.hold(watermark);
            let split = Split { id, position, weight };
            self.waiting_backlog = self.waiting_backlog.saturating_add(self.node.source.backlog(&split));
            self.waiting.push_back(Held { split, watermark });
        }
        Ok(())
    }

    fn state(&self) -> SourceState {
        let open = self
            .open
            .iter()
            .map(|open| manifest::Split { position: open.reader.position(), ..open.held.stored() });
        let splits = open.chain(self.waiting.iter().map(Held::stored)).collect();
        SourceState { enumerator: None, splits, highest_watermark: self.watermarks.highest().0 }
    }

    fn open_splits(&mut self) -> Result<()> {
        while self.open.len() < self.node.source.max_open_splits()
            && let Some(held) = self.waiting.pop_front()
        {
            let reader =
                self.node.source.open(&held.split, &self.context).map_err(|error| error.at(&self.name))?;
            self.waiting_backlog = self.waiting_backlog.saturating_sub(self.node.source.backlog(&held.split));
            self.open.push_back(Open::new(held, reader));
        }
        Ok(())
    }

    /// The ready split that is furthest behind, which keeps few windows open. Equals take turns.
    fn next_split(&mut self, now: Instant) -> Option<Open> {
        let woken = self.inbox.take_woken();
        for open in &mut self.open {
            open.ready |= woken || open.until.is_some_and(|until| until <= now);
        }
        // A split that is not open yet may be the one that the group waits for.
        let max_drift_ms = self.max_drift_ms.filter(|_| self.waiting.is_empty());
        let ceiling =
            max_drift_ms.map_or(EventTime::END, |it| self.watermarks.ceiling(self.aligned_with, it));
        let may_read = |open: &Open| open.ready && (open.held.watermark <= ceiling || open.is_idle());
        let ready = self.open.iter().enumerate().filter(|(_, open)| may_read(open));
        let (index, _) = ready.min_by_key(|(_, open)| open.held.watermark)?;
        self.open.remove(index)
    }

    fn read(&mut self, now: Instant, head: &mut Step, pace: usize) -> Result<Turn> {
        if let Some(until) = self.throttle.as_mut().and_then(|throttle| throttle.wait(self.rows_read, now)) {
            return Ok(Turn::Idle { until: Some(until) });
        }
        self.open_splits()?;
        let Some(mut open) = self.next_split(now) else {
            let pending = self.open.iter().filter(|open| !open.ready);
            return Ok(Turn::Idle { until: pending.filter_map(|open| open.until).min() });
        };
        open.reader.aim_for(pace.min(self.context.batch_rows));
        match open.reader.read().map_err(|error| error.at(&self.name))? {
            Read::Rows(batch) if batch.is_empty() => {}
            Read::Rows(batch) => {
                if open.resume() {
                    self.watermarks.hold(open.held.watermark);
                }
                (self.last_rows, self.rows_read) = (now, self.rows_read + batch.len() as u64);
                head.set_idle(false)?;
                self.pass_on(&batch, &mut open.held, head)?;
            }
            Read::Pending { until } => {
                if open.pend(now, until, self.idle_timeout) {
                    self.watermarks.release(open.held.watermark);
                }
            }
            Read::End => {
                self.ended.read += open.take_read();
                self.ended.ended_splits += 1;
                self.last_positions.iter_mut().for_each(|all| all.push(open.reader.position()));
                if !open.resume() {
                    self.watermarks.release(open.held.watermark);
                }
                return Ok(Turn::Worked);
            }
        }
        self.open.push_back(open);
        Ok(Turn::Worked)
    }
}

impl Input for SourceInput {
    fn turn(&mut self, head: &mut Step, pace: usize) -> Result<Turn> {
        if let Some(control) = self.inbox.take_control() {
            return self.obey(control);
        }
        if self.paused_at.is_some() || self.phase == Phase::Unassigned {
            return Ok(Turn::Idle { until: None });
        }
        if self.phase == Phase::Complete && self.open.is_empty() && self.waiting.is_empty() {
            self.phase = Phase::Ended;
            if self.node.watermarks.as_ref().is_some_and(|rule| rule.is_read) {
                head.settle()?;
            }
            return Ok(Turn::Ended);
        }
        let now = Instant::now();
        let mut turn = self.read(now, head, pace)?;
        // Only once every split has been asked, since rows may have come to an idle one meanwhile.
        if matches!(turn, Turn::Idle { .. }) {
            self.watermarks.follow(self.told.0);
            self.source_is_idle = self.told.1;
        }
        let (watermark, reading) = (self.watermarks.advance(), self.watermarks.holds_any());
        let idle_from = self.idle_timeout.filter(|_| !reading).map(|timeout| self.last_rows + timeout);
        let idle = idle_from.is_some_and(|from| from <= now);
        if self.phase != Phase::Ended
            && head.advance(watermark)? | head.set_idle(idle && self.source_is_idle)?
        {
            turn = Turn::Worked;
        }
        let contents = SourceProgress {
            assignments: self.assignments,
            reading,
            idle,
            watermark: watermark.0,
            highest_watermark: self.watermarks.highest().0,
        };
        let due = self.progress.as_mut().and_then(|progress| progress.update(contents, now));
        if let Turn::Idle { until } = &mut turn {
            *until = until.iter().copied().chain(due).chain(idle_from.filter(|_| !idle)).min();
        }
        Ok(turn)
    }

    fn rows_read(&self) -> u64 {
        self.rows_read
    }

    fn take_positions(&mut self) -> Vec<Bytes> {
        let Some(ended) = &mut self.last_positions else { return Vec::new() };
        ended.drain(..).chain(self.open.iter().map(|open| open.reader.position())).collect()
    }

    fn take_load(&mut self) -> Option<SourceLoad> {
        let mut load = std::mem::take(&mut self.ended);
        load.splits = (self.open.len() + self.waiting.len()) as u64;
        (load.backlog, load.remaining) = (self.waiting_backlog, self.waiting_backlog);
        for open in &mut self.open {
            load.read += open.take_read();
            load.backlog = load.backlog.saturating_add(open.reader.backlog().unread);
            load.remaining = load.remaining.saturating_add(open.reader.remaining());
        }
        Some(load)
    }
}

//! A running chain: a tree of steps, each of which calls those that it feeds.
//!
//! Invariant: a step has emitted what a watermark, flush or barrier makes it emit before the steps
//! below it hear of that event.

mod batch;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio_util::sync::CancellationToken;
use weir_dataflow::{
    Barrier, Batch, Error, EventTime, Mode, Node, Operator, OperatorId, Output, Result, SinkWriter, StateList,
};
use weir_proto::manifest::{self, Counts, OperatorState};
use weir_state::backend::Store;

use super::acknowledge::Taken;
use crate::exchange::{Message, Outlet};
use crate::probe::{self, Doing};

pub enum Body {
    /// Passes on what the task's input has read.
    Source,
    Operator(Box<dyn Operator>, Option<Arc<Store>>),
    Sink(Box<dyn SinkWriter>),
}

/// What one step feeds.
pub struct Below {
    /// That step's position in its chain.
    position: usize,
    steps: Vec<Step>,
    outlets: Vec<Outlet>,
    mode: Mode,
    rows_out: u64,
    cancel: CancellationToken,
    /// An error came from here, so it already names its place.
    failed: bool,
}

impl Below {
    pub fn new(
        position: usize,
        steps: Vec<Step>,
        outlets: Vec<Outlet>,
        mode: Mode,
        cancel: CancellationToken,
    ) -> Self {
        Self { position, steps, outlets, mode, rows_out: 0, cancel, failed: false }
    }
}

impl Output for Below {
    fn emit(&mut self, batch: Batch) -> Result<()> {
        // An operator may emit for long from one call, and this is the only word that it gets.
        if self.cancel.is_cancelled() {
            return Err(Error::cancelled());
        }
        if batch.is_empty() {
            return Ok(());
        }
        self.rows_out += batch.len() as u64;
        probe::note(|task| task.operators[self.position].rows_out = self.rows_out);
        self.outlets.iter_mut().try_for_each(|outlet| outlet.push(batch.clone()))?;
        let processed = self.steps.iter_mut().try_for_each(|step| step.process(0, batch.clone()));
        self.failed |= processed.is_err();
        processed
    }

    fn advance(&mut self, watermark: EventTime, exact: bool) -> Result<()> {
        if self.mode == Mode::Batch {
            return Ok(());
        }
        for outlet in &mut self.outlets {
            outlet.advance(watermark);
            if exact {
                outlet.settle()?;
            }
        }
        let advanced = self.steps.iter_mut().try_for_each(|step| {
            step.advance(watermark)?;
            if exact { step.settle() } else { Ok(()) }
        });
        self.failed |= advanced.is_err();
        advanced
    }
}

pub struct Step {
    id: OperatorId,
    name: String,
    state_schema: Option<String>,
    body: Body,
    below: Below,
    /// The input watermark, which a restore sets.
    watermark: EventTime,
    /// Whether the steps below have heard of it. After a restore they have not.
    announced: bool,
    idle: bool,
    rows_in: u64,
}

impl Drop for Step {
    fn drop(&mut self) {
        if let Body::Operator(operator, Some(store)) = std::mem::replace(&mut self.body, Body::Source) {
            store.discard(operator);
        }
    }
}

impl Step {
    pub fn new(node: &Node, body: Body, below: Below, watermark: EventTime) -> Self {
        let (id, name, state_schema) = (node.id, node.name.clone(), node.state_schema());
        let announced = watermark == EventTime::START;
        Self { id, name, state_schema, body, below, watermark, announced, idle: false, rows_in: 0 }
    }

    /// The rows processed since the last call.
    pub fn take_rows_in(&mut self) -> u64 {
        std::mem::take(&mut self.rows_in)
    }

    pub fn process(&mut self, input: usize, batch: Batch) -> Result<()> {
        self.rows_in += batch.len() as u64;
        probe::note(|task| task.operators[self.below.position].rows_in += batch.len() as u64);
        self.call(|body, below| match body {
            Body::Source => below.emit(batch),
            Body::Operator(operator, _) => operator.process(input, batch, below),
            Body::Sink(writer) => writer.write(&batch),
        })
    }

    /// Returns whether the watermark was news.
    pub fn advance(&mut self, watermark: EventTime) -> Result<bool> {
        let is_known = watermark < self.watermark || watermark == self.watermark && self.announced;
        if is_known || self.below.mode == Mode::Batch {
            return Ok(false);
        }
        self.announce(watermark).map(|()| true)
    }

    fn announce(&mut self, watermark: EventTime) -> Result<()> {
        (self.watermark, self.announced) = (watermark, true);
        probe::note(|task| task.operators[self.below.position].watermark = watermark.0);
        let onward = self.call(|body, below| match body {
            Body::Source => Ok(watermark),
            Body::Operator(operator, _) => operator.advance(watermark, below),
            Body::Sink(writer) => writer.advance(watermark).map(|()| watermark),
        })?;
        self.below.advance(onward, false)
    }

    /// Tells the tasks below whether this one's inputs are all idle. Returns whether that was news.
    pub fn set_idle(&mut self, idle: bool) -> Result<bool> {
        if idle == self.idle {
            return Ok(false);
        }
        probe::note(|task| task.idle = idle);
        if idle {
            // Rows that left after the news could be late.
            self.walk(&mut |step| {
                step.call_operator(|operator, below| operator.go_idle(below))?;
                step.flush_own()
            })?;
        }
        self.walk(&mut |step| {
            step.idle = idle;
            step.below.outlets.iter_mut().for_each(|outlet| outlet.set_idle(idle));
            Ok(())
        })?;
        Ok(true)
    }

    /// Puts the watermark ahead of every later row, in the tasks below too.
    pub fn settle(&mut self) -> Result<()> {
        self.walk(&mut |step| step.each_outlet(Outlet::settle))
    }

    pub fn flush(&mut self) -> Result<()> {
        self.walk(&mut Self::flush_own)
    }

    /// Emits everything, as the input has ended.
    pub fn end(&mut self) -> Result<()> {
        self.walk(&mut |step| {
            step.advance(EventTime::END)?;
            step.flush_body()?;
            step.each_outlet(|outlet| outlet.broadcast(&Message::End))
        })
    }

    /// Wakes the operators whose alarms are due, and returns whether there were any.
    pub fn ring(&mut self, now: SystemTime) -> Result<bool> {
        let mut rang = false;
        self.walk(&mut |step| {
            if step.alarm().is_none_or(|alarm| alarm > now) {
                return Ok(());
            }
            rang = true;
            step.call_operator(|operator, below| operator.wake(now, below))
        })?;
        Ok(rang)
    }

    pub fn next_alarm(&self) -> Option<SystemTime> {
        self.below.steps.iter().filter_map(Self::next_alarm).chain(self.alarm()).min()
    }

    fn alarm(&self) -> Option<SystemTime> {
        if let Body::Operator(operator, _) = &self.body { operator.alarm() } else { None }
    }

    /// Sends the barrier on first, so that the tasks below take their snapshots meanwhile.
    pub fn checkpoint(&mut self, barrier: Barrier) -> Result<Taken> {
        self.walk(&mut |step| {
            step.flush_body()?;
            step.each_outlet(|outlet| outlet.broadcast(&Message::Barrier(barrier)))
        })?;
        let mut taken = Taken {
            barrier,
            operators: Vec::new(),
            output: Vec::new(),
            counts: Counts::default(),
            alignment: Duration::ZERO,
        };
        self.walk(&mut |step| {
            probe::doing(Doing::Step(step.below.position), || step.snapshot(&mut taken))
                .map_err(|error| error.at(&step.name))
        })?;
        Ok(taken)
    }

    fn snapshot(&mut self, taken: &mut Taken) -> Result<()> {
        let (mut snapshot, mut lists) = (None, Vec::new());
        match &mut self.body {
            Body::Operator(operator, store) if !taken.barrier.finishes_job => {
                operator.checkpoint()?;
                lists = stored(operator.lists()?)?;
                snapshot = store.as_ref().map(|store| store.snapshot(&taken.barrier)).transpose()?;
            }
            Body::Sink(writer) => {
                let (prepared, name) = (writer.prepare(taken.barrier.checkpoint)?, self.name.clone());
                taken
                    .output
                    .push((self.id, Box::pin(async { prepared.await.map_err(|error| error.at(name)) })));
            }
            Body::Source | Body::Operator(..) => {}
        }
        let state = OperatorState {
            operator: self.id.0,
            name: self.name.clone(),
            schema: self.state_schema.clone(),
            watermark: self.watermark.0,
            shards: Vec::new(),
            source: None,
            lists,
        };
        taken.operators.push((state, snapshot));
        Ok(())
    }

    fn flush_own(&mut self) -> Result<()> {
        self.flush_body()?;
        self.each_outlet(Outlet::flush)
    }

    /// Does nothing in a source or a sink.
    fn call_operator(
        &mut self,
        call: impl FnOnce(&mut dyn Operator, &mut Below) -> Result<()>,
    ) -> Result<()> {
        self.call(|body, below| match body {
            Body::Operator(operator, _) => call(operator.as_mut(), below),
            Body::Source | Body::Sink(_) => Ok(()),
        })
    }

    fn flush_body(&mut self) -> Result<()> {
        self.call(|body, below| match body {
            Body::Source => Ok(()),
            Body::Operator(operator, _) => operator.flush(below),
            Body::Sink(writer) => writer.flush(),
        })
    }

    fn each_outlet(&mut self, action: impl FnMut(&mut Outlet) -> Result<()>) -> Result<()> {
        if self.below.outlets.is_empty() {
            return Ok(());
        }
        self.call(|_, below| below.outlets.iter_mut().try_for_each(action))
    }

    /// Visits each step before those that it feeds.
    fn walk(&mut self, visit: &mut impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        visit(self)?;
        self.below.steps.iter_mut().try_for_each(|step| step.walk(visit))
    }

    /// Charges the time to this step, and names it in an error that arose in it.
    fn call<T>(&mut self, call: impl FnOnce(&mut Body, &mut Below) -> Result<T>) -> Result<T> {
        probe::doing(Doing::Step(self.below.position), || call(&mut self.body, &mut self.below))
            .map_err(|error| if self.below.failed { error } else { error.at(&self.name) })
    }
}

fn stored(lists: Vec<StateList>) -> Result<Vec<manifest::StateList>> {
    let bytes = |list: &StateList| list.items.iter().map(|item| item.len() + 2).sum::<usize>();
    if lists.iter().map(bytes).sum::<usize>() > StateList::MOST_BYTES {
        let largest = lists.iter().max_by_key(|list| bytes(list)).map_or("", |list| &list.name);
        return Err(Error::invalid(format!(
            "a task may keep {} MiB of state that has no key, and `{largest}` has outgrown that; keep less, or \
             keep it by key",
            StateList::MOST_BYTES >> 20
        )));
    }
    Ok(lists
        .into_iter()
        .map(|it| manifest::StateList { name: it.name, united: it.united, items: it.items })
        .collect())
}

//! Asks another system about each record, with many requests in flight.
//!
//! Invariant: a record is in every checkpoint from its arrival until its result is emitted, and a restore
//! asks about it again. No result passes a watermark, and no watermark a result.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::anyhow;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use weir_dataflow::{self as dataflow, Batch, EventTime, Operator, Output, StateList, TaskContext, panics};

use crate::each::operator;
use crate::error::failure;
use crate::plan::Step;
use crate::records::Intake;
use crate::state::list_of;
use crate::watermarks::Outbox;
use crate::{Data, Error, Result, Stream, Timed, data};

const STATE: &str = "requests in flight";
const MOST_CAPACITY: usize = 100_000;
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// How [`Stream::map_async`] makes its requests. At first, a try may take a minute, and none is repeated.
///
/// ```no_run
/// # use std::time::Duration;
/// # use weir::{Requests, Stream};
/// # async fn price_of(item: &str) -> std::io::Result<u64> { Ok(1) }
/// fn prices(items: &Stream<String>) -> Stream<(String, u64)> {
///     let requests = Requests::ordered(100).timeout(Duration::from_secs(2)).retries(3, Duration::from_millis(50));
///     items.map_async(requests, async |item: String| Ok((item.clone(), price_of(&item).await?)))
/// }
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Requests {
    capacity: usize,
    ordered: bool,
    timeout: Duration,
    retries: u32,
    first_delay: Duration,
}

impl Requests {
    /// Each task has up to `capacity` records in flight, and emits their results in the records' order.
    pub fn ordered(capacity: usize) -> Self {
        Self {
            capacity,
            ordered: true,
            timeout: Duration::from_secs(60),
            retries: 0,
            first_delay: Duration::ZERO,
        }
    }

    /// The same, but each result is emitted as soon as it is there and the watermark before it has left.
    pub fn unordered(capacity: usize) -> Self {
        Self { ordered: false, ..Self::ordered(capacity) }
    }

    /// A try that takes longer is dropped, and counts as failed.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Repeats a request that fails, up to so many times. The delay doubles each time, up to a minute.
    pub fn retries(self, retries: u32, first_delay: Duration) -> Self {
        Self { retries, first_delay, ..self }
    }

    async fn make<R: Future<Output = Result<U>>, U>(self, ask: impl Fn() -> R) -> Result<U> {
        let (mut delay, mut retries) = (self.first_delay, 0);
        loop {
            let timed_out = |_| anyhow!("no answer came within {:?}", self.timeout);
            match tokio::time::timeout(self.timeout, ask()).await.map_err(timed_out).flatten() {
                Err(_) if retries < self.retries => tokio::time::sleep(delay).await,
                Err(error) if retries > 0 => {
                    return Err(error.context(format!("a request failed {} times", retries + 1)));
                }
                outcome => return outcome,
            }
            (delay, retries) = (delay.saturating_mul(2).min(LONGEST_DELAY), retries + 1);
        }
    }
}

impl<T: Data> Stream<T> {
    /// Turns each record into the result of a request. The futures run on a tokio runtime, and must not block.
    /// A request that still fails after its retries fails the task. After a restart, requests are made again.
    #[track_caller]
    pub fn map_async<U: Data, R>(
        &self,
        requests: Requests,
        ask: impl Fn(T) -> R + Send + Sync + 'static,
    ) -> Stream<U>
    where
        R: Future<Output = Result<U>> + Send + 'static,
    {
        self.map_async_or(requests, ask, |_, error| Err(error))
    }

    /// Like [`map_async`](Self::map_async), but `otherwise` gives the result of a request that has failed for good.
    #[track_caller]
    pub fn map_async_or<U: Data, R>(
        &self,
        requests: Requests,
        ask: impl Fn(T) -> R + Send + Sync + 'static,
        otherwise: impl Fn(T, Error) -> Result<U> + Send + Sync + 'static,
    ) -> Stream<U>
    where
        R: Future<Output = Result<U>> + Send + 'static,
    {
        if !(1..=MOST_CAPACITY).contains(&requests.capacity) || requests.timeout.is_zero() {
            self.refuse(format!(
                "requests need a capacity from 1 to {MOST_CAPACITY}, and a timeout above zero"
            ));
        }
        let functions = Arc::new((ask, otherwise));
        let request: Request<T, U> = Arc::new(move |record| {
            let functions = functions.clone();
            async move {
                requests
                    .make(|| functions.0(record.clone()))
                    .await
                    .or_else(|error| functions.1(record, error))
            }
            .boxed()
        });
        self.then(Step::new("MapAsync", self.links(), move |intake| {
            operator(Some("MapAsync v1".to_owned()), move |context| {
                Ok(Asking::new(intake, requests, request.clone(), context.task))
            })
        }))
    }
}

type Request<T, U> = Arc<dyn Fn(T) -> BoxFuture<'static, Result<U>> + Send + Sync>;
type Answer<U> = (u64, dataflow::Result<U>);

struct Asking<T, U> {
    intake: Intake,
    requests: Requests,
    request: Request<T, U>,
    task: TaskContext,
    /// A restore may bring more records than the capacity.
    permits: Arc<Semaphore>,
    answers: (UnboundedSender<Answer<U>>, UnboundedReceiver<Answer<U>>),
    next_number: u64,
    /// By number, each with its result if that waits for earlier ones.
    in_flight: BTreeMap<u64, (Timed<T>, Option<U>)>,
    /// Each with the number of the first record after it.
    watermarks: VecDeque<(u64, EventTime)>,
    has_ended: bool,
    outbox: Outbox<U>,
}

impl<T: Data, U: Data> Asking<T, U> {
    fn new(intake: Intake, requests: Requests, request: Request<T, U>, task: TaskContext) -> Self {
        Self {
            intake,
            requests,
            request,
            task,
            permits: Arc::new(Semaphore::new(requests.capacity)),
            answers: unbounded_channel(),
            next_number: 0,
            in_flight: BTreeMap::new(),
            watermarks: VecDeque::new(),
            has_ended: false,
            outbox: Outbox::new(),
        }
    }

    fn ask(&mut self, record: Timed<T>) {
        let (number, request) = (self.next_number, (self.request)(record.value.clone()));
        let (permits, answers, waker) =
            (self.permits.clone(), self.answers.0.clone(), self.task.waker.clone());
        self.task.runtime.spawn(self.task.cancel.clone().run_until_cancelled_owned(async move {
            let _permit = permits.acquire().await;
            let answer = panics::catch_async(request).await.and_then(|outcome| outcome.map_err(failure));
            _ = answers.send((number, answer));
            waker.wake();
        }));
        self.in_flight.insert(number, (record, None));
        self.next_number += 1;
    }

    /// Takes the answers that have come, and waits for more until at most so many records are in flight.
    fn settle(&mut self, most: usize, out: &mut dyn Output) -> dataflow::Result<EventTime> {
        loop {
            self.pass_watermarks(out)?;
            let (number, answer) = match self.answers.1.try_recv() {
                Ok(answer) => answer,
                Err(_) if self.in_flight.len() <= most => return self.outbox.send(out),
                Err(_) => self
                    .task
                    .block_on(self.answers.1.recv().map(|it| it.ok_or_else(dataflow::Error::cancelled)))?,
            };
            let answer = answer?;
            self.in_flight.entry(number).and_modify(|(_, result)| *result = Some(answer));
            self.release(number..number + 1, out)?;
        }
    }

    /// Emits those of these results that wait for nothing before them.
    fn release(&mut self, numbers: Range<u64>, out: &mut dyn Output) -> dataflow::Result<()> {
        let end = self.watermarks.front().map_or(self.next_number, |(before, _)| *before);
        let mut ready = Vec::new();
        if self.requests.ordered {
            while let Some(first) =
                self.in_flight.first_entry().filter(|it| *it.key() < end && it.get().1.is_some())
            {
                ready.push(first.remove());
            }
        } else {
            let numbers = numbers.start.min(end)..numbers.end.min(end);
            ready.extend(
                self.in_flight.extract_if(numbers, |_, (_, result)| result.is_some()).map(|(_, it)| it),
            );
        }
        let mut results = ready
            .into_iter()
            .filter_map(|(record, result)| Some(Timed { time: record.time, value: result? }));
        results.try_for_each(|result| self.outbox.push(result, out))
    }

    fn first_number(&self) -> u64 {
        self.in_flight.first_key_value().map_or(self.next_number, |(number, _)| *number)
    }

    fn pass_watermarks(&mut self, out: &mut dyn Output) -> dataflow::Result<()> {
        loop {
            let first = self.first_number();
            let Some((_, watermark)) = self.watermarks.pop_front_if(|(before, _)| *before <= first) else {
                return Ok(());
            };
            self.outbox.raise(watermark);
            self.release(first..self.next_number, out)?;
        }
    }

    /// Once the final watermark has come, nothing else would wait for the answers.
    fn catch_up(&mut self, out: &mut dyn Output) -> dataflow::Result<EventTime> {
        self.settle(if self.has_ended { 0 } else { usize::MAX }, out)
    }
}

impl<T: Data, U: Data> Operator for Asking<T, U> {
    fn start(&mut self, restored: Vec<StateList>) -> dataflow::Result<()> {
        for item in restored.iter().flat_map(|list| &list.items) {
            self.ask(data::decode(item).map_err(|error| error.at(format!("state `{STATE}`")))?);
        }
        Ok(())
    }

    fn process(&mut self, _: usize, batch: Batch, out: &mut dyn Output) -> dataflow::Result<()> {
        for record in self.intake.records(&batch)? {
            if self.in_flight.len() >= self.requests.capacity {
                self.settle(self.requests.capacity - 1, out)?;
            }
            self.ask(record);
        }
        self.catch_up(out).map(drop)
    }

    fn advance(&mut self, watermark: EventTime, out: &mut dyn Output) -> dataflow::Result<EventTime> {
        self.watermarks.pop_back_if(|(before, _)| *before == self.next_number);
        self.watermarks.push_back((self.next_number, watermark));
        self.has_ended = watermark == EventTime::END;
        self.catch_up(out)
    }

    fn go_idle(&mut self, out: &mut dyn Output) -> dataflow::Result<()> {
        self.settle(0, out).map(drop)
    }

    fn alarm(&self) -> Option<SystemTime> {
        (!self.answers.1.is_empty()).then_some(UNIX_EPOCH)
    }

    fn wake(&mut self, _: SystemTime, out: &mut dyn Output) -> dataflow::Result<()> {
        self.catch_up(out).map(drop)
    }

    fn lists(&self) -> dataflow::Result<Vec<StateList>> {
        Ok(vec![list_of(STATE, false, self.in_flight.values().map(|(record, _)| record))?])
    }
}

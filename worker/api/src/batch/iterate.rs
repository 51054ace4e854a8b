//! Iterations: steps that run again and again on their own results.
//!
//! Invariant: a head emits serialised records, since what it emits at the close goes to other tasks. One step
//! reads them for the body, and another for the result.

use std::panic::Location;

use weir_dataflow::Partitioning;

use crate::each::each_batch;
use crate::plan::{Iteration, Link, Step, StepIndex};
use crate::records::{self, Intake, MAIN, WriteKey};
use crate::{Data, Stream};

impl<T: Data> Stream<T> {
    /// Runs `body` for so many `rounds`: first on this stream, and then each time on what it has returned. The
    /// result is what the last round returns, without event time. Only in batch mode.
    ///
    /// `body` is called once, to add its steps. Those may also read streams from outside, which are computed once
    /// and read in every round. What follows from the body's argument can leave it only by being returned.
    #[track_caller]
    #[must_use]
    pub fn iterate(&self, rounds: u32, body: impl FnOnce(Self) -> Self) -> Self {
        let (open, current) = self.open_bulk(rounds);
        let feedback = open.feed_back(&body(current), None);
        open.close(feedback, Partitioning::Forward, None)
    }

    /// Like [`iterate`](Self::iterate), but `body` also returns a stream of whatever has not converged. The
    /// iteration ends after a round in which that is empty, or else after `most_rounds`.
    #[track_caller]
    #[must_use]
    pub fn iterate_while<U: Data>(
        &self,
        most_rounds: u32,
        body: impl FnOnce(Self) -> (Self, Stream<U>),
    ) -> Self {
        let (open, current) = self.open_bulk(most_rounds);
        let (next, unconverged) = body(current);
        let test = open.ending(&unconverged, Step::new("Unconverged", unconverged.links(), passing::<U>));
        let feedback = open.feed_back(&next, None);
        open.close(feedback, Partitioning::Forward, Some(test))
    }

    #[track_caller]
    fn open_bulk(&self, most_rounds: u32) -> (Open<T>, Self) {
        let head = Step::new("Iteration", self.links(), |_| each_batch(|batch, out| out.emit(batch)));
        Open::new(self, head, most_rounds)
    }
}

/// An iteration over records of type `T`, while its body is being built.
pub(super) struct Open<T> {
    start: Stream<T>,
    head: StepIndex,
    most_rounds: u32,
}

impl<T: Data> Open<T> {
    /// Also returns what the `head` emits in each round.
    #[track_caller]
    pub fn new<D: Data>(start: &Stream<T>, head: Step, most_rounds: u32) -> (Self, Stream<D>) {
        start.require_batch("an iteration");
        if most_rounds == 0 {
            start.refuse("an iteration needs at least one round");
        }
        if std::mem::replace(&mut start.plan.borrow_mut().is_in_body, true) {
            start.refuse("iterations cannot be nested; run one after the other, or merge them into one");
        }
        let head = start.plan.borrow_mut().add(Step { schema: records::serialised_schema(false), ..head });
        let open = Self { start: start.clone(), head, most_rounds };
        let current = open.read_head("Round");
        (open, current)
    }

    /// Adds the step that serialises what goes back to the head.
    #[track_caller]
    pub fn feed_back<W: Data>(&self, next: &Stream<W>, write_key: Option<WriteKey<W>>) -> StepIndex {
        let schema = records::serialised_schema(write_key.is_some());
        let step = Step::new("Feedback", next.links(), |intake| records::serialiser(intake, write_key));
        self.ending(next, Step { schema, ..step })
    }

    /// Returns what the head emits at the close.
    #[track_caller]
    pub fn close(self, feedback: StepIndex, to_head: Partitioning, test: Option<StepIndex>) -> Stream<T> {
        let Self { head, most_rounds, .. } = self;
        let mut plan = self.start.plan.borrow_mut();
        let (place, result) = (Location::caller(), plan.steps.len());
        plan.iterations.push(Iteration { place, head, result, feedback, to_head, test, most_rounds });
        plan.is_in_body = false;
        drop(plan);
        self.read_head("Result")
    }

    /// Adds a `step` that reads what the body has `returned`.
    #[track_caller]
    fn ending<U>(&self, returned: &Stream<U>, step: Step) -> StepIndex {
        if self.start.is_of_one_job_with(returned) {
            self.start.plan.borrow_mut().add(step)
        } else {
            self.head
        }
    }

    #[track_caller]
    fn read_head<U: Data>(&self, kind: &'static str) -> Stream<U> {
        let links = vec![Link::of_columns(self.head, Partitioning::Forward)];
        Stream::of(&self.start.plan, Step::new(kind, links, passing::<U>), false)
    }
}

fn passing<T: Data>(intake: Intake) -> weir_dataflow::NodeKind {
    each_batch(move |batch, out| records::emit::<T>(MAIN, intake.records(&batch)?, out))
}

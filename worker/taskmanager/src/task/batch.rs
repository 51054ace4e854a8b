//! One task of a batch job: it reads its input to the end, and writes its output to the local disk.
//!
//! Invariant: where batches are cut depends on the rows alone, never on the clock, so a task that runs again
//! tends to write the same bytes. All that it leaves is on the shelf before the JobManager hears of its end.

use std::time::{Instant, SystemTime};

use weir_dataflow::{Barrier, CheckpointId, Error, Result};
use weir_proto::worker::task_report::Kind;
use weir_proto::worker::{Acknowledged, Assignment, Finished};

use super::acknowledge::{Taken, prepare};
use super::restore::{self, Built};
use super::{Task, Turn, take};
use crate::exchange::{Inbox, Ports, Shuffle};
use crate::load::{self, Meter};
use crate::probe::Doing;

/// Bounds what operators and sinks gather between two flushes.
const BATCHES_PER_FLUSH: u64 = 16;

impl Task {
    pub(super) fn work_to_the_end(&self, assignment: &Assignment, mut ports: Ports) -> Result<()> {
        let Self { shared, reporter, .. } = self;
        let lanes: u32 = assignment.outputs.iter().map(|output| output.lanes).sum();
        let window = shared.budget.window(lanes as usize * shared.slots as usize);
        let (shuffle, inbox) = (Shuffle::new(shared.spill.clone()), ports.inbox.clone());
        for output in &assignment.outputs {
            ports.outlets.push(shuffle.outlet(&shared.graph, output, reporter.task.subtask, window)?);
        }
        let mut built = restore::build(shared, &[], Some(assignment), ports, reporter)?;
        reporter.report(Kind::Running(built.running));
        self.read_all(&mut built, &inbox)?;
        built.head.finish()?;
        let answer = self.conclude(&mut built, assignment.checkpoint)?;

        let chain = &shared.chains[reporter.task.chain as usize];
        let mut rows_out = vec![0; chain.nodes.len()];
        built.head.count_rows_out(&mut rows_out);
        let goes_on =
            shared.graph.outlasts_rounds(chain.head()) && assignment.round.is_some_and(|it| !it.closing);
        let resident = goes_on.then_some(built.head).and_then(|head| head.into_resident());
        let (written, lanes) = shuffle.close();
        shared.network.shelf().put(reporter.attempt, written, resident);
        reporter.report(Kind::Finished(Finished { answer: Some(answer), lanes, rows_out }));
        Ok(())
    }

    fn read_all(&self, Built { input, head, .. }: &mut Built, inbox: &Inbox) -> Result<()> {
        let batch_rows = self.shared.graph.batch_rows;
        let (mut meter, mut unflushed) = (Meter::start(Instant::now()), 0);
        while !self.shared.cancel.is_cancelled() {
            head.ring(SystemTime::now())?;
            let turn = if head.has_read_enough() { Turn::Ended } else { input.turn(head, batch_rows)? };
            let (rows, now) = (head.take_rows_in(), Instant::now());
            meter.count(rows);
            if now >= meter.due() || matches!(turn, Turn::Ended) {
                self.reporter.report(Kind::Load(meter.report(now, input.take_load())));
            }
            unflushed += rows;
            if unflushed >= BATCHES_PER_FLUSH * batch_rows as u64 {
                unflushed = 0;
                head.flush()?;
            }
            match turn {
                Turn::Worked | Turn::Barrier(..) => {}
                Turn::Idle { until } => load::waiting(Doing::WaitingForInput, || {
                    inbox.sleep(until.into_iter().chain([meter.due()]).min());
                }),
                Turn::Ended => return Ok(()),
            }
        }
        Err(Error::cancelled())
    }

    /// Makes the sinks' output durable, for the checkpoint that will end the job.
    fn conclude(
        &self,
        Built { input, head, dropped, .. }: &mut Built,
        checkpoint: u64,
    ) -> Result<Acknowledged> {
        let barrier = Barrier {
            checkpoint: CheckpointId(checkpoint),
            base: None,
            finishes_job: true,
            pauses: false,
            moving: false,
        };
        let Taken { operators, output, counts, .. } = take(barrier, input.as_mut(), head, dropped)?;
        let prepared = self.shared.runtime.block_on(self.shared.cancel.run_until_cancelled(prepare(output)));
        Ok(Acknowledged {
            checkpoint,
            operators: operators.into_iter().map(|(state, _)| state).collect(),
            output: prepared.ok_or_else(Error::cancelled)??,
            counts: Some(counts),
            ..Acknowledged::default()
        })
    }
}

//! The steps between a job's sources and its sinks.
//!
//! An operator is synchronous. One thread calls it, and it hands its results to the next step before
//! it returns. It never sees a barrier or another task.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::{ArrayRef, RecordBatch};

use crate::{
    Batch, CachePool, Clock, EventTime, InputSize, KeyedStore, MaxParallelism, Result, Round, Spill,
    StateList, TaskContext,
};

/// Computes one column from a batch.
pub trait Expression: Debug + Send + Sync {
    fn evaluate(&self, rows: &RecordBatch) -> Result<ArrayRef>;
}

/// Where an operator's results go.
pub trait Output {
    fn emit(&mut self, batch: Batch) -> Result<()>;

    /// Sends a watermark on between two calls of [`Operator::advance`]. If it is `exact`, it reaches every
    /// task below before any later row does.
    fn advance(&mut self, _watermark: EventTime, _exact: bool) -> Result<()> {
        Ok(())
    }
}

impl Output for Vec<Batch> {
    fn emit(&mut self, batch: Batch) -> Result<()> {
        self.push(batch);
        Ok(())
    }
}

pub trait Operator: Send {
    /// Takes a batch, never an empty one, from the node's input number `input`.
    fn process(&mut self, input: usize, batch: Batch, out: &mut dyn Output) -> Result<()>;

    /// The least watermark of all inputs has risen. Returns the watermark to send on.
    fn advance(&mut self, watermark: EventTime, _out: &mut dyn Output) -> Result<EventTime> {
        Ok(watermark)
    }

    /// Emits the results that are held back only to make larger batches. Called when the task runs
    /// out of input, at the buffer timeout, before a checkpoint, and at the end of input.
    fn flush(&mut self, _out: &mut dyn Output) -> Result<()> {
        Ok(())
    }

    /// The task is about to stop holding watermarks back, so a result that it emits later could be late.
    fn go_idle(&mut self, _out: &mut dyn Output) -> Result<()> {
        Ok(())
    }

    /// When the operator next wants [`wake`](Self::wake) to be called.
    fn alarm(&self) -> Option<SystemTime> {
        None
    }

    fn wake(&mut self, _now: SystemTime, _out: &mut dyn Output) -> Result<()> {
        Ok(())
    }

    /// Writes to the operator's store everything that a restore would need.
    fn checkpoint(&mut self) -> Result<()> {
        Ok(())
    }

    /// The state that has no key. Asked for at each checkpoint, of an operator that has a state schema.
    fn lists(&self) -> Result<Vec<StateList>> {
        Ok(Vec::new())
    }

    /// Called once, before anything else, with this task's [share](StateList::share) of the restored lists.
    fn start(&mut self, _restored: Vec<StateList>) -> Result<()> {
        Ok(())
    }

    /// In batch mode, before any row, of an operator with several inputs: the order in which it wants them.
    fn order_inputs(&mut self, sizes: &[InputSize]) -> Vec<usize> {
        (0..sizes.len()).collect()
    }

    /// In batch mode, for each input, even an empty one: it has no more rows. After the last come the final
    /// watermark and a [`flush`](Self::flush), and only then do the operators below hear of the end.
    fn end_input(&mut self, _input: usize, _out: &mut dyn Output) -> Result<()> {
        Ok(())
    }

    /// In batch mode: no further row would change what it emits.
    fn is_sated(&self) -> bool {
        false
    }

    /// In a [loop](crate::Loop), before anything else of each round.
    fn begin_round(&mut self, _round: Round) {}
}

pub struct OperatorContext {
    pub task: TaskContext,
    pub max_parallelism: MaxParallelism,
    /// Present if the factory has a [`state_schema`](OperatorFactory::state_schema).
    pub store: Option<Arc<dyn KeyedStore>>,
    /// This operator's share of the memory budget.
    pub cache_bytes: usize,
    /// Where its state tables may borrow more.
    pub pool: CachePool,
    pub spill: Spill,
    /// The input watermark of the restored checkpoint, or [`EventTime::START`].
    pub watermark: EventTime,
    pub clock: Clock,
}

/// An operator as a job graph holds it. Each task makes its own instance.
pub trait OperatorFactory: Debug + Send + Sync {
    /// Describes the layout of the keyed state, with its format version; `None` if there is none.
    /// A checkpoint stores this text, and a restore refuses state whose text is not accepted.
    fn state_schema(&self) -> Option<String> {
        None
    }

    fn accepts_state(&self, stored_schema: &str) -> bool {
        self.state_schema().is_some_and(|own| own == stored_schema)
    }

    /// Whether it gathers rows in memory and spills the rest, and so needs as much memory as one with keyed state.
    fn spills(&self) -> bool {
        false
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>>;
}

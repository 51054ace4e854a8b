//! A sink that is a closure, and commits nothing.

use std::fmt;
use std::sync::Arc;

use weir_dataflow::{Batch, Result, Sink, SinkWriter, TaskContext};

use crate::error::failure;
use crate::records::Intake;
use crate::{Data, Timed};

type Write<T> = Arc<dyn Fn(Vec<Timed<T>>) -> crate::Result<()> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Each<T> {
    pub intake: Intake,
    pub write: Write<T>,
}

impl<T> fmt::Debug for Each<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a closure")
    }
}

impl<T: Data> Sink for Each<T> {
    fn identity(&self) -> String {
        format!("{self:?}")
    }

    fn accepts_retractions(&self) -> bool {
        false
    }

    fn writer(&self, _: &TaskContext) -> Result<Box<dyn SinkWriter>> {
        Ok(Box::new(self.clone()))
    }
}

impl<T: Data> SinkWriter for Each<T> {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        (self.write)(self.intake.records(batch)?).map_err(failure)
    }
}

//! What a function has emitted, until it is sent on in batches.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};

use weir_dataflow::{Output, Result};

use crate::records::{self, MAIN, Port};
use crate::{Data, Timed};

/// Names a further output of a step, for records of type `T`. The step
/// [emits to it](super::Context::emit_to), and [`Stream::side_output`](crate::Stream::side_output) reads it.
#[derive(Debug)]
pub struct SideOutput<T> {
    pub(crate) port: Port,
    records: PhantomData<fn() -> T>,
}

impl<T> SideOutput<T> {
    /// An output unlike any other.
    pub fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(MAIN + 1);
        Self { port: NEXT.fetch_add(1, Ordering::Relaxed), records: PhantomData }
    }
}

impl<T> Default for SideOutput<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Clone for SideOutput<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SideOutput<T> {}

trait Gathered: Any + Send {
    fn send(self: Box<Self>, port: Port, out: &mut dyn Output) -> Result<()>;
}

impl<T: Data> Gathered for Vec<Timed<T>> {
    fn send(self: Box<Self>, port: Port, out: &mut dyn Output) -> Result<()> {
        records::emit(port, *self, out)
    }
}

pub(crate) struct Outputs<T> {
    pub main: Vec<Timed<T>>,
    sides: Vec<(Port, Box<dyn Gathered>)>,
    in_sides: usize,
}

impl<T: Data> Outputs<T> {
    pub fn new() -> Self {
        Self { main: Vec::new(), sides: Vec::new(), in_sides: 0 }
    }

    pub fn len(&self) -> usize {
        self.main.len() + self.in_sides
    }

    pub fn push_side<U: Data>(&mut self, side: SideOutput<U>, record: Timed<U>) {
        self.in_sides += 1;
        let known = self.sides.iter_mut().find(|(port, _)| *port == side.port);
        match known.and_then(|(_, records)| (&mut **records as &mut dyn Any).downcast_mut::<Vec<Timed<U>>>())
        {
            Some(records) => records.push(record),
            None => self.sides.push((side.port, Box::new(vec![record]))),
        }
    }

    pub fn send(&mut self, out: &mut dyn Output) -> Result<()> {
        self.in_sides = 0;
        records::emit(MAIN, std::mem::take(&mut self.main), out)?;
        self.sides.drain(..).try_for_each(|(port, records)| records.send(port, out))
    }
}

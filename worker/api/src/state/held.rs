//! A user's value in a cache, as it is.
//!
//! Its memory is estimated from its serialised size. A value that is changed in place is measured again only
//! after a number of changes in proportion to that size, so a change costs no more as the value grows.

use std::io;
use std::mem::needs_drop;

use weir_dataflow::{Error, Result};
use weir_state::Value;

use crate::{Data, data};

const MEASURED_BYTES_PER_CHANGE: usize = 16;
/// Pointers, spare capacity and the allocator's share.
const MEMORY_PER_BYTE: usize = 3;

/// What a `T` takes in a list, if it serialises to so many bytes.
pub(crate) fn memory_of<T>(serialised: usize) -> usize {
    size_of::<T>().max(1) + if needs_drop::<T>() { serialised * MEMORY_PER_BYTE } else { 0 }
}

#[derive(Clone)]
pub(crate) struct Held<T> {
    pub value: Option<T>,
    bytes: usize,
    changes: usize,
}

impl<T> Default for Held<T> {
    fn default() -> Self {
        Self { value: None, bytes: 0, changes: 0 }
    }
}

impl<T: Data> Held<T> {
    pub fn new(value: T) -> Result<Self> {
        let mut held = Self { value: Some(value), ..Self::default() };
        held.note_change().map(|()| held)
    }

    pub fn note_change(&mut self) -> Result<()> {
        self.changes += 1;
        match &self.value {
            None => *self = Self::default(),
            // Only a type that has to be dropped can own further memory.
            Some(value) if needs_drop::<T>() && self.changes * MEASURED_BYTES_PER_CHANGE > self.bytes => {
                let mut counter = Counter(0);
                data::encode(value, &mut counter)?;
                (self.bytes, self.changes) = (counter.0, 0);
            }
            Some(_) => {}
        }
        Ok(())
    }
}

impl<T: Data> Value for Held<T> {
    fn is_empty(&self) -> bool {
        self.value.is_none()
    }

    fn heap_bytes(&self) -> usize {
        self.bytes * MEMORY_PER_BYTE
    }

    fn encode(&self, out: &mut Vec<u8>) {
        // The trait cannot fail, and the task must: a panic is caught, and reported with this message.
        put_sized(out, &self.value).unwrap_or_else(|error| panic!("{error}"));
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        let bytes = take_sized(input)?;
        let measured = if needs_drop::<T>() { bytes.len() } else { 0 };
        Ok(Self { value: Some(data::decode(bytes)?), bytes: measured, changes: 0 })
    }
}

/// Appends the length of the value's bytes, and then those.
pub(super) fn put_sized(out: &mut Vec<u8>, value: &impl serde::Serialize) -> Result<()> {
    let start = out.len();
    data::encode(value, out)?;
    let end = out.len();
    ((end - start) as i64).encode(out);
    let length_bytes = out.len() - end;
    out[start..].rotate_right(length_bytes);
    Ok(())
}

pub(crate) fn take_sized<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let bytes = usize::try_from(i64::decode(input)?).ok().and_then(|length| input.split_off(..length));
    bytes.ok_or_else(|| Error::damaged("a stored value is cut short; restore from an earlier checkpoint"))
}

struct Counter(usize);

impl io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

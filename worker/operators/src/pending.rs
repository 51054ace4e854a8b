//! Rows that wait for the watermark to reach their time.
//!
//! Invariant: the rows of one key and time are one value, in order of arrival, and have one timer. They
//! are taken out together.
//!
//! State: table 0 has the rows, and table 1 the timers.

use std::mem;
use std::ops::Range;

use arrow::datatypes::SchemaRef;
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, EventTime, OperatorContext, Result};
use weir_state::{Address, Cache, ShortBytes, StateTable, Timers, Value, time_part};

use crate::batches::decode_rows;

/// Holds values of any type. [`Pending`] holds the rows of batches in it.
pub struct Waiting<V> {
    values: Cache<Vec<V>>,
    timers: Timers,
}

pub struct Pending {
    schema: SchemaRef,
    rows: Waiting<ShortBytes>,
}

/// Some rows, in runs that share a key and a time.
pub struct Moments {
    pub batch: Batch,
    /// One for each run.
    pub keys: Keys,
    pub runs: Vec<(i64, Range<usize>)>,
}

impl<V: Value> Waiting<V> {
    pub fn new(context: &OperatorContext, memory_bytes: usize) -> Result<Self> {
        let values = Cache::new(StateTable::new(context, 0, memory_bytes - memory_bytes / 4)?);
        Ok(Self { values, timers: Timers::new(StateTable::new(context, 1, memory_bytes / 4)?) })
    }

    /// `places` has the key and the time of each of `values`.
    pub fn add<'a>(
        &mut self,
        places: impl Iterator<Item = (&'a [u8], i64)> + Clone,
        values: impl Iterator<Item = V>,
    ) -> Result<()> {
        let parts: Vec<_> = places.clone().map(|(_, time)| time_part(EventTime(time))).collect();
        let addresses = places.clone().zip(&parts).map(|((key, _), part)| Address { key, part });
        self.values.update(addresses, |loaded| {
            for (((key, time), value), &list) in places.zip(values).zip(loaded.value_of) {
                let waiting = &mut loaded.values[list as usize];
                if waiting.is_empty() {
                    self.timers.set(EventTime(time), key)?;
                }
                waiting.push(value);
            }
            Ok(())
        })
    }

    /// Hands `visit` the key, the time and the values of up to `limit` runs whose time has come, earliest first.
    pub fn take(
        &mut self,
        watermark: EventTime,
        limit: usize,
        mut visit: impl FnMut(&[u8], i64, Vec<V>),
    ) -> Result<()> {
        let (keys, times) = take_timers(&mut self.timers, watermark, limit)?;
        if keys.is_empty() {
            return Ok(());
        }
        let parts: Vec<_> = times.iter().map(|&time| time_part(time)).collect();
        self.values.update(keys.iter().zip(&parts).map(|(key, part)| Address { key, part }), |loaded| {
            // The addresses are distinct, so the values come in their order.
            for ((waiting, key), time) in loaded.values.iter_mut().zip(keys.iter()).zip(&times) {
                visit(key, time.0, mem::take(waiting));
            }
            Ok(())
        })
    }

    pub fn write_back(&mut self) -> Result<()> {
        self.values.write_back()?;
        self.timers.write_back()
    }
}

/// The keys and times of up to `limit` timers that are due, earliest first.
pub fn take_timers(timers: &mut Timers, until: EventTime, limit: usize) -> Result<(Keys, Vec<EventTime>)> {
    let (mut keys, mut times) = (Keys::default(), Vec::new());
    while keys.len() < limit
        && let Some((time, due)) = timers.take_due(until, limit - keys.len())?
    {
        due.iter().for_each(|key| keys.push(key));
        times.resize(keys.len(), time);
    }
    Ok((keys, times))
}

impl Pending {
    pub fn new(context: &OperatorContext, schema: SchemaRef, memory_bytes: usize) -> Result<Self> {
        Ok(Self { schema, rows: Waiting::new(context, memory_bytes)? })
    }

    /// Keeps the rows of `batch` that are at `chosen`.
    pub fn add(&mut self, batch: &Batch, keys: &Keys, times: &[i64], chosen: &[usize]) -> Result<()> {
        let rows = Keys::encode(batch.rows().columns(), batch.len())?;
        let places = chosen.iter().map(|&row| (keys.get(row), times[row]));
        self.rows.add(places, chosen.iter().map(|&row| ShortBytes::from_slice(rows.get(row))))
    }

    /// Takes up to `limit` runs whose time has come, earliest first.
    pub fn take(&mut self, watermark: EventTime, limit: usize) -> Result<Option<Moments>> {
        let (mut keys, mut rows, mut runs) = (Keys::default(), Keys::default(), Vec::new());
        self.rows.take(watermark, limit, |key, time, waiting| {
            keys.push(key);
            runs.push((time, rows.len()..rows.len() + waiting.len()));
            waiting.iter().for_each(|row| rows.push(row));
        })?;
        if keys.is_empty() {
            return Ok(None);
        }
        Ok(Some(Moments { batch: Batch::inserts(decode_rows(&self.schema, &rows)?), keys, runs }))
    }

    pub fn write_back(&mut self) -> Result<()> {
        self.rows.write_back()
    }
}

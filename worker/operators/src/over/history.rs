//! What a running OVER remembers of a key's earlier rows.
//!
//! Invariant: row number `n` of a key, counted from 0, is in slot `n` modulo the size of a ring.

use std::iter::once;
use std::mem;
use std::ops::{ControlFlow, Range};

use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, EventTime, Result};
use weir_state::{Address, ShortBytes, SortedMap, StateTable, Value, time_part};

use super::{OverCall, OverPlan};

type Ring = Vec<ShortBytes>;

/// Puts row `number` in a ring of `size`, and returns the one that it pushes out.
pub fn push(ring: &mut Ring, size: usize, number: i64, row: &[u8]) -> Option<ShortBytes> {
    let row = ShortBytes::from_slice(row);
    let Some(slot) = (number as usize).checked_rem(size) else { return Some(row) };
    if let Some(oldest) = ring.get_mut(slot) {
        return Some(mem::replace(oldest, row));
    }
    ring.push(row);
    None
}

#[derive(Default)]
pub struct Head {
    pub rows: i64,
    pub steps: i64,
    /// The time of the last step.
    pub last: i64,
    /// The time of the first row in [`Ranges`].
    pub oldest: i64,
    /// The operands in a frame of ROWS, and then the values of each LAG.
    pub rings: Vec<Ring>,
}

impl Head {
    pub fn new(time: i64, rings: usize) -> Self {
        Self { rows: 0, steps: 0, last: time, oldest: time, rings: vec![Ring::new(); rings] }
    }
}

impl Value for Head {
    fn is_empty(&self) -> bool {
        self.rows == 0
    }

    fn heap_bytes(&self) -> usize {
        self.rings.heap_bytes()
    }

    fn encode(&self, out: &mut Vec<u8>) {
        [self.rows, self.steps, self.last, self.oldest].iter().for_each(|number| number.encode(out));
        self.rings.encode(out);
    }

    fn decode(input: &mut &[u8]) -> Result<Self> {
        let mut number = || i64::decode(input);
        let (rows, steps, last, oldest) = (number()?, number()?, number()?, number()?);
        Ok(Self { rows, steps, last, oldest, rings: Value::decode(input)? })
    }
}

/// One LAG over one batch.
pub struct Lag {
    offset: usize,
    values: Keys,
    defaults: Keys,
    /// One for each step so far.
    pub results: Keys,
}

impl Lag {
    pub fn all_of(plan: &OverPlan, batch: &Batch) -> Result<Vec<Self>> {
        let mut lags = Vec::new();
        for call in &plan.window.calls {
            if let OverCall::Lag { value, offset, default } = *call {
                let values = Keys::encode(&batch.rows().columns()[value..=value], batch.len())?;
                let defaults = Keys::encode(&[OverPlan::defaults(batch, value, default)], batch.len())?;
                lags.push(Self { offset, values, defaults, results: Keys::default() });
            }
        }
        Ok(lags)
    }

    /// Takes the `rows` of a step, of which the first has the `number`.
    pub fn push(&mut self, rows: Range<usize>, number: i64, ring: &mut Ring) {
        let mut earlier = None;
        for (number, row) in (number..).zip(rows.clone()) {
            earlier = push(ring, self.offset, number, self.values.get(row));
        }
        self.results.push(earlier.as_deref().unwrap_or(self.defaults.get(rows.end - 1)));
    }
}

/// The operands in each key's RANGE, by time.
pub struct Ranges(SortedMap<Vec<ShortBytes>>);

impl Ranges {
    pub fn new(table: StateTable) -> Self {
        Self(SortedMap::new(table))
    }

    pub fn add<'a>(&mut self, key: &[u8], time: i64, mut rows: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        let address = Address { key, part: &time_part(EventTime(time)) };
        self.0.update(once(address), |_, stored| stored.extend(rows.by_ref().map(ShortBytes::from_slice)))
    }

    /// Moves the rows before the time `start` to `leaving`. `oldest` is and stays that of the key's first.
    pub fn take(&mut self, key: &[u8], oldest: &mut i64, start: i64, leaving: &mut Keys) -> Result<()> {
        if *oldest >= start {
            return Ok(());
        }
        let (from, end, mut taken) =
            (time_part(EventTime(*oldest)), time_part(EventTime(start)), Keys::default());
        self.0.scan(Address { key, part: &from }, |part, rows| {
            if let Some(time) = part.first_chunk().filter(|&&time| time >= end) {
                *oldest = i64::from_be_bytes(*time) ^ i64::MIN;
                return ControlFlow::Break(());
            }
            rows.iter().for_each(|row| leaving.push(row));
            taken.push(part);
            ControlFlow::Continue(())
        })?;
        self.0.update(taken.iter().map(|part| Address { key, part }), |_, rows| *rows = Vec::new())
    }

    pub fn write_back(&mut self) -> Result<()> {
        self.0.write_back()
    }
}

//! A list for each key, stored in pages, so that appending costs the same at any length.
//!
//! Invariant: the page at the list's own address holds its newest elements, and the range of the numbers of
//! the full pages before it. It is written whenever they are, so it expires last.

use std::marker::PhantomData;
use std::ops::Range;

use weir_dataflow::{self as dataflow};
use weir_state::{Address, Cache, ShortBytes, Value};

use super::declare::Opening;
use super::held::{put_sized, take_sized};
use super::value::Values;
use super::{Slot, States, Table, copy_handle};
use crate::process::Context;
use crate::time::millis;
use crate::{Data, Key, Result, data};

const PAGE_BYTES: usize = 4096;
/// In place of the time at which an element was added, in a list that did not expire then.
const UNSTAMPED: i64 = 0;

#[derive(Default)]
struct Page {
    full: Range<i64>,
    /// Each is the time at which it was added, plus one, and then a sized value.
    elements: Vec<u8>,
}

impl Page {
    fn read<T: Data>(&self, horizon: i64, out: &mut Vec<T>) -> dataflow::Result<()> {
        let mut rest = &self.elements[..];
        while !rest.is_empty() {
            let (stamp, bytes) = (i64::decode(&mut rest)?, take_sized(&mut rest)?);
            if stamp == UNSTAMPED || stamp - 1 > horizon {
                out.push(data::decode(bytes)?);
            }
        }
        Ok(())
    }
}

impl Value for Page {
    fn is_empty(&self) -> bool {
        self.elements.is_empty()
    }

    fn heap_bytes(&self) -> usize {
        self.elements.capacity()
    }

    fn encode(&self, out: &mut Vec<u8>) {
        [self.full.start, self.full.end, self.elements.len() as i64]
            .iter()
            .for_each(|number| number.encode(out));
        out.extend_from_slice(&self.elements);
    }

    fn decode(input: &mut &[u8]) -> dataflow::Result<Self> {
        Ok(Self { full: i64::decode(input)?..i64::decode(input)?, elements: take_sized(input)?.to_vec() })
    }
}

fn open<T: Data, const HAS_PARTS: bool>(opening: &Opening) -> dataflow::Result<Box<dyn Table>> {
    let table = opening.table(|_, page: Page| page.read::<T>(i64::MIN, &mut Vec::new()))?;
    Ok(Box::new(Values { cache: Cache::<Page>::new(table), has_parts: HAS_PARTS }))
}

impl<K: Key> States<'_, K> {
    /// Declares a list for each key.
    pub fn list<T: Data>(&mut self, name: &str) -> ListState<T> {
        ListState {
            slot: self.declare("list", name, open::<T, false>),
            ttl: self.ttl.map(millis),
            elements: PhantomData,
        }
    }

    /// A list for each key and part. All parts must have one length.
    pub(crate) fn lists<T: Data>(&mut self, name: &str) -> ListState<T> {
        ListState { slot: self.declare("lists", name, open::<T, true>), ttl: None, elements: PhantomData }
    }
}

/// A list for each key, which is empty at first. Its methods work on that of the current key.
pub struct ListState<T> {
    slot: Slot,
    ttl: Option<i64>,
    elements: PhantomData<fn() -> T>,
}

copy_handle!(ListState<T>);

impl<T: Data> ListState<T> {
    /// Appends an element, without reading the others.
    pub fn push(self, ctx: &mut Context<impl Key, impl Data>, element: &T) -> Result<()> {
        self.push_at(ctx, &[], element)
    }

    /// All elements, oldest first.
    pub fn get(self, ctx: &mut Context<impl Key, impl Data>) -> Result<Vec<T>> {
        self.get_at(ctx, &[])
    }

    /// Replaces all elements.
    pub fn set<'a>(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        elements: impl IntoIterator<Item = &'a T>,
    ) -> Result<()> {
        self.clear(ctx)?;
        elements.into_iter().try_for_each(|element| self.push(ctx, element))
    }

    /// Removes all elements, and returns them.
    pub fn take(self, ctx: &mut Context<impl Key, impl Data>) -> Result<Vec<T>> {
        let elements = self.get(ctx)?;
        self.clear(ctx).map(|()| elements)
    }

    /// Removes all elements.
    pub fn clear(self, ctx: &mut Context<impl Key, impl Data>) -> Result<()> {
        self.clear_at(ctx, &[])
    }

    pub(crate) fn push_at(
        self,
        ctx: &mut Context<impl Key, impl Data>,
        part: &[u8],
        element: &T,
    ) -> Result<()> {
        let stamp = self.ttl.map_or(UNSTAMPED, |_| ctx.now().0 + 1);
        ctx.with_table(self.slot, |Values::<Page> { cache, .. }, key| {
            let filled = cache.change(Address { key, part }, |newest| {
                let filled = (newest.elements.len() >= PAGE_BYTES).then(|| {
                    newest.full.end += 1;
                    (newest.full.clone(), std::mem::take(&mut newest.elements))
                });
                stamp.encode(&mut newest.elements);
                put_sized(&mut newest.elements, element).map(|()| filled)
            })??;
            let Some((mut full, elements)) = filled else { return Ok(()) };
            cache.change(Address { key, part: &numbered(part, full.end - 1) }, |page| {
                page.elements = elements
            })?;
            // Without this, reading would pass over every page that has ever expired.
            while self.ttl.is_some()
                && !full.is_empty()
                && cache.get(Address { key, part: &numbered(part, full.start) })?.is_empty()
            {
                full.start += 1;
            }
            cache.change(Address { key, part }, |newest| newest.full = full)
        })
    }

    pub(crate) fn get_at(self, ctx: &mut Context<impl Key, impl Data>, part: &[u8]) -> Result<Vec<T>> {
        let horizon = self.ttl.map_or(i64::MIN, |ttl| ctx.now().0.saturating_sub(ttl));
        ctx.with_table(self.slot, |Values::<Page> { cache, .. }, key| {
            let mut elements = Vec::new();
            for number in cache.get(Address { key, part })?.full.clone() {
                cache.get(Address { key, part: &numbered(part, number) })?.read(horizon, &mut elements)?;
            }
            cache.get(Address { key, part })?.read(horizon, &mut elements).map(|()| elements)
        })
    }

    pub(crate) fn clear_at(self, ctx: &mut Context<impl Key, impl Data>, part: &[u8]) -> Result<()> {
        ctx.with_table(self.slot, |Values::<Page> { cache, .. }, key| {
            let mut full = cache.change(Address { key, part }, std::mem::take)?.full;
            full.try_for_each(|number| {
                cache.change(Address { key, part: &numbered(part, number) }, std::mem::take).map(drop)
            })
        })
    }
}

fn numbered(part: &[u8], page: i64) -> ShortBytes {
    part.iter().copied().chain(page.to_be_bytes()).collect()
}

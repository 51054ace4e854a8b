//! What the head of a delta iteration keeps from round to round.
//!
//! Invariant: a key's fixed records lie in pages that are numbered from 0, and only a full page has another after
//! it. So a key with millions of them needs the memory of one page.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray};
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, Error, OperatorContext, Result};
use weir_state::{Address, Cache, ShortBytes, StateTable, Value};

use crate::batch::by_key::Cursor;
use crate::batch::{Emitter, Group};
use crate::records::{self, Intake, KEY};
use crate::state::Held;
use crate::{Data, Key, data};

const PAGE_BYTES: usize = 4096;

pub(super) struct Solution<S> {
    values: Cache<Held<S>>,
    /// Each holds serialised records, each after its length.
    pages: Cache<ShortBytes>,
}

impl<S: Data> Solution<S> {
    pub fn new(context: &OperatorContext, bytes: usize) -> Result<Self> {
        let table = |id| StateTable::new(context, id, bytes / 2);
        Ok(Self { values: Cache::new(table(0)?), pages: Cache::new(table(1)?) })
    }

    pub fn add<K: Key>(&mut self, batch: &Batch) -> Result<()> {
        let keys = Keys::encode(&batch.rows().columns()[KEY..], batch.len())?;
        for (key, record) in keys.iter().zip(Intake::SOLE.records::<(K, S)>(batch)?) {
            let new = Held::new(record.value.1)?;
            if !self
                .values
                .change(Address { key, part: &[] }, |held| std::mem::replace(held, new))?
                .is_empty()
            {
                return Err(Error::invalid(
                    "the solution has two values for one key; reduce them to one first",
                ));
            }
        }
        self.values.trim()
    }

    pub fn add_fixed(&mut self, mut records: Cursor) -> Result<()> {
        while let Some(bytes) = records.key().map(<[u8]>::to_vec) {
            let key = stored_key(&bytes)?;
            for number in 0_u32.. {
                let mut page = Vec::new();
                while page.len() < PAGE_BYTES && records.key() == Some(&bytes) {
                    records.read(&bytes, |record, _| {
                        (record.len() as i64).encode(&mut page);
                        page.extend_from_slice(record);
                        Ok(())
                    })?;
                }
                if page.is_empty() {
                    break;
                }
                let address = Address { key: key.get(0), part: &number.to_be_bytes() };
                self.pages.change(address, |stored| *stored = ShortBytes::from_slice(&page))?;
                self.pages.trim()?;
            }
        }
        Ok(())
    }

    /// Lends `work` the value and the fixed records of the key with these `bytes`.
    pub fn visit<K: Key, F: Data>(
        &mut self,
        bytes: &[u8],
        work: impl FnOnce(&mut Option<S>, Group<F>) -> Result<()>,
    ) -> Result<()> {
        let key = stored_key(bytes)?;
        let (key, pages) = (key.get(0), &mut self.pages);
        let (mut page, mut at, mut number) = (ShortBytes::new(), 0, 0_u32);
        let next_fixed = || {
            if at == page.len() && (number == 0 || at >= PAGE_BYTES) {
                page = ShortBytes::from_slice(pages.get(Address { key, part: &number.to_be_bytes() })?);
                (at, number) = (0, number + 1);
                pages.trim()?;
            }
            let mut rest = &page[at..];
            if rest.is_empty() {
                return Ok(None);
            }
            let (_, record): (K, F) = records::deserialise_one(crate::state::take_sized(&mut rest)?)?;
            at = page.len() - rest.len();
            Ok(Some(record))
        };
        self.values.change(Address { key, part: &[] }, |held| {
            Group::lend(next_fixed, |fixed| work(&mut held.value, fixed)).and_then(|()| held.note_change())
        })??;
        self.values.trim()
    }

    pub fn emit_all<K: Key>(&mut self, out: &mut Emitter<(K, S)>) -> Result<()> {
        let mut scratch = Vec::new();
        self.values.visit_all(|mut address, held| {
            let key = data::decode_key(&mut address, &mut scratch)?;
            held.value.map(|value| (key, value)).into_iter().for_each(|pair| out.emit(pair));
            out.check()
        })
    }
}

/// The key with these `bytes`, as the runtime encodes it.
fn stored_key(bytes: &[u8]) -> Result<Keys> {
    Keys::encode(&[Arc::new(BinaryArray::from_iter_values([bytes])) as ArrayRef], 1)
}

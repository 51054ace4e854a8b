//! Pairs the records of two bounded streams by key.
//!
//! A key's right records are held a block at a time. If they need several blocks, its left records go to disk,
//! and are read once for each.

use weir_dataflow::{Batch, Result};
use weir_operators::spool::SpillFile;

use super::Emitter;
use super::group::Meeting;
use crate::records::{self, Intake};
use crate::state::memory_of;
use crate::{Data, Key, KeyedStream, Stream};

impl<K: Key, L: Data> KeyedStream<K, L> {
    /// Calls `join` for each pair of records with one key. Only in batch mode. For an outer join, use
    /// [`co_group`](Self::co_group).
    #[track_caller]
    pub fn join<R: Data, Out: Data>(
        &self,
        right: &KeyedStream<K, R>,
        join: impl Fn(&L, &R) -> Out + Send + Sync + 'static,
    ) -> Stream<Out> {
        self.stream.require_batch("`join`");
        self.by_groups("Join", Some(right), move |meeting, out| pair(meeting, &join, out))
    }
}

fn pair<L: Data, R: Data, Out>(
    Meeting { key, left, right, context }: Meeting,
    join: impl Fn(&L, &R) -> Out,
    out: &mut Emitter<Out>,
) -> Result<()> {
    if left.key() != right.key() {
        return Ok(());
    }
    let mut meet = |left: &L, rights: &[R]| {
        rights.iter().for_each(|right| out.emit(join(left, right)));
        out.check()
    };
    let mut spilled = None;
    while right.key() == Some(key) {
        let (mut block, mut bytes) = (Vec::new(), 0);
        while bytes <= context.cache_bytes / 3
            && let Some(record) = right.read(key, |record, _| {
                bytes += memory_of::<R>(record.len());
                records::deserialise_one(record)
            })?
        {
            block.push(record);
        }
        if spilled.is_none() && right.key() == Some(key) {
            let file = SpillFile::new(&context.spill)?;
            let mut writer = file.segment(&records::serialised_schema(true))?;
            while let Some(rows) = left.next_rows(key)? {
                writer.write(&rows)?;
            }
            spilled = Some(writer.finish()?);
        }
        if let Some(lefts) = &spilled {
            for rows in lefts.read()? {
                let lefts = Intake::SOLE.records(&Batch::inserts(rows?))?;
                lefts.iter().try_for_each(|left| meet(&left.value, &block))?;
            }
        }
        while let Some(left) = left.next(key)? {
            meet(&left.value, &block)?;
        }
    }
    Ok(())
}

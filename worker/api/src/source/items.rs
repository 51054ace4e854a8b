//! A source of records that the program already has.

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::{BoxStream, Source};
use crate::{Data, Result};

/// The given records, in their order, read by one task. Every process of the job must give the same.
pub struct Items<T>(Arc<[T]>);

impl<T: Data> Items<T> {
    /// Holds all of `records` in memory.
    pub fn new(records: impl IntoIterator<Item = T>) -> Self {
        Self(records.into_iter().collect())
    }
}

impl<T: Data> Source for Items<T> {
    type Record = T;
    type Position = usize;

    fn identity(&self) -> String {
        "items".to_owned()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    async fn splits(&self) -> Result<Vec<(String, usize)>> {
        Ok(vec![(self.identity(), 0)])
    }

    fn is_sequential(&self) -> bool {
        true
    }

    fn read(&self, _: &str, from: usize) -> BoxStream<'static, Result<(T, usize)>> {
        let items = self.0.clone();
        stream::iter((from..items.len()).map(move |index| Ok((items[index].clone(), index + 1)))).boxed()
    }
}

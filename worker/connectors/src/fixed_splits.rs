//! An enumerator for a source whose splits are made once, when the job first starts.

use bytes::Bytes;
use futures::future::BoxFuture;
use weir_dataflow::{Discovery, Enumerator, Result, Split};

use crate::stored;

pub(crate) struct FixedSplits {
    /// Given the parallelism.
    make: Box<dyn Fn(u32) -> Vec<Split> + Send>,
    made: bool,
}

impl FixedSplits {
    pub fn restore(
        restored: Option<&[u8]>,
        make: impl Fn(u32) -> Vec<Split> + Send + 'static,
    ) -> Result<Box<dyn Enumerator>> {
        Ok(Box::new(Self { make: Box::new(make), made: restored.map_or(Ok(false), stored::decode)? }))
    }
}

impl Enumerator for FixedSplits {
    fn discover(&mut self, parallelism: u32) -> BoxFuture<'_, Result<Discovery>> {
        Box::pin(async move {
            let splits = if self.made { Vec::new() } else { (self.make)(parallelism) };
            self.made = true;
            Ok(Discovery { splits, again: None })
        })
    }

    fn snapshot(&self) -> Bytes {
        stored::encode(&self.made)
    }
}

//! Fetches parts of a file that never grows, such as one with a footer.
//!
//! Invariant: all parts come from one version. That is known by its size and, on S3 and HDFS, its ETag or, on disk, its
//! last bytes, which hold an index of the rest or a marker that is drawn for each file.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::task::{Poll, ready};

use bytes::Bytes;
use futures::stream;
use object_store::coalesce_ranges;
use object_store::path::Path as Key;
use parking_lot::Mutex;
use weir_dataflow::{Error, Result, TaskContext};
use xxhash_rust::xxh3::xxh3_64;

use super::input::{Sample, Version, changed};
use super::remote::get_range;
use crate::feed::Feed;
use crate::filesystem::location::{Location, disk_error};
use crate::filesystem::remote::RemotePath;

const SAMPLE_BYTES: u64 = 4096;
/// Parts that lie closer together than this are fetched in one request.
const GAP_BYTES: u64 = 256 << 10;

enum Store {
    Local(PathBuf, File),
    Remote {
        path: Arc<RemotePath>,
        key: Key,
        context: Box<TaskContext>,
        fetching: Option<Feed<(Vec<Bytes>, Version)>>,
    },
}

pub(super) struct Ranges {
    store: Store,
    pub version: Version,
}

impl Ranges {
    /// `known` is the version that rows have been read from, or the default.
    pub fn open(
        location: &Location,
        name: &str,
        size: u64,
        known: Version,
        context: &TaskContext,
    ) -> Result<Self> {
        match location {
            Location::Local(root) => {
                let path = if name.is_empty() { root.clone() } else { root.join(name) };
                let file = File::open(&path).map_err(disk_error("read", &path))?;
                if file.metadata().map_err(disk_error("read", &path))?.len() != size {
                    return Err(changed(path.display(), "changed its size"));
                }
                let offset = size.saturating_sub(SAMPLE_BYTES);
                let last = read(&file, &(offset..size)).map_err(disk_error("read", &path))?;
                let samples = vec![Sample { offset, length: last.len(), hash: xxh3_64(&last) }];
                if !known.samples.is_empty() && known.samples != samples {
                    return Err(changed(path.display(), "was replaced"));
                }
                Ok(Self { store: Store::Local(path, file), version: Version { size, e_tag: None, samples } })
            }
            Location::Remote(path) => {
                let (key, context) = (path.key(name)?, Box::new(context.clone()));
                let store = Store::Remote { path: path.clone(), key, context, fetching: None };
                Ok(Self { store, version: Version { size, ..known } })
            }
        }
    }

    /// After `Pending` the task's waker will fire, and the same ranges must be asked for again.
    pub fn fetch(&mut self, ranges: &[Range<u64>]) -> Poll<Result<Vec<Bytes>>> {
        match &mut self.store {
            Store::Local(path, file) => Poll::Ready(
                ranges.iter().map(|range| read(file, range).map_err(disk_error("read", path))).collect(),
            ),
            Store::Remote { path, key, context, fetching } => {
                let all = || fetch_all(path.clone(), key.clone(), ranges.to_vec(), self.version.clone());
                let fetched =
                    ready!(fetching.get_or_insert_with(|| Feed::spawn(context, stream::once(all()))).poll());
                *fetching = None;
                let (bytes, version) =
                    fetched?.ok_or_else(|| Error::transient("reading stopped before the end"))?;
                self.version = version;
                Poll::Ready(Ok(bytes))
            }
        }
    }
}

fn read(file: &File, range: &Range<u64>) -> std::io::Result<Bytes> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start).map(|()| bytes.into())
}

async fn fetch_all(
    path: Arc<RemotePath>,
    key: Key,
    ranges: Vec<Range<u64>>,
    known: Version,
) -> Result<(Vec<Bytes>, Version)> {
    let seen = Mutex::new(known.clone());
    let fetch = |range| {
        let (path, key, known, seen) = (&path, &key, &known, &seen);
        async move {
            let (bytes, version) = get_range(path, key, range, known).await?;
            if version.size != known.size {
                return Err(changed(path.url(key), "changed its size"));
            }
            *seen.lock() = version;
            Ok(bytes)
        }
    };
    let bytes = coalesce_ranges(&ranges, fetch, GAP_BYTES).await?;
    Ok((bytes, seen.into_inner()))
}

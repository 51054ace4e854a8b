//! Finds the files under a location, and puts them in the order to read them.
//!
//! Invariant: a file is listed only if it has bytes and no name below the location, its own or a
//! folder's, starts with `.` or `_`.

use std::cmp::Ordering;
use std::fs;
use std::io::ErrorKind::NotFound;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use weir_dataflow::{Error, Result};

use crate::filesystem::location::{Location, disk_error, on_disk, unless_missing};
use crate::filesystem::remote::{RemotePath, Store};

/// Ends the name of a file while `hdfs dfs -put` writes it.
const COPYING: &str = "._COPYING_";

pub(super) struct Listed {
    /// Relative to the location. Empty if the location is the file.
    pub name: String,
    pub size: u64,
    /// In milliseconds since 1970.
    pub modified: i64,
}

/// In no order. `None` if nothing is at the location.
pub(super) async fn list(location: &Location) -> Result<Option<Vec<Listed>>> {
    let files = match location.clone() {
        Location::Local(root) => {
            on_disk(move || {
                let mut files = Vec::new();
                let exists = root.try_exists().map_err(disk_error("read", &root))?;
                exists.then(|| walk(&root, String::new(), &mut files).map(|()| files)).transpose()
            })
            .await?
        }
        Location::Remote(path) => objects(&path).await?,
    };
    Ok(files.map(|files| files.into_iter().filter(|file| file.size > 0).collect()))
}

fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

/// Follows links, as a mounted ConfigMap needs. The system reports a loop of them.
fn walk(path: &Path, name: String, files: &mut Vec<Listed>) -> Result<()> {
    let metadata = match fs::metadata(path) {
        Err(error) if error.kind() == NotFound && !path.is_symlink() => return Ok(()),
        metadata => metadata.map_err(disk_error("read", path))?,
    };
    if metadata.is_file() {
        let modified =
            metadata.mtime().saturating_mul(1000).saturating_add(metadata.mtime_nsec() / 1_000_000);
        files.push(Listed { name, size: metadata.len(), modified });
        return Ok(());
    }
    if !metadata.is_dir() {
        let message = "is not a file or a folder, so it could not be read again; save its data to a file";
        return Err(Error::invalid(format!("{} {message}", path.display())));
    }
    for entry in unless_missing(fs::read_dir(path)).map_err(disk_error("list", path))?.into_iter().flatten() {
        let entry = entry.map_err(disk_error("list", path))?;
        let (child, child_path) = (entry.file_name(), entry.path());
        if is_hidden(&child.to_string_lossy()) {
            continue;
        }
        let child = child.into_string().map_err(|_| {
            Error::invalid(format!("the name of {} is not UTF-8; rename it", child_path.display()))
        })?;
        walk(&child_path, if name.is_empty() { child } else { format!("{name}/{child}") }, files)?;
    }
    Ok(())
}

async fn objects(path: &RemotePath) -> Result<Option<Vec<Listed>>> {
    let (client, prefix) = (path.client()?, &path.prefix);
    let is_hdfs = matches!(path.store, Store::Hdfs(_));
    let (mut listing, mut files) = (client.list(Some(prefix)), None);
    while let Some(object) = listing.try_next().await.map_err(|why| path.error("list", prefix, &why))? {
        let name = object.location.as_ref().strip_prefix(prefix.as_ref()).unwrap_or_default();
        let name = name.trim_start_matches('/');
        let files: &mut Vec<_> = files.get_or_insert_default();
        if !(name.split('/').any(is_hidden) || is_hdfs && name.ends_with(COPYING)) {
            files.push(listed(name, &object));
        }
    }
    if files.is_some() || prefix.as_ref().is_empty() {
        return Ok(Some(files.unwrap_or_default()));
    }
    match client.head(prefix).await {
        Ok(object) => Ok(Some(vec![listed("", &object)])),
        Err(object_store::Error::NotFound { .. }) => Ok((is_hdfs && is_folder(path).await?).then(Vec::new)),
        Err(why) => Err(path.error("read", prefix, &why)),
    }
}

/// One without files shows only in its parent.
async fn is_folder(path: &RemotePath) -> Result<bool> {
    let parent = path.prefix.parent().unwrap_or_default();
    let listing = path.client()?.list_with_delimiter(Some(&parent)).await;
    Ok(listing.map_err(|why| path.error("list", &parent, &why))?.common_prefixes.contains(&path.prefix))
}

fn listed(name: &str, object: &ObjectMeta) -> Listed {
    Listed { name: name.into(), size: object.size, modified: object.last_modified.timestamp_millis() }
}

/// By name, with runs of digits as numbers: `part-9` comes before `part-10`.
pub(super) fn reading_order(a: &str, b: &str) -> Ordering {
    fn pieces(name: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| {
            let significant = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
            (if run[0].is_ascii_digit() { b'0' } else { run[0] }, significant.len(), significant)
        })
    }
    pieces(a).cmp(pieces(b)).then_with(|| a.cmp(b))
}

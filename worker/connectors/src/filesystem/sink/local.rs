//! Output on local disk: written under a hidden name in the sink's folder, and committed by a rename.
//!
//! Invariant: a commit succeeds only for a file that is there, or that the [`Receipt`] says was there.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures::future::BoxFuture;
use weir_dataflow::{Attempt, Committer, Error, Result};

use super::part::{Part, is_leftover};
use super::receipt::{Receipt, lost};
use super::staging::{Durable, StagedFile, Staging};
use crate::filesystem::location::{disk_error, on_disk, unless_missing};
use crate::stored;

pub(super) struct LocalStaging {
    root: PathBuf,
}

impl LocalStaging {
    pub fn new(root: PathBuf) -> Result<Self> {
        create_folder(&root)?;
        Ok(Self { root })
    }
}

impl Staging for LocalStaging {
    fn create(&self, part: Part) -> Result<Box<dyn StagedFile>> {
        let path = self.root.join(part.hidden_name());
        let file = File::create_new(&path).map_err(disk_error("create", &path))?;
        Ok(Box::new(LocalFile { root: self.root.clone(), part, path, file }))
    }
}

struct LocalFile {
    root: PathBuf,
    part: Part,
    path: PathBuf,
    file: File,
}

impl StagedFile for LocalFile {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(disk_error("write", &self.path))
    }

    fn buffered(&self) -> usize {
        0
    }

    /// The file is opened again for the sync, so that closed files hold no descriptor meanwhile.
    fn close(self: Box<Self>) -> Result<Durable> {
        let Self { root, part, path, .. } = *self;
        Ok(Box::pin(on_disk(move || {
            sync(&path)?;
            sync(&root)?;
            Ok(stored::encode(&part))
        })))
    }
}

pub(super) struct LocalCommitter {
    pub root: PathBuf,
    pub owner: String,
}

impl Committer for LocalCommitter {
    fn commit<'a>(&'a self, prepared: &'a [Bytes]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (root, parts) = (self.root.clone(), Part::sorted(prepared)?);
            on_disk(move || {
                parts
                    .chunk_by(|a, b| a.owner == b.owner)
                    .try_for_each(|parts| write_receipt(&root, parts))?;
                publish(&root, &parts)
            })
            .await
        })
    }

    fn sweep(&self, current: Attempt, running: Vec<Attempt>) -> BoxFuture<'_, Result<()>> {
        let (root, owner) = (self.root.clone(), self.owner.clone());
        Box::pin(on_disk(move || {
            let entries = unless_missing(fs::read_dir(&root)).map_err(disk_error("list", &root))?;
            for entry in entries.into_iter().flatten() {
                let entry = entry.map_err(disk_error("list", &root))?;
                if is_leftover(&entry.file_name().to_string_lossy(), &owner, current, &running) {
                    let path = entry.path();
                    unless_missing(fs::remove_file(&path)).map_err(disk_error("remove", &path))?;
                }
            }
            Ok(())
        }))
    }
}

/// `parts` are sorted, and have one owner.
fn write_receipt(root: &Path, parts: &[Part]) -> Result<()> {
    let path = root.join(Receipt::name(&parts[0].owner));
    let old = unless_missing(fs::read(&path)).map_err(disk_error("read", &path))?;
    let mut receipt = Receipt::decode(old.as_deref(), path.display())?;
    let new = receipt.add(parts);
    new.iter().try_for_each(|part| expect_present(root, part))?;
    if new.is_empty() { Ok(()) } else { replace(&path, &receipt.encode()) }
}

/// Writes a file whole and durably. The draft has a name of its own, since a JobManager that has been
/// fenced may still be committing the same checkpoint as its successor.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = &path.with_extension(format!("{:016x}.draft", rand::random::<u64>()));
    fs::write(draft, bytes).map_err(disk_error("write", draft))?;
    sync(draft)?;
    fs::rename(draft, path).map_err(disk_error("write", path))?;
    path.parent().map_or(Ok(()), sync)
}

fn expect_present(root: &Path, part: &Part) -> Result<()> {
    let exists = |path: &Path| path.try_exists().map_err(disk_error("read", path));
    let hidden = root.join(part.hidden_name());
    if exists(&hidden)? || exists(&root.join(part.committed_name()))? {
        return Ok(());
    }
    Err(lost(hidden.display()))
}

fn publish(root: &Path, parts: &[Part]) -> Result<()> {
    let mut folders = BTreeSet::new();
    for part in parts {
        let (hidden, committed) = (root.join(part.hidden_name()), root.join(part.committed_name()));
        if hidden.try_exists().map_err(disk_error("read", &hidden))? {
            create_folder(&root.join(&part.folder))?;
            // A consumer may just have taken the folder. The next try makes it again.
            unless_missing(fs::rename(&hidden, &committed))
                .map_err(disk_error("commit", &committed))?
                .ok_or_else(|| {
                    Error::transient(format!("{} moved during its commit", committed.display()))
                })?;
        } else if !committed.exists() {
            tracing::info!(file = %committed.display(), "committed earlier, and moved since");
            continue;
        }
        folders.insert(root.join(&part.folder));
    }
    for folder in folders {
        let synced = File::open(&folder).and_then(|folder| folder.sync_all());
        unless_missing(synced).map_err(disk_error("sync", &folder))?;
    }
    Ok(())
}

/// Like `create_dir_all`, but the new folders survive a power cut.
fn create_folder(path: &Path) -> Result<()> {
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(path).map_err(disk_error("create the folder", path))?;
    // The last ancestor of a relative path is the empty one.
    path.ancestors().skip(1).take(missing).try_for_each(|parent| sync(&Path::new(".").join(parent)))
}

fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(disk_error("sync", path))
}

//! The `path` option: a place on local disk, in an S3 bucket or on HDFS.
//!
//! Invariant: parsing does no I/O, and nothing printed from here holds a credential.

use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::aws::AmazonS3Builder;
use weir_dataflow::{Error, Result};

use super::remote::RemotePath;

#[derive(Clone, Debug)]
pub(super) enum Location {
    Local(PathBuf),
    Remote(Arc<RemotePath>),
}

impl Location {
    pub fn parse(text: &str, s3: &AmazonS3Builder) -> Result<Self, &'static str> {
        let local = match text.split_once("://") {
            Some(("s3" | "s3a", rest)) => return Ok(Self::Remote(RemotePath::on_s3(rest, s3)?.into())),
            Some(("hdfs", rest)) => return Ok(Self::Remote(RemotePath::on_hdfs(rest)?.into())),
            Some(("file", path)) if path.starts_with('/') => path,
            Some(("file", _)) => return Err("expected file:/// with three slashes, or a plain path"),
            Some(_) => {
                return Err(
                    "expected a local path, or a URL that starts with file://, s3://, s3a:// or hdfs://",
                );
            }
            None if text.starts_with("hdfs:/") => {
                return Err("expected hdfs://host:port/folder or hdfs:///folder");
            }
            None => text.strip_prefix("file:").unwrap_or(text),
        };
        if local.is_empty() {
            return Err("expected a path");
        }
        Ok(Self::Local(Path::new(local).components().collect()))
    }

    /// The file at `relative` for messages. The empty name is the location itself.
    pub fn describe(&self, relative: &str) -> String {
        if relative.is_empty() { self.to_string() } else { format!("{self}/{relative}") }
    }

    /// The path of the file at `relative` from the root of its file system or its bucket.
    pub fn absolute(&self, relative: &str) -> Result<String> {
        match self {
            Self::Local(root) => {
                let path = std::path::absolute(self.describe(relative)).map_err(disk_error("find", root))?;
                Ok(path.display().to_string())
            }
            Self::Remote(root) => Ok(format!("/{}", root.key(relative)?)),
        }
    }
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::Remote(path) => path.fmt(f),
        }
    }
}

/// For `map_err`.
pub(super) fn disk_error(action: &str, path: &Path) -> impl Fn(io::Error) -> Error {
    use io::ErrorKind::{
        AlreadyExists, IsADirectory, NotADirectory, NotFound, PermissionDenied, QuotaExceeded,
        ReadOnlyFilesystem, StorageFull,
    };
    move |error| {
        let message = format!("cannot {action} {}: {error}", path.display());
        match error.kind() {
            AlreadyExists | IsADirectory | NotADirectory | NotFound | PermissionDenied
            | ReadOnlyFilesystem => {
                Error::invalid(format!("{message}; check the table's 'path' and the rights to it"))
            }
            QuotaExceeded | StorageFull => {
                Error::full(format!("{message}; make room there, or use another 'path'"))
            }
            _ => Error::transient(message),
        }
    }
}

/// Runs disk calls where they do not hold up the runtime.
pub(super) async fn on_disk<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::transient)?
}

pub(super) fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

//! A place in an S3 bucket or on HDFS, and the client that reaches it.

use std::fmt::{self, Display};
use std::sync::Arc;

use bytes::Bytes;
use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt};
use parking_lot::Mutex;
use weir_dataflow::{Error, Result};
use weir_hdfs::NameNode;

pub(super) struct RemotePath {
    /// The URL without its path.
    root: String,
    pub prefix: Key,
    pub store: Store,
}

pub(super) enum Store {
    S3(Box<S3>),
    Hdfs(NameNode),
}

pub(super) struct S3 {
    settings: AmazonS3Builder,
    /// Made on first use, and shared by the tasks of a process.
    client: Mutex<Option<AmazonS3>>,
}

impl S3 {
    pub fn client(&self, path: &RemotePath) -> Result<AmazonS3> {
        let mut client = self.client.lock();
        if let Some(client) = &*client {
            return Ok(client.clone());
        }
        let built = self.settings.clone().build();
        let built =
            built.map_err(|why| Error::invalid(format!("{path}: {why}; check the AWS_* variables")))?;
        Ok(client.insert(built).clone())
    }
}

impl RemotePath {
    /// `text` is what follows `s3://`.
    pub fn on_s3(text: &str, settings: &AmazonS3Builder) -> Result<Self, &'static str> {
        let (bucket, prefix) = text.split_once('/').unwrap_or((text, ""));
        if bucket.is_empty() || !bucket.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)) {
            return Err("expected s3://bucket/folder; the endpoint and keys go in the AWS_* variables");
        }
        let prefix =
            Key::parse(prefix).or(Err("an S3 path cannot hold '//', '.', '..' or a control character"))?;
        let s3 = S3 { settings: settings.clone().with_bucket_name(bucket), client: Mutex::new(None) };
        Ok(Self { root: format!("s3://{bucket}"), prefix, store: Store::S3(Box::new(s3)) })
    }

    /// `text` is what follows `hdfs://`.
    pub fn on_hdfs(text: &str) -> Result<Self, &'static str> {
        let (authority, prefix) = text.split_once('/').unwrap_or((text, ""));
        let name_node = NameNode::parse(authority)?;
        let prefix = Key::parse(prefix).ok().filter(|_| !prefix.contains(':'));
        let prefix = prefix.ok_or("an HDFS path cannot hold '//', '.', '..', ':' or a control character")?;
        Ok(Self { root: name_node.to_string(), prefix, store: Store::Hdfs(name_node) })
    }

    pub fn client(&self) -> Result<Arc<dyn ObjectStore>> {
        match &self.store {
            Store::S3(s3) => Ok(Arc::new(s3.client(self)?)),
            Store::Hdfs(name_node) => name_node.store().map_err(|why| Error::invalid(why).at(self)),
        }
    }

    pub fn key(&self, relative: &str) -> Result<Key> {
        let key =
            if relative.is_empty() { self.prefix.to_string() } else { format!("{}/{relative}", self.prefix) };
        Key::parse(key).map_err(Error::invalid)
    }

    pub fn url(&self, key: &Key) -> String {
        format!("{}/{key}", self.root)
    }

    pub async fn exists(&self, key: &Key) -> Result<bool> {
        match self.client()?.head(key).await {
            Ok(_) => Ok(true),
            Err(NotFound { .. }) => Ok(false),
            Err(why) => Err(self.error("read", key, &why)),
        }
    }

    /// `None` if it is missing.
    pub async fn read(&self, key: &Key) -> Result<Option<Bytes>> {
        let client = self.client()?;
        match async { client.get(key).await?.bytes().await }.await {
            Err(NotFound { .. }) => Ok(None),
            read => read.map(Some).map_err(|why| self.error("read", key, &why)),
        }
    }

    pub async fn write(&self, key: &Key, bytes: Bytes) -> Result<()> {
        self.client()?.put(key, bytes.into()).await.map(drop).map_err(|why| self.error("write", key, &why))
    }

    pub async fn delete(&self, key: &Key) -> Result<()> {
        self.client()?.delete(key).await.map_err(|why| self.error("delete", key, &why))
    }

    pub fn error(&self, action: &str, key: &Key, error: &object_store::Error) -> Error {
        let message = format!("cannot {action} {}: {error}", self.url(key));
        match (error, &self.store) {
            (NotFound { .. }, Store::S3(_)) => {
                Error::transient(format!("{message}; check that it and its bucket exist"))
            }
            (PermissionDenied { .. } | Unauthenticated { .. }, Store::S3(_)) => {
                Error::transient(format!("{message}; check the job's credentials and their rights"))
            }
            (PermissionDenied { .. }, Store::Hdfs(_)) => Error::invalid(format!(
                "{message}; check the table's 'path', and HADOOP_USER_NAME's rights to it"
            )),
            _ => Error::transient(message),
        }
    }
}

impl Display for RemotePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let separator = if self.prefix.as_ref().is_empty() { "" } else { "/" };
        write!(f, "{}{separator}{}", self.root, self.prefix)
    }
}

impl fmt::Debug for RemotePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

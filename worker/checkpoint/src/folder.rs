//! Opens a job's folder from its URL.
//!
//! A cloud store takes its endpoint and credentials from its usual environment variables, never from
//! the URL, so the URL is safe to show.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt, ObjectStoreScheme};
use url::Url;
use weir_hdfs::NameNode;

use crate::{Error, Result};

const HDFS: &str = "hdfs";

/// Cloning shares the client.
#[derive(Clone, Debug)]
pub struct Folder {
    url: String,
    store: Arc<dyn ObjectStore>,
}

impl Folder {
    /// Takes a `file`, `s3`, `gs`, `az` or `hdfs` URL, or a local path. Sends no request.
    pub fn open(location: &str) -> Result<Self> {
        let url = parse(location)?;
        let (kind, path) = kind_of(&url)?;
        let store = match kind {
            Kind::Hdfs(name_node) => name_node.store(),
            Kind::Other(scheme) => store_of(&scheme, &url).map_err(|cause| cause.to_string()),
        };
        let store = store.map_err(|cause| unusable(&url, &cause))?;
        Ok(Self::with_store(url.as_str().trim_end_matches('/'), shared(PrefixStore::new(store, path))))
    }

    /// The [URL](Self::url) that `location` stands for. Needs none of the store's settings.
    pub fn url_of(location: &str) -> Result<String> {
        let url = parse(location)?;
        kind_of(&url).map(|_| url.as_str().trim_end_matches('/').to_owned())
    }

    /// A folder that is the whole of `store`. `url` names it in messages.
    pub fn with_store(url: &str, store: Arc<dyn ObjectStore>) -> Self {
        Self { url: url.to_owned(), store }
    }

    /// Absolute, and without a trailing slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Its paths are relative to the folder.
    pub fn store(&self) -> &Arc<dyn ObjectStore> {
        &self.store
    }

    pub(crate) fn within(&self, path: &str) -> Self {
        Self::with_store(&format!("{}/{path}", self.url), shared(PrefixStore::new(self.store.clone(), path)))
    }

    /// Removes `directory` if it is empty, where a store has such a thing.
    pub(crate) async fn remove_directory(&self, directory: &str) {
        if let Some(root) = self.local_path() {
            _ = tokio::fs::remove_dir(root.join(directory)).await;
        } else if Url::parse(&self.url).is_ok_and(|url| url.scheme() == HDFS) {
            _ = self.store.delete(&directory.into()).await;
        }
    }

    pub(crate) fn local_path(&self) -> Option<PathBuf> {
        Url::parse(&self.url).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
    }
}

enum Kind {
    Hdfs(NameNode),
    Other(ObjectStoreScheme),
}

fn kind_of(url: &Url) -> Result<(Kind, Path)> {
    use ObjectStoreScheme::{AmazonS3, GoogleCloudStorage, Local, MicrosoftAzure};
    if url.scheme() == HDFS {
        let name_node = NameNode::parse(url.authority()).map_err(|cause| unusable(url, &cause))?;
        let path = Path::from_url_path(url.path()).map_err(|cause| unusable(url, &cause))?;
        return Ok((Kind::Hdfs(name_node), path));
    }
    match ObjectStoreScheme::parse(url).map_err(|cause| unusable(url, &cause))? {
        (scheme @ (Local | AmazonS3 | GoogleCloudStorage | MicrosoftAzure), path) => {
            Ok((Kind::Other(scheme), path))
        }
        _ => Err(unusable(url, &"this kind of store is not supported")),
    }
}

fn store_of(scheme: &ObjectStoreScheme, url: &Url) -> object_store::Result<Arc<dyn ObjectStore>> {
    match scheme {
        ObjectStoreScheme::Local => Ok(shared(LocalFileSystem::new().with_fsync(true))),
        // Only an endpoint that the user spells with `http://` is ever reached without TLS.
        ObjectStoreScheme::AmazonS3 => {
            AmazonS3Builder::from_env().with_allow_http(true).with_url(url.as_str()).build().map(shared)
        }
        ObjectStoreScheme::GoogleCloudStorage => {
            GoogleCloudStorageBuilder::from_env().with_url(url.as_str()).build().map(shared)
        }
        _ => MicrosoftAzureBuilder::from_env().with_url(url.as_str()).build().map(shared),
    }
}

fn unusable(url: &Url, cause: &dyn fmt::Display) -> Error {
    let others = "; give a local path, or a URL such as s3://bucket/folder, gs://bucket/folder, \
                  az://container/folder or hdfs://host:port/folder";
    // What HDFS refuses comes with a remedy of its own.
    let remedy = if url.scheme() == HDFS { "" } else { others };
    Error::Invalid(format!("cannot use {url} for checkpoints: {cause}{remedy}"))
}

fn shared(store: impl ObjectStore) -> Arc<dyn ObjectStore> {
    Arc::new(store)
}

fn parse(location: &str) -> Result<Url> {
    let url = match Url::parse(location) {
        Err(url::ParseError::RelativeUrlWithoutBase) => std::path::absolute(location)
            .ok()
            .and_then(|path| Url::parse(Url::from_file_path(path).ok()?.as_str()).ok())
            .ok_or_else(|| "it is empty".to_owned()),
        parsed => parsed.map_err(|cause| cause.to_string()),
    };
    let url =
        url.map_err(|cause| Error::Invalid(format!("the checkpoint location is no URL or path: {cause}")))?;
    if url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
        return Err(Error::Invalid(
            "the checkpoint URL has a password, a query or a fragment; \
             remove it, and give the store's settings in environment variables"
                .into(),
        ));
    }
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_becomes_an_absolute_url() {
        assert_eq!(Folder::open("/tmp/a b/../c/").unwrap().url(), "file:///tmp/c");
        assert!(Folder::open("relative").unwrap().url().starts_with("file:///"));
    }

    #[test]
    fn an_unknown_store_is_refused_and_a_password_is_not_shown() {
        assert!(Folder::open("ftp://host/x").unwrap_err().to_string().contains("s3://bucket/folder"));
        assert!(!Folder::open("s3://key:hunter2@bucket/x").unwrap_err().to_string().contains("hunter2"));
    }
}

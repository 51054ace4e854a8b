//! The client's object store, with each of its waits going through [`Connection::answer`].

use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions,
    Result, UploadPart,
};

use crate::connection::{Connection, failure};

const CONCURRENT_DELETES: usize = 8;

#[derive(Debug)]
pub(crate) struct Store(pub Arc<Connection>);

impl Store {
    fn answers<T: Send + 'static>(
        &self,
        all: BoxStream<'static, Result<T>>,
    ) -> BoxStream<'static, Result<T>> {
        let next = |(connection, mut all): (Arc<Connection>, BoxStream<'static, Result<T>>)| async move {
            Ok(connection.answer(0, all.try_next()).await?.map(|item| (item, (connection, all))))
        };
        stream::try_unfold((self.0.clone(), all), next).boxed()
    }

    /// The client asks for a file's size, and then opens it. If it is replaced in between, the client gives a
    /// part of the new one, or panics.
    async fn open(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let replaced = || failure(format!("/{location} was replaced while it was being opened"));
        let client = self.0.client();
        let opening = AssertUnwindSafe(client.get_opts(location, options)).catch_unwind();
        let opened = opening.await.map_err(|_| replaced())??;
        if client.head(location).await? == opened.meta { Ok(opened) } else { Err(replaced()) }
    }
}

impl Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.name_node.fmt(f)
    }
}

#[async_trait]
impl ObjectStore for Store {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.0.answer(payload.content_length(), self.0.client().put_opts(location, payload, options)).await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let draft = self.0.answer(0, self.0.client().put_multipart_opts(location, options)).await?;
        Ok(Box::new(Upload { connection: self.0.clone(), draft }))
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        if options.head {
            return self.0.answer(0, self.0.client().get_opts(location, options)).await;
        }
        let mut opened = self.0.answer(0, self.open(location, options)).await?;
        if let GetResultPayload::Stream(bytes) = opened.payload {
            opened.payload = GetResultPayload::Stream(self.answers(bytes));
        }
        Ok(opened)
    }

    /// Takes empty folders too.
    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let connection = self.0.clone();
        let delete = move |location: Path| {
            let connection = connection.clone();
            async move { connection.answer(0, connection.client().delete(&location)).await.map(|()| location) }
        };
        locations.map_ok(delete).try_buffered(CONCURRENT_DELETES).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.answers(self.0.client().list(prefix))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.0.answer(0, self.0.client().list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let bytes = self.head(from).await?.size as usize;
        self.0.answer(bytes, self.0.client().copy_opts(from, to, options)).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        self.0.answer(0, self.0.client().rename_opts(from, to, options)).await
    }
}

#[derive(Debug)]
struct Upload {
    connection: Arc<Connection>,
    draft: Box<dyn MultipartUpload>,
}

#[async_trait]
impl MultipartUpload for Upload {
    fn put_part(&mut self, payload: PutPayload) -> UploadPart {
        let (connection, bytes) = (self.connection.clone(), payload.content_length());
        let written = self.draft.put_part(payload);
        Box::pin(async move { connection.answer(bytes, written).await })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.connection.answer(0, self.draft.complete()).await
    }

    async fn abort(&mut self) -> Result<()> {
        self.connection.answer(0, self.draft.abort()).await
    }
}

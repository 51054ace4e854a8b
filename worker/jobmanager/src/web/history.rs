//! Serves the dashboard for every archive below a URL.
//!
//! Invariant: a request names an archive by the id that a listing gave it, and never by a path.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use futures::{StreamExt, stream};
use object_store::ObjectMeta;
use serde::Serialize;
use tokio::sync::Mutex;
use weir_checkpoint::Folder;
use xxhash_rust::xxh3::xxh3_64;

use super::{assets, guarded};
use crate::archive::FORMAT;
use crate::monitor::report::{Archive, Summary};

/// However many ask, the store is listed no more often.
const RELIST: Duration = Duration::from_secs(2);
const READ_AT_ONCE: usize = 8;

type Answer<T> = Result<Json<T>, (StatusCode, String)>;

#[derive(Clone, Serialize)]
struct Entry {
    id: String,
    /// Below the URL.
    path: String,
    /// Why the archive cannot be shown.
    error: Option<String>,
    #[serde(flatten)]
    summary: Summary,
    #[serde(skip)]
    object: ObjectMeta,
}

struct History {
    folder: Folder,
    /// When it was last listed, and the entries by id.
    known: Mutex<(Option<Instant>, HashMap<String, Entry>)>,
}

pub fn history_routes(folder: Folder) -> Router {
    type Shared = State<Arc<History>>;
    let routes = Router::new()
        .route("/", get(async || assets::file("history.html")))
        .route("/assets/{*name}", get(assets::named))
        .route("/api/jobs", get(async |it: Shared| it.list().await))
        .route("/jobs/{id}/", get(async || assets::file("job.html")))
        .route("/jobs/{id}/assets/{*name}", get(assets::named))
        .route(
            "/jobs/{id}/api/job",
            get(async |it: Shared, id: Path<String>| it.open(&id).await.map(|it| Json(it.0.report))),
        )
        .route(
            "/jobs/{id}/api/series",
            get(async |it: Shared, id: Path<String>| it.open(&id).await.map(|it| Json(it.0.series))),
        );
    guarded(routes.with_state(Arc::new(History { folder, known: Mutex::default() })))
}

impl History {
    /// The latest first.
    async fn list(&self) -> Answer<Vec<Entry>> {
        let (listed, known) = &mut *self.known.lock().await;
        if listed.is_none_or(|time| time.elapsed() >= RELIST) {
            let objects = self
                .folder
                .find_archives()
                .await
                .map_err(|error| (StatusCode::BAD_GATEWAY, error.to_string()))?;
            let entries =
                stream::iter(objects).map(|object| self.entry(object, known)).buffer_unordered(READ_AT_ONCE);
            *known = entries.map(|entry| (entry.id.clone(), entry)).collect().await;
            *listed = Some(Instant::now());
        }
        let mut entries = Vec::from_iter(known.values().cloned());
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.summary.started_ms));
        Ok(Json(entries))
    }

    async fn entry(&self, object: ObjectMeta, known: &HashMap<String, Entry>) -> Entry {
        let path = object.location.to_string();
        let id = format!("{:016x}", xxh3_64(path.as_bytes()));
        if let Some(unchanged) =
            known.get(&id).filter(|entry| entry.object == object && entry.error.is_none())
        {
            return unchanged.clone();
        }
        match self.read(&object).await {
            Ok(archive) => Entry { id, path, error: None, summary: archive.report.summary, object },
            Err(error) => Entry { id, path, error: Some(error), summary: Summary::default(), object },
        }
    }

    async fn open(&self, id: &str) -> Answer<Archive> {
        let mut found = self.known.lock().await.1.get(id).cloned();
        if found.is_none() {
            found = self.list().await?.0.into_iter().find(|entry| entry.id == id);
        }
        let entry = found.ok_or((
            StatusCode::NOT_FOUND,
            "there is no such archive; it may have been deleted".to_owned(),
        ))?;
        self.read(&entry.object).await.map(Json).map_err(|error| (StatusCode::BAD_GATEWAY, error))
    }

    async fn read(&self, object: &ObjectMeta) -> Result<Archive, String> {
        let bytes = self.folder.read_archive(object).await.map_err(|error| error.to_string())?;
        let path = &object.location;
        match serde_json::from_slice::<Archive>(&bytes) {
            Ok(archive) if archive.format == FORMAT => Ok(archive),
            Ok(archive) => Err(format!(
                "{path} has format {}, and this weir reads {FORMAT}; use a later release",
                archive.format
            )),
            Err(cause) => Err(format!("{path} is no archive: {cause}; delete it")),
        }
    }
}

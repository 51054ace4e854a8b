//! The files of `dashboard/`, which are built into the binary.

use std::collections::HashMap;

use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/dashboard");

/// Takes the route's `name`.
pub async fn named(Path(parameters): Path<HashMap<String, String>>) -> Response {
    file(parameters.get("name").map_or("", String::as_str))
}

pub fn file(name: &str) -> Response {
    let kind = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    FILES.get_file(name).map_or(StatusCode::NOT_FOUND.into_response(), |file| {
        ([(CONTENT_TYPE, kind)], file.contents()).into_response()
    })
}

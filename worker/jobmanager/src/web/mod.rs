//! The dashboard, the HTTP API behind it, and the metrics.
//!
//! Invariant: every route only reads. A page loads nothing from elsewhere, and runs no script that is not a file
//! of this binary.

mod assets;
mod history;
mod metrics;

use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, X_CONTENT_TYPE_OPTIONS};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
pub use history::history_routes;
pub use metrics::{Metrics, resource_name};

use crate::monitor::Monitor;

const POLICY: &str = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'";

/// Of one running job.
pub fn job_routes(monitor: Monitor) -> Router {
    let routes = Router::new()
        .route("/", get(async || assets::file("job.html")))
        .route("/api/job", get(async |State(it): State<Monitor>| Json(it.report())))
        .route("/api/series", get(async |State(it): State<Monitor>| Json(it.series())))
        .route("/metrics", get(async |State(it): State<Monitor>| metrics::of_job(&it.report())));
    guarded(routes.route("/assets/{*name}", get(assets::named)).with_state(monitor))
}

fn guarded(routes: Router) -> Router {
    routes.layer(map_response(async |response: Response| {
        (
            [
                (CONTENT_SECURITY_POLICY, POLICY),
                (X_CONTENT_TYPE_OPTIONS, "nosniff"),
                (CACHE_CONTROL, "no-cache"),
            ],
            response,
        )
            .into_response()
    }))
}

//! Logs are JSON, one object a line.
//!
//! Invariant: a line about a job has `NAMESPACE/NAME` in the field `job`, as do the lines of the job's own pods,
//! so one query finds both.

use tracing::{Event, Span, Subscriber};
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormattedFields, MakeWriter};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{EnvFilter, fmt};

pub fn subscriber<W>(filter: EnvFilter, writer: W) -> impl Subscriber + Send + Sync
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    let json = fmt().json().flatten_event(true).with_current_span(false).with_span_list(false);
    json.map_event_format(Flat).with_env_filter(filter).with_writer(writer).finish()
}

/// For a task that works on one job, or on one Savepoint. Its level lets it pass any filter that a line does.
pub fn span(savepoint: Option<&str>) -> Span {
    tracing::error_span!("task", savepoint, job = tracing::field::Empty)
}

pub fn name_job(span: &Span, namespace: &str, name: &str) {
    span.record("job", format!("{namespace}/{name}"));
}

/// Puts the fields of the outermost span beside those of the event, where the plain format would nest them.
struct Flat<F>(F);

impl<S, F> FormatEvent<S, JsonFields> for Flat<F>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    F: FormatEvent<S, JsonFields>,
{
    fn format_event(
        &self,
        context: &FmtContext<S, JsonFields>,
        mut out: Writer,
        event: &Event,
    ) -> std::fmt::Result {
        let outermost = context.event_scope().and_then(Iterator::last);
        let fields = outermost.and_then(|span| {
            let extensions = span.extensions();
            Some(extensions.get::<FormattedFields<JsonFields>>()?.fields.strip_suffix('}')?.to_owned())
        });
        let Some(fields) = fields.filter(|fields| fields != "{") else {
            return self.0.format_event(context, out, event);
        };
        let mut line = String::new();
        self.0.format_event(context, Writer::new(&mut line), event)?;
        write!(out, "{fields},{}", line.strip_prefix('{').unwrap_or(&line))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{pipe, read_to_string};
    use std::sync::Mutex;

    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_line_names_its_job_once_that_is_known_even_if_only_warnings_are_logged() {
        let (reader, writer) = pipe().unwrap();
        tracing::subscriber::with_default(subscriber(EnvFilter::new("warn"), Mutex::new(writer)), || {
            tracing::warn!("outside");
            span(None).in_scope(|| tracing::warn!("unknown"));
            let task = span(Some("nightly"));
            name_job(&task, "shop", "revenue");
            task.in_scope(|| tracing::error_span!("call", port = 1).in_scope(|| tracing::warn!("inside")));
        });
        let text = read_to_string(reader).unwrap();
        let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert_eq!(
            Value::from_iter(lines.map(|it| json!([it["message"], it["job"], it["savepoint"]]))),
            json!([["outside", null, null], ["unknown", null, null], ["inside", "shop/revenue", "nightly"]])
        );
    }
}

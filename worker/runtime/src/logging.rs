//! Logs go to standard error, since standard output belongs to the `print` sink.

use std::io::{self, IsTerminal, Write};

use tracing::{Event, Subscriber};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;
use weir_dataflow::CLEAR_LINE;

/// Takes the directives of `tracing-subscriber`, such as `debug` or `weir_jobmanager=info`.
const FILTER_VARIABLE: &str = "WEIR_LOG";

fn filter(default: &str) -> EnvFilter {
    // The HDFS client warns of each try, and weir reports the failure that they end in.
    let default = format!("{default},hdfs_native::hdfs::proxy=error");
    EnvFilter::try_from_env(FILTER_VARIABLE).unwrap_or_else(|_| EnvFilter::new(default))
}

/// For a person: only what needs attention. A subscriber that the program has set stays.
pub fn to_terminal() {
    let is_terminal = io::stderr().is_terminal();
    let writer = move || {
        let mut out = io::stderr().lock();
        if is_terminal {
            _ = out.write_all(CLEAR_LINE.as_bytes());
        }
        out
    };
    let format = tracing_subscriber::fmt().with_target(false).with_ansi(is_terminal);
    let _ = format.with_env_filter(filter("warn")).with_writer(writer).try_init();
}

/// For a log collector. Each line names the job and, if a task's thread wrote it, that task.
pub fn as_json(job: Option<String>) {
    let format =
        tracing_subscriber::fmt().json().flatten_event(true).map_event_format(|json| Placed { json, job });
    let _ = format.with_env_filter(filter("info")).with_writer(io::stderr).try_init();
}

/// A span would have to be handed to every thread and future that is ever started.
struct Placed<F> {
    json: F,
    job: Option<String>,
}

impl<S, N, F> FormatEvent<S, N> for Placed<F>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
    F: FormatEvent<S, N>,
{
    fn format_event(&self, context: &FmtContext<S, N>, mut out: Writer, event: &Event) -> std::fmt::Result {
        let (mut object, thread) = (String::new(), std::thread::current());
        self.json.format_event(context, Writer::new(&mut object), event)?;
        let task = thread.name().and_then(|name| name.strip_prefix(weir_taskmanager::THREAD_PREFIX));
        out.write_char('{')?;
        for (name, value) in [("job", self.job.as_deref()), ("task", task)] {
            value.map_or(Ok(()), |value| write!(out, "\"{name}\":{},", serde_json::Value::from(value)))?;
        }
        out.write_str(object.strip_prefix('{').unwrap_or(&object))
    }
}

//! What `SET` can change. A key is honoured, or has no meaning here and gets a notice, or is refused:
//! none that would change a job's results is ignored.

mod flink;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use weir_dataflow::{JobGraph, MaxParallelism, RateLimit, units};

use self::flink::{FIXED, MEANINGLESS, UNSUPPORTED};
use crate::error::suggestion;
use crate::expr::Session;

/// What a script asks of the runtime. `None` leaves the choice to the caller.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Settings {
    pub name: Option<String>,
    pub parallelism: Option<u32>,
    pub checkpoint_interval: Option<Duration>,
    pub at_least_once: bool,
    /// May hold the value of a variable, so pass it through the graph's secrets before showing it.
    pub checkpoint_dir: Option<String>,
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Settings")
            .field("parallelism", &self.parallelism)
            .field("checkpoint_interval", &self.checkpoint_interval)
            .finish_non_exhaustive()
    }
}

/// The values of `execution.runtime-mode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RuntimeMode {
    #[default]
    Streaming,
    Batch,
    /// Batch if every source ends, and streaming otherwise.
    Automatic,
}

pub(crate) const MODE: &str = "execution.runtime-mode";

/// Everything that the script has set so far.
#[derive(Default)]
pub(crate) struct Configuration {
    pub settings: Settings,
    pub mode: RuntimeMode,
    pub session: Session,
    /// `None` is UTC.
    pub time_zone: Option<String>,
    /// `None` keeps state for ever.
    pub state_ttl: Option<Duration>,
    /// After this long without a row, a split no longer holds the watermark back.
    pub idle_timeout: Option<Duration>,
    /// A changelog source with a primary key may repeat its changes.
    pub cdc_events_duplicate: bool,
    /// Whether rows are materialised before an upsert sink. `None` does so where it is needed.
    pub upsert_materialize: Option<bool>,
    /// A sink drops a row with a NULL in a `NOT NULL` column, and does not fail the job.
    pub drops_nulls: bool,
    pub max_parallelism: MaxParallelism,
    batch_rows: Option<usize>,
    buffer_timeout: Option<Duration>,
    cache_bytes: Option<usize>,
    rate_limit: Option<RateLimit>,
    watermark_interval: Option<Duration>,
    meaningless: RefCell<BTreeSet<String>>,
}

/// The settings that Flink reads at each INSERT, and that hold for all of them here.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct JobWide {
    mode: RuntimeMode,
    state_ttl: Option<Duration>,
    idle_timeout: Option<Duration>,
    upsert_materialize: Option<bool>,
    drops_nulls: bool,
}

impl JobWide {
    pub fn differing_key(self, other: Self) -> Option<&'static str> {
        let keys = [
            (MODE, self.mode != other.mode),
            ("table.exec.state.ttl", self.state_ttl != other.state_ttl),
            ("table.exec.source.idle-timeout", self.idle_timeout != other.idle_timeout),
            ("table.exec.sink.upsert-materialize", self.upsert_materialize != other.upsert_materialize),
            ("table.exec.sink.not-null-enforcer", self.drops_nulls != other.drops_nulls),
        ];
        keys.into_iter().find_map(|(key, differs)| differs.then_some(key))
    }
}

type Apply = fn(&mut Configuration, &str) -> Result<(), String>;

const HONOURED: &[(&str, Apply)] = &[
    ("execution.buffer-timeout", |all, text| duration(&mut all.buffer_timeout, text)),
    ("execution.buffer-timeout.interval", |all, text| duration(&mut all.buffer_timeout, text)),
    ("execution.checkpointing.dir", checkpoint_dir),
    ("execution.checkpointing.interval", |all, text| {
        duration(&mut all.settings.checkpoint_interval, text)?;
        match all.settings.checkpoint_interval {
            Some(Duration::ZERO) => Err("expected a duration above zero".into()),
            _ => Ok(()),
        }
    }),
    ("execution.checkpointing.mode", |all, text| {
        choice(&mut all.settings.at_least_once, text, &[("EXACTLY_ONCE", false), ("AT_LEAST_ONCE", true)])
    }),
    (MODE, |all, text| {
        use RuntimeMode::{Automatic, Batch, Streaming};
        choice(&mut all.mode, text, &[("streaming", Streaming), ("batch", Batch), ("automatic", Automatic)])
    }),
    ("parallelism.default", parallelism),
    ("pipeline.auto-watermark-interval", |all, text| duration(&mut all.watermark_interval, text)),
    ("pipeline.max-parallelism", |all, text| {
        all.max_parallelism = match text.trim() {
            "-1" => MaxParallelism::default(),
            _ => MaxParallelism::new(count(text, 32_768)?).map_err(|error| error.message)?,
        };
        Ok(())
    }),
    ("pipeline.name", |all, text| {
        all.settings.name = Some(text.to_owned());
        Ok(())
    }),
    ("state.checkpoints.dir", checkpoint_dir),
    ("table.exec.resource.default-parallelism", |all, text| match text.trim() {
        "-1" => Ok(()),
        _ => parallelism(all, text),
    }),
    ("table.exec.sink.not-null-enforcer", |all, text| {
        choice(&mut all.drops_nulls, text, &[("ERROR", false), ("DROP", true)])
    }),
    ("table.exec.sink.upsert-materialize", |all, text| {
        let choices = [("AUTO", None), ("FORCE", Some(true)), ("NONE", Some(false))];
        choice(&mut all.upsert_materialize, text, &choices)
    }),
    ("table.exec.source.cdc-events-duplicate", |all, text| {
        choice(&mut all.cdc_events_duplicate, text, &[("true", true), ("false", false)])
    }),
    ("table.exec.source.idle-timeout", |all, text| timeout(&mut all.idle_timeout, text)),
    ("table.exec.state.ttl", |all, text| timeout(&mut all.state_ttl, text)),
    ("table.local-time-zone", |all, text| {
        let zone = if text == "default" { "UTC" } else { text };
        all.session = Session::new(zone).map_err(|error| error.message)?;
        all.time_zone = (zone != "UTC").then(|| zone.to_owned());
        Ok(())
    }),
    ("weir.batch-rows", |all, text| {
        all.batch_rows = Some(count(text, 1 << 20)? as usize);
        Ok(())
    }),
    ("weir.cache-size", |all, text| {
        all.cache_bytes = Some(units::size(text)?.try_into().unwrap_or(usize::MAX));
        Ok(())
    }),
    ("weir.source.rate-limit", |all, text| {
        let (rows, period) =
            text.split_once('/').ok_or("expected rows and a period, such as '1000 / 1 s'")?;
        all.rate_limit = Some(RateLimit { rows: count(rows, u32::MAX)?, period: units::duration(period)? });
        Ok(())
    }),
];

impl Configuration {
    /// An error never shows `value`, unless it should have been a time zone.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let honoured = || HONOURED.iter().map(|(key, _)| *key);
        let misspelt = honoured().any(|known| strsim::damerau_levenshtein(key, known) <= 2);
        if let Some((_, apply)) = HONOURED.iter().find(|(known, _)| *known == key) {
            apply(self, value).map_err(|why| format!("setting '{key}' has a bad value: {why}"))
        } else if let Some((_, only)) = FIXED.iter().find(|(known, _)| *known == key) {
            match value.trim().eq_ignore_ascii_case(only) {
                true => Ok(()),
                false => Err(format!("setting '{key}' to anything but '{only}' is not supported yet")),
            }
        } else if let Some((_, remedy)) = UNSUPPORTED.iter().find(|(prefix, _)| key.starts_with(prefix)) {
            Err(format!("setting '{key}' is not supported; {remedy}"))
        } else if MEANINGLESS.split(' ').any(|prefix| key.starts_with(prefix)) && !misspelt {
            self.has_no_effect(key);
            Ok(())
        } else {
            Err(format!("there is no setting '{key}'{}", suggestion(key, honoured())))
        }
    }

    /// Checks only the key. The value holds a stand-in, so it serves only to compare two folders.
    pub fn set_unknown(&mut self, key: &str, value: &str) -> Result<(), String> {
        let mut known = HONOURED.iter().map(|(key, _)| key).chain(FIXED.iter().map(|(key, _)| key));
        match key {
            // The most, which refuses no parallelism.
            "pipeline.max-parallelism" => self.set(key, "32768"),
            // Likewise, it refuses no job that another value would allow.
            MODE => self.set(key, "automatic"),
            _ if !key.ends_with(".dir") && known.any(|known| *known == key) => Ok(()),
            _ => self.set(key, value),
        }
    }

    pub fn job_wide(&self) -> JobWide {
        let Self { mode, state_ttl, idle_timeout, upsert_materialize, drops_nulls, .. } = *self;
        JobWide { mode, state_ttl, idle_timeout, upsert_materialize, drops_nulls }
    }

    pub fn set_job_wide(&mut self, all: JobWide) {
        (self.mode, self.state_ttl, self.idle_timeout) = (all.mode, all.state_ttl, all.idle_timeout);
        (self.upsert_materialize, self.drops_nulls) = (all.upsert_materialize, all.drops_nulls);
    }

    pub fn watermark_slack(&self) -> Duration {
        self.watermark_interval.unwrap_or(Duration::from_millis(200))
    }

    pub fn tune(&self, graph: &mut JobGraph) {
        graph.max_parallelism = self.max_parallelism;
        graph.batch_rows = self.batch_rows.unwrap_or(graph.batch_rows);
        graph.buffer_timeout = self.buffer_timeout.unwrap_or(graph.buffer_timeout);
        (graph.cache_bytes, graph.rate_limit) = (self.cache_bytes, self.rate_limit);
    }

    /// Names the key of a setting or an option in the notice.
    pub fn has_no_effect(&self, key: &str) {
        self.meaningless.borrow_mut().insert(key.to_owned());
    }

    pub fn notices(&self) -> Vec<String> {
        let keys: Vec<_> = self.meaningless.borrow().iter().cloned().collect();
        let notice = format!("these settings tune Flink and have no effect in weir: {}", keys.join(", "));
        if keys.is_empty() { Vec::new() } else { vec![notice] }
    }
}

fn checkpoint_dir(all: &mut Configuration, text: &str) -> Result<(), String> {
    if text.trim().is_empty() {
        return Err("expected a folder or a URL".into());
    }
    all.settings.checkpoint_dir = Some(text.to_owned());
    Ok(())
}

fn duration(setting: &mut Option<Duration>, text: &str) -> Result<(), String> {
    *setting = Some(units::duration(text)?);
    Ok(())
}

/// Zero means never.
fn timeout(setting: &mut Option<Duration>, text: &str) -> Result<(), String> {
    *setting = Some(units::duration(text)?).filter(|timeout| !timeout.is_zero());
    Ok(())
}

fn choice<T: Copy>(setting: &mut T, text: &str, choices: &[(&str, T)]) -> Result<(), String> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text.trim()));
    let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(" or ");
    *setting = found.ok_or_else(|| format!("expected {}", names()))?.1;
    Ok(())
}

fn parallelism(all: &mut Configuration, text: &str) -> Result<(), String> {
    all.settings.parallelism = Some(count(text, 32_768)?);
    Ok(())
}

fn count(text: &str, most: u32) -> Result<u32, String> {
    let number = text.trim().parse().ok().filter(|number| (1..=most).contains(number));
    number.ok_or_else(|| format!("expected a whole number from 1 to {most}"))
}

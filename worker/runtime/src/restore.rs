//! The flags that say where a job on this machine starts.
//!
//! Invariant: the same command gives the same token, so running it again resumes the job.

use chrono::DateTime;
use weir_checkpoint::{Folder, split_checkpoint_id};
use weir_dataflow::{Error, Result};
use weir_proto::launch::{Restore, RestoreFrom};

/// Replaces the job's state once: with the same values again, the job resumes. Set at most one of the first three.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Restoring (once: the same command again resumes the job)")]
pub struct RestoreFlags {
    /// Start from a savepoint, from a checkpoint folder's newest checkpoint, or from FOLDER#ID
    #[arg(long, value_name = "URL", group = "origin")]
    pub restore: Option<String>,
    /// Start from the job's newest checkpoint or savepoint before this time
    #[arg(long, value_name = "RFC3339", value_parser = parse_time, group = "origin")]
    pub restore_before: Option<i64>,
    /// Start without state, and read the inputs from their start
    #[arg(long, group = "origin")]
    pub fresh: bool,
    /// Any text. Change it to repeat the same restore
    #[arg(long, value_name = "TEXT", requires = "origin")]
    pub nonce: Option<String>,
}

impl RestoreFlags {
    /// `None` if no flag is set.
    pub fn to_restore(&self) -> Result<Option<Restore>> {
        let (from, what) = match (&self.restore, self.restore_before, self.fresh) {
            (Some(location), None, false) => {
                let url = absolute(location).map_err(|error| error.at("--restore"))?;
                (RestoreFrom::Url(url.clone()), url)
            }
            (None, Some(time), false) => (RestoreFrom::BeforeUnixMs(time), format!("before {time}")),
            (None, None, true) => (RestoreFrom::Fresh, "fresh".to_owned()),
            (None, None, false) => return Ok(None),
            _ => return Err(Error::invalid("set only one of restore, restore_before and fresh")),
        };
        Ok(Some(Restore { token: format!("{what} {}", self.nonce.as_deref().unwrap_or_default()), from }))
    }
}

/// Reads a flag's time as milliseconds since the Unix epoch.
pub fn parse_time(text: &str) -> Result<i64, &'static str> {
    let time = DateTime::parse_from_rfc3339(text).or(Err("expected a time such as 2026-03-01T12:00:00Z"))?;
    Ok(time.timestamp_millis())
}

fn absolute(location: &str) -> Result<String> {
    let (folder, id) = split_checkpoint_id(location);
    if folder.is_empty() {
        return Err(Error::invalid("give the URL of a savepoint or of a checkpoint folder"));
    }
    Ok(Folder::url_of(folder).map_err(Error::invalid)? + &id.map(|id| format!("#{id}")).unwrap_or_default())
}

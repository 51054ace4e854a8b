//! The checkpoint folder or savepoint that a command is pointed at, and how its contents are shown.

use std::path::Path;

use anyhow::{Context, Result, bail};
use chrono::{DateTime, SecondsFormat};
use weir_checkpoint::Folder;
use weir_dataflow::Secrets;

use crate::job_file::JobFile;
use crate::offline::StandIns;

pub struct Place {
    pub folder: Folder,
    /// The folder's URL may hold the value of a job's variable.
    pub secrets: Secrets,
}

impl Place {
    /// `target` is a URL, a local folder, or a job's file, which stands for the job's folder.
    pub fn open(target: &str) -> Result<Self> {
        let path = Path::new(target);
        let has_job_ending = [".sql", ".yaml", ".yml"].iter().any(|ending| target.ends_with(ending));
        let is_job = path.is_file() || (has_job_ending && !path.is_dir() && !target.contains("://"));
        if !is_job {
            return Ok(Self { folder: Folder::open(target)?, secrets: Secrets::default() });
        }
        let (file, stand_ins) = (JobFile::read(path)?, StandIns::default());
        file.enter_environment()?;
        let (url, secrets) = match &file.checkpoint_url {
            Some(url) => (Some(url.clone()), Secrets::default()),
            None => stand_ins.plan(&file).map(|plan| (plan.settings.checkpoint_dir, plan.graph.secrets))?,
        };
        let url =
            url.with_context(|| format!("{target} names no checkpoint folder; give the folder itself"))?;
        if let Some(name) = stand_ins.used_in(&url) {
            bail!("the checkpoint folder of {target} uses the variable {name}, which is not set");
        }
        match Folder::open(&url) {
            Ok(folder) => Ok(Self { folder, secrets }),
            Err(error) => bail!(secrets.hide(&error.to_string())),
        }
    }

    /// Runs `work` against the store. Its error loses the secrets.
    pub fn run<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        weir_runtime::log_to_terminal();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(work).or_else(|error| bail!(self.secrets.hide(&format!("{error:#}"))))
    }

    pub fn url_of(&self, folder: &Folder) -> String {
        self.secrets.hide(folder.url())
    }
}

pub fn show_time(unix_ms: i64) -> String {
    DateTime::from_timestamp_millis(unix_ms)
        .map_or_else(|| unix_ms.to_string(), |time| time.to_rfc3339_opts(SecondsFormat::Millis, true))
}

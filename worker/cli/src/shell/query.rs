//! Runs a SELECT: its job on another thread, and its view on this one.
//!
//! Invariant: the job never sees the session's checkpoint folder.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Result, bail};
use weir_runtime::{Job, LocalOptions, Outcome, Summary};

use super::sink::{Inbox, Message};
use super::view::{self, View};
use super::{Ending, Shell};
use crate::notify;

/// A query never resumes, so a checkpoint would only cost time, and move the offsets of a Kafka group.
const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(24 * 3600);
const TICK: Duration = Duration::from_millis(50);

pub(super) fn run(shell: &Shell, job: Job, columns: Vec<String>, inbox: Inbox) -> Result<Ending> {
    let mut view = view::choose(&shell.session, shell.style, &job.graph, columns);
    let job = Job { checkpoint_url: None, checkpoint_interval: Some(CHECKPOINT_INTERVAL), ..job };
    let Inbox { messages, sender } = inbox;
    let ended = shell.signals.during_job(|abandon| {
        let options = LocalOptions { abandon: Some(abandon.clone()), ..LocalOptions::default() };
        thread::scope(|threads| {
            threads.spawn(move || _ = sender.send(Message::Ended(weir_runtime::run(&job, options))));
            let _at_the_end = abandon.drop_guard();
            follow(view.as_mut(), messages)
        })
    });
    let summary = ended.inspect_err(|_| view.abort())?;
    let is_whole = summary.outcome != Outcome::Stopped;
    view.finish(is_whole)?;
    notify(summary.counts.describe_dropped().as_slice());
    Ok(if is_whole { Ending::Done } else { Ending::Interrupted })
}

fn follow(view: &mut dyn View, messages: Receiver<Message>) -> Result<Summary> {
    loop {
        match messages.recv_timeout(TICK) {
            Ok(Message::Changes(changes)) => view.apply(changes)?,
            Ok(Message::Ended(summary)) => return Ok(summary?),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => bail!("the query ended without a result"),
        }
        view.refresh()?;
    }
}

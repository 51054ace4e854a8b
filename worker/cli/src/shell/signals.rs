//! What SIGINT and SIGTERM do to the shell.
//!
//! Once a job has caught them they never end the process again, so the shell catches them from its start.
//! A job hears of them first. Without one they end the process, except for Ctrl-C at a terminal.

use std::sync::Arc;
use std::{io, process, thread};

use parking_lot::Mutex;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::run::INTERRUPTED;

/// What a shell reports for a command that SIGTERM ended.
const TERMINATED: i32 = 143;

pub struct Signals(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    job: Option<CancellationToken>,
    survives_interrupts: bool,
    is_terminated: bool,
}

impl Signals {
    pub fn watch() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (mut interrupt, mut terminate) = {
            let _within = runtime.enter();
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
        };
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let watch = async move {
            loop {
                tokio::select! {
                    _ = interrupt.recv() => shared.lock().hear(false),
                    _ = terminate.recv() => shared.lock().hear(true),
                }
            }
        };
        thread::Builder::new().name("signals".into()).spawn(move || runtime.block_on(watch))?;
        Ok(Self(state))
    }

    pub fn survive_interrupts(&self) {
        self.0.lock().survives_interrupts = true;
    }

    /// A signal cancels the token. After SIGTERM, the process ends with `job`.
    pub fn during_job<T>(&self, job: impl FnOnce(CancellationToken) -> T) -> T {
        let token = self.0.lock().job.insert(CancellationToken::new()).clone();
        let result = job(token);
        let mut state = self.0.lock();
        state.job = None;
        if state.is_terminated {
            process::exit(TERMINATED);
        }
        result
    }
}

impl State {
    fn hear(&mut self, terminates: bool) {
        self.is_terminated |= terminates;
        match &self.job {
            // The job cannot end while nobody reads its output.
            Some(job) if job.is_cancelled() && terminates => process::exit(TERMINATED),
            Some(job) if job.is_cancelled() && !self.survives_interrupts => process::exit(INTERRUPTED.into()),
            Some(job) => job.cancel(),
            None if terminates => process::exit(TERMINATED),
            None if self.survives_interrupts => {}
            None => process::exit(INTERRUPTED.into()),
        }
    }
}

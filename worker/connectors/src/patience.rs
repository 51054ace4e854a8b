//! Waits for a server that has gone away, and says so in the job's status meanwhile.

use std::time::{Duration, Instant};

use weir_dataflow::{ErrorKind, Result, Trouble};

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(2);

/// Repeats `attempt` for as long as it fails with a transient error, but no longer than `patience`.
pub(crate) async fn persist<T, F: Future<Output = Result<T>>>(
    trouble: &Trouble,
    patience: Duration,
    mut attempt: impl FnMut() -> F,
) -> Result<T> {
    let (started, mut delay) = (Instant::now(), FIRST_DELAY);
    loop {
        match attempt().await {
            Err(error) if error.kind == ErrorKind::Transient && started.elapsed() < patience => {
                trouble.set(Some(error.message));
            }
            outcome => return outcome.inspect(|_| trouble.set(None)),
        }
        tokio::time::sleep(delay).await;
        delay = (delay * 2).min(LONGEST_DELAY);
    }
}

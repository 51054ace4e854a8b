//! Whole jobs on the real runtime, with sources and sinks of the user's own.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use futures::{StreamExt, stream};
use parking_lot::Mutex;
use weir::sink::{Abandoned, Sink};
use weir::source::{BoxStream, Source};
use weir::{Job, Outcome, Requests, Result, Settings};

use crate::{ms, sorted};

const SPLITS: u64 = 3;
const NUMBERS: u64 = 600;

/// The numbers below [`NUMBERS`], slowly. The second half comes only once something has been committed.
struct Numbers(Ledger);

impl Source for Numbers {
    type Record = u64;
    type Position = u64;

    fn identity(&self) -> String {
        "numbers".into()
    }

    fn is_bounded(&self) -> bool {
        true
    }

    async fn splits(&self) -> Result<Vec<(String, u64)>> {
        Ok((0..SPLITS).map(|first| (first.to_string(), first)).collect())
    }

    fn read(&self, _: &str, from: u64) -> BoxStream<'static, Result<(u64, u64)>> {
        let ledger = self.0.clone();
        let slowly = move |number| {
            let ledger = ledger.clone();
            async move {
                tokio::time::sleep(ms(1)).await;
                while number >= NUMBERS / 2 && ledger.committed().is_empty() {
                    tokio::time::sleep(ms(1)).await;
                }
                Ok((number, number + SPLITS))
            }
        };
        stream::iter((from..NUMBERS).step_by(SPLITS as usize)).then(slowly).boxed()
    }
}

/// For each transaction, whether it is committed, and its records.
type Transactions = BTreeMap<String, (bool, Vec<(u64, u64)>)>;

#[derive(Clone, Default)]
struct Ledger {
    transactions: Arc<Mutex<Transactions>>,
    commits: Arc<AtomicU64>,
}

impl Ledger {
    fn committed(&self) -> Vec<(u64, u64)> {
        self.transactions.lock().values().filter(|it| it.0).flat_map(|it| it.1.clone()).collect()
    }
}

impl Sink<(u64, u64)> for Ledger {
    type Transaction = String;
    type Prepared = String;

    fn identity(&self) -> String {
        "ledger".into()
    }

    async fn begin(&self, name: String) -> Result<String> {
        assert!(self.transactions.lock().insert(name.clone(), Default::default()).is_none());
        Ok(name)
    }

    async fn write(&self, name: &mut String, records: Vec<(u64, u64)>) -> Result<()> {
        self.transactions.lock().entry(name.clone()).or_default().1.extend(records);
        Ok(())
    }

    async fn prepare(&self, name: String) -> Result<String> {
        Ok(name)
    }

    async fn commit(&self, name: String) -> Result<()> {
        self.transactions.lock().get_mut(&name).expect("a prepared transaction was swept").0 = true;
        anyhow::ensure!(self.commits.fetch_add(1, Ordering::SeqCst) != 1, "the answer was lost");
        Ok(())
    }

    async fn sweep(&self, abandoned: &Abandoned) -> Result<()> {
        self.transactions.lock().retain(|name, (is_committed, _)| *is_committed || !abandoned.includes(name));
        Ok(())
    }
}

#[test]
fn a_job_recovers_from_a_panic_and_writes_each_result_once() {
    let (ledger, has_panicked) = (Ledger::default(), Arc::new(AtomicBool::new(false)));
    let job =
        Job::new(Settings { parallelism: Some(2), checkpoint_interval: Some(ms(20)), ..Settings::default() });
    let once = has_panicked.clone();
    job.source(Numbers(ledger.clone()))
        .map_async(Requests::unordered(20), async |number| {
            tokio::time::sleep(ms(10)).await;
            Ok(number)
        })
        .map(move |number| {
            assert!(number != 400 || once.swap(true, Ordering::SeqCst), "a bad day");
            (number % 7, 1)
        })
        .key_by(|(key, _)| *key)
        .reduce(|(key, count), (_, one)| (key, count + one))
        .sink(ledger.clone());
    let summary = job.run().unwrap();

    assert!(has_panicked.load(Ordering::SeqCst));
    assert_eq!((summary.outcome, summary.records_read), (Outcome::Finished, NUMBERS));
    assert_eq!(
        sorted(ledger.committed()),
        sorted((0..NUMBERS).map(|number| (number % 7, number / 7 + 1)).collect())
    );
    assert!(ledger.transactions.lock().values().all(|(is_committed, _)| *is_committed));
}

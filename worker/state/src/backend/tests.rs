mod merge;

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;
use weir_dataflow::{Barrier, ErrorKind, KeyedStore, MaxParallelism};

use super::shard::group_of;
use super::*;

type Model = BTreeMap<Vec<u8>, Vec<u8>>;

const ALL: KeyGroupRange = KeyGroupRange { start: 0, end: 128 };

struct Fixture {
    dir: TempDir,
    folder: Folder,
}

impl Fixture {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let folder = Folder::open(dir.path().join("checkpoints").to_str().unwrap()).unwrap();
        Self { dir, folder }
    }

    /// A new process on the disk called `disk`.
    fn backend(&self, disk: &str) -> Backend {
        Backend::open(self.dir.path().join(disk), 8 << 20).unwrap()
    }

    async fn checkpoint(&self, store: &Store, id: u64, base: Option<u64>) -> Uploaded {
        store.snapshot(&barrier(id, base)).unwrap().upload(&self.folder, 1).await.unwrap()
    }

    async fn restore(&self, disk: &str, from: &Uploaded) -> Result<(Model, Restored)> {
        let (store, sizes) = self.backend(disk).restore(&self.folder, ALL, None, &from.shards).await?;
        Ok((contents(&store), sizes))
    }

    /// A checkpoint of a hundred keys, taken on the disk `a`.
    async fn first_checkpoint(&self) -> (Model, Uploaded) {
        let store = self.backend("a").create(ALL);
        fill(&store, 0..100);
        (contents(&store), self.checkpoint(&store, 1, None).await)
    }

    fn largest_file(&self, dir: &str) -> PathBuf {
        let files = fs::read_dir(self.dir.path().join(dir)).unwrap().map(|item| item.unwrap().path());
        files.max_by_key(|path| path.metadata().unwrap().len()).unwrap()
    }
}

fn barrier(id: u64, base: Option<u64>) -> Barrier {
    Barrier {
        checkpoint: CheckpointId(id),
        base: base.map(CheckpointId),
        finishes_job: false,
        pauses: false,
        moving: false,
    }
}

fn key(number: u32) -> Vec<u8> {
    let group = MaxParallelism::default().group_of(&number.to_be_bytes());
    [&group.0.to_be_bytes()[..], &number.to_be_bytes()].concat()
}

fn put(store: &Store, key: &[u8], value: Option<&[u8]>) {
    store.write(&mut [(key, value)].into_iter()).unwrap();
}

fn fill(store: &Store, numbers: std::ops::Range<u32>) {
    numbers.for_each(|number| put(store, &key(number), Some(&[number as u8; 100])));
}

fn contents(store: &Store) -> Model {
    let mut found = Model::new();
    let mut visit = |key: &[u8], value: &[u8]| {
        found.insert(key.to_vec(), value.to_vec());
        Ok(ControlFlow::Continue(()))
    };
    store.scan(&[], &[u8::MAX], &mut visit).unwrap();
    found
}

fn flip_a_byte(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    bytes[10] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[tokio::test]
async fn state_equals_a_plain_map_through_any_series_of_rescales() {
    for seed in 0..3 {
        let (fixture, mut random) = (Fixture::new(), StdRng::seed_from_u64(seed));
        let (backend, mut model, mut shards) = (fixture.backend("a"), Model::new(), Vec::new());
        for round in 1..=8 {
            let (parallelism, base) = (random.random_range(1..=4), (round > 1).then(|| round - 1));
            let mut next = Vec::new();
            for subtask in 0..parallelism {
                let range = MaxParallelism::default().range(subtask, parallelism);
                let restored = backend.restore(&fixture.folder, range, base.map(CheckpointId), &shards).await;
                let (store, _) = restored.unwrap();
                let own: Vec<_> = (0..200).map(key).filter(|key| range.contains(group_of(key))).collect();
                for _ in 0..random.random_range(0..3) * 30 {
                    let key = &own[random.random_range(0..own.len())];
                    let value =
                        random.random_bool(0.7).then(|| random.random::<u64>().to_be_bytes().to_vec());
                    put(&store, key, value.as_deref());
                    model.remove(key);
                    model.extend(value.map(|value| (key.clone(), value)));
                }

                let mut expected = model.clone();
                expected.retain(|key, _| range.contains(group_of(key)));
                assert_eq!(contents(&store), expected, "scan, seed {seed}, round {round}");
                let mut got = Model::new();
                let mut found = |position: usize, value: &[u8]| {
                    got.insert(own[position].clone(), value.to_vec());
                    Ok(())
                };
                store.multi_get(&own.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut found).unwrap();
                assert_eq!(got, expected, "multi_get, seed {seed}, round {round}");
                next.extend(fixture.checkpoint(&store, round, base).await.shards);
            }
            shards = next;
            backend.completed(CheckpointId(round));
        }
    }
}

#[tokio::test]
async fn a_long_read_in_any_order_finds_each_value_at_its_position() {
    let fixture = Fixture::new();
    let store = fixture.backend("a").create(ALL);
    fill(&store, 0..300);
    fixture.checkpoint(&store, 1, None).await;
    fill(&store, 300..600);
    // Some keys are flushed, some are not, some are missing, and some come twice.
    let numbers: Vec<u32> = (0..1000).map(|step| step * 37 % 700).collect();
    let keys: Vec<_> = numbers.iter().copied().map(key).collect();
    let mut got = vec![None; keys.len()];
    let mut found = |position: usize, value: &[u8]| {
        got[position] = Some(value[0]);
        Ok(())
    };
    store.multi_get(&keys.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut found).unwrap();
    assert_eq!(got, numbers.iter().map(|&number| (number < 600).then_some(number as u8)).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_checkpoint_uploads_only_what_its_base_lacks() {
    let fixture = Fixture::new();
    let store = fixture.backend("a").create(ALL);
    assert!(fixture.checkpoint(&store, 1, None).await.shards.is_empty());
    fill(&store, 0..5000);
    let full = fixture.checkpoint(&store, 2, Some(1)).await;
    assert_eq!(fixture.checkpoint(&store, 3, Some(2)).await.bytes, 0);
    fill(&store, 0..50);
    let small = fixture.checkpoint(&store, 4, Some(3)).await;
    assert!(small.bytes * 20 < full.bytes, "{} of {}", small.bytes, full.bytes);
    assert_eq!(fixture.restore("b", &small).await.unwrap().0, contents(&store));
}

#[tokio::test]
async fn a_checkpoint_shares_nothing_with_an_aborted_one() {
    let fixture = Fixture::new();
    let store = fixture.backend("a").create(ALL);
    fill(&store, 0..100);
    fixture.checkpoint(&store, 1, None).await;
    fill(&store, 100..200);
    fixture.checkpoint(&store, 2, Some(1)).await;
    let third = fixture.checkpoint(&store, 3, Some(1)).await;
    assert!(third.shards[0].files.iter().all(|file| !file.object.starts_with("state/1-2-")));
    assert_eq!(fixture.restore("b", &third).await.unwrap().0, contents(&store));
}

#[tokio::test]
async fn a_restarted_process_downloads_only_the_local_file_that_is_cut_short() {
    let fixture = Fixture::new();
    let (model, stored) = fixture.first_checkpoint().await;
    let local = Restored { local_bytes: stored.bytes, downloaded_bytes: 0 };
    assert_eq!(fixture.restore("a", &stored).await.unwrap(), (model.clone(), local));

    let table = fixture.largest_file("a/files");
    fs::write(&table, "short").unwrap();
    let (restored, sizes) = fixture.restore("a", &stored).await.unwrap();
    assert_eq!((restored, sizes.downloaded_bytes), (model, table.metadata().unwrap().len()));
}

#[tokio::test]
async fn a_table_that_is_damaged_between_processes_fails_its_reader_and_is_then_downloaded() {
    let fixture = Fixture::new();
    let (model, stored) = fixture.first_checkpoint().await;
    flip_a_byte(&fixture.largest_file("a/files"));
    let backend = fixture.backend("a");
    let (store, _) = backend.restore(&fixture.folder, ALL, None, &stored.shards).await.unwrap();
    let error = store.scan(&[], &[u8::MAX], &mut |_, _| Ok(ControlFlow::Continue(()))).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Transient, "{error}");
    backend.distrust_local_files();
    let (store, _) = backend.restore(&fixture.folder, ALL, None, &stored.shards).await.unwrap();
    assert_eq!(contents(&store), model);
}

#[tokio::test]
async fn a_file_that_is_damaged_while_the_process_runs_is_downloaded_after_a_failure() {
    let fixture = Fixture::new();
    let (model, stored) = fixture.first_checkpoint().await;
    let backend = fixture.backend("a");
    backend.restore(&fixture.folder, ALL, None, &stored.shards).await.unwrap();
    flip_a_byte(&fixture.largest_file("a/files"));
    backend.distrust_local_files();
    assert_eq!(
        contents(&backend.restore(&fixture.folder, ALL, None, &stored.shards).await.unwrap().0),
        model
    );
}

#[tokio::test]
async fn a_changed_shortened_or_missing_object_is_reported_as_damage() {
    let damages: [fn(&Path); 3] =
        [flip_a_byte, |path| fs::write(path, "").unwrap(), |path| fs::remove_file(path).unwrap()];
    for damage in damages {
        let fixture = Fixture::new();
        let (_, stored) = fixture.first_checkpoint().await;
        damage(&fixture.largest_file("checkpoints/state"));
        let error = fixture.restore("b", &stored).await.unwrap_err();
        assert_eq!(error.kind, ErrorKind::Damaged, "{error}");
        assert!(error.message.contains("checkpoints/state/1-1-"), "{error}");
    }
}

#[tokio::test]
async fn completion_frees_the_local_files_of_older_checkpoints() {
    let fixture = Fixture::new();
    let backend = fixture.backend("a");
    let store = backend.create(ALL);
    for id in 1..=10 {
        fill(&store, 0..100);
        let stored = fixture.checkpoint(&store, id, Some(id - 1)).await;
        backend.completed(CheckpointId(id));
        assert_eq!(backend.local_files().len(), stored.shards[0].files.len());
    }
}

//! Each kind of table against a plain collection, on RocksDB, at several memory sizes.

mod expiry;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;
use weir_dataflow::{Clock, EventTime, Found, KeyGroupRange, KeyedStore, MaxParallelism, Result, Visit};

use crate::backend::{Backend, Store};
use crate::{Address, Cache, SortedMap, StateTable, Timers};

const MEMORY_SIZES: [usize; 3] = [1, 3000, 1 << 20];

/// A real store that notes what is asked of it.
struct Watched {
    store: Arc<Store>,
    traffic: Mutex<Traffic>,
    time: Arc<AtomicI64>,
    _dir: TempDir,
}

#[derive(Debug, Default, PartialEq)]
struct Traffic {
    /// The number of keys in each request.
    reads: Vec<usize>,
    writes: Vec<usize>,
    scanned: usize,
}

impl Watched {
    fn new() -> Arc<Self> {
        let dir = tempfile::tempdir().unwrap();
        let store = Backend::open(dir.path(), 8 << 20).unwrap().create(KeyGroupRange { start: 0, end: 4 });
        Arc::new(Self { store, traffic: Mutex::default(), time: Arc::default(), _dir: dir })
    }

    fn table(self: &Arc<Self>, memory_bytes: usize) -> StateTable {
        let max_parallelism = MaxParallelism::new(4).unwrap();
        let clock = Clock::showing(self.time.clone());
        let memory = weir_dataflow::CachePool::default().lease(memory_bytes);
        StateTable { store: self.clone(), memory, max_parallelism, id: u16::MAX, clock, expiry: None }
    }

    fn take_traffic(&self) -> Traffic {
        std::mem::take(&mut self.traffic.lock())
    }
}

impl KeyedStore for Watched {
    fn key_groups(&self) -> KeyGroupRange {
        self.store.key_groups()
    }

    fn is_pristine(&self) -> bool {
        self.store.is_pristine()
    }

    fn multi_get(&self, keys: &[&[u8]], found: &mut Found<'_>) -> Result<()> {
        self.traffic.lock().reads.push(keys.len());
        self.store.multi_get(keys, found)
    }

    fn write(&self, changes: &mut dyn Iterator<Item = (&[u8], Option<&[u8]>)>) -> Result<()> {
        let changes: Vec<_> = changes.collect();
        assert!(changes.is_sorted_by(|a, b| a.0 < b.0));
        self.traffic.lock().writes.push(changes.len());
        self.store.write(&mut changes.into_iter())
    }

    fn scan(&self, from: &[u8], to: &[u8], visit: &mut Visit<'_>) -> Result<()> {
        self.store.scan(from, to, &mut |key, value| {
            self.traffic.lock().scanned += 1;
            visit(key, value)
        })
    }
}

fn address(pair: &[u8; 2]) -> Address<'_> {
    Address { key: &pair[..1], part: &pair[1..] }
}

fn random_pair(random: &mut StdRng) -> [u8; 2] {
    [random.random_range(251..=255), random.random_range(0..12)]
}

fn add(cache: &mut Cache<i64>, pairs: &[[u8; 2]], amount: i64) {
    let added = cache.update(pairs.iter().map(address), |loaded| {
        loaded.value_of.iter().for_each(|&value| loaded.values[value as usize] += amount);
        loaded.changed.fill(amount != 0);
        Ok(())
    });
    added.unwrap();
}

#[test]
fn a_cache_equals_a_plain_map() {
    for (seed, memory) in (0..).zip(MEMORY_SIZES) {
        let (store, mut random) = (Watched::new(), StdRng::seed_from_u64(seed));
        let mut cache = Cache::<Vec<i64>>::new(store.table(memory));
        let mut model = BTreeMap::<_, Vec<i64>>::new();
        for step in 0..400 {
            let pairs: Vec<_> = (0..random.random_range(0..20)).map(|_| random_pair(&mut random)).collect();
            let updated = cache.update(pairs.iter().map(address), |loaded| {
                loaded.changed.fill(false);
                for (pair, &index) in pairs.iter().zip(loaded.value_of) {
                    let (index, expected) = (index as usize, model.entry(*pair).or_default());
                    assert_eq!(pairs[loaded.first_address[index] as usize], *pair);
                    assert_eq!(loaded.values[index], *expected, "memory {memory}, step {step}");
                    match random.random_range(0..3) {
                        0 => expected.clear(),
                        1 => expected.push(step),
                        _ => continue,
                    }
                    (loaded.values[index], loaded.changed[index]) = (expected.clone(), true);
                }
                Ok(())
            });
            updated.unwrap();
            if random.random_bool(0.1) {
                cache.write_back().unwrap();
                if random.random_bool(0.3) {
                    cache = Cache::new(store.table(memory));
                }
            }
        }
    }
}

#[test]
fn a_cache_reads_only_what_may_be_stored_and_writes_only_what_changed() {
    let store = Watched::new();
    let mut cache = Cache::new(store.table(1 << 20));
    add(&mut cache, &[[1, 0], [2, 0], [3, 0], [4, 0]], 1);
    add(&mut cache, &[[4, 0]], -1);
    cache.write_back().unwrap();
    add(&mut cache, &[[1, 0], [5, 0]], 1);
    add(&mut cache, &[[2, 0]], 0);
    cache.write_back().unwrap();
    assert_eq!(store.take_traffic(), Traffic { writes: vec![3, 2], ..Traffic::default() });

    let mut restored = Cache::new(store.table(1 << 20));
    add(&mut restored, &[[1, 0], [2, 0], [1, 0], [9, 0]], 0);
    add(&mut restored, &[[1, 0], [2, 0]], 0);
    restored.write_back().unwrap();
    assert_eq!(store.take_traffic(), Traffic { reads: vec![3], ..Traffic::default() });
}

#[test]
fn a_full_cache_moves_values_to_the_store() {
    let store = Watched::new();
    let mut cache = Cache::new(store.table(2000));
    (0..=255).for_each(|key| add(&mut cache, &[[key, 0]], 1));
    assert!(store.take_traffic().writes.iter().sum::<usize>() > 230);
}

#[test]
fn a_sorted_map_equals_a_plain_map() {
    for (seed, memory) in (0..).zip(MEMORY_SIZES) {
        let (store, mut random) = (Watched::new(), StdRng::seed_from_u64(seed));
        let mut map = SortedMap::<i64>::new(store.table(memory));
        let mut model = BTreeMap::new();
        for step in 0..400 {
            let pairs: Vec<_> = (0..random.random_range(0..8)).map(|_| random_pair(&mut random)).collect();
            let updated = map.update(pairs.iter().map(address), |position, value| {
                assert_eq!(*value, model.remove(&pairs[position]).unwrap_or(0));
                *value = random.random_range(0..3);
                model.extend((*value != 0).then_some((pairs[position], *value)));
            });
            updated.unwrap();

            let (from, limit, mut seen) = (random_pair(&mut random), random.random_range(1..10), Vec::new());
            let scanned = map.scan(address(&from), |part, value| {
                seen.push(([from[0], part[0]], *value));
                if seen.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            scanned.unwrap();
            let expected = model.range(from..=[from[0], u8::MAX]).map(|(pair, value)| (*pair, *value));
            assert_eq!(seen, Vec::from_iter(expected.take(limit)), "memory {memory}, step {step}");

            if random.random_bool(0.1) {
                map.write_back().unwrap();
                if random.random_bool(0.3) {
                    map = SortedMap::new(store.table(memory));
                }
            }
        }
    }
}

#[test]
fn timers_equal_a_plain_set() {
    for (seed, memory) in (0..).zip(MEMORY_SIZES) {
        let (store, mut random) = (Watched::new(), StdRng::seed_from_u64(seed));
        let (mut timers, mut model) = (Timers::new(store.table(memory)), BTreeSet::new());
        for step in -300..300 {
            let now = step / 10;
            for _ in 0..random.random_range(0..4) {
                let (time, key) = (EventTime(now + random.random_range(-1..5)), random.random_range(0..12));
                timers.set(time, &[key]).unwrap();
                model.insert((time, key));
                let (time, key) = (EventTime(now + random.random_range(-1..5)), random.random_range(0..12));
                timers.cancel(time, Address { key: &[key], part: &[] }).unwrap();
                model.remove(&(time, key));
            }
            let limit = random.random_range(1..6);
            let first_due = model.first().map(|&(time, _)| time).filter(|time| time.0 <= now);
            let taken = timers.take_due(EventTime(now), limit).unwrap();
            assert_eq!(taken.as_ref().map(|(time, _)| *time), first_due, "memory {memory}, step {step}");
            if let Some((time, keys)) = taken {
                assert!((1..=limit).contains(&keys.len()));
                assert!(keys.iter().all(|key| model.remove(&(time, key[0]))));
            }
            if random.random_bool(0.05) {
                timers.write_back().unwrap();
                if random.random_bool(0.3) {
                    timers = Timers::new(store.table(memory));
                }
            }
        }
    }
}

#[test]
fn taking_timers_reads_little_more_than_those_that_are_due() {
    let store = Watched::new();
    let mut timers = Timers::new(store.table(1 << 20));
    (0..1000).for_each(|time| timers.set(EventTime(time), &[time as u8]).unwrap());
    timers.write_back().unwrap();

    let mut restored = Timers::new(store.table(1 << 20));
    let due = std::iter::from_fn(|| restored.take_due(EventTime(9), 100).unwrap());
    assert_eq!(due.count(), 10);
    assert!(store.take_traffic().scanned < 30);
}

//! Remembers what the database answered for a key. Time is an argument.
//!
//! Invariant: an answer that has expired is never given, and the cache stays within its rows and its bytes by
//! forgetting the keys that were used longest ago.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hashbrown::HashMap;
use weir_dataflow::{Error, Options, Result, units};

/// What a key and a row take beside their bytes, with the allocator's share.
const KEY_BYTES: usize = 256;
const ROW_BYTES: usize = 40;

/// The rows of one key, as JSON.
pub(super) type Answer = Arc<[String]>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Caching {
    max_rows: u64,
    max_bytes: u64,
    after_write: Duration,
    after_access: Duration,
    keeps_missing: bool,
}

impl Caching {
    const DEFAULT: Self = Self {
        max_rows: u64::MAX,
        max_bytes: 64 << 20,
        after_write: Duration::MAX,
        after_access: Duration::MAX,
        keeps_missing: true,
    };

    pub fn from_options(options: &mut Options) -> Result<Option<Self>> {
        let is_partial = options.take_choice("lookup.cache", &[("NONE", false), ("PARTIAL", true)])?;
        let partial = options.within("lookup.partial-cache.", |options| -> Result<Self> {
            Ok(Self {
                max_rows: options.take_number("max-rows")?.unwrap_or(u64::MAX),
                max_bytes: options.take_with("max-size", units::size)?.unwrap_or(Self::DEFAULT.max_bytes),
                after_write: options.take_duration("expire-after-write")?.unwrap_or(Duration::MAX),
                after_access: options.take_duration("expire-after-access")?.unwrap_or(Duration::MAX),
                keeps_missing: options.take_bool("cache-missing-key")?.unwrap_or(true),
            })
        })?;
        let older = Self {
            max_rows: options.take_number::<i64>("lookup.cache.max-rows")?.unwrap_or(0).max(0) as u64,
            after_write: options.take_duration("lookup.cache.ttl")?.unwrap_or(Duration::from_secs(10)),
            keeps_missing: options.take_bool("lookup.cache.caching-missing-key")?.unwrap_or(true),
            ..partial
        };
        if is_partial != Some(true) && partial != Self::DEFAULT {
            return Err(Error::invalid(
                "the options 'lookup.partial-cache.*' need 'lookup.cache' = 'PARTIAL'; set that, or remove them",
            ));
        }
        Ok(if is_partial == Some(true) { Some(partial) } else { (older.max_rows > 0).then_some(older) })
    }
}

pub(super) struct Cache {
    limits: Caching,
    entries: HashMap<Arc<[u8]>, Entry>,
    /// The keys by the turn of their last use.
    by_use: BTreeMap<u64, Arc<[u8]>>,
    turn: u64,
    rows: u64,
    bytes: u64,
}

struct Entry {
    answer: Answer,
    written: Instant,
    used: Instant,
    turn: u64,
}

impl Cache {
    pub fn new(limits: Caching) -> Self {
        Self { limits, entries: HashMap::new(), by_use: BTreeMap::new(), turn: 0, rows: 0, bytes: 0 }
    }

    pub fn get(&mut self, key: &[u8], now: Instant) -> Option<Answer> {
        let entry = self.entries.get_mut(key)?;
        if now - entry.written >= self.limits.after_write || now - entry.used >= self.limits.after_access {
            self.remove(key);
            return None;
        }
        let key = self.by_use.remove(&entry.turn)?;
        self.turn += 1;
        (entry.used, entry.turn) = (now, self.turn);
        self.by_use.insert(self.turn, key);
        Some(entry.answer.clone())
    }

    pub fn put(&mut self, key: &[u8], answer: Answer, now: Instant) {
        self.remove(key);
        let (rows, bytes) = cost(key, &answer);
        let Caching { max_rows, max_bytes, keeps_missing, .. } = self.limits;
        if answer.is_empty() && !keeps_missing || rows > max_rows || bytes > max_bytes {
            return;
        }
        (self.rows, self.bytes, self.turn) = (self.rows + rows, self.bytes + bytes, self.turn + 1);
        let key = Arc::<[u8]>::from(key);
        self.by_use.insert(self.turn, key.clone());
        self.entries.insert(key, Entry { answer, written: now, used: now, turn: self.turn });
        while (self.rows > max_rows || self.bytes > max_bytes)
            && let Some((_, oldest)) = self.by_use.pop_first()
        {
            self.remove(&oldest);
        }
    }

    fn remove(&mut self, key: &[u8]) {
        let Some(entry) = self.entries.remove(key) else { return };
        let (rows, bytes) = cost(key, &entry.answer);
        (self.rows, self.bytes) = (self.rows - rows, self.bytes - bytes);
        self.by_use.remove(&entry.turn);
    }
}

/// In rows, of which a missing key counts as one, and in bytes.
fn cost(key: &[u8], answer: &[String]) -> (u64, u64) {
    let bytes = KEY_BYTES + key.len() + answer.iter().map(|row| ROW_BYTES + row.len()).sum::<usize>();
    (answer.len().max(1) as u64, bytes as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cache(option: &str, value: &str) -> Cache {
        let key = format!("lookup.partial-cache.{option}");
        let mut options = Options::from_iter([("lookup.cache", "PARTIAL"), (key.as_str(), value)]);
        Cache::new(Caching::from_options(&mut options).unwrap().unwrap())
    }

    fn answer() -> Answer {
        Arc::new(["x".repeat(1000)])
    }

    #[test]
    fn a_full_cache_forgets_the_key_that_was_used_longest_ago() {
        for mut cache in [cache("max-rows", "2"), cache("max-size", "3kb")] {
            let now = Instant::now();
            cache.put(b"a", answer(), now);
            cache.put(b"b", answer(), now);
            cache.get(b"a", now);
            cache.put(b"c", answer(), now);
            assert_eq!([b"a", b"b", b"c"].map(|key| cache.get(key, now).is_some()), [true, false, true]);
        }
    }

    #[test]
    fn use_prolongs_only_the_time_after_access() {
        for (option, expected) in [("write", [true, false, false]), ("access", [true, true, false])] {
            let (mut cache, start) = (cache(&format!("expire-after-{option}"), "10 s"), Instant::now());
            cache.put(b"a", answer(), start);
            let found =
                [9, 18, 28].map(|after| cache.get(b"a", start + Duration::from_secs(after)).is_some());
            assert_eq!(found, expected);
        }
    }
}

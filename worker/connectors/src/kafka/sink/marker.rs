//! The record of which pieces have been sent. It is committed in the same transaction as they are, as the
//! metadata of a consumer group's offset.
//!
//! Invariant: it tells pieces by the run that made them, and compares them only within a run. So it holds for a
//! JobManager that was fenced, for a savepoint, and for a folder that was copied and now counts its epochs again.

use serde::{Deserialize, Serialize};

/// A broker takes 4,096 bytes of metadata by default. Output waits for no more than a few runs.
const MOST_RUNS: usize = 48;

/// A piece's place in its run: its checkpoint, its subtask, and its number among those.
pub(super) type Place = (u64, u32, usize);

/// The last piece of each run, the latest run last.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Marker(Vec<(String, Place)>);

impl Marker {
    pub fn covers(&self, run: &str, place: Place) -> bool {
        self.0.iter().any(|(known, last)| known == run && *last >= place)
    }

    pub fn add(&mut self, run: &str, place: Place) {
        if !self.covers(run, place) {
            self.0.retain(|(known, _)| known != run);
            self.0.push((run.to_owned(), place));
            self.0.drain(..self.0.len().saturating_sub(MOST_RUNS));
        }
    }

    #[must_use]
    pub fn merged(mut self, other: Self) -> Self {
        other.0.iter().for_each(|(run, place)| self.add(run, *place));
        self
    }
}

/// Is stored in the checkpoint folder just before a transaction is committed, for the day that Kafka has forgotten
/// the marker. Only what is `after` and not `before` can then be in doubt.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Intent {
    pub before: Marker,
    pub after: Marker,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stored;

    #[test]
    fn a_marker_covers_the_pieces_of_a_run_up_to_its_last_and_fits_a_broker() {
        let mut marker = Marker::default();
        (0..1000).for_each(|run| marker.add(&format!("{run:012x}"), (u64::MAX - 1, 32_767, 999_999)));
        marker.add("a", (7, 1, 0));
        marker.add("a", (6, 9, 9));
        assert!(
            marker.covers("a", (7, 0, 5)) && !marker.covers("a", (7, 1, 1)) && !marker.covers("b", (1, 0, 0))
        );
        assert!(stored::encode(&marker).len() <= 4096);
    }
}

//! The table that a query's changes add up to.
//!
//! Invariant: every row that is held is in the result. Past the limit, the oldest are let go.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use weir_dataflow::ChangeKind;

use super::sink::Row;

#[derive(Default)]
pub struct Held {
    most: usize,
    /// By their places, which rise in the order of arrival.
    rows: BTreeMap<u64, Rc<Row>>,
    places: BTreeSet<(Rc<Row>, u64)>,
    last_place: u64,
    /// Where the first half of an update has left a gap for the second.
    gap: Option<u64>,
    /// Retractions that came before their rows, as they can from parallel tasks.
    early: BTreeMap<Rc<Row>, usize>,
    /// How many rows of the result are not held.
    let_go: usize,
}

impl Held {
    pub fn new(most: usize) -> Self {
        Self { most, ..Self::default() }
    }

    pub fn apply(&mut self, kind: ChangeKind, row: Row) {
        let (row, gap) = (Rc::new(row), self.gap.take());
        if kind.retracts() {
            self.gap = self.remove(row).filter(|_| kind == ChangeKind::UpdateBefore);
        } else if let Some(count) = self.early.remove(&row) {
            self.early.extend((count > 1).then(|| (row, count - 1)));
        } else {
            self.last_place += 1;
            let place = gap.unwrap_or(self.last_place);
            self.rows.insert(place, row.clone());
            self.places.insert((row, place));
            if self.rows.len() > self.most
                && let Some((place, oldest)) = self.rows.pop_first()
            {
                self.places.remove(&(oldest, place));
                self.let_go += 1;
            }
        }
    }

    fn remove(&mut self, row: Rc<Row>) -> Option<u64> {
        let Some(&(_, place)) = self.places.range((row.clone(), 0)..=(row.clone(), u64::MAX)).next_back()
        else {
            if self.let_go > 0 {
                self.let_go -= 1;
            } else if self.early.len() < self.most {
                *self.early.entry(row).or_default() += 1;
            }
            return None;
        };
        self.places.remove(&(row, place));
        self.rows.remove(&place);
        Some(place)
    }

    /// The number of rows in the result.
    pub fn total(&self) -> usize {
        self.rows.len() + self.let_go
    }

    pub fn is_whole(&self) -> bool {
        self.let_go == 0
    }

    /// At most `count` rows, the oldest of them first.
    pub fn newest(&self, count: usize) -> Vec<&Row> {
        let mut rows = Vec::from_iter(self.rows.values().rev().take(count).map(Rc::as_ref));
        rows.reverse();
        rows
    }
}

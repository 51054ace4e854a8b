//! Matches a batch against the stored rows of the other side.
//!
//! Invariant: pairs are looked at in the order of the batch's rows, about a batch of them at a time, so
//! memory does not grow with the number of a key's rows. Within such a round a stored row is decoded once,
//! however many rows it meets, and the residual condition is evaluated once.

use std::collections::HashMap;
use std::mem::take;
use std::ops::{ControlFlow, Range};

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use arrow::array::{UInt32Array, new_null_array};
use arrow::compute;
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, ChangeKind, Error, Output, Result};
use weir_state::{Loaded, SortedMap, Value};

use super::page::{Head, Page, Tally};
use super::side::{Arrivals, Form, Side};
use super::{Join, JoinKind, Picks};
use crate::batches::rows_of;

pub struct Probe<'a> {
    join: &'a Join,
    /// The input that the batch came from.
    side: usize,
    arrivals: &'a Arrivals<'a>,
    batch_rows: usize,
    out: &'a mut dyn Output,
    /// For each row of the batch, its matches so far.
    matches: Vec<i64>,
    /// Changes to emit, each with a row of the batch and a row of the round.
    kinds: Vec<ChangeKind>,
    rows: [Vec<Option<u32>>; 2],
}

/// The pairs that are looked at together.
#[derive(Default)]
struct Round {
    meetings: Vec<Meeting>,
    pairs: usize,
    pages: Vec<Copied>,
    /// Positions in `pages`, by head.
    heads: Vec<Option<usize>>,
    /// Positions in `pages`, by head and part.
    further: HashMap<(usize, Vec<u8>), usize>,
    /// The rows of those pages, their tallies, and for each a row of the batch that has its key.
    values: Keys,
    tallies: Vec<Tally>,
    owners: Vec<u32>,
}

/// A row of the batch and a page.
struct Meeting {
    row: usize,
    page: usize,
}

struct Copied {
    head: usize,
    /// `None` for the head's own page, which a row meets last.
    part: Option<Vec<u8>>,
    rows: Range<usize>,
    tallies_changed: bool,
}

impl Round {
    fn meet(&mut self, row: usize, head: usize, part: Option<&[u8]>, page: &Page) {
        let next = self.pages.len();
        let index = match part {
            Some(part) => *self.further.entry((head, part.to_vec())).or_insert(next),
            None => *self.heads[head].get_or_insert(next),
        };
        if index == next {
            let start = self.values.len();
            page.rows().for_each(|value| self.values.push(value));
            let rows = start..self.values.len();
            self.tallies.extend(&page.tallies);
            self.tallies.resize(rows.end, Tally { copies: 1, matches: 0 });
            self.owners.resize(rows.end, row as u32);
            self.pages.push(Copied { head, part: part.map(<[u8]>::to_vec), rows, tallies_changed: false });
        }
        self.pairs += self.pages[index].rows.len();
        self.meetings.push(Meeting { row, page: index });
    }

    fn clear(&mut self) {
        self.pages.iter().for_each(|page| self.heads[page.head] = None);
        *self = Self { heads: take(&mut self.heads), ..Self::default() };
    }
}

impl<'a> Probe<'a> {
    pub fn new(
        join: &'a Join,
        side: usize,
        arrivals: &'a Arrivals<'a>,
        batch_rows: usize,
        out: &'a mut dyn Output,
    ) -> Self {
        let matches = vec![0; arrivals.batch.len()];
        Self { join, side, arrivals, batch_rows, out, matches, kinds: Vec::new(), rows: Default::default() }
    }

    /// Emits what `rows` of the batch change. Returns the number of matches of each row of the batch.
    pub fn run(mut self, rows: &[usize], other: &mut Side) -> Result<Vec<i64>> {
        let (arrivals, pages) = (self.arrivals, &mut other.pages);
        let needs_partner = self.join.alone_if_matched(self.side) != Some(false);
        let may_meet = |row: &usize| !needs_partner || other.heads.may_hold(arrivals.address(*row, &[]));
        let rows = Vec::from_iter(rows.iter().copied().filter(may_meet));
        other.heads.update(rows.iter().map(|&row| arrivals.address(row, &[])), |mut heads| {
            heads.changed.fill(false);
            let mut round = Round { heads: vec![None; heads.values.len()], ..Round::default() };
            for (&row, head) in rows.iter().zip(heads.value_of.iter().map(|&head| head as usize)) {
                if needs_partner && heads.values[head].is_empty() {
                    continue;
                }
                let mut from = (heads.values[head].more > 0).then(Vec::new);
                while let Some(start) = from.take() {
                    pages.scan(arrivals.address(row, &start), |part, page| {
                        if round.pairs >= self.batch_rows {
                            from = Some(part.to_vec());
                            return ControlFlow::Break(());
                        }
                        round.meet(row, head, Some(part), page);
                        ControlFlow::Continue(())
                    })?;
                    if from.is_some() {
                        self.settle(&mut round, &mut heads, pages)?;
                    }
                }
                round.meet(row, head, None, &heads.values[head].page);
                if round.pairs >= self.batch_rows {
                    self.settle(&mut round, &mut heads, pages)?;
                }
            }
            self.settle(&mut round, &mut heads, pages)
        })?;
        Ok(self.matches)
    }

    /// Emits the round's changes, stores its tallies, and starts the next.
    fn settle(
        &mut self,
        round: &mut Round,
        heads: &mut Loaded<Head>,
        pages: &mut SortedMap<Page>,
    ) -> Result<()> {
        if round.meetings.is_empty() {
            return Ok(());
        }
        let stored = self.decode(round)?;
        let holds = self.residual(round, &stored)?;
        self.walk(round, &stored, holds.as_ref())?;
        self.emit(&stored)?;

        let retally = |copied: &Copied, page: &mut Page| {
            page.tallies
                .iter_mut()
                .zip(&round.tallies[copied.rows.clone()])
                .for_each(|(old, new)| *old = *new);
        };
        let mut further = Vec::new();
        for copied in round.pages.iter().filter(|copied| copied.tallies_changed) {
            heads.changed[copied.head] = true;
            match &copied.part {
                Some(part) => further.push((copied, part)),
                None => retally(copied, &mut heads.values[copied.head].page),
            }
        }
        let addresses = further
            .iter()
            .map(|(copied, part)| self.arrivals.address(round.owners[copied.rows.start] as usize, part));
        pages.update(addresses, |index, page| retally(further[index].0, page))?;
        round.clear();
        Ok(())
    }

    /// The round's stored rows, with all the columns of their input.
    fn decode(&self, round: &mut Round) -> Result<Vec<ArrayRef>> {
        let (keys, owners) = (self.join.null_safe.len(), UInt32Array::from(round.owners.clone()));
        let mut columns = compute::take_arrays(&self.arrivals.batch.rows().columns()[..keys], &owners, None)?;
        columns.extend(take(&mut round.values).decode(&self.join.inputs[1 - self.side].types[keys..])?);
        Ok(columns)
    }

    /// The condition's value for each pair.
    fn residual(&self, round: &Round, stored: &[ArrayRef]) -> Result<Option<BooleanArray>> {
        let Some((condition, picks)) = self.join.residual.as_ref().filter(|_| round.pairs > 0) else {
            return Ok(None);
        };
        let (mut rows, mut partners) = (Vec::with_capacity(round.pairs), Vec::with_capacity(round.pairs));
        for meeting in &round.meetings {
            partners.extend(round.pages[meeting.page].rows.clone().map(|partner| partner as u32));
            rows.resize(partners.len(), meeting.row as u32);
        }
        let holds = condition.evaluate(&self.gather(picks, &[rows.into(), partners.into()], stored)?)?;
        let holds = holds.as_boolean_opt().ok_or_else(|| Error::invalid("a condition must be a BOOLEAN"))?;
        Ok(Some(holds.clone()))
    }

    fn walk(&mut self, round: &mut Round, stored: &[ArrayRef], holds: Option<&BooleanArray>) -> Result<()> {
        let join = self.join;
        let (own_alone, other_alone) =
            (join.alone_if_matched(self.side), join.alone_if_matched(1 - self.side));
        let counts_copies = join.form(1 - self.side) != Form::Set;
        let change = |appears| if appears { ChangeKind::Insert } else { ChangeKind::Delete };
        let mut pair = 0;
        for &Meeting { row, page } in &round.meetings {
            let (page, given) = (&mut round.pages[page], self.arrivals.batch.kind(row));
            let adds = !given.retracts();
            // In any other join, the halves of an update need not both be in the result.
            let kind = if join.kind == JoinKind::Inner { given } else { change(adds) };
            for partner in page.rows.clone() {
                pair += 1;
                if holds.is_some_and(|holds| holds.is_null(pair - 1) || !holds.value(pair - 1)) {
                    continue;
                }
                let tally = &mut round.tallies[partner];
                self.matches[row] += if counts_copies { tally.copies } else { 1 };
                let mut appears = None;
                if let Some(if_matched) = other_alone {
                    let was_matched = tally.matches > 0;
                    tally.matches = (tally.matches + if adds { 1 } else { -1 }).max(0);
                    page.tallies_changed = true;
                    appears = (was_matched != (tally.matches > 0)).then_some(adds == if_matched);
                }
                // The partner alone goes before its pair comes, and comes after its pair has gone.
                for _ in 0..tally.copies {
                    if appears == Some(false) {
                        self.push(ChangeKind::Delete, [None, Some(partner)], stored)?;
                    }
                    if join.emits_pairs() {
                        self.push(kind, [Some(row), Some(partner)], stored)?;
                    } else if appears.is_none() {
                        break;
                    }
                    if appears == Some(true) {
                        self.push(ChangeKind::Insert, [None, Some(partner)], stored)?;
                    }
                }
            }
            if page.part.is_none() && own_alone == Some(self.matches[row] > 0) {
                self.push(kind, [Some(row), None], stored)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, kind: ChangeKind, rows: [Option<usize>; 2], stored: &[ArrayRef]) -> Result<()> {
        self.kinds.push(kind);
        self.rows.iter_mut().zip(rows).for_each(|(list, row)| list.push(row.map(|row| row as u32)));
        if self.kinds.len() >= self.batch_rows { self.emit(stored) } else { Ok(()) }
    }

    fn emit(&mut self, stored: &[ArrayRef]) -> Result<()> {
        if self.kinds.is_empty() {
            return Ok(());
        }
        let (kinds, indices) = (take(&mut self.kinds), take(&mut self.rows).map(UInt32Array::from));
        let rows = self.gather(&self.join.output, &indices, stored)?;
        let only_inserts = kinds.iter().all(|&kind| kind == ChangeKind::Insert);
        self.out.emit(if only_inserts { Batch::inserts(rows) } else { Batch::changes(rows, kinds) })
    }

    /// `indices` name rows of the batch, and rows of `stored`.
    fn gather(&self, picks: &Picks, indices: &[UInt32Array; 2], stored: &[ArrayRef]) -> Result<RecordBatch> {
        let (sources, length) = ([self.arrivals.batch.rows().columns(), stored], indices[0].len());
        let pick = |&(side, column): &(usize, usize)| {
            let source = usize::from(side != self.side);
            let (column, indices) = (&sources[source][column], &indices[source]);
            if indices.null_count() == length {
                Ok(new_null_array(column.data_type(), length))
            } else {
                compute::take(column, indices, None)
            }
        };
        let columns = picks.columns.iter().map(pick).collect::<Result<_, _>>()?;
        rows_of(&picks.schema, columns, length)
    }
}

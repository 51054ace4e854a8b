//! Chooses the first rows of each key: Top-N, deduplication, LIMIT, and the latest of some upserts.
//!
//! Which operator does that depends on the order, and on whether the input retracts. Only the columns
//! that are read above this step cross the exchange and are stored.

mod filter;
mod node;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion_expr::expr::Sort;
use sqlparser::tokenizer::Location;
use weir_operators::order::SortKey;
use weir_operators::rank::{Due, Feed, FinalTopN, FirstRows, LastRank, Ranks, TopN};

pub(super) use self::node::RankNode;
use super::over::Operands;
use super::time::ClockReadings;
use super::{Column, Rel, RelId, Rels, Role, Scan, Windows, positions};
use crate::error::{Result, SqlError};
use crate::lower::{Lower, Lowering, Needs, Stream};

/// Emits its input's columns and then, unless it is over upserts, the rank.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Rank {
    ranks: Ranks,
    kind: Kind,
    /// The number of the input's columns.
    width: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Kind {
    Plain,
    /// The one row with the least event time.
    Earliest,
    /// The one row with the greatest event time.
    Latest,
    /// The keys hold the bounds of a window.
    Window {
        end: usize,
        windows: Windows,
    },
    Upserts,
}

impl Rels {
    /// The first `count` rows after `offset`. The result starts with the columns of `input`.
    pub fn limit(
        &mut self,
        input: RelId,
        order: Vec<Sort>,
        offset: usize,
        count: usize,
        at: Location,
    ) -> Result<RelId> {
        if self.is_batch() {
            return self.order_by(input, order, offset, Some(count), at);
        }
        let mut operands = Operands::new(self[input].columns.len());
        let order = order.into_iter().map(|key| operands.place_sort(key)).collect();
        let input = self.with_operands(input, operands, at)?;
        let ranks = self.ranks(input, Vec::new(), order, offset + 1, LastRank::Constant(offset + count));
        self.rank(input, ranks, Kind::Plain, at)
    }

    /// A full changelog from changes that name their rows by `key`: upserts, or events that may repeat.
    pub fn normalize(&mut self, input: RelId, key: Vec<usize>, at: Location) -> Result<RelId> {
        let columns = self[input].columns.clone();
        let step = Rank { ranks: Ranks::latest(key), kind: Kind::Upserts, width: columns.len() };
        self.add(step, vec![input], columns, at)
    }

    /// `rows` without its [normalizing](Self::normalize), if its event time comes from metadata alone. A delete
    /// then keeps its own time, and not that of the row which it deletes. Not under a filter, which needs whole rows.
    pub(super) fn with_timed_deletes(&mut self, rows: RelId, at: Location) -> Result<RelId> {
        let (calc, base) = self.as_calc(rows);
        if calc.filter.is_some() || self[base].as_step::<Rank>().is_none_or(|it| it.kind != Kind::Upserts) {
            return Ok(rows);
        }
        let changes = self[base].inputs[0];
        let mut below = std::iter::successors(Some(changes), |&rel| self[rel].inputs.first().copied());
        let is_timed = below.find_map(|rel| self[rel].as_step::<Scan>()).is_some_and(|scan| {
            let read = positions(&scan.computed_time);
            read.first().is_some_and(|&first| first >= scan.table.schema.fields().len())
        });
        if !is_timed {
            return Ok(rows);
        }
        self.calc_over(changes, calc, rows, at)
    }

    /// Processing time is the order of arrival, in which no two rows tie.
    fn ranks(
        &self,
        input: RelId,
        keys: Vec<usize>,
        mut order: Vec<SortKey>,
        first: usize,
        last: LastRank,
    ) -> Ranks {
        if matches!(last, LastRank::Constant(last) if last < first) {
            return Ranks {
                keys,
                order: Vec::new(),
                latest_first: false,
                first: 1,
                last: LastRank::Constant(0),
            };
        }
        let arrival =
            order.iter().position(|key| self[input].columns[key.column].role == Role::ProcessingTime);
        let latest_first = arrival.is_some_and(|key| order[key].descending);
        order.truncate(arrival.unwrap_or(usize::MAX));
        Ranks { keys, order, latest_first, first, last }
    }

    fn rank(&mut self, input: RelId, ranks: Ranks, kind: Kind, at: Location) -> Result<RelId> {
        let kept = |column: &Column| match column.role {
            _ if matches!(kind, Kind::Window { .. }) => column.clone(),
            Role::WindowStart(_) | Role::WindowEnd(_) => column.with_role(Role::Plain),
            Role::WindowTime(_) => column.with_role(Role::EventTime),
            _ => column.clone(),
        };
        let mut columns = Vec::from_iter(self[input].columns.iter().map(kept));
        let width = columns.len();
        columns.push(Column::new("rank".into(), DataType::Int64));
        self.add(Rank { ranks, kind, width }, vec![input], columns, at)
    }
}

impl Rank {
    fn reads(&self, wanted: &Needs) -> BTreeSet<usize> {
        let Ranks { keys, order, last, .. } = &self.ranks;
        let last = if let LastRank::Column(column) = *last { Some(column) } else { None };
        let passed = wanted.columns().filter(|&position| position < self.width);
        passed.chain(keys.iter().copied()).chain(order.iter().map(|key| key.column)).chain(last).collect()
    }
}

impl Lower for Rank {
    fn upsert_keys(&self, _: &[&Rel]) -> Vec<Vec<usize>> {
        let rank = (!self.ranks.is_single()).then_some(self.width);
        vec![self.ranks.keys.iter().copied().chain(rank).collect()]
    }

    fn needs(&self, wanted: &Needs, _: usize, input: &mut Needs) {
        self.reads(wanted).into_iter().for_each(|position| input.add_column(position));
        input.watermarks |= matches!(self.kind, Kind::Earliest | Kind::Window { .. });
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let (input, ttl) = (step.inputs[0], step.configuration.state_ttl);
        if self.kind == Kind::Upserts && self.ranks.keys.is_empty() {
            let message = "this table's changes are applied by key, as they are upserts or \
                           'table.exec.source.cdc-events-duplicate' is set; declare its PRIMARY KEY";
            return Err(SqlError::new(step.rel.at, message));
        }
        let readings = ClockReadings::of(step);
        if self.reads(&Needs::default()).into_iter().any(|position| readings.has(position)) {
            let message = "rows that are updated or deleted cannot be partitioned by processing time, as a \
                           retraction has another than its row; use a column of the rows";
            return Err(SqlError::new(step.rel.at, message));
        }
        let read = self.reads(step.wanted).into_iter().filter(|&it| !readings.has(it));
        let input = step.keep(input, read)?;
        let mut node = RankNode {
            input: &input,
            ranks: self.ranks.clone(),
            columns: step.wanted.columns().filter(|&it| it < self.width && !readings.has(it)).collect(),
            number: step.wanted.has(self.width).then_some(self.width),
        };
        let blueprint = match &self.kind {
            Kind::Window { .. } if input.retracts => {
                return Err(SqlError::unsupported(
                    step.rel.at,
                    "a window Top-N over rows that are updated or deleted",
                ));
            }
            Kind::Window { end, windows } => {
                let (time, due) = (input.layout.index(*end)?, Due::WindowEnd(windows.clock()?));
                let mut blueprint =
                    node.blueprint(step, "WindowTopN", |ranking| Arc::new(FinalTopN { ranking, time, due }))?;
                blueprint.detail.insert(0, format!("window: {windows}"));
                blueprint
            }
            Kind::Earliest if !input.retracts => {
                let (time, due) = (input.layout.index(self.ranks.order[0].column)?, Due::EventTime { ttl });
                node.blueprint(step, "KeepEarliest", |ranking| Arc::new(FinalTopN { ranking, time, due }))?
            }
            _ if !input.retracts && self.ranks.order.is_empty() && !self.ranks.latest_first => {
                node.blueprint(step, "FirstRows", |ranking| Arc::new(FirstRows { ranking, ttl }))?
            }
            kind => {
                let (name, feed) = match kind {
                    Kind::Upserts => ("Normalize", Feed::Upserts),
                    _ => ("TopN", if input.retracts { Feed::Changes } else { Feed::Inserts }),
                };
                node.ranks.latest_first |= *kind == Kind::Latest && !input.retracts;
                // What waits for watermarks, such as a temporal join, can tell a key's versions apart.
                let every_version = step.wanted.watermarks && self.ranks.is_single();
                let top_n = |ranking| TopN { ranking, feed, every_version, ttl };
                let mut blueprint = node.blueprint(step, name, |ranking| Arc::new(top_n(ranking)))?;
                blueprint.retracts = true;
                blueprint
            }
        };
        let chosen = step.add(blueprint)?;
        readings.append(step, chosen)
    }
}

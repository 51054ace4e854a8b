//! Joins that keep both inputs for as long as the job runs.
//!
//! Invariant: after each batch, the changes emitted so far add up to the join of what the inputs add up to,
//! and they follow the order of the changes that caused them.
//!
//! A batch comes from one side. It is [matched](probe) against the other side's rows of its keys, and
//! [stored](side) among its own. Batch mode has a [`HashJoin`] for the same [`Join`].

mod feed;
mod hash;
mod page;
mod probe;
mod set;
mod side;

use std::sync::Arc;
use std::time::Duration;

use arrow::array::ArrayRef;
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, SchemaRef};
use weir_dataflow::key::Keys;
use weir_dataflow::{Batch, Expression, Operator, OperatorContext, OperatorFactory, Output, Result};

pub use self::feed::{JoinFeed, Route};
pub use self::hash::HashJoin;
pub use self::set::{SetKind, SetOperation};
use self::side::{Arrivals, Form, Side};
use crate::columns::{check_key_types, type_list};
pub use crate::hashed::HashSetOperation;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
}

/// The inputs start with their keys, and must be partitioned by them.
#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    pub inputs: [JoinInput; 2],
    /// For each key, whether NULL matches NULL.
    pub null_safe: Vec<bool>,
    /// What two rows of one key must also satisfy, and the columns that it is evaluated on.
    pub residual: Option<(Arc<dyn Expression>, Picks)>,
    pub output: Picks,
    pub ttl: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct JoinInput {
    pub types: Vec<DataType>,
    pub retracts: bool,
}

/// Some columns of a pair of rows.
#[derive(Clone, Debug)]
pub struct Picks {
    /// Each is the number of an input, and a column of it.
    pub columns: Vec<(usize, usize)>,
    pub schema: SchemaRef,
}

impl Join {
    pub fn checked(self) -> Result<Self> {
        self.inputs.iter().try_for_each(|input| check_key_types(&input.types))?;
        Ok(self)
    }

    pub fn retracts(&self) -> bool {
        !matches!(self.kind, JoinKind::Inner | JoinKind::Semi) || self.inputs.iter().any(|it| it.retracts)
    }

    fn emits_pairs(&self) -> bool {
        !matches!(self.kind, JoinKind::Semi | JoinKind::Anti)
    }

    /// If rows of `side` can be in the result with no partner: whether that is while they have a match.
    fn alone_if_matched(&self, side: usize) -> Option<bool> {
        match (self.kind, side) {
            (JoinKind::Semi, 0) => Some(true),
            (JoinKind::Left | JoinKind::Anti, 0) | (JoinKind::Right, 1) | (JoinKind::Full, _) => Some(false),
            _ => None,
        }
    }

    /// NULL for each row that a NULL in its key keeps from matching. `columns` start with the keys.
    fn unmatchable(&self, columns: &[ArrayRef]) -> Option<NullBuffer> {
        let strict = columns.iter().zip(&self.null_safe).filter(|(_, null_safe)| !**null_safe);
        strict.fold(None, |nulls, (key, _)| NullBuffer::union(nulls.as_ref(), key.logical_nulls().as_ref()))
    }

    fn form(&self, side: usize) -> Form {
        if side == 1 && !self.emits_pairs() {
            Form::Set
        } else if self.inputs[side].retracts {
            Form::Bag
        } else {
            Form::Log { tallied: self.alone_if_matched(side).is_some() }
        }
    }
}

impl OperatorFactory for Join {
    fn state_schema(&self) -> Option<String> {
        let [left, right] = self.inputs.each_ref().map(|input| {
            format!("{} of ({})", if input.retracts { "changes" } else { "inserts" }, type_list(&input.types))
        });
        Some(format!("Join v1 {:?} on {} keys: {left}, {right}", self.kind, self.null_safe.len()))
    }

    fn create(&self, context: OperatorContext) -> Result<Box<dyn Operator>> {
        let side = |number: u8| Side::new(&context, number, self.form(number.into()), self.ttl);
        let (sides, batch_rows) = ([side(0)?, side(1)?], context.task.batch_rows);
        Ok(Box::new(Running { join: self.clone(), sides, batch_rows }))
    }
}

struct Running {
    join: Join,
    sides: [Side; 2],
    batch_rows: usize,
}

impl Operator for Running {
    fn process(&mut self, input: usize, batch: Batch, out: &mut dyn Output) -> Result<()> {
        let (keys, values) = batch.rows().columns().split_at(self.join.null_safe.len());
        let nulls = self.join.unmatchable(keys);
        let arrivals = Arrivals {
            batch: &batch,
            keys: Keys::encode(keys, batch.len())?,
            values: Keys::encode(values, batch.len())?,
            keyed: (0..batch.len()).filter(|&row| nulls.as_ref().is_none_or(|it| it.is_valid(row))).collect(),
        };
        let [left, right] = &mut self.sides;
        let (own, other) = if input == 0 { (left, right) } else { (right, left) };
        let probe = probe::Probe::new(&self.join, input, &arrivals, self.batch_rows, out);
        if own.form == Form::Set {
            // A second copy of a row changes no result, so it need not meet the other side.
            let turned = own.store(&arrivals, &vec![0; batch.len()])?;
            probe.run(&turned, other).map(drop)
        } else {
            let matches = probe.run(&Vec::from_iter(0..batch.len()), other)?;
            own.store(&arrivals, &matches).map(drop)
        }
    }

    fn checkpoint(&mut self) -> Result<()> {
        self.sides.iter_mut().try_for_each(Side::write_back)
    }
}

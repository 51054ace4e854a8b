//! Functions of the rows before each row.
//!
//! Rows that are only inserted, in the order of a time attribute, get their results once, from
//! [`running`] aggregates. Any other row's results can change, and are [`revised`].

mod frames;
mod history;
mod revised;
mod running;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{ArrayRef, new_null_array};
use arrow::datatypes::{DataType, Schema, SchemaRef};
use weir_dataflow::{Batch, Error, Result};

pub use self::revised::RevisedOver;
pub use self::running::RunningOver;
use crate::AggregateCall;
use crate::columns::{KeyColumns, check_output, column_types, type_list, type_of};
use crate::order::{Order, SortKey};

/// The most rows that a frame of ROWS, or a LAG, reaches back. They are one value of state.
pub const MAX_PRECEDING: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum OverCall {
    Aggregate(AggregateCall),
    /// The column `value` of the row `offset` before the frame's last. If there is none: the last row's
    /// `default`, which has the same type.
    Lag {
        value: usize,
        offset: usize,
        default: Option<usize>,
    },
    RowNumber,
    Rank,
    DenseRank,
}

/// The rows that a row's results are of. `None` reaches back to the first row of the partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Frame {
    /// The row, and so many before it.
    Rows(Option<usize>),
    /// The row, those that tie with it, and those of so many milliseconds before.
    Range(Option<i64>),
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rows(None) => write!(f, "ROWS UNBOUNDED PRECEDING"),
            Self::Rows(Some(rows)) => write!(f, "ROWS {rows} PRECEDING"),
            Self::Range(None) => write!(f, "RANGE UNBOUNDED PRECEDING"),
            Self::Range(Some(millis)) => write!(f, "RANGE {millis} ms PRECEDING"),
        }
    }
}

/// An OVER clause, and the calls that have it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OverWindow {
    pub partition: Vec<usize>,
    pub order: Vec<SortKey>,
    pub frame: Frame,
    pub calls: Vec<OverCall>,
}

impl OverCall {
    /// The columns that the call reads.
    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::Aggregate(call) => call.columns().collect(),
            Self::Lag { value, default, .. } => [*value].into_iter().chain(*default).collect(),
            Self::RowNumber | Self::Rank | Self::DenseRank => Vec::new(),
        }
    }

    fn result_type(&self, input: &Schema) -> Result<DataType> {
        match self {
            Self::Aggregate(call) => call.result_type(input),
            Self::Lag { value, .. } => type_of(input, *value).cloned(),
            Self::RowNumber | Self::Rank | Self::DenseRank => Ok(DataType::Int64),
        }
    }
}

impl OverWindow {
    /// The same, for columns that have moved.
    pub fn moved<E>(&self, to: impl Fn(usize) -> Result<usize, E>) -> Result<Self, E> {
        let call = |call: &OverCall| {
            Ok(match *call {
                OverCall::Aggregate(ref call) => OverCall::Aggregate(call.moved(&to)?),
                OverCall::Lag { value, offset, default } => {
                    OverCall::Lag { value: to(value)?, offset, default: default.map(&to).transpose()? }
                }
                ref ranking => ranking.clone(),
            })
        };
        let order = self.order.iter().map(|key| Ok(SortKey { column: to(key.column)?, ..*key }));
        Ok(Self {
            partition: self.partition.iter().copied().map(&to).collect::<Result<_, _>>()?,
            order: order.collect::<Result<_, _>>()?,
            frame: self.frame,
            calls: self.calls.iter().map(call).collect::<Result<_, _>>()?,
        })
    }

    fn aggregates(&self) -> impl Iterator<Item = &AggregateCall> {
        self.calls
            .iter()
            .filter_map(|call| if let OverCall::Aggregate(call) = call { Some(call) } else { None })
    }
}

/// What both operators are made from. They emit the input's columns, and then one for each call. Their
/// input must be partitioned as the window is.
#[derive(Clone, Debug)]
pub struct OverPlan {
    window: Arc<OverWindow>,
    keys: KeyColumns,
    order: Order,
    input: SchemaRef,
    output: SchemaRef,
    ttl: Option<Duration>,
}

impl OverPlan {
    pub fn new(
        input: SchemaRef,
        window: OverWindow,
        output: SchemaRef,
        ttl: Option<Duration>,
    ) -> Result<Self> {
        let passed = column_types(&input).into_iter().map(Ok);
        let results = window.calls.iter().map(|call| call.result_type(&input));
        check_output(&output, &passed.chain(results).collect::<Result<Vec<_>>>()?)?;
        let keys = KeyColumns::new(&input, window.partition.clone())?;
        let order = Order::new(&input, window.order.clone())?;
        let plan = Self { window: Arc::new(window), keys, order, input, output, ttl };
        plan.check_reach(MAX_PRECEDING, "")?;
        Ok(plan)
    }

    /// How far the frame and the LAGs reach back, where that is a number of rows.
    fn reach(&self) -> usize {
        let frame = if let Frame::Rows(Some(rows)) = self.window.frame { rows } else { 0 };
        let offset = |call: &OverCall| if let OverCall::Lag { offset, .. } = call { *offset } else { 0 };
        self.window.calls.iter().map(offset).fold(frame, usize::max)
    }

    fn check_reach(&self, most: usize, when: &str) -> Result<()> {
        if self.reach() > most {
            let remedy = "use fewer, or UNBOUNDED PRECEDING";
            return Err(Error::invalid(format!("OVER{when} can reach back at most {most} rows; {remedy}")));
        }
        Ok(())
    }

    /// For a `state_schema`.
    fn describe(&self) -> String {
        let (rows, keys) = (type_list(&column_types(&self.output)), type_list(&self.keys.types));
        format!("to ({rows}) by ({keys}) in order of ({}), {}", self.order.describe(), self.window.frame)
    }

    /// What a LAG of `value` gives each row that has too few before it.
    fn defaults(batch: &Batch, value: usize, default: Option<usize>) -> ArrayRef {
        let column = |index| batch.rows().column(index);
        default
            .map_or_else(|| new_null_array(column(value).data_type(), batch.len()), |it| column(it).clone())
    }

    fn with_results(&self, batch: &Batch, results: Vec<ArrayRef>) -> Result<Batch> {
        batch.with_columns(self.output.clone(), [batch.rows().columns(), &results].concat())
    }
}

//! What a planner says of an OVER clause in batch mode.

use arrow::datatypes::{DataType, Schema};
use weir_dataflow::Result;

use super::Span;
use crate::AggregateCall;
use crate::columns::type_of;
use crate::order::SortKey;
use crate::sorter::Numbering;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Analytic {
    Aggregate(AggregateCall, Span),
    /// The column `value` of the row so many after this one. If the partition has none: this row's `default`,
    /// which has the same type.
    Shift {
        value: usize,
        offset: isize,
        default: Option<usize>,
    },
    Number(Numbering),
    /// Takes a number above zero.
    Ntile(usize),
    PercentRank,
    CumeDist,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arrival {
    EarliestFirst,
    LatestFirst,
}

/// The calls that share one sort.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AnalyticWindow {
    pub partition: Vec<usize>,
    pub order: Vec<SortKey>,
    /// One more key of the order, after which no two rows are peers.
    pub arrival: Option<Arrival>,
    pub calls: Vec<Analytic>,
    /// The only call is a [`Analytic::Number`], and the rows whose number is greater are dropped.
    pub last_rank: Option<usize>,
}

impl Analytic {
    /// The columns that the call reads.
    pub fn columns(&self) -> Vec<usize> {
        match self {
            Self::Aggregate(call, _) => call.columns().collect(),
            Self::Shift { value, default, .. } => [*value].into_iter().chain(*default).collect(),
            Self::Number(_) | Self::Ntile(_) | Self::PercentRank | Self::CumeDist => Vec::new(),
        }
    }

    pub(super) fn result_type(&self, input: &Schema) -> Result<DataType> {
        match self {
            Self::Aggregate(call, _) => call.result_type(input),
            Self::Shift { value, .. } => type_of(input, *value).cloned(),
            Self::Number(_) | Self::Ntile(_) => Ok(DataType::Int64),
            Self::PercentRank | Self::CumeDist => Ok(DataType::Float64),
        }
    }
}

impl AnalyticWindow {
    /// The same, for columns that have moved.
    pub fn moved<E>(&self, to: impl Fn(usize) -> Result<usize, E>) -> Result<Self, E> {
        let mut window = self.clone();
        let mut columns = Vec::from_iter(&mut window.partition);
        columns.extend(window.order.iter_mut().map(|key| &mut key.column));
        for call in &mut window.calls {
            match call {
                Analytic::Aggregate(call, _) => *call = call.moved(&to)?,
                Analytic::Shift { value, default, .. } => columns.extend([value].into_iter().chain(default)),
                _ => {}
            }
        }
        for column in columns {
            *column = to(*column)?;
        }
        Ok(window)
    }
}

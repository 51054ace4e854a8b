//! A MATCH_RECOGNIZE clause as a planner hands it over. A variable is a step of the pattern, by position.
//!
//! A planner may hold a clause with its own kind of expression, `X`, until it compiles those.

use std::sync::Arc;

use arrow::datatypes::DataType;
use weir_dataflow::Expression;

use crate::AggregateCall;
use crate::order::SortKey;
use crate::pattern::Pattern;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RowClause<X = Arc<dyn Expression>> {
    pub pattern: Pattern,
    pub keys: Vec<usize>,
    /// The column of event time. Without one, the order is that of arrival.
    pub time: Option<usize>,
    /// Orders the rows of one time.
    pub ties: Vec<SortKey>,
    /// One for each variable. One that has none accepts every row.
    pub definitions: Vec<Option<Definition<X>>>,
    /// The columns of a match's row.
    pub outputs: Vec<Operand<X>>,
}

/// The row under test counts as its variable's last.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition<X = Arc<dyn Expression>> {
    pub operands: Vec<Operand<X>>,
    /// A BOOLEAN, whose columns are the operands.
    pub condition: X,
}

/// A value that is read from the rows of one variable or, without one, from all those of the match.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand<X = Arc<dyn Expression>> {
    /// NULL if there is no such row.
    Column { variable: Option<usize>, position: Position, column: usize },
    Aggregate {
        variable: Option<usize>,
        columns: Vec<usize>,
        /// Computed from `columns` alone.
        inputs: Vec<(X, DataType)>,
        /// Its columns are `inputs`.
        call: AggregateCall,
    },
    /// MATCH_ROWTIME, as a timestamp of this type, which counts milliseconds.
    Time(DataType),
}

/// So many rows after the first, or before the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    First(u32),
    Last(u32),
}

impl<X> Operand<X> {
    /// The input's columns that it reads.
    pub fn columns(&self) -> &[usize] {
        match self {
            Self::Column { column, .. } => std::slice::from_ref(column),
            Self::Aggregate { columns, .. } => columns,
            Self::Time(_) => &[],
        }
    }
}

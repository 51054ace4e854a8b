//! A call of an aggregate function on the columns of an operator's input.

use arrow::datatypes::{DataType, Schema};
use weir_dataflow::Result;

use super::AggregateFunction;
use super::AggregateFunction::{
    ArrayAgg, FirstValue, JsonArrayAgg, JsonObjectAgg, LastValue, ListAgg, Max, Min, SingleValue,
};
use crate::columns::type_of;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AggregateCall {
    pub function: AggregateFunction,
    /// Input columns. `COUNT(*)` has none.
    pub arguments: Vec<usize>,
    /// A BOOLEAN input column. Only rows in which it is true count.
    pub filter: Option<usize>,
    /// Rows that have equal arguments count once.
    pub distinct: bool,
}

impl AggregateCall {
    pub const fn new(function: AggregateFunction, arguments: Vec<usize>) -> Self {
        Self { function, arguments, filter: None, distinct: false }
    }

    /// The columns that the call reads.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.arguments.iter().copied().chain(self.filter)
    }

    /// The same call, for columns that have moved.
    pub fn moved<E>(&self, to: impl Fn(usize) -> Result<usize, E>) -> Result<Self, E> {
        let arguments = self.arguments.iter().copied().map(&to).collect::<Result<_, _>>()?;
        Ok(Self { arguments, filter: self.filter.map(&to).transpose()?, ..self.clone() })
    }

    pub fn result_type(&self, input: &Schema) -> Result<DataType> {
        self.function.result_type(&self.argument_types(input)?)
    }

    /// Whether the call needs no state but a group's accumulators, so that groups can be merged.
    pub fn is_plain(&self, input_retracts: bool) -> bool {
        let keeps_one = matches!(self.function, Min | Max | FirstValue | LastValue);
        !(self.distinct || (input_retracts && keeps_one))
    }

    /// Whether the result depends on the order in which rows arrive.
    pub fn is_ordered(&self) -> bool {
        matches!(self.function, FirstValue | LastValue | ListAgg(_) | ArrayAgg | JsonArrayAgg)
    }

    /// Whether the accumulators of some rows can stand for them, and are usually smaller.
    pub fn condenses(&self) -> bool {
        match &self.function {
            AggregateFunction::User(function) => function.fold.can_merge(),
            ListAgg(_) | ArrayAgg | JsonArrayAgg | JsonObjectAgg | SingleValue => false,
            _ => true,
        }
    }

    pub fn ignores_duplicates(&self) -> bool {
        self.distinct || matches!(self.function, Min | Max)
    }

    pub(super) fn argument_types(&self, input: &Schema) -> Result<Vec<DataType>> {
        self.arguments.iter().map(|&column| type_of(input, column).cloned()).collect()
    }
}

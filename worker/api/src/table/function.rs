//! Rust closures as scalar and table functions.
//!
//! Invariant: a closure is not called for a row that has NULL for a parameter which is no `Option`.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields};
use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_dataflow::Error;
use weir_sql::Body;

use crate::Result;
use crate::error::failure;
use crate::row::{Origin, Reader, RowType, Writer};

/// The rows that a table function may give for one batch, all of which are in memory at once.
const MAX_RESULTS: usize = 1 << 24;

/// A closure of up to eight parameters that returns a [`Result`]. `A` is the tuple of those parameters.
pub trait Function<A>: Send + Sync + 'static {
    /// What a call gives if it succeeds.
    type Output;

    /// Called on any thread, and again for the same row after a restore or when the row is retracted.
    fn call(&self, arguments: A) -> Result<Self::Output>;
}

macro_rules! functions {
    ($(($($value:ident $type:ident)*))*) => {$(
        impl<Z, R, $($type),*> Function<($($type,)*)> for Z
        where
            Z: Fn($($type),*) -> Result<R> + Send + Sync + 'static,
        {
            type Output = R;

            fn call(&self, ($($value,)*): ($($type,)*)) -> Result<R> {
                self($($value),*)
            }
        }
    )*};
}

functions! {
    ()
    (a A)
    (a A b B)
    (a A b B c C)
    (a A b B c C d D)
    (a A b B c C d D e E)
    (a A b B c C d D e E f F)
    (a A b B c C d D e E f F g G)
    (a A b B c C d D e E f F g G h H)
}

/// A function as the planner takes it.
#[derive(Clone)]
pub(super) struct Definition {
    pub parameters: Vec<DataType>,
    pub result: DataType,
    pub body: Body,
}

/// Reads arguments `A`, and writes results `R`.
pub(super) struct Signature<A, R> {
    pub reader: Reader<A>,
    writer: Writer<R>,
    parameters: Vec<DataType>,
    result: DataType,
}

impl<A: DeserializeOwned, R: Serialize + DeserializeOwned> Signature<A, R> {
    pub fn new() -> weir_dataflow::Result<Self> {
        let (arguments, value) = (RowType::<A>::of_arguments()?, RowType::<R>::of_value()?);
        let (parameters, result) = (Fields::from(arguments.columns()), Fields::from(value.columns()));
        Ok(Self {
            reader: arguments.reader(&parameters, Origin::Query)?,
            writer: value.writer(&result)?,
            parameters: parameters.iter().map(|parameter| parameter.data_type().clone()).collect(),
            result: result[0].data_type().clone(),
        })
    }

    pub fn define(self, body: impl FnOnce(Self) -> Body) -> Definition {
        Definition { parameters: self.parameters.clone(), result: self.result.clone(), body: body(self) }
    }

    pub fn column(&self, results: &[R]) -> weir_dataflow::Result<ArrayRef> {
        Ok(self.writer.write(results)?.remove(0))
    }

    /// Hands `each` the arguments of every row, or `None` for one that is not complete.
    fn for_each(
        &self,
        columns: &[ArrayRef],
        rows: usize,
        mut each: impl FnMut(Option<A>) -> Result<()>,
    ) -> weir_dataflow::Result<()> {
        let is_complete = self.reader.is_complete(columns);
        let complete = self.reader.read_rows(columns, (0..rows).filter(|&row| is_complete(row)))?;
        let mut complete = complete.into_iter();
        let next = |row| if is_complete(row) { complete.next() } else { None };
        (0..rows).map(next).try_for_each(&mut each).map_err(failure)
    }
}

pub(super) fn scalar<A, F>(function: F) -> weir_dataflow::Result<Definition>
where
    A: DeserializeOwned + 'static,
    F: Function<A, Output: Serialize + DeserializeOwned>,
{
    Ok(Signature::<A, F::Output>::new()?.define(|signature| {
        Body::Scalar(Arc::new(move |columns, rows| {
            let (mut results, mut places) = (Vec::with_capacity(rows), Vec::with_capacity(rows));
            signature.for_each(columns, rows, |arguments| {
                places.push(arguments.is_some().then_some(results.len() as u32));
                results.extend(arguments.map(|arguments| function.call(arguments)).transpose()?);
                Ok(())
            })?;
            let column = signature.column(&results)?;
            Ok(if results.len() == rows { column } else { take(&column, &UInt32Array::from(places), None)? })
        }))
    }))
}

pub(super) fn table<A, R, F>(function: F) -> weir_dataflow::Result<Definition>
where
    A: DeserializeOwned + 'static,
    R: Serialize + DeserializeOwned + 'static,
    F: Function<A, Output: IntoIterator<Item = R>>,
{
    Ok(Signature::<A, R>::new()?.define(|signature| {
        Body::Table(Arc::new(move |columns, rows| {
            let (mut results, mut lengths) = (Vec::new(), Vec::with_capacity(rows));
            signature.for_each(columns, rows, |arguments| {
                let before = results.len();
                if let Some(arguments) = arguments {
                    results.extend(function.call(arguments)?.into_iter().take(MAX_RESULTS + 1 - before));
                }
                lengths.push(results.len() - before);
                Ok(())
            })?;
            if results.len() > MAX_RESULTS {
                return Err(Error::invalid(format!(
                    "it gave more than {MAX_RESULTS} rows for one batch; give fewer, or lower 'weir.batch-rows'"
                )));
            }
            let element = Arc::new(Field::new_list_field(signature.result.clone(), true));
            let (offsets, values) = (OffsetBuffer::from_lengths(lengths), signature.column(&results)?);
            Ok(Arc::new(ListArray::try_new(element, offsets, values, None)?))
        }))
    }))
}

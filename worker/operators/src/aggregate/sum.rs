//! COUNT, SUM, SUM0 and AVG, for which a retraction is a subtraction.
//!
//! Invariant: a total is kept in the widest type of its kind and narrowed only in the result, so a
//! retraction undoes an overflow.

use std::fmt::Debug;
use std::marker::PhantomData;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowNativeTypeOp, ArrowPrimitiveType, DECIMAL128_MAX_PRECISION, DataType, Decimal128Type, Float64Type,
    Int8Type, Int16Type, Int32Type, Int64Type, i256,
};
use weir_dataflow::Result;

use super::AggregateFunction;
use super::accumulators::{Accumulators, Aggregator, Changes, Layout};

#[derive(Debug)]
pub struct Count {
    word: usize,
}

impl Count {
    pub fn new(layout: &mut Layout) -> Self {
        Self { word: layout.add_words(1) }
    }
}

impl Aggregator for Count {
    fn update(&self, _: &[ArrayRef], changes: Changes, groups: &mut [Accumulators]) -> Result<()> {
        // Adding the zeros too is quicker than a branch that a FILTER makes hard to predict.
        for (&group, &weight) in changes.group_of.iter().zip(changes.weights) {
            groups[group as usize].words[self.word] += i64::from(weight);
        }
        Ok(())
    }

    fn merge(&self, into: &mut Accumulators, from: &Accumulators) {
        into.words[self.word] += from.words[self.word];
    }

    fn finish(&self, groups: &[Accumulators]) -> Result<ArrayRef> {
        Ok(Arc::new(Int64Array::from_iter_values(groups.iter().map(|group| group.words[self.word]))))
    }
}

/// SUM, SUM0 or AVG, of an `argument` that has a `result` type.
pub fn sum(
    function: &AggregateFunction,
    argument: &DataType,
    result: &DataType,
    layout: &mut Layout,
) -> Box<dyn Aggregator> {
    let shape = Shape { function: function.clone(), argument: argument.clone(), result: result.clone() };
    match argument {
        DataType::Decimal128(..) => Sum::<i256>::boxed(shape, layout),
        float if float.is_floating() => Sum::<f64>::boxed(shape, layout),
        _ => Sum::<i64>::boxed(shape, layout),
    }
}

#[derive(Debug)]
struct Shape {
    function: AggregateFunction,
    argument: DataType,
    result: DataType,
}

#[derive(Debug)]
struct Sum<T> {
    /// The number of values. The total follows it.
    word: usize,
    shape: Shape,
    total: PhantomData<T>,
}

impl<T: Total> Sum<T> {
    fn boxed(shape: Shape, layout: &mut Layout) -> Box<dyn Aggregator> {
        Box::new(Self { word: layout.add_words(1 + size_of::<T>() / 8), shape, total: PhantomData })
    }

    fn get(&self, group: &Accumulators) -> (i64, T) {
        (group.words[self.word], T::load(&group.words[self.word + 1..]))
    }

    fn add(&self, group: &mut Accumulators, count: i64, amount: T) {
        let (before, total) = self.get(group);
        group.words[self.word] = before + count;
        // With its last value, a floating-point total also loses its rounding errors.
        let total = if before + count == 0 { T::ZERO } else { total.add_wrapping(amount) };
        total.store(&mut group.words[self.word + 1..]);
    }
}

impl<T: Total> Aggregator for Sum<T> {
    fn update(&self, arguments: &[ArrayRef], changes: Changes, groups: &mut [Accumulators]) -> Result<()> {
        let values = T::widen(&arguments[0])?;
        let values = values.as_primitive::<T::Argument>().values();
        for (row, group, weight) in changes.iter() {
            let value = T::of(values[row]);
            self.add(&mut groups[group], weight, if weight < 0 { value.neg_wrapping() } else { value });
        }
        Ok(())
    }

    fn merge(&self, into: &mut Accumulators, from: &Accumulators) {
        let (count, total) = self.get(from);
        self.add(into, count, total);
    }

    fn finish(&self, groups: &[Accumulators]) -> Result<ArrayRef> {
        let totals = groups.iter().map(|group| {
            let (count, total) = self.get(group);
            match self.shape.function {
                AggregateFunction::Sum0 => Some((total, 1)),
                AggregateFunction::Avg => (count > 0).then_some((total, count)),
                _ => (count > 0).then_some((total, 1)),
            }
        });
        T::quotients(totals, &self.shape)
    }
}

trait Total: ArrowNativeTypeOp {
    type Argument: ArrowPrimitiveType;

    fn widen(column: &ArrayRef) -> Result<ArrayRef> {
        Ok(cast(column, &Self::Argument::DATA_TYPE)?)
    }

    fn of(value: <Self::Argument as ArrowPrimitiveType>::Native) -> Self;

    fn load(words: &[i64]) -> Self;

    fn store(self, words: &mut [i64]);

    /// Each total divided by its positive divisor, in the result's type.
    fn quotients(totals: impl Iterator<Item = Option<(Self, i64)>>, shape: &Shape) -> Result<ArrayRef>;
}

impl Total for i64 {
    type Argument = Int64Type;

    fn of(value: i64) -> Self {
        value
    }

    fn load(words: &[i64]) -> Self {
        words[0]
    }

    fn store(self, words: &mut [i64]) {
        words[0] = self;
    }

    fn quotients(totals: impl Iterator<Item = Option<(Self, i64)>>, shape: &Shape) -> Result<ArrayRef> {
        let wide: Int64Array = totals.map(|total| total.map(|(total, divisor)| total / divisor)).collect();
        Ok(match shape.result {
            DataType::Int8 => Arc::new(wide.unary::<_, Int8Type>(|value| value as i8)),
            DataType::Int16 => Arc::new(wide.unary::<_, Int16Type>(|value| value as i16)),
            DataType::Int32 => Arc::new(wide.unary::<_, Int32Type>(|value| value as i32)),
            _ => Arc::new(wide),
        })
    }
}

impl Total for f64 {
    type Argument = Float64Type;

    fn of(value: f64) -> Self {
        value
    }

    fn load(words: &[i64]) -> Self {
        Self::from_bits(words[0].cast_unsigned())
    }

    fn store(self, words: &mut [i64]) {
        words[0] = self.to_bits().cast_signed();
    }

    fn quotients(totals: impl Iterator<Item = Option<(Self, i64)>>, shape: &Shape) -> Result<ArrayRef> {
        let wide = totals.map(|total| total.map(|(total, divisor)| total / divisor as f64));
        Ok(cast(&wide.collect::<Float64Array>(), &shape.result)?)
    }
}

impl Total for i256 {
    type Argument = Decimal128Type;

    fn widen(column: &ArrayRef) -> Result<ArrayRef> {
        Ok(column.clone())
    }

    fn of(value: i128) -> Self {
        Self::from_i128(value)
    }

    fn load(words: &[i64]) -> Self {
        let half = |low: i64, high: i64| i128::from(high) << 64 | i128::from(low.cast_unsigned());
        Self::from_parts(half(words[0], words[1]).cast_unsigned(), half(words[2], words[3]))
    }

    fn store(self, words: &mut [i64]) {
        let (low, high) = self.to_parts();
        words[..4].copy_from_slice(&[low as i64, (low >> 64) as i64, high as i64, (high >> 64) as i64]);
    }

    fn quotients(totals: impl Iterator<Item = Option<(Self, i64)>>, shape: &Shape) -> Result<ArrayRef> {
        let scale =
            |data_type: &DataType| if let DataType::Decimal128(_, scale) = data_type { *scale } else { 0 };
        let rescale = Self::from_i128(10_i128.pow((scale(&shape.result) - scale(&shape.argument)) as u32));
        let limit = 10_u128.pow(DECIMAL128_MAX_PRECISION.into());
        let quotients = totals.map(|total| {
            let (total, divisor) = total?;
            let quotient = match divisor {
                1 if rescale == Self::ONE => total,
                _ => (total * rescale + Self::from(divisor / 2) * total.signum()) / Self::from(divisor),
            };
            quotient.to_i128().filter(|quotient| quotient.unsigned_abs() < limit)
        });
        Ok(Arc::new(quotients.collect::<Decimal128Array>().with_data_type(shape.result.clone())))
    }
}

//! Columns under construction. Unlike Arrow's builders they can be cut back, which is how a bad
//! record, or the first of two equal keys, is undone.
//!
//! Invariant: after [`Column::truncate`] nothing remains of later values, finished or not, at any depth.

use std::mem;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, BinaryArray, BooleanArray, ListArray, MapArray, NullArray,
    StringArray, StructArray, make_array,
};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::filter;
use arrow::datatypes::{ArrowNativeType, DataType, Field, Fields, TimeUnit};
use weir_dataflow::{Error, Result, types};

use super::json::Guess;

pub(super) struct Column {
    pub data_type: DataType,
    /// One entry for each finished value: whoever adds to `values` adds here last.
    pub valid: Vec<bool>,
    pub values: Values,
}

/// Narrow numbers are held wide until the column is taken. `ends` says where each value's parts end.
pub(super) enum Values {
    Null,
    Boolean(Vec<bool>),
    Integer(Vec<i64>, RangeInclusive<i64>),
    Temporal(Vec<i64>),
    Float(Vec<f64>),
    Decimal(Vec<i128>),
    Bytes { ends: Vec<usize>, bytes: Vec<u8> },
    Row(Row),
    List { ends: Vec<usize>, items: Box<Column> },
    Map { ends: Vec<usize>, keys: Box<Column>, items: Box<Column> },
}

impl Column {
    fn new(data_type: &DataType) -> Result<Self> {
        let integer =
            |bits: u32| Values::Integer(Vec::new(), i64::MIN >> (64 - bits)..=i64::MAX >> (64 - bits));
        let child = |field: &Field| Self::new(field.data_type()).map(Box::new);
        let values = match data_type {
            DataType::Null => Values::Null,
            DataType::Boolean => Values::Boolean(Vec::new()),
            DataType::Int8 => integer(8),
            DataType::Int16 => integer(16),
            DataType::Int32 => integer(32),
            DataType::Int64 => integer(64),
            DataType::Date32 | DataType::Time32(TimeUnit::Millisecond) | DataType::Timestamp(..) => {
                Values::Temporal(Vec::new())
            }
            DataType::Float32 | DataType::Float64 => Values::Float(Vec::new()),
            DataType::Decimal128(..) => Values::Decimal(Vec::new()),
            DataType::Utf8 | DataType::Binary => Values::Bytes { ends: Vec::new(), bytes: Vec::new() },
            DataType::Struct(fields) => Values::Row(Row::new(fields)?),
            DataType::List(item) => Values::List { ends: Vec::new(), items: child(item)? },
            DataType::Map(entry, _) => match entry.data_type() {
                DataType::Struct(pair) if pair.len() == 2 && *pair[0].data_type() == DataType::Utf8 => {
                    Values::Map { ends: Vec::new(), keys: child(&pair[0])?, items: child(&pair[1])? }
                }
                _ => return Err(unsupported(data_type, "a map's keys must be STRING")),
            },
            _ => return Err(unsupported(data_type, "cast it to a number or a STRING")),
        };
        Ok(Self { data_type: data_type.clone(), valid: Vec::new(), values })
    }

    pub fn len(&self) -> usize {
        self.valid.len()
    }

    pub fn push_null(&mut self) {
        match &mut self.values {
            Values::Null => {}
            Values::Boolean(values) => values.push(false),
            Values::Integer(values, _) | Values::Temporal(values) => values.push(0),
            Values::Float(values) => values.push(0.0),
            Values::Decimal(values) => values.push(0),
            Values::Bytes { ends, .. } | Values::List { ends, .. } | Values::Map { ends, .. } => {
                ends.push(ends.last().copied().unwrap_or(0));
            }
            Values::Row(row) => row.end(),
        }
        self.valid.push(false);
    }

    /// Adds text or bytes, unless the column holds neither, or wants UTF-8 and that is none.
    pub fn push_bytes(&mut self, value: &[u8]) -> Option<()> {
        let Values::Bytes { ends, bytes } = &mut self.values else { return None };
        if self.data_type == DataType::Utf8 {
            str::from_utf8(value).ok()?;
        }
        bytes.extend_from_slice(value);
        ends.push(bytes.len());
        self.valid.push(true);
        Some(())
    }

    pub fn truncate(&mut self, len: usize) {
        let cut = |ends: &mut Vec<usize>| {
            ends.truncate(len);
            ends.last().copied().unwrap_or(0)
        };
        self.valid.truncate(len);
        match &mut self.values {
            Values::Null => {}
            Values::Boolean(values) => values.truncate(len),
            Values::Integer(values, _) | Values::Temporal(values) => values.truncate(len),
            Values::Float(values) => values.truncate(len),
            Values::Decimal(values) => values.truncate(len),
            Values::Bytes { ends, bytes } => bytes.truncate(cut(ends)),
            Values::Row(row) => row.truncate(len),
            Values::List { ends, items } => items.truncate(cut(ends)),
            Values::Map { ends, keys, items } => {
                keys.truncate(cut(ends));
                items.truncate(keys.len());
            }
        }
    }

    fn take(&mut self) -> Result<ArrayRef> {
        let len = self.len();
        let nulls = self.valid.contains(&false).then(|| NullBuffer::new(bits(&self.valid)));
        self.valid.clear();
        let buffer = match (&mut self.values, &self.data_type) {
            (Values::Null, _) => return Ok(Arc::new(NullArray::new(len))),
            (Values::Boolean(values), _) => bits(&renew(values)).into_inner(),
            (Values::Integer(values, _) | Values::Temporal(values), data_type) => {
                match data_type.primitive_width() {
                    Some(1) => narrow(values, |value| value as i8),
                    Some(2) => narrow(values, |value| value as i16),
                    Some(4) => narrow(values, |value| value as i32),
                    _ => Buffer::from_vec(renew(values)),
                }
            }
            (Values::Float(values), DataType::Float32) => narrow(values, |value| value as f32),
            (Values::Float(values), _) => Buffer::from_vec(renew(values)),
            (Values::Decimal(values), _) => Buffer::from_vec(renew(values)),
            _ => return self.take_compound(nulls),
        };
        let data = ArrayData::builder(self.data_type.clone()).len(len).nulls(nulls).add_buffer(buffer);
        Ok(make_array(data.build()?))
    }

    fn take_compound(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(match (&mut self.values, &self.data_type) {
            (Values::Bytes { ends, bytes }, DataType::Utf8) => {
                Arc::new(StringArray::try_new(offsets(ends)?, Buffer::from_vec(renew(bytes)), nulls)?)
            }
            (Values::Bytes { ends, bytes }, _) => {
                Arc::new(BinaryArray::try_new(offsets(ends)?, Buffer::from_vec(renew(bytes)), nulls)?)
            }
            (Values::Row(row), DataType::Struct(fields)) => {
                let len = row.len;
                Arc::new(StructArray::try_new_with_length(fields.clone(), row.take()?, nulls, len)?)
            }
            (Values::List { ends, items }, DataType::List(item)) => {
                Arc::new(ListArray::try_new(item.clone(), offsets(ends)?, items.take()?, nulls)?)
            }
            (Values::Map { ends, keys, items }, DataType::Map(entry, sorted))
                if let DataType::Struct(pair) = entry.data_type() =>
            {
                let keys = keys.take()?;
                let keep = last_of_equal_keys(keys.as_string(), ends);
                let columns = vec![filter(&keys, &keep)?, filter(&items.take()?, &keep)?];
                let entries = StructArray::try_new(pair.clone(), columns, None)?;
                Arc::new(MapArray::try_new(entry.clone(), offsets(ends)?, entries, nulls, *sorted)?)
            }
            (_, other) => return Err(unsupported(other, "cast it to a STRING")),
        })
    }
}

/// The fields of a record or of a nested row.
pub(super) struct Row {
    pub fields: Fields,
    pub columns: Vec<Column>,
    /// The number of finished rows.
    pub len: usize,
    pub names: Names,
    /// For JSON, one for each member of an object, in its order.
    pub guesses: Vec<Guess>,
}

/// Column numbers by [`bucket`]. Most unwanted keys meet an empty bucket and are never compared.
pub(super) struct Names(Box<[Vec<NamedColumn>; BUCKETS]>);

type NamedColumn = (Box<[u8]>, usize);

impl Names {
    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.0[bucket(name)].iter().find(|(known, _)| **known == *name).map(|(_, at)| *at)
    }
}

const BUCKETS: usize = 128;

#[inline]
fn bucket(name: &[u8]) -> usize {
    match *name {
        [first, .., second_last, last] => {
            let [first, second_last, last] = [first, second_last, last].map(usize::from);
            (name.len() + first * 5 + second_last * 31 + last * 3) % BUCKETS
        }
        _ => name.len(),
    }
}

impl Row {
    pub fn new(fields: &Fields) -> Result<Self> {
        let mut buckets = Box::new([const { Vec::new() }; BUCKETS]);
        let mut columns = Vec::new();
        for field in fields {
            let name = field.name().as_bytes();
            buckets[bucket(name)].push((name.into(), columns.len()));
            let column = Column::new(field.data_type());
            columns.push(column.map_err(|error| error.at(format_args!("field `{}`", field.name())))?);
        }
        Ok(Self { fields: fields.clone(), columns, len: 0, names: Names(buckets), guesses: Vec::new() })
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.names.find(name)
    }

    /// Finishes a row. The fields that were given no value are NULL.
    #[inline]
    pub fn end(&mut self) {
        for column in &mut self.columns {
            if column.len() == self.len {
                column.push_null();
            }
        }
        self.len += 1;
    }

    pub fn truncate(&mut self, len: usize) {
        self.columns.iter_mut().for_each(|column| column.truncate(len));
        self.len = len;
    }

    pub fn take(&mut self) -> Result<Vec<ArrayRef>> {
        self.len = 0;
        self.columns.iter_mut().map(Column::take).collect()
    }
}

pub(super) fn unsupported(data_type: &DataType, remedy: &str) -> Error {
    Error::invalid(format!("the format cannot hold {}; {remedy}", types::sql_name(data_type)))
}

/// Leaves room for a little more than was taken, as the next batch is usually about as large.
fn renew<T>(values: &mut Vec<T>) -> Vec<T> {
    mem::replace(values, Vec::with_capacity(values.len() + values.len() / 8))
}

fn narrow<Wide, Narrow: ArrowNativeType>(values: &mut Vec<Wide>, cast: impl Fn(Wide) -> Narrow) -> Buffer {
    Buffer::from_vec(values.drain(..).map(cast).collect())
}

fn bits(values: &[bool]) -> BooleanBuffer {
    // The product gathers the lowest bit of each of eight bytes in its top byte.
    let pack = |eight: [bool; 8]| {
        (u64::from_le_bytes(eight.map(u8::from)).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    };
    let (whole, rest) = values.as_chunks();
    let last = std::array::from_fn(|at| rest.get(at) == Some(&true));
    BooleanBuffer::new(
        Buffer::from_vec(whole.iter().copied().chain([last]).map(pack).collect()),
        0,
        values.len(),
    )
}

fn offsets(ends: &mut Vec<usize>) -> Result<OffsetBuffer<i32>> {
    if ends.last().is_some_and(|end| i32::try_from(*end).is_err()) {
        return Err(Error::invalid("one batch holds more than 2 GiB in a column; flush the decoder sooner"));
    }
    Ok(OffsetBuffer::new([0].into_iter().chain(ends.drain(..).map(|end| end as i32)).collect()))
}

/// Which entries remain when a key's last value wins. Moves `ends` to match.
fn last_of_equal_keys(keys: &StringArray, ends: &mut [usize]) -> BooleanArray {
    let mut keep = vec![true; keys.len()];
    let (mut order, mut start, mut dropped) = (Vec::new(), 0, 0);
    for end in ends {
        order.clear();
        order.extend((start..*end).map(|at| (keys.value(at), at)));
        order.sort_unstable();
        for pair in order.windows(2).filter(|pair| pair[0].0 == pair[1].0) {
            keep[pair[0].1] = false;
            dropped += 1;
        }
        start = *end;
        *end -= dropped;
    }
    keep.into()
}

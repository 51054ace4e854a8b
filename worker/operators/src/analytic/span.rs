//! Where a row's frame starts and ends.
//!
//! Invariant: neither edge ever moves back. So an edge at a distance is found by walking on from where it was.

use std::fmt;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, TimeUnit};
use weir_dataflow::{Error, Result};

use super::cursor::Values;
use super::places::Place;
use crate::order::SortKey;
use crate::spool::Spooled;

/// A frame. It has the rows at both its bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub start: Bound,
    pub end: Bound,
}

/// A number below zero stands for PRECEDING.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bound {
    Unbounded,
    Rows(isize),
    /// The first or the last of the row's peers.
    Peers,
    /// From the row's value in the only key of the order. A NULL is near only to other NULLs.
    Range(Distance),
}

/// A decimal number. Between dates and times it counts seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Distance {
    pub digits: i128,
    pub scale: u8,
}

impl Distance {
    fn to_f64(self) -> f64 {
        self.digits as f64 / 10_f64.powi(self.scale.into())
    }

    /// As the digits of a number of that `scale`.
    fn rescaled(self, scale: u8, rounds_up: bool) -> i128 {
        let factor = 10_i128.saturating_pow(scale.abs_diff(self.scale).into());
        if scale >= self.scale {
            return self.digits.saturating_mul(factor);
        }
        self.digits.div_euclid(factor) + i128::from(rounds_up && self.digits % factor != 0)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |bound, unbounded: &str| match bound {
            Bound::Unbounded => unbounded.to_owned(),
            Bound::Rows(rows) => format!("row {rows:+}"),
            Bound::Peers => "peers".to_owned(),
            Bound::Range(distance) => format!("value {:+}", distance.to_f64()),
        };
        write!(f, "{} to {}", text(self.start, "first row"), text(self.end, "last row"))
    }
}

/// The start of each frame, or the position after its end.
pub struct Edge {
    bound: Bound,
    is_start: bool,
    /// Only for a [`Bound::Range`]: the key, and the rows' [`points`].
    scale: Option<(SortKey, Values<i128>)>,
    row: usize,
}

impl Edge {
    /// `key` names a column of `operands`.
    pub fn new(bound: Bound, is_start: bool, key: Option<SortKey>, operands: &Spooled) -> Result<Self> {
        let scale = key.filter(|_| matches!(bound, Bound::Range(_))).map(|key| -> Result<_> {
            let decode = move |rows: &RecordBatch, all: &mut Vec<i128>| {
                *all = points(rows, key, Distance::default(), false)?;
                Ok(())
            };
            Ok((key, Values::new(operands, Box::new(decode))?))
        });
        Ok(Self { bound, is_start, scale: scale.transpose()?, row: 0 })
    }

    /// For the next rows, which have these `operands` and `places`.
    pub fn next(&mut self, operands: &RecordBatch, places: &[Place]) -> Result<Vec<usize>> {
        let is_start = self.is_start;
        let side = |rows: &std::ops::Range<usize>| if is_start { rows.start } else { rows.end };
        Ok(match (self.bound, &mut self.scale) {
            (Bound::Unbounded, _) => places.iter().map(|place| side(&place.partition)).collect(),
            (Bound::Rows(rows), _) => {
                let edge = |place: &Place| (place.row + usize::from(!is_start)).saturating_add_signed(rows);
                places.iter().map(|it| edge(it).clamp(it.partition.start, it.partition.end)).collect()
            }
            (Bound::Range(distance), Some((key, values))) => {
                let mut edges = Vec::with_capacity(places.len());
                for (place, point) in places.iter().zip(points(operands, *key, distance, is_start)?) {
                    let is_before = |&value: &i128| value < point || value == point && !is_start;
                    self.row = self.row.max(place.partition.start);
                    while self.row < place.partition.end && is_before(values.get(self.row)?) {
                        self.row += 1;
                    }
                    edges.push(self.row);
                }
                edges
            }
            (Bound::Peers | Bound::Range(_), _) => places.iter().map(|place| side(&place.peers)).collect(),
        })
    }
}

/// For each of `rows`, a number that rises along the order of `key`: that of its value, moved on by `distance`.
fn points(rows: &RecordBatch, key: SortKey, distance: Distance, rounds_up: bool) -> Result<Vec<i128>> {
    let (column, sign) = (rows.column(key.column), if key.descending { -1_i8 } else { 1 });
    let null = if key.nulls_first { i128::MIN } else { i128::MAX };
    if column.data_type().is_floating() {
        let point = |value: f64| {
            // Adding zero turns -0 into 0.
            let bits = (f64::from(sign) * value + distance.to_f64() + 0.0).to_bits().cast_signed();
            let ordered = if bits < 0 { bits ^ i64::MAX } else { bits };
            i128::from(if value.is_nan() { i64::from(sign) * i64::MAX } else { ordered })
        };
        let values = cast(column, &DataType::Float64)?;
        return Ok(values.as_primitive::<Float64Type>().iter().map(|it| it.map_or(null, point)).collect());
    }
    let (values, scale) = exact(column)?;
    let distance = distance.rescaled(scale, rounds_up);
    let point =
        |value: i128| (i128::from(sign) * value).saturating_add(distance).clamp(-i128::MAX, i128::MAX - 1);
    Ok(values.into_iter().map(|value| value.map_or(null, point)).collect())
}

/// The digits of each value, and their scale.
fn exact(column: &dyn Array) -> Result<(Vec<Option<i128>>, u8)> {
    let (factor, scale) = match column.data_type() {
        DataType::Decimal128(_, scale) => {
            return Ok((column.as_primitive::<Decimal128Type>().iter().collect(), scale.unsigned_abs()));
        }
        DataType::Date32 => (86_400, 0),
        DataType::Time32(unit) | DataType::Timestamp(unit, _) => match unit {
            TimeUnit::Second => (1, 0),
            TimeUnit::Millisecond => (1, 3),
            TimeUnit::Microsecond => (1, 6),
            TimeUnit::Nanosecond => (1, 9),
        },
        integer if integer.is_signed_integer() => (1, 0),
        _ => {
            return Err(Error::invalid(
                "a RANGE with a length must be ordered by a number, a date or a time",
            ));
        }
    };
    let values = cast(column, &DataType::Int64)?;
    let digits = values.as_primitive::<Int64Type>().iter().map(|it| Some(i128::from(it?) * factor));
    Ok((digits.collect(), scale))
}

//! The bytes of a key.
//!
//! Invariant: for keys of the same column types, equal SQL values give equal bytes, byte order is SQL
//! order with NULL lowest, and no key is a prefix of another. The format never changes, because key
//! groups and stored state depend on it.
//!
//! A key is its values, one after the other. NULL is the byte 0. Any other value is the byte 1 and:
//!
//! | Type | Bytes |
//! | --- | --- |
//! | BOOLEAN | 0 or 1 |
//! | integers, DECIMAL, dates, times, intervals | big-endian, with the sign bit flipped |
//! | FLOAT, DOUBLE | the same, of the bits in numeric order; -0 becomes 0, and NaN is one value, the greatest |
//! | STRING, BYTES | the bytes, with 255 after each 0, and then 0 0 |
//! | ROW | its fields |
//! | ARRAY | 1 before each element, and then 0 |
//! | MAP | an ARRAY of ROW(key, value), sorted |

mod decode;
mod encode;
mod fixed;
#[cfg(test)]
mod tests;

use arrow::array::ArrayRef;
use arrow::datatypes::DataType;

pub use self::decode::{decode, decode_bytes};
use crate::{Error, Result, types};

const NULL: u8 = 0;
const PRESENT: u8 = 1;
const END: u8 = 0;
const MORE: u8 = 1;
const ESCAPED_ZERO: u8 = 255;

/// A list of keys in one buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Keys {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Keys {
    /// One key for each of the `rows` rows of `columns`. No columns give empty keys.
    pub fn encode(columns: &[ArrayRef], rows: usize) -> Result<Self> {
        encode::encode(columns, rows)
    }

    /// The columns, of these types, that the keys were made from.
    pub fn decode(&self, types: &[DataType]) -> Result<Vec<ArrayRef>> {
        decode(types, self.iter())
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        let start = if row == 0 { 0 } else { self.ends[row - 1] };
        &self.bytes[start..self.ends[row]]
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|row| self.get(row))
    }

    #[inline]
    pub fn push(&mut self, key: &[u8]) {
        self.bytes.extend_from_slice(key);
        self.ends.push(self.bytes.len());
    }

    /// Flips every bit, which reverses the keys' order. Flip them back before decoding.
    pub fn invert(&mut self) {
        self.bytes.iter_mut().for_each(|byte| *byte = !*byte);
    }
}

fn unsupported(data_type: &DataType) -> Error {
    let name = types::sql_name(data_type);
    Error::invalid(format!("a value of type {name} cannot be used as a key; cast it to another type"))
}

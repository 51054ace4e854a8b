//! Avro's binary encoding, read from bytes that may be anything.
//!
//! Invariant: the work is bounded by the number of bytes, although some values take none.

use apache_avro::Schema;
use apache_avro::schema::{DecimalSchema, InnerDecimalSchema, UuidSchema};

use super::schema::Model;
use crate::format::fault::{Fault, Scope};

type Result<T = ()> = std::result::Result<T, Fault>;

const MAX_NESTING: usize = 200;

pub(super) struct Input<'a> {
    pub rest: &'a [u8],
    /// How many more records and elements there may be.
    allowance: usize,
}

#[cold]
pub(super) fn malformed(cause: &str) -> Fault {
    Fault::new(Scope::Record, format!("malformed Avro: {cause}"))
        .advise("check the format, and that the columns and their NOT NULL are those of the writer")
}

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, allowance: bytes.len().saturating_mul(16) + (1 << 16) }
    }

    #[inline]
    pub fn long(&mut self) -> Result<i64> {
        let mut bits = 0_u64;
        for (at, &byte) in self.rest.iter().take(10).enumerate() {
            bits |= u64::from(byte & 0x7F) << (7 * at);
            if byte < 0x80 {
                self.rest = &self.rest[at + 1..];
                return Ok((bits >> 1) as i64 ^ -((bits & 1) as i64));
            }
        }
        Err(malformed("a number does not end"))
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..length).ok_or_else(|| malformed("the record ends too soon"))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N).map(|bytes| std::array::from_fn(|at| bytes[at]))
    }

    /// Bytes that follow their number.
    #[inline]
    pub fn sized(&mut self) -> Result<&'a [u8]> {
        let length = self.long()?;
        self.take(length.try_into().map_err(|_| malformed("a length is negative"))?)
    }

    /// The bytes of any value that is made of them, and `None` for the others.
    #[inline]
    pub fn bytes(&mut self, schema: &Schema) -> Result<Option<&'a [u8]>> {
        let bytes = match schema {
            Schema::Fixed(fixed)
            | Schema::Duration(fixed)
            | Schema::Uuid(UuidSchema::Fixed(fixed))
            | Schema::Decimal(DecimalSchema { inner: InnerDecimalSchema::Fixed(fixed), .. }) => {
                self.take(fixed.size)
            }
            Schema::String | Schema::Bytes | Schema::Uuid(_) | Schema::Decimal(_) | Schema::BigDecimal => {
                self.sized()
            }
            _ => return Ok(None),
        };
        bytes.map(Some)
    }

    #[inline]
    pub fn choose<'c, T>(&mut self, choices: &'c [T]) -> Result<&'c T> {
        let chosen = usize::try_from(self.long()?).ok().and_then(|index| choices.get(index));
        chosen.ok_or_else(|| malformed("a union or an enum has no such member"))
    }

    /// The type of the value that follows, which is neither a union nor a name.
    #[inline]
    pub fn actual<'m>(&mut self, model: &'m Model, schema: &'m Schema) -> Result<&'m Schema> {
        let schema = if let Schema::Union(union) = schema { self.choose(union.variants())? } else { schema };
        Ok(model.resolve(schema))
    }

    pub fn spend(&mut self) -> Result {
        self.allowance =
            self.allowance.checked_sub(1).ok_or_else(|| malformed("it has too many empty values"))?;
        Ok(())
    }

    /// Calls `read` for each element of an array or a map.
    pub fn each(&mut self, mut read: impl FnMut(&mut Self) -> Result) -> Result {
        loop {
            let count = self.long()?;
            match count {
                0 => return Ok(()),
                ..0 => _ = self.long()?,
                1.. => {}
            }
            (0..count.unsigned_abs()).try_for_each(|_| self.spend().and_then(|()| read(self)))?;
        }
    }

    pub fn skip(&mut self, model: &Model, schema: &Schema, depth: usize) -> Result {
        if depth == MAX_NESTING {
            return Err(malformed("it nests deeper than the limit of 200 levels"));
        }
        match self.actual(model, schema)? {
            Schema::Null => Ok(()),
            Schema::Boolean => self.take(1).map(drop),
            Schema::Float => self.take(4).map(drop),
            Schema::Double => self.take(8).map(drop),
            Schema::Array(array) => self.each(|input| input.skip(model, &array.items, depth + 1)),
            Schema::Map(map) => {
                self.each(|input| input.sized().and_then(|_| input.skip(model, &map.types, depth + 1)))
            }
            Schema::Record(record) => {
                self.spend()?;
                record.fields.iter().try_for_each(|field| self.skip(model, &field.schema, depth + 1))
            }
            other if self.bytes(other)?.is_some() => Ok(()),
            _ => self.long().map(drop),
        }
    }

    /// Refuses whatever follows the record, which means that it was written with another schema.
    pub fn finish(&self) -> Result {
        if self.rest.is_empty() { Ok(()) } else { Err(malformed("bytes follow the end of the record")) }
    }
}

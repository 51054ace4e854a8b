//! Keys to columns, a column at a time. Bytes that are not a key of the given types are an error.

use std::sync::Arc;

use arrow::array::{
    ArrayData, ArrayRef, AsArray, BinaryArray, BooleanArray, ListArray, MapArray, NullArray,
    NullBufferBuilder, StringArray, StructArray, make_array,
};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Fields};

use super::fixed::{Fixed, with_fixed};
use super::{END, ESCAPED_ZERO, NULL, PRESENT, unsupported};
use crate::{Error, Result};

/// The columns, of these types, that `keys` were made from.
pub fn decode<'a>(types: &[DataType], keys: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
    let mut cursors: Vec<_> = keys.into_iter().collect();
    let columns = types.iter().map(|data_type| column(data_type, &mut cursors)).collect::<Result<_>>()?;
    if cursors.iter().any(|rest| !rest.is_empty()) {
        return Err(malformed());
    }
    Ok(columns)
}

/// Takes one value of type BYTES from the front of `key`, and appends it to `bytes`.
pub fn decode_bytes(key: &mut &[u8], bytes: &mut Vec<u8>) -> Result<()> {
    if take(key)? == [PRESENT] {
        string(key, |piece| bytes.extend_from_slice(piece))
    } else {
        Err(malformed())
    }
}

/// Takes one value from the front of each cursor.
fn column(data_type: &DataType, cursors: &mut [&[u8]]) -> Result<ArrayRef> {
    Ok(match data_type {
        DataType::Null => {
            each_value(cursors, |_| Ok(()))?;
            Arc::new(NullArray::new(cursors.len()))
        }
        DataType::Boolean => {
            let mut values = Vec::with_capacity(cursors.len());
            let nulls = each_value(cursors, |cursor| {
                values.push(cursor.map_or(Ok(false), flag)?);
                Ok(())
            })?;
            Arc::new(BooleanArray::new(values.into(), nulls))
        }
        DataType::Binary => Arc::new(strings(cursors)?),
        DataType::Utf8 => Arc::new(StringArray::try_from_binary(strings(cursors)?).map_err(|_| malformed())?),
        DataType::Struct(fields) => rows(fields, cursors)?,
        DataType::List(field) => {
            let (offsets, elements, nulls) = lists(field.data_type(), cursors)?;
            Arc::new(ListArray::try_new(field.clone(), offsets, elements, nulls)?)
        }
        DataType::Map(field, sorted) => {
            let (offsets, entries, nulls) = lists(field.data_type(), cursors)?;
            Arc::new(MapArray::try_new(field.clone(), offsets, entries.as_struct().clone(), nulls, *sorted)?)
        }
        other => with_fixed!(other, fixed(other, cursors), Err(unsupported(other)))?,
    })
}

/// Takes each cursor's NULL marker, and hands `read` the cursor if a value follows.
fn each_value<'a>(
    cursors: &mut [&'a [u8]],
    mut read: impl FnMut(Option<&mut &'a [u8]>) -> Result<()>,
) -> Result<Option<NullBuffer>> {
    let mut nulls = NullBufferBuilder::new(cursors.len());
    for cursor in cursors {
        let present = flag(cursor)?;
        nulls.append(present);
        read(present.then_some(cursor))?;
    }
    Ok(nulls.finish())
}

fn fixed<T: Fixed<N>, const N: usize>(data_type: &DataType, cursors: &mut [&[u8]]) -> Result<ArrayRef> {
    let mut values = Vec::with_capacity(cursors.len());
    let nulls = each_value(cursors, |cursor| {
        values.push(cursor.map_or(Ok(T::default()), |cursor| take(cursor).map(T::from_key))?);
        Ok(())
    })?;
    let data = ArrayData::builder(data_type.clone()).len(values.len()).nulls(nulls);
    Ok(make_array(data.add_buffer(Buffer::from_vec(values)).build()?))
}

fn strings(cursors: &mut [&[u8]]) -> Result<BinaryArray> {
    let (mut bytes, mut offsets) = (Vec::new(), vec![0]);
    let nulls = each_value(cursors, |cursor| {
        if let Some(cursor) = cursor {
            string(cursor, |piece| bytes.extend_from_slice(piece))?;
        }
        offsets.push(offset(bytes.len())?);
        Ok(())
    })?;
    Ok(BinaryArray::try_new(OffsetBuffer::new(offsets.into()), Buffer::from_vec(bytes), nulls)?)
}

fn string(cursor: &mut &[u8], mut piece: impl FnMut(&[u8])) -> Result<()> {
    loop {
        let (text, rest) = cursor.split_at(cursor.iter().position(|&byte| byte == 0).ok_or_else(malformed)?);
        piece(text);
        *cursor = rest;
        match take(cursor)? {
            [_, END] => return Ok(()),
            [_, ESCAPED_ZERO] => piece(&[0]),
            _ => return Err(malformed()),
        }
    }
}

fn rows(fields: &Fields, cursors: &mut [&[u8]]) -> Result<ArrayRef> {
    let all_null = vec![NULL; fields.len()];
    let mut values = Vec::with_capacity(cursors.len());
    let nulls = each_value(cursors, |cursor| {
        let Some(cursor) = cursor else {
            values.push(&all_null[..]);
            return Ok(());
        };
        values.push(*cursor);
        fields.iter().try_for_each(|field| skip(field.data_type(), cursor))
    })?;
    let columns = fields.iter().map(|field| column(field.data_type(), &mut values)).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, cursors.len())?))
}

fn lists(
    element: &DataType,
    cursors: &mut [&[u8]],
) -> Result<(OffsetBuffer<i32>, ArrayRef, Option<NullBuffer>)> {
    let (mut elements, mut offsets) = (Vec::new(), vec![0]);
    let nulls = each_value(cursors, |cursor| {
        if let Some(cursor) = cursor {
            while flag(cursor)? {
                elements.push(*cursor);
                skip(element, cursor)?;
            }
        }
        offsets.push(offset(elements.len())?);
        Ok(())
    })?;
    Ok((OffsetBuffer::new(offsets.into()), column(element, &mut elements)?, nulls))
}

/// Moves the cursor past one value.
fn skip(data_type: &DataType, cursor: &mut &[u8]) -> Result<()> {
    if !flag(cursor)? {
        return Ok(());
    }
    match data_type {
        DataType::Boolean => flag(cursor).map(drop),
        DataType::Utf8 | DataType::Binary => string(cursor, |_| {}),
        DataType::Struct(fields) => fields.iter().try_for_each(|field| skip(field.data_type(), cursor)),
        DataType::List(element) | DataType::Map(element, _) => {
            while flag(cursor)? {
                skip(element.data_type(), cursor)?;
            }
            Ok(())
        }
        other => {
            let width = other.primitive_width().ok_or_else(malformed)?;
            cursor.split_off(..width).map(drop).ok_or_else(malformed)
        }
    }
}

/// Takes a byte that is 0 or 1.
#[inline]
fn flag(cursor: &mut &[u8]) -> Result<bool> {
    match take(cursor)? {
        [NULL] => Ok(false),
        [PRESENT] => Ok(true),
        _ => Err(malformed()),
    }
}

#[inline]
fn take<const N: usize>(cursor: &mut &[u8]) -> Result<[u8; N]> {
    let (bytes, rest) = cursor.split_first_chunk().ok_or_else(malformed)?;
    *cursor = rest;
    Ok(*bytes)
}

fn offset(length: usize) -> Result<i32> {
    length.try_into().map_err(|_| Error::invalid("the keys of one batch exceed 2 GiB; use shorter keys"))
}

#[cold]
fn malformed() -> Error {
    Error::damaged("a stored key does not match its column types; restore from an earlier checkpoint")
}

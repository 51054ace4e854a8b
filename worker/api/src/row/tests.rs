use std::collections::BTreeMap;
use std::net::IpAddr;
use std::num::NonZeroU32;
use std::sync::Arc;

use arrow::array::{Decimal128Array, Int32Array, Int64Array, TimestampNanosecondArray};
use arrow::datatypes::DataType;
use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime, Utc};
use serde::Deserialize;
use weir_dataflow::types::{sql_name, timestamp};

use super::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Size {
    Small,
    Large,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
struct Email(String);

impl TryFrom<String> for Email {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.contains('@') { Ok(Self(text)) } else { Err("no @") }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Buyer {
    email: Email,
    #[serde(alias = "a", alias = "z")]
    level: u8,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Everything {
    id: NonZeroU32,
    size: Size,
    buyer: Option<Buyer>,
    tags: Vec<Option<String>>,
    prices: BTreeMap<String, (f32, bool)>,
    body: Vec<u8>,
    host: IpAddr,
    day: NaiveDate,
    time: NaiveTime,
    wall: NaiveDateTime,
    at: Option<DateTime<Utc>>,
}

fn described<T: DeserializeOwned>() -> String {
    let show = |it: &Field| {
        format!("{} {}{}", it.name(), sql_name(it.data_type()), if it.is_nullable() { "?" } else { "" })
    };
    match RowType::<T>::new() {
        Ok(row) => Vec::from_iter(row.declared().iter().map(show)).join(", "),
        Err(error) => error.message.split_once(": ").unwrap().1.to_owned(),
    }
}

fn read<T: DeserializeOwned>(column: impl Array + 'static) -> Result<Vec<T>> {
    let (fields, rows) = (vec![Field::new("f0", column.data_type().clone(), true)], column.len());
    RowType::<T>::new()?.reader(&fields.into(), Origin::Query)?.read(&[Arc::new(column)], rows)
}

#[test]
fn a_type_gives_its_columns() {
    assert_eq!(
        described::<Everything>(),
        "id BIGINT, size STRING, buyer ROW<email STRING, level SMALLINT>?, tags ARRAY<STRING>, \
         prices MAP<STRING, ROW<f0 FLOAT, f1 BOOLEAN>>, body BYTES, host STRING, day DATE, time TIME, \
         wall TIMESTAMP(6), at TIMESTAMP_LTZ(6)?"
    );
    assert_eq!(described::<(i16, Option<f64>)>(), "f0 SMALLINT, f1 DOUBLE?");
    assert_eq!(described::<String>(), "f0 STRING");
}

#[test]
fn a_type_without_columns_is_refused_by_its_field() {
    #[derive(Deserialize)]
    struct Tree {
        _below: Vec<Tree>,
    }
    assert_eq!(described::<Tree>(), "it holds itself, or is more than 32 levels deep");
    assert_eq!(described::<(i8, char)>(), "`f1` is a char, which SQL lacks; use a String");
    assert_eq!(
        described::<(Change<i8>,)>(),
        "`f0` is an enum whose variants hold data; use a struct of Options"
    );
}

#[test]
fn values_come_back_as_they_were_from_any_slice() {
    let at = DateTime::from_timestamp_micros(1_700_000_000_123_456).unwrap();
    let full = Everything {
        id: NonZeroU32::MAX,
        size: Size::Large,
        buyer: Some(Buyer { email: Email("a@b".into()), level: 255 }),
        tags: vec![Some("x".into()), None],
        prices: BTreeMap::from([("lamp".into(), (1.5, true))]),
        body: vec![0, 255],
        host: "::1".parse().unwrap(),
        day: at.date_naive(),
        time: NaiveTime::from_hms_milli_opt(1, 2, 3, 4).unwrap(),
        wall: at.naive_utc(),
        at: Some(at),
    };
    let values = [Everything { buyer: None, at: None, tags: Vec::new(), ..full.clone() }, full];
    let row = RowType::<Everything>::new().unwrap();
    let fields = Fields::from(row.columns());
    let columns = row.writer(&fields).unwrap().write(&values).unwrap();
    assert!(columns.iter().zip(&fields).all(|(column, field)| column.data_type() == field.data_type()));
    let reader = row.reader(&fields, Origin::Query).unwrap();
    assert_eq!(reader.read(&columns, 2).unwrap(), values);
    let last = Vec::from_iter(columns.iter().map(|column| column.slice(1, 1)));
    assert_eq!(reader.read(&last, 1).unwrap(), values[1..]);
}

#[test]
fn a_column_is_read_as_any_type_that_holds_it() {
    assert_eq!(read::<i64>(Int32Array::from(vec![7])), Ok(vec![7]));
    let prices = Decimal128Array::from(vec![29]).with_precision_and_scale(4, 2).unwrap();
    assert_eq!(read::<f64>(prices.clone()), Ok(vec![0.29]));
    assert_eq!(read::<String>(prices), Ok(vec!["0.29".into()]));
    let nanos = TimestampNanosecondArray::from(vec![1]).with_data_type(timestamp(9, true));
    assert_eq!(read::<DateTime<Utc>>(nanos), Ok(vec![DateTime::from_timestamp_nanos(1)]));

    let refusal = read::<i32>(Int64Array::from(vec![7])).unwrap_err().message;
    assert_eq!(refusal, "`i32`: column `f0` is BIGINT, but its Rust type stands for INT; change either");
    let refusal = read::<Vec<i32>>(arrow::array::NullArray::new(1)).unwrap_err().message;
    assert!(refusal.ends_with("column `f0` is NULL; make its field an Option"), "{refusal}");
}

#[test]
fn a_declared_column_rounds_a_double_and_refuses_an_overflow() {
    let fields = Fields::from(vec![Field::new("f0", DataType::Decimal128(4, 2), true)]);
    let writer = RowType::<f64>::new().unwrap().writer(&fields).unwrap();
    let expected = Decimal128Array::from(vec![29]).with_precision_and_scale(4, 2).unwrap();
    assert_eq!(writer.write(&[0.29]).unwrap()[0].as_ref(), &expected as &dyn Array);
    assert!(writer.write(&[100.0]).unwrap_err().message.contains("column `f0`"));
}

#[test]
fn a_fraction_is_not_cut_off() {
    let fields = Fields::from(vec![Field::new("f0", DataType::Int32, true)]);
    let writer = RowType::<f64>::new().unwrap().writer(&fields).unwrap();
    assert!(writer.write(&[2.0]).is_ok() && writer.write(&[1.9]).is_err());
}

#[test]
fn an_inner_null_needs_an_option() {
    fn column<T: Serialize + DeserializeOwned>(value: T) -> ArrayRef {
        let row = RowType::<(T,)>::new().unwrap();
        row.writer(&row.columns().into()).unwrap().write(&[(value,)]).unwrap().remove(0)
    }
    let refused = |failure: Error, fault: &str| {
        let message = failure.message;
        assert!(message.contains("column `f0`"), "{message}");
        assert!(message.ends_with(&format!("{fault} is NULL; make its type an Option")), "{message}");
    };

    let lists = vec![Some(vec![1]), None];
    assert_eq!(read(column(lists.clone())), Ok(vec![lists.clone()]));
    refused(read::<Vec<Vec<i32>>>(column(lists)).unwrap_err(), "an element");
    refused(read::<Vec<f64>>(column(vec![Some(1.5), None])).unwrap_err(), "an element");
    refused(read::<BTreeMap<i32, i32>>(column(BTreeMap::from([(1, None::<i32>)]))).unwrap_err(), "`value`");
    refused(read::<Option<(i32, i32)>>(column((1, None::<i32>))).unwrap_err(), "`f1`");
    assert_eq!(read::<Option<(i32, i32)>>(column(None::<(i32, Option<i32>)>)), Ok(vec![None]));
}

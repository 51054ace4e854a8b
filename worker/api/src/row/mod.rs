//! Rust values as rows of Arrow columns, and back.
//!
//! A struct's fields are columns of their names, a tuple's are `f0`, `f1` and so on, and any other type is
//! the one column `f0`. [`trace`] finds a type's [`shape`], and serde_arrow moves the values.
//!
//! Invariant: a column that cannot hold its field is refused when a [`Reader`] or a [`Writer`] is made. Only
//! what depends on a value, such as a NULL for a field that is no `Option`, fails later.

mod batches;
mod change;
mod convert;
mod shape;
mod sql_type;
#[cfg(test)]
mod tests;
mod trace;

use std::any::type_name;
use std::fmt::Display;
use std::marker::PhantomData;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::{Field, FieldRef, Fields};
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde_arrow::{ArrayBuilder, Deserializer};
use weir_dataflow::{Error, Result};

pub(crate) use self::batches::Envelope;
pub use self::change::Change;
use self::convert::convert;
pub(crate) use self::shape::Origin;
use self::shape::{Kind, Shape, carriers};
pub use self::sql_type::SqlType;

/// The columns of `T`.
pub(crate) struct RowType<T> {
    fields: Vec<(String, Shape)>,
    form: Form,
    of: PhantomData<fn(T) -> T>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Struct,
    Tuple,
    Lone,
}

impl<T: DeserializeOwned> RowType<T> {
    pub fn new() -> Result<Self> {
        Self::spreading(|_| true)
    }

    /// Only a tuple is several columns, and `()` is none.
    #[cfg(feature = "sql")]
    pub fn of_arguments() -> Result<Self> {
        if type_name::<T>() == type_name::<()>() {
            return Ok(Self { fields: Vec::new(), form: Form::Tuple, of: PhantomData });
        }
        Self::spreading(|form| form == Form::Tuple)
    }

    /// One column, whatever `T` is.
    #[cfg(feature = "sql")]
    pub fn of_value() -> Result<Self> {
        Self::spreading(|_| false)
    }

    fn spreading(spreads: impl Fn(Form) -> bool) -> Result<Self> {
        let shape = trace::shape_of::<T>()
            .map_err(|why| Error::invalid(format!("`{}` cannot be a row: {why}", type_name::<T>())))?;
        let (fields, form) = match shape {
            Shape { kind: Kind::Struct(fields), optional: false } if spreads(Form::Struct) => {
                (fields, Form::Struct)
            }
            Shape { kind: Kind::Tuple(fields), optional: false } if spreads(Form::Tuple) => {
                (fields, Form::Tuple)
            }
            lone => (vec![("f0".into(), lone)], Form::Lone),
        };
        Ok(Self { fields, form, of: PhantomData })
    }
}

impl<T> RowType<T> {
    /// Whether its columns have names of their own.
    #[cfg(feature = "sql")]
    pub fn is_struct(&self) -> bool {
        self.form == Form::Struct
    }

    /// As batches hold them.
    pub fn columns(&self) -> Vec<Field> {
        self.fields.iter().map(|(name, shape)| Field::new(name, shape.data_type(), true)).collect()
    }

    /// The same, but only an `Option` is nullable, at any depth.
    pub fn declared(&self) -> Vec<Field> {
        self.fields.iter().map(|(name, shape)| shape.declared(name)).collect()
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        self.fields.iter().position(|(known, _)| known == name).ok_or_else(|| {
            let known = Vec::from_iter(self.fields.iter().map(|(name, _)| name.as_str())).join(", ");
            Error::invalid(format!("`{}` has no field `{name}`; it has: {known}", type_name::<T>()))
        })
    }

    /// Each field is read from the one of the `columns` that has its name.
    pub fn reader(&self, columns: &Fields, origin: Origin) -> Result<Reader<T>> {
        let carriers = carriers(&self.fields, columns, origin, "").map_err(about::<T>)?;
        let position = |field: &FieldRef| {
            let missing = || about::<T>(format!("there is no column `{}`", field.name()));
            columns.find(field.name()).map(|(position, _)| position).ok_or_else(missing)
        };
        let positions = carriers.iter().map(position).collect::<Result<_>>()?;
        Ok(Reader { carriers, positions, form: self.form, of: PhantomData })
    }

    /// Each of the `columns` is written from the field of its name.
    pub fn writer(&self, columns: &Fields) -> Result<Writer<T>> {
        let mut fields = self.fields.clone();
        // serde_arrow passes over the fields of a struct that it has no column for.
        fields.retain(|(name, _)| self.form != Form::Struct || columns.find(name).is_some());
        let carriers = carriers(&fields, columns, Origin::Declared, "").map_err(about::<T>)?;
        let position = |column: &FieldRef| {
            self.position(column.name())?;
            Ok(carriers.find(column.name()).map_or(0, |(position, _)| position))
        };
        let positions = columns.iter().map(position).collect::<Result<_>>()?;
        Ok(Writer { carriers, positions, columns: columns.clone(), form: self.form, of: PhantomData })
    }
}

pub(crate) struct Reader<T> {
    carriers: Fields,
    /// The column of each carrier.
    positions: Vec<usize>,
    form: Form,
    of: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Reader<T> {
    pub fn read(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<T>> {
        if let Some((field, _)) = self.required(columns).find(|(_, column)| column.logical_null_count() > 0) {
            let name = field.name();
            return Err(about::<T>(format!("column `{name}` is NULL; make its field an Option")));
        }
        self.read_rows(columns, 0..rows)
    }

    /// Tells the rows that have a value for each field that is no `Option`.
    #[cfg(feature = "sql")]
    pub fn is_complete(&self, columns: &[ArrayRef]) -> impl Fn(usize) -> bool + use<T> {
        let nulls = Vec::from_iter(self.required(columns).filter_map(|(_, column)| column.logical_nulls()));
        move |row| nulls.iter().all(|nulls| nulls.is_valid(row))
    }

    /// The `rows` are complete.
    pub fn read_rows(&self, columns: &[ArrayRef], rows: impl Iterator<Item = usize>) -> Result<Vec<T>> {
        if self.carriers.is_empty() {
            return rows.map(|_| T::deserialize(().into_deserializer()).map_err(moving::<T>)).collect();
        }
        let arrays = converted::<T>(columns, &self.positions, &self.carriers)?;
        let all = Deserializer::from_arrow(&self.carriers, &arrays).map_err(moving::<T>)?;
        let values = rows.filter_map(|row| all.get(row)).map(|row| match self.form {
            Form::Lone => serde::Deserialize::deserialize(row).map(|(value,)| value),
            Form::Struct | Form::Tuple => T::deserialize(row),
        });
        values.collect::<Result<_, _>>().map_err(moving::<T>)
    }

    fn required<'a>(&'a self, columns: &'a [ArrayRef]) -> impl Iterator<Item = (&'a FieldRef, &'a ArrayRef)> {
        let all = self.carriers.iter().zip(self.positions.iter().map(|&position| &columns[position]));
        all.filter(|(field, _)| !field.is_nullable())
    }
}

pub(crate) struct Writer<T> {
    carriers: Fields,
    /// The carrier of each column.
    positions: Vec<usize>,
    columns: Fields,
    form: Form,
    of: PhantomData<fn(T)>,
}

impl<T: Serialize> Writer<T> {
    pub fn write<'a>(&self, values: impl IntoIterator<Item = &'a T>) -> Result<Vec<ArrayRef>>
    where
        T: 'a,
    {
        if self.columns.is_empty() {
            return Ok(Vec::new());
        }
        let (mut builder, mut values) =
            (ArrayBuilder::from_arrow(&self.carriers).map_err(moving::<T>)?, values.into_iter());
        builder.reserve(values.size_hint().0);
        let pushed = values.try_for_each(|value| match self.form {
            Form::Lone => builder.push((value,)),
            Form::Struct | Form::Tuple => builder.push(value),
        });
        let arrays = pushed.and_then(|()| builder.into_arrow()).map_err(moving::<T>)?;
        converted::<T>(&arrays, &self.positions, &self.columns)
    }
}

/// The `arrays` at `positions`, as the `fields`.
fn converted<T>(arrays: &[ArrayRef], positions: &[usize], fields: &Fields) -> Result<Vec<ArrayRef>> {
    let one = |(&position, field): (&usize, &FieldRef)| {
        convert(&arrays[position], field.data_type())
            .map_err(|error| about::<T>(format!("column `{}`: {error}", field.name())))
    };
    positions.iter().zip(fields).map(one).collect()
}

fn about<T>(fault: impl Display) -> Error {
    Error::invalid(format!("`{}`: {fault}", type_name::<T>()))
}

fn moving<T>(error: serde_arrow::Error) -> Error {
    about::<T>(error.to_string().trim_start_matches("Error: "))
}

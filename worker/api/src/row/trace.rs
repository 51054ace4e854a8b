//! Finds the [`Shape`] of a type by letting it deserialise itself from made-up values.
//!
//! A pass ends at the first value that the type rejects, so there are several, and each learns one thing: the
//! sort of text that a field takes, an alias, or that no value suits a field. That is how a date, which is
//! only text to serde, is told from a string.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::marker::PhantomData;

use arrow::datatypes::{DataType, TimeUnit};
use serde::de::value::StrDeserializer;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, Visitor};
use weir_dataflow::types::timestamp;

use super::shape::{Kind, Shape};

/// Types inside one another.
const MAX_DEPTH: usize = 32;

/// Texts in the order in which they are offered. A type that takes none before the dates is temporal.
const TEXTS: [&str; 10] = [
    "a",
    "1",
    "00000000-0000-0000-0000-000000000000",
    "127.0.0.1",
    "http://a/",
    "2000-01-01",
    "00:00:00",
    "2000-01-01T00:00:00",
    "2000-01-01T00:00:00Z",
    "",
];

fn type_of_text(index: usize) -> DataType {
    match TEXTS[index] {
        "2000-01-01" => DataType::Date32,
        "00:00:00" => DataType::Time32(TimeUnit::Millisecond),
        text if text.starts_with("2000") => timestamp(6, text.ends_with('Z')),
        _ => DataType::Utf8,
    }
}

pub fn shape_of<T: DeserializeOwned>() -> Result<Shape, String> {
    let mut lessons = Lessons::default();
    loop {
        match (lessons.trace(PhantomData::<T>, "", 0), std::mem::take(&mut lessons.is_new)) {
            ((Err(Stop::Refused(why)), _), _) => return Err(why),
            (_, true) => {}
            ((_, Some(shape)), false) => return Ok(shape),
            ((outcome, None), false) => {
                let why = outcome.err().map_or("it reads no value".into(), |stop| stop.to_string());
                return Err(format!("its columns cannot be found by trying values on it: {why}"));
            }
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Rejected(String),
    #[error("the field `{0}` came twice")]
    Twice(&'static str),
}

impl de::Error for Stop {
    fn custom<T: Display>(message: T) -> Self {
        Self::Rejected(message.to_string())
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::Twice(field)
    }
}

/// What earlier passes found, by the path of the value.
#[derive(Default)]
struct Lessons {
    /// Which text or variant to offer.
    choices: HashMap<String, usize>,
    aliases: HashSet<String>,
    /// Fields that took no value. They are left out from then on.
    choosy: HashMap<String, Shape>,
    /// The path that was last offered a text.
    last_text: Option<String>,
    /// This pass has found something, so there must be another.
    is_new: bool,
}

impl Lessons {
    /// A shape is returned once it is whole, even if the value was rejected.
    fn trace<'de, S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
        path: &str,
        depth: usize,
    ) -> (Result<S::Value, Stop>, Option<Shape>) {
        let mut shape = None;
        let value = seed.deserialize(Tracer { lessons: self, path, depth, shape: &mut shape });
        if value.is_err() && !self.is_new && self.last_text.as_deref() == Some(path) {
            self.offer_next(path, TEXTS.len());
        }
        (value, shape)
    }

    fn choice(&self, path: &str) -> usize {
        self.choices.get(path).copied().unwrap_or(0)
    }

    fn offer_next(&mut self, path: &str, count: usize) {
        let next = self.choice(path) + 1;
        if next < count {
            self.choices.insert(path.into(), next);
            self.is_new = true;
        }
    }
}

struct Tracer<'a> {
    lessons: &'a mut Lessons,
    path: &'a str,
    depth: usize,
    shape: &'a mut Option<Shape>,
}

impl Tracer<'_> {
    fn refuse<T>(&self, fault: &str) -> Result<T, Stop> {
        let subject = if self.path.is_empty() { "it".into() } else { format!("`{}`", &self.path[1..]) };
        Err(Stop::Refused(format!("{subject} {fault}")))
    }

    fn found(&mut self, kind: Option<Kind>) {
        *self.shape = kind.map(Shape::required);
    }

    fn parts(&mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Result<Parts<'_>, Stop> {
        self.descend()?;
        let mut ahead = Vec::from_iter(names.into_iter().map(Into::into));
        ahead.retain(|name| !self.lessons.aliases.contains(&format!("{}.{name}", self.path)));
        ahead.reverse();
        Ok(Parts { lessons: self.lessons, path: self.path, depth: self.depth, ahead, done: Vec::new() })
    }

    fn descend(&mut self) -> Result<(), Stop> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Stop::Refused(format!("it holds itself, or is more than {MAX_DEPTH} levels deep")));
        }
        Ok(())
    }
}

macro_rules! scalars {
    ($($method:ident $visit:ident $value:expr => $kind:expr;)*) => {$(
        fn $method<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
            self.found(Some($kind));
            visitor.$visit($value)
        }
    )*};
}

macro_rules! refused {
    ($($method:ident $fault:literal;)*) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Stop> {
            self.refuse($fault)
        }
    )*};
}

impl<'de> Deserializer<'de> for Tracer<'_> {
    type Error = Stop;

    scalars! {
        deserialize_bool visit_bool false => Kind::Scalar(DataType::Boolean);
        deserialize_i8 visit_i8 1 => Kind::Scalar(DataType::Int8);
        deserialize_i16 visit_i16 1 => Kind::Scalar(DataType::Int16);
        deserialize_i32 visit_i32 1 => Kind::Scalar(DataType::Int32);
        deserialize_i64 visit_i64 1 => Kind::Scalar(DataType::Int64);
        deserialize_u8 visit_u8 1 => Kind::Byte;
        deserialize_u16 visit_u16 1 => Kind::Scalar(DataType::Int32);
        deserialize_u32 visit_u32 1 => Kind::Scalar(DataType::Int64);
        deserialize_u64 visit_u64 1 => Kind::Scalar(DataType::Int64);
        deserialize_f32 visit_f32 1.0 => Kind::Scalar(DataType::Float32);
        deserialize_f64 visit_f64 1.0 => Kind::Scalar(DataType::Float64);
        deserialize_bytes visit_bytes &[] => Kind::Scalar(DataType::Binary);
        deserialize_byte_buf visit_bytes &[] => Kind::Scalar(DataType::Binary);
    }

    refused! {
        deserialize_any "takes values of any type, and a column has one; use a plain struct or scalar";
        deserialize_ignored_any "takes values of any type, and a column has one; use a plain struct or scalar";
        deserialize_identifier "belongs to a struct with #[serde(flatten)], whose fields are unknown; nest it";
        deserialize_char "is a char, which SQL lacks; use a String";
        deserialize_i128 "has 128 bits, which SQL's integers lack; use an i64 or a String";
        deserialize_u128 "has 128 bits, which SQL's integers lack; use an i64 or a String";
        deserialize_unit "holds no value; mark it with #[serde(skip)]";
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Stop> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_str<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
        let choice = self.lessons.choice(self.path);
        self.lessons.last_text = Some(self.path.into());
        self.found(Some(Kind::Scalar(type_of_text(choice))));
        visitor.visit_str(TEXTS[choice])
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Stop> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
        self.descend()?;
        let Self { lessons, path, depth, shape } = self;
        let value = visitor.visit_some(Tracer { lessons, path, depth, shape: &mut *shape });
        shape.iter_mut().for_each(|shape| shape.optional = true);
        value
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(mut self, _: &str, visitor: V) -> Result<V::Value, Stop> {
        self.descend()?;
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
        let mut parts = self.parts(["element"])?;
        let value = visitor.visit_seq(&mut parts);
        let kind = parts.whole().and_then(|mut all| all.pop()).map(|(_, element)| match element {
            Shape { kind: Kind::Byte, optional: false } => Kind::Scalar(DataType::Binary),
            element => Kind::List(element.into()),
        });
        self.found(kind);
        value
    }

    fn deserialize_tuple<V: Visitor<'de>>(mut self, len: usize, visitor: V) -> Result<V::Value, Stop> {
        let mut parts = self.parts((0..len).map(|position| format!("f{position}")))?;
        let value = visitor.visit_seq(&mut parts);
        let kind = parts.whole().map(Kind::Tuple);
        self.found(kind);
        value
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Stop> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(mut self, visitor: V) -> Result<V::Value, Stop> {
        let mut parts = self.parts(["key", "value"])?;
        let value = visitor.visit_map(Entry(&mut parts));
        match parts.whole().as_deref() {
            Some([(_, key), _]) if key.optional => return self.refuse("has keys that may be None"),
            Some([(_, key), (_, value)]) => {
                self.found(Some(Kind::Map(key.clone().into(), value.clone().into())))
            }
            _ => {}
        }
        value
    }

    fn deserialize_struct<V: Visitor<'de>>(
        mut self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        if names.is_empty() {
            return self.refuse("has no fields");
        }
        let mut parts = self.parts(names.iter().copied())?;
        let value = visitor.visit_map(&mut parts);
        if let (Err(Stop::Twice(own)), false) = (&value, parts.lessons.is_new) {
            // A field's names stand together.
            let pair = [parts.ahead.last(), parts.done.last().map(|(name, _)| name)];
            if let Some(alias) = pair.into_iter().flatten().find(|name| name != own) {
                parts.lessons.is_new = parts.lessons.aliases.insert(format!("{}.{alias}", parts.path));
            }
        }
        let kind = parts.whole().map(Kind::Struct);
        self.found(kind);
        value
    }

    fn deserialize_enum<V: Visitor<'de>>(
        mut self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Stop> {
        let Some(variant) = variants.get(self.lessons.choice(self.path)) else {
            return self.refuse("has no variants");
        };
        self.lessons.offer_next(self.path, variants.len());
        self.found(Some(Kind::Scalar(DataType::Utf8)));
        let value = visitor.visit_enum(StrDeserializer::<Stop>::new(variant));
        value.or_else(|_| self.refuse("is an enum whose variants hold data; use a struct of Options"))
    }
}

/// The elements or the fields of one value.
struct Parts<'a> {
    lessons: &'a mut Lessons,
    path: &'a str,
    depth: usize,
    /// The next is the last.
    ahead: Vec<String>,
    done: Vec<(String, Shape)>,
}

impl Parts<'_> {
    fn next_path(&self) -> Option<String> {
        Some(format!("{}.{}", self.path, self.ahead.last()?))
    }

    fn next<'de, S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Stop> {
        let path = self.next_path().ok_or_else(|| Stop::Rejected("it reads too many values".into()))?;
        let (value, shape) = self.lessons.trace(seed, &path, self.depth);
        self.done.extend(shape.and_then(|shape| Some((self.ahead.pop()?, shape))));
        value
    }

    fn whole(self) -> Option<Vec<(String, Shape)>> {
        self.ahead.is_empty().then_some(self.done)
    }
}

impl<'de> de::SeqAccess<'de> for Parts<'_> {
    type Error = Stop;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Stop> {
        (!self.ahead.is_empty()).then(|| self.next(seed)).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Parts<'_> {
    type Error = Stop;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Stop> {
        while let Some(shape) = self.next_path().and_then(|path| self.lessons.choosy.get(&path).cloned()) {
            self.done.extend(self.ahead.pop().map(|name| (name, shape)));
        }
        self.ahead.last().map(|name| seed.deserialize(StrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Stop> {
        let (path, known) = (self.next_path().unwrap_or_default(), self.done.len());
        let value = self.next(seed);
        if let (Err(_), false, Some((_, shape))) = (&value, self.lessons.is_new, self.done.get(known)) {
            self.lessons.choosy.insert(path, shape.clone());
            self.lessons.is_new = true;
        }
        value
    }
}

/// The one entry of a map.
struct Entry<'a, 'b>(&'a mut Parts<'b>);

impl<'de> de::MapAccess<'de> for Entry<'_, '_> {
    type Error = Stop;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Stop> {
        de::SeqAccess::next_element_seed(self.0, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Stop> {
        self.0.next(seed)
    }
}

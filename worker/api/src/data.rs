//! What records, keys and state can be, and their bytes.
//!
//! Invariant: a value is MessagePack with the names of its fields, so a struct can gain one. A key is
//! MessagePack without them. Neither ever changes, because checkpoints hold them.

use std::any::type_name;
use std::fmt::Display;
use std::hash::Hash;
use std::io::Write;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use weir_dataflow::{Error, Result, key};

/// A type that can be a record or be kept in state: any owned type with serde's traits and `Clone`.
pub trait Data: Serialize + DeserializeOwned + Clone + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Clone + Send + Sync + 'static> Data for T {}

/// A type that can be a key. Keys are compared by their serialised bytes, so equal keys must serialise alike.
pub trait Key: Data + Eq + Hash {}

impl<T: Data + Eq + Hash> Key for T {}

/// A record of one of two connected streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Either<L, R> {
    /// From the stream on which `connect` was called.
    Left(L),
    /// From the stream that it was given.
    Right(R),
}

pub(crate) fn encode<T: Serialize>(value: &T, out: &mut impl Write) -> Result<()> {
    rmp_serde::encode::write_named(out, value).map_err(unwritable::<T>)
}

pub(crate) fn encoded<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    rmp_serde::to_vec_named(value).map_err(unwritable::<T>)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|cause| {
        Error::invalid(format!(
            "a stored value does not fit `{}`: {cause}; give new fields `#[serde(default)]`, and undo other \
             changes to the type",
            type_name::<T>()
        ))
    })
}

pub(crate) fn encode_key<K: Serialize>(key: &K, out: &mut impl Write) -> Result<()> {
    rmp_serde::encode::write(out, key).map_err(unwritable::<K>)
}

/// Takes a key, as the runtime encodes it, from the front of `stored`.
pub(crate) fn decode_key<K: DeserializeOwned>(stored: &mut &[u8], scratch: &mut Vec<u8>) -> Result<K> {
    scratch.clear();
    key::decode_bytes(stored, scratch)?;
    rmp_serde::from_slice(scratch).map_err(misfit_key::<K>)
}

/// Refuses the bytes of a key unless a `K` still has exactly these, since nothing else would find its state.
pub(crate) fn check_key<K: Key>(bytes: &[u8]) -> Result<()> {
    let mut again = Vec::new();
    encode_key(&rmp_serde::from_slice::<K>(bytes).map_err(misfit_key::<K>)?, &mut again)?;
    if again == bytes { Ok(()) } else { Err(misfit_key::<K>("it is now serialised differently")) }
}

fn misfit_key<K>(cause: impl Display) -> Error {
    Error::invalid(format!(
        "a stored key does not fit `{}`: {cause}; the type of a key cannot change",
        type_name::<K>()
    ))
}

fn unwritable<T>(cause: rmp_serde::encode::Error) -> Error {
    Error::invalid(format!("a `{}` cannot be serialised: {cause}", type_name::<T>()))
}

//! The list of a step's state, which is fixed when the job is built.
//!
//! Invariant: a state's table id is a hash of its name, so it does not depend on the others that are declared.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use weir_dataflow::{OperatorContext, Result, key};
use weir_state::{StateTable, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::{Slot, Table};
use crate::process::Unkeyed;

/// The ids below belong to timers.
const FIRST_TABLE: u16 = 16;
const MOST_STATES: usize = 100;

/// Where a function declares its state. `K` is the type of its keys.
///
/// A name is unique within the step, and consists of letters, digits, spaces, `_`, `-` and `.`.
pub struct States<'a, K = Unkeyed> {
    declarations: &'a mut Declarations,
    pub(super) ttl: Option<Duration>,
    keys: PhantomData<K>,
}

impl<'a, K> States<'a, K> {
    pub(crate) fn new(declarations: &'a mut Declarations) -> Self {
        Self { declarations, ttl: None, keys: PhantomData }
    }

    pub(super) fn declare(&mut self, kind: &'static str, name: &str, open: Open) -> Slot {
        let Declarations { owner, all, .. } = self.declarations;
        all.push(Declaration { kind, name: name.to_owned(), ttl: self.ttl, open });
        Slot { owner: *owner, position: all.len() - 1 }
    }
}

impl<K: crate::Key> States<'_, K> {
    /// Declares keyed state that is gone once `ttl` of processing time has passed since its last change:
    /// `states.expiring(ttl).value("name")`. The elements of a list and the entries of a map expire one by one.
    pub fn expiring(&mut self, ttl: Duration) -> States<'_, K> {
        States { declarations: self.declarations, ttl: Some(ttl), keys: PhantomData }
    }
}

type Open = fn(&Opening) -> Result<Box<dyn Table>>;

struct Declaration {
    kind: &'static str,
    name: String,
    ttl: Option<Duration>,
    open: Open,
}

impl Declaration {
    fn table_id(&self) -> u16 {
        FIRST_TABLE + (xxh3_64(self.name.as_bytes()) % u64::from(u16::MAX - FIRST_TABLE)) as u16
    }
}

/// Refuses the bytes of a stored key that the step's keys cannot have.
pub(crate) type CheckKey = fn(&[u8]) -> Result<()>;

pub(crate) struct Declarations {
    pub owner: u32,
    check_key: CheckKey,
    all: Vec<Declaration>,
}

impl Declarations {
    pub fn new(check_key: CheckKey) -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self { owner: NEXT.fetch_add(1, Ordering::Relaxed), check_key, all: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn check(&self) -> Result<(), String> {
        if self.all.len() > MOST_STATES {
            return Err(format!("a step can declare at most {MOST_STATES} states; use a map"));
        }
        let mut names = HashMap::new();
        for declaration @ Declaration { name, ttl, .. } in &self.all {
            if name.is_empty() || !name.chars().all(|it| it.is_alphanumeric() || " _-.".contains(it)) {
                return Err(format!(
                    "{name:?} cannot name a state; use letters, digits, spaces, `_`, `-` and `.`"
                ));
            }
            if ttl.is_some_and(|ttl| ttl < Duration::from_millis(1)) {
                return Err(format!("state `{name}` would expire at once; give it at least a millisecond"));
            }
            match names.insert(declaration.table_id(), name) {
                Some(other) if other == name => {
                    return Err(format!("two states are named `{name}`; rename one"));
                }
                Some(other) => {
                    return Err(format!("the states `{other}` and `{name}` hash alike; rename the newer"));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Parts of the step's state schema.
    pub fn describe(&self) -> impl Iterator<Item = String> {
        self.all.iter().map(|Declaration { kind, name, .. }| format!("{kind} `{name}`"))
    }

    pub fn open(
        &self,
        context: &OperatorContext,
        bytes_each: usize,
    ) -> Result<Vec<(String, Box<dyn Table>)>> {
        let open = |declaration: &Declaration| {
            let Declaration { name, ttl, open, .. } = declaration;
            let opening = Opening {
                context,
                ttl: *ttl,
                id: declaration.table_id(),
                bytes: bytes_each,
                check_key: self.check_key,
            };
            Ok((name.clone(), open(&opening).map_err(|error| error.at(format!("state `{name}`")))?))
        };
        self.all.iter().map(open).collect()
    }
}

/// What a state needs to start in a task.
pub(super) struct Opening<'a> {
    pub context: &'a OperatorContext,
    ttl: Option<Duration>,
    id: u16,
    bytes: usize,
    check_key: CheckKey,
}

impl Opening<'_> {
    /// The state's table, once a sample of its keys and values has been read and has passed `check`, which
    /// also gets the part.
    pub fn table<V: Value>(&self, check: impl Fn(&[u8], V) -> Result<()>) -> Result<StateTable> {
        let table = StateTable::new(self.context, self.id, self.bytes)?.expiring(self.ttl);
        table.sample(|mut address, value| {
            let mut key = Vec::new();
            key::decode_bytes(&mut address, &mut key)?;
            (self.check_key)(&key).and_then(|()| check(address, value))
        })?;
        Ok(table)
    }
}

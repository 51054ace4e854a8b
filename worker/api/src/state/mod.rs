//! What a [process function](crate::process) keeps across records, checkpoints, restarts and rescales.
//!
//! A function declares its state by name on [`States`], and holds the handles that it gets. Keyed state has a
//! value for each key, and may be far larger than memory. The other kinds belong to a task, and a task may
//! have 16 MiB of them.
//!
//! A stored struct can gain a field that is an `Option` or has `#[serde(default)]`, and can lose any. State
//! that no longer fits its type fails the task with the state's name, at the restore if a sample of it shows
//! that. A step can gain state, but a restore refuses one that has lost some or changed its kind.

mod declare;
mod held;
mod list;
mod map;
mod task;
mod timeline;
mod value;

use std::any::Any;

use bytes::Bytes;
pub use declare::States;
pub(crate) use declare::{CheckKey, Declarations};
pub(crate) use held::{Held, memory_of, take_sized};
pub use list::ListState;
pub use map::MapState;
pub(crate) use task::list_of;
pub use task::{BroadcastState, TaskList};
pub(crate) use timeline::Timeline;
pub use value::{AggregatingState, ReducingState, ValueState};
use weir_dataflow::key::Keys;
use weir_dataflow::{Result, StateList};

/// Where a handle finds its table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    /// Unique to the step that declared it.
    pub owner: u32,
    pub position: usize,
}

/// One state in one task. Keyed state has the first three methods, and task state the last two.
pub(crate) trait Table: Any + Send {
    fn prefetch(&mut self, _keys: &Keys) -> Result<()> {
        Ok(())
    }

    fn trim(&mut self) -> Result<()> {
        Ok(())
    }

    fn write_back(&mut self) -> Result<()> {
        Ok(())
    }

    fn list(&self, _name: &str) -> Result<Option<StateList>> {
        Ok(None)
    }

    fn restore(&mut self, _items: &[Bytes]) -> Result<()> {
        Ok(())
    }
}

/// A handle is `Copy` whatever its state holds, which a derive would not allow.
macro_rules! copy_handle {
    ($handle:ident<$($parameter:ident),+>) => {
        impl<$($parameter),+> Clone for $handle<$($parameter),+> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<$($parameter),+> Copy for $handle<$($parameter),+> {}
    };
}
use copy_handle;

//! State that belongs to a task, and not to a key. It stays in memory.

use std::marker::PhantomData;
use std::sync::Arc;

use bytes::Bytes;
use weir_dataflow::{self as dataflow, StateList};

use super::{Slot, States, Table, copy_handle};
use crate::process::{Broadcasting, Context};
use crate::{Data, Result, data};

impl<K> States<'_, K> {
    /// Declares a list for each task. A rescale deals the items of all lists out evenly among the new tasks.
    pub fn split_list<T: Data>(&mut self, name: &str) -> TaskList<T> {
        TaskList(self.declare("split list", name, |_| Ok(Items::<T>::open(false))), PhantomData)
    }

    /// Declares a list for each task. Every restore gives each task the items of all lists, so
    /// [`on_start`](crate::process::Process::on_start) must drop those that are not the task's own.
    pub fn united_list<T: Data>(&mut self, name: &str) -> TaskList<T> {
        TaskList(self.declare("united list", name, |_| Ok(Items::<T>::open(true))), PhantomData)
    }

    /// Declares a value of which every task has the same, such as a map of rules. It starts as its default.
    pub fn broadcast<T: Data + Default>(&mut self, name: &str) -> BroadcastState<T> {
        let slot = self.declare("broadcast", name, |opening| {
            Ok(Box::new(Shared::<T> { value: Arc::default(), is_stored: opening.context.task.subtask == 0 }))
        });
        BroadcastState(slot, PhantomData)
    }
}

/// A list for each task.
pub struct TaskList<T>(Slot, PhantomData<fn() -> T>);

copy_handle!(TaskList<T>);

impl<T: Data> TaskList<T> {
    /// This task's items. A checkpoint stores what they are at its moment.
    pub fn items<'c, K>(self, ctx: &'c mut Context<K, impl Data>) -> Result<&'c mut Vec<T>> {
        ctx.with_table(self.0, |list: &mut Items<T>, _| Ok(&mut list.items))
    }
}

struct Items<T> {
    items: Vec<T>,
    united: bool,
}

impl<T: Data> Items<T> {
    fn open(united: bool) -> Box<dyn Table> {
        Box::new(Self { items: Vec::new(), united })
    }
}

impl<T: Data> Table for Items<T> {
    fn list(&self, name: &str) -> dataflow::Result<Option<StateList>> {
        list_of(name, self.united, &self.items).map(Some)
    }

    fn restore(&mut self, items: &[Bytes]) -> dataflow::Result<()> {
        self.items = items.iter().map(|item| data::decode(item)).collect::<dataflow::Result<_>>()?;
        Ok(())
    }
}

/// A value that every task has the same of, because only broadcast records change it.
pub struct BroadcastState<T>(Slot, PhantomData<fn() -> T>);

copy_handle!(BroadcastState<T>);

impl<T: Data> BroadcastState<T> {
    /// The value as it is now, without copying it.
    pub fn get<K>(self, ctx: &mut Context<K, impl Data>) -> Result<Arc<T>> {
        ctx.with_table(self.0, |shared: &mut Shared<T>, _| Ok(shared.value.clone()))
    }

    /// The value, to be changed.
    pub fn get_mut<'c>(self, ctx: &'c mut Context<Broadcasting, impl Data>) -> Result<&'c mut T> {
        ctx.with_table(self.0, |shared: &mut Shared<T>, _| Ok(Arc::make_mut(&mut shared.value)))
    }
}

struct Shared<T> {
    value: Arc<T>,
    /// Only the first task's value is.
    is_stored: bool,
}

impl<T: Data> Table for Shared<T> {
    fn list(&self, name: &str) -> dataflow::Result<Option<StateList>> {
        self.is_stored.then(|| list_of(name, true, [&*self.value])).transpose()
    }

    fn restore(&mut self, items: &[Bytes]) -> dataflow::Result<()> {
        items.iter().try_for_each(|item| data::decode(item).map(|value| self.value = Arc::new(value)))
    }
}

pub(crate) fn list_of<'a, T: Data>(
    name: &str,
    united: bool,
    items: impl IntoIterator<Item = &'a T>,
) -> dataflow::Result<StateList> {
    let items = items.into_iter().map(|item| data::encoded(item).map(Bytes::from));
    Ok(StateList { name: name.to_owned(), united, items: items.collect::<dataflow::Result<_>>()? })
}

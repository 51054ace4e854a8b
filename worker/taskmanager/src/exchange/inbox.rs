//! Everything that arrives for one task, and the one place where that task sleeps.
//!
//! Invariant: delivery never waits, since credit already bounds what can arrive. Whatever is delivered
//! after the task last looked ends its next sleep.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Wake;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use weir_dataflow::{Barrier, CheckpointId, EventTime};
use weir_proto::manifest;

use super::{Message, Watermark};

/// What the JobManager tells a task.
#[derive(Clone, Debug)]
pub enum Control {
    Assign { splits: Vec<manifest::Split>, last: bool },
    Follow { watermark: EventTime, idle: bool },
    Align(EventTime),
    Trigger(Barrier),
    Abort(CheckpointId),
}

#[derive(Default)]
pub struct Inbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    controls: VecDeque<Control>,
    channels: Vec<VecDeque<Message>>,
    /// The channel to look at first, so that each gets its turn.
    turn: usize,
    /// The task's waker has fired.
    woken: bool,
    /// Something has happened since the last sleep.
    stirred: bool,
}

impl Inbox {
    /// Returns the new channel's position in this inbox.
    pub(super) fn add_channel(&self) -> usize {
        let channels = &mut self.state.lock().channels;
        channels.push(VecDeque::new());
        channels.len() - 1
    }

    pub(super) fn deliver(&self, channel: usize, message: Message) {
        self.change(|state| {
            let queue = &mut state.channels[channel];
            match (queue.back_mut(), message) {
                // Watermarks need no credit, so they would pile up before a task that is held up. What the
                // final one fires may read the one before it, so that is kept if it is exact.
                (
                    Some(Message::Watermark(last) | Message::Rows { watermark: last, .. }),
                    Message::Watermark(new),
                ) if !(last.exact && new.time == EventTime::END) => {
                    *last = Watermark { exact: last.exact || new.exact, ..new };
                }
                (_, message) => queue.push_back(message),
            }
        });
    }

    pub fn tell(&self, control: Control) {
        self.change(|state| state.controls.push_back(control));
    }

    pub fn take_control(&self) -> Option<Control> {
        self.state.lock().controls.pop_front()
    }

    /// The next message of a channel that is `open`, with that channel's position.
    pub fn take_message(&self, open: impl Fn(usize) -> bool) -> Option<(usize, Message)> {
        let state = &mut *self.state.lock();
        let mut order = (state.turn..state.channels.len()).chain(0..state.turn);
        let channel = order.find(|&channel| !state.channels[channel].is_empty() && open(channel))?;
        state.turn = channel + 1;
        Some((channel, state.channels[channel].pop_front()?))
    }

    /// Whether the task's waker has fired since the last call.
    pub fn take_woken(&self) -> bool {
        std::mem::take(&mut self.state.lock().woken)
    }

    /// May return early.
    pub fn sleep(&self, until: Option<Instant>) {
        let mut state = self.state.lock();
        if !state.stirred {
            match until {
                Some(until) => _ = self.changed.wait_until(&mut state, until),
                None => self.changed.wait(&mut state),
            }
        }
        state.stirred = false;
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        state.stirred = true;
        drop(state);
        self.changed.notify_one();
    }
}

impl Wake for Inbox {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.change(|state| state.woken = true);
    }
}

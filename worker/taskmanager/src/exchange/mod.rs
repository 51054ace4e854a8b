//! Carries rows, watermarks and barriers from task to task.
//!
//! Invariant: a channel joins one sending task to one receiving task and keeps the order of its
//! messages. Only rows need credit, and whatever was sent can always be delivered, so a receiver that
//! stops reading holds up its own senders and nobody else.

mod channel;
mod credit;
mod frame;
mod inbox;
mod link;
mod network;
mod outlet;
mod routes;
mod shelf;
mod shuffle;
mod tls;
mod wiring;

pub use channel::Receiver;
pub use inbox::{Control, Inbox};
pub use network::Network;
pub use outlet::Outlet;
pub use shelf::{Resident, Shelf};
pub use shuffle::{PieceReader, Shuffle};
use weir_dataflow::{Barrier, Batch, EventTime};
pub use wiring::{Placement, Ports, Wiring};

/// Numbers the channels of one deployment, alike on every TaskManager.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ChannelId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Watermark {
    pub time: EventTime,
    /// Late rows may follow, so no later row may overtake this watermark. Otherwise they may: a row
    /// that is ahead of a watermark is treated alike on both sides of it.
    pub exact: bool,
    /// All sources that feed the sender are idle.
    pub idle: bool,
}

impl Watermark {
    pub const START: Self = Self { time: EventTime::START, exact: false, idle: false };
}

#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    Rows {
        batch: Batch,
        /// The credit that the rows took.
        cost: u64,
        /// Takes effect after the rows.
        watermark: Watermark,
    },
    Watermark(Watermark),
    Barrier(Barrier),
    /// Only barriers follow.
    End,
}

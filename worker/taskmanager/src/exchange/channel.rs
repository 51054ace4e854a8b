//! The two ends of a channel, whether it stays in this process or crosses a connection.

use std::sync::Arc;

use weir_dataflow::Result;

use super::credit::{Credit, Debt, Grant};
use super::frame::{Encoder, Frame};
use super::link::Outgoing;
use super::shuffle::LaneWriter;
use super::{ChannelId, Inbox, Message};

pub enum Destination {
    /// Batches move by reference.
    Local {
        inbox: Arc<Inbox>,
        position: usize,
    },
    Remote {
        link: Outgoing,
        channel: ChannelId,
        encoder: Encoder,
    },
    /// Takes only rows, and needs no credit.
    Disk(LaneWriter),
}

pub struct Sender {
    pub credit: Arc<Credit>,
    pub destination: Destination,
}

impl Sender {
    /// Waits only if the message holds rows and the channel has no credit.
    pub fn send(&mut self, message: Message) -> Result<()> {
        if let Message::Rows { batch, cost, .. } = &message
            && !matches!(self.destination, Destination::Disk(_))
        {
            self.credit.spend(*cost, batch.len())?;
        }
        match &mut self.destination {
            Destination::Local { inbox, position } => inbox.deliver(*position, message),
            Destination::Remote { link, channel, encoder } => link.send(match message {
                Message::Rows { batch, cost, watermark } => {
                    Frame::Rows { channel: *channel, body: encoder.encode(&batch)?, cost, watermark }
                }
                Message::Watermark(watermark) => Frame::Watermark(*channel, watermark),
                Message::Barrier(barrier) => Frame::Barrier(*channel, barrier),
                Message::End => Frame::End(*channel),
            }),
            Destination::Disk(lane) => {
                if let Message::Rows { batch, .. } = message {
                    lane.write(&batch)?;
                }
            }
        }
        Ok(())
    }
}

pub enum Origin {
    Local(Arc<Credit>),
    Remote { link: Outgoing, channel: ChannelId },
}

impl Origin {
    fn grant(&self, grant: Grant) {
        match self {
            Self::Local(credit) => credit.grant(grant),
            Self::Remote { link, channel } => link.send(Frame::Credit(*channel, grant)),
        }
    }
}

/// Its messages arrive in the task's [`Inbox`].
pub struct Receiver {
    /// Which input of the task's first node the channel feeds.
    pub input: usize,
    origin: Origin,
    debt: Debt,
}

impl Receiver {
    /// Grants the sender its first credit.
    pub(super) fn open(input: usize, origin: Origin, window: u64) -> Self {
        let (debt, first) = Debt::new(window);
        origin.grant(first);
        Self { input, origin, debt }
    }

    /// Returns the credit of rows that have left the inbox, and lets `window_rows` be in flight.
    pub fn refund(&mut self, cost: u64, rows: usize, window_rows: usize) {
        if let Some(grant) = self.debt.take(cost, rows, window_rows) {
            self.origin.grant(grant);
        }
    }
}

//! The one connection between two TaskManagers, which carries all channels of a region both ways.
//!
//! Invariant: the reader waits for nothing but the socket, so no channel can hold up another.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::timeout;

use super::credit::Credit;
use super::frame::{Decoder, Frame};
use super::network::Stream;
use super::{ChannelId, Inbox, Message};

const PING_AFTER: Duration = Duration::from_secs(5);
/// Finds a broken path between two TaskManagers that can both still reach the JobManager.
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
/// Gathers small frames into one system call. Larger bodies pass it by.
const BUFFER_BYTES: usize = 16 << 10;

/// Takes frames for the peer, also before the connection is made.
#[derive(Clone)]
pub struct Outgoing(UnboundedSender<Frame>);

impl Outgoing {
    pub fn send(&self, frame: Frame) {
        // A link that has ended has failed its tasks already.
        _ = self.0.send(frame);
    }
}

struct Arrival {
    inbox: Arc<Inbox>,
    position: usize,
    decoder: Decoder,
}

#[derive(Default)]
struct Channels {
    arrivals: HashMap<ChannelId, Arrival>,
    credits: HashMap<ChannelId, Arc<Credit>>,
}

pub struct Link {
    outgoing: Outgoing,
    queue: UnboundedReceiver<Frame>,
    channels: Channels,
}

impl Default for Link {
    fn default() -> Self {
        let (outgoing, queue) = unbounded_channel();
        Self { outgoing: Outgoing(outgoing), queue, channels: Channels::default() }
    }
}

impl Link {
    /// Adds a channel whose sender is here.
    pub fn send_on(&mut self, channel: ChannelId, credit: Arc<Credit>) -> Outgoing {
        self.channels.credits.insert(channel, credit);
        self.outgoing.clone()
    }

    /// Adds a channel whose receiver is here.
    pub fn receive_on(&mut self, channel: ChannelId, inbox: Arc<Inbox>, position: usize) -> Outgoing {
        self.channels.arrivals.insert(channel, Arrival { inbox, position, decoder: Decoder::default() });
        self.outgoing.clone()
    }

    /// Runs until the connection fails.
    pub async fn run(mut self, stream: Stream) -> io::Result<Infallible> {
        let (reader, writer) = tokio::io::split(stream);
        tokio::select! {
            failed = read(reader, &mut self.channels) => failed,
            failed = write(writer, &mut self.queue) => failed,
        }
    }
}

async fn write(to: impl AsyncWrite + Unpin, queue: &mut UnboundedReceiver<Frame>) -> io::Result<Infallible> {
    let mut to = BufWriter::with_capacity(BUFFER_BYTES, to);
    loop {
        let frame = timeout(PING_AFTER, queue.recv()).await.ok().flatten().unwrap_or(Frame::Ping);
        frame.write(&mut to).await?;
        if queue.is_empty() {
            to.flush().await?;
        }
    }
}

async fn read(from: impl AsyncRead + Unpin, channels: &mut Channels) -> io::Result<Infallible> {
    let mut from = BufReader::with_capacity(BUFFER_BYTES, from);
    loop {
        channels.dispatch(timeout(SILENCE_LIMIT, Frame::read(&mut from)).await??)?;
    }
}

impl Channels {
    fn dispatch(&mut self, frame: Frame) -> io::Result<()> {
        let (channel, message) = match frame {
            Frame::Ping => return Ok(()),
            Frame::Credit(channel, grant) => {
                self.credits.get(&channel).ok_or_else(|| unknown(channel))?.grant(grant);
                return Ok(());
            }
            Frame::Rows { channel, body, cost, watermark } => {
                let batch = self.arrival(channel)?.decoder.decode(body)?;
                (channel, Message::Rows { batch, cost, watermark })
            }
            Frame::Watermark(channel, watermark) => (channel, Message::Watermark(watermark)),
            Frame::Barrier(channel, barrier) => (channel, Message::Barrier(barrier)),
            Frame::End(channel) => (channel, Message::End),
        };
        let arrival = self.arrival(channel)?;
        arrival.inbox.deliver(arrival.position, message);
        Ok(())
    }

    fn arrival(&mut self, channel: ChannelId) -> io::Result<&mut Arrival> {
        self.arrivals.get_mut(&channel).ok_or_else(|| unknown(channel))
    }
}

fn unknown(channel: ChannelId) -> io::Error {
    io::Error::other(format!("a frame names channel {}, which this connection does not carry", channel.0))
}

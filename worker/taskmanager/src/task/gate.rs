//! The input of a task that other tasks feed.
//!
//! Invariant: a channel's watermark takes effect after the rows before it, and the task's input ends
//! when that of every channel has.

use std::sync::Arc;
use std::time::{Duration, Instant};

use weir_dataflow::{CheckpointId, EventTime, Result};

use super::alignment::Alignment;
use super::inputs::InputWatermarks;
use super::step::Step;
use super::{Input, Turn};
use crate::exchange::{Control, Inbox, Message, Receiver, Watermark};

pub struct Gate {
    inbox: Arc<Inbox>,
    receivers: Vec<Receiver>,
    alignment: Alignment,
    watermarks: InputWatermarks,
    /// How many channels have not ended.
    flowing: usize,
    /// The newest barrier, and when it first came.
    first_barrier: Option<(CheckpointId, Instant)>,
}

impl Gate {
    pub fn new(inbox: Arc<Inbox>, receivers: Vec<Receiver>, at_least_once: bool) -> Self {
        let channels = receivers.len();
        let watermarks = InputWatermarks::new(receivers.iter().map(|receiver| receiver.input));
        Self {
            inbox,
            receivers,
            alignment: Alignment::new(channels, at_least_once),
            watermarks,
            flowing: channels,
            first_barrier: None,
        }
    }

    fn advance(&mut self, channel: usize, watermark: Watermark, head: &mut Step) -> Result<()> {
        if let Some((time, idle)) = self.watermarks.update(channel, watermark) {
            head.advance(time)?;
            head.set_idle(idle)?;
        }
        if watermark.exact { head.settle() } else { Ok(()) }
    }
}

impl Input for Gate {
    fn alignment(&self) -> Duration {
        self.first_barrier.map_or(Duration::ZERO, |(_, since)| since.elapsed())
    }

    fn turn(&mut self, head: &mut Step, pace: usize) -> Result<Turn> {
        while let Some(control) = self.inbox.take_control() {
            // The other controls are for sources.
            if let Control::Abort(checkpoint) = control {
                self.alignment.close(checkpoint);
            }
        }
        let Some((channel, message)) = self.inbox.take_message(|channel| self.alignment.is_open(channel))
        else {
            return Ok(Turn::Idle { until: None });
        };
        match message {
            Message::Rows { batch, cost, watermark } => {
                self.receivers[channel].refund(cost, batch.len(), pace / self.flowing.max(1));
                head.process(self.receivers[channel].input, batch)?;
                self.advance(channel, watermark, head)?;
            }
            Message::Watermark(watermark) => self.advance(channel, watermark, head)?,
            Message::Barrier(barrier) => {
                if self.first_barrier.is_none_or(|(newest, _)| newest < barrier.checkpoint) {
                    self.first_barrier = Some((barrier.checkpoint, Instant::now()));
                }
                if let Some(barrier) = self.alignment.arrive(channel, barrier) {
                    return Ok(Turn::Barrier(barrier, None));
                }
            }
            Message::End => {
                self.flowing -= 1;
                if self.flowing == 0 {
                    return Ok(Turn::Ended);
                }
                self.advance(channel, Watermark { time: EventTime::END, ..Watermark::START }, head)?;
            }
        }
        Ok(Turn::Worked)
    }
}

//! What travels between two TaskManagers, as bytes.
//!
//! A frame is a header of fixed size, in big-endian order, and a body:
//!
//! | kind: 1 | flags: 1 | channel: 4 | body length: 4 | first value: 8 | second value: 8 |
//!
//! The bodies of a channel's rows form one Arrow IPC stream, so its schema is sent once. A body ends
//! with one byte for each row's change kind, unless all rows are inserts.

use std::io;

use arrow::buffer::Buffer;
use arrow::ipc::reader::StreamDecoder;
use arrow::ipc::writer::StreamEncoder;
use bytes::{Buf, BufMut};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use weir_dataflow::{Barrier, Batch, ChangeKind, CheckpointId, Error, EventTime, Result};

use super::credit::Grant;
use super::{ChannelId, Watermark};

/// Batches are cut well below this, so only a single huge row can reach it.
pub const MAX_BODY_BYTES: usize = 256 << 20;
const HEADER_BYTES: usize = 26;

#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    /// Shows that a quiet connection is alive.
    Ping,
    Credit(ChannelId, Grant),
    Rows {
        channel: ChannelId,
        body: Vec<u8>,
        cost: u64,
        watermark: Watermark,
    },
    Watermark(ChannelId, Watermark),
    Barrier(ChannelId, Barrier),
    End(ChannelId),
}

impl Frame {
    pub async fn write(&self, to: &mut (impl AsyncWrite + Unpin)) -> io::Result<()> {
        let (kind, flags, channel, values) = match *self {
            Self::Ping => (0, 0, ChannelId(0), [0, 0]),
            Self::Credit(channel, Grant { bytes, rows, window_rows }) => {
                (1, 0, channel, [bytes, u64::from(rows) << 32 | u64::from(window_rows)])
            }
            Self::Rows { channel, cost, watermark, .. } => {
                (2, flags_of(watermark), channel, [watermark.time.0.cast_unsigned(), cost])
            }
            Self::Watermark(channel, mark) => (3, flags_of(mark), channel, [mark.time.0.cast_unsigned(), 0]),
            Self::Barrier(channel, Barrier { checkpoint, base, finishes_job, pauses, moving }) => {
                let flags = u8::from(finishes_job)
                    | u8::from(base.is_some()) << 1
                    | u8::from(pauses) << 2
                    | u8::from(moving) << 3;
                (4, flags, channel, [checkpoint.0, base.map_or(0, |base| base.0)])
            }
            Self::End(channel) => (5, 0, channel, [0, 0]),
        };
        let body = if let Self::Rows { body, .. } = self { &body[..] } else { &[] };
        let mut header = [0; HEADER_BYTES];
        let mut fields = &mut header[..];
        fields.put_slice(&[kind, flags]);
        fields.put_u32(channel.0);
        fields.put_u32(body.len() as u32);
        values.into_iter().for_each(|value| fields.put_u64(value));
        to.write_all(&header).await?;
        to.write_all(body).await
    }

    pub async fn read(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Self> {
        let mut header = [0; HEADER_BYTES];
        from.read_exact(&mut header).await?;
        let mut fields = &header[..];
        let (kind, flags, channel) = (fields.get_u8(), fields.get_u8(), ChannelId(fields.get_u32()));
        let body = read_body(from, fields.get_u32() as usize).await?;
        let (first, second) = (fields.get_u64(), fields.get_u64());
        let watermark =
            Watermark { time: EventTime(first.cast_signed()), exact: flags & 1 != 0, idle: flags & 2 != 0 };
        Ok(match kind {
            0 => Self::Ping,
            1 => Self::Credit(
                channel,
                Grant { bytes: first, rows: (second >> 32) as u32, window_rows: second as u32 },
            ),
            2 => Self::Rows { channel, body, cost: second, watermark },
            3 => Self::Watermark(channel, watermark),
            4 => {
                let base = (flags & 2 != 0).then_some(CheckpointId(second));
                let (finishes_job, pauses, moving) = (flags & 1 != 0, flags & 4 != 0, flags & 8 != 0);
                Self::Barrier(
                    channel,
                    Barrier { checkpoint: CheckpointId(first), base, finishes_job, pauses, moving },
                )
            }
            5 => Self::End(channel),
            _ => return Err(io::Error::other(format!("a frame is of the unknown kind {kind}"))),
        })
    }
}

fn flags_of(watermark: Watermark) -> u8 {
    u8::from(watermark.exact) | u8::from(watermark.idle) << 1
}

pub async fn read_body(from: &mut (impl AsyncRead + Unpin), length: usize) -> io::Result<Vec<u8>> {
    if length > MAX_BODY_BYTES {
        return Err(io::Error::other(format!(
            "a frame of {length} bytes is over the limit of {MAX_BODY_BYTES}"
        )));
    }
    let mut body = Vec::with_capacity(length);
    let mut rest = from.take(length as u64);
    while body.len() < length {
        if rest.read_buf(&mut body).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(body)
}

/// Turns one channel's batches into bodies.
#[derive(Default)]
pub struct Encoder(Option<Box<StreamEncoder>>);

impl Encoder {
    pub fn encode(&mut self, batch: &Batch) -> Result<Vec<u8>> {
        let stream = match &mut self.0 {
            Some(stream) => stream,
            None => self.0.insert(Box::new(StreamEncoder::try_new(batch.rows().schema_ref())?)),
        };
        let (buffers, kinds) = (stream.encode(batch.rows())?, batch.kinds().unwrap_or_default());
        let length = buffers.iter().map(Buffer::len).sum::<usize>() + kinds.len();
        if length > MAX_BODY_BYTES {
            return Err(Error::invalid(format!(
                "rows of {length} bytes are over the limit of {} MiB between TaskManagers; \
                 leave out or shorten the largest columns",
                MAX_BODY_BYTES >> 20
            )));
        }
        let mut body = Vec::with_capacity(length);
        buffers.iter().for_each(|buffer| body.extend_from_slice(buffer));
        body.extend(kinds.iter().map(|&kind| kind as u8));
        Ok(body)
    }
}

/// Turns one channel's bodies into batches, which keep the bodies' memory.
#[derive(Default)]
pub struct Decoder(StreamDecoder);

impl Decoder {
    pub fn decode(&mut self, body: Vec<u8>) -> io::Result<Batch> {
        let mut rest = Buffer::from_vec(body);
        let rows = self.0.decode(&mut rest).map_err(io::Error::other)?;
        let rows = rows.ok_or_else(|| io::Error::other("a frame of rows is cut short"))?;
        if rest.is_empty() {
            return Ok(Batch::inserts(rows));
        }
        let kinds: Option<Vec<_>> =
            rest.iter().map(|&kind| ChangeKind::ALL.get(usize::from(kind)).copied()).collect();
        match kinds {
            Some(kinds) if kinds.len() == rows.num_rows() => Ok(Batch::changes(rows, kinds)),
            _ => Err(io::Error::other("a frame's change kinds do not match its rows")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, RecordBatch, StringArray};
    use arrow::datatypes::Schema;

    use super::*;

    #[tokio::test]
    async fn every_frame_reads_back_as_written() {
        let (channel, watermark) =
            (ChannelId(7), Watermark { time: EventTime(-5), exact: true, idle: false });
        let barrier = Barrier {
            checkpoint: CheckpointId(9),
            base: None,
            finishes_job: true,
            pauses: false,
            moving: false,
        };
        let frames = [
            Frame::Ping,
            Frame::Credit(channel, Grant { bytes: 1 << 40, rows: 3, window_rows: 5 }),
            Frame::Rows { channel, body: vec![1, 2, 3], cost: 11, watermark },
            Frame::Watermark(channel, Watermark { idle: true, ..Watermark::START }),
            Frame::Barrier(channel, barrier),
            Frame::Barrier(channel, Barrier { pauses: true, ..barrier }),
            Frame::Barrier(
                channel,
                Barrier { base: Some(CheckpointId(4)), finishes_job: false, moving: true, ..barrier },
            ),
            Frame::End(channel),
        ];
        let mut bytes = Vec::new();
        for frame in &frames {
            frame.write(&mut bytes).await.unwrap();
        }
        let mut rest = &bytes[..];
        for frame in frames {
            assert_eq!(Frame::read(&mut rest).await.unwrap(), frame);
        }
    }

    #[tokio::test]
    async fn an_oversized_frame_is_refused_before_its_body_is_read() {
        let mut header = [0; HEADER_BYTES];
        header[6..10].copy_from_slice(&u32::MAX.to_be_bytes());
        assert!(Frame::read(&mut &header[..]).await.unwrap_err().to_string().contains("over the limit"));
    }

    #[test]
    fn slices_change_kinds_and_batches_without_columns_survive() {
        let words: ArrayRef = Arc::new(StringArray::from(vec![Some("a"), None, Some("ccc")]));
        let rows = RecordBatch::try_from_iter([("word", words)]).unwrap();
        let kinds = [ChangeKind::Delete, ChangeKind::Insert, ChangeKind::UpdateAfter];
        let full = [Batch::inserts(rows.clone()), Batch::changes(rows, kinds).slice(1, 2)];
        let bare =
            full.clone().map(|batch| batch.with_columns(Arc::new(Schema::empty()), Vec::new()).unwrap());
        for batches in [full, bare] {
            let (mut encoder, mut decoder) = (Encoder::default(), Decoder::default());
            for batch in batches {
                assert_eq!(decoder.decode(encoder.encode(&batch).unwrap()).unwrap(), batch);
            }
        }
    }
}

//! A source that connects to a TCP server and reads a record from each line.
//!
//! A socket has no position, so this is the one source that cannot replay: a restore connects anew,
//! and what was read since the checkpoint is lost. The input ends when the server closes the connection.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use arrow::datatypes::SchemaRef;
use bytes::Bytes;
use futures::{Stream, TryFutureExt, stream};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use weir_dataflow::{
    Connector, Dropped, Enumerator, Error, Read, Result, Sink, Source, Split, SplitReader, Table, TaskContext,
};

use crate::feed::Feed;
use crate::fixed_splits::FixedSplits;
use crate::format::{Decoder, Format, Position};

const CHUNK_BYTES: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Socket;

impl Connector for Socket {
    fn name(&self) -> &'static str {
        "socket"
    }

    fn source(&self, table: Table, wanted: SchemaRef) -> Result<Arc<dyn Source>> {
        crate::refuse_partitions(&table, self.name())?;
        let Table { name, schema, mut options, .. } = table;
        let hostname = options.require("hostname")?;
        let port = options.require("port")?.trim().parse().ok().filter(|port| *port > 0);
        let port = port.ok_or_else(|| Error::invalid("option 'port' must be a number from 1 to 65535"))?;
        options.take_with("byte-delimiter", |byte| {
            (byte == "10").then_some(()).ok_or("only '10' is supported")
        })?;
        let format = Format::from_options(&mut options)?;
        options.finish("connector 'socket'")?;
        let source = SocketSource { table: name, hostname, port, format, schema, wanted };
        source.decoder()?;
        Ok(Arc::new(source))
    }

    fn sink(&self, _table: Table) -> Result<Arc<dyn Sink>> {
        Err(Error::invalid("connector 'socket' is only a source; its table cannot be written"))
    }
}

#[derive(Debug)]
struct SocketSource {
    table: String,
    hostname: String,
    port: u16,
    format: Format,
    schema: SchemaRef,
    wanted: SchemaRef,
}

impl SocketSource {
    fn decoder(&self) -> Result<Decoder> {
        self.format.decoder(&self.schema, &self.wanted, Position::default())
    }
}

impl Source for SocketSource {
    fn identity(&self) -> String {
        format!("socket {} {}", self.format.name(), self.table)
    }

    fn is_bounded(&self) -> bool {
        false
    }

    fn retracts(&self) -> bool {
        self.format.retracts()
    }

    fn is_sequential(&self) -> bool {
        true
    }

    fn enumerator(&self, restored: Option<&[u8]>) -> Result<Box<dyn Enumerator>> {
        FixedSplits::restore(restored, |_| {
            vec![Split { id: "socket".into(), position: Bytes::new(), weight: 1 }]
        })
    }

    fn open(&self, _split: &Split, context: &TaskContext) -> Result<Box<dyn SplitReader>> {
        Ok(Box::new(SocketReader {
            place: format!("socket {}:{}", self.hostname, self.port),
            chunks: Feed::spawn(context, chunks(self.hostname.clone(), self.port)),
            unread: Bytes::new(),
            batch_rows: context.batch_rows,
            decoder: self.decoder()?,
            dropped: context.dropped.clone(),
            ended: false,
        }))
    }
}

fn chunks(hostname: String, port: u16) -> impl Stream<Item = Result<Vec<u8>>> {
    let connect = async move {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect((hostname, port))).await;
        connected.unwrap_or_else(|elapsed| Err(elapsed.into())).map_err(|why| {
            Error::transient(format!("cannot connect: {why}; start a server there, such as `nc -lk {port}`"))
        })
    };
    let read = |mut socket: TcpStream| async move {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        let count = socket.read_buf(&mut chunk).await.map_err(Error::transient)?;
        Ok((count > 0).then_some((chunk, socket)))
    };
    connect.map_ok(move |socket| stream::try_unfold(socket, read)).try_flatten_stream()
}

struct SocketReader {
    place: String,
    chunks: Feed<Vec<u8>>,
    /// What is left of the last chunk.
    unread: Bytes,
    batch_rows: usize,
    decoder: Decoder,
    dropped: Dropped,
    ended: bool,
}

impl SplitReader for SocketReader {
    fn read(&mut self) -> Result<Read> {
        if self.ended {
            return Ok(Read::End);
        }
        if self.unread.is_empty() {
            let Poll::Ready(chunk) = self.chunks.poll() else { return Ok(Read::Pending { until: None }) };
            let chunk = chunk.map_err(|error| error.at(&self.place))?;
            (self.ended, self.unread) = (chunk.is_none(), chunk.unwrap_or_default().into());
        }
        let last_line_end = memchr::memchr_iter(b'\n', &self.unread).nth(self.batch_rows - 1);
        let lines = self.unread.split_to(last_line_end.map_or(self.unread.len(), |end| end + 1));
        let pushed = if self.ended { self.decoder.end() } else { self.decoder.push(&lines) };
        let rows = pushed.and_then(|()| self.decoder.flush());
        self.dropped.add_malformed(self.decoder.take_ignored());
        rows.map(Read::Rows).map_err(|error| error.at(&self.place))
    }

    fn aim_for(&mut self, rows: usize) {
        self.batch_rows = rows;
    }

    fn position(&self) -> Bytes {
        Bytes::new()
    }
}

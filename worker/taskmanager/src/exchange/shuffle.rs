//! The exchange of a batch job: a task writes a lane for each reader to its own disk, and they fetch it later.
//!
//! Invariant: a lane is a channel's [bodies](super::frame) at rest. Its reader takes it as whole only if it has
//! the length and the checksum that its writer reported.

use std::io::{self, Write};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;
use weir_dataflow::{Batch, Error, JobGraph, NodeIndex, Result, Spill, TaskContext};
use weir_proto::worker::assignment::Output;
use weir_proto::worker::{Lane, Piece};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::channel::{Destination, Sender};
use super::credit::{Credit, Grant};
use super::frame::{Decoder, Encoder, read_body};
use super::network::{Greeting, MEETING_LIMIT, Stream};
use super::outlet::{Full, Route};
use super::shelf::{Span, Written};
use super::{Network, Outlet};

/// All that one task writes.
pub struct Shuffle(Arc<Mutex<Writing>>);

struct Writing {
    spill: Spill,
    written: Written,
    length: u64,
    lanes: Vec<Lane>,
}

impl Shuffle {
    pub fn new(spill: Spill) -> Self {
        Self(Arc::new(Mutex::new(Writing {
            spill,
            written: Written::default(),
            length: 0,
            lanes: Vec::new(),
        })))
    }

    /// Adds the lanes of `output`, and returns their outlet with the node that feeds it.
    pub fn outlet(
        &self,
        graph: &JobGraph,
        output: &Output,
        subtask: u32,
        window: u64,
    ) -> Result<(NodeIndex, Outlet)> {
        let edge = graph.edges_to(output.node as usize).nth(output.input as usize);
        let edge = edge
            .ok_or_else(|| Error::invalid("the job has no such edge; run one version of weir in all pods"))?;
        let senders = Vec::from_iter((0..output.lanes).map(|_| self.sender()));
        let route = Route::new(graph, &edge.partitioning, subtask, senders.len());
        Ok((edge.from, Outlet::new(senders, route, Full::new(graph, window))))
    }

    fn sender(&self) -> Sender {
        let writing = &mut *self.0.lock();
        let writer =
            LaneWriter { all: self.0.clone(), position: writing.lanes.len(), encoder: Encoder::default() };
        writing.lanes.push(Lane::default());
        writing.written.lanes.push(Vec::new());
        let credit = Arc::<Credit>::default();
        credit.grant(Grant { bytes: 0, rows: 0, window_rows: u32::MAX });
        Sender { credit, destination: Destination::Disk(writer) }
    }

    pub fn close(self) -> (Written, Vec<Lane>) {
        let writing = &mut *self.0.lock();
        (std::mem::take(&mut writing.written), std::mem::take(&mut writing.lanes))
    }
}

pub struct LaneWriter {
    all: Arc<Mutex<Writing>>,
    position: usize,
    encoder: Encoder,
}

impl LaneWriter {
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        let body = self.encoder.encode(batch)?;
        let Writing { spill, written, length, lanes } = &mut *self.all.lock();
        let file = match &mut written.file {
            Some(file) => file,
            none => none.insert(spill.file()?),
        };
        file.write_all(&body).map_err(|error| spill.error(&error))?;
        written.lanes[self.position].push(Span { offset: *length, length: body.len() as u32 });
        *length += body.len() as u64;
        lanes[self.position].rows += batch.len() as u64;
        extend(&mut lanes[self.position], &body);
        Ok(())
    }
}

fn extend(lane: &mut Lane, body: &[u8]) {
    lane.bytes += body.len() as u64;
    lane.checksum = xxh3_64_with_seed(body, lane.checksum);
}

enum Origin {
    Here { number: usize },
    Uncalled { address: String },
    Called(Stream),
}

pub struct PieceReader {
    network: Arc<Network>,
    piece: Piece,
    origin: Origin,
    decoder: Decoder,
    /// Without its rows.
    read: Lane,
}

impl PieceReader {
    /// `here` is this TaskManager's name.
    pub fn new(network: &Arc<Network>, here: &str, piece: &Piece) -> Self {
        let origin = match &piece.holder {
            Some(holder) if holder.task_manager != here => {
                Origin::Uncalled { address: holder.data_address.clone() }
            }
            _ => Origin::Here { number: 0 },
        };
        Self {
            network: network.clone(),
            piece: piece.clone(),
            origin,
            decoder: Decoder::default(),
            read: Lane::default(),
        }
    }

    pub fn next(&mut self, context: &TaskContext) -> Result<Option<Batch>> {
        let whole = self.piece.lane.unwrap_or_default();
        if self.read.bytes >= whole.bytes {
            let is_intact = self.read.checksum == whole.checksum;
            return is_intact.then_some(None).ok_or_else(|| Error::transient("it is damaged"));
        }
        let body = context.block_on(async { self.body().await.map_err(Error::transient) })?;
        extend(&mut self.read, &body);
        self.decoder.decode(body).map(Some).map_err(Error::transient)
    }

    async fn body(&mut self) -> io::Result<Vec<u8>> {
        let (attempt, position) = (self.piece.attempt.unwrap_or_default(), self.piece.position);
        loop {
            match &mut self.origin {
                Origin::Here { number } => {
                    let body = self.network.shelf().written(attempt)?.body(position, *number)?;
                    *number += 1;
                    return body.ok_or_else(|| io::ErrorKind::UnexpectedEof.into());
                }
                Origin::Uncalled { address } => {
                    let greeting = Greeting::for_lane(attempt, position);
                    self.origin = Origin::Called(self.network.call(address.clone(), greeting).await?);
                }
                Origin::Called(stream) => {
                    // The holder has nothing to wait for, so one that is silent is gone.
                    let body = async {
                        let length = stream.read_u32().await?;
                        read_body(stream, length as usize).await
                    };
                    return timeout(MEETING_LIMIT, body).await?;
                }
            }
        }
    }
}

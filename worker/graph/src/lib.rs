//! Graphs that are spread over the tasks of a [`weir`] job in batch mode, and algorithms on them.
//!
//! No algorithm holds the graph in memory, nor all the edges of one vertex.
//!
//! ```no_run
//! use weir::source::Items;
//! use weir::{Job, Settings};
//! use weir_graph::{Edge, Graph};
//!
//! # fn main() -> weir::Result<()> {
//! let job = Job::new(Settings { batch: true, ..Settings::from_args() });
//! let edges = job.source(Items::new([Edge::new(1, 2), Edge::new(3, 2), Edge::new(4, 5)]));
//! Graph::from_edges(&edges).connected_components().print();
//! job.run()?;
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs)]

mod graph;
mod page_rank;
mod paths;
mod triangles;
mod vertex_centric;

pub use graph::{Edge, Graph, Id};
pub use page_rank::PageRank;
pub use vertex_centric::{Outbox, Vertex};

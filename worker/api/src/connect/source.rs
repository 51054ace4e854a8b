//! Connectors as sources.

use std::panic::Location;
use std::sync::Arc;

use weir_dataflow::{self as dataflow, Error, NodeKind, Partitioning, Secrets, SourceNode};
use weir_operators::rank::{Feed, Ranking, Ranks, TopN};

use super::table::Readable;
use super::{Changelog, Connector};
use crate::plan::{Link, Step};
use crate::row::Envelope;
use crate::source::{self, IntoSource, Reading};
use crate::{Change, Data, Job, Result, Stream, Watermarks};

impl<T: Data> IntoSource<T> for Connector {
    fn into_source(self) -> Result<Reading<T>> {
        self.reading(Envelope::PLAIN)
    }
}

impl<T: Data> IntoSource<Change<T>> for Changelog {
    fn into_source(self) -> Result<Reading<Change<T>>> {
        self.0.reading(Envelope::CHANGE)
    }

    fn add_to(self, job: &Job, watermarks: Option<Watermarks<Change<T>>>) -> Stream<Change<T>> {
        let readable = self.0.readable::<T>(&mut job.plan.borrow_mut().secrets);
        if let Some(upserts) = readable.ok().filter(|it| it.source.emits_upserts() && watermarks.is_none()) {
            match normalized(job, upserts) {
                Ok(stream) => return stream,
                Err(error) => job.plan.borrow_mut().refuse(Location::caller(), error),
            }
        }
        source::add(&job.plan, self, watermarks)
    }
}

impl Connector {
    fn reading<R: Data, T: Data>(&self, envelope: Envelope<R, T>) -> Result<Reading<R>> {
        let mut secrets = Secrets::default();
        let Readable { source, reader, .. } = self.readable(&mut secrets)?;
        if source.retracts() && !envelope.retracts {
            return Err(Error::invalid("this table updates and deletes rows; read its `changelog()`").into());
        }
        if source.emits_upserts() {
            let message = "a delete among upserts has no row to take a time from; read them with `source`, and \
                           then call `assign_watermarks`";
            return Err(Error::invalid(message).into());
        }
        Ok(Reading { source, records: Arc::new(move |batch| envelope.records(&reader, batch)), secrets })
    }
}

/// Upserts as changes of whole rows. Until then they stay columns, since a delete has only its key.
#[track_caller]
fn normalized<T: Data>(job: &Job, upserts: Readable<T>) -> dataflow::Result<Stream<Change<T>>> {
    let Readable { source, schema, reader, key } = upserts;
    let all = (0..schema.fields().len()).collect();
    let ranking = Ranking::new(&schema, Ranks::latest(key.clone()), all, false, schema.clone())?;
    let latest = TopN { ranking, feed: Feed::Upserts, every_version: true, ttl: None };
    let add = |step| job.plan.borrow_mut().add(Step { schema: schema.clone(), retracts: true, ..step });

    let (identity, most_tasks) = (Some(source.identity()), source.is_sequential().then_some(1));
    let (label, is_bounded) = (source.identity(), source.is_bounded());
    let node = SourceNode { source, computed: Vec::new(), watermarks: None };
    let read = add(Step {
        identity,
        most_tasks,
        is_bounded,
        ..Step::new("Source", Vec::new(), |_| NodeKind::Source(node))
    });
    let by_key = vec![Link::of_columns(read, Partitioning::Keyed(key))];
    // The stored rows know their columns only by position.
    let names = Vec::from_iter(schema.fields().iter().map(|field| field.name().as_str())).join(", ");
    let step = Step::new("Normalize", by_key, |_| NodeKind::Operator(Arc::new(latest)));
    let whole = add(Step { identity: Some(format!("{label} ({names})")), ..step });
    let links = vec![Link::of_columns(whole, Partitioning::Forward)];
    Ok(Stream::of(&job.plan, Step::new("Records", links, |_| Envelope::CHANGE.reading(reader, None)), false))
}

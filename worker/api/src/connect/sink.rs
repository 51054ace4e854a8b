//! Connectors as sinks.
//!
//! Invariant: where a sink acts on its primary key, all changes of one key reach one of its tasks.

use weir_dataflow::{Error, KeyUse, NodeKind, Partitioning};

use super::table::Writable;
use super::{Changelog, Connector};
use crate::plan::{Link, Step};
use crate::row::Envelope;
use crate::sink::{BuiltIn, IntoSink, SinkStep};
use crate::{Change, Data, Stream};

impl<T: Data> IntoSink<T, BuiltIn> for Connector {
    fn attach(self, stream: &Stream<T>) -> SinkStep {
        self.write(stream, Envelope::PLAIN)
    }
}

impl<T: Data> IntoSink<Change<T>, BuiltIn> for Changelog {
    fn attach(self, stream: &Stream<Change<T>>) -> SinkStep {
        self.0.write(stream, Envelope::CHANGE)
    }
}

impl Connector {
    #[track_caller]
    fn write<R: Data, T: Data>(&self, stream: &Stream<R>, envelope: Envelope<R, T>) -> SinkStep {
        let (retracts, writable) = (envelope.retracts, self.writable(&mut stream.plan.borrow_mut().secrets));
        let writable = writable.and_then(|it| match retracts && !it.sink.accepts_retractions() {
            true => Err(Error::invalid(
                "this table is append-only; write changes as 'debezium-json', or by a primary key to \
                 'upsert-kafka' or 'jdbc'",
            )),
            false => Ok(it),
        });
        let Writable { sink, schema, writer, key } = match writable {
            Ok(writable) => writable,
            Err(error) => {
                stream.refuse(error);
                return stream.for_each(|_| Ok(()));
            }
        };
        let is_keyed = match sink.key_use() {
            KeyUse::Ignored => false,
            KeyUse::Logged => retracts && !key.is_empty(),
            KeyUse::Upserted => !key.is_empty(),
        };
        let columns = Step::new("Columns", stream.links(), envelope.writing(writer, schema.clone(), None));
        let columns = stream.plan.borrow_mut().add(Step { schema: schema.clone(), retracts, ..columns });
        let link = Link::of_columns(
            columns,
            if is_keyed { Partitioning::Keyed(key) } else { Partitioning::Forward },
        );
        let identity = Some(sink.identity());
        let step = Step::new("Sink", vec![link], |_| NodeKind::Sink(sink));
        SinkStep(stream.then(Step { identity, schema, retracts, ..step }))
    }
}

//! A session's query is an INSERT into a table that no statement can name.
//!
//! Invariant: its columns are cast to STRING, so a value looks as CAST spells it. Only BYTES stay as they are.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use sqlparser::ast::{Ident, Query};
use sqlparser::tokenizer::Span;
use weir_dataflow::{Connector, Error, Sink, Source, Table};

use super::definition::Definition;
use super::{Binder, query};
use crate::error::Result;
use crate::parse::ast::Elements;
use crate::rel;
use crate::table::TableOption;

const NAME: &str = "results";

struct Results(Arc<dyn Sink>);

impl Connector for Results {
    fn name(&self) -> &'static str {
        NAME
    }

    fn source(&self, _: Table, _: SchemaRef) -> weir_dataflow::Result<Arc<dyn Source>> {
        Err(Error::invalid("the results of a query cannot be read"))
    }

    fn sink(&self, _: Table) -> weir_dataflow::Result<Arc<dyn Sink>> {
        Ok(self.0.clone())
    }
}

impl Binder {
    /// Goes before a query.
    pub fn send_results_to(&mut self, sink: Arc<dyn Sink>) {
        self.connectors.push(Arc::new(Results(sink)));
    }

    pub(super) fn hand_out(&mut self, query: Query) -> Result<()> {
        let at = query::start(&query.body);
        let rows = self.outermost_query(query)?;
        let (columns, schema) = (&self.rels[rows].columns, self.rels[rows].schema()?);
        self.result_columns = columns.iter().map(|column| column.name.clone()).collect();

        // By position, since two of a query's columns may have one name.
        let ident = |name: String| Ident::with_span(Span::new(at, at), name);
        let names = Vec::from_iter((0..columns.len()).map(|position| ident(format!("text{position}"))));
        let texts = columns.iter().zip(&names).enumerate().map(|(position, (column, name))| {
            let to = if column.data_type == DataType::Binary { DataType::Binary } else { DataType::Utf8 };
            Ok((name.value.clone(), self.configuration.session.cast(rel::column(position), &to, &schema)?))
        });
        let texts = texts.collect::<Result<_>>()?;
        let rows = self.rels.calc(rows, None, texts, at)?;

        let mut definition = Definition {
            name: ident(NAME.into()),
            elements: Elements::default(),
            partition_keys: Vec::new(),
            options: vec![TableOption { at, key: "connector".into(), value: NAME.into(), stands_in: false }],
        };
        definition.add_selected(&self.rels[rows].columns, &[])?;
        let table = self.table(&definition)?;
        self.insert_selected(table, &names, rows, at)
    }
}

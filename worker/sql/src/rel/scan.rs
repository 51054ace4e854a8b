//! Reads a table. It is read once for the whole job, and only for the columns and the fields of
//! nested rows that some statement uses.
//!
//! Watermarks are made only if a window waits for them, or the table is aligned by them, and never in batch mode.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion_expr::Expr;
use weir_dataflow::types::sql_name;
use weir_dataflow::{Connector, NodeKind, RangeFilter, SourceNode};

use super::{Column, Rel, RelId, Rels, Role, positions, pruning};
use crate::error::{Result, SqlError};
use crate::lower::{Blueprint, Digest, Identity, Layout, Lower, Lowering, Needs, Stream};
use crate::table::Table;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Scan {
    pub table: Arc<Table>,
    /// Follows the physical columns and the metadata.
    pub computed_time: Option<Expr>,
    pub watermark: Option<Watermark>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Watermark {
    pub time: usize,
    pub rule: Expr,
}

impl Rels {
    pub fn scan(&mut self, scan: Scan, mut columns: Vec<Column>) -> Result<RelId> {
        if let Some(watermark) = &scan.watermark {
            columns[watermark.time].role = Role::EventTime;
        }
        let at = scan.table.at;
        self.add(scan, Vec::new(), columns, at)
    }

    pub(super) fn tables_read_by(&self, ends: impl Iterator<Item = RelId>) -> impl Iterator<Item = &Table> {
        let read = self.all().iter().zip(self.reached_from(ends)).filter(|(_, is_reached)| *is_reached);
        read.filter_map(|(rel, _)| Some(rel.as_step::<Scan>()?.table.as_ref()))
    }

    /// Whether a sink reads a table without an end.
    pub fn needs_streaming(&self, connectors: &[Arc<dyn Connector>]) -> bool {
        let sinks = (0..self.all().len()).map(RelId).filter(|&id| self[id].is_sink());
        self.tables_read_by(sinks).any(|table| {
            let source = table.pruned_source(connectors, Arc::new(Schema::empty()), None, None);
            source.is_ok_and(|source| !source.is_bounded())
        })
    }
}

impl Scan {
    /// The condition that a partition must meet to be read, and the columns that it is evaluated on.
    fn partition_filter(&self, step: &Lowering) -> Option<(Expr, Layout)> {
        let names = Some(&self.table.partition_keys).filter(|names| !names.is_empty())?;
        let keys: Vec<_> = names.iter().filter_map(|name| self.table.schema.index_of(name).ok()).collect();
        let mut layout = Layout::default();
        keys.iter().for_each(|&key| layout.push(key, step.field(key), Digest::of(key)));
        Some((pruning::on_partitions(step, &keys)?, layout))
    }

    /// With its text for the plan.
    fn range_filter(&self, step: &Lowering) -> Result<Option<(RangeFilter, String)>> {
        let fields = self.table.schema.fields();
        let Some(condition) = pruning::on_ranges(step, fields.len()) else { return Ok(None) };
        let (mut layout, mut columns) = (Layout::default(), Vec::new());
        for position in BTreeSet::from_iter(positions([&condition]).into_iter().map(|end| end / 2)) {
            for (end, name) in [(2 * position, "least"), (2 * position + 1, "greatest")] {
                let field = step.field(position).with_name(format!("{name}_{}", fields[position].name()));
                layout.push(end, field, Digest::of(end));
            }
            columns.push(fields[position].clone());
        }
        Ok(Some((RangeFilter { columns, may_pass: layout.compile(&condition)? }, layout.show(&condition)?)))
    }
}

impl Lower for Scan {
    fn upsert_keys(&self, _: &[&Rel]) -> Vec<Vec<usize>> {
        Vec::from_iter(Some(self.table.primary_key.clone()).filter(|key| !key.is_empty()))
    }

    fn lower(&self, step: &mut Lowering) -> Result<Stream> {
        let read = self.table.schema.fields().len() + self.table.metadata.len();
        let mut needs: Needs = step.wanted.clone();
        let options = self.watermark_options(step)?;
        let is_watermarked = (needs.watermarks || options.alignment.is_some()) && !step.rels.is_batch();
        let watermark = self.watermark.as_ref().filter(|_| is_watermarked);
        if let Some(watermark) = watermark {
            needs.add_column(watermark.time);
            needs.add_expression(&watermark.rule);
        }
        let computed_time = self.computed_time.as_ref().filter(|_| needs.has(read));
        computed_time.into_iter().for_each(|time| needs.add_expression(time));

        let (mut layout, mut shown) = (Layout::default(), Vec::new());
        for position in needs.columns().filter(|&position| position < read) {
            let Column { name, data_type, .. } = &step.rel.columns[position];
            let data_type = needs.pruned(position, data_type);
            shown.push(format!("{name} {}", sql_name(&data_type)));
            layout.push(position, Field::new(name, data_type, true), Digest::of(("column", name.as_str())));
        }
        let mut detail =
            vec![format!("read: {}", if shown.is_empty() { "no column".into() } else { shown.join(", ") })];
        let mut partition_filter = None;
        if let Some((condition, keys)) = self.partition_filter(step) {
            detail.push(format!("partitions: {}", keys.show(&condition)?));
            partition_filter = Some(keys.compile(&condition)?);
        }
        let (range_filter, ranges) = self.range_filter(step)?.unzip();
        let source =
            self.table.pruned_source(step.connectors, layout.schema(), partition_filter, range_filter)?;
        if step.rels.is_batch() && !source.is_bounded() {
            let name = &self.table.name;
            let message = format!(
                "batch mode needs input that ends, and table `{name}` has no end; bound it, or use streaming mode"
            );
            return Err(SqlError::new(self.table.at, message));
        }
        detail.extend(ranges.filter(|_| source.skips_ranges()).map(|ranges| format!("row groups: {ranges}")));

        let mut computed = Vec::new();
        if let Some(time) = computed_time {
            let field = step.field(read);
            detail.push(format!("compute: {} AS {}", layout.show(time)?, field.name()));
            computed.push(layout.compile(time)?);
            layout.push(read, field, layout.digest(time)?);
        }
        let mut watermarks = None;
        if let Some(watermark) = watermark {
            detail.push(format!("watermark: {}", layout.show(&watermark.rule)?));
            watermarks = Some(self.watermark_rule(step, &layout, watermark, options)?);
        }
        step.add(Blueprint {
            name: format!("Source {}", self.table.name),
            detail,
            identity: Identity::source(&source.identity(), &self.table.name),
            retracts: source.retracts(),
            singleton: source.is_sequential(),
            kind: NodeKind::Source(SourceNode { source, computed, watermarks }),
            inputs: Vec::new(),
            layout,
        })
    }
}

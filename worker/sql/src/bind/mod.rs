//! Statements to relational steps: names are resolved, and every expression gets its type.
//!
//! Statements take effect in order. A table or a view is checked where it is declared, and bound again
//! where it is used if a setting or another object has changed since.
//!
//! DataFusion's `SqlToRel` plans one SELECT at a time, over stand-ins for what its FROM clause names.
//! What lies between SELECTs (views, CTEs, UNION, VALUES, INSERT) is bound here, since there
//! DataFusion's types differ from Flink's. No plan is deeper than one SELECT, and none is copied.

mod aggregate;
mod aliases;
mod alter;
mod analytic;
mod catalog;
mod check;
mod correlate;
mod dead_letters;
mod definition;
mod describe;
mod diagnose;
mod from;
mod grouping;
mod hints;
mod insert;
mod join;
mod lateral;
mod logical;
mod names;
mod namespace;
mod navigation;
mod order;
mod over;
mod query;
mod recognize;
mod results;
mod scalar;
mod select;
mod subquery;
mod table;
mod table_function;
mod view;
mod walk;
mod window;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sqlparser::ast::Ident;
use weir_dataflow::{Connector, Mode};

use self::catalog::Catalog;
use self::definition::filled;
use self::hints::Hints;
#[cfg(test)]
pub use self::scalar::Scope;
use crate::error::{Result, START, SqlError};
use crate::functions::Functions;
use crate::parse::ast::{Statement, StatementKind};
use crate::planner::ColumnInfo;
use crate::rel::{Column, RelId, Rels, Sink};
use crate::settings::{Configuration, JobWide, MODE, RuntimeMode};
use crate::table::TableOption;
use crate::variables::Variables;

#[derive(Default)]
pub struct Binder {
    rels: Rels,
    pub connectors: Vec<Arc<dyn Connector>>,
    functions: Functions,
    catalog: Catalog,
    hints: Hints,
    /// The options of tables that have no effect.
    tuning_options: BTreeSet<String>,
    /// How many views are being bound again, one inside the other.
    view_depth: usize,
    configuration: Configuration,
    /// What has made the configuration, in order.
    settings: Vec<TableOption>,
    /// As they were at the INSERTs.
    job_wide: Option<JobWide>,
    /// What the automatic mode stands for is streaming, and not batch.
    automatic_streams: bool,
    /// The CTEs in scope, innermost last.
    ctes: Vec<(String, RelId)>,
    /// One for each table that is written, with the rows of each INSERT.
    sinks: Vec<(Sink, Vec<RelId>)>,
    /// The scans that have dead letters: their column, and the option that names their table.
    dead_letters: BTreeMap<RelId, (usize, TableOption)>,
    /// The names of the columns of a session's query.
    pub result_columns: Vec<String>,
}

impl Binder {
    pub fn new(connectors: &[Arc<dyn Connector>], functions: Functions) -> Self {
        Self { connectors: connectors.to_vec(), functions, ..Self::default() }
    }

    /// One that has bound nothing yet, and takes the automatic mode for streaming.
    pub fn for_streaming(&self) -> Self {
        Self { automatic_streams: true, ..Self::new(&self.connectors, self.functions.clone()) }
    }

    pub fn set_mode(&mut self, mode: RuntimeMode) -> Result<()> {
        self.set(TableOption { at: START, key: MODE.into(), value: format!("{mode:?}"), stands_in: false })
    }

    pub fn statement(&mut self, statement: Statement, variables: &mut Variables) -> Result<()> {
        let (at, inserts) = (statement.at, self.insert_count());
        self.execute(statement, variables)?;
        let now = self.configuration.job_wide();
        if self.insert_count() > inserts
            && let Some(key) = self.job_wide.get_or_insert(now).differing_key(now)
        {
            let message = format!(
                "the INSERTs of a script run as one job, so they need the same '{key}'; set it before the first"
            );
            return Err(SqlError::new(at, message));
        }
        Ok(())
    }

    pub fn forget_inserts(&mut self) {
        self.sinks.clear();
        self.job_wide = None;
    }

    pub fn insert_count(&self) -> usize {
        self.sinks.iter().map(|(_, inputs)| inputs.len()).sum()
    }

    /// A statement may have changed the database or the mode, or replaced the session.
    fn refresh_session(&mut self) {
        self.configuration.session.database = self.catalog.namespaces.current.name.as_str().into();
        self.configuration.session.functions = self.functions.clone();
        self.rels.mode = match self.configuration.mode {
            RuntimeMode::Streaming => Mode::Streaming,
            RuntimeMode::Automatic if self.automatic_streams => Mode::Streaming,
            RuntimeMode::Automatic | RuntimeMode::Batch => Mode::Batch,
        };
    }

    pub fn columns_of(&mut self, name: &[Ident]) -> Result<Vec<ColumnInfo>> {
        self.refresh_session();
        let rows = self.read_named(name)?;
        let describe = |column: &Column| ColumnInfo {
            name: column.name.clone(),
            data_type: column.data_type.clone(),
            is_event_time: column.role.is_time_attribute(),
        };
        Ok(self.rels[rows].columns.iter().map(describe).collect())
    }

    fn execute(&mut self, statement: Statement, variables: &mut Variables) -> Result<()> {
        self.refresh_session();
        self.hints.add(statement.hints, variables)?;
        match statement.kind {
            StatementKind::Set(setting) => {
                filled(&[setting], variables)?.into_iter().try_for_each(|it| self.set(it))
            }
            StatementKind::Reset(key) => {
                let settings = std::mem::take(&mut self.settings);
                self.configuration = Configuration::default();
                self.catalog.rows.clear();
                let mut kept =
                    settings.into_iter().filter(|it| key.as_ref().is_some_and(|key| it.key != *key));
                kept.try_for_each(|setting| self.set(setting))
            }
            StatementKind::CreateTable(table) => self.create_table(*table, variables),
            StatementKind::CreateView(view) => self.create_view(view),
            StatementKind::CreateDatabase(creation) => self.catalog.namespaces.create_database(&creation),
            StatementKind::CreateCatalog(creation, options) => {
                self.catalog.namespaces.create_catalog(&creation, filled(&options, variables)?)
            }
            StatementKind::Use(name) => self.catalog.namespaces.use_database(&name),
            StatementKind::UseCatalog(name) => self.catalog.namespaces.use_catalog(&name),
            StatementKind::AlterTable { name, if_exists, change } => {
                self.alter_table(&name, if_exists, change, variables)
            }
            StatementKind::AlterView { name, query } => self.alter_view(&name, query),
            StatementKind::Rename { name, view, if_exists, to } => {
                self.catalog.rename(&name, view, if_exists, &to)
            }
            StatementKind::DropDatabase { name, if_exists, cascade } => {
                self.catalog.drop_database(&name, if_exists, cascade)
            }
            StatementKind::DropCatalog { name, if_exists } => self.catalog.drop_catalog(&name, if_exists),
            StatementKind::Drop { name, view, temporary, if_exists } => {
                self.catalog.remove(&name, view, temporary, if_exists)
            }
            StatementKind::Insert(insert) => self.insert(insert),
            StatementKind::Query(query) => self.hand_out(*query),
        }
    }

    pub fn finish(mut self) -> Result<(Rels, Configuration)> {
        if self.sinks.is_empty() {
            return Err(SqlError::new(
                START,
                "the script has no INSERT or CREATE TABLE AS, so there is nothing to run",
            ));
        }
        self.configuration.set_job_wide(self.job_wide.unwrap_or_default());
        self.refresh_session();
        self.configuration.state_ttl.take_if(|_| self.rels.is_batch());
        self.write_dead_letters()?;
        self.hints.finish(&self.configuration)?;
        self.tuning_options.iter().for_each(|key| self.configuration.has_no_effect(key));
        for (sink, inputs) in self.sinks {
            self.rels.sink(sink, inputs)?;
        }
        Ok((self.rels, self.configuration))
    }

    fn set(&mut self, setting: TableOption) -> Result<()> {
        let set = if setting.stands_in { Configuration::set_unknown } else { Configuration::set };
        set(&mut self.configuration, &setting.key, &setting.value)
            .map_err(|why| SqlError::new(setting.at, why))?;
        self.settings.retain(|earlier| earlier.key != setting.key);
        self.settings.push(setting);
        self.catalog.rows.clear();
        Ok(())
    }

    /// Applies the column list of a view, a CTE or an alias, which may be absent.
    fn renamed(&mut self, rows: RelId, names: &[Ident]) -> Result<RelId> {
        let Some(first) = names.first() else { return Ok(rows) };
        check::column_list(names, self.rels[rows].columns.len())?;
        let columns = names.iter().enumerate().map(|(i, name)| (name.value.clone(), crate::rel::column(i)));
        self.rels.calc(rows, None, columns.collect(), first.span.start)
    }
}

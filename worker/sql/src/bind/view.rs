//! Views, and what it is to read a name.
//!
//! Invariant: as in Flink, a view keeps the database and the columns of its creation, and reads what its
//! names mean at the moment of each use.

use std::mem;
use std::rc::Rc;

use sqlparser::ast::Ident;
use sqlparser::tokenizer::Location;

use super::Binder;
use super::catalog::{Key, Object};
use super::namespace::Database;
use crate::error::{Result, SqlError};
use crate::limits::{MAX_VIEW_DEPTH, STACK_BYTES};
use crate::parse;
use crate::parse::ast::{CreateView, Tokens};
use crate::rel::{self, RelId};

pub struct View {
    query: Tokens,
    database: Database,
    /// The names that the query gave its columns.
    selected: Vec<String>,
    /// The list that renames those, if there is one.
    columns: Vec<Ident>,
    is_ordered: bool,
}

impl Binder {
    /// The rows of a table or a view.
    pub(super) fn read_named(&mut self, name: &[Ident]) -> Result<RelId> {
        if self.hints.has_options(name) {
            let definition = self.hinted(name, "an OPTIONS hint")?;
            return self.read(&definition);
        }
        let (key, object) = self.catalog.find(name)?;
        if let Some(&rows) = self.catalog.rows.get(&key) {
            return Ok(rows);
        }
        let rows = match object {
            Object::Table(definition) => self.read(&definition)?,
            Object::View(view) => self.expand(&view, name[0].span.start)?,
        };
        self.catalog.rows.insert(key, rows);
        Ok(rows)
    }

    pub(super) fn create_view(&mut self, view: CreateView) -> Result<()> {
        let key = self.catalog.place(&view.creation, true)?;
        self.declare_view(key, view.query, view.columns, view.is_ordered)
    }

    pub(super) fn alter_view(&mut self, name: &[Ident], query: Tokens) -> Result<()> {
        let key = self.catalog.alterable(name, true, false)?;
        self.declare_view(key, query, Vec::new(), false)
    }

    /// Without a `key` the view is only checked.
    fn declare_view(
        &mut self,
        key: Option<Key>,
        query: Tokens,
        columns: Vec<Ident>,
        is_ordered: bool,
    ) -> Result<()> {
        let rows = self.view_rows(&query, is_ordered)?;
        let selected = self.rels[rows].columns.iter().map(|column| column.name.clone()).collect();
        let rows = self.renamed(rows, &columns)?;
        if let Some(key) = key {
            let database = self.catalog.namespaces.current.clone();
            self.catalog.put(
                key,
                Object::View(Rc::new(View { query, database, selected, columns, is_ordered })),
                rows,
            );
        }
        Ok(())
    }

    fn view_rows(&mut self, query: &Tokens, is_ordered: bool) -> Result<RelId> {
        let query = parse::query(query)?;
        if is_ordered { self.outermost_query(query) } else { self.query(query) }
    }

    fn expand(&mut self, view: &View, at: Location) -> Result<RelId> {
        if self.view_depth == MAX_VIEW_DEPTH {
            let message = format!("this view reads itself, or lies more than {MAX_VIEW_DEPTH} views deep");
            return Err(SqlError::new(at, message));
        }
        let ctes = mem::take(&mut self.ctes);
        let database = mem::replace(&mut self.catalog.namespaces.current, view.database.clone());
        self.view_depth += 1;
        let rows = stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, || {
            self.view_rows(&view.query, view.is_ordered)
        });
        self.view_depth -= 1;
        (self.ctes, self.catalog.namespaces.current) = (ctes, database);

        let mut rows = rows?;
        let now = &self.rels[rows].columns;
        if !now.iter().map(|column| &column.name).eq(&view.selected) {
            let find = |name: &String| match now.iter().position(|column| column.name == *name) {
                Some(position) => Ok((name.clone(), rel::column(position))),
                None => {
                    Err(SqlError::new(at, format!("this view's column `{name}` is gone; create it again")))
                }
            };
            let outputs = view.selected.iter().map(find).collect::<Result<_>>()?;
            rows = self.rels.calc(rows, None, outputs, at)?;
        }
        self.renamed(rows, &view.columns)
    }
}

//! A table as the script declares it, and how `LIKE` and `AS` add to that.
//!
//! Nothing here looks into an expression. A definition is checked as a whole when it is read.

use std::collections::HashSet;

use sqlparser::ast::Ident;

use super::check;
use crate::error::{Result, SqlError, suggestion};
use crate::parse::ast::{ColumnDef, ColumnKind, Elements, Feature, Merge, Property};
use crate::rel::Column;
use crate::table::TableOption;
use crate::variables::Variables;

#[derive(Clone)]
pub struct Definition {
    /// Its place is that of the statement which last changed the table.
    pub name: Ident,
    pub elements: Elements,
    pub partition_keys: Vec<Ident>,
    pub options: Vec<TableOption>,
}

impl Definition {
    pub fn set_options(&mut self, options: Vec<TableOption>) {
        let keys: HashSet<_> = options.iter().map(|option| &option.key).collect();
        self.options.retain(|old| !keys.contains(&old.key));
        self.options.extend(options);
    }

    pub fn position(&self, column: &Ident) -> Option<usize> {
        self.elements.columns.iter().position(|other| other.name.value == column.value)
    }

    /// What `merges` keep of this table, with all that is in `own`.
    pub fn like(mut self, own: Self, merges: &[(Merge, Feature)]) -> Result<Self> {
        let merge = |feature| {
            let given = |feature| merges.iter().find(|(_, other)| *other == feature).map(|(merge, _)| *merge);
            let default = if feature == Feature::Options { Merge::Overwriting } else { Merge::Including };
            given(feature).or(given(Feature::All)).unwrap_or(default)
        };
        let keeps = |feature| merge(feature) != Merge::Excluding;
        let base = std::mem::replace(&mut self.name, own.name).value;
        let clash = |at, what: &str, remedy: &str| {
            Err(SqlError::new(at, format!("table `{base}` already has {what}; {remedy}")))
        };

        self.elements.columns.retain(|column| feature_of(column).is_none_or(keeps));
        for column in own.elements.columns {
            let Some(position) = self.position(&column.name) else {
                self.elements.columns.push(column);
                continue;
            };
            let (old, at) = (&mut self.elements.columns[position], column.name.span.start);
            let what = format!("a column `{}`", column.name.value);
            match feature_of(old).filter(|&feature| Some(feature) == feature_of(&column)) {
                Some(feature) if merge(feature) == Merge::Overwriting => *old = column,
                Some(Feature::Generated) => return clash(at, &what, "add (OVERWRITING GENERATED)"),
                Some(_) => return clash(at, &what, "add (OVERWRITING METADATA)"),
                None => return clash(at, &what, "choose another name"),
            }
        }

        let inherited = self.elements.watermark.take().filter(|_| keeps(Feature::Watermarks));
        if let (Some((column, _)), Some(_)) = (&own.elements.watermark, &inherited)
            && merge(Feature::Watermarks) == Merge::Including
        {
            return clash(column.span.start, "a WATERMARK", "add (OVERWRITING WATERMARKS)");
        }
        self.elements.watermark = own.elements.watermark.or(inherited);

        let inherited = self.elements.primary_key.take().filter(|_| keeps(Feature::Constraints));
        if let (Some(key), Some(_)) = (&own.elements.primary_key, &inherited) {
            return clash(key.at, "a PRIMARY KEY", "add (EXCLUDING CONSTRAINTS)");
        }
        self.elements.primary_key = own.elements.primary_key.or(inherited);

        self.partition_keys.retain(|_| keeps(Feature::Partitions));
        if let (Some(key), Some(_)) = (own.partition_keys.first(), self.partition_keys.first()) {
            return clash(key.span.start, "partitions", "add (EXCLUDING PARTITIONS)");
        }
        self.partition_keys.extend(own.partition_keys);

        self.options.retain(|_| keeps(Feature::Options));
        if merge(Feature::Options) == Merge::Including
            && let Some(twice) =
                own.options.iter().find(|new| self.options.iter().any(|old| old.key == new.key))
        {
            return clash(twice.at, &format!("the option '{}'", twice.key), "add (OVERWRITING OPTIONS)");
        }
        self.set_options(own.options);
        Ok(self)
    }

    /// Adds the columns of a query after the table's own, in `order` if that is given. A declared column
    /// takes the place of the query's column of that name.
    pub fn add_selected(&mut self, selected: &[Column], order: &[Ident]) -> Result<()> {
        let named = |column: &Column| Ident::with_span(self.name.span, &column.name);
        let names: Vec<_> = selected.iter().map(named).collect();
        check::distinct(&names)?;
        check::distinct(order)?;
        if let Some(first) = order.first().filter(|_| order.len() != names.len()) {
            let message =
                format!("this list names {} columns, but the query has {}", order.len(), names.len());
            return Err(SqlError::new(first.span.start, message));
        }
        for name in if order.is_empty() { &names[..] } else { order } {
            let Some(given) = selected.iter().find(|column| column.name == name.value) else {
                let remedy = suggestion(&name.value, selected.iter().map(|column| column.name.as_str()));
                let message = format!("the query has no column `{}`{remedy}", name.value);
                return Err(SqlError::new(name.span.start, message));
            };
            let column = match self.position(name) {
                Some(declared) => self.elements.columns.remove(declared),
                None => {
                    let (data_type, declared) = (given.data_type.clone(), given.data_type.clone());
                    let kind = ColumnKind::Physical { data_type, declared, not_null: false };
                    ColumnDef { name: name.clone(), kind, place: None }
                }
            };
            self.elements.columns.push(column);
        }
        Ok(())
    }
}

/// `None` for a physical column, which is always inherited.
fn feature_of(column: &ColumnDef) -> Option<Feature> {
    match column.kind {
        ColumnKind::Physical { .. } => None,
        ColumnKind::Metadata { .. } => Some(Feature::Metadata),
        ColumnKind::Computed(_) => Some(Feature::Generated),
    }
}

pub fn filled(options: &[Property], variables: &mut Variables) -> Result<Vec<TableOption>> {
    let mut keys = HashSet::new();
    let fill = |option: &Property| {
        if !keys.insert(option.key.clone()) {
            return Err(SqlError::new(option.at, format!("option '{}' is given twice", option.key)));
        }
        let (value, stands_in) = variables.fill(option)?;
        Ok(TableOption { at: option.at, key: option.key.clone(), value, stands_in })
    };
    options.iter().map(fill).collect()
}

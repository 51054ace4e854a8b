//! What SHOW and DESCRIBE tell of the catalog.
//!
//! Invariant: the value of an option or a setting loses its secrets before it is shown.

use std::collections::BTreeSet;

use sqlparser::ast::Ident;
use weir_dataflow::Secrets;
use weir_dataflow::types::sql_name;

use super::Binder;
use super::catalog::Object;
use super::definition::Definition;
use crate::error::Result;
use crate::parse::ast::{ColumnDef, ColumnKind};
use crate::parse::command::Subject;
use crate::table::TableOption;
use crate::{ColumnInfo, Listing, Vocabulary, expr};

impl Binder {
    pub fn list(&mut self, subject: &Subject, secrets: &Secrets) -> Result<Listing> {
        let (catalog, spaces) = (&self.catalog, &self.catalog.namespaces);
        let (heading, names) = match subject {
            Subject::Catalogs => ("catalog name", spaces.catalog_names()),
            Subject::CurrentCatalog => ("current catalog name", vec![spaces.current.catalog.clone()]),
            Subject::CurrentDatabase => ("current database name", vec![spaces.current.name.clone()]),
            Subject::Databases(within) => ("database name", spaces.database_names(within.as_ref())?),
            Subject::Tables(within) => ("table name", catalog.names_in(&spaces.database(within)?, false)),
            Subject::Views(within) => ("view name", catalog.names_in(&spaces.database(within)?, true)),
            Subject::Functions => ("function name", function_names()),
            Subject::Settings => ("setting", self.settings.iter().map(|it| shown(it, secrets)).collect()),
            Subject::Columns(name) => return self.describe(name),
        };
        Ok(Listing { columns: vec![heading], rows: names.into_iter().map(|name| vec![name]).collect() })
    }

    pub fn vocabulary(&mut self) -> Vocabulary {
        let names = self.catalog.names_in(&self.catalog.namespaces.current, false);
        let with_columns = |name: String| {
            // A view has none once its table is dropped.
            let columns = self.columns_of(&[Ident::new(&name)]).unwrap_or_default();
            (name, columns.into_iter().map(|column| column.name).collect())
        };
        Vocabulary { functions: function_names(), tables: names.into_iter().map(with_columns).collect() }
    }

    fn describe(&mut self, name: &[Ident]) -> Result<Listing> {
        let table = match self.catalog.find(name)?.1 {
            Object::Table(definition) => Some(definition),
            Object::View(_) => None,
        };
        let elements = table.as_ref().map(|table| &table.elements);
        let key = elements.and_then(|it| it.primary_key.as_ref()).map_or(&[][..], |key| &key.columns);
        let row = |(position, column): (usize, ColumnInfo)| {
            let kind = elements.and_then(|it| it.columns.get(position)).map(|column| &column.kind);
            let is_key = key.iter().any(|name| name.value == column.name);
            let is_required = is_key || matches!(kind, Some(ColumnKind::Physical { not_null: true, .. }));
            let watermark = elements.and_then(|it| it.watermark.as_ref());
            let rule = watermark.filter(|(time, _)| time.value == column.name);
            vec![
                column.name.clone(),
                sql_name(&column.data_type) + if column.is_event_time { " *ROWTIME*" } else { "" },
                if is_required { "FALSE" } else { "TRUE" }.to_owned(),
                if is_key { format!("PRI({})", listed(key, |name| name.to_owned())) } else { String::new() },
                kind.map(extras).unwrap_or_default(),
                rule.map(|(_, rule)| rule.text.clone()).unwrap_or_default(),
            ]
        };
        let rows = self.columns_of(name)?.into_iter().enumerate().map(row).collect();
        Ok(Listing { columns: vec!["name", "type", "null", "key", "extras", "watermark"], rows })
    }

    pub fn creation_of(&self, name: &[Ident], secrets: &Secrets) -> Result<String> {
        let (key, definition) = self.catalog.table(name, "SHOW CREATE TABLE")?;
        let Definition { name, elements, partition_keys, options } = &*definition;
        let columns = elements.columns.iter().map(declaration);
        let watermark = (elements.watermark.iter())
            .map(|(time, rule)| format!("WATERMARK FOR {} AS {}", quoted(&time.value), rule.text));
        let primary_key = (elements.primary_key.iter())
            .map(|key| format!("PRIMARY KEY ({}) NOT ENFORCED", listed(&key.columns, quoted)));

        let lifetime = if key.temporary { "TEMPORARY " } else { "" };
        let body = Vec::from_iter(columns.chain(watermark).chain(primary_key)).join(",\n  ");
        let mut text = format!("CREATE {lifetime}TABLE {} (\n  {body}\n)", quoted(&name.value));
        if !partition_keys.is_empty() {
            text += &format!(" PARTITIONED BY ({})", listed(partition_keys, quoted));
        }
        if !options.is_empty() {
            let options = Vec::from_iter(options.iter().map(|option| shown(option, secrets)));
            text += &format!(" WITH (\n  {}\n)", options.join(",\n  "));
        }
        Ok(text + ";")
    }
}

fn function_names() -> Vec<String> {
    let all = expr::scalar_names().into_iter().chain(expr::aggregate_names());
    BTreeSet::from_iter(all.map(|name| name.to_uppercase())).into_iter().collect()
}

fn declaration(ColumnDef { name, kind, .. }: &ColumnDef) -> String {
    let rest = match kind {
        ColumnKind::Physical { data_type, not_null, .. } => {
            sql_name(data_type) + if *not_null { " NOT NULL" } else { "" }
        }
        ColumnKind::Metadata { data_type, .. } => format!("{} {}", sql_name(data_type), extras(kind)),
        ColumnKind::Computed(_) => extras(kind),
    };
    format!("{} {rest}", quoted(&name.value))
}

fn extras(kind: &ColumnKind) -> String {
    match kind {
        ColumnKind::Physical { .. } => String::new(),
        ColumnKind::Metadata { key, is_virtual, .. } => {
            format!("METADATA FROM {}{}", literal(key), if *is_virtual { " VIRTUAL" } else { "" })
        }
        ColumnKind::Computed(value) => format!("AS {}", value.text),
    }
}

fn shown(option: &TableOption, secrets: &Secrets) -> String {
    let pair = format!("{} = {}", literal(&option.key), literal(&secrets.hide(&option.value)));
    Secrets::default().hide_in_script(&pair)
}

fn listed(names: &[Ident], spell: impl Fn(&str) -> String) -> String {
    Vec::from_iter(names.iter().map(|name| spell(&name.value))).join(", ")
}

fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

//! Finds a table and its columns in the database's catalog.
//!
//! Invariant: a name finds what it would in Flink, which does not quote it, and what was found is quoted.

use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};
use weir_dataflow::{Error, Result};

use super::database::explain;

/// A domain is followed to its base type. Rows of inheriting tables may repeat their parent's key.
const COLUMNS: &str = "
    WITH RECURSIVE typed AS (
        SELECT attrelid, attnum, attname, format_type(atttypid, atttypmod) AS exact, atttypid AS base
        FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped
      UNION ALL
        SELECT attrelid, attnum, attname, exact, typbasetype
        FROM typed JOIN pg_type ON oid = base AND typtype = 'd'
    )
    SELECT nspname::text, relname::text, attname::text, exact, format_type(base, -1), typcategory::text,
        CASE WHEN relkind = 'p' OR NOT relhassubclass THEN array_position(conkey, attnum) END
    FROM typed JOIN pg_type t ON t.oid = base AND typtype <> 'd'
        JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
        LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
    ORDER BY attnum";

pub(super) struct Relation {
    /// With its schema.
    pub quoted: String,
    columns: Vec<Column>,
}

pub(super) struct Column {
    pub name: String,
    pub quoted: String,
    pub exact_type: String,
    /// Without a length, to which a cast would silently cut a text.
    pub base_type: String,
    pub is_text: bool,
    pub is_temporal: bool,
    place_in_key: Option<i32>,
}

impl Relation {
    /// Reads `name` as SQL would, and failing that as it is.
    pub async fn find(client: &Client, name: &str) -> Result<Self> {
        let oid = match oid_of(client, name).await? {
            None => oid_of(client, &quote(name)).await?,
            found => found,
        };
        let rows = client.query_typed(COLUMNS, &[(&oid, Type::OID)]).await.map_err(explain)?;
        let Some(first) = rows.first() else {
            return Err(Error::invalid(
                "there is no such table; create it, or give its schema in 'table-name'. \
                 To read a query, create a view",
            ));
        };
        let name = |at: usize| first.try_get(at).map(quote).map_err(explain);
        let columns = rows.iter().map(Column::from_row).collect::<Result<_, _>>().map_err(explain)?;
        Ok(Self { quoted: format!("{}.{}", name(0)?, name(1)?), columns })
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        let named = |name: &str| self.columns.iter().find(|column| column.name == name);
        named(name).or_else(|| named(&name.to_ascii_lowercase())).ok_or_else(|| {
            let known = Vec::from_iter(self.columns.iter().map(|column| column.name.as_str())).join(", ");
            Error::invalid(format!("there is no column `{name}`; add it, or declare only some of: {known}"))
        })
    }

    /// The columns of the database's own primary key, if there is one.
    pub fn key(&self) -> Vec<&Column> {
        let mut key = Vec::from_iter(self.columns.iter().filter(|column| column.place_in_key.is_some()));
        key.sort_by_key(|column| column.place_in_key);
        key
    }
}

impl Column {
    fn from_row(row: &Row) -> Result<Self, tokio_postgres::Error> {
        let (name, category): (String, &str) = (row.try_get(2)?, row.try_get(5)?);
        Ok(Self {
            quoted: quote(&name),
            name,
            exact_type: row.try_get(3)?,
            base_type: row.try_get(4)?,
            is_text: category == "S",
            is_temporal: category == "D",
            place_in_key: row.try_get(6)?,
        })
    }
}

async fn oid_of(client: &Client, name: &str) -> Result<Option<u32>> {
    let row = client.query_typed_one("SELECT to_regclass($1)::oid", &[(&name, Type::TEXT)]).await;
    match row.and_then(|row| row.try_get(0)) {
        // Before version 16, text that is no name is an error.
        Err(error) if error.code().is_some_and(|code| matches!(code.code(), "42601" | "42602" | "0A000")) => {
            Ok(None)
        }
        found => found.map_err(explain),
    }
}

fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

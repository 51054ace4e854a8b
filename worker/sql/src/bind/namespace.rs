//! Catalogs and their databases. They are held in memory, and last as long as the script.
//!
//! Invariant: the current database exists, and so does the catalog of every database.

use std::collections::{BTreeMap, BTreeSet};

use sqlparser::ast::Ident;

use crate::error::{Result, SqlError, suggestion};
use crate::parse::ast::{Creation, Mode};
use crate::table::TableOption;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Database {
    pub catalog: String,
    pub name: String,
}

pub struct Namespaces {
    /// Each catalog's default database.
    catalogs: BTreeMap<String, Database>,
    databases: BTreeSet<Database>,
    pub current: Database,
}

impl Default for Namespaces {
    fn default() -> Self {
        let current = Database { catalog: "default_catalog".into(), name: "default_database".into() };
        let catalogs = BTreeMap::from([(current.catalog.clone(), current.clone())]);
        Self { catalogs, databases: BTreeSet::from([current.clone()]), current }
    }
}

impl Namespaces {
    pub fn create_catalog(&mut self, creation: &Creation, options: Vec<TableOption>) -> Result<()> {
        let at = creation.name[0].span.start;
        let [name] = &creation.name[..] else { return Err(SqlError::new(at, "a catalog's name has no dot")) };
        if !options.iter().any(|option| option.key == "type" && option.value == "generic_in_memory") {
            return Err(SqlError::unsupported(at, "a catalog of any 'type' but 'generic_in_memory'"));
        }
        let mut default = Database { catalog: name.value.clone(), name: "default".into() };
        for TableOption { at, key, value, .. } in options {
            match key.as_str() {
                "type" => {}
                "default-database" => default.name = value,
                _ => return Err(SqlError::new(at, format!("a catalog has no option '{key}'; remove it"))),
            }
        }
        if self.catalogs.contains_key(&name.value) {
            return taken("catalog", name, creation.mode);
        }
        self.databases.insert(default.clone());
        self.catalogs.insert(name.value.clone(), default);
        Ok(())
    }

    pub fn create_database(&mut self, creation: &Creation) -> Result<()> {
        if self.databases.insert(self.qualified(&creation.name)?) {
            return Ok(());
        }
        taken("database", &creation.name[creation.name.len() - 1], creation.mode)
    }

    /// The names of the databases of `catalog`, or else of the current one.
    pub fn database_names(&self, catalog: Option<&Ident>) -> Result<Vec<String>> {
        let beside = catalog.map_or(Ok(&self.current), |name| self.catalog(name))?;
        let listed = self.databases.iter().filter(|database| database.catalog == beside.catalog);
        Ok(listed.map(|database| database.name.clone()).collect())
    }

    pub fn catalog_names(&self) -> Vec<String> {
        self.catalogs.keys().cloned().collect()
    }

    pub fn use_catalog(&mut self, name: &Ident) -> Result<()> {
        self.current = self.catalog(name)?.clone();
        Ok(())
    }

    pub fn use_database(&mut self, name: &[Ident]) -> Result<()> {
        self.current = self.database(name)?;
        Ok(())
    }

    pub fn drop_catalog(&mut self, name: &Ident, if_exists: bool) -> Result<()> {
        if name.value == self.current.catalog {
            return Err(SqlError::new(name.span.start, "this catalog is in use; USE CATALOG another first"));
        }
        if !if_exists {
            self.catalog(name)?;
        }
        self.catalogs.remove(&name.value);
        self.databases.retain(|database| database.catalog != name.value);
        Ok(())
    }

    /// Returns the database, which with `if_exists` need not have existed.
    pub fn drop_database(&mut self, name: &[Ident], if_exists: bool) -> Result<Database> {
        let database = if if_exists { self.qualified(name)? } else { self.database(name)? };
        if database == self.current || self.catalogs.values().any(|default| *default == database) {
            let message = "this database is in use, or is its catalog's default, so it cannot be dropped";
            return Err(SqlError::new(name[0].span.start, message));
        }
        self.databases.remove(&database);
        Ok(database)
    }

    /// `[[catalog.]database]`, which must exist.
    pub fn database(&self, name: &[Ident]) -> Result<Database> {
        let database = self.qualified(name)?;
        match name.last() {
            Some(last) if !self.databases.contains(&database) => {
                let beside = self.databases.iter().filter(|other| other.catalog == database.catalog);
                let remedy = suggestion(&last.value, beside.map(|other| other.name.as_str()));
                Err(SqlError::new(last.span.start, format!("there is no database `{}`{remedy}", last.value)))
            }
            _ => Ok(database),
        }
    }

    fn qualified(&self, name: &[Ident]) -> Result<Database> {
        let (beside, database) = match name {
            [] => return Ok(self.current.clone()),
            [database] => (&self.current, database),
            [catalog, database] => (self.catalog(catalog)?, database),
            [first, ..] => {
                return Err(SqlError::new(first.span.start, "a full name is catalog.database.table"));
            }
        };
        Ok(Database { catalog: beside.catalog.clone(), name: database.value.clone() })
    }

    /// The catalog's default database.
    fn catalog(&self, name: &Ident) -> Result<&Database> {
        self.catalogs.get(&name.value).ok_or_else(|| {
            let remedy = suggestion(&name.value, self.catalogs.keys().map(String::as_str));
            SqlError::new(name.span.start, format!("there is no catalog `{}`{remedy}", name.value))
        })
    }
}

fn taken(kind: &str, name: &Ident, mode: Mode) -> Result<()> {
    if mode == Mode::IfNotExists {
        return Ok(());
    }
    Err(SqlError::new(name.span.start, format!("{kind} `{}` already exists", name.value)))
}

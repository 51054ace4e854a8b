//! The script's tables and views. Names are case-sensitive, and a temporary object hides a permanent one.
//!
//! Invariant: an object's rows are remembered only until something changes that it may depend on.

use std::collections::BTreeMap;
use std::rc::Rc;

use sqlparser::ast::Ident;

use super::definition::Definition;
use super::namespace::{Database, Namespaces};
use super::view::View;
use crate::error::{Result, SqlError, suggestion};
use crate::parse::ast::{Creation, Mode};
use crate::rel::RelId;

#[derive(Clone)]
pub enum Object {
    Table(Rc<Definition>),
    View(Rc<View>),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    database: Database,
    name: String,
    pub temporary: bool,
}

#[derive(Default)]
pub struct Catalog {
    pub namespaces: Namespaces,
    objects: BTreeMap<Key, Object>,
    /// What reading an object gave.
    pub rows: BTreeMap<Key, RelId>,
}

impl Catalog {
    /// Where the new object goes. `None` if `IF NOT EXISTS` leaves another there.
    pub fn place(&self, creation: &Creation, view: bool) -> Result<Option<Key>> {
        let key = self.key(&creation.name, creation.temporary)?;
        let fault = match (self.objects.get(&key), creation.mode) {
            (Some(_), Mode::IfNotExists) => return Ok(None),
            (Some(old), mode) if mode == Mode::Create || old.is_view() != view => {
                format!("a table or view named `{}` already exists", key.name)
            }
            (None, Mode::Replace) => format!("`{}` does not exist; write CREATE OR REPLACE", key.name),
            _ => return Ok(Some(key)),
        };
        Err(SqlError::new(creation.name[0].span.start, fault))
    }

    pub fn put(&mut self, key: Key, object: Object, rows: RelId) {
        let hides = self.objects.contains_key(&Key { temporary: false, ..key.clone() });
        let replaces = self.objects.insert(key.clone(), object).is_some();
        if hides || replaces {
            // A view may have been bound over the very object that it takes the place of.
            self.rows.clear();
        } else {
            self.rows.insert(key, rows);
        }
    }

    pub fn find(&self, name: &[Ident]) -> Result<(Key, Object)> {
        let key = self.key(name, true)?;
        let permanent = Key { temporary: false, ..key.clone() };
        let found = self.objects.get_key_value(&key).or_else(|| self.objects.get_key_value(&permanent));
        found.map(|(key, object)| (key.clone(), object.clone())).ok_or_else(|| {
            let beside = self.objects.keys().filter(|other| other.database == key.database);
            let remedy = suggestion(&key.name, beside.map(|other| other.name.as_str()));
            SqlError::new(name[0].span.start, format!("there is no table or view `{}`{remedy}", key.name))
        })
    }

    /// The names of the views in `database`, and unless `only_views` of its tables too.
    pub fn names_in(&self, database: &Database, only_views: bool) -> Vec<String> {
        let listed = (self.objects.iter())
            .filter(|(key, object)| key.database == *database && (object.is_view() || !only_views));
        let mut names = Vec::from_iter(listed.map(|(key, _)| key.name.clone()));
        names.dedup();
        names
    }

    /// `purpose` is what needs a table, such as `INSERT`.
    pub fn table(&self, name: &[Ident], purpose: &str) -> Result<(Key, Rc<Definition>)> {
        match self.find(name)? {
            (key, Object::Table(definition)) => Ok((key, definition)),
            (key, Object::View(_)) => {
                let message = format!("`{}` is a view, and {purpose} needs a table", key.name);
                Err(SqlError::new(name[0].span.start, message))
            }
        }
    }

    /// The object for ALTER to change. `None` if it is missing, and `if_exists` allows that.
    pub fn alterable(&self, name: &[Ident], view: bool, if_exists: bool) -> Result<Option<Key>> {
        let fault = match self.find(name) {
            Err(_) if if_exists => return Ok(None),
            Err(error) => return Err(error),
            Ok((key, _)) if key.temporary => format!("`{}` is temporary, so it cannot be altered", key.name),
            Ok((key, object)) if object.is_view() != view => {
                format!("`{}` is not a {}", key.name, kind(view))
            }
            Ok((key, _)) => return Ok(Some(key)),
        };
        Err(SqlError::new(name[0].span.start, fault))
    }

    /// The object stays in its database.
    pub fn rename(&mut self, name: &[Ident], view: bool, if_exists: bool, to: &[Ident]) -> Result<()> {
        let Some(old) = self.alterable(name, view, if_exists)? else { return Ok(()) };
        let to = &to[to.len() - 1];
        let new = Key { name: to.value.clone(), ..old.clone() };
        if self.objects.contains_key(&new) {
            let message = format!("a table or view named `{}` already exists", new.name);
            return Err(SqlError::new(to.span.start, message));
        }
        let renamed = self.objects.remove(&old).map(|mut object| {
            if let Object::Table(definition) = &mut object {
                Rc::make_mut(definition).name = to.clone();
            }
            (new, object)
        });
        self.objects.extend(renamed);
        self.rows.clear();
        Ok(())
    }

    pub fn remove(&mut self, name: &[Ident], view: bool, temporary: bool, if_exists: bool) -> Result<()> {
        let key = match self.key(name, temporary) {
            Err(_) if if_exists => return Ok(()),
            key => key?,
        };
        if self.objects.get(&key).is_some_and(|object| object.is_view() == view) {
            self.objects.remove(&key);
            self.rows.clear();
        } else if !if_exists {
            let lifetime = if temporary { "temporary" } else { "permanent" };
            let message = format!("there is no {lifetime} {} `{}`", kind(view), key.name);
            return Err(SqlError::new(name[0].span.start, message));
        }
        Ok(())
    }

    pub fn drop_database(&mut self, name: &[Ident], if_exists: bool, cascade: bool) -> Result<()> {
        let database = self.namespaces.drop_database(name, if_exists)?;
        if !cascade && self.objects.keys().any(|key| key.database == database && !key.temporary) {
            return Err(SqlError::new(name[0].span.start, "this database is not empty; add CASCADE"));
        }
        self.objects.retain(|key, _| key.database != database);
        self.rows.clear();
        Ok(())
    }

    pub fn drop_catalog(&mut self, name: &Ident, if_exists: bool) -> Result<()> {
        self.namespaces.drop_catalog(name, if_exists)?;
        self.objects.retain(|key, _| key.database.catalog != name.value);
        self.rows.clear();
        Ok(())
    }

    fn key(&self, name: &[Ident], temporary: bool) -> Result<Key> {
        let (database, object) = name.split_at(name.len() - 1);
        Ok(Key { database: self.namespaces.database(database)?, name: object[0].value.clone(), temporary })
    }
}

impl Object {
    fn is_view(&self) -> bool {
        matches!(self, Self::View(_))
    }
}

fn kind(view: bool) -> &'static str {
    if view { "view" } else { "table" }
}

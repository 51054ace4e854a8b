//! The statements of a script. Queries and expressions are sqlparser's own.

use std::rc::Rc;

use arrow::datatypes::DataType;
use sqlparser::ast::{Expr, Ident, Query};
use sqlparser::tokenizer::{Location, TokenWithSpan};

/// One item of a `/*+ ... */` comment.
pub struct Hint {
    pub at: Location,
    /// In capitals.
    pub name: String,
    /// Where the word before the comment starts.
    pub follows: Location,
    /// Only for `OPTIONS`.
    pub options: Vec<Property>,
}

pub struct Statement {
    pub at: Location,
    pub kind: StatementKind,
    pub hints: Vec<Hint>,
}

pub enum StatementKind {
    Set(Property),
    /// Of one key, or of all.
    Reset(Option<String>),
    CreateTable(Box<CreateTable>),
    CreateView(CreateView),
    CreateDatabase(Creation),
    CreateCatalog(Creation, Vec<Property>),
    Use(Name),
    UseCatalog(Ident),
    AlterTable {
        name: Name,
        if_exists: bool,
        change: Change,
    },
    AlterView {
        name: Name,
        query: Tokens,
    },
    Rename {
        name: Name,
        view: bool,
        if_exists: bool,
        to: Name,
    },
    Drop {
        name: Name,
        view: bool,
        temporary: bool,
        if_exists: bool,
    },
    DropDatabase {
        name: Name,
        if_exists: bool,
        cascade: bool,
    },
    DropCatalog {
        name: Ident,
        if_exists: bool,
    },
    Insert(Insert),
    /// Only in a session, which shows its rows.
    Query(Box<Query>),
}

/// `[[catalog.]database.]object`, so never empty.
pub type Name = Vec<Ident>;

/// A query that has been parsed once. Parsing it again is safer than copying a tree of any depth.
pub type Tokens = Rc<[TokenWithSpan]>;

/// `'key' = 'value'`. It has no `Debug`, since the value may be a secret.
pub struct Property {
    pub at: Location,
    pub key: String,
    pub value: String,
}

/// What a statement that creates something opens with.
pub struct Creation {
    pub name: Name,
    pub temporary: bool,
    pub mode: Mode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Create,
    IfNotExists,
    CreateOrReplace,
    Replace,
}

pub struct CreateTable {
    pub creation: Creation,
    pub elements: Elements,
    pub partition_keys: Vec<Ident>,
    pub options: Vec<Property>,
    pub origin: Origin,
}

/// What a new table has besides its own elements.
pub enum Origin {
    Nothing,
    Like(Name, Vec<(Merge, Feature)>),
    /// `order` is a list of the query's columns that stands in the place of the elements.
    Query {
        query: Box<Query>,
        order: Vec<Ident>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Merge {
    Including,
    Excluding,
    Overwriting,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Feature {
    All,
    Constraints,
    Distribution,
    Generated,
    Metadata,
    Options,
    Partitions,
    Watermarks,
}

/// What stands between the parentheses of `CREATE TABLE`.
#[derive(Clone, Default)]
pub struct Elements {
    pub columns: Vec<ColumnDef>,
    pub watermark: Option<(Ident, Rc<Formula>)>,
    pub primary_key: Option<PrimaryKey>,
}

/// An expression within a table's declaration.
pub struct Formula {
    pub expr: Expr,
    /// As it was written, which the tree no longer tells.
    pub text: String,
}

#[derive(Clone)]
pub struct PrimaryKey {
    pub at: Location,
    pub name: Option<Ident>,
    pub columns: Vec<Ident>,
}

#[derive(Clone)]
pub struct ColumnDef {
    pub name: Ident,
    pub kind: ColumnKind,
    /// Only in `ALTER TABLE`.
    pub place: Option<Place>,
}

#[derive(Clone)]
pub enum ColumnKind {
    /// `declared` is the same type, with its NOT NULL parts marked.
    Physical {
        data_type: DataType,
        declared: DataType,
        not_null: bool,
    },
    Metadata {
        data_type: DataType,
        key: String,
        is_virtual: bool,
    },
    Computed(Rc<Formula>),
}

#[derive(Clone)]
pub enum Place {
    First,
    After(Ident),
}

/// What `ALTER TABLE` does.
pub enum Change {
    Add(Elements),
    Modify(Elements),
    DropColumns(Vec<Ident>),
    /// The constraint's name, if it is given.
    DropKey(Option<Ident>),
    DropWatermark,
    RenameColumn(Ident, Ident),
    Set(Vec<Property>),
    Reset(Vec<String>),
}

pub struct CreateView {
    pub creation: Creation,
    pub columns: Vec<Ident>,
    pub query: Tokens,
    /// Its ORDER BY counts even without a LIMIT, as that of an INSERT does.
    pub is_ordered: bool,
}

pub struct Insert {
    pub table: Name,
    /// The columns that a `PARTITION` clause gives a value.
    pub partition: Vec<(Ident, Expr)>,
    pub columns: Vec<Ident>,
    pub query: Box<Query>,
    /// The place of `ON CONFLICT DO DEDUPLICATE`.
    pub on_conflict: Option<Location>,
}

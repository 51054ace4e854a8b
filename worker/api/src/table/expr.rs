//! Expressions, kept as the SQL that they stand for.
//!
//! Invariant: an operand is in parentheses wherever it could bind otherwise. A chain of one operator has
//! none, since the parser limits their depth.

use std::{fmt, ops};

use super::{Over, text};
use crate::row::SqlType;

/// Words that would open other syntax than a call.
const KEYWORDS: [&str; 11] =
    ["ALL", "CASE", "DISTINCT", "EXISTS", "FROM", "INTERVAL", "NOT", "SELECT", "TABLE", "VALUES", "WITH"];

/// A value that is computed for each row or group. `+ - * / %`, `-` and `!` work on it as in SQL.
///
/// Wherever an operand is `impl Into<Expr>`, a Rust value stands for a [literal](lit).
#[derive(Clone, Debug)]
#[must_use]
pub struct Expr {
    sql: String,
    /// The outermost operator, if there is one.
    operator: Option<&'static str>,
    alias: Option<String>,
}

/// An expression to sort by, and its direction.
#[derive(Clone, Debug)]
#[must_use]
pub struct Order(pub(super) String);

/// The column `name`. A dot is part of the name; see [`Expr::field`].
pub fn col(name: &str) -> Expr {
    Expr::atom(text::name(name))
}

/// A constant, of the SQL type that its Rust type stands for.
pub fn lit(value: impl Into<Expr>) -> Expr {
    value.into()
}

/// Calls a built-in function or one of the job's own, scalar or aggregate.
pub fn call(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::atom(format!("{}({})", function_name(name), Expr::list(arguments)))
}

/// Calls an aggregate function with each distinct list of arguments once.
pub fn call_distinct(name: &str, arguments: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::atom(format!("{}(DISTINCT {})", function_name(name), Expr::list(arguments)))
}

/// `COUNT(*)`.
pub fn count_rows() -> Expr {
    Expr::atom("COUNT(*)".into())
}

/// An expression in SQL. Unlike a name or a literal it is code, so never build it from untrusted text.
pub fn sql(expression: &str) -> Expr {
    Expr::atom(format!("({}\n)", expression.replace('\r', "\n")))
}

fn function_name(name: &str) -> String {
    let is_word = name.starts_with(|it: char| it.is_ascii_alphabetic())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    if is_word && !KEYWORDS.contains(&name.to_uppercase().as_str()) { name.into() } else { text::name(name) }
}

macro_rules! infix {
    ($($(#[$doc:meta])* $method:ident $operator:literal;)*) => {$(
        $(#[$doc])*
        pub fn $method(self, other: impl Into<Self>) -> Self {
            self.infix($operator, &other.into().operand())
        }
    )*};
}

macro_rules! aggregates {
    ($($(#[$doc:meta])* $method:ident;)*) => {$(
        $(#[$doc])*
        pub fn $method(self) -> Self {
            call(stringify!($method), [self])
        }
    )*};
}

impl Expr {
    infix! {
        /// `=`.
        eq "=";
        /// `<>`.
        ne "<>";
        /// `<`.
        lt "<";
        /// `<=`.
        le "<=";
        /// `>`.
        gt ">";
        /// `>=`.
        ge ">=";
        /// `AND`.
        and "AND";
        /// `OR`.
        or "OR";
        /// `LIKE`, in whose pattern `%` and `_` are wildcards.
        like "LIKE";
        /// `||`, which joins strings.
        concat "||";
    }

    aggregates! {
        /// The number of a group's values that are not NULL.
        count;
        /// The sum of a group's values.
        sum;
        /// The least of a group's values.
        min;
        /// The greatest of a group's values.
        max;
        /// The mean of a group's values. That of integers is truncated.
        avg;
    }

    /// Names the column that a `select` makes of this. The name means nothing anywhere else.
    pub fn alias(self, name: &str) -> Self {
        Self { alias: Some(name.into()), ..self }
    }

    /// A field of a ROW or, after `col(alias)`, a column of the table that has this [alias](super::Table::alias).
    pub fn field(self, name: &str) -> Self {
        Self::atom(format!("{}.{}", self.operand(), text::name(name)))
    }

    /// An element of an ARRAY, counted from 1, or the value of a key in a MAP.
    pub fn at(self, index: impl Into<Self>) -> Self {
        Self::atom(format!("{}[{}]", self.operand(), index.into()))
    }

    /// `IS NULL`.
    pub fn is_null(self) -> Self {
        self.infix("IS", "NULL")
    }

    /// `IS NOT NULL`.
    pub fn is_not_null(self) -> Self {
        self.infix("IS", "NOT NULL")
    }

    /// `BETWEEN`, which includes both ends.
    pub fn between(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.infix("BETWEEN", &format!("{} AND {}", low.into().operand(), high.into().operand()))
    }

    /// `IN`. Nothing is in an empty list.
    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        match Self::list(values.into_iter().map(Into::into)) {
            none if none.is_empty() => false.into(),
            values => self.infix("IN", &format!("({values})")),
        }
    }

    /// `then` where this condition is true, and `otherwise` elsewhere.
    pub fn then(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        Self::atom(format!("CASE WHEN {self} THEN {} ELSE {} END", then.into(), otherwise.into()))
    }

    /// `CAST`, which fails the job on a value that has no such form.
    pub fn cast(self, to: SqlType) -> Self {
        Self::atom(format!("CAST({self} AS {to})"))
    }

    /// `TRY_CAST`, which gives NULL instead.
    pub fn try_cast(self, to: SqlType) -> Self {
        Self::atom(format!("TRY_CAST({self} AS {to})"))
    }

    /// Lets this call of an aggregate function see only the rows that meet `condition`.
    pub fn filter(self, condition: Self) -> Self {
        Self::atom(format!("{self} FILTER (WHERE {condition})"))
    }

    /// Computes this call for each row, over the rows before it.
    pub fn over(self, window: &Over) -> Self {
        Self::atom(format!("{self} OVER ({window})"))
    }

    /// Least first, and NULL before that.
    pub fn asc(self) -> Order {
        Order(format!("{self} ASC"))
    }

    /// Greatest first, and NULL last.
    pub fn desc(self) -> Order {
        Order(format!("{self} DESC"))
    }

    pub(super) fn atom(sql: String) -> Self {
        Self { sql, operator: None, alias: None }
    }

    pub(super) fn list(all: impl IntoIterator<Item = Self>) -> String {
        text::list(all.into_iter().map(|expr| expr.sql))
    }

    /// As an item of a select list.
    pub(super) fn item(self) -> String {
        match self.alias {
            Some(alias) => format!("{} AS {}", self.sql, text::name(&alias)),
            None => self.sql,
        }
    }

    pub(super) fn own_alias(&self) -> Option<&str> {
        self.alias.as_deref()
    }

    fn operand(self) -> String {
        if self.operator.is_some() { format!("({self})") } else { self.sql }
    }

    fn infix(self, operator: &'static str, right: &str) -> Self {
        let chains =
            self.operator == Some(operator) && ["AND", "OR", "+", "-", "*", "||"].contains(&operator);
        let mut sql = if chains { self.sql } else { self.operand() };
        sql.extend([" ", operator, " ", right]);
        Self { sql, operator: Some(operator), alias: None }
    }

    fn prefix(self, operator: &str) -> Self {
        Self { sql: format!("{operator} {}", self.operand()), operator: Some("prefix"), alias: None }
    }
}

/// Its SQL, without the alias.
impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sql)
    }
}

impl From<Expr> for Order {
    fn from(key: Expr) -> Self {
        key.asc()
    }
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $operator:literal;)*) => {$(
        impl<T: Into<Self>> ops::$trait<T> for Expr {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.infix($operator, &other.into().operand())
            }
        }
    )*};
}

arithmetic! {
    Add add "+";
    Sub sub "-";
    Mul mul "*";
    Div div "/";
    Rem rem "%";
}

impl ops::Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        self.prefix("-")
    }
}

impl ops::Not for Expr {
    type Output = Self;

    fn not(self) -> Self {
        self.prefix("NOT")
    }
}

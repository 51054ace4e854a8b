//! The fluent builder. Each call declares one view over the views before it, so that the planner finds a
//! mistake in the very call that made it.

use std::panic::Location;

use super::script::{Pass, View};
use super::{Expr, Order, Tables, Window, text};
use crate::Result;

/// The rows of a query, which may be updated and deleted as the job runs.
///
/// A mistake is the result of running or explaining the job, with the place of the call that made it.
#[derive(Clone)]
#[must_use = "a table does nothing until it is inserted somewhere or turned into a stream"]
pub struct Table {
    pub(super) tables: Tables,
    pub(super) view: View,
    /// The same rows as a FROM clause, in which aliases are still known.
    from: String,
    is_join: bool,
}

/// A table whose rows are in groups. See [`Table::group_by`].
#[must_use]
pub struct Grouped {
    tables: Tables,
    from: String,
    keys: String,
}

/// A table whose rows are in windows. See [`Table::window`].
#[must_use]
pub struct Windowed {
    table: Table,
    window: Window,
}

/// A table whose rows have an order. See [`Table::order_by`].
#[must_use]
pub struct Ordered {
    table: Table,
    keys: String,
}

macro_rules! joins {
    ($($(#[$doc:meta])* $method:ident $operator:literal;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(&self, other: &Self, on: Expr) -> Self {
            self.joined(format!("{} {} ON {on}", $operator, self.right(other)))
        }
    )*};
}

macro_rules! set_operations {
    ($($(#[$doc:meta])* $method:ident $operator:literal;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(&self, other: &Self) -> Self {
            self.tables.check_owns(other);
            self.tables.derive(format!("SELECT * FROM {} {} SELECT * FROM {}", self.view, $operator, other.view))
        }
    )*};
}

impl Table {
    pub(super) fn new(tables: Tables, view: View) -> Self {
        Self { tables, view, from: view.to_string(), is_join: false }
    }

    /// Lets `col(alias).field(column)` name this table's columns, in joins and in a `select`, `filter`,
    /// `group_by` or `order_by` directly after them.
    pub fn alias(&self, alias: &str) -> Self {
        Self { from: format!("{} AS {}", self.view, text::name(alias)), is_join: false, ..self.clone() }
    }

    /// Computes these columns from each row or, with aggregate functions, from all rows.
    #[track_caller]
    pub fn select(&self, columns: impl IntoIterator<Item = Expr>) -> Self {
        self.tables.derive(format!("SELECT {} FROM {}", items(columns), self.from))
    }

    /// Adds columns at the end. One whose alias is the name of a column takes that column's place.
    #[track_caller]
    pub fn with_columns(&self, columns: impl IntoIterator<Item = Expr>) -> Self {
        let columns = Vec::from_iter(columns);
        self.reselect(move |names| {
            let mut added = columns.clone();
            let mut keep = |name: &String| match added.iter().position(|it| it.own_alias() == Some(name)) {
                Some(replacement) => added.remove(replacement),
                None => super::col(name),
            };
            let kept = Vec::from_iter(names.iter().map(&mut keep));
            Ok([kept, added].concat())
        })
    }

    /// Leaves these columns out.
    #[track_caller]
    pub fn drop_columns(&self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let dropped = Vec::from_iter(columns.into_iter().map(Into::into));
        self.reselect(move |names| match dropped.iter().find(|name| !names.contains(name)) {
            Some(name) => Err(format!("there is no column `{name}`; the columns are: {}", names.join(", "))),
            None => Ok(names.iter().filter(|it| !dropped.contains(it)).map(|it| super::col(it)).collect()),
        })
    }

    /// Keeps the rows for which `condition` is true.
    #[track_caller]
    pub fn filter(&self, condition: Expr) -> Self {
        self.tables.derive(format!("SELECT * FROM {} WHERE {condition}", self.from))
    }

    /// Keeps one of all the rows that are equal.
    #[track_caller]
    pub fn distinct(&self) -> Self {
        self.tables.derive(format!("SELECT DISTINCT * FROM {}", self.view))
    }

    /// Puts rows that agree in the `keys` into one group, whose row is updated as they arrive.
    pub fn group_by(&self, keys: impl IntoIterator<Item = Expr>) -> Grouped {
        Grouped { tables: self.tables.clone(), from: self.from.clone(), keys: Expr::list(keys) }
    }

    /// Gives each row the columns `window_start`, `window_end` and `window_time`.
    pub fn window(&self, window: Window) -> Windowed {
        Windowed { table: self.clone(), window }
    }

    /// Puts the rows in order.
    pub fn order_by(&self, keys: impl IntoIterator<Item = impl Into<Order>>) -> Ordered {
        Ordered { table: self.clone(), keys: text::list(keys.into_iter().map(|key| key.into().0)) }
    }

    /// Keeps the first `count` rows to arrive.
    #[track_caller]
    pub fn limit(&self, count: u32) -> Self {
        self.tables.derive(format!("SELECT * FROM {} LIMIT {count}", self.view))
    }

    joins! {
        /// The pairs of rows that meet `on`. If that bounds both tables' event times, it is an interval join.
        /// A second column named `a` becomes `a0`.
        join "JOIN";
        /// The same, and the rows of this table that have no partner.
        left_join "LEFT JOIN";
        /// The same, and the rows of `other` that have no partner.
        right_join "RIGHT JOIN";
        /// The same, and all rows that have no partner.
        full_join "FULL JOIN";
    }

    /// Joins each row with `other` as that was at the row's `time`: a temporal join, or on processing time a
    /// lookup.
    #[track_caller]
    pub fn join_as_of(&self, other: &Self, time: Expr, on: Expr) -> Self {
        self.joined(format!("JOIN {} ON {on}", self.version(other, &time)))
    }

    /// The same, and the rows of this table that have no partner.
    #[track_caller]
    pub fn left_join_as_of(&self, other: &Self, time: Expr, on: Expr) -> Self {
        self.joined(format!("LEFT JOIN {} ON {on}", self.version(other, &time)))
    }

    /// Joins each row with the rows that a [`call`](super::call) of a table function gives for it. If those
    /// are scalars, the call's alias names their column.
    #[track_caller]
    pub fn join_lateral(&self, call: Expr) -> Self {
        self.joined(format!("CROSS JOIN {}", lateral(&call)))
    }

    /// The same, and the rows for which it gives none.
    #[track_caller]
    pub fn left_join_lateral(&self, call: Expr) -> Self {
        self.joined(format!("LEFT JOIN {} ON TRUE", lateral(&call)))
    }

    set_operations! {
        /// The rows of both tables. Columns are matched by position.
        union_all "UNION ALL";
        /// The same, each once.
        union "UNION";
        /// The rows that both tables have, each once.
        intersect "INTERSECT";
        /// The rows that only this table has, each once.
        except "EXCEPT";
    }

    /// Writes the rows to the declared table `name`. Columns are matched by position.
    #[track_caller]
    pub fn insert_into(&self, name: &str) {
        let insert = format!("INSERT INTO {} SELECT * FROM {}", text::name(name), self.view);
        self.tables.step(move |pass| pass.execute(&insert, false));
    }

    /// The names of the columns. It checks all that the job has declared so far.
    pub fn column_names(&self) -> Result<Vec<String>> {
        Ok(self.tables.replay(|mut pass| names(&mut pass, self.view))?)
    }

    /// The operators that would compute this table, as text.
    #[track_caller]
    pub fn explain(&self) -> Result<String> {
        let at = Location::caller();
        Ok(self.tables.replay(|pass| pass.explain(self.view, at))?)
    }

    #[track_caller]
    fn reselect(&self, columns: impl Fn(&[String]) -> Result<Vec<Expr>, String> + 'static) -> Self {
        let view = self.view;
        self.tables.view(move |pass, new| {
            let columns = columns(&names(pass, view)?).map_err(|fault| pass.refusal(fault))?;
            pass.create_view(new, &format!("SELECT {} FROM {view}", items(columns)), false)
        })
    }

    #[track_caller]
    fn joined(&self, join: String) -> Self {
        let from = format!("{} {join}", self.from);
        let all = self.tables.derive(format!("SELECT * FROM {from}"));
        Self { from, is_join: true, ..all }
    }

    /// `other` as the right side of a join.
    #[track_caller]
    fn right(&self, other: &Self) -> String {
        self.tables.check_owns(other);
        if other.is_join { format!("({})", other.from) } else { other.from.clone() }
    }

    #[track_caller]
    fn version(&self, other: &Self, time: &Expr) -> String {
        let (relation, view) = (self.right(other), other.view.to_string());
        let alias = relation.strip_prefix(&view).unwrap_or_default();
        format!("{view} FOR SYSTEM_TIME AS OF {time}{alias}")
    }
}

impl Grouped {
    /// One row for each group. Each column is a key, or is computed from keys and aggregate functions.
    #[track_caller]
    pub fn select(&self, columns: impl IntoIterator<Item = Expr>) -> Table {
        let keys = if self.keys.is_empty() { "()" } else { &self.keys };
        self.tables.derive(format!("SELECT {} FROM {} GROUP BY {keys}", items(columns), self.from))
    }
}

impl Windowed {
    /// Groups by the window and the `keys`. A group's row is emitted once, when its window closes.
    pub fn group_by(&self, keys: impl IntoIterator<Item = Expr>) -> Grouped {
        let keys = Expr::list(keys);
        let from = self.window.relation(&self.table.view.to_string(), &keys);
        let all = ["window_start, window_end, window_time", &keys].into_iter().filter(|it| !it.is_empty());
        Grouped { tables: self.table.tables.clone(), from, keys: text::list(all) }
    }

    /// Each row once for each of its windows, as for a join or a ranking within windows.
    #[track_caller]
    pub fn rows(&self) -> Table {
        let from = self.window.relation(&self.table.view.to_string(), "");
        self.table.tables.derive(format!("SELECT * FROM {from}"))
    }
}

impl Ordered {
    /// The first `count` rows, which are updated as others arrive.
    #[track_caller]
    pub fn limit(&self, count: u32) -> Table {
        self.limit_after(0, count)
    }

    /// The `count` rows after the first `offset`.
    #[track_caller]
    pub fn limit_after(&self, offset: u32, count: u32) -> Table {
        self.sorted(&format!("LIMIT {count} OFFSET {offset}"))
    }

    /// All rows, emitted in order. The first key must be a rising time attribute.
    #[track_caller]
    pub fn rows(&self) -> Table {
        self.sorted("")
    }

    #[track_caller]
    fn sorted(&self, limit: &str) -> Table {
        self.table.tables.derive(format!("SELECT * FROM {} ORDER BY {} {limit}", self.table.from, self.keys))
    }
}

fn names(pass: &mut Pass, view: View) -> weir_dataflow::Result<Vec<String>> {
    Ok(pass.columns(view)?.into_iter().map(|column| column.name).collect())
}

fn items(columns: impl IntoIterator<Item = Expr>) -> String {
    text::list(columns.into_iter().map(Expr::item))
}

fn lateral(call: &Expr) -> String {
    let alias = call.own_alias().map(|alias| format!(" AS {}", text::name(alias)));
    format!("LATERAL TABLE({call}){}", alias.unwrap_or_default())
}

//! Tables: SQL and a fluent builder over it, functions for both, and streams as tables and back.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use weir::table::{Window, call, col};
//! use weir::{Job, Settings};
//!
//! # fn main() -> weir::Result<()> {
//! let job = Job::new(Settings::from_args());
//! let tables = job.tables();
//! tables.execute(
//!     "CREATE TABLE orders (item STRING, units INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
//!      WITH ('connector' = 'filesystem', 'path' = 'orders', 'format' = 'json')",
//! );
//! tables.scalar_function("shelf", |item: String| Ok(item.chars().take(2).collect::<String>()));
//! tables
//!     .from("orders")
//!     .with_columns([call("shelf", [col("item")]).alias("shelf")])
//!     .window(Window::tumble("ts", Duration::from_secs(60)))
//!     .group_by([col("shelf")])
//!     .select([col("shelf"), col("units").sum()])
//!     .to_stream::<(String, i32)>()
//!     .print();
//! job.run()?;
//! # Ok(())
//! # }
//! ```

mod aggregate;
mod builder;
mod expr;
mod function;
mod input;
mod literal;
mod output;
mod port;
mod script;
mod splice;
mod text;
mod window;

use std::panic::Location;
use std::rc::Rc;

pub use aggregate::AggregateFunction;
pub use builder::{Grouped, Ordered, Table, Windowed};
pub use expr::{Expr, Order, call, call_distinct, col, count_rows, lit, sql};
pub use function::Function;
pub use input::StreamTable;
pub use window::{Over, Window};

use self::function::Definition;
pub(crate) use self::script::Script;
use self::script::{Pass, View};
use crate::plan::SharedPlan;
use crate::{Data, Job, Result};

/// A job's tables, views and functions. All its queries are planned together, and share what they compute.
///
/// As with streams, a mistake is the result of [`Job::run`], with the place of the call that made it.
#[derive(Clone)]
pub struct Tables {
    plan: SharedPlan,
}

impl Job {
    /// The job's tables. Every call gives the same ones.
    pub fn tables(&self) -> Tables {
        Tables { plan: self.plan.clone() }
    }
}

impl Tables {
    /// Takes any statements that a SQL script may hold. Its INSERTs become part of the job.
    #[track_caller]
    pub fn execute(&self, script: impl Into<String>) {
        let script = script.into();
        self.step(move |pass| pass.execute(&script, true));
    }

    /// The table or view that has exactly this name in the current database, which is also its alias.
    #[track_caller]
    pub fn from(&self, name: &str) -> Table {
        self.derive(format!("SELECT * FROM {}", text::name(name))).alias(name)
    }

    /// The rows of one query.
    #[track_caller]
    pub fn sql_query(&self, query: impl Into<String>) -> Table {
        let query = query.into();
        self.view(move |pass, view| pass.create_view(view, &query, true))
    }

    /// Lets SQL read `table` as `name`.
    #[track_caller]
    pub fn create_view(&self, name: &str, table: &Table) {
        self.check_owns(table);
        let create = format!("CREATE TEMPORARY VIEW {} AS SELECT * FROM {}", text::name(name), table.view);
        self.step(move |pass| pass.execute(&create, false));
    }

    /// Makes a closure a function of SQL. Its result is NULL where an argument is that is no `Option`.
    ///
    /// Unless it has no parameters, equal arguments must give equal results.
    #[track_caller]
    pub fn scalar_function<A: Data>(&self, name: &str, function: impl Function<A, Output: Data>) {
        self.define(name, function::scalar(function));
    }

    /// Makes a closure that returns any number of rows a function for `LATERAL TABLE(name(...))`. A row is a
    /// struct, a tuple or one value. There are none where an argument is NULL that is no `Option`.
    #[track_caller]
    pub fn table_function<A: Data, R: Data>(
        &self,
        name: &str,
        function: impl Function<A, Output: IntoIterator<Item = R>>,
    ) {
        self.define(name, function::table(function));
    }

    /// Adds a function for GROUP BY, windows and OVER.
    #[track_caller]
    pub fn aggregate_function<S: Data + Default, A: Data, R: Data>(
        &self,
        name: &str,
        function: AggregateFunction<S, A, R>,
    ) {
        self.define(name, function.define());
    }

    /// The operators of all that is inserted or turned into a stream so far, as text.
    pub fn explain(&self) -> Result<String> {
        Ok(self.replay(|pass| pass.finish())?.map(|plan| plan.explain()).unwrap_or_default())
    }

    #[track_caller]
    fn define(&self, name: &str, definition: weir_dataflow::Result<Definition>) {
        self.plan.borrow_mut().tables.functions.push((Location::caller(), name.into(), definition));
    }

    #[track_caller]
    fn step(&self, step: impl Fn(&mut Pass) -> weir_dataflow::Result<()> + 'static) {
        self.plan.borrow_mut().tables.steps.push((Location::caller(), Box::new(step)));
    }

    #[track_caller]
    fn view(&self, declare: impl Fn(&mut Pass, View) -> weir_dataflow::Result<()> + 'static) -> Table {
        let view = View(self.plan.borrow().tables.steps.len());
        self.step(move |pass| declare(pass, view));
        Table::new(self.clone(), view)
    }

    #[track_caller]
    fn derive(&self, query: String) -> Table {
        self.view(move |pass, view| pass.create_view(view, &query, false))
    }

    fn replay<T>(&self, then: impl FnOnce(Pass) -> weir_dataflow::Result<T>) -> weir_dataflow::Result<T> {
        let plan = self.plan.borrow();
        plan.check()?;
        plan.tables.play(plan.is_batch, then)
    }

    #[track_caller]
    fn check_owns(&self, table: &Table) {
        self.check_is_of(&table.tables.plan);
    }

    #[track_caller]
    fn check_is_of(&self, plan: &SharedPlan) {
        if !Rc::ptr_eq(&self.plan, plan) {
            let message = "these tables or streams belong to different jobs; make both from one `Job`";
            self.plan.borrow_mut().refuse(Location::caller(), message);
        }
    }
}
